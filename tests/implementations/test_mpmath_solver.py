"""The mpmath implementation, and the disk cache."""

import sys
from dataclasses import replace

import numpy as np
import pytest

from kpca_cases import cache
from kpca_cases.errors import Refused, Unsupported
from kpca_cases.problems import EigenProblem
from kpca_implementations import mpmath_solver
from tests.oracle.problems import build_kpca_problem


@pytest.fixture(autouse=True)
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("KPCA_AUDIT_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def load_or_compute(key):
    return cache.load_or_compute_record(lambda: {"array": np.full((2, 3), 0.1), "number": 7}, key)


@pytest.mark.parametrize("offset", [0, 1e15])
def test_three_points_match_the_closed_form(offset):
    answer = mpmath_solver.solve_kpca(build_kpca_problem(np.array([0, 1, 3]) + offset, k=2, new=[2 + offset]))
    sign = np.sign(answer.new_scores[0, 0])
    assert answer.eigenvalues.tolist() == [14 / 3, 0]
    assert (answer.scores * sign).tolist() == [[-4 / 3, 0], [-1 / 3, 0], [5 / 3, 0]]
    assert (answer.new_scores * sign).tolist() == [[2 / 3, 0]]


def test_precision_rises_with_cancellation():
    assert mpmath_solver.solve_kpca(build_kpca_problem([0, 1], "rbf", 1, gamma=1e-300)).eigenvalues.tolist() == [1e-300]


def test_eigenpairs_match_the_closed_form():
    answer = mpmath_solver.solve_eigenproblem(EigenProblem(np.array([[2.0, 1], [1, 2]]), 1))
    assert (answer.eigenvalues.tolist(), abs(answer.eigenvectors).tolist()) == ([3], [[0.5**0.5]] * 2)


def test_invalid_and_oversized_problems_are_refused():
    with pytest.raises(Unsupported):
        mpmath_solver.solve_kpca(build_kpca_problem(range(51)))
    for problem in (
        build_kpca_problem([np.nan]),
        build_kpca_problem([0, 1e200]),
        build_kpca_problem([1], new=[[1, 2]]),
        build_kpca_problem([2, -2], "polynomial", degree=0.5),
    ):
        with pytest.raises(Refused):
            mpmath_solver.solve_kpca(problem)


def test_both_requests_share_a_fit_and_a_cached_answer_keeps_its_time(monkeypatch):
    problem = build_kpca_problem([0, 2, 7, 8], "rbf", 2)
    first = mpmath_solver.solve_kpca(problem)
    monkeypatch.setattr(mpmath_solver, "decompose_matrix", None)
    second, repeated = (
        mpmath_solver.solve_kpca(replace(problem, new_points=problem.points)),
        mpmath_solver.solve_kpca(problem),
    )
    assert (second.new_scores == first.scores).all()
    assert (first.notes, repeated.notes, repeated.seconds) == ({}, {"cached": True}, first.seconds)


def test_entries_depend_on_content():
    assert [load_or_compute(key)[1] for key in (np.zeros((1, 2)), np.zeros((2, 1)), np.zeros((1, 2)))] == [
        False,
        False,
        True,
    ]


@pytest.mark.parametrize("corrupt", [lambda b: b"", lambda b: b[:-1], lambda b: b[:60] + b"\xff" + b[61:]])
def test_a_corrupt_entry_is_recomputed(cache_directory, corrupt):
    load_or_compute(1)
    [path] = cache_directory.iterdir()
    path.write_bytes(corrupt(path.read_bytes()))
    assert not load_or_compute(1)[1]
    record, is_hit = load_or_compute(1)
    assert (is_hit, record["array"].tolist(), record["number"]) == (True, [[0.1] * 3] * 2, 7)


def test_an_unwritable_cache_recomputes_records(cache_directory):
    cache_directory.write_text("a file, not a directory")
    assert [load_or_compute(1)[1], load_or_compute(1)[1]] == [False, False]


def test_eviction_bounds_the_size_and_keeps_foreign_files(cache_directory, monkeypatch):
    monkeypatch.setattr(cache, "MAX_CACHE_BYTES", 20_000)
    cache_directory.mkdir()
    (cache_directory / "notes.txt").write_bytes(bytes(50_000))
    for key in range(20):
        load_or_compute(key)
    assert len(list(cache_directory.glob("*.kpca-cache"))) == 4
    assert (cache_directory / "notes.txt").exists()


def test_keys_and_records_keep_dtype_and_imaginary_parts():
    arrays = [np.ones(2), np.ones(2, np.float32), np.ones(2) + 1j, np.ones(2) + 2j, np.ones(2).view(np.int64)]
    arrays += [np.array([2**60]), np.array([2**60 + 1])]
    for expected_hit in (False, True):
        for array in arrays:
            record, is_hit = cache.load_or_compute_record(lambda array=array: {"array": array}, array)
            assert is_hit == expected_hit
            np.testing.assert_array_equal(record["array"], array, strict=True)


@pytest.mark.parametrize("edited_file", ["kpca_upper/entry.py", "kpca_upper/a/b/c.py", "kpca_lower/a/kernels.py"])
def test_source_digest_covers_subdirectories_and_imported_packages(tmp_path, monkeypatch, edited_file):
    sources = {"kpca_upper/entry.py": "def run():\n    from kpca_lower.a import kernels\n", edited_file: ""}
    sources["kpca_upper/__init__.py"] = "def run():\n    import kpca_lower.a\n"
    for name, source in (sources | {"kpca_lower/__init__.py": ""}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(source)
    monkeypatch.syspath_prepend(tmp_path)

    def compute_digest():
        cache._scan_package.cache_clear()
        return cache.compute_source_digest("kpca_upper.entry")

    digest = compute_digest()
    assert compute_digest() == digest != cache.compute_source_digest("kpca_upper.other")
    (tmp_path / edited_file).write_text("GAMMA = 2\n")
    assert compute_digest() != digest
    del sys.modules["kpca_upper"], sys.modules["kpca_lower"]
