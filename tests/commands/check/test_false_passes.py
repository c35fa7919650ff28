"""Regression tests for false passes and false alarms of `check`."""

import json
from dataclasses import replace

import numpy as np
import pytest
import scipy.linalg
from sklearn.decomposition import PCA, KernelPCA

import kpca_audit
from kpca_cases.families import matrices, points
from kpca_implementations import textbook

pytestmark = pytest.mark.usefixtures("forked_workers")

SYMMETRIC = matrices.generate_random(7, seed=3)
POINTS = points.generate_gaussian(20, 4, seed=3)
GRADED = np.diag([6e9, 50, 2, 0.5, 0.25, 0.125])


def get_verdicts(audit):
    return [result.verdict for result in audit.results]


def solve_with_eigh(problem):
    return np.linalg.eigh(problem.matrix)


def test_refusal_passes_only_if_same_kernel_is_answered():
    def solve_linear_only(problem):
        if problem.kernel.name != "linear":
            raise KeyError(problem.kernel.name)
        return textbook.solve_kpca(problem)

    assert get_verdicts(kpca_audit.check(solve_linear_only, cases="nan-point")) == ["pass", "error"]
    assert set(get_verdicts(kpca_audit.check("numpy", cases="no-answer"))) == {"pass"}
    always_nan = kpca_audit.check(lambda problem: np.full(problem.size, np.nan), problem="eigen", cases="no-answer")
    assert set(get_verdicts(always_nan)) == {"error"}


def test_eigensolvers_may_propagate_nonfinite_values_by_default():
    options = {"problem": "eigen", "cases": ["infinite-entry", "overflow"]}
    assert get_verdicts(kpca_audit.check(solve_with_eigh, **options)) == ["pass", "pass"]
    assert get_verdicts(kpca_audit.check(solve_with_eigh, nonfinite="refuse", **options))[1] == "fail"
    finite = kpca_audit.check(lambda problem: np.ones(problem.size), nonfinite="propagate", **options)
    assert get_verdicts(finite) == ["fail", "fail"]


@pytest.mark.parametrize(
    ("nonfinite", "factor", "verdict"), [(None, 1, "fail"), ("propagate", 1, "pass"), ("propagate", 2, "fail")]
)
def test_propagating_a_nan_new_point_requires_the_convention_and_a_correct_fit(nonfinite, factor, verdict):
    def solve(problem):
        mean = problem.points.mean(axis=0)
        return {"scores": factor * (problem.points - mean), "new_scores": problem.new_points - mean}

    assert get_verdicts(kpca_audit.check(solve, cases="nan-new-point", nonfinite=nonfinite)) == [verdict]


@pytest.mark.parametrize(
    ("extra", "verdict"),
    [
        ({"vectors": np.zeros((7, 7))}, "error"),
        ({"scores": np.zeros((7, 7))}, "error"),
        ({"residuals": [0.0], "eigenvectors": None}, "pass"),
        ({"iterations": 3, "warnings": ["slow"], "error": "", "notes": None}, "pass"),
    ],
)
def test_unknown_array_key_with_missing_output_is_an_error(extra, verdict):
    def solve(problem):
        return {"eigenvalues": np.linalg.eigvalsh(problem.matrix), **extra}

    (result,) = kpca_audit.check(solve, matrix=SYMMETRIC).results
    assert result.verdict == verdict
    assert verdict == "pass" or all(repr(name) in result.detail for name in ("eigenvectors", *extra))


@pytest.mark.parametrize(
    ("indices", "value_error", "vector_factor", "check"),
    [
        (range(7), 0, 1, None),
        ([0, 3, 5, 6], 0, 1, None),
        (range(7), -1e-6, 1, "eigenvalues"),
        ([0, 0, 5, 6], 0, 1, "eigenvalues"),
        ([0, 5, 6], 0, 0, "orthogonality"),
    ],
)
def test_pairs_beyond_the_requested_count_are_judged(indices, value_error, vector_factor, check):
    def solve(problem):
        values, vectors = np.linalg.eigh(problem.matrix)
        values[0] += value_error
        vectors[:, 0] *= vector_factor
        returned_indices = [index for index in indices if index < problem.size]
        return values[returned_indices], vectors[:, returned_indices]

    (result,) = kpca_audit.check(solve, matrix=SYMMETRIC, components=2).results
    assert (result.verdict, result.check) == ("fail" if check else "pass", check)


def test_breakdowns_alone_are_not_a_pass():
    def return_noise(problem):
        return np.random.default_rng(0).standard_normal((problem.size, problem.components))

    audit = kpca_audit.check(return_noise, cases="timestamps/linear")
    assert (audit.exit_status, get_verdicts(audit)) == (1, ["breakdown"])
    assert "nothing was judged" in audit.headline[0]


def test_hunt_fails_if_only_refusals_are_judged():
    def refuse_or_decline(problem):
        textbook.solve_kpca(problem)
        raise NotImplementedError

    audit = kpca_audit.hunt(refuse_or_decline, problems=80)
    assert audit.data["verdicts"]["pass"] > 0
    assert audit.exit_status == 1


def test_refusing_more_components_than_the_rank_allows_is_unsupported():
    verdicts = [get_verdicts(kpca_audit.check(PCA, data=POINTS, kernel="linear", components=k))[0] for k in (4, 5)]
    assert verdicts == ["pass", "unsupported"]


def write_recordings(path, *entries):
    path.write_text("\n".join(map(json.dumps, entries)))
    return path


