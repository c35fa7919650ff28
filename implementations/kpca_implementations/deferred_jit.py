"""Defers Numba's compilation of explicit signatures from import time to a function's first use.

Importing umap-learn otherwise compiles dozens of functions that a fit never calls. The signatures and options are
those declared, so the machine code and Numba's disk cache are unchanged.
"""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any
from unittest import mock


@contextmanager
def defer_compilation() -> Iterator[None]:
    """Apply to the functions that `numba.jit` and `numba.njit` decorate within the block."""
    import numba

    with mock.patch.multiple(numba, jit=partial(_decorate, numba.jit), njit=partial(_decorate, numba.njit)):
        yield


def _decorate(jit: Callable[..., Any], signature_or_function: Any = None, **options: Any) -> Any:
    if signature_or_function is None or inspect.isfunction(signature_or_function):
        return jit(signature_or_function, **options)
    signatures = signature_or_function if isinstance(signature_or_function, list) else [signature_or_function]
    return lambda function: _declare_signatures(jit(function, **options), signatures)


def _declare_signatures(dispatcher: Any, signatures: list[Any]) -> Any:
    """Numba calls `compile` with the argument types of the first call, whether from Python or from compiled code."""

    def compile_signatures(_argument_types: object) -> Any:
        del dispatcher.compile
        for signature in signatures:
            dispatcher.compile(signature)
        dispatcher.disable_compile()
        return dispatcher  # Numba calls the result, which now selects a declared signature

    dispatcher.compile = compile_signatures
    return dispatcher
