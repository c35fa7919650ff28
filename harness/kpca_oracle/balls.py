"""Conversions, slices and norms for FLINT's ball matrices."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import chain, cycle
from operator import mul

import numpy as np
from flint import arb, arb_mat, ctx
from numpy.typing import NDArray

from kpca_cases.problems import Array
from kpca_oracle.environment import use_precision
from kpca_oracle.errors import ProofError

EXACT_BITS = 8192  # represents γ·x·y + c for any binary64 numbers; FLINT's cost depends only on the bits in use


def convert_to_balls(array: Array) -> arb_mat:
    """Convert exactly, at any working precision."""
    return arb_mat(*array.shape, array.ravel().tolist())


def round_to_floats(matrix: arb_mat) -> Array:
    """Round the midpoints to nearest."""
    shape = matrix.nrows(), matrix.ncols()
    return np.fromiter(map(float, matrix.entries()), float, shape[0] * shape[1]).reshape(shape)


def scale_midpoints(matrix: arb_mat, exponent: int) -> arb_mat:
    """Return the midpoints times 2^exponent, exactly."""
    with use_precision(max(ctx.prec, EXACT_BITS)):
        scaled = matrix.mid() * compute_power_of_two(exponent)
    if not scaled == scaled.mid():
        raise ProofError(f"the scaling by 2^{exponent} was inexact")
    return scaled


@lru_cache(maxsize=16)
def get_ones(row_count: int, column_count: int) -> arb_mat:
    return arb_mat(row_count, column_count, [arb(1)] * (row_count * column_count))


def scale_columns(matrix: arb_mat, factors: Sequence[arb]) -> arb_mat:
    if len(factors) > 16:  # for fewer columns, FLINT's matrix product is faster than a Python loop
        return arb_mat(matrix.nrows(), len(factors), list(map(mul, matrix.entries(), cycle(factors))))
    diagonal = arb_mat(len(factors), len(factors))
    for i, factor in enumerate(factors):
        diagonal[i, i] = factor
    return matrix * diagonal


def partition_range(length: int, max_length: int) -> list[slice]:
    """Return the fewest slices of nearly equal length, none above `max_length`."""
    count = -(-length // max_length)
    return [slice(length * i // count, length * (i + 1) // count) for i in range(count)]


@lru_cache(maxsize=4)
def index_triangle(n: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return the row-major indices of a symmetric matrix's lower triangle, and each entry's index among those."""
    rows, columns = np.tril_indices(n)
    packed_indices = np.empty((n, n), np.intp)
    packed_indices[rows, columns] = packed_indices[columns, rows] = np.arange(len(rows))
    return rows * n + columns, packed_indices


def split_rows(matrix: arb_mat, slices: Iterable[slice]) -> list[arb_mat]:
    entries, width = matrix.entries(), matrix.ncols()
    return [arb_mat(rows.stop - rows.start, width, entries[rows.start * width : rows.stop * width]) for rows in slices]


def stack_rows(blocks: Sequence[arb_mat]) -> arb_mat:
    entries = list(chain.from_iterable(block.entries() for block in blocks))
    return arb_mat(sum(block.nrows() for block in blocks), blocks[0].ncols(), entries)


def split_columns(matrix: arb_mat) -> list[list[arb]]:
    return list(matrix.transpose().tolist())


def stack_columns(row_count: int, columns: Sequence[Sequence[arb]]) -> arb_mat:
    return arb_mat(len(columns), row_count, list(chain.from_iterable(columns))).transpose()


def compute_mean(column: arb_mat) -> arb:
    return (get_ones(1, column.nrows()) * column)[0, 0] / column.nrows()


def sum_squares(entries: Sequence[arb | float]) -> arb:
    row = arb_mat(1, len(entries), entries)
    return (row * row.transpose())[0, 0]


def bound_norm_above(matrix: arb_mat) -> arb:
    """Return an exact upper bound on the Frobenius norm of every matrix in the balls."""
    return sum_squares(matrix.entries()).abs_upper().sqrt().upper()


def bound_norm_below(matrix: arb_mat) -> arb:
    """Return an exact lower bound on the Frobenius norm of every matrix in the balls."""
    return sum_squares(matrix.entries()).abs_lower().sqrt().lower()


def get_exponent(value: arb) -> int:
    """Return the e for which |midpoint|/2ᵉ is in [1/2, 1), or 0 for a zero midpoint."""
    mantissa, exponent = value.mid().man_exp()
    return int(exponent + mantissa.bit_length())


def compute_power_of_two(exponent: int) -> arb:
    return arb((1, exponent))
