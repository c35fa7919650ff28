"""The methods that prove a reference spectrum, from the cheapest to the most accurate (docs/proofs.md).

Each raises Undecided if it does not apply. A verdict that one method's bounds leave open moves on to the next.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from kpca_cases import limits
from kpca_cases.problems import Array, EigenProblem, KernelPCAProblem
from kpca_cases.storage import embed_in_reals
from kpca_oracle.environment import require_blas_rounding_to_nearest, require_default_floating_point_mode
from kpca_oracle.errors import Undecided
from kpca_oracle.feature_operator import FeatureOperator
from kpca_oracle.hermitian import HermitianOperator, embed_pairs
from kpca_oracle.inclusion import bound_eigenvalue_radii
from kpca_oracle.kernel_operator import KernelOperator
from kpca_oracle.krylov import compute_top_pairs
from kpca_oracle.operators import CountableOperator, DenseOperator, SymmetricOperator
from kpca_oracle.proved import Method, ProvedSpectrum
from kpca_oracle.reference import round_kpca_problem
from kpca_oracle.rounding import SAFETY_FACTOR, UNIT_ROUNDOFF

MIN_PARTIAL_SIZE = 200  # a complete decomposition of a smaller matrix is quicker
MIN_ROUNDED_SIZE = 600  # for a smaller kernel matrix, every complete decomposition is quick
MAX_SCALE_EXPONENT = 450  # 4**exponent stays finite, and brings every double within 2**±175 of 1


def list_matrix_methods(
    problem: EigenProblem, accuracy: float, values: Array | None = None, vectors: Array | None = None
) -> Iterator[Method]:
    """Yield the binary64 methods for a finite dense matrix, or a stack of them, that is Hermitian to rounding.

    `values` and `vectors` are an answer, in any order, which is trusted no more than any other approximation.
    """
    matrix, n = problem.matrix, problem.size
    get_real = cache(lambda: scale_matrix(embed_in_reals(matrix) if problem.is_complex else matrix))

    def get_scaled() -> tuple[SymmetricOperator, Any]:
        operator, exponent = get_real()
        return HermitianOperator(operator) if problem.is_complex else operator, exponent

    def prove_answer() -> ProvedSpectrum:
        assert values is not None
        assert vectors is not None
        operator, exponent = get_scaled()
        return _prove_pairs(operator, exponent, *sort_pairs(np.ldexp(values, -2 * exponent), vectors))

    def prove_end(prove_pairs: Callable[..., ProvedSpectrum], count: int) -> ProvedSpectrum:
        if not problem.is_complex:
            return prove_pairs(*get_real(), count, accuracy, vectors)
        start = embed_pairs(None, vectors)[1] if vectors is not None and vectors.shape[:-1] == (n,) else None
        return prove_pairs(*get_real(), 2 * count, accuracy, start).convert_to_hermitian()

    if (
        values is not None
        and vectors is not None
        and (values.shape, vectors.shape) == (matrix.shape[:-1], matrix.shape)
    ):
        yield prove_answer
    if (
        n >= MIN_PARTIAL_SIZE
        and matrix.ndim == 2
        and (indices := problem.selection.get_fixed_range(n, problem.components))
    ):
        is_top = indices.stop <= n - indices.start
        yield partial(
            prove_end, *((_prove_top_pairs, indices.stop) if is_top else (_prove_bottom_pairs, n - indices.start))
        )
    yield lambda: _prove_decomposition(*get_scaled())


def list_kernel_methods(problem: KernelPCAProblem, accuracy: float, scores: Array | None = None) -> Iterator[Method]:
    """Yield the binary64 methods for a valid problem. `scores` approximate the directions of the eigenvectors."""
    if problem.has_explicit_features:
        yield lambda: _add_new_rows(problem, _prove_features(problem))
        return

    @cache
    def get_operator() -> KernelOperator:
        require_environment(problem.size)
        return KernelOperator(problem)

    def has_accurate_tiles(error_factor: float) -> bool:
        return bool(error_factor * get_operator().product_error <= accuracy * get_operator().frobenius_bound)

    def prove_rounded_matrix() -> ProvedSpectrum:
        if has_accurate_tiles(1):
            raise Undecided("a more accurate matrix would not help the partial decomposition")
        return _prove_rounded_kernel(problem, accuracy, scores)

    def prove_decomposition() -> ProvedSpectrum:
        # The radius of a cluster is up to √(2n) times the product error. Ball arithmetic costs no more, and is sharp.
        if MIN_ROUNDED_SIZE <= problem.size <= limits.MAX_POINTS and not has_accurate_tiles(problem.size**0.5 / 10):
            raise Undecided("the tiles are too inaccurate for a complete decomposition")
        return _add_new_rows(problem, _prove_decomposition(get_operator(), 0))

    if problem.size >= MIN_PARTIAL_SIZE:
        yield lambda: _add_new_rows(problem, _prove_top_pairs(get_operator(), 0, problem.components, accuracy, scores))
    if MIN_ROUNDED_SIZE <= problem.size <= limits.MAX_MATRIX_SIZE:
        yield prove_rounded_matrix
    if problem.size <= limits.MAX_MATRIX_SIZE:
        yield prove_decomposition


def sort_pairs(values: Array, vectors: Array | None) -> tuple[Array, Any]:
    """Sort the pairs of a matrix, or of each matrix of a stack, in descending order."""
    if (values[..., :-1] < values[..., 1:]).all():  # as LAPACK returns them; slicing is quicker than indexing
        return values[..., ::-1].copy(), None if vectors is None else vectors[..., ::-1].copy()
    order = np.argsort(-values, kind="stable")
    if vectors is not None:
        vectors = vectors.take(order, -1) if order.ndim == 1 else np.take_along_axis(vectors, order[..., None, :], -1)
    return np.take_along_axis(values, order, -1), vectors


@contextmanager
def convert_lapack_errors() -> Iterator[None]:
    try:
        yield
    except np.linalg.LinAlgError as error:
        raise Undecided(f"LAPACK failed: {error}") from error


def require_environment(size: int) -> None:
    require_default_floating_point_mode()
    require_blas_rounding_to_nearest(size)


def scale_matrix(matrix: Array) -> tuple[DenseOperator, Any]:
    """Return the symmetric part divided by 4**exponent, and the exponent: an integer, or an array (..., 1)."""
    require_environment(matrix.shape[-1])
    entries = matrix.reshape(*matrix.shape[:-2], -1)
    exponent = np.frexp(np.maximum(entries.max(axis=-1), -entries.min(axis=-1)))[1] // 2
    exponent = np.minimum(np.maximum(exponent, -MAX_SCALE_EXPONENT), MAX_SCALE_EXPONENT)
    scaled, error = matrix * np.ldexp(1.0, -2 * exponent)[..., None, None], 0.0
    if not np.array_equal(matrix, matrix.mT):
        scaled = (scaled + scaled.mT) / 2
        error = SAFETY_FACTOR * UNIT_ROUNDOFF * np.linalg.norm(scaled, axis=(-2, -1))
    return DenseOperator(scaled, error), int(exponent) if matrix.ndim == 2 else exponent[..., None]


def _prove_pairs(operator: SymmetricOperator, exponent: Any, values: Array, vectors: Array) -> ProvedSpectrum:
    """n pairs match all n eigenvalues, so none can be missing."""
    return ProvedSpectrum(exponent, operator, values, vectors, bound_eigenvalue_radii(operator, values, vectors))


@convert_lapack_errors()
def _prove_decomposition(operator: SymmetricOperator, exponent: Any) -> ProvedSpectrum:
    return _prove_pairs(operator, exponent, *sort_pairs(*np.linalg.eigh(operator.build_matrix())))


@convert_lapack_errors()
def _prove_top_pairs(
    operator: CountableOperator, exponent: int, count: int, accuracy: float, start: Array | None
) -> ProvedSpectrum:
    if start is not None and start.shape[:-1] == (operator.size,):
        start = np.nan_to_num(start / np.abs(start).max(axis=0), posinf=0, neginf=0)
    else:
        start = None
    return ProvedSpectrum(exponent, operator, *compute_top_pairs(operator, count, accuracy, start))


def _prove_bottom_pairs(
    operator: DenseOperator, exponent: int, count: int, accuracy: float, start: Array | None
) -> ProvedSpectrum:
    top = _prove_top_pairs(DenseOperator(-operator.matrix, operator.matrix_error), exponent, count, accuracy, start)
    return ProvedSpectrum(
        exponent,
        operator,
        -top.eigenvalues[::-1],
        top.eigenvectors[:, ::-1].copy(),
        top.radii[::-1],
        next_estimate=-top.next_estimate,
        indices=np.arange(operator.size - len(top.eigenvalues), operator.size),
        norm_range=(abs(top.smallest_estimate), -top.lower_bound),
    )


@convert_lapack_errors()
def _prove_features(problem: KernelPCAProblem) -> ProvedSpectrum:
    (n, p), k = problem.points.shape, problem.components
    require_environment(min(n, p))
    operator = FeatureOperator(problem)
    gram = _prove_decomposition(operator.gram, 0)
    if p >= n:
        return replace(gram, operator=operator)
    # The exact matrix has n − p further zeros, and no negative eigenvalue.
    values, radii = np.maximum(gram.eigenvalues, 0), np.zeros(n)
    radii[:p], rank = gram.radii, min(int(np.sum(values > 4 * gram.radii)), k + 8)
    vectors = operator.features @ (gram.eigenvectors[:, :rank] / np.sqrt(values[:rank]))
    if rank:  # Cholesky QR removes the rounding errors along larger components, which dividing by √λ amplifies
        vectors = vectors @ np.linalg.inv(np.linalg.cholesky(vectors.T @ vectors)).T
    return ProvedSpectrum(0, operator, np.pad(values, (0, n - p)), vectors, radii)


def _prove_rounded_kernel(problem: KernelPCAProblem, accuracy: float, scores: Array | None) -> ProvedSpectrum:
    """The oracle centres the exact kernel and then rounds it once, so cancellation costs no accuracy."""
    rounded = round_kpca_problem(problem)
    if abs(rounded.exponent) > MAX_SCALE_EXPONENT:
        raise Undecided(f"the centred kernel has the scale 4^{rounded.exponent}, beyond the range of binary64")
    operator, rows = DenseOperator(rounded.matrix, rounded.radius), rounded.new_rows
    spectrum = _prove_top_pairs(operator, rounded.exponent, problem.components, accuracy, scores)
    return _set_new_rows(problem, spectrum, rows, rounded.bound_new_row_errors(), rounded.new_lengths**2)


def _add_new_rows(problem: KernelPCAProblem, spectrum: ProvedSpectrum) -> ProvedSpectrum:
    assert isinstance(spectrum.operator, KernelOperator | FeatureOperator)
    return _set_new_rows(problem, spectrum, *spectrum.operator.compute_new_rows())


def _set_new_rows(
    problem: KernelPCAProblem, spectrum: ProvedSpectrum, rows: Array, errors: Array, squared_lengths: Array
) -> ProvedSpectrum:
    is_semidefinite = problem.kernel.semidefinite
    if not np.isfinite(errors).all() or (is_semidefinite and not np.isfinite(squared_lengths).all()):
        raise Undecided("the kernel values of a new point have no binary64 error bound")
    return replace(
        spectrum,
        lower_bound=0.0 if is_semidefinite else spectrum.lower_bound,
        new_rows=rows,
        new_row_errors=errors,
        new_lengths=np.sqrt(np.maximum(squared_lengths, 0)) * (1 if is_semidefinite else math.nan),
    )
