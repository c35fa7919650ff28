"""Tests hypotheses and runs probes on one implementation's failures, the most specific first."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Protocol

import numpy as np

from kpca_audit.diagnosis.experiment import SIMILAR_CASE, Transformations
from kpca_audit.diagnosis.hypothesis import DiagnosisInput, Hypothesis
from kpca_audit.diagnosis.symptoms import OTHER_PAIRS, describe_symptom
from kpca_audit.diagnosis.transport import detect_rounding
from kpca_audit.diagnosis.trials import Failure, TrialRunner, estimate_cost
from kpca_audit.diagnosis.triggers import TriggerSearch
from kpca_audit.utils.machine import compute_installation_key
from kpca_audit.verification.reference import MAX_SMALL_SIZE, ReferenceSolution
from kpca_audit.workers.client import WorkerClient
from kpca_cases.cache import CacheEntry
from kpca_cases.problems import Problem
from kpca_cases.protocol import compute_digest

CUTOFFS = [10.0**power for power in range(-14, -5)]
CONTROL_DIGITS = 11
MAX_COMPLETED_SIZE = 2500  # a complete decomposition of a larger matrix takes too long for a diagnosis
BUDGET_FRACTION = 0.7  # of the cost of the cases, for experiments; hypotheses and probes take the rest
NOT_CONVERGED = "no convergence: the implementation itself warns that it did not converge"
NOT_CONVERGED_PATTERN = re.compile(r"(not|no|fail\w*)\W+(\w+\W+){0,2}converg|ConvergenceWarning|not reaching", re.I)


class DiagnosisSpec(Protocol):
    """The part of a ProblemSpec that diagnosis uses."""

    reference_type: type[ReferenceSolution]
    hypotheses: Sequence[Hypothesis]
    probes: Sequence[Callable[["Diagnosis"], None]]
    fallback_hypotheses: Sequence[Hypothesis]

    @property
    def transformations(self) -> Transformations | None: ...

    def get_control_key(self, problem: Any) -> str: ...
    def build_control_problems(self, problem: Any) -> Sequence[Problem]: ...


@dataclass(frozen=True)
class Observation:
    """The outcome of one case. `refused` is the reference of a valid problem on which the implementation raised."""

    failure: DiagnosisInput | None = None
    refused: ReferenceSolution | None = None
    verdict: str = "fail"
    detail: str = ""
    answerable: bool = True
    warnings: Sequence[str] = ()


@dataclass(frozen=True)
class ControlGroup:
    """Answers to ordinary problems, on which no two hypotheses coincide."""

    spec: DiagnosisSpec
    controls: list[DiagnosisInput]

    @cached_property
    def hypotheses(self) -> list[Hypothesis]:
        """Those that fit all controls."""
        return [entry for entry in self.spec.hypotheses if all(map(entry.fits_control, self.controls))]


ControlGroups = dict[tuple[str, ...], ControlGroup]  # by the digests of the control problems


@dataclass
class Diagnosis:
    """The `observations` of one implementation, by index in `history`. A failure keeps the first cause that is found.

    Recorded answers have no `client`, and so no probes. `similar_causes` apply only if nothing else is found.
    Diagnoses with the same client may share `known_groups`.
    """

    spec: DiagnosisSpec
    observations: Mapping[int, Observation]
    history: Sequence[Problem] = ()
    client: WorkerClient | None = None
    known_groups: ControlGroups = field(default_factory=dict)
    causes: dict[int, str] = field(default_factory=dict)
    similar_causes: dict[int, str] = field(default_factory=dict)
    stateful_indices: set[int] = field(default_factory=set)  # failures that only the earlier calls reproduce

    @cached_property
    def failures(self) -> dict[int, DiagnosisInput]:
        failures = {index: entry.failure for index, entry in self.observations.items() if entry.failure}
        max_size = MAX_SMALL_SIZE if self.client and len(failures) > 1 else MAX_COMPLETED_SIZE
        return {index: _complete_reference(failure, max_size) for index, failure in failures.items()}

    @property
    def unexplained(self) -> dict[int, DiagnosisInput]:
        return {index: failure for index, failure in self.failures.items() if index not in self.causes}

    @property
    def pending(self) -> dict[int, Failure]:
        """The unexplained failures, errors and timeouts, for experiments."""
        return {index: failure for index, failure in self._all_failures.items() if index not in self.causes}

    @cached_property
    def trigger_search(self) -> TriggerSearch | None:
        if not (self.client and self.history and self.spec.transformations):
            return None
        cost = sum(estimate_cost(request) for problem in self.history for request in problem.build_requests())
        runner = TrialRunner(self.client, self.spec.reference_type, BUDGET_FRACTION * cost)
        return TriggerSearch(runner, self.spec.transformations)

    @cached_property
    def control_groups(self) -> dict[str, ControlGroup]:
        """By control key."""
        requests = {self.spec.get_control_key(failure.request): failure.request for failure in self.failures.values()}
        return {key: self._run_controls(request) for key, request in requests.items()}

    @np.errstate(all="ignore")
    def find_causes(self) -> dict[int, str]:
        self.find_mechanisms()
        for index in self.unexplained:
            if any(map(NOT_CONVERGED_PATTERN.search, self.observations[index].warnings)):
                self.causes[index] = NOT_CONVERGED
        if self.trigger_search:
            pending = {index: entry for index, entry in self.pending.items() if index not in self.similar_causes}
            self.causes |= self.trigger_search.find_other_triggers(pending)
        for index, failure in self.unexplained.items():
            if index in self.similar_causes:
                self.causes[index] = SIMILAR_CASE + self.similar_causes[index]
            # Without a history the caller is `verify`, which names the skipped eigenvalue.
            elif (cause := describe_symptom(failure, self.get_controls(failure) if self.client else None)) and (
                self.history or cause != OTHER_PAIRS
            ):
                self.causes[index] = cause
        return self.causes

    @np.errstate(all="ignore")
    def find_mechanisms(self) -> dict[int, str]:
        """Test the hypotheses and run the probes. Without a `history`, there are no experiments."""
        self._load_or_test_hypotheses()
        for probe in self.spec.probes if self.client else ():
            probe(self)
        for hypothesis in self.spec.fallback_hypotheses:
            self.assign_cause(hypothesis.cause, partial(self._is_confirmed, hypothesis))
        for cutoff in () if self.causes or not self.failures else CUTOFFS:
            if all(
                failure.replace_conventions(cutoff=cutoff).is_within_tolerance for failure in self.failures.values()
            ):
                cause = f"components below {cutoff:g}·λ₁ are set to zero: declare it with --cutoff {cutoff:g}"
                self.assign_cause(cause, lambda _: True)
        return self.causes

    def assign_cause(self, cause: str, predicate: Callable[[DiagnosisInput], bool]) -> list[DiagnosisInput]:
        """Assign `cause` to the unexplained failures that satisfy `predicate`, and return them."""
        matches = {index: failure for index, failure in self.unexplained.items() if predicate(failure)}
        self.causes |= dict.fromkeys(matches, cause)
        return list(matches.values())

    def get_controls(self, failure: DiagnosisInput) -> list[DiagnosisInput]:
        return self._get_control_group(failure).controls

    def run_probe(self, problem: Problem, *, cache: bool = False) -> DiagnosisInput | None:
        """Send a further problem. Returns None if it gets no answer or has no reference."""
        if self.client is None:
            return None
        conventions = self.client.subject.conventions
        problem = conventions.round_problem(problem)
        if (answer := self.client.send_request(problem).answer) is None:
            return None
        reference = self.spec.reference_type.compute(problem, cache=cache)
        if not isinstance(reference, ReferenceSolution):
            return None
        return DiagnosisInput(reference, problem, answer, conventions)

    @cached_property
    def _all_failures(self) -> dict[int, Failure]:
        if self.trigger_search is None:
            return {}
        runner = self.trigger_search.runner
        conventions = runner.client.subject.conventions
        failures = {
            index: Failure(entry.request, "fail", entry.reference, conventions, entry)
            for index, entry in self.failures.items()
        }
        for index, error in self.observations.items():
            if error.verdict not in ("error", "timeout"):
                continue
            problem = self.history[index]
            request = problem.build_requests()[-1 if error.detail.startswith("with the training points") else 0]
            reference = error.refused or (runner.compute_reference(request) if error.answerable else None)
            if reference or not error.answerable:
                failures[index] = Failure(request, error.verdict, reference, conventions, message=error.detail)
        return dict(sorted(failures.items()))

    def _get_control_group(self, failure: DiagnosisInput) -> ControlGroup:
        return self.control_groups[self.spec.get_control_key(failure.request)]

    def _list_answers(self) -> list[DiagnosisInput]:
        """Return the failures, then the controls."""
        controls = (control for group in self.control_groups.values() for control in group.controls)
        return [*self.failures.values(), *controls]

    def _run_controls(self, request: Problem) -> ControlGroup:
        problems = self.spec.build_control_problems(request)
        if (key := tuple(map(compute_digest, problems))) not in self.known_groups:
            probes = filter(None, (self.run_probe(problem, cache=True) for problem in problems))
            controls = [replace(probe.limit_digits(CONTROL_DIGITS), is_control=True) for probe in probes]
            self.known_groups[key] = ControlGroup(self.spec, controls)
        return self.known_groups[key]

    def _load_or_test_hypotheses(self) -> None:
        """Unlike the probes, this depends only on the failures and the controls. A run's outcome is cached."""
        if not (self.client and self.history and self.failures):
            self._test_hypotheses()
            return
        inputs = [
            (entry.reference.problem, entry.request, entry.answer.outputs, entry.conventions)
            for entry in self._list_answers()
        ]
        kind, indices = self.spec.reference_type.__qualname__, list(self.failures)
        slot = "hypotheses", self.client.subject.name, kind, indices
        entry = CacheEntry(compute_installation_key(), kind, indices, inputs, slot=slot)
        if stored := entry.load_value(tuple[dict[int, str], dict[int, str]]):
            self.causes, self.similar_causes = stored
        else:
            self._test_hypotheses()
            entry.store_value((self.causes, self.similar_causes))

    def _test_hypotheses(self) -> None:
        if rounding := detect_rounding(self._list_answers()):
            self.assign_cause(rounding.cause, rounding.is_reproduced)
        # An ambiguous failure only gets a cause that an unambiguous one has shown.
        for index, failure in sorted(self.unexplained.items(), key=lambda item: item[1].is_ambiguous):
            known_causes = set(self.causes.values())
            causes = (
                hypothesis.cause
                for hypothesis in self._get_control_group(failure).hypotheses
                if (not failure.is_ambiguous or hypothesis.cause in known_causes)
                and hypothesis.explains_failure(failure)
            )
            # Without controls to rule out a coincidence, a cause is reported only if no other one fits.
            if (cause := next(causes, None)) and (self.get_controls(failure) or set(causes) <= {cause}):
                self.causes[index] = cause
        # A bug that also shows on the controls is likely on the cases that are too large for the hypotheses.
        for index, failure in self.unexplained.items():
            group = self._get_control_group(failure)
            is_systematic = group.controls and not any(entry.is_within_tolerance for entry in group.controls)
            if is_systematic and not failure.reference.has_all_eigenvectors:
                causes = (entry.cause for entry in group.hypotheses if entry.cause in self.causes.values())
                if cause := next(causes, None):
                    self.similar_causes[index] = cause

    def _is_confirmed(self, hypothesis: Hypothesis, failure: DiagnosisInput) -> bool:
        return hypothesis.explains_failure(failure) and all(map(hypothesis.fits_control, self.get_controls(failure)))


def _complete_reference(failure: DiagnosisInput, max_size: int) -> DiagnosisInput:
    """Most hypotheses permute or replace the whole spectrum. They need no proof, so LAPACK completes a large one."""
    reference, n = failure.reference, failure.request.size
    if reference.has_all_eigenvectors or n > max_size:
        return failure
    if n > MAX_SMALL_SIZE and not reference.has_unit_columns:
        values, vectors = np.linalg.eigh(reference.matrix)
        return failure.replace_reference(eigenvalues=values[::-1], eigenvectors=vectors[:, ::-1], radii=np.zeros(n))
    while not reference.has_all_eigenvectors and isinstance(refined := reference.refined, ReferenceSolution):
        reference = refined
    return replace(failure, reference=reference)
