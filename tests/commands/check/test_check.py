import json
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
from sklearn.decomposition import PCA, KernelPCA

import kpca_audit
from kpca_cases import protocol
from kpca_cases.recordings import IX_RECORDINGS
from kpca_implementations import textbook

pytestmark = pytest.mark.usefixtures("forked_workers")

CASES = ["three", "triangle", "square"]


def get_verdicts(audit):
    return [result.verdict for result in audit.results]


def test_file_and_module_resolve_from_working_directory(cli, tmp_path):
    (tmp_path / "solver.py").write_text("from kpca_implementations.textbook import solve_kpca as solve")
    assert [cli("check", name, "--cases", "three").returncode for name in ("solver:solve", "solver.py:solve")] == [0, 0]


@pytest.mark.parametrize("estimator", [KernelPCA, KernelPCA(eigen_solver="dense")])
def test_missing_estimator_kernel_is_unsupported(estimator):
    assert get_verdicts(kpca_audit.check(estimator, cases="ordinary")) == ["pass"] * 4 + ["unsupported", "pass"]


def test_estimator_without_kernel_parameter_is_linear():
    assert get_verdicts(kpca_audit.check(PCA, cases=CASES)) == ["pass", "unsupported", "unsupported"]


def test_bare_scores_and_eigh_tuple_are_accepted():
    audit = kpca_audit.check(lambda problem: textbook.solve_kpca(problem).scores, cases="three")
    assert (audit.exit_status, audit.results[0].skipped) == (0, ["eigenvalues", "routes", "new points"])
    assert "Skipped" in audit.headline[-1]
    assert get_verdicts(
        kpca_audit.check(lambda problem: np.linalg.eigh(problem.matrix), problem="eigen", cases="hollow")
    ) == ["pass"]


def test_run_with_only_unsupported_cases_fails():
    def solve_nothing(problem):
        if np.isnan(problem.points).any():
            raise ValueError("NaN")
        raise NotImplementedError

    audit = kpca_audit.check(solve_nothing, cases=["three", "nan-point"])
    assert (audit.exit_status, get_verdicts(audit)) == (1, ["unsupported"] * 3)
    assert ElementTree.fromstring(audit.attachments["junit.xml"])[0].get("failures") == "1"


def test_strict_fails_precision_loss_verdicts():
    statuses = [kpca_audit.check("numpy", cases="offset-three", strict=strict).exit_status for strict in (False, True)]
    assert statuses == [0, 1]


def test_single_precision_is_judged_on_rounded_inputs():
    def solve_in_float32(problem):
        answer = textbook.solve_kpca(problem)
        assert np.array_equal(problem.points, problem.points.astype(np.float32)) or problem.kernel.name != "laplacian"
        return {name: getattr(answer, name).astype(np.float32) for name in ("eigenvalues", "scores", "new_scores")}

    assert set(get_verdicts(kpca_audit.check(solve_in_float32, cases="ordinary", precision="single"))) == {"pass"}
    assert "--precision single" in kpca_audit.check(solve_in_float32, cases="triangle").results[0].cause


def test_truncated_recording_gives_errors(tmp_path):
    (tmp_path / "a.jsonl").write_text(json.dumps({"id": "three", "answer": {"scores": [-4 / 3, -1 / 3, 5 / 3]}}))
    assert get_verdicts(kpca_audit.check(answers=tmp_path / "a.jsonl", cases=CASES)) == ["pass", "error", "error"]


def test_estimator_state_across_transform_calls_fails():
    class StatefulKernelPCA(KernelPCA):
        def transform(self, points):
            scores = super().transform(points)
            self.eigenvectors_ = -self.eigenvectors_
            return scores

    assert get_verdicts(kpca_audit.check(StatefulKernelPCA, cases="triangle")) == ["fail"]


def test_closed_pipe_and_latin1_encoding_preserve_exit_status(tmp_path):
    command = f"PYTHONIOENCODING=latin-1 {sys.executable} -m kpca_audit check numpy --data t.csv"
    (tmp_path / "t.csv").write_text("1,2\n3,4\n5,7\n")
    for redirection in ("| true", "> /dev/null"):
        assert subprocess.call(["bash", "-o", "pipefail", "-c", f"{command} {redirection}"], cwd=tmp_path) == 0
        (tmp_path / "kpca-report/report.json").unlink()


@pytest.mark.parametrize(
    ("kind", "cases"),
    [
        ("kpca", ["ordinary", "tied-rings", "nan-point", "scaled"]),
        pytest.param("kpca", ["ordinary", "ties", "no-answer", "scale"], marks=pytest.mark.thorough),
        ("eigen", ["two", "paired", "nan-entry"]),
    ],
)
def test_exported_vectors_pass_and_perturbed_vector_fails(tmp_path, kind, cases):
    vectors = [json.loads(line) for line in kpca_audit.export(cases=cases, problem=kind).splitlines()]

    def check_vectors():
        lines = (json.dumps({"id": entry["id"], "answer": entry["expected"]}) for entry in vectors)
        (tmp_path / "a.jsonl").write_text("\n".join(lines))
        return kpca_audit.check(answers=tmp_path / "a.jsonl", cases=cases, problem=kind, strict=True)

    assert set(get_verdicts(check_vectors())) == {"pass"}
    vectors[0]["expected"]["eigenvalues"][0] *= 1 + 1e-9
    assert get_verdicts(check_vectors()).count("fail") == 1


def test_recorded_answers_with_their_own_requests_are_judged():
    results = {entry.case: entry.verdict for entry in kpca_audit.check(answers=IX_RECORDINGS).results}
    cases = ("three/linear", "three/scaled-3e-07", "eigen/two-1e-13", "eigen/unsymmetric-12")
    assert [results[case] for case in cases] == ["pass", "fail", "fail", "undecided"]


def test_vector_file_is_rejected_as_answers(tmp_path):
    (tmp_path / "v.jsonl").write_text(kpca_audit.export(cases="three"))
    assert protocol.decode_message((tmp_path / "v.jsonl").read_text().splitlines()[0])["expected"]["eigenvalues"] == [
        14 / 3
    ]
    with pytest.raises(kpca_audit.InputError, match="no 'answer'"):
        kpca_audit.check(answers=tmp_path / "v.jsonl")


@pytest.mark.parametrize("code", ["import kpca_audit", "from kpca_audit.cli.app import build_app; build_app()"])
def test_numerical_libraries_are_imported_lazily(code):
    code += "; import sys; print({'numpy', 'numba', 'sklearn', 'matplotlib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
