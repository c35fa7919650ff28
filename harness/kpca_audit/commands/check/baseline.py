"""Compares results with an earlier report.json."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import msgspec

from kpca_audit.presentation.findings import build_verdict_cell, get_reason
from kpca_audit.reporting.document import Block, Cell, Heading, Table
from kpca_audit.reporting.report import ReportRecord, decode_report
from kpca_audit.runner.results import Result
from kpca_audit.utils.text import format_digits
from kpca_audit.verification.tolerances import MAX_ERROR_RATIO
from kpca_audit.verification.verdict import PRECISION_LOSS_VERDICTS, VERDICTS_WORST_FIRST, Verdict, is_failure
from kpca_cases.errors import InputError

CATEGORIES = ("new", "known", "fixed", "lost_digits", "no_longer_judged")
ANSWERED_VERDICTS = ("pass", "imprecise", "fail")
NOISE_DIGITS = 1.5  # smaller differences occur between machines
SEVERE_DIGITS = 3  # a known failure that loses more, in digits or in the ratio of a check, is a new one


class BaselineResult(msgspec.Struct):
    case: str
    implementation: str
    problem: str
    verdict: Verdict
    digits: float | None = None
    setting: str | None = None
    check: str | None = None
    digest: str | None = None
    ratios: dict[str, float | None] = {}
    skipped: list[str] = []
    evidence: list[dict[str, str | float | None]] = []


class _BaselineReport(ReportRecord):
    results: list[BaselineResult]


@dataclass(frozen=True)
class Change:
    """A result with its baseline. `regression` is the reason for a new failure that its verdict does not show."""

    result: Result
    before: BaselineResult | None
    categories: Sequence[str]
    regression: str | None = None


@dataclass(frozen=True)
class BaselineComparison:
    changes: Sequence[Change]

    @property
    def new_failures(self) -> list[Result]:
        """The results that fail the check. A regression replaces the cause."""
        return [
            replace(change.result, cause=change.regression or change.result.cause)
            for change in self.changes
            if "new" in change.categories
        ]

    @property
    def headline(self) -> str:
        counts = ", ".join(f"{len(cases)} {name.replace('_', ' ')}" for name, cases in self.build_data().items())
        return f"Against the baseline: {counts}."

    def build_data(self) -> dict[str, list[str]]:
        return {
            name: [change.result.case for change in self.changes if name in change.categories] for name in CATEGORIES
        }

    def build_blocks(self) -> list[Block]:
        """One row for each changed case, with new failures first."""
        changes = [change for change in self.changes if set(change.categories) - {"known"}]
        rows = [
            [
                ", ".join(change.categories).replace("_", " "),
                change.result.case,
                *map(_build_cell, (change.before, change.result)),
                change.regression or "",
            ]
            for change in sorted(changes, key=lambda change: CATEGORIES.index(change.categories[0]))
        ]
        return [Heading("Changes"), Table(["change", "case", "baseline", "now", "regression"], rows)] if rows else []


@dataclass(frozen=True)
class Baseline:
    results: Sequence[BaselineResult]

    @classmethod
    def read_report(cls, path: Path, name: str) -> Self:
        """A report on one implementation serves under any `name`, since files and commands get renamed."""
        report = decode_report(path, _BaselineReport, "a run or a check")
        names = {result.implementation for result in report.results}
        if len(names) > 1 and name not in names:
            raise InputError(f"{path} has results for {', '.join(sorted(names))}, but none for {name}")
        return cls([result for result in report.results if len(names) == 1 or result.implementation == name])

    def compare_results(self, results: Sequence[Result], *, strict: bool) -> BaselineComparison:
        by_name = {(entry.problem, entry.case): entry for entry in self.results}
        by_digest = {(entry.problem, entry.digest): entry for entry in self.results if entry.digest}
        changes = []
        for result in results:
            before = by_name.get((result.problem, result.case))
            if not (before and _is_same_problem(before, result)):
                before = by_digest.get((result.problem, result.digest or ""))
            changes.append(_classify_change(before, result, strict=strict))
        return BaselineComparison(changes)

    def find_absent_cases(self, results: Sequence[Result]) -> list[str]:
        present = {result.case for result in results}
        return [
            entry.case for entry in self.results if entry.case not in present and entry.verdict in ANSWERED_VERDICTS
        ]


def _is_same_problem(before: BaselineResult, result: Result) -> bool:
    if before.digest:
        return before.digest == result.digest
    # Shared cases have no digest. Nor does a report of version 0.1.0, but its evidence distinguishes most files.
    if not result.shared and before.evidence and result.evidence:
        expected = before.evidence[0].get("expected")
        if not (isinstance(expected, float) and math.isclose(expected, result.evidence[0].expected, rel_tol=1e-9)):
            return False
    return before.setting in (None, result.setting)


def _classify_change(before: BaselineResult | None, result: Result, *, strict: bool) -> Change:
    is_failing = result.fails(strict=strict)
    if before is None:
        return Change(result, None, ["new"] * is_failing)
    was_failing = is_failure(before.verdict, shared=result.shared, strict=strict)
    is_known = is_failing and was_failing and _is_same_or_milder(before.verdict, result.verdict)
    lost_digits = 0 if before.digits is None or result.digits is None else before.digits - result.digits
    # No coverage is lost if a crash becomes `unsupported`, or if an answer is on the border of `breakdown`.
    has_lost_coverage = (
        result.answerable
        and not result.is_judged(strict=strict)
        and before.verdict in ANSWERED_VERDICTS
        and (result.verdict != "breakdown" or lost_digits > NOISE_DIGITS)
    )
    lost_checks = [name for name in result.skipped if name in before.ratios and name not in before.skipped]
    regression = None
    if has_lost_coverage:
        regression = f"lost coverage: the baseline has {before.verdict}, and the case is now {result.verdict}"
    elif lost_checks and (is_known or not is_failing):
        regression = f"lost outputs: the baseline has the checks {', '.join(lost_checks)}, which are now skipped"
    elif is_known and _is_much_worse(before, result, lost_digits):
        regression = f"a known failure is much worse than in the baseline: {get_reason(result)}"
    is_new = bool(regression) or (is_failing and not is_known)
    categories = {
        "new": is_new,
        "known": is_known and not is_new,
        "fixed": was_failing and not is_failing and result.is_judged() and not is_new,
        "lost_digits": lost_digits > NOISE_DIGITS,
        "no_longer_judged": has_lost_coverage,
    }
    return Change(result, before, [name for name in CATEGORIES if categories[name]], regression)


def _is_much_worse(before: BaselineResult, result: Result, lost_digits: float) -> bool:
    """Digits follow the worst output, so each check is compared too: one known failure must not hide another."""
    if lost_digits > SEVERE_DIGITS or (lost_digits > NOISE_DIGITS and (result.digits or 0) < 1):
        return True
    if result.check in ("shape", "input") and before.check not in (None, result.check):
        return True
    return any(
        (result.ratios.get(name) or 0) > 10**SEVERE_DIGITS * max(ratio, MAX_ERROR_RATIO)
        for name, ratio in before.ratios.items()
        if ratio is not None
    )


def _is_same_or_milder(before: Verdict, after: Verdict) -> bool:
    """A wrong answer that has become a crash, or the reverse, is a new failure."""
    is_milder = VERDICTS_WORST_FIRST.index(after) > VERDICTS_WORST_FIRST.index(before)
    return after == before or (after in PRECISION_LOSS_VERDICTS and is_milder)


def _build_cell(result: Result | BaselineResult | None) -> str | Cell:
    if result is None:
        return "absent"
    digits = "" if result.digits is None else f", {format_digits(result.digits)} digits"
    return build_verdict_cell(result.verdict, result.verdict + digits)
