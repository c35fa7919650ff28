"""StableKernelPCA against KernelPCA's default solver: five RBF components, in CPU time and memory."""

import time
import tracemalloc

import numpy as np
import pytest
from sklearn.decomposition import KernelPCA
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits

from kpca_cases.families import lessons
from kpca_implementations.stable import StableKernelPCA


def generate_clusters(n, column_count):
    rng = np.random.default_rng(0)
    return scale(4 * rng.normal(size=(10, column_count))[rng.integers(10, size=n)] + rng.normal(size=(n, column_count)))


def generate_correlated_columns(n, column_count):
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(n, column_count)) / np.arange(1, column_count + 1)
    return scale(factors @ rng.normal(size=(column_count, column_count)))


DATASETS = {
    "standardised": lessons.generate_standardised_swiss_roll,
    "raw": lambda n: lessons.generate_swiss_roll(n)[0],
    "gaussian-10": lambda n: np.random.default_rng(0).normal(size=(n, 10)),
    "gaussian-30": lambda n: np.random.default_rng(0).normal(size=(n, 30)),
    "clusters-30": lambda n: generate_clusters(n, 30),
    "gaussian-500": lambda n: np.random.default_rng(0).normal(size=(n, 500)),
    "clusters-500": lambda n: generate_clusters(n, 500),
    "correlated-500": lambda n: generate_correlated_columns(n, 500),
}


def measure_fit(estimator, points):
    """Return the minimum CPU time of five fits, and the peak memory allocated by one fit."""
    seconds = []
    for _ in range(5):
        start = time.process_time()
        estimator.fit(points)
        seconds.append(time.process_time() - start)
    tracemalloc.start()
    estimator.fit(points)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return np.array([min(seconds), peak_bytes])


@pytest.mark.parametrize("n", [2000, 5000])
@pytest.mark.parametrize("dataset", DATASETS)
def test_fit_matches_sklearn_eigenvalues(benchmark, dataset, n):
    points = DATASETS[dataset](n)
    stable_model, sklearn_model = StableKernelPCA(5, kernel="rbf"), KernelPCA(5, kernel="rbf", random_state=0)
    with threadpool_limits(1):
        benchmark.pedantic(stable_model.fit, (points,))
        speedup, memory_reduction = measure_fit(sklearn_model, points) / measure_fit(stable_model, points)
    benchmark.extra_info = {"speedup": speedup, "memory_ratio": 1 / memory_reduction}
    print(f"\n{dataset}, n = {n}: {speedup:.2f} times as fast as KernelPCA, {1 / memory_reduction:.0%} of its memory")
    np.testing.assert_allclose(stable_model.eigenvalues_, sklearn_model.eigenvalues_, rtol=1e-12)
