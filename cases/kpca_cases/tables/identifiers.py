"""Detects columns that identify rows instead of measuring them."""

import re

import numpy as np

from kpca_cases.problems import Array
from kpca_cases.tables import numerals
from kpca_cases.tables.columns import is_numeric
from kpca_cases.tables.sheet import Sheet

_ENTITY = r"(?:row|sample|subject|patient|participant|record|case|obs|observation|customer|user|item|serial)"
_COUNTER = r"(?:number|num|no|nr|#)"
# "index" needs the whole name: a refractive index or a price index is a measurement.
_IDENTIFIER_NAME = re.compile(
    rf"(?:.* )?(?:id|uid|uuid|identifier)|id .*|index|idx|#|row(?: ?names?)?|{_ENTITY} ?(?:id|index|idx|{_COUNTER})"
)
_AMBIGUOUS_NAME = re.compile(rf"{_ENTITY}|{_COUNTER}|key")
SAMPLE_ROWS = 128  # a repeated value among them rules out most columns cheaply
MIN_CONSECUTIVE_ROWS = 4
MIN_GAPPED_ROWS = 20  # in fewer rows, measured integers are often distinct or sorted by chance


def is_identifier(sheet: Sheet, index: int) -> bool:
    """Whether column `index` has the name of an identifier, and distinct integers or distinct words as values."""
    if not _IDENTIFIER_NAME.fullmatch(_normalize_name(sheet.names[index])):
        return False
    cells = [cell for cell in sheet.format_cells(index) if not numerals.is_missing(cell)]
    if not cells or len(set(cells)) < len(cells):
        return False
    return not is_numeric(sheet.columns[index]) or all(
        cell.isdecimal()
        or numerals.is_word(cell)
        or any(numerals.parse_number(cell, mark).is_integer() for mark in ".,")
        for cell in cells
    )


def find_possible_row_numbers(names: list[str], values: Array) -> list[str]:
    """Return the names of the integer columns of `values` that may number or identify the rows."""
    integer_indices = np.flatnonzero(values[0] % 1 == 0)
    sample = np.sort(values[:SAMPLE_ROWS, integer_indices], axis=0)
    is_distinct = (sample[1:] != sample[:-1]).all(axis=0)
    return [
        names[index]
        for index, may_be_distinct in zip(integer_indices.tolist(), is_distinct.tolist(), strict=True)
        if (may_be_distinct or _IDENTIFIER_NAME.fullmatch(_normalize_name(names[index])))
        and _may_be_row_number(names[index], values[:, index])
    ]


def _normalize_name(name: str) -> str:
    """Lowercase words separated by spaces: SampleID and sample_id both become "sample id"."""
    return " ".join(re.findall(r"[^\W_]+|#", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def _may_be_row_number(name: str, column: Array) -> bool:
    if (column != np.rint(column)).any():
        return False
    name, row_count, distinct = _normalize_name(name), len(column), np.unique(column)
    if len(distinct) > 1 and _IDENTIFIER_NAME.fullmatch(name):  # with repeated values, as in repeated measurements
        return True
    if len(distinct) < max(row_count, MIN_CONSECUTIVE_ROWS):
        return False
    span = float(distinct[-1]) - float(distinct[0]) + 1
    if span == row_count or _AMBIGUOUS_NAME.fullmatch(name):
        return True
    # Filtering a table leaves gaps in its row numbers.
    is_sorted = np.array_equal(column, distinct)
    return row_count >= MIN_GAPPED_ROWS and span <= (10 if is_sorted else 2) * row_count
