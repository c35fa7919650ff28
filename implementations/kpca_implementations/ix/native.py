"""numba compilation that preserves every rounding. It runs on import, so that timings exclude it."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import intrinsic

from kpca_cases.problems import Array

Function = TypeVar("Function", bound=Callable[..., Any])
CACHE_LINE_LENGTH = 8  # doubles in a cache line


def compile_native(signature: str) -> Callable[[Function], Function]:
    """Without fastmath, numba neither reorders nor fuses operations. error_model makes x/0 follow IEEE 754."""
    jit = partial(numba.njit, signature, error_model="numpy", forceinline=True)

    def compile_function(function: Function) -> Function:
        try:
            return cast(Function, jit(cache=True)(function))
        except Exception:  # an unwritable or damaged cache; a fault in the function itself is raised again below
            return cast(Function, jit()(function))

    return compile_function


def copy_with_padding(matrix: Array) -> Array:
    """Copy `matrix` into aligned rows of an odd number of cache lines, so that a column maps to all cache sets."""
    n, row_stride = len(matrix), ((len(matrix) + CACHE_LINE_LENGTH - 1) // CACHE_LINE_LENGTH | 1) * CACHE_LINE_LENGTH
    buffer = np.zeros(n * row_stride + CACHE_LINE_LENGTH)
    padded = buffer[-buffer.ctypes.data // 8 % CACHE_LINE_LENGTH :][: n * row_stride].reshape(n, row_stride)
    padded[:, :n] = matrix
    return padded


def _generate_fma_code(_typing_context: Any, x: Any, y: Any, z: Any) -> Any:
    return numba.float64(x, y, z), lambda _context, builder, _signature, arguments: builder.fma(*arguments)


fused_multiply_add: Callable[[float, float, float], float] = intrinsic(_generate_fma_code)
