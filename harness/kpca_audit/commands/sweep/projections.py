"""Kernel PCA at each γ, to full accuracy, with marks that identify artefacts of the kernel."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.polynomial import Polynomial

from kpca_audit.commands.sweep.grid import GammaScale
from kpca_audit.commands.sweep.significance import SEARCHED_COMPONENTS
from kpca_cases.errors import InputError, Refused
from kpca_cases.kernels import Kernel
from kpca_cases.problems import Array
from kpca_cases.progress import track_progress
from kpca_implementations import stable, textbook

LINEAR = "this is linear PCA"
IDENTITY = "K ≈ I: these components are arbitrary"
HORSESHOE = "horseshoe: a line, bent by the kernel"
FOLDED = "horseshoe: a line, with its ends folded back"
INDEFINITE = "indefinite kernel"

NEGLIGIBLE_RATIO = 0.02  # as a share of λ₁
TIE_TOLERANCE = 0.01  # eigenvalues this close, as a share of the larger, leave their components' rotation undetermined
MIN_LINE_SHARE = 0.75  # of the variance along one direction, for points to count as a line


@dataclass(frozen=True, eq=False)
class Projection:
    gamma: float
    eigenvalues: Array
    scores: Array  # n × component
    marks: list[str]


def compute_projections(
    points: Array, kernel: Kernel, gammas: list[float], scale: GammaScale, linear: stable.Model
) -> list[Projection]:
    """`linear` is linear PCA of the points, with all its components."""
    projections = []
    for gamma in track_progress(gammas, "Projections", len(gammas)):
        kernel = replace(kernel, gamma=gamma)
        model = _fit_model(points, kernel, SEARCHED_COMPONENTS)
        if scale.is_near_identity(gamma):
            marks = [IDENTITY]
        else:
            shape_marks = [LINEAR] if _is_linear(model, linear) else _mark_horseshoe(model, linear)
            marks = shape_marks + _mark_ties(model.eigenvalues) + _mark_indefinite(points, kernel)
        projections.append(Projection(gamma, model.eigenvalues, model.scores, marks))
    return projections


def compute_plane_scores(points: Array, kernel: Kernel, gammas: list[float]) -> list[Array]:
    """Return the scores of the first two components at each γ."""
    return [_fit_model(points, replace(kernel, gamma=gamma), 2).scores for gamma in gammas]


def _fit_model(points: Array, kernel: Kernel, components: int) -> stable.Model:
    try:
        return stable.fit_model(points, kernel, min(components, len(points) - 1))
    except Refused as error:
        raise InputError(f"the kernel ({kernel}) has no Kernel PCA on these points: {error}") from error


def _is_linear(model: stable.Model, linear: stable.Model) -> bool:
    """Whether G·Y = c·Y·Λ nearly, for the Gram matrix G and some c. This is invariant to signs and ties."""
    if not model.eigenvalues[0]:
        return False
    z, y = (fitted.scores / np.sqrt(fitted.eigenvalues[0]) for fitted in (linear, model))
    spectrum = model.eigenvalues / model.eigenvalues[0]
    vectors = y / np.sqrt(np.where(spectrum > 0, spectrum, 1))
    return bool(np.linalg.norm(z @ (z.T @ vectors) - vectors * spectrum, axis=0).max() < NEGLIGIBLE_RATIO)


def _mark_horseshoe(model: stable.Model, linear: stable.Model) -> list[str]:
    """The points lie near a line, and both plotted components are curves over the position along it."""
    positions, (first, second) = linear.scores[:, 0], model.scores.T[:2]
    distinct_count = len(np.unique((positions / np.ptp(positions)).round(6)))
    if linear.eigenvalues[0] < MIN_LINE_SHARE * linear.eigenvalues.sum() or distinct_count < 6 or not second.any():
        return []
    curves = [
        Polynomial.fit(positions, scores, min(5, distinct_count - 3), full=True)[0](positions)
        for scores in (first, second)
    ]
    if any(curve.var() < 0.8 * scores.var() for curve, scores in zip(curves, (first, second), strict=True)):
        return []
    if np.diff(np.sort(positions)).max() > 0.25 * np.ptp(positions):  # groups, and not a line
        return []
    ends = first[[positions.argmin(), positions.argmax()]]
    return [FOLDED if np.ptp(ends) < 0.99 * np.ptp(first) else HORSESHOE]


def _mark_ties(eigenvalues: Array) -> list[str]:
    """Runs of nearly equal eigenvalues, except those below 0.001·λ₁."""
    is_tied = (eigenvalues[1:] >= (1 - TIE_TOLERANCE) * eigenvalues[:-1]) & (eigenvalues[1:] > 1e-3 * eigenvalues[0])
    edges = np.flatnonzero(np.diff(is_tied, prepend=False, append=False)).reshape(-1, 2) + 1
    return [f"components {', '.join(f'{first}–{last}' for first, last in edges)} tied"] if len(edges) else []


def _mark_indefinite(points: Array, kernel: Kernel) -> list[str]:
    if kernel.semidefinite:
        return []
    matrix = textbook.compute_kernel_matrix(kernel, points, points)
    lowest, highest = np.linalg.eigvalsh(textbook.centre_rows(matrix, matrix))[[0, -1]]
    if lowest > -1e-12 * len(points) * np.abs(matrix).max():
        return []
    size = f"{-lowest / highest:.2g}·λ₁" if highest > -1e-9 * lowest else f"{-lowest:.2g}"
    return [f"{INDEFINITE}: the lowest eigenvalue is −{size}"]
