"""Deferred compilation selects the same signatures as eager compilation."""

import numba
import numpy as np
import pytest

from kpca_implementations.deferred_jit import defer_compilation


def define_functions():
    @numba.njit(["f4(f4, f4)"])
    def divide(x, y):
        return x / y

    @numba.jit
    def compute_third(x):
        return divide(x, 3.0)

    return divide, compute_third


@pytest.mark.parametrize("is_called_from_python", [True, False])
def test_first_call_compiles_only_the_declared_signature(is_called_from_python):
    with defer_compilation():
        divide, compute_third = define_functions()
    assert divide.signatures == []
    assert (divide(1.0, 3.0) if is_called_from_python else compute_third(1.0)) == float(np.float32(1 / 3))
    assert divide.signatures == [(numba.float32, numba.float32)]
    with pytest.raises(TypeError, match="No matching definition"):
        divide(np.ones(2), 3.0)


def test_compilation_is_eager_after_the_block():
    with defer_compilation():
        pass
    assert define_functions()[0].signatures == [(numba.float32, numba.float32)]
