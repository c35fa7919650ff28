"""The implementations here report synthetic `seconds`, so that no test depends on measured time."""

import os
import sys

import numpy as np
import pytest

import kpca_audit
from tests.commands.bench.solvers import MATRIX, build_solver, run_bench
from tests.samples import write_adapter

pytestmark = pytest.mark.usefixtures("forked_workers")


def test_incorrect_answer_never_wins_and_close_times_tie():
    measurements, report = run_bench(
        build_solver("wrong", lambda n: 0.001, compute_error=lambda calls: 1e-6),
        build_solver("flaky", lambda n: 0.001, compute_error=lambda calls: calls % 7 == 0),
        build_solver("right", lambda n: 0.1),
        build_solver("close", lambda n: 0.102),
        build_solver("slow", lambda n: 0.2),
    )
    assert [name for (name, n), entry in measurements.items() if n == 40 and entry["winner"]] == ["right", "close"]
    assert measurements["flaky", 40]["verdict"] == "fail"
    assert report.data["recommendations"][0]["exact"].startswith("right = close")
    assert "Fastest for matrix: right and close (100 ms at n = 40, tied)." in report.headline
    assert report.headline[0].startswith("FAILED: wrong fails 3 of 3 problems, first on matrix, n = 10")
    assert (report.exit_status, report.data["passed"]) == (1, False)


def test_correct_solver_passes_and_has_results():
    _, report = run_bench(build_solver("right", lambda n: n / 400))
    assert report.headline[0] == "PASSED: right has no failure on 3 judged problems, up to n = 40."
    assert [(result.verdict, result.seconds) for result in report.results] == [("pass", n / 400) for n in (10, 20, 40)]
    assert report.exit_status == 0


def test_failure_of_a_built_in_is_a_finding():
    report = kpca_audit.bench("ix", matrix=1e-20 * MATRIX, components=2)
    assert ({result.verdict for result in report.results}, report.exit_status) == ({"fail"}, 0)


def test_each_precision_has_its_own_winner():
    measurements, report = run_bench(build_solver("double", lambda n: 0), "scipy-evd-single")
    assert all(entry["winner"] for entry in measurements.values())
    assert [entry["precision"] for entry in report.data["recommendations"]] == ["double", "single"]
    assert "in single precision, scipy-evd-single" in report.headline[2]


def test_single_precision_run_uses_the_single_precision_built_ins():
    report = kpca_audit.bench(matrix=MATRIX, components=2, precision="single")
    assert {result.implementation[-7:] for result in report.results} == {"-single"}
    assert report.headline[1].startswith("Fastest for matrix: in single precision, ")
    assert report.headline[0].endswith("No implementation failed.")


@pytest.mark.parametrize(
    ("options", "regime"),
    [
        ({"problem": "sparse"}, "5 smallest of a sparse 2-D Laplacian"),
        ({"problem": "generalized"}, "5 smallest of a dense stiffness and mass pair"),
        ({"problem": "hermitian", "which": "smallest"}, "5 smallest of a random Hermitian matrix"),
        ({"problem": "sparse", "sigma": 1.1}, "5 nearest 1.1 of a sparse 2-D Laplacian"),
        ({"problem": "eigen", "subset_by_index": (10, 12)}, "indices 10 to 12 of a random matrix"),
        ({"matrix": MATRIX, "b_matrix": np.diag(np.arange(1.0, 41)), "components": 3}, "matrix"),
    ],
)
def test_kinds_and_selections_have_regimes(options, regime):
    report = kpca_audit.bench("arpack", sizes=[12, 30], **options)
    assert report.results[-1].verdict == "pass"
    assert report.headline[1].startswith(f"Fastest for {regime}: arpack")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sizes": [20_001]}, "20,000"),
        ({"sizes": [20_000], "problem": "eigen"}, "to 10,000"),
        ({"threads": [0]}, "thread count"),
        ({"max_slowdown": 2}, "requires --baseline"),
        ({"max_slowdown": 0.5}, "at least 1"),
        ({"problem": "kpca", "which": "smallest"}, "does not go with"),
    ],
)
def test_invalid_option_is_refused(options, message):
    with pytest.raises(kpca_audit.InputError, match=message):
        kpca_audit.bench("numpy", **options)


