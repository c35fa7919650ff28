"""The grid of γ values: its default, its validation, and the distances that set its scale."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.spatial.distance import cdist

from kpca_audit.commands.sweep.neighbour_graph import compute_squared_distances
from kpca_cases.errors import InputError
from kpca_cases.kernels import RADIAL_KERNELS, Kernel
from kpca_cases.limits import require_integer
from kpca_cases.problems import Array

MAX_GAMMAS = 40
GRID_FACTORS = 10 ** (np.arange(-4, 5) / 2)  # around the median heuristic
NEGLIGIBLE_KERNEL_VALUE = 0.01  # K ≈ I if most nearest neighbours have a smaller kernel value


def compute_kernel_distances(points: Array, kernel: Kernel) -> Array:
    """Return the distances that γ multiplies. For a dot-product kernel, squared distances have the same scale."""
    if kernel.name == "laplacian":
        return np.asarray(cdist(points, points, "cityblock"))
    return compute_squared_distances(points)


class GammaScale:
    """The range of γ between the linear limit and the identity limit of a kernel on given points."""

    def __init__(self, points: Array, kernel: Kernel) -> None:
        with np.errstate(all="ignore"):
            distances = compute_kernel_distances(points, kernel)
            max_distance = distances.max() if kernel.name in RADIAL_KERNELS else np.sum(points**2, axis=1).max()
        if not 1e-200 < distances.max() <= 4 * max_distance < 1e200:
            raise InputError("the values are too large or too small for a grid of γ; rescale or standardise them")
        self._is_radial, self._max_distance = kernel.name in RADIAL_KERNELS, float(max_distance)
        self._nearest_distances = np.where(distances > 0, distances, np.inf).min(axis=1)
        self.median_gamma = float(0.5 / np.median(distances[distances > 0]))

    def build_grid(self) -> list[float]:
        """Half decades around the median heuristic, with the ends moved out to both limits."""
        gammas = (self.median_gamma * GRID_FACTORS).tolist()
        gammas[0] = min(gammas[0], 0.01 / self._max_distance)
        identity_gamma = min(40 / self._nearest_distances.min(), 1e30 * self.median_gamma)  # 1 + exp(−40) rounds to 1
        return [*gammas, float(identity_gamma)] if self._is_radial and identity_gamma > gammas[-1] else gammas

    def is_near_identity(self, gamma: float) -> bool:
        """Whether the median kernel value between nearest neighbours is below NEGLIGIBLE_KERNEL_VALUE."""
        return self._is_radial and gamma * float(np.median(self._nearest_distances)) > -np.log(NEGLIGIBLE_KERNEL_VALUE)

    def select_testable(self, gammas: list[float]) -> list[float]:
        return [gamma for gamma in gammas if not self.is_near_identity(gamma)]


def parse_gammas(gammas: float | str | Sequence[float | str]) -> list[float]:
    entries = np.ravel(np.array(gammas, dtype=object))
    try:
        grid = sorted({float(part) for entry in entries for part in str(entry).split(",")})
    except ValueError as error:
        raise InputError(f"gamma must be a number or several numbers: {error}") from error
    if invalid_gammas := [gamma for gamma in grid if not 0 < gamma < math.inf]:
        raise InputError(f"gamma must be positive and finite; got {invalid_gammas[0]}")
    require_integer("the number of γ values", len(grid), 1, MAX_GAMMAS)
    return grid
