"""Mutants that match a hypothesis on one case by coincidence must not be given its cause."""

import re
from dataclasses import replace

import pytest

import kpca_audit
from kpca_audit.diagnosis.experiment import strip_cause
from kpca_implementations.textbook import solve_kpca
from tests.mutants.causes import OBSERVATIONS

pytestmark = pytest.mark.usefixtures("forked_workers")


def solve_with_zero_origin_scores(problem):
    answer = solve_kpca(problem)
    return replace(answer, new_scores=answer.new_scores * problem.new_points.any(axis=1, keepdims=True))


def solve_without_small_components(problem):
    answer = solve_kpca(problem)
    retained_mask = answer.eigenvalues > 1e-4 * answer.eigenvalues[0]
    return {name: getattr(answer, name) * retained_mask for name in ("eigenvalues", "scores", "new_scores")}


@pytest.mark.parametrize(
    ("mutant", "cases"),
    [(solve_with_zero_origin_scores, "extrapolation"), (solve_without_small_components, "one-feature")],
)
def test_coincidental_match_gets_no_mechanism(mutant, cases):
    causes = {result.cause for result in kpca_audit.check(mutant, cases=cases).results if result.fails()}
    assert causes
    assert all(cause is None or re.match("|".join(OBSERVATIONS), strip_cause(cause)) for cause in causes)
