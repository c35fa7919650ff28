"""Detects outputs that were rounded in transport. One answer may be short by chance, so all are read together."""

import math
from collections.abc import Sequence
from decimal import Decimal
from functools import partial

import numpy as np

from kpca_audit.diagnosis.hypothesis import DiagnosisInput, Hypothesis
from kpca_audit.verification.tolerances import MAX_ERROR_RATIO, MAX_MAGNITUDE

SAMPLE_SIZE = 40  # numbers from each output


def detect_rounding(inputs: Sequence[DiagnosisInput]) -> Hypothesis | None:
    arrays = (array for entry in inputs for array in entry.answer.outputs.values())
    numbers = {abs(number) for array in arrays for number in array.ravel()[:SAMPLE_SIZE].tolist()}
    decimals = [Decimal(repr(number)).normalize() for number in numbers if math.isfinite(number) and number]
    digit_counts = [len(decimal.as_tuple().digits) for decimal in decimals]
    decimal_counts = [count - 1 - decimal.adjusted() for count, decimal in zip(digit_counts, decimals, strict=True)]
    for counts, max_count, unit in ((digit_counts, 15, "significant digits"), (decimal_counts, 16, "decimals")):
        longest = max(counts, default=0)
        if 2 <= longest <= max_count and counts.count(longest) >= max(4, len(counts) / 3):
            errors = (10.0 ** (1 - longest), 0.0) if counts is digit_counts else (0.0, 10.0**-longest)
            return Hypothesis(
                f"transport: digits are lost, as every number is rounded to {longest} {unit}; write 17 "
                "significant digits",
                partial(_is_within_rounding, *errors),
            )
    return None


def _is_within_rounding(relative: float, absolute: float, failure: DiagnosisInput) -> bool:
    reference, n = failure.reference, failure.request.size
    has_unit_columns = reference.has_unit_columns or failure.conventions.scores == "unit"
    root_norm = math.sqrt(reference.norm)
    score_error = absolute * root_norm if has_unit_columns else float(np.ldexp(absolute, -reference.exponent))
    eigenvalue_error = n * (reference.scale_eigenvalue(absolute) + score_error * (root_norm + score_error))
    digits = min(max(-math.log10(n * (relative + absolute * has_unit_columns) or 1e-16), 1), 16)
    return failure.limit_digits(digits).is_within_error(min(MAX_ERROR_RATIO * eigenvalue_error, MAX_MAGNITUDE))
