"""The process state that the proofs depend on: FLINT's global precision and the floating-point mode."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from flint import ctx

from kpca_oracle.errors import Undecided

MAX_BLAS_PROBE_SIZE = 512  # a product of this size is distributed over hundreds of threads

_PRECISION_LOCK = threading.RLock()


@contextmanager
def use_precision(bits: int) -> Iterator[None]:
    """Set FLINT's precision, which all threads share, and exclude the oracle's other threads until it is restored.

    Foreign code ignores the lock, and can change and restore the precision undetected. So no proof may assume that an
    operation is exact: it must use the radius of the result.
    """
    require_default_floating_point_mode()
    with _PRECISION_LOCK, ctx.workprec(bits):
        try:
            yield
        finally:
            if (actual_bits := ctx.prec) != bits:
                raise Undecided(f"another thread changed flint.ctx.prec from {bits} to {actual_bits} during the proof")


def require_default_floating_point_mode() -> None:
    """Raise Undecided unless the calling thread has gradual underflow and rounds to nearest."""
    smallest_normal, epsilon = sys.float_info.min, sys.float_info.epsilon
    if smallest_normal / 2 * 2 != smallest_normal:
        raise Undecided(
            "this thread flushes subnormal numbers to zero (FTZ or DAZ), and the proofs require IEEE 754 arithmetic; "
            "a library built with -ffast-math sets that mode when it is loaded, so use a process that does not load it"
        )
    if (1 + epsilon / 4, 1 + 3 * epsilon / 4) != (1, 1 + epsilon):
        raise Undecided(
            "this thread's rounding mode is not round-to-nearest, which the proofs require; "
            "restore it with fesetround(FE_TONEAREST)"
        )


def require_blas_rounding_to_nearest(row_count: int) -> None:
    """Raise Undecided if BLAS's threads, which keep the mode in which they were started, use directed rounding.

    FTZ and DAZ are harmless there: BLAS receives only integers and scaled matrices, whose bounds allow for underflow.
    """
    size, epsilon = min(row_count, MAX_BLAS_PROBE_SIZE), sys.float_info.epsilon
    factors = np.full((size, size), 1 + epsilon)  # times 1 + ε, the nearest result is below the exact one
    factors[:, 1::2] += 0.5  # and here it is above
    if not np.array_equal(np.eye(size) * (1 + epsilon) @ factors, (1 + epsilon) * factors):
        raise Undecided(
            "the rounding mode of a BLAS thread is not round-to-nearest, which the proofs require; "
            "import NumPy before changing the mode, or limit BLAS to one thread"
        )
