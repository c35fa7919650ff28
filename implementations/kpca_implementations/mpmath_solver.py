"""`mpmath`: Kernel PCA by its definition, at 200 bits (60 digits), or more if centring cancels.

It proves nothing, and shares no arithmetic with the oracle, which it cross-checks on small problems.
"""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from typing import Any

import gmpy2
import mpmath
import numpy as np

from kpca_cases.cache import Record, compute_source_digest, load_or_compute_record
from kpca_cases.errors import InputError, Refused, Unsupported
from kpca_cases.kernels import Kernel
from kpca_cases.problems import Answer, Array, EigenProblem, KernelPCAProblem, Problem
from kpca_cases.storage import convert_to_dense, get_entries
from kpca_cases.symmetry import require_symmetric
from kpca_implementations.mpfr_context import decompose_symmetric

mp = mpmath.MPContext()  # private, so that the caller's precision and rounding have no effect
mpf = mp.mpf
Number = Any  # an mpmath number
Matrix = np.ndarray[Any, np.dtype[np.object_]]  # of mpmath numbers
Point = tuple[float, ...]

MAX_POINTS = 50
WORKING_BITS = 200
MAX_CANCELLED_BITS = 12_800
EXACT_BITS = 7_000  # represents γ·x·y + c for any binary64 numbers
FRACTION_BITS = 1074  # every binary64 number is a multiple of 2^-1074
NULL_TOLERANCE = mpf(10) ** -45  # relative to the norm
NEGLIGIBLE = mpf(2) ** -2400  # even its square root rounds to 0 in binary64

_CONTEXT_LOCK = threading.RLock()
_SOURCE_DIGEST = compute_source_digest(__name__)


def solve_kpca(problem: KernelPCAProblem) -> Answer:
    return _load_or_compute_answer(problem, partial(_compute_kpca_record, problem))


def solve_eigenproblem(problem: EigenProblem) -> Answer:
    return _load_or_compute_answer(problem, partial(_compute_eigenproblem_record, problem))


def evaluate_kernel(kernel: Kernel, x: Point, y: Point) -> Number:
    """Return k(x, y), accurate to WORKING_BITS, as a number of mpmath's global context."""
    with _use_private_context():
        return convert_to_global_context(_evaluate_kernel(kernel, tuple(x), tuple(y), mp.prec))


def compute_centred_rows(kernel: Kernel, points: Array, new_points: Array) -> Matrix:
    """Return k̃ for each new point, in mpmath's global context. `new_points=points` gives Kc."""
    with _use_private_context():
        return np.asarray(convert_to_global_context(_compute_centred_rows(kernel, points, new_points)))


def compute_scaled_reference(problem: Problem, exponent: int, max_new_points: int) -> Record:
    """Return the `eigenvalues`, `matrix` and `new_rows` that the oracle must reproduce, divided by 4^exponent."""
    with _use_private_context():
        matrix, new_rows = _MATRIX_BUILDERS[problem.kind](problem, max_new_points)
        arrays = {"eigenvalues": decompose_matrix(matrix, vectors=False)[0], "matrix": matrix, "new_rows": new_rows}
        return {name: (array * mp.ldexp(1, -2 * exponent)).astype(float) for name, array in arrays.items()}


def convert_to_global_context(numbers: Matrix | Number) -> Any:
    """Convert exactly, so that further arithmetic uses the caller's precision."""
    return np.frompyfunc(lambda number: mpmath.mp.make_mpf(number._mpf_), 1, 1)(numbers)


@contextmanager
def _use_private_context() -> Iterator[None]:
    """Lock the context at WORKING_BITS, and verify the conversions from and to binary64."""
    with (
        _CONTEXT_LOCK,
        mp.workprec(WORKING_BITS),
        np.errstate(all="ignore"),
    ):  # NumPy sees the flags that conversions raise
        subnormal = mp.ldexp(1, -1074)
        if any(mpf(float(subnormal * factor)) != subnormal * round(factor) for factor in (1.25, 1.75)):
            raise Unsupported("this thread flushes subnormal numbers to zero (FTZ or DAZ) or does not round to nearest")
        yield


