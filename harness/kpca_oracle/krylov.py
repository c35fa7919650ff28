"""The largest eigenpairs of a large operator: an untrusted block Lanczos iteration, then the proofs."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from kpca_cases.problems import Array
from kpca_oracle.counting import TailBound, prove_count_by_cholesky
from kpca_oracle.errors import Undecided
from kpca_oracle.inclusion import bound_eigenvalue_radii
from kpca_oracle.operators import CountableMatrix, CountableOperator

MAX_BASIS_BYTES = 400 * 2**20
MAX_BASIS_WIDTH = 1024
STORED_BLOCK_WIDTH, MATRIX_FREE_BLOCK_WIDTH = 16, 64  # a pass that recomputes the matrix must achieve more
OVERSAMPLING = 8  # the least number of columns by which a block exceeds the requested count
MIN_RELATIVE_GAP = 1e-6  # the backward error of the Cholesky factorization needs a gap to fit into


class TopPairs(NamedTuple):
    """`values[i]` is within `radii[i]` of the i-th largest eigenvalue, and no eigenvalue is below `lower_bound`."""

    values: Array
    vectors: Array
    radii: Array
    lower_bound: float
    smallest_ritz_value: float
    next_ritz_value: float


class KrylovSpace(NamedTuple):
    """An orthonormal basis, its product with A, and the descending eigenpairs of A's projection onto it."""

    basis: Array
    images: Array
    values: Array
    rotation: Array

    def compute_ritz_vectors(self, count: int) -> tuple[Array, Array]:
        """Return the first `count` vectors, and the norms of their residuals."""
        coefficients = self.rotation[:, :count].copy()
        vectors = self.basis @ coefficients
        return vectors, np.linalg.norm(self.images @ coefficients - vectors * self.values[:count], axis=0)


def compute_top_pairs(operator: CountableOperator, count: int, accuracy: float, start: Array | None) -> TopPairs:
    """Return at least `count` pairs, with residuals near `accuracy` times the norm. `start` approximates them."""
    n = operator.size
    block_width = max(count + OVERSAMPLING, STORED_BLOCK_WIDTH if operator.is_stored else MATRIX_FREE_BLOCK_WIDTH)
    max_width = min(n // 2, max(MAX_BASIS_WIDTH, 6 * block_width), MAX_BASIS_BYTES // (8 * n))
    if 2 * block_width > max_width:
        raise Undecided(f"{count:,} eigenpairs of {n:,} rows are too many for a partial decomposition")
    block = np.random.default_rng(0).standard_normal((n, block_width))
    if start is not None:
        block[:, : start.shape[1]] += start[:, :block_width] * 2.0**80  # the random part only replaces a zero column
    # More iterations may make the tail bound succeed, but should not cost more than the factorization.
    cholesky_width = min(n // 32, max_width - block_width) if operator.is_stored else max_width + 1
    reason = "the iteration did not converge"
    for space in expand_krylov_space(operator, block, max_width):
        values, width = space.values, len(space.values)
        tolerance = max(accuracy * np.abs(values).max(), 2 * float(operator.product_error))
        gaps = values[:-1] - values[1:]
        if not (has_gap := gaps > MIN_RELATIVE_GAP * np.abs(values[:-1]) + 100 * tolerance)[count - 1 :].any():
            reason = f"no gap in the spectrum was found after eigenvalue {count}"
            continue
        rank = count + int(np.argmax(has_gap[count - 1 :]))
        vectors, residual_norms = space.compute_ritz_vectors(rank)
        if residual_norms.max() > tolerance:
            continue
        margin = gaps[rank - 1] / 8
        shift, tail = values[rank - 1] - margin, TailBound(operator, space.basis, space.images)
        is_counted = tail.proves_count(rank, shift)
        if not is_counted and width >= cholesky_width:
            factor = vectors * np.sqrt(values[:rank] - values[rank])
            is_counted, cholesky_width = prove_count_by_cholesky(operator, factor, shift - margin, margin), 2 * width
        reason = f"the other eigenvalues could not be proved smaller than eigenvalue {rank}"
        if is_counted:
            radii = bound_eigenvalue_radii(operator, values[:rank].copy(), vectors)
            if (values[:rank] - 2 * radii > shift).all():
                lower_bound = max(tail.bound_smallest_eigenvalue(), -operator.frobenius_bound)
                return TopPairs(values[:rank], vectors, radii, lower_bound, values[-1], values[rank])
    raise Undecided(f"{reason}, with a basis of {max_width:,} vectors")


def expand_krylov_space(operator: CountableMatrix, block: Array, max_width: int) -> Iterator[KrylovSpace]:
    """Yield the space that `block` generates, whenever it has grown by a fifth or cannot grow further."""
    n, block_width = block.shape
    basis, images = np.empty((n, max_width), order="F"), np.empty((n, max_width), order="F")
    projection, next_width = np.zeros((max_width, max_width)), 0
    for width in range(block_width, max_width + 1, block_width):
        new = slice(width - block_width, width)
        basis[:, new] = _orthonormalize_block(block, basis[:, : new.start])
        block = images[:, new] = operator.multiply_quickly(basis[:, new])
        projection[new, :width] = block.T @ basis[:, :width]
        if width >= next_width or width + block_width > max_width:
            next_width = width + width // 5
            values, rotation = np.linalg.eigh(projection[:width, :width])
            yield KrylovSpace(basis[:, :width], images[:, :width], values[::-1], rotation[:, ::-1])


def _orthonormalize_block(block: Array, basis: Array) -> Array:
    """The second round repairs the columns that lay in the span of `basis`."""
    for _ in range(2):
        block = np.linalg.qr(block - basis @ (basis.T @ block))[0]
    return block
