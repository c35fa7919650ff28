"""The pencil of Ax = λBx as an operator with proved errors, and its inclusion theorem (docs/generalized.md).

Every proof uses the scaled pencil (DAD/4**exponent, DBD), where D is a diagonal matrix of powers of two that brings the
diagonal of B into [1/2, 2). Its eigenvectors are D⁻¹x.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from kpca_cases.errors import InputError
from kpca_cases.problems import Array, GeneralizedProblem
from kpca_cases.storage import Matrix, get_entries, is_sparse, scale_entries
from kpca_oracle.errors import NoSolutionError, Undecided
from kpca_oracle.hermitian import HermitianOperator, join_halves, stack_parts
from kpca_oracle.inclusion import bound_cluster_radii
from kpca_oracle.operators import SymmetricOperator
from kpca_oracle.products import SplitMatrix, bound_product_error
from kpca_oracle.rounding import SAFETY_FACTOR, UNDERFLOW_BOUND, UNIT_ROUNDOFF

MIN_EXPONENT = -450  # scales the smallest double to 2**-174, far above UNDERFLOW_BOUND
MAX_BASIS_SKEW = 1e-6  # the relative error of a B⁻¹ norm that is measured in a basis of n vectors
GRAM_BLOCK_WIDTH = 256


class NotPositiveDefiniteError(NoSolutionError, InputError):
    """B is proved not to be positive definite."""


class NumericallySingularError(Undecided, InputError):
    """B is within rounding of a singular matrix, and may or may not be positive definite."""


class Estimate(NamedTuple):
    """The exact quantities are within `errors` of `values`."""

    values: Array
    errors: Array


@dataclass(frozen=True)
class ScaledPencil:
    """`a` and `b` are stored as in the problem, and are exact apart from underflow. They are not symmetrized."""

    a: Matrix
    b: Matrix
    row_exponents: NDArray[np.int32]  # D = diag(2**row_exponents)
    exponent: int

    @classmethod
    @np.errstate(all="ignore")
    def from_problem(cls, problem: GeneralizedProblem) -> Self:
        """Raises NoSolutionError for a non-finite entry, or for a diagonal entry of B that is not positive."""
        for name, matrix in problem.matrices.items():
            if not np.isfinite(get_entries(matrix)).all():
                raise NoSolutionError(f"the {name} is not finite")
        row_exponents = compute_row_exponents(problem.b_matrix)
        shifts, entries = _sum_exponents(problem.matrix, row_exponents), get_entries(problem.matrix)
        moduli = np.maximum(abs(entries.real), abs(entries.imag)) if problem.is_complex else entries
        exponent = int((np.frexp(moduli)[1] + shifts).max(where=entries != 0, initial=2 * MIN_EXPONENT)) // 2
        b = scale_entries(problem.b_matrix, _sum_exponents(problem.b_matrix, row_exponents))
        return cls(scale_entries(problem.matrix, shifts - 2 * exponent), b, row_exponents, exponent)

    def scale_vectors(self, vectors: Array) -> Array:
        """Return D⁻¹·vectors."""
        return np.asarray(scale_entries(vectors, -self.row_exponents[:, None]))


class PencilOperator(SymmetricOperator):
    """`multiply` applies A, and orthogonality is that of B, whose eigenvalues are proved to lie in `b_range`.

    `solve` is an untrusted approximation of B⁻¹ on columns. Without it, a B⁻¹ norm is known only within a factor √κ(B).
    """

    def __init__(
        self,
        a: SymmetricOperator,
        b: SymmetricOperator,
        b_range: tuple[float, float],
        solve: Callable[[Array], Array] | None = None,
    ) -> None:
        super().__init__()
        self.a, self.b, self.b_range, self.solve = a, b, b_range, solve
        self.size, self.product_error = a.size, a.product_error

    def convert_to_hermitian(self) -> "PencilOperator":
        """This is the pencil of the real embeddings."""
        solve = self.solve
        return PencilOperator(
            HermitianOperator(self.a),
            HermitianOperator(self.b),
            self.b_range,
            None if solve is None else lambda columns: join_halves(solve(stack_parts(columns))),
        )

    def build_matrix(self) -> Array:
        return self.a.build_matrix()

    def estimate_residual_norms(self, values: Array, vectors: Array) -> Estimate:
        """Return ‖Av − θBv‖ in the B⁻¹ norm, for each pair."""
        images = self.b.multiply(vectors)
        residuals = images * values
        residuals -= self.a.multiply(vectors)
        rounding = (self.a.product_error + np.abs(values) * self.b.product_error) * _compute_norms(vectors)
        rounding += UNIT_ROUNDOFF * (3 * np.abs(values) * _compute_norms(images) + 2 * _compute_norms(residuals))
        norms, errors = self._reuse_result("inverse norms", partial(self._estimate_inverse_norms, vectors), residuals)
        return Estimate(norms, SAFETY_FACTOR * (errors + (rounding + UNDERFLOW_BOUND) / np.sqrt(self.b_range[0])))

    def estimate_orthogonality_errors(self, vectors: Array) -> tuple[Estimate, Estimate]:
        """Return |vᴴBv − 1|, and the 1-norm of each column of VᴴBV − I."""
        norms, image_norms = _compute_norms(vectors), _compute_norms(self.b.multiply(vectors))
        roundoff = UNIT_ROUNDOFF + 2 * bound_product_error(2 * self.size)
        image_errors = self.b.product_error * norms + roundoff * image_norms
        diagonal, sums = self.compute_orthogonality_errors(vectors)
        relative = (len(sums) + 4) * UNIT_ROUNDOFF
        sum_errors = norms.sum() * image_errors
        if len(sums) > GRAM_BLOCK_WIDTH:  # an entry may be the mirror image of a computed one
            entry_errors = np.outer(norms, image_errors)
            sum_errors = np.maximum(entry_errors, entry_errors.T).sum(axis=0)
        return (
            Estimate(diagonal, SAFETY_FACTOR * (norms * image_errors + 2 * UNIT_ROUNDOFF + relative * diagonal)),
            Estimate(sums, SAFETY_FACTOR * (sum_errors + 2 * UNIT_ROUNDOFF + relative * sums)),
        )

    def bound_eigenvalue_radii(self, values: Array, vectors: Array) -> Array:
        """As the function of that name, which this applies to B^(−1/2)·A·B^(−1/2) and the vectors B^(1/2)·V."""
        errors = np.add(*self.estimate_residual_norms(values, vectors))
        return bound_cluster_radii(values, errors, self._bound_skew(vectors))

    def _bound_skew(self, vectors: Array) -> Array:
        """Bound ‖VᴴBV − I‖₂."""
        return np.asarray(np.add(*self.estimate_orthogonality_errors(vectors)[1]).max(keepdims=True))

    def _multiply_accurately(self, columns: Array) -> Array:
        return self.a.multiply(columns)

    def _compute_gram_matrix(self, columns: Array) -> Any:
        """The matrix is Hermitian, so the blocks above its diagonal are mirrored."""
        images, count = self.b.multiply(columns), columns.shape[1]
        is_complex, gram = np.iscomplexobj(images), np.empty((count, count), images.dtype)
        split = SplitMatrix.from_columns(stack_parts(columns) if is_complex else columns)
        for start in range(0, count, GRAM_BLOCK_WIDTH):
            rows, stop = SplitMatrix(split.high[:, start:], split.low[:, start:]).transposed, start + GRAM_BLOCK_WIDTH
            block = images[:, start:stop]
            gram[start:, start:stop] = (
                rows.multiply(stack_parts(block)) + 1j * rows.multiply(stack_parts(-1j * block))
                if is_complex
                else rows.multiply(block)
            )
            gram[start:stop, stop:] = gram[stop:, start:stop].conj().T
        return gram

    def _estimate_b_product(self, columns: Array) -> Estimate:
        """Return B·columns, with a bound on the error of each column."""
        images = self.b.multiply(columns)
        return Estimate(images, self.b.product_error * _compute_norms(columns) + UNIT_ROUNDOFF * _compute_norms(images))

    def _estimate_inverse_norms(self, vectors: Array, columns: Array) -> Array:
        """Return the B⁻¹ norms of `columns`, and their errors.

        If the n `vectors` V have ‖VᴴBV − I‖ ≤ η, the B⁻¹ norm of r is ‖Vᴴr‖/√(1 ± η), which needs only one product.
        Otherwise it is within ‖r − Bz‖/√λmin of the B norm of any z.
        """
        smallest, largest = np.sqrt(self.b_range)
        norms, roundoff = _compute_norms(columns), 2 * (self.size + 4) * UNIT_ROUNDOFF
        lower, upper = norms / largest, norms / smallest
        if self.solve and vectors.shape[1] == self.size and (skew := self._bound_skew(vectors)) < MAX_BASIS_SKEW:
            lengths = _compute_norms(vectors.conj().T @ columns)
            product_errors = 2 * roundoff * np.linalg.norm(vectors) * norms  # also for complex entries
            distances = SAFETY_FACTOR * (skew * lengths + product_errors) + UNDERFLOW_BOUND
            lower, upper = np.fmax(lower, lengths - distances), np.fmin(upper, lengths + distances)
        elif self.solve:
            solutions = self.solve(columns)
            images, image_errors = self._estimate_b_product(solutions)
            squares = np.einsum("ij,ij->j", solutions.conj(), images).real
            square_errors = _compute_norms(solutions) * (image_errors + roundoff * _compute_norms(images))
            square_errors *= SAFETY_FACTOR
            distances = SAFETY_FACTOR * (_compute_norms(columns - images) + image_errors) / smallest
            lower = np.fmax(lower, np.sqrt(np.maximum(squares - square_errors, 0)) - distances)
            upper = np.fmin(upper, np.sqrt(squares + square_errors) + distances)
        return np.stack([(lower + upper) / 2, np.abs(upper - lower) / 2 + roundoff * upper])


def compute_row_exponents(b_matrix: Matrix) -> NDArray[np.int32]:
    diagonal = b_matrix.diagonal().real
    if len(rows := np.flatnonzero(~(diagonal > 0))):
        entry = f"its diagonal entry ({rows[0] + 1}, {rows[0] + 1}) is {diagonal[rows[0]].item()!r}"
        advice = "; eliminate the degrees of freedom without mass" * bool(diagonal[rows[0]] == 0)
        raise NotPositiveDefiniteError(f"the b_matrix is not positive definite: {entry}{advice}")
    return np.asarray(-(np.frexp(diagonal)[1] // 2))


def _sum_exponents(matrix: Matrix, row_exponents: NDArray[np.int32]) -> Any:
    """Return the exponent by which DMD scales each stored entry of M."""
    if is_sparse(matrix):
        return np.repeat(row_exponents, np.diff(matrix.indptr)) + row_exponents[matrix.indices]
    return row_exponents[:, None] + row_exponents


def _compute_norms(columns: Array) -> Array:
    return np.asarray(np.sqrt(np.einsum("ij,ij->j", columns.conj(), columns).real) + UNDERFLOW_BOUND)
