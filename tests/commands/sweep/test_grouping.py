"""The rule that decides `structure`, on data with a known number of groups."""

import numpy as np
import pytest

from kpca_audit.commands.sweep.grouping import MAX_TESTED_ROWS, MIN_TESTED_ROWS, find_groups
from tests.commands.sweep import families
from tests.commands.sweep.calibration import count_groups
from tests.commands.sweep.families import draw_sample


def count_misassigned_rows(groups, expected_groups):
    return sum(np.sum(groups == group) - np.bincount(expected_groups[groups == group]).max() for group in set(groups))


@pytest.mark.parametrize("row_count", [100, pytest.param(300, marks=pytest.mark.thorough)])
def test_connected_shapes_are_rarely_split(row_count):
    split_names = [name for name in families.NULLS if find_groups(draw_sample(name, row_count), 0).any()]
    assert len(split_names) <= 0.05 * len(families.NULLS), split_names


@pytest.mark.parametrize("name", [*families.TARGET_ALTERNATIVES, "three_blobs", "five_blobs"])
def test_all_groups_are_found(name):
    assert np.median(count_groups(name, 300, sample_count=3, first_seed=0)) == families.GROUP_COUNTS[name]


@pytest.mark.parametrize(("name", "group_count"), [("rings", 2), ("close_rings", 2), ("five_blobs", 5)])
def test_rows_are_assigned_to_their_groups(name, group_count):
    groups = find_groups(draw_sample(name, 300), 0)
    assert count_misassigned_rows(groups, np.arange(300) % group_count) <= 1


def test_groups_are_numbered_by_decreasing_size():
    points = families.draw_blobs(np.random.default_rng(0), 100, distance=20, share=0.2)
    assert find_groups(points, 0).tolist() == [1] * 20 + [0] * 80


def test_too_few_distinct_rows_are_never_split():
    points = families.draw_blobs(np.random.default_rng(0), MIN_TESTED_ROWS, distance=100)
    assert find_groups(points, 0).any()
    assert not find_groups(np.repeat(points[1:], 10, axis=0), 0).any()


def test_rows_beyond_the_tested_sample_are_assigned():
    row_count = 2 * MAX_TESTED_ROWS
    points = families.draw_blobs(np.random.default_rng(0), row_count, distance=20)
    assert find_groups(points, 0).tolist() == [0] * MAX_TESTED_ROWS + [1] * MAX_TESTED_ROWS


def test_outliers_and_duplicates_join_the_nearest_group():
    points = families.draw_blobs(np.random.default_rng(0), 100, distance=20, share=0.4)
    groups = find_groups(np.vstack([[1e300, 0], [-999, 0], points[0], points]), 0)
    assert groups.tolist() == [1, 0, 1] + [1] * 40 + [0] * 60


@pytest.mark.parametrize("levels", [[0, 1], [1, 10, 100], [0, 0.5, 0, 1, 1], [0.3, 0.1 + 0.2, 5]], ids=str)
def test_discrete_columns_neither_create_nor_hide_groups(levels):
    codes = np.random.default_rng(0).choice(levels, (300, 1))
    assert not find_groups(codes, 0).any()
    assert not find_groups(np.hstack([draw_sample("gaussian", 300), codes, codes]), 0).any()
    assert find_groups(np.hstack([draw_sample("blobs_6", 300), codes]), 0).max() == 1


@pytest.mark.parametrize("name", ["saturated", "sparse", "censored"])
def test_point_masses_are_not_groups(name):
    assert count_groups(name, 300, sample_count=3, first_seed=0).tolist() == [1, 1, 1]


@pytest.mark.parametrize("row_count", [100, 300])
@pytest.mark.parametrize("name", ["hairpin", "sigmoid"])
def test_two_dense_parts_with_a_bridge_are_not_split(name, row_count):
    assert count_groups(name, row_count, sample_count=5, first_seed=0).tolist() == [1] * 5


def test_a_curve_among_irrelevant_columns_is_not_split():
    assert count_groups("arc_in_noise", 300, sample_count=8, first_seed=0).tolist() == [1] * 8


def test_groups_do_not_depend_on_column_offsets_or_scales():
    points = np.round(64 * draw_sample("rings", 300))
    assert find_groups(points * [1e300, 1] + [0, 2**50], 0).tolist() == find_groups(points, 0).tolist()


@pytest.mark.slow
@pytest.mark.parametrize("row_count", [100, 300, 1000])
@pytest.mark.parametrize("name", families.NULLS)
def test_false_positive_rate_is_not_significantly_above_5_percent(name, row_count):
    """A true rate of 5% gives more than 9 of 100 with probability below 3%."""
    assert np.sum(count_groups(name, row_count, sample_count=100) > 1) <= 9


@pytest.mark.slow
@pytest.mark.parametrize("name", families.TARGET_ALTERNATIVES)
def test_power_is_at_least_90_percent(name):
    assert np.mean(count_groups(name, 300, sample_count=100) > 1) >= 0.9
