"""For tables with text columns and missing values, the fast path gives the same result as the general parser."""

import numpy as np
import pytest

from kpca_cases.tables import cell_scanner, files, header, numeric_csv, read_table
from kpca_cases.tables.sheet import HeaderHints
from tests.cases.tables.outcomes import read_outcome

TEXT_COLUMNS = [
    ["setosa", "virginica", "other kind", "sétosa"],
    ['"a"', '"b, c; d"', '"say ""e"""', '""'],
    ["True", "False", "NA"],
    ["2024-05-02", "02.05.2024", "v1.2", ""],
    ["007", "010", "12%"],
    ["s{}"],
    ['"{}"'],
    ["{}"],
]
MISSING_CELLS = ["", "NA", "nan", "?", ".", " ", '"NA"', "n.a."]
DEFECTS = [
    *[
        "Total",
        "mean:",
        "# note",
        "#",
        "x",
        "kind",
        "inf",
        "1e999",
        "1.",
        "+1",
        "01",
        "1 ",
        " 1",
        "\xa0",
        "[1",
        "1.234",
    ],
    *[
        '"1,234"',
        '"1,5"',
        "1.234.567",
        "1,5",
        '5"',
        '"a',
        '"a"b',
        '"a\nb"',
        'a"b,c"d',
        ' "a,b"',
        "\n",
        "\r",
        "\0",
        "\t",
    ],
]
HEADERS = [[], [], ["kind", *"wxyz"], ["id", '"a, b"', "é", "x", "y"], ["", *"abcd"], [*"01234"], ["id", *"1234"]]
HEADERS += [[f'"{name}"' for name in "12345"], ['""', '"a"', '"b"', '"c"', '"d"'], ['"# a"', "", *"bcd"]]


def choose_item(rng, items):
    return items[rng.integers(len(items))]


def generate_column(rng, row_count):
    if rng.random() < 0.3:
        cells = choose_item(rng, TEXT_COLUMNS)
        return [choose_item(rng, cells).format(index + 1) for index in range(row_count)]
    values, digits = rng.standard_normal(row_count) * 10.0 ** rng.integers(4), rng.integers(5)
    missing_rate = choose_item(rng, [0] * 12 + [0.2] * 4 + [1])
    missing_cell = choose_item(rng, MISSING_CELLS)
    return [missing_cell if rng.random() < missing_rate else f"{value:.{digits}f}" for value in values]


def generate_csv(rng):
    row_count, column_count = rng.integers(1, 16), rng.integers(1, 6)
    rows = [list(row) for row in zip(*(generate_column(rng, row_count) for _ in range(column_count)), strict=True)]
    if names := choose_item(rng, HEADERS)[:column_count]:
        rows.insert(0, names)
    if rng.random() < 0.3:
        choose_item(rng, [*rows, *[rows[-1]] * 3])[rng.integers(column_count)] = choose_item(rng, DEFECTS)
    if rng.random() < 0.1:
        extra_row = choose_item(rng, [rows[0], [""] * column_count, ["Remark", *[""] * (column_count - 1)]])
        rows.insert(choose_item(rng, [0, 1, len(rows) // 2, len(rows)]), extra_row)
    delimiter, line_end = choose_item(rng, [*",,,,;\t| ", ", "]), choose_item(rng, ["\n", "\r\n"])
    return line_end.join(map(delimiter.join, rows)) + line_end * int(rng.integers(3))


@pytest.mark.parametrize("count", [250, pytest.param(2500, marks=pytest.mark.slow)])
def test_both_parsers_agree(write_file, monkeypatch, count):
    rng, mixed_count = np.random.default_rng(count), 0
    monkeypatch.setattr(cell_scanner, "CHUNK_BYTES", 40)
    monkeypatch.setattr(numeric_csv, "TYPE_SAMPLE_CELLS", 20)
    monkeypatch.setattr(header, "SAMPLE_ROWS", 10)
    monkeypatch.setattr(header, "SAMPLE_COLUMNS", 4)
    for _ in range(count):
        text = generate_csv(rng)
        path = write_file(text.encode(choose_item(rng, ["utf-8", "utf-8", "utf-8-sig", "utf-16"])))
        options = choose_item(rng, [{}, {}, {"label": "1"}, {"columns": ["2"]}, {"exclude": ["kind"]}])
        with monkeypatch.context() as patch:
            patch.setattr(files, "parse_numeric_csv", lambda *_: None)
            expected = read_outcome(path, **options)
        assert read_outcome(path, **options) == expected, (text, options)
        sheet = numeric_csv.parse_numeric_csv(text.encode(), text, HeaderHints(["0"]))
        mixed_count += sheet is not None and sheet.values is None
    assert mixed_count > count / 8


def test_lists_of_numbers_keep_large_integers_and_missing_values():
    table = read_table({"id": [2**53 + 1, 2**53, 7], "x": [1.234, None, 3], "kind": [1, 2, 0.125]}, label="kind")
    assert table.values.tolist() == [[1.234], [3.0]]
    assert table.identifiers == {"id": ["9007199254740993", "7"]}
    assert table.labels == ["1", "0.125"]
