"""Finds failures that no shared case shows, and saves the smallest example of each kind."""

import hashlib
import math
import time
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Unpack

from threadpoolctl import threadpool_limits

from kpca_audit.commands.fuzz.search import BATCH_SIZE, BatchResult, Campaign, run_batches
from kpca_audit.commands.fuzz.sizes import find_fixed_sizes
from kpca_audit.diagnosis.experiment import SIMILAR_CASE, strip_cause
from kpca_audit.presentation.findings import build_finding, describe_reproducer, get_reason, group_results
from kpca_audit.presentation.run_report import AuditReport, describe_skipped_checks
from kpca_audit.problem_kinds import get_problem_spec
from kpca_audit.reporting.document import Block, Code, Table
from kpca_audit.reporting.report import INTERRUPTED_STATUS
from kpca_audit.reproducers.files import ReproducerRequest, build_reproducers
from kpca_audit.reproducers.shrinking import evaluate_case, shrink_failure
from kpca_audit.runner.evaluation import Evaluation
from kpca_audit.runner.inspection import infer_problem_kind
from kpca_audit.runner.options import ImplementationOptions, SelectionOptions, expand_options
from kpca_audit.runner.results import Result
from kpca_audit.runner.run import diagnose_failures, run_cases
from kpca_audit.utils.text import format_command, format_count
from kpca_audit.workers.client import WorkerClient
from kpca_audit.workers.subject import Implementation, resolve_subject
from kpca_cases.errors import InputError
from kpca_cases.kernels import build_kernel
from kpca_cases.limits import require_integer
from kpca_cases.problems import EigenProblem, Problem
from kpca_cases.progress import track_progress
from kpca_cases.selections import SELECTION_FIELDS, PairSelection
from kpca_cases.suite import DEFAULT_KIND, Case, format_suite

DEFAULT_BUDGET = 50.0  # seconds, unless a number of problems is given
MAX_COUNTEREXAMPLES = 5
SHRINK_BUDGET = 3000  # for each, in tiny problems
MAX_EXAMPLE_CANDIDATES = 3  # each gets a diagnosis of its own
SEARCH_FRACTION = 0.8  # of the budget; the rest is reserved for shrinking

Counterexample = tuple[Result, Sequence[Case]]  # the failing case is the last


class HuntOptions(SelectionOptions, ImplementationOptions, total=False):
    pass


