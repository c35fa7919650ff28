"""The verifier refuses a wrong candidate, or returns bounds that still contain the exact values."""

from dataclasses import replace

import numpy as np
import pytest
from flint import arb, arb_mat, ctx

from kpca_cases.problems import EigenProblem
from kpca_oracle import balls, certify
from kpca_oracle.errors import ProofError, Undecided
from kpca_oracle.solver import SolverTolerances, compute_candidate
from kpca_oracle.symmetric import SymmetricBallMatrix
from kpca_oracle.verifier import verify_candidate

N = 30
MATRIX = np.eye(N, k=1) + np.eye(N, k=-1)


@pytest.fixture
def correct_candidate():
    with ctx.workprec(128):
        yield compute_candidate(SymmetricBallMatrix.from_floats(MATRIX), 4, SolverTolerances(arb(1e-36), arb(1e-31), N))


def verify_on_matrix(candidate, matrix=MATRIX):
    return verify_candidate(SymmetricBallMatrix.from_floats(matrix), candidate, arb(1e-30))


def select_pairs(candidate, indices):
    columns = balls.split_columns(candidate.vectors)
    vectors = balls.stack_columns(N, [columns[i] for i in indices])
    return replace(candidate, values=[candidate.values[i] for i in indices], vectors=vectors)


def contains_exact_eigenvalues(certificate):
    with ctx.workprec(400):
        return all(ball.contains(2 * (arb.pi() * (j + 1) / (N + 1)).cos()) for j, ball in enumerate(certificate.values))


def test_a_correct_candidate_passes(correct_candidate):
    assert contains_exact_eigenvalues(verify_on_matrix(correct_candidate))
    assert verify_on_matrix(correct_candidate).values[3].rad() < 1e-33


@pytest.mark.parametrize("indices", [[1, 2, 3], [0, 1, 3], [0, 0, 2, 3], [1, 0, 2, 3]])
def test_a_missing_repeated_or_unsorted_pair_is_refused(correct_candidate, indices):
    with pytest.raises(ProofError):
        verify_on_matrix(select_pairs(correct_candidate, indices))


def test_a_witness_cannot_hide_a_skipped_pair(correct_candidate):
    witness = replace(correct_candidate.witness, positive=correct_candidate.witness.positive[:, 1:])
    for false_witness in (
        witness,
        replace(witness, offset=-5.0),
        replace(witness, negative=witness.negative * np.nan),
        None,
    ):
        with pytest.raises(ProofError):
            verify_on_matrix(replace(select_pairs(correct_candidate, [1, 2, 3]), witness=false_witness))


def perturb_value(candidate):
    return replace(candidate, values=[candidate.values[0] + 1e-25, *candidate.values[1:]])


def perturb_vector(candidate):
    perturbation = arb_mat(N, candidate.vectors.ncols())
    perturbation[7, 1] = 1e-25
    return replace(candidate, vectors=candidate.vectors + perturbation)


@pytest.mark.parametrize("perturb", [perturb_value, perturb_vector])
def test_a_perturbed_answer_gets_wide_bounds_and_no_certificate(correct_candidate, perturb, monkeypatch):
    certificate = verify_on_matrix(perturb(correct_candidate))
    assert contains_exact_eigenvalues(certificate)
    assert certificate.clusters[1].angle > 1e-26
    monkeypatch.setattr(certify, "compute_candidate", lambda *arguments: perturb(compute_candidate(*arguments)))
    with pytest.raises(Undecided, match="too wide"):
        certify.certify_eigenpairs(EigenProblem(MATRIX, 4))


def test_a_cluster_vector_outside_its_subspace_gets_a_wide_angle():
    matrix = np.diag([2.0] + [1.0] * (N - 1))
    with ctx.workprec(128):
        candidate = compute_candidate(
            SymmetricBallMatrix.from_floats(matrix), 2, SolverTolerances(arb(1e-36), arb(1e-31), N)
        )
        assert verify_on_matrix(candidate, matrix).clusters[1].angle < 1e-30
        candidate.cluster_vectors[0, 0] += 1e-20
        assert verify_on_matrix(candidate, matrix).clusters[1].angle > 1e-20
