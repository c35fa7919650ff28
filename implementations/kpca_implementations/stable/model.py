"""The interface of a fitted model, and helpers shared by its implementations."""

from abc import ABC, abstractmethod

import numpy as np

from kpca_cases.problems import Array
from kpca_implementations.validation import require_finite, require_matching_columns

EPSILON = float(np.finfo(float).eps)


class Model(ABC):
    """Eigenvalues of the centred kernel matrix, and scores √λ·v. Components below the noise floor are zero."""

    points: Array
    eigenvalues: Array
    scores: Array

    @np.errstate(all="ignore")  # require_finite detects overflow
    def transform(self, new_points: Array) -> Array:
        """Compute the scores of `new_points`. Each row is projected independently of the others."""
        if not len(new_points):
            return np.zeros((0, len(self.eigenvalues)))
        require_matching_columns(self.points, new_points)
        require_finite("an entry of new_points", new_points)
        return require_finite("an entry of new_scores", self._project_points(new_points))

    def has_precision_loss(self, new_points: Array) -> bool:
        """Whether the kernel's rounding error, on the training points or `new_points`, exceeds the eigensolver's."""
        return False

    @abstractmethod
    def _project_points(self, new_points: Array) -> Array: ...


def compute_binary_exponent(values: Array | float) -> int:
    """Return e such that max |values| / 2^e lies in [½, 1). Scaling by 2^e is exact."""
    return int(np.frexp(max(np.max(values), -np.min(values)))[1])


def compute_column_signs(vectors: Array) -> Array:
    """Return the signs that make each column's entry of largest magnitude positive, as in scikit-learn."""
    return np.where(vectors[np.abs(vectors).argmax(axis=0), np.arange(vectors.shape[1])] < 0, -1.0, 1.0)
