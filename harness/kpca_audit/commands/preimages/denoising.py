"""Projects noisy points on the leading components, and computes the pre-images of the projections with each method."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from kpca_cases.problems import Array
from kpca_cases.progress import track_progress
from kpca_implementations.preimages import (
    NoPreimage,
    Subspace,
    apply_learned_inverse,
    fixed_point,
    solve_from_distances,
)

FIXED_POINT_METHOD = "fixed point (Mika et al.)"
DISTANCE_METHOD = "distances (Kwok and Tsang)"
LEARNED_METHOD = "learned inverse (scikit-learn)"
PCA_BASELINE = "linear PCA"
NOISY_BASELINE = "the noisy point"
RIDGE_CANDIDATES = (1.0, 0.1, 0.01, 1e-3, 1e-4, 1e-5, 1e-6)


@dataclass(frozen=True, eq=False)
class DenoisingResult:
    """One method's pre-images, by point index. `failures` holds the reason for each point without one."""

    method: str
    points: dict[int, Array] = field(repr=False)
    failures: dict[int, str]
    distances: dict[int, float] = field(repr=False)  # to the projection, in feature space
    errors: dict[int, float] = field(repr=False)  # mean squared error against the clean point
    seconds: float


@dataclass(frozen=True)
class TunedParameters:
    """Tuned on the scored points, so that poor settings penalise neither the learned inverse nor linear PCA."""

    ridge: float
    linear_components: int


def denoise_points(
    subspace: Subspace, clean_points: Array, noisy_points: Array, neighbour_count: int, max_steps: int
) -> tuple[list[DenoisingResult], TunedParameters]:
    """Return the results of the three methods, followed by those of the two baselines."""
    weights, n = subspace.project(noisy_points), len(noisy_points)

    def evaluate_method(method: str, solve_point: Callable[[int], Array]) -> DenoisingResult:
        start_time, points, failures = time.process_time(), {}, {}
        for i in track_progress(range(n), method, n):
            try:
                points[i] = solve_point(i)
            except NoPreimage as error:
                failures[i] = str(error)
        seconds = time.process_time() - start_time
        errors = {i: float(np.mean((point - clean_points[i]) ** 2)) for i, point in points.items()}
        return DenoisingResult(method, points, failures, {}, errors, seconds)

    def evaluate_learned_inverse(ridge: float) -> DenoisingResult:
        start_time = time.process_time()
        try:
            points = apply_learned_inverse(subspace, noisy_points, ridge=ridge)
        except NoPreimage as error:
            return DenoisingResult(LEARNED_METHOD, {}, dict.fromkeys(range(n), str(error)), {}, {}, 0.0)
        seconds = time.process_time() - start_time
        return replace(evaluate_method(LEARNED_METHOD, points.__getitem__), seconds=seconds)

    def add_distances(result: DenoisingResult) -> DenoisingResult:
        distances = {i: subspace.compute_distance(weights[i], point) for i, point in result.points.items()}
        return replace(result, distances=distances)

    by_ridge = {ridge: evaluate_learned_inverse(ridge) for ridge in RIDGE_CANDIDATES}
    best_ridge = min(by_ridge, key=lambda ridge: (len(by_ridge[ridge].failures), sum(by_ridge[ridge].errors.values())))
    best_rank, reconstructions = _tune_linear_pca(subspace.points, clean_points, noisy_points)
    results = [
        evaluate_method(
            FIXED_POINT_METHOD, lambda i: fixed_point(subspace, weights[i], noisy_points[i], steps=max_steps)
        ),
        evaluate_method(DISTANCE_METHOD, lambda i: solve_from_distances(subspace, weights[i], neighbour_count)),
        by_ridge[best_ridge],
        evaluate_method(PCA_BASELINE, reconstructions.__getitem__),
        evaluate_method(NOISY_BASELINE, noisy_points.__getitem__),
    ]
    return [*map(add_distances, results)], TunedParameters(best_ridge, best_rank)


def _tune_linear_pca(training_points: Array, clean_points: Array, noisy_points: Array) -> tuple[int, Array]:
    """Return the number of components that minimises PCA's error, and its reconstructions of `noisy_points`."""
    mean = training_points.mean(axis=0)
    axes = np.linalg.svd(training_points - mean, full_matrices=False)[2]
    scores, clean_scores = (noisy_points - mean) @ axes.T, (clean_points - mean) @ axes.T
    rank = int(np.argmin(np.cumsum(np.sum((scores - clean_scores) ** 2 - clean_scores**2, axis=0)))) + 1
    return rank, mean + scores[:, :rank] @ axes[:rank]


def find_common_indices(results: Sequence[DenoisingResult]) -> list[int]:
    """Return the indices of the points that every method solved, ignoring a method that solved none."""
    return sorted(set.intersection(*(set(result.points) for result in results if result.points)))
