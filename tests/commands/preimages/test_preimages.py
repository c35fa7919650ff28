import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize
from sklearn.decomposition import KernelPCA
from sklearn.metrics.pairwise import rbf_kernel
from typer.testing import CliRunner

from kpca_audit.cli.app import build_app
from kpca_audit.commands.preimages import exact_checks
from kpca_audit.commands.preimages.command import preimages
from kpca_cases.errors import InputError
from kpca_cases.families.lessons import generate_circle
from kpca_cases.families.points import generate_gaussian
from kpca_cases.kernels import Kernel
from kpca_implementations.preimages import (
    NoPreimage,
    Subspace,
    apply_learned_inverse,
    fixed_point,
    solve_from_distances,
)

RBF = Kernel("rbf", 0.5)


def test_all_methods_pass_exact_preimage_checks():
    assert [check.verdict for check in exact_checks.run_exact_checks()] == ["pass"] * 5


MUTANTS = {
    "mean left out": lambda subspace, x: (subspace.project(x) - 1 / len(subspace.points)) @ subspace.points,
    "not projected": lambda subspace, x: x,
    "too few neighbours": lambda subspace, x: np.array(
        [solve_from_distances(subspace, w, neighbour_count=2) for w in subspace.project(x)]
    ),
    "never converges": lambda subspace, x: fixed_point(subspace, subspace.project(x)[0], x[0], steps=1),
}


@pytest.mark.parametrize("kernel", exact_checks.ERROR_LIMITS)
@pytest.mark.parametrize("mutant", MUTANTS)
def test_mutant_reconstruction_fails_exact_check(mutant, kernel):
    assert (
        exact_checks.check_exact_preimage("", MUTANTS[mutant], kernel, exact_checks.ERROR_LIMITS[kernel]).verdict
        == "fail"
    )


def test_halved_feature_distances_fail_exact_check(monkeypatch):
    compute_original, kernel = Subspace.compute_squared_distances, Kernel("rbf", 1e-9)
    monkeypatch.setattr(Subspace, "compute_squared_distances", lambda *arguments: compute_original(*arguments) / 2)
    assert (
        exact_checks.check_exact_preimage(
            "", exact_checks.reconstruct_by_distances, kernel, exact_checks.ERROR_LIMITS[kernel]
        ).verdict
        == "fail"
    )


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.integers(2, 5), st.floats(0.2, 2), st.sampled_from([0, 1e5]))
def test_training_point_is_its_own_preimage_at_full_rank(seed, p, gamma, offset):
    points = generate_gaussian(12, p, seed) + offset
    subspace = Subspace(points, Kernel("rbf", gamma), 11)
    weights = subspace.project(points[:1])[0]
    assert fixed_point(subspace, weights, points[0] + 0.1) == pytest.approx(points[0], rel=0, abs=1e-6)
    assert solve_from_distances(subspace, weights, neighbour_count=p + 1) == pytest.approx(points[0], rel=0, abs=1e-5)


def test_feature_distance_equals_value_from_sklearn_scores():
    points, (noisy, z) = generate_circle(), generate_gaussian(2)
    subspace, model = Subspace(points, RBF, 4), KernelPCA(4, kernel="rbf", gamma=0.5).fit(points)
    target, scores = model.transform([noisy, z])
    centred_norm_squared = 1 - 2 * rbf_kernel([z], points, 0.5).mean() + rbf_kernel(points, gamma=0.5).mean()
    distance = subspace.compute_distance(subspace.project(noisy[None])[0], z)
    assert distance**2 == pytest.approx(centred_norm_squared - 2 * scores @ target + target @ target)


def test_fixed_point_equals_numerical_minimiser():
    subspace, start = Subspace(generate_circle(), RBF, 4), np.array([0.9, 0.8])
    weights = subspace.project(start[None])[0]
    minimiser = minimize(lambda z: subspace.compute_distance(weights, z), start, tol=1e-10).x
    assert fixed_point(subspace, weights, start) == pytest.approx(minimiser, abs=1e-5)


def test_each_failure_mode_raises_with_its_reason():
    subspace = Subspace(np.array([[0.0], [1.0], [9.0]]), RBF, 2)
    with pytest.raises(NoPreimage, match="did not converge in 3 steps"):
        fixed_point(subspace, np.array([0.5, 0.5, 0]), np.array([3.0]), steps=3)
    with pytest.raises(NoPreimage, match="denominator"):
        fixed_point(subspace, np.array([1, 1, -1.0]), np.array([9.0]))
    with pytest.raises(NoPreimage, match="not below 2"):
        solve_from_distances(subspace, np.array([1, 1, -1.0]))
    collinear_subspace = Subspace(np.array([[-1, 0], [0, 1e-4], [1, 0]]), RBF, 2)
    with pytest.raises(NoPreimage, match="inconsistent"):
        solve_from_distances(collinear_subspace, np.full(3, 1 / 3))
    with pytest.raises(NoPreimage, match="scikit-learn raised"):
        apply_learned_inverse(subspace, np.array([[np.nan]]))
    with pytest.raises(InputError, match="RBF with γ > 0"):
        Subspace(generate_circle(), Kernel("cosine"), 2)


def test_all_methods_denoise_digits_and_fixed_point_minimises_distance():
    *methods, linear, noisy = preimages().data["methods"]
    assert [record["answered"] for record in methods] == [250] * 3
    assert all(record["mean_squared_error"] < noisy["mean_squared_error"] / 2 for record in methods)
    assert methods[0]["mean_squared_error"] < linear["mean_squared_error"] < noisy["mean_squared_error"]
    assert min(methods, key=lambda record: record["feature_distance"]) is methods[0]


def test_cli_reports_non_convergence_and_excludes_failed_points(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save(tmp_path / "circle.npy", generate_circle())
    arguments = ["preimages", "--data", "circle.npy", "--steps", "2"]
    stdout = " ".join(CliRunner().invoke(build_app(), arguments).stdout.split())
    assert "10 points: the iteration did not converge in 2 steps" in stdout
    record = json.loads((tmp_path / "kpca-report" / "report.json").read_text())["methods"][0]
    assert (record["answered"], record["mean_squared_error"], len(record["failures"])) == (0, None, 10)


@pytest.mark.parametrize(
    "options",
    [
        {"noise": -1},
        {"noise": np.nan},
        {"gamma": 0},
        {"components": 0},
        {"components": 40},
        {"neighbours": 41},
        {"steps": 0},
    ],
)
def test_invalid_argument_raises_input_error(options):
    with pytest.raises(InputError, match=next(iter(options)).replace("gamma", "γ")):
        preimages(generate_circle(), **options)
