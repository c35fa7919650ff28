"""The graph check, against a direct implementation of the definition and, with the `extras` marker, umap-learn."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

from kpca_audit.analysis.affinity_checks import check_umap_graph, compute_cross_entropy, compute_graph_bounds
from kpca_audit.analysis.embedding_metrics import compute_batch_drift
from kpca_audit.commands.compare.command import compare
from kpca_cases.families import lessons, points
from kpca_implementations import embeddings
from kpca_implementations.embeddings import Embedding, UMAPEmbedding

POINTS = points.generate_gaussian(50, 3)
pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")


def build_reference_embedding(
    data, k=8, *, shift=1, log=np.log2, union=lambda v, w: v + w - v * w, metric="euclidean", max_edges=None
):
    directed = np.zeros((len(data), len(data)))
    for row, distances in zip(directed, cdist(data, data, metric), strict=True):
        nearest = np.argsort(distances)[1:k]
        excess = distances[nearest] - shift * distances[nearest[0]]
        sigma = brentq(lambda s, excess=excess: np.exp(-excess / s).sum() - log(k), 1e-9, 1e3)
        row[nearest[:max_edges]] = np.exp(-excess / sigma)[:max_edges]
    graph = csr_array(union(directed, directed.T))
    return UMAPEmbedding(coordinates=data[:, :2], neighbour_count=k, graph=graph, a=1.577, b=0.895)


def test_reference_graph_passes():
    assert check_umap_graph("", POINTS, build_reference_embedding(POINTS)).error < 1e-5


MUTANTS = {
    "no local connectivity": {"shift": 0},
    "natural logarithm": {"log": np.log},
    "union as a mean": {"union": lambda v, w: (v + w) / 2},
    "union as a maximum": {"union": np.maximum},
    "not symmetric": {"union": lambda v, w: v},
    "squared distances": {"metric": "sqeuclidean"},
    "last neighbour dropped": {"max_edges": 6},
}


@pytest.mark.parametrize("mutant", MUTANTS)
def test_mutant_graph_fails(mutant):
    assert check_umap_graph("", POINTS, build_reference_embedding(POINTS, **MUTANTS[mutant])).verdict == "fail"


def test_either_tied_neighbour_is_accepted():
    ring = points.generate_polygon(30)
    lower, upper = compute_graph_bounds(ring, 6)
    assert (lower.nnz, upper.nnz) == (4 * 30, 6 * 30)
    assert check_umap_graph("", ring, build_reference_embedding(ring, 6)).verdict == "pass"


def test_cross_entropy_equals_dense_sum():
    embedding, pairs = build_reference_embedding(POINTS), np.triu_indices(len(POINTS), 1)
    w = np.clip(embedding.graph.toarray()[pairs], 1e-15, 1 - 1e-15)
    q = 1 / (1 + embedding.a * cdist(embedding.coordinates, embedding.coordinates)[pairs] ** (2 * embedding.b))
    assert compute_cross_entropy(embedding) == pytest.approx(
        np.sum(w * np.log(w / q) + (1 - w) * np.log((1 - w) / (1 - q)))
    )
    assert np.isfinite(compute_cross_entropy(replace(embedding, coordinates=np.zeros((50, 2)))))


def test_drift_detects_batch_dependent_transform():
    coordinates, new_points = np.array([[0.0, 0.0], [10.0, 1.0]]), np.array([[1.0, 0.0], [3.0, 0.0]])
    assert compute_batch_drift(Embedding(coordinates=coordinates, transform=lambda x: x), new_points) == 0
    assert compute_batch_drift(
        Embedding(coordinates=coordinates, transform=lambda x: x - x.mean(axis=0)), new_points
    ) == pytest.approx(0.1)


TABLES = {
    "swiss": lessons.generate_standardised_swiss_roll,
    "digits": lessons.load_digits,
    "ties": lambda: lessons.standardise_columns(points.generate_integers(300, 5, 3)),
    "copies": lambda: points.generate_repeated(200, 30),
    "outlier": lambda: points.generate_outlier(100, 3, 1e5),
}


@pytest.mark.extras
@pytest.mark.parametrize("k", [2, 15, 60])
@pytest.mark.parametrize("table", TABLES)
def test_umap_learn_graph_passes(table, k):
    data = TABLES[table]()
    assert check_umap_graph("", data, embeddings.fit_umap(data, neighbours=k)).verdict == "pass"


@pytest.mark.extras
@pytest.mark.parametrize("options", [{"set_op_mix_ratio": 0.9}, {"local_connectivity": 1.1}, {"metric": "manhattan"}])
def test_umap_learn_with_modified_definition_fails(options):
    assert check_umap_graph("", POINTS, embeddings.fit_umap(POINTS, **options)).verdict == "fail"


@pytest.mark.extras
def test_neighbour_sweep_passes_checks_and_recommends_umap():
    report = compare(methods="pca,umap", neighbours=[5, 15], repeats=1, jobs=1)
    linear, _, result = report.results
    assert [check.verdict for check in report.checks] == ["pass"] * 3
    assert result.placement.trustworthiness > 0.97 > linear.placement.trustworthiness
    assert result.data.objective > 0
    assert "To transform new points: UMAP" in report.headline[0]
    assert "sweep-umap" in [getattr(block, "name", None) for block in report.body]
