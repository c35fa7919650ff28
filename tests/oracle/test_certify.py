"""Certified balls contain the exact values: closed forms, and mpmath's eigsy at a far higher precision."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
from flint import arb, ctx
from mpmath import mp

from kpca_cases.errors import InputError
from kpca_cases.problems import EigenProblem
from kpca_implementations import mpmath_solver
from kpca_oracle import enclosure
from kpca_oracle.certify import certify_eigenpairs
from kpca_oracle.errors import NoSolutionError, Undecided
from tests.oracle.problems import build_kpca_problem, generate_extreme_problem

POINTS = np.random.default_rng(1).normal(size=(13, 3))
ANGLES = np.arange(12) * np.pi / 6


@pytest.fixture(autouse=True)
def use_high_precision():
    with ctx.workprec(2000), mp.workprec(900):
        yield


@pytest.fixture(params=["balls", "limbs"])
def arithmetic(request, monkeypatch):
    monkeypatch.setattr(enclosure, "MIN_LIMB_SIZE", 2 if request.param == "limbs" else math.inf)


def decompose_by_definition(matrix):
    private = np.frompyfunc(lambda number: mpmath_solver.mp.make_mpf(number._mpf_), 1, 1)(matrix)
    return [mpmath_solver.convert_to_global_context(array) for array in mpmath_solver.decompose_matrix(private)]


def assert_encloses(certified, expected, digits=30):
    norm = max(abs(value).upper() for value in expected)
    for ball, value in zip(certified.values, expected, strict=False):
        assert ball.overlaps(value)
        assert ball.rad() <= norm / 10**digits
    assert all(cluster.angle <= arb(10) ** -digits for cluster in certified.clusters)


@pytest.mark.parametrize("digits", [1, 30, 400])
@pytest.mark.parametrize("k", [1, 3, 21])
def test_tridiagonal_eigenvalues_match_the_closed_form(k, digits):
    matrix = 2 * np.eye(21) - np.eye(21, k=1) - np.eye(21, k=-1)
    expected = [2 + 2 * (arb.pi() * j / 22).cos() for j in range(1, 22)]
    assert_encloses(certify_eigenpairs(EigenProblem(matrix, k), digits), expected, digits)


@pytest.mark.usefixtures("arithmetic")
@pytest.mark.parametrize("name", ["rbf", "laplacian"])
@pytest.mark.parametrize(("k", "cluster_stops"), [(2, [5]), (6, [5, 15]), (32, [5, 15, 25, 30, 31, 32])])
def test_hypercube_has_binomial_multiplicities(name, k, cluster_stops):
    certified, q = (
        certify_eigenpairs(build_kpca_problem(list(itertools.product([0, 1], repeat=5)), name, k, gamma=0.75)),
        arb(-0.75).exp(),
    )
    expected = [(1 + q) ** (5 - j) * (1 - q) ** j for j in range(1, 6) for _ in range(math.comb(5, j))]
    assert_encloses(certified, [*expected, arb(0)])
    assert [cluster.stop for cluster in certified.clusters] == cluster_stops
    assert len(certified.vectors) == cluster_stops[-1]


def test_square_has_a_double_eigenvalue_and_a_rounded_polygon_does_not():
    square, q = (
        certify_eigenpairs(build_kpca_problem([[1, 0], [0, 1], [-1, 0], [0, -1]], "rbf", gamma=0.5)),
        arb(-1).exp(),
    )
    assert_encloses(square, [1 - q * q, 1 - q * q, (1 - q) ** 2, arb(0)])
    assert square.clusters[0].stop == 2
    polygon = certify_eigenpairs(build_kpca_problem(np.c_[np.cos(ANGLES), np.sin(ANGLES)], "rbf", 2, gamma=0.5))
    assert 0 < polygon.values[0] - polygon.values[1] < 1e-14


def test_a_deeply_saturated_sigmoid_keeps_its_digits():
    expected = sum(sign / (arb(2 * t + 2).exp() + 1) for sign, t in [(-1, 10**8), (2, 10_001 * 10**4), (-1, 10_001**2)])
    certified = certify_eigenpairs(build_kpca_problem([10_000, 10_001], "sigmoid"))
    assert_encloses(certified, [arb(0), expected])


def test_large_unresolved_clusters_are_proved_without_their_vectors():
    points = np.arange(150.0)
    identity = certify_eigenpairs(build_kpca_problem(points, "rbf", 2, gamma=1e4))
    assert_encloses(identity, [arb(1)] * 149)
    assert (len(identity.values), len(identity.vectors)) == (149, 2)
    assert all(sum(vector).contains(0) for vector in identity.vectors)
    assert_encloses(
        certify_eigenpairs(build_kpca_problem(points, "linear", 3)),
        [arb(150 * (150**2 - 1) // 12) + 0.5, *[arb(0)] * 149],
    )


def test_few_digits_of_a_graded_cluster_are_certified():
    certified = certify_eigenpairs(EigenProblem(np.diag(-(0.5 ** np.arange(0, 300, 2))), 1), 3)
    assert certified.values[0].contains(-(0.5**298))


PROBLEMS = {
    **{
        name: build_kpca_problem(POINTS, name, 4, gamma=0.3)
        for name in ("linear", "rbf", "laplacian", "sigmoid", "cosine")
    },
    "indefinite": build_kpca_problem(POINTS, "polynomial", coef0=-1),
    "fractional": build_kpca_problem(abs(POINTS), "polynomial", 5, degree=2.5),
    "negative degree": build_kpca_problem(abs(POINTS), "polynomial", 2, degree=-1),
    "decaying": build_kpca_problem(POINTS[:, :1], "rbf", gamma=1e-3),
    "tiny gamma": build_kpca_problem(POINTS, "rbf", 6, gamma=1e-12),
    "near identity": build_kpca_problem(POINTS, "rbf", 5, gamma=60),
    "negative gamma": build_kpca_problem(POINTS, "rbf", 3, gamma=-2),
    "duplicates": build_kpca_problem(np.r_[POINTS[:6], POINTS[:6]], "rbf", 8, gamma=500),
    "offset": build_kpca_problem(POINTS + 1e12, "polynomial", 4, degree=2),
    "saturated": build_kpca_problem(POINTS + 4, "sigmoid", 3),
    "huge": build_kpca_problem(POINTS * 1e150, "linear", 4),
    "wide": build_kpca_problem(np.random.default_rng(2).normal(size=(6, 40)) + 3, "rbf", 3, gamma=0.01),
    "wide laplacian": build_kpca_problem(np.random.default_rng(2).normal(size=(6, 40)), "laplacian", 3, gamma=0.01),
    "several tiles": build_kpca_problem(np.random.default_rng(3).normal(size=(27, 2)), "rbf", 3),
    "small inner gaps": generate_extreme_problem(360),
    "noisy block": generate_extreme_problem(687),
}


@pytest.mark.usefixtures("arithmetic")
@pytest.mark.parametrize("name", PROBLEMS)
def test_agrees_with_eigsy(name, monkeypatch):
    monkeypatch.setattr(mpmath_solver, "WORKING_BITS", 700)
    problem = replace(PROBLEMS[name], new_points=PROBLEMS[name].points[:2] * 1.01)
    certified, points, kernel = certify_eigenpairs(problem), problem.points, problem.kernel
    values, vectors = decompose_by_definition(mpmath_solver.compute_centred_rows(kernel, points, points))
    rows, error_bound = (
        mpmath_solver.compute_centred_rows(kernel, points, problem.new_points),
        abs(values).max() / mp.mpf(2) ** 600,
    )
    assert_encloses(certified, [arb(arb(value), arb(error_bound)) for value in values])
    for cluster in certified.clusters:
        basis = np.array([[mp.mpf(x.mid()) for x in v] for v in certified.vectors[cluster.start : cluster.stop]])
        leakage = basis @ np.delete(vectors, slice(cluster.start, cluster.stop), axis=1)
        assert arb(mp.norm(leakage.ravel().tolist())) <= cluster.angle * 1.001
        if cluster.stop - cluster.start == 1 and certified.values[j := cluster.start] > 0:
            vector, root = vectors[:, j] * mp.sign(basis[0] @ vectors[:, j]), mp.sqrt(values[j])
            expected = [*vector * root, *rows @ vector / root]
            assert all(
                x.contains(arb(y)) for x, y in zip(certified.scores[j] + certified.new_scores[j], expected, strict=True)
            )


@pytest.mark.usefixtures("arithmetic")
@pytest.mark.parametrize("seeds", [[*range(150), 1599, 2923], pytest.param(range(150, 6000), marks=pytest.mark.slow)])
def test_extreme_problems_agree_with_eigsy(seeds):
    compared_count = 0
    for problem in map(generate_extreme_problem, seeds):
        try:
            certified = certify_eigenpairs(problem)
        except NoSolutionError:
            continue
        except Undecided as error:
            if "far smaller than any binary64" in str(error) or "exceeds the limit" in str(error):
                continue
            raise
        if isinstance(problem, EigenProblem):
            matrix = mpmath_solver.compute_symmetric_part(problem.matrix)
        elif max(abs(value).upper() for value in certified.values) < arb(2) ** -2200:
            continue
        else:
            matrix = mpmath_solver.compute_centred_rows(problem.kernel, problem.points, problem.points)
        values = decompose_by_definition(matrix)[0]
        assert_encloses(certified, [arb(arb(value), arb(abs(values).max() / 2**170)) for value in values])
        compared_count += 1
    assert compared_count > len(seeds) / 2


@pytest.mark.parametrize(
    ("n", "k", "digits"),
    [(20_001, 1, 30), (6001, 21, 30), (6001, 1, 51), (2000, 2000, 30), (3000, 1, 5000), (3, 1, 10_001)],
)
def test_input_beyond_the_limits_is_refused(n, k, digits):
    with pytest.raises(InputError, match=r"subsample|digits must be"):
        certify_eigenpairs(build_kpca_problem(np.arange(n), "rbf", k), digits)
