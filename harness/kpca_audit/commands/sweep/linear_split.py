"""Splits by a hyperplane: an empty interval, or a valley of the density, along one direction.

These tests see every column, so they find groups that irrelevant columns hide from a neighbour graph.
"""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import KDTree
from scipy.special import chdtrc, ndtr

from kpca_audit.analysis.preparation import standardise_values
from kpca_audit.commands.sweep.neighbour_graph import Mask
from kpca_cases.problems import Array

COMPONENT_COUNT = 4
FLANK_COUNT = 10  # spacings on each side with which a gap is compared
GAP_LEVEL = 1e-5  # far below 5%, because directions are fitted to the data and densities are not uniform
BIN_COUNT = 60
BANDWIDTH = 4  # in bins
PERMUTATION_COUNT = 19
COLUMN_DEPENDENCE_LEVEL = 0.002
# A bridge or a dependence is hard to detect in few rows, so there a valley must be deeper and their z-scores lower.
CALIBRATED_ROW_COUNTS = (40, 80, 100, 150, 200, 300)
CRITICAL_DEPTHS = (11.0, 8.0, 5.0, 2.8, 1.9, 0.9)
MAX_BRIDGES = (0.0, 0.0, 0.5, 0.5, 1.2, 2.6)
MAX_DEPENDENCES = (0.5, 1.0, 1.5, 2.0, 2.0, 3.0)


@dataclass(frozen=True, eq=False)
class Valley:
    depth: float
    projection: Array
    threshold: float

    @property
    def side(self) -> Mask:
        return self.projection > self.threshold


def compute_principal_scores(points: Array, max_count: int = COMPONENT_COUNT) -> Array:
    """Return up to `max_count` principal components of standardised points, without those that are rounding noise."""
    vectors, singular_values, _ = np.linalg.svd(points, full_matrices=False)
    count = min(max_count, np.count_nonzero(singular_values > 1e-4 * np.sqrt(len(points))))
    return np.asarray(vectors[:, :count] * singular_values[:count])


def compute_candidate_projections(points: Array) -> Array:
    """Return as rows each column, and the direction to which 2-means converges from each whitened component."""
    whitened = compute_principal_scores(points)
    whitened /= whitened.std(axis=0)
    sides = whitened > 0
    for _ in range(10):
        first, second = (whitened.T @ members / members.sum(axis=0) for members in (sides, ~sides))
        projections = whitened @ (first - second)
        sides = projections > np.sum(first**2 - second**2, axis=0) / 2
    return np.vstack([points.T, projections.T])


def find_gap_split(points: Array, margin: float) -> Mask | None:
    """Return one side of an interval that is too wide to be empty by chance, or None.

    Under a locally uniform density, a spacing exceeds t times the sum of m others with probability (1 + t)^−m. A
    Bonferroni correction allows for all spacings of all projections.
    """
    projections = compute_candidate_projections(points)
    values = np.sort(projections)
    gaps = np.diff(values)[:, FLANK_COUNT:-FLANK_COUNT]
    flanks = values[:, 2 * FLANK_COUNT + 1 :] - values[:, : -2 * FLANK_COUNT - 1] - gaps
    evidence = 2 * FLANK_COUNT * np.log1p(gaps / (flanks + 1e-9))
    if evidence.max() < margin * np.log(evidence.size / GAP_LEVEL):
        return None
    direction, index = np.unravel_index(evidence.argmax(), evidence.shape)
    return np.asarray(projections[direction] > values[direction, FLANK_COUNT + index])


def find_valley_split(points: Array, margin: float, rng: np.random.Generator) -> Mask | None:
    """Return one side of a significant valley, or None.

    A circle or a U also has a valley in its projection. A valley counts only if it has no more rows than the tails of
    the two sides explain, and if within each side the projection is independent of the other directions.
    """
    critical_depth, max_bridge, max_dependence = (
        np.interp(len(points), CALIBRATED_ROW_COUNTS, limits)
        for limits in (CRITICAL_DEPTHS, MAX_BRIDGES, MAX_DEPENDENCES)
    )
    valley = find_deepest_valley(points)
    if valley.depth < margin * critical_depth or measure_bridge(valley) > max_bridge:
        return None
    direction = valley.projection / np.linalg.norm(valley.projection)
    residuals = points - np.outer(direction, direction @ points)
    if measure_dependence(residuals, valley, rng) > max_dependence or has_dependent_column(residuals, valley):
        return None
    return valley.side


