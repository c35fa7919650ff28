from decimal import Decimal

import numpy as np
import pytest
from mpmath import mp

from kpca_audit.analysis.quantities import Spread, UpToSigns, WithTolerance
from kpca_audit.commands.claims.comparison import compare_quantities

with mp.workdps(50):
    ONE_THIRD = mp.mpf(1) / 3


@pytest.mark.parametrize(
    ("stated", "computed", "expected"),
    [
        (Decimal("0.250"), 0.2504, "holds"),
        (Decimal("0.250"), 0.2506, "refuted"),
        (Decimal("0.25"), 0.2506, "holds"),
        (Decimal("1.2e-4"), 1.26e-4, "refuted"),
        (Decimal("0.250"), np.nan, "refuted"),
        ("1/3", ONE_THIRD, "holds"),
        ("-1/3", ONE_THIRD, "refuted"),
        ("1/3", 1 / 3, "refuted"),
        (0, 1e-20, "refuted"),
        (1, WithTolerance(1 + 1e-13, 1e-12), "holds"),
        (True, np.False_, "refuted"),
        ("works", "works", "holds"),
        ([1, 2], [1, 2, 3], "refuted"),
        ({"above": 0, "below": 1}, [0.5, 0.9], "holds"),
        ({"above": 0, "below": 1}, [0.5, 1.1], "refuted"),
        ({"below": 1}, np.nan, "refuted"),
        ({"below": 1}, [], "refuted"),
        ([[1, 2], [3, 4]], UpToSigns([[-1, 2], [-3, 4]]), "holds"),
        ([[1, 2], [3, 4]], UpToSigns([[-1, -2], [3, 4]]), "refuted"),
        (Decimal("0.30"), Spread([0.301, 0.302]), "holds"),
        (Decimal("0.30"), Spread([0.301, 0.4]), "varies"),
        (Decimal("0.30"), Spread([0.2, 0.4]), "varies"),
        (Decimal("0.30"), Spread([0.35, 0.4]), "refuted"),
        (True, Spread([True, False]), "varies"),
    ],
)
def test_comparison_has_expected_verdict(stated, computed, expected):
    assert [comparison.verdict for comparison in compare_quantities({"x": stated}, {"x": computed})] == [expected]


def test_spread_and_unstated_quantities_are_formatted():
    spread, evidence = compare_quantities({"x": Decimal("0.30")}, {"x": Spread([0.2, 0.4]), "y": 2.5})
    assert (spread.stated, spread.recomputed) == ("0.30", "0.2 to 0.4 over 2 runs")
    assert (evidence.recomputed, evidence.verdict) == ("2.5", None)
