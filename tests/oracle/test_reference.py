"""The reference for verdicts, and its cross-check."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from flint import arb, ctx

from kpca_audit.verification.agreement import OracleDisagreementError, cross_check_reference
from kpca_cases.errors import InputError
from kpca_cases.problems import EigenProblem
from kpca_oracle import balls
from kpca_oracle.certify import certify_eigenpairs
from kpca_oracle.points import PointBlock
from kpca_oracle.reference import NoSolutionError, Undecided, compute_reference_spectrum
from kpca_oracle.spectrum import SplitArray, bound_eigenvalue_error
from tests.oracle.problems import build_kpca_problem, generate_extreme_problem

POINTS = np.random.default_rng(0).normal(size=(60, 3))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seeds", [range(400), pytest.param(range(400, 10_000), marks=pytest.mark.slow)])
def test_extreme_problems_agree_with_the_definition(seeds):
    undecided_count = 0
    for problem in map(generate_extreme_problem, seeds):
        try:
            solution = compute_reference_spectrum(problem, cache=False)
        except (NoSolutionError, Undecided) as error:
            undecided_count += isinstance(error, Undecided)
            continue
        cross_check_reference(problem, solution, cache=False)
        assert solution.radius <= problem.size * 2.0**-52 * abs(solution.eigenvalues).max() / 3.8 + 5e-324
        assert (solution.matrix == solution.matrix.T).all()
        np.testing.assert_allclose(solution.eigenvectors.T @ solution.eigenvectors, np.eye(problem.size), atol=1e-14)
    assert undecided_count <= len(seeds) / 50


@pytest.mark.parametrize(("name", "gamma"), [("rbf", 0.3), ("rbf", 300), ("rbf", 1e-12), ("linear", 1), ("sigmoid", 2)])
def test_the_radius_holds_and_is_a_quarter_of_the_unit(name, gamma):
    problem = build_kpca_problem(POINTS, name, 8, gamma=gamma)
    solution = compute_reference_spectrum(problem, cache=False)
    assert solution.radius <= 60 * 2.0**-54 * abs(solution.eigenvalues).max()
    with ctx.workprec(300):
        for value, exact in zip(solution.eigenvalues[:8], certify_eigenpairs(problem).values, strict=False):
            assert abs(exact / arb(4) ** solution.exponent - value) <= solution.radius + abs(np.spacing(value))


def test_wrong_decompositions_get_a_wide_radius_or_none():
    matrix, values, vectors = SplitArray.from_floats(np.diag([1.0, 2, 3])), np.array([1.0, 2, 3]), np.eye(3)
    assert bound_eigenvalue_error(matrix, SplitArray.from_floats(values), SplitArray.from_floats(vectors)) < 1e-100
    assert (
        bound_eigenvalue_error(matrix, SplitArray.from_floats(values + 2.0**-50), SplitArray.from_floats(vectors))
        > 2.0**-50
    )
    with pytest.raises(Undecided):
        bound_eigenvalue_error(
            matrix, SplitArray.from_floats(values[[0, 0, 2]]), SplitArray.from_floats(vectors[:, [0, 0, 2]])
        )


@pytest.mark.parametrize(
    "problem",
    [
        build_kpca_problem([0.1] * 7, "sigmoid", new=[3]),
        build_kpca_problem([0.3], "rbf", new=[1]),
        build_kpca_problem(POINTS, "rbf", gamma=0),
        build_kpca_problem([0, 1, -3], "polynomial", degree=0, coef0=0),
        build_kpca_problem([[1, 3], [2, 6], [7, 21]], "cosine", new=[[0, 0]]),
        build_kpca_problem([0.1, -0.1, 0.1], "polynomial", degree=2, coef0=0),
        build_kpca_problem([0.5, 1.5, 1.5, 1.5, 1.5], "polynomial", degree=2, coef0=-2),
        EigenProblem(np.zeros((3, 3)), 2),
    ],
    ids=str,
)
def test_zero_is_recognised(problem):
    solution = compute_reference_spectrum(problem, cache=False)
    assert (solution.exponent, solution.matrix.any(), solution.eigenvalues.any(), solution.new_rows.any()) == (
        0,
        0,
        0,
        0,
    )


@pytest.mark.parametrize(
    ("problem", "reason"),
    [
        (build_kpca_problem([0, np.nan]), "a point is not finite"),
        (build_kpca_problem([0, 1], new=[np.inf]), "a new point"),
        (build_kpca_problem([0, 1], "rbf", gamma=np.inf), "gamma"),
        (build_kpca_problem([0, 1], new=[[1, 2]]), "width"),
        (build_kpca_problem([0, 1e155]), "beyond"),
        (build_kpca_problem([0, 1], "rbf", gamma=-1e300), "beyond"),
        (build_kpca_problem([1e-200, -1e-200], "polynomial", degree=0.5, coef0=0), "negative"),
        (build_kpca_problem([1, 2], "polynomial", new=[-1], degree=-1), "is 0"),
        (EigenProblem(np.full((2, 2), 1e308), 1), "beyond"),
    ],
)
def test_problems_without_a_solution_raise_no_answer(problem, reason):
    with pytest.raises(NoSolutionError, match=reason):
        compute_reference_spectrum(problem)


def test_new_scores_beyond_binary64_are_undecided():
    with pytest.raises(Undecided, match="new point overflow"):
        compute_reference_spectrum(build_kpca_problem([[0, 0], [1, 1]], new=[[1.7e308, 1.7e308]]))


def test_new_lengths_are_feature_space_norms():
    solution = compute_reference_spectrum(
        build_kpca_problem(np.array([0, 1, 5]) + 1e9, new=[1e9 + 2, 1e9 + 9], gamma=np.nan)
    )
    assert np.ldexp(solution.new_lengths, solution.exponent).tolist() == pytest.approx([0, 7], abs=1e-15)
    assert np.isnan(compute_reference_spectrum(build_kpca_problem([0, 1], "sigmoid", new=[2])).new_lengths).all()


@pytest.mark.parametrize("field", ["eigenvalues", "matrix", "new_rows"])
def test_a_disagreement_raises(field):
    problem = build_kpca_problem(POINTS[:5], "rbf", new=POINTS[5:7])
    solution = compute_reference_spectrum(problem)
    cross_check_reference(problem, solution)
    with pytest.raises(OracleDisagreementError, match=field):
        cross_check_reference(problem, replace(solution, **{field: getattr(solution, field) * (1 + 3e-15)}))


@pytest.mark.parametrize("width", [2, 40])
@pytest.mark.parametrize("spread", [1, 30, 500])
def test_products_and_distances_are_exact(width, spread):
    rng = np.random.default_rng(spread)
    x, y = np.ldexp(rng.normal(size=(2, 3, width)), rng.integers(-spread, spread, (2, 3, width)))
    a, b = (np.frompyfunc(Fraction, 1, 1)(points) for points in (x, y))
    for actual, expected in [
        (PointBlock(x).compute_dot_products(PointBlock(y)), a @ b.T),
        (PointBlock(x).compute_manhattan_distances(PointBlock(y)), abs(a[:, None] - b).sum(axis=2)),
        (
            PointBlock(x).compute_squared_distances(PointBlock(y), factor=0.1),
            ((a[:, None] - b) ** 2).sum(axis=2) * Fraction(0.1),
        ),
    ]:
        assert [int(m) * Fraction(2) ** int(e) for m, e in map(arb.man_exp, actual.entries())] == list(expected.flat)


def test_flint_converts_as_the_proofs_assume():
    with ctx.workprec(200):
        assert [float(1 + balls.compute_power_of_two(-53) * fraction) for fraction in (0.99, 1.01)] == [1, 1 + 2.0**-52]
    with ctx.workprec(10):
        assert balls.convert_to_balls(np.array([[0.1]]))[0, 0] == 0.1


@pytest.mark.parametrize("dtype", [np.float32, np.int32, ">f8"])
def test_narrower_dtypes_are_converted_exactly(dtype):
    points = (np.random.default_rng(0).normal(size=(5, 40)) * 1000).astype(dtype)
    for name, array, problem in [
        ("points", points, build_kpca_problem(points, k=2)),
        ("matrix", np.maximum(points[:, :5], points[:, :5].T), EigenProblem(np.eye(5), 2)),
    ]:
        actual, expected = (replace(problem, **{name: values}) for values in (array, array.astype(float)))
        assert all(map(arb.overlaps, certify_eigenpairs(actual).values, certify_eigenpairs(expected).values))
        assert np.array_equal(
            compute_reference_spectrum(actual, cache=False).eigenvalues,
            compute_reference_spectrum(expected, cache=False).eigenvalues,
        )


@pytest.mark.parametrize("function", [certify_eigenpairs, compute_reference_spectrum])
@pytest.mark.parametrize("entry", [1 + 1j, 2**60 + 1])
def test_input_that_binary64_cannot_represent_is_refused(function, entry):
    with pytest.raises(InputError, match="dtype="):
        function(EigenProblem(np.array([[entry]]), 1))
