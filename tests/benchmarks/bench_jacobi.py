"""IX's Jacobi solver, as transcribed, against LAPACK. The goal is a ratio of at most 20 on 300 points."""

import time
import timeit
from functools import partial

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from kpca_cases.families.lessons import generate_standardised_swiss_roll
from kpca_cases.kernels import Kernel
from kpca_implementations import textbook
from kpca_implementations.ix.jacobi import compute_eigenpairs


@pytest.mark.parametrize("n", [100, 300, 600])
def test_jacobi_matches_eigh_eigenvalues(benchmark, n):
    kernel_values = textbook.compute_kernel_matrix(
        Kernel("rbf"), generate_standardised_swiss_roll(n), generate_standardised_swiss_roll(n)
    )
    matrix = textbook.centre_rows(kernel_values, kernel_values)
    with threadpool_limits(1):
        result = benchmark.pedantic(compute_eigenpairs, (matrix,), rounds=3)
        jacobi_seconds, lapack_seconds = (
            min(timeit.repeat(partial(solve, matrix), timer=time.process_time, number=1, repeat=5))
            for solve in (compute_eigenpairs, np.linalg.eigh)
        )
    ratio = jacobi_seconds / lapack_seconds
    benchmark.extra_info.update(ratio=ratio, sweeps=result.sweep_count, rotations=result.rotation_count)
    print(f"\nn = {n}: {ratio:.1f} times eigh, in {result.sweep_count} sweeps and {result.rotation_count:,} rotations")
    np.testing.assert_allclose(result.values, np.linalg.eigvalsh(matrix)[::-1], atol=1e-11)
