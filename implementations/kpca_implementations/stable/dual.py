"""Kernel PCA from the rows of a kernel matrix, for all kernels except the linear one."""

import numpy as np

from kpca_cases.problems import Array
from kpca_implementations.stable.dot import DotKernel
from kpca_implementations.stable.lanczos import compute_centred_eigenpairs
from kpca_implementations.stable.model import EPSILON, Model, compute_binary_exponent, compute_column_signs
from kpca_implementations.stable.radial import RadialKernel
from kpca_implementations.stable.symmetric import SymmetricMatrix
from kpca_implementations.validation import require_finite

# Both ratios are relative to the eigensolver's error bound, max(n, p)·ε·‖Kc‖.
NOISE_FLOOR_RATIO = 2  # smaller eigenvalues are set to zero, because dividing by √λ would amplify noise
MAX_KERNEL_ERROR_RATIO = 20  # limit on the rounding error of the kernel values
BATCH_ENTRIES = 2**18


class DualModel(Model):
    def __init__(self, kernel: RadialKernel | DotKernel, components: int) -> None:
        self.points, self._kernel = kernel.points, kernel
        n = len(self.points)
        matrix = SymmetricMatrix(n, kernel.compute_block)
        exponent = compute_binary_exponent(require_finite("the kernel matrix", np.array(matrix.max_magnitude)))
        self._scale_exponent = exponent // 2 if abs(exponent) > 100 else 0
        if self._scale_exponent:  # scale K by 4⁻ᵉ and the scores by 2⁻ᵉ, so that the solver's sums stay in range
            np.ldexp(matrix.entries, -2 * self._scale_exponent, out=matrix.entries)

        values, vectors, norm = compute_centred_eigenpairs(matrix, components)
        error_bound = max(self.points.shape) * (EPSILON * norm + np.ldexp(5e-324, -2 * self._scale_exponent))
        sqrt_values = np.sqrt(np.where(values > NOISE_FLOOR_RATIO * error_bound, values, 0))
        vectors *= compute_column_signs(vectors)
        values = np.where(sqrt_values > 0, values, 0)
        self.eigenvalues = require_finite("an eigenvalue", np.ldexp(values, 2 * self._scale_exponent))
        self.scores = np.ldexp(vectors * sqrt_values, self._scale_exponent)
        self._coefficients = np.divide(vectors, sqrt_values, out=np.zeros_like(vectors), where=sqrt_values > 0)
        self._column_means = matrix.multiply_vectors(np.ones((1, n))) / n
        self._error_bound = np.ldexp(error_bound, 2 * self._scale_exponent)

    @np.errstate(all="ignore")
    def has_precision_loss(self, new_points: Array) -> bool:
        row_errors = np.concatenate([*map(self._kernel.estimate_rounding_errors, self._split_batches(self.points))])
        if not np.hypot.reduce(row_errors) <= MAX_KERNEL_ERROR_RATIO * self._error_bound:
            return True
        for batch in self._split_batches(new_points):
            row_norms = np.ldexp(np.hypot.reduce(self._compute_centred_rows(batch), axis=1), 2 * self._scale_exponent)
            tolerances = MAX_KERNEL_ERROR_RATIO * (self._error_bound + max(self.points.shape) * EPSILON * row_norms)
            if not (self._kernel.estimate_rounding_errors(batch) <= tolerances).all():
                return True
        return False

    def _project_points(self, new_points: Array) -> Array:
        scores = [self._compute_centred_rows(batch) @ self._coefficients for batch in self._split_batches(new_points)]
        return np.ldexp(np.vstack(scores), self._scale_exponent)

    def _compute_centred_rows(self, points: Array) -> Array:
        rows = self._kernel.compute_new_rows(points)
        rows = (np.ldexp(rows, -2 * self._scale_exponent) if self._scale_exponent else rows) - self._column_means
        return np.asarray(rows - rows.mean(axis=1, keepdims=True))

    def _split_batches(self, points: Array) -> list[Array]:
        batch_size = BATCH_ENTRIES // len(self.points) + 1
        return [points[start : start + batch_size] for start in range(0, len(points), batch_size)]
