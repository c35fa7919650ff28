"""The verdict rule for symmetric eigenproblems."""

import contextlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from kpca_audit.verification.digits import compute_column_error, convert_to_digits
from kpca_audit.verification.evidence import compare_worst_entries, describe_position, find_nearest_eigenvector
from kpca_audit.verification.linalg import compute_column_norms
from kpca_audit.verification.matching import Match, SelectionMatcher
from kpca_audit.verification.normalization import NormalizedAnswer, ShapeError, require_eigenvalues, require_finite
from kpca_audit.verification.reference import (
    EIGENVALUE_ERROR,
    EPSILON,
    Check,
    CheckContext,
    Comparison,
    InvalidProblem,
    ReferenceSolution,
    UndecidedReference,
    prove_with_balls,
)
from kpca_audit.verification.tolerances import MAX_ERROR_RATIO, MAX_RELATIVE_TOLERANCE, Tolerance, compute_error_ratio
from kpca_cases.conventions import Conventions
from kpca_cases.limits import MAX_DENSIFIED_SIZE, MAX_POINTS
from kpca_cases.problems import Answer, Array, EigenProblem
from kpca_cases.selections import PairSelection
from kpca_cases.storage import (
    Matrix,
    conjugate_transpose,
    convert_to_dense,
    embed_in_reals,
    has_same_entries,
    is_sparse,
    scale_entries,
)
from kpca_oracle.errors import NoSolutionError, Undecided
from kpca_oracle.methods import list_matrix_methods, sort_pairs
from kpca_oracle.proved import Method, ProvedSpectrum
from kpca_oracle.selected import certify_selection

MAX_REFINED_SIZE = 100  # certifying a larger spectrum takes seconds
REFINED_DIGITS = 60


@dataclass(frozen=True)
class EigenpairContext(CheckContext):
    reference: "EigenpairReference"

    def compute_relative_errors(self) -> list[float]:
        reference, answer = self.reference, self.answer
        errors = [float(np.abs(answer.expected - self.get_output("eigenvalues")).max(initial=0)) / reference.norm]
        if answer.columns is not None:
            errors.append(compute_column_error(self, answer.columns, answer.expected))
        return errors

    def compare_column(self, index: int) -> list[Comparison]:
        assert self.answer.indices is not None
        column, true_index = self.columns[:, index], int(self.answer.indices[index])
        expected = find_nearest_eigenvector(self.reference, true_index, column)
        label = f"vector {describe_position(self.reference, true_index)}, entry"
        return compare_worst_entries(label, expected, column, 0)


def compute_eigenvalue_ratios(context: EigenpairContext) -> Array:
    """Exchanging eigenvalues at the edge of the selection counts as an error in each of them."""
    answer, tolerance = context.answer, context.tolerance
    if not answer.expected.size:
        return compute_error_ratio(np.array([answer.selection_error]), tolerance.absolute)
    errors = np.maximum(np.abs(answer.expected - context.get_output("eigenvalues")), answer.selection_error)
    return compute_error_ratio(errors, tolerance.absolute + tolerance.per_eigenvalue * np.abs(answer.expected))


def compute_residual_ratios(context: EigenpairContext) -> Array:
    products = context.reference.operator.multiply(context.columns)  # complex if the matrix is, even for real columns
    residuals = products - context.columns * context.get_output("eigenvalues")[..., None, :]
    return compute_error_ratio(compute_column_norms(residuals), context.tolerance.absolute)


def compute_orthogonality_ratios(context: EigenpairContext) -> Array:
    """A norm is held to f, and a column's sum to √n·f, since a 1-norm has n terms."""
    norm_errors, column_sums = context.reference.operator.compute_orthogonality_errors(context.columns)
    n, tolerance = context.reference.problem.size, context.tolerance
    sum_tolerance = min(max(tolerance.relative, n * tolerance.epsilon), MAX_RELATIVE_TOLERANCE)
    norm_ratios = compute_error_ratio(norm_errors / 2, min(tolerance.relative, MAX_RELATIVE_TOLERANCE))
    return np.maximum(norm_ratios, compute_error_ratio(column_sums, sum_tolerance))


def compute_orthogonality_unit(context: EigenpairContext, index: int) -> float:
    """The column's sum includes the error of its norm."""
    column_sums = context.reference.operator.compute_orthogonality_errors(context.columns)[1]
    return float(column_sums[index] / compute_orthogonality_ratios(context)[index])


def compare_inner_products(context: EigenpairContext, index: int) -> list[Comparison]:
    vectors = context.columns
    products = vectors.conj().T @ vectors[:, index]
    other = int(np.argmax(np.abs(products - (np.arange(vectors.shape[1]) == index))))
    product = float(abs(products[other]) if np.iscomplexobj(products) else products[other])
    return [Comparison(f"vector {index + 1} · vector {other + 1}", float(other == index), product)]


