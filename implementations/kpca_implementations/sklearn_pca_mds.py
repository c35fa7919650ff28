"""`sklearn-pca` and `sklearn-mds`: scikit-learn's PCA and classical MDS, where they are equivalent to Kernel PCA."""

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA
from sklearn.manifold import ClassicalMDS

from kpca_cases.errors import Unsupported
from kpca_cases.problems import Answer, Array, KernelPCAProblem


def solve_with_pca(problem: KernelPCAProblem) -> Answer:
    """PCA is Kernel PCA with the linear kernel. Components beyond min(n, p) are zero and are omitted."""
    if problem.kernel.name != "linear":
        raise Unsupported(f"PCA requires the linear kernel, not {problem.kernel.name}")
    model = PCA(min(problem.components, *problem.points.shape), random_state=0)
    scores = model.fit_transform(problem.points)
    new_scores = model.transform(problem.new_points) if len(problem.new_points) else None
    return Answer(model.singular_values_**2, scores=scores, new_scores=new_scores)


def solve_with_classical_mds(problem: KernelPCAProblem) -> Answer:
    """Classical MDS on feature-space distances is Kernel PCA. It has no transform for new points."""
    kernel, points = problem.kernel, problem.points
    if kernel.name == "linear":
        model = ClassicalMDS(problem.components).fit(points)
    elif kernel.name == "rbf" and kernel.semidefinite:
        model = ClassicalMDS(problem.components, metric="precomputed").fit(compute_rbf_distances(points, kernel.gamma))
    else:
        raise Unsupported("classical MDS requires the linear kernel, or rbf with gamma >= 0")
    return Answer(model.eigenvalues_, scores=model.embedding_)


def compute_rbf_distances(points: Array, gamma: float) -> Array:
    """Compute √(2 − 2k) for all pairs of points. expm1 avoids cancellation where k ≈ 1."""
    return np.asarray(np.sqrt(-2 * np.expm1(-gamma * cdist(points, points, "sqeuclidean"))))
