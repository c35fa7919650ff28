"""Size limits for input. docs/limits.md explains them."""

import math
from numbers import Integral
from pathlib import Path

from kpca_cases.errors import InputError

MAX_POINTS = 6_000  # for ball arithmetic, which stores n² high-precision numbers
MAX_ORACLE_POINTS = 20_000  # for a few certified pairs, which need n²/2 binary64 numbers
MAX_MATRIX_SIZE = 10_000  # for a complete decomposition in binary64
MAX_SPARSE_SIZE = 10_000_000
MAX_SPARSE_ENTRIES = 200_000_000
MAX_DENSIFIED_SIZE = 600  # a larger sparse matrix is never converted to a dense one
MAX_KERNEL_POINTS = 100_000  # for a kernel matrix that is evaluated in tiles
MAX_FEATURE_POINTS = 10_000_000  # for the linear and cosine kernels, which need no kernel matrix
MAX_NEW_ENTRIES = 100_000_000  # new points × training points
MAX_TABLE_ROWS = 1_000_000
MAX_COLUMNS = 50_000
MAX_CELLS = 25_000_000
MAX_FILE_BYTES = 500 * 2**20
MAX_DIGITS = 10_000


def read_bytes(path: Path) -> bytes:
    """Return the content of `path`. Raises InputError if it is unreadable or exceeds MAX_FILE_BYTES."""
    try:
        if path.stat().st_size <= MAX_FILE_BYTES:
            with path.open("rb") as file:
                content = file.read(MAX_FILE_BYTES + 1)  # a pipe has no size to check beforehand
            if len(content) <= MAX_FILE_BYTES:
                return content
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    raise InputError(f"{path} exceeds the limit of {MAX_FILE_BYTES // 2**20} MiB")


def require_decompressed_size(byte_count: int) -> None:
    if byte_count > MAX_FILE_BYTES:
        raise InputError(f"its decompressed size exceeds the limit of {MAX_FILE_BYTES // 2**20} MiB")


def require_integer(name: str, value: object, minimum: int, maximum: float = math.inf) -> None:
    if isinstance(value, bool) or not (isinstance(value, Integral) and minimum <= int(value) <= maximum):
        valid_range = f"at least {minimum:,}" if math.isinf(maximum) else f"between {minimum:,} and {maximum:,}"
        raise InputError(f"{name} must be a whole number, {valid_range}, not {value!r}")


def require_size(n: int, components: int, max_size: int = MAX_POINTS, *, can_subsample: bool = False) -> None:
    """Refuse a problem of size `n` above `max_size`, or with `components` outside 1 to `n`.

    Set `can_subsample` if the rows are points. Subsampling the rows of a matrix would change its eigenvalues.
    """
    if n > max_size:
        advice = (
            f"; subsample the points, as with numpy.random.default_rng(0).choice(points, {max_size}, replace=False)"
        )
        raise InputError(f"{n:,} rows exceed the limit of {max_size:,}{advice if can_subsample else ''}")
    require_integer("components", components, 1, n)
