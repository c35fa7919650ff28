"""Claims of USAAIO Lesson 58 on the Swiss roll."""

import numpy as np

from kpca_audit.analysis.embedding_metrics import compute_embedding_quality, compute_spearman_correlation
from kpca_audit.analysis.quantities import Quantities
from kpca_audit.commands.claims.catalogue import register_claims
from kpca_audit.commands.claims.lesson_embeddings import compute_geodesic_correlation, fit_lesson_tsne
from kpca_cases.families.lessons import generate_standardised_swiss_roll, generate_swiss_roll
from kpca_cases.kernels import Kernel
from kpca_cases.problems import Array
from kpca_implementations import embeddings


@register_claims("swiss-evr")
def compute_explained_variance() -> Quantities:
    return {"explained variance": embeddings.fit_pca(generate_standardised_swiss_roll()).explained_variance}


@register_claims("swiss-pca-coiled")
def evaluate_pca_unrolling() -> Quantities:
    return _compute_unrolling_metrics(embeddings.fit_pca(generate_standardised_swiss_roll()).coordinates)


@register_claims("swiss-kpca-partial")
def evaluate_kpca_unrolling() -> Quantities:
    pca_metrics = evaluate_pca_unrolling()
    metrics = _compute_unrolling_metrics(
        embeddings.fit_kernel_pca(generate_standardised_swiss_roll(), kernel=Kernel("rbf", 1)).coordinates
    )
    return {"largest gain over PCA": max(metrics[name] - pca_metrics[name] for name in metrics), **metrics}


@register_claims("swiss-tsne-unrolls", "swiss-tsne-local")
def evaluate_tsne_unrolling() -> Quantities:
    return _compute_unrolling_metrics(fit_lesson_tsne(generate_standardised_swiss_roll).coordinates)


def _compute_unrolling_metrics(coordinates: Array) -> Quantities:
    direction_angles, spiral_angles = np.radians(np.arange(180)), generate_swiss_roll()[1]
    projections = np.column_stack([np.cos(direction_angles), np.sin(direction_angles)]) @ coordinates.T
    return {
        "angle correlation": max(
            abs(compute_spearman_correlation(spiral_angles, projection) or 0) for projection in projections
        ),
        "geodesic correlation": compute_geodesic_correlation(coordinates),
        "trustworthiness": compute_embedding_quality(generate_standardised_swiss_roll(), coordinates).trustworthiness,
    }
