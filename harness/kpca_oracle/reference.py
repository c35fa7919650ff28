"""The reference for verdicts: the exact matrix rounded once, and its eigenvalues with a proved radius."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from flint import arb

from kpca_cases.cache import compute_source_digest, load_or_compute_record
from kpca_cases.problems import Array, EigenProblem, KernelPCAProblem, Problem
from kpca_oracle import balls
from kpca_oracle.accuracy import NEGLIGIBLE_EXPONENT
from kpca_oracle.enclosure import Enclosure, enclose_centred_kernel
from kpca_oracle.environment import require_blas_rounding_to_nearest, require_default_floating_point_mode, use_precision
from kpca_oracle.errors import NoSolutionError, Undecided
from kpca_oracle.rounding import UNDERFLOW_BOUND, UNIT_ROUNDOFF, bound_frobenius_norm
from kpca_oracle.spectrum import compute_spectrum
from kpca_oracle.symmetric import RoundedMatrix
from kpca_oracle.validation import validate_eigenproblem, validate_kpca_problem

__all__ = ["NoSolutionError", "ReferenceSpectrum", "Undecided", "compute_reference_spectrum"]

ACCURACY_BITS = 90  # keeps the sum of all n² radii far below one rounding error
MIN_EXPONENT = -(2**14)  # a matrix with a smaller exponent is returned as zeros

_SOURCE_DIGEST = compute_source_digest(__name__)


@dataclass(frozen=True)
class ReferenceSpectrum:
    """`matrix`, `eigenvalues`, `radius` and `new_rows` are divided by 4^exponent, and `new_lengths` by 2^exponent.

    `matrix` is Kc, or (A + Aᵀ)/2, and has a norm of order 1 unless it is 0. The eigenvalues are descending and not
    clamped. Apart from its own rounding, each is within `radius` of the exact eigenvalue of its index. `eigenvectors`
    is a binary64 decomposition in the same order. `new_rows` is k̃. `new_lengths` is √k̃zz: NaN if the kernel is not
    semidefinite, and infinite if the scaled value overflows.
    """

    exponent: int
    matrix: Array
    eigenvalues: Array
    eigenvectors: Array
    radius: float
    new_rows: Array
    new_lengths: Array

    def bound_new_row_errors(self) -> Array:
        """Bound the 2-norm of each row's error: its rounding, and radii below 2^-ACCURACY_BITS·√n of the norm."""
        radius = 4 * len(self.matrix) ** 0.5 * 2.0**-ACCURACY_BITS * bool(self.matrix.any())
        return np.asarray(2 * UNIT_ROUNDOFF * np.hypot.reduce(self.new_rows, axis=1, initial=0) + radius)


class _KindOperations(NamedTuple):
    validate_problem: Callable[[Any], Problem]
    round_problem: Callable[[Any], ReferenceSpectrum]  # has no eigenpairs, and `radius` covers only the rounding


@np.errstate(all="ignore")
def compute_reference_spectrum(problem: Problem, *, cache: bool = True) -> ReferenceSpectrum:
    """Raises NoSolutionError for a problem that must be refused, and Undecided beyond the oracle's limits."""
    require_default_floating_point_mode()
    operations = _OPERATIONS_BY_KIND[problem.kind]
    problem = operations.validate_problem(problem)

    def compute_record() -> dict[str, Any]:
        require_blas_rounding_to_nearest(problem.size)
        return vars(_add_eigenpairs(operations.round_problem(problem), problem.components))

    if not cache:
        return ReferenceSpectrum(**compute_record())
    record, _ = load_or_compute_record(compute_record, _SOURCE_DIGEST, problem, min_seconds=0.002)
    return ReferenceSpectrum(**record)


def _add_eigenpairs(rounded: ReferenceSpectrum, components: int) -> ReferenceSpectrum:
    if not rounded.matrix.any():
        return replace(rounded, eigenvalues=np.zeros(len(rounded.matrix)), eigenvectors=np.eye(len(rounded.matrix)))
    values, vectors, radius = compute_spectrum(rounded.matrix, rounded.radius)
    if math.frexp(np.abs(values).max())[1] + 2 * rounded.exponent > 1024:
        raise NoSolutionError("the eigenvalues are beyond the range of binary64")
    rank = np.count_nonzero(values[:components] > radius)
    new_scores = np.ldexp(rounded.new_rows @ vectors[:, :rank] / np.sqrt(values[:rank]), rounded.exponent)
    if not (np.isfinite(rounded.new_rows).all() and np.isfinite(new_scores).all()):
        raise Undecided("the kernel row or the scores of a new point overflow binary64")
    return replace(rounded, eigenvalues=values, eigenvectors=vectors, radius=radius)


