"""The indices and the cause of an answer with a gap, in a matrix that is too large for ball arithmetic."""

import numpy as np
import pytest

from kpca_audit import verify_eigenpairs
from kpca_oracle import methods

SIZE = 610
VECTORS = np.linalg.qr(np.random.default_rng(0).normal(size=(SIZE, SIZE)))[0]
VALUES = 0.9 ** np.arange(SIZE)


def verify_pairs(values, indices):
    matrix = (VECTORS * values) @ VECTORS.T
    return verify_eigenpairs((matrix + matrix.T) / 2, values[indices], VECTORS[:, indices])


@pytest.mark.parametrize("indices", [[0, 2, 3], [0, 2, 7]])
def test_a_gap_is_named_without_a_complete_decomposition(indices, monkeypatch):
    monkeypatch.delattr(methods, "_prove_decomposition")
    result = verify_pairs(VALUES, indices)
    assert (result.verdict, result.indices.tolist()) == ("fail", indices)
    assert "skipped: 0.9, at index 1" in result.cause


def test_a_missing_copy_is_named():
    assert "multiple eigenvalue" in verify_pairs(np.r_[1, VALUES[:-1]], [0, 2, 3]).cause
