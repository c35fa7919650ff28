"""The CPU time of `verify`, proof included, divided by that of computing the answer."""

import time
import tracemalloc

import numpy as np
import pytest
from sklearn.decomposition import KernelPCA
from sklearn.kernel_approximation import Nystroem

from kpca_audit import verify_eigenpairs, verify_kernel_pca
from kpca_cases.kernels import Kernel
from kpca_cases.problems import KernelPCAProblem
from kpca_oracle.methods import list_kernel_methods


def measure_seconds(function, repeat_count=1):
    """Return the result and the minimum CPU time."""
    seconds = []
    for _ in range(repeat_count):
        start = time.process_time()
        result = function()
        seconds.append(time.process_time() - start)
    return result, min(seconds)


def measure_peak_bytes(function):
    tracemalloc.start()
    function()
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak_bytes


def report_ratio(benchmark, name, verify, solve_seconds, repeat_count=1):
    result, seconds = benchmark.pedantic(measure_seconds, (verify, repeat_count))
    result.raise_for_failure()
    benchmark.extra_info["ratio"] = seconds / solve_seconds
    print(f"\n{name}: {seconds:.3g} s, which is {seconds / solve_seconds:.2f} times the solver's {solve_seconds:.3g} s")


@pytest.mark.parametrize(
    ("shape", "repeat_count"), [((10, 10), 500), ((100_000, 3, 3), 3), ((2000, 2000), 3), ((5000, 5000), 1)]
)
def test_all_pairs(benchmark, shape, repeat_count):
    matrix = np.random.default_rng(0).normal(size=shape)
    matrix += matrix.mT.copy()
    pairs, seconds = measure_seconds(lambda: np.linalg.eigh(matrix), repeat_count)
    report_ratio(benchmark, f"all pairs of {shape}", lambda: verify_eigenpairs(matrix, *pairs), seconds, repeat_count)


@pytest.mark.parametrize(("n", "p", "repeat_count"), [(2000, 4, 5), (2000, 30, 5), (20_000, 4, 1), (20_000, 30, 1)])
def test_top_components(benchmark, n, p, repeat_count):
    points, model = np.random.default_rng(0).normal(size=(n, p)), KernelPCA(5, kernel="rbf", random_state=0)
    _, seconds = measure_seconds(lambda: model.fit(points), repeat_count)
    report_ratio(benchmark, f"top 5 of {n}×{p}", lambda: verify_kernel_pca(points, model), seconds, repeat_count)
    peaks = [
        measure_peak_bytes(call) / 1e6 for call in (lambda: verify_kernel_pca(points, model), lambda: model.fit(points))
    ]
    print("{:.0f} MB, and {:.0f} MB for the fit".format(*peaks))


def test_matrix_free(benchmark):
    """No solver fits in memory here, so the oracle refines a Nyström approximation into the answer."""
    points = np.random.default_rng(0).normal(size=(50_000, 4))
    features = Nystroem(gamma=0.25, n_components=300, random_state=0).fit_transform(points)
    start = np.linalg.svd(features - features.mean(axis=0), full_matrices=False)[0][:, :5]
    problem = KernelPCAProblem(points, Kernel("rbf", 0.25), 5, points[:0])
    spectrum = next(list_kernel_methods(problem, 1e-14, start))()
    scores, results = spectrum.eigenvectors[:, :5] * np.sqrt(spectrum.eigenvalues[:5]), []

    def verify_scores():
        results.append(verify_kernel_pca(points, scores, gamma=0.25))

    peak_bytes, seconds = benchmark.pedantic(measure_seconds, (lambda: measure_peak_bytes(verify_scores),))
    results[0].raise_for_failure()
    print(f"\ntop 5 of 50000×4: {seconds:.3g} s, {peak_bytes / 1e6:.0f} MB")


@pytest.mark.parametrize("k", [5, 16])
def test_linear_kernel(benchmark, k):
    points = np.random.default_rng(0).normal(size=(1_000_000, 16)) * np.arange(1, 17)
    centred = points - points.mean(axis=0)
    (left, values, _), seconds = measure_seconds(lambda: np.linalg.svd(centred, full_matrices=False), 2)
    answer = {"scores": left[:, :k] * values[:k], "eigenvalues": values[:k] ** 2}
    report_ratio(
        benchmark, f"top {k} of 1000000×16", lambda: verify_kernel_pca(points, answer, kernel="linear"), seconds, 2
    )
