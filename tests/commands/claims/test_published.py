import importlib
import json
from dataclasses import replace
from decimal import Decimal

import msgspec
import numpy as np
import pytest

from kpca_audit.analysis.lesson_fits import solve_with_numpy
from kpca_audit.commands.claims import command, experiments, topics
from kpca_audit.commands.claims.catalogue import CLAIM_FUNCTIONS, Claim, Statement, load_published_claims
from kpca_audit.commands.claims.command import claims, recompute_claim
from kpca_cases.errors import InputError

KERNEL_PCA_CLAIMS = [
    claim for claim in load_published_claims() if claim.topic.startswith(("ix_lesson", "lesson58_kernel_pca"))
]
EXPECTED_FAILURES = dict.fromkeys(
    [
        *("tri-z0", "tri-z1", "unit-variance", "centring-reduces-diagonal", "kernelpca-positional-call"),
        *("circle-is-double", "rbf-for-rings", "evr-rule", "clusters-mean-success"),
    ],
    "refuted",
) | {"rings-radial-constant-binary64": "varies"}


@pytest.fixture(scope="module")
def report():
    return claims()


def test_kernel_pca_claims_have_expected_verdicts(report):
    expected = {
        claim.id: EXPECTED_FAILURES.get(claim.id, "holds")
        for claim in KERNEL_PCA_CLAIMS
        if not claim.statement.unchecked
    }
    assert len(expected) == 76
    assert {claim_id: report.verdicts[claim_id] for claim_id in expected} == expected


def test_refuted_claim_reports_recomputed_value(report):
    scores = next(claim for claim in report.claims if claim.id == "tri-z1").comparisons[0]
    assert scores.recomputed.replace("-", "") == "(0.56219239, 0.22873527)"


def test_registered_functions_match_checkable_claim_ids():
    for topic in {claim.topic for claim in load_published_claims()}:
        importlib.import_module(f"{topics.__name__}.{topic}")
    assert set(CLAIM_FUNCTIONS) == {claim.id for claim in load_published_claims() if not claim.statement.unchecked}


def test_ids_are_unique_and_checkable_claims_have_stated_values():
    assert len({claim.id for claim in load_published_claims()}) == len(load_published_claims())
    assert all(bool(claim.statement.stated) != bool(claim.statement.unchecked) for claim in load_published_claims())


def test_incrementing_last_stated_digit_refutes_claim():
    changed_count = 0
    for claim in KERNEL_PCA_CLAIMS:
        for name, value in claim.statement.stated.items():
            if isinstance(value, Decimal):
                stated = {name: value + Decimal(1).scaleb(value.as_tuple().exponent)}
                statement = msgspec.structs.replace(claim.statement, stated=stated)
                assert recompute_claim(replace(claim, statement=statement)).verdict == "refuted", claim.id
                changed_count += 1
    assert changed_count > 15


def test_solvers_deviate_only_from_predicted_ix_defects(report):
    for result in report.experiments:
        deviating_solvers = {name for name, deviations in result.deviations.items() if deviations}
        assert list(result.deviations) == [experiments.RECORDED_SOLVER_NAME, "ix", "numpy", "sklearn", "mpmath"]
        assert deviating_solvers <= ({"numpy", "sklearn", "mpmath"} if result.experiment.predicts_a_defect else set())
        assert ("mpmath" in deviating_solvers) == result.experiment.predicts_a_defect


@pytest.mark.parametrize("experiment", experiments.load_experiments(), ids=lambda experiment: experiment.title)
def test_experiment_detects_unit_norm_scores(experiment):
    def solve_with_unit_scores(problem):
        fit = solve_with_numpy(problem)
        return replace(fit, scores=fit.scores / np.linalg.norm(fit.scores, axis=0))

    assert set(experiment.claims) <= {claim.id for claim in load_published_claims()}
    # Experiment 3 depends only on ranks and eigenvalues.
    assert bool(experiments.find_deviations(experiment, solve_with_unit_scores)) == (
        "small-rings-ranks" not in experiment.claims
    )


def test_report_json_lists_verdicts_unchecked_claims_and_figures(report, tmp_path):
    report.write(tmp_path)
    record = json.loads((tmp_path / "report.json").read_text())
    assert {entry["verdict"] for entry in record["claims"]} == {"holds", "refuted", "varies"}
    assert "ix-test-inventory" in {entry["id"] for entry in record["unchecked"]} - set(report.verdicts)
    assert {"rings.svg", "radial-rank.svg", "horseshoe.svg"} <= set(record["figures"])


def test_report_data_has_the_public_keys(report):
    assert list(report.data["claims"][0]) == ["id", "verdict", "source", "says", "criterion", "quantities"]
    assert list(report.data["claims"][0]["quantities"][0]) == ["quantity", "stated", "recomputed", "verdict"]
    assert list(report.data["not_run"][0]) == list(report.data["unchecked"][0]) == ["id", "source", "says", "why"]
    assert list(report.data["experiments"][0]) == ["title", "claims", "departures"]


def test_slow_claim_runs_only_with_all_or_exact_id(monkeypatch):
    slow_claim = Claim("slow", Statement("A paper", "One is one.", {"x": 1}, needs="minutes"), lambda: {"x": 1})
    monkeypatch.setattr(command, load_published_claims.__name__, lambda: [slow_claim])
    assert [entry["id"] for entry in claims("s*").data["not_run"]] == ["slow"]
    assert claims("s*", all=True).verdicts == claims("slow").verdicts == {"slow": "holds"}


def test_unknown_id_raises_input_error():
    with pytest.raises(InputError, match="no claim matches 'tri-z9'"):
        claims("tri-z9")
