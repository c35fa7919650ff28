"""Proves that at most `count` eigenvalues exceed a shift, which residuals cannot show (docs/proofs.md)."""

import math

import numpy as np

from kpca_cases.problems import Array
from kpca_oracle.inclusion import bound_eigenvalue_radii
from kpca_oracle.operators import CountableMatrix, DenseOperator
from kpca_oracle.rounding import SAFETY_FACTOR, UNIT_ROUNDOFF, bound_frobenius_norm


class TailBound:
    """Bounds the spectrum outside a nearly orthonormal `basis` by the Frobenius norm that the basis leaves over.

    `images` is `operator.multiply_quickly(basis)`. With Q the orthonormal polar factor of the basis, `slack` bounds the
    Frobenius distance from `images` to AQ, and from `projection` to QᵀAQ.
    """

    def __init__(self, operator: CountableMatrix, basis: Array, images: Array) -> None:
        (n, width), magnitude = basis.shape, operator.magnitude_bound
        roundoff = SAFETY_FACTOR * (n + width + 2) * UNIT_ROUNDOFF
        skew = bound_frobenius_norm(basis.T @ basis - np.eye(width)) + width * roundoff
        self.slack = 2 * (math.sqrt(width) * (operator.product_error + 6 * roundoff * magnitude) + 2 * skew * magnitude)
        projection = basis.T @ images
        self.projection = (projection + projection.T) / 2
        residuals = images - basis @ self.projection
        self.residual_gram = residuals.T @ residuals
        self.residual_norm = bound_frobenius_norm(residuals) + 4 * self.slack
        image_norm, projection_norm = (math.sqrt(np.sum(np.sum(x * x, axis=0))) for x in (images, self.projection))
        square = operator.frobenius_bound**2 - 2 * max(image_norm - 2 * self.slack, 0) ** 2
        square += (projection_norm + 2 * self.slack) ** 2
        # At least the Frobenius norm of A compressed to the orthogonal complement of the basis.
        self.tail = SAFETY_FACTOR * math.sqrt(max(square, 0)) if skew < 0.01 and square < math.inf else math.inf

    def proves_count(self, count: int, shift: float) -> bool:
        """By the Schur complement, A has no more eigenvalues above `shift` than H + RᵀR/(shift − tail) has."""
        if not shift > SAFETY_FACTOR * self.tail:
            return False
        distance = (shift - self.tail) / SAFETY_FACTOR
        matrix = self.projection + (self.residual_gram + self.residual_gram.T) / (2 * distance)
        error = 2 * self.slack + 10 * self.slack * self.residual_norm / distance
        return bool(_bound_eigenvalues(matrix, error)[1][count] < shift)

    def bound_smallest_eigenvalue(self) -> float:
        smallest = _bound_eigenvalues(self.projection, self.slack)[0][-1]
        return float(SAFETY_FACTOR * (min(smallest, -self.tail) - self.residual_norm))


def prove_count_by_cholesky(operator: CountableMatrix, factor: Array, shift: float, margin: float) -> bool:
    """Whether at most as many eigenvalues as `factor` has columns exceed `shift + margin`.

    If the Cholesky factorization of M = shift·I − A + factor·factorᵀ completes, M is positive semidefinite up to
    its backward error, which is at most about n·u·trace(M).
    """
    from scipy.linalg import blas, lapack

    n, rank = factor.shape
    terms = bound_frobenius_norm(factor) ** 2 + 4 * operator.magnitude_bound + abs(shift)
    error = (rank + 4) * UNIT_ROUNDOFF * terms + operator.matrix_error
    if shift < 0:  # matrix_error covers only the positive eigenvalues
        error += 3 * operator.matrix_error + 4 * (n + 2) * UNIT_ROUNDOFF * operator.magnitude_bound
    finished: list[Array] = []  # block columns of the Cholesky factor, below their diagonal blocks
    for panel in operator.generate_panels():
        width, height = panel.shape
        # The transpose is in Fortran order, so the calls work in place.
        block = blas.dgemm(
            1.0, factor[-height:], factor[-height:][:width], -1.0, panel.T, trans_b=True, overwrite_c=True
        )
        block[np.diag_indices(width)] += shift
        error += 2 * (n + 2) * UNIT_ROUNDOFF * np.abs(block.diagonal()).sum()
        if not SAFETY_FACTOR * error < margin:
            return False
        for index, previous in enumerate(finished):
            block -= (previous[-height:][:width] @ previous[-height:].T).T
            if len(previous) > 1.2 * height:  # release the rows that are no longer needed
                finished[index] = previous[-height:].copy(order="F")
        cholesky, status = lapack.dpotrf(block[:width], lower=True, clean=False, overwrite_a=True)
        if status != 0 or not np.isfinite(cholesky.diagonal()).all():
            return False
        if height > width:
            finished.append(blas.dtrsm(1.0, cholesky, block[width:], side=True, lower=True, trans_a=True))
    return True


def _bound_eigenvalues(matrix: Array, error: float) -> tuple[Array, Array]:
    """Return descending lower and upper bounds for any symmetric matrix within `error` of `matrix`."""
    values, vectors = np.linalg.eigh(matrix)
    values, vectors = values[::-1].copy(), vectors[:, ::-1].copy()
    radii = bound_eigenvalue_radii(DenseOperator(matrix), values, vectors) + error + 4 * UNIT_ROUNDOFF * np.abs(values)
    return values - SAFETY_FACTOR * radii, values + SAFETY_FACTOR * radii
