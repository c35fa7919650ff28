"""Proves that a few pairs of a dense pencil are those at one end of its spectrum (docs/generalized.md)."""

import math

import numpy as np

from kpca_cases.problems import Array
from kpca_oracle.counting import prove_count_by_cholesky
from kpca_oracle.errors import Undecided
from kpca_oracle.operators import DenseOperator
from kpca_oracle.rounding import SAFETY_FACTOR, UNDERFLOW_BOUND, UNIT_ROUNDOFF, bound_frobenius_norm

NORM_TOLERANCE = 0.02  # the relative residual of a Ritz pair; the error of its value is much smaller


def prove_pencil_count(
    a: DenseOperator, b: DenseOperator, b_lower_bound: float, factor: Array, sign: int, limit: float
) -> bool:
    """Whether at most as many eigenvalues of (sign·A, B) as `factor` has columns reach `limit`.

    If no more eigenvalues of sign·A − σB exceed δ, then no more of the pencil exceed σ + δ/λmin(B).
    """
    magnitude = math.sqrt(a.size) * (a.frobenius_bound + abs(limit) * b.frobenius_bound)  # at least a trace
    margin = 8 * (a.size + 2) * UNIT_ROUNDOFF * (magnitude + bound_frobenius_norm(factor) ** 2)
    shift = limit - 2 * margin / b_lower_bound
    matrix = b.matrix * -shift
    (np.add if sign > 0 else np.subtract)(matrix, a.matrix, out=matrix)
    error = a.matrix_error + abs(shift) * b.matrix_error + UNDERFLOW_BOUND
    error += UNIT_ROUNDOFF * (a.frobenius_bound + 2 * abs(shift) * b.frobenius_bound)
    return prove_count_by_cholesky(DenseOperator(matrix, SAFETY_FACTOR * error), factor, 0.0, margin)


def bound_spectral_radius(
    a: DenseOperator, b: DenseOperator, b_lower_bound: float, factor: Array
) -> tuple[float, float]:
    """Return bounds on the largest modulus of an eigenvalue. `factor` approximates the Cholesky factor of B."""
    from scipy.linalg import blas
    from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh

    def multiply_reduced(vector: Array) -> Array:
        image = blas.dsymv(1.0, a.matrix.T, blas.dtrsv(factor, vector, lower=True, trans=True))
        return np.asarray(blas.dtrsv(factor, image, lower=True))

    reduced = LinearOperator(a.matrix.shape, multiply_reduced, dtype=float)
    try:
        vectors = eigsh(reduced, 1, v0=np.random.default_rng(0).standard_normal(a.size), tol=NORM_TOLERANCE)[1]
    except ArpackError as error:
        raise Undecided(f"ARPACK failed: {error}") from error
    vector = blas.dtrsv(factor, vectors[:, 0], lower=True, trans=True)
    a_form, b_form = (abs(vector @ operator.multiply_quickly(vector)) for operator in (a, b))
    a_error, b_error = (
        (operator.product_error + 6 * (a.size + 2) * UNIT_ROUNDOFF * operator.magnitude_bound)
        * bound_frobenius_norm(vector) ** 2
        for operator in (a, b)
    )
    quotient = (a_form - a_error) / (b_form + b_error) * (1 - 8 * UNIT_ROUNDOFF)
    a_norm = min(np.linalg.norm(a.matrix, 1) + a.matrix_error, a.frobenius_bound)
    return float(np.fmax(quotient, 0)), float(SAFETY_FACTOR * a_norm / b_lower_bound)
