"""Matrix products whose error does not grow with their length (docs/proofs.md).

Each factor is split into a high part, on a grid so coarse that products of high parts sum exactly, and a small low
part. All functions broadcast over leading axes.
"""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from kpca_cases.problems import Array
from kpca_oracle.rounding import SAFETY_FACTOR, UNDERFLOW_BOUND, UNIT_ROUNDOFF

HIGH_BITS = 26  # by Cauchy–Schwarz, every partial sum of products of high parts then fits in 53 bits


@dataclass(frozen=True)
class SplitMatrix:
    """The exact sum `high + low`."""

    high: Array
    low: Array

    @classmethod
    def from_array(cls, array: Array, norm_bound: Any) -> Self:
        """`norm_bound` must be at least the norm of each row or column along which a product will sum."""
        shift = np.ldexp(1.5, np.frexp(norm_bound)[1] + (52 - HIGH_BITS))
        high = array + shift
        high -= shift
        return cls(high, array - high)

    @classmethod
    def from_columns(cls, array: Array) -> Self:
        return cls.from_array(array, bound_column_norms(array)[..., None, :])

    @property
    def transposed(self) -> Self:
        return type(self)(self.high.mT, self.low.mT)

    def multiply_parts(self, right: "SplitMatrix", whole: Array) -> tuple[Array, Array]:
        """Return the exact product of the high parts, and the rest. `whole` is the sum of `right`'s parts."""
        rest = self.high @ right.low
        rest += self.low @ whole
        return self.high @ right.high, rest

    def multiply(self, right: Array) -> Array:
        """Each entry's error is at most u·|entry| + bound_product_error(length)·norm_bound·‖column of `right`‖."""
        exact, rest = self.multiply_parts(SplitMatrix.from_columns(right), right)
        rest += exact
        return rest


def bound_product_error(length: int) -> float:
    """The entries of a low part are below 2⁻²⁶ times the norm bound, and only products with a low part are rounded."""
    return 2 * SAFETY_FACTOR**3 * (length + 2) * math.sqrt(length) * 2.0**-HIGH_BITS * UNIT_ROUNDOFF


def bound_column_norms(array: Array) -> Array:
    return np.asarray(SAFETY_FACTOR * np.sqrt(np.einsum("...ij,...ij->...j", array, array)) + UNDERFLOW_BOUND)


def multiply_accurately(left: Array, right: Array) -> Array:
    """The error is that of SplitMatrix.multiply, with the norm of each row of `left` as its bound."""
    exponents = np.frexp(np.abs(left).max(axis=-1, keepdims=True))[1]  # the squares of a row might overflow
    return np.ldexp(SplitMatrix.from_columns(np.ldexp(left, -exponents).mT).transposed.multiply(right), exponents)


def compute_gram_matrix(columns: Array) -> Array:
    """Return columnsᵀ·columns at half the cost of multiply_accurately, and with at most twice its error."""
    split = SplitMatrix.from_columns(columns)
    midpoint = split.low * 0.5
    midpoint += split.high
    cross_terms = midpoint.mT @ split.low
    gram = cross_terms + cross_terms.mT
    gram += split.high.mT @ split.high
    return gram


def compute_column_means(columns: Array) -> Array:
    """Subtracting them gives each column within bound_centring_error(n) times its norm of the exact result."""
    split = SplitMatrix.from_columns(columns)
    ones = np.ones(len(columns))
    return (ones @ split.high + ones @ split.low) / len(columns)


def bound_centring_error(length: int) -> float:
    return 4 * UNIT_ROUNDOFF + bound_product_error(length)
