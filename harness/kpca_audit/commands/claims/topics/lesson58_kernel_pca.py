"""Claims of USAAIO Lesson 58 on Kernel PCA."""

import numpy as np

from kpca_audit.analysis.lesson_fits import (
    LINEAR_KERNEL,
    RBF_KERNEL,
    Fit,
    build_rbf_kernel,
    compute_centred_matrix,
    compute_kernel_matrix,
    fit_kpca,
)
from kpca_audit.analysis.lesson_metrics import (
    RING_RADII,
    build_centring_matrix,
    compare_with_pca,
    compute_line_gaps,
    fit_rings,
    is_separable,
)
from kpca_audit.analysis.quantities import Quantities, UpToSigns
from kpca_audit.commands.claims.catalogue import register_claims
from kpca_cases.families.lessons import (
    GAMMA_SWEEP,
    generate_circle,
    generate_rings,
    generate_standardised_swiss_roll,
    generate_triangle,
)
from kpca_implementations import textbook


@register_claims("tri-kernel")
def compute_triangle_kernel() -> Quantities:
    return {"K": compute_kernel_matrix(generate_triangle(), RBF_KERNEL)}


@register_claims("tri-means")
def compute_triangle_means() -> Quantities:
    k = compute_kernel_matrix(generate_triangle(), RBF_KERNEL)
    return {"row means": k.mean(axis=1), "grand mean": k.sum() / k.size}


@register_claims("tri-centred")
def compute_triangle_centred_entries() -> Quantities:
    centred_matrix = compute_centred_matrix(generate_triangle(), RBF_KERNEL)
    return {"Kc[0, 0], Kc[0, 1], Kc[1, 1], Kc[1, 2]": centred_matrix[[0, 0, 1, 1], [0, 1, 1, 2]]}


@register_claims("tri-eigenvalues")
def compute_triangle_eigenvalues() -> Quantities:
    return {"eigenvalues": fit_kpca(generate_triangle(), RBF_KERNEL, 3).eigenvalues}


@register_claims("tri-z0")
def compute_first_vertex_scores() -> Quantities:
    return _compute_vertex_scores(0)


@register_claims("tri-z1")
def compute_second_vertex_scores() -> Quantities:
    return _compute_vertex_scores(1)


@register_claims("centring-forms")
def compare_centring_formulas() -> Quantities:
    k, j = compute_kernel_matrix(generate_triangle(), RBF_KERNEL), build_centring_matrix(3)
    entrywise = k - k.mean(axis=0) - k.mean(axis=1)[:, None] + k.sum() / k.size
    return {"difference on the triangle": np.abs(j @ k @ j - entrywise).max()}


@register_claims("circle-eigenvalues")
def compute_circle_eigenvalues() -> Quantities:
    return {"eigenvalues": _fit_circle().eigenvalues}


@register_claims("circle-scores")
def compute_circle_scores() -> Quantities:
    return {"scores": UpToSigns(_fit_circle().scores[:2, :2])}


@register_claims("circle-is-double")
def compare_circle_radii() -> Quantities:
    radii = np.hypot(*generate_circle().T).reshape(2, -1)  # one row per revolution
    means = radii.mean(axis=1)
    return {"difference in radius over the noise": np.ptp(means) / radii.std(axis=1).mean(), "mean radii": means}


@register_claims("unit-variance")
def compute_score_variances() -> Quantities:
    fit = _fit_circle()
    return {"variances on the circle": (fit.scores[:, :2] ** 2).mean(axis=0), "λ/n": fit.eigenvalues[:2] / 50}


@register_claims("gram-replaces-covariance", "linear-baseline")
def compare_linear_kpca_with_pca() -> Quantities:
    return compare_with_pca(generate_standardised_swiss_roll())


@register_claims("gamma-locality")
def check_kernel_monotonicity() -> Quantities:
    values = [
        compute_kernel_matrix(generate_triangle(), build_rbf_kernel(gamma))[np.triu_indices(3, 1)]
        for gamma in GAMMA_SWEEP
    ]
    return {"decreasing": (np.diff(values, axis=0) < 0).all()}


