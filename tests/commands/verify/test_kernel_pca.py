import json

import numpy as np
import pytest
import scipy.io
from sklearn.decomposition import PCA, KernelPCA
from sklearn.pipeline import make_pipeline

import kpca_audit
from kpca_audit import InputError, verify_kernel_pca
from kpca_audit.verification import reference
from kpca_cases import limits

POINTS = np.random.default_rng(0).normal(size=(260, 3)) * [3, 2, 1] / 2
NEW_POINTS = POINTS[:7] * 1.5
MODEL = KernelPCA(4, kernel="rbf", gamma=0.3, random_state=0).fit(POINTS)
SCORES = MODEL.transform(POINTS)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    "estimator",
    [
        *(KernelPCA(3, kernel=name, gamma=0.05, random_state=0) for name in ("rbf", "poly", "sigmoid", "cosine")),
        KernelPCA(),
        PCA(2),
    ],
)
def test_a_fitted_estimator_supplies_its_problem(estimator, dtype):
    points = POINTS.astype(dtype)
    verify_kernel_pca(points, estimator.fit(points), new_points=NEW_POINTS.astype(dtype)).raise_for_failure()
    assert verify_kernel_pca(points * dtype(1.01) + dtype(0.1), estimator).verdict == "fail"


def test_new_points_test_the_transform():
    class UncentredTransform(KernelPCA):
        def transform(self, points):
            return self._get_kernel(points, self.X_fit_) @ self.eigenvectors_ / np.sqrt(self.eigenvalues_)

    model = UncentredTransform(3, kernel="rbf", random_state=0).fit(POINTS)
    assert verify_kernel_pca(POINTS, model).passed
    assert "not centred" in verify_kernel_pca(POINTS, model, new_points=NEW_POINTS).cause


def test_conventions_are_declared_as_for_check():
    answer = {"scores": MODEL.eigenvectors_, "eigenvalues": MODEL.eigenvalues_ / 260}
    assert "--eigenvalues lambda/n --scores unit" in verify_kernel_pca(POINTS, answer, gamma=0.3).cause
    result = verify_kernel_pca(POINTS, answer, gamma=0.3, eigenvalues="lambda/n", scores="unit")
    assert (result.passed, bool(result.error_bounds.max() < 1e-14)) == (True, True)


def test_a_skipped_component_is_named():
    result = verify_kernel_pca(POINTS, SCORES[:, [0, 1, 3]], kernel="rbf", gamma=0.3)
    assert (result.verdict, result.indices.tolist(), "skipped" in result.cause) == ("fail", [0, 1, 3], True)


def test_the_textbook_loss_passes_unless_strict_and_a_breakdown_never():
    def verify_offset(offset, **options):
        return verify_kernel_pca(POINTS[:20] + offset, KernelPCA(2).fit(POINTS[:20] + offset), **options)

    results = verify_offset(1e4), verify_offset(1e4, strict=True), verify_offset(1e9)
    assert [(result.verdict, result.passed) for result in results] == [
        ("imprecise", True),
        ("imprecise", False),
        ("breakdown", False),
    ]


def test_what_cannot_be_proved_is_undecided(monkeypatch):
    """K = I has no gap for a partial proof, and these limits forbid a complete one."""
    monkeypatch.setattr(limits, "MAX_MATRIX_SIZE", 100)
    monkeypatch.setattr(reference, "MAX_POINTS", 100)
    monkeypatch.setattr(reference, "MAX_SMALL_SIZE", 100)
    model = KernelPCA(2, kernel="rbf", gamma=1e5, eigen_solver="arpack", random_state=0).fit(POINTS)
    result = verify_kernel_pca(POINTS, model)
    assert (result.verdict, result.passed, result.error_bounds.tolist()) == ("undecided", False, [np.inf] * 2)
    audit = kpca_audit.check("numpy", data=POINTS, gamma=1e5)
    assert (audit.exit_status, audit.results[0].verdict) == (1, "undecided")


@pytest.mark.parametrize(
    ("solution", "options", "message"),
    [
        (SCORES.T, {}, r"scores.shape=\(4, 260\) for points.shape=\(260, 3\)"),
        (SCORES, {"new_points": NEW_POINTS}, "requires new_scores"),
        (MODEL, {"new_points": NEW_POINTS[:, :2]}, r"\(7, 2\) for points.shape=\(260, 3\)"),
        ({"scores": SCORES, "values": MODEL.eigenvalues_}, {}, "unknown key 'values'"),
        (KernelPCA(2), {}, "not fitted"),
        (KernelPCA(2, kernel=np.dot), {}, "cannot be judged"),
        (make_pipeline(PCA(2)), {}, "not fitted"),
        (SCORES, {"gama": 1}, "unknown option 'gama'"),
    ],
)
def test_invalid_input_names_its_cause(solution, options, message):
    with pytest.raises(InputError, match=message):
        verify_kernel_pca(POINTS, solution, **options)


@pytest.mark.usefixtures("forked_workers")
def test_check_uses_a_partial_reference_beyond_the_limit_of_ball_arithmetic():
    points = np.random.default_rng(0).normal(size=(limits.MAX_POINTS + 1000, 3)) * [3, 2, 1]

    def solve_with_error(problem):
        return PCA(2).fit_transform(problem.points) * (1 + 1e-10)

    audit = kpca_audit.run("sklearn-pca", solve_with_error, data=points, kernel="linear")
    assert [(result.verdict, round(result.digits) >= 14) for result in audit.results] == [
        ("pass", True),
        ("fail", False),
    ]
    with pytest.raises(InputError, match="100,000"):
        kpca_audit.check("numpy", data=np.arange(100_001.0) / 3)


def test_the_command_reads_files_and_sets_the_exit_status(call_cli, tmp_path):
    matrix = np.cov(POINTS.T)
    values, vectors = np.linalg.eigh(matrix)
    scipy.io.mmwrite(tmp_path / "A.mtx", matrix, precision=17)
    np.save(tmp_path / "V.npy", vectors.astype(np.float32))
    np.savetxt(tmp_path / "w.csv", values, header="eigenvalue", comments="")
    arguments = ["verify", "--matrix", "A.mtx", "--values", "w.csv", "--vectors", "V.npy"]
    assert call_cli(*arguments).returncode == 0
    report = json.loads((tmp_path / "kpca-report/report.json").read_text())
    assert (report["passed"], report["precision"], report["indices"]) == (True, "single", [2, 1, 0])
    assert call_cli(*arguments, "--precision", "double").returncode == 1
    assert call_cli(*arguments[:3]).returncode == 2
    np.savez(tmp_path / "fit.npz", X=POINTS, Y=SCORES, Z=NEW_POINTS, T=MODEL.transform(NEW_POINTS))
    arguments = ["verify", "--data", "fit.npz:X", "--vectors", "fit.npz:Y", "--new-points", "fit.npz:Z"]
    assert [call_cli(*arguments, "--new-scores", "fit.npz:T", "--gamma", gamma).returncode for gamma in (0.3, 1)] == [
        0,
        1,
    ]
