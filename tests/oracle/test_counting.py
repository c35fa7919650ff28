"""Each count proves a true claim that has a gap, and refuses a claim that is false by any amount."""

import numpy as np
import pytest

from kpca_oracle import kernel_operator
from kpca_oracle.balls import partition_range
from kpca_oracle.counting import TailBound, prove_count_by_cholesky
from kpca_oracle.errors import Undecided
from kpca_oracle.kernel_operator import KernelOperator
from kpca_oracle.operators import DenseOperator
from kpca_oracle.rounded_tiles import RoundedTiles
from tests.oracle.exact import (
    compute_exact_kernel_eigenvalues,
    generate_kernel_problem,
    generate_matrix,
    mp,
    rotate_spectrum,
    to_exact,
)
from tests.oracle.problems import build_kpca_problem

SEED_COUNTS = [16, pytest.param(400, marks=pytest.mark.slow)]
SIZE = 10


def generate_operators(seed_count):
    """Yield operators with their exact eigenvalues, and approximate eigenvectors in the same order."""
    for seed in range(seed_count):
        matrix, eigenvalues = generate_matrix(seed, SIZE)
        operators = []
        if np.array_equal(matrix, matrix.T):
            exponent = -int(np.frexp(np.abs(matrix).max())[1])
            scaled = np.ldexp(matrix, exponent)
            operators.append((DenseOperator(scaled), eigenvalues * mp.mpf(2) ** exponent))
            # An inexact matrix, whose error lowers every eigenvalue
            operators.append((DenseOperator(scaled - 1e-6 * np.eye(SIZE), 1.001e-6), operators[0][1]))
            shifted, slices = operators[1][0].matrix, partition_range(SIZE, 3)
            tiles = [(rows, columns, shifted[rows, columns]) for i, rows in enumerate(slices) for columns in slices[i:]]
            operators.append((RoundedTiles(tiles, 1.001e-6 * SIZE**0.5), operators[0][1]))
        problem = generate_kernel_problem(seed, SIZE, ["rbf", "sigmoid", "laplacian", "polynomial"][seed % 4])
        try:
            with np.errstate(all="ignore"):
                operators.append((KernelOperator(problem), compute_exact_kernel_eigenvalues(problem)))
        except Undecided:
            pass
        for operator, exact in operators:
            yield operator, exact, np.linalg.eigh(operator.build_matrix())[1][:, ::-1]


def round_down(value):
    return float(np.nextafter(float(value), -np.inf))


def generate_bases(vectors):
    """Yield exact, inaccurate and nonorthogonal bases, and those that skip or repeat an eigenvector."""
    noise = np.random.default_rng(0).normal(size=(SIZE, 4))
    yield from (vectors[:, :4], vectors[:, :-1], vectors[:, 1:5], vectors[:, [0, 2, 3, 4]], vectors[:, [0, 0, 1, 2]])
    yield from (np.linalg.qr(vectors[:, :4] + size * noise)[0] for size in (1e-5, 0.03, 10))
    yield from (vectors[:, :4] * factor for factor in (0.999, 1.001))


@pytest.mark.parametrize("seed_count", SEED_COUNTS)
def test_tail_bound_refuses_wrong_counts(seed_count):
    proved_count = 0
    for operator, exact, vectors in generate_operators(seed_count):
        for basis in generate_bases(vectors):
            tail = TailBound(operator, basis, operator.multiply_quickly(basis))
            assert tail.bound_smallest_eigenvalue() <= exact[-1]
            for count in (0, 1, 2):
                assert not tail.proves_count(count, round_down(exact[count]))
            proved_count += tail.proves_count(1, float(exact[0] + exact[1]) / 2)
    assert proved_count > seed_count


@pytest.mark.parametrize("seed_count", SEED_COUNTS)
def test_tail_bounds_the_compression_to_the_complement(seed_count):
    """If the basis is made of coordinate vectors, the compression is a submatrix."""
    for seed in range(seed_count):
        rng = np.random.default_rng(seed)
        grading = 10.0 ** (-rng.uniform(0, 4) * np.arange(SIZE))
        matrix = rng.normal(size=(SIZE, SIZE)) * np.outer(grading, grading)
        matrix += matrix.T
        tail = TailBound(DenseOperator(matrix), np.eye(SIZE, 3), matrix[:, :3]).tail
        exact = mp.sqrt((to_exact(matrix[3:, 3:]) ** 2).sum())
        assert exact <= tail < 1.02 * exact + 1e-5 * np.linalg.norm(matrix)


@pytest.mark.parametrize("seed_count", SEED_COUNTS)
def test_cholesky_refuses_wrong_counts(seed_count):
    proved_count = 0
    for operator, exact, vectors in generate_operators(seed_count):
        norm = float(max(abs(exact)))
        for count in (1, 2, 3, SIZE - 1):
            factor, bound = vectors[:, :count] * np.sqrt(3 * norm), round_down(exact[count])
            for margin in norm * np.array([1e-19, 1e-17, 1e-16, 1e-14, 1e-8, 1e-2]):
                assert not prove_count_by_cholesky(operator, factor, round_down(bound - margin), margin)
            proved_count += prove_count_by_cholesky(operator, factor, bound + 1e-9 * norm, 1e-9 * norm)
    assert proved_count > 4 * seed_count


@pytest.mark.parametrize("max_tile_size", [1, 7, 16, 40])
def test_cholesky_by_panels_is_sharp(max_tile_size):
    matrix = rotate_spectrum(np.random.default_rng(0), np.linspace(-1, 1, 40))
    matrix, slices = (matrix + matrix.T) / 2, partition_range(40, max_tile_size)
    tiles = [(rows, columns, matrix[rows, columns]) for i, rows in enumerate(slices) for columns in slices[i:]]
    values, vectors = np.linalg.eigh(matrix)
    for offset in (-1e-10, 1e-10):
        is_proved = prove_count_by_cholesky(RoundedTiles(tiles, 0), vectors[:, -3:], values[-4] + offset, 1e-11)
        assert is_proved == (offset > 0)


def test_cholesky_is_sharp_on_the_panels_of_a_kernel(monkeypatch):
    monkeypatch.setattr(kernel_operator, "MIN_PARALLEL_SIZE", 0)
    operator = KernelOperator(build_kpca_problem(np.random.default_rng(0).normal(size=(600, 5)), "rbf", 2))
    values, vectors = np.linalg.eigh(operator.build_matrix())
    assert len(list(operator.generate_panels())) == 3
    for offset in (-1e-7, 1e-7):
        assert prove_count_by_cholesky(operator, 9 * vectors[:, -2:], values[-3] + offset, 5e-8) == (offset > 0)


def test_cholesky_counts_the_null_vector_at_a_negative_shift():
    """Interlacing allows build_matrix() any value along the constant vector, within its rounding error."""
    operator = DenseOperator(np.diag([1.0, -3e-6, -1]), error=1e-6)  # A = diag(1, 0, −1)
    assert not prove_count_by_cholesky(operator, np.array([[2.0], [0], [0]]), -2e-6, 1.5e-6)


@pytest.mark.parametrize("invalid_value", [np.nan, np.inf, 1e200])
@np.errstate(all="ignore")
def test_cholesky_refuses_a_nonfinite_factor(invalid_value):
    matrix = rotate_spectrum(np.random.default_rng(0), np.arange(4.0))
    assert not prove_count_by_cholesky(DenseOperator(matrix + matrix.T), np.full((4, 1), invalid_value), 1.0, 0.1)
