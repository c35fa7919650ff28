"""A warm cache changes no result, and hides no change of an implementation."""

import math

import numpy as np
import pytest

from kpca_audit import check, run
from kpca_audit.reporting.document import find_figures
from kpca_audit.runner import comparison
from kpca_audit.utils import mapping
from kpca_audit.workers import caching
from kpca_audit.workers.caching import CachingClient
from kpca_audit.workers.client import WorkerClient
from kpca_audit.workers.reuse import IDLE_WORKERS
from kpca_audit.workers.subject import resolve_subject
from kpca_cases.cache import CacheEntry
from kpca_cases.suite import load_cases

pytestmark = pytest.mark.usefixtures("forked_workers")

TEXTBOOK_FUNCTION = "kpca_implementations.textbook:solve_kpca"
SOLVER = """
from pathlib import Path
from kpca_implementations.textbook import solve_kpca

def solve(problem):
    answer = solve_kpca(problem)
    factor = eval(Path(__file__).with_name("factor.txt").read_text(), {"n": problem.size})
    return answer.outputs | {"eigenvalues": answer.eigenvalues * factor}
"""


@pytest.fixture(autouse=True)
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("KPCA_AUDIT_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def check_solver(tmp_path):
    """The solver's name and source never change: only a file that it reads does."""
    (tmp_path / "solver.py").write_text(SOLVER)

    def check_with_settings(factor, **options):
        (tmp_path / "factor.txt").write_text(str(factor))
        return check(f"{tmp_path}/solver.py:solve", **{"cases": "three"} | options)

    return check_with_settings


def test_a_warm_run_has_the_results_figures_and_reproducers_of_a_cold_one():
    cold, warm = (run("ix", "numpy", cases="scaled") for _ in range(2))
    for first, second in zip(cold.results, warm.results, strict=True):
        volatile = {"seconds": None, "cached": None, "ratios": pytest.approx(first.ratios, rel=1e-6)}
        assert second.build_record() | volatile | {"ratios": second.ratios} == first.build_record() | volatile
    assert {(result.implementation, result.cached) for result in warm.results} == {("ix", True), ("numpy", False)}
    assert cold.data["differences"] == warm.data["differences"] != []
    assert [*find_figures(cold.body)] == [*find_figures(warm.body)] != []
    assert cold.build_attachments() == warm.build_attachments() != {}


def test_a_pass_is_reused_only_for_the_same_answer_and_conventions(check_solver, monkeypatch):
    assert check_solver(1 + 1e-9, digits=6).exit_status == 0
    assert check_solver(1 + 1e-9).exit_status == 1
    assert check_solver(1).exit_status == 0
    with monkeypatch.context() as patch:
        patch.setattr(comparison, "compute_reference", None)
        assert check_solver(1).exit_status == 0
    assert check_solver(1 + 1e-9).exit_status == 1


def test_a_cause_is_reused_only_for_the_same_answers(check_solver):
    causes = [check_solver(factor).results[0].cause for factor in ("1 / n", "1 / n", "1 / 3")]
    assert ["λ/n" in cause for cause in causes] == [True, True, False]


def test_a_shrunk_problem_that_no_longer_fails_is_not_reused(check_solver):
    case = next(case for case in load_cases(["ordinary"]) if 6 < case.problem.size < 40)
    reports = (check_solver(f"1 + (n >= {size})", cases=case.id) for size in (3, 6))
    texts = [report.build_attachments()["reproducer-1.md"] for report in reports]
    assert ["The problem is 3×" in texts[0], "The problem is 6×" in texts[1]] == [True, True]


def test_a_cached_response_starts_no_process_unless_the_worker_had_other_source(monkeypatch):
    def needs_process():
        with CachingClient(resolve_subject("mpmath", "kpca")) as client:
            assert client.send_request(load_cases(["three"])[0].problem).status == "answered"
            return client.process is not None

    with monkeypatch.context() as patch:
        patch.setattr(caching, "_SOURCE_DIGEST", "other")
        assert needs_process()
    assert [needs_process(), needs_process()] == [True, False]


@pytest.mark.parametrize(
    ("name", "is_called", "is_reused"),
    [("numpy", True, True), (TEXTBOOK_FUNCTION, False, True), (TEXTBOOK_FUNCTION, True, False)],
)
def test_a_worker_is_reused_only_if_it_can_have_no_state(name, is_called, is_reused):
    def use_worker(**options):
        with WorkerClient(resolve_subject(name, "kpca", options=options)) as client:
            if is_called:
                client.send_request(load_cases(["three"])[0].problem)
            return client.start_process()

    with IDLE_WORKERS.enable_reuse():
        first, second = use_worker(), use_worker()
        assert (first is second) == is_reused
        third = use_worker(precision="single")
        assert (second.is_killed, third.is_killed) == (True, not is_reused)
    assert third.is_killed


def test_entries_of_one_slot_replace_each_other(cache_directory):
    entries = [CacheEntry(np.array([index]), "\udc80", slot="slot") for index in range(3)]
    for index, entry in enumerate(entries):
        entry.store_value(index)
    assert [entry.load_value(int) for entry in entries] == [None, None, 2]
    assert len(list(cache_directory.iterdir())) == 1


def test_a_mapping_computes_only_the_missing_results_and_keeps_the_order(monkeypatch):
    assert mapping.map_with_cache(math.prod, [[(2, 3)], [(0,)]], int, "Multiplying") == [6, 0]
    monkeypatch.setattr(mapping, "MIN_PARALLEL_COUNT", 2)
    argument_lists = [[(4,)], [(0,)], [(5,)], [(2, 3)]]
    assert mapping.map_with_cache(math.prod, argument_lists, int, "Multiplying", jobs=2) == [4, 0, 5, 6]
    monkeypatch.setattr(CacheEntry, "store_value", None)
    assert mapping.map_with_cache(math.prod, argument_lists, int, "Multiplying") == [4, 0, 5, 6]
