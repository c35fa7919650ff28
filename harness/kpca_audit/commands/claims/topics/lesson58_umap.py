"""Claims of USAAIO Lesson 58 on UMAP."""

import time
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.spatial.distance import cdist
from sklearn import datasets
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from kpca_audit.analysis.affinity_checks import MAX_EXACT_SEARCH_ROWS, check_umap_graph
from kpca_audit.analysis.embedding_metrics import compute_batch_drift
from kpca_audit.analysis.quantities import Quantities, Spread
from kpca_audit.commands.claims.catalogue import register_claims
from kpca_audit.commands.claims.lesson_embeddings import (
    compute_blob_distortion,
    compute_blob_ratio,
    compute_distance_correlation,
    compute_geodesic_correlation,
    fit_lesson_tsne,
    generate_three_blobs,
)
from kpca_cases.families.lessons import generate_standardised_swiss_roll, load_digits
from kpca_cases.families.points import generate_blobs
from kpca_cases.problems import Array
from kpca_implementations import embeddings
from kpca_implementations.embeddings import UMAPEmbedding

SEEDS = range(5)


@register_claims("umap-graph")
def evaluate_neighbour_graph() -> Quantities:
    embedding = _fit_umap(load_digits())
    return {
        "asymmetry": abs(embedding.graph - embedding.graph.T).max(),
        "largest weight": embedding.graph.max(),
        "check against exact neighbours": check_umap_graph("UMAP", load_digits(), embedding).verdict,
    }


@register_claims("umap-transform")
def evaluate_transform() -> Quantities:
    embedding, labels = _fit_umap(load_digits()), datasets.load_digits().target
    assert embedding.transform
    nearest_indices = cdist(embedding.transform(_load_new_digits()), embedding.coordinates).argmin(axis=1)
    return {
        "largest displacement of a fitted point": np.abs(
            embedding.transform(load_digits()) - embedding.coordinates
        ).max(),
        "nearest-neighbour accuracy": np.mean(labels[nearest_indices] == labels[200:250]),
    }


@register_claims("umap-parametric")
def compute_batch_dependence() -> Quantities:
    return {"largest displacement over the width": compute_batch_drift(_fit_umap(load_digits()), _load_new_digits())}


@register_claims("umap-global-structure")
def compare_global_structure() -> Quantities:
    comparisons: dict[str, tuple[Callable[[], Array], Callable[[Array], float]]] = {
        "on the digits": (load_digits, partial(compute_distance_correlation, load_digits())),
        "on the Swiss roll": (
            generate_standardised_swiss_roll,
            partial(compute_distance_correlation, generate_standardised_swiss_roll()),
        ),
        "against geodesic distances": (generate_standardised_swiss_roll, compute_geodesic_correlation),
    }
    gains = {
        name: [
            compute_metric(_fit_umap(load_points(), seed).coordinates)
            - compute_metric(fit_lesson_tsne(load_points).coordinates)
            for seed in SEEDS
        ]
        for name, (load_points, compute_metric) in comparisons.items()
    }
    all_gains = [gain for samples in gains.values() for gain in samples]
    return {"UMAP minus t-SNE": Spread(all_gains)} | {name: Spread(samples) for name, samples in gains.items()}


@register_claims("umap-distances")
def evaluate_cluster_distances() -> Quantities:
    coordinate_sets = [_fit_umap(generate_three_blobs(), seed).coordinates for seed in SEEDS]
    return {
        "factor, by seed": Spread([*map(compute_blob_distortion, coordinate_sets)]),
        "ratio, by seed": Spread([*map(compute_blob_ratio, coordinate_sets)]),
    }


@register_claims("speed-n10000")
def compare_cpu_times() -> Quantities:
    points, seconds = generate_blobs(10_000, 50, centres=10, spread=1), []
    _fit_umap(points[: MAX_EXACT_SEARCH_ROWS + 1])  # compiles the approximate search
    with threadpool_limits(1):
        for fit_embedding in (embeddings.fit_tsne, _fit_umap):
            start_time = time.process_time()
            fit_embedding(points)
            seconds.append(time.process_time() - start_time)
    return {"t-SNE's time over UMAP's": seconds[0] / seconds[1], "seconds for t-SNE and UMAP": np.round(seconds, 1)}


def _fit_umap(points: Array, seed: int = 4) -> UMAPEmbedding:
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        return embeddings.fit_umap(points, seed)


def _load_new_digits() -> Array:
    pixels = datasets.load_digits().data
    return np.asarray(StandardScaler().fit(pixels[:200]).transform(pixels[200:250]))
