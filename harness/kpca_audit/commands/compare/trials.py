"""The fits that are run for each method. Each depends only on its arguments, so any worker process can run it."""

import time
from dataclasses import dataclass, field

import numpy as np

from kpca_audit.analysis.affinity_checks import (
    MAX_EXACT_SEARCH_ROWS,
    check_kl_divergence,
    check_perplexity,
    check_umap_graph,
    compute_cross_entropy,
    compute_kl_divergence,
)
from kpca_audit.analysis.definition_checks import DefinitionCheck
from kpca_audit.analysis.embedding_metrics import (
    compute_batch_drift,
    compute_embedding_quality,
    compute_held_out_trustworthiness,
    require_finite,
)
from kpca_audit.analysis.sampling import count_held_out_rows
from kpca_audit.commands.compare.equivalence_checks import check_embedding, check_rbf_equals_mds
from kpca_audit.commands.compare.methods import Method
from kpca_audit.commands.compare.results import ScoredEmbedding, TransformQuality
from kpca_cases.problems import Array
from kpca_implementations import embeddings
from kpca_implementations.embeddings import Embedding, TSNEEmbedding, UMAPEmbedding

MAX_CHECK_ROWS = 300  # for the oracle and for exact t-SNE
MAX_CHECK_CELLS = 300_000  # the oracle's cost also grows with the column count
GRAPH_SAMPLE_ROWS = 2_000  # for UMAP's check on a table too long for its exact neighbour search


@dataclass(frozen=True, eq=False)
class FitResult:
    """The result of one trial, which sets only the fields that it measures."""

    embedding: ScoredEmbedding | None = None
    coordinates: Array | None = None
    transform_quality: TransformQuality | None = None
    seconds: float | None = None
    checks: list[DefinitionCheck] = field(default_factory=list)
    error: str | None = None


def score_embedding(
    method: Method, points: Array, seed: int, labels: list[str] | None = None, verify: bool = False
) -> FitResult:
    """Fit and score `method`. With `verify`, also run the checks that need no separate fit."""
    embedding, seconds = _time_fit(method, points, seed)
    coordinates, explained_variance, objective, checks = embedding.coordinates, embedding.explained_variance, None, []
    if method.key == "kpca" and method.kernel:
        explained_variance = embeddings.compute_kernel_explained_variance(points, coordinates, method.kernel)
    if isinstance(embedding, TSNEEmbedding):
        objective = compute_kl_divergence(points, embedding)
        if verify:
            checks = [check(method.title, points, embedding) for check in (check_perplexity, check_kl_divergence)]
    if isinstance(embedding, UMAPEmbedding):
        objective = compute_cross_entropy(embedding)
    scored = ScoredEmbedding(
        coordinates, compute_embedding_quality(points, coordinates, labels), explained_variance, objective
    )
    return FitResult(embedding=scored, seconds=seconds, checks=checks)


def refit_embedding(method: Method, points: Array, seed: int, order_seed: tuple[int, ...] | None = None) -> FitResult:
    """Fit with the rows permuted by `order_seed`, if given, and return the coordinates in the original row order."""
    order = np.arange(len(points)) if order_seed is None else np.random.default_rng(order_seed).permutation(len(points))
    embedding, seconds = _time_fit(method, points[order], seed)
    return FitResult(coordinates=embedding.coordinates[np.argsort(order)], seconds=seconds)


def score_transform(method: Method, points: Array, seed: int) -> FitResult:
    """Fit on a random subset of `points`, and score the transform of the held-out points."""
    shuffled_points = np.random.default_rng(seed).permutation(points)
    new_points, training_points = np.split(shuffled_points, [count_held_out_rows(len(points))])
    embedding, _ = _time_fit(method, training_points, seed)
    assert embedding.transform
    new_coordinates = require_finite(embedding.transform(new_points))
    score = compute_held_out_trustworthiness(new_points, training_points, new_coordinates, embedding.coordinates)
    return FitResult(transform_quality=TransformQuality(score, compute_batch_drift(embedding, new_points)))


def run_checks(method: Method, points: Array, seed: int) -> FitResult:
    """Run the checks that need a separate fit, on a subset small enough for an exact reference."""
    title, kernel = method.title, method.kernel
    if method.key == "umap":
        subset = _sample_rows(points, len(points) if len(points) <= MAX_EXACT_SEARCH_ROWS else GRAPH_SAMPLE_ROWS, seed)
        k = min(int(method.setting or 0), len(subset) - 1)
        return FitResult(checks=[check_umap_graph(title, subset, embeddings.fit_umap(subset, seed, neighbours=k))])
    subset = _sample_rows(points, min(MAX_CHECK_ROWS, max(MAX_CHECK_CELLS // points.shape[1], 20)), seed)
    if kernel is None:
        embedding = embeddings.fit_tsne(
            subset, seed, perplexity=min(method.setting or 0, len(subset) - 1), method="exact"
        )
        return FitResult(checks=[check_kl_divergence(title, subset, embedding)])
    checks = [check_embedding(title, subset, method.fit(subset, seed), kernel)]
    if kernel.name == "rbf" and kernel.semidefinite:
        checks.append(check_rbf_equals_mds(title, subset, kernel))
    return FitResult(checks=checks)


def _time_fit(method: Method, points: Array, seed: int) -> tuple[Embedding, float]:
    start_time = time.process_time()
    embedding = method.fit(points, seed)
    seconds = time.process_time() - start_time
    if not np.ptp(require_finite(embedding.coordinates), axis=0).any():
        raise ValueError("all points have the same coordinates")
    return embedding, seconds


def _sample_rows(points: Array, max_rows: int, seed: int) -> Array:
    return points[np.sort(np.random.default_rng(seed).permutation(len(points))[:max_rows])]
