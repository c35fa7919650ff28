"""Sends an implementation larger and larger problems, until it fails or becomes too slow."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from kpca_audit.diagnosis.experiment import MEASUREMENT
from kpca_audit.runner.results import Result
from kpca_audit.workers.client import WorkerClient
from kpca_audit.workers.responses import Response
from kpca_cases.ladders import Ladder
from kpca_cases.progress import track_progress
from kpca_cases.suite import Case

MAX_TIME_EXPONENT = 3
SYMPTOM_PREFIXES = ("stage: ", "precision: ")

EvaluateCase = Callable[[Case, Sequence[Response]], Result]


@dataclass
class Climber:
    """`build_case` returns None for a size that the options exclude. The other fields record the outcome by dimension.

    Without `max_size`, the implementation's time on all ladders is held to about one timeout.
    """

    ladders: Sequence[Ladder]
    build_case: Callable[[Ladder, int], Case | None]
    max_size: int | None = None
    reached_sizes: dict[str, int] = field(default_factory=dict)
    stop_reasons: dict[str, str] = field(default_factory=dict)
    _spent_seconds: float = 0.0
    _size_causes: dict[str, str] = field(default_factory=dict)  # by case

    def climb_ladders(self, client: WorkerClient, evaluate_case: EvaluateCase) -> None:
        timed_out_sizes: dict[str, int] = {}
        for ladder in track_progress(self.ladders, "Climbing sizes", len(self.ladders)):
            times, passing_size = dict[int, float](), 0
            for size in ladder.list_sizes(self.max_size):
                if size >= timed_out_sizes.get(ladder.dimension, math.inf):
                    break
                if (seconds := _predict_seconds(times, size)) > self._get_allowed_seconds(client.timeout):
                    self._record_stop(ladder, size, f"would take about {seconds:.2g} s")
                    break
                if (case := self.build_case(ladder, size)) is None:
                    continue
                responses, times[size] = self._send_case(client, case)
                if responses[-1].status == "timeout" or responses[-1].message.startswith("MemoryError"):
                    timed_out_sizes[ladder.dimension] = size
                    self._record_stop(ladder, size, f"gave {responses[-1].message}")
                    break
                result = evaluate_case(case, responses)
                if result.fails() and passing_size:
                    cause = f"size: fails with {size:,} {ladder.dimension}; similar data passes with {passing_size:,}"
                    self._size_causes[case.id] = cause
                passing_size = size if result.verdict == "pass" else 0
                if result.fails() or result.verdict == "unsupported":
                    self._record_stop(ladder, size, "failed" if result.fails() else "were declined")
                    break
                if result.is_judged() and size > self.reached_sizes.get(ladder.dimension, 0):
                    self.reached_sizes[ladder.dimension] = size
                    self.stop_reasons.pop(ladder.dimension, None)

    def add_size_cause(self, result: Result) -> Result:
        """The previous size is an experiment too, for a failure whose search exceeded the budget."""
        cause, symptom = self._size_causes.get(result.case), result.cause
        if cause is None or not (symptom is None or symptom.startswith(SYMPTOM_PREFIXES)):
            return result
        return replace(result, cause=cause + f"{MEASUREMENT}{symptom})" * bool(symptom))

    def describe_outcome(self) -> list[str]:
        sizes = ", ".join(f"{size:,} {dimension}" for dimension, size in self.reached_sizes.items())
        stops = "; ".join(self.stop_reasons.values())
        return [f"Largest sizes that passed: {sizes}."] * bool(sizes) + [f"The size ladder stopped: {stops}."] * bool(
            stops
        )

    def _get_allowed_seconds(self, timeout: float) -> float:
        """One case may use half of the remaining budget, which leaves time for the other ladders."""
        return timeout if self.max_size else max(timeout - self._spent_seconds, 0) / 2

    def _send_case(self, client: WorkerClient, case: Case) -> tuple[list[Response], float]:
        client.start_process()
        start_time = time.perf_counter()
        responses = client.send_case(client.subject.conventions.round_problem(case.problem))
        seconds = time.perf_counter() - start_time + sum(entry.seconds or 0 for entry in responses if entry.cached)
        self._spent_seconds += seconds
        return responses, seconds / (len(responses) if self.max_size else 1)

    def _record_stop(self, ladder: Ladder, size: int, reason: str) -> None:
        if size > self.reached_sizes.get(ladder.dimension, 0):
            self.stop_reasons[ladder.dimension] = f"{size:,} {ladder.dimension} {reason}"


def _predict_seconds(times: dict[int, float], size: int) -> float:
    """Extrapolate from the last two sizes."""
    if not times:
        return 0.0
    *earlier, (last_size, last_seconds) = times.items()
    exponent = MAX_TIME_EXPONENT - 1.0
    if earlier:
        exponent = math.log(last_seconds / earlier[-1][1]) / math.log(last_size / earlier[-1][0])
    return last_seconds * math.pow(size / last_size, min(max(exponent, 1), MAX_TIME_EXPONENT))
