"""A symmetric binary64 matrix of which only the tiles on and above the diagonal are stored."""

import math
from collections.abc import Iterable, Iterator
from itertools import groupby

import numpy as np

from kpca_cases.problems import Array
from kpca_oracle.operators import CountableMatrix
from kpca_oracle.rounding import UNDERFLOW_BOUND, UNIT_ROUNDOFF

Tile = tuple[slice, slice, Array]  # its rows, columns and entries


class RoundedTiles(CountableMatrix):
    """`tiles` are in row-major order. They are within `error` of A in the Frobenius norm."""

    def __init__(self, tiles: list[Tile], error: float) -> None:
        self._tiles, self.size = tiles, tiles[-1][0].stop
        row_squares = [np.vecdot(tile, tile) * (1 + (rows != columns)) for rows, columns, tile in tiles]
        norm = math.sqrt(np.sum([squares.sum() for squares in row_squares]))
        self.matrix_error = self.product_error = error + UNDERFLOW_BOUND
        # The tail bound subtracts from it, so the factor is tight.
        self.frobenius_bound = norm * (1 + (2 * self.size + len(tiles) + 4) * UNIT_ROUNDOFF) + self.matrix_error
        self.magnitude_bound = self.frobenius_bound

    def multiply_quickly(self, columns: Array) -> Array:
        return multiply_tiles(np.ascontiguousarray(columns), self._tiles)

    def generate_panels(self) -> Iterator[Array]:
        return assemble_panels(self._tiles)

    def build_matrix(self) -> Array:
        return assemble_matrix(self.size, self._tiles)


def assemble_matrix(size: int, tiles: Iterable[Tile]) -> Array:
    matrix = np.empty((size, size))
    for rows, columns, tile in tiles:
        matrix[columns, rows] = tile.T
        matrix[rows, columns] = tile
    return matrix


def assemble_panels(tiles: Iterable[Tile]) -> Iterator[Array]:
    """Join each row of tiles, which must be in row-major order."""
    for _, row in groupby(tiles, lambda tile: tile[0].start):
        yield np.hstack([tile for *_, tile in row])


def multiply_tiles(factor: Array, tiles: Iterable[Tile]) -> Array:
    product = np.zeros_like(factor)
    for rows, columns, tile in tiles:
        product[rows] += tile @ factor[columns]
        if rows != columns:
            product[columns] += tile.T @ factor[rows]
    return product