def test_recorded_request_must_match_case_of_same_id(tmp_path):
    vector = json.loads(kpca_audit.export(cases="three").splitlines()[0])
    entry = {"id": "three", "request": vector["request"], "answer": vector["expected"]}
    audit = kpca_audit.check(answers=write_recordings(tmp_path / "a.jsonl", entry))
    assert (audit.exit_status, "1 judged case." in audit.headline[0]) == (0, True)
    entry["request"]["points"][2][0] = np.nextafter(3, 4)
    assert kpca_audit.check(answers=write_recordings(tmp_path / "a.jsonl", entry)).exit_status == 0
    entry |= {"id": "scaled/scale=3e-7"}
    (result,) = kpca_audit.check(answers=write_recordings(tmp_path / "a.jsonl", entry), cases=entry["id"]).results
    assert (result.verdict, "differs from the case" in result.detail) == ("error", True)


def test_recorded_refusal_passes_only_with_a_recorded_answer(tmp_path):
    refusal = {"id": "nan-gamma", "answer": {"error": "NaN"}}
    answer = {"id": "three", "answer": {"scores": [-4 / 3, -1 / 3, 5 / 3]}}
    for entries, status in (([refusal], 1), ([refusal, answer], 0)):
        path = write_recordings(tmp_path / "a.jsonl", *entries)
        assert kpca_audit.check(answers=path, cases="nan-gamma").exit_status == status


@pytest.mark.parametrize(
    ("estimator", "options", "setting"),
    [
        (KernelPCA(5, kernel="poly", gamma=0.01, degree=2), {}, "polynomial, γ = 0.01, degree = 2, c = 1, k = 5"),
        (KernelPCA(5, kernel="poly", gamma=0.01), {"kernel": "rbf", "components": 3}, "rbf, γ = 0.01, k = 3"),
        (KernelPCA(2, kernel="precomputed"), {"kernel": "rbf"}, "rbf, γ = 0.25, k = 2"),
        (PCA(), {}, "linear, k = 20"),
    ],
)
def test_estimator_instance_settings_define_the_problem(estimator, options, setting):
    (result,) = kpca_audit.check(estimator, data=POINTS, **options).results
    assert (result.verdict, result.setting) == ("pass", f"20×4 points, {setting}")


def test_estimator_settings_that_cannot_be_judged_are_refused():
    for options in ({"data": POINTS}, {"cases": "three"}):
        with pytest.raises(kpca_audit.InputError, match=r"kernel=.* cannot be judged"):
            kpca_audit.check(KernelPCA(2, kernel=np.dot), **options)
    with pytest.raises(kpca_audit.InputError, match="differ in components"):
        kpca_audit.run(KernelPCA(2), PCA(3), data=POINTS)


def test_pass_reports_small_eigenvalues_without_correct_digits():
    def negate_small_eigenvalues(problem):
        return np.diag(problem.matrix) * [1, 1, -1, -1, -1, -1]

    audit = kpca_audit.check(negate_small_eigenvalues, matrix=GRADED, precision="single")
    assert (audit.exit_status, audit.results[0].small_eigenvalue_digits) == (0, 0)
    assert all(text in " ".join(audit.headline) for text in ("no correct digits", "negative eigenvalue"))
    exact = kpca_audit.check(lambda problem: np.diag(problem.matrix), matrix=GRADED)
    assert (exact.results[0].small_eigenvalue_digits, "digit" in " ".join(exact.headline)) == (16, False)


def test_eigenvalue_far_below_the_norm_is_resolved():
    (result,) = kpca_audit.check(lambda problem: np.array([1, 3e-30]), matrix=np.diag([1, 1e-30])).results
    assert (result.verdict, result.small_eigenvalue_digits) == ("pass", 0)


@pytest.mark.parametrize(("error", "verdict"), [(0, "pass"), (1e-6, "fail")])
@pytest.mark.parametrize("lower", [True, False])
def test_rounding_asymmetry_enters_the_tolerance(lower, error, verdict):
    matrix = matrices.generate_random(30, seed=1) + 1e-9 * np.random.default_rng(0).uniform(0, 1, (30, 30))

    def solve(problem):
        values, vectors = scipy.linalg.eigh(problem.matrix, lower=lower)
        return values + error, vectors

    audit = kpca_audit.check(solve, matrix=matrix)
    assert (get_verdicts(audit), "symmetric only to rounding" in audit.headline[1]) == ([verdict], True)


def test_notes_do_not_control_the_harness():
    def solve(problem):
        notes = {"cached": True, "bytes": "many", "small_eigenvalue_digits": "all"}
        return replace(textbook.solve_eigenproblem(problem), notes=notes)

    def solve_without_notes(problem):
        return {"eigenvalues": np.linalg.eigvalsh(problem.matrix), "notes": None}

    measurements = kpca_audit.bench(solve, solve_without_notes, matrix=SYMMETRIC).data["measurements"]
    assert [(entry["verdict"], len(entry["times"]) >= 3) for entry in measurements] == [("pass", True)] * 2
    assert kpca_audit.check(solve, matrix=SYMMETRIC).results[0].notes["small_eigenvalue_digits"] == "all"


def test_bench_applies_conventions_to_built_ins():
    (measurement,) = kpca_audit.bench("numpy", data=POINTS, eigenvalues="lambda/n").data["measurements"]
    assert measurement["verdict"] == "fail"
