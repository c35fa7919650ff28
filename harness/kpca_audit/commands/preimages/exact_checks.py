"""With the linear kernel the pre-image is PCA's reconstruction, and the RBF pre-image converges to it as γ → 0."""

from collections.abc import Callable

import numpy as np
from sklearn.decomposition import PCA

from kpca_audit.analysis.definition_checks import DefinitionCheck, check_error_limit
from kpca_audit.commands.preimages.denoising import DISTANCE_METHOD, FIXED_POINT_METHOD, LEARNED_METHOD
from kpca_cases.families.points import generate_graded
from kpca_cases.kernels import Kernel
from kpca_cases.problems import Array
from kpca_implementations.preimages import (
    NoPreimage,
    Subspace,
    apply_learned_inverse,
    fixed_point,
    solve_from_distances,
)

COMPONENT_COUNT = 2
ERROR_LIMITS = {Kernel("linear"): 1e-10, Kernel("rbf", 1e-9): 1e-6}  # RBF differs from linear by about γ·distance²


def reconstruct_by_fixed_point(subspace: Subspace, new_points: Array) -> Array:
    projections = zip(subspace.project(new_points), new_points, strict=True)
    return np.array([fixed_point(subspace, weights, start) for weights, start in projections])


def reconstruct_by_distances(subspace: Subspace, new_points: Array) -> Array:
    return np.array([solve_from_distances(subspace, weights) for weights in subspace.project(new_points)])


def reconstruct_by_regression(subspace: Subspace, new_points: Array) -> Array:
    """Use a negligible ridge, and add the mean, which scikit-learn documents that it omits."""
    return np.asarray(apply_learned_inverse(subspace, new_points, ridge=1e-5) + subspace.points.mean(axis=0))


def run_exact_checks() -> list[DefinitionCheck]:
    methods = {FIXED_POINT_METHOD: reconstruct_by_fixed_point, DISTANCE_METHOD: reconstruct_by_distances}
    checks = [
        check_exact_preimage(method, reconstruct, kernel, limit)
        for method, reconstruct in methods.items()
        for kernel, limit in ERROR_LIMITS.items()
    ]
    note = " The mean, which scikit-learn omits, is added back, and the ridge is 1e-5."
    return [*checks, check_exact_preimage(LEARNED_METHOD, reconstruct_by_regression, Kernel("linear"), 1e-5, note)]


def check_exact_preimage(
    method: str, reconstruct: Callable[[Subspace, Array], Array], kernel: Kernel, limit: float, note: str = ""
) -> DefinitionCheck:
    """Check max |z − PCA's reconstruction|, on seeded points of unit scale whose 10 neighbours span the space."""
    new_points, points = np.split(generate_graded(80, 4, ratio=0.6) + 3, [20])
    pca = PCA(COMPONENT_COUNT, svd_solver="full").fit(points)
    name = "exact pre-image, " + ("linear kernel" if kernel.name == "linear" else "RBF kernel as γ → 0")
    try:
        reconstructions = reconstruct(Subspace(points, kernel, COMPONENT_COUNT), new_points)
    except NoPreimage as error:
        return DefinitionCheck(method, name, "fail", f"No pre-image: {error}.")
    max_error = np.abs(reconstructions - pca.inverse_transform(pca.transform(new_points))).max()
    detail = f"Maximum difference from PCA's reconstruction, on 20 points.{note}"
    return check_error_limit(method, name, max_error, limit, detail)
