"""The precomputed kernel in each command and each method of proof."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import KernelPCA
from sklearn.metrics.pairwise import rbf_kernel, sigmoid_kernel

import kpca_audit
from kpca_audit.verification.kernel_pca import KernelPCAReference
from kpca_cases.conventions import Conventions
from kpca_cases.errors import InputError
from kpca_cases.kernels import Kernel
from kpca_cases.problems import Answer, KernelPCAProblem
from kpca_cases.skew import measure_skew_part
from kpca_cases.suite import load_cases
from tests.mutants.kpca.precomputed import CORRECT_VARIANTS, INCORRECT_VARIANTS

pytestmark = pytest.mark.usefixtures("forked_workers")

BROWNIAN = np.minimum.outer(np.arange(1.0, 7), np.arange(1.0, 7))
NEW_ROWS = np.minimum.outer([0.5, 2.5], np.arange(1.0, 7))


@pytest.mark.parametrize("has_names", [False, True])
def test_oracle_reads_every_column_and_certifies_known_eigenvalues(tmp_path, has_names):
    names, order = np.array([*"abcdef"]), slice(None, None, -1 if has_names else 1)
    pd.DataFrame(BROWNIAN.astype(int), names, names).to_csv(tmp_path / "k.csv", header=has_names, index=has_names)
    pd.DataFrame(NEW_ROWS[:, order], None, names[order]).to_csv(tmp_path / "z.csv", header=has_names, index=has_names)
    result = kpca_audit.oracle(tmp_path / "k.csv", kernel="precomputed", components=2, new_points=tmp_path / "z.csv")
    assert np.asarray(result.eigenvalues) == pytest.approx([3.732050807569, 1], abs=1e-12)
    expected = KernelPCA(2, kernel="precomputed").fit(BROWNIAN).transform(NEW_ROWS)
    np.testing.assert_allclose(np.abs(np.asarray(result.new_scores)), np.abs(expected), atol=1e-13)


@pytest.mark.parametrize("size", [8, 300])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_verify_passes_an_estimator_and_fails_uncentred_rows(size, dtype):
    points = np.random.default_rng(0).normal(size=(size + 4, 3)).astype(dtype)
    matrix, rows = rbf_kernel(points[4:]), rbf_kernel(points[:4], points[4:])
    model = KernelPCA(3, kernel="precomputed", random_state=0).fit(matrix)
    assert kpca_audit.verify_kernel_pca(matrix, model, new_points=rows).verdict == "pass"
    scores, new_scores = model.transform(matrix), rows @ (model.eigenvectors_ / np.sqrt(model.eigenvalues_))
    result = kpca_audit.verify_kernel_pca(matrix, scores, kernel="precomputed", new_points=rows, new_scores=new_scores)
    assert not result.passed


@pytest.mark.parametrize("offset", [0, 1e6])
@pytest.mark.parametrize("asymmetry", [0, 1e-9])
def test_binary64_bounds_contain_the_ball_reference(monkeypatch, offset, asymmetry):
    monkeypatch.setattr("kpca_oracle.kernel_operator.TILE_SIZE", 16)
    rng = np.random.default_rng(1)
    points = rng.normal(size=(60, 3))
    rows = sigmoid_kernel(points, points[:40]) + offset + asymmetry * rng.normal(size=(60, 40))
    problem = KernelPCAProblem(rows[:40], Kernel("precomputed"), 3, rows[40:])
    actual = KernelPCAReference.compute(problem, hint=(Answer(), Conventions()))
    expected = KernelPCAReference.compute(problem, cache=False, use_balls=True)
    assert type(actual.operator) is not type(expected.operator)
    scale = 4.0**expected.exponent
    assert (abs(actual.eigenvalues - scale * expected.eigenvalues) <= actual.radii + scale * expected.radii).all()
    errors = np.linalg.norm(actual.new_rows - scale * expected.new_rows, axis=1)
    assert (errors <= actual.new_row_errors + scale * expected.new_row_errors).all()
    assert actual.radii.max() < 1e-12


@pytest.mark.parametrize("scale", [1e-200, 1, 1e200])
def test_skew_norm_matches_its_definition(scale):
    matrix = np.random.default_rng(0).normal(size=(300, 300))
    assert measure_skew_part(matrix * scale) == (
        pytest.approx(np.linalg.norm(matrix - matrix.T) / 2 * scale, abs=0, rel=1e-12),
        False,
    )
    assert measure_skew_part((matrix + matrix.T) * scale) == (0, True)


@pytest.mark.parametrize("matrix", [np.tril, np.triu])
def test_either_triangle_of_a_nearly_symmetric_matrix_passes(matrix):
    noisy = BROWNIAN + 1e-9 * np.random.default_rng(0).normal(size=(6, 6))
    mirrored = matrix(noisy) + matrix(noisy).T - np.diag(noisy.diagonal())
    scores = KernelPCA(2, kernel="precomputed").fit_transform(mirrored)
    assert kpca_audit.verify_kernel_pca(noisy, scores, kernel="precomputed").verdict == "pass"
    assert not kpca_audit.verify_kernel_pca(noisy, scores * (1 + 1e-6), kernel="precomputed").passed


@pytest.mark.parametrize(
    ("matrix", "options", "message"),
    [
        (BROWNIAN[:, :5], {}, "square"),
        (np.triu(BROWNIAN), {}, "not symmetric"),
        (BROWNIAN, {"gamma": 1}, "no gamma"),
        (BROWNIAN, {"new_points": NEW_ROWS[:, :5]}, "columns"),
    ],
)
def test_invalid_input_is_refused(matrix, options, message):
    with pytest.raises(InputError, match=message):
        kpca_audit.verify_kernel_pca(matrix, np.ones((6, 1)), kernel="precomputed", **options)
    with pytest.raises(InputError, match=message):
        kpca_audit.oracle(matrix, kernel="precomputed", **options)


@pytest.mark.parametrize("command", ["sweep", "compare"])
def test_commands_that_need_points_refuse_it(command):
    with pytest.raises(InputError, match="precomputed"):
        getattr(kpca_audit, command)(np.random.default_rng(0).normal(size=(40, 3)), kernel="precomputed")


def test_shared_cases_are_opt_in():
    assert not any(case.problem.kernel.is_precomputed for case in load_cases(["no-answer", "new-points"]))
    vectors = [*map(json.loads, kpca_audit.export(kernel="precomputed", cases="precomputed/brownian").splitlines())]
    assert {vector["request"]["kernel"]["name"] for vector in vectors} == {"precomputed"}
    assert vectors[2]["expected"]["eigenvalues"] == pytest.approx([2 + 3**0.5, 1])


def test_estimator_instance_selects_the_kernel_for_data():
    (result,) = kpca_audit.check(KernelPCA(2, kernel="precomputed"), data=BROWNIAN).results
    assert result.verdict == "pass"
    assert "precomputed" in result.replay


def list_failures(mutant):
    def solve_problem(problem):
        return mutant(problem)

    return [result for result in kpca_audit.check(solve_problem, kernel="precomputed").results if result.fails()]


@pytest.mark.parametrize("mutant", CORRECT_VARIANTS, ids=lambda mutant: mutant.name)
def test_correct_variant_passes(mutant):
    assert list_failures(mutant) == []


@pytest.mark.parametrize(
    "mutant",
    [*INCORRECT_VARIANTS[:6], *(pytest.param(mutant, marks=pytest.mark.thorough) for mutant in INCORRECT_VARIANTS[6:])],
    ids=lambda mutant: mutant.name,
)
def test_mutant_fails_with_a_valid_cause(mutant):
    failures = list_failures(mutant)
    assert failures
    causes = {result.cause for result in failures if result.cause}
    assert all(map(mutant.allows_cause, causes)), causes
    assert not mutant.required_cause or any(re.search(mutant.required_cause, cause) for cause in causes)


def test_hunt_shrinks_a_failure_and_passes_the_definition():
    assert kpca_audit.hunt("mpmath", kernel="precomputed", problems=15).exit_status == 0
    report = kpca_audit.hunt(lambda problem: INCORRECT_VARIANTS[0](problem), kernel="precomputed", problems=5)
    assert report.exit_status == 1
    assert 'name = "precomputed"' in next(iter(report.attachments.values()))
