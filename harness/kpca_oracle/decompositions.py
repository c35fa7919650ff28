"""The binary64 eigenpairs from which the solver starts: all of them, or the largest. They are not trusted."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from kpca_cases.problems import Array
from kpca_oracle.krylov import KrylovSpace, expand_krylov_space
from kpca_oracle.operators import CountableMatrix

RITZ_ACCURACY = 2.0**-46  # of a residual, relative to the norm
HALFWAY_ACCURACY = 2.0**-14  # Lanczos is abandoned unless half of its vectors achieve it
OVERSAMPLING = 3  # a narrow block reaches a higher degree with the same number of vectors
SOLVE_ACCURACY = 2.0**-42
MAX_SOLVE_ITERATIONS = 1000


@dataclass(frozen=True)
class Decomposition:
    """Descending eigenpairs, and the groups of indices within which binary64 cannot resolve the eigenvalues."""

    values: Array
    basis: Array
    groups: list[range]

    def get_vectors(self, indices: range) -> Array:
        return self.basis[:, indices]

    def solve_complement(self, residuals: Array, shifts: Array) -> Array | float:
        """Solve (shift − A)x = residual for each column, in the orthogonal complement of `basis`."""
        return 0.0


@dataclass(frozen=True)
class PartialDecomposition(Decomposition):
    """The last group stands for all other eigenvalues. `space` has the Ritz pairs that approximate some of them."""

    operator: CountableMatrix
    space: KrylovSpace

    def get_vectors(self, indices: range) -> Array:
        """Omit the indices beyond the Krylov space."""
        return self.space.basis @ self.space.rotation[:, indices.start : indices.stop]

    def solve_complement(self, residuals: Array, shifts: Array) -> Array:
        """Conjugate gradients. The preconditioner takes A to be a multiple of I outside the Krylov space."""
        space, count = self.space, len(self.values)
        outer_weights = 1 / (shifts - np.median(space.values[count:]))
        weights = np.vstack([np.zeros((count, len(shifts))), 1 / (shifts - space.values[count:, None])]) - outer_weights
        residuals = residuals - self.basis @ (self.basis.T @ residuals)
        solution, direction, previous, limits = np.zeros_like(residuals), 0.0, np.inf, None
        for _ in range(MAX_SOLVE_ITERATIONS):
            coefficients = space.rotation @ (weights * (space.rotation.T @ (space.basis.T @ residuals)))
            preconditioned = space.basis @ coefficients + residuals * outer_weights
            energies = np.vecdot(residuals.T, preconditioned.T)
            limits = SOLVE_ACCURACY**2 * energies.max() if limits is None else limits
            if not (is_active := energies > limits).any():
                break
            direction = preconditioned + np.where(is_active, energies / previous, 0) * direction
            image = direction * shifts - self.operator.multiply_quickly(direction)
            lengths = np.where(is_active, energies / np.vecdot(direction.T, image.T), 0)
            solution += lengths * direction
            residuals, previous = residuals - lengths * image, energies
        return solution


def group_eigenvalues(values: Array, min_gap: float) -> list[range]:
    boundaries = np.flatnonzero(-np.diff(values) > min_gap) + 1
    return [range(start, stop) for start, stop in pairwise([0, *boundaries.tolist(), len(values)])]


def decompose_partially(
    operator: CountableMatrix, count: int, max_width: int, compute_min_gap: Callable[[Array], float]
) -> PartialDecomposition | None:
    """Return the groups of the `count` largest eigenvalues, or None if `max_width` Lanczos vectors do not find them.

    If the rest of the spectrum is one group, such as a null space, it may begin before `count`.
    """
    block_width = count + OVERSAMPLING
    while 4 * block_width <= max_width:
        result = _converge_ritz_pairs(operator, count, block_width, max_width, compute_min_gap)
        if not result or max(map(len, result.groups[:-1])) < block_width - 1:
            return result
        block_width *= 4  # a block finds only as many copies of an eigenvalue as it has columns
    return None


def _converge_ritz_pairs(
    operator: CountableMatrix, count: int, block_width: int, max_width: int, compute_min_gap: Callable[[Array], float]
) -> PartialDecomposition | None:
    n, result = operator.size, None
    for space in expand_krylov_space(operator, np.random.default_rng(0).standard_normal((n, block_width)), max_width):
        values, norm, is_halfway = space.values, np.abs(space.values).max(), 2 * len(space.values) >= max_width
        groups = [group for group in group_eigenvalues(values, compute_min_gap(values))[:-1] if group.start < count]
        if not groups or len(values) == block_width:
            continue
        stop = groups[-1].stop
        vectors, residual_norms = space.compute_ritz_vectors(stop + 1)
        gap, accuracy = values[stop - 1] - values[stop], residual_norms[:stop].max() / norm
        if is_halfway and accuracy > HALFWAY_ACCURACY:
            break
        if accuracy > RITZ_ACCURACY or residual_norms[stop] > gap / 8:
            continue
        groups.append(range(stop, n))
        result = PartialDecomposition(values[:stop], vectors[:, :stop].copy(), groups, operator, space)
        # More vectors may let the Frobenius tail prove the count, but should not cost more than a factorization.
        has_small_tail = operator.frobenius_bound**2 - values @ values < (values[stop - 1] - gap / 2) ** 2 / 2
        if has_small_tail or len(values) >= n // 64:
            break
    return result
