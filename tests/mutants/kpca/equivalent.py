"""Equivalent mutants: correct Kernel PCA variants that the verdict rule must accept."""

import numpy as np

from kpca_cases.errors import Unsupported
from tests.mutants.kpca import outputs
from tests.mutants.kpca.pipeline import KernelPCA, divide_or_zero
from tests.mutants.mutant import define_equivalent_mutant
from tests.mutants.random_bases import RNG, randomise_cluster_bases, randomise_signs


@define_equivalent_mutant()
class UnmodifiedPipeline(KernelPCA):
    """The base class of the Kernel PCA mutants."""


@define_equivalent_mutant()
class RandomSigns(KernelPCA):
    """Each call draws new signs."""

    def compute_eigenpairs(self, centred):
        values, vectors = super().compute_eigenpairs(centred)
        return values, randomise_signs(vectors)


@define_equivalent_mutant()
class RandomBases(KernelPCA):
    """Each call draws a new basis for each multiple eigenvalue, including one that k splits."""

    def compute_eigenpairs(self, centred):
        values, vectors = super().compute_eigenpairs(centred)
        return values, randomise_cluster_bases(values, vectors)


@define_equivalent_mutant()
class ShuffledRows(KernelPCA):
    """The points are fitted in a random order."""

    def preprocess_input(self):
        self.order = RNG.permutation(self.n)
        self.points = self.points[self.order]

    def compute_scores(self):
        return super().compute_scores()[np.argsort(self.order)]


@define_equivalent_mutant()
class QRDriver(KernelPCA):
    """LAPACK's QR iteration, on the upper triangle."""

    def compute_eigenpairs(self, centred):
        from scipy.linalg import eigh  # here, so that the other mutants avoid the import time

        values, vectors = eigh(centred, lower=False, driver="ev")
        return values[::-1], vectors[:, ::-1]


@define_equivalent_mutant()
class FourTermCentring(KernelPCA):
    """K − 1K − K1 + 1K1, by matrix products as in the first paper on the method."""

    def centre_matrix(self, matrix):
        mean_weights = np.full((self.n, self.n), 1 / self.n)
        return matrix - mean_weights @ matrix - matrix @ mean_weights + mean_weights @ matrix @ mean_weights


@define_equivalent_mutant()
class ShiftedSVD(KernelPCA):
    """The SVD of Kc, shifted to be semidefinite."""

    def compute_eigenpairs(self, centred):
        shift = -min(np.linalg.eigvalsh(centred)[0], 0)
        vectors, values, _ = np.linalg.svd(centred + 2 * shift * np.eye(self.n))
        return values - 2 * shift, vectors

    def compute_noise_floor(self, values):
        return 4 * super().compute_noise_floor(values)


@define_equivalent_mutant()
class FeatureSpace(KernelPCA):
    """Plain PCA of explicit features, which never forms K."""

    def compute_features(self, points):
        if self.kernel_name not in ("linear", "cosine"):
            raise Unsupported("explicit features require the linear or cosine kernel")
        return self.normalise_rows(points) if self.kernel_name == "cosine" else points - self.points[0]

    def fit(self):
        features = self.compute_features(self.points)
        self.mean = features.mean(axis=0)
        self.validate_finite(features - self.mean)
        vectors, singular_values, axes = np.linalg.svd(features - self.mean, full_matrices=False)
        self.values, self.vectors, self.axes = singular_values[: self.k] ** 2, vectors[:, : self.k], axes[: self.k].T

    def transform(self, new_points):
        return (self.compute_features(new_points) - self.mean) @ self.axes


@define_equivalent_mutant()
class LongDouble(KernelPCA):
    """K and its centring are in extended precision."""

    def preprocess_input(self):
        self.points, self.new_points = self.points.astype(np.longdouble), self.new_points.astype(np.longdouble)

    def centre_matrix(self, matrix):
        return super().centre_matrix(matrix).astype(float)

    def compute_noise_floor(self, values):
        centring_error = self.n * (
            np.finfo(float).eps * np.abs(self.centred).max() + np.finfo(float).smallest_subnormal
        )
        return super().compute_noise_floor(values) + 4 * centring_error

    def transform(self, new_points):
        return super().transform(new_points).astype(float)


@define_equivalent_mutant()
class ScoresByProjection(KernelPCA):
    """fit(X).transform(X)."""

    def compute_scores(self):
        return self.transform(self.points)


@define_equivalent_mutant()
class NullColumnsOmitted(KernelPCA):
    """Components with zero variance are omitted."""

    def fit(self):
        super().fit()
        self.values, self.vectors = self.values[self.values > 0], self.vectors[:, self.values > 0]


@define_equivalent_mutant()
class NegativeEigenvaluesReported(KernelPCA):
    """The full spectrum is reported, without clamping."""

    def compute_eigenvalues(self):
        return self.compute_eigenpairs(self.centred)[0]


@define_equivalent_mutant()
class NoEigenvalues(KernelPCA):
    """Only scores are returned."""

    def compute_eigenvalues(self):
        return None


@define_equivalent_mutant()
class NoTransform(KernelPCA):
    """New points are ignored."""

    def compute_answer(self):
        self.new_points = self.points[:0]
        return super().compute_answer() | {"new_scores": None}


@define_equivalent_mutant()
class PerPointTransform(KernelPCA):
    """Each new point is projected separately."""

    def transform(self, new_points):
        rows = [self.centre_new_rows(self.compute_new_rows(point[None]))[0] for point in new_points]
        return np.array([row @ self.compute_coefficients() for row in rows])


@define_equivalent_mutant(precision="single")
class DeclaredSinglePrecision(outputs.Float32Pipeline.solver):
    """Single precision, declared. Differences are scaled before they are squared, to stay in range."""

    def compute_rbf_kernel(self, a, b):
        root, sign = np.sqrt(np.float32(abs(self.gamma))), np.sign(np.float32(self.gamma))
        return np.exp(-sign * np.array([((root * (b - row)) ** 2).sum(axis=1) for row in a]))


@define_equivalent_mutant(eigenvalues="lambda/n", scores="sqrt-n-lambda")
class DeclaredVariances(outputs.NormalisedByVariances.solver):
    """λ/n and √(nλ)·v, declared."""


@define_equivalent_mutant(eigenvalues="lambda/n-1", scores="unit")
class DeclaredUnitScores(outputs.SampleVariances.solver, outputs.UnitScores.solver):
    """λ/(n − 1) and v, declared."""

    def transform(self, new_points):
        singular_values = np.sqrt(self.values)  # one at a time, as 1/λ may overflow
        return divide_or_zero(
            self.centre_new_rows(self.compute_new_rows(new_points)) @ divide_or_zero(self.vectors, singular_values),
            singular_values,
        )


@define_equivalent_mutant(cutoff=1e-8)
class DeclaredCutoff(KernelPCA):
    """Eigenvalues below 1e-8 of the largest are zero, as declared."""

    def compute_noise_floor(self, values):
        return max(super().compute_noise_floor(values), 1e-8 * values[0])


@define_equivalent_mutant(digits=11)
class DeclaredElevenDigits(outputs.TwelveDigits.solver):
    """The output has 12 significant digits, and 11 are declared."""
