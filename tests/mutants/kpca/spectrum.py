"""Mutants of eigenpair computation and selection."""

import numpy as np

from tests.mutants import causes
from tests.mutants.kpca.pipeline import KernelPCA
from tests.mutants.mutant import define_mutant


@define_mutant(causes.WRONG_ORDER)
class SmallestFirst(KernelPCA):
    """The first k of eigh's ascending pairs are kept."""

    def select_indices(self, values):
        return np.arange(self.n)[::-1][: self.k]


@define_mutant(causes.WRONG_ORDER)
class TopAscending(KernelPCA):
    """The k largest pairs are returned in ascending order."""

    def select_indices(self, values):
        return np.arange(self.k)[::-1]


@define_mutant(causes.WRONG_ORDER, allowed_causes=[causes.NEGATIVE_EIGENVALUES])
class ByMagnitude(KernelPCA):
    """Pairs are ranked by modulus, which matters only for an indefinite kernel."""

    def select_indices(self, values):
        return np.argsort(-np.abs(values), kind="stable")[: self.k]


@define_mutant(allowed_causes=[causes.WRONG_ORDER, causes.NEGATIVE_EIGENVALUES])
class SingularValues(KernelPCA):
    """An SVD replaces the eigendecomposition, so negative eigenvalues become positive."""

    def compute_eigenpairs(self, centred):
        vectors, values, _ = np.linalg.svd(centred)
        return values, vectors


@define_mutant(allowed_causes=[causes.WRONG_ORDER])
class VectorsNotSorted(KernelPCA):
    """The eigenvalues are reversed, and their vectors are not."""

    def compute_eigenpairs(self, centred):
        values, vectors = super().compute_eigenpairs(centred)
        return values, vectors[:, ::-1]


@define_mutant(allowed_causes=[causes.WRONG_ORDER, causes.SINGLE_PRECISION, causes.FEW_DIGITS, causes.SKIPPED_MULTIPLE])
class Float32SortKey(KernelPCA):
    """Eigenvalues that agree to seven digits stay in ascending order."""

    def select_indices(self, values):
        return np.lexsort((values, -(values / (np.abs(values).max() or 1)).astype(np.float32)))[: self.k]


@define_mutant(allowed_causes=[causes.TRANSPOSED])
class EigenvectorsAsRows(KernelPCA):
    """The rows of eigh's matrix are used as the eigenvectors."""

    def compute_eigenpairs(self, centred):
        values, vectors = np.linalg.eigh(centred)
        return values[::-1], vectors[::-1].T


@define_mutant(causes.SKIPPED_MULTIPLE, allowed_causes=[causes.TOO_FEW_COLUMNS])
class MultiplicityIgnored(KernelPCA):
    """As in a single Krylov sequence, each multiple eigenvalue is found once."""

    def select_indices(self, values):
        is_duplicate = np.r_[False, np.isclose(values[1:], values[:-1], rtol=1e-13, atol=0)]
        return np.argsort(is_duplicate, kind="stable")[: self.k]


@define_mutant(causes.SKIPPED_MULTIPLE)
class AtMostThreeCopies(KernelPCA):
    """As in a block Krylov method of width 3, a fourth copy of an eigenvalue is missed."""

    def select_indices(self, values):
        is_duplicate = np.zeros(self.n, bool)
        is_duplicate[3:] = np.isclose(values[3:], values[:-3], rtol=1e-13, atol=0)
        return np.argsort(is_duplicate, kind="stable")[: self.k]


@define_mutant(allowed_causes=[causes.NOT_ORTHOGONAL])
class GeneralEigensolver(KernelPCA):
    """eig instead of eigh returns non-orthogonal vectors for multiple eigenvalues."""

    def compute_eigenpairs(self, centred):
        values, vectors = np.linalg.eig(centred)
        order = np.argsort(-values.real)
        return values.real[order], vectors.real[:, order]


@define_mutant(allowed_causes=[causes.NOT_ORTHOGONAL, causes.UNCONVERGED, causes.FEW_DIGITS])
class InexactDeflation(KernelPCA):
    """Each later vector retains 1e-9 of the first, as after deflation to that tolerance."""

    def compute_eigenpairs(self, centred):
        values, vectors = super().compute_eigenpairs(centred)
        return values, vectors + 1e-9 * np.outer(vectors[:, 0], np.arange(self.n) > 0)


