"""Converts arrays, nested lists and data frames to sheets."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from types import NoneType
from typing import Any

import numpy as np

from kpca_cases.errors import InputError
from kpca_cases.problems import Array
from kpca_cases.tables import layout
from kpca_cases.tables.sheet import (
    TEXT_DTYPE,
    Column,
    HeaderHints,
    Sheet,
    format_default_name,
    has_index_header,
    require_within_limits,
    translate_errors,
)


def convert_object(source: Any, hints: HeaderHints) -> Sheet:
    if isinstance(source, Sheet):
        return source
    _require_convertible(source)
    if hasattr(source, "columns"):
        return _convert_frame(source)
    if isinstance(source, Mapping):
        return convert_columns(list(map(str, source)), source.values())
    try:
        array = np.asanyarray(source.toarray() if hasattr(source, "toarray") else source)
    except ValueError as error:
        raise InputError("its rows differ in length") from error
    if array.ndim not in (1, 2) or not array.size:
        description = f"an array of shape {array.shape}" if array.ndim else type(source).__name__
        raise InputError(f"expected a path, a data frame or an array with rows and columns, not {description}")
    if array.dtype.names:
        return convert_columns(list(array.dtype.names), (array[name] for name in array.dtype.names))
    array = array.reshape(len(array), -1)  # a plain list of numbers is one column
    require_within_limits(*array.shape)
    if array.dtype.kind in "SUT" or (array.dtype.kind == "O" and any(isinstance(c, str | bytes) for c in array.flat)):
        return convert_rows(array.tolist(), hints)
    array = array.astype(int) if array.dtype.kind == "b" else array
    columns = np.ma.asarray(array).T if np.ma.is_masked(array) else np.asarray(array).T
    return convert_columns([format_default_name(j) for j in range(len(columns))], columns)


def split_complex_parts(source: Any) -> tuple[Array, Array] | None:
    """Return the dense real and imaginary parts of a complex array, nested list or data frame, or else None."""
    if isinstance(source, list | tuple):
        with suppress(ValueError):  # `convert_object` reports rows of different lengths
            source = np.asarray(source)
    dtypes = getattr(source, "dtypes", [getattr(source, "dtype", None)])
    if not any(getattr(dtype, "kind", "") == "c" for dtype in (dtypes if np.iterable(dtypes) else [dtypes])):
        return None
    _require_convertible(source)
    with translate_errors("complex matrix"):
        array = np.asanyarray(source.toarray() if hasattr(source, "toarray") else source, dtype=complex)
    return array.real, array.imag


def _require_convertible(source: Any) -> None:
    if len(shape := getattr(source, "shape", ())) == 2:
        require_within_limits(*shape, is_sparse=hasattr(source, "toarray"))
    if hasattr(source, "check_format"):  # toarray trusts the indices, which may come from a damaged file
        with translate_errors("sparse matrix"):
            source.copy().check_format()


def convert_rows(rows: Iterable[Iterable[object]], hints: HeaderHints) -> Sheet:
    """Convert rows of cells of any type, which may include a title and a header."""
    return layout.build_sheet(enumerate(([*map(_format_cell, row)] for row in rows), start=1), hints)


def _convert_frame(frame: Any) -> Sheet:
    """pandas allows duplicate names, so its columns are accessed by index."""
    names = list(getattr(frame, "column_names", frame.columns))
    columns = (frame.iloc[:, j] if hasattr(frame, "iloc") else frame[name] for j, name in enumerate(names))
    return convert_columns(list(map(str, names)), columns)


def convert_columns(names: list[str], sources: Iterable[Any]) -> Sheet:
    columns = list(map(_convert_column, sources))
    if len({column.shape for column in columns}) != 1 or columns[0].ndim != 1 or not len(columns[0]):
        raise InputError("it needs columns of one length, with at least one row")
    require_within_limits(len(columns[0]), len(columns))
    rows = np.arange(1, len(columns[0]) + 1)
    return Sheet(
        [name or format_default_name(j) for j, name in enumerate(names)],
        columns,
        rows,
        has_row_index=has_index_header(names),
    )


def _convert_column(source: Any) -> Column:
    array = (
        source
        if isinstance(source, np.ndarray)
        else np.asarray(source, dtype=None if hasattr(source, "dtype") else object)
    )
    if array.dtype.kind == "c":
        raise InputError("it contains complex numbers")
    if array.dtype.kind == "O" and set(map(type, array.ravel().tolist())) <= {float, int, NoneType}:
        with suppress(OverflowError):
            numbers = np.asarray(array.astype(float))
            array = array if np.ma.is_masked(array) or (np.abs(numbers) >= 2**53).any() else numbers
    is_large_integer = array.dtype.kind in "iu" and np.ma.filled((array > 2**53) | (array < -(2**53)), False).any()
    if array.dtype.kind in "iuf" and not is_large_integer:  # as text, a large identifier keeps all its digits
        with np.errstate(over="ignore"):  # a long double may become infinite, and is then refused
            return np.ma.filled(array.astype(float, copy=False), np.nan)
    cells = array.astype(str) if array.dtype.kind in "mM" else array
    return np.array([_format_cell(cell).strip() for cell in cells.ravel().tolist()], dtype=TEXT_DTYPE).reshape(
        array.shape
    )


def _format_cell(cell: object) -> str:
    """Return text that parses to the same value."""
    if isinstance(cell, float | np.floating):
        text = repr(float(cell)).removesuffix(".0")
        return text + "0" if text[-4:-3] == "." and "e" not in text else text  # 1.234 could be read as thousands
    if isinstance(cell, bytes):
        return cell.decode(errors="replace")
    return "NA" if cell is None else str(cell).encode(errors="replace").decode()
