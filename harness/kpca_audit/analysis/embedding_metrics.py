"""Quality metrics of an embedding. Distances are computed in blocks of rows, so memory is O(n), not O(n²)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import procrustes
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import euclidean_distances

from kpca_cases.problems import Array
from kpca_implementations.embeddings import Embedding

DEFAULT_NEIGHBOUR_COUNT = 10
MAX_PAIRS = 2_000_000  # above this (2,000 points), the rank correlation uses a random sample of the pairs
MAX_DRIFT_POINTS = 10
BLOCK_ENTRIES = 2**18
MAX_CDIST_COLUMNS = 16  # with more columns, a matrix product is much faster than differences, and ties are rarer


@dataclass(frozen=True)
class EmbeddingQuality:
    """Each score is at most 1, and higher is better. The fields are keys of report.json."""

    trustworthiness: float  # neighbours in the embedding are neighbours in the data
    continuity: float  # neighbours in the data are neighbours in the embedding
    rank_correlation: float | None  # Spearman's, of the pairwise distances; None if they are all equal
    same_label: float | None = None  # the fraction of neighbours in the embedding that have the point's label


def compute_embedding_quality(
    points: Array,
    coordinates: Array,
    labels: Sequence[str] | None = None,
    neighbour_count: int = DEFAULT_NEIGHBOUR_COUNT,
) -> EmbeddingQuality:
    """Tied distances all get their lowest rank, so that `coordinates` equal to `points` score 1."""
    n, k = len(points), limit_neighbour_count(len(points), neighbour_count)
    pair_fraction, rng = MAX_PAIRS / (n * (n - 1) / 2), np.random.default_rng(0)
    intrusions = extrusions = 0
    neighbour_indices, pair_distances = [], []
    for start, original, embedded in _iterate_distance_blocks(points, points, coordinates, coordinates):
        rows = start + np.arange(len(original))
        is_sampled = pair_fraction >= 1 or rng.random(original.shape, np.float32) < pair_fraction
        pair_mask = (np.arange(n) > rows[:, None]) & is_sampled
        pair_distances.append([original[pair_mask], embedded[pair_mask]])
        original[rows - start, rows] = embedded[rows - start, rows] = np.inf
        neighbour_indices.append(_find_nearest(embedded, k))
        intrusions += _sum_excess_ranks(original, neighbour_indices[-1])
        extrusions += _sum_excess_ranks(embedded, _find_nearest(original, k))
    same_label = None
    if labels is not None:
        classes = np.unique(labels, return_inverse=True)[1]
        same_label = float(np.mean(classes[np.vstack(neighbour_indices)] == classes[:, None]))
    max_excess = n * _compute_max_excess(n - 1, k)
    correlation = compute_spearman_correlation(*np.hstack(pair_distances))
    return EmbeddingQuality(1 - intrusions / max_excess, 1 - extrusions / max_excess, correlation, same_label)


def compute_held_out_trustworthiness(
    new_points: Array, points: Array, new_coordinates: Array, coordinates: Array
) -> float:
    """Return the trustworthiness of `new_points`, whose neighbours are taken from the fitted `points` only."""
    k = limit_neighbour_count(len(points))
    blocks = _iterate_distance_blocks(new_points, points, new_coordinates, coordinates)
    intrusions = sum(_sum_excess_ranks(original, _find_nearest(embedded, k)) for _, original, embedded in blocks)
    return 1 - intrusions / (len(new_points) * _compute_max_excess(len(points), k))


def compute_batch_drift(embedding: Embedding, new_points: Array) -> float:
    """Return the largest distance between a point's transform alone and in a batch, over the embedding's width."""
    assert embedding.transform
    unbatched = np.vstack([embedding.transform(point[None]) for point in new_points[:MAX_DRIFT_POINTS]])
    displacements = require_finite(unbatched - embedding.transform(new_points)[:MAX_DRIFT_POINTS])
    return float(np.linalg.norm(displacements, axis=1).max() / np.ptp(embedding.coordinates, axis=0).max())


def require_finite(coordinates: Array) -> Array:
    if not np.isfinite(coordinates).all():
        raise ValueError("some coordinates are not finite")
    return coordinates


def compute_procrustes_similarity(first: Array, second: Array) -> float:
    """Return 1 − Procrustes disparity, which is invariant to translation, rotation, reflection and scaling."""
    return float(1 - procrustes(first, second)[2])


def compute_spearman_correlation(first: Array, second: Array) -> float | None:
    """Return Spearman's correlation, or None if either array is constant."""
    if not (np.ptp(first) and np.ptp(second)):
        return None
    return float(np.corrcoef(_compute_ranks(first), _compute_ranks(second))[0, 1])


def limit_neighbour_count(row_count: int, neighbour_count: int = DEFAULT_NEIGHBOUR_COUNT) -> int:
    """The normalisation of trustworthiness requires `neighbour_count` < `row_count` / 2."""
    return min(neighbour_count, (row_count - 1) // 2)


def _iterate_distance_blocks(
    queries: Array, points: Array, query_coordinates: Array, coordinates: Array
) -> Iterator[tuple[int, Array, Array]]:
    """Yield each block's first index in `queries`, and its squared distances in the data and in the embedding."""
    use_product, block_size = points.shape[1] > MAX_CDIST_COLUMNS, max(BLOCK_ENTRIES // len(points), 64)
    if use_product:  # an offset would cause cancellation; subtracting a point keeps integers, and their ties, exact
        queries, points = queries - points[0], points - points[0]
    squared_norms = np.einsum("ij,ij->i", points, points)
    for start in range(0, len(queries), block_size):
        block = slice(start, start + block_size)
        if use_product:
            original = euclidean_distances(queries[block], points, Y_norm_squared=squared_norms, squared=True)
        else:
            original = cdist(queries[block], points, "sqeuclidean")
        yield start, original, cdist(query_coordinates[block], coordinates, "sqeuclidean")


def _find_nearest(distances: Array, k: int) -> NDArray[np.intp]:
    return np.argpartition(distances, k - 1, axis=1)[:, :k].copy()


def _sum_excess_ranks(distances: Array, indices: NDArray[np.intp]) -> int:
    """Return Σ max(rank − k, 0) over the k `indices` of each row, ranked within that row of `distances`."""
    rows = zip(distances, np.take_along_axis(distances, indices, axis=1), strict=True)
    ranks = [np.sort(row[row < selected.max()]).searchsorted(selected) + 1 for row, selected in rows]
    return int(np.maximum(np.array(ranks) - indices.shape[1], 0).sum())


def _compute_max_excess(candidate_count: int, k: int) -> float:
    return k * (2 * candidate_count - 3 * k + 1) / 2


def _compute_ranks(values: Array) -> Array:
    """Ties get their mean rank. scipy.stats.rankdata is equivalent, but its stable sort is several times slower."""
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((np.cumsum(counts) - (counts - 1) / 2)[inverse])
