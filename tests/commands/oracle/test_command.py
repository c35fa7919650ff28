"""`kpca-audit oracle`, and its Python call."""

import csv
import json
from fractions import Fraction

import numpy as np
import pytest
from mpmath import mp

from kpca_audit import InputError, oracle

THREE_POINTS = [[0], [1], [3]]


def is_within_radius(expected, value, radius):
    return abs(Fraction(value) - expected) <= Fraction(radius)


@pytest.mark.parametrize("digits", [1, 5, 30, 300])
@pytest.mark.parametrize("scale", [1, 2.0**-500, 2.0**300])
def test_printed_intervals_contain_the_exact_values(digits, scale):
    result = oracle(np.array(THREE_POINTS) * scale, kernel="linear", digits=digits)
    (first, second), expected = result.data["eigenvalues"], Fraction(14, 3) * Fraction(scale) ** 2
    assert is_within_radius(expected, **first)
    assert is_within_radius(0, **second)
    assert Fraction(first["radius"]) <= expected / 10**digits


def test_values_are_mpmath_numbers_with_bounds():
    result = oracle(THREE_POINTS, kernel="linear", new_points=[[2]])
    value, radius = result.eigenvalues[0].value, result.eigenvalues[0].radius
    with mp.workdps(100):
        assert abs(value - mp.mpf(14) / 3) <= radius < 1e-30
        assert mp.mpf(2) / 3 in result.new_scores[0, 0]
    assert 2 / 3 not in result.new_scores[0, 0]
    assert np.asarray(result.scores).tolist() == [[-4 / 3, 0], [-1 / 3, 0], [5 / 3, 0]]
    assert result.new_scores[0, 1].radius == mp.inf
    assert [(item.indices, item.basis.shape) for item in result.clusters] == [(range(1), (3, 1)), (range(1, 3), (3, 2))]


def test_new_points_are_matched_by_name():
    data = {"a": [0, 1, 3], "b": [0, 0, 0], "kind": [1, 2, 2]}
    result = oracle(data, label="kind", kernel="linear", components=1, new_points={"b": [9], "kind": [1], "a": [2]})
    assert float(result.new_scores[0, 0]) == 2 / 3
    with pytest.raises(InputError, match="differ in their columns: b, c"):
        oracle(data, label="kind", new_points={"a": [1], "c": [2]})


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({}, "either"),
        ({"matrix": [[1]], "gamma": 1}, "--gamma cannot be used"),
        ({"data": THREE_POINTS, "components": 4}, "between 1 and"),
        ({"data": THREE_POINTS, "digits": 2.5}, "whole number"),
        ({"data": THREE_POINTS, "new_points": [[1, 2]]}, "has 2 columns; expected 1"),
        ({"data": THREE_POINTS, "kernel": "poly", "degree": 0.5, "coef0": -1}, "undefined"),
    ],
)
def test_invalid_input_is_refused(options, reason):
    with pytest.raises(InputError, match=reason):
        oracle(**options)


def test_the_command_saves_scores(cli, tmp_path):
    (tmp_path / "x.csv").write_text("x\n0\n1\n3\n")
    (tmp_path / "z.csv").write_text("x\n2\n")
    process = cli("oracle", "--data", "x.csv", "--new-points", "z.csv", "--kernel", "linear")
    assert (process.returncode, "4.6666666666666666666666666666667" in process.stdout) == (0, True)
    rows = csv.DictReader((tmp_path / "kpca-report/scores.csv").read_text().splitlines())
    assert all(
        is_within_radius(Fraction(n, 3), r["score_1"], r["radius_1"]) for n, r in zip([-4, -1, 5, 2], rows, strict=True)
    )


def test_json_of_a_matrix_writes_nothing(call_cli, tmp_path):
    (tmp_path / "a.csv").write_text("2,1\n1,2\n")
    printed = json.loads(call_cli("oracle", "--matrix", "a.csv", "--json").stdout)["eigenvalues"]
    assert all(is_within_radius(expected, **item) for expected, item in zip([3, 1], printed, strict=True))
    assert [path.name for path in tmp_path.iterdir()] == ["a.csv"]


def test_undecided_exits_with_1(call_cli, tmp_path):
    (tmp_path / "x.csv").write_text("x\n0.5\n1.5\n1.5\n1.5\n1.5\n")  # Kc is exactly 0, but the row means are inexact
    process = call_cli("oracle", "--data", "x.csv", "--kernel", "poly", "--degree", 2, "--coef0", -2, "--json")
    assert (process.returncode, json.loads(process.stdout)["verdict"]) == (1, "undecided")


def test_identifiers_and_excluded_columns_are_not_features(call_cli, tmp_path):
    (tmp_path / "x.csv").write_text("id,x,target\n11,0,5\n12,1,9\n17,3,2\n")
    (tmp_path / "z.csv").write_text("x\n2\n")
    process = call_cli(
        "oracle", "--data", "x.csv", "--new-points", "z.csv", "--kernel", "linear", "--exclude", "target"
    )
    assert "Used 1 column (x); left out the identifier id." in process.stdout
    rows = list(csv.DictReader((tmp_path / "kpca-report/scores.csv").read_text().splitlines()))
    assert [row["id"] for row in rows] == ["11", "12", "17", ""]
    assert [float(row["score_1"]) for row in rows] == [-4 / 3, -1 / 3, 5 / 3, 2 / 3]


@pytest.mark.parametrize(
    ("data", "new_points", "exclude"),
    [
        ({"x": [0, 1, 3], "y": [5, 9, 2]}, {"y": [None, 4], "x": [2, 2]}, ["y"]),
        ({"id": [4, 5, 6], "x": [0, 1, 3]}, {"id": [7, 7], "x": [2, 2]}, None),
        ({"id": [4, 5, 6], "x": [0, 1, 3]}, [[2], [2]], None),
        ({"index": [0, 0, 0], "x": [0, 1, 3]}, {"index": [7, 8], "x": [2, 2]}, None),
        ([[5, 0], [9, 1], [2, 3]], [[7, 2], [8, 2]], ["1"]),
    ],
)
def test_new_points_use_the_training_columns(data, new_points, exclude):
    result = oracle(data, new_points=new_points, exclude=exclude, kernel="linear", components=1)
    assert np.asarray(result.new_scores).tolist() == [[2 / 3]] * 2


def test_asymmetry_from_rounding_is_reported():
    result = oracle(matrix=[[0, 1], [1 + 2.0**-52, 0]])
    assert is_within_radius(1 + Fraction(1, 2**53), **result.data["eigenvalues"][0])
    assert result.data["asymmetry"] == pytest.approx(2.0**-52, abs=0, rel=1e-9)
    assert "symmetric part" in result.headline[1]
    symmetric = oracle(matrix=[[0, 1], [1, 0]])
    assert (symmetric.data["asymmetry"], len(symmetric.headline)) == (0, 1)


def test_subsampling_is_not_advised_for_a_matrix():
    with pytest.raises(InputError, match=r"request fewer components or digits$"):
        oracle(matrix=np.eye(100), digits=10_000)


def test_a_named_array_is_selected_from_a_file(call_cli, tmp_path):
    np.savez(tmp_path / "arrays.npz", K=[[2, 1], [1, 2]], other=np.eye(3))
    process = call_cli("oracle", "--matrix", "arrays.npz:K")
    assert "Certified 2 eigenvalues of arrays.npz:K" in process.stdout
    report = json.loads((tmp_path / "kpca-report/report.json").read_text())
    assert [float(eigenvalue["value"]) for eigenvalue in report["eigenvalues"]] == [3, 1]
