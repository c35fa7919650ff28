import math
import os
import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest

from kpca_audit.commands.ix.replay import replay_recordings
from kpca_cases.errors import Refused, Unsupported
from kpca_cases.families.lessons import generate_three_points
from kpca_cases.kernels import Kernel
from kpca_cases.problems import EigenProblem, KernelPCAProblem
from kpca_cases.recordings import read_recordings
from kpca_implementations import ix
from kpca_implementations.ix import arithmetic, jacobi


def test_recordings_are_bit_identical_up_to_libm_differences():
    recordings = read_recordings()
    assert len(recordings) == 105
    assert [mismatch for mismatch in replay_recordings(recordings) if mismatch.cause != "C library"] == []


def solve_unoptimised_jacobi(matrix):
    """Rotate columns and mirror them into the rows after every rotation, as IX does."""
    m, v = matrix.copy(), np.eye(len(matrix))
    pairs = list(zip(*np.triu_indices(len(m), 1), strict=True))
    while math.sqrt(np.cumsum([0] + [m[pair] * m[pair] for pair in pairs])[-1]) >= 1e-12:
        for p, q in pairs:
            if abs(b := m[p, q]) < 1e-15:
                continue
            theta = (m[q, q] - m[p, p]) / (2 * b)
            t = 1 / (theta + math.sqrt(1 + theta * theta) * (1 if theta >= 0 else -1))
            c = 1 / math.sqrt(1 + t * t)
            s, pivots = t * c, np.diag([m[p, p] - t * b, m[q, q] + t * b])
            for array in (m, v):
                array[:, p], array[:, q] = c * array[:, p] - s * array[:, q], s * array[:, p] + c * array[:, q]
            m[[p, q]] = m[:, [p, q]].T
            m[np.ix_([p, q], [p, q])] = pivots
    order = np.argsort(-m.diagonal(), kind="stable")
    return m.diagonal()[order], v[:, order]


def test_deferred_mirroring_is_bit_identical_on_sparse_unsymmetric_matrices():
    rng = np.random.default_rng(0)
    for _ in range(300):
        n = rng.integers(1, 10)
        matrix = rng.standard_normal((n, n)) * np.where(rng.random((n, n)) < rng.random(), 1, 1e-16)
        values, vectors = solve_unoptimised_jacobi(matrix)
        actual = jacobi.compute_eigenpairs(matrix)
        assert (actual.values.tobytes(), actual.vectors.tobytes()) == (values.tobytes(), vectors.tobytes())


def test_matrix_product_uses_fused_multiply_add():
    x = 1 + 2.0**-30
    product = arithmetic.multiply_matrices(np.array([[-1.0, x]]), np.array([[1.0], [x]]))
    assert product[0, 0] == Fraction(x) ** 2 - 1 != x * x - 1


def test_notes_contain_iteration_statistics():
    notes = ix.solve_eigenproblem(EigenProblem(np.array([[2.0, 1.0], [1.0, 2.0]]), 2)).notes
    assert notes == {"sweeps": 1, "rotations": 1, "off_diagonal": [1.0, 0.0]}


def test_partly_nan_diagonal_raises_refused():
    with pytest.raises(Refused, match="Rust's sort"):
        ix.solve_eigenproblem(EigenProblem(np.diag([np.nan, 1.0]), 2))


@pytest.mark.parametrize("solve", [ix.solve_kpca, ix.solve_repaired_kpca])
@pytest.mark.parametrize(("points", "kernel"), [(generate_three_points(), "cosine"), (np.zeros((1001, 1)), "linear")])
def test_other_kernels_and_large_problems_raise_unsupported(solve, points, kernel):
    with pytest.raises(Unsupported):
        solve(KernelPCAProblem(points, Kernel(kernel), 1, points))


def test_read_only_column_major_input_gives_identical_scores():
    points = np.random.default_rng(0).standard_normal((12, 9))
    read_only_points = np.asfortranarray(points)
    read_only_points.flags.writeable = False
    expected, actual = (
        ix.solve_kpca(KernelPCAProblem(array, Kernel("linear"), 2, array)) for array in (points, read_only_points)
    )
    assert expected.new_scores.tobytes() == actual.new_scores.tobytes()


def test_compilation_succeeds_with_unwritable_cache(tmp_path):
    (tmp_path / "file").touch()
    unwritable_cache_env = {
        "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator",
        "NUMBA_CACHE_DIR": f"{tmp_path}/file/cache",
    }
    program = "from kpca_implementations.ix import arithmetic as a; print(a.compute_interleaved_sum(a.np.ones(9)))"
    assert (
        subprocess.check_output([sys.executable, "-c", program], env=os.environ | unwritable_cache_env).strip()
        == b"9.0"
    )
