"""The oracle against its peers, as ratios of CPU time on one thread, with the kernel and the proof included.

Both peers can only compute the whole spectrum, and they receive the precomputed matrix.
"""

import json
import os
import subprocess
import sys
import time

import numpy as np
import pytest
from flint import acb_mat, ctx
from mpmath import mp
from threadpoolctl import threadpool_limits

from kpca_audit.commands.oracle.command import oracle
from kpca_cases.families.lessons import generate_standardised_swiss_roll
from kpca_oracle.reference import compute_reference_spectrum
from tests.oracle.problems import build_kpca_problem

GAMMA = 0.02
pytestmark = pytest.mark.benchmark(group="oracle", timer=time.process_time)


@pytest.fixture(autouse=True)
def limit_to_one_thread():
    with threadpool_limits(1):
        yield


def measure_cpu_time(function):
    start = time.process_time()
    result = function()
    return time.process_time() - start, result


def compute_centred_kernel(n):
    result = compute_reference_spectrum(
        build_kpca_problem(generate_standardised_swiss_roll(n), "rbf", gamma=GAMMA), cache=False
    )
    return np.ldexp(result.matrix, 2 * result.exponent)


def measure_min_time(benchmark, function, rounds):
    durations = []

    def run_round():
        seconds, result = measure_cpu_time(function)
        durations.append(seconds)
        return result

    result = benchmark.pedantic(run_round, rounds=rounds)
    return min(durations), result


def record_figures(benchmark, capsys, **figures):
    benchmark.extra_info.update(figures)
    with capsys.disabled():
        print(f"\n{benchmark.name}:", ", ".join(f"{name} = {value:.4g}" for name, value in figures.items()))


@pytest.fixture(scope="module")
def flint_baseline():
    matrix = acb_mat(compute_centred_kernel(300).tolist())
    with ctx.workprec(192):
        seconds, (values, _) = measure_cpu_time(lambda: matrix.eig(right=True))
    return seconds, sorted((float(value.real) for value in values), reverse=True)


def test_top_five_against_eigsy(benchmark, capsys):
    matrix, points = mp.matrix(compute_centred_kernel(100).tolist()), generate_standardised_swiss_roll(100)
    with mp.workprec(128):
        baseline_seconds, (values, _) = measure_cpu_time(lambda: mp.eigsy(matrix))
    oracle_seconds, result = measure_min_time(benchmark, lambda: oracle(points, gamma=GAMMA, components=5), 30)
    record_figures(
        benchmark, capsys, times_faster=baseline_seconds / oracle_seconds, target=1000, seconds=oracle_seconds
    )
    np.testing.assert_allclose(result.eigenvalues, [float(value) for value in values][:-6:-1], rtol=1e-13)


@pytest.mark.parametrize(("components", "target", "rounds"), [(5, 600, 10), (300, 5, 1)])
def test_against_flint(benchmark, capsys, flint_baseline, components, target, rounds):
    (baseline_seconds, values), points = flint_baseline, generate_standardised_swiss_roll(300)
    oracle_seconds, result = measure_min_time(
        benchmark, lambda: oracle(points, gamma=GAMMA, components=components), rounds
    )
    record_figures(
        benchmark, capsys, times_faster=baseline_seconds / oracle_seconds, target=target, seconds=oracle_seconds
    )
    np.testing.assert_allclose(result.eigenvalues, values[:components], rtol=0, atol=1e-12)


def generate_symmetric_matrix(rng, n):
    matrix = rng.normal(size=(n, n))
    return matrix + matrix.T


LARGE_INPUTS = {
    "rbf-swiss-roll": lambda _: {"data": generate_standardised_swiss_roll(2000), "gamma": GAMMA},
    **{f"rbf-{width}": lambda rng, width=width: {"data": rng.normal(size=(2000, width))} for width in (4, 30, 600)},
    **{
        name: lambda rng, name=name: {"data": rng.normal(size=(2000, 10)), "kernel": name}
        for name in ("linear", "cosine", "polynomial", "sigmoid", "laplacian")
    },
    "random-matrix": lambda rng: {"matrix": generate_symmetric_matrix(rng, 2000)},
    "covariance": lambda rng: {"matrix": np.cov(rng.normal(size=(2000, 3000)) / np.arange(1, 2001)[:, None] ** 0.5)},
}


