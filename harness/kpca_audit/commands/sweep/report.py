"""Builds the report of a sweep: text, tables, JSON record and CSV files."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from kpca_audit.commands.sweep import plots
from kpca_audit.commands.sweep.projections import Projection
from kpca_audit.commands.sweep.result import SHUFFLE_COUNT, ClassSeparation, Finding, Separation, SweepResult
from kpca_audit.commands.sweep.significance import SIGNIFICANCE_LEVEL
from kpca_audit.reporting.document import Block, Cell, Heading, Paragraph, Table
from kpca_audit.reporting.report import Report
from kpca_audit.utils.text import deduplicate_names, format_count, format_csv
from kpca_cases.tables.sheet import format_list

LIMITATIONS: dict[Finding, str] = {
    "structure": (
        "“Structure” means that gaps or valleys of the density separate the groups, by a test that reports them in at "
        "most about 5% of samples from connected shapes. It assumes independent rows, and can take a narrow neck for a "
        "valley. A group may have subgroups that are too small to establish."
    ),
    "inconclusive": (
        "“Inconclusive” is common for curves, skewed or discrete columns, overlapping groups, and real groups in fewer "
        "than about 150 rows. Look at the projections; more rows may decide it."
    ),
    "none": (
        "“None” does not prove that there are no groups. The tests can miss groups that overlap substantially, that "
        "have few rows or under a tenth of all rows, or that many irrelevant columns hide."
    ),
}


@dataclass(frozen=True, kw_only=True)
class SweepReport(Report):
    finding: Finding
    p_value: float  # against the controls
    groups: list[int] | None = field(repr=False)  # of each swept row, from 1 by decreasing size
    structure: Separation | None  # the window of γ, the suggested γ and the component's rank
    classes: ClassSeparation | None  # the test of the labels
    projections: Sequence[Projection] = field(repr=False)


def build_report(result: SweepResult) -> SweepReport:
    gamma_table = _build_gamma_table(result)
    suggested_blocks: list[Block] = (
        [Heading("At the suggested γ"), plots.plot_suggested_component(result)] if result.suggested_separation else []
    )
    finding = result.finding
    return SweepReport(
        command="sweep",
        title=f"Are the groups in {result.table.name} real?",
        headline=[
            _describe_finding(result),
            *_describe_classes(result),
            _describe_settings(result),
            *result.table.notes,
            *result.cautions,
        ],
        summary=[gamma_table, Paragraph(LIMITATIONS[finding])],
        body=[
            *suggested_blocks,
            *(Heading("Projections over γ"), plots.plot_projections(result), gamma_table),
            *(Heading("Comparison with the controls"), plots.plot_statistics(result)),
            *(Heading("Limitations"), Paragraph(LIMITATIONS[finding])),
            Heading("Scores"),
            Paragraph(
                f"scores.csv, beside this report, has the scores at γ = {result.featured_projection.gamma:.3g}, and "
                "scores-by-gamma.csv those at every γ. Both have full accuracy, and the source's row numbers."
            ),
        ],
        data={"finding": finding, **_build_record(result)},
        attachments={
            "scores.csv": format_csv(_list_score_rows(result, [result.featured_projection])),
            "scores-by-gamma.csv": format_csv(_list_score_rows(result, result.projections)),
        },
        seed=result.seed,
        finding=finding,
        p_value=result.significance.p_value,
        groups=(result.groups + 1).tolist() if result.structure else None,
        structure=result.structure,
        classes=result.classes,
        projections=result.projections,
    )


def _describe_finding(result: SweepResult) -> str:
    p_text = f"p = {result.significance.p_value:.2g}"
    if result.structure:
        sizes = np.bincount(result.groups)
        return (
            f"Finding: structure. Gaps or valleys of the density divide the rows into {len(sizes)} groups "
            f"(sizes {format_list(sizes)}). {_describe_window(result.structure)}"
        )
    if result.finding == "inconclusive":
        return (
            f"Finding: inconclusive. The data has a deeper valley than featureless controls ({p_text}), but a "
            "connected shape could explain it, so no groups are reported."
        )
    return f"Finding: none ({p_text}). No γ shows groups more clearly than controls without groups do."


def _describe_classes(result: SweepResult) -> Iterator[str]:
    if classes := result.classes:
        p_text = f"p = {classes.p_value:.2g} against {SHUFFLE_COUNT} shuffles of the labels"
        if classes.separate:
            verb = "separate" if classes.share >= 0.5 else "differ beyond chance, but overlap substantially"
            yield f"The classes {verb} ({p_text}). {_describe_window(classes)}"
        else:
            yield (
                f"The classes do not separate beyond chance ({p_text}). At best, component {classes.rank} at "
                f"γ = {classes.suggested_gamma:.3g} has {classes.share:.0%} of its variance between them."
            )


def _describe_window(separation: Separation) -> str:
    low, high = separation.window
    window = f"from γ = {low:.3g} to {high:.3g}" if low < high else f"at γ = {low:.3g} only"
    return (
        f"They are visible {window}. Suggested: γ = {separation.suggested_gamma:.3g}, where component "
        f"{separation.rank} has {separation.share:.0%} of its variance between them; linear PCA's best has "
        f"{separation.linear_share:.0%}."
    )


def _describe_settings(result: SweepResult) -> str:
    table, kernel = result.table, result.kernel
    parameters = "".join(f", {key} {value:g}" for key, value in kernel.parameters.items() if key != "gamma")
    scaling = "standardised (see --no-standardise)" if result.is_standardised else "not standardised"
    return (
        f"{table.name}: {format_count(len(table.rows), 'row')}, {scaling}. {table.describe_columns()} "
        f"Kernel: {kernel.name}{parameters}; the median heuristic gives "
        f"γ = {result.median_gamma:.3g}."
    )


def _list_gamma_records(result: SweepResult) -> Iterator[dict[str, Any]]:
    """Yield one record per γ. The statistic and the p-value are None where K ≈ I."""
    significance = result.significance
    statistics = dict(zip(significance.gammas, significance.statistic.tolist(), strict=True))
    p_values = dict(zip(significance.gammas, significance.p_values.tolist(), strict=True))
    for projection in result.projections:
        tested = {"statistic": statistics.get(projection.gamma), "p_value": p_values.get(projection.gamma)}
        yield {
            "gamma": projection.gamma,
            "eigenvalues": projection.eigenvalues.tolist(),
            "marks": projection.marks,
            **tested,
        }


def _build_gamma_table(result: SweepResult) -> Table:
    separations = {
        name: separation
        for name, separation in [("groups", result.structure), ("classes", result.classes)]
        if separation
    }
    rows: list[list[str | Cell]] = [
        [
            *(f"{value:.3g}" for value in (row["gamma"], *row["eigenvalues"][:2])),
            _format_p_value(row["p_value"]) if row["p_value"] else "–",
            *(f"{separation.shares[i]:.0%} on {separation.ranks[i]}" for separation in separations.values()),
            "; ".join(row["marks"]),
        ]
        for i, row in enumerate(_list_gamma_records(result))
    ]
    caption = "p is against featureless controls, and is corrected for the search over γ and components."
    if separations:
        caption += (
            f" {' and '.join(separations).capitalize()}: the share of variance between them, on the best component."
        )
    if result.classes:
        caption += f" 95% of shuffled labels have a share below {result.classes.shuffled_share:.0%}."
    return Table(["γ", "λ₁", "λ₂", "p", *separations, "marks"], rows, caption)


def _format_p_value(value: float) -> Cell:
    return Cell(f"{value:.2f}" if value >= 0.01 else f"{value:.1g}", "good" if value <= SIGNIFICANCE_LEVEL else None)


def _build_record(result: SweepResult) -> dict[str, Any]:
    significance, table, separation = result.significance, result.table, result.structure
    return {
        "p_value": significance.p_value,
        "structure": separation and asdict(separation),
        "classes": result.classes and asdict(result.classes),
        "group_sizes": separation and np.bincount(result.groups).tolist(),
        "controls": {"uniform": {"drawn": len(significance.controls), "p_value": significance.p_value}},
        "table": {"name": table.name, "rows": len(table.rows), "columns": table.columns, "notes": table.notes},
        "standardised": result.is_standardised,
        "kernel": result.kernel.name,
        "median_gamma": result.median_gamma,
        "grid": list(_list_gamma_records(result)),
    }


def _list_score_rows(result: SweepResult, projections: Sequence[Projection]) -> Iterator[Sequence[object]]:
    row_columns: dict[str, Sequence[object]] = {"row": result.table.rows.tolist()}
    if result.table.labels is not None:
        row_columns["label"] = result.table.labels
    if result.structure:
        row_columns["group"] = (result.groups + 1).tolist()
    score_names = ["gamma", *(f"component_{i + 1}" for i in range(len(projections[0].eigenvalues)))]
    identifiers = result.table.identifiers
    # The identifiers come last, so that the other columns have the same positions with and without them.
    yield [
        *row_columns,
        *score_names,
        *deduplicate_names(identifiers, [*row_columns, *score_names], "identifier"),
    ]
    for projection in projections:
        columns = [
            *row_columns.values(),
            [projection.gamma] * len(projection.scores),
            *projection.scores.T.tolist(),
            *identifiers.values(),
        ]
        yield from zip(*columns, strict=True)
