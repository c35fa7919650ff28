"""Data sets, embeddings and metrics shared by the claims on t-SNE, UMAP and the Swiss roll."""

from collections.abc import Callable
from functools import cache

import numpy as np
import scipy
import sklearn
from scipy.spatial.distance import pdist
from threadpoolctl import threadpool_limits

from kpca_audit.analysis.embedding_metrics import compute_spearman_correlation
from kpca_cases.cache import Record, compute_source_digest, load_or_compute_record
from kpca_cases.families.lessons import generate_swiss_roll
from kpca_cases.problems import Array
from kpca_implementations import embeddings
from kpca_implementations.embeddings import TSNEEmbedding

_SOURCE_DIGEST = compute_source_digest(__name__)


def generate_three_blobs() -> Array:
    """Three clusters of 50 points in 10 dimensions, at 0, 10 and 100 on the first axis."""
    points = np.random.default_rng(0).standard_normal((150, 10))
    points[:, 0] += np.repeat([0, 10, 100], 50)
    return points


@cache
def fit_lesson_tsne(
    load_points: Callable[[], Array],
    perplexity: float = 30,
    *,
    shuffle_seed: int | None = None,
    method: str = "barnes_hut",
) -> TSNEEmbedding:
    """Run t-SNE with the lesson's settings. A `shuffle_seed` permutes the rows first. The fit is cached on disk."""
    points = load_points() if shuffle_seed is None else np.random.default_rng(shuffle_seed).permutation(load_points())

    def compute_record() -> Record:
        with threadpool_limits(1):  # t-SNE amplifies the rounding differences of parallel sums
            fit = embeddings.fit_tsne(points, 42, perplexity=perplexity, learning_rate=200, method=method)
        return {"coordinates": fit.coordinates, "affinities": fit.affinities, "divergence": fit.divergence}

    versions = [library.__version__ for library in (np, scipy, sklearn)]
    record, _ = load_or_compute_record(compute_record, _SOURCE_DIGEST, versions, points, perplexity, method)
    return TSNEEmbedding(perplexity=perplexity, is_exact=method == "exact", **record)


def compute_blob_ratio(coordinates: Array) -> float:
    """‖c₃ − c₁‖ / ‖c₂ − c₁‖ for the centres c of the three blobs."""
    distance_to_second, distance_to_third, _ = pdist(coordinates.reshape(3, 50, -1).mean(axis=1))
    return float(distance_to_third / distance_to_second)


def compute_blob_distortion(coordinates: Array) -> float:
    """The factor, at least 1, between the blob ratio of `coordinates` and that of the input."""
    factor = compute_blob_ratio(coordinates) / compute_blob_ratio(generate_three_blobs())
    return max(factor, 1 / factor)


def compute_distance_correlation(points: Array, coordinates: Array) -> float:
    return compute_spearman_correlation(pdist(points), pdist(coordinates)) or 0.0


def compute_geodesic_correlation(coordinates: Array) -> float:
    """The distance correlation with the unrolled Swiss roll, whose coordinates are arc length and height."""
    points, angles = generate_swiss_roll()
    arc_lengths = (angles * np.hypot(1, angles) + np.arcsinh(angles)) / 2
    return compute_distance_correlation(np.column_stack([arc_lengths, points[:, 1]]), coordinates)
