"""From a problem and its answer to a Verification."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kpca_audit.commands.verify.result import Verification
from kpca_audit.utils.text import format_count
from kpca_audit.verification.evidence import build_evidence
from kpca_audit.verification.linalg import compute_column_norms
from kpca_audit.verification.matching import match_eigenvalues
from kpca_audit.verification.reference import (
    EPSILON,
    MAX_SMALL_SIZE,
    InvalidProblem,
    ReferenceSolution,
    UndecidedReference,
)
from kpca_audit.verification.verdict import (
    Verdict,
    VerificationResult,
    is_conclusive,
    is_failure,
    verify_answer,
)
from kpca_cases.conventions import Conventions
from kpca_cases.errors import InputError
from kpca_cases.problems import Answer, Array, Problem

MAX_SKIPPED_COUNT = 8  # a partial spectrum is extended by this many eigenvalues, to find the index of a later one


@np.errstate(all="ignore")
def verify_problem(
    reference_type: type[ReferenceSolution], problem: Problem, answer: Answer, conventions: Conventions, strict: bool
) -> Verification:
    """The shapes of `answer` must be valid. Nothing is read from or written to the cache."""
    hint = answer if answer.is_finite else Answer()
    reference = reference_type.compute(problem, cache=False, hint=(hint, conventions))
    count = problem.components if answer.eigenvalues is None else len(answer.eigenvalues)
    fields: dict[str, Any] = {"precision": conventions.precision, "setting": str(problem)}
    if not isinstance(reference, ReferenceSolution):
        if reference.is_input_error:
            raise InputError(reference.reason)
        verdict, detail = _judge_without_reference(reference, answer, conventions)
        bounds, indices = np.full(count, np.inf), np.arange(count)
        return Verification(
            passed=verdict == "pass", verdict=verdict, detail=detail, error_bounds=bounds, indices=indices, **fields
        )
    result = verify_answer(reference, answer, conventions)
    indices, bounds = np.arange(count), np.full(count, np.inf)
    if result.answer and not result.reference.count_failure:
        indices, bounds = _bound_errors(result, answer, conventions)
    notes = []
    if (
        answer.eigenvalues is not None
        and result.verdict == "pass"
        and (unresolved_count := np.count_nonzero(bounds > 0.1 * np.abs(answer.eigenvalues)))
    ):
        eigenvalues = format_count(int(unresolved_count), "eigenvalue")
        notes.append(f"No digit is proved in {eigenvalues} near zero: the tolerance is relative to the largest one.")
    return Verification(
        passed=is_conclusive(result.verdict) and not is_failure(result.verdict, shared=False, strict=strict),
        verdict=result.verdict,
        error_bounds=bounds,
        indices=indices,
        ratios=result.ratios,
        detail=result.detail,
        evidence=build_evidence(result, conventions),
        notes=notes,
        find_cause=(lambda: None)
        if result.verdict == "pass"
        else partial(_find_cause, result, answer, conventions, indices),
        **fields,
    )


def _judge_without_reference(
    outcome: InvalidProblem | UndecidedReference, answer: Answer, conventions: Conventions
) -> tuple[Verdict, str]:
    """NaN proves nothing about the caller's problem, so it passes only if propagation is declared."""
    if isinstance(outcome, UndecidedReference):
        return "undecided", outcome.reason
    if answer.is_finite or conventions.nonfinite == "refuse":
        return "fail", f"the problem has no answer and must be refused: {outcome.reason}"
    is_propagated = conventions.nonfinite == "propagate" and outcome.fit is None
    return (
        "pass" if is_propagated else "undecided",
        f"the problem has no answer, and NaN or inf is returned: {outcome.reason}",
    )


def _bound_errors(
    result: VerificationResult, answer: Answer, conventions: Conventions
) -> tuple[NDArray[np.intp], Array]:
    """Return the index of each pair and the bound on its eigenvalue's error, in the order and scale given."""
    reference, normalized = result.reference, result.answer
    assert normalized is not None
    values, count = normalized.eigenvalues, reference.problem.components
    rounding: Any = 0
    if values is None:  # the scores imply the eigenvalues
        assert normalized.columns is not None
        values = compute_column_norms(normalized.columns) ** 2
        rounding = (reference.problem.size + 4) * EPSILON * values
    elif answer.eigenvalues is not None:
        count = len(answer.eigenvalues)
    indices = np.arange(len(values)) if normalized.indices is None else normalized.indices
    if result.verdict == "fail":  # the values may be right for other indices, as when one is skipped
        limit = reference.compute_strict_tolerance(conventions).limit
        reference, indices = _find_true_indices(reference, values, normalized.columns, limit) or (reference, indices)
    bounds = add_radii(reference, values, indices, rounding, conventions.get_eigenvalue_divisor(reference.problem.size))
    # An eigensolver's pairs were sorted, and Kernel PCA's are already in the order given.
    ranks = np.arange(count)
    if normalized.indices is not None and answer.eigenvalues is not None:
        ranks = np.argsort(np.argsort(-answer.eigenvalues, kind="stable"))
    return reference.get_spectrum_indices()[indices[ranks]], bounds[ranks]


