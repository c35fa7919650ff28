"""Runs mpmath's real symmetric eigensolver on MPFR numbers, whose arithmetic is compiled and as correctly rounded."""

from types import SimpleNamespace
from typing import Any

import gmpy2
import numpy as np
from mpmath.matrices.eigen_symmetric import eigsy


class _Matrix(np.ndarray[Any, Any]):
    @property
    def rows(self) -> int:
        return len(self)


def decompose_symmetric(mp: Any, matrix: Any, *, vectors: bool) -> tuple[Any, Any]:
    """Return `mp.eigsy(matrix)` at the precision of the context `mp`, as arrays of its numbers."""

    def convert_to_mpfr(number: Any) -> Any:
        sign, mantissa, exponent, _ = number._mpf_
        return gmpy2.mpfr(-mantissa if sign else mantissa) * gmpy2.exp2(exponent)

    with gmpy2.context(precision=mp.prec):
        context = SimpleNamespace(
            zeros=lambda row_count, _: np.full(row_count, gmpy2.mpfr(0), object),
            sqrt=gmpy2.sqrt,
            hypot=gmpy2.hypot,
            isinf=gmpy2.is_infinite,
            eps=convert_to_mpfr(+mp.eps),
            dps=mp.dps,
        )
        converted = np.frompyfunc(convert_to_mpfr, 1, 1)(matrix).view(_Matrix)
        result = eigsy(context, converted, eigvals_only=not vectors)
        convert_to_mpf = np.frompyfunc(
            lambda number: mp.mpf(tuple(map(int, gmpy2.mpfr(number).as_mantissa_exp()))), 1, 1
        )
        values, basis = result if vectors else (result, converted[:0])
        return convert_to_mpf(values), convert_to_mpf(np.asarray(basis))
