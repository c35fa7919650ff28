"""Pre-images: the input point whose image is nearest to a projection in feature space.

A projection is given by its weights β on the training points: Ψ = Σ βᵢ φ(xᵢ), with Σ βᵢ = 1.
"""

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.decomposition import KernelPCA

from kpca_cases.errors import InputError
from kpca_cases.kernels import Kernel
from kpca_cases.problems import Array
from kpca_implementations import stable

STEP_TOLERANCE = 1e-9  # on the norm of the last step, relative to the RMS spread of the training points
CANCELLATION_THRESHOLD = 1e-8  # a signed sum below this fraction of the sum of magnitudes counts as zero


class NoPreimage(ArithmeticError):
    """The method found no pre-image, for the reason in the message. A pre-image may still exist."""


class Subspace:
    """The affine subspace of feature space that the leading kernel principal components span.

    Parameters
    ----------
    points : ndarray of shape (n, p)
        The training points.
    kernel : Kernel
        The linear kernel, or the RBF kernel with γ > 0. Any other raises InputError.
    components : int
        The dimension of the subspace.

    Examples
    --------
    >>> line = Subspace(np.array([[0.0, 0.0], [1.0, 1.0], [3.0, 3.0]]), Kernel("linear"), 1)
    >>> (line.project(np.array([[4.0, 0.0]])) @ line.points).round(9)
    array([[2., 2.]])
    """

    def __init__(self, points: Array, kernel: Kernel, components: int) -> None:
        if kernel.name not in ("linear", "rbf") or (kernel.name == "rbf" and not kernel.gamma > 0):
            raise InputError(f"pre-images require the linear kernel, or RBF with γ > 0, not {kernel}")
        self.points, self.kernel, self.components = points, kernel, components
        self._model = stable.fit_model(points, kernel, components)
        self._mean = points.mean(axis=0)
        self._gram_matrix = self._compute_kernel_rows(points)

    def project(self, new_points: Array) -> Array:
        """Project the images of `new_points` on the subspace.

        Parameters
        ----------
        new_points : ndarray of shape (m, p)
            The points to project.

        Returns
        -------
        ndarray of shape (m, n)
            Each projection's weights on the images of the training points. Each row sums to 1.
        """
        scores, eigenvalues = self._model.scores, self._model.eigenvalues
        axes = np.divide(scores - scores.mean(axis=0), eigenvalues, out=np.zeros_like(scores), where=eigenvalues > 0)
        return np.asarray(self._model.transform(new_points) @ axes.T + 1 / len(self.points))

    def compute_squared_distances(self, weights: Array) -> Array:
        """Return ‖Ψ − φ(xᵢ)‖² for each training point xᵢ, where Ψ is the projection with `weights`."""
        products = self._gram_matrix @ weights
        return np.asarray(weights @ products - 2 * products + self._gram_matrix.diagonal())

    def compute_distance(self, weights: Array, point: Array) -> float:
        """Return ‖Ψ − φ(point)‖, which a pre-image minimises, where Ψ is the projection with `weights`."""
        if self.kernel.name == "linear":
            return float(np.linalg.norm(weights @ (self.points - self._mean) - (point - self._mean)))
        squared_distance = weights @ (self._gram_matrix @ weights - 2 * self._compute_kernel_rows(point[None])[0])
        return float(np.sqrt(max(squared_distance, 0)))

    def _compute_kernel_rows(self, points: Array) -> Array:
        """Subtract the mean (linear) or 1 (RBF) to avoid cancellation. Weights sum to 1, so no distance changes."""
        if self.kernel.name == "linear":
            return np.asarray((points - self._mean) @ (self.points - self._mean).T)
        return np.asarray(np.expm1(-self.kernel.gamma * cdist(points, self.points, "sqeuclidean")))


