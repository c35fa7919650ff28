"""Two-dimensional embeddings by PCA, MDS, Kernel PCA, t-SNE and UMAP, with the intermediate values to verify them."""

import importlib.util
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from unittest import mock

import numpy as np
from scipy.sparse import csr_array
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE, ClassicalMDS, _utils
from sklearn.metrics import euclidean_distances

from kpca_cases.kernels import Kernel
from kpca_cases.problems import Array
from kpca_implementations import stable, textbook
from kpca_implementations.deferred_jit import defer_compilation
from kpca_implementations.stable.lanczos import compute_centred_eigenpairs
from kpca_implementations.stable.model import compute_column_signs
from kpca_implementations.stable.symmetric import SymmetricMatrix

DIMENSIONS = 2
MAX_DENSE_MDS_ROWS = 1_000  # ClassicalMDS computes all eigenpairs, in O(n³) time


@dataclass(frozen=True, eq=False, kw_only=True)
class Embedding:
    """The coordinates and, where the method has them, its out-of-sample transform and explained variance ratio."""

    coordinates: Array
    transform: Callable[[Array], Array] | None = None
    explained_variance: float | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class TSNEEmbedding(Embedding):
    """Row i of `affinities` holds p(j | i) for the neighbours j that scikit-learn used, in its order."""

    perplexity: float
    is_exact: bool
    affinities: Array
    divergence: float


@dataclass(frozen=True, eq=False, kw_only=True)
class UMAPEmbedding(Embedding):
    """Two embedded points at distance d have the edge weight 1/(1 + a·d^2b)."""

    neighbour_count: int
    graph: csr_array
    a: float
    b: float


def fit_pca(points: Array, seed: int = 0) -> Embedding:
    """svd_solver="auto" is approximate on wide tables, and its covariance loses digits to a large offset."""
    model = PCA(DIMENSIONS, svd_solver="full" if min(points.shape) <= 500 else "arpack", random_state=seed)
    coordinates = model.fit_transform(points)
    explained_variance = _compute_explained_variance(coordinates, points)
    return Embedding(coordinates=coordinates, transform=model.transform, explained_variance=explained_variance)


def fit_classical_mds(points: Array, seed: int = 0) -> Embedding:
    is_long = len(points) > MAX_DENSE_MDS_ROWS
    coordinates = _solve_partial_mds(points) if is_long else ClassicalMDS(DIMENSIONS).fit_transform(points)
    return Embedding(coordinates=coordinates, explained_variance=_compute_explained_variance(coordinates, points))


def _solve_partial_mds(points: Array) -> Array:
    """Return the coordinates of ClassicalMDS, from only the largest eigenpairs of the centred −D²/2."""
    matrix = SymmetricMatrix(
        len(points), lambda rows, columns: euclidean_distances(points[rows], points[columns], squared=True) / -2
    )
    values, vectors, _ = compute_centred_eigenpairs(matrix, DIMENSIONS)
    return np.asarray(vectors * compute_column_signs(vectors) * np.sqrt(np.maximum(values, 0)))


def fit_kernel_pca(points: Array, seed: int = 0, *, kernel: Kernel) -> Embedding:
    model = stable.fit_model(points, kernel, DIMENSIONS)
    return Embedding(coordinates=model.scores, transform=model.transform)


def fit_tsne(points: Array, seed: int = 0, *, perplexity: float = 30.0, **options: Any) -> TSNEEmbedding:
    """scikit-learn discards the affinities, so they are recorded from its bandwidth search."""
    search_bandwidths, recorded = _utils._binary_search_perplexity, []

    def record_affinities(*arguments: Any) -> Any:
        recorded.append(search_bandwidths(*arguments))
        return recorded[-1]

    with mock.patch.object(_utils, "_binary_search_perplexity", record_affinities):
        model = TSNE(DIMENSIONS, perplexity=perplexity, random_state=seed, **options).fit(points)
    return TSNEEmbedding(
        coordinates=model.embedding_.astype(float),
        perplexity=perplexity,
        is_exact=model.method == "exact",
        affinities=recorded[0],
        divergence=float(model.kl_divergence_),
    )


def fit_umap(points: Array, seed: int = 0, *, neighbours: int = 15, **options: Any) -> UMAPEmbedding:
    with defer_compilation():
        from umap import UMAP, umap_

    model = UMAP(n_neighbors=neighbours, n_components=DIMENSIONS, random_state=seed, n_jobs=1, **options)
    # A stable sort gives the same indices without Numba, which takes seconds to compile it.
    with mock.patch.object(umap_, "fast_knn_indices", inspect.unwrap(umap_.fast_knn_indices)):
        model.fit(points)
    return UMAPEmbedding(
        coordinates=model.embedding_.astype(float),
        transform=lambda new_points: model.transform(new_points).astype(float),
        neighbour_count=neighbours,
        graph=csr_array(model.graph_, dtype=float),
        a=float(model._a),
        b=float(model._b),
    )


def is_umap_installed() -> bool:
    return importlib.util.find_spec("umap") is not None


def compute_kernel_explained_variance(points: Array, scores: Array, kernel: Kernel) -> float | None:
    """Return Σλ / trace(centred K), or None if `kernel` is indefinite or centring cancels almost all of the trace."""
    diagonal_sum = entry_sum = 0.0
    for start in range(0, len(points), 256):
        block = textbook.compute_kernel_matrix(kernel, points[start : start + 256], points)
        diagonal_sum, entry_sum = diagonal_sum + block.trace(offset=start), entry_sum + block.sum()
    trace = diagonal_sum - entry_sum / len(points)
    return float(np.sum(scores**2) / trace) if kernel.semidefinite and trace > 1e-10 * diagonal_sum else None


def _compute_explained_variance(coordinates: Array, points: Array) -> float:
    return float(coordinates.var(axis=0).sum() / points.var(axis=0).sum())
