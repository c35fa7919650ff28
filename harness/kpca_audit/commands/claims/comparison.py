"""Compares stated values with computed ones. Claim verdicts are computed here and never stored."""

import math
import numbers
import re
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import Any, Literal

import numpy as np
from mpmath import libmp

from kpca_audit.analysis.quantities import ORACLE_TOLERANCE, Quantities, Spread, UpToSigns, WithTolerance, format_value
from kpca_cases.problems import Array

Verdict = Literal["refuted", "varies", "holds"]

_FRACTION_PATTERN = re.compile(r"[-+]?\d+/[1-9]\d*")


@dataclass(frozen=True)
class Comparison:
    """`stated` is empty and `verdict` is None for a quantity that is reported only as evidence."""

    quantity: str
    stated: str
    recomputed: str
    verdict: Verdict | None


def compare_quantities(
    stated: Quantities, computed: Quantities, tolerance: float = ORACLE_TOLERANCE
) -> list[Comparison]:
    """Compare each key of `stated` with `computed`, whose other keys are reported as evidence."""
    evidence = [
        Comparison(name, "", format_value(value), None) for name, value in computed.items() if name not in stated
    ]
    return [_compare_quantity(name, value, computed[name], tolerance) for name, value in stated.items()] + evidence


def get_worst_verdict(comparisons: Iterable[Comparison]) -> Verdict:
    verdicts = {comparison.verdict for comparison in comparisons}
    return "refuted" if "refuted" in verdicts else "varies" if "varies" in verdicts else "holds"


def is_number(value: Any) -> bool:
    if isinstance(value, str):
        return bool(_FRACTION_PATTERN.fullmatch(value))
    return isinstance(value, Decimal | numbers.Real) and not isinstance(value, bool)


def compute_rounding_bounds(stated: Any) -> Array:
    return np.asarray(np.vectorize(_compute_rounding_bound, otypes=[float])(np.array(stated, object)))


def convert_to_floats(stated: Any) -> Array:
    return np.asarray(np.vectorize(Fraction, otypes=[float])(np.array(stated, object)))


def _compute_rounding_bound(stated: Any) -> Fraction:
    """Half a unit in the last printed digit; 0 for an integer or a fraction, which are exact."""
    return Fraction(10) ** int(stated.as_tuple().exponent) / 2 if isinstance(stated, Decimal) else Fraction(0)


def _compare_quantity(name: str, stated: Any, computed: Any, tolerance: float) -> Comparison:
    if isinstance(computed, UpToSigns):
        products = convert_to_floats(stated) * np.array(computed.values, float)
        computed = np.asarray(computed.values) * np.where(products.sum(axis=0) < 0, -1, 1)
    samples = computed.samples if isinstance(computed, Spread) else [computed]
    matches = [_is_array_match(stated, sample, tolerance) for sample in samples]
    verdict: Verdict = "holds" if all(matches) else "refuted"
    if verdict == "refuted" and isinstance(computed, Spread) and (any(matches) or _is_within_spread(stated, computed)):
        verdict = "varies"
    decimals = [value for value in np.array(stated, object).flat if isinstance(value, Decimal)]
    digits = max([8, *(len(value.as_tuple().digits) + 1 for value in decimals)])
    return Comparison(name, format_value(stated), format_value(computed, min(digits, 17)), verdict)


def _is_array_match(stated: Any, computed: Any, tolerance: float) -> bool:
    if isinstance(computed, WithTolerance):
        computed, tolerance = computed.values, computed.tolerance
    if np.size(computed) == 0 or (isinstance(stated, list) and np.shape(stated) != np.shape(computed)):
        return False
    triples = np.broadcast(np.array(stated, object), np.array(computed, object), tolerance)
    return all(_is_scalar_match(*triple) for triple in triples)


def _is_scalar_match(stated: Any, computed: Any, tolerance: float) -> bool:
    if isinstance(stated, dict):
        return bool(float(stated.get("above", -math.inf)) < computed < float(stated.get("below", math.inf)))
    if not is_number(stated):
        return bool(stated == computed)
    if not math.isfinite(computed):
        return False
    error = abs(_convert_to_fraction(computed) - Fraction(stated))
    return error <= _compute_rounding_bound(stated) + Fraction(tolerance)


def _is_within_spread(stated: Any, spread: Spread) -> bool:
    if not all(map(is_number, np.array(stated, object).flat)):
        return False
    values, samples = convert_to_floats(stated), np.array(spread.samples, float)
    return bool(np.all((samples.min(axis=0) <= values) & (values <= samples.max(axis=0))))


def _convert_to_fraction(value: Any) -> Fraction:
    """Convert a Python, NumPy or mpmath number exactly."""
    if hasattr(value, "_mpf_"):
        return Fraction(*map(int, libmp.to_rational(value._mpf_)))
    return Fraction(value.item() if isinstance(value, np.generic) else value)
