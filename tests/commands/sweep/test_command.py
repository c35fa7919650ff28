"""The sweep command and its Python call: options, output files and errors."""

import contextlib
import csv
import json

import numpy as np
import pytest

from kpca_audit.commands.sweep.cautions import list_cautions
from kpca_audit.commands.sweep.command import sweep
from kpca_cases.errors import InputError
from kpca_cases.families import lessons
from kpca_cases.kernels import Kernel
from kpca_cases.tables import read_table
from kpca_implementations import stable
from tests.commands.sweep import families
from tests.implementations.stable.ill_conditioned import generate_ill_conditioned_problem

BLOBS = families.draw_blob_polygon(np.random.default_rng(0), 60, count=2, distance=12)


def test_the_command_writes_its_finding_figures_and_scores(cli, tmp_path):
    names = ["<b>$x_$", "=1+1"]
    rows = [f"{names[i % 2]},{x!r},{y!r},{i}" for i, (x, y) in enumerate(BLOBS.tolist())]
    (tmp_path / "blobs.csv").write_text("\n".join(["kind,x,y,z", "a,NA,1,0", *rows]))
    options = ["--label", "kind", "--exclude", "z", "--gamma", "0.1,0.3", "--gamma", "1"]
    result = cli("sweep", "--data", "blobs.csv", *options)
    assert (result.returncode, result.stderr) == (0, "")
    output_directory = tmp_path / "kpca-report"
    record = json.loads((output_directory / "report.json").read_text())
    assert (record["finding"], record["classes"]["separate"], record["structure"]["rank"]) == ("structure", True, 1)
    assert [row["gamma"] for row in record["grid"]] == [0.1, 0.3, 1]
    assert all(message in " ".join(record["headline"]) for message in ("Left out 1 of 61 rows", "standardised"))
    assert "&lt;b&gt;$x_$" in (output_directory / "projections.svg").read_text()

    score_rows = list(csv.DictReader((output_directory / "scores.csv").read_text().splitlines()))
    assert [(row["row"], row["label"]) for row in score_rows[:2]] == [("3", names[0]), ("4", "'=1+1")]
    expected = stable.fit_model(
        lessons.standardise_columns(BLOBS), Kernel("rbf", record["structure"]["suggested_gamma"]), 1
    )
    np.testing.assert_allclose([float(row["component_1"]) for row in score_rows], expected.scores[:, 0], atol=1e-13)


def test_invalid_usage_exits_with_one_message(call_cli):
    result = call_cli("sweep", "--data", "absent.csv")
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)


def test_a_large_table_is_subsampled_by_the_seed():
    first, repeated, other = (sweep(BLOBS, max_rows=20, controls=19, gamma=[1], seed=seed) for seed in (1, 1, 2))
    assert "subsample of 20 of the 60 rows" in " ".join(first.headline)
    assert (first.data, first.attachments) == (repeated.data, repeated.attachments)
    assert first.attachments != other.attachments


def test_standardising_is_invariant_to_offsets_and_extreme_scales():
    points = np.round(BLOBS * 64)
    baseline, extreme = (sweep(data, controls=19, gamma=[0.3]) for data in (points, points * [1e300, 1] + [0, 2**50]))
    np.testing.assert_allclose(baseline.projections[0].scores, extreme.projections[0].scores, atol=1e-12)


def test_cautions_name_their_columns():
    tail = np.random.default_rng(0).lognormal(size=60)
    table = {"id": range(60), "x": BLOBS[:, 0], "flag": np.arange(60) % 2, "one": np.ones(60), "tail": tail}
    report = sweep(table, columns=list(table), controls=19, gamma=0.1)
    assert [line.rpartition(": ")[2] for line in report.headline[2:]] == ["one.", "flag.", "tail.", "id."]


