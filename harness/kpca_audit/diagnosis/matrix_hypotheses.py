"""Kernel PCA hypotheses that replace the kernel or the centring: the answer is right, but for another matrix."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from kpca_audit.diagnosis.hypothesis import DiagnosisInput, Hypothesis
from kpca_audit.diagnosis.output_hypotheses import SINGLE_PRECISION
from kpca_audit.verification.linalg import compute_column_norms
from kpca_cases.families.lessons import standardise_columns
from kpca_cases.problems import Array, KernelPCAProblem
from kpca_implementations.textbook import centre_rows, compute_kernel_matrix
from kpca_oracle.operators import DenseOperator

EXPANDED_DISTANCES = "distances come from norms and dot products, which cancel far from the origin: use differences"
ONE_SIDED_CENTRING = "one-sided centring: subtract both row and column means, and add the grand mean"

MatrixBuilder = Callable[[KernelPCAProblem], Iterable[Array]]  # yields the matrices that one bug can produce


def compute_expanded_rows(problem: KernelPCAProblem, rows: Array) -> Iterator[Array]:
    """Yield RBF values from ‖x‖² + ‖y‖² − 2x·y, for the usual summation orders, with and without clipping."""
    if problem.kernel.name != "rbf":
        return
    products = 2 * (rows @ problem.points.T)
    stacked = np.vstack([rows, problem.points])
    for norms in (np.einsum("ij,ij->i", stacked, stacked), (stacked**2).sum(axis=1)):
        row_norms, point_norms = norms[: len(rows), None], norms[len(rows) :]
        for squares in (row_norms - products + point_norms, row_norms + point_norms - products):
            clipped = np.maximum(squares, 0)
            zero_diagonal = [clipped * (1 - np.eye(len(rows)))] if rows is problem.points else []
            yield from (np.exp(-problem.kernel.gamma * variant) for variant in (*zero_diagonal, clipped, squares))


def build_expanded_matrices(problem: KernelPCAProblem) -> Iterator[Array]:
    return map(_centre_matrix, compute_expanded_rows(problem, problem.points))


def _compute_kernel(problem: KernelPCAProblem, **changes: Any) -> Array:
    problem = replace(problem, **changes)
    return compute_kernel_matrix(problem.kernel, problem.points, problem.points)


def _centre_matrix(matrix: Array) -> Array:
    return centre_rows(matrix, matrix)


def _build_one_sided_matrices(problem: KernelPCAProblem) -> Iterator[Array]:
    """K minus its column means is asymmetric, and a symmetric solver reads one triangle, or their average."""
    matrix = _compute_kernel(problem)
    matrix = matrix - matrix.mean(axis=0)
    yield from (np.tril(variant) + np.tril(variant, -1).T for variant in (matrix, matrix.T))
    yield (matrix + matrix.T) / 2


def _build_with_parameter(name: str, convert: Callable[..., Any], problem: KernelPCAProblem) -> Iterator[Array]:
    if name in problem.kernel.parameters:
        value = convert(np.float64(problem.kernel.parameters[name]), problem.points.shape[1])
        yield _centre_matrix(_compute_kernel(problem, kernel=problem.kernel.replace_parameter(name, value)))


def _build_with_euclidean_distance(kernel_name: str, problem: KernelPCAProblem) -> Iterator[Array]:
    if problem.kernel.name == kernel_name:
        distances = np.array([compute_column_norms((problem.points - row).T) for row in problem.points])
        yield _centre_matrix(np.exp(-problem.kernel.gamma * distances))


def _build_single_precision_matrices(problem: KernelPCAProblem) -> Iterator[Array]:
    def round_array(array: Array, dtype: DTypeLike = float) -> Array:
        return array.astype(np.float32).astype(dtype)

    yield _centre_matrix(_compute_kernel(problem, points=round_array(problem.points)))
    yield _centre_matrix(round_array(_compute_kernel(problem)))
    yield round_array(_centre_matrix(_compute_kernel(problem)))
    yield _centre_matrix(_compute_kernel(problem, points=round_array(problem.points, np.float32)).astype(float))


def _has_undetected_overflow(failure: DiagnosisInput) -> bool:
    """A control cannot contradict this, since its kernel does not overflow."""
    scores = failure.answer.scores
    has_nonfinite_scores = scores is not None and not np.isfinite(scores).all()
    return failure.is_control or (has_nonfinite_scores and not np.isfinite(_compute_kernel(failure.request)).all())


def _solves_other_matrix(build_matrices: MatrixBuilder, failure: DiagnosisInput) -> bool:
    # Zero scores are the right answer for too many wrong matrices.
    if failure.fit.context is None or not (column := failure.fit.context.columns[:, 0]).any():
        return False
    direction = column / compute_column_norms(column)
    for matrix in build_matrices(failure.request):
        scaled = np.ldexp(matrix, -2 * failure.reference.exponent)
        image = scaled @ direction
        residual = image - (direction @ image) * direction
        if not compute_column_norms(residual) < 1e-3 * compute_column_norms(image):  # avoids most decompositions
            continue
        values, vectors = np.linalg.eigh(scaled)
        candidate = failure.fit.replace_reference(
            operator=DenseOperator(scaled), eigenvalues=values[::-1], eigenvectors=vectors[:, ::-1]
        )
        if candidate.is_within_tolerance:
            return True
    return False


def _solves_single_precision_matrix(failure: DiagnosisInput) -> bool:
    return failure.conventions.precision != "single" and _solves_other_matrix(_build_single_precision_matrices, failure)


def _solves_asymmetric_matrix(failure: DiagnosisInput) -> bool:
    """After one-sided centring, a general solver finds the right eigenvalues, and vectors shifted by a constant."""
    if (context := failure.fit.context) is None or not context.nonzero_mask.any():
        return False
    matrix = np.ldexp(_compute_kernel(failure.request), -2 * failure.reference.exponent)
    scores, values = context.columns[:, context.nonzero_mask], context.answer.expected[context.nonzero_mask]
    residuals = (matrix - matrix.mean(axis=1, keepdims=True)) @ scores - scores * values
    is_shifted = np.abs(scores.mean(axis=0)).max() > 1e-6 * math.sqrt(values[0])
    return bool(
        is_shifted and np.all(compute_column_norms(residuals) < 1e-9 * values[0] * compute_column_norms(scores))
    )


_GAMMA_CONVERSIONS: dict[str, Callable[[np.float64, int], float]] = {
    "γ is confused with σ: the kernel uses 1/(2γ²)": lambda gamma, _: 1 / (2 * gamma**2),
    "γ is confused with σ: the kernel uses 1/γ²": lambda gamma, _: 1 / gamma**2,
    "γ is confused with σ²: the kernel uses 1/(2γ)": lambda gamma, _: 1 / (2 * gamma),
    "γ is confused with σ²: the kernel uses 1/γ": lambda gamma, _: 1 / gamma,
    "γ is confused with σ: the kernel uses 1/√(2γ)": lambda gamma, _: 1 / np.sqrt(2 * gamma),
    "the kernel uses γ/2 in place of γ": lambda gamma, _: gamma / 2,
    "the kernel uses 2γ in place of γ": lambda gamma, _: 2 * gamma,
    "the kernel uses γ² in place of γ": lambda gamma, _: gamma**2,
    "γ is ignored: the kernel uses 1": lambda *_: 1,
    "γ is ignored: the kernel uses 1/features": lambda _, feature_count: 1 / feature_count,
}
_MATRIX_BUILDERS: dict[str, MatrixBuilder] = {
    "no centring: the kernel matrix is decomposed as it is": lambda problem: [_compute_kernel(problem)],
    ONE_SIDED_CENTRING: _build_one_sided_matrices,
    **{cause: partial(_build_with_parameter, "gamma", convert) for cause, convert in _GAMMA_CONVERSIONS.items()},
    "the kernel's constant is ignored: it uses 0": partial(_build_with_parameter, "coef0", lambda *_: 0),
    "the kernel's constant is ignored: it uses 1": partial(_build_with_parameter, "coef0", lambda *_: 1),
    "the RBF kernel uses the distance in place of its square": partial(_build_with_euclidean_distance, "rbf"),
    "the laplacian kernel uses the Euclidean distance": partial(_build_with_euclidean_distance, "laplacian"),
    "the columns are standardised before the kernel": lambda problem: [
        _centre_matrix(_compute_kernel(problem, points=standardise_columns(problem.points)))
    ],
}

MATRIX_HYPOTHESES = [
    *(Hypothesis(cause, partial(_solves_other_matrix, builder)) for cause, builder in _MATRIX_BUILDERS.items()),
    Hypothesis(SINGLE_PRECISION, _solves_single_precision_matrix),
    Hypothesis(EXPANDED_DISTANCES, partial(_solves_other_matrix, build_expanded_matrices)),
    Hypothesis(ONE_SIDED_CENTRING, _solves_asymmetric_matrix),
]
UNDETECTED_OVERFLOW = Hypothesis(
    "the kernel matrix overflows, and NaN is returned in place of a refusal", _has_undetected_overflow, "any"
)
