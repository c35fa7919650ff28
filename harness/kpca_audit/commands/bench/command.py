"""Selects the regimes and the implementations, and measures them."""

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, Unpack

from threadpoolctl import threadpool_limits

from kpca_audit.commands.bench.baseline import Baseline
from kpca_audit.commands.bench.candidates import Candidates
from kpca_audit.commands.bench.measurement import Measurement
from kpca_audit.commands.bench.outcome import BenchOutcome
from kpca_audit.commands.bench.pool import WorkerPool
from kpca_audit.commands.bench.regimes import (
    DEFAULT_BATCH_SIZE,
    MAX_SIZE,
    Regime,
    build_case_regime,
    build_stack_regime,
    build_standard_regimes,
)
from kpca_audit.commands.bench.report import build_report
from kpca_audit.commands.bench.schedule import MIN_BASELINE_ROUNDS, MIN_ROUNDS, Schedule
from kpca_audit.commands.bench.timing import measure_regime
from kpca_audit.presentation.run_report import AuditReport
from kpca_audit.problem_kinds import get_problem_spec
from kpca_audit.reporting.report import protect_inputs
from kpca_audit.runner.inspection import infer_problem_kind
from kpca_audit.runner.options import CaseOptions, ComparisonOptions, ConventionOptions, expand_options
from kpca_audit.runner.selection import select_cases
from kpca_audit.workers.call_settings import MAX_BATCH_SIZE
from kpca_audit.workers.client import DEFAULT_TIMEOUT
from kpca_audit.workers.subject import Commands, Implementation, Subject, require_known_names
from kpca_cases import limits
from kpca_cases.errors import InputError
from kpca_cases.problems import EigenProblem, HermitianProblem
from kpca_cases.progress import track_progress
from kpca_cases.selections import SELECTION_FIELDS, PairSelection
from kpca_cases.suite import DEFAULT_KIND

DEFAULT_MAX_SLOWDOWN = 1.5
MAX_THREADS = 1024
STANDARD_OPTIONS = {"problem", "components", "seed", *SELECTION_FIELDS}  # any other case option selects an input
OPT_IN_KINDS = (HermitianProblem.kind,)  # benchmarked only if `problem` names them


@protect_inputs
@expand_options
def bench(
    *implementations: Implementation,
    command: Commands | None = None,
    sizes: Sequence[int] | None = None,
    budget: float | None = None,
    threads: int | Sequence[int] | None = None,
    baseline: str | Path | None = None,
    max_slowdown: float | None = None,
    jobs: int | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    **options: Unpack[ComparisonOptions],
) -> AuditReport:
    """Time implementations at increasing sizes, or on the `cases`, `data` or `matrix` given, and verify each answer.

    Conventions apply to the implementations that are not built in or, if there are none, to the built-in ones.
    As in `run`, they may be given by implementation name. `batch_size` selects the regime of stacks.

    Parameters
    ----------
    *implementations : str, callable or estimator
        As for `check`. Those that are not built in solve Kernel PCA, unless they take a matrix or `problem` is set.
    command : str, sequence of str or dict, optional
        Further programs that speak the adapter protocol (`--exec`), as for `run`.
    sizes : sequence of int, optional
        The values of n, at most 20,000. By default from 20 to 2,000, and to 20,000 for sparse matrices.
    budget : float, optional
        An implementation is dropped from larger sizes once a call takes this many seconds. By default 0.5, growing
        as n² above the default sizes.
    threads : int or sequence of int, optional
        The thread counts with which each implementation is timed. By default 1.
    baseline : str or Path, optional
        The report.json of an earlier `bench`, with which the times are compared.
    max_slowdown : float, optional
        The largest acceptable ratio of a time to that of the `baseline`. By default 1.5.
    jobs : int, optional
        No effect: one process runs at a time.
    timeout : float
        The time limit for one answer, in seconds.
    **options

    Returns
    -------
    AuditReport
        `results` has one entry for each measurement, whose `seconds` is the median. `data` has the `measurements`
        and `recommendations` of report.json. `exit_status` is 1 if an implementation that is not built in fails, or
        if there is a regression against the `baseline`.

    Examples
    --------
    >>> report = bench("numpy", matrix=[[2, 1], [1, 2]])
    >>> [(result.implementation, result.verdict) for result in report.results]
    [('numpy', 'pass')]
    """
    values: dict[str, Any] = {key: value for key, value in options.items() if value is not None}
    if budget is not None and not 0 < budget < math.inf:
        raise InputError(f"budget must be a positive number of seconds, not {budget}")
    if max_slowdown is not None and not 1 <= max_slowdown < math.inf:
        raise InputError(f"max_slowdown must be a ratio of at least 1, not {max_slowdown}")
    if max_slowdown is not None and baseline is None:
        raise InputError("--max-slowdown requires --baseline")
    sizes = _validate_counts("each size", sizes, 2, MAX_SIZE)
    thread_counts = _validate_counts("each thread count", threads, 1, MAX_THREADS) or [1]
    earlier = None if baseline is None else Baseline.read_report(Path(baseline))
    if kind := infer_problem_kind(implementations, values, timeout):
        values["problem"] = kind
    candidates, seed = Candidates(implementations, command, values), values.get("seed", 0)

    regimes, notes = _select_regimes(candidates, values, sizes)
    has_several_kinds = len({regime.kind for regime in regimes}) > 1
    plan = [
        (regime, subjects)
        for regime in regimes
        if (subjects := candidates.resolve_subjects(regime, has_several_kinds=has_several_kinds))
    ]
    if not plan:
        raise InputError("no implementation solves the selected problems")
    by_name = {subject.name: subject for _, subjects in plan for subject in subjects}
    require_known_names(list(by_name.values()), values)
    if earlier:
        external_names = [name for name, subject in by_name.items() if candidates.has_external and not subject.built_in]
        earlier.require_overlap([regime.name for regime, _ in plan], list(by_name), external_names)
    if candidates.has_external and candidates.has_named_built_in and values.keys() & ConventionOptions.__annotations__:
        notes.append("The declared conventions apply to your implementations; the built-in ones keep their own.")
    if thread_counts[-1] > (core_count := os.cpu_count() or 1):
        notes.append(f"{thread_counts[-1]} threads exceed the number of cores, {core_count}.")

    schedule = Schedule(budget, timeout, candidates.is_default, MIN_BASELINE_ROUNDS if earlier else MIN_ROUNDS)
    measurements, interrupted = list[Measurement](), False
    size_count, batches = sum(len(regime.sizes) for regime, _ in plan), _measure_plan(plan, thread_counts, schedule)
    try:
        with threadpool_limits(1):
            for batch in track_progress(batches, "Timing", size_count, auto_refresh=False):
                measurements += batch
    except KeyboardInterrupt:
        interrupted = True
    limit = max_slowdown or DEFAULT_MAX_SLOWDOWN
    comparison = earlier.compare_measurements(measurements, limit, seed) if earlier else None
    return build_report(BenchOutcome(measurements, comparison, interrupted), notes, schedule.describe_budget(), seed)


