"""The verdict rule for Kernel PCA. Symbols are those of docs/verdict-rule.md."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from kpca_audit.verification.digits import compute_column_error
from kpca_audit.verification.evidence import compare_worst_entries, find_nearest_eigenvector
from kpca_audit.verification.linalg import compute_column_norms
from kpca_audit.verification.normalization import NormalizedAnswer, ShapeError, pad_columns, require_eigenvalues
from kpca_audit.verification.reference import (
    EIGENVALUE_ERROR,
    EPSILON,
    Check,
    CheckContext,
    Comparison,
    InvalidProblem,
    ReferenceSolution,
    UndecidedReference,
)
from kpca_audit.verification.textbook_rounding import TextbookModel
from kpca_audit.verification.tolerances import (
    MAX_ERROR_RATIO,
    MAX_MAGNITUDE,
    MAX_RELATIVE_TOLERANCE,
    Tolerance,
    compute_error_ratio,
)
from kpca_cases.conventions import Conventions
from kpca_cases.problems import Answer, Array, KernelPCAProblem
from kpca_oracle.methods import list_kernel_methods
from kpca_oracle.products import bound_product_error, compute_gram_matrix, multiply_accurately
from kpca_oracle.proved import Method
from kpca_oracle.validation import validate_kpca_problem

ASYMMETRY_FACTOR = 3  # one for reading a triangle, and two for taking the column means of K as its row means


@dataclass(frozen=True)
class KernelPCAContext(CheckContext):
    reference: "KernelPCAReference"

    @cached_property
    def nonzero_mask(self) -> NDArray[np.bool_]:
        return np.asarray(self.answer.expected > self.tolerance.limit)

    @cached_property
    def leakage(self) -> Array:
        """ℓᵢ, the part of each column along much larger components. Scores computed by projection have some."""
        vectors = self.reference.eigenvectors
        values = self.reference.eigenvalues[: vectors.shape[1]]
        is_larger = np.abs(values)[:, None] > 2 * np.maximum(self.answer.expected, self.tolerance.limit)
        return vectors @ np.where(is_larger, vectors.T @ self.columns, 0)

    @cached_property
    def scores(self) -> Array:
        """yᵢ, the rest of each column."""
        return self.columns - self.leakage

    @cached_property
    def expected_new_scores(self) -> Array:
        """k̃ᵀyᵢ/λᵢ, the projections of the new points on the answer's own axes."""
        coefficients = self.scores / np.where(self.nonzero_mask, self.answer.expected, np.inf)
        return multiply_accurately(self.reference.new_rows, coefficients)

    @cached_property
    def new_score_tolerances(self) -> Array:
        """The tolerance of each new score. That of a null component is the point's norm, if the kernel defines one."""
        reference, u = self.reference, self.tolerance.absolute
        values = np.where(self.nonzero_mask, self.answer.expected, 1)
        norms = np.maximum(compute_column_norms(reference.new_rows.T), 1)[:, None]
        # The eigenvalues after the k-th count as 0, so that a partial spectrum gives the same tolerance.
        rows, basis = reference.new_rows / norms, reference.eigenvectors[:, : len(values)]
        coefficients = rows @ basis
        coefficients = np.column_stack([coefficients, compute_column_norms((rows - coefficients @ basis.T).T)])
        weights = (u / (np.append(np.abs(reference.eigenvalues[: basis.shape[1]]), 0)[:, None] + values)) ** 2
        sensitivity = norms * np.sqrt(coefficients**2 @ weights)
        nonzero = (u + self.tolerance.new_points[:, None] + sensitivity) / np.sqrt(values)
        null = np.where(np.isnan(reference.new_lengths), np.inf, np.hypot(reference.new_lengths, np.sqrt(u)))
        return np.where(self.nonzero_mask, nonzero, null[:, None])

    @property
    def leak_tolerances(self) -> Array:
        u = self.tolerance.absolute
        return np.asarray(u / np.sqrt(np.maximum(self.answer.expected, u)))

    @property
    def route_tolerances(self) -> Array:
        u = self.tolerance.absolute
        return np.asarray(u / np.sqrt(np.where(self.nonzero_mask, self.answer.expected, u)))

    def unscale_score(self, value: float) -> float:
        return float(np.ldexp(value, self.reference.exponent))

    def compute_ratio_limits(self) -> tuple[Any, Any]:
        """Leakage along a large negative eigenvalue is allowed, but a partial spectrum cannot identify it."""
        pass_limit, fail_limit = super().compute_ratio_limits()
        may_hide_leakage = -self.reference.lower_bound > 2 * max(self.answer.expected[-1], self.tolerance.limit)
        return pass_limit, np.inf if may_hide_leakage else fail_limit

    def bound_reference_error(self) -> Any:
        """An eigenvalue's error changes a new score by at most twice as many tolerances."""
        reference, margin = self.reference, 2 * super().bound_reference_error()
        if self.answer.new_scores is None:
            return margin
        rounding = (2 * EPSILON + bound_product_error(reference.problem.size)) * compute_column_norms(
            reference.new_rows.T
        )
        return margin + np.max(
            (reference.new_row_errors + rounding) / (self.tolerance.absolute + self.tolerance.new_points)
        )

    def compute_relative_errors(self) -> list[float]:
        reference, answer, values = self.reference, self.answer, self.reference.requested_eigenvalues
        # A null component has no digits of its own: noise of size ε in its eigenvalue is √ε in its scores.
        mask = values > self.tolerance.limit
        errors = [compute_column_error(self, self.columns[:, mask], values[mask])]
        if answer.eigenvalues is not None:
            reported, unclamped = answer.eigenvalues[: len(values)], reference.eigenvalues[: len(values)]
            errors.append(np.minimum(np.abs(reported - values), np.abs(reported - unclamped)).max() / reference.norm)
        if answer.training_transform is not None:
            excess = compute_column_norms(answer.training_transform - self.columns)
            excess -= self.tolerance.epsilon * reference.norm / np.sqrt(values)
            errors.append(excess.max(where=mask, initial=0) / reference.column_scale)
        if answer.new_scores is not None:
            excess = np.abs(answer.new_scores - self.expected_new_scores) - self.new_score_tolerances
            scales = np.maximum(compute_column_norms(self.expected_new_scores.T), reference.column_scale)[:, None]
            errors.append((excess / scales).max(where=self.nonzero_mask, initial=0))
            is_wrong = np.abs(answer.new_scores) > MAX_ERROR_RATIO * self.new_score_tolerances
            errors.append((np.abs(answer.new_scores) / scales).max(where=is_wrong & ~self.nonzero_mask, initial=0))
        # A null component counts once it exceeds its limit, since its entries are then shown as evidence.
        for name, check in (("columns", "gram"), ("columns", "leak"), ("training_transform", "routes")):
            if (ratios := self.ratios[check]) is not None:
                norms = compute_column_norms(self.get_output(name)) / reference.column_scale
                errors.append(norms.max(where=~mask & (ratios > MAX_ERROR_RATIO), initial=0))
        return errors

    def compare_column(self, index: int) -> list[Comparison]:
        reference, column = self.reference, self.columns[:, index]
        expected = find_nearest_eigenvector(reference, index, column) * np.sqrt(reference.requested_eigenvalues[index])
        return compare_worst_entries(f"component {index + 1}, point", expected, column, reference.exponent)


