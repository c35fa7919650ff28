"""Mutants of the projection of new points."""

import numpy as np

from tests.mutants import causes
from tests.mutants.kpca.pipeline import KernelPCA, divide_or_zero
from tests.mutants.mutant import define_mutant


@define_mutant(causes.OWN_STATISTICS, allowed_causes=[causes.BATCH])
class CentredWithBatchMeans(KernelPCA):
    """The training code centres the new rows too, with their own column means."""

    def centre_new_rows(self, rows):
        return self.centre_matrix(rows)


@define_mutant(causes.NEW_POINTS_UNCENTRED)
class NewRowsUncentred(KernelPCA):
    """The raw kernel rows are projected."""

    def centre_new_rows(self, rows):
        return rows


@define_mutant(allowed_causes=[causes.NEW_POINTS_UNCENTRED, causes.OWN_STATISTICS])
class NewRowsRowCentredOnly(KernelPCA):
    """Only the row means are subtracted from the new rows, not the training means."""

    def centre_new_rows(self, rows):
        return rows - rows.mean(axis=1, keepdims=True)


@define_mutant(causes.NEW_POINTS_UNCENTRED)
class MeansComputedAfterCentring(KernelPCA):
    """The training means are saved after K was centred in place, so they are zero."""

    def centre_new_rows(self, rows):
        return rows - self.centred.mean(axis=0) - rows.mean(axis=1, keepdims=True) + self.centred.mean()


@define_mutant(causes.UNNORMALISED)
class TransformOnUnitVectors(KernelPCA):
    """The training scores are correct, but the transform omits the division by √λ."""

    def compute_coefficients(self):
        return self.vectors


@define_mutant(allowed_causes=[causes.UNNORMALISED, causes.TRANSFORM_SCALE])
class TransformDividesByLambda(KernelPCA):
    """The transform divides by λ instead of √λ."""

    def compute_coefficients(self):
        return divide_or_zero(self.vectors, self.values)


@define_mutant(causes.BATCH, allowed_causes=[causes.OWN_STATISTICS])
class MeansOverBatchSize(KernelPCA):
    """The training sums are divided by the number of new points."""

    def centre_new_rows(self, rows):
        rows = rows - self.matrix.sum(axis=0) / len(rows)
        return rows - rows.mean(axis=1, keepdims=True)


@define_mutant(causes.BATCH, allowed_causes=[causes.SIGNS])
class SignRulePerBatch(KernelPCA):
    """The rule that makes the largest entry positive is applied separately to each batch."""

    def normalise_signs(self, scores):
        return scores * np.sign(scores[np.abs(scores).argmax(axis=0), np.arange(self.k)])

    def compute_scores(self):
        return self.normalise_signs(super().compute_scores())

    def transform(self, new_points):
        return self.normalise_signs(super().transform(new_points))


@define_mutant(causes.BATCH, allowed_causes=[causes.OWN_STATISTICS])
class MeansUpdatedByBatch(KernelPCA):
    """The column means are updated with the new rows."""

    def centre_new_rows(self, rows):
        rows = rows - np.vstack([self.matrix, rows]).mean(axis=0)
        return rows - rows.mean(axis=1, keepdims=True)


@define_mutant(allowed_causes=[causes.BATCH])
class TrainingSetDetectedByShape(KernelPCA):
    """A batch with the shape of the training set gets the training scores."""

    def transform(self, new_points):
        return self.compute_scores() if new_points.shape == self.points.shape else super().transform(new_points)


@define_mutant(allowed_causes=[causes.BATCH, causes.ABSOLUTE_TOLERANCE, causes.FEW_DIGITS])
class TrainingSetDetectedByAllclose(KernelPCA):
    """A batch that is allclose to the training set gets the training scores."""

    def transform(self, new_points):
        is_training_set = new_points.shape == self.points.shape and np.allclose(new_points, self.points)
        return self.compute_scores() if is_training_set else super().transform(new_points)


@define_mutant(allowed_causes=[causes.BATCH])
class SquareBlockUnitDiagonal(KernelPCA):
    """Any square block of RBF values is given a diagonal of ones."""

    def compute_rbf_kernel(self, a, b):
        block = super().compute_rbf_kernel(a, b)
        if len(a) == len(b):
            np.fill_diagonal(block, 1)
        return block


@define_mutant(allowed_causes=[causes.BATCH])
class LastChunkSkipped(KernelPCA):
    """A batch is projected in complete chunks of 256, and the scores of the remainder are zero."""

    def transform(self, new_points):
        scores = super().transform(new_points)
        scores[len(new_points) // 256 * 256 or len(new_points) :] = 0
        return scores


@define_mutant(allowed_causes=[causes.BATCH])
class BatchSortedByUnique(KernelPCA):
    """Repeated new points are projected once, and restored by their counts instead of the inverse index."""

    def transform(self, new_points):
        unique_points, counts = np.unique(new_points, axis=0, return_counts=True)
        return super().transform(
            new_points if len(unique_points) == len(new_points) else np.repeat(unique_points, counts, axis=0)
        )


@define_mutant(allowed_causes=[causes.BATCH, causes.OWN_STATISTICS, causes.NEW_POINTS_UNCENTRED])
class SinglePointPath(KernelPCA):
    """The fast path for one point omits the training means."""

    def centre_new_rows(self, rows):
        return rows - rows.mean() if len(rows) == 1 else super().centre_new_rows(rows)


@define_mutant()
class NewPointsClipped(KernelPCA):
    """New points are clipped to 1000 times the training range."""

    def transform(self, new_points):
        limit = 1000 * np.abs(self.points).max()
        return super().transform(np.clip(new_points, -limit, limit))


@define_mutant()
class NewPointsNotNormalised(KernelPCA):
    """The cosine transform assumes that new points have unit length."""

    def compute_new_rows(self, new_points):
        return (
            new_points @ self.normalise_rows(self.points).T
            if self.kernel_name == "cosine"
            else super().compute_new_rows(new_points)
        )


@define_mutant(allowed_causes=[causes.WRONG_COEF0])
class TransformOmitsCoef0(KernelPCA):
    """The saved model has no c, so the transform uses the default."""

    def compute_new_rows(self, new_points):
        self.coef0 = 1
        return super().compute_new_rows(new_points)


@define_mutant()
class ZeroKernelRowsSkipped(KernelPCA):
    """A new point whose kernel row is zero gets zero scores, although its centred row is nonzero."""

    def transform(self, new_points):
        return super().transform(new_points) * self.compute_new_rows(new_points).any(axis=1, keepdims=True)
