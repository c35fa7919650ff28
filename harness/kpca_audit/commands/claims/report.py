"""The report of `kpca-audit claims`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from kpca_audit.commands.claims.catalogue import Claim, Statement
from kpca_audit.commands.claims.comparison import Comparison, Verdict, get_worst_verdict
from kpca_audit.commands.claims.experiments import RECORDED_SOLVER_NAME, ExperimentResult
from kpca_audit.reporting.document import (
    Block,
    Bullets,
    Cell,
    CollapsibleSection,
    Finding,
    Heading,
    Paragraph,
    Style,
    Table,
)
from kpca_audit.reporting.report import Report
from kpca_audit.utils.text import format_count, format_single_line

VERDICT_STYLES: dict[Verdict, Style] = {"refuted": "bad", "varies": "warn", "holds": "good"}
MAX_TERMINAL_ROWS = 14


@dataclass(frozen=True)
class ClaimResult:
    id: str
    statement: Statement
    comparisons: Sequence[Comparison]

    @property
    def verdict(self) -> Verdict:
        return get_worst_verdict(self.comparisons)

    @property
    def worst_comparison(self) -> Comparison:
        return next(comparison for comparison in self.comparisons if comparison.verdict == self.verdict)


@dataclass(frozen=True, kw_only=True)
class ClaimsReport(Report):
    claims: Sequence[ClaimResult] = field(default=(), repr=False)
    experiments: Sequence[ExperimentResult] = field(default=(), repr=False)

    @property
    def verdicts(self) -> dict[str, Verdict]:
        return {claim.id: claim.verdict for claim in self.claims}


def build_report(
    claims: Sequence[Claim],
    results: Sequence[ClaimResult],
    skip_reasons: dict[str, str],
    experiments: Sequence[ExperimentResult],
) -> ClaimsReport:
    # A refuted number is listed before a qualitative statement that fails our criterion.
    failures = [result for result in results if result.verdict != "holds"]
    failures.sort(key=lambda result: (result.verdict != "refuted", result.statement.criterion is not None))
    anchors = {result.id: f"claim-{number}" for number, result in enumerate(failures, start=1)}
    skipped = [_encode_skipped_claim(claim, skip_reasons[claim.id]) for claim in claims if claim.id in skip_reasons]
    unchecked = [_encode_skipped_claim(claim, reason) for claim in claims if (reason := claim.statement.unchecked)]
    body = _build_experiment_section(experiments) if experiments else []
    if failures:
        body += [Heading("Claims that do not hold"), *(_build_finding(result, anchors) for result in failures)]
    if results:
        body += [Heading("All recomputed claims"), _build_overview_table(results, anchors)]
    for title, records in (("Not run", skipped), ("Not checkable by computation", unchecked)):
        if records:
            rows = [list(record.values()) for record in records]
            body += [Heading(title), Table(["claim", "source", "statement", "reason"], rows)]
    has_summary = failures or 0 < len(results) <= MAX_TERMINAL_ROWS
    return ClaimsReport(
        command="claims",
        title="Published claims, recomputed",
        headline=list(_generate_headline(results, experiments, len(skipped), len(unchecked))),
        summary=[_build_summary_table(failures or results)] if has_summary else [],
        body=body,
        data={
            "claims": [*map(_encode_claim_result, results)],
            "not_run": skipped,
            "unchecked": unchecked,
            "experiments": [*map(_encode_experiment_result, experiments)],
        },
        claims=results,
        experiments=experiments,
    )


def _generate_headline(
    results: Sequence[ClaimResult], experiments: Sequence[ExperimentResult], skipped_count: int, unchecked_count: int
) -> Iterator[str]:
    verdicts_by_publication: dict[str, Counter[Verdict]] = {}
    for result in results:
        verdicts_by_publication.setdefault(result.statement.source.partition(",")[0], Counter())[result.verdict] += 1
    for publication, verdicts in verdicts_by_publication.items():
        failure_counts = {"refuted": verdicts["refuted"], "varying with the platform or seed": verdicts["varies"]}
        confirmed = f"{verdicts['holds']} of {format_count(verdicts.total(), 'claim')} confirmed"
        yield f"{publication}: {', '.join([confirmed, *_format_counts(failure_counts)])}."
    if experiments:
        for result in results:
            if result.verdict == "refuted" and not (statement := result.statement).criterion:
                recomputed = result.worst_comparison.recomputed
                yield f"Refuted, from {statement.source}: {statement.says} Recomputed: {recomputed}."
                break
        match_count = sum(not experiment.deviations[RECORDED_SOLVER_NAME] for experiment in experiments)
        yield f"The recorded Rust answers match {match_count} of the IX lesson's {len(experiments)} experiments."
    if counts := _format_counts(
        {"not run (see --all)": skipped_count, "not checkable by computation": unchecked_count}
    ):
        yield f"Without a verdict: {' and '.join(counts)}."


def _format_counts(counts: dict[str, int]) -> list[str]:
    return [f"{number} {label}" for label, number in counts.items() if number]


def _build_summary_table(results: Sequence[ClaimResult]) -> Table:
    rows = []
    for result in results[:MAX_TERMINAL_ROWS]:
        worst = result.worst_comparison
        stated = worst.stated + " (our criterion)" * bool(result.statement.criterion)
        rows.append(
            [
                format_single_line(result.id, 32),
                result.verdict,
                format_single_line(stated, 32),
                format_single_line(worst.recomputed, 40),
            ]
        )
    caption = f"The report lists {len(results) - len(rows)} more." if len(results) > len(rows) else ""
    return Table(["claim", "verdict", "stated", "recomputed"], rows, caption)


def _build_finding(result: ClaimResult, anchors: dict[str, str]) -> Finding:
    rows: list[list[str | Cell]] = [
        [
            row.quantity,
            row.stated,
            row.recomputed,
            Cell(row.verdict, VERDICT_STYLES[row.verdict]) if row.verdict else "",
        ]
        for row in result.comparisons
    ]
    table = Table(["quantity", "stated", "recomputed", "verdict"], rows)
    title, paragraph = f"{result.id} ({result.statement.source})", Paragraph(_format_statement(result.statement))
    return Finding(anchors[result.id], result.verdict, VERDICT_STYLES[result.verdict], title, [paragraph, table])


def _build_overview_table(results: Sequence[ClaimResult], anchors: dict[str, str]) -> Table:
    rows: list[list[str | Cell]] = [
        [
            result.id,
            Cell(result.verdict, VERDICT_STYLES[result.verdict], anchors.get(result.id)),
            f"{result.statement.source}: {_format_statement(result.statement)}",
            "; ".join(map(_format_comparison, result.comparisons)),
        ]
        for result in results
    ]
    caption = "A number holds if the recomputed value rounds to it. Component signs are ignored."
    caption += " Fractions, and the lessons' integers, must be exact."
    return Table(["claim", "verdict", "statement", "recomputed"], rows, caption, filterable=True)


def _format_comparison(comparison: Comparison) -> str:
    is_different = comparison.stated not in ("", comparison.recomputed)
    suffix = f" (stated: {format_single_line(comparison.stated, 200)})" if is_different else ""
    return f"{comparison.quantity}: {format_single_line(comparison.recomputed, 200)}{suffix}"


def _format_statement(statement: Statement) -> str:
    return statement.says + (f" Our criterion: {statement.criterion}" if statement.criterion else "")


def _build_experiment_section(results: Sequence[ExperimentResult]) -> list[Block]:
    from kpca_audit.commands.claims import plots

    rows: list[list[str | Cell]] = []
    notes, defect_numbers = [], []
    for number, result in enumerate(results, start=1):
        deviation_cell = Cell("differs", "muted" if result.experiment.predicts_a_defect else "bad")
        cells = [deviation_cell if lines else Cell("as predicted", "good") for lines in result.deviations.values()]
        rows.append([f"{number}. {result.experiment.title}", *cells])
        notes += [f"{number}, {name}: {'; '.join(lines)}" for name, lines in result.deviations.items() if lines]
        if result.experiment.predicts_a_defect:
            defect_numbers.append(str(number))
    caption = f"Experiments {' and '.join(defect_numbers)} predict defects of IX, so a correct implementation differs."
    return [
        Heading("The IX lesson's experiments"),
        Paragraph("The lesson proposes these experiments and predicts their results, but does not run them."),
        Table(["experiment", *results[0].deviations], rows, caption),
        CollapsibleSection("Deviations from the predictions", [Bullets(notes)]),
        plots.plot_rings(),
        plots.plot_radial_rank(),
        plots.plot_horseshoe(),
    ]


def _encode_skipped_claim(claim: Claim, reason: str) -> dict[str, str]:
    return {"id": claim.id, "source": claim.statement.source, "says": claim.statement.says, "why": reason}


def _encode_claim_result(result: ClaimResult) -> dict[str, Any]:
    return {
        "id": result.id,
        "verdict": result.verdict,
        "source": result.statement.source,
        "says": result.statement.says,
        "criterion": result.statement.criterion,
        "quantities": [
            {"quantity": row.quantity, "stated": row.stated, "recomputed": row.recomputed, "verdict": row.verdict}
            for row in result.comparisons
        ],
    }


def _encode_experiment_result(result: ExperimentResult) -> dict[str, Any]:
    return {"title": result.experiment.title, "claims": result.experiment.claims, "departures": result.deviations}