@define_mutant(causes.ABSOLUTE_TOLERANCE)
class AbsoluteCutoff(KernelPCA):
    """Eigenvalues below 1e-10 are zero."""

    def compute_noise_floor(self, values):
        return max(super().compute_noise_floor(values), 1e-10)


@define_mutant(causes.ABSOLUTE_TOLERANCE)
class EpsilonCutoff(KernelPCA):
    """Eigenvalues below machine epsilon are zero, regardless of scale."""

    def compute_noise_floor(self, values):
        return max(super().compute_noise_floor(values), np.finfo(float).eps)


@define_mutant(allowed_causes=[causes.RELATIVE_CUTOFF])
class UndeclaredCutoff(KernelPCA):
    """Eigenvalues below 1e-11 of the largest are zero."""

    def compute_noise_floor(self, values):
        return max(super().compute_noise_floor(values), 1e-11 * values[0])


@define_mutant(allowed_causes=[causes.RELATIVE_CUTOFF], cutoff=1e-12)
class CutoffAboveDeclared(KernelPCA):
    """The cut-off is declared as 1e-12, and is 1e-9."""

    def compute_noise_floor(self, values):
        return max(super().compute_noise_floor(values), 1e-9 * values[0])


@define_mutant(allowed_causes=[causes.NOISE_AMPLIFIED])
class NoNoiseFloor(KernelPCA):
    """Every positive eigenvalue is used as a divisor, and the new rows keep their row means."""

    def compute_noise_floor(self, values):
        return 0

    def centre_new_rows(self, rows):
        return rows - self.matrix.mean(axis=0)


@define_mutant(allowed_causes=[causes.NEGATIVE_EIGENVALUES, causes.NOISE_AMPLIFIED])
class AbsoluteEigenvalues(KernelPCA):
    """abs() is applied to the eigenvalues before the square root."""

    def clamp_eigenvalues(self, values):
        return super().clamp_eigenvalues(np.abs(values))


@define_mutant(causes.TOO_FEW_COLUMNS)
class ComponentCountOffByOne(KernelPCA):
    """A loop from 1 to k excludes k."""

    def select_indices(self, values):
        return np.arange(max(self.k - 1, 1))


@define_mutant(causes.TOO_FEW_COLUMNS)
class CappedAtFeatures(KernelPCA):
    """As in linear PCA, there are no more components than features."""

    def select_indices(self, values):
        return np.arange(min(self.k, self.p))


@define_mutant(causes.TOO_FEW_COLUMNS)
class FixedSizeOutputBuffer(KernelPCA):
    """The output buffer holds at most 32 components."""

    def select_indices(self, values):
        return np.arange(min(self.k, 32))


@define_mutant(allowed_causes=[causes.SKIPPED_FIRST])
class FirstPairDropped(KernelPCA):
    """The first pair is dropped, as in spectral embedding."""

    def select_indices(self, values):
        return np.roll(np.arange(self.n), -1)[: self.k]


@define_mutant(allowed_causes=[causes.FEW_DIGITS, causes.UNCONVERGED, causes.SKIPPED_MULTIPLE])
class RandomizedForManyPoints(KernelPCA):
    """For n > 50, a randomized range finder with seven power iterations is used."""

    def compute_eigenpairs(self, centred):
        if self.n <= 50:
            return super().compute_eigenpairs(centred)
        basis = np.random.default_rng(0).normal(size=(self.n, min(self.k + 10, self.n)))
        for _ in range(8):
            basis = np.linalg.qr(centred @ basis)[0]
        values, vectors = super().compute_eigenpairs(basis.T @ centred @ basis)
        return values, basis @ vectors


@define_mutant(allowed_causes=[causes.FEW_DIGITS, causes.UNCONVERGED])
class NystromForManyPoints(KernelPCA):
    """For n > 128, K is replaced by a Nyström approximation with 128 landmarks."""

    def compute_training_matrix(self):
        matrix = super().compute_training_matrix()
        if self.n <= 128:
            return matrix
        return matrix[:, :128] @ np.linalg.lstsq(matrix[:128, :128], matrix[:128])[0]
