"""Tiles of a kernel matrix, or of a given matrix, in limb arithmetic."""

import math
import operator
from functools import lru_cache, reduce

import numpy as np
from flint import arb_mat

from kpca_cases.kernels import Kernel
from kpca_cases.problems import Array
from kpca_oracle import balls
from kpca_oracle.environment import use_precision
from kpca_oracle.errors import ProofError
from kpca_oracle.limb_functions import LimbFunctions
from kpca_oracle.limbs import LIMB_BITS, LimbMatrix, count_bits, partition_product, sum_matrices
from kpca_oracle.points import compute_manhattan_limbs

MAX_NARROW_COLUMNS = 32
NORM_BLOCK_SIZE = 48
MAX_EXTRA_LIMBS = 4  # beyond it, the argument of exp is out of range

_get_functions = lru_cache(maxsize=8)(LimbFunctions)


class MatrixTiles:
    """The symmetric part (A + Aᵀ)/2."""

    def __init__(self, matrix: Array, count: int) -> None:
        self._matrix, self.size, self.count = matrix, len(matrix), count

    def evaluate_tile(self, rows: slice, columns: slice) -> LimbMatrix:
        entries, mirrored = self._matrix[rows, columns], self._matrix.T[rows, columns]
        tile = LimbMatrix.from_floats(entries, self.count)
        if np.array_equal(entries, mirrored):
            return tile
        return (tile + LimbMatrix.from_floats(mirrored, self.count)).scale(-1)


class KernelLimbTiles:
    """function(factor·metric + offset), with no constant omitted. Only the constructor calls FLINT."""

    def __init__(self, kernel: Kernel, points: Array, count: int) -> None:
        self._kernel, self.size, self.count = kernel, len(points), count
        self._metric, self._function = kernel.spec.metric, kernel.spec.function
        factor = {"identity": 1, "exp": -kernel.gamma}.get(self._function, kernel.gamma)
        if self._metric == "cosine":
            points = np.ldexp(points, -np.frexp(np.abs(points).max(axis=1, keepdims=True))[1])
        elif self._metric == "sqeuclidean":
            points = _subtract_common_offsets(points)
        self._points, self._argument_count = points, count + self._count_extra_limbs(factor, points)
        self._factor = self._convert_floats(np.full((1, 1), float(factor)))
        self._offset = self._convert_floats(np.full((1, 1), float(kernel.parameters.get("coef0", 0))))
        if self._function != "identity":
            self._functions = _get_functions(count)
        if self._metric == "sqeuclidean":
            self._scaled_squares = self._compute_squared_norms() * self._factor
        elif self._metric == "cosine":
            self._inverse_norms = self._compute_inverse_norms()

    def evaluate_tile(self, rows: slice, columns: slice) -> LimbMatrix:
        argument = self._compute_scaled_metric(rows, columns)
        if rows != columns:
            return self._apply_function(argument)
        triangle, packed_indices = balls.index_triangle(argument.shape[0])
        return self._apply_function(argument.take_entries(triangle[None])).take_entries(packed_indices)

    def _apply_function(self, argument: LimbMatrix) -> LimbMatrix:
        if self._kernel.parameters.get("coef0"):
            argument += self._offset
        match self._function:
            case "identity":
                return argument.resize(self.count)
            case "power":
                return self._functions.compute_power(argument.resize(self.count), self._kernel.degree)
            case "tanh":
                return self._functions.compute_tanh(argument)
            case "exp":
                return self._functions.compute_exp(argument)
            case function:
                raise ProofError(f"the limbs have no enclosure for the kernel function {function!r}")

    def _compute_scaled_metric(self, rows: slice, columns: slice) -> LimbMatrix:
        left, right = self._points[rows], self._points[columns]
        match self._metric:
            case "dot":
                return self._multiply_points(left, right, self._factor)
            case "cosine":
                row_factors = self._inverse_norms[rows, :] * self._factor
                return self._multiply_points(left, right, row_factors) * self._inverse_norms[columns, :].transposed
            case "sqeuclidean":
                products, squares = self._multiply_points(left, right, -self._factor.scale(1)), self._scaled_squares
                return sum_matrices([products, squares[rows, :], squares[columns, :].transposed])
            case "manhattan":
                terms = (self._convert_floats(sums, power) for power, sums in compute_manhattan_limbs(left, right))
                return reduce(operator.add, terms) * self._factor
            case metric:
                raise ProofError(f"the limbs have no enclosure for the kernel metric {metric!r}")

    def _multiply_points(self, left: Array, right: Array, row_factors: LimbMatrix) -> LimbMatrix:
        """Return row_factors·(left·rightᵀ). Wide points keep their zero limbs, and are converted in parts."""
        if left.shape[1] <= MAX_NARROW_COLUMNS:
            return (self._convert_floats(left) * row_factors) @ self._convert_floats(right).transposed
        parts = partition_product(left.shape[1], self._argument_count)
        terms = (
            self._convert_floats(left[:, part]) @ self._convert_floats(right[:, part]).transposed for part in parts
        )
        return reduce(operator.add, terms) * row_factors

    def _convert_floats(self, array: Array, exponent: int = 0) -> LimbMatrix:
        return LimbMatrix.from_floats(array, self._argument_count, exponent)

    def _compute_squared_norms(self) -> LimbMatrix:
        """Wide points take them from the diagonal of a product, which BLAS computes faster than entrywise squares."""
        if self._points.shape[1] <= MAX_NARROW_COLUMNS:
            points = self._convert_floats(self._points)
            return (points * points) @ self._convert_floats(np.ones((points.shape[1], 1)))
        one, squares = self._convert_floats(np.ones((1, 1))), []
        for rows in balls.partition_range(self.size, NORM_BLOCK_SIZE):
            gram = self._multiply_points(self._points[rows], self._points[rows], one)
            squares.append(gram.take_entries(np.arange(gram.shape[0])[:, None] * (gram.shape[0] + 1)))
        return LimbMatrix.concatenate(squares, axis=0)

    def _compute_inverse_norms(self) -> LimbMatrix:
        """The rows are scaled, so a norm is at least 1/2 or exactly 0."""
        with use_precision(count_bits(self._argument_count) + 20):
            squares, counts = self._compute_squared_norms().convert_to_balls(), np.count_nonzero(self._points, axis=1)
            roots = [[square.rsqrt() if count else 0] for square, count in zip(squares.entries(), counts, strict=True)]
            return LimbMatrix.from_balls(arb_mat(roots), self._argument_count)

    def _count_extra_limbs(self, factor: float, points: Array) -> int:
        """The error of a sum of products grows with its length, and exp and tanh need a small absolute error."""
        bits = 2 * math.log2(points.shape[1]) - 3
        if self._function in ("exp", "tanh"):
            point_bits = math.frexp(np.abs(points).max())[1] * (1 if self._metric == "manhattan" else 2)
            bits += max(math.frexp(factor)[1] + point_bits, 0)
        return min(max(math.ceil(bits / LIMB_BITS), 0), MAX_EXTRA_LIMBS)


def _subtract_common_offsets(points: Array) -> Array:
    """Translate each column whose entries are within a factor of two, where subtraction is exact (Sterbenz)."""
    low, high = points.min(axis=0), points.max(axis=0)
    return np.asarray(points - np.where((high <= 2 * low) | (low >= 2 * high), low, 0))
