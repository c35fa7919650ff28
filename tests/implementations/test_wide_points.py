"""`stable` and `numpy` on points with so many columns that squared distances come from a matrix product."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from kpca_audit import verify_kernel_pca
from kpca_cases.kernels import Kernel
from kpca_cases.problems import KernelPCAProblem
from kpca_implementations import stable, textbook
from kpca_implementations.stable.distances import SquaredDistances
from tests.implementations.stable.ill_conditioned import compute_verdict

ROW_COUNT, COLUMN_COUNT = 210, 80
RNG = np.random.default_rng(0)
NOISE, CENTRES = RNG.normal(size=(2, ROW_COUNT, COLUMN_COUNT))
INDICES = np.arange(ROW_COUNT)
POINTS = {
    "gaussian": NOISE,
    "far from the origin": NOISE + 1e9,
    "far outliers": NOISE * np.where(INDICES % 70 == 0, 1e9, 1)[:, None],
    "overflowing outliers": NOISE * np.where(INDICES % 70 == 0, 1e200, 1)[:, None],
    "outliers in the sampled rows": NOISE * np.where(INDICES % 7 == 0, 1e4, 1)[:, None],
    "tight distant clusters": NOISE + 1e8 * CENTRES[INDICES % 3],
    "nested clusters": NOISE + 1e4 * CENTRES[INDICES % 4] + 1e9 * CENTRES[INDICES % 2],
    "distant pairs": NOISE + 1e6 * CENTRES[INDICES // 2],
    "duplicates": NOISE[np.where(INDICES < 180, 0, INDICES)] + 1e3,
    "a long line": NOISE / 10 + INDICES[:, None] * CENTRES[0] / 4,
}


def build_problem(name, gamma):
    points = POINTS[name]
    return KernelPCAProblem(points, Kernel("rbf", gamma / COLUMN_COUNT), 4, points[1:4] + NOISE[4:7] / 2)


@pytest.mark.parametrize("name", POINTS)
@np.errstate(all="ignore")
def test_squared_distances_have_a_small_relative_error(name):
    points = POINTS[name]
    expected = cdist(points, points, "sqeuclidean")
    distances = SquaredDistances(points, np.median(points, axis=0), 0)
    np.testing.assert_allclose(distances.compute_rows(points, slice(None)), expected, rtol=1e-14)
    np.testing.assert_allclose(textbook.METRICS["sqeuclidean"](points, points), expected, rtol=1e-14)


@pytest.mark.parametrize("gamma", [1e-12, 1])
@pytest.mark.parametrize("name", POINTS)
def test_stable_passes(name, gamma):
    assert compute_verdict(build_problem(name, gamma)) == "pass"


@pytest.mark.parametrize("name", ["far from the origin", "far outliers", "tight distant clusters"])
def test_textbook_passes(name):
    problem = build_problem(name, 1)
    answer = textbook.solve_kpca(problem)
    result = verify_kernel_pca(problem.points, answer, gamma=problem.kernel.gamma, new_points=problem.new_points)
    assert result.verdict == "pass"


def test_stable_transform_of_a_distant_point_passes():
    problem = KernelPCAProblem(NOISE, Kernel("rbf", 1e-16), 3, CENTRES[:2] * 1e7)
    answer = stable.solve_kpca(problem)
    assert verify_kernel_pca(NOISE, answer, gamma=1e-16, new_points=problem.new_points).verdict == "pass"
