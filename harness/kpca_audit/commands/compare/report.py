"""Builds the report of `compare`."""

from collections.abc import Sequence
from dataclasses import asdict
from operator import attrgetter
from typing import Any

from kpca_audit.analysis.controls import ControlFamily
from kpca_audit.analysis.definition_checks import (
    DefinitionCheck,
    build_check_table,
    format_failure_prefix,
    summarise_checks,
)
from kpca_audit.analysis.embedding_metrics import MAX_DRIFT_POINTS, MAX_PAIRS, limit_neighbour_count
from kpca_audit.analysis.sampling import Sample, count_held_out_rows
from kpca_audit.commands.compare.plots import plot_embeddings, plot_sweeps
from kpca_audit.commands.compare.recommendation import build_headline, build_recommendation
from kpca_audit.commands.compare.results import ComparisonReport, MethodResult, ScoredEmbedding
from kpca_audit.reporting.document import Block, Bullets, Cell, Heading, Paragraph, Table
from kpca_audit.reporting.report import INTERRUPTED_STATUS
from kpca_audit.utils.text import deduplicate_names, format_count, format_csv, format_duration
from kpca_cases.kernels import Kernel

CONTROL_DESCRIPTIONS: dict[ControlFamily, str] = {
    "gaussian": "Gaussian points with the data's mean and covariance",
    "uniform": "uniform points in a box with the data's mean and covariance",
    "permutation": "the data with each column permuted independently",
}


def build_report(
    sample: Sample,
    results: Sequence[MethodResult],
    checks: Sequence[DefinitionCheck],
    *,
    kernel: Kernel,
    control: ControlFamily,
    repeats: int,
    seed: int,
    interrupted: bool,
) -> ComparisonReport:
    recommendation, row_count = build_recommendation(results), len(sample.points)
    fitted = [result for result in results if result.data]
    problems = [f"{result.title}: {problem}" for result in fitted for problem in result.problems]
    problem_blocks: list[Block] = [Paragraph("Not measured:"), Bullets(problems)] if problems else []
    recommendation_blocks: list[Block] = [Heading("Recommendation"), Bullets(recommendation)] if recommendation else []
    kernel_note = f" Kernel PCA uses {kernel}." * any(result.method == "kpca" for result in results)
    return ComparisonReport(
        command="compare",
        title="Embeddings compared",
        headline=[
            format_failure_prefix(checks) + build_headline(results),
            sample.notes[0] + kernel_note,
            *["Interrupted: only the completed fits are shown."] * interrupted,
            *sample.notes[1:],
            *[summarise_checks(checks)] * bool(checks),
        ],
        summary=[_build_summary_table(results), *problem_blocks, *recommendation_blocks[1:]],
        body=[
            Heading("Embeddings"),
            *plot_embeddings(fitted, sample, CONTROL_DESCRIPTIONS[control]),
            Heading("Embedding quality"),
            _build_quality_table(results, sample),
            *plot_sweeps(fitted),
            Heading("Stability, time and new points"),
            _build_stability_table(fitted, row_count, repeats),
            *problem_blocks,
            Heading("Checks against the definitions"),
            build_check_table(checks),
            *recommendation_blocks,
        ],
        data={
            "rows": row_count,
            "columns": sample.points.shape[1],
            "kernel": {"name": kernel.name, **kernel.parameters},
            "control": control,
            "methods": [asdict(result, dict_factory=_drop_coordinates) for result in results],
            "checks": [asdict(check) for check in checks],
            "recommendation": recommendation,
        },
        attachments={"embeddings.csv": _format_embeddings_csv(fitted, sample)},
        seed=seed,
        exit_status=INTERRUPTED_STATUS if interrupted else 0,
        results=results,
        checks=checks,
        recommendation=recommendation,
    )


def _build_summary_table(results: Sequence[MethodResult]) -> Table:
    def build_cells(result: MethodResult, embedding: ScoredEmbedding) -> list[str]:
        quality, stabilities = embedding.quality, (result.seed_stability, result.order_stability)
        return [
            _format_with_control(result, "quality.trustworthiness"),
            *map(_format_score, (quality.continuity, quality.rank_correlation, embedding.explained_variance)),
            _format_score(min((stability for stability in stabilities if stability is not None), default=None)),
            _format_held_out_score(result),
            format_duration(result.seconds or 0),
        ]

    headers = ["method", "trust (control)", "contin.", "ranks", "variance", "stability", "new points", "time"]
    empty_cells = ["no result", *[""] * (len(headers) - 2)]
    rows = [[result.title, *(build_cells(result, result.data) if result.data else empty_cells)] for result in results]
    caption = "; ".join(f"{result.title}: {result.problems[0]}" for result in results if not result.data)
    return Table(headers, rows, caption)


