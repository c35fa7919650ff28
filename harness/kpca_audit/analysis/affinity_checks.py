"""Checks the affinities and objectives of t-SNE and UMAP, sharing no arithmetic with the libraries' versions.

Both methods weight a point's neighbours by exp(−β·excess), with a rate β for each point.
"""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array, triu
from scipy.spatial.distance import pdist, squareform
from scipy.special import entr, rel_entr
from sklearn.neighbors import NearestNeighbors

from kpca_audit.analysis.definition_checks import DefinitionCheck, check_error_limit
from kpca_audit.utils.text import format_count
from kpca_cases.problems import Array
from kpca_implementations.embeddings import TSNEEmbedding, UMAPEmbedding

PERPLEXITY_LIMIT = 1e-4  # relative; scikit-learn's bisection stops within 1e-5
EXACT_KL_LIMIT = 0.005  # in nats; scikit-learn reports the value from before its last iteration
BARNES_HUT_KL_LIMIT = 0.05  # the tree approximates the sum that normalises Q
TSNE_TIE_TOLERANCE = 1e-6  # relative; scikit-learn rounds squared distances to single precision

MAX_EXACT_SEARCH_ROWS = 4095  # above this row count, umap-learn's neighbour search is approximate
MIN_RELATIVE_SIGMA = 1e-3  # umap-learn's lower bound on σ, relative to the mean neighbour distance
UMAP_TIE_TOLERANCE = 1e-5  # relative; umap-learn computes distances in single precision
EDGE_WEIGHT_LIMIT = 1e-3  # single-precision rounding, amplified by 1/MIN_RELATIVE_SIGMA
MIN_EDGE_WEIGHT = 1 / 500  # umap-learn drops an edge that its 500 epochs would never sample
MIN_SQUARED_DISTANCE = 1e-12  # coincident coordinates would make the cross-entropy infinite


def check_perplexity(method: str, points: Array, embedding: TSNEEmbedding) -> DefinitionCheck:
    """Check max |exp(Hᵢ)/perplexity − 1|, where Hᵢ is the entropy of point i's affinities."""
    name, expected = "affinities have the perplexity asked for", embedding.perplexity
    if invalid_count := int(np.sum(~np.isclose(embedding.affinities.sum(axis=1), 1))):
        detail = (
            f"They do not sum to 1 for {format_count(invalid_count, 'point')}, usually because exp(−β·d²) underflows."
        )
        return DefinitionCheck(method, name, "fail", detail)
    attainable = np.sum(_find_neighbours(points, embedding)[1] == 0, axis=1) <= expected
    if not attainable.any():
        detail = f"every point has more than {expected:g} tied nearest neighbours"
        return DefinitionCheck(method, name, "undecided", detail)
    perplexities = np.exp(entr(embedding.affinities[attainable]).sum(axis=1))
    errors = np.abs(perplexities / expected - 1)
    detail = (
        f"Range {perplexities.min():.6g} to {perplexities.max():.6g} over {format_count(len(perplexities), 'point')}."
    )
    if failure_count := int(np.sum(errors > PERPLEXITY_LIMIT)):
        detail += f" The error exceeds the limit for {format_count(failure_count, 'point')}."
        detail += " The usual cause is an outlier, for which exp(−β·d²) underflows."
    if not attainable.all():
        detail += f" Excluded: {np.sum(~attainable):,} with more than {expected:g} tied nearest neighbours."
    return check_error_limit(method, name, errors.max(), PERPLEXITY_LIMIT, detail)


def check_kl_divergence(method: str, points: Array, embedding: TSNEEmbedding) -> DefinitionCheck:
    """Check |reported − KL(P‖Q)|, with P recomputed from `points` and Q from the coordinates."""
    recomputed = compute_kl_divergence(points, embedding)
    error, limit = abs(embedding.divergence - recomputed), EXACT_KL_LIMIT if embedding.is_exact else BARNES_HUT_KL_LIMIT
    detail = (
        f"Reported {embedding.divergence:.6f}, recomputed {recomputed:.6f}, on {format_count(len(points), 'point')}."
    )
    if error > limit and not embedding.is_exact and (duplicate_count := len(points) - len(np.unique(points, axis=0))):
        detail += (
            f" The table has {format_count(duplicate_count, 'duplicate row')}, and Barnes–Hut miscounts "
            "coincident points."
        )
    name = f"reported KL divergence ({'exact method' if embedding.is_exact else 'Barnes–Hut'})"
    return check_error_limit(method, name, error, limit, detail)


def compute_kl_divergence(points: Array, embedding: TSNEEmbedding) -> float:
    """Return Σ pᵢⱼ log(pᵢⱼ/qᵢⱼ), with pᵢⱼ = (p(j|i) + p(i|j))/2n and qᵢⱼ ∝ 1/(1 + ‖yᵢ − yⱼ‖²)."""
    conditional, coordinates = compute_affinities(points, embedding), embedding.coordinates
    joint = ((conditional + conditional.T) / (2 * len(points))).tocoo()
    similarities = 1 / (1 + np.sum((coordinates[joint.row] - coordinates[joint.col]) ** 2, axis=1))
    normaliser = 2 * np.sum(1 / (1 + pdist(coordinates, "sqeuclidean")))
    return float(rel_entr(joint.data, similarities / normaliser).sum())


