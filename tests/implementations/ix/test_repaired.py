import numpy as np
import pytest

from kpca_audit.commands.ix.defects import SUITE_PATH
from kpca_audit.commands.run import run
from kpca_cases.errors import Refused
from kpca_cases.families.lessons import generate_three_points
from kpca_cases.kernels import Kernel
from kpca_cases.problems import EigenProblem, KernelPCAProblem
from kpca_cases.suite import load_cases
from kpca_implementations import ix
from kpca_implementations.ix import jacobi
from tests.implementations.ix.verdicts import evaluate_solver
from tests.samples import generate_problem

ORIGINAL_SOLVERS = {"kpca": ix.solve_kpca, "eigen": ix.solve_eigenproblem}
REPAIRED_SOLVERS = {"kpca": ix.solve_repaired_kpca, "eigen": ix.solve_repaired_eigenproblem}
# Defect cases on which the verdict rule does not fail the unrepaired solver.
NON_FAILING_VERDICTS = {"nan-diagonal": "pass", "indefinite": "pass", "offset": "breakdown"}


@pytest.mark.parametrize("case", load_cases([SUITE_PATH]), ids=lambda case: case.id)
def test_minimal_defect_cases_fail_only_without_repairs(case):
    kind = case.problem.kind
    assert evaluate_solver(ORIGINAL_SOLVERS[kind], case.problem).verdict == NON_FAILING_VERDICTS.get(case.id, "fail")
    assert evaluate_solver(REPAIRED_SOLVERS[kind], case.problem).verdict == "pass"


def test_cluster_of_equal_eigenvalues_needs_few_extra_rotations():
    (case,) = load_cases(["far-apart/n=187"])
    original, repaired = (evaluate_solver(solver, case.problem) for solver in (ix.solve_kpca, ix.solve_repaired_kpca))
    assert repaired.notes["rotations"] < 2 * original.notes["rotations"]
    assert repaired.digits > original.digits - 0.5


@pytest.mark.parametrize(
    "case", ["scaled/scale=1e-158", pytest.param("ladder/points-rbf/size=521", marks=pytest.mark.slow)]
)
def test_subnormal_and_large_cases_pass(case):
    assert [result.verdict for result in run("ix-repaired", cases=case).results] == ["pass"]


@pytest.mark.parametrize("kind", REPAIRED_SOLVERS)
@pytest.mark.parametrize(
    "problem_count", [50, pytest.param(150, marks=pytest.mark.thorough), pytest.param(5000, marks=pytest.mark.slow)]
)
def test_fuzzed_problems_do_not_fail(kind, problem_count):
    verdicts = [
        evaluate_solver(REPAIRED_SOLVERS[kind], generate_problem(kind, 0, index)).verdict
        for index in range(problem_count)
    ]
    assert not {"fail", "error"} & set(verdicts)
    assert verdicts.count("pass") > problem_count / 3


@pytest.mark.slow
def test_shared_eigenproblems_do_not_fail():
    assert {case_result.verdict for case_result in run("ix-repaired", problem="eigen").results} <= {
        "pass",
        "unsupported",
    }


@pytest.mark.parametrize("scale", [0.0, 5e-324, 1e-316, 1e-300, 1e-150, 1e150, 5e307])
def test_eigenvalues_scale_with_matrix(scale):
    answer = ix.solve_repaired_eigenproblem(EigenProblem(np.array([[2.0, 1.0], [1.0, 2.0]]) * scale, 2))
    np.testing.assert_allclose(answer.eigenvalues, [3 * scale, scale], rtol=1e-15)


def test_null_component_is_zero_in_scores_and_new_scores():
    answer = ix.solve_repaired_kpca(
        KernelPCAProblem(generate_three_points() * 1e20, Kernel("linear"), 2, generate_three_points())
    )
    assert not np.any([answer.scores[:, 1], answer.new_scores[:, 1]])


def test_overflow_in_new_point_centring_raises_refused():
    kernel = Kernel("polynomial", gamma=1.0, degree=1.0, coef0=0.0)
    with pytest.raises(Refused, match="new_scores"):
        ix.solve_repaired_kpca(KernelPCAProblem(generate_three_points() + 10, kernel, 1, np.array([[1e307]])))


def test_exceeding_max_sweeps_raises_refused(monkeypatch):
    monkeypatch.setattr(jacobi, "MAX_SWEEPS", 2)
    problem = EigenProblem(1 / (np.arange(1.0, 9)[:, None] + np.arange(8)), 8)
    assert ix.solve_eigenproblem(problem).notes["sweeps"] == 2
    with pytest.raises(Refused, match="did not converge"):
        ix.solve_repaired_eigenproblem(problem)
