"""Mutants of the decomposition algorithms."""

import numpy as np

from tests.mutants import causes
from tests.mutants.eigen.solvers import EPSILON, Eigensolver, Householder, Jacobi
from tests.mutants.mutant import define_mutant

INACCURACY_CAUSES = [causes.FEW_DIGITS, causes.UNCONVERGED]


@define_mutant(causes.ABSOLUTE_TOLERANCE, allowed_causes=INACCURACY_CAUSES)
class JacobiAbsoluteTolerance(Jacobi):
    """Sweeps stop when no entry off the diagonal exceeds 1e-14."""

    def has_converged(self, matrix):
        return super().has_converged(matrix) or np.ldexp(np.abs(np.triu(matrix, 1)).max(), self.exponent) < 1e-14


@define_mutant(allowed_causes=INACCURACY_CAUSES)
class JacobiUnsquaredTolerance(Jacobi):
    """The squared norm off the diagonal is compared with ε, instead of ε²."""

    def has_converged(self, matrix):
        return (np.triu(matrix, 1) ** 2).sum() <= EPSILON * (matrix**2).sum()


@define_mutant(allowed_causes=INACCURACY_CAUSES)
class JacobiSixSweeps(Jacobi):
    """The iteration is limited to six sweeps."""

    max_sweeps = 6


@define_mutant(allowed_causes=[causes.NOT_REFUSED, *INACCURACY_CAUSES])
class JacobiSignOfZero(Jacobi):
    """sign(0) = 0, so equal diagonal entries are never rotated."""

    def compute_tangent(self, difference, entry):
        return super().compute_tangent(difference, entry) if difference else 0.0


@define_mutant(allowed_causes=[causes.OVERFLOW, causes.NOT_REFUSED, causes.ABSOLUTE_TOLERANCE, *INACCURACY_CAUSES])
class JacobiUnscaledNorm(Jacobi):
    """The convergence test squares unscaled entries, which overflow or underflow."""

    def has_converged(self, matrix):
        unscaled = np.ldexp(matrix, self.exponent)
        return np.linalg.norm(np.triu(unscaled, 1)) <= EPSILON * np.linalg.norm(unscaled)


@define_mutant(allowed_causes=INACCURACY_CAUSES)
class HouseholderFixedSign(Householder):
    """The reflector's sign is fixed, which causes cancellation when the column is nearly reduced."""

    def choose_reflector_sign(self, pivot):
        return -1


@define_mutant(allowed_causes=INACCURACY_CAUSES)
class HouseholderSignOfZero(Householder):
    """sign(0) = 0 gives the wrong reflector for a zero pivot."""

    def choose_reflector_sign(self, pivot):
        return np.sign(pivot)


@define_mutant(allowed_causes=INACCURACY_CAUSES)
class EarlyDeflation(Householder):
    """The tridiagonal matrix is split at entries below 1e-11 of their neighbours."""

    def solve_tridiagonal(self, diagonal, subdiagonal):
        is_negligible = np.abs(subdiagonal) < 1e-11 * (np.abs(diagonal[1:]) + np.abs(diagonal[:-1]))
        return super().solve_tridiagonal(diagonal, np.where(is_negligible, 0, subdiagonal))


@define_mutant()
class UnsignedSubdiagonal(Householder):
    """The subdiagonal holds the column norms, which preserves the eigenvalues but not the eigenvectors."""

    def solve_tridiagonal(self, diagonal, subdiagonal):
        return super().solve_tridiagonal(diagonal, np.abs(subdiagonal))


@define_mutant()
class PanelRemainderSkipped(Householder):
    """For n > 128, only complete panels of 32 columns are reduced."""

    def compute_reflector(self, column):
        is_remainder = self.n > 128 and len(column) <= self.n % 32
        return 0 * column if is_remainder else super().compute_reflector(column)


@define_mutant(allowed_causes=[causes.NOT_ORTHOGONAL, causes.FEW_DIGITS])
class GeneralSolver(Eigensolver):
    """eig instead of eigh leaves close vectors unorthogonalised."""

    def decompose_matrix(self, matrix):
        values, vectors = np.linalg.eig(matrix)
        return values.real, vectors.real


