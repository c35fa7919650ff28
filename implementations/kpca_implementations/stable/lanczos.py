"""The largest eigenpairs of a centred symmetric matrix, by block Lanczos with full reorthogonalisation.

A block of b random vectors finds up to b copies of a multiple eigenvalue, so ARPACK, with b = 1, can miss copies.
b = 2 suffices unless it finds a cluster, and b = k always does. LAPACK's subset drivers can return too few pairs from a
cluster, so small matrices, and those on which Lanczos does not converge, are decomposed in full.
"""

from typing import NamedTuple

import numpy as np

from kpca_cases.problems import Array
from kpca_implementations.stable.model import EPSILON
from kpca_implementations.stable.symmetric import SymmetricMatrix

CLUSTER_TOLERANCE = 1e-9  # eigenvalues this close, relative to the norm, may have further copies


class Spectrum(NamedTuple):
    values: Array  # descending
    vectors: Array
    norm: float  # the largest magnitude of any computed eigenvalue


def compute_centred_eigenpairs(matrix: SymmetricMatrix, pair_count: int) -> Spectrum:
    """Compute the `pair_count` largest eigenpairs of JAJ, where A is `matrix` and J = I − 11ᵀ/n."""
    is_large = matrix.size >= max(200, 15 * pair_count)
    spectrum = _solve_lanczos(matrix, pair_count, block_size=2) if is_large else None
    if spectrum and (-np.diff(spectrum.values[:-1]) <= CLUSTER_TOLERANCE * spectrum.norm).any():
        spectrum = _solve_lanczos(matrix, pair_count, block_size=pair_count)
    return spectrum or _solve_dense(matrix.to_dense(), pair_count)


def _solve_dense(matrix: Array, pair_count: int) -> Spectrum:
    for _ in range(2):  # the second pass removes the rounding error of the first pass's means
        means = matrix.mean(axis=1)
        matrix -= means
        matrix -= (means - means.mean())[:, None]
    return _select_largest(*np.linalg.eigh(matrix), pair_count)


def _select_largest(values: Array, vectors: Array, pair_count: int) -> Spectrum:
    return Spectrum(values[::-1][:pair_count], vectors[:, ::-1][:, :pair_count].copy(), float(np.abs(values).max()))


def _solve_lanczos(matrix: SymmetricMatrix, pair_count: int, block_size: int) -> Spectrum | None:
    n, rng = matrix.size, np.random.default_rng(0)
    # Vectors are rows. basis[0] is the constant vector, so all vectors orthogonal to it are centred.
    basis, products, projected = np.full((1, n), n**-0.5), np.zeros((1, n)), np.zeros((1, 1))
    block, basis_size, last_checked_size = rng.standard_normal((block_size, n)), 1, 0
    while basis_size < n / 3:
        new_rows = slice(basis_size, basis_size + block_size)
        if new_rows.stop > len(basis):
            padding = (0, basis_size + block_size + 32)
            basis, products, projected = (
                np.pad(basis, (padding, (0, 0))),
                np.pad(products, (padding, (0, 0))),
                np.pad(projected, padding),
            )
        for vector in block:
            basis[basis_size] = _orthonormalise_vector(vector, basis[:basis_size], rng)
            basis_size += 1
        block = matrix.multiply_vectors(basis[new_rows])
        block -= block.mean(axis=1, keepdims=True)
        products[new_rows] = block
        projected[new_rows, :basis_size] = block @ basis[:basis_size].T  # eigh reads the lower triangle
        if basis_size > max(1.1 * last_checked_size, 2 * pair_count):
            last_checked_size = basis_size
            ritz_values, ritz_coefficients = np.linalg.eigh(projected[1:basis_size, 1:basis_size])
            values, coefficients, norm = _select_largest(ritz_values, ritz_coefficients, pair_count)
            vectors = coefficients.T @ basis[1:basis_size]
            residuals = np.linalg.norm(coefficients.T @ products[1:basis_size] - values[:, None] * vectors, axis=1)
            if residuals.max() <= (16 + n**0.5) * EPSILON * norm:
                return Spectrum(values, np.ascontiguousarray(vectors.T), norm)
    return None


def _orthonormalise_vector(vector: Array, basis: Array, rng: np.random.Generator) -> Array:
    """Orthonormalise `vector` against `basis` by Kahan's "twice is enough". If it is in the span, use a random one."""
    while True:
        for _ in range(2):
            previous_norm, vector = np.linalg.norm(vector), vector - (basis @ vector) @ basis
        if (norm := np.linalg.norm(vector)) > max(previous_norm / 2, 1e-140):
            return np.asarray(vector / norm)
        vector = rng.standard_normal(len(vector))
