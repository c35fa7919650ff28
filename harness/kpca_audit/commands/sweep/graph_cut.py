"""Splits of any shape: cuts that few edges of a mutual k-nearest-neighbour graph cross.

The number of crossing edges does not depend on the scale of the data. Among connected shapes it is smallest on thin
curves, whose random gaps therefore set the critical values.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from kpca_audit.commands.sweep.neighbour_graph import (
    Indices,
    Mask,
    build_mutual_graph,
    compute_squared_distances,
    count_cut_edges,
    find_nearest_neighbours,
)
from kpca_cases.problems import Array

LOCAL_COUNT = 20  # points that determine a local covariance, and neighbours in the graph Laplacian
METRIC_ITERATIONS = 5
METRIC_REGULARISATION = 0.06  # limits the axis ratio of a local metric to about 4
ORDER_COUNT = 3  # Laplacian eigenvectors of each graph
CALIBRATED_ROW_COUNTS = (100, 150, 200, 300, 1000)


@dataclass(frozen=True)
class Criterion:
    """A cut is significant if (edge_count + 1)·density_ratio^density_exponent is at most its critical value."""

    uses_local_metric: bool
    neighbour_factor: float  # k = neighbour_factor·∛n
    min_side_size: int
    density_exponent: float  # few edges are mutual across a step in density, which is no valley
    critical_values: tuple[float, ...]  # at CALIBRATED_ROW_COUNTS; below 1 the criterion is disabled


CRITERIA = (
    Criterion(True, 7.0, 0, 1.5, (3, 10, 20, 30, 100)),  # a large k bridges random gaps
    Criterion(True, 4.3, 45, 1.5, (0, 0, 3, 7.5, 25)),  # a small k fits between close parallel curves
    Criterion(False, 4.3, 45, 0.5, (2, 2, 2, 2, 2)),  # a disconnected graph, even between unequal densities
)


@dataclass(frozen=True, eq=False)
class Cut:
    statistic: float
    side: Mask


def find_graph_split(points: Array, margin: float, rng: np.random.Generator) -> Mask | None:
    """Return one side of the most significant cut, or None if no statistic is `margin` times below critical."""
    cuts = find_minimum_cuts(points, rng)
    scores = [
        np.interp(len(points), CALIBRATED_ROW_COUNTS, criterion.critical_values) / cut.statistic
        for criterion, cut in zip(CRITERIA, cuts, strict=True)
    ]
    return cuts[np.argmax(scores)].side if max(scores) >= margin else None


def find_minimum_cuts(points: Array, rng: np.random.Generator) -> list[Cut]:
    """Return the minimum cut for each of CRITERIA, searched along the spectral orders of both metrics."""
    counts = [round(criterion.neighbour_factor * len(points) ** (1 / 3)) for criterion in CRITERIA]
    euclidean = find_nearest_neighbours(compute_squared_distances(points), max(counts))
    local = _find_local_metric_neighbours(points, euclidean)
    radii = np.linalg.norm(points - points[euclidean[:, 7]], axis=1) + 1e-12
    orders = np.vstack([_compute_spectral_orders(neighbours, rng) for neighbours in (euclidean, local)])
    cuts = []
    for criterion, count in zip(CRITERIA, counts, strict=True):
        graph = build_mutual_graph((local if criterion.uses_local_metric else euclidean)[:, :count])
        cut = _find_minimum_cut(graph, orders, radii, criterion)
        # A point without mutual edges costs nothing on either side, so its nearest neighbours decide.
        cuts.append(Cut(cut.statistic, cut.side[euclidean[:, :3]].sum(axis=1) >= 2))
    return cuts


def _find_local_metric_neighbours(points: Array, neighbours: Indices) -> Indices:
    """Rank neighbours by each point's own Mahalanobis distance, which is shorter along a curve than across it."""
    (row_count, dimension), neighbour_count = points.shape, neighbours.shape[1]
    weights = np.exp(-((np.arange(LOCAL_COUNT) / 10) ** 2))
    weights /= weights.sum()
    # In homogeneous coordinates a squared distance is a quadratic form, so one matrix product gives all of them.
    homogeneous = np.column_stack([points, np.ones(row_count)])
    monomials = (homogeneous[:, :, None] * homogeneous[:, None]).reshape(row_count, -1)
    translations = np.dstack([np.tile(np.eye(dimension), (row_count, 1, 1)), -points])
    for count in [LOCAL_COUNT] * (METRIC_ITERATIONS - 1) + [neighbour_count]:
        patches = np.hstack([points[:, None], points[neighbours[:, : LOCAL_COUNT - 1]]])
        patches -= (weights @ patches)[:, None]
        covariances = (patches.mT * weights) @ patches
        covariances /= np.trace(covariances, axis1=1, axis2=2)[:, None, None] + 1e-300
        forms = translations.mT @ np.linalg.inv(covariances + METRIC_REGULARISATION * np.eye(dimension)) @ translations
        neighbours = find_nearest_neighbours(forms.reshape(row_count, -1) @ monomials.T, count)
    return neighbours


