"""The linear kernel, as the singular value decomposition of the centred points."""

import numpy as np

from kpca_cases.problems import Array
from kpca_implementations.stable.model import EPSILON, Model, compute_binary_exponent, compute_column_signs
from kpca_implementations.validation import require_finite

OVERFLOW_MARGIN = 1024  # divides intermediate values, so that a projection overflows only if the score does


class LinearModel(Model):
    def __init__(self, points: Array, components: int) -> None:
        self.points = points
        # Subtracting points[0] removes a shared offset exactly; subtracting the rounded mean would not.
        shifted = require_finite("a difference between points", points - points[0])
        exponent = compute_binary_exponent(shifted)
        shifted = np.ldexp(shifted, -exponent)
        mean = np.asfortranarray(shifted).mean(axis=0)  # NumPy sums pairwise only along contiguous memory
        left_vectors, singular_values, right_vectors = np.linalg.svd(shifted - mean, full_matrices=False)

        noise_floor = max(points.shape) * EPSILON * singular_values[0]
        rank = min(components, len(points) - 1, int(np.sum(singular_values > noise_floor)))
        score_norms, signs = np.ldexp(singular_values[:rank], exponent), compute_column_signs(left_vectors[:, :rank])
        padding = (0, components - rank)
        self.eigenvalues = np.pad(require_finite("an eigenvalue", score_norms**2), padding)
        self.scores = np.pad(left_vectors[:, :rank] * signs * score_norms, ((0, 0), padding))
        self._axes = np.pad(right_vectors[:rank].T * signs, ((0, 0), padding))
        self._mean = np.ldexp(mean, exponent)

    def _project_points(self, new_points: Array) -> Array:
        centred = (new_points / OVERFLOW_MARGIN - self.points[0] / OVERFLOW_MARGIN) - self._mean / OVERFLOW_MARGIN
        return np.asarray(centred @ self._axes * OVERFLOW_MARGIN)
