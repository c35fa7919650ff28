"""The findings, p-values and marks of a sweep, on data with a known answer."""

import numpy as np
import pytest

from kpca_audit.analysis.preparation import standardise_values
from kpca_audit.commands.sweep import projections
from kpca_audit.commands.sweep.command import sweep
from kpca_audit.commands.sweep.grid import GammaScale
from kpca_audit.commands.sweep.significance import DEFAULT_CONTROL_COUNT, SIGNIFICANCE_LEVEL, compare_with_controls
from kpca_cases.families import lessons
from kpca_cases.kernels import Kernel
from tests.commands.sweep import families
from tests.commands.sweep.families import draw_sample

BLOBS = families.draw_blob_polygon(np.random.default_rng(0), 60, count=2, distance=12)


def run_control_test(points):
    points, kernel = standardise_values(points), Kernel("rbf")
    scale = GammaScale(points, kernel)
    return compare_with_controls(
        points, kernel, scale.select_testable(scale.build_grid()), DEFAULT_CONTROL_COUNT, seed=0
    )


def find_marked_gammas(report, mark):
    return [projection.gamma for projection in report.projections if any(mark in text for text in projection.marks)]


@pytest.mark.parametrize("name", ["rings", "moons_0.05", "blobs_6", "three_blobs"])
def test_groups_are_significant_against_the_controls(name):
    result = run_control_test(draw_sample(name, 100))
    assert result.p_value <= SIGNIFICANCE_LEVEL
    assert ((result.statistic > result.threshold) == (result.p_values <= SIGNIFICANCE_LEVEL)).all()


@pytest.mark.parametrize("name", ["line", "square", "rotated_box", "anisotropic_gaussian", "rounded_gaussian"])
def test_featureless_data_is_not_significant(name):
    assert run_control_test(draw_sample(name, 100)).p_value > SIGNIFICANCE_LEVEL


def test_repeated_rows_are_not_significant_unless_few_are_distinct():
    assert run_control_test(np.repeat(draw_sample("square", 30), 8, axis=0)).p_value > SIGNIFICANCE_LEVEL
    assert run_control_test(np.repeat(lessons.generate_triangle(), 20, axis=0)).p_value <= SIGNIFICANCE_LEVEL


def test_a_connected_curve_with_a_small_p_value_is_inconclusive():
    report = sweep(draw_sample("sine_curve", 100))
    assert (report.finding, report.structure, report.groups) == ("inconclusive", None, None)
    assert report.p_value <= SIGNIFICANCE_LEVEL
    assert "group" not in report.attachments["scores.csv"]


def test_wine_is_at_least_inconclusive():
    assert sweep(lessons.load_wine()).finding in ("inconclusive", "structure")


def test_groups_in_too_few_rows_are_inconclusive_and_the_headline_gives_the_reason():
    report = sweep(families.draw_blobs(np.random.default_rng(0), 38, distance=12))
    assert report.finding == "inconclusive"
    assert "needs 40 distinct rows" in " ".join(report.headline)


def test_unequal_column_scales_do_not_change_the_groups():
    standardised_report, raw_report = (
        sweep(BLOBS * [1, 1000], standardise=standardise, controls=19) for standardise in (True, False)
    )
    assert standardised_report.groups == raw_report.groups == [1, 2] * 30


def test_the_suggested_component_divides_the_rings():
    points, outer = draw_sample("rings", 150), np.arange(150) % 2 == 1
    report = sweep(points)
    assert (report.finding, report.p_value) == ("structure", run_control_test(points).p_value)
    low, high = report.structure.window
    assert max(find_marked_gammas(report, projections.LINEAR)) < low <= report.structure.suggested_gamma <= high
    assert report.structure.linear_share < 0.1 < 0.8 < report.structure.share
    (suggested,) = (
        projection for projection in report.projections if projection.gamma == report.structure.suggested_gamma
    )
    scores = suggested.scores[:, report.structure.rank - 1]
    assert np.count_nonzero(np.diff(outer[np.argsort(scores)])) == 1


def test_eight_even_points_give_none_and_the_grid_reaches_both_limits():
    report = sweep(lessons.generate_line(), standardise=False)
    assert (report.finding, report.structure) == ("none", None)
    first, last = report.projections[0], report.projections[-1]
    assert (first.marks, last.marks) == ([projections.LINEAR], [projections.IDENTITY])
    assert first.eigenvalues[0] == pytest.approx(2 * first.gamma * 42, rel=0.01)
    assert last.eigenvalues == pytest.approx(1)
    assert report.projections[4].gamma == report.data["median_gamma"] == 1 / (2 * 9)


def test_horseshoe_marks_change_at_the_critical_gamma():
    """The first component stops being monotone at γ = 0.094."""
    report = sweep(lessons.generate_line(), standardise=False, gamma=[0.01, 0.05, 0.09, 0.1, 0.5, 2])
    assert find_marked_gammas(report, projections.HORSESHOE) == [0.01, 0.05, 0.09]
    assert find_marked_gammas(report, projections.FOLDED) == [0.1, 0.5, 2]


def test_the_radial_component_has_its_published_ranks():
    ranks = {0.001: 4, 0.01: 4, 0.05: 4, 0.1: 4, 0.2: 4, 0.5: 4, 1: 3, 1.5: 3, 1.6: 1, 2: 1, 5: 1, 10: 1, 50: 1}
    table = dict(zip("xy", lessons.generate_rings(0.3, 1).T, strict=True), ring=["inner"] * 4 + ["outer"] * 4)
    report = sweep(table, label="ring", standardise=False, gamma=list(ranks))
    assert report.classes.ranks == list(ranks.values())
    assert report.classes.shares == pytest.approx([1] * len(ranks))
    assert (report.classes.separate, report.classes.suggested_gamma, report.classes.rank) == (True, 5, 1)
    assert 0.5 in find_marked_gammas(report, "components 1–2")
    assert not find_marked_gammas(report, "horseshoe")


def test_random_labels_do_not_separate_real_groups():
    x, y = BLOBS.T
    report = sweep(
        {"x": x, "y": y, "random_label": np.random.default_rng(1).integers(2, size=60)}, label="random_label"
    )
    assert (report.finding, report.classes.separate) == ("structure", False)
    assert not find_marked_gammas(report, "horseshoe")


def test_duplicate_rows_count_once_in_the_label_test():
    rng = np.random.default_rng(0)
    table = np.repeat(np.column_stack([rng.standard_normal((30, 3)), rng.integers(2, size=30)]), 4, axis=0)
    assert not sweep(table, label="4", controls=19).classes.separate
    table[:, 0] += 5 * table[:, 3]
    assert sweep(table, label="4", controls=19).classes.separate


@pytest.mark.parametrize("kernel", ["sigmoid", pytest.param("polynomial", marks=pytest.mark.thorough), "laplacian"])
def test_other_kernels_find_blobs_and_only_sigmoid_is_indefinite(kernel):
    report = sweep(BLOBS, kernel=kernel, controls=19)
    assert report.finding == "structure"
    assert bool(find_marked_gammas(report, projections.INDEFINITE)) == (kernel == "sigmoid")