def fixed_point(subspace: Subspace, weights: Array, start: Array, *, steps: int = 1000) -> Array:
    """Find a pre-image by the fixed-point iteration of Mika et al. (1999).

    The iteration is z ← Σ βᵢ k(z, xᵢ) xᵢ / Σ βᵢ k(z, xᵢ), and ‖Ψ − φ(z)‖ is stationary at its fixed points.
    With the linear kernel the factor k is absent, and the first step reaches the fixed point.

    Parameters
    ----------
    subspace : Subspace
        The training points xᵢ and the kernel k.
    weights : ndarray of shape (n,)
        The projection's weights β: one row of `subspace.project`.
    start : ndarray of shape (p,)
        The initial z, usually the point that was projected.
    steps : int
        The maximum number of iterations.

    Returns
    -------
    ndarray of shape (p,)
        The pre-image z.

    Raises
    ------
    NoPreimage
        If the denominator is not positive, or the iteration does not converge in `steps` iterations.

    Examples
    --------
    >>> line = Subspace(np.array([[0.0, 0.0], [1.0, 1.0], [3.0, 3.0]]), Kernel("linear"), 1)
    >>> point = np.array([4.0, 0.0])
    >>> fixed_point(line, line.project(point[None])[0], start=point).round(9)
    array([2., 2.])
    """
    origin = subspace.points[0]
    points, point = subspace.points - origin, start - origin
    gamma = subspace.kernel.gamma if subspace.kernel.name == "rbf" else 0.0
    squared_norms = np.einsum("ij,ij->i", points, points)
    tolerance = STEP_TOLERANCE * np.sqrt(squared_norms.mean())
    for _ in range(steps):
        exponents = gamma * (2 * points @ point - squared_norms)
        coefficients = weights * np.exp(exponents - exponents.max())  # the shift cancels, and prevents underflow
        if not coefficients.sum() > CANCELLATION_THRESHOLD * np.abs(coefficients).sum():
            raise NoPreimage("the iteration's denominator is not positive")
        previous_point, point = point, coefficients @ points / coefficients.sum()
        if np.linalg.norm(point - previous_point) <= tolerance:
            return np.asarray(point + origin)
    raise NoPreimage(f"the iteration did not converge in {steps:,} steps")


def solve_from_distances(subspace: Subspace, weights: Array, neighbour_count: int = 10) -> Array:
    """Kwok and Tsang (2004): convert the distances from Ψ to its nearest images to input space, and trilaterate.

    The result lies in the affine span of those neighbours.
    """
    squared_distances = subspace.compute_squared_distances(weights)
    nearest = np.argsort(squared_distances, kind="stable")[:neighbour_count]
    squared_distances = squared_distances[nearest]
    if subspace.kernel.name == "rbf":  # ‖φ(z) − φ(x)‖² = 2 − 2·exp(−γ‖z − x‖²)
        if not squared_distances.max() < 2:
            raise NoPreimage("a squared feature-space distance is not below 2, the RBF kernel's upper bound")
        squared_distances = -np.log1p(-squared_distances / 2) / subspace.kernel.gamma
    centre = subspace.points[nearest].mean(axis=0)
    offsets = subspace.points[nearest] - centre
    products = (np.sum(offsets**2, axis=1) - squared_distances) / 2  # offsetᵢ·z, up to a constant
    shift = np.linalg.lstsq(offsets, products - products.mean(), rcond=CANCELLATION_THRESHOLD)[0]
    # For consistent distances, ‖shift‖ is at most the largest of them. The factor 2 allows for approximation error.
    if shift @ shift > 4 * max(squared_distances.max(), 0):
        raise NoPreimage("the distances to the neighbours are inconsistent")
    return np.asarray(centre + shift)


def apply_learned_inverse(subspace: Subspace, new_points: Array, *, ridge: float = 1.0) -> Array:
    """Apply scikit-learn's kernel ridge regression from scores to points. It refits the subspace."""
    options = {"kernel": subspace.kernel.name, **subspace.kernel.parameters, "random_state": 0}
    model = KernelPCA(subspace.components, **options, fit_inverse_transform=True, alpha=ridge)
    try:
        return np.asarray(model.fit(subspace.points).inverse_transform(model.transform(new_points)))
    except ValueError as error:
        raise NoPreimage(f"scikit-learn raised {type(error).__name__}: {error}") from error
