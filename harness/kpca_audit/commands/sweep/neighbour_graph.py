"""Mutual k-nearest-neighbour graphs, and their cuts along an ordering of the points.

A graph is an n × k array of neighbour indices, in which a point's own index stands for an absent edge.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from kpca_cases.problems import Array

Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]


def compute_squared_distances(points: Array) -> Array:
    if points.shape[1] <= 8:
        return np.asarray(cdist(points, points, "sqeuclidean"))
    centred = points - points.mean(
        axis=0
    )  # a matrix product is far faster, and accurate enough for scales and neighbours
    norms = np.sum(centred**2, axis=1)
    distances = norms[:, None] + norms - 2 * (centred @ centred.T)
    return np.where(distances > 1e-13 * norms, distances, 0)


def find_nearest_neighbours(distances: Array, count: int) -> Indices:
    """Return each row's `count` nearest other points, nearest first. `distances` must be non-negative.

    Each distance carries its column index in its low bits, because partitioning plain integers is several times faster
    than argpartition.
    """
    row_count = len(distances)
    index_mask = (1 << row_count.bit_length()) - 1
    keys = distances.view(np.int64) & ~index_mask
    keys |= np.arange(row_count)
    np.fill_diagonal(keys, np.iinfo(np.int64).max)
    keys.partition(count - 1)
    return np.sort(keys[:, :count]) & index_mask


def build_mutual_graph(neighbours: Indices) -> Indices:
    """Keep the edge from i to j only if i is also among the neighbours of j."""
    own_indices = np.arange(len(neighbours))[:, None]
    is_neighbour = np.zeros((len(neighbours), len(neighbours)), dtype=bool)
    is_neighbour[own_indices, neighbours] = True
    return np.where(is_neighbour[neighbours, own_indices], neighbours, own_indices)


def count_cut_edges(graph: Indices, orders: Indices) -> Indices:
    """Return, at [i, j], the number of edges between the points orders[i, : j + 1] and all other points."""
    positions = np.empty(orders.shape[::-1], np.int16)
    np.put_along_axis(positions.T, orders, np.arange(len(graph)), axis=1)
    # Moving the cut past a point adds its edges to later points and removes those to earlier ones.
    increments = np.zeros_like(positions)
    for neighbours in graph.T:
        increments += np.sign(positions.take(neighbours, axis=0) - positions)
    return np.take_along_axis(increments.T, orders, axis=1).cumsum(axis=1, dtype=np.intp)
