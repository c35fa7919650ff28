"""The verdict rule for Ax = λBx (docs/generalized.md). Vectors are in the coordinates of the scaled pencil."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from kpca_audit.verification.agreement import cross_check_reference
from kpca_audit.verification.digits import compute_column_error
from kpca_audit.verification.eigenpairs import (
    EigenpairContext,
    EigenpairReference,
    bound_asymmetry,
    compute_eigenvalue_ratios,
)
from kpca_audit.verification.evidence import compare_worst_entries, describe_position
from kpca_audit.verification.linalg import align_columns, compute_column_norms
from kpca_audit.verification.normalization import NormalizedAnswer
from kpca_audit.verification.reference import (
    EPSILON,
    Check,
    Comparison,
    Hint,
    InvalidProblem,
    ReferenceSolution,
    UndecidedReference,
)
from kpca_audit.verification.tolerances import MAX_ERROR_RATIO, MAX_RELATIVE_TOLERANCE, Tolerance, compute_error_ratio
from kpca_cases.conventions import Conventions
from kpca_cases.limits import MAX_DENSIFIED_SIZE
from kpca_cases.problems import Answer, Array, EigenProblem, GeneralizedProblem
from kpca_cases.storage import scale_entries
from kpca_oracle.pencil import Estimate, PencilOperator, ScaledPencil
from kpca_oracle.pencil_definiteness import estimate_norm
from kpca_oracle.pencil_dense import convert_to_real, list_dense_pencil_methods
from kpca_oracle.pencil_reduction import prove_reduced_spectrum
from kpca_oracle.proved import Method, ProvedSpectrum

MAX_SMALL_SIZE = 32  # a larger pencil starts in binary64, as its reduction in ball arithmetic costs n³
MAX_HARMLESS_CONDITION = 16  # up to this κ(B), the Cholesky reduction has no tolerance of its own
MAX_MEASURABLE_RATIO = 1e100  # the squares in the error bound of a larger ratio may overflow


@dataclass(frozen=True)
class GeneralizedContext(EigenpairContext):
    reference: "GeneralizedReference"

    @cached_property
    def rounding_growth(self) -> Array:
        """Rounding the entries of a vector moves it by about ε·‖v‖₂ in the B norm. This is the excess over ε."""
        return np.maximum(compute_column_norms(self.columns) - 1, 0) * self.tolerance.epsilon

    @cached_property
    def eigenvalue_ratios(self) -> Array:
        ratios = compute_eigenvalue_ratios(replace(self, answer=replace(self.answer, selection_error=0.0)))
        return np.maximum(ratios, self._compute_selection_ratio())

    @property
    def residual_tolerances(self) -> Array:
        growth = np.minimum(math.sqrt(self.reference.term_count) * self.rounding_growth, MAX_RELATIVE_TOLERANCE)
        return np.asarray(self._compute_allowed_errors(self.answer.expected) + growth * self.reference.norm)

    @cached_property
    def residual_ratios(self) -> Estimate:
        norms = self.reference.operator.estimate_residual_norms(self.get_output("eigenvalues"), self.columns)
        return _divide_estimate(norms, self.residual_tolerances)

    @cached_property
    def orthogonality_ratios(self) -> Estimate:
        """One row for the norms, and one for the sums of columns."""
        n, tolerance, growth = self.reference.term_count, self.tolerance, self.rounding_growth
        squares, sums = self.reference.operator.estimate_orthogonality_errors(self.columns)
        cap = MAX_RELATIVE_TOLERANCE if tolerance.per_eigenvalue <= MAX_RELATIVE_TOLERANCE else np.inf
        norm_tolerance = tolerance.relative + math.sqrt(n) * growth + tolerance.per_eigenvalue
        sum_tolerance = max(tolerance.relative, n * tolerance.epsilon)
        sum_tolerance += n * growth.max() + math.sqrt(n) * tolerance.per_eigenvalue
        rows = (
            _divide_estimate(squares, 2 * np.minimum(norm_tolerance, cap)),
            _divide_estimate(sums, min(sum_tolerance, cap)),
        )
        return Estimate(*np.stack(rows, axis=1))

    @np.errstate(all="ignore")
    def compute_ratio_limits(self) -> tuple[float, float]:
        """Each ratio has its own error, so the limits move only past those ratios that are not proved."""
        reference, estimates = self.reference, []
        if (eigenvalue_ratios := self.ratios["eigenvalues"]) is not None:
            estimates.append(Estimate(eigenvalue_ratios, self._bound_eigenvalue_ratio_errors()))
        if self.answer.columns is not None:
            estimates += [self.residual_ratios, self.orthogonality_ratios]
        ratios = np.concatenate([[], *(estimate.values.ravel() for estimate in estimates)])
        errors = np.concatenate([[], *(estimate.errors.ravel() for estimate in estimates)])
        # The tolerances are proportional to the largest modulus of an eigenvalue, which is known only within bounds.
        radius = reference.radii.max(initial=0)
        uncertainty = 8 * EPSILON + (radius / reference.norm if reference.norm else 0)
        norm_ratio = max(np.divide(reference.norm_range[1], reference.norm), 1) if reference.norm_range[1] else 1
        is_within = ratios + errors <= MAX_ERROR_RATIO * (1 - uncertainty)
        is_beyond = ratios - errors > MAX_ERROR_RATIO * (1 + uncertainty) * norm_ratio
        is_beyond |= ratios > MAX_MEASURABLE_RATIO
        pass_limit = np.nextafter(ratios[~is_within], -np.inf).min(initial=MAX_ERROR_RATIO)
        return float(pass_limit), float(ratios[~is_beyond].max(initial=MAX_ERROR_RATIO))

    def compute_relative_errors(self) -> list[float]:
        reference, answer = self.reference, self.answer
        errors = [float(np.abs(answer.expected - self.get_output("eigenvalues")).max(initial=0)) / reference.norm]
        if answer.columns is not None:
            basis, columns = reference.convert_to_euclidean(reference.eigenvectors, answer.columns)
            context = replace(self, reference=replace(reference, eigenvectors=basis))
            errors.append(compute_column_error(context, columns, answer.expected))
        return errors

    def compare_column(self, index: int) -> list[Comparison]:
        assert self.answer.indices is not None
        reference, position = self.reference, int(self.answer.indices[index])
        (cluster,) = reference.find_eigenvalue_clusters(positions=[position])
        basis, column = reference.eigenvectors[:, cluster], self.columns[:, [index]]
        coefficients = basis.conj().T @ reference.operator.b.multiply(np.nan_to_num(column / np.abs(column).max()))
        nearest = basis @ align_columns(np.eye(len(coefficients)), coefficients)
        expected, actual = scale_entries(np.hstack([nearest, column]), reference.pencil.row_exponents[:, None]).T
        label = f"vector {describe_position(reference, position)}, entry"
        return compare_worst_entries(label, expected, actual, 0)

    def _compute_allowed_errors(self, eigenvalues: Array) -> Array:
        return np.asarray(self.tolerance.absolute + self.tolerance.per_eigenvalue * np.abs(eigenvalues))

    def _compute_selection_ratio(self) -> float:
        """An exchange at the edge of the selection has the tolerance of the eigenvalues at that edge."""
        reference, answer, selection = self.reference, self.answer, self.reference.scaled_selection
        assert answer.indices is not None
        if not answer.selection_error:
            return 0.0
        find_exchanged = np.setxor1d if selection.subset_by_value else np.setdiff1d
        values = reference.eigenvalues[find_exchanged(reference.requested_positions, answer.indices)]
        if not values.size or answer.may_match_unknown or math.isinf(answer.selection_error):
            return float(answer.selection_error / self.tolerance.absolute)
        if selection.subset_by_value:
            distances = np.abs(values[:, None] - selection.subset_by_value).min(axis=1)
            return float((distances / self._compute_allowed_errors(values)).max())
        moduli = np.maximum(np.abs(values), np.abs(2 * (selection.sigma or 0) - values))
        return float(answer.selection_error / self._compute_allowed_errors(moduli).min())

    def _bound_eigenvalue_ratio_errors(self) -> Array:
        """A selection by value also depends on the eigenvalues that it omits, whose tolerances may differ a little."""
        reference, problem = self.reference, self.reference.problem
        radii = reference.radii + EPSILON * np.abs(reference.eigenvalues)
        errors = 1.01 * compute_error_ratio(radii, self._compute_allowed_errors(reference.eigenvalues))
        if problem.selection.get_fixed_range(problem.size, problem.components):
            return errors[self.answer.indices]
        return np.full(len(self.eigenvalue_ratios), 1.5 * errors.max(initial=0) + 1)  # 1 for rounding a distance


def compute_orthogonality_unit(context: GeneralizedContext, index: int) -> float:
    column_sums = context.reference.operator.estimate_orthogonality_errors(context.columns)[1].values
    return float(column_sums[index] / context.orthogonality_ratios.values[:, index].max())


def compare_b_products(context: GeneralizedContext, index: int) -> list[Comparison]:
    products = context.columns.conj().T @ context.reference.operator.b.multiply(context.columns)[:, index]
    other = int(np.argmax(np.abs(products - (np.arange(len(products)) == index))))
    product = float(abs(products[other]) if np.iscomplexobj(products) else products[other])
    return [Comparison(f"vector {index + 1} · B · vector {other + 1}", float(other == index), product)]


@dataclass(frozen=True, eq=False, kw_only=True)
class GeneralizedReference(EigenpairReference):
    """`norm` is the largest modulus of an eigenvalue, which is the norm of the reduced matrix."""

    checks: ClassVar[list[Check]] = [
        Check(
            "eigenvalues",
            "the error of the eigenvalue",
            ("eigenvalues", "indices"),
            lambda context: context.eigenvalue_ratios,
            compute_unit=GeneralizedContext.get_eigenvalue_unit,
        ),
        Check(
            "residual",
            "the residual ‖Ax − λBx‖ in the B⁻¹ norm",
            ("eigenvalues", "columns"),
            lambda context: context.residual_ratios.values,
            compute_unit=lambda context, index: np.ldexp(
                context.residual_tolerances[index], 2 * context.reference.exponent
            ),
        ),
        Check(
            "orthogonality",
            "the departure of the vector from B-orthonormality",
            ("columns",),
            lambda context: context.orthogonality_ratios.values.max(axis=0),
            compare_b_products,
            compute_orthogonality_unit,
        ),
    ]
    problem: GeneralizedProblem
    operator: PencilOperator

    @classmethod
    def prove_spectrum(
        cls, problem: Any, hint: Hint | None, *, cache: bool = False, use_balls: bool | None = None
    ) -> Self | InvalidProblem | UndecidedReference:
        if problem.size > MAX_SMALL_SIZE:
            hint = hint or (Answer(), Conventions())
        return super().prove_spectrum(problem, hint, cache=cache, use_balls=use_balls)

    @classmethod
    def list_binary64_methods(cls, problem: Any, answer: Answer, accuracy: float) -> Iterable[Method]:
        if problem.is_sparse and problem.size > MAX_DENSIFIED_SIZE:
            from kpca_oracle.sparse.methods import list_sparse_pencil_methods  # imports scipy.sparse.linalg

            return list_sparse_pencil_methods(problem, accuracy, answer)
        return list_dense_pencil_methods(problem, answer.eigenvalues, answer.eigenvectors, accuracy)

    @classmethod
    def list_ball_methods(cls, problem: Any, cache: bool) -> Iterable[Method]:
        def prove_spectrum() -> ProvedSpectrum:
            spectrum, reduced = prove_reduced_spectrum(problem)
            a, b = map(convert_to_real, problem.matrices.values())
            cross_check_reference(GeneralizedProblem(a, 1, b_matrix=b), reduced, cache=cache)
            return spectrum

        return [prove_spectrum] if problem.size * (1 + problem.is_complex) <= MAX_DENSIFIED_SIZE else []

    @cached_property
    def pencil(self) -> ScaledPencil:
        return ScaledPencil.from_problem(self.problem)

    @cached_property
    def condition_number(self) -> float:
        """An estimate of κ for the scaled B."""
        return estimate_norm(self.pencil.b.dot, self.problem.size) / self.operator.b_range[0]

    @cached_property
    def asymmetry(self) -> Array:
        """Bounds on the distance from either triangle, mirrored, to the Hermitian part, for the scaled A and B."""
        return np.array([self._scale_a_error(bound_asymmetry(self.pencil.a, 0)), bound_asymmetry(self.pencil.b, 0)])

    def build_context(self, answer: NormalizedAnswer, tolerance: Tolerance) -> GeneralizedContext:
        return GeneralizedContext(self, answer, tolerance)

    @np.errstate(all="ignore")
    def normalize_answer(self, request: EigenProblem, answer: Answer, conventions: Conventions) -> NormalizedAnswer:
        normalized = super().normalize_answer(request, answer, conventions)
        if normalized.columns is None:
            return normalized
        columns = self.pencil.scale_vectors(normalized.columns)
        return replace(normalized, columns=columns.astype(complex) if self.problem.is_complex else columns)

    def compute_strict_tolerance(self, conventions: Conventions) -> Tolerance:
        return self._build_tolerance(conventions, np.zeros(2), MAX_RELATIVE_TOLERANCE)

    def compute_textbook_tolerances(self, conventions: Conventions) -> dict[str, Tolerance]:
        """The Cholesky reduction moves λ by about ε·(‖A‖ + |λ|·‖B‖)·‖B⁻¹‖."""
        if self.condition_number <= MAX_HARMLESS_CONDITION:
            return {}
        a_norm = self._scale_a_error(estimate_norm(self.pencil.a.dot, self.problem.size))
        norms = np.array([a_norm, self.condition_number * self.operator.b_range[0]])
        errors = conventions.number_format.epsilon * norms
        caps = {"imprecise": MAX_RELATIVE_TOLERANCE, "breakdown": np.inf}
        return {verdict: self._build_tolerance(conventions, errors, cap) for verdict, cap in caps.items()}

    def compute_tie_width(self, conventions: Conventions) -> float:
        *_, widest = self.compute_strict_tolerance(conventions), *self.compute_textbook_tolerances(conventions).values()
        limit = widest.limit + MAX_ERROR_RATIO * widest.per_eigenvalue * self.norm
        return float(4 * (limit + self.radii.max(initial=0)))

    def allows_refusal(self, conventions: Conventions) -> bool:
        """The Cholesky factorization of B may also break down in the declared precision."""
        is_singular = self.term_count * conventions.number_format.epsilon * self.condition_number > 1
        return is_singular or super().allows_refusal(conventions)

    def convert_to_euclidean(self, *blocks: Array) -> list[Array]:
        """The coordinates are those in a B-orthonormal basis of the blocks' span."""
        stacked, n = np.nan_to_num(np.hstack(blocks)), self.problem.size
        basis, coordinates = np.linalg.qr(stacked) if stacked.shape[1] < n else (np.eye(n), stacked)
        gram = basis.conj().T @ self.operator.b.multiply(basis)
        try:
            factor = np.linalg.cholesky(gram, upper=True)
        except np.linalg.LinAlgError:  # B is singular to rounding
            values, rotation = np.linalg.eigh(gram)
            factor = np.sqrt(np.maximum(values, 0))[:, None] * rotation.conj().T
        if not np.isfinite(coordinates := factor @ coordinates).all():
            return list(blocks)
        return np.split(coordinates, np.cumsum([block.shape[1] for block in blocks[:-1]]), axis=1)

    def _scale_a_error(self, error: float) -> float:
        return float(np.ldexp(error, 2 * (self.pencil.exponent - self.exponent)))

    @np.errstate(all="ignore")
    def _build_tolerance(self, conventions: Conventions, errors: Array, cap: float) -> Tolerance:
        """Also allow the scaled A and B to change by `errors`, by their asymmetry and by underflow."""
        base = ReferenceSolution.compute_strict_tolerance(self, conventions)
        exponents = 2 * int(self.pencil.row_exponents.max()) - np.array([2 * self.exponent, 0])
        underflow = self.term_count * np.ldexp(conventions.number_format.smallest_subnormal, exponents)
        a_error, b_error = (errors + underflow + 2 * self.asymmetry / MAX_ERROR_RATIO) / self.operator.b_range[0]
        a_error = min(a_error, cap * self.norm) if self.norm else 0
        return replace(base, absolute=base.absolute + a_error, per_eigenvalue=float(min(b_error, cap)))


def _divide_estimate(estimate: Estimate, tolerance: Array | float) -> Estimate:
    return Estimate(*(compute_error_ratio(part, tolerance) for part in estimate))
