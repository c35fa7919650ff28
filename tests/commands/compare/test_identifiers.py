import csv
import json

import numpy as np
import pytest
from typer.testing import CliRunner

from kpca_audit.cli.app import build_app
from kpca_audit.commands.compare.command import compare
from kpca_audit.commands.preimages.command import preimages
from kpca_cases.errors import InputError
from kpca_cases.families.points import generate_gaussian

FEATURES = dict(zip("xy", generate_gaussian(60).T, strict=True))
ROW_NUMBERS = np.arange(1, 61)
FAST_OPTIONS = {"methods": "pca", "repeats": 1, "jobs": 1}


def read_embeddings(report):
    return list(csv.DictReader(report.attachments["embeddings.csv"].splitlines()))


@pytest.mark.parametrize("max_rows", [20, 100])
def test_identifiers_match_source_rows_after_dropping_and_subsampling(max_rows):
    features = FEATURES | {"x": np.where(ROW_NUMBERS % 7 == 0, np.nan, FEATURES["x"])}
    report = compare({"Sample ID": 9000 - 3 * ROW_NUMBERS, **features}, max_rows=max_rows, **FAST_OPTIONS)
    assert "Used 2 columns (x, y); left out the identifier Sample ID." in report.headline[1]
    rows = read_embeddings(report)
    assert len(rows) == min(max_rows, 52)
    assert [row.pop("Sample ID") for row in rows] == [str(9000 - 3 * int(row["row"])) for row in rows]
    assert rows == read_embeddings(compare(features, max_rows=max_rows, **FAST_OPTIONS))


def test_identifier_named_row_does_not_shadow_row_number_column():
    first_row = read_embeddings(compare({"row": 100 + ROW_NUMBERS, **FEATURES}, **FAST_OPTIONS))[0]
    assert (first_row["row"], first_row["row (identifier)"]) == ("1", "101")


def test_possible_row_number_raises_until_an_option_decides():
    table = {"trial": ROW_NUMBERS, **FEATURES}
    with pytest.raises(InputError, match="--exclude trial"):
        compare(table, **FAST_OPTIONS)
    assert compare(table, exclude=["trial"], **FAST_OPTIONS).data["columns"] == 2
    assert compare(table, columns=["trial,x,y"], **FAST_OPTIONS).data["columns"] == 3


@pytest.mark.parametrize("arguments", [["compare", "--methods", "pca", "--jobs", "1"], ["preimages"]])
def test_cli_excludes_columns_and_names_used_columns(arguments, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savetxt(
        "t.csv", np.column_stack([ROW_NUMBERS, generate_gaussian(60, 3)]), "%g", ",", header="id,x,y,z", comments=""
    )
    assert CliRunner().invoke(build_app(), [*arguments, "--data", "t.csv", "--exclude", "y"]).exit_code == 0
    headline = json.loads((tmp_path / "kpca-report" / "report.json").read_text())["headline"]
    assert "Used 2 columns (x, z); left out the identifier id." in headline[1]


def test_preimages_exclude_requires_data():
    with pytest.raises(InputError, match="require --data"):
        preimages(exclude=["x"])
