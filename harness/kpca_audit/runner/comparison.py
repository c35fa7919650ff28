"""Evaluates the responses of several implementations to one case, and compares their answers."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from kpca_audit.runner.evaluation import Evaluation, compute_reference, evaluate_responses, record_call
from kpca_audit.runner.results import Result
from kpca_audit.utils.machine import compute_installation_key
from kpca_audit.verification.digits import compute_distance
from kpca_audit.verification.reference import ReferenceSolution
from kpca_audit.workers.responses import Response
from kpca_audit.workers.subject import Subject
from kpca_cases.cache import CacheEntry
from kpca_cases.ladders import LADDER_FLAG
from kpca_cases.problems import Answer
from kpca_cases.suite import Case

Row = dict[int, Evaluation]  # by subject index
Responses = Mapping[int, Sequence[Response]]  # likewise


@dataclass(frozen=True)
class Difference:
    """One entry of `differences` in report.json: the distance between two answers, relative to the first component."""

    case: str
    first: str
    second: str
    distance: float


def compare_responses(case: Case, subjects: Sequence[Subject], responses: Responses) -> tuple[Row, list[Difference]]:
    """The results of a shared case are reused if every request and response is the same, bit for bit.

    Failures and undecided results are always evaluated again, since a diagnosis needs their reference.
    """
    if not case.shared:
        return _evaluate_row(case, subjects, responses)
    selected = {index: subjects[index] for index in responses}
    slot = case.id, case.problem.kind, [(entry.name, entry.cli_arguments) for entry in selected.values()]
    entry = CacheEntry(
        compute_installation_key(),
        case,
        {index: replace(subject, target=None) for index, subject in selected.items()},
        [[response.content for response in group] for group in responses.values()],
        slot=slot,
    )
    if (stored := entry.load_value(tuple[dict[int, Result], list[Difference]])) is None:
        row, differences = _evaluate_row(case, subjects, responses)
        results = {index: evaluation.result for index, evaluation in row.items()}
        reusable = {index: result for index, result in results.items() if _is_reusable(result)}
        entry.store_value(({index: replace(result, notes={}) for index, result in reusable.items()}, differences))
        return row, differences
    results, differences = stored
    row, _ = _evaluate_row(case, subjects, {index: group for index, group in responses.items() if index not in results})
    row |= {index: Evaluation(record_call(result, responses[index])) for index, result in results.items()}
    return dict(sorted(row.items())), differences


def _is_reusable(result: Result) -> bool:
    return result.verdict != "undecided" and not result.fails()


def _evaluate_row(case: Case, subjects: Sequence[Subject], responses: Responses) -> tuple[Row, list[Difference]]:
    """Subjects of the same precision share a reference."""
    row: Row = {}
    differences: list[Difference] = []
    precisions = {index: subjects[index].conventions.precision for index in responses}
    for precision in dict.fromkeys(precisions.values()):
        indices = [index for index in precisions if precisions[index] == precision]
        conventions, answer = subjects[indices[0]].conventions, responses[indices[0]][0].answer
        # A ladder's problems are well conditioned, so binary64 decides them.
        hint = (answer if answer and answer.is_finite else Answer(), conventions) if LADDER_FLAG in case.flags else None
        reference = compute_reference(conventions.round_problem(case.problem), hint=hint)
        row |= {index: evaluate_responses(case, subjects[index], reference, responses[index]) for index in indices}
        if isinstance(reference, ReferenceSolution):
            differences += _compute_differences([row[index] for index in indices], reference)
    return {index: replace(row[index], answer=None) for index in sorted(row)}, differences


def _compute_differences(row: Sequence[Evaluation], reference: ReferenceSolution) -> Iterator[Difference]:
    for first, second in itertools.combinations([entry for entry in row if entry.answer], 2):
        assert first.answer
        assert second.answer
        if (distance := compute_distance(reference, first.answer, second.answer)) is not None:
            yield Difference(first.result.case, first.result.implementation, second.result.implementation, distance)
