"""The reference of a matrix that is symmetric only to rounding is its exact symmetric part."""

import numpy as np
import pytest
from flint import arb, ctx

from kpca_audit.verification.agreement import cross_check_reference
from kpca_cases.errors import Refused
from kpca_cases.problems import EigenProblem
from kpca_implementations import mpmath_solver
from kpca_oracle.certify import certify_eigenpairs
from kpca_oracle.errors import NoSolutionError
from kpca_oracle.reference import compute_reference_spectrum


@pytest.mark.parametrize("entry", [1.0, 0.1, 1.7e308, 2.3e-308, 1e-311])
@pytest.mark.parametrize("ulps", [1, 1001])
def test_sum_is_exact_near_overflow_and_underflow(entry, ulps):
    transposed_entry = entry + ulps * float(np.spacing(entry))
    problem = EigenProblem(np.array([[0, entry], [transposed_entry, 0]]), 2)
    solution = compute_reference_spectrum(problem, cache=False)
    cross_check_reference(problem, solution, cache=False)
    with ctx.workprec(300):
        expected = (arb(entry) + transposed_entry) / 2
        assert all(map(arb.contains, certify_eigenpairs(problem).values, [expected, -expected]))
        assert abs(expected / arb(4) ** solution.exponent - solution.eigenvalues[0]) <= solution.radius
    assert abs(mpmath_solver.solve_eigenproblem(problem).eigenvalues[0] - float(expected)) <= np.spacing(entry)


@pytest.mark.parametrize(("seed", "row_count"), list(enumerate([3, 7, 12, 60])))
def test_transposition_has_no_effect(seed, row_count):
    rng = np.random.default_rng(seed)
    noise = rng.normal(size=(row_count, row_count))
    problem = EigenProblem((noise + noise.T) * (1 + 1e-9 * noise), 2)
    transposed = EigenProblem(problem.matrix.T, 2)
    solution, eigenvalues = compute_reference_spectrum(problem, cache=False), certify_eigenpairs(problem).values
    cross_check_reference(problem, solution, cache=False)
    assert np.array_equal(solution.matrix, solution.matrix.T)
    assert np.array_equal(solution.matrix, compute_reference_spectrum(transposed, cache=False).matrix)
    assert all(map(arb.overlaps, eigenvalues, certify_eigenpairs(transposed).values))
    with ctx.workprec(300):
        for actual, expected in zip(solution.eigenvalues, eigenvalues, strict=False):
            assert abs(expected / arb(4) ** solution.exponent - actual) <= solution.radius + abs(np.spacing(actual))


@pytest.mark.parametrize("function", [certify_eigenpairs, compute_reference_spectrum, mpmath_solver.solve_eigenproblem])
def test_real_asymmetry_is_refused(function):
    with pytest.raises((NoSolutionError, Refused), match="not symmetric"):
        function(EigenProblem(np.array([[1.0, 2], [3, 4]]), 1))
