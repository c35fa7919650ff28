"""The limit of 50·√n·ε, excuses that are measured on the problem, and digits that agree with the verdict."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.linalg

import kpca_audit
from kpca_audit.runner.evaluation import compute_reference
from kpca_audit.verification.digits import compute_correct_digits
from kpca_audit.verification.evidence import build_evidence
from kpca_audit.verification.kernel_pca import KernelPCAReference
from kpca_audit.verification.reference import ReferenceSolution
from kpca_audit.verification.verdict import verify_answer
from kpca_cases.conventions import Conventions
from kpca_cases.families import matrices
from kpca_cases.problems import Answer, EigenProblem
from kpca_cases.suite import load_cases
from kpca_implementations import ix, textbook
from tests.samples import THREE_POINTS, build_problem
from tests.verification.solvers import CORRECT_SOLVERS

RELATIVE_ERRORS = [("float64", 2e-12), ("float32", 1e-3)]


def load_problem(case_id):
    (case,) = load_cases([case_id], "kpca")
    return case.problem


@pytest.mark.parametrize(
    ("dtype", "relative_error"), [pytest.param(*RELATIVE_ERRORS[0], marks=pytest.mark.thorough), RELATIVE_ERRORS[1]]
)
def test_small_relative_error_in_eigenvalues_fails_at_2000_rows(dtype, relative_error):
    basis = scipy.linalg.qr(np.random.default_rng(0).standard_normal((2000, 3)), mode="economic")[0]
    values = np.array([4.0, 2, 1])
    matrix, vectors = (basis * values @ basis.T).astype(dtype), basis.astype(dtype)
    assert kpca_audit.verify_eigenpairs(matrix, values.astype(dtype), vectors).verdict == "pass"
    assert kpca_audit.verify_eigenpairs(matrix, values.astype(dtype) * (1 + relative_error), vectors).verdict == "fail"


@pytest.mark.parametrize(("dtype", "relative_error"), RELATIVE_ERRORS)
def test_small_relative_error_in_scores_fails_at_2000_rows(dtype, relative_error):
    points = np.random.default_rng(0).standard_normal((2000, 3)).astype(dtype)
    left, singular_values, _ = scipy.linalg.svd(points - points.mean(axis=0), full_matrices=False)
    scores = left * singular_values
    assert kpca_audit.verify_kernel_pca(points, scores, kernel="linear").verdict == "pass"
    assert kpca_audit.verify_kernel_pca(points, scores * (1 + relative_error), kernel="linear").verdict == "fail"


def test_ix_is_not_excused_where_textbook_method_is_accurate():
    problem = load_problem("decaying-spectrum")
    reference, requests = compute_reference(problem), problem.build_requests()
    for solve, expected in ((ix.solve_kpca, "fail"), (textbook.solve_kpca, "pass")):
        verdicts = [verify_answer(reference, solve(request), Conventions(), request).verdict for request in requests]
        assert expected in verdicts
        assert set(verdicts) <= {expected, "pass"}


def test_zeros_fail_where_textbook_method_is_imprecise():
    problem = build_problem(THREE_POINTS + 1e7)
    answers = [textbook.solve_kpca(problem), Answer(np.zeros(1), np.zeros((3, 1)))]
    verdicts = [verify_answer(compute_reference(problem), answer, Conventions()).verdict for answer in answers]
    assert verdicts == ["imprecise", "fail"]


@np.errstate(all="ignore")
def test_float32_solver_never_passes_with_under_one_correct_digit():
    conventions, digits = Conventions(precision="single"), {}
    for case in load_cases(kind="kpca"):
        if case.problem.size > 60:
            continue
        problem = conventions.round_problem(case.problem)
        reference = KernelPCAReference.compute(problem, hint=(Answer(), conventions))
        if not isinstance(reference, ReferenceSolution) or reference.allows_refusal(conventions):
            continue
        outputs = CORRECT_SOLVERS["kpca"]["means"](problem, "float32").outputs
        result = verify_answer(reference, Answer(**{k: v.astype(float) for k, v in outputs.items()}), conventions)
        if result.verdict == "pass":
            digits[case.id] = compute_correct_digits(result.reference, result.answer, "single")
    assert len(digits) > 63
    assert not {case_id: count for case_id, count in digits.items() if count is not None and count < 1}


def test_digits_agree_with_verdict_and_evidence_on_indefinite_rings():
    problem = load_problem("indefinite-rings/k=7")
    reference, correct = compute_reference(problem), textbook.solve_kpca(problem)
    result = verify_answer(reference, correct, Conventions())
    assert result.verdict == "pass"
    assert compute_correct_digits(reference, result.answer) > 13
    # The last column is that of the most negative eigenvalue, where zeros are expected.
    negative_column = reference.eigenvectors[:, -1] * np.sqrt(-reference.eigenvalues[-1]) * 2.0**reference.exponent
    incorrect = Answer(scores=np.column_stack([correct.scores[:, :-1], negative_column]))
    result = verify_answer(reference, incorrect, Conventions())
    largest_error = max(abs(entry.got - entry.expected) for entry in build_evidence(result, Conventions()))
    assert (result.verdict, result.component) == ("fail", 6)
    assert compute_correct_digits(reference, result.answer) <= -np.log10(largest_error / correct.eigenvalues[0] ** 0.5)


@pytest.mark.parametrize(("ratio", "expected"), [(30, "pass"), (45, "undecided"), (55, "undecided"), (70, "fail")])
def test_ratio_within_error_bounds_of_limit_is_undecided(ratio, expected):
    reference = compute_reference(EigenProblem(matrices.generate_random(20), 1))
    tolerance = reference.compute_strict_tolerance(Conventions()).absolute
    coarse_reference = replace(reference, radii=np.full(20, 10 * tolerance), fallbacks=())
    answer = Answer(np.ldexp(reference.eigenvalues[:1] + ratio * tolerance, 2 * reference.exponent))
    assert verify_answer(coarse_reference, answer, Conventions()).verdict == expected
    assert verify_answer(reference, answer, Conventions()).verdict == ("pass" if ratio < 50 else "fail")


@pytest.mark.parametrize("ratio", [40, 49, 50, 51, 60])
def test_error_near_strict_limit_is_accepted_within_textbook_tolerance(ratio):
    reference = compute_reference(build_problem(THREE_POINTS + 1e4))
    error = np.ldexp(ratio * reference.compute_strict_tolerance(Conventions()).absolute, 2 * reference.exponent)
    answer = Answer(np.array([14 / 3 + error]), THREE_POINTS - 4 / 3)
    assert verify_answer(reference, answer, Conventions()).verdict == ("pass" if ratio == 40 else "imprecise")


@pytest.mark.parametrize("precision", ["double", "single"])
@pytest.mark.parametrize(("epsilon_count", "expected"), [(0, "pass"), (3, "imprecise"), (1e5, "fail")])
def test_rounding_errors_of_saturated_kernel_are_excused(precision, epsilon_count, expected):
    """Every entry of K rounds to 1, and Kc underflows."""
    conventions, problem = Conventions(precision=precision), build_problem(THREE_POINTS + 40, "sigmoid", gamma=2)
    eigenvalue = epsilon_count * conventions.number_format.epsilon
    answer = Answer(np.array([eigenvalue]), np.full((3, 1), np.sqrt(eigenvalue / 3)))
    assert verify_answer(compute_reference(problem), answer, conventions).verdict == expected