@register_claims("rbf-for-rings")
def compute_rbf_ring_separability() -> Quantities:
    return {
        f"radii {inner} and {outer}": any(
            is_separable(fit_rings(gamma, radii=(inner, outer)).scores[:, :2]) for gamma in GAMMA_SWEEP
        )
        for inner, outer in RING_RADII
    }


@register_claims("new-point-formula")
def evaluate_new_point_formula() -> Quantities:
    new_points = np.array([[0.5, 0.25]])
    fit = fit_kpca(generate_triangle(), RBF_KERNEL, 2, new_points=new_points).align_signs(1)
    k = compute_kernel_matrix(generate_triangle(), RBF_KERNEL)
    kernel_vector = compute_kernel_matrix(generate_triangle(), RBF_KERNEL, new_points)[0]
    partially_centred = kernel_vector - k.mean(axis=1) + k.sum() / k.size
    scores = (partially_centred - kernel_vector.sum() / 3) @ fit.alphas
    return {
        "error on the triangle": np.abs(scores - fit.new_scores[0]).max(),
        "scores of (0.5, 0.25)": scores,
        "with the vector over n": (partially_centred - kernel_vector / 3) @ fit.alphas,
    }


@register_claims("centring-matters")
def compute_uncentred_eigenpairs() -> Quantities:
    values, vectors = np.linalg.eigh(
        textbook.compute_kernel_matrix(build_rbf_kernel(1), generate_circle(), generate_circle())
    )
    return {
        "cosine with a constant": abs(vectors[:, -1].sum()) / np.sqrt(50),
        "cosine with the first component": abs(vectors[:, -1] @ _fit_circle().eigenvectors[:, 0]),
        "uncentred eigenvalues": values[:-4:-1],
    }


@register_claims("centring-not-pd-or-unit-range")
def compute_centred_minima() -> Quantities:
    return {
        "the triangle's smallest eigenvalue": fit_kpca(generate_triangle(), RBF_KERNEL, 3).eigenvalues[-1],
        "the triangle's smallest entry": compute_centred_matrix(generate_triangle(), RBF_KERNEL).min(),
    }


@register_claims("centring-reduces-diagonal")
def compute_centred_diagonals() -> Quantities:
    data_sets = {"the triangle": generate_triangle(), "the points 0, 0, 0, 10": np.array([[0.0], [0.0], [0.0], [10.0]])}
    return {f"diagonal for {name}": compute_centred_matrix(x, RBF_KERNEL).diagonal() for name, x in data_sets.items()}


@register_claims("kernelpca-positional-call")
def pass_kernel_positionally() -> Quantities:
    from sklearn.decomposition import KernelPCA

    try:
        KernelPCA(2, "rbf").fit(generate_triangle())
    except TypeError as error:
        return {"outcome": f"TypeError: {error}"}
    return {"outcome": "works"}


@register_claims("evr-rule")
def evaluate_explained_variance_rule() -> Quantities:
    fit = fit_kpca(generate_rings(), LINEAR_KERNEL, 2)
    explained_variance = fit.eigenvalues.sum() / compute_centred_matrix(generate_rings(), LINEAR_KERNEL).trace()
    return {"explained variance": explained_variance, "separable": is_separable(fit.scores)}


@register_claims("clusters-mean-success")
def compute_line_gap_ratio() -> Quantities:
    return {"largest gap over the mean gap": compute_line_gaps(5.0).max() * 7}


def _fit_circle() -> Fit:
    return fit_kpca(generate_circle(), build_rbf_kernel(1), 3)


def _compute_vertex_scores(point_index: int) -> Quantities:
    scores = fit_kpca(generate_triangle(), RBF_KERNEL, 3).scores[[point_index], :2]
    squared_norm = compute_centred_matrix(generate_triangle(), RBF_KERNEL)[point_index, point_index]
    return {"scores": UpToSigns(scores), "squared norm (invariant under rotation)": squared_norm}
