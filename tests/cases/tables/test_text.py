"""Delimited text in the variants that users produce."""

import re

import numpy as np
import pytest

from kpca_cases import limits
from kpca_cases.errors import InputError
from kpca_cases.tables import read_table

CLEAN = "kind,x,y\na,1.5,-2\nb,1234.25,0.5\na,3,4\n"
VALUES = [[1.5, -2], [1234.25, 0.5], [3, 4]]
EQUIVALENT_FILES = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned with spaces": CLEAN.replace(",", "   ").replace("\n", " \n"),
    "padded": CLEAN.replace(",", " , "),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "decimal commas between tabs": CLEAN.replace(",", "\t").replace(".", ","),
    "quoted decimal commas": 'kind,x,y\na,"1,5",-2\nb,"1234,25","0,5"\na,3,4\n',
    "thousands": CLEAN.replace("1234.25", '"1,234.25"'),
    "German thousands": "kind;x;y\na;1,5;-2\nb;1.234,25;0,5\na;3;4\n",
    "French thousands": "kind;x;y\na;1,5;−2\nb;1\u202f234,25;0,5\na;3;4\n",
    "accounting format": 'kind,x,y\na,$1.50,(2)\nb,"$1,234.25",50%\na,$3,400%\n',
    "exponents": "kind,x,y\na,15E-1,-2.\nb,+1.23425e+3,.5\na,3,4\n",
    "delimiter declaration": "sep=;\n" + CLEAN.replace(",", ";"),
    "byte-order mark": "\ufeff" + CLEAN,
    "UTF-16": CLEAN.encode("utf-16"),
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "title": "Measurements of 2024\n\n" + CLEAN,
    "padded title": "Measurements,,\nYear:,2024,\n,,\n" + CLEAN,
    "title with commas": "Saved on Monday, 2 May, 2024, by the lab\n" + CLEAN,
    "comments": "# one, two, three\n" + CLEAN.replace("b,", "# checked, 2\nb,"),
    "footer": CLEAN + "Total,1238.75,2.5\n\nSource: the lab\n",
    "concatenated files": CLEAN.replace("b,", "kind,x,y\nb,"),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,\n"),
    "empty columns": "".join(f",{line},\n" for line in CLEAN.split()),
    "all quoted": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
    "special characters": 'kind,note,x,y\na,"p, ""q""\nr",1.5,-2\nb,s;t,1234.25,0.5\na,u\tv,3,4\n',
    "dates": "kind,day,x,y\na,2024-01-02,1.5,-2\nb,03.01.2024,1234.25,0.5\na,1/4/2024,3,4\n",
    "pandas index": ",kind,x,y\n0,a,1.5,-2\n1,b,1234.25,0.5\n2,a,3,4\n",
    "R row names": '"kind" "x" "y"\n"1" "a" 1.5 -2\n"2" "b" 1234.25 0.5\n"3" "a" 3 4\n',
    "savetxt": "# " + CLEAN.replace(",", " "),
}


@pytest.mark.parametrize("variant", EQUIVALENT_FILES)
def test_every_variant_gives_the_same_table(write_file, variant):
    table = read_table(write_file(EQUIVALENT_FILES[variant]), label="kind")
    assert (table.values.tolist(), table.columns, table.labels) == (VALUES, ["x", "y"], ["a", "b", "a"])
    assert table.values.flags.c_contiguous


@pytest.mark.parametrize(("name", "encoding"), [("espèce", "cp1252"), ("año", "cp1252"), ("Größe", "cp1252")])
def test_windows_encodings_keep_names(write_file, name, encoding):
    assert read_table(write_file(CLEAN.replace("kind", name).encode(encoding)), label=name).values.tolist() == VALUES


