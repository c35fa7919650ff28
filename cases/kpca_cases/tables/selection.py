"""Selects the columns of a sheet, by name or by content."""

import re

from kpca_cases.errors import InputError
from kpca_cases.tables.columns import format_cell_position, is_numeric
from kpca_cases.tables.numerals import is_missing
from kpca_cases.tables.sheet import Sheet, format_list, quote_text

_OPENING_BRACKET = re.compile(r"(?:\w+ ?=? ?\(?(?=\[))?[\[({]+\s*[-+.\deE]+")  # the rest of the row would be misread


def find_column(sheet: Sheet, name: str) -> int:
    """Return the index of a column: by exact name, else ignoring case and spaces, else by position from 1."""
    for key in (str, lambda text: "".join(text.casefold().split())):
        matches = [j for j, column_name in enumerate(sheet.names) if key(column_name) == key(name)]
        if len(matches) > 1:
            positions = format_list(j + 1 for j in matches)
            raise InputError(f"columns {positions} are all named {quote_text(name)}; give the position of one")
        if matches:
            return matches[0]
    if name in map(str, range(1, len(sheet.names) + 1)):
        return int(name) - 1
    raise InputError(
        f"there is no column {quote_text(name)}; the columns are {format_list(map(quote_text, sheet.names), 30)}"
    )


def find_columns(sheet: Sheet, entries: list[str]) -> list[int]:
    names = [part for entry in entries for part in ([entry] if entry in sheet.names else entry.split(","))]
    return [find_column(sheet, name.strip()) for name in names if name.strip()]


def select_named_columns(sheet: Sheet, entries: list[str], label_index: int | None, excluded: set[int]) -> list[int]:
    selected_indices = [j for j in find_columns(sheet, entries) if j not in excluded]
    if repeated := [
        j for position, j in enumerate(selected_indices) if j in selected_indices[:position] or j == label_index
    ]:
        role = "is the label, and cannot also be data" if repeated[0] == label_index else "was selected twice"
        raise InputError(f"column {quote_text(sheet.names[repeated[0]])} {role}")
    if not selected_indices:
        raise InputError("no column was selected")
    return selected_indices


def select_numeric_columns(
    sheet: Sheet, label_index: int | None, excluded: set[int], identifiers: list[int]
) -> tuple[list[int], list[str]]:
    """Return the indices of the numeric columns, and notes that name the other columns."""
    selected_indices: list[int] = []
    ignored: dict[str, list[str]] = {}
    for j, column in enumerate(sheet.columns):
        if j == label_index or j in excluded or j in identifiers:
            continue
        is_row_index = sheet.has_row_index and j == 0
        if not is_row_index and is_numeric(column):
            selected_indices.append(j)
            continue
        if column.dtype.kind != "f" and all(map(_OPENING_BRACKET.fullmatch, column[:20].tolist())):
            raise InputError(
                f"{format_cell_position(sheet, 0, j)}: {quote_text(column[0])} starts a list; remove the brackets"
            )
        is_empty = column.dtype.kind == "f" or all(map(is_missing, column.tolist()))
        reason = "the row index (its header is empty)" if is_row_index else "empty" if is_empty else "text or dates"
        ignored.setdefault(reason, []).append(sheet.names[j])
    notes = [f"Ignored as {reason}: {format_list(names, 30)}." for reason, names in ignored.items()]
    if not selected_indices:
        for reason, indices in {"Excluded": sorted(excluded), "Left out as identifiers": identifiers}.items():
            notes += [f"{reason}: {format_list(sheet.names[j] for j in indices)}."] if indices else []
        raise InputError(" ".join(["there is no numeric column.", *notes]).removesuffix("."))
    return selected_indices, notes
