"""Parses a sheet's columns as numbers, and reports the position of an invalid cell."""

import math
from collections.abc import Sequence
from itertools import islice

import numpy as np

from kpca_cases.errors import InputError
from kpca_cases.problems import Array
from kpca_cases.tables import numerals
from kpca_cases.tables.sheet import Column, Sheet, format_list, quote_text

MAX_SAMPLED_CELLS = 2000  # evenly spaced cells that decide whether a column is numeric


def is_numeric(column: Column) -> bool:
    if column.dtype.kind == "f":
        return not (math.isnan(column[0]) and np.isnan(column).all())
    nonempty_cells = column[column != ""]
    first_cells = nonempty_cells[:20].tolist()
    if len(first_cells) == 20 and all(map(numerals.is_number, first_cells)):
        return True
    if numerals.are_booleans(nonempty_cells):
        return True
    sampled_cells = nonempty_cells[:: len(nonempty_cells) // MAX_SAMPLED_CELLS + 1].tolist()
    return numerals.are_mostly_numbers(
        nonempty_cells.tolist() if all(map(numerals.is_missing, sampled_cells)) else sampled_cells
    )


def is_text(sheet: Sheet, index: int) -> bool:
    return not is_numeric(sheet.columns[index]) and any(map(numerals.is_word, sheet.format_cells(index)))


def parse_columns(sheet: Sheet, selected_indices: Sequence[int], advice: str = "") -> tuple[Array, list[str]]:
    """Return the selected columns as an array, with NaN for a missing value, and notes on the conversions."""
    if sheet.values is not None:
        return sheet.values if list(selected_indices) == [*range(len(sheet.names))] else sheet.values.take(
            selected_indices, axis=1
        ), []
    values = np.empty((len(sheet.rows), len(selected_indices)))
    text_indices = [j for j in selected_indices if sheet.columns[j].dtype.kind != "f"]
    marks = {j: _detect_column_mark(sheet.columns[j]) for j in text_indices}
    notes: dict[str, list[str]] = {}
    for output_index, j in enumerate(selected_indices):
        if j not in marks:
            values[:, output_index] = sheet.columns[j]
            continue
        cells = sheet.columns[j].tolist()
        if numerals.are_booleans(cells):
            values[:, output_index] = [numerals.BOOLEANS.get(cell.lower(), np.nan) for cell in cells]
            notes.setdefault("True and False were read as 1 and 0", []).append(sheet.names[j])
            continue
        mark = marks[j] or _infer_mark_from_table(sheet, j, cells, marks)
        values[:, output_index] = numerals.parse_numbers(cells, mark)
        for i in np.flatnonzero(np.isnan(values[:, output_index])):
            if not numerals.is_missing(cells[i]):
                raise InputError(
                    f"{format_cell_position(sheet, i, j)}: {_describe_invalid_cell(cells[i], mark)}{advice}"
                )
        is_mark_assumed = not any(marks.values()) and sheet.delimiter == "\t"  # tab-delimited files use either mark
        for note in _describe_conversions(sheet.names[j], cells, mark, is_mark_assumed):
            notes.setdefault(note, []).append(sheet.names[j])
    for i, output_index in islice(np.argwhere(np.isinf(values)), 1):
        cell = str(sheet.columns[selected_indices[output_index]][i])
        raise InputError(
            f"{format_cell_position(sheet, i, selected_indices[output_index])}: {quote_text(cell)} is not a "
            "finite double"
        )
    return values, [f"{note} in {format_list(names)}." for note, names in notes.items()]


def format_cell_position(sheet: Sheet, i: int | np.integer, j: int) -> str:
    name = sheet.names[j]
    return f"row {sheet.rows[i]}, {name if name.startswith('column ') else f'column {quote_text(name)}'}"


def _detect_column_mark(column: Column) -> str | None:
    return numerals.detect_decimal_mark(column[:20].tolist()) or numerals.detect_decimal_mark(column.tolist())


def _infer_mark_from_table(sheet: Sheet, j: int, cells: list[str], marks: dict[int, str | None]) -> str:
    """Return the decimal mark of the other columns, for a column of ambiguous numbers such as 1,234 and 1.234."""
    ambiguous_indices = [i for i, cell in enumerate(cells) if ("," in cell or "." in cell) and numerals.is_number(cell)]
    if not ambiguous_indices:
        return "."
    detected_marks = set(marks.values()) - {None} or {
        _detect_column_mark(column) for column in sheet.columns if _is_numeric_text(column)
    }
    if len(known_marks := [mark for mark in detected_marks if mark]) == 1:
        return known_marks[0]
    if not known_marks and sheet.delimiter != ";" and not any("," in cells[i] for i in ambiguous_indices):
        return "."
    cell = cells[ambiguous_indices[0]]
    interpretations = " or ".join(f"{value:g}" for value in sorted(numerals.parse_number(cell, mark) for mark in ".,"))
    position = format_cell_position(sheet, ambiguous_indices[0], j)
    raise InputError(
        f"{position}: {quote_text(cell)} could be {interpretations}, and no other number shows the decimal mark; "
        "save the table without thousands separators, or if these are decimals, add a 0 to one of them"
    )


def _is_numeric_text(column: Column) -> bool:
    return column.dtype.kind != "f" and is_numeric(column)


def _describe_invalid_cell(cell: str, mark: str) -> str:
    if numerals.is_number(cell):
        return f"{quote_text(cell)} does not match the column's decimal mark {mark!r}"
    return f"{quote_text(cell)} is not a number"


def _describe_conversions(name: str, cells: list[str], mark: str, is_mark_assumed: bool) -> list[str]:
    text = "".join(cells)
    units = {symbol for symbol in numerals.CURRENCY_SYMBOLS + "%" if symbol in text}
    if len(units) > 1:
        raise InputError(f"column {quote_text(name)} mixes {' and '.join(sorted(units))}")
    separator = "," if mark == "." else "."
    has_separator = separator in text and any(separator in cell and not numerals.is_missing(cell) for cell in cells)
    mark_names = {".": "Points", ",": "Commas"}
    conditions = {
        f"{mark_names[mark]} were read as decimal marks": mark in text and (is_mark_assumed or mark == ","),
        f"{mark_names[separator]} were read as thousands separators": has_separator,
        "Percentages were read as fractions": "%" in units,
        "Numbers in brackets were read as negative": "(" in text,
    }
    return [note for note, applies in conditions.items() if applies]
