"""Correct digits, and the distance between two answers. They inform the reader and never decide a verdict."""

import math
from dataclasses import replace

import numpy as np

from kpca_audit.verification.linalg import align_columns, compute_column_norms
from kpca_audit.verification.normalization import NormalizedAnswer
from kpca_audit.verification.reference import CheckContext, ReferenceSolution
from kpca_audit.verification.tolerances import MAX_ERROR_RATIO
from kpca_cases.conventions import Conventions
from kpca_cases.problems import Array

MAX_DIGITS = 16.0


def convert_to_digits(relative_error: float) -> float:
    if not relative_error < 1:
        return 0.0
    return min(MAX_DIGITS, round(-math.log10(max(relative_error, 10**-MAX_DIGITS)), 1))


@np.errstate(all="ignore")
def compute_correct_digits(
    reference: ReferenceSolution, answer: NormalizedAnswer, precision: str = "double"
) -> float | None:
    """Return the digits of the least accurate output, or None if the exact answer is all zeros."""
    tolerance = reference.compute_strict_tolerance(Conventions(precision=precision))
    if reference.norm <= tolerance.limit:
        return None
    context = reference.build_context(answer, tolerance)
    forward_error = float(np.max([0.0, *context.compute_relative_errors()]))
    # The digits must agree with the verdict. Beyond the limit they are at most those of the backward error that the
    # checks measure. Within it, a larger forward error is due to the condition of the problem.
    ratio = context.compute_max_ratio()
    backward_error = ratio * tolerance.absolute / reference.norm
    if ratio > MAX_ERROR_RATIO:
        return convert_to_digits(max(forward_error, backward_error))
    return convert_to_digits(min(forward_error, tolerance.limit / reference.norm))


def compute_column_error(context: CheckContext, columns: Array, eigenvalues: Array) -> float:
    """Return the relative distance from the `columns` for these true `eigenvalues` to the nearest exact ones.

    Signs and the bases of clusters are free, and so is the mixing that one rounding of the matrix would cause.
    """
    reference, basis = context.reference, context.reference.eigenvectors
    noise, spectrum = 2 * context.tolerance.epsilon * reference.norm, reference.eigenvalues[: basis.shape[1]]
    squares, slack = (np.ones_like(eigenvalues), 0.0) if reference.has_unit_columns else (eigenvalues, noise)
    coefficients = basis.conj().T @ columns
    if not reference.has_all_eigenvectors:  # the rest of each column counts as lying along the next eigenvector
        coefficients = np.vstack([coefficients, compute_column_norms(columns - basis @ coefficients)])
        spectrum = np.append(reference.eigenvalues, reference.next_estimate)[: len(coefficients)]
    gaps = np.abs(spectrum[:, None] - eigenvalues)
    allowed_mixing = np.where(gaps > context.tolerance.limit, np.sqrt(squares) * noise / gaps, np.inf)
    mixing = compute_column_norms(np.maximum(np.abs(coefficients) - allowed_mixing, 0))
    gram_errors = np.abs(columns.conj().T @ columns - np.diag(squares)) - slack
    gram_errors /= np.add.outer(compute_column_norms(columns), np.sqrt(squares))
    return float(np.max([mixing.max(initial=0), gram_errors.max(initial=0)])) / reference.column_scale


@np.errstate(all="ignore")
def compute_distance(reference: ReferenceSolution, first: NormalizedAnswer, second: NormalizedAnswer) -> float | None:
    """Return the largest difference between two answers' columns after alignment, relative to the first component."""
    if first.columns is None or second.columns is None or reference.norm == 0:
        return None
    if not (np.isfinite(first.columns).all() and np.isfinite(second.columns).all()):
        return math.inf
    distances = [0.0]
    eigenvectors, *columns = reference.convert_to_euclidean(reference.eigenvectors, first.columns, second.columns)
    first, second = replace(first, columns=columns[0]), replace(second, columns=columns[1])
    for cluster in reference.find_eigenvalue_clusters():
        left, right = (_select_columns(reference, answer, cluster) for answer in (first, second))
        if left.shape != right.shape or not left.size:  # the answers resolve a tie in the selection differently
            continue
        distance = compute_column_norms(left - align_columns(right, left)).max()
        if left.shape[1] < cluster.stop - cluster.start:  # the subspaces may differ, so compare only invariants
            basis = eigenvectors[:, cluster]
            outside = max(
                compute_column_norms(block - basis @ (basis.conj().T @ block)).max() for block in (left, right)
            )
            distance = min(distance, max(outside, np.abs(np.linalg.svdvals(left) - np.linalg.svdvals(right)).max()))
        distances.append(distance)
    return float(np.max(distances) / reference.column_scale)


def _select_columns(reference: ReferenceSolution, answer: NormalizedAnswer, cluster: slice) -> Array:
    """Return the requested columns that belong to a cluster."""
    assert answer.columns is not None
    positions = np.arange(answer.columns.shape[1]) if answer.indices is None else answer.indices
    is_requested = (positions[:, None] == reference.requested_positions).any(axis=1)
    return answer.columns[:, is_requested & (positions >= cluster.start) & (positions < cluster.stop)]
