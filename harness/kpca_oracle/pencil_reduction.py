"""Reduces a dense pencil to a symmetric matrix in ball arithmetic (docs/generalized.md)."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from flint import arb, arb_mat

from kpca_cases.errors import InputError
from kpca_cases.problems import Array, EigenProblem, GeneralizedProblem
from kpca_oracle import balls
from kpca_oracle.enclosure import Enclosure, compute_working_bits
from kpca_oracle.environment import use_precision
from kpca_oracle.errors import NoSolutionError, ProofError
from kpca_oracle.hermitian import stack_parts
from kpca_oracle.operators import DenseOperator
from kpca_oracle.pencil import Estimate, NumericallySingularError, PencilOperator, ScaledPencil
from kpca_oracle.pencil_dense import DensePencilOperator, convert_to_real
from kpca_oracle.products import SplitMatrix, bound_column_norms, bound_product_error
from kpca_oracle.proved import ProvedSpectrum
from kpca_oracle.reference import ACCURACY_BITS, ReferenceSpectrum
from kpca_oracle.rounding import SAFETY_FACTOR, UNDERFLOW_BOUND, UNIT_ROUNDOFF
from kpca_oracle.spectrum import compute_spectrum
from kpca_oracle.symmetric import SymmetricBallMatrix
from kpca_oracle.validation import validate_eigenproblem

MAX_PENCIL_SIZE = 1000  # the reduction takes about twelve products of n×n ball matrices
CANCELLED_BITS = 64  # exceeds log₂ κ(B), since B is proved positive definite in binary64
GUARD_DIGITS = 12  # the back-transformation widens the balls of a vector by up to n·√κ(B)
MAX_NEWTON_STEPS = 24


@dataclass(frozen=True)
class Reduction:
    """Balls that contain a basis W with WᵀBW = I, and the `matrix` WᵀAW, for the real form of DAD and DBD."""

    bits: int
    basis: arb_mat
    matrix: SymmetricBallMatrix
    b_matrix: arb_mat
    scales: list[arb]  # the diagonal of D


class ReducedPencilOperator(PencilOperator):
    """Measures vectors in the coordinates z = WᵀBx of a reduction, so that κ(B) does not enlarge the errors."""

    def __init__(self, pencil: PencilOperator, reduced: DenseOperator, transform: arb_mat, bits: int) -> None:
        super().__init__(pencil.a, pencil.b, pencil.b_range)
        self._reduced = PencilOperator(reduced, DenseOperator(np.eye(reduced.size)), (1, 1))
        self._reduced_norm, self._transform, self._bits = reduced.frobenius_bound, transform, bits

    def estimate_residual_norms(self, values: Array, vectors: Array) -> Estimate:
        coordinates, distances = self._compute_coordinates(vectors)
        norms, errors = self._reduced.estimate_residual_norms(values, coordinates)
        return Estimate(norms, errors + SAFETY_FACTOR * (self._reduced_norm + np.abs(values)) * distances)

    def estimate_orthogonality_errors(self, vectors: Array) -> tuple[Estimate, Estimate]:
        coordinates, distances = self._compute_coordinates(vectors)
        norms, rows = bound_column_norms(coordinates) + distances, SplitMatrix.from_columns(coordinates).transposed
        gram: Any = rows.multiply(coordinates)
        if self.size < len(coordinates):
            rotated, rotated_distances = self._compute_coordinates(-1j * vectors)
            gram, distances = gram + 1j * rows.multiply(rotated), distances + rotated_distances
        # Entry (i, j) has an error of at most distances[i]·norms[j] + norms[i]·distances[j].
        distances = distances + (2 * UNIT_ROUNDOFF + bound_product_error(len(coordinates))) * norms
        moduli = np.abs(gram - np.eye(len(gram)))
        sums, relative = moduli.sum(axis=0), (len(gram) + 4) * UNIT_ROUNDOFF
        return (
            Estimate(moduli.diagonal(), 2 * SAFETY_FACTOR * distances * norms + relative * moduli.diagonal()),
            Estimate(sums, SAFETY_FACTOR * (distances.sum() * norms + norms.sum() * distances + relative * sums)),
        )

    def _compute_coordinates(self, vectors: Any) -> Estimate:
        """The errors bound the norm of each column's error."""
        columns = stack_parts(vectors) if self.size < self._reduced.size else vectors
        with use_precision(self._bits):
            product = self._transform * balls.convert_to_balls(columns)
            radius = float(balls.bound_norm_above(product - product.mid()))
        coordinates = balls.round_to_floats(product)
        return Estimate(coordinates, UNIT_ROUNDOFF * bound_column_norms(coordinates) + 2 * radius + UNDERFLOW_BOUND)


def validate_pencil(problem: GeneralizedProblem) -> GeneralizedProblem:
    if problem.size > MAX_PENCIL_SIZE:
        raise InputError(f"{problem.size:,} rows exceed the oracle's limit of {MAX_PENCIL_SIZE:,} for a real pencil")
    matrices = {}
    for name, matrix in problem.matrices.items():
        try:
            matrices[name] = validate_eigenproblem(EigenProblem(matrix, 1)).matrix
        except NoSolutionError as error:
            raise NoSolutionError(str(error).replace("the matrix", f"the {name}", 1)) from error
    return replace(problem, **matrices)


