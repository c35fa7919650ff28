import json

import pytest

import kpca_audit
from tests.commands.bench.solvers import MATRIX, build_solver, run_bench

pytestmark = pytest.mark.usefixtures("forked_workers")

SOLVER_SOURCE = """
import numpy as np

def solve(problem):
    values, vectors = np.linalg.eigh(problem.matrix)
    return {{"eigenvalues": values + {error}, "eigenvectors": vectors, "seconds": {seconds}}}
"""


def write_baseline(directory, *entries):
    """The report has only the keys of version 0.1.0."""
    defaults = {"regime": "matrix", "problem": "eigen", "n": 40, "implementation": "mine", "verdict": "pass"}
    path = directory / "baseline.json"
    path.write_text(json.dumps({"schema": 1, "measurements": [defaults | entry for entry in entries]}))
    return path


def list_outcomes(report):
    return [entry["outcome"] for entry in report.data["baseline"]["comparisons"] if not entry["control"]]


@pytest.mark.parametrize(
    ("times", "options", "outcome", "exit_status"),
    [
        ([0.1] * 3, {}, "slower", 1),
        ([0.1] * 3, {"max_slowdown": 4}, "within limit", 0),
        ([0.25] * 3, {}, "within limit", 0),
        ([0.05, 0.1, 0.4], {}, "too noisy", 0),
    ],
)
def test_only_a_slowdown_beyond_the_noise_fails(tmp_path, times, options, outcome, exit_status):
    baseline = write_baseline(tmp_path, {"times": times})
    _, report = run_bench(build_solver("renamed", lambda n: 0.3), baseline=baseline, **options)
    assert (list_outcomes(report), report.exit_status) == ([outcome], exit_status)
    assert ("The machine is too noisy to tell" in " ".join(report.headline)) == (outcome == "too noisy")


def test_built_in_beside_a_solver_is_a_control(tmp_path):
    baseline = write_baseline(tmp_path, {"times": [0.1] * 3}, {"implementation": "numpy", "times": [1.0] * 3})
    _, report = run_bench(build_solver("mine", lambda n: 0.1), "numpy", baseline=baseline)
    assert [entry["control"] for entry in report.data["baseline"]["comparisons"]] == [False, True]
    assert report.exit_status == 0


def test_built_in_that_no_longer_passes_is_a_regression(tmp_path):
    baseline = write_baseline(tmp_path, {"implementation": "arpack", "times": [0.1] * 3})
    _, report = run_bench("arpack", baseline=baseline)  # it declines all pairs
    assert (list_outcomes(report), report.exit_status) == (["no longer passes"], 1)


@pytest.mark.parametrize("difference", [{"n": 39}, {"threads": 2}, {"precision": "single"}, {"digest": "other"}])
def test_baseline_of_other_problems_does_not_pass(tmp_path, difference):
    baseline = write_baseline(tmp_path, {"times": [0.1] * 3} | difference)
    _, report = run_bench(build_solver("mine", lambda n: 0.1), baseline=baseline)
    assert report.exit_status == 1
    assert "no timed problem is also in the baseline" in report.headline[0]


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"times": [0.1], "regime": "other"}, "none of the regimes"),
        ({"times": [0.1]}, "none for numpy"),
        ({"times": [-1]}, "not the report.json of a bench"),
    ],
)
def test_unusable_baseline_is_refused(tmp_path, entry, message):
    with pytest.raises(kpca_audit.InputError, match=message):
        kpca_audit.bench("numpy", matrix=MATRIX, baseline=write_baseline(tmp_path, entry))


def test_command_is_a_gate_that_keeps_its_baseline(call_cli, tmp_path):
    def run_command(*arguments, seconds=0.1, error=0):
        (tmp_path / "mine.py").write_text(SOLVER_SOURCE.format(seconds=seconds, error=error))
        return call_cli("bench", "mine.py:solve", "--problem", "eigen", "--sizes", 12, "--components", 2, *arguments)

    assert run_command().returncode == 0
    baseline = tmp_path / "kpca-report/report.json"
    content = baseline.read_bytes()
    assert "would replace an input" in run_command("--baseline", baseline).stderr
    process = run_command("--baseline", baseline, "--out", "after", seconds=0.25)
    assert (process.returncode, process.stdout[:21]) == (1, "FAILED: 3 regressions")
    assert baseline.read_bytes() == content
    assert run_command("--threads", "x").returncode == 2
    assert not baseline.exists()  # an earlier pass must not be read as the result of this run
