"""A whole sweep, including its figures, against only its decompositions looped over scikit-learn's KernelPCA."""

import time

import numpy as np
import pytest
from sklearn.decomposition import KernelPCA
from threadpoolctl import threadpool_limits

from kpca_audit.analysis.controls import ControlSampler
from kpca_audit.commands.sweep.command import sweep
from kpca_audit.commands.sweep.significance import SEARCHED_COMPONENTS
from kpca_cases.families import lessons
from tests.commands.sweep import families

TABLES = {
    "rings": lambda: families.draw_sample("rings", 1000),
    "swiss": lambda: lessons.generate_standardised_swiss_roll(1000),
    "digits": lambda: lessons.load_digits(1000),
}


def run_sklearn_loop(points, record):
    """Controls are decomposed only where the sweep tests them, and nothing is done with the scores."""

    def compute_eigenvalues(table, gammas):
        return [KernelPCA(SEARCHED_COMPONENTS, kernel="rbf", gamma=gamma).fit(table).eigenvalues_ for gamma in gammas]

    controls, rng = ControlSampler(points), np.random.default_rng(0)
    gammas = [row["gamma"] for row in record["grid"] if row["p_value"]]
    for family, summary in record["controls"].items():
        for _ in range(summary["drawn"]):
            compute_eigenvalues(controls.draw_points(family, rng), gammas)
    return compute_eigenvalues(points, gammas)


@pytest.mark.parametrize("name", TABLES)
def test_sweep(benchmark, name):
    points = lessons.standardise_columns(TABLES[name]())
    timings = []
    with threadpool_limits(1):
        benchmark.pedantic(sweep, (points,))
        for _ in range(3):  # interleaved, so that drift in CPU speed affects both alike
            start = time.process_time()
            report = sweep(points)
            middle = time.process_time()
            expected = run_sklearn_loop(points, report.data)
            timings.append((middle - start, time.process_time() - middle))
    sweep_seconds, loop_seconds = np.median(timings, axis=0)
    benchmark.extra_info = {"times_as_fast": loop_seconds / sweep_seconds}
    print(f"\n{name}: {sweep_seconds:.1f} s, {loop_seconds / sweep_seconds:.2f} times as fast as the loop")
    actual = [row["eigenvalues"] for row in report.data["grid"] if row["p_value"]]
    np.testing.assert_allclose(actual, expected, rtol=1e-6, atol=1e-10)
