"""Rounding error bounds of binary64 that the proofs use.

They assume IEEE 754 arithmetic, and a matrix product that sums its n products in any order (not Strassen's), so that
|fl(XY) − XY| ≤ 1.01·n·u·|X||Y|. Matrices are first scaled to a norm near 1.
"""

import numpy as np

from kpca_cases.problems import Array

UNIT_ROUNDOFF = 2.0**-53  # u
SAFETY_FACTOR = 1.01  # covers higher orders of n²u, and the rounding in evaluating a bound
UNDERFLOW_BOUND = 1e-140  # covers the total underflow error, also of sums of squares


def bound_frobenius_norm(array: Array) -> float:
    """Return an upper bound."""
    return SAFETY_FACTOR * float(np.linalg.norm(array)) + UNDERFLOW_BOUND