def test_answer_without_eigenvectors_is_ranked_separately():
    _, report = run_bench(
        lambda problem: {"eigenvalues": np.linalg.eigvalsh(problem.matrix), "seconds": 0.01},
        build_solver("full", lambda n: 0.1),
    )
    (recommendation,) = report.data["recommendations"]
    assert recommendation["exact"].startswith("full")
    assert "no eigenvectors" in recommendation["approximate"]


def test_budget_drops_slow_solver_and_exponents_are_fitted():
    measurements, _ = run_bench(
        build_solver("cubic", lambda n: (n / 19) ** 3), build_solver("square", lambda n: (n / 100) ** 2), budget=1
    )
    assert sorted(measurements) == [("cubic", 10), ("cubic", 20), ("square", 10), ("square", 20), ("square", 40)]
    assert measurements["square", 40]["exponent"] == pytest.approx(2)


@pytest.mark.skipif(sys.platform != "linux", reason="peak memory is read from /proc")
def test_peak_memory_is_measured_per_call():
    measurements, _ = run_bench(
        build_solver("small", lambda n: 0.1), build_solver("large", lambda n: 0.1, lambda _: 0 * np.ones(10**7).sum())
    )
    assert measurements["small", 40]["peak_bytes"] < 10e6 < 75e6 < measurements["large", 40]["peak_bytes"] < 100e6


def test_built_ins_and_commands_are_benchmarked_together(call_cli, tmp_path):
    process = call_cli("bench", "ix", "numpy", "--exec", write_adapter(tmp_path), "--sizes", "8,16", "--components", 2)
    assert process.returncode == 0, process.stderr
    assert "not of IX itself" in process.stdout
    assert "adapter.py" in (tmp_path / "kpca-report/report.md").read_text()


def test_jacobi_convergence_is_plotted(tmp_path):
    kpca_audit.bench("ix", problem="eigen", sizes=[12], components=2).write(tmp_path)
    assert "completed sweeps" in (tmp_path / "jacobi.svg").read_text()


def test_prediction_does_not_drop_the_fastest_while_a_slower_one_continues():
    measurements, _ = run_bench(
        build_solver("erratic", {10: 0.01, 20: 0.4, 40: 0.8}.get), build_solver("steady", lambda n: n / 42)
    )
    assert measurements["erratic", 40]["winner"]


def test_every_matrix_of_a_stack_is_judged():
    def miss_last_matrix(matrices):
        values, vectors = np.linalg.eigh(matrices)
        values[6:] += 1e-6
        return values, vectors

    report = kpca_audit.bench("numpy.linalg:eigh", miss_last_matrix, "numpy", batch_size=7, sizes=[4])
    assert report.results[0].case == "all pairs of a stack of 7 random matrices, n = 4"
    assert [result.verdict for result in report.results] == ["pass", "fail", "pass"]


def test_each_thread_count_has_its_own_worker():
    def compute_seconds(n):
        return 0.2 / int(os.environ["OPENBLAS_NUM_THREADS"])

    _, report = run_bench(build_solver("parallel", compute_seconds), threads=[1, 2], sizes=[40])
    measurements = report.data["measurements"]
    assert [(entry["threads"], entry["seconds"], entry["winner"]) for entry in measurements] == [
        (1, 0.2, True),
        (2, 0.1, True),
    ]
    assert report.summary[0].rows == [["matrix", "parallel", "40", "200 ms", "100 ms (2.00×)"]]


def test_transfers_are_reported_with_an_array_library():
    measurements, _ = run_bench("numpy.linalg:eigh", "numpy", array_library="numpy", sizes=[40])
    assert [entry["transfer_seconds"] is None for entry in measurements.values()] == [False, True]


def test_built_ins_in_one_process_give_their_own_answers():
    report = kpca_audit.bench("numpy", "arpack", "scipy-evd", matrix=MATRIX[:4, :4])
    assert [result.verdict for result in report.results] == ["pass", "unsupported", "pass"]
