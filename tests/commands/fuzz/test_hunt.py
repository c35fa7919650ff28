import os
import shlex
import signal
from dataclasses import replace

import numpy as np
import pytest

import kpca_audit
from kpca_audit.reproducers.shrinking import shrink_problem
from kpca_cases.families import points
from kpca_cases.suite import load_cases
from kpca_implementations import textbook
from tests.samples import build_problem


def solve_with_expanded_distances(problem):
    """Compute squared distances from norms and dot products."""

    def compute_kernel(x, y):
        squares = (x * x).sum(axis=1)[:, None] + (y * y).sum(axis=1) - 2 * x @ y.T
        return np.exp(-problem.kernel.gamma * np.maximum(squares, 0))

    if problem.kernel.name != "rbf":
        raise NotImplementedError
    matrix = compute_kernel(problem.points, problem.points)
    values, vectors = textbook.compute_top_eigenpairs(textbook.centre_rows(matrix, matrix), problem.components)
    return vectors * np.sqrt(values)


@pytest.mark.usefixtures("forked_workers")
@pytest.mark.parametrize(
    ("implementation", "kind", "cause"),
    [
        pytest.param("ix", "kpca", "absolute tolerance", marks=pytest.mark.thorough),
        ("ix", "eigen", "absolute tolerance"),
        (solve_with_expanded_distances, "kpca", "norms and dot"),
    ],
)
def test_defect_is_found_shrunk_saved_and_replayed(tmp_path, implementation, kind, cause):
    audit = kpca_audit.hunt(implementation, problem=kind, problems=40, out=tmp_path)
    audit.write(tmp_path)
    failure = next(result for result in audit.results if cause in (result.cause or ""))
    file = shlex.split(failure.replay)[-1]
    assert audit.exit_status == 1
    assert load_cases([file])[0].problem.size <= 4
    assert kpca_audit.check(implementation, cases=file).results[0].cause == failure.cause


@pytest.mark.usefixtures("forked_workers")
def test_stateful_failure_is_saved_with_preceding_problems(tmp_path, monkeypatch):
    monkeypatch.setattr("kpca_audit.commands.fuzz.command.SHRINK_BUDGET", 30)  # the shrunk problem is discarded
    calls = []

    def solve_with_state(problem):
        calls.append(1)
        answer = textbook.solve_kpca(problem)
        return replace(answer, scores=answer.scores + (len(calls) > 20))

    audit = kpca_audit.hunt(solve_with_state, problems=14, out=tmp_path)
    audit.write(tmp_path)
    assert "state" in audit.results[0].cause
    assert kpca_audit.check(solve_with_state, cases=tmp_path / audit.data["cases"][0]).exit_status == 1


def test_interrupt_preserves_found_failures():
    calls = []

    def solve_with_doubled_scores(problem):
        calls.append(1)
        if len(calls) == 20:
            os.kill(os.getppid(), signal.SIGINT)
        return textbook.solve_kpca(problem).scores * 2

    audit = kpca_audit.hunt(solve_with_doubled_scores, problems=100)
    assert (audit.exit_status, len(audit.attachments)) == (130, 1)


def test_shrinking_minimizes_size_and_significant_digits():
    shrunk = shrink_problem(
        build_problem(points.generate_gaussian(30, 5) * 50, k=4, new_points=points.generate_gaussian(3, 5)),
        lambda candidate: np.ptp(candidate.points) > 70,
    )
    assert shrunk.points.size == 2
    assert all(float(f"{x:.0e}") == x for x in shrunk.points.flat)
    assert (shrunk.components, len(shrunk.new_points)) == (1, 0)


def test_verdicts_do_not_depend_on_jobs_and_numpy_passes(monkeypatch):
    monkeypatch.setattr("kpca_audit.commands.fuzz.search.BATCH_SIZE", 15)  # a pool runs all batches but the first
    serial, parallel = (kpca_audit.hunt("numpy", problems=45, jobs=jobs, seed=5) for jobs in (1, 2))
    assert serial.data["verdicts"] == parallel.data["verdicts"]
    assert (serial.exit_status, serial.data["problems"]) == (0, 45)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("implementation", "kind"),
    [
        *((name, "kpca") for name in ("numpy", "stable", "ix-repaired", "mpmath")),
        ("numpy", "eigen"),
        ("ix-repaired", "eigen"),
    ],
)
def test_ten_thousand_problems_raise_no_false_alarm(implementation, kind):
    audit = kpca_audit.hunt(implementation, problem=kind, problems=10_000, timeout=120)
    assert (audit.results, audit.data["problems"]) == ([], 10_000)


@pytest.mark.extras
def test_dask_cluster_and_local_run_find_same_failures():
    from distributed import LocalCluster

    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        distributed_audit = kpca_audit.hunt("ix", problems=200, scheduler=cluster.scheduler_address)
        assert cluster.scheduler.n_tasks > 0
    assert distributed_audit.attachments == kpca_audit.hunt("ix", problems=200).attachments != {}


def test_fixed_size_solver_receives_only_its_size():
    def solve_three_by_three(problem):
        if problem.size != 3:
            raise NotImplementedError
        return np.linalg.eigh(problem.matrix)

    assert kpca_audit.hunt(solve_three_by_three, problem="eigen", problems=20).data["verdicts"] == {"pass": 20}


def test_selection_is_requested_in_every_problem():
    def solve_smallest(problem):
        values, vectors = np.linalg.eigh(problem.matrix)
        return values[: problem.components], vectors[:, : problem.components]

    assert kpca_audit.hunt(solve_smallest, which="smallest", problems=20).data["verdicts"] == {"pass": 20}
