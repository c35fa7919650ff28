"""The sweep's figures."""

import textwrap
from collections import Counter
from typing import Any

import numpy as np

from kpca_audit.commands.sweep.projections import FOLDED, HORSESHOE, INDEFINITE, Projection
from kpca_audit.commands.sweep.result import SweepResult
from kpca_audit.commands.sweep.significance import SIGNIFICANCE_LEVEL
from kpca_audit.reporting.document import Figure
from kpca_audit.reporting.figures import COLOURS, MARKERS, escape_label, render_figure
from kpca_audit.utils.text import format_single_line
from kpca_cases.problems import Array

GroupMasks = dict[str, np.ndarray]  # a mask of the points for each name
PANELS_PER_ROW = 5
PANEL_SIZE = np.array([1.7, 1.55])  # inches
GREY = "#8c8c8c"
_SHORT_MARKS = {HORSESHOE: "horseshoe", FOLDED: "folded horseshoe"}


def plot_projections(result: SweepResult) -> Figure:
    """All panels share one pair of axes, in inches, because separate axes are slow to draw."""
    groups, count = _build_group_masks(result, prefer_labels=True), len(result.projections)
    width, height = 9.4, 4.0 * -(-count // PANELS_PER_ROW) + 0.3
    centres = np.array(
        [(1.25 + 1.8 * (i % PANELS_PER_ROW), height - 1.8 - 4.0 * (i // PANELS_PER_ROW)) for i in range(count)]
    )
    rows = {
        "your data": (centres, [projection.scores[:, :2] for projection in result.projections]),
        "control": (centres - [0, PANEL_SIZE[1] + 0.07], result.control_scores),
    }

    def draw_figure(figure: Any) -> None:
        figure.set_layout_engine("none")
        axes = figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(0, height))
        axes.set_axis_off()
        size = float(np.clip(35 / len(result.table.rows) ** 0.5, 1.6, 5))
        for name, (panel_centres, panel_scores) in rows.items():
            points = np.vstack(panel_centres[:, None] + np.array([_scale_to_panel(scores) for scores in panel_scores]))
            if name == "control":
                _draw_points(axes, points, {"": np.ones(len(points), dtype=bool)}, size, GREY)
            else:
                _draw_points(axes, points, {key: np.tile(mask, count) for key, mask in groups.items()}, size)
                _draw_legend(figure, axes, groups)
            for left, bottom in panel_centres - PANEL_SIZE / 2:
                axes.broken_barh(
                    [(left, PANEL_SIZE[0])], (bottom, PANEL_SIZE[1]), facecolor="none", edgecolor="#cccccc"
                )
            for x, y in panel_centres[::PANELS_PER_ROW]:
                axes.text(x - PANEL_SIZE[0] / 2 - 0.06, y, name, rotation=90, ha="right", va="center")
        for corner, projection in zip(centres + PANEL_SIZE * [-0.5, 0.5], result.projections, strict=True):
            is_suggested = result.suggested_separation is not None and projection is result.featured_projection
            _draw_title(axes, corner, projection, is_suggested)

    caption = (
        "Components 1 (horizontal) and 2 (vertical) at each γ, on equal scales. Under your data is a uniform box with "
        "the same covariance: it has no groups, so any pattern in its panels is an artefact of the kernel."
    )
    return render_figure("projections", caption, draw_figure, (width, height))


def plot_suggested_component(result: SweepResult) -> Figure:
    assert result.suggested_separation
    rank, scores, groups = (
        result.suggested_separation.rank,
        result.featured_projection.scores,
        _build_group_masks(result, prefer_labels=False),
    )
    other = 2 if rank == 1 else 1

    def draw_figure(figure: Any) -> None:
        left, right = figure.subplots(1, 2)
        _draw_points(left, scores[:, [rank - 1, other - 1]], groups, size=4)
        left.set(xlabel=f"component {rank}", ylabel=f"component {other}")
        parts = [scores[mask, rank - 1] for mask in groups.values()]
        right.hist(parts, bins=30, stacked=True, histtype="stepfilled", color=COLOURS[: len(groups)])
        right.set(xlabel=f"component {rank}", ylabel="points")
        _draw_legend(figure, left, groups, outside=True)

    return render_figure(
        "suggested", f"Component {rank} at γ = {result.featured_projection.gamma:.3g}.", draw_figure, (9.4, 3.4)
    )


def plot_statistics(result: SweepResult) -> Figure:
    significance = result.significance

    def draw_figure(figure: Any) -> None:
        left, right = figure.subplots(1, 2)
        low, high = np.quantile(significance.controls, [SIGNIFICANCE_LEVEL, 1 - SIGNIFICANCE_LEVEL], axis=0)
        left.fill_between(significance.gammas, low, high, color=COLOURS[4], alpha=0.3, label="controls")
        left.axhline(significance.threshold, color="black", linestyle="--", linewidth=0.8, label="critical value")
        left.plot(significance.gammas, significance.statistic, "o-", color=COLOURS[0], label="your data")
        left.set(xscale="log", xlabel="γ", ylabel="depth of the deepest valley")
        left.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3, fontsize=8)

        plotted = [
            projection for projection in result.projections if projection.gamma < 100 * significance.gammas[-1]
        ]  # the γ of K = I may be far larger
        gammas, eigenvalues = (
            [projection.gamma for projection in plotted],
            np.array([projection.eigenvalues for projection in plotted]),
        )
        for i, values in enumerate(eigenvalues.T[:4]):
            right.plot(gammas, values, marker=MARKERS[i], markersize=4, color=COLOURS[i], label=f"λ{'₁₂₃₄'[i]}")
            band = np.quantile(
                significance.control_eigenvalues[:, :, i], [SIGNIFICANCE_LEVEL, 1 - SIGNIFICANCE_LEVEL], axis=0
            )
            right.fill_between(significance.gammas, *band, color=COLOURS[i], alpha=0.2, linewidth=0)
        max_eigenvalue = eigenvalues.max() or 1
        right.set(
            xscale="log",
            xlabel="γ",
            ylabel="eigenvalue",
            ylim=(1e-3 * max_eigenvalue, 2 * max_eigenvalue),
            yscale="log",
        )
        right.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=4, fontsize=8)
        for axes in (left, right):
            axes.minorticks_off()
            for name in ("xaxis", "yaxis")[: 1 + (axes is right)]:
                getattr(axes, name).set_major_formatter("{x:g}")

    caption = (
        "Left: the statistic, in standard deviations from the controls' deepest valley; higher means a deeper valley. "
        "Bands hold 90% of the controls at each γ. The dashed line is the critical value, corrected for the search "
        "over γ. Right: the largest eigenvalues, with the bands of the controls."
    )
    return render_figure("statistic", caption, draw_figure, (9.4, 3.6))


def _build_group_masks(result: SweepResult, prefer_labels: bool) -> GroupMasks:
    """The user's classes or the groups that were found. Those beyond the number of colours share the last."""
    if result.table.labels is not None and (prefer_labels or not result.structure):
        labels, other = result.table.labels, "other classes"
    elif result.structure:
        labels, other = [f"group {code + 1}" for code in result.groups], "other groups"
    else:
        return {"": np.ones(len(result.table.rows), dtype=bool)}
    common_names = sorted(name for name, _ in Counter(labels).most_common(len(COLOURS) - 1))
    groups = {
        escape_label(format_single_line(name, 30)) + " " * i: np.array([label == name for label in labels])
        for i, name in enumerate(common_names)
    }
    is_other = ~np.any([*groups.values()], axis=0)
    return groups | ({other: is_other} if is_other.any() else {})


def _scale_to_panel(coordinates: Array) -> Array:
    """Centred, and scaled equally in both directions to fill a panel."""
    centre = (coordinates.min(axis=0) + coordinates.max(axis=0)) / 2
    return np.asarray(0.9 * (coordinates - centre) / ((np.ptp(coordinates, axis=0) / PANEL_SIZE).max() or 1))


def _draw_points(axes: Any, coordinates: Array, groups: GroupMasks, size: float, colour: str | None = None) -> None:
    for i, (name, mask) in enumerate(groups.items()):
        style = {"markersize": size, "markeredgewidth": 0, "alpha": 0.8, "rasterized": len(coordinates) > 800}
        axes.plot(*coordinates[mask].T, MARKERS[i], color=colour or COLOURS[i], label=name, **style)


def _draw_title(axes: Any, corner: Array, projection: Projection, is_suggested: bool) -> None:
    marks = (INDEFINITE if mark.startswith(INDEFINITE) else _SHORT_MARKS.get(mark, mark) for mark in projection.marks)
    lines = [line for mark in marks for line in textwrap.wrap(mark, 29)][:3]
    x, y = corner
    axes.text(x, y + 0.03, "\n".join(lines), fontsize=7.5, color="#555555", va="bottom")
    title = f"γ = {projection.gamma:.3g}{', suggested' * is_suggested}"
    axes.text(x, y + 0.05 + 0.13 * len(lines), title, fontweight="bold" if is_suggested else "normal", va="bottom")


def _draw_legend(figure: Any, axes: Any, groups: GroupMasks, outside: bool = False) -> None:
    if len(groups) > 1:
        legend = figure.legend(handles=axes.lines, loc=f"{'outside ' * outside}upper center", ncols=4)
        for handle in legend.legend_handles:
            handle.set_markersize(6)
