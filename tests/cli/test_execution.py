"""Exit statuses, output files and signals of the command line."""

import json
import subprocess
import sys

import pytest

import kpca_audit
from kpca_audit.cli.app import build_app
from kpca_audit.cli.commands import COMMANDS
from kpca_cases.errors import InputError

pytestmark = pytest.mark.usefixtures("forked_workers")

POINTS_CSV = "1,2\n3,4\n5,7\n"
# Runs the command line, and raises SIGINT when the named module is first imported.
INTERRUPTED_STARTUP_SCRIPT = """
import runpy, signal, sys
module_name = sys.argv[1]
sys.addaudithook(lambda event, args: event == "import" and args[0] == module_name and signal.raise_signal(2))
sys.argv[1:] = ["check", "numpy", "--cases", "three"]
runpy.run_module("kpca_audit", run_name="__main__")
"""


@pytest.fixture(scope="module")
def passing_report():
    return kpca_audit.check("numpy", cases="three")


def test_second_exec_is_refused(cli):
    process = cli("check", "--exec", "false", "--exec=true")
    assert (process.returncode, process.stderr) == (2, "kpca-audit: --exec is given 2 times; it takes one value\n")


@pytest.mark.parametrize("command_name", COMMANDS)
def test_every_repeated_single_valued_option_is_refused(tmp_path, monkeypatch, command_name):
    monkeypatch.chdir(tmp_path)
    app = build_app()
    for name, flag in COMMANDS[command_name].flags.items():
        if not flag.is_positional and flag.type not in (bool, list[str]):
            spellings = flag.names or [f"--{name.replace('_', '-')}"]
            with pytest.raises(InputError, match=f"{spellings[0]} is given 2 times"):
                app([command_name, spellings[0], "1", f"{spellings[-1]}=2"], standalone_mode=False)


@pytest.mark.parametrize(
    "arguments",
    [
        "check nympy",
        "check numpy --no-such-flag",
        "check numpy --timeout soon",
        "check --exec a --exec b",
        "hunt nympy",
    ],
)
def test_status_2_leaves_no_passing_result_files(call_cli, tmp_path, passing_report, arguments):
    passing_report.write(tmp_path / "out")
    assert call_cli(*arguments.split(), "--out", "out").returncode == 2
    assert not (tmp_path / "out/report.json").exists()
    assert arguments.startswith("hunt") or not (tmp_path / "out/junit.xml").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [("numpy --cases three", "would replace an input"), ("numpy --no-such-flag", "No such option")],
)
def test_baseline_in_output_directory_is_preserved(call_cli, tmp_path, passing_report, arguments, message):
    passing_report.write(tmp_path / "out")
    baseline = (tmp_path / "out/report.json").read_bytes()
    process = call_cli("check", *arguments.split(), "--baseline", "out/report.json", "--out", "out")
    assert (process.returncode, message in process.stderr) == (2, True)
    assert (tmp_path / "out/report.json").read_bytes() == baseline
    assert not (tmp_path / "out/junit.xml").exists()


def test_oracle_does_not_overwrite_its_generated_input(call_cli, tmp_path):
    (tmp_path / "points.csv").write_text(POINTS_CSV)
    kpca_audit.oracle(data=tmp_path / "points.csv").write(tmp_path / "out")
    scores_path = tmp_path / "out/scores.csv"
    original_scores = scores_path.read_bytes()
    process = call_cli("oracle", "--data", "out/scores.csv", "--out", "out")
    assert (process.returncode, "would replace an input" in process.stderr) == (2, True)
    with pytest.raises(InputError, match="would replace an input"):
        kpca_audit.oracle(data=scores_path).write(tmp_path / "out")
    assert scores_path.read_bytes() == original_scores


def test_foreign_junit_file_is_refused_before_the_run(call_cli, tmp_path):
    (tmp_path / "junit.xml").write_text("<testsuites/>")
    process = call_cli("check", "--exec", "touch started", "--cases", "three", "--out", ".")
    assert (process.returncode, "junit.xml was not written by kpca-audit" in process.stderr) == (2, True)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"junit.xml": "<testsuites/>"}


def test_collision_found_after_the_run_preserves_the_report(call_cli, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "solver.py").write_text(
        "import pathlib\n"
        "from kpca_implementations.textbook import solve_kpca\n"
        "pathlib.Path('out/junit.xml').write_text('<testsuites/>')\n"
    )
    process = call_cli("check", "solver.py:solve_kpca", "--cases", "three", "--out", "out")
    (report_path,) = tmp_path.glob("out/*/report.json")
    assert (process.returncode, report_path.parent.name in process.stderr) == (2, True)
    assert json.loads(report_path.read_text())["results"][0]["verdict"] == "pass"
    assert (tmp_path / "out/junit.xml").read_text() == "<testsuites/>"


@pytest.mark.parametrize("module_name", ["typer", "numpy", "flint"])
def test_sigint_during_startup_prints_no_traceback(tmp_path, module_name):
    command = [sys.executable, "-c", INTERRUPTED_STARTUP_SCRIPT, module_name]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (process.returncode, process.stderr.strip()) == (130, "")
