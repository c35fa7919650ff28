"""Kernel PCA hypotheses that replace a stage of the transform, applied to the answer's own axes."""

from collections.abc import Callable
from functools import partial

import numpy as np

from kpca_audit.diagnosis.hypothesis import DiagnosisInput, Hypothesis
from kpca_audit.diagnosis.matrix_hypotheses import EXPANDED_DISTANCES, compute_expanded_rows
from kpca_audit.verification.kernel_pca import KernelPCAContext
from kpca_audit.verification.linalg import compute_column_norms
from kpca_audit.verification.tolerances import MAX_ERROR_RATIO
from kpca_cases.problems import Array
from kpca_implementations.textbook import centre_rows, compute_kernel_matrix

Predictor = Callable[[KernelPCAContext, Array, Array], Array]  # of the context, actual and expected projections


def get_projections(context: KernelPCAContext) -> tuple[Array, Array, Array] | None:
    """Return the actual and expected transform, and each entry's allowed error, for the nonzero components."""
    answer, mask = context.answer, context.nonzero_mask
    if answer.new_scores is not None:
        allowed = MAX_ERROR_RATIO * context.new_score_tolerances
        return answer.new_scores[:, mask], context.expected_new_scores[:, mask], allowed[:, mask]
    if answer.training_transform is None:
        return None
    allowed = np.broadcast_to(context.tolerance.limit / np.sqrt(answer.expected), answer.training_transform.shape)
    return answer.training_transform[:, mask], context.columns[:, mask], allowed[:, mask]


def _matches_prediction(failure: DiagnosisInput, predict_scores: Predictor) -> bool:
    """Whether the prediction accounts for all but 1e-4 of an error that exceeds the tolerance."""
    if (context := failure.context) is None or (projections := get_projections(context)) is None:
        return False
    actual, expected, allowed = projections
    errors = np.where(np.abs(actual - expected) > allowed, np.abs(actual - expected), 0)
    if not (failure.is_control or errors.any()):
        return False
    return actual.size == 0 or bool(
        np.all(np.abs(actual - predict_scores(context, actual, expected)) <= allowed + 1e-4 * errors.max(axis=0))
    )


def _uses_centring(apply_centring: Callable[[Array], Array], failure: DiagnosisInput) -> bool:
    def predict_scores(context: KernelPCAContext, _actual: Array, _expected: Array) -> Array:
        problem, mask = failure.request, context.nonzero_mask
        rows = apply_centring(compute_kernel_matrix(problem.kernel, problem.new_points, problem.points))
        coefficients = context.columns[:, mask] / context.answer.expected[mask]
        return np.asarray(np.ldexp(rows, -2 * context.reference.exponent) @ coefficients)

    return _matches_prediction(failure, predict_scores)


def _uses_expanded_distances(failure: DiagnosisInput) -> bool:
    problem = failure.request
    training = compute_kernel_matrix(problem.kernel, problem.points, problem.points)
    variants = (centre_rows(rows, training) for rows in compute_expanded_rows(problem, problem.new_points.copy()))
    return any(_uses_centring(partial(lambda rows, _: rows, rows), failure) for rows in variants)


def _is_scaled_by_eigenvalue(power: float, failure: DiagnosisInput, *, below_threshold: bool = False) -> bool:
    def predict_scores(context: KernelPCAContext, actual: Array, expected: Array) -> Array:
        values = np.ldexp(context.answer.expected[context.nonzero_mask], 2 * context.reference.exponent)
        predicted = expected * values**power
        # Any two numbers far below the tolerance match absolutely, so the match must also be relative.
        if not below_threshold:
            return np.where(np.abs(actual - predicted).max() < 1e-3 * np.abs(predicted).max(), predicted, np.nan)
        errors, norms = compute_column_norms(actual - predicted), compute_column_norms(predicted)
        is_affected = np.maximum.accumulate(errors < 1e-3 * norms) & (values < 1e-3) & (errors <= 0.1 * norms)
        return np.where(is_affected, predicted, expected)

    return _matches_prediction(failure, predict_scores)


def _has_opposite_signs(failure: DiagnosisInput) -> bool:
    return _matches_prediction(
        failure, lambda _, actual, expected: expected * np.where((actual * expected).sum(axis=0) < 0, -1, 1)
    )


_UNCENTRED = "new points are not centred: subtract the training kernel's column means"
_UNNORMALISED = "unnormalised dual coefficients: the transform multiplies by"

_TRANSFORM_BUGS: list[tuple[str, Callable[[DiagnosisInput], bool]]] = [
    (_UNCENTRED, partial(_uses_centring, lambda rows: rows)),
    (_UNCENTRED, partial(_uses_centring, lambda rows: rows - rows.mean(axis=1, keepdims=True))),
    (
        "new points are centred with their own statistics: use the training means for every batch",
        partial(_uses_centring, lambda rows: centre_rows(rows, rows)),
    ),
    (f"{_UNNORMALISED} v, not v/√λ", partial(_is_scaled_by_eigenvalue, 0.5)),
    (f"{_UNNORMALISED} v/λ, not v/√λ", partial(_is_scaled_by_eigenvalue, -0.5)),
    (f"{_UNNORMALISED} √λ·v, not v/√λ", partial(_is_scaled_by_eigenvalue, 1)),
    (
        f"{_UNNORMALISED} v, not v/√λ, when λ is below a threshold",
        partial(_is_scaled_by_eigenvalue, 0.5, below_threshold=True),
    ),
    (EXPANDED_DISTANCES, _uses_expanded_distances),
]
TRANSFORM_HYPOTHESES = [Hypothesis(cause, is_reproduced, "transform") for cause, is_reproduced in _TRANSFORM_BUGS]
OPPOSITE_SIGNS = Hypothesis(
    "the transform and the training scores give a component opposite signs", _has_opposite_signs, "transform"
)
