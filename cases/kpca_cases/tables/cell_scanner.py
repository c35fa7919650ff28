"""Splits UTF-8 lines of equally many cells with array operations, and creates strings only for the text cells.

Between commas, plain numbers form a JSON array. msgspec rounds them correctly, several times faster than numpy.loadtxt,
and rejects every other cell.
"""

import csv
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress

import msgspec
import numpy as np
from numpy.typing import NDArray

from kpca_cases import limits
from kpca_cases.problems import Array
from kpca_cases.tables.numerals import is_missing
from kpca_cases.tables.sheet import TEXT_DTYPE, Cells, require_within_limits

CHUNK_BYTES = 2**16  # fits in the CPU cache
_DECODER = msgspec.json.Decoder(list[float])
Mask = NDArray[np.bool_]


class IrregularTextError(Exception):
    """The text needs the general parser."""


@dataclass(frozen=True)
class CellScanner:
    """Each line of `lines` ends with a line feed, and must have `column_count` cells."""

    lines: bytes
    delimiter: str
    column_count: int

    def read_text(self, column_mask: Mask, start: int = 0, stop: int | None = None) -> Cells:
        """Return the cells of the columns in `column_mask`, for the lines between two byte offsets."""
        cells: list[str] = []
        for codes, ends in self._iterate_chunks(start, stop or len(self.lines)):
            cell_mask = np.tile(column_mask, len(ends) // self.column_count)
            cells += self._extract_cells(codes, ends, np.flatnonzero(cell_mask))
        return _build_cells(cells).reshape(-1, np.count_nonzero(column_mask))

    def parse_numbers(self, text_mask: Mask, start: int = 0, stop: int | None = None) -> tuple[Array, Cells]:
        """Return the values, with NaN for missing ones and in the columns of `text_mask`, and those columns' cells."""
        stop, cell_count = stop or len(self.lines), 0
        values = np.empty(min(stop - start, limits.MAX_CELLS))  # an upper bound; unused pages cost no memory
        text_cells: list[str] = []
        for codes, ends in self._iterate_chunks(start, stop):
            require_within_limits((cell_count + len(ends)) // self.column_count, self.column_count)
            output, cell_count = values[cell_count : cell_count + len(ends)], cell_count + len(ends)
            is_text = codes[ends - 1] - ord("0") > 9  # a plain number ends with a digit
            is_text.reshape(-1, self.column_count)[:, text_mask] = True
            codes[ends] = ord(",")
            if not len(text_indices := np.flatnonzero(is_text)):
                output[:] = _decode_numbers(codes, len(ends))
                continue
            cells = self._extract_cells(codes, ends, text_indices)
            if not (in_text_column := text_mask[text_indices % self.column_count]).all():
                if not all(is_missing(cell.strip()) for cell in set(compress(cells, (~in_text_column).tolist()))):
                    raise IrregularTextError
                cells = list(compress(cells, in_text_column.tolist()))
            text_cells += cells
            output[text_indices] = np.nan
            output[~is_text] = _decode_numbers(codes, len(ends) - len(text_indices))
        shape = cell_count // self.column_count, np.count_nonzero(text_mask)
        return values[:cell_count].reshape(-1, self.column_count), _build_cells(text_cells).reshape(shape)

    def _iterate_chunks(self, start: int, stop: int) -> Iterator[tuple[NDArray[np.uint8], NDArray[np.intp]]]:
        """Yield a copy of the bytes of whole lines, and the index of the byte that terminates each cell."""
        while start < stop:
            end = self.lines.find(b"\n", start + CHUNK_BYTES, stop) + 1 or stop
            codes = np.frombuffer(self.lines, np.uint8, end - start, start).copy()
            is_line_end = codes == ord("\n")
            is_end = is_line_end | (codes == ord(self.delimiter))
            if self.lines.find(b'"', start, end) >= 0:
                is_end &= ~np.logical_xor.accumulate(codes == ord('"'))
            ends = np.flatnonzero(is_end)
            if (
                len(ends) != np.count_nonzero(is_line_end) * self.column_count
                or not is_line_end[ends[self.column_count - 1 :: self.column_count]].all()
                or (self.delimiter == " " and (is_end[0] or (is_end[1:] & is_end[:-1]).any()))  # spaces would merge
            ):
                raise IrregularTextError
            yield codes, ends
            start = end

    def _extract_cells(self, codes: NDArray[np.uint8], ends: NDArray[np.intp], indices: NDArray[np.intp]) -> list[str]:
        """Return the cells at `indices`, and overwrite them and their terminators in `codes` with spaces."""
        stops = ends[indices] + 1
        lengths = stops - np.where(indices, ends[indices - 1] + 1, 0)
        byte_indices = np.repeat(stops - np.cumsum(lengths), lengths) + np.arange(lengths.sum())
        codes[stops - 1] = ord("\n")
        text = codes[byte_indices].tobytes().decode()
        codes[byte_indices] = ord(" ")
        cells = text.split("\n")[:-1]
        if '"' not in text and len(text) <= csv.field_size_limit():
            return cells
        try:  # the csv module must find exactly one cell in each
            rows = csv.reader(cells, delimiter=self.delimiter, skipinitialspace=True, strict=True)
            unquoted = [row[0] if row else "" for row in rows if len(row) < 2]
        except csv.Error as error:
            raise IrregularTextError from error
        if len(unquoted) != len(cells):
            raise IrregularTextError
        return unquoted


def _build_cells(cells: list[str]) -> Cells:
    return np.array([*map(str.strip, cells)], dtype=TEXT_DTYPE)


def _decode_numbers(codes: NDArray[np.uint8], count: int) -> Array:
    """`codes` must be `count` JSON numbers, each followed by a comma, and any spaces."""
    try:
        numbers = _DECODER.decode(b"[%b]" % codes.tobytes().rstrip()[:-1])
        return np.frombuffer(struct.Struct(f"{count}d").pack(*numbers))  # faster than numpy.array
    except (msgspec.DecodeError, struct.error) as error:
        raise IrregularTextError from error
