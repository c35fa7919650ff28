import csv
import json

import numpy as np
import pytest
from typer.testing import CliRunner

from kpca_audit.analysis.embedding_metrics import EmbeddingQuality
from kpca_audit.analysis.sampling import load_sample
from kpca_audit.cli.app import build_app
from kpca_audit.commands.compare import scheduler
from kpca_audit.commands.compare.command import compare
from kpca_audit.commands.compare.recommendation import build_headline, build_recommendation
from kpca_audit.commands.compare.results import MethodResult, ScoredEmbedding, TransformQuality
from kpca_cases.errors import InputError
from kpca_cases.families.points import generate_blobs, generate_gaussian
from kpca_implementations import embeddings

POINTS = generate_blobs(45, 4, spread=1)
FAST_OPTIONS = {"methods": "pca,kpca", "repeats": 1, "jobs": 1}


@pytest.fixture(autouse=True)
def disable_umap(monkeypatch):
    monkeypatch.setattr(embeddings, "is_umap_installed", lambda: False)


def mask_timings(report):
    records = [record | {"seconds": None} for record in report.data["methods"]]
    return records, report.data["checks"], report.attachments


def test_default_data_is_swiss_roll_with_known_scores():
    linear, mds = compare(methods=["pca", "mds"], repeats=1, jobs=1).results
    for result in (linear, mds):
        assert result.data.explained_variance == pytest.approx(0.728249849718)
        assert result.control.explained_variance == pytest.approx(0.728249849718)
        assert result.data.quality.trustworthiness == pytest.approx(0.881, abs=5e-4)
        assert result.order_stability == pytest.approx(1)
    assert linear.placement.drift < 1e-12
    assert (mds.places_new_points, mds.placement) == (False, None)


@pytest.mark.thorough
def test_results_are_independent_of_job_count():
    report, parallel_report = (compare(POINTS, perplexity="5,10", repeats=1, jobs=jobs) for jobs in (1, 2))
    assert mask_timings(report) == mask_timings(parallel_report)


def test_sweep_of_all_methods_passes_its_checks_and_is_plotted(tmp_path):
    report = compare(POINTS, perplexity="5,10", repeats=1, jobs=1)
    assert [result.method for result in report.results] == ["pca", "mds", "kpca", "tsne", "tsne", "umap"]
    assert [check.verdict for check in report.checks] == ["pass"] * 10
    assert all(result.control and result.order_stability and not result.problems for result in report.results[:-1])
    report.write(tmp_path)
    assert {path.name for path in tmp_path.glob("*.svg")} == {"embeddings-1.svg", "sweep-tsne.svg"}
    assert "| UMAP | not installed; pip install" in (tmp_path / "report.md").read_text()
    assert report.body[-1].items == report.recommendation


def test_subsampling_preserves_labels_and_is_reported():
    x, y = generate_gaussian(500).T
    report = compare(
        {"x": x, "y": y, "side": np.where(x > 0, "right", "left")}, label="side", max_rows=40, **FAST_OPTIONS
    )
    assert "a random sample of 40 of its 500 rows (seed 0)" in report.headline[1]
    rows = list(csv.DictReader(report.attachments["embeddings.csv"].splitlines()))
    assert len(rows) == 40
    assert all((row["side"] == "right") == (x[int(row["row"]) - 1] > 0) for row in rows)


def test_numeric_label_with_decimal_commas_is_continuous(tmp_path):
    lines = [f"{i}.5;{x};{y}".replace(".", ",") for i, (x, y) in enumerate(generate_gaussian(20))]
    (tmp_path / "t.csv").write_text("\n".join(["size;x;y", *lines]))
    sample = load_sample(
        tmp_path / "t.csv", columns=None, exclude=None, label="size", standardise=True, max_rows=100, seed=0
    )
    assert (sample.class_labels, sample.continuous_labels.tolist()) == (None, [i + 0.5 for i in range(20)])


def test_standardised_embedding_is_invariant_to_offset_and_scale():
    rescaled_points = (POINTS + 1e4) * [1e200, 1e-200, 1, 1]
    expected, actual = (compare(points, **FAST_OPTIONS).results[1] for points in (POINTS, rescaled_points))
    assert actual.data.coordinates == pytest.approx(expected.data.coordinates, abs=1e-9)


def test_unstandardised_offset_passes_checks():
    report = compare(POINTS + 1.7e9, standardise=False, **FAST_OPTIONS | {"methods": "pca,mds"})
    assert [check.verdict for check in report.checks] == ["pass", "pass"]


def test_method_failure_does_not_affect_other_methods():
    linear, kernel = compare(POINTS, kernel="polynomial", degree=1.5, coef0=0, **FAST_OPTIONS).results
    assert (linear.problems, kernel.data) == ([], None)
    assert "not finite" in kernel.problems[0]


