"""`numpy`: textbook Kernel PCA, using numpy.linalg.eigh."""

from collections.abc import Callable
from functools import partial

import numpy as np

from kpca_cases.kernels import Function, Kernel, Metric
from kpca_cases.problems import Answer, Array, EigenProblem, KernelPCAProblem
from kpca_implementations.validation import require_finite, require_finite_parameters, require_matching_columns

EPSILON = np.finfo(float).eps
MIN_PRODUCT_COLUMNS = 64  # from this column count, squared distances use a matrix product


def _normalise_rows(points: Array) -> Array:
    norms = np.hypot.reduce(points, axis=1, keepdims=True, initial=0)
    return np.asarray(points / np.where(norms > 0, norms, 1))


def _compute_distances(elementwise: np.ufunc, x: Array, y: Array) -> Array:
    """Σₜ elementwise(yⱼₜ − xᵢₜ). Subtracting coordinates first avoids cancellation under a shared offset."""
    return np.array([elementwise(y - row).sum(axis=1) for row in x]).reshape(len(x), len(y))


def _compute_squared_distances(x: Array, y: Array) -> Array:
    """‖x‖² + ‖y‖² − 2x·y on centred points. An entry that loses two bits to cancellation is recomputed directly."""
    if x.shape[1] < MIN_PRODUCT_COLUMNS:
        return _compute_distances(np.square, x, y)
    centre = y.mean(axis=0)
    centred_y = y - centre
    centred_x = centred_y if x is y else x - centre  # NumPy then computes only one triangle of the product
    norm_sums = np.add.outer(np.vecdot(centred_x, centred_x), np.vecdot(centred_y, centred_y))
    distances: Array = norm_sums - 2 * (centred_x @ centred_y.T)
    for index, is_accurate in enumerate(distances > norm_sums / 4):
        distances[index, ~is_accurate] = np.square(y[~is_accurate] - x[index]).sum(axis=1)
    return distances


METRICS: dict[Metric, Callable[[Array, Array], Array]] = {
    "dot": lambda x, y: x @ y.T,
    "cosine": lambda x, y: _normalise_rows(x) @ _normalise_rows(y).T,
    "sqeuclidean": _compute_squared_distances,
    "manhattan": partial(_compute_distances, np.abs),
    "precomputed": lambda x, _: x.copy(),  # y must be all training points
}
FUNCTIONS: dict[Function, Callable[[Kernel, Array], Array]] = {
    "identity": lambda _, metric: metric,
    "power": lambda kernel, metric: (kernel.gamma * metric + kernel.coef0) ** kernel.degree,
    "tanh": lambda kernel, metric: np.tanh(kernel.gamma * metric + kernel.coef0),
    "exp": lambda kernel, metric: np.exp(-kernel.gamma * metric),
}


def compute_kernel_matrix(kernel: Kernel, x: Array, y: Array) -> Array:
    """Compute k(xᵢ, yⱼ) for all pairs of rows."""
    return FUNCTIONS[kernel.spec.function](kernel, METRICS[kernel.spec.metric](x, y))


def centre_rows(rows: Array, training_matrix: Array) -> Array:
    """Centre kernel `rows` on the feature-space mean of the points whose kernel matrix is `training_matrix`."""
    centred: Array = rows - training_matrix.mean(axis=0)
    centred -= centred.mean(axis=1, keepdims=True)
    return centred


def compute_top_eigenpairs(centred: Array, components: int, max_entry: float = 0) -> tuple[Array, Array]:
    """Compute the `components` largest eigenpairs. Eigenvalues that are negative or at the noise floor become 0.

    The noise floor covers the eigensolver's error and the rounding of `max_entry`, max |Kᵢⱼ| before centring.
    """
    values, vectors = np.linalg.eigh(centred)
    require_finite("an eigenvalue", values)
    noise_floor = max(len(centred) * EPSILON * np.abs(values).max(), EPSILON * max_entry)
    values, vectors = values[::-1][:components], vectors[:, ::-1][:, :components]
    return np.where(values > noise_floor, values, 0), vectors


def project_rows(centred_rows: Array, values: Array, vectors: Array) -> Array:
    """Compute k̃ᵀv/√λ for each component, or 0 where λ = 0."""
    return centred_rows @ np.divide(vectors, np.sqrt(values), out=np.zeros_like(vectors), where=values > 0)


@np.errstate(all="ignore")  # require_finite detects overflow and invalid powers
def solve_kpca(problem: KernelPCAProblem) -> Answer:
    points, new_points, kernel = problem.points, problem.new_points, problem.kernel
    require_finite("an entry of points", points)
    require_finite("an entry of new_points", new_points)
    require_finite_parameters(kernel)
    require_matching_columns(points, new_points)
    training_matrix = compute_kernel_matrix(kernel, points, points)
    centred = require_finite("the centred kernel matrix", centre_rows(training_matrix, training_matrix))
    new_rows = centre_rows(compute_kernel_matrix(kernel, new_points, points), training_matrix)
    require_finite("a centred kernel row of new_points", new_rows)
    values, vectors = compute_top_eigenpairs(centred, problem.components, np.abs(training_matrix).max())
    return Answer(values, scores=vectors * np.sqrt(values), new_scores=project_rows(new_rows, values, vectors))


def solve_eigenproblem(problem: EigenProblem) -> Answer:
    values, vectors = np.linalg.eigh(require_finite("an entry of matrix", problem.matrix))
    return Answer(require_finite("an eigenvalue", values), eigenvectors=vectors)
