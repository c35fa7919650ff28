"""Mutation tests. By default a sample runs on selected cases; with `-m slow`, every mutant runs on all cases."""

import re
from functools import cache

import pytest

from kpca_audit.problem_kinds import get_problem_spec
from kpca_audit.runner.run import run_cases
from kpca_audit.workers.subject import resolve_subject
from kpca_cases.suite import load_cases
from tests.mutants import causes
from tests.mutants.registry import MUTANTS, SAMPLE

pytestmark = pytest.mark.usefixtures("forked_workers")


@cache
def find_failures(kind, name, patterns):
    subject = resolve_subject(MUTANTS[kind][name].target, kind, options=MUTANTS[kind][name].conventions)
    results = run_cases([subject], load_cases(patterns, kind)).results
    assert any(result.verdict not in ("unsupported", "undecided") for result in results)
    return [result for result in results if result.fails()]


def parametrize_mutants(predicate):
    """Parametrize a test over the mutants that satisfy `predicate`."""
    parameter_sets = [
        pytest.param(kind, MUTANTS[kind][name], patterns, id=f"sample-{kind}-{name}")
        for kind, sample in SAMPLE.items()
        for name, patterns in sample.items()
    ] + [
        pytest.param(kind, mutant, mutant.patterns, id=f"{kind}-{name}", marks=pytest.mark.slow)
        for kind, mutants in MUTANTS.items()
        for name, mutant in mutants.items()
    ]
    return pytest.mark.parametrize(
        ("kind", "mutant", "patterns"), [parameters for parameters in parameter_sets if predicate(parameters.values[1])]
    )


@parametrize_mutants(lambda mutant: mutant.is_equivalent)
def test_equivalent_mutant_never_fails(kind, mutant, patterns):
    assert {result.case: result.detail for result in find_failures(kind, mutant.name, patterns)} == {}


@parametrize_mutants(lambda mutant: not mutant.is_equivalent)
def test_mutant_is_detected(kind, mutant, patterns):
    assert find_failures(kind, mutant.name, patterns)


@parametrize_mutants(lambda mutant: not mutant.is_equivalent)
def test_no_incorrect_cause_is_reported(kind, mutant, patterns):
    incorrect_causes = {
        result.cause: result.case
        for result in find_failures(kind, mutant.name, patterns)
        if result.cause and not mutant.allows_cause(result.cause)
    }
    assert incorrect_causes == {}


@parametrize_mutants(lambda mutant: mutant.required_cause)
def test_required_cause_is_reported(kind, mutant, patterns):
    reported_causes = {result.cause for result in find_failures(kind, mutant.name, patterns) if result.cause}
    assert any(re.search(mutant.required_cause, cause) for cause in reported_causes), reported_causes


def test_sample_covers_every_documented_cause():
    assert {MUTANTS["kpca"][name].required_cause for name in SAMPLE["kpca"]} >= set(causes.DOCUMENTED_CAUSES)


@pytest.mark.parametrize("kind", MUTANTS)
def test_every_check_detects_a_sample_mutant(kind):
    failed_checks = {
        result.check for name, patterns in SAMPLE[kind].items() for result in find_failures(kind, name, patterns)
    }
    assert failed_checks >= {
        *(check.name for check in get_problem_spec(kind).reference_type.checks),
        "shape",
        "refusal",
        "input",
    }