@dataclass(frozen=True, eq=False, kw_only=True)
class EigenpairReference(ReferenceSolution):
    """The operator is the symmetric part of the problem's matrix. The checks also broadcast over a stack."""

    checks: ClassVar[list[Check]] = [
        Check(
            "eigenvalues",
            EIGENVALUE_ERROR,
            ("eigenvalues", "indices"),
            compute_eigenvalue_ratios,
            compute_unit=CheckContext.get_eigenvalue_unit,
        ),
        Check(
            "residual",
            "the residual ‖Av − λv‖",
            ("eigenvalues", "columns"),
            compute_residual_ratios,
            compute_unit=CheckContext.get_eigenvalue_unit,
        ),
        Check(
            "orthogonality",
            "the departure of the vector from orthonormality",
            ("columns",),
            compute_orthogonality_ratios,
            compare_inner_products,
            compute_orthogonality_unit,
        ),
    ]
    has_unit_columns = True
    problem: EigenProblem

    @classmethod
    def list_binary64_methods(cls, problem: EigenProblem, answer: Answer, accuracy: float) -> Iterable[Method]:
        if not np.isfinite(problem.matrix).all():
            raise NoSolutionError("the matrix is not finite")
        return list_matrix_methods(problem, accuracy, answer.eigenvalues, answer.eigenvectors)

    @classmethod
    def list_ball_methods(cls, problem: EigenProblem, cache: bool) -> Iterable[Method]:
        """Every selection and storage shares the reference of the dense real matrix."""

        def prove_spectrum() -> ProvedSpectrum:
            matrix = convert_to_dense(problem.matrix)
            spectrum = prove_with_balls(
                EigenProblem(embed_in_reals(matrix) if problem.is_complex else matrix, 1), cache
            )
            return spectrum.convert_to_hermitian() if problem.is_complex else spectrum

        max_size = MAX_DENSIFIED_SIZE if problem.is_sparse else MAX_POINTS
        return [prove_spectrum] if problem.size * (1 + problem.is_complex) <= max_size else []

    def extend_spectrum(self, count: int, columns: Array | None) -> Self | InvalidProblem | UndecidedReference:
        return self if self.problem.selection.is_subset else super().extend_spectrum(count, columns)

    @cached_property
    def scaled_selection(self) -> PairSelection:
        """A value far outside the spectrum moves nearer, so that its distance does not absorb the eigenvalues."""
        selection, bound = self.problem.selection, max(self.norm, self.norm_range[1])
        if selection.sigma is not None:
            return PairSelection(sigma=float(np.clip(self.scale_eigenvalue(selection.sigma), -bound, bound)))
        if selection.subset_by_value:
            low, high = np.clip([*map(self.scale_eigenvalue, selection.subset_by_value)], -2 * bound - 1, 2 * bound + 1)
            return PairSelection(subset_by_value=(low, high))
        return selection

    @cached_property
    def requested_positions(self) -> NDArray[np.intp]:
        problem = self.problem
        if indices := problem.selection.get_fixed_range(problem.size, problem.components):
            return np.arange(*np.searchsorted(self.get_spectrum_indices(), [indices.start, indices.stop]))
        return (
            self.scaled_selection.select_indices(self.eigenvalues, problem.components)
            if self.eigenvalues.size
            else np.arange(0)
        )

    @cached_property
    def asymmetry(self) -> Any:
        """A bound on the 2-norm distance from either triangle, mirrored, to the Hermitian part."""
        return bound_asymmetry(self.problem.matrix, self.exponent)

    @cached_property
    def certified_spectrum(self) -> tuple[Array, Array]:
        """All eigenvalues and their radii, to REFINED_DIGITS of the norm."""
        problem = self.problem.replace_selection(PairSelection()).copy_with(components=self.problem.size)
        balls = certify_selection(problem, REFINED_DIGITS).values
        eigenvalues = np.array([float(self.scale_eigenvalue(ball.mid())) for ball in balls])
        return eigenvalues, 2 * np.array([float(self.scale_eigenvalue(ball.rad())) for ball in balls])

    def compute_tie_width(self, conventions: Conventions) -> float:
        """Return a distance beyond which an error in the selection is proved to exceed every tolerance."""
        return float(4 * (self.compute_strict_tolerance(conventions).limit + self.radii.max(initial=0)))

    def build_context(self, answer: NormalizedAnswer, tolerance: Tolerance) -> EigenpairContext:
        return EigenpairContext(self, answer, tolerance)

    def compute_strict_tolerance(self, conventions: Conventions) -> Tolerance:
        """Reading one triangle changes an eigenvalue (by Weyl's inequality) or a residual by at most the asymmetry."""
        tolerance = super().compute_strict_tolerance(conventions)
        return replace(tolerance, absolute=tolerance.absolute + self.asymmetry / MAX_ERROR_RATIO)

    @np.errstate(all="ignore")
    def normalize_answer(self, request: EigenProblem, answer: Answer, conventions: Conventions) -> NormalizedAnswer:
        """Sort all returned pairs in descending order. There may be more than k, in any order."""
        n, k, is_subset = self.problem.size, self.problem.components, self.problem.selection.is_subset
        if answer.eigenvalues is None:
            raise ShapeError("eigenvalues is missing")
        values, vectors = answer.eigenvalues, answer.eigenvectors
        if not (is_stack := self.eigenvalues.ndim > 1):  # in a stack, one NaN must fail only its own matrix
            if len(require_eigenvalues(values, n)) < k and not self.problem.subset_by_value:
                raise ShapeError(f"len(eigenvalues)={len(values)}; expected {'' if is_subset else 'at least '}{k}")
            if vectors is not None and require_finite(vectors, "eigenvectors").shape != (n, len(values)):
                raise ShapeError(f"eigenvectors.shape={vectors.shape}; expected {(n, len(values))}")
        values, vectors = sort_pairs(np.ldexp(values, -2 * self.exponent), vectors if values.size else None)
        low, high, inner_count = self.inner_range
        if len(values) < inner_count and (bounds := self.scaled_selection.subset_by_value):
            margin = min(low - bounds[0], bounds[1] - high)
            if margin > self.compute_tie_width(conventions) * max(np.divide(self.norm_range[1], self.norm), 1):
                raise ShapeError(f"len(eigenvalues)={len(values)}, but the interval contains {inner_count} or more")
        if self.count_failure:
            return NormalizedAnswer(values, values, vectors)
        if not is_stack and (len(values) == n or not is_subset):
            self.require_enough_eigenvalues(values)
        if values.shape[-1] == n:
            match = Match(np.arange(n))
        elif is_stack or (len(values) == k and self.problem.selection.get_fixed_range(n, k)):
            match = Match(self.requested_positions)
        else:
            is_partial, limit = len(self.eigenvalues) < n, self.compute_strict_tolerance(conventions).limit
            matcher = SelectionMatcher(
                self.scaled_selection, self.eigenvalues, self.requested_positions, self.unknown_ranges, is_partial
            )
            match = matcher.match_values(values, limit, self.compute_tie_width(conventions))
        return NormalizedAnswer(self.eigenvalues[..., match.indices], values, vectors, **match._asdict())

    @np.errstate(all="ignore")
    def compute_relative_accuracy(self, answer: NormalizedAnswer, *, refine: bool) -> tuple[float | None, bool]:
        """The digits are a lower bound for the least accurate eigenvalue, or None if the reference cannot tell.

        With `refine`, a spectrum that the reference does not resolve to binary64 is certified to more digits.
        """
        if answer.eigenvalues is None or answer.indices is None or not len(answer.indices):
            return None, False
        spectrum, radii = self.eigenvalues, self.radii
        if (
            refine
            and len(spectrum) == self.problem.size <= MAX_REFINED_SIZE
            and np.abs(spectrum).min() * EPSILON < radii.max()
        ):
            with contextlib.suppress(Undecided):
                spectrum, radii = self.certified_spectrum
        is_definite = self.get_spectrum_indices()[-1] == self.problem.size - 1 and (spectrum > 2 * radii).all()
        has_false_negatives = bool(is_definite and (answer.eigenvalues < 0).any())
        expected, radii = spectrum[answer.indices], radii[answer.indices]
        errors, moduli = np.abs(answer.eigenvalues - expected), np.abs(expected)
        # An eigenvalue that may be exactly zero has no digits to get wrong.
        if ((moduli > 2 * radii) & (errors - radii > 0.1 * (moduli + radii))).any():
            return 0.0, has_false_negatives
        bound = float(((errors + radii) / np.maximum(moduli - radii, 0)).max())
        return convert_to_digits(bound) if bound <= 0.1 else None, has_false_negatives


def bound_asymmetry(matrix: Matrix, exponent: Any) -> Any:
    """Bound the 2-norm of |A − Aᴴ|/2, divided by 4**exponent. For a stack, the result has the shape (..., 1)."""
    if has_same_entries(matrix, conjugate_transpose(matrix)):
        return 0.0
    scaled = scale_entries(matrix, -2 * (exponent if matrix.ndim == 2 else exponent[..., None]))
    moduli = abs(scaled - conjugate_transpose(scaled)) / 2
    if is_sparse(moduli):
        return min(np.linalg.norm(moduli.data), moduli.sum(axis=0).max())
    norms = np.minimum(np.linalg.norm(moduli, axis=(-2, -1)), np.linalg.norm(moduli, 1, axis=(-2, -1)))
    return norms[..., None] if norms.ndim else norms
