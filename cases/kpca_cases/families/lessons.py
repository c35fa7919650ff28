"""The data sets of the two lessons, and the real tables that scikit-learn bundles."""

from importlib import metadata

import numpy as np

from kpca_cases.problems import Array

GAMMA_SWEEP = (0.001, 0.01, 0.05, 0.1, 0.2, 0.5, 1.0, 2.0, 5.0, 10.0)


def standardise_columns(points: Array) -> Array:
    """Scale each column to mean 0 and population standard deviation 1. Constant columns become 0."""
    nonconstant_mask = np.ptp(points, axis=0) > 0
    deviations = np.where(nonconstant_mask, points.std(axis=0), 1)
    return np.where(nonconstant_mask, (points - points.mean(axis=0)) / deviations, 0)


def generate_three_points() -> Array:
    return np.array([[0.0], [1.0], [3.0]])


def generate_triangle() -> Array:
    return np.array([[0.0, 0.0], [1.0, 0.0], [0.0, 1.0]])


def generate_cross(epsilon: float = 1.0) -> Array:
    return np.array([[1.0, 0.0], [-1.0, 0.0], [0.0, epsilon], [0.0, -epsilon]])


def generate_rings(inner: float = 1.0, outer: float = 2.0) -> Array:
    """Four points on each of two circles, the inner ones first."""
    return np.vstack([inner * generate_cross(), outer * generate_cross()])


def generate_line(n: int = 8) -> Array:
    return np.arange(n, dtype=float)[:, None]


def generate_circle() -> Array:
    """Fifty noisy points on two revolutions of the unit circle."""
    angles = np.linspace(0, 4 * np.pi, 50)
    noise = np.random.RandomState(42).standard_normal((2, 50))
    return np.column_stack([np.cos(angles) + 0.05 * noise[0], np.sin(angles) + 0.05 * noise[1]])


def generate_swiss_roll(n: int = 300, seed: int = 42) -> tuple[Array, Array]:
    """scikit-learn's Swiss roll with noise 0.1, unstandardised, and each point's angle along the spiral."""
    rng = np.random.RandomState(seed)
    angles = 1.5 * np.pi * (1 + 2 * rng.uniform(size=n))
    coordinates = np.vstack([angles * np.cos(angles), 21 * rng.uniform(size=n), angles * np.sin(angles)])
    return (coordinates + 0.1 * rng.standard_normal((3, n))).T, angles


def generate_standardised_swiss_roll(n: int = 300, seed: int = 42) -> Array:
    return np.ascontiguousarray(standardise_columns(generate_swiss_roll(n, seed)[0]))


def load_digits(n: int = 200) -> Array:
    return standardise_columns(_load_sklearn_table("digits.csv.gz", 0, n))


def load_iris() -> Array:
    return _load_sklearn_table("iris.csv", 1)


def load_wine() -> Array:
    return _load_sklearn_table("wine_data.csv", 1)


def _load_sklearn_table(file_name: str, header_row_count: int, max_rows: int | None = None) -> Array:
    """Load a bundled table without its class column. Importing scikit-learn's loaders takes over a second."""
    path = metadata.distribution("scikit-learn").locate_file(f"sklearn/datasets/data/{file_name}")
    return np.loadtxt(str(path), delimiter=",", skiprows=header_row_count, max_rows=max_rows, ndmin=2)[:, :-1].copy()
