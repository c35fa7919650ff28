"""Hypotheses about how correct eigenpairs were selected, scaled and returned."""

import itertools
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import get_args

import numpy as np
from numpy.typing import NDArray

from kpca_audit.diagnosis.hypothesis import DiagnosisInput, Hypothesis
from kpca_audit.verification.linalg import compute_column_norms
from kpca_audit.verification.tolerances import MAX_ERROR_RATIO
from kpca_cases.conventions import EigenvalueScale, ScoreScale
from kpca_cases.problems import Array, Problem
from kpca_oracle.operators import DenseOperator

SINGLE_PRECISION = "single-precision arithmetic: compute in binary64, or declare it with --precision single"

SPURIOUS_COPIES = "spurious copies of an eigenvalue: it is returned more often than it occurs, with the same vector"
CLOSE_GAP = 1e-2  # relative to the two eigenvalues

Permutation = NDArray[np.intp]


def _uses_scaling(eigenvalues: EigenvalueScale, scores: ScoreScale, failure: DiagnosisInput) -> bool:
    return failure.fit.replace_conventions(eigenvalues=eigenvalues, scores=scores).is_within_tolerance


def _build_scaling_hypothesis(eigenvalues: EigenvalueScale, scores: ScoreScale) -> Hypothesis:
    symbols = {"lambda/n": "λ/n", "lambda/n-1": "λ/(n−1)", "unit": "unit vectors v", "sqrt-n-lambda": "√(nλ)·v"}
    changes = [(key, value) for key, value in (("eigenvalues", eigenvalues), ("scores", scores)) if value in symbols]
    cause = "the declared scaling is not the one in use: remove --eigenvalues and --scores"
    if changes:
        description = " and ".join(f"{key} are {symbols[value]}" for key, value in changes)
        options = " ".join(f"--{key} {value}" for key, value in changes)
        cause = f"a scaling convention: {description}; declare it with {options}"
    return Hypothesis(cause, partial(_uses_scaling, eigenvalues, scores), needs_all_eigenvectors=False)


def _has_score_factor(compute_factors: Callable[[Array, int], Array | float], failure: DiagnosisInput) -> bool:
    """The scores are `compute_factors(λ, n)` times the right ones, for any scaling of the eigenvalues."""
    reference, scores = failure.reference, failure.answer.scores
    if scores is None or (context := failure.fit.context) is None or not context.nonzero_mask.any():
        return False
    factors = compute_factors(np.ldexp(reference.requested_eigenvalues, 2 * reference.exponent), failure.request.size)
    inverses = np.where(context.nonzero_mask, 1 / factors, 0)[: scores.shape[1]]
    repaired = failure.fit.replace_outputs(scores=scores * inverses)
    return any(_uses_scaling(scale, "sqrt-lambda", repaired) for scale in get_args(EigenvalueScale))


def _matches_order(order: Permutation, failure: DiagnosisInput) -> bool:
    """Whether the answer is right for the spectrum permuted by `order`."""
    reference, k = failure.reference, failure.request.components
    if failure.fit.context and failure.fit.context.answer.indices is not None:  # normalization sorted the pairs
        order = np.concatenate([np.sort(order[:k]), order[k:]])
    eigenvalues, eigenvectors = reference.eigenvalues[order], reference.eigenvectors[:, order]
    return failure.fit.replace_reference(eigenvalues=eigenvalues, eigenvectors=eigenvectors).is_within_tolerance


def _infer_order(failure: DiagnosisInput) -> Permutation | None:
    """Return the permutation that moves the nearest true eigenvalue to the index of each returned pair."""
    if (context := failure.fit.context) is None:
        return None
    values, spectrum = context.answer.eigenvalues, failure.reference.eigenvalues
    if values is None:
        values = compute_column_norms(context.columns) ** 2
    unused, order = list(range(len(spectrum))), []
    for value in values[: failure.request.components]:
        gaps = np.abs(spectrum[unused] - value)
        order.append(unused.pop(int(np.argmax(gaps <= gaps.min() + context.tolerance.limit))))
    return np.array(order + unused)


def _is_unsorted(failure: DiagnosisInput) -> bool:
    order, k = _infer_order(failure), failure.request.components
    return order is not None and order[:k].max() < k and _matches_order(order, failure)


def _selects_smallest(failure: DiagnosisInput) -> bool:
    indices = np.arange(failure.request.size)
    return any(
        _matches_order(order, failure) for order in (indices[::-1], np.roll(indices, failure.request.components))
    )


