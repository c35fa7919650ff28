"""Exact inner products and distances between binary64 points."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import product
from operator import mul

import numpy as np
from flint import arb, arb_mat

from kpca_cases.problems import Array
from kpca_oracle import balls
from kpca_oracle.balls import EXACT_BITS
from kpca_oracle.environment import use_precision

MAX_FLINT_COLUMNS = 16  # for more columns, BLAS on limbs is faster than FLINT
MAX_LIMBS = 8

Limb = tuple[int, Array]  # (e, integers), which represents 2ᵉ·integers


class PointBlock:
    """A block of points, one per row. `indices` locate a block of training points among them all."""

    def __init__(self, floats: Array, indices: slice | None = None) -> None:
        self.indices = indices
        self.floats, self._is_wide = floats, floats.shape[1] > MAX_FLINT_COLUMNS
        self._right_operands: dict[float, arb_mat] = {}

    def __len__(self) -> int:
        return len(self.floats)

    def compute_dot_products(self, other: "PointBlock") -> arb_mat:
        if self._limbs and other._limbs:
            return _sum_limbs(_multiply_limbs(self._limbs, other._limbs, lambda x, y: x @ y.T), len(self), len(other))
        with use_precision(EXACT_BITS):
            return self._balls * other._balls.transpose()

    def select_kernel_values(self, other: "PointBlock") -> arb_mat:
        """For rows of a precomputed K, of which these are training rows. Training values are those of (K + Kᵀ)/2."""
        with use_precision(EXACT_BITS):
            values = balls.convert_to_balls(other.floats[:, self.indices].T.copy())
            if other.indices is None:
                return values
            return (values + balls.convert_to_balls(self.floats[:, other.indices].copy())) / 2

    def compute_squared_distances(self, other: "PointBlock", factor: float) -> arb_mat:
        """Return factor·(x, ‖x‖², 1)·(−2y, 1, ‖y‖²), in one matrix product unless the points are wide."""
        width = 0 if self._is_wide else self.floats.shape[1]
        with use_precision(EXACT_BITS):
            if factor not in other._right_operands:
                form = arb_mat(width + 2, width + 2) - 2
                form[width, width] = form[width + 1, width + 1] = 0
                form[width, width + 1] = form[width + 1, width] = 1
                other._right_operands[factor] = form * factor * other._augmented.transpose()
            distances = self._augmented * other._right_operands[factor]
            return distances - self.compute_dot_products(other) * factor * 2 if self._is_wide else distances

    def compute_manhattan_distances(self, other: "PointBlock") -> arb_mat:
        return _sum_limbs(compute_manhattan_limbs(self.floats, other.floats), len(self), len(other))

    @cached_property
    def squared_norms(self) -> list[arb]:
        if self._limbs:
            squares = _multiply_limbs(self._limbs, self._limbs, lambda x, y: np.vecdot(x, y)[None])
            return list(_sum_limbs(squares, 1, len(self)).entries())
        with use_precision(EXACT_BITS):
            return [sum(map(mul, row, row)) for row in self._rows]

    @cached_property
    def _balls(self) -> arb_mat:
        return balls.convert_to_balls(self.floats)

    @cached_property
    def _augmented(self) -> arb_mat:
        """The rows (x, ‖x‖², 1), without x if the points are wide."""
        rows, one = [[]] * len(self) if self._is_wide else self._rows, arb(1)
        return arb_mat([[*row, square, one] for row, square in zip(rows, self.squared_norms, strict=True)])

    @cached_property
    def _rows(self) -> list[list[arb]]:
        return [list(map(arb, row)) for row in self.floats.tolist()]

    @cached_property
    def _limbs(self) -> list[Limb]:
        """Limbs so short that a sum of MAX_LIMBS inner products is exact; empty if FLINT would be faster."""
        limb_bits = (53 - (MAX_LIMBS * self.floats.shape[1]).bit_length()) // 2
        limbs = []
        for limb in _split_into_limbs(self.floats, limb_bits) if self._is_wide else ():
            limbs.append(limb)
            if len(limbs) > MAX_LIMBS:
                return []
        return limbs


def compute_manhattan_limbs(left: Array, right: Array) -> list[Limb]:
    """Return Σ sign(x − y)·(x − y) for each pair of rows, summed limb by limb. There is at least one limb."""
    n, width = left.shape
    points = np.vstack([left, right])
    limbs = list(_split_into_limbs(points, 51 - width.bit_length())) or [(0, points)]
    sums, signs = np.empty((len(limbs), n, len(right))), np.empty(right.shape)
    for i, point in enumerate(left):
        np.copyto(signs, (point > right).view(np.int8) - (point < right).view(np.int8))
        for limb_sum, (_, integers) in zip(sums, limbs, strict=True):
            limb_sum[i] = signs @ integers[i] - np.vecdot(signs, integers[n:])
    return list(zip([exponent for exponent, _ in limbs], sums, strict=True))


def _split_into_limbs(values: Array, bits: int) -> Iterator[Limb]:
    """Yield limbs whose exact sum is `values`. Integers are below 2^bits, and exponents are multiples of `bits`."""
    while values.any():
        exponent = (int(np.frexp(np.abs(values).max())[1]) - 1) // bits * bits
        integers = np.trunc(np.ldexp(values, -exponent))
        yield exponent, integers
        values = values - np.ldexp(integers, exponent)


def _multiply_limbs(left: list[Limb], right: list[Limb], multiply: Callable[[Array, Array], Array]) -> Iterable[Limb]:
    sums: dict[int, Array] = {}
    for (left_exponent, x), (right_exponent, y) in product(left, right):
        exponent = left_exponent + right_exponent
        sums[exponent] = sums.get(exponent, 0) + multiply(x, y)
    return sums.items()


def _sum_limbs(limbs: Iterable[Limb], row_count: int, column_count: int) -> arb_mat:
    with use_precision(EXACT_BITS):
        terms = (
            balls.convert_to_balls(integers) * balls.compute_power_of_two(exponent) for exponent, integers in limbs
        )
        return sum(terms, arb_mat(row_count, column_count))