def compute_eigenvalue_ratios(context: KernelPCAContext) -> Array:
    reported, expected = context.get_output("eigenvalues"), context.answer.expected
    unclamped = context.reference.eigenvalues[: len(reported)]
    clamped = np.concatenate([expected, np.maximum(unclamped[len(expected) :], 0)])
    errors = np.minimum(np.abs(reported - unclamped), np.abs(reported - clamped))
    return compute_error_ratio(errors, context.tolerance.absolute)


def compute_gram_ratios(context: KernelPCAContext) -> Array:
    errors = np.abs(compute_gram_matrix(context.scores) - np.diag(context.answer.expected))
    return compute_error_ratio(np.triu(errors).max(axis=0), context.tolerance.absolute)


def compute_leak_ratios(context: KernelPCAContext) -> Array:
    return compute_error_ratio(compute_column_norms(context.leakage), context.leak_tolerances)


def compute_residual_ratios(context: KernelPCAContext) -> Array:
    vectors = context.scores / np.sqrt(np.where(context.nonzero_mask, context.answer.expected, np.inf))
    residuals = context.reference.operator.multiply(vectors) - vectors * context.answer.expected
    return compute_error_ratio(compute_column_norms(residuals), context.tolerance.absolute)


def compute_route_ratios(context: KernelPCAContext) -> Array:
    distances = compute_column_norms(context.columns - context.get_output("training_transform"))
    return compute_error_ratio(distances, context.route_tolerances)


