"""Any input gives a result or an InputError, and any well-formed table reads back exactly."""

import contextlib
import csv
import io
import re

import numpy as np
import pytest

from kpca_cases.errors import InputError
from kpca_cases.symmetry import SINGLE_TOLERANCE, compute_asymmetry
from kpca_cases.tables import read_matrix, read_table
from tests.cases.tables.test_formats import FILES
from tests.cases.tables.test_matrix import COORDINATE_BANNER
from tests.cases.tables.test_sources import build_npy, build_workbook
from tests.cases.tables.test_text import EQUIVALENT_FILES

FRAGMENTS = [
    *",;\t|\"'\n\r #%$()-+.e0123456789\0²٣\ufeff",
    "NA",
    "inf",
    "1,234",
    "1e999",
    "9" * 30,
    "x",
    "sep=",
    "Total",
]
SAMPLES = [
    *EQUIVALENT_FILES.values(),
    *(content for name, content in FILES.items() if "mat" not in name),  # loadmat can crash on an invalid type code
    *[COORDINATE_BANNER + "2 2 2\n1 1 1.5\n2 1 3\n", "%%MatrixMarket matrix array real symmetric\n2 2\n1\n2\n3\n"] * 4,
    *[build_npy(np.eye(2)), build_workbook(Data=[["x", "y"], [1, 2], [2, 1]])] * 4,
]


def generate_damaged_file(rng):
    content = SAMPLES[rng.integers(len(SAMPLES))] if rng.random() < 0.8 else ""
    content = bytearray(content.encode() if isinstance(content, str) else content)
    for _ in range(rng.integers(1, 4 if content else 25)):
        offset = rng.integers(len(content) + 1)
        fragment = FRAGMENTS[rng.integers(len(FRAGMENTS))].encode() if rng.random() < 0.97 else rng.bytes(1)
        content[offset : offset + rng.choice([0, 0, 1, 1, 9, 999], p=[0.3, 0.3, 0.15, 0.15, 0.07, 0.03])] = fragment
    return bytes(content)


@pytest.mark.parametrize("padding", [b"\0", b" \0,\0 "])
def test_a_row_of_nul_bytes_is_an_empty_row(write_file, padding):
    assert read_table(write_file(b"x,y\n1,2\n3,4\n5,6\n7,8\n" + padding)).values.tolist() == [
        [1, 2],
        [3, 4],
        [5, 6],
        [7, 8],
    ]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("count", [1000, pytest.param(30_000, marks=pytest.mark.slow)])
def test_damaged_files_give_a_result_or_an_input_error(write_file, count):
    rng, result_count = np.random.default_rng(count), 0
    for _ in range(count):
        path = write_file(generate_damaged_file(rng))
        with contextlib.suppress(InputError):
            table = read_table(path)
            assert table.values.shape == (len(table.rows), len(table.columns))
            assert table.values.size
            assert np.isfinite(table.values).all()
            result_count += 1
        with contextlib.suppress(InputError):
            matrix = read_matrix(path)
            assert compute_asymmetry(matrix) <= SINGLE_TOLERANCE
    assert result_count > count / 5


@pytest.mark.parametrize("count", [500, pytest.param(10_000, marks=pytest.mark.slow)])
def test_tables_round_trip_or_are_reported_as_ambiguous(write_file, count):
    rng, errors = np.random.default_rng(count), []
    for _ in range(count):
        n, p = rng.integers(2, 9), rng.integers(1, 5)
        values = (rng.standard_normal((n, p)) * 10.0 ** rng.integers(5, size=p)).round(rng.integers(6))
        delimiter, mark = [",.", ";,", ";.", "\t.", "\t,", ",,", "|.", " ."][rng.integers(8)]
        rows = [[repr(value).removesuffix(".0").replace(".", mark) for value in row] for row in values.tolist()]
        if rng.random() < 0.5:
            index = rng.integers(p + 1)
            for row in rows:
                row.insert(index, rng.choice(["Sample 1", "a, b", "x;y", "2024-01-02", 'the "one"', "é"]))
        header = [[f"mass {j}" for j in range(len(rows[0]))]] if rng.random() < 0.7 else []
        text = io.StringIO()
        title = [["A title"], []] if header and rng.random() < 0.3 else []
        csv.writer(text, delimiter=delimiter).writerows(title + header + rows)
        try:
            table = read_table(write_file(text.getvalue()))
        except InputError as error:
            errors.append((text.getvalue(), str(error)))
        else:
            is_ambiguous = not header and len(rows[0]) == 1 and mark == "," != delimiter
            assert table.values.tolist() == values.tolist() or is_ambiguous, text.getvalue()
    assert [failure for failure in errors if not re.search("could be|may be a header", failure[1])] == []