@expand_options
def hunt(
    implementation: Implementation | None = None,
    *,
    command: str | None = None,
    problem: str | None = None,
    kernel: str | None = None,
    budget: float | None = None,
    problems: int | None = None,
    seed: int = 0,
    strict: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    timeout: float = 10,
    out: str | Path = "kpca-report",
    **options: Unpack[HuntOptions],
) -> AuditReport:
    """Search generated problems for failures, and shrink one failure of each kind.

    Parameters
    ----------
    implementation : str, callable or estimator, optional
        As for `check`.
    command : str, optional
        A program that speaks the adapter protocol, in place of `implementation` (`--exec`).
    problem : str, optional
        The kind of problem to generate. By default "kpca", or "eigen" for a matrix function or a selection of pairs.
    kernel : str, optional
        Generate problems with only this kernel. By default, every kernel except precomputed.
    budget : float, optional
        The time limit in seconds. By default 50, or none if `problems` is given.
    problems : int, optional
        The maximum number of problems.
    seed : int
        The random seed. It fixes the problems, whatever `jobs` is.
    strict : bool
        Also count the verdicts `imprecise` and `breakdown` as failures.
    jobs : int, optional
        The number of processes. By default, the number of cores.
    scheduler : str, optional
        The address of a Dask scheduler whose workers are used.
    timeout : float
        The time limit for one answer, in seconds.
    out : str or Path
        The directory in which the replay commands expect the case files. Pass the same one to `write`.
    **options

    Returns
    -------
    AuditReport
        `results` has the shrunk failures. `exit_status` is 1 if there is one, or if nothing was judged.

    Examples
    --------
    >>> hunt("numpy", problems=5).exit_status
    0
    """
    has_selection = any(options.get(name) is not None for name in SELECTION_FIELDS)
    selection = PairSelection.from_options(options) if has_selection else None
    problem = problem or infer_problem_kind([implementation], options, timeout)
    problem_type = get_problem_spec(problem or (EigenProblem.kind if selection else DEFAULT_KIND)).problem_type
    kind = problem_type.kind
    if selection and not problem_type.has_selection:
        raise InputError(f"{selection.arguments[0]} selects eigenpairs of a matrix; it does not go with Kernel PCA")
    if kernel is not None:
        if kind != DEFAULT_KIND:
            raise InputError(f"--kernel does not go with --problem {kind}")
        kernel = build_kernel(kernel, 1, allow_precomputed=True).name
    budget = (math.inf if problems else DEFAULT_BUDGET) if budget is None else budget
    if not budget > 0:
        raise InputError(f"budget must be a positive number of seconds, not {budget}")
    for name, value, minimum in (("problems", problems, 1), ("jobs", jobs, 1), ("seed", seed, 0)):
        require_integer(name, minimum if value is None else value, minimum)
    subject = resolve_subject(implementation, kind, command=command, options=options)
    total, counterexamples = BatchResult(), list[Counterexample]()
    with WorkerClient(subject, timeout) as client, threadpool_limits(1):
        client.start_process()
        start_time = time.time()
        campaign = Campaign(
            subject, kind, seed, strict, timeout, start_time + SEARCH_FRACTION * budget, kernel, selection
        )
        try:
            campaign = replace(campaign, sizes=find_fixed_sizes(client, campaign.generate_case(0).problem))
            with closing(run_batches(campaign, client, problems, jobs, scheduler)) as batches:
                for batch in track_progress(batches, "Running batches", problems and math.ceil(problems / BATCH_SIZE)):
                    total = BatchResult(
                        total.verdicts + batch.verdicts,
                        total.judged_count + batch.judged_count,
                        batch.failures,
                        total.skipped_sets | batch.skipped_sets,
                    )
                    if batch.interrupted:
                        raise KeyboardInterrupt
                    if batch.failures:
                        break
            campaign = replace(campaign, deadline=start_time + budget)
            for index, result in _select_examples(campaign, client, total.failures):
                counterexamples.append(_minimize_failure(campaign, client, index, result))
        except KeyboardInterrupt:
            total.interrupted = True
            if total.failures and not counterexamples:
                index = min(total.failures)
                counterexamples.append((total.failures[index].result, [campaign.generate_case(index)]))
    return _build_report(campaign, total, counterexamples, Path(out))


def _select_examples(
    campaign: Campaign, client: WorkerClient, failures: Mapping[int, Evaluation]
) -> list[tuple[int, Result]]:
    """Return the worst failure of each group; if the group has a cause, the worst that shows that cause alone."""
    generated = {index: campaign.generate_case(index) for index in failures}
    indices, cases = (
        {case.id: index for index, case in generated.items()},
        {case.id: case for case in generated.values()},
    )
    results = diagnose_failures(campaign.subject, list(cases.values()), list(failures.values()), client)
    groups = [
        group
        for group in group_results(results, cases)
        if not (group.example.cause or "").startswith(SIMILAR_CASE)  # the tested case has its own group
    ]
    examples = []
    for group in sorted(groups, key=lambda group: group.example.cause is None)[:MAX_COUNTEREXAMPLES]:
        candidates = group.results[:MAX_EXAMPLE_CANDIDATES] if group.example.cause else ()
        confirmed = (result for result in candidates if _has_same_cause(campaign, client, cases[result.case], result))
        example = next(confirmed, group.example)
        examples.append((indices[example.case], example))
    return examples


def _has_same_cause(campaign: Campaign, client: WorkerClient, case: Case, original: Result) -> bool:
    if time.time() > campaign.deadline:
        return False
    cause = diagnose_failures(campaign.subject, [case], [evaluate_case(client, case)[0]], client)[0].cause
    return strip_cause(cause or "") == strip_cause(original.cause or "")


