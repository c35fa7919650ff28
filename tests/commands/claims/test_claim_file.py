import contextlib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import ortho_group

from kpca_audit.commands.claims.command import claims
from kpca_cases.errors import InputError
from kpca_cases.families import points as families
from kpca_cases.families.lessons import generate_rings
from kpca_cases.kernels import Kernel
from kpca_cases.problems import KernelPCAProblem
from kpca_implementations import textbook

TRIANGLE_TOML = (
    'points = [[0, 0], [1, 0], [0, 1]]\nkernel = { name = "rbf", gamma = 0.5 }\nnew_points = [[0.5, 0.25]]\n'
)


@pytest.fixture(scope="module")
def get_verdict(tmp_path_factory):
    path = tmp_path_factory.mktemp("claims") / "mine.toml"

    def check_claim_text(text):
        path.write_text(f"[mine]\n{text}", encoding="utf-8")
        return claims(file=path).verdicts["mine"]

    return check_claim_text


def format_claim(points, format_spec, gamma=0.5, **tables):
    lines = [f"points = {points.tolist()}", f'kernel = {{ name = "rbf", gamma = {gamma} }}']
    for key, rows in tables.items():
        lines.append(f"{key} = {np.vectorize(lambda x: format(x, format_spec))(rows).tolist()}")
    return "\n".join(lines)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("eigenvalues = [0.6321, 0.3139, 0]", "holds"),
        ("eigenvalues = [0.6321, 0.3139, -2.7e-17]", "holds"),
        ("eigenvalues = [0.6320]", "refuted"),
        ("eigenvalues = [0.632]", "holds"),
        ("eigenvalues = [0.6321, 0]", "refuted"),
        ('eigenvalues = [0.2107]\neigenvalue_scale = "lambda/n"', "holds"),
        ("scores = [[-0.4124, -0.5824]]", "refuted"),
        ("scores = [[0, 0.4575], [0.5622, -0.2287]]", "holds"),
        ("scores = [[0, 0.4575], [0.5622, 0.2287]]", "refuted"),
        ('scores = [["−0.5622", "0.2287"]]\nrows = [2]', "holds"),
        ('scores = [0.0000, 0.7071, -0.7071]\nscore_scale = "unit"', "holds"),
        ("new_scores = [[0.1683, 0.0219]]", "holds"),
        ("new_scores = [[0.1683, 0.1379]]", "refuted"),
        ("scores = [[0.5622, 0.2287]]\nrows = [1]\nnew_scores = [[0.1683, -0.0219]]", "holds"),
        ("scores = [[0.5622, 0.2287]]\nrows = [1]\nnew_scores = [[-0.1683, -0.0219]]", "refuted"),
        ("scores = [[0, 0.4575, 0.0001]]", "refuted"),
        ('scores = [[0, 0.816, 0.577], [0.707, -0.408, 0.577]]\nscore_scale = "unit"', "holds"),
        ('scores = [[0, 0.816, 0.900], [0.707, -0.408, 0.900]]\nscore_scale = "unit"', "refuted"),
    ],
)
def test_triangle_claim_has_expected_verdict(get_verdict, text, expected):
    assert get_verdict(TRIANGLE_TOML + text) == expected


def test_documented_example_holds(get_verdict):
    page = (Path(__file__).parents[3] / "docs/claims.md").read_text(encoding="utf-8")
    assert get_verdict(page.partition("[figure-2]")[2].partition("```")[0]) == "holds"


def test_fractions_and_shared_case_ids_are_accepted(get_verdict):
    assert get_verdict('points = { family = "three" }\nkernel = { name = "linear" }\neigenvalues = ["14/3"]') == "holds"
    assert get_verdict('case = "line8/gamma=0.5"\neigenvalues = [1.999]') == "holds"


@pytest.mark.parametrize(
    "points", [generate_rings(), families.generate_hypercube(3), families.generate_simplex(5)], ids=["2", "3", "4"]
)
@pytest.mark.parametrize("format_spec", [".3f", ".6f", ".17g"])
def test_rotated_cluster_submatrix_holds_and_scaled_one_is_refuted(get_verdict, points, format_spec):
    answer = textbook.solve_kpca(KernelPCAProblem(points, Kernel("rbf", 0.5), len(points), points[:0]))
    cluster_scores = answer.scores[:, np.isclose(answer.eigenvalues, answer.eigenvalues[0])]
    for row_count in (1, 2, 3, len(points)):
        for column_count in range(1, cluster_scores.shape[1] + 1):
            rotated_scores = cluster_scores @ ortho_group.rvs(
                cluster_scores.shape[1], random_state=row_count + 10 * column_count
            )
            assert (
                get_verdict(format_claim(points, format_spec, scores=rotated_scores[:row_count, :column_count]))
                == "holds"
            ), (row_count, column_count)
    assert get_verdict(format_claim(points, format_spec, scores=rotated_scores[:, :2] * 1.02)) == "refuted"


