"""Proves the spectrum of a dense pencil in binary64 (docs/generalized.md)."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial

import numpy as np

from kpca_cases.problems import Array, GeneralizedProblem
from kpca_cases.storage import Matrix, convert_to_dense, embed_in_reals
from kpca_oracle.errors import Undecided
from kpca_oracle.hermitian import stack_parts
from kpca_oracle.krylov import OVERSAMPLING
from kpca_oracle.methods import MIN_PARTIAL_SIZE, convert_lapack_errors, require_environment, sort_pairs
from kpca_oracle.operators import DenseOperator
from kpca_oracle.pencil import Estimate, PencilOperator, ScaledPencil
from kpca_oracle.pencil_definiteness import (
    bound_eigenvalue_range,
    estimate_norm,
    factorize_shifted_matrix,
    raise_definiteness_error,
)
from kpca_oracle.pencil_partial import bound_spectral_radius, prove_pencil_count
from kpca_oracle.proved import Method, ProvedSpectrum
from kpca_oracle.rounding import SAFETY_FACTOR, UNDERFLOW_BOUND, UNIT_ROUNDOFF

MAX_QUICK_PRODUCT_ERROR = 1e-4  # relative to the smallest eigenvalue of B
MAX_ANSWER_RADIUS = 12  # a multiple of the expected error, of which the verdict rule allows 50
MAX_PARTIAL_FRACTION = 0.25  # for more pairs, a complete decomposition is as quick
DEFLATION_FRACTION = 1e-3  # of the largest modulus; moves the known eigenvalues clear of the shift


class DensePencilOperator(PencilOperator):
    """The scaled pencil of a problem, or of its real embedding. `factor` approximates the Cholesky factor of B.

    Raises NotPositiveDefiniteError or NumericallySingularError unless B is proved positive definite.
    """

    a: DenseOperator
    b: DenseOperator

    @convert_lapack_errors()
    def __init__(self, problem: GeneralizedProblem, pencil: ScaledPencil) -> None:
        require_environment(problem.size)
        a, b = _build_symmetric_part(pencil.a), _build_symmetric_part(pencil.b)
        self.factor = factorize_shifted_matrix(b.matrix)
        b_range = self.factor is not None and bound_eigenvalue_range(b, estimate_norm(self._solve_b, b.size))
        if not b_range:
            raise_definiteness_error(b, convert_to_real(problem.b_matrix))
        super().__init__(a, b, b_range, self._solve_b)

    def _solve_b(self, columns: Array) -> Array:
        from scipy.linalg import cho_solve

        return np.asarray(cho_solve((self.factor, True), columns, check_finite=False))

    def _estimate_b_product(self, columns: Array) -> Estimate:
        """An ordinary product has a third of the cost, and suffices unless B is ill-conditioned."""
        error = self.b.product_error + 4 * (self.size + 2) * UNIT_ROUNDOFF * self.b.magnitude_bound
        if not error < MAX_QUICK_PRODUCT_ERROR * self.b_range[0]:
            return super()._estimate_b_product(columns)
        return Estimate(self.b.multiply_quickly(columns), error * (np.linalg.norm(columns, axis=0) + UNDERFLOW_BOUND))


def list_dense_pencil_methods(
    problem: GeneralizedProblem, values: Array | None = None, vectors: Array | None = None, accuracy: float = 0.0
) -> Iterator[Method]:
    """`values` and `vectors` are an answer, in any order, which is trusted no more than any other approximation.

    `accuracy` is the error that is expected of its eigenvalues, relative to the largest modulus.
    """
    pencil, n = ScaledPencil.from_problem(problem), problem.size
    get_real = cache(lambda: DensePencilOperator(problem, pencil))
    get_operator = cache(lambda: get_real().convert_to_hermitian() if problem.is_complex else get_real())

    @cache
    def get_norm_range() -> tuple[float, float]:
        real = get_real()
        assert real.factor is not None
        return bound_spectral_radius(real.a, real.b, real.b_range[0], real.factor)

    def scale_answer() -> tuple[Array, Array]:
        assert values is not None
        assert vectors is not None
        return np.ldexp(values, -2 * pencil.exponent), pencil.scale_vectors(vectors)

    def prove_pairs(values: Array, vectors: Array) -> ProvedSpectrum:
        """n pairs match all n eigenvalues, so none can be missing."""
        values, vectors = sort_pairs(values, vectors)
        radii = get_operator().bound_eigenvalue_radii(values, vectors)
        if not np.isfinite(radii).all():
            raise Undecided("the eigenvectors are not proved to be linearly independent")
        return ProvedSpectrum(pencil.exponent, get_operator(), values, vectors, radii)

    @convert_lapack_errors()
    def prove_decomposition() -> ProvedSpectrum:
        from scipy.linalg import eigh

        operator = get_operator()
        return prove_pairs(*eigh(operator.a.build_matrix(), operator.b.build_matrix(), check_finite=False))

    def prove_end(spectrum: ProvedSpectrum, sign: int, next_estimate: float | None = None) -> ProvedSpectrum:
        """Prove that `spectrum` has the largest eigenvalues, or the smallest if `sign` is −1."""
        real, count, signed_values = get_real(), len(spectrum.eigenvalues), sign * spectrum.eigenvalues
        limit = np.nextafter(signed_values.min() - 2 * spectrum.radii.max(), -np.inf)
        factor = get_operator().b.multiply(spectrum.eigenvectors)
        factor = factor * np.sqrt(2 * (signed_values - limit) + DEFLATION_FRACTION * get_norm_range()[0])
        if problem.is_complex:
            factor = stack_parts(np.hstack([factor, 1j * factor]))
        if not prove_pencil_count(real.a, real.b, real.b_range[0], factor, sign, limit):
            raise Undecided(f"the other eigenvalues could not be separated from {count:,} eigenpairs")
        return replace(
            spectrum,
            indices=None if sign > 0 else np.arange(n - count, n),
            next_estimate=sign * limit if next_estimate is None else next_estimate,
            norm_range=get_norm_range(),
        )

    def prove_partial_answer(sign: int) -> ProvedSpectrum:
        spectrum = prove_pairs(*scale_answer())
        if not spectrum.radii.max() <= MAX_ANSWER_RADIUS * accuracy * get_norm_range()[0]:
            raise Undecided("the answer is too inaccurate to serve as the reference")
        return prove_end(spectrum, sign)

    @convert_lapack_errors()
    def prove_partial_decomposition(sign: int, count: int) -> ProvedSpectrum:
        """Raise `count` to the widest of the next gaps."""
        from scipy.linalg import eigh

        operator, width = get_operator(), count + OVERSAMPLING
        matrices = sign * operator.a.build_matrix(), operator.b.build_matrix()
        values, vectors = sort_pairs(*eigh(*matrices, subset_by_index=(n - width, n - 1), check_finite=False))
        if len(values) != width:
            raise Undecided(f"LAPACK returned {len(values):,} of {width:,} eigenpairs")
        count += int(np.argmin(np.diff(values[count - 1 :])))
        return prove_end(prove_pairs(sign * values[:count], vectors[:, :count]), sign, sign * values[count])

    value_count = 0 if values is None else values.size
    has_pairs = values is not None and vectors is not None and vectors.shape == (n, *values.shape) == (n, value_count)
    if has_pairs and value_count == n:
        yield lambda: prove_pairs(*scale_answer())
    if n >= MIN_PARTIAL_SIZE and (indices := problem.selection.get_fixed_range(n, problem.components)):
        sign, count = (1, indices.stop) if indices.stop <= n - indices.start else (-1, n - indices.start)
        if has_pairs and count <= value_count < n and np.can_cast(np.asarray(vectors).dtype, pencil.a.dtype):
            yield partial(prove_partial_answer, sign)
        if (count := max(count, value_count)) + OVERSAMPLING <= n * MAX_PARTIAL_FRACTION:
            yield partial(prove_partial_decomposition, sign, count)
    yield prove_decomposition


def convert_to_real(matrix: Matrix) -> Array:
    """Return a dense array: the matrix itself, or the real embedding of a complex one."""
    dense = convert_to_dense(matrix)
    return np.asarray(embed_in_reals(dense) if np.iscomplexobj(dense) else dense)


def _build_symmetric_part(scaled: Matrix) -> DenseOperator:
    matrix = convert_to_real(scaled)
    if np.array_equal(matrix, matrix.T):
        return DenseOperator(matrix, UNDERFLOW_BOUND)
    matrix = (matrix + matrix.T) / 2
    return DenseOperator(matrix, SAFETY_FACTOR * UNIT_ROUNDOFF * np.linalg.norm(matrix) + UNDERFLOW_BOUND)
