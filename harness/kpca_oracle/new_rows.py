"""Encloses the centred kernel rows k̃ of new points."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from typing import TypeAlias

import numpy as np
from flint import arb, arb_mat

from kpca_cases.problems import Array, KernelPCAProblem
from kpca_cases.progress import track_progress
from kpca_oracle import balls
from kpca_oracle.accuracy import has_negligible_error, is_accurate
from kpca_oracle.errors import ProofError
from kpca_oracle.kernels import KernelEvaluator
from kpca_oracle.limb_kernels import KernelLimbTiles
from kpca_oracle.limbs import LimbMatrix
from kpca_oracle.points import PointBlock
from kpca_oracle.symmetric import partition_rows
from kpca_oracle.symmetric_limbs import MAX_TILE_SIZE

MAX_BLOCK_ENTRIES = 2**19

Block: TypeAlias = arb_mat | LimbMatrix


@dataclass(frozen=True)
class NewRows:
    blocks: list[Block] = field(default_factory=list)  # k̃, in blocks of rows
    squared_norms: list[arb] = field(default_factory=list)  # k̃zz; empty unless the kernel is semidefinite

    def multiply_vectors(self, vectors: arb_mat) -> arb_mat:
        convert_vectors = cache(partial(LimbMatrix.from_balls, vectors))
        products = (
            (convert_vectors(block.count).transposed @ block.transposed).transposed.convert_to_balls()
            if isinstance(block, LimbMatrix)
            else block * vectors
            for block in self.blocks
        )
        return balls.stack_rows([arb_mat(0, vectors.ncols()), *products])

    def round_blocks(self, exponent: int) -> Iterator[Array]:
        """Yield the midpoints divided by 2^exponent."""
        for block in self.blocks:
            if isinstance(block, LimbMatrix):
                yield block.round_to_floats(exponent)
            else:
                yield balls.round_to_floats(balls.scale_midpoints(block, -exponent))


def enclose_new_rows(
    problem: KernelPCAProblem, row_means: arb_mat, norm: arb, accuracy_bits: int, limb_count: int | None = None
) -> NewRows | None:
    """Return None unless the radii are within 2^-accuracy_bits of `norm`, or of a row's own norm.

    With `limb_count`, `row_means` are those of the kernel. Otherwise they omit the constant that KernelEvaluator omits.
    """
    if not len(problem.new_points):
        return NewRows()
    kernel, evaluated = KernelEvaluator(problem.kernel, problem.points), None
    if limb_count is not None:
        with suppress(ProofError):
            evaluated = _evaluate_limbs(
                problem, row_means, norm * balls.compute_power_of_two(-accuracy_bits), limb_count
            )
        row_means -= balls.get_ones(problem.size, 1) * kernel.constant

    def is_narrow(entries: list[arb]) -> bool:
        return is_accurate(entries, norm, accuracy_bits) or has_negligible_error(entries, norm)

    blocks, shifts, squared_norms = [], [], []
    for block, block_shifts in evaluated or _evaluate_balls(problem, kernel, row_means):
        if isinstance(block, arb_mat) and problem.size > 1 and not all(map(is_narrow, block.tolist())):
            return None
        blocks.append(block)
        shifts += block_shifts.entries()
    if problem.kernel.semidefinite:
        points, grand_mean = (PointBlock(point[None]) for point in problem.new_points), balls.compute_mean(row_means)
        squared_norms = [kernel(z, z)[0] - 2 * shift - grand_mean for z, shift in zip(points, shifts, strict=True)]
    return NewRows(blocks, squared_norms) if all(is_narrow([square]) for square in squared_norms) else None


def _evaluate_balls(
    problem: KernelPCAProblem, kernel: KernelEvaluator, row_means: arb_mat
) -> Iterator[tuple[Block, arb_mat]]:
    """Yield each block of k̃ = k − row means − shift, and the shifts, which make each row sum to 0."""
    n, grand_mean = problem.size, balls.compute_mean(row_means)
    blocks = [PointBlock(problem.points[rows], rows) for rows in partition_rows(n)]
    for rows in partition_rows(len(problem.new_points)):
        new_block = PointBlock(problem.new_points[rows])
        values = [value for block in blocks for value in kernel(block, new_block)]
        uncentred = arb_mat(n, len(new_block), values).transpose()
        shifts = uncentred * balls.get_ones(n, 1) / n - balls.get_ones(len(new_block), 1) * grand_mean
        factor = arb_mat([[1, shift] for shift in shifts.entries()])
        yield uncentred - factor * balls.stack_rows([row_means.transpose(), balls.get_ones(1, n)]), shifts


def _evaluate_limbs(
    problem: KernelPCAProblem, row_means: arb_mat, tolerance: arb, count: int
) -> list[tuple[Block, arb_mat]]:
    """As _evaluate_balls. The rows of a block share a radius, so one far point can make it exceed `tolerance`."""
    n, new_count = problem.size, len(problem.new_points)
    blocks: list[tuple[Block, arb_mat]] = []
    if not problem.kernel.is_precomputed:
        source = KernelLimbTiles(problem.kernel, np.vstack([problem.points, problem.new_points]), count)
    negated_means = -LimbMatrix.from_balls(row_means.transpose(), count + 1)
    weights = LimbMatrix.from_balls(balls.get_ones(1, n) / n, count + 1)
    row_slices = balls.partition_range(new_count, min(MAX_BLOCK_ENTRIES // n + 1, MAX_TILE_SIZE))
    for rows in track_progress(row_slices, "New points", len(row_slices)) if n * new_count > 10**7 else row_slices:
        if problem.kernel.is_precomputed:
            uncentred = LimbMatrix.from_floats(problem.new_points[rows], count)
        else:
            column_slices = balls.partition_range(n, MAX_TILE_SIZE**2 // (rows.stop - rows.start))
            tiles = [source.evaluate_tile(slice(n + rows.start, n + rows.stop), columns) for columns in column_slices]
            uncentred = LimbMatrix.concatenate(tiles, axis=1)
        differences = uncentred + negated_means
        shifts = (weights @ differences.transposed).transposed
        centred = differences - shifts
        if not centred.radius * balls.compute_power_of_two(centred.exponent) * arb(n).sqrt() <= tolerance:
            raise ProofError("the limbs of a new point are too wide")
        blocks.append((centred, shifts.convert_to_balls()))
    return blocks
