"""Sends further problems to an implementation and judges its answers, within a budget."""

import hashlib
import math
import pickle
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

from kpca_audit.diagnosis.hypothesis import DiagnosisInput
from kpca_audit.utils.machine import compute_installation_key
from kpca_audit.verification.reference import ReferenceSolution
from kpca_audit.verification.tolerances import MAX_ERROR_RATIO
from kpca_audit.verification.verdict import verify_answer
from kpca_audit.workers.client import WorkerClient
from kpca_audit.workers.responses import Response
from kpca_cases.cache import CacheEntry
from kpca_cases.conventions import Conventions
from kpca_cases.errors import InputError
from kpca_cases.problems import Answer, Problem
from kpca_cases.storage import get_entries, is_matrix, is_sparse

MAX_BALL_SIZE = 16  # a larger trial is judged only by the binary64 proofs
RESTART_COST = 20  # of a crash or a timeout, in the unit of estimate_cost
REFINEMENT_COST = 10  # of a reference by a further method
MAX_TIMEOUT_COUNT = 8
TIMEOUT_FRACTION = 0.1  # of the client's timeout, so that all timed-out trials together wait less than one case
MIN_TIMEOUT, SECONDS_PER_COST = 1.0, 0.1


@dataclass(frozen=True, eq=False)
class Failure:
    """A `fail`, which has an `answered` input, or an `error` or `timeout`. An invalid problem has no `reference`."""

    request: Any
    verdict: str
    reference: ReferenceSolution | None
    conventions: Conventions
    answered: DiagnosisInput | None = None
    message: str = ""

    @cached_property
    def error(self) -> float:
        return self.answered.relative_error if self.answered else math.inf

    @cached_property
    def cost(self) -> float:
        return estimate_cost(self.request)

    @property
    def symptom(self) -> str:
        """The failed check, or the message without its numbers."""
        return self.answered.failed_check if self.answered else re.sub(r"[-+]?\d[\d.e+-]*", "#", self.message)


class Outcome(NamedTuple):
    """`error` is relative to the norm. A trial is inconclusive if it is unsupported, undecided or over the budget."""

    status: Literal["pass", "fail", "inconclusive"]
    error: float = math.inf
    is_refined: bool = False  # the verdict needed a further reference


INCONCLUSIVE = Outcome("inconclusive")


