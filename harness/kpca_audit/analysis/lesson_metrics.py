"""Metrics on the lessons' data. The rings and the line have eight points each, in two groups of four."""

from typing import Any

import numpy as np
from mpmath import mp
from scipy.optimize import linprog

from kpca_audit.analysis.lesson_fits import (
    LINEAR_KERNEL,
    Fit,
    NumberArray,
    Solver,
    build_rbf_kernel,
    fit_kpca,
    solve_with_numpy,
    solve_with_oracle,
)
from kpca_audit.analysis.quantities import Quantities
from kpca_cases.families.lessons import GAMMA_SWEEP, generate_line, generate_rings
from kpca_cases.problems import Array

GROUP_LABELS = np.repeat([1, -1], 4)
LARGE_RING_RADII, SMALL_RING_RADII = RING_RADII = (1, 2), (0.3, 1)  # inner, outer
SMALL_RING_GAMMAS = tuple(sorted([*GAMMA_SWEEP, 1.5, 1.6, 50.0]))
MIN_MARGIN = 1e-6  # the linear program is solved to 1e-7


def fit_rings(gamma: float, solver: Solver = solve_with_oracle, radii: tuple[float, float] = LARGE_RING_RADII) -> Fit:
    """Fit all seven components of two concentric rings, with the RBF kernel."""
    return fit_kpca(generate_rings(*radii), build_rbf_kernel(gamma), 7, solver)


def build_centring_matrix(n: int) -> NumberArray:
    return np.asarray(np.eye(n) - mp.mpf(1) / n)


def compare_with_pca(points: Array) -> Quantities:
    """The differences between linear Kernel PCA and the singular value decomposition, up to signs."""
    left_vectors, singular_values, _ = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)
    fit = fit_kpca(points, LINEAR_KERNEL, len(singular_values), solve_with_numpy)
    pca_scores = left_vectors * singular_values * np.sign((left_vectors * fit.scores).sum(axis=0))
    return {
        "eigenvalue difference": np.abs(fit.eigenvalues - singular_values**2).max(),
        "score difference": np.abs(fit.scores - pca_scores).max(),
    }


def find_radial_rank(fit: Fit) -> int:
    """The 1-based index of the component with the smallest angle to `GROUP_LABELS`."""
    scores = fit.scores.astype(float)
    return int(np.argmax(np.abs(GROUP_LABELS @ scores) / np.maximum(np.linalg.norm(scores, axis=0), 1e-300))) + 1


def compute_group_spread(column: NumberArray) -> Any:
    """The larger of the two groups' ranges in `column`."""
    return max(group.max() - group.min() for group in (column[:4], column[4:]))


def compute_spread_to_gap_ratio(scores: NumberArray) -> float:
    """The minimum over components of group spread / gap between the groups; infinite if no gap is positive."""
    gaps = [max(column[:4].min() - column[4:].max(), column[4:].min() - column[:4].max()) for column in scores.T]
    ratios = (compute_group_spread(column) / gap for column, gap in zip(scores.T, gaps, strict=True) if gap > 0)
    return float(min(ratios, default=np.inf))


def compute_margin(scores: NumberArray) -> float:
    """The largest m with y·(w·z + b) ≥ m at every point z with the label y = ±1, for weights in [−1, 1]."""
    n, k = scores.shape
    constraints = np.column_stack([-GROUP_LABELS[:, None] * scores.astype(float), -GROUP_LABELS, np.ones(n)])
    bounds = [(-1, 1)] * k + [(None, None)] * 2
    return -float(linprog([0] * (k + 1) + [-1], constraints, np.zeros(n), bounds=bounds).fun)


def is_separable(scores: NumberArray) -> bool:
    return compute_margin(scores) > MIN_MARGIN


def compute_line_component(gamma: float, solver: Solver = solve_with_oracle) -> NumberArray:
    """The first component of the line, with the sign that makes it increase at the midpoint."""
    return fit_kpca(generate_line(), build_rbf_kernel(gamma), 2, solver).align_signs(4).scores[:, 0]


def compute_line_gaps(gamma: float, solver: Solver = solve_with_oracle) -> NumberArray:
    """Consecutive differences of the line's first component, divided by its range."""
    component = compute_line_component(gamma, solver)
    return np.asarray(np.diff(component) / (component.max() - component.min()))


def generate_random_controls() -> Array:
    """1,000 sets of eight 2-D Gaussian points."""
    return np.random.default_rng(0).standard_normal((1000, 8, 2))
