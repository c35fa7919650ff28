"""Decodes delimited text and splits it into rows of cells.

csv.Sniffer counts characters, and fails on titles and decimal commas. Here the delimiter is the candidate that
maximizes the number of digits in numeric cells.
"""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice

from kpca_cases.errors import InputError
from kpca_cases.tables import layout
from kpca_cases.tables.numerals import is_number, is_word
from kpca_cases.tables.sheet import HeaderHints, Sheet, require_within_limits

SAMPLE_CHARACTERS = 20_000
MIN_SAMPLE_LINES = 12
# A table has too few letters to distinguish all known encodings: UTF-8 with a − would be detected as Cyrillic.
ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_32", "cp1252"]
# R quotes the names of rows and columns, even numeric ones, but not the values.
_QUOTED_HEADER = re.compile(r'"[\w.-]*"(?:[,;\t ]"[\w.-]+")+\r?\n(?:"[^"\n]*"[,;\t ])?-?\d[^"\n]*(?:\n|\Z)')
_QUOTED_ROW_NUMBERS = re.compile(r'"1"[,;\t ][^"].*\n"2"[,;\t ][^"]')


def decode_text(content: bytes) -> str:
    from charset_normalizer import from_bytes

    match = from_bytes(content, cp_isolation=ENCODINGS).best()
    if match is None:
        raise InputError("it is not a workbook, an array file, or text in a common encoding such as UTF-8")
    return str(match)


def parse_delimited(text: str, hints: HeaderHints) -> Sheet:
    rows, delimiter = _split_rows(text)
    sheet = layout.build_sheet(rows, add_quoting_hint(text, hints), delimiter)
    return replace(sheet, has_row_index=True) if has_quoted_row_numbers(text) else sheet


def add_quoting_hint(text: str, hints: HeaderHints) -> HeaderHints:
    return replace(hints, has_quoted_header=bool(_QUOTED_HEADER.match(text)))


def has_quoted_row_numbers(text: str) -> bool:
    return bool(_QUOTED_ROW_NUMBERS.match(text))


def _split_rows(text: str) -> tuple[Iterator[tuple[int, list[str]]], str]:
    """Return the rows, each with its first line number, and the delimiter."""
    require_within_limits(text.count("\n") // 2, 1)  # empty lines do not count, and may alternate with the rows
    declaration = re.match(r'"?sep=([^"\r\n])"?(?=[\r\n])', text)  # Excel's delimiter declaration
    delimiter = declaration[1] if declaration else detect_delimiter(text)
    text = text[declaration.end() :] if declaration else text
    require_within_limits(1, 1, cell_count=0 if delimiter == " " else text.count(delimiter) // 2)  # half may be quoted
    return _iterate_rows(text.replace("\t", " ") if delimiter == " " else text, delimiter), delimiter


def _iterate_rows(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    lines = (line.strip(" \n") + "\n" if delimiter == " " else line for line in _iterate_lines(text))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for row in reader:
            yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"row {line} cannot be split into cells ({error}); check its quotation marks") from error


def _iterate_lines(text: str) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8")  # StringIO would take four bytes a character


def _sample_lines(text: str) -> list[str]:
    """Return the first nonempty lines, truncated to SAMPLE_CHARACTERS."""
    lines = (
        line.strip("\n")[:SAMPLE_CHARACTERS] for line in _iterate_lines(text[: 100 * SAMPLE_CHARACTERS]) if line.strip()
    )
    sample = list(islice(lines, MIN_SAMPLE_LINES))
    return sample + list(islice(lines, SAMPLE_CHARACTERS // max(map(len, sample), default=1)))


def detect_delimiter(text: str) -> str:
    lines = _sample_lines(text)
    lines = [line for line in lines if not line.startswith("#")] or lines or [""]
    if _is_single_column(lines):
        return ";"
    candidates = [candidate for candidate in "\t;|," if any(candidate in line for line in lines)]
    if not candidates:
        return " "
    best_delimiter = max(candidates, key=partial(_count_numeric_digits, lines)) if candidates[1:] else candidates[0]
    body_lines = lines[len(lines) // 2 :]  # after any title and header
    normalized_lines = [" ".join(line.split()) for line in body_lines]
    # Spaces also occur in names and dates, so in rows with words a space must score far above any other delimiter.
    required_ratio = 3 if any(map(is_word, normalized_lines[-1].split())) else 1
    has_equal_widths = len({len(next(csv.reader([line], delimiter=" "))) for line in normalized_lines}) == 1
    if not has_equal_widths or not (digit_count := _count_numeric_digits(normalized_lines, " ")):
        return best_delimiter
    return " " if digit_count > required_ratio * _count_numeric_digits(body_lines, best_delimiter) else best_delimiter


def _is_single_column(lines: list[str]) -> bool:
    """Whether each line except a header is one number. A file of only lines such as 1,5 has two columns."""
    cells = [line.strip().strip('"') for line in lines]
    if any(re.search(r"[\t;|,]", cell) and is_word(cell) for cell in cells):
        return False
    if all(" " in cell or not is_number(cell) for cell in cells):
        return False
    return any("," not in line or line.startswith('"') or re.search(r",0\d", line) for line in lines)


def _count_numeric_digits(lines: list[str], delimiter: str) -> int:
    rows = (next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)) for line in lines)
    cells = (cell.strip() for row in rows if len(row) > 1 for cell in row)
    return sum(sum(map(str.isdigit, cell)) for cell in cells if is_number(cell))
