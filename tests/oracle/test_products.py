"""The split products, and the assumed accuracy of elementary functions, against mpmath."""

import math

import numpy as np
import pytest

from kpca_oracle import products
from kpca_oracle.kernel_tiles import FUNCTION_ERROR
from kpca_oracle.products import SplitMatrix, bound_centring_error, bound_product_error
from kpca_oracle.rounding import UNIT_ROUNDOFF
from tests.oracle.exact import compute_error_norms, compute_max_ratio, mp, to_exact

LENGTHS = [2, 3, 17, 300]
SAMPLE_COUNTS = [400, pytest.param(50_000, marks=pytest.mark.slow)]


def generate_columns(seed, length):
    """Return constant, graded and orthogonal columns. Some norms are just below a power of two, to fill all bits."""
    rng = np.random.default_rng([seed, length])
    columns = rng.normal(size=(length, 4))
    columns[:, 0] = 1 + 1e-9 * columns[:, 0]
    columns[:, 1] *= 10.0 ** rng.uniform(-30, 0, length)
    columns[:, 2:] = np.linalg.qr(columns[:, 2:])[0]
    columns *= rng.choice([0.989, 0.7], 4) / np.linalg.norm(columns, axis=0)
    return np.ldexp(columns, rng.choice([0, -400, 400]))


@pytest.mark.parametrize("length", LENGTHS)
def test_high_parts_multiply_exactly(length):
    for seed in range(5):
        columns = generate_columns(seed, length)
        split = SplitMatrix.from_columns(columns)
        high = to_exact(split.high)
        assert (high + to_exact(split.low) == to_exact(columns)).all()
        assert (to_exact(split.high.T @ split.high) == high.T @ high).all()


@pytest.mark.parametrize("length", LENGTHS)
def test_products_are_within_their_bounds(length):
    for seed in range(5):
        columns = generate_columns(seed, length)
        exact, norms = to_exact(columns.T) @ to_exact(columns), np.linalg.norm(columns, axis=0)
        bounds = UNIT_ROUNDOFF * np.abs(exact.astype(float)) + bound_product_error(length) * np.outer(norms, norms)
        assert compute_max_ratio(products.multiply_accurately(columns.T, columns) - exact, bounds) <= 1
        assert compute_max_ratio(products.compute_gram_matrix(columns) - exact, 2 * bounds) <= 1
        assert compute_max_ratio(columns.T @ columns - exact, bounds) > 2  # an ordinary product exceeds them


@pytest.mark.parametrize("exponent", [-900, 1000])
def test_product_is_accurate_where_squares_leave_the_range(exponent):
    columns = np.linalg.qr(np.random.default_rng(0).normal(size=(50, 2)))[0]
    row, column = np.ldexp(columns[:, :1].T, exponent), columns[:, 1:]
    error = products.multiply_accurately(row, column) - to_exact(row) @ to_exact(column)
    assert compute_max_ratio(error, math.ldexp(bound_product_error(50), exponent)) <= 1


@pytest.mark.parametrize("length", LENGTHS)
def test_centring_is_within_its_bound(length):
    for seed in range(5):
        columns = generate_columns(seed, length)
        exact = to_exact(columns) - to_exact(columns).sum(axis=0) / length
        errors = compute_error_norms(columns - products.compute_column_means(columns), exact, axis=0)
        assert compute_max_ratio(errors, bound_centring_error(length) * np.linalg.norm(columns, axis=0)) <= 1


@pytest.mark.parametrize("sample_count", SAMPLE_COUNTS)
@pytest.mark.parametrize(
    ("function", "exact_function"),
    [(np.exp, mp.exp), (np.vectorize(math.exp), mp.exp), (np.expm1, mp.expm1), (np.tanh, mp.tanh)],
    ids=["exp", "math.exp", "expm1", "tanh"],
)
def test_function_is_within_four_ulp(function, exact_function, sample_count):
    rng = np.random.default_rng(0)
    moduli = np.concatenate([10.0 ** rng.uniform(-40, 2.8, sample_count), rng.uniform(0, 6, sample_count)])
    arguments = moduli * rng.choice([-1, 1], len(moduli))
    exact = np.array([exact_function(argument) for argument in to_exact(arguments)])
    for values in (function(arguments), function(arguments.repeat(2)[::2])):  # strides may select another SIMD loop
        assert 0.05 < compute_max_ratio(values / exact - 1, FUNCTION_ERROR) <= 1


@pytest.mark.parametrize("sample_count", SAMPLE_COUNTS)
@pytest.mark.parametrize("degree", [2.0, 3.0, 7.0, 40.0, 0.5, 2.5, -1.0, -0.5, 1001.0, 1e11])
def test_power_is_within_four_ulp(degree, sample_count):
    rng = np.random.default_rng(0)
    bases = np.exp(rng.uniform(-1, 1, sample_count) ** 3 * 130 / abs(degree))
    bases *= rng.choice([-1, 1], sample_count) if degree.is_integer() else 1
    assert 0.05 < compute_max_ratio(bases**degree / to_exact(bases) ** degree - 1, FUNCTION_ERROR) <= 1
