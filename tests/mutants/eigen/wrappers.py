"""Mutants of the steps before and after a correct decomposition."""

from typing import ClassVar

import numpy as np

from tests.mutants import causes
from tests.mutants.eigen.solvers import Eigensolver
from tests.mutants.mutant import define_mutant


@define_mutant(causes.WRONG_ORDER)
class SmallestPairs(Eigensolver):
    """The first k of LAPACK's ascending pairs are kept."""

    def select_indices(self, values):
        return np.arange(self.k)


@define_mutant(causes.WRONG_ORDER)
class LargestModuli(Eigensolver):
    """The pairs of largest modulus are kept, as by ARPACK's default."""

    def select_indices(self, values):
        return np.argsort(-np.abs(values))[: self.k]


@define_mutant(allowed_causes=[causes.WRONG_ORDER])
class ValuesSortedWithoutVectors(Eigensolver):
    """The eigenvalues are sorted without their vectors."""

    def encode_output(self, values, vectors):
        return super().encode_output(np.sort(values), vectors)


@define_mutant(causes.SKIPPED_MULTIPLE)
class SpuriousEigenvalueFilter(Eigensolver):
    """Copies of a multiple eigenvalue are treated as spurious Lanczos values, and ranked last."""

    def select_indices(self, values):
        is_duplicate = np.r_[np.isclose(values[:-1], values[1:], rtol=1e-13, atol=0), False]
        return np.lexsort((-values, is_duplicate))[: self.k]


@define_mutant(causes.TOO_FEW_COLUMNS)
class PairCountCapped(Eigensolver):
    """k is capped at n − 1 without an error."""

    def select_indices(self, values):
        return super().select_indices(values)[: max(self.n - 1, 1)]


@define_mutant(allowed_causes=[causes.NEGATIVE_EIGENVALUES])
class NegativeEigenvaluesClamped(Eigensolver):
    """The matrix is assumed to be semidefinite."""

    def encode_output(self, values, vectors):
        return super().encode_output(np.maximum(values, 0), vectors)


@define_mutant(causes.ABSOLUTE_TOLERANCE)
class SmallEigenvaluesZeroed(Eigensolver):
    """Eigenvalues of magnitude below 1e-15 are set to zero."""

    def encode_output(self, values, vectors):
        return super().encode_output(np.where(np.abs(values) < 1e-15, 0, values), vectors)


@define_mutant(allowed_causes=[causes.FEW_DIGITS, causes.ABSOLUTE_TOLERANCE, causes.NOT_ORTHOGONAL])
class SmallVectorEntriesZeroed(Eigensolver):
    """Eigenvector entries of magnitude below 1e-12 are set to zero."""

    def encode_output(self, values, vectors):
        return super().encode_output(values, np.where(np.abs(vectors) < 1e-12, 0, vectors))


@define_mutant(allowed_causes=[causes.TRANSPOSED])
class VectorsAsRows(Eigensolver):
    """LAPACK's column-major vectors are read row by row."""

    def decompose_matrix(self, matrix):
        values, vectors = super().decompose_matrix(matrix)
        return values, vectors.T


@define_mutant(allowed_causes=[causes.VECTOR_LENGTHS])
class MaxNormScaledVectors(Eigensolver):
    """Each vector is scaled to a largest entry of 1."""

    def encode_output(self, values, vectors):
        return super().encode_output(values, vectors / np.abs(vectors).max(axis=0))


@define_mutant(allowed_causes=[causes.SIGNS, causes.ZEROED_COLUMN, causes.VECTOR_LENGTHS])
class SignOfSum(Eigensolver):
    """Each vector is multiplied by the sign of its sum, which may be 0."""

    def encode_output(self, values, vectors):
        return super().encode_output(values, vectors * np.sign(vectors.sum(axis=0)))


@define_mutant(allowed_causes=[causes.FEW_DIGITS])
class ThirteenDigits(Eigensolver):
    """Numbers are printed with %.13g."""

    def encode_output(self, values, vectors):
        return super().encode_output(*(np.char.mod("%.13g", array).astype(float) for array in (values, vectors)))


@define_mutant(allowed_causes=[causes.OVERFLOW])
class DivisionByZeroNorm(Eigensolver):
    """The matrix is divided by its norm, even if that is 0."""

    def decompose_matrix(self, matrix):
        norm = np.linalg.norm(matrix)
        values, vectors = super().decompose_matrix(matrix / norm)
        return values * norm, vectors


@define_mutant(allowed_causes=[causes.OVERFLOW, causes.NOT_REFUSED])
class SymmetrisationOverflow(Eigensolver):
    """(A + Aᵀ)/2 overflows in the top binade, and is clipped."""

    def compute_scale_exponent(self):
        self.matrix = np.nan_to_num(self.matrix + self.matrix.T) / 2
        return super().compute_scale_exponent()


@define_mutant(allowed_causes=[causes.CHANGED_INPUT])
class InputMatrixOverwritten(Eigensolver):
    """The caller's matrix is scaled in place."""

    def decompose_matrix(self, matrix):
        self.matrix[:] = matrix
        return super().decompose_matrix(matrix)


@define_mutant(allowed_causes=[causes.STATE])
class CacheKeyedByDiagonal(Eigensolver):
    """The cache key is the diagonal of the matrix."""

    cache: ClassVar = {}

    def decompose_matrix(self, matrix):
        return self.cache.setdefault(np.diag(matrix).tobytes(), super().decompose_matrix(matrix))


@define_mutant(allowed_causes=[causes.NOT_REFUSED])
class InfinityClipped(Eigensolver):
    """nan_to_num replaces non-finite entries and overflowed eigenvalues."""

    def validate_finite(self, array):
        np.nan_to_num(array, copy=False)
