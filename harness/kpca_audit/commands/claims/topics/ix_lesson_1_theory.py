"""Claims of the IX lesson on kernels, centring, projection and the limits of γ."""

import numpy as np
from mpmath import mp
from scipy.spatial.distance import pdist

from kpca_audit.analysis.lesson_fits import (
    LINEAR_KERNEL,
    RBF_KERNEL,
    Solver,
    build_rbf_kernel,
    compute_centred_matrix,
    compute_kernel_matrix,
    fit_kpca,
    solve_with_numpy,
    solve_with_oracle,
)
from kpca_audit.analysis.lesson_metrics import (
    RING_RADII,
    build_centring_matrix,
    compare_with_pca,
    find_radial_rank,
    fit_rings,
)
from kpca_audit.analysis.quantities import Quantities, UpToSigns
from kpca_audit.commands.claims.catalogue import register_claims
from kpca_cases.families.lessons import (
    generate_line,
    generate_rings,
    generate_standardised_swiss_roll,
    generate_three_points,
    generate_triangle,
)
from kpca_cases.kernels import Kernel
from kpca_cases.problems import Array
from kpca_implementations import textbook


@register_claims("poly-feature-map")
def compute_quadratic_features() -> Quantities:
    points = np.array([[1.0, 2.0], [3.0, 1.0]])
    feature_scales = np.array([1, mp.sqrt(2), 1])
    features = _compute_monomials(points) * feature_scales
    return {
        "kernel": compute_kernel_matrix(points, Kernel("polynomial", degree=2, coef0=0))[0, 1],
        "terms": features[0] * features[1],
        "features, in units of (1, √2, 1)": features / feature_scales,
    }


@register_claims("poly-feature-dimension")
def compute_polynomial_kernel_ranks() -> Quantities:
    points = np.random.default_rng(0).standard_normal((40, 2))

    def compute_rank(degree: int, coef0: int) -> int:
        kernel = Kernel("polynomial", 1, degree, coef0)
        return int(np.linalg.matrix_rank(textbook.compute_kernel_matrix(kernel, points, points)))

    return {f"ranks with c = {coef0}": [compute_rank(2, coef0), compute_rank(3, coef0)] for coef0 in (1, 0)}


@register_claims("ellipse-to-plane")
def compute_ellipse_feature_rank() -> Quantities:
    angles = np.linspace(0, 6, 30)
    features = _compute_monomials(np.column_stack([2 * np.cos(angles), np.sin(angles)]))
    return {"rank of the centred features": np.linalg.matrix_rank(features - features.mean(axis=0))}


@register_claims("linear-equals-pca")
def compare_linear_kpca_with_pca() -> Quantities:
    return compare_with_pca(generate_standardised_swiss_roll())


@register_claims("non-psd-negative-eigenvalues")
def compute_indefinite_min_eigenvalue() -> Quantities:
    centred_matrix = compute_centred_matrix(generate_rings(), Kernel("polynomial", degree=2, coef0=-1))
    return {"smallest eigenvalue of (x·y − 1)² on the rings": np.linalg.eigvalsh(centred_matrix.astype(float))[0]}


@register_claims("rbf-equals-mds")
def compare_rbf_kpca_with_mds() -> Quantities:
    squared_distances, j = 2 - 2 * compute_kernel_matrix(generate_rings(), RBF_KERNEL), build_centring_matrix(8)
    difference = -j @ squared_distances @ j / 2 - compute_centred_matrix(generate_rings(), RBF_KERNEL)
    return {"difference of the two matrices on the rings": np.abs(difference).max()}


@register_claims("at-most-n-minus-1")
def compute_last_eigenvalues() -> Quantities:
    fits = [
        fit_kpca(points, RBF_KERNEL, len(points))
        for points in (generate_three_points(), generate_triangle(), generate_rings())
    ]
    return {"last eigenvalue of three points, the triangle and the rings": [fit.eigenvalues[-1] for fit in fits]}


@register_claims("three-centring")
def compute_three_point_centring() -> Quantities:
    k = compute_kernel_matrix(generate_three_points(), LINEAR_KERNEL)
    return {
        "K": k,
        "row means": k.mean(axis=1),
        "grand mean": k.sum() / k.size,
        "Kc[0, 0]": compute_centred_matrix(generate_three_points(), LINEAR_KERNEL)[0, 0],
        "eigenvalues": fit_kpca(generate_three_points(), LINEAR_KERNEL, 3).eigenvalues,
    }


@register_claims("three-scores")
def compute_three_point_scores(solver: Solver = solve_with_oracle) -> Quantities:
    return {"scores": UpToSigns(fit_kpca(generate_three_points(), LINEAR_KERNEL, 1, solver).scores[:, 0])}


