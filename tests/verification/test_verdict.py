"""The examples of docs/verdict-rule.md, and an incorrect answer for every check."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.decomposition import KernelPCA

from kpca_audit.runner.evaluation import compute_reference
from kpca_audit.verification.digits import compute_correct_digits, compute_distance
from kpca_audit.verification.reference import InvalidProblem, ReferenceSolution
from kpca_audit.verification.verdict import verify_answer
from kpca_cases.conventions import Conventions
from kpca_cases.families import lessons, matrices, points
from kpca_cases.problems import Answer, EigenProblem
from kpca_implementations import ix, textbook
from tests.samples import THREE_POINTS, build_problem

RBF_PROBLEM = build_problem(
    points.generate_gaussian(9, 3, seed=1), "rbf", 3, points.generate_gaussian(4, 3, seed=2), gamma=0.3
)
RINGS_PROBLEM = build_problem(lessons.generate_rings(), "rbf", 2, [[0.3, 0.4]], gamma=0.5)


def verify_solution(problem, answer=None, **conventions):
    return verify_answer(compute_reference(problem), answer or textbook.solve_kpca(problem), Conventions(**conventions))


def build_training_request(problem):
    return replace(problem, new_points=problem.points)


def perturb_answer(problem, **transforms):
    answer = textbook.solve_kpca(problem)
    return replace(answer, **{name: transform(getattr(answer, name)) for name, transform in transforms.items()})


def build_zero_answer(problem):
    return Answer(np.zeros(problem.components), np.zeros((problem.size, problem.components)))


def test_scores_computed_by_projection_pass():
    problem = build_problem([[1, 1.1], [2, 1.9], [4, 4], [-3, -2.9]], k=2)
    scores = KernelPCA(2).fit(problem.points).transform(problem.points)
    assert verify_solution(problem, Answer(scores=scores)).verdict == "pass"


def test_textbook_solver_zeroes_components_below_kernel_rounding_error():
    problem = build_training_request(build_problem([0, 1.373262, -0.7], "laplacian", gamma=-9.667e-11))
    assert not textbook.solve_kpca(problem).new_scores.any()
    assert verify_solution(problem).verdict == "pass"


def test_large_value_in_null_transform_column_fails():
    problem = build_training_request(build_problem(k=2))
    assert (
        verify_solution(problem, perturb_answer(problem, new_scores=lambda z: z + np.array([0, 1e30]))).verdict
        == "fail"
    )


@pytest.mark.parametrize(
    ("problem", "verdict"),
    [
        (build_problem([[0.1, 0.1], [0.2, 0.2], [0.7, 0.7]], new_points=[[10000.1, -10000]]), "pass"),
        (build_problem(THREE_POINTS + 1e7), "imprecise"),
        (build_problem(THREE_POINTS + 1.7e9), "breakdown"),
        (build_problem([1.0001, 1.0002, 1.0004], "polynomial", gamma=1, degree=2, coef0=-1), "imprecise"),
        (build_problem(THREE_POINTS * 1e-158), "pass"),
        (build_problem(THREE_POINTS * 1e150), "pass"),
    ],
)
def test_textbook_solver_gets_expected_verdict(problem, verdict):
    assert verify_solution(problem).verdict == verdict


@pytest.mark.parametrize(
    ("data", "verdict"),
    [
        (THREE_POINTS + 1.7e9, "breakdown"),
        (THREE_POINTS + 1e7, "fail"),
        (THREE_POINTS * 1e-150, "fail"),
        (THREE_POINTS, "fail"),
    ],
)
def test_zero_answer_never_passes(data, verdict):
    assert verify_solution(build_problem(data), build_zero_answer(build_problem(data))).verdict == verdict


def test_ix_fails_below_its_threshold():
    problem = build_training_request(build_problem(lessons.generate_cross(5e-7), k=2))
    assert verify_solution(problem, ix.solve_kpca(problem)).verdict == "fail"
    assert verify_solution(problem).verdict == "pass"


def build_eigenvector_perturbation(index, magnitude):
    """Return a function that adds `magnitude` times the eigenvector at `index` to the last column."""
    vector = compute_reference(RBF_PROBLEM).eigenvectors[:, index]
    return lambda scores: scores + magnitude * np.outer(vector, [0, 0, 1])


@pytest.mark.parametrize(
    ("check", "transforms"),
    [
        ("shape", {"scores": lambda y: y[1:]}),
        ("shape", {"scores": lambda y: np.hstack([y, y[:, :1]])}),
        ("shape", {"new_scores": lambda z: z * np.nan}),
        ("shape", {"new_scores": lambda z: z[:0]}),
        ("eigenvalues", {"eigenvalues": lambda values: values * (1 + 1e-11)}),
        ("eigenvalues", {"eigenvalues": lambda values: values[:2]}),
        ("gram", {"scores": lambda y: y * (1 + 1e-11)}),
        ("gram", {"scores": lambda y: y[:, :2]}),
        ("residual", {"scores": build_eigenvector_perturbation(5, 1e-10)}),
        ("new points", {"new_scores": lambda z: z + 1e-10}),
        ("new points", {"new_scores": lambda z: -z}),
    ],
)
def test_each_check_detects_its_perturbation(check, transforms):
    verification = verify_solution(RBF_PROBLEM, perturb_answer(RBF_PROBLEM, **transforms))
    assert (verification.verdict, verification.check) == ("fail", check)


def test_leak_and_routes_checks_detect_their_perturbations():
    problem = build_problem(points.generate_graded(8, 2, 0.01), k=2)
    leaked_answer = perturb_answer(problem, scores=lambda y: y + 1e-8 * np.outer(y[:, 0], [0, 1]))
    assert verify_solution(problem, leaked_answer).check == "leak"
    assert (
        verify_solution(
            build_training_request(problem),
            perturb_answer(build_training_request(problem), new_scores=lambda z: z * (1 + 1e-10)),
        ).check
        == "routes"
    )


def test_missing_outputs_are_skipped_checks():
    ratios = verify_solution(RBF_PROBLEM, Answer(scores=textbook.solve_kpca(RBF_PROBLEM).scores)).ratios
    assert [name for name, ratio in ratios.items() if ratio is None] == ["eigenvalues", "routes", "new points"]


@settings(derandomize=True, deadline=None, max_examples=25)
@given(angle=st.floats(0, 7), reflection=st.sampled_from([1, -1]), k=st.integers(1, 2))
def test_any_basis_of_multiple_eigenvalue_passes_with_full_accuracy(angle, reflection, k):
    rotation = np.array([[np.cos(angle), -reflection * np.sin(angle)], [np.sin(angle), reflection * np.cos(angle)]])[
        :, :k
    ]
    answer = perturb_answer(
        RINGS_PROBLEM, scores=lambda y: y @ rotation, new_scores=lambda z: z @ rotation, eigenvalues=lambda v: v[:k]
    )
    problem = replace(RINGS_PROBLEM, components=k)
    verification, reference = verify_solution(problem, answer), compute_reference(problem)
    assert verification.verdict == "pass"
    assert compute_correct_digits(reference, verification.answer) > 14
    assert compute_distance(reference, verification.answer, verify_solution(problem).answer) < 1e-14


@pytest.mark.parametrize("digit_count", [3, 6, 9, 12])
@pytest.mark.parametrize("output", ["eigenvalues", "scores", "new_scores"])
def test_correct_digits_match_perturbation_magnitude(output, digit_count):
    noise = np.random.default_rng(0).choice([-1, 1], getattr(textbook.solve_kpca(RBF_PROBLEM), output).shape)
    verification = verify_solution(
        RBF_PROBLEM, perturb_answer(RBF_PROBLEM, **{output: lambda exact: exact + 10.0**-digit_count * noise})
    )
    assert compute_correct_digits(compute_reference(RBF_PROBLEM), verification.answer) == pytest.approx(
        digit_count, abs=0.7
    )


def test_rounding_within_large_cluster_preserves_correct_digits():
    problem = EigenProblem(matrices.generate_rotated(200, "top-cluster", cluster=12), 5)
    assert (
        compute_correct_digits(
            compute_reference(problem), verify_solution(problem, textbook.solve_eigenproblem(problem)).answer
        )
        > 13.5
    )


def test_convention_applies_only_if_declared():
    root_eigenvalues = np.sqrt(textbook.solve_kpca(RBF_PROBLEM).eigenvalues)
    answer = perturb_answer(
        RBF_PROBLEM,
        eigenvalues=lambda v: v / 8,
        scores=lambda y: y / root_eigenvalues,
        new_scores=lambda z: z / root_eigenvalues,
    )
    assert verify_solution(RBF_PROBLEM, answer, eigenvalues="lambda/n-1", scores="unit").verdict == "pass"
    assert verify_solution(RBF_PROBLEM, answer, eigenvalues="lambda/n", scores="unit").verdict == "fail"
    assert verify_solution(RBF_PROBLEM, answer).verdict == "fail"


def test_cutoff_allows_only_zero_components():
    problem = build_problem(lessons.generate_cross(1e-4), k=2)
    truncated_answer = perturb_answer(problem, eigenvalues=lambda v: v * [1, 0], scores=lambda y: y * [1, 0])
    assert [verify_solution(problem, truncated_answer, cutoff=cutoff).verdict for cutoff in (0, 1e-9, 1e-7)] == [
        "fail",
        "fail",
        "pass",
    ]
    assert verify_solution(problem, cutoff=1e-7).verdict == "pass"
    assert (
        verify_solution(problem, perturb_answer(problem, scores=lambda y: y * [1, 0.5]), cutoff=1e-7).verdict == "fail"
    )


def test_declared_digits_set_the_tolerance():
    answer = perturb_answer(RBF_PROBLEM, scores=lambda y: y.round(6), new_scores=lambda z: z.round(6))
    assert [verify_solution(RBF_PROBLEM, answer, digits=digits).verdict for digits in (6, 9)] == ["pass", "fail"]
    assert verify_solution(RBF_PROBLEM, build_zero_answer(RBF_PROBLEM), digits=1).verdict == "fail"


@pytest.mark.parametrize(
    ("problem", "is_allowed"),
    [
        (RBF_PROBLEM, False),
        (build_problem(THREE_POINTS * 1e150), False),
        (build_problem(points.generate_gaussian(6), "polynomial", coef0=-1, degree=1), False),
        (build_problem(lessons.generate_rings(), "polynomial", coef0=-1, degree=2), True),
        (build_problem(k=3), True),
        (build_problem(kernel="rbf", gamma=0), True),
        (build_problem([[1e160, 0], [1e160, 1], [1e160, 3]]), True),
    ],
)
def test_allows_refusal_matches_the_rule(problem, is_allowed):
    assert compute_reference(problem).allows_refusal(Conventions()) == is_allowed


def test_invalid_new_points_preserve_the_fit_reference():
    assert isinstance(compute_reference(build_problem(new_points=[[1, 2]])).fit, ReferenceSolution)
    assert compute_reference(build_problem([0, np.nan, 1], new_points=[1])) == InvalidProblem(
        compute_reference(build_problem([0, np.nan, 1])).reason
    )


EIGEN_PROBLEM = EigenProblem(matrices.generate_rotated(8, "paired"), 3)
VALUES, VECTORS = np.linalg.eigh(EIGEN_PROBLEM.matrix)


@pytest.mark.parametrize(
    ("check", "values", "vectors"),
    [
        (None, VALUES, VECTORS),
        (None, VALUES[[5, 7, 6]], -VECTORS[:, [4, 6, 7]]),
        (None, VALUES, None),
        ("shape", VALUES[6:], VECTORS[:, 6:]),
        ("shape", VALUES[5:], VECTORS[:, 5:].T),
        ("eigenvalues", VALUES[[7, 5, 4]], VECTORS[:, [7, 5, 4]]),
        ("residual", VALUES[5:], VECTORS[:, [3, 6, 7]]),
        ("orthogonality", VALUES[5:], VECTORS[:, [5, 7, 7]]),
        ("orthogonality", VALUES, VECTORS * 0),
    ],
)
def test_eigenpair_answer_fails_expected_check(check, values, vectors):
    verification = verify_solution(EIGEN_PROBLEM, Answer(values, eigenvectors=vectors))
    assert (verification.verdict, verification.check) == ("fail" if check else "pass", check)
