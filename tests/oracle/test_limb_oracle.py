"""The oracle in limbs, with Lanczos and without stored tiles, against FLINT's balls and a complete decomposition."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
from flint import arb, arb_mat, ctx

from kpca_cases.kernels import KERNELS
from kpca_cases.problems import EigenProblem
from kpca_oracle import balls, certify, enclosure, solver, symmetric_limbs, verifier
from kpca_oracle.errors import ProofError, Undecided
from kpca_oracle.symmetric_limbs import SymmetricLimbMatrix
from tests.oracle.exact import generate_kernel_problem, rotate_spectrum
from tests.oracle.problems import build_kpca_problem

N = 130
POINTS = np.random.default_rng(0).normal(size=(N + 3, 3))
ANGLES = np.arange(N // 2) * 4 * np.pi / N
RING = np.c_[np.cos(ANGLES), np.sin(ANGLES)]


@pytest.fixture(autouse=True)
def lower_size_thresholds(monkeypatch):
    monkeypatch.setattr(certify, "MIN_LANCZOS_SIZE", 120)
    monkeypatch.setattr(symmetric_limbs, "MAX_TILE_SIZE", 50)
    with ctx.workprec(500):
        yield


def build_problem(name, points=POINTS, **parameters):
    return build_kpca_problem(points[:-3], name, 4, points[-3:], **parameters)


def build_matrix_problem(spectrum, count=4):
    return EigenProblem(rotate_spectrum(np.random.default_rng(0), spectrum), count)


def certify_with_witnesses(problem):
    """Also return the types of the matrix and of the witness, in the attempt that succeeded."""
    types = []

    def verify_candidate(matrix, candidate, resolution):
        types[:] = type(matrix), type(candidate.witness)
        return verifier.verify_candidate(matrix, candidate, resolution)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(certify, "verify_candidate", verify_candidate)
        return certify.certify_eigenpairs(problem), *types


def assert_agrees_with_balls(actual, problem):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(enclosure, "MIN_LIMB_SIZE", math.inf)
        patch.setattr(certify, "MIN_LANCZOS_SIZE", math.inf)
        expected = certify.certify_eigenpairs(problem, 45)
    norm = max(map(abs, expected.values)).upper()
    for value, expected_value in zip(actual.values, expected.values, strict=False):
        assert value.overlaps(expected_value)
        assert value.rad() < norm * 1e-29
    for cluster in actual.clusters:
        assert cluster.angle <= 1e-30
        if cluster.stop - (j := cluster.start) == 1:
            columns = [result.vectors[j] + result.new_scores[j] for result in (actual, expected)]
            assert any(all(x.overlaps(sign * y) for x, y in zip(*columns, strict=True)) for sign in (1, -1))


PROBLEMS_WITH_A_GAP = {
    **{name: build_problem(name, gamma=0.3) for name in ("rbf", "laplacian", "sigmoid", "polynomial")},
    "cosine": replace(build_problem("cosine", POINTS * 10.0 ** np.linspace(-300, 300, N + 3)[:, None]), components=2),
    "linear with an offset": replace(build_problem("linear", POINTS + 1e6), components=3),
    "fractional degree": build_problem("polynomial", abs(POINTS), degree=2.5),
    "far from the origin": build_problem("rbf", POINTS + 1e12, gamma=0.3),
    "small gamma": replace(build_problem("rbf", gamma=1e-14), components=3),
    "wide": build_problem("rbf", POINTS @ np.random.default_rng(1).normal(size=(3, 400)), gamma=1e-4),
    "wide cosine": replace(
        build_problem("cosine", POINTS @ np.random.default_rng(1).normal(size=(3, 40))), components=2
    ),
    "far new point": build_problem("polynomial", np.r_[POINTS[:-1], POINTS[-1:] * 1e9]),
    "near ties": build_kpca_problem(np.r_[RING, 2 * RING], "rbf", 4, gamma=0.5),
    "precomputed": build_kpca_problem(
        np.exp(POINTS[:N] @ POINTS[:N].T / 9), "precomputed", 4, np.exp(POINTS[N:] @ POINTS[:N].T / 9)
    ),
    "indefinite matrix": build_matrix_problem((-0.7) ** np.arange(N) * 1e-200),
    "negative matrix": build_matrix_problem(0.6 ** np.arange(N) - 2),
}


@pytest.mark.parametrize("name", PROBLEMS_WITH_A_GAP)
def test_lanczos_in_limbs_agrees_with_balls(name):
    certified, *types = certify_with_witnesses(PROBLEMS_WITH_A_GAP[name])
    assert types == [SymmetricLimbMatrix, verifier.GapWitness]
    assert_agrees_with_balls(certified, PROBLEMS_WITH_A_GAP[name])


@pytest.mark.parametrize(
    "problem",
    [build_problem("linear"), build_problem("rbf", gamma=1e3), build_matrix_problem(np.linspace(0, 1, N))],
    ids=["null space", "near identity", "uniform"],
)
def test_spectra_without_a_gap_agree_with_balls(problem):
    assert_agrees_with_balls(certify.certify_eigenpairs(problem), problem)


@pytest.mark.parametrize(
    "problem",
    [
        PROBLEMS_WITH_A_GAP["rbf"],
        replace(build_problem("sigmoid", gamma=1e-25, coef0=0), components=3),
        build_problem("polynomial", np.exp(4 * POINTS), degree=0.5),
    ],
    ids=["rbf", "small argument", "wide range"],
)
def test_recomputed_tiles_in_threads_agree_with_balls(problem, monkeypatch):
    monkeypatch.setattr(symmetric_limbs, "MAX_STORED_BYTES", 0)
    monkeypatch.setattr(symmetric_limbs, "MIN_PARALLEL_SIZE", 0)
    certified, matrix_type, _ = certify_with_witnesses(problem)
    assert matrix_type is SymmetricLimbMatrix
    assert_agrees_with_balls(certified, problem)


def test_lanczos_finds_more_copies_than_its_first_block_has_columns(monkeypatch):
    monkeypatch.setattr(certify, "MIN_KRYLOV_WIDTH", 200)
    problem = build_kpca_problem(list(itertools.product([0, 1], repeat=8)), "rbf", 1, gamma=0.75)
    (certified, _, witness_type), q = certify_with_witnesses(problem), arb(-0.75).exp()
    assert (witness_type, len(certified.values)) == (verifier.GapWitness, 8)
    assert all(value.contains((1 + q) ** 7 * (1 - q)) for value in certified.values)


def test_a_count_that_fails_leads_to_a_complete_decomposition(monkeypatch):
    monkeypatch.setattr(verifier.TailBound, "proves_count", lambda *_: False)
    monkeypatch.setattr(verifier, "prove_count_by_cholesky", lambda *_: False)
    certified, _, witness_type = certify_with_witnesses(EigenProblem(np.diag(0.5 ** np.arange(N)), 2))
    assert witness_type is verifier.InertiaWitness
    assert all(map(arb.contains, certified.values, [1, 0.5]))


def test_a_gap_witness_cannot_hide_a_skipped_pair():
    with ctx.workprec(128):
        matrix = enclosure.enclose_symmetric_part(build_matrix_problem(0.7 ** np.arange(N)), 108).matrix
        candidate = solver.compute_candidate(matrix, 4, solver.SolverTolerances(arb(1e-36), arb(1e-31), N, 96))
        assert len(verifier.verify_candidate(matrix, candidate, arb(1e-30)).values) == 4
        witness, columns = candidate.witness, balls.split_columns(candidate.vectors)
        skipping = replace(candidate, values=candidate.values[1:], vectors=balls.stack_columns(N, columns[1:]))
        for changes in (
            {},
            {"factor": witness.factor[:, 1:]},
            {"factor": witness.factor[:, :3], "basis": witness.basis[:, 8:]},
            {"shift": 1e3},
        ):
            with pytest.raises(ProofError):
                verifier.verify_candidate(matrix, replace(skipping, witness=replace(witness, **changes)), arb(1e-30))


def test_a_large_matrix_without_a_gap_is_undecided(monkeypatch):
    monkeypatch.setattr(solver, "MAX_POINTS", N - 1)
    assert certify.certify_eigenpairs(PROBLEMS_WITH_A_GAP["rbf"]).values[0] > 0
    with pytest.raises(Undecided, match="request fewer components"):
        certify.certify_eigenpairs(build_problem("linear"))


@np.errstate(all="ignore")
@pytest.mark.parametrize("seed_count", [9, pytest.param(300, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", [name for name in KERNELS if name != "precomputed"])
def test_limb_enclosures_overlap_narrower_balls(name, seed_count, monkeypatch):
    """The products, the rounded matrix and the new rows, on ill-conditioned points."""
    monkeypatch.setattr(symmetric_limbs, "MAX_TILE_SIZE", 4)
    limb_count = 0
    for seed in range(seed_count):
        problem, identity = generate_kernel_problem(seed, 7, name), arb_mat(7, 7) + 1
        monkeypatch.setattr(enclosure, "MIN_LIMB_SIZE", 2)
        actual = enclosure.enclose_centred_kernel(problem, 108)
        if not isinstance(actual.matrix, SymmetricLimbMatrix):
            continue
        limb_count += 1
        expected = enclosure.enclose_centred_kernel(problem, 600)
        exact = expected.matrix.multiply_vectors(identity)
        assert actual.matrix.multiply_vectors(identity).overlaps(exact), seed
        assert actual.matrix.probe_product.overlaps(expected.matrix.probe_product), seed
        assert actual.new_rows.multiply_vectors(identity).overlaps(expected.new_rows.multiply_vectors(identity)), seed
        assert all(map(arb.overlaps, actual.new_rows.squared_norms, expected.new_rows.squared_norms)), seed
        rounded = actual.matrix.round_to_floats(
            exponent := balls.get_exponent(balls.bound_norm_above(actual.matrix.probe_product))
        )
        error = balls.bound_norm_above(balls.convert_to_balls(rounded.matrix) - exact * arb(2) ** -exponent)
        assert error <= rounded.error < 2.0**-52 * np.linalg.norm(rounded.matrix), seed
    assert limb_count > seed_count / 3
