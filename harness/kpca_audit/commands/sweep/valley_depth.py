"""The statistic of the p-value: the depth of the deepest valley along a component.

Order the points by a component, and count the edges of the mutual k-nearest-neighbour graph that cross each position.
The count is unimodal within one cluster, and has a local minimum between two. The graph depends only on the data, so a
kernel that merely stretches the scores creates no minimum.

The depth is ∜(peak + 1) − ∜(count + 1), with the lower of the peaks on the two sides. The roots let an empty gap
beside a small group outweigh a shallow minimum in a large one.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from kpca_audit.commands.sweep.neighbour_graph import (
    Indices,
    build_mutual_graph,
    count_cut_edges,
    find_nearest_neighbours,
)
from kpca_cases.problems import Array

MIN_GROUP_SHARE = 0.1  # of the points; a smaller group counts as outliers
SMOOTHING_STEPS = 12


def compute_neighbour_counts(row_count: int) -> tuple[int, int]:
    """Return a small k, which resolves narrow gaps, and a large k, which bridges the random gaps of a thin curve."""
    return min(10, row_count // 6 + 1), min(40, row_count // 5 + 2)


def compute_valley_depths(distances: Array, components: Array) -> Array:
    """Return the maximum depth for each neighbour count (rows) and each row of `components` (columns)."""
    n = len(distances)
    neighbours = find_nearest_neighbours(distances, max(compute_neighbour_counts(n)))
    graphs = [build_mutual_graph(neighbours[:, :count]) for count in compute_neighbour_counts(n)]
    orders = np.argsort(np.ascontiguousarray(_smooth_scores(components.T, neighbours, graphs[0]).T))
    depths = np.array([_compute_depths(graph, orders) for graph in graphs])
    min_group_size = max(2, int(np.ceil(MIN_GROUP_SHARE * n)))
    return np.asarray(depths[:, :, min_group_size - 1 : n - min_group_size].max(axis=2))


def _smooth_scores(scores: Array, neighbours: Indices, graph: Indices) -> NDArray[np.float32]:
    """Average scores over edges, because a component decays towards the far end of a group and misorders it there."""
    n, count = graph.shape
    weights = np.where(graph == neighbours[:, :count], 1, 1e-3)  # a point with no edge follows its neighbours
    weights = (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
    average = csr_array((weights.ravel(), neighbours[:, :count].ravel(), np.arange(n + 1) * count), shape=(n, n))
    smoothed = np.ascontiguousarray(scores, dtype=np.float32)
    for _ in range(SMOOTHING_STEPS):
        smoothed = average @ smoothed
    return smoothed


def _compute_depths(graph: Indices, orders: Indices) -> Array:
    roots = np.sqrt(np.sqrt(1 + count_cut_edges(graph, orders)))
    left, right = np.maximum.accumulate(roots, axis=1), np.maximum.accumulate(roots[:, ::-1], axis=1)[:, ::-1]
    return np.asarray(np.minimum(left, right) - roots)
