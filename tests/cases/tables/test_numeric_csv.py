"""The parser for plain numbers gives the same result as the general parser."""

from decimal import Context, Decimal

import numpy as np
import pytest

from kpca_cases.tables import cell_scanner, files, numeric_csv
from kpca_cases.tables.sheet import HeaderHints
from tests.cases.tables.outcomes import read_outcome

DEFECTS = ["", " ", "\n", ",", "1-2", "01", "1e999", "true", "null", '"3"', "[1]", "1.234", "1,5", "NA", "1 2", "\r"]


def generate_csv(rng):
    row_count, column_count = rng.integers(1, 14), rng.integers(1, 5)
    values = (rng.standard_normal((row_count, column_count)) * 10.0 ** rng.integers(4)).round(rng.integers(5))
    rows = [[rng.choice([repr(value), f"{value:g}"]) for value in row] for row in values.tolist()]
    headers = [
        [],
        [*"wxyz"],
        [*"0123"],
        ["", *"012"],
        ["id", "a b", '"é"', "x1"],
        ["# x", *"y9z"],
        ["2001", "2002"] * 2,
    ]
    if header := headers[rng.integers(len(headers))][:column_count]:
        rows.insert(0, header)
    if rng.random() < 0.3:
        rows[rng.integers(len(rows))][rng.integers(column_count)] = rng.choice(DEFECTS)
    delimiter, line_end = rng.choice([*",,,;\t| ", ", "]), rng.choice(["\n", "\r\n"])
    return line_end.join(map(delimiter.join, rows)) + line_end * int(rng.integers(3))


@pytest.mark.parametrize("count", [500, pytest.param(30_000, marks=pytest.mark.slow)])
def test_both_parsers_agree(write_file, monkeypatch, count):
    rng, parsed_count = np.random.default_rng(count), 0
    monkeypatch.setattr(cell_scanner, "CHUNK_BYTES", 20)
    for _ in range(count):
        text, label = generate_csv(rng), rng.choice([None, None, "1"])
        path = write_file(text)
        with monkeypatch.context() as patch:
            patch.setattr(files, "parse_numeric_csv", lambda *_: None)
            expected = read_outcome(path, label=label)
        assert read_outcome(path, label=label) == expected, repr(text)
        parsed_count += numeric_csv.parse_numeric_csv(text.encode(), text, HeaderHints(["0"])) is not None
    assert parsed_count > count / 3


def test_numbers_near_a_rounding_boundary_parse_to_the_nearest_double():
    rng, context = np.random.default_rng(0), Context(prec=1200)
    cells = ["9007199254740993", "18446744073709553665", "-9223372036854776833", "2.4703282292062328e-324", "1e-400"]
    for value in (rng.standard_normal(500) * 10.0 ** rng.integers(-320, 300, 500)).tolist():
        midpoint = context.divide(context.add(Decimal(value), Decimal(np.nextafter(value, np.inf))), 2)
        cells += [repr(value), str(midpoint), *(f"{midpoint:.{digits}e}" for digits in (16, 18, 19, 30))]
    text = "\n".join(["x", *cells])
    sheet = numeric_csv.parse_numeric_csv(text.encode(), text, HeaderHints())
    assert sheet.values[:, 0].tolist() == [float(cell) for cell in cells]
