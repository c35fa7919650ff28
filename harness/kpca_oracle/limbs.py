"""Ball arithmetic on whole matrices, in binary64 operations that are exact or have a known error (docs/limbs.md).

A number is a sum of short fixed-point limbs and one binary64 tail. Products of limbs sum exactly, even in BLAS, so only
the tail is ever rounded.
"""

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from flint import arb, arb_mat, ctx
from numpy.typing import NDArray

from kpca_cases.problems import Array
from kpca_oracle import balls
from kpca_oracle.environment import use_precision
from kpca_oracle.errors import ProofError
from kpca_oracle.rounding import SAFETY_FACTOR, UNIT_ROUNDOFF

LIMB_BITS = 21
LIMB_RATIO = 2.0**-LIMB_BITS
MAX_PRODUCT_COUNT = 2 ** (53 - 2 * LIMB_BITS)  # so many products of two limbs have an exact sum
MAX_UNSCALED_EXPONENT = 200  # no part of such a number leaves the range of binary64
ROUND_UP = 1 + 2.0**-40  # covers the rounding of a radius, and underflow in the tail
UNDERFLOW_RADIUS = 2.0**-1000


def count_bits(limb_count: int) -> int:
    """Return the precision that so many limbs and the tail keep after a few operations."""
    return limb_count * LIMB_BITS + 44


