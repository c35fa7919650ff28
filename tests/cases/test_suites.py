import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_digits, load_iris, load_wine, make_swiss_roll

from kpca_audit.runner.evaluation import compute_reference
from kpca_audit.verification.reference import InvalidProblem
from kpca_cases import protocol
from kpca_cases.errors import InputError
from kpca_cases.families import lessons
from kpca_cases.suite import Case, format_suite, load_cases
from tests.samples import generate_problem

VALID_RECIPE = 'points = { family = "blobs", n = 6 }\nkernel = { name = "rbf", gamma = 0.5 }\nwhy = "Because."\n'


def load_suite_text(directory, text, *patterns):
    (directory / "suite.toml").write_text(text)
    return load_cases([directory / "suite.toml", *patterns])


@pytest.mark.parametrize("kind", ["kpca", "eigen"])
def test_shared_cases_have_expected_count_sizes_reasons_and_flags(kind):
    cases = load_cases([], kind)
    assert len(cases) >= 80
    assert sum(case.problem.size <= 50 for case in cases) > 0.7 * len(cases)
    for case in cases:
        assert len(case.reason) > 10
        if case.problem.size <= 20:
            assert isinstance(compute_reference(case.problem), InvalidProblem) == ("no-answer" in case.flags), case.id


def test_lesson_data_match_published_data():
    assert np.array_equal(lessons.generate_swiss_roll()[0], make_swiss_roll(300, noise=0.1, random_state=42)[0])
    assert np.array_equal(lessons.load_iris(), load_iris().data)
    assert np.array_equal(lessons.load_wine(), load_wine().data)
    assert np.array_equal(lessons.load_digits(), lessons.standardise_columns(load_digits().data[:200]))
    assert lessons.generate_circle()[0] == pytest.approx([1.02483570765, 0.01620419847])


def test_patterns_select_by_id_prefix_glob_and_flag():
    def select_ids(*patterns):
        return [case.id for case in load_cases(patterns)]

    assert select_ids("three") == ["three"]
    assert select_ids("three-rbf") == ["three-rbf/gamma=0.001", "three-rbf/gamma=1e-5"]
    assert select_ids("rings-1-2/*=0.5", "three") == ["three", "rings-1-2/gamma=0.5"]
    assert "nan-gamma" in select_ids("no-answer")
    with pytest.raises(InputError, match="no case matches 'thre'"):
        select_ids("three", "thre")


def test_vary_generates_one_case_per_combination(tmp_path):
    cases = load_suite_text(tmp_path, f"[a]\n{VALID_RECIPE}vary.points.scale = [1.0, 1e9]\nvary.components = [1, 3]")
    assert [case.id for case in cases] == ["a/scale=1/k=1", "a/scale=1/k=3", "a/scale=1e9/k=1", "a/scale=1e9/k=3"]
    assert np.array_equal(cases[0].problem.points * 1e9, cases[3].problem.points)
    assert not cases[0].shared


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("why", "componets = 1\nwhy", "componets"),
        ("n = 6", "n = 6, sed = 1", "sed"),
        ("gamma", "gama", "gama"),
        ("gamma = 0.5", "gamma = 0.5, degree = 2", "degree"),
        ('"blobs"', '"__import__"', "unknown family"),
        ('why = "Because."', "", "why"),
        ("n = 6", "n = 1000000000", "limits"),
        ("n = 6", 'n = "6"', "int"),
        ("why", "components = 7\nwhy", "between 1 and"),
        ("why", "vary.kernel.gama = [1]\nwhy", "gama"),
        ('{ family = "blobs", n = 6 }', "[[1], [2, 3]]", "equal length"),
        ("=", "", "line 2"),
    ],
)
def test_invalid_recipe_error_names_file_and_cause(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message) as error:
        load_suite_text(tmp_path, "[a]\n" + VALID_RECIPE.replace(old, new, 1))
    assert "suite.toml" in str(error.value)


@pytest.mark.parametrize("kind", ["kpca", "eigen"])
def test_saved_cases_round_trip_exactly(tmp_path, kind):
    cases = [Case(f'a "{index}"', generate_problem(kind, 1, index), "γ\n") for index in range(40)]
    for saved, loaded in zip(cases, load_suite_text(tmp_path, format_suite(cases)), strict=True):
        assert loaded.id == saved.id
        assert len({protocol.encode_message(protocol.encode_request(case.problem)) for case in (saved, loaded)}) == 1


VALUES = ["0", "-1", "2", "1e400", "nan", "true", '"all"', "[]", "[[]]", "[1]", "[[1.0]]", "{}", "99999999999999999999"]
KEYS = ["n", "p", "seed", "scale", "offset", "rows", "centres", "row", "distinct", "rank", "dimension", "copies"]


@settings(derandomize=True, deadline=None, max_examples=300, suppress_health_check=list(HealthCheck))
@given(
    family=st.sampled_from(["gauss", "blobs", "outlier", "repeated", "low-rank", "hypercube", "three", "random"]),
    parameters=st.dictionaries(st.sampled_from(KEYS), st.sampled_from(VALUES), max_size=3),
    key=st.sampled_from(["components", "new_points", "matrix", "flags", "vary", "vary.points", "vary.why.x"]),
    value=st.sampled_from([None, *VALUES]),
)
def test_arbitrary_recipe_gives_cases_or_input_error(tmp_path, family, parameters, key, value):
    recipe = ", ".join(f"{k} = {v}" for k, v in ({"family": f'"{family}"', "n": 4} | parameters).items())
    text = f'[a]\nwhy = ""\npoints = {{ {recipe} }}\nkernel.name = "linear"\n' + (f"{key} = {value}" if value else "")
    try:
        outcome = [case.problem.points.ndim for case in load_suite_text(tmp_path, text)]
    except InputError as error:
        outcome = [2] * ("suite.toml" in str(error))
    assert set(outcome) == {2}
