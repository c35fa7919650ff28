"""Computed quantities, and their text form."""

import numbers
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np

Quantities = Mapping[str, Any]

ORACLE_TOLERANCE = 1e-25  # maximum distance of an oracle value from a stated integer or fraction


@dataclass(frozen=True)
class UpToSigns:
    """Scores whose column signs are arbitrary. A flat list is one column."""

    values: Any


@dataclass(frozen=True)
class WithTolerance:
    """Values from which a correct computation may differ by `tolerance`, in addition to decimal rounding."""

    values: Any
    tolerance: Any


@dataclass(frozen=True)
class Spread:
    """Samples of one quantity over seeds, row orders or solvers."""

    samples: Sequence[Any]


def format_value(value: Any, digits: int = 8) -> str:
    """Format a stated or computed value; floating-point numbers get `digits` significant digits."""
    match value:
        case UpToSigns(values) | WithTolerance(values):
            return format_value(values, digits)
        case Spread(samples):
            return _format_samples(samples)
        case dict():
            return " and ".join(f"{relation} {format_value(bound)}" for relation, bound in value.items())
        case list() | tuple() | np.ndarray() if len(value) == 1:
            return format_value(value[0], digits)
        case list() | tuple() | np.ndarray():
            return f"({', '.join(format_value(element, digits) for element in value)})"
        case bool() | np.bool_():
            return "yes" if value else "no"
        case Decimal():
            return f"{value:g}"
        case str() | numbers.Integral():
            return str(value)
    is_noise = hasattr(value, "_mpf_") and abs(value) < ORACLE_TOLERANCE
    return "0" if is_noise else f"{float(value) + 0.0:.{digits}g}"


def _format_samples(samples: Sequence[Any]) -> str:
    if np.asarray(samples).dtype.kind in "bU":
        counts = Counter(map(format_value, samples))
        return ", ".join(f"{text} in {count} of {len(samples)}" for text, count in counts.items())
    values = np.array(samples, float)
    return f"{format_value(values.min(axis=0), 4)} to {format_value(values.max(axis=0), 4)} over {len(samples)} runs"