def test_failed_check_is_named_in_headline(monkeypatch):
    monkeypatch.setattr(embeddings.PCA, "fit_transform", lambda model, x: 1.001 * model.fit(x).transform(x))
    assert "PCA, equals the oracle's linear Kernel PCA (fail)" in compare(POINTS, **FAST_OPTIONS).headline[-1]


def test_row_order_dependence_lowers_order_stability(monkeypatch):
    monkeypatch.setattr(
        embeddings.PCA, "fit_transform", lambda model, x: generate_gaussian(len(model.fit(x).transform(x)))
    )
    assert compare(POINTS, **FAST_OPTIONS).results[0].order_stability < 0.3


def test_keyboard_interrupt_preserves_completed_fits(monkeypatch, tmp_path):
    def interrupt_after_first_batch(batches, *_):
        yield next(batches)
        list(batches)
        raise KeyboardInterrupt

    monkeypatch.setattr(scheduler, "track_progress", interrupt_after_first_batch)
    report = compare(POINTS, **FAST_OPTIONS)
    report.write(tmp_path)
    assert report.exit_status == 130
    assert [result.data is not None for result in report.results] == [True, False]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"data": generate_gaussian(7)}, "at least 8"),
        ({"data": np.column_stack([generate_gaussian(20, 1), np.ones(20)])}, "1 non-constant column"),
        ({"data": 1e30 * POINTS, "standardise": False}, "rescale"),
        ({"data": None, "label": "kind"}, "require --data"),
        ({"data": None, "exclude": ["x"]}, "require --data"),
        ({"exclude": ["missing"]}, "missing"),
        ({"methods": "isomap"}, "unknown method"),
        ({"perplexity": 45}, "between 2 and 44"),
        ({"perplexity": "nan"}, "between 2 and 44"),
        ({"perplexity": "low"}, "must be numbers"),
        ({"perplexity": range(2, 20)}, "limit is 12"),
        ({"perplexity": 5, "methods": "pca"}, "requires tsne in --methods"),
        ({"neighbours": 2.5}, "integers, not 2.5"),
        ({"gamma": np.inf}, "finite"),
        ({"control": "none"}, "unknown control"),
        ({"max_rows": 10**6}, "max_rows"),
        ({"repeats": 0}, "repeats"),
        ({"seed": -1}, "seed"),
        ({"jobs": 0}, "jobs"),
    ],
)
def test_invalid_argument_raises_input_error(options, message):
    with pytest.raises(InputError, match=message):
        compare(**{"data": POINTS} | options)


def test_cli_escapes_labels_in_svg_and_csv(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    labels = ["<script>x</script>", "=1+1", "$\\bad{$"]
    with (tmp_path / "t.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["kind", *"abcd"], *([labels[i % 3], *row] for i, row in enumerate(POINTS))])
    arguments = ["compare", "--data", "t.csv", "--label", "kind", "--methods", "pca", "--jobs", "1"]
    assert CliRunner().invoke(build_app(), arguments).exit_code == 0
    output_directory = tmp_path / "kpca-report"
    assert (
        json.loads((output_directory / "report.json").read_text())["methods"][0]["data"]["quality"]["same_label"] > 0.6
    )
    assert "&lt;script&gt;x&lt;/script&gt;" in (output_directory / "embeddings-1.svg").read_text()
    assert ",'=1+1," in (output_directory / "embeddings.csv").read_text()


def build_result(method, trustworthiness, held_out_score=None):
    return MethodResult(
        method=method,
        title=method,
        setting=None,
        places_new_points=held_out_score is not None,
        uses_seed=method in ("tsne", "umap"),
        data=ScoredEmbedding(POINTS, EmbeddingQuality(trustworthiness, 1, 0.5), 0.95, None),
        placement=held_out_score and TransformQuality(held_out_score, 0),
    )


@pytest.mark.parametrize(
    ("linear", "kernel", "expected"),
    [
        (0.98, 0.99, ["pca is sufficient", "new points: pca"]),
        (0.80, 0.98, ["baseline: pca.", "new points: kpca", "visualisation: kpca"]),
        (0.80, 0.85, ["baseline: pca.", "new points: umap", "visualisation: tsne"]),
    ],
)
def test_recommendation_selects_simplest_method_within_margin(linear, kernel, expected):
    rows = [("pca", linear, linear), ("kpca", kernel, kernel), ("tsne", 0.99), ("umap", 0.99, 0.99)]
    recommendation = build_recommendation([build_result(*row) for row in rows])
    assert all(part in line for part, line in zip(expected, recommendation, strict=True))
    assert ("not meaningful" in recommendation[-1]) == ("tsne" in expected[-1])


def test_no_method_is_recommended_below_min_trustworthiness():
    results = [build_result("pca", 0.69, 0.6), build_result("tsne", 0.7)]
    assert build_headline(results) == "No method reaches trustworthiness 0.8."
    assert [line[:9] for line in build_recommendation(results)] == ["No method"]