def _compute_spectral_orders(neighbours: Indices, rng: np.random.Generator) -> Indices:
    """Sort the points by the lowest non-constant solutions of L·v = λ·D·v.

    Block inverse iteration keeps every copy of λ ≈ 0, of which there is one for each separate group.
    """
    row_count = len(neighbours)
    sources, targets = np.arange(row_count)[:, None], neighbours[:, :LOCAL_COUNT]
    laplacian = np.zeros((row_count, row_count))
    laplacian[sources, targets] = forward = np.exp(-np.arange(1, LOCAL_COUNT + 1) / 5)
    backward = laplacian[targets, sources]
    weights = np.minimum(forward, backward) + 0.02 * np.maximum(forward, backward) ** 3  # isolates no point
    laplacian[sources, targets] = laplacian[targets, sources] = -weights
    degrees = -laplacian.sum(axis=1, keepdims=True)
    np.fill_diagonal(laplacian, degrees * (1 + 1e-5))  # the shift makes it positive definite
    factor = cho_factor(laplacian.T, overwrite_a=True, check_finite=False)
    roots, images = np.sqrt(degrees), rng.standard_normal((row_count, ORDER_COUNT + 5))
    for _ in range(5):
        basis = np.linalg.qr(images - roots @ (roots.T @ images) / degrees.sum())[0]
        images = roots * cho_solve(factor, roots * basis, check_finite=False)
    ritz_vectors = images @ np.linalg.eigh(basis.T @ images)[1][:, -ORDER_COUNT:]
    return np.argsort((ritz_vectors / roots).T)


def _find_minimum_cut(graph: Indices, orders: Indices, radii: Array, criterion: Criterion) -> Cut:
    row_count, neighbour_count = graph.shape
    volumes = np.sum(graph != np.arange(row_count)[:, None], axis=1)[orders].cumsum(axis=1)
    sizes = np.arange(1, row_count + 1)
    # A side with few points or few edges has a small cut for that reason alone.
    is_allowed = np.minimum(volumes, volumes[:, -1:] - volumes) >= 0.75 * neighbour_count**2
    is_allowed &= np.minimum(sizes, row_count - sizes) >= criterion.min_side_size
    best = Cut(np.inf, np.zeros(row_count, dtype=bool))
    for order, edge_counts in zip(orders, np.where(is_allowed, count_cut_edges(graph, orders), np.inf), strict=True):
        if np.isfinite(edge_count := edge_counts.min()):
            size = edge_counts.argmin() + 1
            ratio = np.median(radii[order[:size][-neighbour_count:]]) / np.median(radii[order[size:][:neighbour_count]])
            statistic = (edge_count + 1) * max(ratio, 1 / ratio) ** criterion.density_exponent
            if statistic < best.statistic:
                best = Cut(statistic, np.argsort(order) < size)
    return best