def _find_true_indices(
    reference: ReferenceSolution, values: Array, columns: Array | None, limit: float
) -> tuple[ReferenceSolution, NDArray[np.intp]] | None:
    """Return a spectrum that has each of `values` within `limit`, and their positions in it."""
    order, known, n = np.argsort(-values, kind="stable"), reference.eigenvalues, reference.problem.size
    extra_counts = [0]
    if 0 < len(known) < n and (later_count := np.sum((values < known[-1] - limit) | (values > known[0] + limit))):
        # After a single gap, `columns` and the known eigenvectors span all that is needed, so that proof is quick.
        if later_count < min(len(values), MAX_SKIPPED_COUNT):
            extra_counts.append(int(later_count))
        extra_counts.append(MAX_SKIPPED_COUNT)
    spectrum = reference
    for count in (min(len(known) + extra_count, n) for extra_count in extra_counts):
        if count > len(spectrum.eigenvalues):
            extended = reference.extend_spectrum(count, columns)
            if (
                not isinstance(extended, ReferenceSolution)
                or extended.exponent != reference.exponent
                or extended.count_failure
            ):
                return None
            spectrum = extended
        positions = match_eigenvalues(values[order], spectrum.eigenvalues, limit)[np.argsort(order)]
        if (np.abs(values - spectrum.eigenvalues[positions]) <= limit).all():
            return spectrum, positions
    return None


def add_radii(
    reference: ReferenceSolution, values: Array, selection: Any, rounding: Any = 0, divisor: float = 1
) -> Array:
    """Bound the distance from scaled `values` to the selected exact eigenvalues, in the caller's scale."""
    expected = reference.eigenvalues[selection]
    errors = np.abs(values - expected) + reference.radii[selection] + 2 * EPSILON * np.abs(expected) + rounding
    bounds = np.ldexp(errors / divisor * (1 + 8 * EPSILON), 2 * reference.exponent)
    return np.asarray(np.where(np.isnan(bounds), np.inf, bounds + np.finfo(float).smallest_subnormal * (errors > 0)))


def _find_cause(
    result: VerificationResult, answer: Answer, conventions: Conventions, indices: NDArray[np.intp]
) -> str | None:
    from kpca_audit.diagnosis.diagnose import MAX_COMPLETED_SIZE, Diagnosis, Observation
    from kpca_audit.diagnosis.hypothesis import DiagnosisInput
    from kpca_audit.diagnosis.selection_hypotheses import describe_interior_selection, describe_other_selection
    from kpca_audit.presentation.findings import PRECISION_LOSS_REASONS
    from kpca_audit.problem_kinds import get_problem_spec

    if result.verdict != "fail":
        return PRECISION_LOSS_REASONS.get(result.verdict)
    reference, problem = result.reference, result.reference.problem
    failure = DiagnosisInput(reference, problem, answer, conventions)
    has_gap = len(indices) and np.ptp(indices) >= len(indices) and problem.selection.which != "magnitude"
    if has_gap and len(reference.eigenvalues) < problem.size:  # the hypotheses would need the whole spectrum
        is_simple = problem.selection.is_default and np.all(-np.diff(reference.eigenvalues) > failure.tolerance.limit)
        if problem.size > (MAX_SMALL_SIZE if is_simple else MAX_COMPLETED_SIZE):
            return _describe_skipped_eigenvalue(result, indices)
    if problem.has_selection and (cause := describe_other_selection(failure)):
        return cause
    if cause := Diagnosis(get_problem_spec(problem.kind), {0: Observation(failure)}).find_causes().get(0):
        return cause
    causes = [
        _describe_skipped_eigenvalue(result, indices),
        describe_interior_selection(failure) if problem.has_selection else None,
    ]
    return "; ".join(filter(None, causes)) or None


def _describe_skipped_eigenvalue(result: VerificationResult, indices: NDArray[np.intp]) -> str | None:
    reference = result.reference
    spectrum_indices = reference.get_spectrum_indices()
    skipped = [position for position in reference.requested_positions if spectrum_indices[position] not in indices]
    if result.answer is None or not skipped:
        return None
    value, index = np.ldexp(reference.eigenvalues[skipped[0]], 2 * reference.exponent), spectrum_indices[skipped[0]]
    return f"an eigenvalue is skipped: {value:.6g}, at index {index} of the descending spectrum, is not returned"
