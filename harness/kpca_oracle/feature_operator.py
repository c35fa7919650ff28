"""The centred matrix of a linear or cosine kernel as XXᵀ, whose nonzero eigenvalues are those of XᵀX."""

import math

import numpy as np

from kpca_cases.problems import Array, KernelPCAProblem
from kpca_oracle.errors import Undecided
from kpca_oracle.kernel_tiles import MAX_MAGNITUDE
from kpca_oracle.operators import DenseOperator, SymmetricOperator
from kpca_oracle.products import SplitMatrix, bound_product_error
from kpca_oracle.rounding import SAFETY_FACTOR, UNIT_ROUNDOFF, bound_frobenius_norm


class FeatureOperator(SymmetricOperator):
    """`features` is within `feature_error` of the exact centred features, in the Frobenius norm.

    `gram` is the smaller of XᵀX and XXᵀ. Its error bound includes that of the features.
    """

    def __init__(self, problem: KernelPCAProblem) -> None:
        super().__init__()
        (n, p), u = problem.points.shape, UNIT_ROUNDOFF
        self.size, self._problem, ones = n, problem, np.ones(n)
        features = self._map_points(problem.points)
        self._normalization_error = SAFETY_FACTOR * (p / 2 + 3) * u * (problem.kernel.spec.metric == "cosine")
        self.feature_error, self._means = self._normalization_error * math.sqrt(n), []
        for _ in range(2):  # the second round removes the rounding error of a large mean
            self._means.append(ones @ features / n)
            features = features - self._means[-1]
            self.feature_error += u * (frobenius_norm := bound_frobenius_norm(features))
        if not 1 / MAX_MAGNITUDE < frobenius_norm < MAX_MAGNITUDE:
            raise Undecided(f"the spread of the points is beyond the range 1/{MAX_MAGNITUDE:g} to {MAX_MAGNITUDE:g}")
        # The largest row or column norm of X is at most ‖X‖₂, unlike ‖X‖_F, which would coarsen the split.
        squares = (np.einsum(subscripts, features, features).max() for subscripts in ("ij,ij->i", "ij,ij->j"))
        entry_bound = SAFETY_FACTOR * math.sqrt(max(squares))
        self.features, self._split = features, SplitMatrix.from_array(features, entry_bound)
        sums = ones @ self._split.high + ones @ self._split.low
        self.feature_error += bound_frobenius_norm(sums) / math.sqrt(n)
        self.feature_error += math.sqrt(p) * bound_product_error(n) * entry_bound
        left = self._split.transposed if p < n else self._split
        gram = np.add(*left.multiply_parts(left.transposed, features if p < n else features.T))
        gram = (gram + gram.T) / 2
        gram_error = 2 * u * bound_frobenius_norm(gram) + min(n, p) * bound_product_error(max(n, p)) * entry_bound**2
        square_bound = min(bound_frobenius_norm(gram), SAFETY_FACTOR * np.abs(gram).sum(axis=0).max()) + gram_error
        self._norm_bound = SAFETY_FACTOR * math.sqrt(square_bound)  # at least ‖X‖₂
        perturbation = SAFETY_FACTOR * self.feature_error * (2 * self._norm_bound + self.feature_error)
        self.gram = DenseOperator(gram, gram_error + perturbation)
        self._row_rounding = math.sqrt(n) * bound_product_error(p) + u
        rounding = math.sqrt(p) * bound_product_error(n) + u + self._row_rounding
        self.product_error = perturbation + SAFETY_FACTOR * rounding * self._norm_bound**2

    def build_matrix(self) -> Array:
        return self.features @ self.features.T

    def compute_new_rows(self) -> tuple[Array, Array, Array]:
        """Return k̃ for each new point, a bound on the 2-norm of its error, and an estimate of k̃zz."""
        shifted = self._map_points(self._problem.new_points.reshape(-1, self.features.shape[1])) - self._means[0]
        centred = shifted - self._means[1]
        norms = np.linalg.norm(centred, axis=1)
        point_errors = UNIT_ROUNDOFF * (np.linalg.norm(shifted, axis=1) + norms) + self._normalization_error
        point_errors += self.feature_error / math.sqrt(self.size)  # that of the mean
        errors = (self._norm_bound + self.feature_error) * (point_errors + self._row_rounding * norms)
        return self._split.multiply(centred.T).T, SAFETY_FACTOR * (errors + self.feature_error * norms), norms**2

    def _multiply_accurately(self, columns: Array) -> Array:
        return self._split.multiply(self._split.transposed.multiply(columns))

    def _map_points(self, points: Array) -> Array:
        if self._problem.kernel.spec.metric != "cosine":
            return points
        norms, is_nonzero = np.linalg.norm(points, axis=1, keepdims=True), points.any(axis=1, keepdims=True)
        if not ((norms > 1 / MAX_MAGNITUDE) & (norms < MAX_MAGNITUDE) | ~is_nonzero).all():
            raise Undecided(f"the norm of a point is beyond the range 1/{MAX_MAGNITUDE:g} to {MAX_MAGNITUDE:g}")
        return np.asarray(points / np.where(is_nonzero, norms, 1))
