"""A reproducer fails without kpca-audit, and passes once the bug is fixed."""

import ast
import json
import shlex
import subprocess
import sys

import numpy as np
import pytest

import kpca_audit

pytestmark = pytest.mark.usefixtures("forked_workers")

KERNEL_PCA = """
import numpy as np

def solve(problem):
    points, k = np.asarray_chkfinite(problem.points), problem.components
    mean = points.mean(axis=0)
    values, vectors = np.linalg.eigh((points - mean) @ (points - mean).T)
    values, vectors = values[::-1][:k].clip(0), vectors[:, ::-1][:, :k]
    values[values < 1e-14 * values[0]] = 0
    scores = vectors * np.sqrt(values)
    axes = (points - mean).T @ scores / np.where(values > 0, values, 1)
    return {"eigenvalues": values, "scores": scores, "new_scores": (problem.new_points - mean) @ axes}
"""
EIGENSOLVER = """
import numpy as np
import scipy.linalg

def solve(A, b=None, subset_by_value=None):
    A = A.toarray() if hasattr(A, "toarray") else A
    values, vectors = scipy.linalg.eigh(A, b, subset_by_value=subset_by_value)
    return values, vectors
"""
PROGRAM = """
import json, sys
import numpy as np

for line in sys.stdin:
    values, vectors = np.linalg.eigh(np.array(json.loads(line)["matrix"], float))
    print(json.dumps({"eigenvalues": values.tolist(), "eigenvectors": vectors.tolist()}), flush=True)
"""
POINTS = {"data": np.array([[0.0, 1], [1, 3], [3, 2], [7, 5]]), "kernel": "linear"}
MATRIX = np.diag([4.0, 3, 2, 1, 0]) + np.diag([1] * 4, 1) + np.diag([1] * 4, -1)
COMPLEX_MATRIX = MATRIX + np.diag([1j] * 3, 2) - np.diag([1j] * 3, -2)
RETURN = "return values, vectors"


def run_script(path):
    """The script may import nothing of ours."""
    source = path.read_text()
    assert len(source.splitlines()) <= 60
    imports = [
        ast.unparse(node) for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Import | ast.ImportFrom)
    ]
    assert not any("kpca" in line for line in imports)
    return subprocess.run([sys.executable, "-B", path], capture_output=True, text=True, check=False)


@pytest.mark.parametrize(
    ("source", "correct", "broken", "options"),
    [
        (KERNEL_PCA, '"eigenvalues": values', '"eigenvalues": values / 2', POINTS),
        (KERNEL_PCA, '"scores": scores', '"scores": scores[::-1]', POINTS),
        (KERNEL_PCA, "(problem.new_points - mean)", "problem.new_points", POINTS),
        (KERNEL_PCA, "    return {", "    points[:] = 0\n    return {", POINTS),
        (KERNEL_PCA, "np.asarray_chkfinite", "np.nan_to_num", {"cases": ["three", "nan-point"]}),
        (EIGENSOLVER, RETURN, "return values, vectors.conj()", {"matrix": COMPLEX_MATRIX}),
        (EIGENSOLVER, RETURN, "return values, 2 * vectors", {"matrix": MATRIX, "b_matrix": MATRIX + np.eye(5)}),
        (
            EIGENSOLVER,
            RETURN,
            "return values[1:], vectors[:, 1:]",
            {"matrix": MATRIX, "subset_by_value": (-np.inf, 2.5)},
        ),
        pytest.param(
            EIGENSOLVER,
            RETURN,
            "return values + (len(A) > 29), vectors",
            {"matrix": np.eye(32), "problem": "sparse"},
            marks=pytest.mark.thorough,
        ),
        (EIGENSOLVER, RETURN, "assert A[0, 0] != 4; return values, vectors", {"matrix": MATRIX}),
    ],
    ids=["values", "scores", "transform", "input", "refusal", "complex", "pencil", "interval", "sparse", "error"],
)
def test_script_fails_until_the_function_is_fixed(tmp_path, source, correct, broken, options):
    module = tmp_path / 'it\'s `a` "solver".py'
    module.write_text(source.replace(correct, broken))
    kpca_audit.check(f"{module}:solve", **options).write(tmp_path / "out")
    script = tmp_path / "out" / "reproducer-1.py"
    assert "AssertionError" in run_script(script).stderr
    module.write_text(source)
    assert run_script(script).stderr == ""


def test_program_gets_its_request_as_a_file_and_a_shell_line(tmp_path):
    (program := tmp_path / "program.py").write_text(PROGRAM.replace("values.tolist()", "(values + 1).tolist()"))
    kpca_audit.check(command=shlex.join([sys.executable, str(program)]), matrix=MATRIX).write(tmp_path / "out")
    assert len(json.loads((tmp_path / "out" / "reproducer-1-request.json").read_text())["matrix"]) == 1
    assert "program.py < reproducer-1-request.json" in (tmp_path / "out" / "reproducer-1.md").read_text()
    assert "AssertionError" in run_script(tmp_path / "out" / "reproducer-1.py").stderr
    program.write_text(PROGRAM)
    assert run_script(tmp_path / "out" / "reproducer-1.py").stderr == ""


@pytest.mark.parametrize(
    ("implementation", "options", "call"),
    [
        pytest.param("sklearn", {"cases": "offset-rbf/offset=1e8"}, "model = KernelPCA(", marks=pytest.mark.thorough),
        (
            "sklearn.decomposition:KernelPCA",
            {"cases": "offset-rbf/offset=1e8"},
            "from sklearn.decomposition import KernelPCA",
        ),
        ("lobpcg", {"matrix": np.diag(np.arange(30.0)) * 1e200, "components": 2}, "lobpcg(matrix, "),
        ("ix", {"cases": "scaled/scale=3e-7"}, "recorded answer"),
    ],
)
def test_built_in_or_estimator_is_called_through_its_library(tmp_path, implementation, options, call):
    kpca_audit.run(implementation, **options).write(tmp_path)
    assert call in (tmp_path / "reproducer-1.py").read_text()
    assert run_script(tmp_path / "reproducer-1.py").stderr.splitlines()[-1].startswith(("AssertionError", "ValueError"))


def test_message_stays_text_and_obsolete_reproducers_are_removed(tmp_path):
    def solve(problem):
        raise RuntimeError(f'\'\'\' """ ```\nopen({str(tmp_path / "marker")!r}, "w")\r# coding: utf-7')

    kpca_audit.hunt(solve, problem="eigen", problems=1).write(tmp_path)
    assert "AssertionError" in run_script(tmp_path / "reproducer-1.py").stderr
    assert not (tmp_path / "marker").exists()
    kpca_audit.check("numpy", cases="three").write(tmp_path)
    assert not list(tmp_path.glob("reproducer*"))