def _round_eigenproblem(problem: EigenProblem) -> ReferenceSpectrum:
    exponent, empty = _compute_scale_exponent(problem.matrix), np.empty(0)
    matrix, radius = np.ldexp(problem.matrix, -2 * exponent), UNDERFLOW_BOUND * bool(problem.matrix.any())
    if not np.array_equal(problem.matrix, problem.matrix.T):
        # After scaling, the sum cannot overflow. It is rounded only where the two triangles differ.
        symmetric_part = (matrix + matrix.T) / 2
        radius += bound_frobenius_norm(np.spacing(symmetric_part[matrix != matrix.T])) / 2
        exponent, matrix, radius = _normalise_matrix(exponent, RoundedMatrix(symmetric_part, radius))
    return ReferenceSpectrum(exponent, matrix, empty, empty, radius, np.empty((0, problem.size)), empty)


def round_kpca_problem(problem: KernelPCAProblem) -> ReferenceSpectrum:
    """The result has no eigenpairs, and its `radius` bounds the 2-norm of the matrix's error."""
    enclosure, empty = enclose_centred_kernel(problem, ACCURACY_BITS), np.empty(0)
    with use_precision(enclosure.bits):
        exponent, matrix, radius = _round_enclosure(enclosure)
        new_rows = np.vstack([np.empty((0, problem.size)), *enclosure.new_rows.round_blocks(2 * exponent)])
        new_norms = [_round_square_root(square, -exponent) for square in enclosure.new_rows.squared_norms]
    return ReferenceSpectrum(
        exponent, matrix, empty, empty, radius, new_rows, np.array(new_norms or [np.nan] * len(new_rows))
    )


def _round_enclosure(enclosure: Enclosure) -> tuple[int, Array, float]:
    """Return an exponent, the rounded matrix divided by 4^exponent, and a bound on its error."""
    matrix = enclosure.matrix
    exponent = balls.get_exponent(balls.bound_norm_above(matrix.probe_product)) // 2
    if matrix.is_zero():
        return 0, np.zeros((matrix.size, matrix.size)), 0.0
    if enclosure.is_resolved and exponent >= MIN_EXPONENT:
        rounded = matrix.round_to_floats(2 * exponent)
        if rounded.error < 2.0**-50 * np.linalg.norm(rounded.matrix):
            return _normalise_matrix(exponent, rounded)
    elif matrix.has_norm_below(NEGLIGIBLE_EXPONENT):
        return 0, np.zeros((matrix.size, matrix.size)), math.ulp(0)
    raise Undecided("the centred kernel could not be enclosed to binary64 accuracy")


def _normalise_matrix(exponent: int, rounded: RoundedMatrix) -> tuple[int, Array, float]:
    """Rescale a matrix that is divided by 4^exponent to a Frobenius norm from 1 to 4."""
    shift = _compute_scale_exponent(rounded.matrix)
    error = math.ldexp(rounded.error, -2 * shift) + UNDERFLOW_BOUND
    return exponent + shift, np.ldexp(rounded.matrix, -2 * shift), error


def _round_square_root(square: arb, exponent: int) -> float:
    """Return √max(midpoint, 0)·2^exponent."""
    root = square.mid().max(0).sqrt() * balls.compute_power_of_two(exponent)
    if (correct_bits := root.rel_accuracy_bits()) < ACCURACY_BITS:
        raise Undecided(f"the norm of a new point has {correct_bits} correct bits; expected {ACCURACY_BITS}")
    return float(root)


def _compute_scale_exponent(matrix: Array) -> int:
    """Return the e for which matrix/4ᵉ has a Frobenius norm from 1 to 4, or 0 for the zero matrix."""
    if not matrix.any():
        return 0
    max_exponent = math.frexp(np.abs(matrix).max())[1]
    return (max_exponent + math.frexp(np.linalg.norm(np.ldexp(matrix, -max_exponent)))[1] - 1) // 2


_OPERATIONS_BY_KIND = {
    "eigen": _KindOperations(validate_eigenproblem, _round_eigenproblem),
    "kpca": _KindOperations(validate_kpca_problem, round_kpca_problem),
}
