"""Scatter plots of the embeddings and their controls, and line plots of the scores against a sweep parameter."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib import colormaps

from kpca_audit.analysis.sampling import MAX_CLASSES, Sample
from kpca_audit.commands.compare.methods import METHOD_TITLES, SWEEP_PARAMETERS
from kpca_audit.commands.compare.results import MethodResult
from kpca_audit.reporting.document import Figure
from kpca_audit.reporting.figures import COLOURS, MARKERS, escape_label, render_figure
from kpca_audit.utils.text import format_single_line
from kpca_cases.problems import Array

MAX_PANEL_COLUMNS = 5
CONTROL_COLOUR = "#8a9199"
EXTENDED_PALETTE = [colormaps["tab20"](i) for i in [*range(0, 20, 2), *range(1, 20, 2)]]  # saturated colours first


def plot_embeddings(fitted: Sequence[MethodResult], sample: Sample, control_description: str) -> list[Figure]:
    groups = np.array_split(np.array(fitted, object), math.ceil(len(fitted) / MAX_PANEL_COLUMNS)) if fitted else []
    caption = f"Top: the data. Bottom: the same method on a negative control: {control_description}."
    return [
        render_figure(
            f"embeddings-{i}", caption, partial(_draw_panels, [*group], sample), (2.1 * max(len(group), 2) + 0.8, 5.2)
        )
        for i, group in enumerate(groups, start=1)
    ]


def plot_sweeps(fitted: Sequence[MethodResult]) -> list[Figure]:
    figures = []
    for key, parameter in SWEEP_PARAMETERS.items():
        if len(results := [result for result in fitted if result.method == key]) > 1:
            caption = f"{METHOD_TITLES[key]} by {parameter}. Higher is better."
            figures.append(render_figure(f"sweep-{key}", caption, partial(_draw_sweep, results), (9, 2.8)))
    return figures


def _draw_panels(results: list[MethodResult], sample: Sample, figure: Any) -> None:
    grid = figure.subplots(2, len(results), squeeze=False)
    style = {"s": np.clip(3000 / len(sample.points), 2, 24), "linewidths": 0, "rasterized": True}
    for (data_axes, control_axes), result in zip(grid.T, results, strict=True):
        assert result.data
        colour_mappable = _draw_labelled_points(data_axes, result.data.coordinates, sample, style)
        data_axes.set_title(result.title, fontweight="bold", fontsize=9)
        if result.control:
            control_axes.scatter(*result.control.coordinates.T, color=CONTROL_COLOUR, **style)
        for axes, embedding in ((data_axes, result.data), (control_axes, result.control)):
            axes.set_xlabel(f"trustworthiness {embedding.quality.trustworthiness:.3f}" if embedding else "no result")
            axes.set(xticks=[], yticks=[])
            axes.set_aspect("equal", "datalim")
            axes.spines[:].set(visible=True, color="#d8dee4")
    grid[0, 0].set_ylabel("data")
    grid[1, 0].set_ylabel("control")
    title = escape_label(format_single_line(sample.label_name, 40))
    if sample.continuous_labels is not None:
        figure.colorbar(colour_mappable, ax=grid, label=title, shrink=0.45, anchor=(0, 1), pad=0.01)
    elif sample.class_labels:
        entries, scale = grid[0, 0].get_legend_handles_labels(), 6 / style["s"] ** 0.5
        figure.legend(*entries, title=title, loc="outside lower center", ncols=2 * len(results), markerscale=scale)


def _draw_labelled_points(axes: Any, coordinates: Array, sample: Sample, style: dict[str, Any]) -> Any:
    if not sample.class_labels:
        values = sample.continuous_labels
        return axes.scatter(*coordinates.T, c=COLOURS[0] if values is None else values, **style)
    labels = np.array(sample.class_labels, object)
    frequent_classes = [name for name, _ in Counter(sample.class_labels).most_common(MAX_CLASSES)]
    if (is_rare := ~np.isin(labels, np.array(frequent_classes, object))).any():
        axes.scatter(*coordinates[is_rare].T, color="#d0d4d9", label="(others)", **style)
    colours = COLOURS if len(frequent_classes) <= len(COLOURS) else EXTENDED_PALETTE
    # At small marker sizes the plus marker is illegible, and above 1,000 points every shape is.
    markers = MARKERS.replace("P", "") if len(coordinates) <= 1000 else "o"
    for i, name in enumerate(sorted(frequent_classes, key=lambda name: (len(name) if name.isdigit() else 0, name))):
        class_style = {"color": colours[i], "marker": markers[i % len(markers)]}
        axes.scatter(
            *coordinates[labels == name].T, label=escape_label(format_single_line(name, 18)), **class_style, **style
        )
    return None


def _draw_sweep(results: list[MethodResult], figure: Any) -> None:
    settings = [result.setting for result in results]
    for axes, metric in zip(figure.subplots(1, 3), ("trustworthiness", "continuity", "rank_correlation"), strict=True):
        for source, line_format, colour in (("data", "o-", None), ("control", "s--", CONTROL_COLOUR)):
            embeddings = [getattr(result, source) for result in results]
            scores = [getattr(embedding.quality, metric) if embedding else None for embedding in embeddings]
            axes.plot(settings, np.array(scores, float), line_format, label=source, color=colour)
        axes.set(xscale="log", xlabel=SWEEP_PARAMETERS[results[0].method], title=metric.replace("_", " "))
        axes.set_xticks(settings, [f"{setting:g}" for setting in settings])
        axes.minorticks_off()
    axes.legend()
