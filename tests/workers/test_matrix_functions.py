"""Functions that take matrices: their calling convention, their preconditions and stacks."""

import numpy as np
import pytest
from scipy.sparse import csr_array

import kpca_audit
from kpca_audit.workers.client import WorkerClient
from kpca_audit.workers.stacks import build_stack
from kpca_audit.workers.subject import resolve_subject
from kpca_cases.conventions import Conventions
from kpca_cases.problems import EigenProblem
from tests.workers import matrix_solvers as solvers

pytestmark = pytest.mark.usefixtures("forked_workers")

FACTOR = np.random.default_rng(0).normal(size=(8, 8))
MATRIX = FACTOR + FACTOR.T - 3 * np.eye(8)  # the eigenvalues of largest magnitude are negative
B_MATRIX = FACTOR @ FACTOR.T + np.eye(8)
EIGSH = "scipy.sparse.linalg:eigsh"


def check_matrix(implementation, **options):
    (result,) = kpca_audit.check(implementation, **{"matrix": MATRIX} | options).results
    return result


@pytest.mark.parametrize(
    ("implementation", "form", "kind"),
    [
        ("numpy.linalg:eigh", "f(A)", "eigen"),
        ("scipy.linalg:eigvalsh", "f(A)", "eigen"),
        (EIGSH, "f(A, k)", "eigen"),
        (solvers.solve_largest, "f(A, k)", "eigen"),
        (solvers.solve_with_tolerance, "f(A)", "eigen"),
        (solvers.solve_pencil, "f(A, B)", "generalized"),
        (solvers.solve_problem, "f(problem)", None),
    ],
)
def test_calling_convention_is_detected(implementation, form, kind):
    with WorkerClient(resolve_subject(implementation, "eigen")) as client:
        client.start_process()
    assert (client.form, client.inferred_kind) == (form, kind)


def test_matrix_function_needs_no_option():
    (result,) = kpca_audit.check("numpy.linalg:eigh", cases="kernel-of/three").results
    assert (result.problem, result.verdict) == ("eigen", "pass")


def test_unfit_function_gets_one_usage_message(call_cli):
    process = call_cli("check", "numpy.linalg:inv")
    assert process.returncode == 2
    assert process.stderr.count("no calling convention fits") == 1


@pytest.mark.parametrize(
    ("implementation", "options"),
    [
        (EIGSH, {"components": 2}),
        (EIGSH, {"components": 2, "sigma": -1.0, "matrix": csr_array(MATRIX), "b_matrix": B_MATRIX}),
        ("scipy.linalg:eigh", {"subset_by_index": (2, 4), "b_matrix": B_MATRIX}),
        ("numpy.linalg:eigh", {"matrix": MATRIX + 1j * (FACTOR - FACTOR.T), "batch_size": 3}),
        (solvers.solve_with_separate_tests, {"batch_size": 3}),
    ],
)
def test_correct_function_passes(implementation, options):
    assert check_matrix(implementation, **options).verdict == "pass"


@pytest.mark.parametrize(
    ("implementation", "options", "verdict"),
    [
        (solvers.solve_smallest, {"components": 2}, "fail"),
        (solvers.solve_one_too_few, {"components": 2}, "fail"),
        (solvers.solve_in_place, {}, "fail"),
        (solvers.solve_in_reversed_order, {"batch_size": 4}, "fail"),
        (solvers.solve_with_shared_test, {"batch_size": 3}, "fail"),
        (solvers.solve_with_size_fault, {}, "error"),
        (solvers.solve_with_precondition, {}, "unsupported"),
        ("numpy.linalg:eigh", {"b_matrix": B_MATRIX}, "unsupported"),
    ],
)
def test_wrong_or_limited_function_does_not_pass(implementation, options, verdict):
    assert check_matrix(implementation, **options).verdict == verdict


def test_warnings_are_kept_and_input_has_the_declared_dtype():
    report = kpca_audit.check(solvers.solve_with_warning, matrix=MATRIX, precision="single")
    assert report.data["results"][0]["warnings"] == ["RuntimeWarning: no convergence for float32"]


@pytest.mark.parametrize("precision", ["double", "single"])
def test_stack_has_finite_neighbours_and_varying_positions(precision):
    positions = set()
    for scale in (0, np.nan, np.inf, *10.0 ** np.arange(-300, 301, 30)):
        problem = EigenProblem(MATRIX * scale, 8)
        stack, position = build_stack(problem, 4, Conventions(precision=precision))
        assert stack.pop(position) is problem
        assert all(np.isfinite(entry.matrix).all() and entry.matrix.any() for entry in stack)
        positions.add(position)
    assert positions == {0, 1, 2, 3}


@pytest.mark.parametrize("implementation", ["numpy.linalg:eigvalsh", "numpy"])
def test_each_matrix_of_a_stack_gets_a_response(implementation):
    problems = [EigenProblem(np.diag([1.0, value]), 2) for value in (2, 3, 4)]
    with WorkerClient(resolve_subject(implementation, "eigen")) as client:
        responses = client.send_stack(problems)
    assert [response.answer.eigenvalues.max() for response in responses] == [2, 3, 4]
    assert len({response.seconds for response in responses}) == 1


def test_worker_gets_its_thread_count():
    def report_threads(problem):
        import os

        return [float(os.environ["OMP_NUM_THREADS"])]

    with WorkerClient(resolve_subject(report_threads, "eigen"), threads=2) as client:
        assert client.send_request(EigenProblem(np.eye(1), 1)).answer.eigenvalues.tolist() == [2]