def find_deepest_valley(points: Array) -> Valley:
    """Search smoothed histograms for the bin that lies the most standard errors below the peaks on both sides."""
    projections = compute_candidate_projections(points)
    lows, highs = np.quantile(projections, [0.01, 0.99], axis=1, keepdims=True)
    widths = (highs - lows) / BIN_COUNT + 1e-12
    bins = np.floor((projections - lows) / widths).clip(-1, BIN_COUNT).astype(np.intp) + 1
    histograms = np.array([np.bincount(row, minlength=BIN_COUNT + 2)[1:-1] for row in bins], dtype=float)
    # Scaled so that variance equals mean, as for Poisson counts. A difference of Anscombe roots then has variance 1.
    counts = 2 * np.sqrt(np.pi) * BANDWIDTH * gaussian_filter1d(histograms, BANDWIDTH, mode="constant")
    roots = np.sqrt(2 * counts + 0.75)
    left_peaks = np.maximum.accumulate(roots, axis=1)
    right_peaks = np.maximum.accumulate(roots[:, ::-1], axis=1)[:, ::-1]
    peaks = np.minimum(left_peaks, right_peaks)
    # Random dips keep much of their peak's density, are common on a plateau beside a higher peak, and grow with the
    # number of columns searched. Each of these lowers the depth.
    density_ratios = (roots / peaks) ** 2
    z_scores = np.maximum(peaks - roots - 0.3 * density_ratios * np.minimum(np.abs(left_peaks - right_peaks), 3), 0)
    depths = z_scores**2 / (0.2 + 1.6 * density_ratios) / (5.3 + 1.7 * np.log(points.shape[1]))
    direction, index = np.unravel_index(depths.argmax(), depths.shape)
    threshold = lows[direction] + (index + 0.5) * widths[direction]
    return Valley(depths.max(), projections[direction], threshold.item())


def measure_bridge(valley: Valley) -> float:
    """Return the z-score of the row count in the middle third between the sides' medians, against Gaussian tails."""
    sides = valley.projection[~valley.side], valley.projection[valley.side]
    low, high = map(np.median, sides)
    edges = np.linspace(low, high, 4)[1:3]
    expected = 0.0
    for values, median in zip(sides, (low, high), strict=True):
        deviation = 1.4826 * np.median(np.abs(values - median)) + 1e-12  # robust, so that a bridge does not widen it
        expected += len(values) * np.ptp(ndtr((edges - median) / deviation))
    observed = np.count_nonzero((edges[0] < valley.projection) & (valley.projection < edges[1]))
    return float(2 * (np.sqrt(observed) - np.sqrt(expected)))


def measure_dependence(residuals: Array, valley: Valley, rng: np.random.Generator) -> float:
    """Return the z-score by which permuting the projection within each side raises the nearest-neighbour entropy."""
    scores = compute_principal_scores(residuals, 2)
    entropies = np.zeros(1 + PERMUTATION_COUNT)
    for members in (valley.side, ~valley.side):
        if scores.size and members.sum() >= 8:
            sample = standardise_values(np.column_stack([valley.projection, scores])[members])
            for index in range(len(entropies)):
                entropies[index] += np.log(KDTree(sample).query(sample, [2, 3, 4, 5])[0] + 1e-12).sum()
                rng.shuffle(sample[:, 0])
    return float((entropies[1:].mean() - entropies[0]) / (entropies[1:].std() + 1e-9))


def has_dependent_column(residuals: Array, valley: Valley) -> bool:
    """Whether the mean or the spread of any residual column is correlated with the projection within the sides.

    Irrelevant columns can fill the principal components that `measure_dependence` sees, and so hide a curve from it.
    """
    residuals = residuals[:, residuals.std(axis=0) > 1e-4]
    chi_squares = np.zeros(residuals.shape[1])
    for members in (valley.side, ~valley.side):
        ranks = standardise_values(valley.projection[members].argsort().argsort()[:, None].astype(float))[:, 0]
        centred = residuals[members] - residuals[members].mean(axis=0)
        for feature in (centred, np.abs(centred)):
            chi_squares += (ranks @ standardise_values(feature)) ** 2 / len(ranks)
    return bool(np.any(chdtrc(4, chi_squares) * len(chi_squares) < COLUMN_DEPENDENCE_LEVEL))  # Bonferroni
