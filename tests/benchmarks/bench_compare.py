"""CPU time of scoring 5,000 points, relative to fitting t-SNE and to scikit-learn's and SciPy's metrics."""

import time

import pytest
from scipy.spatial.distance import pdist
from scipy.stats import spearmanr
from sklearn.manifold import trustworthiness
from threadpoolctl import threadpool_limits

from kpca_audit.analysis.embedding_metrics import DEFAULT_NEIGHBOUR_COUNT, compute_embedding_quality
from kpca_cases.families.lessons import generate_standardised_swiss_roll
from kpca_cases.families.points import generate_blobs
from kpca_implementations.embeddings import fit_tsne


def time_call(function, *arguments):
    start_time = time.process_time()
    return function(*arguments), time.process_time() - start_time


def compute_library_metrics(points, coordinates):
    return (
        trustworthiness(points, coordinates, n_neighbors=DEFAULT_NEIGHBOUR_COUNT),
        trustworthiness(coordinates, points, n_neighbors=DEFAULT_NEIGHBOUR_COUNT),
        spearmanr(pdist(points), pdist(coordinates)).statistic,
    )


@pytest.mark.parametrize(
    "points",
    [generate_standardised_swiss_roll(5000), generate_blobs(5000, 100, centres=10, spread=2)],
    ids=["5000x3", "5000x100"],
)
def test_scoring_time(benchmark, points):
    with threadpool_limits(1):
        embedding, embedding_time = time_call(fit_tsne, points)
        expected, libraries_time = time_call(compute_library_metrics, points, embedding.coordinates)
        actual, scoring_time = benchmark.pedantic(
            time_call, (compute_embedding_quality, points, embedding.coordinates), rounds=1
        )
    benchmark.extra_info |= {
        "t-SNE over scoring": embedding_time / scoring_time,
        "libraries over scoring": libraries_time / scoring_time,
    }
    print(
        f"\nscoring {scoring_time:.2f} s",
        *(f"{name} {ratio:.1f}" for name, ratio in benchmark.extra_info.items()),
        sep="; ",
    )
    assert (actual.trustworthiness, actual.continuity) == pytest.approx(expected[:2], abs=1e-9)
    assert actual.rank_correlation == pytest.approx(expected[2], abs=0.003)
