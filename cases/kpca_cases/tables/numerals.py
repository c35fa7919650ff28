"""Parses cells as numbers, each rounded to the nearest double."""

import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from decimal import Decimal

import numpy as np

from kpca_cases.problems import Array

CURRENCY_SYMBOLS = "$€£¥"
MISSING_LABELS = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "<na>", "nat"})
BOOLEANS = {"true": 1.0, "false": 0.0}
_MISSING_NUMBERS = MISSING_LABELS | {"none", "n.a.", "-nan", "\\n", "?", ".", "..", "-", "--", "–", "—"}


def _compile_number_pattern(mark: str, separator: str) -> re.Pattern[str]:
    """Match an unsigned number. Digits may also be grouped by spaces or apostrophes, or in pairs as in India."""
    thousands = rf"[1-9]\d{{0,2}}(?:[{separator}'’ \xa0\u202f\u2009]\d{{3}})+"
    grouped = rf"{thousands}|[1-9]\d?(?:,\d\d)+,\d{{3}}" if separator == "," else thousands
    return re.compile(rf"(?:(?:\d+|{grouped})(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[-+]?\d+)?|inf(?:inity)?", re.A | re.I)


_NUMBER_PATTERNS = {".": _compile_number_pattern(".", ","), ",": _compile_number_pattern(",", ".")}
_FLOAT_TRANSLATIONS = {
    ".": str.maketrans("", "", ",'’ \xa0\u202f\u2009"),
    ",": str.maketrans(",", ".", ".'’ \xa0\u202f\u2009"),
}
_AFFIX_PATTERN = re.compile(rf"([-+]?)([{CURRENCY_SYMBOLS}]?)\s?([-+]?)(.*?)\s?([{CURRENCY_SYMBOLS}%]?)", re.S)
_PLAIN_PATTERNS = {mark: re.compile(rf"[-+0-9eENA{mark}\n]*") for mark in ".,"}


def is_missing(cell: str) -> bool:
    return cell.lower() in _MISSING_NUMBERS


def is_number(cell: str) -> bool:
    if _NUMBER_PATTERNS["."].fullmatch(cell.removeprefix("-")):  # fast path
        return True
    digits = _split_affixes(cell)[1]
    return any(pattern.fullmatch(digits) for pattern in _NUMBER_PATTERNS.values())


def is_word(cell: str) -> bool:
    return not is_missing(cell) and not is_number(cell)


def are_mostly_numbers(cells: Iterable[str]) -> bool:
    counts = {cell: count for cell, count in Counter(cells).items() if not is_missing(cell)}
    return 0 < sum(counts.values()) <= 2 * sum(count for cell, count in counts.items() if is_number(cell))


def are_booleans(cells: Iterable[str]) -> bool:
    """Whether `cells` has at least one value, and every value is True or False."""
    is_boolean = (cell.lower() in BOOLEANS for cell in cells if not is_missing(cell))
    return next(is_boolean, False) and all(is_boolean)


def detect_decimal_mark(cells: Iterable[str]) -> str | None:
    """Return the decimal mark of the first unambiguous number: 1,5 is unambiguous, and 1,500 is not."""
    for digits in (_split_affixes(cell)[1] for cell in cells if "." in cell or "," in cell):
        marks = [mark for mark, pattern in _NUMBER_PATTERNS.items() if pattern.fullmatch(digits)]
        if len(marks) == 1:
            return marks[0]
    return None


def parse_number(cell: str, mark: str) -> float:
    """Return the value of `cell` with the decimal mark `mark`, or NaN if it is not a number."""
    sign, digits, unit = _split_affixes(cell)
    if not _NUMBER_PATTERNS[mark].fullmatch(digits):
        return np.nan
    number = sign + digits.translate(_FLOAT_TRANSLATIONS[mark])
    if unit == "%" and 0 < abs(float(number)) < np.inf:
        negative, mantissa, exponent = Decimal(number).as_tuple()  # dividing the double would round twice
        return float(Decimal((negative, mantissa, int(exponent) - 2)))
    return float(number)


def parse_numbers(cells: list[str], mark: str) -> Array:
    """Apply `parse_number` to a column, with a fast path for plain numbers."""
    if _PLAIN_PATTERNS[mark].fullmatch(text := "\n".join(cells).replace("NA", "NAN")):
        plain_cells = text.replace(",", ".").split("\n") if "," in text or "N" in text else cells
        with suppress(ValueError):  # such as 2024-01-02
            if len(plain_cells) == len(cells):
                return np.fromiter(
                    map(float, (cell or "nan" for cell in plain_cells) if "" in plain_cells else plain_cells), float
                )
    values = {cell: parse_number(cell, mark) for cell in set(cells)}
    return np.array([values[cell] for cell in cells])


def _split_affixes(cell: str) -> tuple[str, str, str]:
    """Return the sign, the digits and the unit. Parentheses mean a negative number, as in accounting."""
    cell = cell.replace("−", "-").replace("–", "-")
    if cell.startswith("(") and cell.endswith(")"):
        cell = "-" + cell[1:-1]
    match = _AFFIX_PATTERN.fullmatch(cell)
    assert match  # every part is optional
    sign, unit = match[1] + match[3], match[2] + match[5]
    return (sign, match[4], unit) if len(sign) < 2 and len(unit) < 2 else ("", "", "")
