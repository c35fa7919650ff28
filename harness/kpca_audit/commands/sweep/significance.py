"""The p-value: compares the data's deepest valley over all γ and components with that of each control."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
from joblib import cpu_count, delayed
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from kpca_audit.analysis.controls import ControlSampler, break_ties
from kpca_audit.commands.sweep.approximate_eigensolver import MIN_EIGENVALUE_RATIO, compute_approximate_eigenpairs
from kpca_audit.commands.sweep.grid import compute_kernel_distances
from kpca_audit.commands.sweep.neighbour_graph import compute_squared_distances
from kpca_audit.commands.sweep.valley_depth import compute_valley_depths
from kpca_audit.utils.parallel import create_parallel
from kpca_cases.kernels import RADIAL_KERNELS, Kernel
from kpca_cases.problems import Array
from kpca_cases.progress import track_progress
from kpca_implementations import stable

SIGNIFICANCE_LEVEL = 0.05
SEARCHED_COMPONENTS = 6  # on two noisy rings the radial one is often fifth
DEFAULT_CONTROL_COUNT = 49
MIN_PARALLEL_ENTRIES = 10**8  # of all controls' distance matrices; less work does not repay starting processes
MAX_JOBS = 8  # at 5,000 rows, each process takes about 0.7 GB


@dataclass(frozen=True, eq=False)
class SearchResult:
    """The valley depths and eigenvalues of one set of points."""

    depths: Array  # neighbour count × γ
    eigenvalues: Array  # γ × component


@dataclass(frozen=True, eq=False)
class Significance:
    """Statistics are depths in standard deviations from the controls' mean maximum, at the better neighbour count."""

    gammas: list[float]
    statistic: Array  # by γ
    controls: Array  # control × γ
    control_eigenvalues: Array  # control × γ × component
    representatives: NDArray[np.intp]  # equal for duplicate rows

    @property
    def p_values(self) -> Array:
        """At each γ, against each control's maximum over all γ, which corrects for multiple testing."""
        control_maxima = self.controls.max(axis=1, keepdims=True)
        return np.asarray((1 + np.sum(control_maxima >= self.statistic, axis=0)) / (1 + len(control_maxima)))

    @property
    def p_value(self) -> float:
        return float(self.p_values.min())

    @property
    def threshold(self) -> float:
        """The statistic must exceed this for p ≤ SIGNIFICANCE_LEVEL."""
        return float(np.sort(self.controls.max(axis=1))[-int(SIGNIFICANCE_LEVEL * (len(self.controls) + 1))])


def compare_with_controls(
    points: Array, kernel: Kernel, gammas: Sequence[float], control_count: int, seed: int
) -> Significance:
    """The controls are uniform, because a flat density has deeper random valleys than a peaked one."""
    rng = np.random.default_rng(seed)
    untied_points, representatives = break_ties(points - points[0] if kernel.name in RADIAL_KERNELS else points, rng)
    controls, is_long = ControlSampler(untied_points), len(points) ** 2 * control_count >= MIN_PARALLEL_ENTRIES
    samples = chain([untied_points], (controls.draw_points("uniform", rng) for _ in range(control_count)))
    parallel = create_parallel(min(cpu_count(), MAX_JOBS) if is_long else 1, return_as="generator", max_nbytes=None)
    search = _search_on_one_thread if is_long else search_components
    results = parallel(delayed(search)(sample, kernel, gammas) for sample in samples)
    searches = list(track_progress(results, "Controls", control_count + 1))

    # The mean and deviation include the data, so that it is exchangeable with the controls and the p-value is exact.
    depths = np.array([search_result.depths for search_result in searches])
    max_depths = depths.max(axis=2, keepdims=True)
    statistics = ((depths - max_depths.mean(axis=0)) / (max_depths.std(axis=0) + 1e-9)).max(axis=1)
    eigenvalues = np.array([search_result.eigenvalues for search_result in searches[1:]])
    return Significance(list(gammas), statistics[0], statistics[1:], eigenvalues, representatives)


def _search_on_one_thread(points: Array, kernel: Kernel, gammas: Sequence[float]) -> SearchResult:
    """The result then does not depend on the number of cores."""
    with threadpool_limits(1):
        return search_components(points, kernel, gammas)


def search_components(points: Array, kernel: Kernel, gammas: Sequence[float]) -> SearchResult:
    distances = compute_squared_distances(points)
    if kernel.name in RADIAL_KERNELS:
        kernel_distances = distances if kernel.name == "rbf" else compute_kernel_distances(points, kernel)
        eigenvalues, vectors = compute_approximate_eigenpairs(kernel_distances, np.array(gammas), SEARCHED_COMPONENTS)
    else:
        eigenvalues, vectors = _fit_components(points, kernel, gammas)
    is_resolved = eigenvalues >= MIN_EIGENVALUE_RATIO * eigenvalues[:, :1]
    resolved_depths = compute_valley_depths(distances, vectors[is_resolved])
    depths = np.zeros((len(resolved_depths), *is_resolved.shape))
    depths[:, is_resolved] = resolved_depths
    return SearchResult(depths.max(axis=2), eigenvalues)


def _fit_components(points: Array, kernel: Kernel, gammas: Sequence[float]) -> tuple[Array, Array]:
    models = [
        stable.fit_model(points, replace(kernel, gamma=gamma), min(SEARCHED_COMPONENTS, len(points)))
        for gamma in gammas
    ]
    scores = np.array([model.scores.T / (np.abs(model.scores).max() or 1) for model in models])
    return np.array([model.eigenvalues for model in models]), scores
