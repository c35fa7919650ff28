"""Plots of the denoised points."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from kpca_audit.commands.preimages.denoising import DenoisingResult
from kpca_audit.reporting.document import Figure
from kpca_audit.reporting.figures import COLOURS, render_figure
from kpca_cases.problems import Array

DIGIT_COUNT = 14


def plot_digits(results: Sequence[DenoisingResult], clean_points: Array) -> Figure:
    caption = f"The first {DIGIT_COUNT} held-out digits. A cross marks a point for which the method found no pre-image."
    return render_figure("digits", caption, partial(_draw_digits, results, clean_points[:DIGIT_COUNT]), (9.5, 3.6))


def plot_points(results: Sequence[DenoisingResult], clean_points: Array, training_points: Array) -> Figure:
    caption = "Each method's pre-images over the clean points (grey), on the first two principal axes."
    basis = np.linalg.svd(training_points - training_points.mean(axis=0), full_matrices=False)[2][:2].T
    return render_figure("points", caption, partial(_draw_points, results, clean_points, basis), (11, 2.7))


def _draw_digits(results: Sequence[DenoisingResult], clean_points: Array, figure: Any) -> None:
    rows = {"clean": dict(enumerate(clean_points))}
    rows |= {result.method: result.points for result in [results[-1], *results[:-1]]}
    mosaic, axes = np.full((9 * len(rows) - 1, 9 * len(clean_points) - 1), np.nan), figure.subplots()
    for row, images in enumerate(rows.values()):
        for i in range(len(clean_points)):
            if i in images:
                mosaic[9 * row : 9 * row + 8, 9 * i : 9 * i + 8] = images[i].reshape(8, 8)
            else:
                axes.plot(9 * i + 3.5, 9 * row + 3.5, "x", color=COLOURS[1], markersize=12)
    axes.imshow(mosaic, cmap="gray", vmin=0, vmax=1, interpolation="nearest")
    axes.set(xticks=[], yticks=9 * np.arange(len(rows)) + 3.5, yticklabels=list(rows), frame_on=False)
    axes.tick_params(length=0)


def _draw_points(results: Sequence[DenoisingResult], clean_points: Array, basis: Array, figure: Any) -> None:
    panels = figure.subplots(1, len(results), sharex=True, sharey=True)
    for axes, result in zip(panels, [results[-1], *results[:-1]], strict=True):
        preimages = np.reshape(list(result.points.values()), (-1, clean_points.shape[1]))
        for points, colour in ((clean_points, "#c4c9cf"), (preimages, COLOURS[0])):
            axes.scatter(*(points @ basis).T, s=9, color=colour, linewidths=0, rasterized=True)
        axes.set(xticks=[], yticks=[])
        axes.set_title(result.method, fontsize=9)
