"""Tests of whether balls are narrow enough. They select a precision, and no bound depends on them."""

from flint import arb, arb_mat

from kpca_oracle import balls

NEGLIGIBLE_EXPONENT = -2400  # even the square root of this power of two is far below the smallest subnormal


def estimate_radius(entries: list[arb]) -> arb:
    """Return about the 2-norm of the radii."""
    row = arb_mat(1, len(entries), entries)
    return ((row - row.mid()) * balls.get_ones(len(entries), 1))[0, 0].rad() / int(len(entries) ** 0.5)


def is_accurate(entries: list[arb], norm: arb, accuracy_bits: int) -> bool:
    """Return whether the radii are at most 2^-accuracy_bits of `norm` or of the entries' own norm."""
    radius, tolerance = estimate_radius(entries), balls.compute_power_of_two(-accuracy_bits)
    return bool(
        radius.is_finite()
        and (radius <= norm * tolerance or radius <= balls.bound_norm_above(arb_mat([entries]).mid()) * tolerance)
    )


def has_negligible_error(entries: list[arb], norm: arb) -> bool:
    threshold = balls.compute_power_of_two(NEGLIGIBLE_EXPONENT)
    return norm < threshold and all(entry.rad() < threshold for entry in entries)
