"""`hunt` draws some large problems."""

import time

import numpy as np
import pytest

import kpca_audit
from kpca_audit.commands.fuzz.sizes import MAX_LARGE_SIZE, create_sampler

pytestmark = pytest.mark.usefixtures("forked_workers")


def solve_without_last_tile(problem):
    values, vectors = np.linalg.eigh(np.asarray_chkfinite(problem.matrix))
    vectors[41:] = 0
    return values, vectors


def solve_slowly_if_large(problem):
    time.sleep(60 * (problem.size > 40))
    return np.linalg.eigh(np.asarray_chkfinite(problem.matrix))


def test_some_sizes_are_large():
    sizes = np.array([create_sampler(0, index, ()).draw_size() for index in range(5000)])
    assert np.count_nonzero(sizes > 40) == 100
    assert 512 < sizes.max() <= MAX_LARGE_SIZE


def test_bug_above_the_small_sizes_is_found_and_shrunk_to_its_threshold():
    report = kpca_audit.hunt(solve_without_last_tile, problem="eigen", problems=100, budget=60)
    assert [result.setting.partition("×")[0] for result in report.results][:1] == ["42"]


def test_timeout_on_a_large_problem_is_no_failure():
    assert kpca_audit.hunt(solve_slowly_if_large, problem="eigen", problems=50, timeout=3).exit_status == 0
