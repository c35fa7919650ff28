"""Audits the transcription against recordings of the Rust code, and IX against the oracle."""

from collections.abc import Sequence
from pathlib import Path

from kpca_audit.commands.ix.defects import measure_defects
from kpca_audit.commands.ix.replay import replay_recordings
from kpca_audit.commands.ix.report import IxReport, ReplaySummary, build_report
from kpca_audit.commands.ix.stage_errors import StageErrors, measure_stage_errors
from kpca_audit.commands.ix.stages import find_unknown_keys
from kpca_audit.commands.ix.upstream_checks import run_ring_test
from kpca_audit.reporting.report import protect_inputs
from kpca_audit.runner.options import validate_arguments
from kpca_audit.runner.run import run_cases
from kpca_audit.runner.selection import select_cases
from kpca_audit.utils.mapping import map_with_cache
from kpca_audit.workers.subject import resolve_subject
from kpca_cases.recordings import IX_RECORDINGS, read_recordings


@protect_inputs
@validate_arguments
def ix(
    *, recordings: str | Path | None = None, cases: str | Path | Sequence[str | Path] = (), jobs: int | None = None
) -> IxReport:
    """Replay recordings of IX against its transcription, then verify `ix` and `ix-repaired` against the oracle.

    Parameters
    ----------
    recordings : str or Path, optional
        A JSON Lines file of recordings (docs/formats.md) to replay instead of the shipped ones.
    cases : str, Path or sequence of these, optional
        Case ids, glob patterns or suite files to verify (docs/cases.md). By default, every shared Kernel PCA case.
    jobs : int, optional
        The maximum number of worker processes that run at once. By default, the number of CPU cores.

    Returns
    -------
    IxReport
        `recordings` summarises the replay, `defects` lists IX's defects, and `results` and `stage_errors` have one
        entry for each implementation and case. `exit_status` is 1 if a recording is not reproduced.

    Raises
    ------
    InputError
        If `recordings` is unreadable or invalid, or `cases` matches no case.
    """
    selection = select_cases({"cases": cases})
    entries = read_recordings(IX_RECORDINGS if recordings is None else Path(recordings))
    file = None if recordings is None else str(recordings)
    replay_summary = ReplaySummary(file, len(entries), replay_recordings(entries), find_unknown_keys(entries))
    subjects = [resolve_subject(name, selection.kind) for name in ("ix", "ix-repaired")]
    run_results = run_cases(subjects, selection.cases, jobs=jobs)
    problems = {case.id: case.problem for case in selection.cases}
    results = [] if run_results.interrupted else run_results.results
    argument_lists = [(result.case, problems[result.case], result.implementation) for result in results]
    stage_errors = map_with_cache(measure_stage_errors, argument_lists, StageErrors, "Measuring stages", jobs)
    return build_report(replay_summary, run_results, stage_errors, measure_defects(), run_ring_test())
