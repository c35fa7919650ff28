"""A symmetric matrix with enclosed entries. The proofs trust it and its subclasses, as they do the verifier."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from math import isqrt
from typing import Self

import numpy as np
from flint import arb, arb_mat

from kpca_cases.problems import Array
from kpca_oracle import balls
from kpca_oracle.operators import CountableMatrix, DenseOperator
from kpca_oracle.rounding import bound_frobenius_norm


@dataclass(frozen=True)
class RoundedMatrix:
    """A binary64 `matrix` whose distance to the exact matrix is at most `error` in the 2-norm."""

    matrix: Array
    error: float


def partition_rows(n: int) -> list[slice]:
    """Return the rows of each tile. Small tiles duplicate fewer entries on the diagonal; large ones multiply faster."""
    return balls.partition_range(n, max(25, 3 * isqrt(n) - 10))


def build_probe(n: int) -> Array:
    """Return a fixed pseudorandom column of norm at most 1."""
    probe = np.modf(np.sqrt(np.arange(2.0, n + 2) * np.pi) * 1e3)[0][:, None]
    probe = (0.25 + 0.74 * probe) / np.sqrt(n)
    probe[::2] *= -1
    return np.asarray(probe)


class SymmetricEnclosure(ABC):
    """Contains a symmetric matrix A."""

    @property
    @abstractmethod
    def size(self) -> int: ...

    @abstractmethod
    def subtract_offsets(self, offsets: arb_mat) -> Self:
        """Return A − h1ᵀ − 1hᵀ for the column h."""

    @abstractmethod
    def deflate_vectors(self, vectors: arb_mat, weights: Sequence[arb], shift: arb) -> Self:
        """Return A − V·diag(weights)·Vᵀ − shift·I for exact vectors V, or `self` if that subtracts nothing."""

    @abstractmethod
    def multiply_vectors(self, vectors: arb_mat) -> arb_mat: ...

    def compute_row_sums(self) -> arb_mat:
        return self.multiply_vectors(balls.get_ones(self.size, 1))

    @cached_property
    def probe_product(self) -> arb_mat:
        """The product with the probe. Its norm is a lower bound on ‖A‖₂."""
        return self.multiply_vectors(balls.convert_to_balls(build_probe(self.size)))

    def has_norm_below(self, exponent: int) -> bool:
        """Return whether the norm is proved to be less than 2^exponent."""
        rounded = self.round_to_floats(exponent)
        return bound_frobenius_norm(rounded.matrix) + rounded.error < 0.5

    @abstractmethod
    def is_zero(self) -> bool:
        """Return whether A is proved to be 0."""

    @abstractmethod
    def round_to_floats(self, exponent: int) -> RoundedMatrix:
        """Return A/2^exponent as a symmetric array."""

    @abstractmethod
    def round_to_operator(self, exponent: int) -> CountableMatrix:
        """Return A/2^exponent in the least memory."""


@dataclass(frozen=True, eq=False)
class SymmetricBallMatrix(SymmetricEnclosure):
    """The unevaluated sum T − Σ left·rightᵀ − shift·I. Only T's tiles on and below the diagonal are stored."""

    slices: Sequence[slice]
    tiles: Mapping[tuple[int, int], arb_mat]
    updates: tuple[tuple[arb_mat, arb_mat], ...] = ()
    shift: arb = field(default_factory=arb)
    _rounded_by_exponent: dict[int, RoundedMatrix] = field(default_factory=dict, init=False)

    @classmethod
    def from_floats(cls, matrix: Array) -> "SymmetricBallMatrix":
        """Enclose the symmetric part (A + Aᵀ)/2. Balls neither overflow nor underflow."""
        slices, tiles = partition_rows(len(matrix)), {}
        for i, rows in enumerate(slices):
            for j, columns in enumerate(slices[: i + 1]):
                lower, upper = matrix[rows, columns], matrix.T[rows, columns]
                tile = balls.convert_to_balls(lower)
                tiles[i, j] = tile if np.array_equal(lower, upper) else (tile + balls.convert_to_balls(upper)) / 2
        return cls(slices, tiles)

    @classmethod
    def create_zero(cls, n: int) -> "SymmetricBallMatrix":
        slices = partition_rows(n)
        sizes, get_zeros = [rows.stop - rows.start for rows in slices], cache(arb_mat)
        return cls(slices, {(i, j): get_zeros(size, sizes[j]) for i, size in enumerate(sizes) for j in range(i + 1)})

    @property
    def size(self) -> int:
        return int(self.slices[-1].stop)

    def subtract_offsets(self, offsets: arb_mat) -> Self:
        columns = [offsets.entries(), [arb(1)] * self.size]
        return self._subtract_update(*(balls.stack_columns(self.size, columns[::step]) for step in (1, -1)))

    def deflate_vectors(self, vectors: arb_mat, weights: Sequence[arb], shift: arb) -> Self:
        matrix = self._subtract_update(balls.scale_columns(vectors, weights), vectors) if weights else self
        return matrix if shift == 0 else replace(matrix, shift=self.shift + shift)

    def multiply_vectors(self, vectors: arb_mat) -> arb_mat:
        blocks = balls.split_rows(vectors, self.slices)
        sums = [block * -self.shift for block in blocks]
        for (i, j), tile in self.tiles.items():
            sums[i] += tile * blocks[j]
            if i != j:
                sums[j] += tile.transpose() * blocks[i]
        product = balls.stack_rows(sums)
        for left, right in self.updates:
            product -= left * (right.transpose() * vectors)
        return product

    def densify_midpoints(self) -> "SymmetricBallMatrix":
        """Return the midpoints as one tile. For the solver only: the result is not an enclosure."""
        dense = np.empty((self.size, self.size), object)
        for rows, columns, tile in self._evaluate_tiles():
            dense[rows, columns] = tile.mid().tolist()
            dense[columns, rows] = dense[rows, columns].T
        return SymmetricBallMatrix([slice(0, self.size)], {(0, 0): arb_mat(dense.tolist())})

    def is_zero(self) -> bool:
        return self.probe_product[0, 0] == 0 and all(
            entry == 0 for *_, tile in self._evaluate_tiles() for entry in tile.entries()
        )

    def round_to_floats(self, exponent: int) -> RoundedMatrix:
        """The midpoints are rounded correctly."""
        if exponent not in self._rounded_by_exponent:
            self._rounded_by_exponent[exponent] = self._round_midpoints(exponent)
        return self._rounded_by_exponent[exponent]

    def round_to_operator(self, exponent: int) -> CountableMatrix:
        rounded = self.round_to_floats(exponent)
        return DenseOperator(rounded.matrix, rounded.error)

    def _subtract_update(self, left: arb_mat, right: arb_mat) -> Self:
        return replace(self, updates=(*self.updates, (left, right)))

    def _round_midpoints(self, exponent: int) -> RoundedMatrix:
        matrix, radius_sum = np.empty((self.size, self.size)), arb(0)
        for rows, columns, tile in self._evaluate_tiles():
            block = balls.round_to_floats(balls.scale_midpoints(tile, -exponent))
            if rows == columns:
                block = np.where(np.tri(len(block), dtype=bool), block, block.T)
            matrix[rows, columns], matrix[columns, rows] = block, block.T
            # The radius of a sum of balls is at least the sum of their radii.
            radius_sum += (balls.get_ones(1, tile.nrows()) * (tile * balls.get_ones(tile.ncols(), 1)))[0, 0].rad()
        matrix.flags.writeable = False  # shared by the solver and the verifier
        error = 2 * radius_sum * balls.compute_power_of_two(-exponent) + bound_frobenius_norm(np.spacing(matrix)) / 2
        return RoundedMatrix(matrix, float(np.nextafter(float(error.upper()), np.inf)))

    def _evaluate_tiles(self) -> Iterator[tuple[slice, slice, arb_mat]]:
        updates = [[balls.split_rows(factor, self.slices) for factor in update] for update in self.updates]
        for (i, j), tile in self.tiles.items():
            for left, right in updates:
                tile = tile - left[i] * right[j].transpose()
            yield self.slices[i], self.slices[j], tile - self.shift if i == j else tile  # FLINT subtracts shift·I
