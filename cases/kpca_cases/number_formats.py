"""The floating-point formats that `--precision` selects. This module imports no NumPy, so `--help` can list them."""

import sys
from dataclasses import dataclass


@dataclass(frozen=True)
class NumberFormat:
    """`exponent_ratio` shrinks the exponents of generated scale factors from binary64's range to this format's."""

    dtype: str
    epsilon: float
    smallest_subnormal: float
    max_value: float
    exponent_ratio: float


NUMBER_FORMATS = {
    "double": NumberFormat("float64", 2.0**-52, 2.0**-1074, sys.float_info.max, 1),
    "single": NumberFormat("float32", 2.0**-23, 2.0**-149, 2.0**128 - 2.0**104, 0.1),
}
