"""Negative controls: samples with the size and covariance of the data, and no groups."""

from typing import Literal

import numpy as np

from kpca_cases.problems import Array

ControlFamily = Literal["gaussian", "uniform", "permutation"]
MAX_DISTINCT_CLUSTERS = 10


class ControlSampler:
    def __init__(self, points: Array) -> None:
        self._points, self._mean, self._covariance_factor = (
            points,
            points.mean(axis=0),
            _compute_covariance_factor(points),
        )

    def draw_points(self, family: ControlFamily, rng: np.random.Generator) -> Array:
        """Gaussian and uniform controls have exactly the data's mean and covariance. The box lies along its axes."""
        if family == "permutation":
            return rng.permuted(self._points, axis=0)
        source = rng.random if family == "uniform" else rng.standard_normal
        sample = source((len(self._points), len(self._covariance_factor)))
        return np.asarray(self._mean + np.linalg.qr(sample - sample.mean(axis=0))[0] @ self._covariance_factor)


def _compute_covariance_factor(points: Array) -> Array:
    """Return S·Vᵀ of the centred points. Any centred orthonormal columns times this have the points' covariance."""
    _, singular_values, axes = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)
    return np.asarray(
        (singular_values[:, None] * axes)[: min(len(points) - 1, np.sum(singular_values > 1e-9 * singular_values[0]))]
    )


def break_ties(points: Array, rng: np.random.Generator) -> tuple[Array, np.ndarray]:
    """Return the points without ties, and for each input row the index of the point that represents it.

    Controls have no ties, so equal points would count as a group. Rounded values are therefore jittered within their
    rounding step, and other duplicate rows are merged.
    """
    levels = [np.unique(column) for column in points.T]
    steps = np.array([_find_rounding_step(column_levels, len(points)) for column_levels in levels])
    jittered = points + steps * rng.uniform(-0.5, 0.5, points.shape)
    has_continuous_column = any(
        len(column_levels) > 2 and not step for column_levels, step in zip(levels, steps, strict=True)
    )
    _, first_indices, representatives = np.unique(
        points if has_continuous_column else jittered, axis=0, return_index=True, return_inverse=True
    )
    if len(first_indices) == len(points):
        return jittered, np.arange(len(points))
    if len(first_indices) <= MAX_DISTINCT_CLUSTERS:  # each distinct row is a cluster
        return jittered + 1e-3 * points.std(axis=0) * rng.standard_normal(points.shape), np.arange(len(points))
    return jittered[first_indices], representatives.ravel()


def _find_rounding_step(levels: Array, row_count: int) -> float:
    """Return the step of a column with more than two `levels` that repeat and lie on a lattice, and otherwise 0."""
    if not 2 < len(levels) < row_count:
        return 0
    gaps = np.diff(levels)
    return float(gaps.min()) if np.median(gaps) < 3.5 * gaps.min() else 0
