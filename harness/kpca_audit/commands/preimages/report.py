"""Builds the report of `preimages`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from operator import itemgetter
from typing import Any

import numpy as np

from kpca_audit.analysis.definition_checks import (
    DefinitionCheck,
    build_check_table,
    format_failure_prefix,
    summarise_checks,
)
from kpca_audit.commands.preimages.denoising import NOISY_BASELINE, PCA_BASELINE, DenoisingResult, find_common_indices
from kpca_audit.reporting.document import Block, Bullets, Cell, Figure, Heading, Paragraph, Table
from kpca_audit.reporting.report import Report
from kpca_audit.utils.text import format_count, format_duration

METRIC_KEYS = ("feature_distance", "mean_squared_error")


@dataclass(frozen=True, kw_only=True)
class PreimageReport(Report):
    """The report of `preimages`, with each method's pre-images."""

    results: Sequence[DenoisingResult] = field(default=(), repr=False)
    checks: Sequence[DefinitionCheck] = field(default=(), repr=False)


def build_report(
    results: Sequence[DenoisingResult],
    checks: Sequence[DefinitionCheck],
    figure: Figure,
    *,
    notes: Sequence[str],
    settings: dict[str, Any],
    seed: int,
) -> PreimageReport:
    indices = find_common_indices(results)
    records = [_build_record(result, indices) for result in results]
    summary: list[Block] = [_build_score_table(records, len(indices), settings)]
    failures = [
        f"{result.method}, {format_count(point_count, 'point')}: {reason}."
        for result in results
        for reason, point_count in Counter(result.failures.values()).items()
    ]
    if failures:
        summary += [Paragraph("Points without a pre-image, which are not plotted or scored:"), Bullets(failures)]
    return PreimageReport(
        command="preimages",
        title="Pre-images",
        headline=[format_failure_prefix(checks) + _build_headline(records), *notes, summarise_checks(checks)],
        summary=summary,
        body=[
            Heading("Denoising"),
            figure,
            *summary,
            Heading("Checks against the exact pre-image"),
            build_check_table(checks),
        ],
        data={**settings, "compared": len(indices), "methods": records, "checks": [asdict(check) for check in checks]},
        seed=seed,
        results=results,
        checks=checks,
    )


def _build_record(result: DenoisingResult, indices: list[int]) -> dict[str, Any]:
    def compute_mean(values: dict[int, float]) -> float | None:
        return float(np.mean([values[i] for i in indices])) if values and indices else None

    return {
        "method": result.method,
        "answered": len(result.points),
        "failures": [{"point": index, "why": reason} for index, reason in result.failures.items()],
        "feature_distance": compute_mean(result.distances),
        "mean_squared_error": compute_mean(result.errors),
        "seconds": None if result.method in (PCA_BASELINE, NOISY_BASELINE) else result.seconds,
    }


def _build_headline(records: list[dict[str, Any]]) -> str:
    if not (scored := [record for record in records if record["feature_distance"] is not None]):
        return "No point has a pre-image from every method."
    min_distance_method, min_error_method = (min(scored, key=itemgetter(key))["method"] for key in METRIC_KEYS)
    return f"Lowest error: {min_error_method}. Nearest in feature space: {min_distance_method}."


def _build_score_table(records: list[dict[str, Any]], point_count: int, settings: dict[str, Any]) -> Table:
    rows = [
        [
            record["method"],
            Cell(
                f"{record['answered']} of {record['answered'] + len(record['failures'])}",
                "warn" if record["failures"] else None,
            ),
            *("–" if record[key] is None else f"{record[key]:#.4g}" for key in METRIC_KEYS),
            "–" if record["seconds"] is None else format_duration(record["seconds"]),
        ]
        for record in records
    ]
    caption = (
        f"Lower is better. Means over the same {format_count(point_count, 'point')}. The distance is to the "
        "projection, and "
        f"the error is against the clean point. The learned inverse uses ridge {settings['ridge']:g} and linear PCA "
        f"uses {format_count(settings['linear_components'], 'component')}; both values are tuned on the "
        "held-out points."
    )
    return Table(["method", "solved", "distance in feature space", "mean squared error", "time"], rows, caption)