@register_claims("three-new-point")
def project_new_point(solver: Solver = solve_with_oracle) -> Quantities:
    new_points = np.array([[2.0]])
    fit = fit_kpca(generate_three_points(), LINEAR_KERNEL, 1, solver, new_points).align_signs(2)
    kernel_vector = compute_kernel_matrix(generate_three_points(), LINEAR_KERNEL, new_points)[0]
    return {
        "kernel vector": kernel_vector,
        "kernel vector mean": kernel_vector.sum() / 3,
        "centred": compute_centred_matrix(generate_three_points(), LINEAR_KERNEL, new_points)[0],
        "α": fit.alphas[:, 0],
        "score": fit.new_scores[0, 0],
    }


@register_claims("unit-axis")
def compute_feature_axis_norms() -> Quantities:
    alphas = fit_rings(0.5).alphas
    return {"αᵀKcα on the rings": (alphas.T @ compute_centred_matrix(generate_rings(), RBF_KERNEL) @ alphas).diagonal()}


@register_claims("fit-equals-transform")
def compare_fit_with_transform() -> Quantities:
    fit, centred_matrix = fit_rings(0.5), compute_centred_matrix(generate_rings(), RBF_KERNEL)
    return {"difference on the rings": np.abs(centred_matrix @ fit.alphas - fit.scores).max()}


@register_claims("small-gamma-limit")
def compute_small_gamma_errors() -> Quantities:
    gram_matrix, errors = compute_centred_matrix(generate_three_points(), LINEAR_KERNEL), {}
    for gamma in (1e-3, 1e-4, 1e-5, 1e-12):
        scaled_matrix = compute_centred_matrix(generate_three_points(), build_rbf_kernel(gamma)) / (2 * gamma)
        errors[f"difference at γ = {gamma:g}"] = np.abs(scaled_matrix - gram_matrix).max()
    return errors


@register_claims("small-gamma-eigenvalue")
def compute_small_gamma_eigenvalue() -> Quantities:
    return {
        "λ₁": fit_kpca(generate_three_points(), build_rbf_kernel(0.001), 1).eigenvalues[0],
        "2γ times the linear λ₁": 0.002 * fit_kpca(generate_three_points(), LINEAR_KERNEL, 1).eigenvalues[0],
    }


@register_claims("small-gamma-scores")
def compute_small_gamma_scores() -> Quantities:
    return {
        "scores/√(2γ)": UpToSigns(
            fit_kpca(generate_three_points(), build_rbf_kernel(0.001), 1).scores[:, 0] / mp.sqrt(0.002)
        )
    }


@register_claims("large-gamma-limit")
def compute_large_gamma_errors() -> Quantities:
    fit = fit_rings(50)
    edge_lengths = [mp.norm(fit.scores[i] - fit.scores[j]) for i in range(8) for j in range(i)]
    return {
        "largest distance of an eigenvalue from 1": np.abs(fit.eigenvalues - 1).max(),
        "largest distance of an edge from √2": max(abs(length - mp.sqrt(2)) for length in edge_lengths),
    }


@register_claims("large-gamma-arbitrary")
def compare_large_gamma_scores() -> Quantities:
    scores = [
        fit_kpca(points, build_rbf_kernel(1000), 2, solve_with_numpy).scores
        for points in (generate_line(), generate_rings())
    ]
    return {"same scores": np.allclose(scores[0], scores[1])}


@register_claims("median-heuristic")
def evaluate_median_heuristic() -> Quantities:
    gammas = {radii: float(0.5 / np.median(pdist(generate_rings(*radii), "sqeuclidean"))) for radii in RING_RADII}
    ranks = [find_radial_rank(fit_rings(gamma, radii=radii)) for radii, gamma in gammas.items()]
    return {"rank of the radial component": ranks, "γ": list(gammas.values())}


@register_claims("training-statistics")
def compute_error_without_training_means() -> Quantities:
    new_points = np.array([[0.5, 0.25]])
    fit = fit_kpca(generate_triangle(), RBF_KERNEL, 2, new_points=new_points).align_signs(1)
    kernel_vector = compute_kernel_matrix(generate_triangle(), RBF_KERNEL, new_points)[0]
    incorrect_scores = (kernel_vector - kernel_vector.sum() / 3) @ fit.alphas
    return {
        "error": np.abs(incorrect_scores - fit.new_scores[0]).max(),
        "correct scores": fit.new_scores[0],
        "scores without the training means": incorrect_scores,
    }


def _compute_monomials(points: Array) -> Array:
    x, y = points.T
    return np.column_stack([x * x, x * y, y * y])
