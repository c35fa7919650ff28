"""The fast path for a delimited file: an optional header, and equally long rows of plain numbers and text.

The result equals that of `delimited.parse_delimited`, except that the cell -0 becomes +0.
"""

import io
import re
from itertools import islice

import numpy as np

from kpca_cases.problems import Array
from kpca_cases.tables import delimited, header, layout
from kpca_cases.tables.cell_scanner import CellScanner, IrregularTextError, Mask
from kpca_cases.tables.numerals import detect_decimal_mark, is_missing, is_word
from kpca_cases.tables.sheet import TEXT_DTYPE, Cells, Column, HeaderHints, Sheet, format_default_name, has_index_header

TYPE_SAMPLE_CELLS = 4000  # the first cells of the body decide which columns are text
_PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][-+]?\d+)?", re.ASCII)
_POSSIBLE_DECIMAL = re.compile(r"(?im)^[^a-df-z\n.,]*+[.,][^a-df-z\n]*+$|^n\.a\.$")


def parse_numeric_csv(content: bytes, text: str, hints: HeaderHints) -> Sheet | None:
    """Return None if `content`, decoded as `text`, needs the general parser."""
    lines = content if len(content) == len(text) and text.isascii() else text.encode()
    lines = lines.replace(b"\r\n", b"\n") if b"\r" in lines else lines
    if not lines.endswith(b"\n") or lines.endswith(b"\n\n"):
        lines = lines.rstrip(b"\n") + b"\n"
    if text.startswith(("#", "sep=", '"sep=')) or b"\r" in lines or b"\0" in lines:
        return None
    if (delimiter := delimited.detect_delimiter(text)) == " " and b"\t" in lines:
        return None
    first_line = lines[: lines.index(b"\n")].decode()
    column_count = re.sub(r'"[^"]*"', "", first_line).count(delimiter) + 1
    try:
        return _build_sheet(CellScanner(lines, delimiter, column_count), text, hints)
    except IrregularTextError:
        return None


def _build_sheet(scanner: CellScanner, text: str, hints: HeaderHints) -> Sheet:
    column_indices = np.arange(scanner.column_count)
    line_ends: list[int] = np.cumsum([*map(len, islice(io.BytesIO(scanner.lines), header.SAMPLE_ROWS))]).tolist()
    first_row: list[str] = scanner.read_text(column_indices >= 0, 0, line_ends[0])[0].tolist()
    if len(line_ends) < 2 or not first_row[-1]:
        raise IrregularTextError
    text_mask = _find_text_columns(scanner, line_ends)
    values, text_cells = scanner.parse_numbers(text_mask, line_ends[0])
    _require_only_data(values, text_cells, np.array(first_row, dtype=TEXT_DTYPE)[text_mask])

    # Beyond the first columns, `find_header` looks only at words.
    sample = np.zeros((len(line_ends), scanner.column_count), dtype=TEXT_DTYPE)
    sample[:, : header.SAMPLE_COLUMNS] = scanner.read_text(column_indices < header.SAMPLE_COLUMNS, 0, line_ends[-1])
    sample[0], sample[1:, text_mask] = first_row, text_cells[: len(sample) - 1]
    row_numbers, hints = np.arange(1, len(values) + 2), delimited.add_quoting_hint(text, hints)
    top_index, has_header = header.find_header(sample, row_numbers, hints, is_text=True)
    if top_index or layout.find_comments(sample[:1], []).any():
        raise IrregularTextError
    if not has_header:
        first_values, first_cells = scanner.parse_numbers(text_mask, 0, line_ends[0])
        values, text_cells = np.concatenate([first_values, values]), np.concatenate([first_cells, text_cells])
    body_start, names = (line_ends[0], first_row) if has_header else (0, [""] * scanner.column_count)
    _require_unambiguous_marks(scanner, body_start, sample[has_header:, : header.SAMPLE_COLUMNS], text_mask, text_cells)

    columns: list[Column] = list(values.T)
    for index, cells in zip(np.flatnonzero(text_mask), text_cells.T, strict=True):
        columns[index] = cells
    may_be_empty = np.flatnonzero(np.isnan(values[0]) & ~text_mask)
    if any(not names[index] and np.isnan(columns[index]).all() for index in may_be_empty) or (
        text_mask[0] and layout.find_comments(text_cells, []).any()
    ):
        raise IrregularTextError

    def read_cells(index: int) -> list[str]:
        cells = columns[index] if text_mask[index] else scanner.read_text(column_indices == index, body_start)[:, 0]
        return list(cells.tolist())

    return Sheet(
        [name or format_default_name(index) for index, name in enumerate(names)],
        columns,
        row_numbers[has_header:],
        layout.describe_header(first_row if has_header else [], 1),
        (has_header and has_index_header(names)) or delimited.has_quoted_row_numbers(text),
        scanner.delimiter,
        None if text_mask.any() else values,
        read_cells,
    )


def _find_text_columns(scanner: CellScanner, line_ends: list[int]) -> Mask:
    """Mask the columns in which a sampled cell is neither a plain number nor missing."""
    row_count = min(TYPE_SAMPLE_CELLS // scanner.column_count + 1, len(line_ends) - 1)
    sample = scanner.read_text(np.ones(scanner.column_count, bool), line_ends[0], line_ends[row_count])
    is_plain = [bool(_PLAIN_NUMBER.fullmatch(cell)) or is_missing(cell) for cell in sample.ravel().tolist()]
    text_mask = ~np.reshape(is_plain, sample.shape).all(axis=0)
    if text_mask.all():
        raise IrregularTextError
    return np.asarray(text_mask)


def _require_only_data(values: Array, text_cells: Cells, text_names: Cells) -> None:
    """Refuse a body in which `layout` might find an empty row, a repeated header or a footer."""
    has_no_number = np.asarray(np.isnan(values).all(axis=1))
    if (
        has_no_number[-1]
        or (text_cells[has_no_number] == "").all(axis=1).any()
        or (text_names.size and (text_cells == text_names).all(axis=1).any())
        or any(map(layout.is_total_label, text_cells[-1].tolist()))
    ):
        raise IrregularTextError


def _require_unambiguous_marks(
    scanner: CellScanner, body_start: int, sample: Cells, text_mask: Mask, text_cells: Cells
) -> None:
    """Refuse a table in which the decimal mark of one column could depend on another column."""
    text = "\n".join(text_cells.ravel().tolist())
    if ("." in text or "," in text) and not all(map(is_word, set(_POSSIBLE_DECIMAL.findall(text)))):
        raise IrregularTextError
    if scanner.delimiter in ";\t":  # 1.234 may be 1234
        columns = sample.T[~text_mask[: sample.shape[1]]].tolist()
        marks = {detect_decimal_mark(column) for column in columns if "." in "".join(column)}
        if marks != {"."} and scanner.lines.count(b".", body_start) > text.count("."):
            raise IrregularTextError
