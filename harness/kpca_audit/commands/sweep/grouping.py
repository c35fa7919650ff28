"""The rule that decides `structure`: split the rows recursively wherever a calibrated test finds a gap or a valley.

The rule uses neither γ nor controls, and always standardises. docs/sweep.md gives its measured error rates.
"""

import numpy as np
from scipy.spatial import KDTree

from kpca_audit.analysis.preparation import scale_by_powers_of_two, standardise_values
from kpca_audit.commands.sweep.graph_cut import find_graph_split
from kpca_audit.commands.sweep.linear_split import (
    compute_principal_scores,
    find_gap_split,
    find_valley_split,
)
from kpca_audit.commands.sweep.neighbour_graph import Indices, Mask
from kpca_cases.problems import Array

MIN_TESTED_ROWS, MAX_TESTED_ROWS = 40, 1000  # the range over which the tests are calibrated
SUBGROUP_MARGIN = 1.25  # every group is another chance of a false split, so later splits need stronger evidence
MAX_DISCRETE_LEVELS = 12  # flags, ratings and codes have gaps between their values whether or not there are groups
JITTER_SCALE = 0.6  # in steps; from 0.5 up, the noise leaves no valley between two adjacent levels


def find_groups(values: Array, seed: int) -> Indices:
    """Return each row's group, numbered from 0 by decreasing size. All are 0 if there is no significant split."""
    rng = np.random.default_rng(seed)
    pending, groups = [np.arange(len(values))], []
    while pending:
        rows = pending.pop()
        side = find_split(values[rows], 1 if len(rows) == len(values) else SUBGROUP_MARGIN, rng)
        if side is None:
            groups.append(rows)
        else:
            pending += [rows[side], rows[~side]]
    codes = np.empty(len(values), np.intp)
    for code, rows in enumerate(sorted(groups, key=lambda rows: (-len(rows), rows[0]))):
        codes[rows] = code
    return codes


def find_split(values: Array, margin: float, rng: np.random.Generator) -> Mask | None:
    """Return one side of a split whose evidence is at least `margin` times the critical value, or None."""
    points, tested_rows = select_tested_rows(values)
    if len(tested_rows) < MIN_TESTED_ROWS:
        return None
    sample_rows = rng.permutation(tested_rows)[:MAX_TESTED_ROWS]
    sample = points[sample_rows][:, np.ptp(points[sample_rows], axis=0) > 0]
    is_smooth = np.array([not has_point_mass(column) for column in sample.T])
    sample = jitter_ties(standardise_values(sample), rng)
    # In the order of how exactly they place the boundary.
    side = find_gap_split(sample, margin)
    if side is None:
        side = find_graph_split(compute_principal_scores(sample), margin, rng)
    if side is None and is_smooth.any():
        side = find_valley_split(sample[:, is_smooth], margin, rng)
    if side is None or side.all() or not side.any():
        return None
    return np.asarray(side[KDTree(points[sample_rows]).query(points)[1]])  # untested rows follow the nearest tested row


def select_tested_rows(values: Array) -> tuple[Array, Indices]:
    """Return the continuous columns, clipped and standardised, and the indices of distinct rows without an outlier."""
    scaled = scale_by_powers_of_two(values)
    low, high = np.quantile(scaled, [0.03, 0.97], axis=0)
    reach = np.where(high > low, high - low, np.inf)
    clipped = scaled.clip(low - reach, high + reach)
    points = standardise_values(clipped).round(6)  # values that differ only by rounding are ties
    is_continuous = count_levels(points) > MAX_DISCRETE_LEVELS
    points, inliers = points[:, is_continuous], np.flatnonzero((clipped == scaled)[:, is_continuous].all(axis=1))
    return points, inliers[np.unique(points[inliers], axis=0, return_index=True)[1]]


def count_levels(points: Array) -> Indices:
    """Return the number of distinct values in each column."""
    return np.asarray(1 + np.count_nonzero(np.diff(np.sort(points, axis=0), axis=0), axis=0))


def has_point_mass(column: Array) -> bool:
    """Whether one value is far more frequent than the adjacent ones. Censoring makes such a mode without any groups."""
    counts = np.unique(column, return_counts=True)[1]
    adjacent_counts = np.maximum(np.r_[0, counts[:-1]], np.r_[counts[1:], 0])
    return bool(np.any(counts - adjacent_counts > np.maximum(4 * np.sqrt(adjacent_counts + 1), 0.02 * len(column))))


def jitter_ties(points: Array, rng: np.random.Generator) -> Array:
    """Add enough noise to the tied values of standardised `points` to fill the steps between them, and restandardise.

    The noise has the correlation of the data. Independent noise would turn a rounded line into a chain of clusters.
    """
    scales = JITTER_SCALE * np.column_stack([_compute_tie_steps(column) for column in points.T])
    factor = np.linalg.qr(points, mode="r") / np.sqrt(len(points))
    return standardise_values(points + scales * (rng.standard_normal((len(points), len(factor))) @ factor))


def _compute_tie_steps(column: Array) -> Array:
    """Return the distance from each tied value to the nearest other value, and 0 for the values that occur once."""
    levels, level_indices, counts = np.unique(column, return_inverse=True, return_counts=True)
    steps = np.diff(levels, prepend=-np.inf, append=np.inf)
    return np.where(counts > 1, np.minimum(steps[:-1], steps[1:]), 0)[level_indices]
