"""Claims of the IX lesson on concentric rings and on its negative control."""

import itertools
from typing import Any

import numpy as np
from mpmath import mp
from scipy.optimize import brentq
from scipy.spatial.distance import cdist

from kpca_audit.analysis.lesson_fits import (
    LINEAR_KERNEL,
    RBF_KERNEL,
    Solver,
    build_rbf_kernel,
    compute_centred_matrix,
    compute_kernel_matrix,
    fit_kpca,
    get_recorded_fit,
    solve_with_numpy,
    solve_with_oracle,
)
from kpca_audit.analysis.lesson_metrics import (
    GROUP_LABELS,
    RING_RADII,
    SMALL_RING_GAMMAS,
    SMALL_RING_RADII,
    compute_group_spread,
    compute_line_component,
    compute_line_gaps,
    compute_margin,
    compute_spread_to_gap_ratio,
    find_radial_rank,
    fit_rings,
    generate_random_controls,
    is_separable,
)
from kpca_audit.analysis.quantities import Quantities, Spread
from kpca_audit.commands.claims.catalogue import register_claims
from kpca_cases.families.lessons import GAMMA_SWEEP, generate_line, generate_rings


@register_claims("radial-eigenvector")
def compute_radial_residuals() -> Quantities:
    s, residuals, distances = GROUP_LABELS / mp.sqrt(8), [], []
    for radii, gamma in itertools.product(RING_RADII, GAMMA_SWEEP):
        points, kernel, fit = generate_rings(*radii), build_rbf_kernel(gamma), fit_rings(gamma, radii=radii)
        eigenvalue = s @ compute_kernel_matrix(points, kernel) @ s
        residuals.append(compute_centred_matrix(points, kernel) @ s - s * eigenvalue)
        distances.append(np.abs(fit.scores[:, find_radial_rank(fit) - 1]) - mp.sqrt(eigenvalue / 8))
    return {
        "largest residual over both sets of rings and the sweep": np.abs(residuals).max(),
        "largest distance of a score from ±√(λ/8)": np.abs(distances).max(),
    }


@register_claims("separation-needs-radial")
def compute_separability_by_dimension() -> Quantities:
    scores = fit_rings(0.5).scores
    return {
        **{f"separable in {k} components": is_separable(scores[:, :k]) for k in (2, 4)},
        "margins in 1 to 7 components": [compute_margin(scores[:, :k]) for k in range(1, 8)],
    }


@register_claims("linear-cannot-separate")
def compute_linear_separability() -> Quantities:
    return {"separable": is_separable(fit_kpca(generate_rings(), LINEAR_KERNEL, 2).scores)}


@register_claims("rings-spectrum")
def compute_ring_spectrum(solver: Solver = solve_with_oracle) -> Quantities:
    eigenvalues = fit_rings(0.5, solver).eigenvalues
    return {
        "eigenvalues": eigenvalues,
        "trace minus their sum": compute_centred_matrix(generate_rings(), RBF_KERNEL).trace() - eigenvalues.sum(),
    }


@register_claims("rings-radial-fourth")
def compute_ring_radial_ranks(solver: Solver = solve_with_oracle) -> Quantities:
    return {"ranks": [find_radial_rank(fit_rings(gamma, solver)) for gamma in GAMMA_SWEEP]}


@register_claims("rings-radial-constant-binary64")
def compute_float64_radial_spread() -> Quantities:
    fits = [fit_rings(gamma, solver) for gamma in GAMMA_SWEEP for solver in (get_recorded_fit, solve_with_numpy)]
    spreads = [compute_group_spread(fit.eigenvectors[:, find_radial_rank(fit) - 1]) for fit in fits]
    return {"spread within a ring": Spread(spreads)}


@register_claims("rings-radii")
def compute_projected_radii(solver: Solver = solve_with_oracle) -> Quantities:
    coordinates = fit_rings(0.5, solver).scores[:, :2]
    radii = (coordinates**2).sum(axis=1) ** 0.5
    return {
        "inner radii": radii[:4],
        "outer radii": radii[4:],
        "ratio": radii[4] / radii[0],
        "cosines between corresponding points": (coordinates[:4] * coordinates[4:]).sum(axis=1)
        / (radii[:4] * radii[4:]),
    }


@register_claims("rings-tied-pair")
def compute_leading_eigenvalue_gap() -> Quantities:
    eigenvalues = fit_rings(0.5).eigenvalues
    return {"λ₁ − λ₂": eigenvalues[0] - eigenvalues[1]}


@register_claims("rings-distances")
def compute_projected_distances() -> Quantities:
    z = fit_rings(0.5).scores[:, :2]
    return {
        "to the corresponding outer point": mp.norm(z[0] - z[4]),
        "to the adjacent inner point": mp.norm(z[0] - z[2]),
    }


@register_claims("rings-mean-square")
def compute_ring_mean_square(solver: Solver = solve_with_oracle) -> Quantities:
    return {"mean square": (fit_rings(0.5, solver).scores[:, 0] ** 2).sum() / 8}


@register_claims("rings-radial-means")
def compute_ring_means(solver: Solver = solve_with_oracle) -> Quantities:
    scores = fit_rings(0.5, solver).align_signs(0).scores
    means = scores.reshape(2, 4, 7).mean(axis=1)
    return {
        "ring means of component 4": means[:, 3],
        "spread of component 4 within a ring": compute_group_spread(scores[:, 3]),
        "largest ring mean of the others": np.abs(np.delete(means, 3, axis=1)).max(),
    }