@lru_cache(maxsize=2 * MAX_POINTS**2)  # the fit and each transform need the same values
def _evaluate_kernel(kernel: Kernel, x: Point, y: Point, bits: int) -> Number:
    """`bits` is the current precision."""
    metric, function = kernel.spec.metric, kernel.spec.function
    # The argument of a function must be exact or, for the cosine, far more precise than its value.
    if metric == "cosine":
        with mp.workprec(bits if function == "identity" else bits + 2 * EXACT_BITS):
            product = _evaluate_metric("dot", x, y)
            metric_value = product and product / mp.sqrt(_evaluate_metric("dot", x, x) * _evaluate_metric("dot", y, y))
    else:
        metric_value = _evaluate_metric(metric, x, y)
    scaled = mp.fmul(float(kernel.gamma), metric_value, exact=True)
    argument = mp.fneg(scaled, exact=True) if function == "exp" else mp.fadd(scaled, float(kernel.coef0), exact=True)
    match function:
        case "identity":
            return metric_value
        case "power":
            return _compute_power(argument, mpf(float(kernel.degree)))
        case "tanh":
            return mp.tanh(argument)
        case "exp":
            return mp.exp(argument)
    raise Unsupported(f"unknown kernel function {function!r}")


def _evaluate_metric(metric: str, x: Point, y: Point) -> Number:
    """The result is exact."""
    pairs = zip(_convert_to_integers(x), _convert_to_integers(y), strict=True)
    match metric:
        case "dot":
            total, degree = sum(a * b for a, b in pairs), 2
        case "sqeuclidean":
            total, degree = sum((a - b) ** 2 for a, b in pairs), 2
        case "manhattan":
            total, degree = sum(abs(a - b) for a, b in pairs), 1
        case _:
            raise Unsupported(f"unknown kernel metric {metric!r}")
    return mp.make_mpf(mpmath.libmp.from_man_exp(total, -degree * FRACTION_BITS))


