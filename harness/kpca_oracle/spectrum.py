"""All eigenvalues of a binary64 matrix to within a fraction of n·u·‖A‖₂, proved in binary64 arithmetic.

For any nonsingular V and diagonal Θ, the sorted θ lie within √2‖AV − VΘ‖/σ_min(V) of the sorted eigenvalues (Kahan).
The bound needs no gap, so it covers multiple eigenvalues. The residual is computed to 77 bits, by splitting each number
into a high part, whose products and sums are exact, and a small low part. Only `bound_eigenvalue_error` and
`_compute_residual` are trusted.
"""

from typing import NamedTuple

import numpy as np

from kpca_cases.problems import Array
from kpca_oracle.errors import Undecided
from kpca_oracle.rounding import SAFETY_FACTOR, UNIT_ROUNDOFF, bound_frobenius_norm

SPLIT_UNIT = 2.0**-24


class SplitArray(NamedTuple):
    """The unevaluated sum of `high`, which consists of multiples of SPLIT_UNIT, and `low`."""

    high: Array
    low: Array

    @classmethod
    def from_floats(cls, floats: Array) -> "SplitArray":
        high = np.rint(floats / SPLIT_UNIT) * SPLIT_UNIT
        return cls(high, floats - high)

    def round_to_floats(self) -> Array:
        return self.high + self.low


def compute_spectrum(matrix: Array, error: float) -> tuple[Array, Array, float]:
    """Return descending eigenvalues, eigenvectors, and a radius that holds for any matrix within `error` of `matrix`.

    `matrix` must have a norm of at most 4. The target radius is at most twice the verdict's tolerance.
    """
    split_matrix = SplitArray.from_floats(matrix)
    values, vectors = map(SplitArray.from_floats, np.linalg.eigh(matrix))
    radius = SAFETY_FACTOR * error + bound_eigenvalue_error(split_matrix, values, vectors)
    if radius > min(len(matrix) / 2, 4 * len(matrix) ** 0.5) * UNIT_ROUNDOFF * np.abs(values.high).max():
        values, vectors = _refine_eigenpairs(split_matrix, values, vectors)
        radius = SAFETY_FACTOR * error + bound_eigenvalue_error(split_matrix, values, vectors)
    order = np.argsort(values.round_to_floats(), kind="stable")[::-1]
    return values.round_to_floats()[order], vectors.round_to_floats()[:, order], radius


def bound_eigenvalue_error(matrix: SplitArray, values: SplitArray, vectors: SplitArray) -> float:
    """Return an upper bound on √2‖AV − VΘ‖_F/σ_min(V)."""
    n, basis = len(values.high), vectors.round_to_floats()
    basis_norm = bound_frobenius_norm(basis)
    gram = basis.T @ basis
    gram.flat[:: n + 1] -= 1
    orthogonality_error = bound_frobenius_norm(gram) + (n + 4) * UNIT_ROUNDOFF * basis_norm**2
    del gram, basis
    # By Cauchy–Schwarz, every partial sum of products of high parts is a multiple of 2⁻⁴⁸ below 2⁵, hence exact.
    max_row_norm = max(np.linalg.norm(matrix.high, axis=1).max(), np.abs(values.high).max())
    if not (orthogonality_error < 0.5 and max_row_norm * np.linalg.norm(vectors.high, axis=0).max() < 15):
        raise Undecided(f"LAPACK's eigenpairs cannot be verified (‖VᵀV − I‖_F ≤ {orthogonality_error:.2g})")
    low_products = (bound_frobenius_norm(matrix.high) + max_row_norm) * bound_frobenius_norm(vectors.low)
    low_products += (bound_frobenius_norm(matrix.low) + bound_frobenius_norm(values.low)) * basis_norm
    residual = bound_frobenius_norm(_compute_residual(matrix, values, vectors)) + (n + 6) * UNIT_ROUNDOFF * low_products
    return float(SAFETY_FACTOR * np.sqrt(2 / (1 - orthogonality_error)) * residual)


def _compute_residual(matrix: SplitArray, values: SplitArray, vectors: SplitArray) -> Array:
    basis = vectors.round_to_floats()
    residual = matrix.high @ vectors.low
    residual += matrix.low @ basis
    residual -= vectors.low * values.high
    residual -= basis * values.low
    del basis
    exact_part = matrix.high @ vectors.high
    exact_part -= vectors.high * values.high
    residual += exact_part
    return residual


def _refine_eigenpairs(matrix: SplitArray, values: SplitArray, vectors: SplitArray) -> tuple[SplitArray, SplitArray]:
    """Apply Rayleigh–Ritz within each group of close eigenvalues, then one Newton step between the groups."""
    estimates, basis = values.round_to_floats(), vectors.round_to_floats()
    labels = np.r_[0, np.cumsum(np.diff(estimates) > SPLIT_UNIT * np.abs(estimates).max())]
    errors = basis.T @ _compute_residual(matrix, values, vectors)
    values = SplitArray(values.high.copy(), values.low + errors.diagonal())
    if len(repeated_labels := np.flatnonzero(np.bincount(labels) > 1)):
        for group in (slice(*np.searchsorted(labels, [label, label + 1])) for label in repeated_labels):
            shift = SplitArray.from_floats(estimates[group.start : group.start + 1])
            offsets, rotation = np.linalg.eigh(
                errors[group, group] + np.diag(estimates[group] - estimates[group.start])
            )
            values.high[group], values.low[group] = shift.high, shift.low + offsets
            basis[:, group] = basis[:, group] @ rotation
        vectors = SplitArray.from_floats(basis)
        errors = basis.T @ _compute_residual(matrix, values, vectors)
    gaps = np.where(labels == labels[:, None], np.inf, estimates - estimates[:, None])
    return values, SplitArray(vectors.high, vectors.low + basis @ (errors / gaps))
