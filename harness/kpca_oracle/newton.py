"""Refines invariant subspaces from binary64 to any precision. Unverified: it operates on the midpoints of balls."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
from flint import arb, arb_mat, ctx

from kpca_cases.problems import Array
from kpca_oracle import balls
from kpca_oracle.balls import compute_power_of_two
from kpca_oracle.decompositions import Decomposition
from kpca_oracle.environment import use_precision
from kpca_oracle.errors import ProofError
from kpca_oracle.limbs import LimbMatrix, count_limbs
from kpca_oracle.symmetric import SymmetricBallMatrix, SymmetricEnclosure
from kpca_oracle.symmetric_limbs import SymmetricLimbMatrix

MAX_TILED_COLUMNS = 16  # for more columns, FLINT's products with a dense matrix are faster


@dataclass(frozen=True)
class BallMidpoints:
    """FLINT's matrix with the operations of LimbMatrix that Newton's method needs."""

    matrix: arb_mat

    def __add__(self, other: "BallMidpoints") -> "BallMidpoints":
        return BallMidpoints((self.matrix + other.matrix).mid())

    def __sub__(self, other: "BallMidpoints") -> "BallMidpoints":
        return BallMidpoints((self.matrix - other.matrix).mid())

    def __matmul__(self, other: "BallMidpoints") -> "BallMidpoints":
        return BallMidpoints(self.matrix * other.matrix)

    def round_to_floats(self, exponent: int) -> Array:
        return balls.round_to_floats(self.matrix * compute_power_of_two(-exponent))

    def convert_to_balls(self) -> arb_mat:
        return self.matrix


Midpoints = Any  # LimbMatrix or BallMidpoints


def refine_subspaces(
    matrix: SymmetricEnclosure, exponent: int, decomposition: Decomposition, groups: Sequence[range], tolerance: arb
) -> tuple[arb_mat, arb_mat]:
    """Return V and a block diagonal B with ‖AV − VB‖ ≤ tolerance, given a binary64 decomposition of A/2^exponent.

    Chord Newton: each step multiplies the residual by about u‖A‖/gap, for the gap between the groups of columns.
    The residual is updated, not recomputed, so that every product has one factor of only 53 bits.
    """
    values, basis, indices = decomposition.values, decomposition.basis, np.concatenate(groups)
    labels = np.full(len(values), -1)
    labels[indices] = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
    is_same_group = labels[:, None] == labels[indices]
    gaps = np.where(is_same_group, np.inf, values[indices] - values[:, None])

    convert, multiply = _select_arithmetic(matrix, len(indices))
    vectors, block = convert(basis[:, indices], 0), convert(np.diag(values[indices]), exponent)
    residual = multiply(vectors) - vectors @ block
    residual_exponent, target_exponent = exponent, balls.get_exponent(tolerance)
    for iteration in count():
        floats, gained_bits = _normalise_residual(residual, residual_exponent, target_exponent)
        residual_exponent -= gained_bits
        if residual_exponent < target_exponent:
            break
        if iteration and gained_bits < 2:
            raise ProofError("the Newton refinement stalled")
        errors = basis.T @ floats
        correction = basis @ (errors / gaps) + decomposition.solve_complement(floats, values[indices])
        step_exponent = residual_exponent - exponent + math.frexp(max(np.abs(correction).max(), 1))[1]
        step_bits = max(ctx.prec + min(step_exponent + 16, 0), 2)
        with use_precision(step_bits):
            step = convert(correction, residual_exponent - exponent)
            block_step = convert(np.where(is_same_group, errors, 0)[indices], residual_exponent)
        block, previous_vectors, vectors = block + block_step, vectors, vectors + step
        if iteration and residual_exponent - gained_bits + 6 < target_exponent:  # the verifier computes this residual
            break
        with use_precision(step_bits):
            residual = residual + multiply(step) - step @ block - previous_vectors @ block_step
    return vectors.convert_to_balls().mid(), block.convert_to_balls().mid()


def _select_arithmetic(
    matrix: SymmetricEnclosure, column_count: int
) -> tuple[Callable[[Array, int], Midpoints], Callable[[Midpoints], Midpoints]]:
    """Return the conversion of array·2^exponent at the working precision, and the product with `matrix`."""
    if isinstance(matrix, SymmetricLimbMatrix):
        return lambda array, exponent: LimbMatrix.from_floats(
            array, count_limbs(ctx.prec), exponent
        ), matrix.multiply_limbs
    if isinstance(matrix, SymmetricBallMatrix) and column_count > MAX_TILED_COLUMNS:
        matrix = matrix.densify_midpoints()
    return (
        lambda array, exponent: BallMidpoints(balls.convert_to_balls(array) * compute_power_of_two(exponent)),
        lambda vectors: BallMidpoints(matrix.multiply_vectors(vectors.matrix)),
    )


def _normalise_residual(residual: Midpoints, exponent: int, target_exponent: int) -> tuple[Array, int]:
    """Return residual/2^(exponent − gained_bits), whose norm is in [1/2, 1), and gained_bits."""
    for shift in range(0, max(exponent - target_exponent, 1), 400):
        floats = residual.round_to_floats(exponent - shift)
        if (norm := np.linalg.norm(floats)) > 2.0**-400:
            return np.ldexp(floats, -math.frexp(norm)[1]), shift - math.frexp(norm)[1]
    return floats, exponent - target_exponent + 1


def compute_inverse_root(gram: arb_mat) -> arb_mat:
    """Return S with SᵀGS = I, for G near I (Newton–Schulz iteration)."""
    root = arb_mat(gram.nrows(), gram.nrows()) + 1
    for _ in range(ctx.prec.bit_length()):
        residual = (1 - root.transpose() * gram * root).mid()
        root = (root + root * residual / 2).mid()
        if balls.bound_norm_above(residual) < compute_power_of_two(-ctx.prec // 2):
            break
    return root


def orthonormalise_columns(columns: arb_mat, deflated: arb_mat) -> arb_mat:
    """Return orthonormal columns that are near `columns` and orthogonal to `deflated`."""
    vectors = (columns - deflated * (deflated.transpose() * columns)).mid()
    return (vectors * compute_inverse_root(vectors.transpose() * vectors)).mid()