def _is_sorted_by_modulus(failure: DiagnosisInput) -> bool:
    """Negative eigenvalues that this selects may be clamped or negated, and ±λ may come in either order."""
    reference, k = failure.reference, failure.request.components
    moduli = np.abs(reference.eigenvalues)
    for bias in (1e-9, -1e-9):
        order = np.argsort(-(moduli + bias * reference.eigenvalues), kind="stable")
        if _matches_order(order, failure):
            return True
    # Without a positive eigenvalue, a sign error in the matrix would give the same moduli.
    if reference.eigenvalues[0] <= failure.tolerance.limit or set(order[:k]) == set(range(k)):
        return False
    matrix = (reference.eigenvectors * moduli) @ reference.eigenvectors.T
    return _matches_order(order, failure.replace_reference(operator=DenseOperator(matrix), eigenvalues=moduli))


def _skips_multiple_eigenvalue(failure: DiagnosisInput) -> bool:
    if (order := _infer_order(failure)) is None:
        return False
    reference, k = failure.reference, failure.request.components
    returned = set(order[:k].tolist())
    clusters = [set(range(cluster.start, cluster.stop)) for cluster in reference.find_eigenvalue_clusters()]
    skipped = set(range(k)) - returned
    has_returned_copies = skipped <= {index for cluster in clusters if cluster & returned for index in cluster}
    # A zero column is not a substitute for the skipped pair.
    has_substitute = reference.has_unit_columns or abs(reference.eigenvalues[max(returned)]) > failure.tolerance.limit
    is_visible = failure.is_control or (bool(skipped) and has_substitute)
    return has_returned_copies and is_visible and _matches_order(order, failure)


def _has_too_few_columns(failure: DiagnosisInput) -> bool:
    output = failure.answer.outputs.get(failure.request.output_names[0])
    if output is None or not output.ndim:
        return False
    if not (count := min(output.shape[-1], failure.request.components)):
        return True
    if count == failure.request.components:
        return failure.fit.is_within_tolerance
    truncated = replace(failure.fit, request=failure.request.copy_with(components=count))
    return truncated.replace_reference(
        problem=failure.reference.problem.copy_with(components=count)
    ).is_within_tolerance


def _is_transposed(failure: DiagnosisInput) -> bool:
    """Any subset of the matrices may be transposed, since a single row is decoded correctly either way."""
    matrices = {name: array.T for name, array in failure.answer.outputs.items() if name != "eigenvalues"}
    subsets = (
        subset for size in range(len(matrices), 0, -1) for subset in itertools.combinations(matrices.items(), size)
    )
    return any(failure.replace_outputs(**dict(subset)).is_within_tolerance for subset in subsets)


def _has_binary32_outputs(failure: DiagnosisInput) -> bool:
    """An output holds only binary32 numbers, some too long for chance, and the answer passes in single precision."""

    def is_binary32(array: Array) -> bool:
        has_long_mantissa = np.frexp(array.real)[0] * 2**16 % 1 != 0
        return np.array_equal(array, array.astype(np.complex64)) and bool(has_long_mantissa.any())

    if failure.conventions.precision == "single" or not any(map(is_binary32, failure.answer.outputs.values())):
        return False
    return failure.replace_conventions(precision="single").is_within_tolerance


def _has_nonzero_null_components(failure: DiagnosisInput) -> bool:
    mask, outputs = failure.reference.requested_eigenvalues > failure.tolerance.limit, failure.answer.outputs
    if any(not array.ndim or array.shape[-1] > len(mask) for array in outputs.values()):
        return False
    if not (mask.any() or failure.fit.is_within_tolerance or failure.context is None):
        return False  # no correct column shows that the matrix is right
    zeroed = {name: np.where(mask[: array.shape[-1]], array, 0) for name, array in outputs.items()}
    return failure.replace_outputs(**zeroed).is_within_tolerance


def _has_unnormalised_vectors(failure: DiagnosisInput) -> bool:
    if (vectors := failure.answer.eigenvectors) is None or failure.context is None:
        return False
    return failure.replace_outputs(eigenvectors=vectors / compute_column_norms(vectors)).is_within_tolerance


def _has_mismatched_pairs(failure: DiagnosisInput) -> bool:
    vectors, values = failure.answer.eigenvectors, failure.answer.eigenvalues
    if vectors is None or values is None or failure.context is None:
        return False
    if not failure.is_control and failure.is_within_error(1e-6 * failure.reference.norm):
        return False  # reordering within a cluster shows nothing
    order = np.argsort((vectors.conj() * (failure.reference.matrix @ vectors)).sum(axis=0).real)
    return failure.replace_outputs(eigenvalues=np.sort(values), eigenvectors=vectors[:, order]).is_within_tolerance


