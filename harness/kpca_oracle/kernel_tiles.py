"""Tiles of a kernel matrix in binary64, each with an entrywise error bound (docs/proofs.md).

A tile holds T, where K = scale·T + constant. Centring removes the constant, so it is chosen to make T small.
"""

import math

import numpy as np

from kpca_cases.kernels import Kernel
from kpca_cases.problems import Array
from kpca_oracle.errors import Undecided
from kpca_oracle.products import SplitMatrix, bound_column_norms, bound_product_error
from kpca_oracle.rounding import SAFETY_FACTOR, UNDERFLOW_BOUND, UNIT_ROUNDOFF

FUNCTION_ERROR = 8 * UNIT_ROUNDOFF  # assumed of NumPy's exp, expm1, tanh and power: 4 ulp
MAX_ARGUMENT_ERROR = 1e-3  # up to this, the derivative at the computed argument bounds the error within 1%
MAX_MAGNITUDE = 1e60  # of points and kernel values, and its reciprocal of their largest, so that no square overflows
MAX_DEGREE = 1e12  # up to this, rounding the base changes a power by less than 1%
SAMPLE_SIZE = 128
BLOCK_ENTRIES = 2**15  # the temporaries of a block of points stay in the cache

Rows = slice | np.ndarray


class KernelTiles:
    """Evaluates the kernel between any rows of `points`. The first `training_count` determine the constant."""

    def __init__(self, kernel: Kernel, points: Array, training_count: int) -> None:
        if (kernel.spec.metric, kernel.spec.function) == ("dot", "identity"):
            kernel = Kernel("polynomial", gamma=1, degree=1, coef0=0)
        self._kernel, self._spec, self._points = kernel, kernel.spec, points
        is_radial = self._spec.metric in ("sqeuclidean", "manhattan")
        if self._spec.metric == "cosine" or is_radial != (self._spec.function == "exp") or not kernel.gamma > 0:
            raise Undecided(f"there is no binary64 error bound for the kernel {kernel}")
        if not np.abs(points).max() < MAX_MAGNITUDE or not 1 / MAX_MAGNITUDE < kernel.gamma < MAX_MAGNITUDE:
            raise Undecided(f"γ or the points are beyond the range 1/{MAX_MAGNITUDE:g} to {MAX_MAGNITUDE:g}")
        if not abs(kernel.parameters.get("degree", 1)) < MAX_DEGREE:
            raise Undecided(f"degree={kernel.degree:g} is beyond the limit of {MAX_DEGREE:g} of the binary64 bounds")
        self._metric_error, self._offset, self._constant, self.scale = 0.0, 0.0, 0.0, 1.0
        if self._spec.metric == "sqeuclidean":
            self._prepare_distances(training_count)
        elif self._spec.metric == "dot":
            self._prepare_inner_products()
        sample = np.linspace(0, training_count - 1, min(SAMPLE_SIZE, training_count), dtype=int)
        mean = float(self.evaluate_tile(sample, sample)[0].mean())
        if not is_radial:
            self._constant = mean
        else:  # T = expm1(−γ·(distance − offset)), so that K = exp(−γ·offset)·(T + 1)
            self._set_offset(-math.log1p(mean) / kernel.gamma)
            self.scale = math.exp(-kernel.gamma * self._offset)
        self.scale_error = FUNCTION_ERROR + 2 * UNIT_ROUNDOFF * (1 + kernel.gamma * self._offset)

    def evaluate_tile(self, rows: Rows, columns: Rows, *, bound_error: bool = False) -> tuple[Array, Array | None]:
        """Return T and, with `bound_error`, a bound on the error of each entry."""
        kernel, u = self._kernel, UNIT_ROUNDOFF
        argument = self._compute_metric(rows, columns)
        argument *= -kernel.gamma if self._spec.function == "exp" else kernel.gamma
        errors = None
        if bound_error:  # of the argument
            errors = np.abs(argument)
            relative_error = 3 * u + (self._points.shape[1] + 1) * u * (self._spec.metric == "manhattan")
            errors *= relative_error
            errors += kernel.gamma * self._metric_error + UNDERFLOW_BOUND
        if self._spec.function == "exp":
            tile = np.expm1(argument, out=argument)
            if errors is not None:
                errors *= tile + (1 + 2 * FUNCTION_ERROR)
                errors += FUNCTION_ERROR * np.abs(tile)
            return tile, errors
        argument += kernel.coef0
        values = np.tanh(argument) if self._spec.function == "tanh" else argument**kernel.degree
        if errors is not None:
            errors += u * np.abs(argument)
            errors = errors * self._bound_derivative(argument, errors, values) + FUNCTION_ERROR * np.abs(values)
            errors += u * np.abs(values - self._constant)
        return values - self._constant, errors

    def _bound_derivative(self, argument: Array, errors: Array, values: Array) -> Array:
        """Bound the function's derivative within `errors` of `argument`."""
        if self._spec.function == "tanh":
            return np.where(errors < MAX_ARGUMENT_ERROR, 1 - values**2 + 4 * FUNCTION_ERROR, 1)
        degree = self._kernel.degree
        if degree >= 1 and float(degree).is_integer():
            return np.asarray(degree * (np.abs(argument) + errors) ** (degree - 1))
        is_resolved = errors * (abs(degree) + 1) < MAX_ARGUMENT_ERROR * argument
        return np.where(is_resolved, abs(degree) * np.abs(values / argument), np.inf)

    def _compute_metric(self, rows: Rows, columns: Rows) -> Array:
        """Return the metric minus the offset."""
        if self._spec.metric == "manhattan":
            from scipy.spatial.distance import cdist

            return np.asarray(cdist(self._points[rows], self._points[columns], "cityblock") - self._offset)
        metric = self._left.high[rows] @ self._right.high[columns].T  # exact
        metric += self._left.low[rows] @ self._right.low[columns].T
        return metric

    def _prepare_inner_products(self) -> None:
        norm_bound = float(bound_column_norms(self._points.T).max())
        split = SplitMatrix.from_array(self._points, norm_bound)
        self._left = SplitMatrix(split.high, np.hstack([split.high, split.low]))
        self._right = SplitMatrix(split.high, np.hstack([split.low, self._points]))
        self._metric_error = 2 * bound_product_error(self._points.shape[1]) * norm_bound**2

    def _prepare_distances(self, training_count: int) -> None:
        """Write ‖x − y‖² as one exact and one small inner product of augmented rows."""
        (n, p), centre = self._points.shape, self._points[:training_count].mean(axis=0)
        step = BLOCK_ENTRIES // p + 1
        blocks = [slice(start, start + step) for start in range(0, n, step)]
        # With four times the norm, squared distances, and their difference from the offset, are exact too.
        self._norm_bound = 4 * max(float(bound_column_norms((self._points[rows] - centre).T).max()) for rows in blocks)
        left, right = np.empty((n, 2 * p + 4)), np.empty((n, 3 * p + 4))
        for rows in blocks:
            points = self._points[rows]
            centred = points - centre
            virtual = centred - points
            remainder = (points - (centred - virtual)) - (centre + virtual)  # Knuth's TwoSum: the exact rounding error
            split = SplitMatrix.from_array(centred, self._norm_bound)
            high, low, ones = split.high, split.low + remainder, np.ones((len(points), 1))
            high_squares = np.einsum("ij,ij->i", high, high)[:, None]
            low_squares = np.einsum("ij,ij->i", 2 * high + low, low)[:, None]
            left[rows] = np.hstack([ones, high_squares, high, low, low_squares, ones])
            right[rows] = np.hstack([high_squares, ones, -2 * high, -2 * low, -2 * centred, ones, low_squares])
        self._left = SplitMatrix(left[:, : p + 2], left[:, 2:])
        self._right = SplitMatrix(right[:, : p + 2], right[:, p + 2 :])
        self._metric_error = 4 * bound_product_error(p + 4) * self._norm_bound**2
        if not self._kernel.gamma * self._metric_error < MAX_ARGUMENT_ERROR / 2:
            raise Undecided("the points span too many kernel widths for a binary64 error bound")

    def _set_offset(self, offset: float) -> None:
        if self._spec.metric == "manhattan":
            self._offset = offset
            self._metric_error = SAFETY_FACTOR * (self._points.shape[1] + 1) * UNIT_ROUNDOFF * offset
            return
        unit = math.ldexp(1, 2 * math.frexp(self._norm_bound)[1] - 52)  # of the products of high parts
        self._offset = math.floor(min(offset, self._norm_bound**2 / 4) / unit) * unit
        self._right.high[:, 0] -= self._offset
