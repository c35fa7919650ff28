"""Plots correct digits by family, and against a varied parameter, which shows where a failure starts."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from kpca_audit.presentation.findings import ResultGroup
from kpca_audit.presentation.tables import get_family
from kpca_audit.reporting.document import Figure
from kpca_audit.reporting.figures import MARKERS, escape_label, load_or_render_figure
from kpca_audit.runner.results import Result
from kpca_audit.utils.text import format_single_line
from kpca_cases.problems import Array

if TYPE_CHECKING:
    import matplotlib.figure

MAX_FIGURES, MIN_VALUES = 4, 5
MIN_OVERVIEW_FAMILIES, MAX_OVERVIEW_ROWS = 8, 24
_VARIANT_ID = re.compile(r"(?P<prefix>.*)/(?P<parameter>[a-z_]+)=-?(?P<value>\d[\d.]*(e-?\d{1,3})?)")


def plot_overview(results: Sequence[Result]) -> Figure | None:
    """The families with the most failures get a row each, and the others share the last."""
    families: dict[str, list[Result]] = defaultdict(list)
    for result in results:
        families[get_family(result.case) if result.answerable else "problems with no answer"].append(result)
    if len(families) < MIN_OVERVIEW_FAMILIES:
        return None
    names = list(dict.fromkeys(result.implementation for result in results))

    def rank_family(family: str) -> tuple[int, float]:
        failing = {result.implementation for result in families[family] if result.fails()}
        return -len(failing), np.nan_to_num(_find_fewest_digits(families[family]), nan=np.inf)

    ranked = sorted(families, key=rank_family)
    rows = {format_single_line(family, 28): families[family] for family in ranked[:MAX_OVERVIEW_ROWS]}
    if others := ranked[MAX_OVERVIEW_ROWS:]:
        rows[f"{len(others)} others"] = [result for family in others for result in families[family]]
    cells = [[[result for result in row if result.implementation == name] for name in names] for row in rows.values()]
    digits = np.array([[_find_fewest_digits(cell) for cell in row] for row in cells])

    has_failure = [[any(result.fails() for result in cell) for cell in row] for row in cells]
    draw_figure = partial(_draw_overview, names, list(rows), digits, has_failure)
    caption = "The fewest correct digits in each family of cases, of 16. ✗ marks a failure, and – no measured answer."
    size = max(4.6, 2 + 0.3 * len(names)), 1.3 + 0.19 * len(rows)
    return load_or_render_figure("overview", caption, draw_figure, size)


def _draw_overview(
    names: list[str], rows: list[str], digits: Array, has_failure: list[list[bool]], figure: "matplotlib.figure.Figure"
) -> None:
    axes = figure.add_subplot()
    axes.pcolormesh(digits, cmap="cividis", vmin=0, vmax=16, edgecolors="white", linewidth=0.5)
    for (i, j), value in np.ndenumerate(digits):
        text = "–" if np.isnan(value) else f"{value:.0f}" + " ✗" * has_failure[i][j]
        axes.text(j + 0.5, i + 0.5, text, ha="center", va="center", size=8, color="white" if value < 9 else "black")
    axes.set_xticks(np.arange(len(names)) + 0.5, [escape_label(format_single_line(name, 24)) for name in names])
    axes.set_yticks(np.arange(len(rows)) + 0.5, [*map(escape_label, rows)])
    axes.tick_params(length=0, labeltop=True, labelbottom=False)
    axes.tick_params(axis="x", rotation=90 * (len(names) > 4 or max(map(len, names)) * len(names) > 32))
    axes.spines[:].set_visible(False)
    axes.invert_yaxis()


def _find_fewest_digits(results: Sequence[Result]) -> float:
    return min(
        (result.digits or 0 for result in results if result.digits is not None or result.fails()), default=np.nan
    )


def plot_parameter_sweeps(results: Sequence[Result], groups: Sequence[ResultGroup]) -> dict[str, Figure]:
    """Return a figure, by anchor, for each of the worst findings on a parameter that spans several decades."""
    sweeps: dict[tuple[str, str], dict[str, float]] = defaultdict(dict)
    for result in results:
        if (match := _VARIANT_ID.fullmatch(result.case)) and 1e-200 < float(match["value"]) < 1e200:
            sweeps[match["prefix"], match["parameter"]][result.case] = float(match["value"])
    unused = {
        key: values
        for key, values in sweeps.items()
        if len(values) >= MIN_VALUES and max(values.values()) > 1e3 * min(values.values())
    }
    figures: dict[str, Figure] = {}
    for group in groups:
        counts = {key: sum(result.case in values for result in group.results) for key, values in unused.items()}
        if counts and max(counts.values()) > 1 and len(figures) < MAX_FIGURES:
            key = max(counts, key=counts.__getitem__)
            figures[group.anchor] = _plot_sweep(group, *key, unused.pop(key), results)
    return figures


def _plot_sweep(
    group: ResultGroup, prefix: str, parameter: str, values: dict[str, float], results: Sequence[Result]
) -> Figure:
    series: dict[str, list[tuple[float, float]]] = defaultdict(list)
    for result in results:
        if result.case in values and (result.digits is not None or result.fails()):
            series[result.implementation].append((values[result.case], result.digits or 0))

    draw_figure = partial(_draw_sweep, list(series.items()), group.example.implementation, parameter)
    return load_or_render_figure(
        group.anchor,
        f"Correct digits on the cases {prefix}. Higher is better.",
        draw_figure,
        (5.2, 2.6 + 0.06 * len(series)),
    )


def _draw_sweep(
    series: list[tuple[str, list[tuple[float, float]]]],
    subject_name: str,
    parameter: str,
    figure: "matplotlib.figure.Figure",
) -> None:
    axes = figure.add_subplot()
    for index, (name, points) in enumerate(series):
        is_subject = name == subject_name
        style = {"linewidth": 2.2, "zorder": 3} if is_subject else {"linewidth": 0.8, "markerfacecolor": "none"}
        axes.plot(
            *zip(*sorted(points), strict=True),
            marker=MARKERS[index % 8],
            label=escape_label(format_single_line(name, 24)),
            **style,
        )
    axes.set(xscale="log", xlabel=escape_label(parameter), ylabel="correct digits", ylim=(-0.8, 16.8))
    axes.minorticks_off()
    axes.locator_params(axis="x", numticks=6)
    axes.set_yticks(range(0, 17, 4))
    axes.xaxis.set_major_formatter("{x:.0e}")
    figure.legend(
        loc="outside lower center", ncols=min(len(series), 4 if max(len(name) for name, _ in series) < 10 else 3)
    )