@pytest.mark.parametrize("gamma", [5, 7, 8, 10, 12, 14, 15, 16, 20])
@pytest.mark.parametrize("format_spec", [".4f", ".17g"])
def test_nearly_equal_components_hold_and_shifted_scores_are_refuted(get_verdict, gamma, format_spec):
    points = generate_rings(1, 2)
    scores = textbook.solve_kpca(KernelPCAProblem(points, Kernel("rbf", gamma), 8, points[:0])).scores
    for submatrix in (scores[:, :1], scores[:3, :2], scores[:, :5], scores):
        assert get_verdict(format_claim(points, format_spec, gamma, scores=submatrix)) == "holds"
    assert get_verdict(format_claim(points, format_spec, gamma, scores=scores[:, :1] + 0.001)) == "refuted"


def test_refuted_claim_reports_matching_scale(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text(f"[scaled]\n{TRIANGLE_TOML}eigenvalues = [0.2107]\n[wrong]\n{TRIANGLE_TOML}eigenvalues = [0.5000]")
    scaled, incorrect = claims(file=path).claims
    assert (scaled.verdict, incorrect.verdict, len(incorrect.comparisons)) == ("refuted", "refuted", 1)
    assert scaled.comparisons[-1].recomputed == 'eigenvalue_scale = "lambda/n", score_scale = "sqrt-lambda"'


@pytest.mark.parametrize("seed", range(10))
def test_full_precision_values_hold_and_last_digit_error_is_refuted(get_verdict, seed):
    points, new_points = families.generate_gaussian(12, 2, seed), families.generate_gaussian(2, 2, seed + 100)
    answer = textbook.solve_kpca(KernelPCAProblem(points, Kernel("rbf", 0.5), 4, new_points))
    tables = {key: getattr(answer, key) for key in ("eigenvalues", "scores", "new_scores")}
    assert get_verdict(f"new_points = {new_points.tolist()}\n" + format_claim(points, ".17g", **tables)) == "holds"
    answer.scores[seed, seed % 4] += 1e-6
    assert get_verdict(format_claim(points, ".6f", scores=answer.scores)) == "refuted"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TRIANGLE_TOML, "no stated values"),
        (TRIANGLE_TOML + "eigenvalue = [1.0]", "unknown field `eigenvalue`"),
        (TRIANGLE_TOML + "eigenvalues = [nan]", "finite numbers"),
        (TRIANGLE_TOML + "eigenvalues = [1, 1, 1, 1]", "4 components are stated; expected at most 3"),
        (TRIANGLE_TOML + "scores = [[1, 2], [3]]", "rows of equal length"),
        (TRIANGLE_TOML + "scores = [[1]]\nrows = [3]", "index 3; valid range is 0 to 2"),
        (TRIANGLE_TOML + "scores = [[1]]\nrows = [0, 1]", "rows has 2 indices; expected 1"),
        (TRIANGLE_TOML + "new_scores = [[1], [2]]", "2 rows; new_points has only 1"),
        (TRIANGLE_TOML.replace("rbf", "gauss") + "eigenvalues = [1.0]", "choose from linear, polynomial"),
        (TRIANGLE_TOML + 'eigenvalues = [1.0]\neigenvalue_scale = "variance"', "one of lambda, lambda/n"),
        ("eigenvalues = [1.0]", "expected the keys points and kernel"),
        ('case = "line8"\neigenvalues = [1.0]', "expected one id"),
        (TRIANGLE_TOML.replace("[0, 1]", "[0, nan]") + "eigenvalues = [1.0]", "no reference solution"),
    ],
)
def test_invalid_claim_raises_input_error_with_claim_id(get_verdict, text, message):
    with pytest.raises(InputError, match=rf"claim \[mine\].*{message}"):
        get_verdict(text)


ATOMS = st.sampled_from(
    ["0", "-0.0", "1.5", "1e308", "1e-400", "inf", '"2/3"', '"1/0"', '"x"', "true", "{}", "1979-05-27"]
)
VALUES = st.recursive(ATOMS, lambda inner: st.lists(inner, max_size=3).map(lambda items: f"[{', '.join(items)}]"))
KEYS = st.sampled_from(["eigenvalues", "scores", "new_scores", "rows", "case"])


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.dictionaries(KEYS, VALUES, min_size=1, max_size=2))
def test_generated_claim_file_gives_verdict_or_input_error(get_verdict, entries):
    with contextlib.suppress(InputError):
        assert get_verdict(TRIANGLE_TOML + "\n".join(map(" = ".join, entries.items()))) in ("holds", "refuted")
