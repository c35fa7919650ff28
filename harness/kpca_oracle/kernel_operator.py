"""The centred kernel matrix as an operator on tiles, which are stored if they fit and recomputed otherwise."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from kpca_cases.problems import Array, KernelPCAProblem
from kpca_cases.progress import track_progress
from kpca_oracle.environment import require_blas_rounding_to_nearest, require_default_floating_point_mode
from kpca_oracle.errors import Undecided
from kpca_oracle.kernel_tiles import MAX_MAGNITUDE, KernelTiles
from kpca_oracle.operators import CountableOperator
from kpca_oracle.precomputed_tiles import PrecomputedTiles
from kpca_oracle.products import SplitMatrix, bound_centring_error, bound_product_error, compute_column_means
from kpca_oracle.rounded_tiles import Tile, assemble_matrix, assemble_panels, multiply_tiles
from kpca_oracle.rounding import SAFETY_FACTOR, UNDERFLOW_BOUND, UNIT_ROUNDOFF

TILE_SIZE = 256  # a tile and its temporaries stay in the cache
MAX_STORED_SIZE = 20_000  # the upper triangle then takes 1.6 GB
MIN_PARALLEL_SIZE = 8_000  # for stored tiles; a shorter pass does not repay starting threads
TASK_COUNT = 32

TileRows = dict[int, list[Tile]]  # by the index of the first row
Tiles = KernelTiles | PrecomputedTiles
TileSum = Callable[[Iterator[Tile]], tuple[Array, ...]]


class KernelOperator(CountableOperator):
    """Kc = scale·JTJ, where J centres. Only the tiles of the upper triangle of T are evaluated."""

    def __init__(self, problem: KernelPCAProblem) -> None:
        super().__init__()
        n = self.size = problem.size
        self.is_stored, self._problem = n <= MAX_STORED_SIZE, problem
        self._tiles = _build_tiles(problem, with_new_points=False)
        self._starts = range(0, n, TILE_SIZE)
        self._stored_rows: TileRows = {}
        store = self._stored_rows if self.is_stored else None
        squares, row_sums = self._run_tasks(partial(_measure_tiles, self._tiles, n, store), "Evaluating the kernel")
        if not (squares[0] > MAX_MAGNITUDE**-2 and (squares < MAX_MAGNITUDE**2).all()):
            raise Undecided("the kernel values are undefined, constant, or beyond the range of the binary64 bounds")
        scale, u = self._tiles.scale, UNIT_ROUNDOFF
        self._tile_norm = SAFETY_FACTOR * math.sqrt(squares[0])
        self._tile_error = SAFETY_FACTOR**2 * math.sqrt(2 * squares[1]) + UNDERFLOW_BOUND
        self._row_means = row_sums / n
        self.magnitude_bound = SAFETY_FACTOR * scale * (self._tile_norm + self._tile_error)
        entry_error = SAFETY_FACTOR * scale * self._tile_error + self._tiles.scale_error * self.magnitude_bound
        rounding = 2 * bound_centring_error(n) + math.sqrt(n) * bound_product_error(n) + 2 * u
        self.product_error = entry_error + rounding * self.magnitude_bound
        self.matrix_error = entry_error + 16 * u * self.magnitude_bound
        # ‖JTJ‖² = ‖T‖² − 2‖T1‖²/n + (1ᵀT1)²/n², where each term is at most 2‖T‖²
        square = squares[0] - 2 * (row_sums @ row_sums) / n + (row_sums.sum() / n) ** 2
        square += (TILE_SIZE**2 + (n / TILE_SIZE + 1) ** 2 + 16 * n) * u * self._tile_norm**2
        square += 4 * self._tile_norm * self._tile_error  # a diagonal tile is symmetric only to within its error
        self.frobenius_bound = scale * math.sqrt(max(square, 0)) + 4 * self.matrix_error

    def multiply_quickly(self, columns: Array) -> Array:
        (product,) = self._sum_tiles(partial(_multiply_tiles, np.ascontiguousarray(columns - columns.mean(axis=0))))
        return np.asarray(self._tiles.scale * (product - product.mean(axis=0)))

    def build_matrix(self) -> Array:
        return assemble_matrix(self.size, self._generate_centred_tiles())

    def generate_panels(self) -> Iterator[Array]:
        if self.size < MIN_PARALLEL_SIZE:  # one panel is faster, and its memory is no concern
            return super().generate_panels()
        return assemble_panels(self._generate_centred_tiles())

    def compute_new_rows(self) -> tuple[Array, Array, Array]:
        """Return k̃ for each new point, a bound on the 2-norm of its error, and an estimate of k̃zz."""
        problem, n, count = self._problem, self.size, len(self._problem.new_points)
        rows, errors, diagonal = np.empty((count, n)), np.empty(count), np.empty(count)
        if not count:
            return rows, errors, diagonal
        # A far new point coarsens the split, so it must not share the tiles of the training points.
        tiles = _build_tiles(problem, with_new_points=True)
        step = min(max(TILE_SIZE**2 // n, 1), TILE_SIZE)
        for start in range(0, count, step):
            block, indices = slice(start, start + step), slice(n + start, n + start + step)
            rows[block], entry_errors = tiles.evaluate_tile(indices, slice(n), bound_error=True)
            errors[block] = SAFETY_FACTOR**2 * tiles.scale * np.linalg.norm(np.asarray(entry_errors), axis=1)
            diagonal[block] = tiles.scale * tiles.evaluate_tile(indices, indices)[0].diagonal()
        rows *= tiles.scale
        means = self._tiles.scale * self._multiply_uncentred(np.ones((n, 1)))[:, 0] / n
        # The two sets of tiles omit different constants, which one entry reveals.
        entry, training_entry = (t.scale * t.evaluate_tile(slice(1), slice(1))[0].item() for t in (tiles, self._tiles))
        squared_lengths = diagonal - 2 * rows.mean(axis=1) + means.mean() + (entry - training_entry)
        rounding = bound_centring_error(n) + max(tiles.scale_error, self._tiles.scale_error) + 4 * UNIT_ROUNDOFF
        errors += SAFETY_FACTOR * rounding * (np.linalg.norm(rows, axis=1) + np.linalg.norm(means))
        errors += self.product_error / math.sqrt(n)
        rows -= means
        rows -= compute_column_means(rows.T)[:, None]
        return rows, errors, squared_lengths

    def _generate_centred_tiles(self) -> Iterator[Tile]:
        """Yield scale·(T − a1ᵀ − 1aᵀ). Centring it gives Kc for any vector a, so the eigenvalues interlace."""
        offsets = self._row_means - self._row_means.mean() / 2
        for rows, columns, tile in _generate_tiles(self._tiles, self.size, self._stored_rows, self._starts):
            yield rows, columns, (tile - offsets[rows, None] - offsets[columns]) * self._tiles.scale

    def _multiply_accurately(self, columns: Array) -> Array:
        product = self._multiply_uncentred(columns - compute_column_means(columns))
        return np.asarray(self._tiles.scale * (product - compute_column_means(product)))

    def _multiply_uncentred(self, columns: Array) -> Array:
        norm_bound = self._tile_norm + 2 * self._tile_error  # also for tiles that another machine recomputes
        exact, rest = self._sum_tiles(partial(_multiply_split_tiles, np.ascontiguousarray(columns), norm_bound))
        return exact + rest

    def _sum_tiles(self, function: TileSum) -> tuple[Array, ...]:
        generate_tiles = partial(_generate_tiles, self._tiles, self.size, self._stored_rows)
        return self._run_tasks(partial(_apply_to_tiles, function, generate_tiles), "Multiplying by the kernel")

    def _run_tasks(self, task: Callable[[range], tuple[Array, ...]], description: str) -> tuple[Array, ...]:
        """Sum `task` over interleaved rows of tiles, on all cores.

        Tiles that are not stored may also run on the backend of `joblib.parallel_config`.
        """
        if self.is_stored and self.size < MIN_PARALLEL_SIZE:
            return task(self._starts)
        import joblib
        from threadpoolctl import threadpool_limits

        task_count = min(TASK_COUNT, len(self._starts))
        run_task = joblib.delayed(partial(_run_task, task, is_local=self.is_stored))
        tasks = (run_task(self._starts[i::task_count]) for i in range(task_count))
        sharing = "sharedmem" if self.is_stored else None
        parallel = joblib.Parallel(-1, prefer="threads", require=sharing, return_as="generator")
        totals: Any = None
        with threadpool_limits(1):  # BLAS's threads would contend with these
            for terms in track_progress(parallel(tasks), description, task_count):
                totals = terms if totals is None else tuple(map(np.add, totals, terms))
        return tuple(totals)


def _build_tiles(problem: KernelPCAProblem, *, with_new_points: bool) -> Tiles:
    if problem.kernel.is_precomputed:
        return PrecomputedTiles(problem)
    points = np.vstack([problem.points, problem.new_points]) if with_new_points else problem.points
    return KernelTiles(problem.kernel, points, problem.size)


@np.errstate(all="ignore")
def _run_task(task: Callable[[range], tuple[Array, ...]], starts: range, *, is_local: bool) -> tuple[Array, ...]:
    """A worker has its own floating-point mode, and one in another process has its own BLAS threads."""
    require_default_floating_point_mode()
    if not is_local:
        require_blas_rounding_to_nearest(TILE_SIZE)
    return task(starts)


def _list_tile_slices(n: int, starts: range) -> Iterator[tuple[slice, slice]]:
    for start in starts:
        for column_start in range(start, n, TILE_SIZE):
            yield slice(start, min(start + TILE_SIZE, n)), slice(column_start, min(column_start + TILE_SIZE, n))


@np.errstate(all="ignore")
def _measure_tiles(tiles: Tiles, n: int, store: TileRows | None, starts: range) -> tuple[Array, Array]:
    """Return the squared Frobenius norms of T and of one triangle of its error bound, and the row sums of T."""
    squares, row_sums, ones = np.zeros(2), np.zeros(n), np.ones(TILE_SIZE)
    for rows, columns in _list_tile_slices(n, starts):
        tile, errors = tiles.evaluate_tile(rows, columns, bound_error=True)
        squares += np.vdot(tile, tile) * (1 + (rows != columns)), np.vdot(np.asarray(errors), np.asarray(errors))
        row_sums[rows] += tile @ ones[: tile.shape[1]]
        if rows != columns:
            row_sums[columns] += ones @ tile
        if store is not None:
            store.setdefault(rows.start, []).append((rows, columns, tile))
    return squares, row_sums


def _generate_tiles(tiles: Tiles, n: int, store: TileRows, starts: range) -> Iterator[Tile]:
    if store:
        return (tile for start in starts for tile in store[start])
    return ((*slices, tiles.evaluate_tile(*slices)[0]) for slices in _list_tile_slices(n, starts))


def _apply_to_tiles(
    function: TileSum, generate_tiles: Callable[[range], Iterator[Tile]], starts: range
) -> tuple[Array, ...]:
    return function(generate_tiles(starts))


def _multiply_tiles(factor: Array, tiles: Iterator[Tile]) -> tuple[Array]:
    return (multiply_tiles(factor, tiles),)


def _multiply_split_tiles(factor: Array, norm_bound: float, tiles: Iterator[Tile]) -> tuple[Array, Array]:
    split_factor, exact, rest = SplitMatrix.from_columns(factor), np.zeros_like(factor), np.zeros_like(factor)
    for rows, columns, tile in tiles:
        split_tile = SplitMatrix.from_array(tile, norm_bound)
        for left, output, inner in [(split_tile, rows, columns), (split_tile.transposed, columns, rows)][
            : 1 + (rows != columns)
        ]:
            terms = left.multiply_parts(SplitMatrix(split_factor.high[inner], split_factor.low[inner]), factor[inner])
            exact[output] += terms[0]
            rest[output] += terms[1]
    return exact, rest