@pytest.mark.parametrize(
    ("text", "values", "note"),
    [
        ("\ufeff\n1,2\n3,4\n", [[1, 2], [3, 4]], "row 2 was taken as data"),
        ("1,2\n3,4\n", [[1, 2], [3, 4]], "no header: row 1 was taken as data"),
        ("a,1\nb,2\nc,3\n", [[1], [2], [3]], "no header"),
        ("1,5;2,5\n3,5;4,5\n", [[1.5, 2.5], [3.5, 4.5]], "Commas were read as decimal marks"),
        ("1,5 2,5\n3,5 4,5\n", [[1.5, 2.5], [3.5, 4.5]], "Commas were read as decimal marks"),
        ("body mass\n1,5\n2,25\n", [[1.5], [2.25]], "Commas were read as decimal marks in body mass"),
        ("name,x\nSample 1,5\nSample 2,6\n", [[5], [6]], "Ignored as text or dates: name"),
        ('x,y\n"1,234",0.5\n"5,678",1\n', [[1234, 0.5], [5678, 1]], "thousands separators in x"),
        ("x;y\n1.234;0,5\n5.678;1\n", [[1234, 0.5], [5678, 1]], "thousands separators in x"),
        ("x\ty\n1.234\t5\n678\t1\n", [[1.234, 5], [678, 1]], "decimal marks in x"),
        ("0,1,2\n0.5,2.5,1.0\n1.5,3.0,2.0\n", [[0.5, 2.5, 1], [1.5, 3, 2]], "Row 1 was taken as the header"),
        ("0,1\n" + "50,7\n52,9\n" * 5, [[50, 7], [52, 9]] * 5, "Row 1 was taken as the header"),
        ("0,1,kind\n0.5,2.5,a\n1.5,3.0,a\n", [[0.5, 2.5], [1.5, 3]], "Row 1 was taken as the header"),
        ("0,1\n0.5,2.5\n2,3\n", [[0, 1], [0.5, 2.5], [2, 3]], "no header"),
        ("0,1,2\n1,0,7\n2,7,0\n", [[0, 1, 2], [1, 0, 7], [2, 7, 0]], "no header"),
        ("x,true\n5,True\n6,\n7,FALSE\n", [[5, 1], [7, 0]], "True and False were read as 1 and 0 in true"),
        ("True,False\nFalse,False\n", [[1, 0], [0, 0]], "no header"),
        ("[mm],[kg]\n1,2\n3,\n", [[1, 2]], "Left out 1 of 2 rows"),
        ('"1" "2"\n"1" 5 6\n"2" 7 8\n"3" 9 9\n', [[5, 6], [7, 8], [9, 9]], "row index"),
        ("0,1\n2,3\n4,5\n", [[0, 1], [2, 3], [4, 5]], "no header"),
        (",0,1\n0,5,6\n1,7,8\n", [[5, 6], [7, 8]], "row index"),
        ("land,2019,2020\na,1,2\nb,3,4\n", [[1, 2], [3, 4]], "Row 1 was taken as the header"),
        (",2.5,3.5\n1,2,3\n4,5,6\n", [[1, 2, 3], [4, 5, 6]], "Left out 1 of 3 rows"),
        ("x,y\n1,2\nNA,3\n4,\n5,6\n", [[1, 2], [5, 6]], "Left out 2 of 4 rows for missing values: rows 3, 4"),
        ("x,y,z\n1,2,\n3,4,NA\n", [[1, 2], [3, 4]], "Ignored as empty: z"),
        ("x,y\n1,2\n3\n4,5\n", [[1, 2], [4, 5]], "Too few cells in row 3"),
        ('x\n1\n""\n3\n', [[1], [3]], "Skipped empty row 3"),
        ("code,x\n2020_01,1\n2020_02,2\n", [[1], [2]], "Ignored as text or dates: code"),
        ("Report\nx,y\n1,2\n3,4\n", [[1, 2], [3, 4]], "Skipped row 1 above the table: 'Report'"),
    ],
)
def test_each_interpretation_is_noted(write_file, text, values, note):
    table = read_table(write_file(text))
    assert table.values.tolist() == values
    assert note in " ".join(table.notes)


