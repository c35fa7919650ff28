"""Encloses a problem's matrix, at the precision that its cancellation requires.

The radii are about 2^-accuracy_bits of the norm, or less. The balls contain the exact matrix regardless of their radii.
"""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import combinations_with_replacement

from flint import arb_mat

from kpca_cases.problems import EigenProblem, KernelPCAProblem
from kpca_oracle import balls
from kpca_oracle.accuracy import NEGLIGIBLE_EXPONENT, estimate_radius, is_accurate
from kpca_oracle.environment import use_precision
from kpca_oracle.errors import ProofError, Undecided
from kpca_oracle.kernels import KernelEvaluator, has_identical_features
from kpca_oracle.limb_kernels import KernelLimbTiles, MatrixTiles
from kpca_oracle.limbs import count_bits, count_limbs
from kpca_oracle.new_rows import NewRows, enclose_new_rows
from kpca_oracle.points import PointBlock
from kpca_oracle.symmetric import SymmetricBallMatrix, SymmetricEnclosure, partition_rows
from kpca_oracle.symmetric_limbs import LimbTiles, SymmetricLimbMatrix

GUARD_BITS = 20  # added to the requested accuracy in the first attempt
LIMB_GUARD_BITS = 17
MAX_CANCELLED_BITS = 16_384
MIN_LIMB_SIZE = 64  # for fewer rows, FLINT is faster
MAX_LIMB_COUNT = 19  # the cost of exp grows as the cube of the number of limbs
MAX_BALL_BYTES = 3 * 2**30


@dataclass(frozen=True)
class Enclosure:
    """A matrix for use at a working precision of `bits`."""

    bits: int
    matrix: SymmetricEnclosure
    new_rows: NewRows = field(default_factory=NewRows)
    is_resolved: bool = True  # otherwise the matrix appears negligible, and may be 0
    basis: arb_mat | None = None  # for a reduced pencil, maps the matrix's eigenvectors to the problem's