def test_an_identifier_is_not_a_feature_and_is_carried_into_the_scores():
    x, y = families.draw_sample("gaussian", 100).T
    table = {"id": range(501, 601), "x": x, "y": y, "batch": np.arange(100) // 50, "kind": ["a"] * 50 + ["b"] * 50}
    report = sweep(table, exclude=["batch"], label="kind", max_rows=80, controls=19)
    assert not report.classes.separate
    assert "Used 2 columns (x, y); left out the identifier id." in " ".join(report.headline)
    rows = list(csv.DictReader(report.attachments["scores.csv"].splitlines()))
    assert [int(row["id"]) - int(row["row"]) for row in rows] == [500] * 80


def test_an_identifier_named_row_does_not_replace_the_row_number():
    report = sweep({"row": range(501, 561), "x": BLOBS[:, 0]}, controls=19, gamma=1)
    first_row = next(csv.DictReader(report.attachments["scores.csv"].splitlines()))
    assert (first_row["row"], first_row["row (identifier)"]) == ("1", "501")


def test_every_group_is_in_the_scores_and_the_plot():
    x, y = families.draw_sample("five_blobs", 300).T
    report = sweep({"x": x, "y": y, "kind": np.arange(300) % 2}, label="kind", controls=19, gamma=0.5)
    assert report.data["group_sizes"] == [60] * 5
    rows = csv.DictReader(report.attachments["scores.csv"].splitlines())
    assert [int(row["group"]) for row in rows] == report.groups == [1, 2, 3, 4, 5] * 60
    assert "group 5" in next(block.svg for block in report.body if getattr(block, "name", None) == "suggested")


@pytest.mark.parametrize(
    ("options", "expected"),
    [({"gamma": 0.5}, [0.5]), ({"gamma": "1,0.5"}, [0.5, 1]), ({"gammas": np.array([1, 0.5])}, [0.5, 1])],
)
def test_gamma_takes_one_value_or_several(options, expected):
    assert [projection.gamma for projection in sweep(BLOBS[:10], controls=19, **options).projections] == expected


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (np.arange(60) % 4, "not used as evidence"),
        (np.r_[1001:1031, 2001:2031], "like a row number"),
        (np.where(np.arange(60) == 6, -999, BLOBS[:, 1]), "Outliers in row 7"),
    ],
)
def test_caution_matches_the_column_type(column, message):
    assert message in list_cautions(read_table({"x": BLOBS[:, 0], "y": column}))[0]


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (BLOBS[:3], {}, "needs 4 rows"),
        (np.ones((9, 2)), {}, "are the same"),
        (BLOBS * 1e200, {"standardise": False}, "too large or too small"),
        (BLOBS, {"kernel": "linear"}, "no γ to sweep"),
        (BLOBS, {"kernel": "polynomial", "degree": 2.5}, "no Kernel PCA"),
        (BLOBS, {"degree": 2}, "has no degree"),
        (BLOBS, {"gamma": [0]}, "positive and finite"),
        (BLOBS, {"gamma": ["x"]}, "must be a number"),
        (BLOBS, {"gamma": [1e9]}, "K ≈ I at every γ"),
        (BLOBS, {"gamma": 1, "gammas": [1]}, "give only one"),
        ({"n": range(60), "x": BLOBS[:, 0]}, {}, "may be a row number.*--exclude n"),
        (BLOBS, {"controls": 5}, "controls must be"),
        (BLOBS, {"max_rows": 10**6}, "max_rows must be"),
        (BLOBS, {"label": np.arange(59) % 2}, "label has 59 entries"),
        ({"x": [1.5, 2, 3, 4, None], "kind": [*"aaaab"]}, {"label": "kind"}, "one class.*Left out 1 of 5"),
        (BLOBS, {"label": "1"}, "a different class in every row"),
    ],
)
def test_invalid_input_raises_input_error(data, options, message):
    with pytest.raises(InputError, match=message):
        sweep(data, **options)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seeds", [range(4), pytest.param(range(4, 120), marks=pytest.mark.slow)], ids=len)
def test_ill_conditioned_tables_give_a_finding_or_a_clear_error(seeds):
    findings = []
    for seed in seeds:
        problem = generate_ill_conditioned_problem(
            seed, ["rbf", "rbf", "rbf", "laplacian", "polynomial", "sigmoid"], sizes=(4, 25)
        )
        table = {**dict(enumerate(problem.points.T)), "kind": np.arange(problem.size) % 2}
        with contextlib.suppress(InputError):
            options = {"kernel": problem.kernel.name, "standardise": seed % 2 == 0, "controls": 19}
            findings.append(sweep(table, label="kind", **options).finding)
    assert len(findings) > len(seeds) / 2