def _build_quality_table(results: Sequence[MethodResult], sample: Sample) -> Table:
    n, has_classes = len(sample.points), sample.class_labels is not None
    headers = ["trustworthiness", "continuity", "rank correlation", "explained variance", *["same label"] * has_classes]

    def build_cells(result: MethodResult) -> list[str | Cell]:
        if not result.data:
            return [Cell(result.problems[0], "muted"), *["–"] * len(headers)]
        return [
            _format_with_control(result, "quality.trustworthiness"),
            _format_with_control(result, "quality.continuity"),
            _format_with_control(result, "quality.rank_correlation"),
            _format_with_control(result, "explained_variance"),
            *[_format_score(result.data.quality.same_label)] * has_classes,
            _format_with_control(result, "objective", ".3f" if result.method == "tsne" else ",.0f"),
        ]

    pairs = "all pairs" if n * (n - 1) / 2 <= MAX_PAIRS else f"about {MAX_PAIRS:,} random pairs"
    caption = (
        "The control's score is in parentheses. Higher is better and 1 is the maximum, except for the objective, which "
        "is t-SNE's KL divergence or UMAP's cross-entropy. "
        f"Trustworthiness: a point's {limit_neighbour_count(n)} nearest neighbours in the embedding are near it in the "
        "data; a random embedding scores about 0.5. Continuity: the converse. "
        f"Rank correlation: Spearman's, of the distances of {pairs}. "
        "Kernel PCA's explained variance is in feature space, so it is not comparable with PCA's."
    ) + " Same label: the fraction of those neighbours that have the point's label." * has_classes
    rows = [[result.title, *build_cells(result)] for result in results]
    return Table(["method", *headers, "objective"], rows, caption)


def _build_stability_table(fitted: Sequence[MethodResult], row_count: int, repeats: int) -> Table:
    headers = ["method", "across seeds", "across row orders", "time", "new points", "batch drift"]
    rows = [
        [
            result.title,
            _format_score(result.seed_stability) if result.uses_seed else "deterministic",
            _format_score(result.order_stability),
            format_duration(result.seconds or 0),
            _format_held_out_score(result),
            _format_score(result.placement.drift if result.placement else None, ".1%"),
        ]
        for result in fitted
    ]
    held_out_count = count_held_out_rows(row_count)
    caption = (
        "Stability: the minimum of 1 − Procrustes disparity between the embedding and "
        f"{format_count(repeats, 'refit')}; 1 "
        "means the same shape. t-SNE is initialised by PCA, so it depends more on the row order than on the seed. "
        "Time: CPU time of one fit. "
        f"New points: the trustworthiness of the transform of {format_count(held_out_count, 'held-out point')}. "
        f"Batch drift: the maximum distance, over {min(MAX_DRIFT_POINTS, held_out_count)} of them, between a point's "
        "transform alone and in a batch, as a fraction of the embedding's width."
    )
    return Table(headers, rows, caption)


def _format_held_out_score(result: MethodResult) -> str:
    if not result.places_new_points:
        return "no transform"
    return _format_score(result.placement.trustworthiness if result.placement else None)


def _format_with_control(result: MethodResult, attribute: str, format_spec: str = ".3f") -> str:
    """Format the dotted `attribute` of `result.data`, followed by that of `result.control` in parentheses."""
    get_score = attrgetter(attribute)
    control_score = get_score(result.control) if result.control else None
    suffix = "" if control_score is None else f" ({control_score:{format_spec}})"
    return _format_score(get_score(result.data), format_spec) + suffix


def _format_score(value: float | None, format_spec: str = ".3f") -> str:
    return "–" if value is None else format(value, format_spec)


def _drop_coordinates(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    return {key: value for key, value in fields if key != "coordinates"}


def _format_embeddings_csv(fitted: Sequence[MethodResult], sample: Sample) -> str:
    coordinates: list[tuple[str, Sequence[object]]] = []
    for result in fitted:
        assert result.data
        names = (f"{result.title}: x", f"{result.title}: y")
        coordinates += zip(names, result.data.coordinates.T.tolist(), strict=True)
    reserved_names = ["row", *(name for name, _ in coordinates)]
    identifier_names = deduplicate_names(sample.identifiers, reserved_names, "identifier")
    columns: list[tuple[str, Sequence[object]]] = [("row", sample.row_numbers.tolist())]
    columns += zip(identifier_names, sample.identifiers.values(), strict=True)
    if labels := sample.class_labels if sample.continuous_labels is None else sample.continuous_labels.tolist():
        [label_name] = deduplicate_names([sample.label_name], [*reserved_names, *identifier_names], "label")
        columns.append((label_name, labels))
    return format_csv(zip(*([name, *values] for name, values in columns + coordinates), strict=True))
