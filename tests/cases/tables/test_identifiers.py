"""Identifiers, possible row numbers and `exclude`."""

import numpy as np
import pytest

from kpca_cases.errors import InputError
from kpca_cases.tables import read_table

NOISE = np.random.default_rng(0).standard_normal(40)


@pytest.mark.parametrize("name", ["id", "Sample ID", "index", "PassengerId", "id_user", "Row No.", "sample_number"])
def test_an_identifier_is_left_out_and_kept_as_text(name):
    table = read_table({name: ["007", "12", "9007199254740993"], "x": [1.5, None, 2.5]})
    assert (table.columns, table.identifiers) == (["x"], {name: ["007", "9007199254740993"]})
    assert table.describe_columns() == f"Used 1 column (x); left out the identifier {name}."


@pytest.mark.parametrize(
    ("name", "values"), [("acid", [3, 9, 4]), ("price index", [100, 104, 103]), ("index", [1.5, 1.33, 2.4])]
)
def test_a_measurement_is_not_an_identifier(name, values):
    table = read_table({name: values, "x": [1.5, 2, 2.5]})
    table.require_no_row_numbers()
    assert (table.columns, table.identifiers) == ([name, "x"], {})


def test_options_override_the_identifier_rule():
    source = {"id": [1, 2], "x": [1.5, 2.5]}
    assert read_table(source, columns=["id,x"]).identifiers == read_table(source, label="id").identifiers == {}
    assert read_table(source, columns=["x"]).identifiers == {"id": ["1", "2"]}


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("t", np.arange(40)),
        ("t", np.argsort(NOISE) + 1),
        ("t", np.cumsum(np.arange(40) % 3 + 1)),
        ("patient", np.argsort(NOISE) ** 3),
        ("subject_id", np.arange(40) // 2),
    ],
)
def test_a_possible_row_number_needs_an_option(name, values):
    source = {name: values, "x": NOISE}
    with pytest.raises(InputError, match=f"--exclude {name}, .* --columns"):
        read_table(source).require_no_row_numbers()
    read_table(source, exclude=[name]).require_no_row_numbers()
    read_table(source, columns=[name, "x"]).require_no_row_numbers()


def test_measured_integers_are_not_row_numbers():
    table = read_table({"count": np.rint(NOISE * 5), "income": np.sort(np.rint(NOISE * 1e6))})
    assert table.possible_row_numbers == []


def test_exclude_takes_the_forms_of_columns():
    source = {"a": [1, None], "Body Mass": [3, 4], "c": [5, 6], "d": [7, 8]}
    assert read_table(source, exclude=["1, body mass"]).values.tolist() == [[5, 7], [6, 8]]
    assert read_table(source, columns="c,d", exclude="d").columns == ["c"]
    with pytest.raises(InputError, match="no column 'z'"):
        read_table(source, exclude=["z"])
    with pytest.raises(InputError, match="Excluded: a, Body Mass, c, d"):
        read_table(source, exclude=["1,2,3,4"])


def test_many_columns_are_abbreviated():
    assert read_table(np.ones((2, 30))).describe_columns().endswith("column 8 and 22 more).")