@register_claims("rings-block-sums")
def compute_kernel_block_sums() -> Quantities:
    k, squared_distances = (
        compute_kernel_matrix(generate_rings(), RBF_KERNEL),
        cdist(generate_rings(), generate_rings(), "sqeuclidean"),
    )
    blocks = [np.s_[:4, :4], np.s_[4:, 4:], np.s_[:4, 4:]]
    distinct_distances = [d for block in blocks for d in np.unique(squared_distances[block]) if d]
    inner_sum, outer_sum, cross_sum = (k[block].sum() for block in blocks)
    return {
        "squared distances: inner, outer, between": distinct_distances,
        "block sums": [inner_sum, outer_sum, cross_sum],
        "λ": (inner_sum + outer_sum - 2 * cross_sum) / 8,
    }


@register_claims("small-rings-ranks")
def compute_small_ring_radial_ranks(solver: Solver = solve_with_oracle) -> Quantities:
    ranks = [find_radial_rank(fit_rings(gamma, solver, SMALL_RING_RADII)) for gamma in SMALL_RING_GAMMAS]
    return {"ranks over the sweep, with 1.5, 1.6 and 50": ranks}


@register_claims("small-rings-crossing")
def find_crossing_gamma() -> Quantities:
    return {"γ": brentq(lambda gamma: float(_compute_radial_gap(gamma, solve_with_oracle)), 1.0, 2.0, xtol=1e-9)}


@register_claims("small-rings-lead-5")
def compute_radial_gap_at_gamma_5(solver: Solver = solve_with_oracle) -> Quantities:
    return {"eigenvalue gap": _compute_radial_gap(5.0, solver)}


@register_claims("small-rings-lead-50")
def compute_radial_gap_at_gamma_50(solver: Solver = solve_with_oracle) -> Quantities:
    return {"eigenvalue gap": _compute_radial_gap(50.0, solver)}


@register_claims("small-rings-window")
def compute_small_ring_separability() -> Quantities:
    scores = [fit_rings(gamma, radii=SMALL_RING_RADII).scores[:, :2] for gamma in (1.0, 5.0)]
    return {"separable at γ = 1 and 5": [*map(is_separable, scores)], "margins": [*map(compute_margin, scores)]}


@register_claims("line-gap-small-gamma")
def compute_small_gamma_line_gaps(solver: Solver = solve_with_oracle) -> Quantities:
    gaps = compute_line_gaps(0.001, solver)
    return {"largest gap": gaps.max(), "mean gap": gaps.sum() / len(gaps)}


@register_claims("line-gap-large-gamma")
def compute_large_gamma_line_gaps(solver: Solver = solve_with_oracle) -> Quantities:
    return {"largest gaps": [compute_line_gaps(gamma, solver).max() for gamma in (2.0, 5.0, 10.0)]}


@register_claims("line-gap-location")
def find_largest_gap_indices(solver: Solver = solve_with_oracle) -> Quantities:
    return {"index of the largest gap": [np.abs(compute_line_gaps(gamma, solver)).argmax() for gamma in GAMMA_SWEEP]}


@register_claims("line-monotonicity")
def count_decreasing_steps(solver: Solver = solve_with_oracle) -> Quantities:
    decreasing_mask = np.array([compute_line_gaps(gamma, solver) < 0 for gamma in GAMMA_SWEEP])
    return {
        "decreasing end steps at each γ": decreasing_mask[:, [0, -1]].sum(axis=1),
        "monotone up to 0.05": not decreasing_mask[np.array(GAMMA_SWEEP) <= 0.05].any(),
    }


@register_claims("line-mean-square")
def compute_line_mean_square(solver: Solver = solve_with_oracle) -> Quantities:
    return {"mean square": (compute_line_component(0.5, solver) ** 2).sum() / 8}


@register_claims("line-two-groups")
def compute_line_histograms() -> Quantities:
    components = [compute_line_component(gamma).astype(float) for gamma in (2.0, 5.0, 10.0)]
    return {
        f"{name} bins": [np.histogram(component, bins)[0] for component in components]
        for name, bins in (("three", 3), ("four", 4))
    }


@register_claims("control-must-fail")
def compare_rings_with_control() -> Quantities:
    scores_by_name = {"rings": fit_rings(0.5).scores, "line": fit_kpca(generate_line(), RBF_KERNEL, 7).scores}
    return {
        **{f"spread/gap on the {name}": compute_spread_to_gap_ratio(scores) for name, scores in scores_by_name.items()},
        "margin of the line's first component": compute_margin(scores_by_name["line"][:, :1]),
    }


@register_claims("mean-square-is-vacuous")
def compute_control_mean_squares() -> Quantities:
    fits = [fit_kpca(points, RBF_KERNEL, 1, solve_with_numpy) for points in generate_random_controls()]
    mean_squares = np.array([np.mean(fit.scores**2) for fit in fits])
    return {
        "mean square": Spread(mean_squares.tolist()),
        "largest difference from λ₁/n": np.abs(mean_squares - [fit.eigenvalues[0] / 8 for fit in fits]).max(),
    }


def _compute_radial_gap(gamma: float, solver: Solver) -> Any:
    """The small rings' radial eigenvalue minus the largest other eigenvalue."""
    fit = fit_rings(gamma, solver, SMALL_RING_RADII)
    radial_index = find_radial_rank(fit) - 1
    return fit.eigenvalues[radial_index] - np.delete(fit.eigenvalues, radial_index).max()
