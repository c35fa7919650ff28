"""Each operation on limbs keeps their invariants, and encloses the exact result for any members of its operands."""

import math
import operator
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from flint import arb, arb_mat, ctx

from kpca_oracle import limb_functions, limbs
from kpca_oracle.errors import ProofError
from kpca_oracle.limb_functions import LimbFunctions
from kpca_oracle.limbs import LIMB_RATIO, LimbMatrix, sum_matrices

SEED_COUNTS = [60, pytest.param(3000, marks=pytest.mark.slow)]
to_fractions = np.frompyfunc(Fraction, 1, 1)


@pytest.fixture(autouse=True)
def use_high_precision():
    with ctx.workprec(1200):
        yield


def generate_operand(rng, shape, count=None):
    """Return limbs that may all be at their limits, and a member of the ball that may be on its boundary."""
    count = int(rng.integers(7)) if count is None else count
    ratios = LIMB_RATIO ** np.arange(count + 1)[:, None, None]
    values = rng.uniform(rng.choice([-1, 0.99]), 1, (count + 1, *shape)) * rng.choice([-1, 1])
    values[: rng.choice([0, 0, 0, 1, 2, count + 1])] = 0
    values[:-1] = np.rint(values[:-1] / LIMB_RATIO) * LIMB_RATIO
    radius = float(rng.choice([2.0**-1000, 2.0**-1000, 2.0**-50 * LIMB_RATIO**count, 2.0**-10]))
    matrix = LimbMatrix(values * ratios, int(rng.choice([0, 0, 1, 20, 21, 43, -70, 300, -2000])), radius)
    errors = to_fractions(rng.choice([-1, 1, 1, 1], shape) * radius)
    return matrix, get_midpoints(matrix) + errors * Fraction(2) ** matrix.exponent


def get_midpoints(matrix):
    return to_fractions(matrix.limbs).sum(axis=0) * Fraction(2) ** matrix.exponent


def is_enclosure(matrix, exact):
    for k, limb in enumerate(matrix.limbs):
        assert max(np.abs(limb).max(), np.abs(matrix.limbs[k:].sum(axis=0)).max()) <= 1.002 * LIMB_RATIO**k
        assert k == matrix.count or not (limb / LIMB_RATIO ** (k + 1) % 1).any()
    return np.abs(get_midpoints(matrix) - exact).max() <= Fraction(matrix.radius) * Fraction(2) ** matrix.exponent