def compute_affinities(points: Array, embedding: TSNEEmbedding) -> csr_array:
    """Return p(j|i) ∝ exp(−βᵢ‖xᵢ − xⱼ‖²), with βᵢ such that the entropy of row i is log(perplexity)."""
    indices, excess = _find_neighbours(points, embedding)
    entropy = np.log(embedding.perplexity)
    beta = _solve_decay_rates(excess, lambda weights: entr(_normalise_rows(weights)).sum(axis=1), entropy)
    n, k = indices.shape
    return csr_array((_normalise_rows(np.exp(-beta * excess)).ravel(), indices.ravel(), k * np.arange(n + 1)), (n, n))


def _find_neighbours(points: Array, embedding: TSNEEmbedding) -> tuple[Array, Array]:
    """Return each point's neighbour indices, and their squared distances minus the smallest.

    Barnes–Hut keeps 3·perplexity + 1 neighbours. It also uses NearestNeighbors, so ties are broken identically.
    """
    k = len(points) - 1 if embedding.is_exact else min(len(points) - 1, int(3 * embedding.perplexity + 1))
    indices = NearestNeighbors(n_neighbors=k).fit(points).kneighbors(return_distance=False)
    squared_distances = np.array(
        [np.sum((points[row] - point) ** 2, axis=1) for point, row in zip(points, indices, strict=True)]
    )
    excess = squared_distances - squared_distances.min(axis=1, keepdims=True)
    return indices, np.where(excess > TSNE_TIE_TOLERANCE * squared_distances, excess, 0)


def _normalise_rows(weights: Array) -> Array:
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def check_umap_graph(method: str, points: Array, embedding: UMAPEmbedding) -> DefinitionCheck:
    """Check the largest amount by which an edge weight lies outside its bounds from exact neighbours."""
    lower, upper = compute_graph_bounds(points, embedding.neighbour_count)
    lower *= (embedding.graph != 0) + (lower > MIN_EDGE_WEIGHT * (1 + EDGE_WEIGHT_LIMIT))
    error = np.max([(lower - embedding.graph).max(), (embedding.graph - upper).max()])
    edge_count = triu(embedding.graph).count_nonzero()
    detail = f"Maximum weight difference over {edge_count:,} edges among {len(points):,} points."
    name = "fuzzy graph equals the one from exact neighbours"
    return check_error_limit(method, name, error, EDGE_WEIGHT_LIMIT, detail)


def compute_graph_bounds(points: Array, k: int) -> tuple[csr_array, csr_array]:
    """Return the graph without and with the edges that tie for a point's k-th neighbour.

    A point is its own first neighbour. The others have weight exp(−(d − ρ)/σ), where ρ is the smallest positive
    distance and σ makes the weights sum to log₂ k. The weights v, w of an edge's two directions give v + w − v·w.
    """
    distances = squareform(pdist(points.astype(np.float32)))
    nearest = np.sort(np.partition(distances, k - 1, axis=1)[:, :k], axis=1)
    rho = np.take_along_axis(nearest, np.argmax(nearest > 0, axis=1)[:, None], axis=1)
    beta = _solve_decay_rates(np.maximum(nearest[:, 1:] - rho, 0), lambda weights: weights.sum(axis=1), np.log2(k))
    mean_distances = np.where(rho > 0, nearest.mean(axis=1, keepdims=True), nearest.mean())
    sigma = np.maximum(1 / beta, MIN_RELATIVE_SIGMA * mean_distances)

    allowed_edges = distances <= nearest[:, -1:] * (1 + UMAP_TIE_TOLERANCE)
    has_no_tie = allowed_edges.sum(axis=1, keepdims=True) == k
    required_edges = allowed_edges & (has_no_tie | (distances < nearest[:, -1:] * (1 - UMAP_TIE_TOLERANCE)))

    def build_graph(edges: Array) -> csr_array:
        np.fill_diagonal(edges, False)
        i, j = np.nonzero(edges)
        directed = csr_array((np.exp(-np.maximum(distances[i, j] - rho[i, 0], 0) / sigma[i, 0]), (i, j)), edges.shape)
        return directed + directed.T - directed * directed.T

    return build_graph(required_edges), build_graph(allowed_edges)


def compute_cross_entropy(embedding: UMAPEmbedding) -> float:
    """Return Σ w·log(w/q) + (1 − w)·log((1 − w)/(1 − q)) over all pairs: w from the graph, q from the coordinates."""

    def compute_complement(squared_distances: Array) -> Array:
        """Return 1 − q."""
        odds = embedding.a * np.maximum(squared_distances, MIN_SQUARED_DISTANCE) ** embedding.b
        return np.asarray(odds / (1 + odds))

    coordinates, edges = embedding.coordinates, triu(embedding.graph, 1)
    empty_graph_term = -np.log(compute_complement(pdist(coordinates, "sqeuclidean"))).sum()
    weights = np.minimum(edges.data, 1)
    complement = compute_complement(np.sum((coordinates[edges.row] - coordinates[edges.col]) ** 2, axis=1))
    edge_terms = np.log(complement) + rel_entr(weights, 1 - complement) + rel_entr(1 - weights, complement)
    return float(empty_graph_term + np.sum(edge_terms))


def _solve_decay_rates(excess: Array, compute_statistic: Callable[[Array], Array], target: float) -> Array:
    """Return the β at which the statistic of each row of exp(−β·excess) falls to `target`, or else is smallest."""
    max_excess = excess.max(axis=1, keepdims=True)
    scale = np.where(max_excess > 0, max_excess, 1)
    log_rate = np.zeros_like(scale)
    for step in 32 / 2.0 ** np.arange(40):  # bisection on [−64, 64]
        above_target = compute_statistic(np.exp(-np.exp(log_rate) * (excess / scale))) > target
        log_rate += np.where(above_target[:, None], step, -step)
    return np.asarray(np.exp(log_rate) / scale)
