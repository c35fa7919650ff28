"""Mutants of kernel matrix centring."""

import numpy as np

from tests.mutants import causes
from tests.mutants.kpca.pipeline import KernelPCA
from tests.mutants.mutant import define_mutant


@define_mutant(causes.NO_CENTRING)
class NoCentring(KernelPCA):
    """K is decomposed without centring."""

    def centre_matrix(self, matrix):
        return matrix

    def centre_new_rows(self, rows):
        return rows


@define_mutant(causes.NO_CENTRING)
class CentredCopyDiscarded(KernelPCA):
    """The fit drops the result of centring, while the transform centres."""

    def compute_eigenpairs(self, centred):
        return super().compute_eigenpairs(self.matrix)


@define_mutant(allowed_causes=[causes.NO_CENTRING, causes.INPUT_CENTRED])
class InputSpaceCentring(NoCentring.solver):
    """The points are centred instead of K, which is correct only for the linear kernel."""

    def preprocess_input(self):
        mean = self.points.mean(axis=0)
        self.points, self.new_points = self.points - mean, self.new_points.reshape(-1, self.p) - mean


@define_mutant(causes.ONE_SIDED_CENTRING)
class ColumnMeansOnly(KernelPCA):
    """Only the column means of K are subtracted."""

    def centre_matrix(self, matrix):
        return matrix - matrix.mean(axis=0)


@define_mutant(causes.ONE_SIDED_CENTRING)
class RowMeansOnlySymmetrised(KernelPCA):
    """KJ is symmetrised and used instead of JKJ."""

    def centre_matrix(self, matrix):
        row_centred = matrix - matrix.mean(axis=1, keepdims=True)
        return row_centred / 2 + row_centred.T / 2


@define_mutant(allowed_causes=[causes.GRAND_MEAN])
class GrandMeanOmitted(KernelPCA):
    """The grand mean is not added back, which changes only the constant vector's eigenvalue."""

    def centre_matrix(self, matrix):
        return matrix - matrix.mean(axis=0) - matrix.mean(axis=1, keepdims=True)


@define_mutant(allowed_causes=[causes.ONE_SIDED_CENTRING])
class RowMeansWrongAxis(KernelPCA):
    """Without keepdims, the row means are subtracted along the columns too."""

    def centre_matrix(self, matrix):
        return matrix - matrix.mean(axis=0) - matrix.mean(axis=1) + matrix.mean()


@define_mutant()
class BesselCentring(KernelPCA):
    """The centring matrix divides by n − 1."""

    def centre_matrix(self, matrix):
        projector = np.eye(self.n) - 1 / max(self.n - 1, 1)
        return projector @ matrix @ projector


@define_mutant(allowed_causes=[causes.SINGLE_PRECISION, causes.FEW_DIGITS])
class SinglePrecisionWeight(KernelPCA):
    """1/n is rounded to float32, which is exact when n is a power of two."""

    def centre_matrix(self, matrix):
        means = matrix.sum(axis=0) * float(np.float32(1 / self.n))
        return matrix - means - means[:, None] + means.mean()


@define_mutant(allowed_causes=[causes.NO_CENTRING, causes.ABSOLUTE_TOLERANCE])
class CentringSkippedByAllclose(KernelPCA):
    """Centring is skipped if allclose reports that the column means of K are zero."""

    def centre_matrix(self, matrix):
        return matrix if np.allclose(matrix.mean(axis=0), 0) else super().centre_matrix(matrix)


@define_mutant()
class MeansFromSample(KernelPCA):
    """The means are estimated from the first 100 points."""

    def centre_matrix(self, matrix):
        means = matrix[:100].mean(axis=0)
        return matrix - means - means[:, None] + means[:100].mean()


@define_mutant(allowed_causes=[causes.RIDGE, causes.FEW_DIGITS])
class RelativeRidge(KernelPCA):
    """A ridge of 1e-12 of the trace is added for stability."""

    def centre_matrix(self, matrix):
        centred = super().centre_matrix(matrix)
        return centred + (1e-12 * np.diag(centred)).sum() * np.eye(self.n)


@define_mutant(allowed_causes=[causes.RIDGE, causes.ABSOLUTE_TOLERANCE, causes.FEW_DIGITS])
class Jitter(KernelPCA):
    """1e-10 is added to K's diagonal, as for a Gaussian process."""

    def compute_training_matrix(self):
        return super().compute_training_matrix() + 1e-10 * np.eye(self.n)


@define_mutant(causes.ABSOLUTE_TOLERANCE)
class SmallEntriesZeroed(KernelPCA):
    """Entries of the centred matrix of magnitude below 1e-12 are set to zero."""

    def centre_matrix(self, matrix):
        centred = super().centre_matrix(matrix)
        return np.where(np.abs(centred) < 1e-12, 0, centred)
