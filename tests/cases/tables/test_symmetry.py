"""Asymmetry from rounding is accepted; real asymmetry is refused."""

import re

import numpy as np
import pytest
import scipy.linalg

from kpca_cases.errors import InputError
from kpca_cases.symmetry import compute_asymmetry, require_symmetric
from kpca_cases.tables import read_matrix

pytestmark = pytest.mark.filterwarnings("error")
SIZES = [2, 3, 5, 20, 100]


def build_matrix(rng, eigenvalues, dtype=float):
    basis = np.linalg.qr(rng.standard_normal((len(eigenvalues),) * 2))[0].astype(dtype)
    return basis @ np.diag(eigenvalues).astype(dtype) @ basis.T


def generate_rounded_matrices(rng, size, dtype):
    yield np.corrcoef(rng.standard_normal((size, 30)), dtype=dtype)
    yield build_matrix(rng, rng.standard_normal(size), dtype)
    yield build_matrix(rng, np.geomspace(1, 1e-14, size), dtype)
    eigenvalues = np.geomspace(1, 1e-9 if dtype is np.float64 else 1e-3, size)
    yield scipy.linalg.lu_solve(
        scipy.linalg.lu_factor(build_matrix(rng, eigenvalues, dtype)), np.eye(size, dtype=dtype)
    )
    eigenvalues, vectors = np.linalg.eigh(np.eye(size, k=1, dtype=dtype) + np.eye(size, k=-1, dtype=dtype))
    yield (vectors * eigenvalues) @ vectors.T  # its zeros, including the diagonal, become rounding errors


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("size", SIZES)
def test_computed_matrices_are_returned_unchanged(size, dtype):
    for seed in range(10):
        for matrix in generate_rounded_matrices(np.random.default_rng(seed), size, dtype):
            assert np.array_equal(read_matrix(matrix), matrix)


@pytest.mark.parametrize("number_format", ["%.5g", "%.6e", "%.6f", "%.9g", "%.12g", "%.18e"])
def test_printed_matrices_are_accepted(number_format):
    matrix = build_matrix(np.random.default_rng(0), np.linspace(-5, 5, 100), np.float32)
    printed = np.strings.mod(number_format, matrix).astype(float)
    assert compute_asymmetry(printed) > 0
    require_symmetric(printed)


def test_a_block_of_rounding_errors_is_accepted():
    matrix = build_matrix(np.random.default_rng(0), [3, 2, 1, 0, 0, 0, 0])
    vectors = np.linalg.eigh(matrix)[1]
    require_symmetric(vectors.T @ matrix @ vectors)


@pytest.mark.parametrize("scale", [1e-300, 1, 1e307])
@pytest.mark.parametrize("size", SIZES)
def test_one_perturbed_entry_is_refused_at_any_scale(size, scale):
    matrix = build_matrix(np.random.default_rng(size), np.linspace(1, 2, size))
    require_symmetric(matrix * scale)
    matrix[0, -1] += 1e-6
    with pytest.raises(InputError, match=rf"entry \(1, {size}\).*max\|A\| = \d\.?\d?e-07"):
        require_symmetric(matrix * scale)


@pytest.mark.parametrize(("dtype", "grading"), [(np.float32, 1e-5), (np.float64, 1e-5), (np.float64, 1e-12)])
def test_asymmetry_in_a_small_block_is_refused(dtype, grading):
    scales = np.array([1, 1, 1, grading, grading], dtype=dtype)
    matrix = build_matrix(np.random.default_rng(0), np.linspace(1, 2, 5), dtype) * scales * scales[:, None]
    require_symmetric(matrix)
    matrix[3, 4] += grading**2
    with pytest.raises(InputError, match=r"entry \(4, 5\)"):
        require_symmetric(matrix)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([[1e200, 0, 0], [0, 1e-100, 2e-100], [0, 3e-100, 4e-100]], "entry (2, 3) is 2e-100"),
        ([[90000, 50000], [50001, 90000]], "is 50001.0"),
        ([[2, 1], [1.001, 2]], "max|A| = 0.0005"),
        ([[1, 1e-5, 0], [0, 1, 1e-5], [0, 0, 1]], "zero triangle"),
        ([[1, 0], [0.5, 1]], "zero triangle"),
        ([[1, np.nan], [0, 1]], "entry (1, 2) is nan"),
        ([[1, 2, 3]], "(1, 3)"),
    ],
)
def test_real_asymmetry_is_refused(rows, message):
    with pytest.raises(InputError, match=re.escape(message)):
        require_symmetric(np.array(rows))


@pytest.mark.parametrize(
    ("rows", "expected"),
    [([[0, 0], [0, 0]], 0), ([[1, 2], [3, 4]], 0.25), ([[0, 1.7e308], [-1.7e308, 0]], 2), ([[0, 5e-324], [0, 0]], 1)],
)
def test_compute_asymmetry(rows, expected):
    assert compute_asymmetry(np.array(rows)) == expected
