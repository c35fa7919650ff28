"""Solvers whose bugs match no hypothesis must get their trigger, and no other."""

from dataclasses import replace

import numpy as np
import pytest

import kpca_audit
from kpca_audit.diagnosis.experiment import SIMILAR_CASE
from kpca_audit.diagnosis.state import RETAINED_STATE
from kpca_audit.runner.run import run_cases
from kpca_audit.workers.subject import resolve_subject
from kpca_cases.families import matrices, points
from kpca_cases.kernels import Kernel
from kpca_cases.problems import EigenProblem, KernelPCAProblem
from kpca_cases.suite import Case
from kpca_implementations.textbook import solve_kpca

pytestmark = pytest.mark.usefixtures("forked_workers")


def find_causes(solver, problems):
    cases = [Case(f"case-{index}", problem) for index, problem in enumerate(problems)]
    results = run_cases([resolve_subject(solver, problems[0].kind)], cases).results
    return [result.cause for result in results if result.fails()]


def build_matrix(values):
    basis = np.linalg.qr(matrices.generate_random(len(values))).Q
    half = (basis * values) @ basis.T / 2
    return half + half.T


def build_kpca_problem(n=12, p=3, k=2, m=3):
    return KernelPCAProblem(points.generate_gaussian(n, p), Kernel("rbf", 1 / p), k, points.generate_gaussian(m, p, 1))


def corrupt_when(predicate):
    def solve(problem):
        values, vectors = np.linalg.eigh(problem.matrix)
        return values, np.roll(vectors, int(predicate(problem.matrix, values)), axis=0)

    return solve


def has_close_values(_, values):
    return np.diff(values).min() < 1e-4 * np.abs(values).max()


RANDOM = matrices.generate_random(8)


@pytest.mark.parametrize(
    ("predicate", "matrix", "expected"),
    [
        (lambda a, _: len(a) > 16, matrices.generate_random(23), "size: fails for n > 16; passes with the first 16"),
        (lambda a, _: len(a) > 16 and len(a) % 8 > 0, matrices.generate_random(23), "unless n is a multiple of 8"),
        (lambda a, _: len(a) == 3, RANDOM[:3, :3], "size: fails for small n"),
        (lambda a, _: not (a * a).any(), RANDOM * 1e-200, "scale: underflow"),
        (lambda a, _: np.abs(a).max() > 1.3e154, RANDOM * 1e200, "scale: overflow"),
        (lambda a, _: np.abs(a).max() < 1e-12, RANDOM * 1e-200, "an absolute tolerance"),
        (has_close_values, build_matrix([5, 3 + 1e-7, 3, 2, 1]), "spectrum: fails on close eigenvalues"),
        (has_close_values, build_matrix([5, 3, 3, 2, 1]), "spectrum: fails on multiple eigenvalues"),
        (lambda _, values: values[0] < 0, build_matrix([5, 3, 2, 1, -4]), "spectrum: fails on negative"),
        (
            lambda _, values: abs(values).min() < 1e-12 * values[-1],
            build_matrix([5, 3, 2, 1, 0]),
            "a rank-deficient matrix",
        ),
        (lambda a, _: a[0, 0] == RANDOM[0, 0], RANDOM, "rounding: "),
    ],
)
def test_eigensolver_trigger_is_found(predicate, matrix, expected):
    (cause,) = find_causes(corrupt_when(predicate), [EigenProblem(matrix, len(matrix))])
    assert expected in cause


@pytest.mark.parametrize(
    ("predicate", "problem", "expected"),
    [
        (lambda problem: problem.points.shape[1] > 8, build_kpca_problem(n=14, p=11), "fails for p > 8;"),
        (lambda problem: problem.points.shape[1] > problem.size, build_kpca_problem(n=6, p=11), "(p > n)"),
        (lambda problem: problem.components > 4, build_kpca_problem(k=7), "fails for k > 4;"),
        (lambda problem: len(problem.new_points) > 16, build_kpca_problem(m=20), "fails for m > 16;"),
        (lambda problem: problem.kernel.name == "rbf", build_kpca_problem(), "fails with the rbf kernel"),
    ],
)
def test_kernel_pca_trigger_is_found(predicate, problem, expected):
    def solve(problem):
        answer = solve_kpca(problem)
        return replace(answer, scores=np.roll(answer.scores, int(predicate(problem)), axis=0))

    (cause,) = find_causes(solve, [problem])
    assert expected in cause


def test_one_bug_has_one_cause_and_is_not_copied_to_another_bug():
    solver = corrupt_when(lambda a, _: not 1e-12 < np.abs(a).max() < 1.3e154)
    first, second, large = find_causes(solver, [EigenProblem(RANDOM * scale, 8) for scale in (1e-20, 1e-50, 1e200)])
    assert first == second.removeprefix(SIMILAR_CASE)
    assert "scaled up" in first
    assert "scaled up" not in (large or "")


def test_state_is_named_for_every_failure():
    cache = {}

    def solve_with_shape_cache(problem):
        return cache.setdefault(problem.size, np.linalg.eigh(problem.matrix))

    causes = find_causes(solve_with_shape_cache, [EigenProblem(RANDOM + index, 8) for index in range(25)])
    assert [cause.removeprefix(SIMILAR_CASE) for cause in causes] == [RETAINED_STATE] * 24
    assert RETAINED_STATE in causes


def test_verify_names_spurious_copies():
    matrix = build_matrix([1000, 11, 10, 2, 1])
    values, vectors = np.linalg.eigh(matrix)
    assert "spurious copies" in kpca_audit.verify_eigenpairs(matrix, values[[4, 4, 3]], vectors[:, [4, 4, 3]]).cause


def test_verify_names_the_outputs_that_are_rounded():
    values, vectors = np.linalg.eigh(RANDOM)
    cause = kpca_audit.verify_eigenpairs(RANDOM, values, vectors.astype(np.float16).astype(float)).cause
    assert "the eigenvectors are rounded to TF32 or float16" in cause


def test_separated_eigenvalues_are_not_called_close():
    matrix = build_matrix([1e15, 630, 36, 11.7])
    values, vectors = np.linalg.eigh(matrix)
    vectors[:, 0] += 1e-4 * vectors[:, 1]
    result = kpca_audit.verify_eigenpairs(matrix, values, vectors / np.linalg.norm(vectors, axis=0))
    assert result.verdict == "fail"
    assert "close" not in result.cause
