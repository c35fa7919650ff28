"""Mutants of code paths that depend on both the kernel and the input size."""

import numpy as np

from tests.mutants import causes
from tests.mutants.kpca.distances import ExpandedDistances
from tests.mutants.kpca.pipeline import KernelPCA
from tests.mutants.mutant import define_mutant


@define_mutant(allowed_causes=[causes.EXPANDED_DISTANCES])
class ExpandedForManyRows(ExpandedDistances.solver):
    """As in torch.cdist, the expansion is a fast path for more than 25 rows."""

    def compute_squared_distances(self, a, b):
        return (
            super().compute_squared_distances(a, b) if len(a) > 25 else KernelPCA.compute_squared_distances(self, a, b)
        )


@define_mutant(allowed_causes=[causes.BATCH])
class LaplacianChunkOffsetOmitted(KernelPCA):
    """The 1-norms are computed in chunks of 32 rows, and each chunk starts at row 0."""

    def compute_manhattan_distances(self, a, b):
        return super().compute_manhattan_distances(a[np.arange(len(a)) % 32], b)


@define_mutant(allowed_causes=[causes.BATCH])
class SquareBlockMirrored(KernelPCA):
    """A square block of sigmoid values is assumed to be symmetric, and its upper triangle is mirrored."""

    def compute_sigmoid_kernel(self, a, b):
        block = super().compute_sigmoid_kernel(a, b)
        return np.triu(block) + np.triu(block, 1).T if len(a) == len(b) else block


@define_mutant()
class CosineSingleFeatureSqueezed(KernelPCA):
    """For p = 1, the points are squeezed to one vector and normalised along the wrong axis."""

    def normalise_rows(self, a):
        return super().normalise_rows(a.T).T if self.p == 1 else super().normalise_rows(a)


@define_mutant(allowed_causes=[causes.ABSOLUTE_TOLERANCE, causes.BATCH])
class SmallVectorsZeroed(KernelPCA):
    """A vector below 1e-10 of the largest in the max norm is treated as zero."""

    def normalise_rows(self, a):
        max_norms = np.abs(a).max(axis=1, keepdims=True)
        return super().normalise_rows(a) * (max_norms > 1e-10 * max_norms.max())


@define_mutant(allowed_causes=[causes.WRONG_GAMMA])
class SigmoidGammaSignDropped(KernelPCA):
    """The sigmoid kernel scales the points by √|γ|, and loses γ's sign."""

    def compute_sigmoid_kernel(self, a, b):
        return np.tanh(abs(self.gamma) * self.compute_dot_products(a, b) + self.coef0)
