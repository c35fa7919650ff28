"""Aligns the reference solution with printed values: their scale, their signs and their basis of each cluster."""

import itertools
from typing import Any

import numpy as np

from kpca_audit.analysis.quantities import Quantities, WithTolerance
from kpca_audit.commands.claims.comparison import compute_rounding_bounds, convert_to_floats
from kpca_audit.verification.kernel_pca import KernelPCAReference
from kpca_audit.verification.linalg import align_columns, compute_column_norms
from kpca_audit.verification.tolerances import MAX_ERROR_RATIO
from kpca_cases.conventions import Conventions
from kpca_cases.problems import Array

MAX_PROCRUSTES_ITERATIONS = 100
CLUSTER_RELATIVE_GAP = 1e-6  # eigenvalues with a smaller relative gap are nearly equal


def compute_aligned_quantities(
    reference: KernelPCAReference, stated: Quantities, rows: list[int], conventions: Conventions
) -> Quantities:
    """Each value has the tolerance of a correct float64 program, so `stated` may have all 17 digits."""
    n, computed = reference.problem.size, {}
    noise = reference.resolution
    if "eigenvalues" in stated:
        printed = convert_to_floats(stated["eigenvalues"])
        values = reference.eigenvalues[: len(printed)]
        values = np.where((printed < 0) & (values < -noise) | (values > noise), values, 0)  # clamping is optional
        divisor = conventions.get_eigenvalue_divisor(n)
        computed["eigenvalues"] = WithTolerance(
            *(np.ldexp(unscaled / divisor, 2 * reference.exponent) for unscaled in (values, noise))
        )
    if tables := {key: stated[key] for key in ("scores", "new_scores") if key in stated}:
        printed, rounding = _stack_tables(list(tables.values()), len(rows) + len(reference.new_rows), n)
        # Rounding may mix nearly equal components strongly, but only by a rotation. The narrow clusters bound the
        # size of the mixing, and the wide ones require it to be a rotation.
        alignments = [
            _align_scores(clusters, *_compute_scores(reference, clusters, rows, noise, conventions), printed, rounding)
            for clusters in (
                reference.find_eigenvalue_clusters(),
                reference.find_eigenvalue_clusters(CLUSTER_RELATIVE_GAP),
            )
        ]
        fitted, tolerance = max(alignments, key=lambda pair: np.any(np.abs(printed - pair[0]) > rounding + pair[1]))
        # A null component has an arbitrary direction, but its norm is bounded.
        null_mask = np.arange(n) >= sum(
            cluster.stop - cluster.start for cluster in reference.find_eigenvalue_clusters()
        )
        min_norms = compute_column_norms(np.nan_to_num(np.abs(printed) - rounding)[: len(rows)].clip(0))
        tolerance[:, null_mask & (min_norms > tolerance[0] * (1 + CLUSTER_RELATIVE_GAP))] = 0
        for key, table in tables.items():
            block = np.s_[: len(rows)] if key == "scores" else np.s_[len(rows) :], np.s_[: len(table[0])]
            computed[key] = WithTolerance(fitted[block], tolerance[block])
    return computed


def _stack_tables(tables: list[Any], *shape: int) -> tuple[Array, Array]:
    """The printed values, padded with NaN to `shape`, and their rounding bounds."""
    printed, rounding = np.full(shape, np.nan), np.zeros(shape)
    for table, first_row in zip(tables, itertools.accumulate(map(len, tables), initial=0), strict=False):
        block = np.s_[first_row : first_row + len(table), : len(table[0])]
        printed[block], rounding[block] = convert_to_floats(table), compute_rounding_bounds(table)
    return printed, rounding


@np.errstate(all="ignore")
def _compute_scores(
    reference: KernelPCAReference, clusters: list[slice], rows: list[int], noise: float, conventions: Conventions
) -> tuple[Array, Array]:
    """The scores of `rows` and then of the new points, in all n components, and the tolerance of each score."""
    n = reference.problem.size
    values = reference.eigenvalues
    nonzero_mask = values > noise
    roots = np.ldexp(np.sqrt(np.where(nonzero_mask, values, noise)), reference.exponent)
    unit_scores = np.vstack([reference.eigenvectors[rows], reference.new_rows @ reference.eigenvectors / values])
    unit_scores[:, ~nonzero_mask] = 0
    new_row_norms = compute_column_norms(reference.new_rows.T) / max(reference.norm, noise)
    row_factors = np.maximum(np.append(np.ones(len(rows)), new_row_norms), 1)
    tolerance = np.ones(n)  # a null component is any unit vector, scaled by √noise
    gaps = np.concatenate([[np.inf], -np.diff(values), [np.inf]])
    for cluster in clusters:
        relative_width = np.ptp(values[cluster]) / values[cluster.start]  # rotating columns of unequal norm is inexact
        tolerance[cluster] = (
            noise / min(gaps[cluster.start], gaps[cluster.stop], values[cluster.start]) + relative_width
        )
    scale = {"unit": np.ones(n), "sqrt-lambda": roots, "sqrt-n-lambda": roots * np.sqrt(n)}[conventions.scores]
    return unit_scores * scale, np.outer(row_factors, tolerance * scale)


def _align_scores(
    clusters: list[slice], exact: Array, tolerance: Array, printed: Array, rounding: Array
) -> tuple[Array, Array]:
    """Rotate each cluster of `exact`, and flip each single component, to minimise the distance to `printed`."""
    fitted, tolerance = exact.copy(), tolerance.copy()
    for cluster in clusters:
        fitted[:, cluster] = _solve_procrustes(exact[:, cluster], printed[:, cluster])
        if cluster.stop - cluster.start > 1:  # the rotation is fitted to rounded values and propagates their errors
            tolerance[:, cluster] += min(np.linalg.norm(rounding[:, cluster]), 2 * rounding[:, cluster].max())
    return np.where(
        np.abs(fitted) < tolerance / MAX_ERROR_RATIO**2, 0, fitted
    ), tolerance  # rounding noise is reported as 0


def _solve_procrustes(exact: Array, printed: Array) -> Array:
    """Orthogonal Procrustes, with the NaN entries of `printed` imputed from the previous iterate until convergence."""
    scale = np.abs(exact).max() or 1.0
    exact, printed = exact / scale, np.clip(printed, -scale * len(exact.T), scale * len(exact.T)) / scale
    missing_mask = np.isnan(printed)
    fitted = align_columns(exact, _impute_columns(exact, np.nan_to_num(printed), missing_mask.all(axis=0)))
    for _ in range(MAX_PROCRUSTES_ITERATIONS if missing_mask.any() else 0):
        fitted, previous = align_columns(exact, np.where(missing_mask, fitted, printed)), fitted
        if np.allclose(fitted[~missing_mask], previous[~missing_mask], rtol=0, atol=1e-14):
            break
    return fitted * scale


def _impute_columns(exact: Array, printed: Array, column_mask: Any) -> Array:
    """Fill the columns in `column_mask` so that the rows of `printed` best match the Gram matrix of `exact`."""
    q, r = np.linalg.qr(np.hstack([exact, printed]))
    expected, actual = np.hsplit(r, 2)
    values, vectors = np.linalg.eigh(expected @ expected.T - actual @ actual.T)
    columns = (q @ vectors * np.sqrt(np.maximum(values, 0)))[:, ::-1][:, : column_mask.sum()]
    imputed = printed.copy()
    imputed[:, np.flatnonzero(column_mask)[: columns.shape[1]]] = columns
    return imputed
