"""`stable` as a scikit-learn transformer."""

import warnings
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from kpca_cases.errors import InputError
from kpca_cases.kernels import build_kernel
from kpca_cases.problems import Array
from kpca_implementations.stable.fitting import fit_model
from kpca_implementations.stable.model import Model


class StableKernelPCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Kernel PCA that stays accurate under large offsets, extreme scales and γ, and multiple eigenvalues.

    The parameters, defaults and attributes match those of sklearn.decomposition.KernelPCA. Polynomial, sigmoid and
    cosine kernel values are rounded before centring, and `fit` warns if that causes precision loss.

    Parameters
    ----------
    n_components : int or None
        Number of components, capped at the number of training points. None keeps all nonzero components.
    kernel : str
        linear, poly (or polynomial), rbf, sigmoid, laplacian or cosine.
    gamma : float or None
        γ of the polynomial, rbf, sigmoid and laplacian kernels. None means 1/n_features.
    degree : float
        Exponent of the polynomial kernel.
    coef0 : float
        Constant term of the polynomial and sigmoid kernels.

    Attributes
    ----------
    eigenvalues_ : ndarray of shape (n_components,)
        Eigenvalues of the centred kernel matrix, descending. Those that are negative or below the noise floor are 0.
    eigenvectors_ : ndarray of shape (n_samples, n_components)
        Unit eigenvectors as columns. The column of a zero component is zero.

    Examples
    --------
    >>> model = StableKernelPCA(1).fit([[1.7e9], [1.7e9 + 1], [1.7e9 + 3]])
    >>> model.eigenvalues_.round(6)
    array([4.666667])
    >>> model.transform([[1.7e9 + 2]]).round(6)
    array([[0.666667]])
    """

    model_: Model
    _n_features_out: int

    def __init__(
        self,
        n_components: int | None = None,
        *,
        kernel: str = "linear",
        gamma: float | None = None,
        degree: float = 3,
        coef0: float = 1,
    ) -> None:
        self.n_components = n_components
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0

    def fit(self, X: Any, y: object = None) -> Self:
        """Fit the model and return it.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Training points.
        y : object
            Ignored; present for scikit-learn pipelines.
        """
        points = validate_data(self, X, dtype=np.float64, order="C", copy=True)
        component_count = len(points) if self.n_components is None else self.n_components
        if not isinstance(component_count, Integral) or component_count < 1:
            raise InputError(f"n_components must be a positive integer or None, not {self.n_components!r}")
        default_kernel = build_kernel(str(self.kernel), 1)
        name, parameters = default_kernel.name, {key: getattr(self, key) for key in default_kernel.parameters}
        kernel = build_kernel(name, points.shape[1], **parameters)
        self.model_ = fit_model(points, kernel, min(int(component_count), len(points)))
        if self.model_.has_precision_loss(points[:0]):
            warnings.warn(f"rounding the {name} kernel values causes precision loss; centre X", stacklevel=2)

        nonzero_mask = self.model_.scores.any(axis=0)
        self._n_features_out = int(nonzero_mask.sum()) if self.n_components is None else len(nonzero_mask)
        self.eigenvalues_ = self.model_.eigenvalues[: self._n_features_out]
        scores = self.model_.scores[:, : self._n_features_out]
        self.eigenvectors_ = scores / np.where(scores.any(axis=0), np.hypot.reduce(scores, initial=0), 1)
        return self

    def fit_transform(self, X: Any, y: object = None) -> Array:
        """Fit the model and return the training scores √λ·v, of shape (n_samples, n_components).

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Training points.
        y : object
            Ignored; present for scikit-learn pipelines.
        """
        return self.fit(X).model_.scores[:, : self._n_features_out].copy()

    def transform(self, X: Any) -> Array:
        """Return the scores of `X`, of shape (n_points, n_components).

        Parameters
        ----------
        X : array-like of shape (n_points, n_features)
            Points to project, with the same features as the training points.
        """
        check_is_fitted(self)
        points = validate_data(self, X, dtype=np.float64, order="C", reset=False)
        return self.model_.transform(points)[:, : self._n_features_out]
