"""Accurate squared distances, at the speed of a matrix product.

‖x − c‖² + ‖y − c‖² − 2(x − c)·(y − c) has a rounding error in proportion to its first two terms. An entry is kept only
if they exceed it by at most MAX_CANCELLATION. The others are recomputed with a nearer centre c, or from differences.
"""

import sys

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from kpca_cases.problems import Array

MAX_CANCELLATION = 4
MIN_GROUP_ENTRIES = 256  # fewer entries are computed faster from differences than with a centre of their own


class SquaredDistances:
    """Distances to fixed `points`. The error of an entry is relative to the larger of it and `error_scale`."""

    def __init__(self, points: Array, centre: Array, error_scale: float) -> None:
        self._points, self._centre = points, centre
        self._error_scale = max(error_scale, sys.float_info.min)  # positive, so that copies of the centre are kept
        self._centred = points - centre
        self._squares = np.vecdot(self._centred, self._centred)

    def compute_rows(self, points: Array, columns: slice) -> Array:
        """Compute the squared distance from each of `points` to each fixed point in `columns`."""
        distances, is_pending = self._expand_squares(points, columns)
        others = self._points[columns]
        for index in np.flatnonzero(is_pending.any(axis=1)):
            if not (neighbours := is_pending[index].nonzero()[0]).size:
                continue
            rows = index + np.flatnonzero(is_pending[index:, neighbours].any(axis=1))
            if (len(rows) - 1) * len(neighbours) < MIN_GROUP_ENTRIES:
                distances[index, neighbours] = cdist(points[index, None], others[neighbours], "sqeuclidean")
                continue
            # With the point itself as the centre, its row has no cancellation, and those of its cluster have little.
            group = SquaredDistances(others[neighbours], points[index], self._error_scale)
            values, has_cancelled = group._expand_squares(points[rows], slice(None))
            block = rows[:, None] * distances.shape[1] + neighbours
            resolved = block[~has_cancelled]
            distances.put(resolved, values[~has_cancelled])
            is_pending.put(resolved, False)
            distances[index, neighbours] = group._squares  # also where they overflow
        return distances

    def _expand_squares(self, points: Array, columns: slice) -> tuple[Array, NDArray[np.bool_]]:
        """Return the distances, and a mask of those with too much cancellation or with overflow."""
        centred = points - self._centre
        row_squares, column_squares = np.vecdot(centred, centred), self._squares[columns]
        distances = (-2 * centred) @ self._centred[columns].T
        distances += row_squares[:, None]
        distances += column_squares
        if row_squares.max() + column_squares.max() < MAX_CANCELLATION * self._error_scale:
            return distances, np.zeros(distances.shape, bool)
        margins = np.maximum(distances, self._error_scale)
        margins -= column_squares / MAX_CANCELLATION  # NaN after an overflow
        return distances, ~(margins > row_squares[:, None] / MAX_CANCELLATION)