@lru_cache(maxsize=2 * MAX_POINTS)
def _convert_to_integers(point: Point) -> list[Any]:
    """Return the coordinates times 2^FRACTION_BITS."""
    ratios = (float(coordinate).as_integer_ratio() for coordinate in point)
    return [(gmpy2.mpz(numerator) << FRACTION_BITS) // denominator for numerator, denominator in ratios]


def _evaluate_rows(kernel: Kernel, training: list[Point], new: list[Point] | None) -> Matrix:
    """Return K, and below it the rows of `new`, or K again. A precomputed K is replaced by its symmetric part."""
    if not kernel.is_precomputed:
        evaluate = cache(partial(_evaluate_kernel, kernel, bits=mp.prec))
        return np.array([[evaluate(*sorted((x, y))) for x in training] for y in training + (new or training)])
    matrix = compute_symmetric_part(np.array(training))
    return np.vstack([matrix, [[*map(mpf, row)] for row in new] if new else matrix])


def _compute_centred_rows(kernel: Kernel, points: Array, new_points: Array | None = None, scale: Number = 0) -> Matrix:
    """Return k̃ for each new point, or Kc, accurate to WORKING_BITS relative to a row's largest entry or `scale`."""
    training = [tuple(row) for row in points.tolist()]
    new = None if new_points is None else [tuple(row) for row in new_points.tolist()]
    bits = WORKING_BITS + 56
    while bits <= 2 * MAX_CANCELLED_BITS:
        with mp.workprec(bits):
            uncentred = _evaluate_rows(kernel, training, new)
            centred: Matrix = uncentred[len(training) :] - uncentred[: len(training)].mean(axis=0)
            centred -= centred.mean(axis=1, keepdims=True)
            errors = (
                np.maximum(abs(uncentred[len(training) :]).max(axis=1), abs(uncentred[: len(training)]).max()) / 2**bits
            )
            row_scales = np.maximum(abs(centred).max(axis=1), scale or abs(centred).max())
            if (errors * 2**WORKING_BITS <= row_scales).all():
                return centred
            if (errors * 2**WORKING_BITS < NEGLIGIBLE).all():
                return np.where(abs(centred) < NEGLIGIBLE, mpf(0), centred)
        bits *= 2
    raise Unsupported(f"centring cancels more than {MAX_CANCELLED_BITS:,} bits")


def decompose_matrix(matrix: Matrix, *, vectors: bool = True) -> tuple[Matrix, Matrix]:
    """Return descending eigenvalues, and eigenvectors as columns."""
    with mp.workprec(WORKING_BITS):
        max_modulus = abs(matrix).max() or 1
        # Entries far below the rounding error would only slow the iteration.
        scaled = np.where(
            abs(matrix) * 4**WORKING_BITS < max_modulus, mpf(0), (matrix + matrix.conj().T) / max_modulus / 2
        )
        if any(isinstance(entry, mp.mpc) for entry in scaled.flat):
            values, basis = mp.eighe(mp.matrix(scaled.tolist()))
        else:
            values, basis = decompose_symmetric(mp, scaled, vectors=vectors)
        return np.array(list(values))[::-1] * max_modulus, np.array(basis.tolist())[..., ::-1]


def compute_symmetric_part(matrix: Array) -> Matrix:
    """Return the exact symmetric or Hermitian part (A + Aᴴ)/2."""
    with mp.workprec(EXACT_BITS):
        entries = np.array([[mp.convert(entry) for entry in row] for row in matrix.tolist()])
        return np.asarray((entries + entries.conj().T) / 2)


@dataclass(frozen=True)
class _FittedModel:
    norm: Number
    values: Matrix  # 0 for null components
    scores: Matrix
    seconds: float


@lru_cache(maxsize=8)
def _fit_model(kernel: Kernel, points: tuple[Point, ...]) -> _FittedModel:
    start = time.perf_counter()
    centred = _compute_centred_rows(kernel, np.array(points))
    _require_in_range(centred)
    values, vectors = decompose_matrix(centred)
    _require_in_range(values)
    norm = abs(values).max()
    values = np.where(values > NULL_TOLERANCE * norm, values, mpf(0))
    return _FittedModel(norm, values, vectors * [mp.sqrt(value) for value in values], time.perf_counter() - start)


def _compute_kpca_record(problem: KernelPCAProblem) -> Record:
    points, new_points, kernel, k = problem.points, problem.new_points, problem.kernel, problem.components
    if not all(np.isfinite(numbers).all() for numbers in (points, new_points, np.array([*kernel.parameters.values()]))):
        raise Refused("the input is not finite")
    if len(new_points) and new_points.shape[1] != points.shape[1]:
        raise Refused(f"new_points has {new_points.shape[1]} columns; expected {points.shape[1]} (points.shape[1])")
    model = _fit_model(kernel, tuple(map(tuple, points.tolist())))
    start = time.perf_counter()
    values, scores, new_scores = model.values[:k], model.scores[:, :k], np.empty((0, k))
    if len(new_points):
        rows = _compute_centred_rows(kernel, points, new_points, model.norm)
        new_scores = (rows @ (scores * [value and 1 / value for value in values])).astype(float)
    return {
        "eigenvalues": values.astype(float),
        "scores": scores.astype(float),
        "new_scores": new_scores,
        "seconds": model.seconds + time.perf_counter() - start,
    }


def _compute_eigenproblem_record(problem: EigenProblem) -> Record:
    for name, entries in problem.matrices.items():
        if not np.isfinite(get_entries(entries)).all():
            raise Refused(f"the {name} is not finite")
        try:
            require_symmetric(entries, name)
        except InputError as error:
            raise Refused(str(error)) from error
    start = time.perf_counter()
    matrices = [compute_symmetric_part(convert_to_dense(entries)) for entries in problem.matrices.values()]
    values, vectors = decompose_matrix(*matrices) if len(matrices) == 1 else _decompose_pencil(*matrices)
    _require_in_range(values)
    indices = _select_indices(problem, values)
    return {
        "eigenvalues": values[indices].astype(float),
        "eigenvectors": vectors[:, indices].astype(complex if problem.is_complex else float),
        "seconds": time.perf_counter() - start,
    }


def _decompose_pencil(matrix: Matrix, b_matrix: Matrix) -> tuple[Matrix, Matrix]:
    reduced, inverse = _reduce_pencil(matrix, b_matrix)
    values, vectors = decompose_matrix(reduced)
    with mp.workprec(EXACT_BITS):
        return values, inverse.conj().T @ vectors


def _reduce_pencil(matrix: Matrix, b_matrix: Matrix) -> tuple[Matrix, Matrix]:
    """With B = LLᴴ, return L⁻¹AL⁻ᴴ and L⁻¹. There are enough bits for any condition number in binary64."""
    with mp.workprec(EXACT_BITS):
        try:
            factor = mp.cholesky(mp.matrix(b_matrix.tolist()), tol=NEGLIGIBLE**2)
        except ValueError as error:
            raise Refused("the b_matrix is not positive definite") from error
        inverse = np.array(mp.inverse(factor).tolist())
        return inverse @ matrix @ inverse.conj().T, inverse


def _select_indices(problem: EigenProblem, values: Matrix) -> list[int]:
    """`values` are descending."""
    ascending = list(reversed(range(len(values))))
    if problem.subset_by_index:
        return ascending[problem.subset_by_index[0] : problem.subset_by_index[1] + 1]
    if problem.subset_by_value:
        return [i for i in ascending if problem.subset_by_value[0] < values[i] <= problem.subset_by_value[1]]
    with mp.workprec(EXACT_BITS):
        keys = {"largest": -values, "smallest": values, "magnitude": -abs(values)}[problem.which]
        if problem.sigma is not None:
            keys = abs(values - problem.sigma)
    return sorted(range(len(keys)), key=keys.__getitem__)[: problem.components]


def _load_or_compute_answer(problem: Problem, compute_record: Callable[[], Record]) -> Answer:
    if problem.size > MAX_POINTS:
        raise Unsupported(f"mpmath is limited to {MAX_POINTS} rows")
    with _use_private_context():
        record, is_hit = load_or_compute_record(compute_record, _SOURCE_DIGEST, problem)
    return Answer(**record, notes={"cached": True} if is_hit else {})


def _compute_power(base: Number, degree: Number) -> Number:
    if (base < 0 and not mp.isint(degree)) or (base == 0 and degree < 0):
        raise Refused("the kernel is undefined on these points")
    if base == 0 or abs(degree) < 1000:
        return base**degree
    with mp.extraprec(1100):  # faster than up to 1,000 squarings
        modulus = mp.exp(degree * mp.log(abs(base)))
    return -modulus if base < 0 and float(degree) % 2 else +modulus


def _require_in_range(numbers: Matrix) -> None:
    if np.isinf(float(abs(numbers).max())):
        raise Refused("the eigenvalues are beyond the range of binary64")


def _build_eigenproblem_matrices(problem: EigenProblem, max_new_points: int) -> tuple[Matrix, Matrix]:
    return compute_symmetric_part(problem.matrix), np.empty((0, problem.size), object)


def _build_pencil_matrices(problem: EigenProblem, max_new_points: int) -> tuple[Matrix, Matrix]:
    reduced, _ = _reduce_pencil(*map(compute_symmetric_part, problem.matrices.values()))
    return reduced, reduced[:0]


def _build_kpca_matrices(problem: KernelPCAProblem, max_new_points: int) -> tuple[Matrix, Matrix]:
    matrix = _compute_centred_rows(problem.kernel, problem.points)
    if not len(new_points := problem.new_points[:max_new_points]):
        return matrix, matrix[:0]
    return matrix, _compute_centred_rows(problem.kernel, problem.points, new_points, abs(matrix).max())


_MATRIX_BUILDERS: dict[str, Callable[[Any, int], tuple[Matrix, Matrix]]] = {
    "eigen": _build_eigenproblem_matrices,
    "generalized": _build_pencil_matrices,
    "kpca": _build_kpca_matrices,
}
