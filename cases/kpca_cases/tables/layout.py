"""Locates the title, header, row names, body and footer of a table in rows of cells."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from kpca_cases.errors import InputError
from kpca_cases.tables.header import find_header
from kpca_cases.tables.numerals import is_number, is_word
from kpca_cases.tables.sheet import (
    TEXT_DTYPE,
    Cells,
    HeaderHints,
    RowNumbers,
    Sheet,
    format_default_name,
    format_row_numbers,
    has_index_header,
    quote_text,
    require_within_limits,
)

MARGIN_ROWS = 100  # rows above and below the table that do not count towards the limits
TOTAL_LABELS = frozenset({"total", "totals", "grand total", "sum", "average", "mean"})


@dataclass(frozen=True)
class Grid:
    """Rows padded to one width, with their row numbers and their lengths before padding."""

    cells: Cells
    rows: RowNumbers
    lengths: RowNumbers

    def __getitem__(self, index: slice | NDArray[np.bool_]) -> "Grid":
        return Grid(self.cells[index], self.rows[index], self.lengths[index])

    def describe_skipped(self, reason: str) -> list[str]:
        preview = [" ".join(filter(None, row)) for row in self.cells[:1].tolist()]
        return [f"Skipped {format_row_numbers(self.rows)} {reason}: {quote_text(text)}." for text in preview]


def build_sheet(numbered_rows: Iterable[tuple[int, list[str]]], hints: HeaderHints, delimiter: str = "") -> Sheet:
    grid, empty_rows = _build_grid(numbered_rows)
    top_index, has_header = find_header(grid.cells, grid.rows, hints, is_text=bool(delimiter))
    names = grid.cells[top_index, : grid.lengths[top_index]].tolist() if has_header else []
    notes = grid[:top_index].describe_skipped("above the table") + describe_header(names, int(grid.rows[top_index]))

    body = grid[top_index + has_header :]
    for reason, find_rows in [
        ("below the table", _find_footer),
        ("as a comment", find_comments),
        ("as a second header", _find_repeated_headers),
    ]:
        if len(body.rows) and (skip_mask := find_rows(body.cells, names)).any():
            notes += body[skip_mask].describe_skipped(reason)
            body = body[~skip_mask]
    if not len(body.rows):
        raise InputError("there are no rows of data")
    if len(empty_rows := empty_rows[(body.rows[0] < empty_rows) & (empty_rows < body.rows[-1])]):
        notes.append(f"Skipped empty {format_row_numbers(empty_rows)}.")

    nonempty_mask = body.cells != ""
    names = _align_names(names, body, nonempty_mask)
    used_indices = [j for j, name in enumerate(names) if name or nonempty_mask[:, j].any()]
    if (short_mask := body.lengths <= np.flatnonzero(nonempty_mask.any(axis=0))[-1]).any():
        notes.append(f"Too few cells in {format_row_numbers(body.rows[short_mask])}: the last ones were read as empty.")
    has_row_index = has_header and has_index_header([names[j] for j in used_indices])
    columns = [body.cells[:, j] for j in used_indices]
    return Sheet(
        [names[j] or format_default_name(j) for j in used_indices], columns, body.rows, notes, has_row_index, delimiter
    )


def describe_header(names: list[str], row_number: int) -> list[str]:
    """Return a note if the header is absent (`names` is empty) or contains numbers."""
    if not names:
        return [f"There is no header: row {row_number} was taken as data."]
    return [f"Row {row_number} was taken as the header, although it holds numbers."] * any(map(is_number, names))


def _build_grid(numbered_rows: Iterable[tuple[int, list[str]]]) -> tuple[Grid, RowNumbers]:
    """Return the nonempty rows, and the row numbers of the empty rows."""
    source, width = iter(numbered_rows), 1
    blocks: list[Cells] = []
    row_numbers: list[int] = []
    lengths: list[int] = []
    while batch := list(islice(source, 500)):
        row_numbers += [row_number for row_number, _ in batch]
        sizes = [len(row) if any(map(_is_nonempty, row)) else 0 for _, row in batch]
        lengths += sizes
        width = max(width, *sizes)
        require_within_limits(sum(map(len, blocks)) + sum(map(bool, sizes)), width, margin_rows=MARGIN_ROWS)
        padded = [row + [""] * (width - size) for (_, row), size in zip(batch, sizes, strict=True) if size]
        blocks.append(np.strings.strip(np.array(padded, dtype=TEXT_DTYPE).reshape(-1, width)))
    if not any(lengths):
        raise InputError("it is empty")
    cells = np.zeros((np.count_nonzero(lengths), width), dtype=TEXT_DTYPE)
    end_index = len(cells)
    while blocks:
        block = blocks.pop()
        cells[end_index - len(block) : end_index, : block.shape[1]] = block
        end_index -= len(block)
    rows, nonempty_mask = np.array(row_numbers), np.array(lengths) > 0
    return Grid(cells, rows[nonempty_mask], np.array(lengths)[nonempty_mask]), rows[~nonempty_mask]


def _is_nonempty(cell: str) -> bool:
    return bool(cell.replace("\0", "").strip())  # numpy.strings.strip also removes NUL


def is_total_label(cell: str) -> bool:
    return cell.lower().rstrip(":") in TOTAL_LABELS


def _find_footer(cells: Cells, names: list[str]) -> NDArray[np.bool_]:
    """Mask the trailing rows that have one text cell, or that begin with the only "Total" of their column."""
    footer_mask = np.zeros(len(cells), dtype=bool)
    has_several_columns = np.sum(cells[:MARGIN_ROWS] != "", axis=1).max() > 1
    for i in range(len(cells) - 1, 0, -1)[:MARGIN_ROWS]:
        nonempty_indices = np.flatnonzero(cells[i] != "")
        first_text = cells[i, nonempty_indices[0]]
        is_remark = has_several_columns and len(nonempty_indices) == 1 and is_word(first_text)
        if not is_remark and not (
            is_total_label(first_text) and np.sum(cells[:, nonempty_indices[0]] == first_text) == 1
        ):
            break
        footer_mask[i] = True
    return footer_mask


def find_comments(cells: Cells, names: list[str]) -> NDArray[np.bool_]:
    return np.asarray(np.strings.startswith(cells[:, 0], "# ") | (cells[:, 0] == "#"))


def _find_repeated_headers(cells: Cells, names: list[str]) -> NDArray[np.bool_]:
    """Mask the rows that repeat the header, as in concatenated files."""
    if not any(map(is_word, names)):
        return np.zeros(len(cells), dtype=bool)
    return np.asarray((cells[:, : len(names)] == np.array(names, dtype=TEXT_DTYPE)).all(axis=1))


def _align_names(names: list[str], body: Grid, nonempty_mask: NDArray[np.bool_]) -> list[str]:
    """Return one name per column of `body`. Raises InputError for a row with more cells than there are columns."""
    width = Counter(body.lengths.tolist()).most_common(1)[0][0]
    source = "the header" if names else "most rows"
    if not names:
        names = [""] * width
    elif names[0] == "#" and len(names) == width + 1:  # numpy.savetxt marks its header as a comment
        names = names[1:]
    elif (
        width == len(names) + 1
        and nonempty_mask[:, width - 1].all()
        and len(set(body.cells[:, 0].tolist())) == len(nonempty_mask)
    ):
        names = ["", *names]  # R's write.table gives the row names no header cell
    if (long_mask := nonempty_mask[:, len(names) :].any(axis=1)).any():
        raise InputError(
            f"row {body.rows[long_mask][0]} has {body.lengths[long_mask][0]} cells, but {source} only {len(names)}; "
            "quote any text or number that contains the delimiter"
        )
    return [names[0].removeprefix("# "), *names[1:]]
