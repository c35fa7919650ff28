"""A symmetric matrix A as an operator with proved errors. It need not be stored."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np

from kpca_cases.problems import Array
from kpca_oracle.products import SplitMatrix, bound_column_norms, bound_product_error, compute_gram_matrix
from kpca_oracle.rounding import SAFETY_FACTOR, UNDERFLOW_BOUND, UNIT_ROUNDOFF


class SymmetricOperator(ABC):
    """For a column v, `multiply` is within `product_error`·‖v‖ + u·‖Av‖ of Av."""

    size: int
    product_error: Any  # one value for each matrix of a stack
    is_stored = True

    def __init__(self) -> None:
        self._last_calls: dict[str, tuple[Array, Array]] = {}

    @property
    def gram_error(self) -> float:
        """Bounds the error of an entry of VᴴV for unit columns, apart from its own rounding."""
        return 2 * bound_product_error(self.size)

    def multiply(self, columns: Array) -> Array:
        return self._reuse_result("product", self._multiply_accurately, columns)

    def compute_orthogonality_errors(self, columns: Array) -> tuple[Array, Array]:
        """Return |‖v‖² − 1|, and the 1-norm of each column of VᵀV − I."""
        errors = self._reuse_result("gram", self._compute_orthogonality_errors, columns)
        return errors[0], errors[1]

    @abstractmethod
    def build_matrix(self) -> Array:
        """Return a new array that approximates A."""

    @abstractmethod
    def _multiply_accurately(self, columns: Array) -> Array: ...

    def _compute_gram_matrix(self, columns: Array) -> Array:
        return compute_gram_matrix(columns)

    def _compute_orthogonality_errors(self, columns: Array) -> Array:
        errors = self._compute_gram_matrix(columns)
        np.einsum("...ii->...i", errors)[...] -= 1
        errors = np.abs(errors, out=None if np.iscomplexobj(errors) else errors)
        return np.stack([np.einsum("...ii->...i", errors), np.einsum("...ij->...j", errors)])

    def _reuse_result(self, name: str, function: Callable[[Array], Array], columns: Array) -> Array:
        """The proof of a reference and the checks of an answer often need the same product.

        Neither `columns` nor the result is copied, so the caller must not modify them.
        """
        last_call = self._last_calls.get(name)
        if last_call is None or not np.array_equal(last_call[0], columns):
            last_call = self._last_calls[name] = columns, function(columns)
        return last_call[1]


class CountableMatrix(ABC):
    """A symmetric matrix A with the bounds that counting its eigenvalues requires.

    The matrix M of `generate_panels()` is within 4·(matrix_error + (n + 2)·u·magnitude_bound) of A.
    """

    size: int
    product_error: Any
    frobenius_bound: float  # at least ‖A‖_F
    magnitude_bound: float  # at least the Frobenius norm of each matrix whose products are rounded, and of A
    matrix_error: float  # M is within this of a matrix whose eigenvalues bound the positive ones of A

    @abstractmethod
    def multiply_quickly(self, columns: Array) -> Array:
        """For a column v, the error is at most (product_error + 4(n + 2)·u·magnitude_bound)·‖v‖."""

    @abstractmethod
    def generate_panels(self) -> Iterator[Array]:
        """Yield M[start:stop, start:] as a new array, for consecutive ranges of rows."""


class CountableOperator(SymmetricOperator, CountableMatrix):
    def generate_panels(self) -> Iterator[Array]:
        yield self.build_matrix()


class DenseOperator(CountableOperator):
    """A stored symmetric matrix, or a stack of them, within `error` of A in the 2-norm."""

    def __init__(self, matrix: Array, error: Any = 0.0) -> None:
        super().__init__()
        self.matrix, self.size, self.matrix_error = matrix, matrix.shape[-1], error

    @cached_property
    def product_error(self) -> Any:
        rounding = math.sqrt(self.size) * bound_product_error(self.size) * self._row_norm_bound + UNDERFLOW_BOUND
        return self.matrix_error + rounding * self.matrix.any(axis=(-2, -1))

    @cached_property
    def frobenius_bound(self) -> float:  # type: ignore[override]
        tight_factor = 1 + SAFETY_FACTOR * (2 * self.size + 4) * UNIT_ROUNDOFF  # the tail bound subtracts from it
        norm = math.sqrt(np.einsum("ij,ij->i", self.matrix, self.matrix).sum())
        return norm * tight_factor + math.sqrt(self.size) * float(self.product_error)

    @property
    def magnitude_bound(self) -> float:  # type: ignore[override]
        return self.frobenius_bound

    def build_matrix(self) -> Array:
        return self.matrix.copy()

    def multiply_quickly(self, columns: Array) -> Array:
        return self.matrix @ columns

    def _multiply_accurately(self, columns: Array) -> Array:
        return SplitMatrix.from_array(self.matrix, self._row_norm_bound[..., None, None]).multiply(columns)

    @cached_property
    def _row_norm_bound(self) -> Array:
        return np.asarray(bound_column_norms(self.matrix).max(axis=-1))