def test_a_clean_table_has_no_notes_and_keeps_consecutive_integers(write_file):
    table = read_table(write_file("t,x\n0,5\n1,6\n2,7\n"))
    assert (table.columns, table.notes, table.name, table.rows.tolist()) == (["t", "x"], [], "table.csv", [2, 3, 4])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y\n1,2\n\n3,oops\n5,6\n", "row 4, column 'y': 'oops' is not a number"),
        ("x,y\noops,1\n3,4\n5,6\n", "row 2, column 'x': 'oops'"),
        ("1.5,oops,2.5\n3,4,5\n6,7,8\n", "row 1, column 2: 'oops'"),
        ("x,y\n1,2\n3,4\n5,oops\n", "row 4, column 'y'"),
        ("x,y\n1,2\n3,1e999\n", "row 3, column 'y': '1e999' is not a finite double"),
        ('x,y\n"1,234",1\n"5,678",2\n', "'1,234' could be 1.234 or 1234"),
        ("x;y\n1.234;1\n5.678;2\n", "'1.234' could be 1.234 or 1234"),
        ("x;y\n1,5;1\n2.5;2\n", "row 3, column 'x': '2.5' does not match"),
        ("x,y\n$1,1\n€2,2\n", "mixes $ and €"),
        ("x,y\n1,2\n3,4,5\n6,7\n", "row 3 has 3 cells, but the header only 2"),
        ('x,y\n1,2\n"3,4\n5,6\n', "row 3 cannot be split"),
        ("x,y\n1,\n,2\n", "every row has a missing value"),
        ("0,1\n0.5,2.5\n1.5,3.0\n", "'0,1', may be a header written by pandas or a point"),
        ("0,1,2\n5,3,8\n4,4,1\n", "'0,1,2', may be a header"),
        ("0,1,2\n5,3,8\n4,4,1\n2,0,7\n", "'0,1,2', may be a header"),
        ("0\n0.7\n0.2\n", "'0', may be a header"),
        ("(1,2,3)\n(4,5,6)\n", "remove the brackets"),
        ("x,y\na,b\n", "no numeric column"),
        ("x,y\n", "no rows of data"),
        (" \n", "empty"),
        (bytes(range(256)), "not a workbook"),
    ],
)
def test_errors_name_their_cause(write_file, text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read_table(write_file(text))


@pytest.mark.parametrize("mark", ".,")
def test_numbers_parse_to_the_nearest_double(write_file, mark):
    rng = np.random.default_rng(0)
    cells = [repr(value) for value in (rng.standard_normal(500) * 10.0 ** rng.integers(-320, 300, 500)).tolist()]
    cells += ["9007199254740993", "2.2250738585072011e-308", "0.1000000000000000055511151231257827"]
    table = read_table(write_file("x;y\n" + "".join(f"{cell.replace('.', mark)};0\n" for cell in cells)))
    assert table.values[:, 0].tolist() == [float(cell) for cell in cells]


def test_the_column_name_0_selects_the_pandas_header(write_file):
    assert read_table(write_file("0,1\n0.5,2.5\n1.5,3.0\n"), columns=["0,1"]).values.tolist() == [[0.5, 2.5], [1.5, 3]]


def test_a_percentage_is_rounded_once(write_file):
    assert 0.7 / 100 != 0.007
    assert read_table(write_file("x,y\n0.7%,1\n")).values[0, 0] == 0.007


def test_columns_by_name_list_or_position(write_file):
    path = write_file('kind,"mass, g",Bill Length,y\n1,2,3,4\n2,5,6,7\n')
    assert read_table(path, columns=["y, bill length", "mass, g"]).values.tolist() == [[4, 3, 2], [7, 6, 5]]
    assert read_table(path, columns=["4,2"]).columns == ["y", "mass, g"]
    assert read_table(path, label="1").labels == ["1", "2"]
    assert "kind" not in read_table(path, label="kind").columns


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": ["z"]}, "no column 'z'; the columns are 'kind', 'x', 'x', 'y'"),
        ({"columns": ["x"]}, "columns 2, 3 are all named 'x'"),
        ({"columns": ["y,y"]}, "selected twice"),
        ({"columns": ["y"], "label": "y"}, "is the label"),
        ({"columns": ["kind"]}, "row 2, column 'kind': 'a' is not a number"),
    ],
)
def test_invalid_column_selections_are_refused(write_file, options, message):
    with pytest.raises(InputError, match=message):
        read_table(write_file("kind,x,x,y\na,1,2,3\n"), **options)


def test_only_selected_columns_and_the_label_drop_rows(write_file):
    table = read_table(write_file("kind,x,y\nNone,1,\n,2,3\n-,4,5\n"), columns=["x"], label="kind")
    assert (table.labels, table.rows.tolist()) == (["None", "-"], [2, 4])


@pytest.mark.parametrize(
    ("limit", "unit"), [("MAX_TABLE_ROWS", "rows"), ("MAX_COLUMNS", "columns"), ("MAX_CELLS", "cells")]
)
def test_tables_past_a_limit_are_refused(write_file, monkeypatch, limit, unit):
    monkeypatch.setattr(limits, limit, 2)
    with pytest.raises(InputError, match=f"limit of 2 {unit}"):
        read_table(write_file("1,2,3\n" * 3))


def test_an_unreadable_path_is_named_once(tmp_path):
    with pytest.raises(InputError, match=r"^cannot read .*absent\.csv: No such file"):
        read_table(tmp_path / "absent.csv")
