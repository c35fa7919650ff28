"""The interface through which answers of any problem kind are verified: a reference solution and its checks."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from kpca_audit.verification.agreement import cross_check_reference
from kpca_audit.verification.normalization import NormalizedAnswer, PartialSpectrumError
from kpca_audit.verification.tolerances import MAX_ERROR_RATIO, MAX_RELATIVE_TOLERANCE, Tolerance
from kpca_cases.conventions import Conventions
from kpca_cases.errors import InputError
from kpca_cases.limits import MAX_POINTS
from kpca_cases.problems import Answer, Array, Problem
from kpca_oracle.errors import NoSolutionError, Undecided
from kpca_oracle.operators import DenseOperator
from kpca_oracle.proved import Method, ProvedSpectrum
from kpca_oracle.reference import compute_reference_spectrum

MIN_EXPONENT = -450  # scales the smallest double to 2**-174, and keeps the rounding errors of a saturated kernel finite
MAX_SMALL_SIZE = 600
EPSILON = 2.0**-52
EIGENVALUE_ERROR = "the error of the eigenvalue"
MARGIN_FACTOR = 1.12  # an error in the norm changes the limit by at most a tenth of the margin

Hint = tuple[Answer, Conventions]  # the answer that will be verified


@dataclass(frozen=True)
class Comparison:
    """One entry of a result's `evidence`, in the scale of the user's data."""

    quantity: str
    expected: float
    got: float


@dataclass(frozen=True)
class Check:
    """A pure function from a CheckContext to an error ratio per component.

    It is skipped if one of `required_outputs`, which are fields of NormalizedAnswer, is None. `build_evidence` takes
    the context and the index of the worst component, and so does `compute_unit`, which returns the value of `quantity`
    that has the ratio 1, in the scale of the user's data.
    """

    name: str
    quantity: str  # what is measured, as a noun phrase
    required_outputs: tuple[str, ...]
    compute_ratios: Callable[[Any], Array]
    build_evidence: Callable[[Any, int], list[Comparison]] | None = None
    compute_unit: Callable[[Any, int], float] | None = None


@dataclass(frozen=True)
class InvalidProblem:
    """A problem with no answer. If only its new points are invalid, `fit` is the reference without them."""

    reason: str
    fit: "ReferenceSolution | None" = None
    is_nonfinite: bool = True  # the exact answer is NaN or overflows, as opposed to having mismatched shapes
    is_input_error: bool = False  # `verify` raises InputError, as for a B that is not positive definite


@dataclass(frozen=True)
class UndecidedReference:
    """The oracle could not certify a reference."""

    reason: str
    is_input_error: bool = False


@dataclass(frozen=True, eq=False, kw_only=True)
class ReferenceSolution(ProvedSpectrum, ABC):
    """A proved spectrum of a problem, with the rule for judging answers against it.

    Eigenvalues are divided by 4**exponent, and scores by 2**exponent, so that no check overflows. `fallbacks` are the
    methods that remain if this one's bounds cannot decide a verdict.
    """

    checks: ClassVar[list[Check]]  # in reporting order: a later check assumes that the earlier ones hold
    has_unit_columns: ClassVar[bool]  # otherwise column i has the norm √λᵢ
    problem: Problem
    fallbacks: Sequence[Method] = ()

    @classmethod
    def compute(
        cls, problem: Any, *, cache: bool = True, hint: Hint | None = None, use_balls: bool | None = False
    ) -> Self | InvalidProblem | UndecidedReference:
        """Prove a reference by the cheapest method that applies.

        A small problem goes straight to ball arithmetic, which is cached and cross-checked, unless there is a `hint`.
        If `use_balls` is True it is the only method, and if None it is not used.
        Raises OracleDisagreementError if the mpmath definition contradicts it.
        """
        try:
            problem.validate()
        except InputError as error:
            return UndecidedReference(f"the verdict rule does not cover this problem: {error}")
        return cls.prove_spectrum(problem, hint, cache=cache, use_balls=use_balls)

    @classmethod
    def prove_spectrum(
        cls, problem: Any, hint: Hint | None, *, cache: bool = False, use_balls: bool | None = None
    ) -> Self | InvalidProblem | UndecidedReference:
        """As `compute`, for a validated problem. If `use_balls` is None, as for a stack, only binary64 is used."""
        methods: list[Method] = []
        if not use_balls and (hint or problem.size > MAX_SMALL_SIZE):
            answer, conventions = hint or (Answer(), Conventions())
            accuracy = math.sqrt(problem.size) * conventions.number_format.epsilon
            try:
                methods += cls.list_binary64_methods(problem, answer, accuracy)
            except NoSolutionError as error:
                return InvalidProblem(str(error), is_input_error=isinstance(error, InputError))
        if use_balls is not None:
            methods += cls.list_ball_methods(problem, cache)
        return cls._apply_first_method(problem, methods)

    @classmethod
    def list_ball_methods(cls, problem: Any, cache: bool) -> Iterable[Method]:
        return [partial(prove_with_balls, problem, cache)] if problem.size <= MAX_POINTS else []

    @classmethod
    def list_binary64_methods(cls, problem: Any, answer: Answer, accuracy: float) -> Iterable[Method]:
        """`answer` may serve as an untrusted approximation. May raise NoSolutionError."""
        return ()

    @classmethod
    def _apply_first_method(
        cls, problem: Problem, methods: Sequence[Method]
    ) -> Self | InvalidProblem | UndecidedReference:
        reason = f"{problem.size:,} rows exceed the limit of {MAX_POINTS:,} for ball arithmetic"
        for index, method in enumerate(methods):
            try:
                with np.errstate(all="ignore"):
                    return cls(**vars(method()), problem=problem, fallbacks=methods[index + 1 :])
            except Undecided as error:
                reason = str(error)
                if isinstance(error, InputError):
                    return UndecidedReference(reason, is_input_error=True)
            except NoSolutionError as error:
                return InvalidProblem(str(error), is_input_error=isinstance(error, InputError))
        return UndecidedReference(reason)

    @cached_property
    def refined(self) -> Self | InvalidProblem | UndecidedReference:
        """The outcome of the next method."""
        return self._apply_first_method(self.problem, self.fallbacks)

    def extend_spectrum(self, count: int, columns: Array | None) -> Self | InvalidProblem | UndecidedReference:
        """Return a reference with at least `count` eigenvalues. `columns` may approximate further eigenvectors."""
        start = self.eigenvectors if columns is None else np.hstack([self.eigenvectors, columns])
        hint = Answer(scores=start, eigenvectors=start), Conventions()
        return self.compute(self.problem.copy_with(components=count), cache=False, hint=hint)

    @property
    def has_all_eigenvectors(self) -> bool:
        return bool(self.eigenvectors.shape[-1] == self.problem.size)

    @cached_property
    def matrix(self) -> Array:
        return self.operator.build_matrix()

    @cached_property
    def norm(self) -> Any:
        """The 2-norm of the matrix, or a lower estimate if the spectrum is partial. An array (..., 1) for a stack."""
        if self.eigenvalues.ndim > 1:
            return np.maximum(np.abs(self.eigenvalues[..., :1]), np.abs(self.eigenvalues[..., -1:]))
        return max(float(np.abs(self.eigenvalues).max(initial=self.norm_range[0])), abs(self.smallest_estimate))

    @cached_property
    def requested_positions(self) -> NDArray[np.intp]:
        """The positions of the selected pairs in `eigenvalues`."""
        return np.arange(self.problem.components)

    @cached_property
    def requested_eigenvalues(self) -> Array:
        return self.eigenvalues[..., self.requested_positions]

    @cached_property
    def resolution(self) -> float:
        """The distance below which the rule cannot distinguish two eigenvalues."""
        return float(self.compute_strict_tolerance(Conventions()).limit)

    @property
    def column_scale(self) -> float:
        """The norm of the first column of an exact answer."""
        return 1.0 if self.has_unit_columns else math.sqrt(self.norm)

    @property
    def term_count(self) -> int:
        """The length of the longest sum that a solver forms."""
        return self.problem.size

    def require_enough_eigenvalues(self, values: Array | None) -> None:
        if values is not None and len(self.eigenvalues) < values.size <= self.problem.size:
            raise PartialSpectrumError(
                f"{values.size:,} eigenvalues were returned, and only {len(self.eigenvalues):,} are proved"
            )

    @abstractmethod
    def normalize_answer(self, request: Any, answer: Answer, conventions: Conventions) -> NormalizedAnswer:
        """`request` is one of `problem.build_requests()`. Raises ShapeError."""

    @abstractmethod
    def build_context(self, answer: NormalizedAnswer, tolerance: Tolerance) -> "CheckContext":
        """Return the argument of `checks`."""

    def compute_strict_tolerance(self, conventions: Conventions) -> Tolerance:
        """u = min(f, 1/500)·‖A‖ + term_count·tiny, with f = √term_count·ε, or 10^−digits if that is larger."""
        number_format = conventions.number_format
        roundoff = math.sqrt(self.term_count) * number_format.epsilon
        relative = max(roundoff, 10.0**-conventions.digits if conventions.digits else 0)
        underflow = self.term_count * self.scale_eigenvalue(number_format.smallest_subnormal)
        absolute = np.maximum(min(relative, MAX_RELATIVE_TOLERANCE) * self.norm + underflow, math.ulp(0))
        return Tolerance(absolute, relative, number_format.epsilon)

    def compute_textbook_tolerances(self, conventions: Conventions) -> dict[str, Tolerance]:
        """Return wider tolerances by verdict, narrowest first, if this kind's textbook method loses digits."""
        return {}

    def allows_refusal(self, conventions: Conventions) -> bool:
        """Whether refusing this valid problem is `unsupported` instead of an `error`."""
        return bool(self.norm > self.scale_eigenvalue(conventions.number_format.max_value))

    def compute_relative_accuracy(self, answer: NormalizedAnswer, *, refine: bool) -> tuple[float | None, bool]:
        """Return a result's `small_eigenvalue_digits` and `false_negative_eigenvalues`."""
        return None, False

    def convert_to_euclidean(self, *blocks: Array) -> list[Array]:
        """Return blocks of columns in coordinates whose dot product is this kind's inner product."""
        return list(blocks)

    def scale_eigenvalue(self, value: Any) -> Any:
        """Convert to the reference's scale. The factor is applied twice, since its square may overflow."""
        factor = 2.0**-self.exponent
        return value * factor * factor

    def find_eigenvalue_clusters(self, relative_gap: float = 0, positions: Sequence[int] = ()) -> list[slice]:
        """Return the runs of indistinguishable eigenvalues that contain a nonzero column at one of `positions`.

        A gap below `relative_gap` times its eigenvalue does not end a run either. By default the requested pairs count.
        """
        values = self.eigenvalues
        ends = np.flatnonzero(-np.diff(values) > np.maximum(self.resolution, relative_gap * values[1:])) + 1
        selected = np.array(positions) if positions else self.requested_positions
        if not self.has_unit_columns:
            selected = selected[values[selected] > self.resolution]
        bounds = [0, *ends, len(values)]
        return [slice(bounds[run], bounds[run + 1]) for run in np.unique(np.searchsorted(ends, selected, "right"))]


