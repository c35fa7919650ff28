"""RBF and Laplacian kernels, exp(−γ·distance), evaluated without the constant that centring removes."""

import math

import numpy as np
from scipy.spatial.distance import cdist

from kpca_cases.errors import Refused, Unsupported
from kpca_cases.kernels import Kernel
from kpca_cases.problems import Array
from kpca_implementations.stable.distances import SquaredDistances

UNDERFLOW_MARGIN_BITS = 100  # scaling that keeps distances from underflowing before the multiplication by γ
MAX_EXPONENT = 20  # for γ < 0: exp(t) amplifies the relative error of t by a factor of t
MIN_PRODUCT_COLUMNS = 20  # with fewer columns, differences are faster than a matrix product


class RadialKernel:
    """Distances have a small relative error, whatever the offset of the points."""

    def __init__(self, kernel: Kernel, points: Array) -> None:
        self.points = points
        self._power, self._metric = (2, "sqeuclidean") if kernel.name == "rbf" else (1, "cityblock")
        # Points are scaled by a power of two derived from γ, so that no square overflows or underflows.
        self._scale_exponent = (
            math.frexp(kernel.gamma)[1] // self._power + UNDERFLOW_MARGIN_BITS if kernel.gamma else -2200
        )
        self._gamma = math.ldexp(kernel.gamma, -self._power * self._scale_exponent)
        self._scaled_points = np.ldexp(points, self._scale_exponent)
        self._squared_distances: SquaredDistances | None = None
        sample = slice(0, None, len(points) // 32 + 1)
        sample_distances = self._compute_distances(points[sample], sample)
        self._median_value = float(np.median(np.exp(-self._gamma * sample_distances)))
        self._training_radius = self._compute_distances(points[:1]).max()
        if kernel.name == "rbf" and self._gamma > 0 and points.shape[1] >= MIN_PRODUCT_COLUMNS:
            # An error of ε times this distance is no more than that of rounding a typical entry.
            error_scale = min(float(np.median(sample_distances)), 1 / self._gamma)
            centre = np.median(self._scaled_points[sample], axis=0)
            self._squared_distances = SquaredDistances(self._scaled_points, centre, error_scale)

    def compute_block(self, rows: slice, columns: slice) -> Array:
        """Compute K[rows, columns] minus a constant that is the same for all blocks."""
        return self._compute_entries(self._compute_distances(self.points[rows], columns))

    def compute_new_rows(self, points: Array) -> Array:
        """Compute k(z, xⱼ) for each z in `points` and each training point xⱼ, minus a constant per z."""
        distances = self._compute_distances(points)
        nearest_indices, is_distant = distances.argmin(axis=1), distances.min(axis=1) > self._training_radius
        nearest_values = np.exp(-self._gamma * distances.min(axis=1))
        rows = self._compute_entries(distances)
        # For a distant z the distances are nearly equal, so use their differences from the smallest one.
        for i in np.flatnonzero(is_distant):
            excess_distances = self._compute_excess_distances(points[i], self.points[nearest_indices[i]])
            rows[i] = nearest_values[i] * np.expm1(-self._gamma * excess_distances) if nearest_values[i] else 0
        return rows

    def estimate_rounding_errors(self, points: Array) -> Array:
        return np.zeros(len(points))

    def _compute_entries(self, distances: Array) -> Array:
        exponents = np.multiply(distances, -self._gamma, out=distances)
        if self._gamma < 0 and (max_exponent := exponents.max()) > MAX_EXPONENT:
            if max_exponent > 709:
                raise Refused("the kernel overflows")
            raise Unsupported(f"gamma < 0 requires -gamma * distance <= {MAX_EXPONENT}")
        if self._median_value > 0.5:
            return np.expm1(exponents, out=exponents)  # K − 1 avoids cancellation where K ≈ 1
        return np.subtract(np.exp(exponents, out=exponents), self._median_value, out=exponents)

    def _compute_distances(self, points: Array, columns: slice = slice(None)) -> Array:
        scaled = np.ldexp(points, self._scale_exponent)
        if np.isfinite(scaled).all():
            if self._squared_distances:
                return self._squared_distances.compute_rows(scaled, columns)
            return np.asarray(cdist(scaled, self._scaled_points[columns], self._metric))
        differences = (self._compute_scaled_difference(self.points[columns], point) for point in points)
        return np.array([np.sum(np.abs(difference) ** self._power, axis=1) for difference in differences])

    def _compute_excess_distances(self, point: Array, nearest_point: Array) -> Array:
        """Compute distance(z, xⱼ) − distance(z, a) for z = `point`, a = `nearest_point`; b = xⱼ − a and w = z − a."""
        if self._power == 1:  # outside the bounding box, a coordinate adds a constant to every distance
            point = np.clip(point, self.points.min(axis=0), self.points.max(axis=0))
        b = self._compute_scaled_difference(self.points, nearest_point)
        w = self._compute_scaled_difference(point, nearest_point)
        return np.asarray(np.sum(b * (b - 2 * w) if self._power == 2 else np.abs(b - w) - np.abs(w), axis=1))

    def _compute_scaled_difference(self, x: Array, y: Array) -> Array:
        if self._scale_exponent > 0:
            return np.ldexp(x - y, self._scale_exponent)
        return np.ldexp(x, self._scale_exponent) - np.ldexp(y, self._scale_exponent)
