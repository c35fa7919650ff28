"""A symmetric matrix in tiles of limbs, which are stored if they fit and recomputed otherwise."""

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import Self, TypeVar

import numpy as np
from flint import arb, arb_mat

from kpca_cases.problems import Array
from kpca_cases.progress import track_progress
from kpca_oracle import balls
from kpca_oracle.limb_kernels import KernelLimbTiles, MatrixTiles
from kpca_oracle.limbs import LIMB_RATIO, LimbMatrix, count_limbs
from kpca_oracle.rounded_tiles import RoundedTiles, Tile
from kpca_oracle.rounding import SAFETY_FACTOR, UNIT_ROUNDOFF
from kpca_oracle.symmetric import RoundedMatrix, SymmetricEnclosure, build_probe

MAX_TILE_SIZE = 320  # a larger tile leaves the cache, and a smaller one spends its time in Python
MAX_STORED_BYTES = 2**30
HEAP_BYTES = 30 * 2**20
MIN_PARALLEL_SIZE = 2500
MAX_THREADS = 16  # each needs about 50 MB

Result = TypeVar("Result")


class LimbTiles:
    """The tiles of T on and above the diagonal."""

    def __init__(self, source: MatrixTiles | KernelLimbTiles) -> None:
        n, self.size, self.count, self._source = source.size, source.size, source.count, source
        self.slices = balls.partition_range(n, MAX_TILE_SIZE)
        self.probe_exponent = n.bit_length() // 2  # scales the probe to about 1, as the columns share a radius
        columns = np.hstack([np.ones((n, 1)), np.ldexp(build_probe(n), self.probe_exponent)])
        self.fixed_columns = LimbMatrix.from_floats(columns, self.count + 1)
        np.empty(HEAP_BYTES, np.uint8)  # after freeing this, glibc reuses smaller blocks without page faults
        self._stored_rows: list[list[LimbMatrix]] = []
        if 4 * (self.count + 1) * n**2 <= MAX_STORED_BYTES:
            self._stored_rows = list(self.map_rows(lambda _, tiles: list(tiles), "Enclosing the matrix"))

    def map_rows(self, function: Callable[[int, Iterable[LimbMatrix]], Result], description: str) -> Iterator[Result]:
        """Apply `function`, which must not call FLINT, to the index and the tiles of each row.

        Tiles are evaluated on all cores.
        """

        @np.errstate(all="ignore")
        def process_row(i: int) -> Result:
            new_tiles = (self._source.evaluate_tile(self.slices[i], columns) for columns in self.slices[i:])
            return function(i, self._stored_rows[i] if self._stored_rows else new_tiles)

        indices = range(len(self.slices))
        if self.size < MIN_PARALLEL_SIZE or self._stored_rows:  # short operations would contend for the GIL
            yield from map(process_row, indices)
            return
        import joblib
        from threadpoolctl import threadpool_limits

        parallel = joblib.Parallel(min(joblib.cpu_count(), MAX_THREADS), "threading", return_as="generator")
        with threadpool_limits(1):  # BLAS's threads would contend with these
            yield from track_progress(parallel(map(joblib.delayed(process_row), indices)), description, len(indices))

    def multiply(self, vectors: LimbMatrix) -> LimbMatrix:
        """Return T·vectors, computed as its transpose, so that a tile is the right operand."""
        blocks = [vectors[rows, :].transposed for rows in self.slices]

        def multiply_row(i: int, tiles: Iterable[LimbMatrix]) -> list[LimbMatrix]:
            terms: list[LimbMatrix] = []
            for block, tile in zip(blocks[i:], tiles, strict=True):
                tile = tile.resize(vectors.count)
                terms.append(blocks[i] @ tile)
                if len(terms) > 1:
                    terms[0] += block @ tile.transposed
            return terms

        rows = self.map_rows(multiply_row, "Multiplying the matrix")
        sums = next(rows)
        for terms in rows:
            sums[-len(terms) :] = [total + term for total, term in zip(sums[-len(terms) :], terms, strict=True)]
        return LimbMatrix.concatenate(sums, axis=1).transposed

    @cached_property
    def fixed_product(self) -> LimbMatrix:
        """T times `fixed_columns`. Centring and every later deflation share this pass."""
        return self.multiply(self.fixed_columns)


