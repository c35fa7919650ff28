"""Worker processes do not change the p-value."""

import numpy as np
from threadpoolctl import threadpool_limits

from kpca_audit.commands.sweep import significance
from kpca_cases.kernels import Kernel


def test_parallel_statistics_equal_serial_statistics(monkeypatch):
    arguments = np.random.default_rng(0).normal(size=(60, 3)), Kernel("rbf"), [0.1, 1.0], 19, 0
    with threadpool_limits(1):
        expected = significance.compare_with_controls(*arguments)
    monkeypatch.setattr(significance, "MIN_PARALLEL_ENTRIES", 0)
    monkeypatch.setattr(significance, "cpu_count", lambda: 2)
    actual = significance.compare_with_controls(*arguments)
    np.testing.assert_array_equal(actual.statistic, expected.statistic)
    np.testing.assert_array_equal(actual.controls, expected.controls)