def _minimize_failure(campaign: Campaign, client: WorkerClient, index: int, original: Result) -> Counterexample:
    def is_allowed(problem: Problem) -> bool:
        return time.time() <= campaign.deadline and (not campaign.sizes or problem.size in campaign.sizes)

    case = campaign.generate_case(index)
    shrunk = shrink_failure(client, case, original, SHRINK_BUDGET, is_allowed)
    # The failure is replayed in a fresh process: alone, or else after the earlier problems of its batch.
    for cases in ([shrunk], list(map(campaign.generate_case, range(index - index % BATCH_SIZE, index + 1)))):
        replay = run_cases([campaign.subject], cases, timeout=campaign.timeout)
        if replay.interrupted:
            raise KeyboardInterrupt
        if replay.results[-1].fails(strict=campaign.strict):
            return replay.results[-1], cases
    return replace(original, detail=f"{original.detail}; the failure was not reproduced on replay"), [case]


def _build_report(
    campaign: Campaign, total: BatchResult, counterexamples: Sequence[Counterexample], output_directory: Path
) -> AuditReport:
    name, generated = campaign.subject.name, format_count(total.verdicts.total(), "generated problem")
    files, results, findings = {}, [], list[Block]()
    for number, (result, cases) in enumerate(counterexamples, start=1):
        suite = format_suite(replace(case, reason=f"Found by hunt with seed {campaign.seed}.") for case in cases)
        file_name = f"case-{hashlib.sha256(suite.encode()).hexdigest()[:8]}.toml"  # a later hunt overwrites no case
        options = ["--strict"] if campaign.strict else []
        options += ["--timeout", f"{campaign.timeout:g}"] if result.verdict == "timeout" else []
        replay = format_command(
            "check", *campaign.subject.cli_arguments, "--cases", output_directory / file_name, *options
        )
        files[file_name] = suite
        results.append(replace(result, replay=replay))
        finding = build_finding(results[-1], cases[-1])
        excerpt = suite.partition("\n")[2].strip()[:1500] if len(cases) == 1 else "It fails only after earlier calls."
        findings.append(
            replace(
                finding,
                anchor=f"finding-{number}",
                blocks=[Code(excerpt), *finding.blocks[1:], describe_reproducer(number, results[-1])],
            )
        )
    if counterexamples:
        sizes = ", ".join(str(cases[-1].problem.size) for _, cases in counterexamples)
        headline = (
            f"Found {format_count(len(results), 'kind')} of failure of {name} in {generated}, shrunk to n = {sizes}."
        )
    elif total.judged_count:
        headline = f"No failure of {name} on {total.judged_count:,} judged answers to {generated}."
    else:
        headline = f"Nothing was judged for {name} in {generated}."
    if campaign.sizes:
        headline += f" It accepts only n = {', '.join(map(str, campaign.sizes))}."
    if len(results) == MAX_COUNTEREXAMPLES:
        headline += " It reports at most this many kinds, so there may be more."
    requests = [
        ReproducerRequest(campaign.subject, cases[-1], result, get_reason(result), is_stateful=len(cases) > 1)
        for result, (_, cases) in zip(results, counterexamples, strict=True)
    ]
    counts = Table(list(total.verdicts), [[str(count) for count in total.verdicts.values()]])
    replays = [Code(f"{result.verdict}: {get_reason(result)}\n    {result.replay}") for result in results[1:]]
    return AuditReport(
        command="hunt",
        title=f"Search for failures of {name}",
        headline=[headline, *describe_skipped_checks(name, total.skipped_sets), *["Interrupted."] * total.interrupted],
        summary=[*findings[:1], *replays] or [counts],
        body=[*findings, counts],
        data={
            "problems": total.verdicts.total(),
            "verdicts": total.verdicts,
            "results": [result.build_record() for result in results],
            "cases": list(files),
        },
        attachments=files,
        build_attachments=partial(build_reproducers, [] if total.interrupted else requests, campaign.timeout, 0),
        seed=campaign.seed,
        exit_status=INTERRUPTED_STATUS if total.interrupted else int(bool(results) or not total.judged_count),
        results=results,
    )
