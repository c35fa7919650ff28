"""Claims of USAAIO Lesson 58 on t-SNE."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.cluster import AgglomerativeClustering
from sklearn.manifold import TSNE
from sklearn.metrics import adjusted_rand_score, silhouette_score

from kpca_audit.analysis.affinity_checks import compute_kl_divergence
from kpca_audit.analysis.embedding_metrics import compute_embedding_quality
from kpca_audit.analysis.quantities import Quantities, Spread
from kpca_audit.commands.claims.catalogue import register_claims
from kpca_audit.commands.claims.lesson_embeddings import (
    compute_blob_distortion,
    compute_blob_ratio,
    compute_distance_correlation,
    fit_lesson_tsne,
    generate_three_blobs,
)
from kpca_cases.families.lessons import generate_standardised_swiss_roll, load_digits
from kpca_cases.problems import Array
from kpca_implementations import embeddings

LABELS = np.arange(500) // 8  # 63 clusters


@register_claims("tsne-shapes")
def get_embedding_shapes() -> Quantities:
    return {
        "digits": fit_lesson_tsne(load_digits).coordinates.shape,
        "Swiss roll": fit_lesson_tsne(generate_standardised_swiss_roll).coordinates.shape,
    }


@register_claims("tsne-objective")
def recompute_divergence() -> Quantities:
    embedding = fit_lesson_tsne(load_digits, method="exact")
    reported, recomputed = embedding.divergence, compute_kl_divergence(load_digits(), embedding)
    return {"difference": abs(reported - recomputed), "reported": reported, "recomputed": recomputed}


@register_claims("tsne-kl")
def sample_divergences() -> Quantities:
    samples = [fit_lesson_tsne(load_digits, shuffle_seed=seed).divergence for seed in range(30)]
    return {
        "divergence, by row order": Spread(samples),
        "in the lesson's order": fit_lesson_tsne(load_digits).divergence,
    }


@register_claims("tsne-ranges")
def sample_coordinate_ranges() -> Quantities:
    samples = [fit_lesson_tsne(load_digits).coordinates, fit_lesson_tsne(load_digits, shuffle_seed=0).coordinates]
    return {
        f"{name}, by row order": Spread([[sample[:, axis].min(), sample[:, axis].max()] for sample in samples])
        for axis, name in enumerate("xy")
    }


@register_claims("tsne-default-learning-rate")
def get_default_learning_rate() -> Quantities:
    return {"default": str(TSNE().learning_rate).removesuffix(".0")}


@register_claims("tsne-default-iterations")
def get_default_iterations() -> Quantities:
    return {"steps": TSNE().max_iter, "perplexity": TSNE().perplexity}


@register_claims("tsne-one-iteration")
def run_one_iteration() -> Quantities:
    return {"outcome": _get_fit_error(load_digits(), max_iter=1) or "an embedding"}


@register_claims("tsne-no-transform")
def check_transform_support() -> Quantities:
    return {"has a transform": hasattr(TSNE(), "transform")}


@register_claims("tsne-perplexity-tradeoff")
def evaluate_perplexity_tradeoff() -> Quantities:
    fits = (fit_lesson_tsne(load_digits, 5), fit_lesson_tsne(load_digits), fit_lesson_tsne(load_digits, 100))
    correlations = [compute_distance_correlation(load_digits(), fit.coordinates) for fit in fits]
    trustworthiness = [
        compute_embedding_quality(load_digits(), fit.coordinates, neighbour_count=5).trustworthiness for fit in fits
    ]
    return {
        "gain in rank correlation": correlations[2] - correlations[0],
        "loss of trustworthiness": trustworthiness[1] - trustworthiness[2],
        "rank correlation at 5, 30 and 100": correlations,
        "trustworthiness at 5, 30 and 100": trustworthiness,
    }


@register_claims("tsne-cluster-distances")
def evaluate_cluster_distances() -> Quantities:
    points, coordinates = generate_three_blobs(), fit_lesson_tsne(generate_three_blobs).coordinates
    ratios = [*map(compute_blob_ratio, (points, coordinates, embeddings.fit_pca(points).coordinates))]
    return {"factor": compute_blob_distortion(coordinates), "ratio in the data, t-SNE and PCA": ratios}


@register_claims("perplexity-quiz")
def evaluate_cluster_recovery() -> Quantities:
    tight_embeddings, wide_embeddings = (
        [fit_lesson_tsne(generate_points, perplexity).coordinates for perplexity in (5, 30, 100)]
        for generate_points in (_generate_clusters, partial(_generate_clusters, separation=3, width=1))
    )
    silhouettes = [silhouette_score(coordinates, LABELS) for coordinates in tight_embeddings]
    return {
        "silhouette gain at perplexity 5": silhouettes[0] - max(silhouettes[1:]),
        "Rand index at 100": adjusted_rand_score(LABELS, AgglomerativeClustering(63).fit_predict(tight_embeddings[2])),
        "silhouettes at 5, 30 and 100": silhouettes,
        "silhouettes for wide clusters": [silhouette_score(coordinates, LABELS) for coordinates in wide_embeddings],
    }


@register_claims("perplexity-limit")
def evaluate_max_perplexity() -> Quantities:
    # The affinities are computed before the optimisation, which a large min_grad_norm stops early.
    affinities = 499 * embeddings.fit_tsne(_generate_clusters(), perplexity=499, min_grad_norm=1e9).affinities
    return {
        "500 is refused": _get_fit_error(_generate_clusters(), perplexity=500) is not None,
        "minimum and maximum affinity, times 499": [affinities.min(), affinities.max()],
    }


def _get_fit_error(points: Array, **options: Any) -> str | None:
    try:
        TSNE(**options).fit(points)
    except ValueError as error:
        return f"{type(error).__name__}: {error}"
    return None


def _generate_clusters(separation: float = 1.0, width: float = 0.05) -> Array:
    rng = np.random.default_rng(0)
    return np.asarray(separation * rng.standard_normal((63, 10))[LABELS] + width * rng.standard_normal((500, 10)))