def compute_new_point_ratios(context: KernelPCAContext) -> Array:
    errors = np.abs(context.expected_new_scores - context.get_output("new_scores"))
    return np.asarray(compute_error_ratio(errors, context.new_score_tolerances).max(axis=0))


def compute_new_point_unit(context: KernelPCAContext, index: int) -> float:
    tolerances = context.new_score_tolerances[:, index]
    errors = np.abs(context.expected_new_scores - context.get_output("new_scores"))[:, index]
    return context.unscale_score(tolerances[np.argmax(compute_error_ratio(errors, tolerances))])


def compare_training_transform(context: KernelPCAContext, index: int) -> list[Comparison]:
    label, actual = (
        f"component {index + 1}, transform of training point",
        context.get_output("training_transform")[:, index],
    )
    return compare_worst_entries(label, context.columns[:, index], actual, context.reference.exponent)


def compare_new_scores(context: KernelPCAContext, index: int) -> list[Comparison]:
    label, actual = f"component {index + 1}, new point", context.get_output("new_scores")[:, index]
    return compare_worst_entries(label, context.expected_new_scores[:, index], actual, context.reference.exponent)


@dataclass(frozen=True, eq=False, kw_only=True)
class KernelPCAReference(ReferenceSolution):
    """The operator is Kc."""

    checks: ClassVar[list[Check]] = [
        Check(
            "eigenvalues",
            EIGENVALUE_ERROR,
            ("eigenvalues",),
            compute_eigenvalue_ratios,
            compute_unit=CheckContext.get_eigenvalue_unit,
        ),
        Check(
            "gram",
            "the error in the sums of products of the scores",
            (),
            compute_gram_ratios,
            compute_unit=CheckContext.get_eigenvalue_unit,
        ),
        Check(
            "leak",
            "the part of the scores along larger components",
            (),
            compute_leak_ratios,
            compute_unit=lambda context, index: context.unscale_score(context.leak_tolerances[index]),
        ),
        Check(
            "residual",
            "the residual ‖Kv − λv‖ for the centred kernel matrix",
            (),
            compute_residual_ratios,
            compute_unit=CheckContext.get_eigenvalue_unit,
        ),
        Check(
            "routes",
            "the distance from the transform of the training points to their scores",
            ("training_transform",),
            compute_route_ratios,
            compare_training_transform,
            lambda context, index: context.unscale_score(context.route_tolerances[index]),
        ),
        Check(
            "new points",
            "the error of a new point's score",
            ("new_scores",),
            compute_new_point_ratios,
            compare_new_scores,
            compute_new_point_unit,
        ),
    ]
    has_unit_columns = False
    problem: KernelPCAProblem
    # Shared with the copies that `replace` makes, as each hypothesis does for another spectrum of the same problem.
    textbook_models: dict[tuple[KernelPCAProblem, int], TextbookModel] = field(default_factory=dict)

    @classmethod
    def compute(cls, problem: KernelPCAProblem, **options: Any) -> Self | InvalidProblem | UndecidedReference:
        outcome = super().compute(problem, **options)
        if not isinstance(outcome, InvalidProblem) or not len(problem.new_points):
            return outcome
        fit = cls.compute(replace(problem, new_points=problem.points[:0]), **options)
        has_same_width = problem.new_points.shape[1] == problem.points.shape[1]
        return InvalidProblem(outcome.reason, fit if isinstance(fit, ReferenceSolution) else None, has_same_width)

    @classmethod
    def list_binary64_methods(cls, problem: KernelPCAProblem, answer: Answer, accuracy: float) -> Iterable[Method]:
        return list_kernel_methods(validate_kpca_problem(problem), accuracy, answer.scores)

    @cached_property
    def requested_eigenvalues(self) -> Array:
        return np.maximum(self.eigenvalues[: self.problem.components], 0)

    @cached_property
    def new_point_scales(self) -> Array:
        """τ for each new point: ‖k̃‖, or √(k̃zz·‖Kc‖) where that is defined and larger."""
        return np.fmax(compute_column_norms(self.new_rows.T), self.new_lengths * math.sqrt(self.norm))

    @cached_property
    def asymmetry(self) -> float:
        """‖K − Kᵀ‖_F / 2, which only a precomputed kernel has."""
        problem = self.problem
        return float(self.scale_eigenvalue(problem.skew_part.frobenius_norm)) if problem.kernel.is_precomputed else 0.0

    @property
    def textbook(self) -> TextbookModel:
        if (key := (self.problem, self.exponent)) not in self.textbook_models:
            self.textbook_models[key] = TextbookModel(*key)
        return self.textbook_models[key]

    @property
    def term_count(self) -> int:
        return int(max(self.problem.points.shape))

    def build_context(self, answer: NormalizedAnswer, tolerance: Tolerance) -> KernelPCAContext:
        return KernelPCAContext(self, answer, tolerance)

    def compute_strict_tolerance(self, conventions: Conventions) -> Tolerance:
        tolerance = super().compute_strict_tolerance(conventions)
        absolute = tolerance.absolute + ASYMMETRY_FACTOR * self.asymmetry / MAX_ERROR_RATIO
        return replace(tolerance, absolute=absolute, new_points=tolerance.relative * self.new_point_scales)

    def compute_textbook_tolerances(self, conventions: Conventions) -> dict[str, Tolerance]:
        """The textbook method rounds K before centring it. Its error on this problem is added to the tolerance."""
        strict = self.compute_strict_tolerance(conventions)
        uncapped, new_points = self.textbook.estimate_tolerances(conventions.number_format)
        capped = min(uncapped, MAX_RELATIVE_TOLERANCE * self.norm) if self.norm > 0 else uncapped
        underflow = strict.absolute - min(strict.relative, MAX_RELATIVE_TOLERANCE) * self.norm
        new_points = np.maximum(new_points, strict.new_points)
        return {
            verdict: replace(strict, absolute=max(absolute + underflow, strict.absolute), new_points=new_points)
            for verdict, absolute in (("imprecise", capped), ("breakdown", uncapped))
        }

    def allows_refusal(self, conventions: Conventions) -> bool:
        """An indefinite Kc, k ≥ n, k above the largest possible rank, γ ≤ 0, or overflow in the row sums of K."""
        problem, kernel = self.problem, self.problem.kernel
        noise = 4 * self.compute_strict_tolerance(Conventions()).absolute
        if (
            (not kernel.semidefinite and min(self.eigenvalues[-1], self.smallest_estimate) < -noise)
            or problem.components > min(problem.size - 1, kernel.compute_max_rank(problem.points.shape[1]))
            or kernel.parameters.get("gamma", 1) <= 0
        ):
            return True
        max_sum = min(self.scale_eigenvalue(conventions.number_format.max_value), MAX_MAGNITUDE)
        return bool(self.textbook.compute_max_row_sum() >= max_sum)

    @np.errstate(all="ignore")
    def normalize_answer(self, request: KernelPCAProblem, answer: Answer, conventions: Conventions) -> NormalizedAnswer:
        self.require_enough_eigenvalues(answer.eigenvalues)
        n, k, expected = request.size, request.components, self.requested_eigenvalues
        tolerance = self.compute_strict_tolerance(conventions)
        score_factor = {
            "sqrt-lambda": np.ldexp(1.0, -self.exponent),
            "sqrt-n-lambda": np.ldexp(1 / np.sqrt(n), -self.exponent),
            "unit": np.sqrt(np.maximum(expected, tolerance.absolute)),
        }[conventions.scores]
        scores = pad_columns(answer.scores, "scores", n, k) * score_factor
        transform = eigenvalues = None
        if answer.new_scores is not None and len(answer.new_scores) + len(request.new_points):
            if not answer.new_scores.size and scores.any():
                raise ShapeError("new_scores is empty; omit it if there is no transform")
            transform = pad_columns(answer.new_scores, "new_scores", len(request.new_points), k) * score_factor
        if answer.eigenvalues is not None:
            reported = require_eigenvalues(answer.eigenvalues, n)
            divisor = conventions.get_eigenvalue_divisor(n)
            padded = np.concatenate([reported, np.zeros(max(k - len(reported), 0))])
            eigenvalues = np.ldexp(padded, -2 * self.exponent) * divisor
        if conventions.cutoff:
            is_below_cutoff = expected < conventions.cutoff * expected[0] + tolerance.limit
            expected = np.where(is_below_cutoff & ~scores.any(axis=0), 0, expected)
        return NormalizedAnswer(
            expected,
            eigenvalues,
            scores,
            training_transform=transform if np.array_equal(request.new_points, request.points) else None,
            new_scores=transform if np.array_equal(request.new_points, self.problem.new_points) else None,
        )
