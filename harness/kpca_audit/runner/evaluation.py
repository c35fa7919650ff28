"""From an implementation's responses on one case to its result."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from kpca_audit.diagnosis.diagnose import Observation
from kpca_audit.diagnosis.hypothesis import DiagnosisInput
from kpca_audit.problem_kinds import get_problem_spec
from kpca_audit.runner.results import Result
from kpca_audit.utils.text import format_command
from kpca_audit.verification.digits import compute_correct_digits
from kpca_audit.verification.evidence import build_evidence
from kpca_audit.verification.normalization import NormalizedAnswer
from kpca_audit.verification.reference import (
    Hint,
    InvalidProblem,
    ReferenceOutcome,
    ReferenceSolution,
    UndecidedReference,
)
from kpca_audit.verification.verdict import (
    PRECISION_LOSS_VERDICTS,
    VERDICTS_WORST_FIRST,
    Verdict,
    VerificationResult,
    verify_answer,
)
from kpca_audit.workers.responses import Response
from kpca_audit.workers.subject import Subject
from kpca_cases.conventions import Conventions
from kpca_cases.problems import Problem
from kpca_cases.suite import Case
from kpca_oracle.errors import OracleDisagreementError

NOT_REFUSED = "a problem with no answer is not refused: validate the input, and test the kernel matrix for NaN"
MODIFIED_INPUT = "the input is changed: copy it before working in place"


@dataclass(frozen=True)
class Evaluation:
    """A result, with the `answer` to compare across implementations, and the `failure` or refusal to diagnose."""

    result: Result
    answer: NormalizedAnswer | None = None
    failure: DiagnosisInput | None = None
    refused: ReferenceSolution | None = None

    def build_observation(self) -> Observation:
        result = self.result
        return Observation(
            self.failure, self.refused, result.verdict, result.detail, result.answerable, result.warnings
        )


def compute_reference(problem: Problem, *, cache: bool = True, hint: Hint | None = None) -> ReferenceOutcome:
    return get_problem_spec(problem.kind).reference_type.compute(problem, cache=cache, hint=hint)


def evaluate_responses(
    case: Case, subject: Subject, reference: ReferenceOutcome, responses: Sequence[Response]
) -> Evaluation:
    result = Result(
        case=case.id,
        implementation=subject.name,
        problem=case.problem.kind,
        verdict="undecided",
        setting=str(case.problem),
        shared=case.shared,
        answerable=not isinstance(reference, InvalidProblem),
        digest=case.digest,
    )
    evaluation = _decide_verdict(result, reference, responses, subject.conventions)
    result = evaluation.result
    if subject.must_pass and result.verdict in ("fail", *PRECISION_LOSS_VERDICTS):
        raise OracleDisagreementError(f"{subject.name} contradicts the oracle on {case.id}: {result.detail}")
    options = ["--strict"] if result.verdict in PRECISION_LOSS_VERDICTS else []
    options += ["--timeout", f"{responses[-1].timeout:g}"] if result.verdict == "timeout" else []
    replay = format_command("check", *subject.cli_arguments, *case.replay_arguments, *options)
    return replace(evaluation, result=record_call(replace(result, replay=replay), responses))


def record_call(result: Result, responses: Sequence[Response]) -> Result:
    """Set the fields that describe the call, and on which the verdict does not depend."""
    answer = responses[0].answer
    return replace(
        result,
        # The quicker request excludes one-off costs, such as a lazy import or compilation.
        seconds=min((response.seconds for response in responses if response.seconds is not None), default=None),
        notes=dict(answer.notes) if answer else {},
        warnings=list(dict.fromkeys(text for response in responses for text in response.warnings)),
        cached=bool(answer and responses[0].cached),
    )


def confirm_refusals(
    results: Sequence[Result], problems: Sequence[Problem], send_request: Callable[[Problem], Response]
) -> list[Result]:
    """Keep a pass on a problem with no answer only if an ordinary problem with the same kernel gets a finite one."""
    keys = [(problem.kind, get_problem_spec(problem.kind).get_control_key(problem)) for problem in problems]
    answered_keys = {key for key, result in zip(keys, results, strict=True) if result.ratios}
    confirmed = list(results)
    for index, (key, result, problem) in enumerate(zip(keys, results, problems, strict=True)):
        if result.verdict != "pass" or key in answered_keys:
            continue
        response = send_request(get_problem_spec(problem.kind).build_ordinary_problem(problem))
        if response.answer and response.answer.is_finite:
            answered_keys.add(key)
        else:
            verdict: Verdict = "unsupported" if response.status == "unsupported" else "error"
            detail = f"an ordinary problem gets no answer either: {response.message or 'NaN or inf'}"
            confirmed[index] = replace(result, verdict=verdict, detail=detail, stderr=response.stderr)
    return confirmed


def _decide_verdict(
    result: Result, reference: ReferenceOutcome, responses: Sequence[Response], conventions: Conventions
) -> Evaluation:
    first, last = responses[0], responses[-1]
    if first.status == "unsupported":
        return Evaluation(replace(result, verdict="unsupported", detail=first.message))
    if not isinstance(reference, ReferenceSolution):
        # Only an explicit response is a refusal: a crash, a timeout or malformed output is a fault on any problem.
        if last.status in ("exited", "timeout", "malformed"):
            return Evaluation(_record_error(result, last))
        if isinstance(reference, UndecidedReference):
            return Evaluation(replace(result, detail=reference.reason))
        return _evaluate_invalid_problem(result, reference, first, conventions)
    evaluation = _evaluate_answers(result, reference, responses, conventions) if first.answer else None
    if evaluation and (last.status in ("answered", "unsupported") or evaluation.result.verdict == "fail"):
        return evaluation
    if last.status == "refused" and reference.allows_refusal(conventions):
        return evaluation or Evaluation(replace(result, verdict="unsupported", detail=f"refused: {last.message}"))
    prefix = "with the training points as new points: " if evaluation else ""
    result = _record_error(result, replace(last, message=prefix + last.message))
    return Evaluation(result, refused=reference if first.status == "refused" else None)


def _evaluate_invalid_problem(
    result: Result, invalid: InvalidProblem, response: Response, conventions: Conventions
) -> Evaluation:
    if (answer := response.answer) is None:
        return Evaluation(replace(result, verdict="pass", detail=f"correctly refused: {invalid.reason}"))
    may_propagate = invalid.is_nonfinite and conventions.get_nonfinite_policy(response.request) == "propagate"
    if invalid.fit is None and may_propagate and not answer.is_finite:
        return Evaluation(replace(result, verdict="pass", detail=f"correctly propagated NaN or inf: {invalid.reason}"))
    if invalid.fit and (answer.new_scores is None or (may_propagate and not np.isfinite(answer.new_scores).all())):
        # Only the new points are invalid, so the fit is judged without them.
        response = replace(response, request=invalid.fit.problem, answer=replace(answer, new_scores=None))
        return _evaluate_answers(result, invalid.fit, [response], conventions)
    detail = f"answered{'' if answer.is_finite else ' with NaN or inf'}, although {invalid.reason}"
    return Evaluation(replace(result, verdict="fail", check="refusal", cause=NOT_REFUSED, detail=detail))


def _record_error(result: Result, response: Response) -> Result:
    verdict: Verdict = "timeout" if response.status == "timeout" else "error"
    return replace(result, verdict=verdict, detail=response.message, stderr=response.stderr)


def _evaluate_answers(
    result: Result, reference: ReferenceSolution, responses: Sequence[Response], conventions: Conventions
) -> Evaluation:
    """Each answer is verified separately, and the worst decides."""
    answers = [(response.request, response.answer) for response in responses if response.answer]
    verifications = [verify_answer(reference, answer, conventions, request) for request, answer in answers]
    worst, (request, answer) = min(
        zip(verifications, answers, strict=True), key=lambda pair: _rank_verification(pair[0])
    )
    measured = [verification for verification in verifications if verification.answer or verification.check]
    digits = [
        compute_correct_digits(entry.reference, entry.answer, conventions.precision) if entry.answer else 0.0
        for entry in _merge_same_fit(measured)
    ]
    result = replace(
        result,
        verdict=worst.verdict,
        check=worst.check,
        detail=worst.detail,
        digits=min((value for value in digits if value is not None), default=None),
        ratios=_merge_ratios(verifications),
    )
    if worst.answer:
        small_digits, has_negatives = worst.reference.compute_relative_accuracy(worst.answer, refine=not result.shared)
        result = replace(result, small_eigenvalue_digits=small_digits, false_negative_eigenvalues=has_negatives)
    if name := next((response.modified_input for response in responses if response.modified_input), None):
        detail = f"the call modified problem.{name}"
        return Evaluation(replace(result, verdict="fail", check="input", cause=MODIFIED_INPUT, detail=detail))
    failure = DiagnosisInput(worst.reference, request, answer, conventions) if worst.verdict == "fail" else None
    result = replace(result, evidence=build_evidence(worst, conventions))
    return Evaluation(result, _rescale_columns(verifications[0], reference), failure)


def _merge_same_fit(verifications: Sequence[VerificationResult]) -> Sequence[VerificationResult]:
    """If both requests of a case return the same fit, its digits are computed once."""
    if len(verifications) != 2 or verifications[0].reference is not verifications[1].reference:
        return verifications
    first, second = (verification.answer for verification in verifications)
    if not (
        first
        and second
        and all(np.array_equal(getattr(first, key), getattr(second, key)) for key in ("columns", "eigenvalues"))
    ):
        return verifications
    return [replace(verifications[0], answer=replace(first, training_transform=second.training_transform))]


def _rescale_columns(verification: VerificationResult, reference: ReferenceSolution) -> NormalizedAnswer | None:
    """A refined reference can have another scale than the one in which the implementations are compared."""
    answer, shift = verification.answer, verification.reference.exponent - reference.exponent
    if answer is None or answer.columns is None or reference.has_unit_columns or not shift:
        return answer
    return replace(answer, columns=np.ldexp(answer.columns, shift))


def _rank_verification(verification: VerificationResult) -> tuple[int, float]:
    ratio = verification.ratios.get(verification.check or "") or math.inf
    return VERDICTS_WORST_FIRST.index(verification.verdict), -ratio


def _merge_ratios(verifications: Sequence[VerificationResult]) -> dict[str, float | None]:
    """Return the largest ratio of each check."""
    merged: dict[str, float | None] = {}
    for verification in verifications:
        for name, ratio in verification.ratios.items():
            merged[name] = max((value for value in (merged.get(name), ratio) if value is not None), default=None)
    return merged
