"""Mutants of the distance computations."""

import numpy as np

from tests.mutants import causes
from tests.mutants.kpca.pipeline import KernelPCA
from tests.mutants.mutant import define_mutant


@define_mutant(causes.EXPANDED_DISTANCES)
class ExpandedDistances(KernelPCA):
    """‖x‖² + ‖y‖² − 2x·y."""

    def compute_squared_distances(self, a, b):
        return (a * a).sum(axis=1)[:, None] + (b * b).sum(axis=1) - 2 * a @ b.T


@define_mutant(causes.EXPANDED_DISTANCES)
class ExpandedDistancesClipped(KernelPCA):
    """The expansion is summed in another order, clipped at zero and given a zero diagonal."""

    def compute_squared_distances(self, a, b):
        squares = -2 * a @ b.T + np.einsum("ij,ij->i", b, b) + np.einsum("ij,ij->i", a, a)[:, None]
        if a is b:
            np.fill_diagonal(squares, 0)
        return np.maximum(squares, 0)


@define_mutant(allowed_causes=[causes.EXPANDED_DISTANCES])
class ExpandedAfterCentring(ExpandedDistancesClipped.solver):
    """The points are centred before the expansion, which still cancels for well-separated clusters."""

    def preprocess_input(self):
        if self.kernel_name == "rbf":
            mean = self.points.mean(axis=0)
            self.points, self.new_points = self.points - mean, self.new_points.reshape(-1, self.p) - mean


@define_mutant(allowed_causes=[causes.EXPANDED_DISTANCES])
class ExpandedForManyFeatures(ExpandedDistances.solver):
    """The expansion is a fast path for more than 15 features."""

    def compute_squared_distances(self, a, b):
        return (
            super().compute_squared_distances(a, b) if self.p > 15 else KernelPCA.compute_squared_distances(self, a, b)
        )


@define_mutant(allowed_causes=[causes.WRONG_DISTANCE])
class UnsquaredDistance(KernelPCA):
    """The RBF kernel uses the distance instead of its square."""

    def compute_squared_distances(self, a, b):
        return np.sqrt(super().compute_squared_distances(a, b))


@define_mutant(allowed_causes=[causes.WRONG_DISTANCE])
class EuclideanLaplacian(KernelPCA):
    """The laplacian kernel uses the 2-norm."""

    def compute_manhattan_distances(self, a, b):
        return np.sqrt(self.compute_squared_distances(a, b))


@define_mutant()
class UnrolledLoopRemainderSkipped(KernelPCA):
    """For p ≥ 8, the 1-norm is summed four terms at a time with no remainder loop."""

    def compute_manhattan_distances(self, a, b):
        end = self.p - self.p % 4 if self.p >= 8 else self.p
        return super().compute_manhattan_distances(a[:, :end], b[:, :end])
