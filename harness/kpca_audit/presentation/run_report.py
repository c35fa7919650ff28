"""The parts of a report on a run."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

from kpca_audit.presentation import tables
from kpca_audit.presentation.findings import (
    ResultGroup,
    build_group_finding,
    describe_reproducer,
    get_reason,
    group_results,
    list_findings,
)
from kpca_audit.presentation.plots import plot_overview, plot_parameter_sweeps
from kpca_audit.reporting.document import Block, Code, CollapsibleSection, Heading, Paragraph
from kpca_audit.reporting.report import Report
from kpca_audit.reproducers.files import ReproducerRequest
from kpca_audit.runner.results import Result
from kpca_audit.runner.run import RunResults
from kpca_audit.utils.text import format_count, format_single_line
from kpca_cases.suite import Case
from kpca_implementations.registry import BUILT_IN_IMPLEMENTATIONS

IX_TIMING_NOTE = "The times of ix are those of the transcription, not of IX itself."
MAX_TERMINAL_FINDINGS = 9
MAX_PAGE_FINDINGS = 60  # the rest appear only in the grid and in report.json


@dataclass(frozen=True, kw_only=True)
class AuditReport(Report):
    """A report with one result for each implementation and case."""

    results: Sequence[Result] = field(default=(), repr=False)


@dataclass(frozen=True)
class RunPresentation:
    run: RunResults
    has_reproducers: bool = True

    @cached_property
    def cases(self) -> dict[str, Case]:
        return {case.id: case for case in self.run.cases}

    @cached_property
    def groups(self) -> list[ResultGroup]:
        return group_results(self.run.results, self.cases)

    @cached_property
    def reproducer_requests(self) -> list[ReproducerRequest]:
        """Recorded answers have no implementation to call."""
        subjects = {subject.name: subject for subject in self.run.subjects if subject.target or subject.command}
        return [
            ReproducerRequest(
                subjects[result.implementation],
                self.cases[result.case],
                result,
                get_reason(result),
                result.stateful,
            )
            for result in (group.example for group in self.groups[:MAX_PAGE_FINDINGS])
            if result.implementation in subjects and self.has_reproducers and not self.run.interrupted
        ]

    def list_caveats(self) -> list[str]:
        """Return the sentences that a headline needs before a pass can be trusted."""
        run, lines = self.run, []
        if run.interrupted:
            expected = format_count(len(run.cases) * len(run.subjects), "result")
            lines.append(f"Interrupted, with {len(run.results)} of {expected}.")
        if len(run.cases) == 1 and any(not result.answerable for result in run.results):
            lines.append("This problem has no answer, so a finite answer fails.")
        for subject in run.subjects:
            skipped_sets = {frozenset(result.skipped) for result in run.get_results(subject) if result.ratios}
            lines += describe_skipped_checks(subject.name, skipped_sets)
        lines += [*run.call_notes, *_describe_warnings(run.results)]
        lines += _list_library_notes(run)
        return lines + _describe_weak_passes([result for result in run.results if result.verdict == "pass"])

    def build_summary(self) -> list[Block]:
        blocks: list[Block] = [tables.build_totals_table(self.run)]
        if self.groups:
            blocks += list_findings(self.groups, MAX_TERMINAL_FINDINGS)
            blocks.append(Code(f"Replay the first with:\n{self.groups[0].example.replay}"))
        return blocks

    def build_body(self, before_findings: Sequence[Block] = ()) -> list[Block]:
        run, groups = self.run, self.groups[:MAX_PAGE_FINDINGS]
        blocks: list[Block] = [tables.build_totals_table(run), *before_findings]
        if groups:
            figures = {anchor: [figure] for anchor, figure in plot_parameter_sweeps(run.results, groups).items()}
            blocks += [Heading("Findings"), tables.build_findings_table(groups)]
            if omitted_count := len(self.groups) - len(groups):
                blocks.append(
                    Paragraph(f"{format_count(omitted_count, 'more finding')} only in the grid and report.json.")
                )
            for number, group in enumerate(groups, start=1):
                notes = [describe_reproducer(number, group.example)] * bool(self.reproducer_requests)
                blocks.append(build_group_finding(group, self.cases, [*notes, *figures.get(group.anchor, ())]))
        if overview := plot_overview(run.results):
            blocks += [Heading("Overview"), overview]
        blocks += [Heading("Grid"), tables.build_grid_table(run, groups)]
        if run.differences:
            blocks += [Heading("Differences"), tables.build_differences_table(run)]
        if (checks := tables.build_checks_table(run)).rows:
            blocks += [Heading("Checks"), checks]
        if (warnings := tables.build_warnings_table(run)).rows:
            blocks += [Heading("Warnings"), warnings]
        if (unjudged := tables.build_unjudged_table(run)).rows:
            blocks.append(CollapsibleSection("Why cases were not judged", [unjudged]))
        if any(subject.built_in and subject.name.startswith("ix") for subject in run.subjects):
            blocks.append(Paragraph(IX_TIMING_NOTE))
        return blocks

    def build_data(self) -> dict[str, Any]:
        run = self.run
        return {
            "interrupted": run.interrupted,
            "conventions": {
                subject.name: asdict(subject.conventions)
                | {"nonfinite": subject.conventions.get_nonfinite_policy(run.cases[0].problem)}
                for subject in run.subjects
            },
            "results": [result.build_record() for result in run.results],
            "differences": list(map(vars, run.differences)),
        }


def describe_skipped_checks(name: str, skipped_sets: Collection[frozenset[str]]) -> list[str]:
    """Name the checks that are in all of `skipped_sets`, which has the skipped checks of each measured answer."""
    if not (skipped_sets and (skipped := frozenset.intersection(*skipped_sets))):
        return []
    return [f"Skipped for {name}, which does not return the output: {', '.join(sorted(skipped))}."]


def _describe_warnings(results: Sequence[Result]) -> list[str]:
    if not (counts := Counter(result.implementation for result in results if result.warnings)):
        return []
    entries = ", ".join(f"{name} on {format_count(count, 'case')}" for name, count in counts.items())
    text = Counter(text for result in results for text in result.warnings).most_common(1)[0][0]
    return [f"Warnings were emitted by {entries}. The most frequent: {format_single_line(text, 120)}"]


def _list_library_notes(run: RunResults) -> list[str]:
    """Return the registry's notes on the built-ins that have a failure. Equal notes are merged."""
    names_by_note = defaultdict(list)
    for subject in run.subjects:
        if subject.built_in and any(result.fails() for result in run.get_results(subject)):
            names_by_note[BUILT_IN_IMPLEMENTATIONS[subject.name].note].append(subject.name)
    return [f"{', '.join(names)}: {note}" for note, names in names_by_note.items() if note]


def _describe_weak_passes(passes: Sequence[Result]) -> list[str]:
    """One sentence for each weakness, with the count of each implementation that has it."""
    weaknesses: dict[str, Callable[[Result], bool]] = {
        "no correct digits in a small eigenvalue, since the tolerance is relative to the largest one": (
            lambda result: result.small_eigenvalue_digits == 0
        ),
        "a negative eigenvalue for a positive definite matrix": lambda result: result.false_negative_eigenvalues,
        "no proved digit in eigenvalues at or near zero": (
            lambda result: result.has_unresolved_eigenvalues and not result.shared
        ),
    }
    lines = []
    for description, has_weakness in weaknesses.items():
        if counts := Counter(result.implementation for result in passes if has_weakness(result)):
            entries = (f"{name} on {format_count(count, 'case')}" for name, count in counts.items())
            lines.append(f"Passes with {description}: {', '.join(entries)}.")
    return lines
