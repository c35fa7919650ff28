import mpmath
import numpy as np
import pytest

from kpca_implementations.mpfr_context import decompose_symmetric


@pytest.mark.parametrize(("size", "rank"), [(1, 1), (2, 0), (5, 1), (9, 9)])
def test_the_decomposition_has_the_precision_of_the_context(size, rank):
    mp = mpmath.MPContext()
    mp.prec = 200
    factor = np.random.default_rng(size).standard_normal((size, rank))
    matrix = np.frompyfunc(mp.mpf, 1, 1)(factor @ factor.T) / 3
    values, vectors = decompose_symmetric(mp, matrix, vectors=True)
    assert abs(values - list(mp.eigsy(mp.matrix(matrix.tolist()), eigvals_only=True))).max() < 1e-57
    assert abs(matrix @ vectors - vectors * values).max() < 1e-57
    assert abs(vectors.T @ vectors - np.eye(size)).max() < 1e-57
    assert (decompose_symmetric(mp, matrix, vectors=False)[0] == values).all()
