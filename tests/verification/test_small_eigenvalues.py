"""A positive definite matrix with eigenvalues from 0.12 to 6.3e9. A pass does not imply accurate small ones."""

import json
from pathlib import Path

import pytest

pytestmark = pytest.mark.usefixtures("forked_workers")

MATRIX_PATH = Path(__file__).with_name("graded-float32.csv")
SOLVERS_SCRIPT = """
import numpy as np
import scipy.linalg

def solve_float32(problem):
    return scipy.linalg.eigh(problem.matrix.astype(np.float32), driver="evd")

def solve_float32_negated(problem):
    values, vectors = np.linalg.eigh(problem.matrix)
    return np.append(-values[:-1], values[-1]), vectors
"""


@pytest.mark.parametrize(
    ("solver_name", "expected_text"),
    [("solve_float32", ["no correct digits"]), ("solve_float32_negated", ["no correct digits", "negative eigenvalue"])],
)
def test_headline_reports_small_eigenvalues_without_correct_digits(call_cli, tmp_path, solver_name, expected_text):
    (tmp_path / "solvers.py").write_text(SOLVERS_SCRIPT)
    process = call_cli("check", f"solvers.py:{solver_name}", "--matrix", MATRIX_PATH, "--precision", "single")
    report = json.loads((tmp_path / "kpca-report/report.json").read_text())
    assert (process.returncode, report["results"][0]["small_eigenvalue_digits"]) == (0, 0)
    assert all(text in " ".join(report["headline"]) for text in expected_text)
    assert all(text in " ".join(process.stdout.split()) for text in expected_text)