def enclose_reduced_matrix(problem: GeneralizedProblem, accuracy_bits: int) -> Enclosure:
    pencil = ScaledPencil.from_problem(problem)
    try:
        reduction = reduce_pencil(problem, pencil, DensePencilOperator(problem, pencil), accuracy_bits)
    except NumericallySingularError as error:  # no precision helps, so it must not be reported as undecided
        raise InputError(str(error)) from error
    with use_precision(reduction.bits):
        basis = balls.scale_columns(reduction.basis.transpose(), reduction.scales).transpose()
    return Enclosure(reduction.bits, reduction.matrix, basis=basis)


def reduce_pencil(
    problem: GeneralizedProblem, pencil: ScaledPencil, operator: DensePencilOperator, accuracy_bits: int
) -> Reduction:
    """With ‖VᵀBV − I‖ ≤ η < 1/4, the basis is W = V·S for S = (VᵀBV)^(−1/2), and ‖S − I‖ ≤ η."""
    from scipy.linalg import solve_triangular

    n, bits = operator.size, compute_working_bits(accuracy_bits + CANCELLED_BITS)
    with use_precision(bits):
        scales = [balls.compute_power_of_two(power) for power in np.resize(pencil.row_exponents, n).tolist()]
        a, b = (_enclose_scaled_matrix(convert_to_real(matrix), scales) for matrix in problem.matrices.values())
        start = solve_triangular(operator.factor, np.eye(n), lower=True).T
        basis, eta = _refine_basis(b, balls.convert_to_balls(start), bits - CANCELLED_BITS)
        reduced, ones = basis.transpose() * (a * basis), balls.get_ones(n, n)
        reduced = (reduced + reduced.transpose()) / 2 + ones * arb(0, 3 * eta * balls.bound_norm_above(reduced))
        basis += ones * arb(0, eta * balls.bound_norm_above(basis))
        return Reduction(bits, basis, SymmetricBallMatrix([slice(0, n)], {(0, 0): reduced}), b, scales)


def prove_reduced_spectrum(problem: GeneralizedProblem) -> tuple[ProvedSpectrum, ReferenceSpectrum]:
    """Also return the spectrum of the reduced matrix, which for a complex problem is that of the real embedding."""
    pencil = ScaledPencil.from_problem(problem)
    real = DensePencilOperator(problem, pencil)
    reduction, n = reduce_pencil(problem, pencil, real, ACCURACY_BITS), real.size
    with use_precision(reduction.bits):
        reduced = _decompose_matrix(reduction.matrix)
        transform = reduction.basis.transpose() * reduction.b_matrix
    shift = 2 * (reduced.exponent - pencil.exponent)
    radius = math.ldexp(reduced.radius, shift) + UNDERFLOW_BOUND
    operator = ReducedPencilOperator(
        real.convert_to_hermitian() if problem.is_complex else real,
        DenseOperator(np.ldexp(reduced.matrix, shift), radius),
        transform,
        reduction.bits,
    )
    values, vectors = (
        np.ldexp(reduced.eigenvalues, shift),
        balls.round_to_floats(reduction.basis) @ reduced.eigenvectors,
    )
    spectrum = ProvedSpectrum(pencil.exponent, operator, values, vectors, np.full(n, radius))
    return spectrum.convert_to_hermitian(operator) if problem.is_complex else spectrum, reduced


def _enclose_scaled_matrix(matrix: Array, scales: list[arb]) -> arb_mat:
    """Return the symmetric part of D·matrix·D."""
    scaled = balls.scale_columns(balls.scale_columns(balls.convert_to_balls(matrix), scales).transpose(), scales)
    return (scaled + scaled.transpose()) / 2


def _refine_basis(b: arb_mat, basis: arb_mat, accuracy_bits: int) -> tuple[arb_mat, arb]:
    """Newton's method for the inverse Cholesky factor V. Only the returned bound on ‖VᵀBV − I‖_F is trusted."""
    n = b.nrows()
    weights = (np.tri(n).T - np.eye(n) / 2).ravel().tolist()
    for _ in range(MAX_NEWTON_STEPS):
        errors = basis.transpose() * (b * basis) - 1
        if (eta := balls.bound_norm_above(errors)) < n * balls.compute_power_of_two(-accuracy_bits):
            return basis, eta
        correction = arb_mat(n, n, [entry * weight for entry, weight in zip(errors.entries(), weights, strict=True)])
        basis = (basis - basis * correction.mid()).mid()
    raise ProofError("the inverse Cholesky factor of the b_matrix did not converge")


def _decompose_matrix(matrix: SymmetricBallMatrix) -> ReferenceSpectrum:
    n = matrix.size
    new_rows, new_lengths = np.empty((0, n)), np.empty(0)
    if matrix.is_zero():
        return ReferenceSpectrum(0, np.zeros((n, n)), np.zeros(n), np.eye(n), 0.0, new_rows, new_lengths)
    exponent = (balls.get_exponent(balls.bound_norm_above(matrix.tiles[0, 0])) - 1) // 2
    rounded = matrix.round_to_floats(2 * exponent)
    values, vectors, radius = compute_spectrum(rounded.matrix, rounded.error)
    if math.frexp(np.abs(values).max())[1] + 2 * exponent > 1024:
        raise NoSolutionError("the eigenvalues are beyond the range of binary64")
    return ReferenceSpectrum(exponent, rounded.matrix, values, vectors, radius, new_rows, new_lengths)