def count_limbs(bits: int) -> int:
    """Return the fewest limbs that keep a precision of `bits`."""
    return max(-((count_bits(0) - bits) // LIMB_BITS), 0)


def partition_product(length: int, limb_count: int) -> list[slice]:
    """Split an inner product into parts whose products of limbs sum exactly."""
    return balls.partition_range(length, MAX_PRODUCT_COUNT // (limb_count + 1))


@dataclass(frozen=True)
class LimbMatrix:
    """Each exact entry is within 2^exponent·radius of 2^exponent·Σ limbs[k].

    With r = LIMB_RATIO, limbs[k] and the sum of limbs[k:] are at most 1.002·rᵏ in modulus. Each of the first `count`
    limbs is a multiple of rᵏ⁺¹, and limbs[count] is the tail. A result has the precision of its less precise operand.
    """

    limbs: Array
    exponent: int
    radius: float

    @classmethod
    def from_floats(cls, array: Array, count: int, exponent: int = 0) -> "LimbMatrix":
        """Return array·2^exponent."""
        if not (magnitude := _compute_max_modulus(array)) < math.inf:
            raise ProofError("a number is beyond the range of the limbs")
        shift = math.frexp(max(magnitude * (1 - 2**-10), math.ulp(0)))[1]
        return cls(_scale_floats(array, -shift)[None], exponent + shift, UNDERFLOW_RADIUS).resize(count)

    @classmethod
    def from_balls(cls, matrix: arb_mat, count: int) -> "LimbMatrix":
        """Subtract one binary64 approximation after another. What remains bounds the error."""
        shape, parts = (matrix.nrows(), matrix.ncols()), []
        with use_precision(max(ctx.prec, balls.EXACT_BITS)):
            rest = matrix.entries()
            if not all(map(arb.is_finite, rest)):
                raise ProofError("a ball is unbounded")
            exponent = balls.get_exponent(max(map(arb.abs_upper, rest)))
            if exponent := exponent * (abs(exponent) > MAX_UNSCALED_EXPONENT):
                rest = (matrix * balls.compute_power_of_two(-exponent)).entries()
            for _ in range(count * LIMB_BITS // 53 + 2):
                floats = list(map(float, rest))
                parts.append(cls.from_floats(np.reshape(floats, shape), count, exponent))
                rest = list(map(operator.sub, rest, floats))
            if (error := max(map(arb.abs_upper, rest))) > 0:
                parts.append(cls(np.zeros((1, 1, 1)), exponent + balls.get_exponent(error), 1.0))
        return reduce(operator.add, parts[::-1])

    @classmethod
    def from_scalar(cls, value: arb | float, count: int) -> "LimbMatrix":
        """Return a 1×1 matrix, which broadcasts."""
        return cls.from_balls(arb_mat([[value]]), count)

    @classmethod
    def concatenate(cls, blocks: Sequence["LimbMatrix"], axis: int) -> "LimbMatrix":
        exponent, count = _find_common_format(blocks)
        terms, radii = zip(*(block._align_limbs(exponent, count) for block in blocks), strict=True)
        return _carry_terms(np.concatenate(terms, axis + 1), 1, exponent, max(radii))

    @property
    def count(self) -> int:
        return len(self.limbs) - 1

    @property
    def shape(self) -> tuple[int, ...]:
        return self.limbs.shape[1:]

    @property
    def transposed(self) -> "LimbMatrix":
        return LimbMatrix(self.limbs.mT, self.exponent, self.radius)

    def __getitem__(self, index: tuple[Any, Any]) -> "LimbMatrix":
        return LimbMatrix(self.limbs[:, *index], self.exponent, self.radius)

    def __neg__(self) -> "LimbMatrix":
        return LimbMatrix(-self.limbs, self.exponent, self.radius)

    def __add__(self, other: "LimbMatrix") -> "LimbMatrix":
        return sum_matrices([self, other])

    def __sub__(self, other: "LimbMatrix") -> "LimbMatrix":
        return self + -other

    def __mul__(self, other: "LimbMatrix") -> "LimbMatrix":
        """The entrywise product."""
        return self._multiply_limbs(other, np.multiply, 1)

    def __matmul__(self, other: "LimbMatrix") -> "LimbMatrix":
        """The matrix product. It is fastest if `other` is the larger operand."""
        chunks = partition_product(self.shape[1], min(self.count, other.count))
        products = (
            self[:, part]._multiply_limbs(other[part, :], _multiply_stack, part.stop - part.start) for part in chunks
        )
        return reduce(operator.add, products)

    def take_entries(self, indices: NDArray[np.intp]) -> "LimbMatrix":
        """Select by row-major indices, in a 2-D array. An index beyond the last entry selects that entry."""
        limbs = self.limbs.reshape(len(self.limbs), -1).take(indices, axis=1, mode="clip")
        return LimbMatrix(limbs, self.exponent, self.radius)

    def resize(self, count: int) -> "LimbMatrix":
        """Return the same numbers with `count` limbs before the tail."""
        if count == self.count:
            return self
        limbs = np.empty((count + 1, *self.shape))
        if count < self.count:
            limbs[:count] = self.limbs[:count]
            limbs[count] = self.limbs[-1]
            for limb in self.limbs[count:-1][::-1]:
                limbs[count] += limb
            return LimbMatrix(limbs, self.exponent, ROUND_UP * (self.radius + _bound_tail_rounding(count)))
        limbs[: self.count], limbs[count] = self.limbs[:-1], self.limbs[-1]
        for k in range(self.count, count):
            limbs[count] -= _round_to_limb(limbs[count], k, limbs[k])
        return LimbMatrix(limbs, self.exponent, self.radius)

    def scale(self, exponent: int) -> "LimbMatrix":
        """Return the product with 2^exponent."""
        return LimbMatrix(self.limbs, self.exponent + exponent, self.radius)

    def widen(self, exponent: int) -> "LimbMatrix":
        """Add 2^exponent to the radius."""
        error = max(math.ldexp(1, exponent - self.exponent), UNDERFLOW_RADIUS)
        return LimbMatrix(self.limbs, self.exponent, ROUND_UP * (self.radius + error))

    def round_to_floats(self, exponent: int = 0) -> Array:
        """Return the midpoints divided by 2^exponent."""
        return _scale_floats(self.resize(0).limbs[0], self.exponent - exponent)

    def convert_to_balls(self) -> arb_mat:
        words = [self.limbs[k : min(k + 2, self.count)].sum(axis=0) for k in range(0, self.count, 2)]  # exact
        total = sum(map(balls.convert_to_balls, words[::-1]), balls.convert_to_balls(self.limbs[-1]))
        return (total + balls.get_ones(*self.shape) * arb(0, self.radius)) * balls.compute_power_of_two(self.exponent)

    def _align_limbs(self, exponent: int, count: int) -> tuple[Array, float]:
        """Return terms for `_carry_terms`, and the radius, in a unit 2^exponent that is at least the present one."""
        difference = exponent - self.exponent
        offset = min(difference // LIMB_BITS, count)
        resized = self.resize(count - offset)
        if not difference:
            return resized.limbs, resized.radius
        terms = np.empty((count + 1, *self.shape))
        terms[:offset] = 0
        np.multiply(resized.limbs, math.ldexp(1, -difference), out=terms[offset:])
        return terms, math.ldexp(resized.radius, -difference)

    def _multiply_limbs(
        self, other: "LimbMatrix", multiply: Callable[[Array, Array], Array], length: int
    ) -> "LimbMatrix":
        """`multiply` maps a stack of left limbs and one right limb to a stack of sums of `length` products."""
        count = min(self.count, other.count)
        left, right = self.resize(count), other.resize(count)
        stack = left.limbs.copy()
        terms = multiply(stack, right.limbs[0])
        for k in range(1, count + 1):
            stack[count - k] += stack[count - k + 1]  # these limbs contribute only to the tail
            terms[k:] += multiply(stack[: count - k + 1], right.limbs[k])
        term_bound = length * (count + 1)
        radius = SAFETY_FACTOR * length * (left.radius + right.radius + left.radius * right.radius)
        radius += term_bound * (length + count + 1) * _bound_tail_rounding(count)
        return _carry_terms(terms, term_bound, left.exponent + right.exponent, radius)


def sum_matrices(matrices: Sequence[LimbMatrix]) -> LimbMatrix:
    """Add 2 to 64 matrices. The first two broadcast to the shape of the sum."""
    exponent, count = _find_common_format(matrices)
    terms, radii = zip(*(matrix._align_limbs(exponent, count) for matrix in matrices), strict=True)
    total = terms[0] + terms[1]
    for term in terms[2:]:
        total += term
    rounding = len(terms) * (len(terms) - 1) * _bound_tail_rounding(count)
    return _carry_terms(total, len(terms), exponent, sum(radii) + rounding)


def _find_common_format(matrices: Sequence[LimbMatrix]) -> tuple[int, int]:
    """Return the largest exponent, and the limb count at which it is as precise as the least precise matrix."""
    exponent = max(matrix.exponent for matrix in matrices)
    return exponent, min(matrix.count - (matrix.exponent - exponent) // LIMB_BITS for matrix in matrices)


def _carry_terms(terms: Array, term_bound: int, exponent: int, radius: float) -> LimbMatrix:
    """Normalise 2^exponent·Σ terms[k], overwriting `terms`.

    terms[k] is at most 1.005·term_bound·rᵏ and, except for the last, a multiple of rᵏ⁺².
    """
    unit = 1.0
    while (magnitude := _compute_max_modulus(terms[0])) <= 16 * unit * LIMB_RATIO and len(terms) > 2:
        terms[1] += terms[0]  # the leading limb has cancelled
        terms, unit = terms[1:], unit * LIMB_RATIO
    # The lower limit keeps each later term below a quarter of the previous limb's spacing.
    shift = math.frexp(magnitude * (1 - 2**-10) + 8 * term_bound * unit * LIMB_RATIO)[1]
    if shift:
        terms *= math.ldexp(1, -shift)
    count = len(terms) - 1
    limbs = np.empty_like(terms) if count else terms
    for k in range(count):
        terms[k] -= _round_to_limb(np.add(terms[k], terms[k + 1], out=limbs[k]), k, limbs[k])
        np.add(terms[k], terms[k + 1], out=terms[k + 1] if k + 1 < count else limbs[count])
    radius = math.ldexp(radius, -shift) + _bound_tail_rounding(count)
    return LimbMatrix(limbs, exponent + shift, ROUND_UP * radius)


def _round_to_limb(values: Array, index: int, out: Array) -> Array:
    """Round to the nearest multiple of r^(index + 1)."""
    shift = 1.5 * 2**52 * LIMB_RATIO ** (index + 1)
    np.add(values, shift, out=out)
    out -= shift
    return out


def _multiply_stack(stack: Array, right: Array) -> Array:
    """Binary64 data fills only three or four limbs, so products with zero limbs are skipped."""
    products, used_count = np.empty((*stack.shape[:2], right.shape[1])), len(stack) * _has_nonzero_entry(right)
    while used_count and not _has_nonzero_entry(stack[used_count - 1]):
        used_count -= 1
    np.matmul(stack[:used_count].reshape(-1, len(right)), right, out=products[:used_count].reshape(-1, right.shape[1]))
    products[used_count:] = 0
    return products


def _has_nonzero_entry(limb: Array) -> bool:
    return bool(limb[0, 0] or limb[-1].any() or limb.any())  # the first tests usually save a pass


def _scale_floats(array: Array, exponent: int) -> Array:
    """A product is several times faster than ldexp."""
    return np.asarray(array * 2.0**exponent if abs(exponent) < 1000 else np.ldexp(array, exponent))


def _bound_tail_rounding(count: int) -> float:
    return SAFETY_FACTOR * UNIT_ROUNDOFF * LIMB_RATIO**count


def _compute_max_modulus(array: Array) -> float:
    return float(max(array.max(), -array.min()))