def compute_working_bits(accuracy_bits: int) -> int:
    return -(-(accuracy_bits + GUARD_BITS) // 64) * 64  # FLINT computes in 64-bit limbs


def estimate_ball_bytes(ball_count: float, bits: int) -> float:
    return ball_count * (48 if bits <= 128 else 64 + bits // 8)


def enclose_symmetric_part(problem: EigenProblem, accuracy_bits: int) -> Enclosure:
    n, bits, count = problem.size, compute_working_bits(accuracy_bits), _count_initial_limbs(accuracy_bits)
    if _suits_limbs(n, count) and (problem.matrix != -problem.matrix.T).any():
        return Enclosure(count_bits(count), SymmetricLimbMatrix(LimbTiles(MatrixTiles(problem.matrix, count))))
    if not _fits_in_memory(n, 0, bits):
        raise Undecided(f"balls of {bits:,} bits exceed the memory limit for n={n:,}")
    with use_precision(bits):
        return Enclosure(bits, SymmetricBallMatrix.from_floats(problem.matrix))


def enclose_centred_kernel(problem: KernelPCAProblem, accuracy_bits: int) -> Enclosure:
    bits, is_zero = compute_working_bits(accuracy_bits), has_identical_features(problem.kernel, problem.points)
    with suppress(ProofError):
        if not is_zero and (enclosure := _try_limbs(problem, accuracy_bits)):
            return enclosure
    max_bits = accuracy_bits + MAX_CANCELLED_BITS + 128
    while bits <= max_bits and _fits_in_memory(problem.size, len(problem.new_points), bits):
        with suppress(ProofError), use_precision(bits):
            if enclosure := (_try_zero_kernel if is_zero else _try_balls)(problem, bits, accuracy_bits):
                return enclosure
        bits *= 2
    raise Undecided(f"the centred kernel needs at least {bits:,} bits, which exceeds the limit for n={problem.size:,}")


def _fits_in_memory(row_count: int, new_point_count: int, bits: int) -> bool:
    return estimate_ball_bytes((row_count / 2 + new_point_count) * row_count, bits) <= MAX_BALL_BYTES


def _count_initial_limbs(accuracy_bits: int) -> int:
    """With fewer than two, rounding to binary64 would be inaccurate."""
    return max(count_limbs(accuracy_bits + LIMB_GUARD_BITS), 2)


def _suits_limbs(row_count: int, limb_count: int) -> bool:
    return row_count >= MIN_LIMB_SIZE and limb_count <= MAX_LIMB_COUNT


def _try_limbs(problem: KernelPCAProblem, accuracy_bits: int) -> Enclosure | None:
    """Return None if limbs cannot enclose the kernel accurately. The first attempt measures the cancellation."""
    kernel, points, count = problem.kernel, problem.points, _count_initial_limbs(accuracy_bits)
    create_source = partial(MatrixTiles, points) if kernel.is_precomputed else partial(KernelLimbTiles, kernel, points)
    for _ in range(2):
        if not _suits_limbs(problem.size, count):
            break
        with use_precision(count_bits(count) + 64):  # the row means keep all the bits of the limbs
            matrix, row_means = _centre_matrix(SymmetricLimbMatrix(LimbTiles(create_source(count))))
            if not (norm := balls.bound_norm_below(matrix.probe_product)) > 0:
                break
            missing_bits = accuracy_bits - balls.get_exponent(norm / estimate_radius(matrix.probe_product.entries()))
            if missing_bits < 0 and (new_rows := enclose_new_rows(problem, row_means, norm, accuracy_bits, count)):
                return Enclosure(count_bits(count), matrix, new_rows)
        del matrix  # release its memory before the next attempt
        count = count_limbs(count_bits(count) + max(missing_bits, 0) + 8)
    return None


def _try_balls(problem: KernelPCAProblem, bits: int, accuracy_bits: int) -> Enclosure | None:
    """Return None if `bits` is too low."""
    slices, kernel = partition_rows(problem.size), KernelEvaluator(problem.kernel, problem.points)
    blocks = [PointBlock(problem.points[rows], rows) for rows in slices]
    tiles = {
        (i, j): arb_mat(len(blocks[i]), len(blocks[j]), kernel(blocks[i], blocks[j]))
        for j, i in combinations_with_replacement(range(len(slices)), 2)
    }
    matrix, row_means = _centre_matrix(SymmetricBallMatrix(slices, tiles))
    probe, norm = matrix.probe_product, balls.bound_norm_above(matrix.probe_product)
    is_resolved = is_accurate(probe.entries(), norm, accuracy_bits)
    # If the balls are negligible and have no correct bits, the matrix may be exactly 0: no precision would resolve it.
    is_negligible = norm < balls.compute_power_of_two(NEGLIGIBLE_EXPONENT - 64)
    if not is_resolved and (not is_negligible or is_accurate(probe.entries(), norm, 8)):
        return None
    new_rows = enclose_new_rows(problem, row_means, norm, accuracy_bits)
    return Enclosure(bits, matrix, new_rows, is_resolved) if new_rows else None


def _try_zero_kernel(problem: KernelPCAProblem, bits: int, accuracy_bits: int) -> Enclosure | None:
    """Points that coincide in feature space are equivalent to one point, and every centred row is 0."""
    single_point = _try_balls(replace(problem, points=problem.points[:1]), bits, accuracy_bits)
    if not single_point:
        return None
    new_rows = replace(single_point.new_rows, blocks=[arb_mat(len(problem.new_points), problem.size)])
    return replace(single_point, matrix=SymmetricBallMatrix.create_zero(problem.size), new_rows=new_rows)


def _centre_matrix(uncentred: SymmetricEnclosure) -> tuple[SymmetricEnclosure, arb_mat]:
    """Return JKJ = K − h1ᵀ − 1hᵀ, with h = row means − grand mean/2, and the row means."""
    n, row_means = uncentred.size, uncentred.compute_row_sums() / uncentred.size
    if n == 1:
        return SymmetricBallMatrix.create_zero(1), row_means  # ball subtraction would not give an exact 0
    offsets = row_means - balls.get_ones(n, 1) * (balls.compute_mean(row_means) / 2)
    return uncentred.subtract_offsets(offsets), row_means
