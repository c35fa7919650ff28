"""Figures for the IX lesson's experiments."""

from typing import Any

import numpy as np

from kpca_audit.analysis.lesson_fits import build_rbf_kernel, fit_kpca, get_recorded_fit, solve_with_numpy
from kpca_audit.analysis.lesson_metrics import RING_RADII, SMALL_RING_GAMMAS, find_radial_rank, fit_rings
from kpca_audit.reporting.document import Figure
from kpca_audit.reporting.figures import render_figure
from kpca_cases.families.lessons import GAMMA_SWEEP, generate_line, generate_rings


def plot_rings() -> Figure:
    scores = fit_rings(0.5, get_recorded_fit).scores
    panels = {"Input": generate_rings(), "Components 1 and 2": scores[:, :2], "Components 1 and 4": scores[:, [0, 3]]}

    def draw_axes(figure: Any) -> None:
        for axes, (title, points) in zip(figure.subplots(1, 3), panels.items(), strict=True):
            axes.plot(*points[:4].T, "o", label="inner ring")
            axes.plot(*points[4:].T, "s", fillstyle="none", label="outer ring")
            axes.set_title(title)
            axes.set_aspect("equal", "datalim")
        figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=2)

    caption = "The rings at γ = 0.5, from the recorded Rust answer. Component 4 separates them; 1 and 2 do not."
    return render_figure("rings", caption, draw_axes, (7, 2.8))


def plot_radial_rank() -> Figure:
    def draw_axes(figure: Any) -> None:
        axes = figure.subplots()
        for radii, recorded_gammas, marker in zip(RING_RADII, (GAMMA_SWEEP, SMALL_RING_GAMMAS), "os", strict=True):
            gammas = np.union1d(np.geomspace(0.001, 10, 200), recorded_gammas)
            ranks = [find_radial_rank(fit_rings(gamma, solve_with_numpy, radii)) for gamma in gammas]
            (curve,) = axes.step(gammas, ranks, where="post", linewidth=1)
            recorded_ranks = [find_radial_rank(fit_rings(gamma, get_recorded_fit, radii)) for gamma in recorded_gammas]
            style = {"color": curve.get_color(), "fillstyle": "none", "markersize": 8 if marker == "s" else 4}
            axes.plot(recorded_gammas, recorded_ranks, marker, label=f"radii {radii[0]} and {radii[1]}", **style)
        axes.axhspan(0.5, 2.5, color="0.93", zorder=0, label="first two components")
        axes.set(xscale="log", xlabel="γ", ylabel="rank of the radial component", yticks=[1, 2, 3, 4], ylim=(4.5, 0.5))
        axes.legend(loc="upper left")

    caption = "Rank of the component that separates the rings. Markers: recorded Rust answers. Lines: numpy."
    return render_figure("radial-rank", caption, draw_axes, (7, 2.8))


def plot_horseshoe() -> Figure:
    def draw_axes(figure: Any) -> None:
        for axes, gamma in zip(figure.subplots(1, 3), (0.001, 0.1, 5.0), strict=True):
            scores = fit_kpca(generate_line(), build_rbf_kernel(gamma), 2, get_recorded_fit).align_signs(7).scores
            axes.plot(*scores.T, "o-", linewidth=0.7)
            for index, position in enumerate(scores):
                axes.annotate(index, position, xytext=(4, 4), textcoords="offset points")
            axes.set(title=f"γ = {gamma:g}", xlabel="component 1")
            axes.margins(0.15)
        figure.axes[0].set_ylabel("component 2")

    caption = (
        "The horseshoe effect on eight evenly spaced collinear points, from the recorded Rust answers. As γ increases, "
        "component 1 becomes non-monotonic at both ends and shows two spurious clusters."
    )
    return render_figure("horseshoe", caption, draw_axes, (7, 2.6))
