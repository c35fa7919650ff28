"""Correct solvers raise no alarm, on generated problems and at larger sizes."""

import numpy as np
import pytest

from kpca_audit.verification.kernel_pca import KernelPCAReference
from kpca_audit.verification.verdict import verify_answer
from kpca_cases.conventions import Conventions
from kpca_cases.problems import Answer
from tests.samples import build_problem
from tests.verification.calibration import measure_problems
from tests.verification.calibration_sizes import measure_sizes
from tests.verification.solvers import CORRECT_SOLVERS


@pytest.mark.parametrize(
    ("count", "solver_count"), [(80, None), pytest.param(100_000, 1, marks=pytest.mark.slow)], ids=["small", "full"]
)
def test_correct_solvers_never_fail_generated_problems(count, solver_count):
    measurements = measure_problems(count, seed=2, solver_count=solver_count)
    assert measurements.messages["fail"] == []
    assert len(measurements.messages["undecided"]) <= count / 1000
    assert sum(counts["pass"] for counts in measurements.counts.values()) > count / 2


@pytest.mark.parametrize("size", [100, pytest.param(1000, marks=pytest.mark.slow)])
def test_correct_solvers_are_accepted_at_larger_sizes(size):
    assert set().union(*measure_sizes([size]).counts.values()) <= {"pass", "imprecise"}


@pytest.mark.parametrize("size", [600, 700])
def test_bias_in_sums_of_equal_terms_is_excused(size):
    """Every entry of K is within a few roundings of 1, so that a sum has the same error in any order."""
    conventions, points = Conventions(precision="single"), np.random.default_rng(0).standard_normal((size, 3))
    problem = conventions.round_problem(build_problem(points, "rbf", gamma=1e-8))
    outputs = CORRECT_SOLVERS["kpca"]["products"](problem, "float32").outputs
    answer = Answer(**{name: array.astype(float) for name, array in outputs.items()})
    reference = KernelPCAReference.compute(problem, hint=(answer, conventions))
    assert verify_answer(reference, answer, conventions).verdict == "breakdown"
