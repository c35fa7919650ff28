"""Entrywise functions of limb matrices, by tables and by series with a bounded remainder (docs/limbs.md).

Each starts from a binary64 estimate that is not trusted. Only the constructor calls FLINT, so threads can share them.
"""

import math
from dataclasses import replace

import numpy as np
from flint import arb, arb_mat

from kpca_oracle.environment import use_precision
from kpca_oracle.errors import ProofError
from kpca_oracle.limbs import LIMB_BITS, LimbMatrix

COARSE_BITS, FINE_BITS = 7, 14  # the tables of exp have steps of 2⁻⁷ and 2⁻²¹
MAX_STEP_COUNT = 2**51  # of the fine table's steps in an argument of exp; each such integer is exact
MAX_POWER_EXPONENT = 2**24
MIN_SERIES_BITS = 12  # a series takes an argument below 2⁻¹²


class LimbFunctions:
    """A result has `count` limbs, unless its argument is less precise. ProofError means that it is out of range."""

    def __init__(self, count: int) -> None:
        self._count, self._bits = count, count * LIMB_BITS + 53
        self._one, degrees = LimbMatrix.from_floats(np.ones((1, 1)), count), range(self._bits // MIN_SERIES_BITS + 3)
        self._geometric_series = [self._one] * len(degrees)
        with use_precision(self._bits + 64):
            self._exp_series = [LimbMatrix.from_scalar(1 / arb.fac_ui(j), count) for j in degrees]
            self._log_series = [LimbMatrix.from_scalar(arb((-1) ** j) / (j + 1), count) for j in degrees]
            self._e = LimbMatrix.from_scalar(arb(1).exp(), count + 1)
            self._fine_table = _tabulate_exp(COARSE_BITS + FINE_BITS, 2**FINE_BITS, count)
            # The last entry is below 2^-bits, so with the wider radius it encloses all later ones.
            length = math.ceil(self._bits * math.log(2) + 1) << COARSE_BITS
            self._coarse_table = _tabulate_exp(COARSE_BITS, length, count).widen(-self._bits)

    def compute_exp(self, argument: LimbMatrix) -> LimbMatrix:
        """exp(offset − steps·2⁻²¹ + remainder), with an integer offset that leaves no negative steps."""
        step_bits = COARSE_BITS + FINE_BITS
        steps = np.rint(argument.round_to_floats(-step_bits))
        if not -MAX_STEP_COUNT < steps.min() <= (max_steps := steps.max()) < MAX_STEP_COUNT:
            raise ProofError("an argument of exp is beyond the range of the limbs")
        np.negative(steps, out=steps)
        remainder = argument + LimbMatrix.from_floats(steps, argument.count, -step_bits)
        offset = max(math.ceil(max_steps / 2**step_bits), 0)
        indices = steps.astype(np.int64) + (offset << step_bits)
        values = self._coarse_table.take_entries(indices >> FINE_BITS)
        values *= self._fine_table.take_entries(indices & (2**FINE_BITS - 1))
        values *= self._sum_series(self._exp_series, remainder)
        return values * self.compute_power(self._e, offset) if offset else values

    def compute_tanh(self, argument: LimbMatrix) -> LimbMatrix:
        """tanh t = s·(2/(1 + exp(−2st)) − 1) for s = ±1."""
        signs = np.copysign(1, argument.round_to_floats(argument.exponent))
        exponential = self.compute_exp(replace(argument, limbs=argument.limbs * -signs).scale(1))
        moduli = self._compute_reciprocal(self._one + exponential).scale(1) - self._one
        return replace(moduli, limbs=moduli.limbs * signs)

    def compute_power(self, base: LimbMatrix, degree: float) -> LimbMatrix:
        """`degree` must not be 0."""
        if not float(degree).is_integer():
            factor = LimbMatrix.from_floats(np.full((1, 1), degree), base.count)
            return self.compute_exp(self._compute_log(base) * factor)
        power = base = self._compute_reciprocal(base) if degree < 0 else base
        for bit in f"{abs(int(degree)):b}"[1:]:
            power = power * power * base if bit == "1" else power * power
            if not (power.radius < 1 and abs(power.exponent) < MAX_POWER_EXPONENT):
                raise ProofError(f"a power with degree={degree:g} is beyond the range of the limbs")
        return power

    def _compute_reciprocal(self, argument: LimbMatrix) -> LimbMatrix:
        """1/x = y/(1 − e) for e = 1 − xy. The series accepts only a small e, which proves x ≠ 0."""
        floats = 1 / argument.round_to_floats(argument.exponent)
        estimate = LimbMatrix.from_floats(floats, argument.count, -argument.exponent)
        return estimate * self._sum_series(self._geometric_series, self._one - argument * estimate)

    def _compute_log(self, argument: LimbMatrix) -> LimbMatrix:
        """log x = y + log(1 + e) for e = x·exp(−y) − 1. The series accepts only a small e, which proves x > 0."""
        estimate = LimbMatrix.from_floats(np.log(argument.round_to_floats()), self._count + 1)
        error = argument * self.compute_exp(-estimate) - self._one
        return estimate + error * self._sum_series(self._log_series, error)

    def _sum_series(self, coefficients: list[LimbMatrix], argument: LimbMatrix) -> LimbMatrix:
        """Horner's rule, with as few limbs as each term needs. The moduli of `coefficients` must not increase."""
        # The argument is at most 1.004·2^-bits, so the omitted terms sum to less than twice the bound of the first.
        bits = -argument.exponent - math.frexp((1 + argument.radius) * (1 - 2**-9))[1]
        if not (bits >= MIN_SERIES_BITS and argument.radius < math.inf):
            raise ProofError("the argument of a series is not proved to be small")
        length = next(j for j, term in enumerate(coefficients) if j * bits - term.exponent > self._bits)
        terms = [
            term.resize(max(self._count - j * bits // LIMB_BITS, 0)) for j, term in enumerate(coefficients[:length])
        ]
        total = terms.pop()
        while terms:
            total = total * argument + terms.pop()
        return total.widen(-self._bits)


def _tabulate_exp(step_bits: int, length: int, count: int) -> LimbMatrix:
    """Return, in row-major order, exp(−j·2^-step_bits), for j from 0 to at least length − 1."""
    step, width = arb((-1, -step_bits)), math.isqrt(length - 1) + 1
    high = LimbMatrix.from_balls(arb_mat([[(step * j * width).exp()] for j in range(width)]), count + 1)
    low = LimbMatrix.from_balls(arb_mat([[(step * j).exp() for j in range(width)]]), count + 1)
    return (high * low).resize(count)
