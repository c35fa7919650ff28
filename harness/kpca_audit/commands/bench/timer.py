"""Times one implementation on one problem or stack, and verifies its answers."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from kpca_audit.commands.bench.contention import compute_contention, read_scheduler_times
from kpca_audit.commands.bench.measurement import Measurement
from kpca_audit.commands.bench.pool import Participant
from kpca_audit.commands.bench.regimes import Regime
from kpca_audit.runner.evaluation import evaluate_responses
from kpca_audit.runner.results import Result
from kpca_audit.verification.reference import ReferenceOutcome
from kpca_audit.verification.verdict import VERDICTS_WORST_FIRST
from kpca_audit.workers.memory import read_peak_memory, reset_peak_memory
from kpca_audit.workers.responses import Response
from kpca_cases.problems import Answer
from kpca_cases.suite import Case


class CallTimer:
    """With `is_warm`, the implementation has already answered a smaller problem."""

    measurement: Measurement

    def __init__(self, participant: Participant, regime: Regime, *, is_warm: bool, is_default_set: bool) -> None:
        self.participant, self.subject, self.regime = participant, participant.subject, regime
        self.precision = self.subject.conventions.precision
        self.is_warm, self.is_default_set, self.is_finished = is_warm, is_default_set, False
        self._verified_answers: dict[int, Answer | None] = {}

    @property
    def response(self) -> Response:
        """The latest one. Those of a stack all have the same times."""
        return self._responses[0]

    def run_warm_up(self, problems: Sequence[Any]) -> None:
        """This call also measures peak memory: that of a command's whole process, or what a Python call adds."""
        self._problems, pid = problems, self.participant.select_client().start_process().pid
        measures_process = self.subject.command and reset_peak_memory(pid)
        self._send_request(measure_memory=True)
        self._peak_bytes = read_peak_memory(pid) if measures_process else self.response.peak_bytes

    def start_measurement(self, case: Case, references: dict[int, ReferenceOutcome]) -> Measurement:
        """Verify the warm-up. `references` are those of the problems that are judged, by index."""
        self._case, self._references = case, references
        result = min(self._verify_responses(), key=_rank_result)
        self.is_finished = self.response.answer is None or result.cached
        self.measurement = Measurement(
            self.regime.name,
            case.problem.size,
            self.subject,
            self.participant.client.threads,
            result,
            is_external=not (self.subject.built_in or self.is_default_set),
            peak_bytes=self._peak_bytes,
        )
        self._update_best_seconds()
        return self.measurement

    def run_round(self) -> None:
        self._send_request()
        self.measurement.result = min([self.measurement.result, *self._verify_responses()], key=_rank_result)
        self.is_finished = self.response.answer is None or self.response.cached
        self.record_times()

    def record_times(self) -> None:
        if self.response.seconds is not None:
            self.measurement.times.append(self.response.seconds)
            self.measurement.contentions.append(self._contention)
            self._update_best_seconds()
        if self.response.transfer_seconds is not None:
            self.measurement.transfer_times.append(self.response.transfer_seconds)

    def _update_best_seconds(self) -> None:
        if self.response.seconds is not None:
            seconds = self.response.seconds * (1 - self._contention)
            self.measurement.best_seconds = min(self.measurement.best_seconds, seconds)

    def _send_request(self, *, measure_memory: bool = False) -> None:
        client = self.participant.select_client()
        before = read_scheduler_times(pid := client.start_process().pid)
        if self.regime.build_stack:
            self._responses = client.send_stack(self._problems, measure_memory=measure_memory)
        else:
            self._responses = [client.send_request(self._problems[0], measure_memory=measure_memory)]
        self._contention = compute_contention(before, read_scheduler_times(pid), self.response.seconds or 0)

    def _verify_responses(self) -> list[Result]:
        """An answer that equals the last verified one is skipped."""
        results = []
        for index, reference in self._references.items():
            response, verified = self._responses[index], self._verified_answers.get(index)
            is_repeated = response.answer and verified and response.answer.has_same_outputs(verified)
            if is_repeated and not response.modified_input:
                continue
            self._verified_answers[index] = response.answer
            if response.answer and self.is_default_set:
                response = replace(response, answer=_select_requested_pairs(response.request, response.answer))
            result = evaluate_responses(self._case, self.subject, reference, [response]).result
            results.append(result if self._case.replay_arguments else replace(result, replay=""))
        return results


def _rank_result(result: Result) -> tuple[int, float]:
    return VERDICTS_WORST_FIRST.index(result.verdict), result.digits or 0


def _select_requested_pairs(problem: Any, answer: Answer) -> Answer:
    """Judging all n pairs of an eigensolver costs several times as much as computing them."""
    values, vectors, n = answer.eigenvalues, answer.eigenvectors, problem.size
    if values is None or vectors is None or (values.shape, vectors.shape) != ((n,), (n, n)) or not answer.is_finite:
        return answer
    if (indices := problem.selection.get_fixed_range(n, problem.components)) is None:
        return answer
    selected = np.argsort(-values, kind="stable")[indices]
    return replace(answer, eigenvalues=values[selected], eigenvectors=vectors[:, selected])
