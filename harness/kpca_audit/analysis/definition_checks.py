"""The result of checking a method against its mathematical definition, and its presentation in a report."""

from collections.abc import Sequence
from dataclasses import dataclass

from kpca_audit.presentation.findings import VERDICT_STYLES
from kpca_audit.reporting.document import Cell, Table
from kpca_audit.verification.verdict import Verdict, is_failure


@dataclass(frozen=True)
class DefinitionCheck:
    """`error` is the value compared with `limit`, and `detail` describes it. The fields are keys of report.json."""

    method: str
    name: str
    verdict: Verdict
    detail: str
    error: float | None = None
    limit: float | None = None


def check_error_limit(method: str, name: str, error: float, limit: float, detail: str) -> DefinitionCheck:
    """Pass if `error` <= `limit`, so that a NaN error fails."""
    return DefinitionCheck(method, name, "pass" if error <= limit else "fail", detail, float(error), limit)


def build_check_table(checks: Sequence[DefinitionCheck]) -> Table:
    rows: list[list[str | Cell]] = [
        [
            Cell(check.verdict, VERDICT_STYLES[check.verdict]),
            check.method,
            check.name,
            *("–" if value is None else f"{value:.2g}".replace("-", "−") for value in (check.error, check.limit)),
            check.detail,
        ]
        for check in checks
    ]
    return Table(["verdict", "method", "check", "error", "limit", "detail"], rows)


def format_failure_prefix(checks: Sequence[DefinitionCheck]) -> str:
    """Return the sentence that precedes a recommendation if a check failed, or else an empty string."""
    failures = [check for check in checks if is_failure(check.verdict, shared=False, strict=False)]
    methods = ", ".join(dict.fromkeys(check.method for check in failures))
    return methods and f"A check against the definition FAILED for {methods}. "


def summarise_checks(checks: Sequence[DefinitionCheck]) -> str:
    not_passed = [f"{check.method}, {check.name} ({check.verdict})" for check in checks if check.verdict != "pass"]
    summary = f"{len(checks) - len(not_passed)} of {len(checks)} checks against the definitions pass."
    return f"{summary} Not passed: {'; '.join(not_passed)}." if not_passed else summary