@dataclass
class TrialRunner:
    """`budget` is the cost that remains. It depends only on sizes, so that causes are reproducible."""

    client: WorkerClient
    reference_type: type[ReferenceSolution]
    budget: float
    timeout_count: int = 0
    skipped_count: int = 0  # trials that the budget or MAX_TIMEOUT_COUNT excluded
    _outcomes: dict[bytes, Outcome] = field(default_factory=dict)

    def run_trial(self, problem: Problem, failure: Failure, *, use_cache: bool = True) -> Outcome:
        """`problem` is a variant of `failure`, which determines the time limit and whether a timeout is a failure."""
        problem = self.client.subject.conventions.round_problem(problem)
        key = hashlib.sha256(pickle.dumps((failure.verdict == "timeout", problem.inputs))).digest()
        if use_cache and key in self._outcomes:
            return self._outcomes[key]
        if (cost := estimate_cost(problem)) > self.budget or self.timeout_count >= MAX_TIMEOUT_COUNT:
            self.skipped_count += 1
            return INCONCLUSIVE
        timeout = self.client.timeout
        limit = min(timeout, max(TIMEOUT_FRACTION * timeout, MIN_TIMEOUT, SECONDS_PER_COST * cost))
        if self.client.process is None and self.client.subject.command and failure.verdict != "timeout":
            limit = timeout  # the first response includes the start of the program
        try:
            self.client.timeout = limit
            response = self.client.send_request(problem)
        finally:
            self.client.timeout = timeout
        self.budget -= cost + RESTART_COST * (self.client.process is None and not response.cached)
        self.timeout_count += response.status == "timeout"
        # Only a hang is a trigger: an answer near the time limit shows that the implementation is merely slow.
        is_slow = failure.verdict == "timeout" and (response.seconds or 0) > limit / 4
        is_late = failure.verdict != "timeout" and response.status == "timeout"
        self._outcomes[key] = INCONCLUSIVE if is_slow or is_late else self._load_or_judge_response(response)
        return self._outcomes[key]

    def restart_program(self, build_problem: Callable[[], Problem]) -> None:
        """Start a stopped program with an easy problem, so that its start does not count against a trial's limit."""
        is_stopped = self.client.process is None and self.client.subject.command
        if is_stopped and self.timeout_count < MAX_TIMEOUT_COUNT:
            is_late = self.client.send_request(build_problem()).status == "timeout"
            self.timeout_count += MAX_TIMEOUT_COUNT * is_late

    @contextmanager
    def extend_budget(self, minimum: float) -> Iterator[None]:
        """Within the block, the budget is at least `minimum`. The addition is spent first."""
        budget, self.budget = self.budget, max(self.budget, minimum)
        yield
        self.budget = min(budget, self.budget)

    def compute_reference(self, problem: Problem, answer: Answer | None = None) -> ReferenceSolution | None:
        """Return None if the problem is invalid, or if no cheap method proves a reference."""
        hint = (answer if answer and answer.is_finite else Answer(), self.client.subject.conventions)
        with suppress(InputError):
            problem.validate()
            use_balls = False if problem.size <= MAX_BALL_SIZE else None
            reference = self.reference_type.prove_spectrum(problem, hint, use_balls=use_balls)
            return reference if isinstance(reference, ReferenceSolution) else None
        return None

    def _load_or_judge_response(self, response: Response) -> Outcome:
        subject, problem = self.client.subject, response.request
        slot = "trial", subject.name, problem.kind, problem
        entry = CacheEntry(compute_installation_key(), subject.conventions, problem.kind, response.content, slot=slot)
        if (outcome := entry.load_value(Outcome)) is None:
            entry.store_value(outcome := self._judge_response(response))
        self.budget -= REFINEMENT_COST * outcome.is_refined
        return outcome

    def _judge_response(self, response: Response) -> Outcome:
        problem, answer, conventions = response.request, response.answer, self.client.subject.conventions
        if response.status == "unsupported" or (reference := self.compute_reference(problem, answer)) is None:
            return INCONCLUSIVE
        if answer is None:
            is_allowed = response.status == "refused" and reference.allows_refusal(conventions)
            return INCONCLUSIVE if is_allowed else Outcome("fail")
        # A trial needs no proof, and the error bounds of a small binary64 reference are often too wide for one.
        measured = DiagnosisInput(reference, problem, answer, conventions)
        if measured.max_ratio <= MAX_ERROR_RATIO / 2 and not reference.count_failure:
            return Outcome("pass", measured.relative_error)
        if _exceeds_every_tolerance(measured):
            return Outcome("fail", measured.relative_error)
        result = verify_answer(reference, answer, conventions)
        if is_refined := result.reference is not reference:
            measured = replace(measured, reference=result.reference)
        if result.verdict not in ("pass", "imprecise", "fail"):
            return Outcome("inconclusive", is_refined=is_refined)
        return Outcome("fail" if result.verdict == "fail" else "pass", measured.relative_error, is_refined)


def _exceeds_every_tolerance(measured: DiagnosisInput) -> bool:
    reference, context = measured.reference, measured.context
    if context is None or reference.count_failure:
        return False
    widest = [measured.tolerance, *reference.compute_textbook_tolerances(measured.conventions).values()][-1]
    context = replace(context, tolerance=widest)
    return bool(context.compute_max_ratio() > 2 * MAX_ERROR_RATIO + context.bound_reference_error())


def estimate_cost(problem: Problem) -> float:
    """Model the time to solve and verify a problem, as a multiple of that for a tiny one."""
    matrices = [value for value in problem.inputs.values() if is_matrix(value)]
    entry_count, n = sum(get_entries(matrix).size for matrix in matrices), problem.size
    if any(map(is_sparse, matrices)):
        return float(1 + (entry_count + n * problem.components) / 2e3)
    return float(1 + (entry_count + n * sum(problem.get_output_row_counts().values())) / 2e4 + n**3 / 5e7)
