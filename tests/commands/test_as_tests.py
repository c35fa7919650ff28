import subprocess
import sys

import pytest

USER_TEST_MODULE = """
import kpca_audit
from kpca_implementations.textbook import solve_kpca

def solve_unscaled(problem):
    answer = solve_kpca(problem)
    return answer.scores / answer.eigenvalues**0.5

test_correct = kpca_audit.as_tests(solve_kpca, cases=["three", "offset-three/offset=1e7"], timed=True)
test_mutant = kpca_audit.as_tests(solve_unscaled, cases="triangle")
"""
UNJUDGED_TEST_MODULE = """
import kpca_audit

def solve_nothing(problem):
    raise NotImplementedError

test_unsupported = kpca_audit.as_tests(solve_nothing, cases=["three", "triangle"])
test_breakdown = kpca_audit.as_tests("numpy", cases="timestamps/linear")
"""


@pytest.mark.parametrize("mode", ["prepend", pytest.param("importlib", marks=pytest.mark.thorough)])
def test_as_tests_generates_one_test_per_case(tmp_path, monkeypatch, mode):
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)  # pytest-benchmark is disabled under xdist
    (tmp_path / "test_user.py").write_text(USER_TEST_MODULE)
    command = [sys.executable, "-P", "-m", "pytest", f"--import-mode={mode}", "--benchmark-max-time=0.01"]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert "1 failed, 1 passed, 1 xfailed" in output
    assert all(text in output for text in ("--scores unit", "expected", "--cases triangle", "benchmark 'three'"))


def test_as_tests_fails_if_nothing_is_judged(tmp_path):
    (tmp_path / "test_user.py").write_text(UNJUDGED_TEST_MODULE)
    process = subprocess.run([sys.executable, "-m", "pytest"], cwd=tmp_path, capture_output=True, text=True)
    assert (process.returncode, process.stdout.count("\nnothing was judged")) == (1, 2)
    assert "2 failed, 1 skipped" in process.stdout