@dataclass(frozen=True)
class CheckContext(ABC):
    """One answer, measured with one tolerance."""

    reference: ReferenceSolution
    answer: NormalizedAnswer
    tolerance: Tolerance

    @property
    def columns(self) -> Array:
        return self.get_output("columns")

    def get_output(self, name: str) -> Array:
        """Return a field of the answer that is known to be present, such as one of a check's `required_outputs`."""
        output: Array | None = getattr(self.answer, name)
        assert output is not None
        return output

    @cached_property
    @np.errstate(all="ignore")
    def ratios(self) -> dict[str, Array | None]:
        """Each check's ratios by name, or None if it is skipped."""
        return {
            check.name: check.compute_ratios(self)
            if all(getattr(self.answer, name) is not None for name in check.required_outputs)
            else None
            for check in self.reference.checks
        }

    def compute_max_ratio(self) -> float:
        return max(float(ratios.max()) for ratios in self.ratios.values() if ratios is not None)

    def compute_ratio_limits(self) -> tuple[Any, Any]:
        """Return the computed ratios below and above which the exact ratio is proved within and beyond the limit."""
        reference, n = self.reference, self.reference.problem.size
        relative_roundoff = 4 * EPSILON + 2 * reference.operator.gram_error
        product_error = np.asarray(reference.operator.product_error)
        error = relative_roundoff * reference.norm + (product_error[..., None] if product_error.ndim else product_error)
        # The orthogonality check does not scale with the norm.
        margin = np.maximum(
            error / self.tolerance.absolute, relative_roundoff / (math.sqrt(n) * self.tolerance.epsilon)
        )
        margin = MARGIN_FACTOR * (margin + self.bound_reference_error())
        # An eigenvalue outside a partial spectrum may make the norm, and so the tolerance, larger.
        norm_bound = max(-reference.lower_bound, reference.norm_range[1])
        norm_ratio = np.divide(norm_bound, reference.norm) if norm_bound else 1
        return MAX_ERROR_RATIO - margin, (MAX_ERROR_RATIO + margin) * max(norm_ratio, 1)

    def get_eigenvalue_unit(self, index: int) -> float:
        """Return the tolerance of an eigenvalue in the scale of the user's data."""
        tolerance, modulus = self.tolerance, np.abs(self.answer.expected[index : index + 1]).sum()
        return float(np.ldexp(tolerance.absolute + tolerance.per_eigenvalue * modulus, 2 * self.reference.exponent))

    def bound_reference_error(self) -> Any:
        """Bound the change of any ratio that the errors of the reference's values can cause."""
        radii = self.reference.radii
        return radii.max(axis=-1, keepdims=radii.ndim > 1, initial=0) / self.tolerance.absolute

    @abstractmethod
    def compute_relative_errors(self) -> list[float]:
        """Return each output's distance to the nearest exact answer, relative to the first component."""

    @abstractmethod
    def compare_column(self, index: int) -> list[Comparison]:
        """Return the evidence for a check that has no `build_evidence`."""


ReferenceOutcome = ReferenceSolution | InvalidProblem | UndecidedReference


def prove_with_balls(problem: Problem, cache: bool) -> ProvedSpectrum:
    spectrum = compute_reference_spectrum(problem, cache=cache)
    cross_check_reference(problem, spectrum, cache=cache)
    shift = min(spectrum.exponent - MIN_EXPONENT, 0)
    radius, new_rows = math.ldexp(spectrum.radius, 2 * shift), np.ldexp(spectrum.new_rows, 2 * shift)
    return ProvedSpectrum(
        spectrum.exponent - shift,
        DenseOperator(np.ldexp(spectrum.matrix, 2 * shift) if shift else spectrum.matrix, radius),
        np.ldexp(spectrum.eigenvalues, 2 * shift),
        spectrum.eigenvectors,
        np.full(problem.size, radius),
        new_rows=new_rows,
        new_row_errors=np.ldexp(spectrum.bound_new_row_errors(), 2 * shift),
        new_lengths=np.ldexp(spectrum.new_lengths, shift),
    )