@dataclass(frozen=True, eq=False)
class SymmetricLimbMatrix(SymmetricEnclosure):
    """The unevaluated sum T + Σ left·right + shift·I."""

    tiles: LimbTiles
    updates: tuple[tuple[LimbMatrix, LimbMatrix], ...] = ()
    shift: LimbMatrix | None = None
    _last_deflated: list[tuple[arb_mat, LimbMatrix]] = field(default_factory=list, init=False)
    _rounded_by_exponent: dict[int, RoundedTiles] = field(default_factory=dict, init=False)

    @property
    def size(self) -> int:
        return self.tiles.size

    def subtract_offsets(self, offsets: arb_mat) -> Self:
        column = -self._convert_balls(offsets)
        ones = self.tiles.fixed_columns[:, :1].scale(column.exponent)  # the columns of a factor share a radius
        left, right = (LimbMatrix.concatenate([column, ones][::step], axis=1) for step in (1, -1))
        return replace(self, updates=(*self.updates, (left, right.transposed.scale(-column.exponent))))

    def deflate_vectors(self, vectors: arb_mat, weights: Sequence[arb], shift: arb) -> Self:
        matrix = self
        if weights:
            vectors = vectors.mid()
            if not (self._last_deflated and self._last_deflated[0][0] == vectors):
                self._last_deflated[:] = [(vectors, self._convert_balls(vectors))]
            limbs = self._last_deflated[0][1]
            left = limbs * -self._convert_balls(arb_mat([weights]))
            matrix = replace(self, updates=(*self.updates, (left, limbs.transposed)))
        if shift == 0:
            return matrix
        term = -self._convert_balls(arb_mat([[shift]]))
        return replace(matrix, shift=self.shift + term if self.shift else term)

    def multiply_vectors(self, vectors: arb_mat) -> arb_mat:
        return self.multiply_limbs(self._convert_balls(vectors)).convert_to_balls() if vectors.ncols() else vectors

    def multiply_limbs(self, vectors: LimbMatrix) -> LimbMatrix:
        return self._apply_updates(self.tiles.multiply(vectors), vectors)

    def compute_row_sums(self) -> arb_mat:
        return self._multiply_fixed_column(0).convert_to_balls()

    @cached_property
    def probe_product(self) -> arb_mat:
        return self._multiply_fixed_column(1).scale(-self.tiles.probe_exponent).convert_to_balls()

    def is_zero(self) -> bool:
        return False  # a radius is never 0

    def round_to_floats(self, exponent: int) -> RoundedMatrix:
        rounded = self.round_to_operator(exponent)
        return RoundedMatrix(rounded.build_matrix(), rounded.matrix_error)

    def round_to_operator(self, exponent: int) -> RoundedTiles:
        if exponent not in self._rounded_by_exponent:
            self._rounded_by_exponent[exponent] = self._round_tiles(exponent)
        return self._rounded_by_exponent[exponent]

    def _convert_balls(self, matrix: arb_mat) -> LimbMatrix:
        """With one more limb, a product's rounding error is below the radii of the tiles."""
        return LimbMatrix.from_balls(matrix, self.tiles.count + 1)

    def _multiply_fixed_column(self, index: int) -> LimbMatrix:
        return self._apply_updates(self.tiles.fixed_product[:, [index]], self.tiles.fixed_columns[:, [index]])

    def _apply_updates(self, product: LimbMatrix, vectors: LimbMatrix) -> LimbMatrix:
        for left, right in self.updates:
            product += left @ (right @ vectors)
        return product + vectors * self.shift if self.shift else product

    def _round_tiles(self, exponent: int) -> RoundedTiles:
        """2^exponent should be about ‖A‖_F/√n. The number of limbs then covers the cancellation in the sum."""
        slices, exponents = self.tiles.slices, [left.exponent + right.exponent for left, right in self.updates]
        cancelled_bits = max([*exponents, self.shift.exponent if self.shift else exponent]) - exponent
        count = min(max(count_limbs(53 + cancelled_bits + self.size.bit_length() // 2), 1), self.tiles.count)

        def round_row(i: int, tiles: Iterable[LimbMatrix]) -> tuple[list[Tile], Array]:
            rows, rounded, squared_errors = slices[i], [], np.zeros(2)
            storage = np.empty((self.size - rows.start, rows.stop - rows.start))  # one block does not fragment the heap
            updates = [(left[rows, :].resize(count), right) for left, right in self.updates]
            for columns, tile in zip(slices[i:], tiles, strict=True):
                terms = [tile.resize(count), *(left @ right[:, columns] for left, right in updates)]
                if self.shift and rows == columns:
                    terms.append(LimbMatrix.from_floats(np.eye(tile.shape[0]), count) * self.shift)
                total = reduce(operator.add, terms)
                floats = total.round_to_floats(exponent)
                if rows == columns:
                    floats = np.where(np.tri(len(floats), dtype=bool), floats, floats.T)
                stored = storage[columns.start - rows.start : columns.stop - rows.start].reshape(floats.shape)
                stored[:] = floats
                rounded.append((rows, columns, stored))
                # Only the last addition of round_to_floats has an error beyond u·r, and it is correctly rounded.
                radius = np.ldexp(total.radius + SAFETY_FACTOR * UNIT_ROUNDOFF * LIMB_RATIO, total.exponent - exponent)
                spacings = np.spacing(floats)
                squared_errors += np.multiply(
                    [floats.size * radius**2, np.vdot(spacings, spacings) / 4], 1 + (rows != columns)
                )
            return rounded, squared_errors

        rows, squared_errors = zip(*self.tiles.map_rows(round_row, "Rounding the matrix"), strict=True)
        error = SAFETY_FACTOR * float(np.sqrt(np.sum(squared_errors, axis=0)).sum())
        return RoundedTiles([tile for row in rows for tile in row], error)