def _validate_counts(name: str, counts: Any, minimum: int, maximum: int) -> list[int]:
    """Return an integer or a sequence of them as a sorted list."""
    counts = [] if counts is None else counts if hasattr(counts, "__len__") else [counts]
    for count in counts:
        limits.require_integer(name, count, minimum, maximum)
    return sorted(set(map(int, counts)))


def _select_regimes(
    candidates: Candidates, options: Mapping[str, Any], sizes: Sequence[int]
) -> tuple[list[Regime], list[str]]:
    """Return the regimes, grouped by kind, and notes on their selection."""
    if options.keys() & CaseOptions.__annotations__.keys() - STANDARD_OPTIONS:
        selection = select_cases(options, candidates.implementations)
        return [build_case_regime(case, sizes) for case in selection.cases], list(selection.notes)
    limits.require_integer("components", options.get("components", 1), 1)
    limits.require_integer("seed", seed := options.get("seed", 0), 0)
    pairs = PairSelection.from_options(options) if options.keys() & SELECTION_FIELDS else None
    regimes = build_standard_regimes(options.get("components"), seed, pairs)
    if "batch_size" in options:
        limits.require_integer("batch_size", options["batch_size"], 1, MAX_BATCH_SIZE)
        regimes = [build_stack_regime(options["batch_size"], options.get("components"), seed, pairs)]
    elif candidates.is_default and not (pairs or "components" in options):
        regimes.append(build_stack_regime(DEFAULT_BATCH_SIZE, None, seed, None))
    default_kind = (EigenProblem.kind if pairs else DEFAULT_KIND) if candidates.has_external else None
    if kind := options.get("problem", default_kind):
        regimes = [regime for regime in regimes if regime.kind == get_problem_spec(kind).problem_type.kind]
    else:
        regimes = [regime for regime in regimes if regime.kind not in OPT_IN_KINDS]
    if not regimes:
        option = pairs.arguments[0] if pairs and "batch_size" not in options else "--batch-size"
        raise InputError(f"{option} does not go with the regimes of --problem {kind}")
    kinds = [regime.kind for regime in regimes]
    regimes = [regime.select_sizes(sizes) for regime in sorted(regimes, key=lambda regime: kinds.index(regime.kind))]
    ranges = [
        f"{regime.name} is limited to n from {regime.min_size:,} to {regime.max_size:,}"
        for regime in regimes
        if len(regime.sizes) < max(len(sizes), 1)
    ]
    if not any(regime.sizes for regime in regimes):
        raise InputError(f"no size is within the range of a regime: {ranges[0]}")
    return [regime for regime in regimes if regime.sizes], [f"Sizes were omitted: {'; '.join(ranges)}."] * bool(ranges)


def _measure_plan(
    plan: Sequence[tuple[Regime, Sequence[Subject]]], thread_counts: Sequence[int], schedule: Schedule
) -> Iterator[list[Measurement]]:
    with closing(WorkerPool(schedule.timeout)) as pool:
        for regime, subjects in plan:
            participants = [pool.build_participant(subject, count) for subject in subjects for count in thread_counts]
            yield from measure_regime(regime, participants, schedule)
