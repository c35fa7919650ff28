"""Kernel values in balls, up to a constant that centring removes.

Inner products and distances are exact, so that a kernel's domain is decided exactly and a common offset of the points
loses no precision. Only the cosine's normalisation and the kernel's function round.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from operator import itemgetter, mul

import numpy as np
from flint import arb, arb_mat, ctx

from kpca_cases.kernels import Kernel
from kpca_cases.problems import Array
from kpca_oracle import balls
from kpca_oracle.environment import use_precision
from kpca_oracle.errors import NoSolutionError, ProofError, Undecided
from kpca_oracle.points import PointBlock


class KernelEvaluator:
    """Computes k(xᵢ, yⱼ) − constant at the working precision. `constant` is 0, or the limit of a saturated kernel."""

    def __init__(self, kernel: Kernel, training_points: Array) -> None:
        self._kernel, self.constant = kernel, 0
        self._function: Callable[[arb], arb] | None = None
        match kernel.spec.function:
            case "identity":
                self._factor, self._offset = 1.0, 0.0
            case "power":
                self._factor, self._offset = float(kernel.gamma), float(kernel.coef0)
                self._function = self._compute_power
            case "tanh":
                self._factor, self._offset = float(kernel.gamma), float(kernel.coef0)
                first_point = PointBlock(training_points[:1])
                typical_argument = self._compute_arguments(first_point, first_point)[0, 0]
                self.constant = 0 if abs(typical_argument) < 1 else 1 if typical_argument > 0 else -1
                self._function = _build_shifted_tanh(self.constant)
            case "exp":
                self._factor, self._offset = -float(kernel.gamma), 0.0
                self.constant = int(_has_small_exponents(kernel, training_points))
                self._function = arb.expm1 if self.constant else arb.exp
            case function:
                raise Undecided(f"the oracle has no enclosure for the kernel function {function!r}")

    def __call__(self, x: PointBlock, y: PointBlock) -> Sequence[arb]:
        """Return the values in row-major order."""
        arguments: list[arb] = self._compute_arguments(x, y).entries()
        if self._function is None:
            return arguments
        if x is y and len(x) > 1:
            pack_triangle, unpack_triangle = _build_triangle_getters(len(x))
            return unpack_triangle(list(map(self._function, pack_triangle(arguments))))
        return list(map(self._function, arguments))

    def _compute_arguments(self, x: PointBlock, y: PointBlock) -> arb_mat:
        """Return factor·metric(x, y) + offset."""
        factor = self._factor
        match self._kernel.spec.metric:
            case "dot":
                metric = x.compute_dot_products(y)
            case "cosine":
                scales = _compute_inverse_norms(x) * _compute_inverse_norms(y).transpose()
                metric = arb_mat(len(x), len(y), list(map(mul, x.compute_dot_products(y).entries(), scales.entries())))
            case "sqeuclidean":
                metric, factor = x.compute_squared_distances(y, factor), 1
            case "manhattan":
                metric = x.compute_manhattan_distances(y)
            case "precomputed":
                metric = x.select_kernel_values(y)
            case name:
                raise Undecided(f"the oracle has no enclosure for the kernel metric {name!r}")
        with use_precision(max(ctx.prec, balls.EXACT_BITS)):
            scaled = metric if factor == 1 else metric * factor
            return scaled + balls.get_ones(len(x), len(y)) * self._offset if self._offset else scaled

    def _compute_power(self, base: arb) -> arb:
        degree = float(self._kernel.degree)
        if base < 0:
            if not degree.is_integer():
                raise NoSolutionError(
                    f"the kernel is undefined on these points: γx·y + c is negative, and the degree is {degree:g}"
                )
            return base.neg(exact=True) ** degree * (-1 if degree % 2 else 1)
        if base == 0:
            if degree < 0:
                raise NoSolutionError(
                    f"the kernel is undefined on these points: γx·y + c is 0, and the degree is {degree:g}"
                )
            return arb(int(degree == 0))
        if not (base > 0 or (degree >= 0 and degree.is_integer())):
            raise ProofError(f"the sign of the base of a power with degree={degree:g} is unresolved")
        return base**degree


def has_identical_features(kernel: Kernel, points: Array) -> bool:
    """Test sufficient conditions for all points to coincide in feature space, which makes Kc exactly 0."""
    if kernel.is_precomputed:  # a new row need not be constant, even if K is
        return False
    if (points == points[0]).all() or 0 in (kernel.parameters.get("gamma"), kernel.parameters.get("degree")):
        return True
    if kernel.spec.metric != "cosine":
        return False
    first = PointBlock(points[:1])
    with use_precision(balls.EXACT_BITS * 2):
        return all(
            (dot := x.compute_dot_products(first)[0, 0]) > 0
            and dot * dot == x.squared_norms[0] * first.squared_norms[0]
            for x in (PointBlock(row[None]) for row in points)
        )


def _has_small_exponents(kernel: Kernel, points: Array) -> bool:
    """Estimate whether γ times every distance is small. It only selects one of two rigorous formulas."""
    power = {"sqeuclidean": 2, "manhattan": 1}.get(kernel.spec.metric)
    return power is not None and not abs(kernel.gamma) * np.abs(points - points[0]).max() ** power > 1 / 8


def _build_shifted_tanh(limit: int) -> Callable[[arb], arb]:
    """Return tanh − limit, for a limit of 0 or ±1: 1 − tanh t = 2/(e²ᵗ + 1) has no cancellation."""
    if not limit:
        return arb.tanh  # type: ignore[no-any-return]
    signed_two = arb(2 * limit)
    return lambda t: -signed_two / ((signed_two * t).exp() + 1)


@lru_cache(maxsize=4)
def _build_triangle_getters(n: int) -> tuple[Callable[[Sequence[arb]], Sequence[arb]], ...]:
    """Return functions that convert a symmetric n×n matrix from row-major to packed lower storage, and back."""
    return tuple(itemgetter(*indices.ravel().tolist()) for indices in balls.index_triangle(n))


def _compute_inverse_norms(points: PointBlock) -> arb_mat:
    return arb_mat([[arb(0) if square == 0 else square.rsqrt()] for square in points.squared_norms])
