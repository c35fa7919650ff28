"""Headlines, tables and files that could misstate what was checked, and right answers that must raise no alarm."""

import csv
import json
from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse
from typer.testing import CliRunner

import kpca_audit
from kpca_audit.cli.app import build_app
from kpca_audit.commands.compare import equivalence_checks
from kpca_audit.commands.oracle import command as oracle_command
from kpca_audit.commands.preimages import exact_checks
from kpca_audit.utils.text import deduplicate_names

pytestmark = pytest.mark.usefixtures("forked_workers")

MATRIX = [[2.0, 1.0], [1.0, 2.0]]
POINTS = np.random.default_rng(0).standard_normal((24, 3))
FAST_OPTIONS = {"methods": "pca", "repeats": 1, "jobs": 1}
EIGEN_REQUEST = {"problem": "eigen", "matrix": MATRIX, "components": 2}
KPCA_REQUEST = {"problem": "kpca", "points": [[1], [3]], "kernel": {"name": "linear"}, "components": 1}


def compute_eigenvalues(problem):
    return np.linalg.eigvalsh(np.asarray_chkfinite(problem.matrix))


def decline_problem(problem):
    raise NotImplementedError


@pytest.fixture
def check_recording(tmp_path):
    def check_answer(request, answer, **options):
        path = tmp_path / "answers.jsonl"
        path.write_text(json.dumps({"id": "mine", "request": request, "answer": answer}))
        return kpca_audit.check(answers=path, **options)

    return check_answer


@pytest.mark.parametrize(("new_points", "expected"), [([], "pass"), ([[4]], "error")])
def test_extra_array_is_an_error_only_if_a_requested_output_is_missing(check_recording, new_points, expected):
    answer = {"scores": [[-1], [1]], "eigenvalues": [2], "alphas": [[-0.5], [0.5]]}
    assert check_recording(KPCA_REQUEST | {"new_points": new_points}, answer).results[0].verdict == expected


@pytest.mark.parametrize(("eigenvalues", "expected"), [([3, 1], "pass"), ([3, 2], "fail"), ({}, "error")])
def test_empty_object_is_null_as_jsonlite_writes_it(check_recording, eigenvalues, expected):
    answer = {"eigenvalues": eigenvalues, "eigenvectors": {}, "seconds": {}, "error": {}}
    assert check_recording(EIGEN_REQUEST, answer).results[0].verdict == expected


def test_sparse_array_under_a_misspelt_key_is_an_error():
    def solve_problem(problem):
        return {"eigenvalues": [3, 1], "vectors": scipy.sparse.csr_array((2, 2))}

    [result] = kpca_audit.check(solve_problem, matrix=MATRIX).results
    assert result.verdict == "error"
    assert "'vectors'" in result.detail


def test_baseline_table_has_one_row_for_each_changed_case(check_recording, tmp_path):
    check_recording(EIGEN_REQUEST, {"eigenvalues": [3, 1]}).write(tmp_path / "baseline")
    report = check_recording(EIGEN_REQUEST, {"unsupported": "no"}, baseline=tmp_path / "baseline/report.json")
    [table] = [block for block in report.body if "change" in getattr(block, "headers", ())]
    assert [(row[0], row[3].text) for row in table.rows] == [("new, no longer judged", "unsupported")]


def test_bench_headline_names_an_unjudged_implementation():
    report = kpca_audit.bench("numpy", decline_problem, matrix=MATRIX)
    assert (report.headline[0], report.exit_status) == ("FAILED: nothing was judged for decline_problem.", 1)


def test_hunt_headline_names_the_checks_that_never_ran():
    assert "orthogonality, residual" in kpca_audit.hunt(compute_eigenvalues, problem="eigen", problems=5).headline[1]
    assert len(kpca_audit.hunt("numpy", problem="eigen", problems=5).headline) == 1


def test_compare_headline_starts_with_a_failed_check(monkeypatch):
    assert "FAILED" not in kpca_audit.compare(POINTS, **FAST_OPTIONS).headline[0]
    verify_answer = equivalence_checks.verify_answer
    monkeypatch.setattr(
        equivalence_checks,
        "verify_answer",
        lambda reference, answer, *rest: verify_answer(reference, replace(answer, scores=2 * answer.scores), *rest),
    )
    headline = kpca_audit.compare(POINTS, **FAST_OPTIONS).headline[0]
    assert headline.startswith("A check against the definition FAILED for PCA. ")


def test_preimages_headline_starts_with_a_failed_check(monkeypatch):
    assert "FAILED" not in kpca_audit.preimages(POINTS).headline[0]
    monkeypatch.setattr(exact_checks, "fixed_point", lambda subspace, weights, start: start + 1)
    assert kpca_audit.preimages(POINTS).headline[0].startswith("A check against the definition FAILED for fixed point")


@pytest.mark.parametrize("label", ["row", "PCA: x", "row (identifier)"])
def test_embeddings_have_unique_column_names(label):
    table = {"row": np.arange(101, 125), "a": POINTS[:, 0], "b": POINTS[:, 1], label: ["x", "y"] * 12}
    text = kpca_audit.compare(table, label=label, **FAST_OPTIONS).attachments["embeddings.csv"]
    first_row = next(csv.DictReader(text.splitlines()))
    assert (first_row["row"], first_row[f"{label} (label)"]) == ("1", "x")


def test_renamed_column_does_not_collide_again():
    assert deduplicate_names(["a", "a (b)", "c"], ["a"], "b") == ["a (b)", "a (b) (b)", "c"]


@pytest.mark.parametrize(
    ("options", "keeps_certificate"), [([], False), (["--json", "--out", "kpca-report"], False), (["--json"], True)]
)
def test_undecided_oracle_leaves_no_earlier_certificate(tmp_path, monkeypatch, options, keeps_certificate):
    def raise_undecided(*arguments):
        raise kpca_audit.Undecided("no proof")

    monkeypatch.chdir(tmp_path)
    np.savetxt("matrix.csv", MATRIX, delimiter=",")
    arguments = ["oracle", "--matrix", "matrix.csv"]
    assert CliRunner().invoke(build_app(), arguments).exit_code == 0
    monkeypatch.setattr(oracle_command, "certify_selection", raise_undecided)
    outcome = CliRunner().invoke(build_app(), arguments + options)
    assert (outcome.exit_code, "no proof" in outcome.output) == (1, True)
    for name in ("report.json", "eigenvectors.csv"):
        assert (tmp_path / "kpca-report" / name).exists() == keeps_certificate


@pytest.mark.parametrize(
    ("function", "options", "expected"),
    [
        ("oracle", {"gamma": "a"}, "must be numbers"),
        ("oracle", {"gamma": 10**400}, "must be numbers"),
        ("oracle", {"kernel": 3}, "unknown kernel"),
        ("oracle", {"columns": 4}, "no column '4'"),
        ("compare", {"control": []}, "unknown control"),
        ("preimages", {"noise": "a"}, "noise must be"),
        ("sweep", {"kernel": "polynomial", "degree": [2]}, "must be numbers"),
    ],
)
def test_option_of_the_wrong_type_is_an_input_error(function, options, expected):
    with pytest.raises(kpca_audit.InputError, match=expected):
        getattr(kpca_audit, function)(POINTS, **options)
