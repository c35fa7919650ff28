"""Distinguishes a title and a header from the first rows of data."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from kpca_cases.errors import InputError
from kpca_cases.tables.numerals import (
    BOOLEANS,
    are_booleans,
    are_mostly_numbers,
    is_missing,
    is_number,
    is_word,
    parse_number,
)
from kpca_cases.tables.sheet import Cells, HeaderHints, RowNumbers, quote_text

SAMPLE_ROWS = 200
SAMPLE_COLUMNS = 40
MIN_ROWS_FOR_RANGE = 10
OUTLIER_RANGES = 3  # a value this many column ranges outside the column is not data


def find_header(cells: Cells, row_numbers: RowNumbers, hints: HeaderHints, *, is_text: bool) -> tuple[int, bool]:
    """Return the index of the table's first row, and whether that row is a header.

    `row_numbers` covers the whole table, of which `cells` may hold only the first SAMPLE_ROWS rows.
    """
    rows: list[list[str]] = cells[:SAMPLE_ROWS, :SAMPLE_COLUMNS].tolist()
    if hints.has_quoted_header:
        return 0, True
    body_rows = rows[len(rows) // 2 :]
    numeric_indices = [j for j, column in enumerate(zip(*body_rows, strict=True)) if are_mostly_numbers(column)]
    boolean_indices = [j for j, column in enumerate(zip(*body_rows, strict=True)) if are_booleans(column)]
    for row in rows if boolean_indices else []:
        if not any(is_word(row[j]) for j in numeric_indices):  # -1 is a number that cannot be a column name
            row[:] = ["-1" if j in boolean_indices and cell.lower() in BOOLEANS else cell for j, cell in enumerate(row)]
    numeric_indices = sorted(numeric_indices + boolean_indices)
    numeric_indices = numeric_indices or [
        j for j, column in enumerate(zip(*rows, strict=True)) if any(map(is_number, column))
    ]
    if not numeric_indices:
        return 0, True
    width = sorted(map(_count_nonempty, body_rows))[len(body_rows) // 2]

    def is_data(row: list[str]) -> bool:
        word_count, number_count = (
            sum(predicate(row[j]) for j in numeric_indices) for predicate in (is_word, is_number)
        )
        is_complete = 2 * number_count > len(numeric_indices) or not any(
            map(is_word, row)
        )  # unlike "Year:, 2024" above a header
        return number_count > word_count and is_complete and not _is_comment(row)

    def is_header(row: list[str]) -> bool:
        numeric_cells = [row[j] for j in numeric_indices]
        if not any(map(is_word, numeric_cells)) or any(
            is_number(cell) and not cell.isdigit() for cell in numeric_cells
        ):
            return False
        return width == 1 or _count_nonempty(row) > 1 or (width == 2 and not row[0])

    first_index = next((i for i, row in enumerate(rows) if is_data(row)), len(rows) - 1)
    if candidates := [i for i in range(first_index) if is_header(rows[i])]:
        # A title is shorter than the header, or longer than the data. In a tie, the header is the first row after
        # the last empty row, and those below it are data with an invalid cell.
        header_index = max(
            candidates,
            key=lambda i: (_score_header(rows[i], body_rows), not _is_comment(rows[i]), row_numbers[i] - i, -i),
        )
        return header_index, True
    is_requested = any(is_word(cell) and cell in hints.requested_names for cell in cells[first_index].tolist())
    is_square = len(row_numbers) - first_index == cells.shape[1]
    if (
        is_requested
        or _repeats_row_names(cells[first_index:])
        or _is_numeric_header(
            rows[first_index], rows[first_index + 1 :], numeric_indices, is_square, hints, is_text=is_text
        )
    ):
        return first_index, True
    return next(i for i, row in enumerate(rows) if i == first_index or not _is_title(row)), False


def _count_nonempty(row: list[str]) -> int:
    return sum(map(bool, row))


def _score_header(row: list[str], body_rows: list[list[str]]) -> int:
    """Count the cells of `row` above a nonempty column, minus its other cells. An empty first cell scores 1."""
    is_used = [any(column) for column in zip(*body_rows, strict=True)]
    scores = (1 if is_above_data else -1 for cell, is_above_data in zip(row, is_used, strict=True) if cell)
    return sum(scores) + (not row[0])


def _is_comment(row: list[str]) -> bool:
    return row[0].startswith("# ") or row[0] == "#"


def _is_title(row: list[str]) -> bool:
    return _is_comment(row) or (_count_nonempty(row) == 1 and any(map(is_word, row)))


def _repeats_row_names(cells: Cells) -> bool:
    """Whether the first row lists the first cells of the other rows, as R writes a matrix with numeric names."""
    if not len(cells) == cells.shape[1] > 2:
        return False
    row, row_names = cells[0].tolist(), cells[1:, 0].tolist()
    return row == [*row_names, ""] and len(set(row_names)) == len(row_names)


def _is_numeric_header(
    row: list[str],
    rows_below: list[list[str]],
    numeric_indices: Sequence[int],
    is_square: bool,
    hints: HeaderHints,
    *,
    is_text: bool,
) -> bool:
    """Whether `row` lists column indices, as pandas writes them, or years or wavelengths, unlike `rows_below`."""
    if rows_below and all(row[j] == str(j) for j in numeric_indices) and 0 in numeric_indices:
        if hints.is_matrix:
            return not is_square
        return _is_counting_header(row, rows_below, numeric_indices, hints, is_text=is_text)
    if is_square and all(map(is_number, row)):
        return False
    has_empty_corner = not row[0] and all(data_row[0] for data_row in rows_below)
    name_indices = [j for j in numeric_indices if not (j == 0 and (has_empty_corner or is_word(row[0])))]
    if not rows_below or not name_indices or not all(row[j].isdecimal() and len(row[j]) < 9 for j in name_indices):
        return False
    names = [int(row[j]) for j in name_indices]
    steps = {right - left for left, right in pairwise(names)}
    if min(steps, default=1) <= 0:
        return False
    if (has_empty_corner and (steps or names == [0])) or (0 in numeric_indices and is_word(row[0]) and len(names) > 2):
        return True
    if steps and all(1800 <= name <= 2200 for name in names):
        return not any(
            all(data_row[j].isdecimal() and len(data_row[j]) == 4 for j in name_indices) for data_row in rows_below
        )
    integer_rows = (
        all(data_row[j].lstrip("-").isdecimal() or is_missing(data_row[j]) for j in name_indices)
        for data_row in rows_below
    )
    return len(steps) == 1 and (names[:2] == [0, 1] or len(names) > 3) and not any(integer_rows)


def _is_counting_header(
    row: list[str], rows_below: list[list[str]], numeric_indices: Sequence[int], hints: HeaderHints, *, is_text: bool
) -> bool:
    """Whether a first row 0, 1, … is the default header of pandas. Raises InputError if it may also be a point."""
    if "0" in hints.requested_names:
        return True
    for j in set(range(len(row))) - set(numeric_indices):
        distinct_cells = {data_row[j] for data_row in rows_below}
        if row[j] == str(j) or (
            is_word(row[j]) and row[j] not in distinct_cells and 2 * len(distinct_cells) <= len(rows_below)
        ):
            return True
    cells = [[data_row[j] for j in numeric_indices] for data_row in rows_below]
    is_integer = np.array(
        [[cell.lstrip("-").isdecimal() or is_missing(cell) for cell in data_row] for data_row in cells]
    )
    has_integer_row = is_integer.all(axis=1).any()
    if len(numeric_indices) > 2 and not has_integer_row:
        return True
    values = np.array([[parse_number(cell.replace(",", "."), ".") for cell in data_row] for data_row in cells])
    if is_text and has_integer_row and not is_integer.all():  # pandas writes a decimal mark in every float
        return False
    with np.errstate(all="ignore"):
        point = np.array(numeric_indices, dtype=float)
        steps = np.diff(values, axis=0, prepend=[point])
        is_progression = len(steps) > 1 and np.allclose(steps, steps[0])
        is_symmetric = len(row) > 1 and [data_row[0] for data_row in rows_below[: len(row)]] == row[1:]
        low, high = np.fmin.reduce(values), np.fmax.reduce(values)
        is_outlier = (np.maximum(low - point, point - high) > OUTLIER_RANGES * (high - low)).any()
    if is_progression or is_symmetric:
        return False
    if is_outlier and len(values) >= MIN_ROWS_FOR_RANGE:
        return True
    raise InputError(
        f"the first row, {quote_text(','.join(row))}, may be a header written by pandas or a point; if it is a header, "
        "rename the columns or select them by these names with --columns, including 0; if it is a point, add a header"
    )
