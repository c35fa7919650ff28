"""Computes the largest eigenpairs at any precision. Unverified: a bug here can only make the verification fail.

LAPACK partitions the eigenvalues into groups that binary64 cannot resolve, and Newton's method refines each group's
invariant subspace. A small group is then solved as a projected matrix. A large group, such as a null space, a decaying
tail or K ≈ I, is not refined: the other pairs are deflated, and LAPACK decomposes the shifted remainder.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from flint import arb, arb_mat, ctx

from kpca_cases.limits import MAX_POINTS
from kpca_cases.problems import Array
from kpca_oracle import balls
from kpca_oracle.balls import compute_power_of_two
from kpca_oracle.decompositions import Decomposition, PartialDecomposition, decompose_partially, group_eigenvalues
from kpca_oracle.environment import use_precision
from kpca_oracle.errors import ProofError, Undecided
from kpca_oracle.newton import compute_inverse_root, orthonormalise_columns, refine_subspaces
from kpca_oracle.rounding import UNIT_ROUNDOFF, bound_frobenius_norm
from kpca_oracle.symmetric import RoundedMatrix, SymmetricBallMatrix, SymmetricEnclosure
from kpca_oracle.verifier import Candidate, GapWitness, InertiaWitness

MAX_SMALL_GROUP_SIZE = 8
MAX_FULL_BASIS_SIZE = 100  # an unresolved cluster up to this size gets all its vectors, even unrequested ones


class Eigenpair(NamedTuple):
    value: arb
    vector: list[arb]


@dataclass(frozen=True)
class SolverTolerances:
    residual: arb
    cluster_radius: arb  # eigenvalues within this distance of one point need not be resolved
    max_pairs: int
    max_krylov_width: int = 0  # if this many Lanczos vectors do not find the pairs, LAPACK computes all


class DeflationLevel:
    """The remainder of a matrix after a shift and the deflation of known eigenpairs, and its binary64 rounding."""

    def __init__(
        self, matrix: SymmetricEnclosure, known_pairs: list[Eigenpair], shift: arb, tolerances: SolverTolerances
    ) -> None:
        self.known_pairs, self.shift, self.tolerances = _sort_descending(known_pairs), shift, tolerances
        self.unknown_count = matrix.size - len(known_pairs)
        self.above_count = sum(pair.value > shift for pair in known_pairs)
        self.deflated = balls.stack_columns(matrix.size, [pair.vector for pair in self.known_pairs])
        self.weights = [(pair.value - shift).mid() for pair in self.known_pairs]
        self.remainder = self._deflate_matrix(matrix)
        self.exponent = balls.get_exponent(balls.bound_norm_above(self.remainder.probe_product) + tolerances.residual)

    @cached_property
    def rounded(self) -> RoundedMatrix:
        if (n := self.remainder.size) > MAX_POINTS:
            raise Undecided(
                f"Lanczos found no gap after the requested eigenvalues, and {n:,} rows exceed the limit of "
                f"{MAX_POINTS:,} for a complete decomposition; request fewer components"
            )
        return self.remainder.round_to_floats(self.exponent)

    def is_unresolved_cluster(self, matrix: SymmetricEnclosure) -> bool:
        if self.remainder is matrix and self.tolerances.max_krylov_width:  # it would need a dense array
            return False
        radius = (bound_frobenius_norm(self.rounded.matrix) + self.rounded.error) * compute_power_of_two(self.exponent)
        return radius <= self.tolerances.cluster_radius and all(abs(weight) > 4 * radius for weight in self.weights)

    def decompose_remainder(self, matrix: SymmetricEnclosure, count: int) -> list[range]:
        """Return the groups of unknown eigenvalues, descending."""
        result = None
        if self.remainder is matrix and (max_width := self.tolerances.max_krylov_width):
            operator = matrix.round_to_operator(self.exponent)
            result = decompose_partially(
                operator, count, max_width, partial(self._compute_min_gap, operator.matrix_error)
            )
        self.decomposition = result or self._decompose_completely(matrix)
        return self.decomposition.groups

    def refine_groups(self, groups: Sequence[range]) -> list[Eigenpair]:
        if not groups:
            return []
        n, tolerances = self.remainder.size, self.tolerances
        if (pair_count := len(self.known_pairs) + sum(map(len, groups))) > tolerances.max_pairs:
            raise Undecided(f"close eigenvalues require {pair_count:,} vectors; the limit is {tolerances.max_pairs:,}")
        vectors, block = refine_subspaces(
            self.remainder, self.exponent, self.decomposition, groups, tolerances.residual
        )
        columns = balls.split_columns(vectors)
        eigenvalues: list[arb] = []
        eigenvectors = []
        for group in groups:
            indices = range(len(eigenvalues), len(eigenvalues) + len(group))
            basis = balls.stack_columns(n, columns[indices.start : indices.stop])
            group_block = arb_mat([[block[i, j] for j in indices] for i in indices])
            values, basis = _diagonalise_block(basis, group_block, tolerances.residual)
            eigenvalues += [(value + self.shift).mid() for value in values]
            eigenvectors += balls.split_columns(basis.mid())
        # The orthogonality error is about residual/gap, which is large on a scale far below that of the first level.
        if self.known_pairs or tolerances.residual > compute_power_of_two(self.exponent + 40 - ctx.prec):
            eigenvectors = balls.split_columns(
                orthonormalise_columns(balls.stack_columns(n, eigenvectors), self.deflated)
            )
        return list(map(Eigenpair, eigenvalues, eigenvectors))

    def build_witness(self, count: int | None) -> InertiaWitness | GapWitness:
        """Show that only `count` unknown eigenvalues exceed the next one or, for None, that all are near the shift."""
        offset, positive, negative = 0.0, np.empty((self.remainder.size, 0)), np.empty((self.remainder.size, 0))
        if count is not None:
            values, basis = self.decomposition.values, self.decomposition.basis
            if isinstance(self.decomposition, PartialDecomposition):
                space = self.decomposition.space
                factor, margin = basis * np.sqrt(values - space.values[count]), (values[-1] - space.values[count]) / 4
                return GapWitness(self.exponent, values[-1] - 3 * margin, margin, space.basis, factor)
            offset = float(values[count])
            factor = basis * np.sqrt(np.abs(values - offset))
            positive, negative = factor[:, :count], factor[:, count + 1 :]
        return InertiaWitness(self.shift, self.deflated, self.weights, self.exponent, offset, positive, negative)

    def _decompose_completely(self, matrix: SymmetricEnclosure) -> Decomposition:
        """The known eigenvalues are first shifted below the unknown ones."""
        floats = self.rounded.matrix
        if self.known_pairs:
            scale = compute_power_of_two(self.exponent)
            lower_bound = -2 * bound_frobenius_norm(floats) * scale
            targets = [max(weight, lower_bound) if weight < 0 else lower_bound for weight in self.weights]
            self.weights = [(weight - target).mid() for weight, target in zip(self.weights, targets, strict=True)]
            self.remainder, vectors = self._deflate_matrix(matrix), balls.round_to_floats(self.deflated)
            floats = floats + (vectors * [float(target / scale) for target in targets]) @ vectors.T
        ascending, basis = np.linalg.eigh(floats)
        values = ascending[::-1]
        groups = group_eigenvalues(values[: self.unknown_count], self._compute_min_gap(self.rounded.error, values))
        return Decomposition(values, np.ascontiguousarray(basis[:, ::-1]), groups)

    def _compute_min_gap(self, matrix_error: float, values: Array) -> float:
        noise = 16 * matrix_error + 1024 * float(self.tolerances.residual * compute_power_of_two(-self.exponent))
        lapack_error = 16 * self.remainder.size**2 * UNIT_ROUNDOFF * np.abs(values).max()
        return float(max(1e-7 * np.abs(values[: self.unknown_count]).max(), lapack_error) + noise)

    def _deflate_matrix(self, matrix: SymmetricEnclosure) -> SymmetricEnclosure:
        return matrix.deflate_vectors(self.deflated, self.weights, self.shift)


def compute_candidate(matrix: SymmetricEnclosure, count: int, tolerances: SolverTolerances) -> Candidate:
    """Return at least the `count` largest eigenpairs, and a witness that none is missing."""
    n = matrix.size
    level = DeflationLevel(matrix, [], arb(0), tolerances)
    cluster_basis = np.eye(n, max(count, min(n, MAX_FULL_BASIS_SIZE)))
    while not level.is_unresolved_cluster(matrix):
        groups = level.decompose_remainder(matrix, count)
        requested = [group for group in groups if group.start < count - level.above_count]
        largest, stop = max(requested, key=len), requested[-1].stop
        if len(groups) == 1 and level.remainder is not matrix:
            raise ProofError("the rounding errors exceed the gaps between eigenvalues")
        if len(groups) > 1 and (len(largest) <= MAX_SMALL_GROUP_SIZE or level.unknown_count - len(largest) >= stop):
            pairs = level.known_pairs[: level.above_count] + level.refine_groups(requested)
            if stop < level.unknown_count:
                return _build_candidate(pairs, arb_mat(n, 0), level.build_witness(stop))
            return _build_candidate(pairs + level.known_pairs[level.above_count :], arb_mat(n, 0), None)
        known_pairs = level.known_pairs + level.refine_groups([group for group in groups if group != largest])
        cluster_basis = level.decomposition.get_vectors(largest[: max(count, MAX_FULL_BASIS_SIZE)])
        vector = orthonormalise_columns(
            balls.convert_to_balls(cluster_basis[:, :1]), balls.stack_columns(n, [pair.vector for pair in known_pairs])
        )
        del level  # release its n×n arrays
        rayleigh_quotient = (vector.transpose() * matrix.multiply_vectors(vector))[0, 0].mid()
        level = DeflationLevel(matrix, known_pairs, rayleigh_quotient, tolerances)
    if level.unknown_count > MAX_FULL_BASIS_SIZE:
        cluster_basis = cluster_basis[:, : count - level.above_count]
    cluster_vectors = orthonormalise_columns(balls.convert_to_balls(cluster_basis), level.deflated)
    return _build_candidate(level.known_pairs, cluster_vectors, level.build_witness(None))


def _sort_descending(pairs: list[Eigenpair]) -> list[Eigenpair]:
    return sorted(pairs, key=lambda pair: pair.value, reverse=True)


def _build_candidate(
    pairs: list[Eigenpair], cluster_vectors: arb_mat, witness: InertiaWitness | GapWitness | None
) -> Candidate:
    pairs = _sort_descending(pairs)
    vectors = balls.stack_columns(cluster_vectors.nrows(), [pair.vector for pair in pairs])
    return Candidate([pair.value for pair in pairs], vectors, cluster_vectors, witness)


def _diagonalise_block(basis: arb_mat, block: arb_mat, tolerance: arb) -> tuple[list[arb], arb_mat]:
    """Return the eigenvalues and orthonormal eigenvectors in an invariant subspace, where A·basis = basis·block."""
    gram, size = basis.transpose() * basis, block.nrows()
    if size == 1:
        return [block[0, 0]], basis * gram[0, 0].rsqrt()
    with use_precision(ctx.prec + 64):
        root = compute_inverse_root(gram)
        projected = root.transpose() * gram * block * root
        matrix = SymmetricBallMatrix([slice(0, size)], {(0, 0): ((projected + projected.transpose()) / 2).mid()})
        candidate = compute_candidate(matrix, size, SolverTolerances(tolerance / 2**20, tolerance, size))
        cluster_values = (
            [candidate.witness.shift] * candidate.cluster_vectors.ncols()
            if isinstance(candidate.witness, InertiaWitness)
            else []
        )
        columns = balls.split_columns(candidate.vectors) + balls.split_columns(candidate.cluster_vectors)
        rotation = root * balls.stack_columns(size, columns)
    return [*candidate.values, *cluster_values], basis * rotation.mid()
