"""The error of the textbook method, which rounds K before it centres it, measured on the problem at hand."""

import math

import numpy as np

from kpca_audit.verification.linalg import compute_column_norms
from kpca_audit.verification.tolerances import MAX_ERROR_RATIO, MAX_MAGNITUDE
from kpca_cases.number_formats import NumberFormat
from kpca_cases.problems import Array, KernelPCAProblem
from kpca_implementations.textbook import centre_rows, compute_kernel_matrix

MAX_SAMPLE_SIZE = 600
RUN_COUNT = 6
COMPARABLE_FACTOR = 8  # an error up to this multiple of the textbook method's is excused
POWER_ITERATIONS = 12


class TextbookModel:
    """Works on a sample of a large problem. M holds the magnitudes of what the method rounds (docs/verdict-rule.md)."""

    def __init__(self, problem: KernelPCAProblem, exponent: int) -> None:
        n, self._exponent, self._term_count = problem.size, exponent, max(problem.points.shape)
        if n > MAX_SAMPLE_SIZE:
            largest = int(np.argmax(compute_column_norms(problem.points.T)))
            problem = problem.select_rows([largest, *np.linspace(0, n - 1, MAX_SAMPLE_SIZE - 1, dtype=int)])
        self._problem, self._size_ratio = problem, n / problem.size
        self._rows = np.vstack([problem.points, problem.new_points.reshape(-1, problem.points.shape[1])])
        self._magnitudes = _compute_magnitudes(problem, self._rows, exponent)
        self._tolerances: dict[NumberFormat, tuple[float, Array]] = {}

    def compute_max_row_sum(self) -> float:
        return float(self._magnitudes.sum(axis=1).max()) * self._size_ratio

    def estimate_tolerances(self, number_format: NumberFormat) -> tuple[float, Array]:
        """Return the tolerance that replaces u, and the one that replaces f·τ for each new point."""
        if number_format not in self._tolerances:
            n, ratio = self._problem.size, self._size_ratio
            roundoff = math.sqrt(self._term_count) * number_format.epsilon
            bound = roundoff * _estimate_norm(self._magnitudes[:n]) * ratio
            new_bounds = roundoff * compute_column_norms(self._magnitudes[n:].T) * math.sqrt(ratio)
            error, new_errors = self._measure_errors(number_format)
            # The error of a sequential sum grows with √n. NaN, from an overflow, leaves the a priori bound.
            factor = COMPARABLE_FACTOR / MAX_ERROR_RATIO * ratio
            self._tolerances[number_format] = (
                float(np.fmin(bound, factor * error * math.sqrt(ratio))),
                np.fmin(new_bounds, factor * new_errors),
            )
        return self._tolerances[number_format]

    @np.errstate(all="ignore")
    def _measure_errors(self, number_format: NumberFormat) -> tuple[float, Array]:
        """Run the kernel and the centring with different roundings, and return the largest errors of the runs.

        Each run sums in another order, and moves each kernel value by up to one rounding error of its magnitude. The
        runs are compared with an accurate centring, since a sum of nearly equal terms has the same bias in any order.
        """
        n, dtype, rng = self._problem.size, number_format.dtype, np.random.default_rng(0)
        reordered_rows = self._rows if self._problem.kernel.is_precomputed else self._rows[:, ::-1]
        kernels = [
            np.ldexp(compute_kernel_matrix(self._problem.kernel, rows, rows[:n]).astype(float), -2 * self._exponent)
            for rows in (self._rows.astype(dtype), reordered_rows.astype(dtype))
        ]
        kernels = [np.clip(kernel, -MAX_MAGNITUDE, MAX_MAGNITUDE) for kernel in kernels]
        shifted = kernels[0] - kernels[0][0]  # cancels the common part before any sum
        accurate, errors, new_errors = centre_rows(shifted, shifted[:n]), [], []
        for index in range(RUN_COUNT):
            noise = rng.uniform(-1, 1, self._magnitudes.shape) * number_format.epsilon * self._magnitudes
            matrix, order = (kernels[index % 2] + noise).astype(dtype), rng.permutation(n)
            column_means = matrix[order].cumsum(axis=0)[-1] / n
            if index < RUN_COUNT // 2:
                row_means = matrix[:, order].cumsum(axis=1)[:, -1:] / n
            else:  # as in a product with a matrix of 1/n
                row_means = (matrix[:, order] * (1 / n)).cumsum(axis=1)[:, -1:]
            difference = matrix - column_means - row_means + column_means[order].cumsum()[-1] / n - accurate
            errors.append(_estimate_norm(difference[:n]))
            new_errors.append(compute_column_norms(difference[n:].T))
        return float(np.max(errors)), np.max(new_errors, axis=0)


@np.errstate(all="ignore")
def _compute_magnitudes(problem: KernelPCAProblem, rows: Array, exponent: int) -> Array:
    """Return the entries of M between `rows` and the training points, divided by 4**exponent."""
    kernel, spec, points = problem.kernel, problem.kernel.spec, problem.points
    if (spec.metric, spec.function) == ("dot", "identity"):  # scaled before the product, which may underflow
        rows, points, exponent = np.ldexp(rows, -exponent), np.ldexp(points, -exponent), 0
    if spec.metric == "cosine":
        rows, points = (np.nan_to_num(array / compute_column_norms(array.T)[:, None]) for array in (rows, points))
    if kernel.is_precomputed:
        magnitudes, metric = np.abs(rows), rows
    elif spec.metric in ("dot", "cosine"):
        magnitudes = np.abs(rows) @ np.abs(points).T
        metric = magnitudes if spec.function == "identity" else rows @ points.T
    else:
        power = 2 if spec.metric == "sqeuclidean" else 1
        distances = np.array([(np.abs(points - row) ** power).sum(axis=1) for row in rows])
        magnitudes = metric = distances.reshape(len(rows), len(points))
    if spec.function == "exp":
        magnitudes = np.exp(-kernel.gamma * metric)
    elif spec.function != "identity":
        base, degree = kernel.gamma * metric + kernel.coef0, kernel.degree
        if spec.function == "tanh":
            value, slope = np.tanh(base), np.cosh(base) ** -2
        else:
            value, slope = np.abs(base) ** degree, degree * np.abs(base) ** (degree - 1) if degree else 0 * base
        base_magnitudes = abs(kernel.gamma) * magnitudes + abs(kernel.coef0)
        magnitudes = np.abs(value) + np.where(base_magnitudes > 0, np.abs(slope) * base_magnitudes, 0)
    return np.asarray(np.fmin(np.ldexp(magnitudes, -2 * exponent), MAX_MAGNITUDE))


@np.errstate(all="ignore")
def _estimate_norm(matrix: Array) -> float:
    """Estimate the 2-norm from below by power iteration."""
    exponent = math.frexp(np.abs(matrix).max())[1]
    matrix = np.ldexp(matrix, -exponent)  # so that no square overflows
    vector = np.random.default_rng(0).uniform(0, 1, len(matrix))
    for step in range(POWER_ITERATIONS):
        if not (length := math.sqrt(vector @ vector)):
            break
        vector = (matrix.T if step % 2 else matrix) @ (vector / length)
    return float(np.ldexp(math.sqrt(vector @ vector), exponent))
