"""Workbooks, .npy files and in-memory tables."""

import datetime
import io
import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy import sparse

from kpca_cases.errors import InputError
from kpca_cases.tables import read_table

VALUES = [[1.234, 2], [3, 4.5]]


def build_workbook(**sheets):
    workbook, file = openpyxl.Workbook(), io.BytesIO()
    workbook.remove(workbook.active)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    workbook.save(file)
    return file.getvalue()


def build_npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


@pytest.mark.parametrize(
    "source",
    [
        VALUES,
        np.asfortranarray(VALUES),
        np.array(VALUES, dtype=object),
        np.array(VALUES, dtype=np.longdouble),
        np.array([tuple(row) for row in VALUES], dtype=[("x", float), ("y", float)]),
        np.ma.masked_equal([*VALUES, [9, 1]], 9),
        sparse.csr_array(VALUES),
        [*VALUES, [None, None]],
        [["x", "y"], *VALUES],
        {"x": [1.234, 3], "y": ["2", 4.5]},
        pd.DataFrame(VALUES),
        pd.DataFrame([*VALUES, [None, 1]], columns=["x", "x"]).convert_dtypes(),
    ],
    ids=lambda source: type(source).__name__,
)
def test_every_object_type_gives_the_same_values(source):
    table = read_table(source)
    assert (table.values.tolist(), table.name) == (VALUES, "data")
    assert table.values.flags.c_contiguous


def test_the_result_shares_no_memory_with_the_source():
    source = np.array(VALUES)
    assert not np.shares_memory(read_table(source).values, source)


def test_a_frame_ignores_text_and_dates_and_reads_booleans():
    frame = pd.DataFrame({"kind": [1, 2, 2], "x": [1, np.nan, 3], "name": list("abc"), "ok": [True, False, True]})
    table = read_table(frame.assign(day=pd.date_range("2024", periods=3)), label="kind")
    assert (table.values.tolist(), table.labels) == ([[1, 1], [3, 1]], ["1", "2"])
    assert table.notes[1] == "Ignored as text or dates: name, day."


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ([[1, 2], [3]], "differ in length"),
        (np.zeros((2, 2, 2)), r"shape \(2, 2, 2\)"),
        (np.zeros((0, 2)), r"shape \(0, 2\)"),
        (None, "not NoneType"),
        ([[1j, 2]], "complex"),
        ([[1, 2], [3, np.inf]], "row 2, column 2: 'inf'"),
        (pd.DataFrame({"x": [1, "oops", 3]}), "row 2, column 'x': 'oops'"),
        (pd.DataFrame(), "at least one row"),
        (sparse.csr_array((10**5, 10**4)), "limit"),
    ],
)
def test_invalid_objects_are_refused(source, message):
    with pytest.raises(InputError, match=message):
        read_table(source)


@pytest.mark.parametrize("array", [np.array(VALUES), np.asfortranarray(VALUES), np.array(VALUES, dtype=">f8")])
def test_npy_is_read_in_any_memory_layout(write_file, array):
    assert read_table(write_file(build_npy(array), "points.npy")).values.tolist() == VALUES


def test_npy_with_objects_or_a_wrong_shape_is_refused(write_file):
    with pytest.raises(InputError, match="allow_pickle=False"):
        read_table(write_file(build_npy(np.array(VALUES, dtype=object))))
    with pytest.raises(InputError, match="not a valid"):
        read_table(write_file(build_npy(np.array(VALUES)).replace(b"(2, 2), }         ", b"(2, 2000000000), }")))


def test_a_workbook_with_a_cover_sheet_a_title_and_a_margin(write_file):
    day = datetime.date(2024, 1, 2)
    rows = [["Results"], [], [None, "kind", "day", "x", "y"], [None, 1, day, 1.234, 2], [None, 2, day, 3, "4,5"]]
    table = read_table(write_file(build_workbook(About=[["Read me"]], Data=rows), "book.xlsx"), label="kind")
    assert (table.values.tolist(), table.labels, table.rows.tolist()) == (VALUES, ["1", "2"], [4, 5])
    assert table.notes[0] == "Read the sheet 'Data', and not 'About'."


def test_an_oversized_workbook_is_refused_before_allocation(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active["A1"] = workbook.active["XFD1000000"] = 1
    workbook.save(tmp_path / "far.xlsx")
    with pytest.raises(InputError, match="limit"):
        read_table(tmp_path / "far.xlsx")


def test_a_formatted_empty_cell_does_not_count_towards_the_limits(tmp_path):
    workbook = openpyxl.Workbook()
    for row in [["x", "y"], *VALUES]:
        workbook.active.append(row)
    workbook.active["XFD1048576"].number_format = "0.00"
    workbook.save(tmp_path / "book.xlsx")
    assert read_table(tmp_path / "book.xlsx").values.tolist() == VALUES


def test_a_hidden_sheet_is_read_only_by_name(tmp_path):
    workbook = openpyxl.load_workbook(io.BytesIO(build_workbook(Old=[[5], [6]], Data=VALUES)))
    workbook["Old"].sheet_state, workbook.active = "hidden", 1
    workbook.save(path := tmp_path / "book.xlsx")
    assert read_table(path).values.tolist() == VALUES
    assert read_table(f"{path}:Old").values.tolist() == [[5], [6]]
    workbook["Data"].delete_rows(1, 2)
    workbook.save(path)
    with pytest.raises(InputError, match=r"FILE:NAME.*'Old', 'Data'"):
        read_table(path)


def test_import_loads_no_slow_dependency():
    code = "import sys, kpca_cases.tables; print({'scipy', 'pandas', 'charset_normalizer'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
