"""Reduces a failing problem to few points with short numbers, while it still fails."""

import hashlib
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from kpca_audit.diagnosis.diagnose import ControlGroups, Diagnosis
from kpca_audit.diagnosis.trials import estimate_cost
from kpca_audit.problem_kinds import get_problem_spec
from kpca_audit.runner.evaluation import Evaluation, evaluate_responses
from kpca_audit.runner.results import Result
from kpca_audit.utils.machine import compute_installation_key
from kpca_audit.workers.client import WorkerClient
from kpca_audit.workers.responses import Response
from kpca_cases import protocol
from kpca_cases.cache import CacheEntry, compute_key
from kpca_cases.kernels import Kernel
from kpca_cases.problems import Answer, Array, Problem
from kpca_cases.storage import get_entries, is_matrix
from kpca_cases.suite import Case

MAX_BALL_SIZE = 40
MAX_MEASURED_COUNT = 2000  # of the numbers whose digits count towards the complexity


def shrink_failure(
    client: WorkerClient,
    case: Case,
    original: Result,
    budget: float,
    is_allowed: Callable[[Problem], bool] = lambda _: True,
) -> Case:
    """Keep the verdict, the severity and the mechanism. `budget` is in the unit of `estimate_cost`."""
    find_mechanism = partial(_find_mechanism, client, {})
    mechanism = find_mechanism(evaluate_case(client, case)[0])

    def has_same_failure(problem: Problem) -> bool | None:
        nonlocal budget
        if (budget := budget - estimate_cost(problem)) < 0:
            return None
        if not is_allowed(problem):
            return False
        evaluation, _ = evaluate_case(client, replace(case, problem=problem))
        result = evaluation.result
        is_as_severe = (result.digits or 0) <= (original.digits or 0) + 2 and result.answerable == original.answerable
        if result.verdict != original.verdict or not is_as_severe or not (mechanism or result.check == original.check):
            return False
        return find_mechanism(evaluation) == mechanism

    return replace(case, problem=shrink_problem(case.problem, has_same_failure))


def load_or_shrink_failure(client: WorkerClient, case: Case, original: Result, budget: float) -> Case:
    """Reuse an earlier search if the implementation still gives the same responses to both of its ends."""
    subject = client.subject

    def compute_response_key(problem: Problem) -> bytes:
        responses = client.send_case(subject.conventions.round_problem(problem))
        return compute_key([response.content for response in responses])

    slot = "shrunk", subject.name, subject.cli_arguments, case.problem.kind, case.id
    inputs = subject.conventions, case.problem, compute_response_key(case.problem), original.verdict, budget
    entry = CacheEntry(compute_installation_key(), *inputs, slot=slot)
    if stored := entry.load_value(tuple[bytes, bytes]):
        problem = protocol.decode_request(protocol.decode_message(stored[0]))
        if compute_response_key(problem) == stored[1]:
            return replace(case, problem=problem)
    shrunk = shrink_failure(client, case, original, budget).problem
    request = protocol.encode_message(protocol.encode_request(shrunk), binary=True)
    problem = protocol.decode_request(protocol.decode_message(request))  # this resets unused kernel parameters
    entry.store_value((request, compute_response_key(problem)))
    return replace(case, problem=problem)


def evaluate_case(client: WorkerClient, case: Case) -> tuple[Evaluation, list[Response]]:
    """Ball arithmetic would take seconds on a large problem, so one that binary64 cannot decide stays undecided."""
    subject = client.subject
    problem = subject.conventions.round_problem(case.problem)
    responses, options = client.send_case(problem), dict[str, Any]()
    if problem.size > MAX_BALL_SIZE:
        answer = responses[0].answer
        options = {
            "hint": (answer if answer and answer.is_finite else Answer(), subject.conventions),
            "use_balls": None,
        }
    reference = get_problem_spec(problem.kind).reference_type.compute(problem, cache=False, **options)
    return evaluate_responses(case, subject, reference, responses), responses


def shrink_problem(problem: Problem, still_fails: Callable[[Problem], bool | None]) -> Problem:
    """Greedily take the first simpler candidate that fails, until none does or `still_fails` returns None."""
    tested: set[bytes] = set()
    while True:
        complexity = _measure_complexity(problem)
        for candidate in get_problem_spec(problem.kind).generate_shrink_candidates(problem):
            key = hashlib.sha256(str(candidate).encode() + _list_numbers(candidate).tobytes()).digest()
            if key not in tested and _measure_complexity(candidate) < complexity:
                tested.add(key)
                if (is_failing := still_fails(candidate)) is None:
                    return problem
                if is_failing:
                    problem = candidate
                    break
        else:
            return problem


def _find_mechanism(client: WorkerClient, known_groups: ControlGroups, evaluation: Evaluation) -> str | None:
    """Experiments are left to the shrunk failure, since they would take dozens of calls for each candidate."""
    spec = get_problem_spec(evaluation.result.problem)
    diagnosis = Diagnosis(spec, {0: evaluation.build_observation()}, (), client, known_groups)
    return diagnosis.find_mechanisms().get(0, evaluation.result.cause)


def _list_numbers(problem: Problem) -> Array:
    values = problem.inputs.values()
    arrays = [np.ascontiguousarray(get_entries(value)).view(float).ravel() for value in values if is_matrix(value)]
    return np.concatenate(arrays + [[*value.parameters.values()] for value in values if isinstance(value, Kernel)])


def _measure_complexity(problem: Problem) -> tuple[int, int, int, int, float]:
    """This decreases with every step, so shrinking terminates."""
    numbers = _list_numbers(problem)
    moduli = np.abs(numbers[np.isfinite(numbers) & (numbers != 0)])[:MAX_MEASURED_COUNT].tolist()
    mantissas = (np.format_float_scientific(modulus, trim="-").partition("e")[0] for modulus in moduli)
    digit_count = sum(len(mantissa.replace(".", "")) for mantissa in mantissas)
    return problem.size, len(numbers), problem.components, digit_count, float(np.abs(np.log10(moduli)).sum())