def generate_results(seed):
    """Yield the result of each operation, and the exact one."""
    rng = np.random.default_rng(seed)
    (x, exact_x), (y, exact_y), (z, exact_z) = (generate_operand(rng, shape) for shape in [(2, 3), (2, 3), (1, 3)])
    for operation in (operator.add, operator.sub, operator.mul):
        yield operation(x, y), operation(exact_x, exact_y)
        yield operation(z, x), operation(exact_z, exact_x)
    yield x + z - x, exact_z
    yield sum_matrices([x, y, z]), exact_x + exact_y + exact_z
    yield LimbMatrix.concatenate([x, z, y], axis=0), np.vstack([exact_x, exact_z, exact_y])
    yield x.resize(int(rng.integers(8))).transposed.scale(3), exact_x.T * 8
    count = int(rng.integers(7))
    length = rng.choice([2, 30, limbs.MAX_PRODUCT_COUNT // (count + 1), 700])
    (x, exact_x), (y, exact_y) = generate_operand(rng, (1, length), count), generate_operand(rng, (length, 1), count)
    yield x @ y, exact_x @ exact_y
    floats = rng.normal(size=(2, 3)) * 10.0 ** rng.uniform(-320, 300, rng.choice([1, 3]))
    yield LimbMatrix.from_floats(floats, count, 5), to_fractions(floats) * 32


@pytest.mark.parametrize("seed_count", SEED_COUNTS)
def test_operations_enclose_the_exact_result(seed_count):
    for seed in range(seed_count):
        for index, (result, exact) in enumerate(generate_results(seed)):
            assert is_enclosure(result, exact), (seed, index)


@pytest.mark.parametrize(("name", "value"), [("MAX_PRODUCT_COUNT", 2**13), ("UNIT_ROUNDOFF", 2.0**-58)])
def test_a_broken_bound_is_caught(name, value, monkeypatch):
    monkeypatch.setattr(limbs, name, value)
    assert not all(is_enclosure(*pair) for seed in range(200) for pair in generate_results(seed))


@pytest.mark.parametrize("exponent", [0, -150, 5000, -5000])
@pytest.mark.parametrize("count", [0, 1, 4, 11])
def test_conversions_keep_the_balls_and_their_precision(count, exponent):
    exact = arb_mat([[arb(1) / 3, -arb.pi() / 7, 0], [arb(2) ** -90 / 7, 1, arb(-1) / 11]]) * arb(2) ** exponent
    converted = LimbMatrix.from_balls(exact, count).convert_to_balls()
    assert converted.contains(exact)
    assert converted[0, 0].rad() < arb(2) ** (exponent - 21 * count - 48)
    wide = exact + arb_mat([[arb(0, 2**-30), 0, 0], [0, 0, 0]]) * arb(2) ** exponent
    assert LimbMatrix.from_balls(wide, count).convert_to_balls().contains(wide)


def test_nonfinite_numbers_are_refused():
    for value in (math.inf, math.nan):
        with pytest.raises(ProofError):
            LimbMatrix.from_floats(np.array([[1, value]]), 2)
        with pytest.raises(ProofError):
            LimbMatrix.from_balls(arb_mat([[1, arb(0, value)]]), 2)


FUNCTIONS = {
    "exp": (LimbFunctions.compute_exp, arb.exp, [(-1e-30, 0), (-1e-6, 0), (-3, 0), (-400, 0), (-1e8, 0), (-5, 40)]),
    "tanh": (LimbFunctions.compute_tanh, arb.tanh, [(-1e-9, 1e-9), (-2, 2), (-300, 300), (20, 21)]),
    "cube": (lambda functions, x: functions.compute_power(x, 3), lambda x: x**3, [(-1e20, 1e20), (-1, 1)]),
    "inverse square": (lambda functions, x: functions.compute_power(x, -2), lambda x: x**-2, [(-9, -1), (1e9, 2e9)]),
    "root": (lambda functions, x: functions.compute_power(x, 2.5), lambda x: x**2.5, [(0.1, 1), (3, 30)]),
}


def evaluate_function(name, count, interval, radius=None):
    """Return the enclosure, and the exact values at one end of each argument's ball."""
    floats = np.r_[np.random.default_rng(count).uniform(*interval, 30), interval]
    argument = LimbMatrix.from_balls(arb_mat([floats.tolist()]) * (1 - arb(2) ** -60 / 3), count + 2)
    argument = replace(argument, radius=radius or argument.radius)
    end = arb(argument.radius) * arb(2) ** argument.exponent
    expected = [FUNCTIONS[name][1](entry.mid() + end) for entry in argument.convert_to_balls().entries()]
    return FUNCTIONS[name][0](LimbFunctions(count), argument).convert_to_balls(), arb_mat([expected])


@pytest.mark.parametrize("count", [1, 4, 9])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_functions_are_enclosed_to_the_precision_of_their_limbs(name, count):
    for interval in FUNCTIONS[name][2]:
        actual, expected = evaluate_function(name, count, interval)
        scale = max([*map(abs, expected.entries()), arb(name == "tanh")])
        assert actual.contains(expected), interval
        assert actual[0, 0].rad() < scale * arb(2) ** -(21 * count + 34), interval
        actual, expected = evaluate_function(name, count, interval, radius=2.0**-60)
        assert actual.contains(expected), interval


def test_a_series_without_its_remainder_is_caught(monkeypatch):
    functions = LimbFunctions(4)
    monkeypatch.setattr(functions, "_bits", 90)
    argument = LimbMatrix.from_floats(np.array([[-0.3]]), 5)
    assert functions.compute_exp(argument).convert_to_balls()[0, 0].contains(arb(-0.3).exp())
    monkeypatch.setattr(LimbMatrix, "widen", lambda matrix, _: matrix)
    assert not functions.compute_exp(argument).convert_to_balls()[0, 0].contains(arb(-0.3).exp())


@np.errstate(all="ignore")
@pytest.mark.parametrize(
    ("base", "radius", "degree"), [(0, 0, -1), (-1, 0, 0.5), (0, 0, 0.5), (1, 2, -1), (1, 2, 0.5), (3, 0, 1e18)]
)
def test_a_power_outside_its_domain_or_range_is_refused(base, radius, degree):
    with pytest.raises(ProofError):
        LimbFunctions(4).compute_power(LimbMatrix.from_scalar(arb(base, radius), 4), degree)


def test_exp_refuses_an_argument_whose_steps_are_inexact():
    with pytest.raises(ProofError):
        LimbFunctions(4).compute_exp(LimbMatrix.from_scalar(-float(limb_functions.MAX_STEP_COUNT), 4))
