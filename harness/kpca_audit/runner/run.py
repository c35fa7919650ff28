"""Sends every case to every implementation, evaluates the responses and diagnoses the failures."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace

from kpca_audit.diagnosis.diagnose import Diagnosis
from kpca_audit.problem_kinds import get_problem_spec
from kpca_audit.runner.climbing import Climber
from kpca_audit.runner.comparison import Difference, Row, compare_responses
from kpca_audit.runner.evaluation import Evaluation, confirm_refusals
from kpca_audit.runner.results import Result
from kpca_audit.utils.text import format_command
from kpca_audit.utils.threads import use_one_thread
from kpca_audit.workers.caching import CachingClient
from kpca_audit.workers.client import DEFAULT_TIMEOUT, WorkerClient
from kpca_audit.workers.matrix_functions import MATRIX_FORMS
from kpca_audit.workers.responses import Response
from kpca_audit.workers.scheduler import RequestScheduler
from kpca_audit.workers.subject import Subject
from kpca_cases.errors import InputError
from kpca_cases.limits import require_integer
from kpca_cases.progress import track_progress
from kpca_cases.suite import Case

MIN_THREADED_SIZE = 1000  # for a smaller proof, BLAS threads would only contend with the workers


@dataclass
class RunResults:
    """`results` are ordered by case, then by subject. After an interrupt they hold the finished ones."""

    subjects: Sequence[Subject]
    cases: Sequence[Case]
    results: list[Result] = field(default_factory=list)
    differences: list[Difference] = field(default_factory=list)
    interrupted: bool = False
    call_notes: list[str] = field(default_factory=list)  # how the implementations were called

    def get_results(self, subject: Subject) -> list[Result]:
        return [result for result in self.results if result.implementation == subject.name]


def run_cases(
    subjects: Sequence[Subject],
    cases: Sequence[Case],
    *,
    jobs: int | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    climber: Climber | None = None,
) -> RunResults:
    """Each implementation receives the cases in order, in one process, so that `jobs` changes no verdict.

    A `climber` then adds larger cases. It requires a single subject.
    """
    require_integer("jobs", 1 if jobs is None else jobs, 1)
    if len({subject.name for subject in subjects}) < len(subjects):
        raise InputError(f"implementations must have distinct names; got {', '.join(entry.name for entry in subjects)}")
    with ExitStack() as stack:
        clients = [stack.enter_context(CachingClient(subject, timeout)) for subject in subjects]
        scheduler = stack.enter_context(closing(RequestScheduler(clients, [case.problem for case in cases], jobs)))
        collector = _ResultCollector(RunResults(subjects, list(cases)), clients, scheduler.wait_for_responses)
        with collector.handle_interrupt(scheduler.cancel_requests):
            collector.evaluate_remaining()
            if climber:
                climber.climb_ladders(clients[0], collector.add_case)
            collector.diagnose_failures()
        run = collector.finish_run()
    return replace(run, results=list(map(climber.add_size_cause, run.results))) if climber else run


def evaluate_cases(
    subject: Subject, cases: Sequence[Case], responses: Sequence[Sequence[Response]], client: WorkerClient | None = None
) -> RunResults:
    """Evaluate responses that were already received, one list per case. A `client` allows further requests."""
    collector = _ResultCollector(RunResults([subject], cases), [client], lambda index: [responses[index]])
    with collector.handle_interrupt(lambda: None):
        collector.evaluate_remaining()
        collector.diagnose_failures()
    return collector.finish_run()


def diagnose_failures(
    subject: Subject, cases: Sequence[Case], evaluations: Sequence[Evaluation], client: WorkerClient | None
) -> list[Result]:
    """Return one subject's results with their causes."""
    results = [evaluation.result for evaluation in evaluations]
    history = [subject.conventions.round_problem(case.problem) for case in cases]
    for kind in {result.problem for result in results}:  # recordings can mix kinds
        selected = (index for index, result in enumerate(results) if result.problem == kind)
        observations = {index: evaluations[index].build_observation() for index in selected}
        diagnosis = Diagnosis(get_problem_spec(kind), observations, history, client)
        for index, cause in diagnosis.find_causes().items():
            results[index] = replace(results[index], cause=cause)
        for index in diagnosis.stateful_indices:
            replay = format_command("check", *subject.cli_arguments, *cases[index].batch_arguments)
            results[index] = replace(results[index], stateful=True, replay=replay)
    return results


@dataclass
class _ResultCollector:
    """`get_responses` returns each subject's responses to the case at an index, or none if they were cancelled."""

    run: RunResults
    clients: Sequence[WorkerClient | None]
    get_responses: Callable[[int], Sequence[Sequence[Response]]]
    rows: list[Row] = field(default_factory=list)  # for each case

    @contextmanager
    def handle_interrupt(self, cancel_requests: Callable[[], None]) -> Iterator[None]:
        try:
            yield
        except KeyboardInterrupt:
            self.run.interrupted = True
            cancel_requests()
            with suppress(KeyboardInterrupt):  # a second interrupt discards the responses that are not evaluated
                self.evaluate_remaining()

    def evaluate_remaining(self) -> None:
        indices = range(len(self.rows), len(self.run.cases))
        for index in track_progress(indices, "Judging cases", len(indices)):
            self._add_row(self.run.cases[index], self.get_responses(index))

    def add_case(self, case: Case, responses: Sequence[Response]) -> Result:
        """Add a further case of a single subject."""
        self._add_row(case, [responses])
        self.run.cases = [*self.run.cases, case]
        return self.rows[-1][0].result

    def diagnose_failures(self) -> None:
        cases = self.run.cases
        for index, (subject, client) in enumerate(zip(self.run.subjects, self.clients, strict=True)):
            with use_one_thread():
                results = diagnose_failures(subject, cases, [row[index] for row in self.rows], client)
            for row, result in zip(self.rows, _confirm_with_client(results, cases, client), strict=True):
                row[index] = Evaluation(result)

    def finish_run(self) -> RunResults:
        notes = [note for client in self.clients if client for note in _describe_calls(client, self.run.cases)]
        results = [evaluation.result for row in self.rows for evaluation in row.values()]
        return replace(self.run, results=results, call_notes=notes)

    def _add_row(self, case: Case, responses: Sequence[Sequence[Response]]) -> None:
        received = {index: group for index, group in enumerate(responses) if group}
        with nullcontext() if case.problem.size >= MIN_THREADED_SIZE else use_one_thread():
            row, differences = compare_responses(case, self.run.subjects, received)
        self.rows.append(row)
        self.run.differences += differences


def _describe_calls(client: WorkerClient, cases: Sequence[Case]) -> Iterator[str]:
    name, batch_size = client.subject.name, client.subject.call_settings.batch_size
    if client.form in MATRIX_FORMS:
        library = client.subject.call_settings.array_library
        details = [f"with {library} arrays"] * bool(library) + [f"on stacks of {batch_size}"] * bool(batch_size)
        yield f"{name} was called as {', '.join([str(client.form), *details])}."
    elif batch_size:
        yield f"{name} takes a problem, so it was called once for each matrix of a stack."
    if client.preprocessing and any(case.shared for case in cases):
        yield f"The cases were passed directly to the last step of {name}; --data also runs its earlier steps."


def _confirm_with_client(results: list[Result], cases: Sequence[Case], client: WorkerClient | None) -> list[Result]:
    if client is None:
        return results
    round_problem = client.subject.conventions.round_problem
    problems = [case.problem for case in cases]
    return confirm_refusals(results, problems, lambda problem: client.send_request(round_problem(problem)))
