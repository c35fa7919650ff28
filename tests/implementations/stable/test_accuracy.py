"""Accuracy of `stable` against the certified reference."""

from collections import Counter

import numpy as np
import pytest

from kpca_cases.errors import Refused, Unsupported
from kpca_cases.families import lessons
from kpca_cases.families.points import generate_hypercube, generate_parabola
from kpca_cases.kernels import Kernel
from kpca_cases.problems import KernelPCAProblem
from kpca_implementations.stable import fit_model, solve_kpca
from kpca_implementations.stable.lanczos import compute_centred_eigenpairs
from kpca_implementations.stable.symmetric import SymmetricMatrix
from tests.implementations.stable.ill_conditioned import compute_verdict, generate_ill_conditioned_problem

PARABOLA = generate_parabola(10)
HYPERCUBE = generate_hypercube(8)


def build_problem(points, kernel, components=2, new_points=None):
    return KernelPCAProblem(points, kernel, components, points[:0] if new_points is None else np.array(new_points))


@pytest.mark.parametrize(
    "problem_count", [100, pytest.param(400, marks=pytest.mark.thorough), pytest.param(10_000, marks=pytest.mark.slow)]
)
def test_ill_conditioned_linear_and_rbf_problems_pass(problem_count):
    verdicts = {
        seed: compute_verdict(generate_ill_conditioned_problem(seed, ["linear", "rbf", "rbf"]))
        for seed in range(problem_count)
    }
    assert {seed: verdict for seed, verdict in verdicts.items() if verdict != "pass"} == {}


@pytest.mark.parametrize("problem_count", [15, pytest.param(300, marks=pytest.mark.slow)])
def test_ill_conditioned_problems_pass_on_lanczos_path(problem_count):
    assert {
        compute_verdict(generate_ill_conditioned_problem(seed, ["rbf"], sizes=(200, 260)))
        for seed in range(problem_count)
    } == {"pass"}


@pytest.mark.parametrize(
    "problem_count", [100, pytest.param(300, marks=pytest.mark.thorough), pytest.param(5000, marks=pytest.mark.slow)]
)
def test_other_kernels_pass_or_are_unsupported(problem_count):
    kernel_names = ["laplacian", "cosine", "polynomial", "sigmoid"]
    verdicts = Counter(
        compute_verdict(generate_ill_conditioned_problem(seed, kernel_names)) for seed in range(problem_count)
    )
    assert set(verdicts) == {"pass", "unsupported"}
    assert verdicts["pass"] > problem_count / 2


@pytest.mark.parametrize(
    "problem",
    [
        build_problem(PARABOLA + 1.7e9, Kernel("linear"), new_points=[[1.7e9, 0]]),
        build_problem(PARABOLA * 1e-158, Kernel("linear")),
        build_problem(PARABOLA, Kernel("rbf", 1e-300), new_points=[[1e150, 0]]),
        build_problem(PARABOLA * 1e160, Kernel("rbf", 1e-320)),
        build_problem(PARABOLA * [1e-150, 0] + [0, 1e300], Kernel("rbf", 1e300), new_points=[[0, 1e300], [0, 0]]),
        build_problem(PARABOLA, Kernel("rbf", 1e-15), 10, new_points=[[1e7, -1e7]]),
        build_problem(PARABOLA, Kernel("rbf", 0)),
        build_problem(PARABOLA, Kernel("rbf", -0.01), new_points=[[20, 20]]),
        build_problem(PARABOLA[:1], Kernel("rbf"), 1, new_points=[[1, 2]]),
        build_problem(100.0 * np.arange(230)[:, None], Kernel("rbf"), 4),
        *(build_problem(lessons.load_iris(), Kernel(name, 0.01)) for name in ("cosine", "polynomial", "laplacian")),
    ],
    ids=str,
)
def test_edge_cases_pass(problem):
    assert compute_verdict(problem) == "pass"


def test_multiple_eigenvalue_has_full_multiplicity():
    """K is a Kronecker power on the cube, so its eigenvalues are (1 + q)^(8 − j)·(1 − q)^j, "8 choose j" times."""
    q = np.exp(-0.5)
    expected = [(1 + q) ** 7 * (1 - q)] * 8 + [(1 + q) ** 6 * (1 - q) ** 2]
    np.testing.assert_allclose(fit_model(HYPERCUBE, Kernel("rbf", 0.5), 9).eigenvalues, expected, rtol=1e-13)


@pytest.mark.parametrize("gap", [0, 1e-15, 1e-13, 1e-11, 1e-8, 1e-5])
@pytest.mark.parametrize("cluster_size", [2, 3, 5])
def test_lanczos_resolves_eigenvalue_clusters(gap, cluster_size):
    n = 401
    noise = np.random.default_rng(cluster_size).standard_normal((n, n - 1))
    vectors = np.linalg.qr(noise - noise.mean(axis=0))[0]
    values = np.concatenate([[2], 1 - gap * np.arange(cluster_size), 0.7 ** np.arange(1, n - 1 - cluster_size)])
    matrix = (vectors * values) @ vectors.T
    spectrum = compute_centred_eigenpairs(SymmetricMatrix(n, lambda rows, columns: matrix[rows, columns]), 7)
    np.testing.assert_allclose(spectrum.values, values[:7], atol=n * 2e-16, rtol=0)


def test_identity_kernel_matrix_avoids_dense_fallback(monkeypatch):
    monkeypatch.delattr(SymmetricMatrix, "to_dense")
    np.testing.assert_allclose(fit_model(100.0 * np.arange(600)[:, None], Kernel("rbf"), 6).eigenvalues, 1, rtol=1e-14)


@pytest.mark.parametrize(
    "problem",
    [
        build_problem(PARABOLA * np.nan, Kernel("rbf")),
        build_problem(PARABOLA, Kernel("rbf", np.inf)),
        build_problem(PARABOLA * 1e160, Kernel("linear")),
        build_problem(PARABOLA, Kernel("linear"), new_points=[[1.0]]),
        build_problem(PARABOLA, Kernel("rbf"), new_points=[[np.inf, 0]]),
        build_problem(PARABOLA - 5, Kernel("polynomial", degree=2.5)),
    ],
    ids=str,
)
def test_invalid_problems_raise_refused(problem):
    with pytest.raises(Refused):
        solve_kpca(problem)


def test_score_is_finite_when_coordinate_difference_overflows():
    points = np.array([[1e308, 0], [1e308, 2]])
    answer = solve_kpca(build_problem(points, Kernel("linear"), 1, new_points=[[-1e308, 4]]))
    assert abs(answer.new_scores.item()) == pytest.approx(3)


def test_kernel_precision_loss_raises_unsupported():
    with pytest.raises(Unsupported, match="precision loss"):
        solve_kpca(build_problem(PARABOLA + 1e7, Kernel("polynomial", degree=2)))
