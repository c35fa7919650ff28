"""Files that commit fc1e067 stored must keep working. Never regenerate released_files/ with a later version."""

import json
from pathlib import Path

import pytest

import kpca_audit
from kpca_audit.commands.ix.replay import replay_recordings
from kpca_cases.recordings import read_recordings

pytestmark = pytest.mark.usefixtures("forked_workers")

DIRECTORY = Path(__file__).with_name("released_files")


def read_json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


@pytest.mark.parametrize(
    ("file_name", "options", "known_case"),
    [
        ("shared-baseline.json", {"cases": ["three", "scaled/scale=3e-7"]}, "scaled/scale=3e-7"),
        ("user-baseline.json", {"data": DIRECTORY / "points.csv", "kernel": "linear"}, "points.csv"),
    ],
)
def test_baseline_suppresses_only_its_known_failure(file_name, options, known_case):
    audit = kpca_audit.check("ix", baseline=DIRECTORY / file_name, **options)
    assert (audit.exit_status, audit.data["baseline"]["known"]) == (0, [known_case])
    audit = kpca_audit.check("ix", baseline=DIRECTORY / file_name, cases="scaled/scale=1e-9")
    assert (audit.exit_status, audit.data["baseline"]["new"]) == (1, ["scaled/scale=1e-9"])


def test_report_is_recognized_as_generated_and_replaced(tmp_path):
    (tmp_path / "report.json").write_bytes((DIRECTORY / "shared-baseline.json").read_bytes())
    kpca_audit.check("numpy", cases="three").write(tmp_path)
    assert json.loads((tmp_path / "report.json").read_text())["passed"]


def test_case_file_from_hunt_reproduces_its_failure():
    failure, control = kpca_audit.run("ix", "numpy", cases=DIRECTORY / "case-0cb243b5.toml").results
    assert (failure.verdict, control.verdict) == ("fail", "pass")
    assert "absolute tolerance" in failure.cause


def test_recordings_are_judged_and_replay_exactly():
    path = DIRECTORY / "recordings.jsonl"
    verdicts = {result.case: result.verdict for result in kpca_audit.check(answers=path).results}
    assert verdicts == {"three/linear": "pass", "three/scaled-3e-07": "fail", "eigen/two-1e-13": "fail"}
    assert not replay_recordings(read_recordings(path))


@pytest.mark.parametrize("kind", ["kpca", "eigen"])
def test_vectors_pass_as_answers_and_keep_their_format(tmp_path, kind):
    vectors = read_json_lines((DIRECTORY / f"{kind}-vectors.jsonl").read_text())
    case_ids = [vector["id"] for vector in vectors if "#" not in vector["id"]]
    path = tmp_path / "answers.jsonl"
    path.write_text("\n".join(json.dumps(vector | {"answer": vector["expected"]}) for vector in vectors))
    audit = kpca_audit.check(answers=path, cases=case_ids, problem=kind, strict=True)
    assert {result.case: result.verdict for result in audit.results} == dict.fromkeys(case_ids, "pass")
    current_vectors = read_json_lines(kpca_audit.export(cases=case_ids, problem=kind))
    for current, released in zip(current_vectors, vectors, strict=True):
        assert (current["id"], current.keys() >= released.keys()) == (released["id"], True)
