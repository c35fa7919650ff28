"""Mutants of input parsing, validation and caching."""

from typing import ClassVar

import numpy as np

from kpca_cases.errors import Refused
from tests.mutants import causes
from tests.mutants.kpca.pipeline import KernelPCA
from tests.mutants.mutant import define_mutant


@define_mutant(allowed_causes=[causes.CHANGED_INPUT])
class InPlaceNormalisation(KernelPCA):
    """The cosine kernel normalises the caller's points."""

    def preprocess_input(self):
        if self.kernel_name == "cosine":
            self.points[:] = self.normalise_rows(self.points)


@define_mutant(allowed_causes=[causes.CHANGED_INPUT])
class NewPointsOverwritten(KernelPCA):
    """The transform uses the caller's new points as its workspace."""

    def transform(self, new_points):
        scores = super().transform(new_points.copy())
        new_points -= self.points.mean(axis=0)
        return scores


@define_mutant(allowed_causes=[causes.STATE])
class CacheKeyedByShape(KernelPCA):
    """K is cached under the kernel and the shape of the points."""

    cache: ClassVar = {}

    def compute_training_matrix(self):
        key = (self.points.shape, self.kernel_name, *self.parameters.values())
        return self.cache.setdefault(key, super().compute_training_matrix())


class IncompleteCacheKey(KernelPCA):
    """K is cached under the points and all kernel parameters except `omitted_parameter`."""

    cache: ClassVar = {}

    def compute_training_matrix(self):
        parameters = (value for name, value in self.parameters.items() if name != self.omitted_parameter)
        key = (self.points.shape, self.points.tobytes(), self.kernel_name, *parameters)
        return self.cache.setdefault(key, super().compute_training_matrix())


@define_mutant(allowed_causes=[causes.STATE, causes.WRONG_GAMMA])
class CacheKeyOmitsGamma(IncompleteCacheKey):
    """The cache key of K omits γ."""

    omitted_parameter = "gamma"


@define_mutant(allowed_causes=[causes.STATE, causes.WRONG_COEF0])
class CacheKeyOmitsCoef0(IncompleteCacheKey):
    """The cache key of K omits c."""

    omitted_parameter = "coef0"


@define_mutant(allowed_causes=[causes.STATE, causes.TOO_FEW_COLUMNS])
class CacheKeyOmitsComponents(KernelPCA):
    """The previous selection is reused for the same K, even if more components are requested."""

    cache: ClassVar = {}

    def select_indices(self, values):
        if not np.array_equal(self.cache.get("matrix"), self.matrix):
            self.cache.update(matrix=self.matrix, selected_indices=super().select_indices(values))
        return self.cache["selected_indices"][: self.k]


@define_mutant(allowed_causes=[causes.STATE])
class AccumulatorNeverReset(KernelPCA):
    """The buffer of column sums is cleared only when its size changes."""

    column_sums: ClassVar = {}

    def centre_new_rows(self, rows):
        total = self.column_sums.get(self.n, 0) + self.matrix.sum(axis=0)
        self.column_sums.clear()
        self.column_sums[self.n] = total
        rows = rows - total / self.n
        return rows - rows.mean(axis=1, keepdims=True)


@define_mutant(allowed_causes=[causes.NOT_REFUSED])
class MissingValuesAsZero(KernelPCA):
    """NaN in the points is read as 0."""

    def validate_input(self):
        self.points = np.where(np.isnan(self.points), 0, self.points)
        super().validate_input()


@define_mutant(allowed_causes=[causes.NOT_REFUSED])
class InfinityNotValidated(KernelPCA):
    """An infinite new point passes validation, and its RBF kernel row is finite."""

    def validate_input(self):
        self.new_points = np.clip(self.new_points, -1.7e308, 1.7e308)
        super().validate_input()


@define_mutant(allowed_causes=[causes.NOT_REFUSED])
class ExtraFeaturesIgnored(KernelPCA):
    """Loops run over the p training columns, so extra columns of new points are ignored."""

    def validate_input(self):
        self.new_points = self.new_points[:, : self.p]
        super().validate_input()


@define_mutant(allowed_causes=[causes.NOT_REFUSED])
class NarrowPointsBroadcast(KernelPCA):
    """New points with one feature are broadcast over all."""

    def validate_input(self):
        if self.new_points.shape[1] == 1:
            self.new_points = np.repeat(self.new_points, self.p, axis=1)
        super().validate_input()


@define_mutant(allowed_causes=[causes.NOT_REFUSED, causes.OVERFLOW])
class UndefinedKernelAsZero(KernelPCA):
    """nan_to_num replaces the NaN from a fractional power of a negative number."""

    def compute_polynomial_kernel(self, a, b):
        return np.nan_to_num(super().compute_polynomial_kernel(a, b), posinf=np.inf, neginf=-np.inf)


@define_mutant()
class DuplicatePointsRefused(KernelPCA):
    """Duplicate points are refused as invalid input."""

    def preprocess_input(self):
        if len(np.unique(self.points, axis=0)) < self.n:
            raise Refused("the kernel matrix is singular")


@define_mutant(allowed_causes=[causes.TRANSPOSED])
class SquareDataTransposed(KernelPCA):
    """The feature axis is inferred from the column count of the new points, incorrectly when n = p."""

    def preprocess_input(self):
        if self.n == self.p:
            self.points = self.points.T


@define_mutant(allowed_causes=[causes.INPUT_CENTRED])
class PointsCentredBeforeKernel(KernelPCA):
    """The points are centred as well as K, which changes the polynomial, sigmoid and cosine kernels."""

    def preprocess_input(self):
        if self.kernel_name in ("polynomial", "sigmoid", "cosine"):
            mean = self.points.mean(axis=0)
            self.points, self.new_points = self.points - mean, self.new_points.reshape(-1, self.p) - mean


@define_mutant()
class ConstantFeaturesDropped(KernelPCA):
    """Features with no variance are dropped, although kernels and new points depend on them."""

    def preprocess_input(self):
        if (nonconstant_mask := np.ptp(self.points, axis=0) > 0).any():
            self.points, self.new_points = (
                self.points[:, nonconstant_mask],
                self.new_points.reshape(-1, self.p)[:, nonconstant_mask],
            )


@define_mutant(allowed_causes=[causes.FEW_DIGITS])
class InputWithFifteenDigits(KernelPCA):
    """The points are serialised with 15 significant digits, which perturbs points far from the origin."""

    def preprocess_input(self):
        self.points, self.new_points = (
            np.char.mod("%.15g", array).astype(float) for array in (self.points, self.new_points)
        )


@define_mutant(allowed_causes=[causes.OVERFLOW])
class Int32Overflow(KernelPCA):
    """Integer-valued points are parsed as int32, whose products overflow."""

    def compute_dot_products(self, a, b):
        if all((array == np.rint(array)).all() and np.abs(array).max() < 2**31 for array in (a, b)):
            return (a.astype(np.int32) @ b.astype(np.int32).T).astype(float)
        return super().compute_dot_products(a, b)


@define_mutant(allowed_causes=[causes.ROW_ORDER])
class RowOrderNotRestored(KernelPCA):
    """The points are sorted for locality, and the scores stay in that order."""

    def preprocess_input(self):
        self.points = self.points[np.argsort(self.points[:, 0], kind="stable")]