def _has_nonorthogonal_vectors(failure: DiagnosisInput) -> bool:
    """Residuals are small, close eigenvalues have the largest inner products, and orthogonalising is a repair."""
    vectors, context = failure.answer.eigenvectors, failure.context
    if vectors is None or context is None or context.ratios["residual"].max() > MAX_ERROR_RATIO:
        return False
    values, products = context.answer.expected, np.abs(context.columns.conj().T @ context.columns)
    is_close = np.abs(values[:, None] - values) <= CLOSE_GAP * np.abs(values) + failure.tolerance.limit
    np.fill_diagonal(products, 0)
    if not failure.is_control and products[is_close].max() <= 10 * products[~is_close].max(initial=0):
        return False
    left, singular_values, right = np.linalg.svd(vectors, full_matrices=False)
    return bool(singular_values.min() > 1e-3) and failure.replace_outputs(eigenvectors=left @ right).is_within_tolerance


def _has_spurious_copies(failure: DiagnosisInput) -> bool:
    """Lanczos without reorthogonalisation repeats a converged pair. Whether it does depends on the spectrum."""
    context, reference = failure.context, failure.reference
    if failure.is_control or context is None or context.answer.columns is None:
        return failure.is_control
    norms = compute_column_norms(context.columns)
    values = context.answer.eigenvalues if reference.has_unit_columns else norms**2
    order, width = np.argsort(values), 1e-7 * np.abs(values)
    for position in np.flatnonzero(np.diff(values[order]) <= width[order][1:]):
        first, second = order[position : position + 2]
        value, distance = values[first], width[first]
        true_count = np.count_nonzero(np.abs(reference.eigenvalues - value) <= 10 * distance)
        cosine = abs(np.vdot(context.columns[:, first], context.columns[:, second])) / (norms[first] * norms[second])
        is_repeated = 0 < true_count < np.count_nonzero(np.abs(values - value) <= distance)
        if is_repeated and cosine > 0.99 and abs(value) > 1e3 * failure.tolerance.limit:
            return True
    return False


def _requests_largest(request: Problem) -> bool:
    return request.selection.is_default and _is_standard(request)


def _is_standard(request: Problem) -> bool:
    """A pencil's eigenvectors are orthonormal in another inner product."""
    return "b_matrix" not in request.inputs


_SCORE_FACTORS: dict[str, Callable[[Array, int], Array | float]] = {
    "unnormalised dual coefficients: the scores are Kc·v = λ·v, not √λ·v": lambda values, _: np.sqrt(values),
    "wrong scaling: the scores are the dual coefficients v/√λ, not √λ·v": lambda values, _: 1 / values,
    "wrong scaling: the scores are √(λ/n)·v, not √λ·v": lambda _, n: n**-0.5,
    "wrong scaling: the scores are √(λ/(n−1))·v, not √λ·v": lambda _, n: max(n - 1, 1) ** -0.5,
}

TRANSPOSED_OUTPUT = Hypothesis(
    "transport: a matrix is transposed; send one row per point", _is_transposed, "any", needs_all_eigenvectors=False
)
BINARY32_OUTPUT = Hypothesis(SINGLE_PRECISION, _has_binary32_outputs, "any", needs_all_eigenvectors=False)
NONZERO_NULL_COMPONENTS = Hypothesis(
    "null components are not set to zero: test λ against a multiple of λ₁ first", _has_nonzero_null_components, "any"
)
SCALING_HYPOTHESES = [
    *itertools.starmap(_build_scaling_hypothesis, itertools.product(get_args(EigenvalueScale), get_args(ScoreScale))),
    *(
        Hypothesis(cause, partial(_has_score_factor, factors), needs_all_eigenvectors=False)
        for cause, factors in _SCORE_FACTORS.items()
    ),
]
RANKED_BY_MODULUS = "wrong order: the eigenvalues are ranked by modulus, not by value"
SMALLEST_KEPT = "wrong order: the smallest eigenvalues are kept, not the largest"
_SELECTION_BUGS = {
    "too few columns: those returned are right, but nonzero components are missing": _has_too_few_columns,
    RANKED_BY_MODULUS: _is_sorted_by_modulus,
    "wrong order: the components are right, but not in descending order": _is_unsorted,
    "a multiple eigenvalue is skipped: not every copy is found": _skips_multiple_eigenvalue,
    SMALLEST_KEPT: _selects_smallest,
}
SELECTION_HYPOTHESES = [
    *(Hypothesis(cause, test, is_applicable=_requests_largest) for cause, test in _SELECTION_BUGS.items()),
    Hypothesis(SPURIOUS_COPIES, _has_spurious_copies, needs_all_eigenvectors=False),
]
_EIGENVECTOR_BUGS = {
    "the eigenvectors do not have length 1": _has_unnormalised_vectors,
    "wrong order: the eigenvectors are not sorted with their eigenvalues": _has_mismatched_pairs,
    "the vectors of close eigenvalues are not orthogonal to each other": _has_nonorthogonal_vectors,
}
EIGENVECTOR_HYPOTHESES = [
    Hypothesis(cause, test, is_applicable=_is_standard) for cause, test in _EIGENVECTOR_BUGS.items()
]