@define_mutant(allowed_causes=[causes.NEGATIVE_EIGENVALUES, causes.NOT_ORTHOGONAL, *INACCURACY_CAUSES])
class SignedSVD(Eigensolver):
    """Eigenvalues are σ·sign(uᵀv), which fails when λ and −λ both occur."""

    def decompose_matrix(self, matrix):
        left_vectors, values, right_vectors = np.linalg.svd(matrix)
        return np.copysign(values, (left_vectors * right_vectors.T).sum(axis=0)), left_vectors


@define_mutant(allowed_causes=[causes.SKIPPED_MULTIPLE, causes.WRONG_ORDER, causes.SKIPPED_FIRST, *INACCURACY_CAUSES])
class ConstantInitialVector(Eigensolver):
    """As in a Krylov method started from (1, …, 1), eigenvectors orthogonal to that vector are ranked last."""

    def decompose_matrix(self, matrix):
        values, vectors = super().decompose_matrix(matrix)
        self.is_orthogonal_to_ones = np.abs(vectors.sum(axis=0)) < 1e-14
        return values, vectors

    def select_indices(self, values):
        return np.lexsort((-values, self.is_orthogonal_to_ones))[: self.k]


@define_mutant(allowed_causes=[causes.SKIPPED_MULTIPLE, *INACCURACY_CAUSES])
class CappedSubspaceIteration(Eigensolver):
    """For n ≥ 10k, shifted subspace iteration runs 300 steps without a convergence test."""

    def decompose_matrix(self, matrix):
        if self.n < 10 * self.k:
            return super().decompose_matrix(matrix)
        shifted = matrix - np.linalg.eigvalsh(matrix)[0] * np.eye(self.n)
        basis = np.random.default_rng(0).normal(size=(self.n, 2 * self.k))
        for _ in range(300):
            basis = np.linalg.qr(shifted @ basis)[0]
        values, vectors = super().decompose_matrix(basis.T @ matrix @ basis)
        return values, basis @ vectors


@define_mutant(allowed_causes=INACCURACY_CAUSES)
class ClosedFormTwoByTwo(Eigensolver):
    """A 2×2 matrix is solved by the quadratic formula, whose discriminant cancels for close eigenvalues."""

    def decompose_matrix(self, matrix):
        values, vectors = super().decompose_matrix(matrix)
        if self.n == 2:
            half_trace, determinant = np.trace(matrix) / 2, matrix[0, 0] * matrix[1, 1] - matrix[0, 1] ** 2
            values = half_trace + np.array([-1, 1]) * np.sqrt(max(half_trace**2 - determinant, 0))
        return values, vectors


@define_mutant(allowed_causes=INACCURACY_CAUSES)
class ClosedFormThreeByThree(Eigensolver):
    """A 3×3 matrix is solved by the trigonometric formula, which loses half the digits of close eigenvalues."""

    def decompose_matrix(self, matrix):
        values, vectors = super().decompose_matrix(matrix)
        mean = np.trace(matrix) / 3
        if self.n == 3 and (spread := np.linalg.norm(matrix - mean * np.eye(3)) / np.sqrt(6)):
            angle = np.arccos(np.clip(np.linalg.det((matrix - mean * np.eye(3)) / spread) / 2, -1, 1))
            values = np.sort(mean + 2 * spread * np.cos((angle + 2 * np.pi * np.arange(3)) / 3))
        return values, vectors


@define_mutant(causes.SINGLE_PRECISION, allowed_causes=[causes.FEW_DIGITS])
class Float32Solver(Eigensolver):
    """The matrix is decomposed in float32."""

    def decompose_matrix(self, matrix):
        return tuple(array.astype(float) for array in super().decompose_matrix(matrix.astype(np.float32)))


@define_mutant(allowed_causes=[causes.RIDGE, causes.FEW_DIGITS])
class PerturbedDiagonal(Eigensolver):
    """The diagonal is perturbed by 1e-12 to separate multiple eigenvalues."""

    def decompose_matrix(self, matrix):
        return super().decompose_matrix(matrix * (1 + np.diag(np.linspace(0, 1e-12, self.n))))
