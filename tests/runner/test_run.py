import json
from dataclasses import replace

import numpy as np
import pytest

import kpca_audit
from kpca_audit.runner.run import run_cases
from kpca_audit.workers.subject import resolve_subject
from kpca_cases.families import lessons
from kpca_cases.suite import load_cases
from kpca_oracle.errors import OracleDisagreementError

pytestmark = pytest.mark.usefixtures("forked_workers")
SAMPLE_CASES = [
    "scaled/scale=3e-7",
    "cross/epsilon=5e-7",
    "undefined-kernel",
    "rings-1-2/gamma=0.5",
    "offset-rbf/offset=1e8",
    "far-apart/n=100",
]


def get_results_by_case(audit, implementation):
    return {result.case: result for result in audit.results if result.implementation == implementation}


@pytest.mark.parametrize("cases", [SAMPLE_CASES, pytest.param(None, marks=pytest.mark.thorough)], ids=["sample", "all"])
def test_default_audit_has_expected_verdicts_and_causes(cases):
    audit = kpca_audit.run(cases=cases)
    ix, sklearn, mpmath = (get_results_by_case(audit, name) for name in ("ix", "sklearn", "mpmath"))
    assert not [entry.case for entry in get_results_by_case(audit, "numpy").values() if entry.fails()]
    assert {entry.verdict for entry in mpmath.values()} == {"pass", "unsupported"}
    assert min(entry.digits for entry in mpmath.values() if entry.digits is not None and "e-158" not in entry.case) > 14
    assert "absolute tolerance" in ix["scaled/scale=3e-7"].cause
    assert "below a threshold" in ix["cross/epsilon=5e-7"].cause
    assert "not refused" in ix["undefined-kernel"].cause
    assert [entry.verdict for entry in audit.results if entry.case == "rings-1-2/gamma=0.5"] == ["pass"] * 4
    assert all(
        "norms and dot" in entry.cause for case, entry in sklearn.items() if "offset-rbf" in case and entry.fails()
    )
    assert len({(entry["first"], entry["second"]) for entry in audit.data["differences"]}) == 6
    assert audit.exit_status == 0


def test_report_has_public_fields_and_replay_reproduces_failure(call_cli, tmp_path):
    process = call_cli("run", "ix", "numpy", "--cases", "scaled", "--seed", 3)
    assert process.returncode == 0
    assert len(process.stdout.splitlines()) <= 24
    report = json.loads((tmp_path / "kpca-report/report.json").read_text())
    assert (report["schema"], report["environment"]["seed"]) == (1, 3)
    assert set(report["results"][0]) >= {"case", "implementation", "problem", "verdict", "cause", "seconds"}
    failures = [entry for entry in report["results"] if entry["verdict"] == "fail"]
    assert (tmp_path / "kpca-report/report.md").read_text().count("### ") == 1 < len(failures)
    assert call_cli(*failures[0]["replay"].split()[1:], "--out", "replay").returncode == 1


def test_verdicts_do_not_depend_on_jobs():
    outcomes = [kpca_audit.run("ix", "numpy", "ix-repaired", cases="scaled", jobs=jobs).results for jobs in (1, 3)]
    serial, parallel = (
        [(entry.case, entry.verdict, entry.cause, entry.digits) for entry in results] for results in outcomes
    )
    assert serial == parallel


def test_user_table_is_not_standardised(call_cli, tmp_path):
    (tmp_path / "t.csv").write_text("time;kind\n1700000000;a\n1700000001;b\n;b\n1700000003;a\n")
    process = call_cli("check", "numpy", "--data", "t.csv", "--kernel", "linear", "--components", 1)
    (result,) = json.loads((tmp_path / "kpca-report/report.json").read_text())["results"]
    assert (process.returncode, result["verdict"]) == (1, "breakdown")
    assert result["evidence"][0]["expected"] == pytest.approx(14 / 3)
    assert "Left out 1 of 4 rows" in process.stdout


def test_arrays_are_accepted_as_data_and_matrix():
    assert kpca_audit.run("numpy", data=lessons.generate_rings(), gamma=0.5).results[0].verdict == "pass"
    results = kpca_audit.run("ix", "ix-repaired", matrix=np.array([[2, 1], [1, 2]]) * 1e-13).results
    assert [(entry.problem, entry.verdict) for entry in results] == [("eigen", "fail"), ("eigen", "pass")]


@pytest.mark.parametrize("pattern", ["[a-e]*", pytest.param("[f-jm-z]*", marks=pytest.mark.thorough)])
def test_correct_eigensolvers_pass_every_small_case(pattern):
    results = kpca_audit.run("numpy", "scipy-ev", problem="eigen", cases=[pattern, "kernel-of/ordinary/*"]).results
    assert {entry.verdict for entry in results} == {"pass"}


def test_failure_of_must_pass_subject_raises_oracle_disagreement():
    with pytest.raises(OracleDisagreementError, match="contradicts the oracle"):
        run_cases([replace(resolve_subject("ix", "kpca"), must_pass=True)], load_cases(["scaled/scale=1e-9"]))


def test_every_eigensolver_passes_well_conditioned_problem():
    results = kpca_audit.run(matrix=np.diag(0.5 ** np.arange(20)) + 1e-3, components=2).results
    assert {entry.verdict for entry in results if entry.implementation != "ix"} == {"pass"}
    assert len(results) == 13


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run nympy", "unknown implementation 'nympy'"),
        ("run arpack", "--problem eigen"),
        ("run --data missing.csv", "missing.csv"),
        ("run --data t.csv --gamma nan", "gamma must be finite"),
        ("run --data t.csv --kernel linear --gamma 2", "has no gamma"),
        ("run --data t.csv --components 9", "between 1 and"),
        ("run --gamma 2", "--data"),
        ("run --matrix t.csv", "square"),
        ("run numpy --timeout 0", "timeout"),
        ("run --out t.csv", "cannot write"),
        ("check", "name one implementation"),
        ("check --exec ./nothing", "cannot start './nothing'"),
        ("check nowhere:f", "No module named 'nowhere'"),
        ("check math:pi", "not a function"),
        ("check numpy --cutoff 0.1", "1e-6"),
        ("check numpy --baseline t.csv", "not the report.json"),
        ("check numpy --baseline missing.json", "cannot read missing.json"),
        ("hunt numpy --budget 0", "positive"),
        ("bench --sizes 100000", "20,000"),
    ],
)
def test_usage_error_prints_one_line_and_exits_with_2(call_cli, tmp_path, arguments, message):
    (tmp_path / "t.csv").write_text("1,2\n3,4\n5,7\n")
    process = call_cli(*arguments.split())
    assert (process.returncode, len(process.stderr.splitlines())) == (2, 1)
    assert message in process.stderr
    assert not (tmp_path / "kpca-report").exists()
