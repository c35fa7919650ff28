"""JSON, gzip, .npz, .mat and Parquet files, and `FILE:NAME`."""

import bz2
import gzip
import io
import json
import re
import sys

import numpy as np
import pandas as pd
import pytest
import scipy.io
from scipy import sparse

from kpca_cases import limits
from kpca_cases.errors import InputError
from kpca_cases.tables import read_matrix, read_table, resolve_source_path

MATRIX = np.array([[0, 1, 2], [1, 0, 1.234], [2, 1.234, 5]])
FRAME = pd.DataFrame(MATRIX, columns=[*"abc"])


def serialize(write, *args, **kwargs):
    file = io.BytesIO()
    write(file, *args, **kwargs)
    return file.getvalue()


FILES = {
    "json rows": json.dumps(MATRIX.tolist(), indent=2),
    "json member": json.dumps({"title": "K", "K": MATRIX.tolist()}),
    "json columns": json.dumps(FRAME.to_dict("list")),
    **{f"json {orient}": FRAME.to_json(orient=orient) for orient in ["columns", "records", "split", "table"]},
    "json default names": pd.DataFrame(MATRIX).to_json(),
    "csv.gz": gzip.compress(FRAME.to_csv().encode()),
    "json.gz": gzip.compress(FRAME.to_json().encode()),
    "mtx.gz": gzip.compress(serialize(scipy.io.mmwrite, sparse.coo_array(MATRIX))),
    "npz": serialize(np.savez, MATRIX),
    "compressed npz": serialize(np.savez_compressed, K=MATRIX),
    **{
        f"{layout} npz": serialize(sparse.save_npz, sparse.coo_array(MATRIX).asformat(layout))
        for layout in ["csr", "csc", "coo", "dia", "bsr"]
    },
    "mat": serialize(scipy.io.savemat, {"K": MATRIX}),
    "sparse mat": serialize(scipy.io.savemat, {"K": sparse.csc_array(MATRIX)}, do_compression=True),
}


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_values(write_file, name):
    path = write_file(FILES[name])
    assert read_table(path).values.tolist() == read_matrix(path).tolist() == MATRIX.tolist()


@pytest.mark.parametrize("name", FILES)
def test_a_truncated_file_is_refused(write_file, name):
    for length in [len(FILES[name]) * 3 // 4, len(FILES[name]) - 1]:
        with pytest.raises(InputError, match="not a valid"):
            read_table(write_file(FILES[name][:length]))


@pytest.mark.parametrize(
    "content",
    [
        serialize(np.savez, K=MATRIX, y=[1, 2, 3]),
        serialize(scipy.io.savemat, {"K": MATRIX, "y": [1, 2, 3]}),
        json.dumps({"K": MATRIX.tolist(), "y": [1, 2, 3]}),
    ],
    ids=["npz", "mat", "json"],
)
def test_a_name_selects_among_several_arrays(write_file, content):
    path = write_file(content)
    assert read_matrix(f"{path}:K").tolist() == MATRIX.tolist()
    for source in [path, f"{path}:absent"]:
        with pytest.raises(InputError, match=r"FILE:NAME.*'K', 'y'"):
            read_matrix(source)


def test_an_existing_file_name_with_a_colon_takes_precedence(write_file):
    path = write_file(serialize(np.savez, K=MATRIX), "a.npz")
    assert resolve_source_path(f"{path}:K") == path
    other_path = write_file("5\n", "a.npz:K")
    assert resolve_source_path(other_path) == other_path
    assert read_matrix(other_path).tolist() == [[5]]
    with pytest.raises(InputError, match="no named arrays; remove ':x'"):
        read_matrix(f"{other_path}:x")


def test_json_null_and_absent_keys_are_missing_values(write_file):
    assert read_table(write_file("[[0, 1], [null, 2], [0.5, NaN], [3, 4]]")).values.tolist() == [[0, 1], [3, 4]]
    assert read_table(write_file('[{"x": 1, "y": 2}, {"x": 3}, {"y": 6, "x": 5}]')).values.tolist() == [[1, 2], [5, 6]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("[[1 2]\n [3 4]]", "not a valid JSON"),
        ("[1,2,3]\n[4,5,6]\n", "not a valid JSON"),
        ("// comment\n[[1, 2],\n[3, 4]]", "not a valid JSON"),
        ("[[1, 2], [3]]", "differ in length"),
        ('{"x": [1], "x": [2]}', "'x' is repeated"),
        (FRAME.to_json(orient="index"), "rows or columns"),
        (serialize(np.savez, np.array([None])), "allow_pickle=False"),
        (serialize(np.savez, format="csr", shape=[1, 1], data=[1.0], indices=[9], indptr=[0, 1]), "sparse matrix"),
        (serialize(sparse.save_npz, sparse.eye_array(12_000)), "12,000 × 12,000"),
        (serialize(scipy.io.savemat, {"Problem": {"A": MATRIX}}), "'Problem' has class struct"),
        (b"MATLAB 7.3 MAT-file, Platform", "-v7"),
        (bz2.compress(b"1,2\n"), "bzip2"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "binary",
)
def test_errors_name_their_cause(write_file, content, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read_table(write_file(content))


@pytest.mark.parametrize(
    "content", [gzip.compress(b"1,2\n" * 9000), serialize(np.savez_compressed, np.ones(9000))], ids=["gzip", "npz"]
)
def test_the_file_limit_applies_after_decompression(write_file, monkeypatch, content):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 10_000)
    with pytest.raises(InputError, match="decompressed size"):
        read_table(write_file(content))


def test_parquet_without_pyarrow_names_the_extra(write_file, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(InputError, match=re.escape("kpca-audit[parquet]")):
        read_table(write_file(b"PAR1\x15"))


@pytest.mark.extras
def test_parquet(write_file, monkeypatch):
    frame = FRAME.assign(id=[2**60 + 1, 2**60 + 2, 7], kind=pd.Categorical(["u", None, "v"]), ok=[True, True, False])
    path = write_file(frame.set_axis([9, 4, 5]).to_parquet())
    table = read_table(path, label="kind")
    assert (table.values.tolist(), table.labels) == ([[0, 1, 2, 1], [2, 1.234, 5, 0]], ["u", "v"])
    assert table.identifiers == {"id": [str(2**60 + 1), "7"]}
    assert read_matrix(write_file(FRAME.set_axis([*"abc"]).to_parquet(), "matrix")).tolist() == MATRIX.tolist()
    monkeypatch.setattr(limits, "MAX_CELLS", 5)
    with pytest.raises(InputError, match="limit of 5 cells"):
        read_table(path)
