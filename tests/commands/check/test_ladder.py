"""The size ladder of `check`."""

import time

import numpy as np
import pytest

import kpca_audit
from kpca_audit import InputError
from kpca_audit.problem_kinds import PROBLEM_KINDS
from kpca_audit.runner.climbing import Climber
from kpca_audit.runner.run import run_cases
from kpca_audit.workers.subject import resolve_subject
from kpca_cases.ladders import list_ladders
from kpca_implementations import textbook

pytestmark = pytest.mark.usefixtures("forked_workers")


def solve_with_narrow_index(problem):
    """The index of a new point wraps around at 256."""
    rows = np.arange(len(problem.new_points)).astype(np.uint8)
    return textbook.solve_kpca(problem.copy_with(new_points=problem.new_points[rows]))


def solve_slowly_if_large(problem):
    time.sleep(60 * (problem.size > 200))
    return textbook.solve_eigenproblem(problem)


def climb_ladders(implementation, kind, max_size, names=None, **options):
    ladders = [ladder for ladder in list_ladders(kind) if names is None or ladder.name in names]
    climber = Climber(ladders, lambda ladder, size: ladder.build_case(size, kind), max_size)
    return climber, run_cases([resolve_subject(implementation, kind)], [], climber=climber, **options).results


def test_default_sizes_pass_the_usual_thresholds():
    last_sizes = {
        (kind, ladder.name): ladder.list_sizes(None)[-1] for kind in PROBLEM_KINDS for ladder in list_ladders(kind)
    }
    assert min(last_sizes["kpca", f"{name}-rbf"] for name in ("points", "columns", "new-points")) > 2048
    assert min(last_sizes[kind, "all-pairs"] for kind in ("eigen", "hermitian", "generalized")) > 1024


@pytest.mark.parametrize(
    ("implementation", "kind"),
    [("numpy", "kpca"), ("numpy", "eigen"), ("numpy", "hermitian"), ("scipy-gvd", "generalized"), ("arpack", "sparse")],
)
def test_correct_solver_passes_every_ladder(implementation, kind):
    climber, results = climb_ladders(implementation, kind, 200)
    assert {result.verdict for result in results} == {"pass"}
    assert max(climber.reached_sizes.values()) == 200
    assert not climber.stop_reasons


def test_size_bug_is_found_diagnosed_and_replayed():
    climber, results = climb_ladders(solve_with_narrow_index, "kpca", 1000, ["new-points-rbf"])
    assert [result.verdict for result in results] == ["pass", "pass", "pass", "fail"]
    assert climber.describe_outcome()[0] == "Largest sizes that passed: 256 new points."
    assert "m > 256" in results[-1].cause
    assert kpca_audit.check(solve_with_narrow_index, cases=results[-1].case).exit_status == 1


def test_slow_solver_stops_climbing_without_a_failure():
    climber, results = climb_ladders(solve_slowly_if_large, "eigen", 1000, ["top-pairs", "all-pairs"], timeout=3)
    assert {result.verdict for result in results} == {"pass"}
    assert climber.reached_sizes == {"rows": 129}
    assert "256 rows" in climber.describe_outcome()[1]


def test_max_size_bounds_the_shared_cases_and_the_ladder():
    report = kpca_audit.check("numpy", problem="hermitian", which="smallest", max_size=70)
    assert max(int(result.setting.partition("×")[0]) for result in report.results) == 70
    assert (report.exit_status, report.data["sizes_reached"]) == (0, {"rows": 70})


@pytest.mark.parametrize("options", [{"max_size": 20_001}, {"max_size": 50, "matrix": [[1.0]]}])
def test_invalid_max_size_is_refused(options):
    with pytest.raises(InputError, match=r"max.size"):
        kpca_audit.check("numpy", **options)
