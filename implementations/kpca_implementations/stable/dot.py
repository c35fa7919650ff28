"""Polynomial, sigmoid and cosine kernels. Their values are rounded before centring, so that error is estimated."""

import math

import numpy as np

from kpca_cases.kernels import Kernel
from kpca_cases.problems import Array
from kpca_implementations.stable.model import EPSILON


class DotKernel:
    """g(γ x·y + c). The cosine kernel is x·y on unit vectors."""

    def __init__(self, kernel: Kernel, points: Array) -> None:
        self.points = points
        self._is_cosine = kernel.name == "cosine"
        self._kernel = Kernel("polynomial", gamma=1, degree=1, coef0=0) if self._is_cosine else kernel
        # √γ is folded into the points as a power of two: x·y may be out of range where γ x·y is not.
        self._scale_exponent = math.frexp(self._kernel.gamma)[1] // 2
        self._gamma = math.ldexp(self._kernel.gamma, -2 * self._scale_exponent)
        self._scaled_points = self._scale_points(points)

    def compute_block(self, rows: slice, columns: slice) -> Array:
        return self._apply_function(self._compute_arguments(self.points[rows], columns))

    def compute_new_rows(self, points: Array) -> Array:
        return self._apply_function(self._compute_arguments(points))

    def estimate_rounding_errors(self, points: Array) -> Array:
        """For each point, estimate the norm of the error in its kernel row from rounding the terms of γ x·y + c."""
        arguments = self._compute_arguments(points)
        products = abs(self._gamma) * np.abs(self._scale_points(points)) @ np.abs(self._scaled_points).T
        magnitudes = products + abs(self._kernel.coef0)
        step, values = 2**10 * EPSILON * magnitudes, self._apply_function(arguments)
        changes = (np.abs(self._apply_function(arguments + delta) - values) for delta in (step, -step))
        return np.asarray(np.hypot.reduce(np.maximum(*changes) / 2**10 + EPSILON * np.abs(values), axis=1))

    def _compute_arguments(self, points: Array, columns: slice = slice(None)) -> Array:
        products = self._scale_points(points) @ self._scaled_points[columns].T
        return self._gamma * products + self._kernel.coef0

    def _apply_function(self, arguments: Array) -> Array:
        return np.tanh(arguments) if self._kernel.name == "sigmoid" else arguments**self._kernel.degree

    def _scale_points(self, points: Array) -> Array:
        if not self._is_cosine:
            return np.ldexp(points, self._scale_exponent)
        scaled = np.ldexp(points, -np.frexp(np.abs(points).max(axis=1, keepdims=True))[1])
        return np.asarray(scaled / np.maximum(np.linalg.norm(scaled, axis=1, keepdims=True), 0.5))  # 0 stays 0
