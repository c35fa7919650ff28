"""Limits the thread pools of BLAS and OpenMP."""

import sys
from contextlib import AbstractContextManager
from functools import lru_cache
from typing import Any

from threadpoolctl import ThreadpoolController


def use_one_thread() -> AbstractContextManager[Any]:
    """As `threadpool_limits(1)`, whose search for the loaded libraries takes longer than judging a small case."""
    limiter: AbstractContextManager[Any] = _find_thread_pools(len(sys.modules)).limit(limits=1)
    return limiter


@lru_cache(maxsize=1)
def _find_thread_pools(_module_count: int) -> Any:
    """The search is repeated after an import, which may have loaded a library."""
    return ThreadpoolController()
