"""Cross-checks the oracle against the mpmath definition on small problems."""

import math

import numpy as np

from kpca_cases.cache import Record, compute_source_digest, load_or_compute_record
from kpca_cases.errors import Refused, Unsupported
from kpca_cases.problems import Problem
from kpca_oracle.errors import OracleDisagreementError
from kpca_oracle.reference import ReferenceSpectrum

MAX_POINTS = 12
MAX_NEW_POINTS = 24
MIN_EXPONENT = -1100  # the definition treats smaller matrices as 0
RELATIVE_TOLERANCE = 2.0**-52  # each side rounds once

_SOURCE_DIGEST = compute_source_digest(__name__)


def cross_check_reference(problem: Problem, reference: ReferenceSpectrum, *, cache: bool = True) -> None:
    """Raise OracleDisagreementError unless the definition gives the same eigenvalues, matrix and new rows."""
    if problem.size > MAX_POINTS or reference.exponent < MIN_EXPONENT:
        return

    def compute_record() -> Record:
        from kpca_implementations import mpmath_solver  # a cache hit does not import mpmath

        return mpmath_solver.compute_scaled_reference(problem, reference.exponent, MAX_NEW_POINTS)

    try:
        key = _SOURCE_DIGEST, problem, reference.exponent
        record = load_or_compute_record(compute_record, *key)[0] if cache else compute_record()
    except Unsupported:
        return
    except Refused as error:
        raise OracleDisagreementError(f"the oracle solves {problem}, but the definition refuses it: {error}") from error
    absolute_tolerance = 2.0**-60 * float(np.abs(record["eigenvalues"]).max()) + math.ulp(0)
    for name, expected in record.items():
        actual = getattr(reference, name)[: len(expected)]
        moduli = np.where(np.isfinite(expected), np.abs(expected), 0)
        with np.errstate(all="ignore"):
            tolerance = absolute_tolerance + RELATIVE_TOLERANCE * moduli + 2.0**-60 * moduli.max(axis=-1, keepdims=True)
            tolerance += reference.radius * (name == "eigenvalues")
            is_close = (actual == expected) | (np.abs(actual - expected) <= tolerance)
        if not is_close.all():
            index = tuple(np.argwhere(~is_close)[0].tolist())
            raise OracleDisagreementError(
                f"the oracle and the mpmath definition disagree on {problem}: {name}{list(index)}/"
                f"4^{reference.exponent} is {float(actual[index])!r} and {float(expected[index])!r}. "
                "This is a bug in kpca-audit; please report it."
            )
