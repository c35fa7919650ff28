import json
import re
import shlex

import numpy as np
import pytest
from typer.testing import CliRunner

from kpca_audit.cli.app import build_app
from kpca_audit.commands.ix.command import ix
from kpca_audit.reporting.document import Code, Finding, Table
from kpca_cases.errors import InputError
from kpca_cases.recordings import IX_RECORDINGS

pytestmark = pytest.mark.usefixtures("forked_workers")
SAMPLE_CASES = ["ordinary", "scaled/scale=3e-7", "cross", "offset-three", "undefined-kernel", "nan-point"]


@pytest.fixture(
    scope="module", params=[SAMPLE_CASES, pytest.param((), marks=pytest.mark.thorough)], ids=["sample", "all"]
)
def report(request):
    return ix(cases=request.param)


def test_only_unrepaired_ix_fails_shared_cases(report):
    assert {result.implementation for result in report.results if result.verdict in ("fail", "error")} == {"ix"}
    assert report.data["recordings"]["total"] == 105


def test_only_proposed_ring_assertion_fails_on_controls(report):
    assert report.data["ring_test_passes"] == {
        "IX's": {"the rings": 1, "a line": 1, "random points": 1000},
        "proposed": {"the rings": 1, "a line": 0, "random points": 0},
    }


def test_defect_examples_have_expected_values(report):
    examples = {
        example.case: (example.ix_value, example.reference_value, example.repaired_value)
        for defect in report.defects
        for example in defect.examples
    }
    assert examples["small-scale"] == ("2.5e-13", "5e-13", "5e-13")
    assert examples["small-component"] == ("5.443e-13", "6.667e-07", "6.667e-07")
    assert examples["nan-kernel"] == ("0, NaN scores", "refusal", "error: the kernel is not finite")


def test_defect_records_have_the_public_keys(report):
    defect = report.data["defects"][0]
    assert list(defect)[:7] == ["id", "title", "tone", "examples", "recordings", "bites", "repair"]
    assert list(defect["examples"][0]) == ["case", "input", "quantity", "ix", "true", "repaired"]


def test_reproduction_command_runs_in_output_directory(report, tmp_path, monkeypatch):
    report.write(tmp_path)
    monkeypatch.chdir(tmp_path)
    finding = next(block for block in report.body if isinstance(block, Finding))
    command = [block.text for block in finding.blocks if isinstance(block, Code)][-1]
    assert CliRunner().invoke(build_app(), shlex.split(command, comments=True)[1:]).exit_code == 0
    results = json.loads((tmp_path / "kpca-report/report.json").read_text())["results"]
    assert [result["verdict"] for result in results] == ["fail", "pass"]


@pytest.mark.parametrize(("implementation", "expected_status"), [("ix", 1), ("ix-repaired", 0)])
def test_suite_header_commands_fail_only_without_repairs(
    report, tmp_path, monkeypatch, implementation, expected_status
):
    (tmp_path / "defects.toml").write_text(report.attachments["defects.toml"], encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    commands = re.findall(r"^# +kpca-audit (.*)", report.attachments["defects.toml"], re.MULTILINE)
    arguments = [shlex.split(command.replace(" ix ", f" {implementation} ")) for command in commands]
    assert [CliRunner().invoke(build_app(), entry).exit_code for entry in arguments] == [expected_status] * 2


def test_cost_table_has_integer_rotation_counts(report):
    table = next(block for block in report.body if isinstance(block, Table) and block.headers[0] == "quantity")
    original_count, repaired_count = (int(text.replace(",", "")) for text in table.rows[0][1:])
    assert repaired_count < 1.1 * original_count


def test_every_result_has_stage_errors_and_every_failure_has_a_dominant_stage(report):
    entries = {(entry["implementation"], entry["case"]): entry for entry in report.data["stage_errors"]}
    assert list(entries) == [(result.implementation, result.case) for result in report.results]
    for result in report.results:
        entry = entries[result.implementation, result.case]
        assert list(entry["errors"]) == ["kernel", "centring", "jacobi", "scaling", "transform"]
        assert entry["dominant_stage"] or not (result.answerable and result.fails(strict=True)), result.case


def test_mismatched_recording_exits_with_status_1(tmp_path):
    recording = json.loads(IX_RECORDINGS.read_text().splitlines()[0])
    changed_recording = recording | {
        "id": "changed",
        "state": {"grand_mean": np.nextafter(recording["state"]["grand_mean"], 2)},
    }
    (tmp_path / "mine.jsonl").write_text(f"{json.dumps(recording)}\n{json.dumps(changed_recording)}\n")
    cli_arguments = ["ix", "--recordings", f"{tmp_path}/mine.jsonl", "--cases", "cross", "--out", f"{tmp_path}/out"]
    cli_result = CliRunner().invoke(build_app(), cli_arguments)
    recordings = json.loads((tmp_path / "out/report.json").read_text())["recordings"]
    assert (cli_result.exit_code, recordings["total"], recordings["identical"]) == (1, 2, 1)
    (mismatch,) = recordings["mismatches"]
    assert list(mismatch) == ["id", "first", "cause", "reason"]
    assert list(mismatch["first"]) == ["stage", "numbers", "ulps", "recorded", "transcribed"]
    assert "grand_mean" in cli_result.output
    assert "a68116992b41" not in (tmp_path / "out/report.md").read_text()


def test_headline_lists_unknown_stage_key(tmp_path):
    recording = json.loads(IX_RECORDINGS.read_text().splitlines()[0])
    (tmp_path / "mine.jsonl").write_text(json.dumps(recording | {"state": {"grandMean": 5}}))
    assert (
        "Unknown keys, not compared: 'grandMean'" in ix(recordings=tmp_path / "mine.jsonl", cases="cross").headline[0]
    )


def test_missing_recordings_file_raises_input_error(tmp_path):
    with pytest.raises(InputError, match=r"absent\.jsonl"):
        ix(recordings=tmp_path / "absent.jsonl")