@pytest.mark.parametrize("name", LARGE_INPUTS)
def test_top_five_against_one_eigh(benchmark, capsys, name):
    rng = np.random.default_rng(2027)
    arguments, matrix = LARGE_INPUTS[name](rng), generate_symmetric_matrix(rng, 2000)
    baseline_seconds = min(measure_cpu_time(lambda: np.linalg.eigh(matrix))[0] for _ in range(2))
    oracle_seconds, result = measure_min_time(benchmark, lambda: oracle(components=5, **arguments), 2)
    record_figures(benchmark, capsys, times_eigh=oracle_seconds / baseline_seconds, seconds=oracle_seconds)
    assert max(result.eigenvalues.radius) < 1e-30 * float(result.eigenvalues[0])


@pytest.mark.skipif(sys.platform != "linux", reason="reads a child's peak memory as Linux reports it")
@pytest.mark.parametrize(("n", "width"), [(2000, 3), (2000, 600), (5000, 3)])
def test_whole_command_against_one_eigh(benchmark, capsys, tmp_path, n, width):
    from sklearn.metrics.pairwise import rbf_kernel

    points, gamma = (
        (generate_standardised_swiss_roll(n), GAMMA)
        if width == 3
        else (np.random.default_rng(0).normal(size=(n, width)), 1 / width)
    )
    np.save(tmp_path / "points.npy", points)
    # A small launcher, as a child's peak would otherwise start from this process's size.
    launcher = "import os,sys; _,status,use=os.wait4(os.spawnv(os.P_NOWAIT,sys.executable,sys.argv[1:]),0); "
    launcher += "print(use.ru_utime+use.ru_stime,use.ru_maxrss/1024,file=sys.stderr); sys.exit(bool(status))"
    command = [sys.executable, "-c", launcher, sys.executable, "-m", "kpca_audit", "oracle", "--data", "points.npy"]
    command += ["--gamma", repr(gamma), "--components", "5"]
    options = {
        "cwd": tmp_path,
        "env": os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        "capture_output": True,
        "check": True,
    }
    process = benchmark.pedantic(lambda: subprocess.run(command, **options), rounds=1)
    oracle_seconds, megabytes = map(float, process.stderr.split()[-2:])
    kernel = rbf_kernel(points, gamma=gamma)
    kernel += kernel.mean() - kernel.mean(axis=0) - kernel.mean(axis=1)[:, None]
    baseline_seconds, (values, _) = measure_cpu_time(lambda: np.linalg.eigh(kernel))
    record_figures(
        benchmark, capsys, times_eigh=oracle_seconds / baseline_seconds, megabytes=megabytes, seconds=oracle_seconds
    )
    printed = json.loads((tmp_path / "kpca-report/report.json").read_text())["eigenvalues"]
    np.testing.assert_allclose([float(eigenvalue["value"]) for eigenvalue in printed], values[:-6:-1], rtol=1e-10)


@pytest.mark.parametrize("n", [100, 1000])
def test_reference_time_on_hard_spectra(benchmark, capsys, n):
    points, angles = generate_standardised_swiss_roll(n), np.arange(n // 2) * 4 * np.pi / n
    ring = np.c_[np.cos(angles), np.sin(angles)]
    hard_problems = {
        "near_identity": build_kpca_problem(points, "rbf", 5, gamma=300),
        "above_rank": build_kpca_problem(points, "linear", 5),
        "tiny_gamma": build_kpca_problem(points, "rbf", 5, gamma=1e-12),
        "near_ties": build_kpca_problem(np.r_[ring, 2 * ring], "rbf", 5, gamma=0.5),
    }
    ordinary_seconds, _ = measure_min_time(
        benchmark, lambda: compute_reference_spectrum(build_kpca_problem(points, "rbf", 5, gamma=GAMMA), cache=False), 2
    )
    results = {
        name: measure_cpu_time(lambda problem=problem: compute_reference_spectrum(problem, cache=False))
        for name, problem in hard_problems.items()
    }
    record_figures(
        benchmark, capsys, **{name: seconds / ordinary_seconds for name, (seconds, _) in results.items()}, limit=5
    )
    for _, result in results.values():
        assert result.radius <= n * 2.0**-54 * abs(result.eigenvalues).max()
