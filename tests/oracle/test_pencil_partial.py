"""The proofs for a few pairs of a dense pencil, against mpmath and against wrong answers."""

from contextlib import suppress

import numpy as np
import pytest
import scipy.linalg

from kpca_audit import verify_eigenpairs
from kpca_cases.problems import build_eigenproblem
from kpca_cases.selections import PairSelection
from kpca_oracle import pencil_dense
from kpca_oracle.errors import Undecided
from kpca_oracle.pencil import ScaledPencil
from kpca_oracle.pencil_dense import DensePencilOperator, list_dense_pencil_methods
from kpca_oracle.pencil_partial import prove_pencil_count
from tests.oracle.test_pencil import SEED_RANGES, compute_error_fraction, compute_exact_pencil, generate_problem, mp

SIZE = 200


@pytest.mark.parametrize("seeds", SEED_RANGES)
@pytest.mark.parametrize("which", ["largest", "smallest"])
def test_partial_spectra_enclose_the_eigenvalues_and_the_norm(monkeypatch, seeds, which):
    for name, value in {"MIN_PARTIAL_SIZE": 2, "MAX_PARTIAL_FRACTION": 1, "OVERSAMPLING": 1}.items():
        monkeypatch.setattr(pencil_dense, name, value)
    fractions = []
    for seed in seeds:
        whole, exact = generate_problem(seed), compute_exact_pencil(seed)[3]
        problem = build_eigenproblem(whole.matrix, 1, PairSelection(which=which), whole.b_matrix)
        values, vectors = scipy.linalg.eigh(whole.matrix, whole.b_matrix)
        for position in ([-1], [0], [whole.size // 2]):  # a pair of the wrong end must not get the requested index
            for method in list(list_dense_pencil_methods(problem, values[position], vectors[:, position], 1e-6))[:-1]:
                with suppress(Undecided):
                    spectrum = method()
                    expected = [exact[index] for index in spectrum.get_spectrum_indices()]
                    fractions.append(compute_error_fraction(expected, spectrum.eigenvalues, spectrum.radii))
                    norm = max(map(abs, exact))
                    assert 0.9 * norm < spectrum.norm_range[0] <= norm <= spectrum.norm_range[1]
    assert len(fractions) > len(seeds)
    assert 0.2 < max(fractions) <= 1


@pytest.mark.parametrize("seeds", SEED_RANGES)
def test_count_is_proved_only_above_the_next_eigenvalue(seeds):
    proved_count = 0
    for seed in seeds:
        problem, exact = generate_problem(seed), compute_exact_pencil(seed)[3]
        pencil = DensePencilOperator(problem, ScaledPencil.from_problem(problem))
        values, vectors = scipy.linalg.eigh(pencil.a.matrix, pencil.b.matrix)
        factor = pencil.b.matrix @ vectors[:, -1 - problem.is_complex :] * np.sqrt(2 * np.ptp(values))
        for offset in (-1e-8, -1e-14, -2e-16, 0, 2e-16, 1e-14, 1e-8, 1e-3):
            limit = float(exact[1] + offset * abs(exact[1]))
            if prove_pencil_count(pencil.a, pencil.b, pencil.b_range[0], factor, 1, limit):
                assert exact[1] < limit
                proved_count += 1
    assert proved_count > len(seeds) / 4


def generate_pencil(eigenvalues, dtype=float):
    """Return A, B, and the eigenvectors for `eigenvalues`."""
    rng = np.random.default_rng(0)
    noise = rng.standard_normal((SIZE, SIZE)) + (1j * rng.standard_normal((SIZE, SIZE)) if dtype is complex else 0)
    factor = np.linspace(1, 2, SIZE)[:, None] * np.linalg.qr(noise)[0]
    return factor * eigenvalues @ factor.conj().T, factor @ factor.conj().T, np.linalg.inv(factor).conj().T


@pytest.mark.parametrize(("which", "sign", "dtype"), [("smallest", 1, float), ("largest", -1, complex)])
@pytest.mark.parametrize(("positions", "verdict"), [([0, 1, 2], "pass"), ([0, 1, 3], "fail"), ([1, 2, 3], "fail")])
def test_skipped_pair_fails_without_a_complete_decomposition(monkeypatch, which, sign, dtype, positions, verdict):
    values = sign * np.r_[1, 2, 3, 3 + 1e-7, 5 : SIZE + 1]
    a, b, vectors = generate_pencil(values, dtype)
    monkeypatch.setattr(
        "kpca_audit.verification.generalized.list_dense_pencil_methods",
        lambda *arguments: list(list_dense_pencil_methods(*arguments))[:-1],
    )
    monkeypatch.setattr("kpca_audit.verification.generalized.MAX_DENSIFIED_SIZE", 0)
    assert verify_eigenpairs(a, values[positions], vectors[:, positions], b_matrix=b, which=which).verdict == verdict


def test_either_pair_of_a_tie_passes():
    values = np.r_[1, 2, 3, 3, 5 : SIZE + 1].astype(float)
    a, b, vectors = generate_pencil(values)
    assert verify_eigenpairs(a, values[:3], vectors[:, [0, 1, 3]], b_matrix=b, which="smallest").verdict == "pass"


@pytest.mark.parametrize("seeds", SEED_RANGES)
@pytest.mark.parametrize("first_index", [0, 1], ids=["basis", "solve"])
def test_mirrored_gram_matrix_and_large_residuals_are_enclosed(monkeypatch, seeds, first_index):
    monkeypatch.setattr("kpca_oracle.pencil.GRAM_BLOCK_WIDTH", 2)
    residual_fractions, gram_fractions = [], []
    for seed in seeds:
        (a, b, inverse, _), spectrum = (
            compute_exact_pencil(seed),
            next(list_dense_pencil_methods(generate_problem(seed)))(),
        )
        values = spectrum.eigenvalues[::-1][first_index:] / 2
        columns = spectrum.eigenvectors[:, first_index:] * (1 + 1e-7 * (seed % 4 == 0))
        vectors, indices = mp.matrix(columns.tolist()), range(len(values))
        residuals = inverse * (a * vectors - b * vectors * mp.diag(values.tolist()))
        estimate = spectrum.operator.estimate_residual_norms(values, columns)
        residual_fractions.append(compute_error_fraction([mp.norm(residuals[:, j]) for j in indices], *estimate))
        gram = vectors.H * b * vectors - mp.eye(len(values))
        sums = spectrum.operator.estimate_orthogonality_errors(columns)[1]
        gram_fractions.append(compute_error_fraction([mp.norm(gram[:, j], 1) for j in indices], *sums))
    assert 0.01 < max(residual_fractions) <= 1
    assert 0.1 < max(gram_fractions) <= 1
