"""A faulty implementation affects only one result, and leaves no process running."""

import json
import os
import signal
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest

import kpca_audit
from tests.samples import write_adapter

CASES = ["three", "triangle", "square"]  # only the second has the RBF kernel


@pytest.fixture(params=["skipped", pytest.param("run", marks=pytest.mark.thorough)])
def optional_diagnosis(request, monkeypatch):
    """The search for a cause restarts a crashing program dozens of times."""
    if request.param == "skipped":
        monkeypatch.setattr("kpca_audit.diagnosis.diagnose.Diagnosis.find_causes", lambda _: {})


def check_faulty_case(tmp_path, injected_code, **options):
    command = write_adapter(tmp_path, f"if problem.kernel.name == 'rbf':\n    {injected_code}")
    first, second, third = kpca_audit.check(command=command, cases=CASES, **options).results
    assert first.verdict == third.verdict == "pass"
    return second


def has_exited(pid):
    _, alive = psutil.wait_procs([psutil.Process(pid)] if psutil.pid_exists(pid) else [], timeout=0.5)
    return all(process.status() == psutil.STATUS_ZOMBIE for process in alive)


@pytest.mark.parametrize(
    ("injected_code", "message"),
    [
        ("sys.exit(3)", "status 3"),
        ("os.kill(os.getpid(), 11)", "signal 11"),
        ("print('loading...')", "'loading...'"),
        ("print('[1, 2]')", "not a JSON object"),
        ("while True: sys.stdout.write('x' * 99999)", "without ending the line"),
        ("while True: print('log line')", "'log line'"),
        ("print('{\"level\": 30}', flush=True); time.sleep(0.2)", "level"),
        ("answer = {'error': 'solver failed'}", "solver failed"),
        ("answer = {'score': 1}", "no 'scores'"),
        ("answer['scores'][0] = [1]", "equal length"),
    ],
)
@pytest.mark.usefixtures("optional_diagnosis")
def test_malformed_response_is_an_error_on_one_case(tmp_path, injected_code, message):
    result = check_faulty_case(tmp_path, injected_code)
    assert result.verdict == "error"
    assert message in result.detail


def test_crash_on_invalid_input_is_an_error():
    def crash_on_nan(problem):
        if np.isnan(problem.matrix).any():
            os.kill(os.getpid(), signal.SIGSEGV)
        return np.linalg.eigh(problem.matrix)

    audit = kpca_audit.check(crash_on_nan, problem="eigen", cases=["hollow", "nan-entry"])
    assert (audit.exit_status, [result.verdict for result in audit.results]) == (1, ["pass", "error"])
    assert {result.verdict for result in kpca_audit.check(command="false", cases="no-answer").results} == {"error"}


@pytest.mark.usefixtures("optional_diagnosis")
def test_long_stderr_keeps_its_head_and_tail(tmp_path):
    result = check_faulty_case(tmp_path, "sys.exit('first\\n' + 'filler\\n' * 200000 + 'last')")
    assert (result.stderr[:5], result.stderr[-4:]) == ("first", "last")
    assert len(result.stderr) < 2000


def test_traceback_paths_are_relative(tmp_path):
    (tmp_path / "solver.py").write_text("import numpy\n\ndef fit(x):\n    return numpy.linalg.inv(x.points)\n")
    (result,) = kpca_audit.check(f"{tmp_path}/solver.py:fit", cases=["three"]).results
    assert 'File "solver.py", line 4, in fit' in result.stderr
    assert 'File "numpy/linalg/' in result.stderr
    assert 'File "/' not in result.stderr


def test_blank_lines_and_stderr_output_are_ignored(tmp_path):
    assert check_faulty_case(tmp_path, "print(flush=True); print('x' * 999999, file=sys.stderr)").verdict == "pass"


@pytest.mark.usefixtures("optional_diagnosis")
@pytest.mark.parametrize(("final_statement", "verdict"), [("time.sleep(600)", "timeout"), ("os._exit(1)", "error")])
def test_descendant_processes_are_terminated(tmp_path, final_statement, verdict):
    injected_code = (
        f"open({str(tmp_path / 'pid')!r}, 'w').write(str(subprocess.Popen(['sleep', '600']).pid)); {final_statement}"
    )
    assert check_faulty_case(tmp_path, injected_code, timeout=8).verdict == verdict
    assert has_exited(int((tmp_path / "pid").read_text()))


@pytest.mark.parametrize(
    ("injected_code", "cause"),
    [
        ("answer = {k: np.round(v, 4).tolist() for k, v in answer.items()}", "transport: digits are lost"),
        ("answer['scores'] = np.transpose(answer['scores']).tolist()", "transport: a matrix is transposed"),
    ],
)
def test_transport_faults_are_diagnosed(tmp_path, injected_code, cause):
    assert check_faulty_case(tmp_path, injected_code).cause.startswith(cause)


def test_printing_exiting_and_input_mutation_are_isolated():
    def solve_with_side_effects(problem):
        from kpca_implementations.textbook import solve_kpca

        print("noise")
        answer = solve_kpca(problem)
        if problem.kernel.name == "linear":
            os._exit(7)
        if problem.kernel.name == "rbf":
            problem.points[0] = 9
        return answer

    results = kpca_audit.check(solve_with_side_effects, cases=CASES).results
    assert [(result.verdict, result.check) for result in results] == [
        ("error", None),
        ("fail", "input"),
        ("pass", None),
    ]


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_signal_preserves_finished_results_and_terminates_worker(tmp_path, signal_number):
    injected_code = (
        "if problem.kernel.name == 'polynomial':\n    open('pid', 'w').write(str(os.getpid())); time.sleep(600)"
    )
    arguments = ["check", "--exec", write_adapter(tmp_path, injected_code), *(f"--cases={case}" for case in CASES)]
    with subprocess.Popen(
        [sys.executable, "-m", "kpca_audit", *arguments], cwd=tmp_path, stdout=subprocess.DEVNULL
    ) as process:
        while not (tmp_path / "pid").exists() and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(signal_number)
    assert has_exited(int((tmp_path / "pid").read_text()))
    if signal_number == signal.SIGKILL:
        return
    report = json.loads((tmp_path / "kpca-report/report.json").read_text())
    assert (process.returncode, report["interrupted"], report["passed"]) == (130, True, False)
    assert [result["case"] for result in report["results"]] == CASES[:2]


def test_interrupt_preserves_results_of_responsive_workers(cli, tmp_path):
    source = "import os, time\ndef f(problem):\n    time.sleep(8); os.kill(os.getppid(), 2); time.sleep(600)"
    (tmp_path / "hang.py").write_text(source)
    assert cli("run", "hang.py:f", "numpy", "--cases", "ordinary", "--jobs", 2).returncode == 130
    results = json.loads((tmp_path / "kpca-report/report.json").read_text())["results"]
    assert [(result["implementation"], result["verdict"]) for result in results] == [("numpy", "pass")] * 6
