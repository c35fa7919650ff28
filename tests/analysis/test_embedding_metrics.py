import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import pdist
from scipy.stats import spearmanr
from sklearn.manifold import trustworthiness

from kpca_audit.analysis import embedding_metrics
from kpca_cases.families.points import generate_gaussian, generate_integers


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(8, 700), st.sampled_from([2, 5, 40]), st.integers(0, 99))
def test_metrics_equal_sklearn_and_scipy(n, p, seed):
    points = generate_gaussian(n, p, seed)
    coordinates, k = points[:, :2] + 0.3 * generate_gaussian(n, 2, seed + 1), embedding_metrics.limit_neighbour_count(n)
    metrics = embedding_metrics.compute_embedding_quality(points, coordinates)
    assert metrics.trustworthiness == pytest.approx(trustworthiness(points, coordinates, n_neighbors=k), abs=1e-12)
    assert metrics.continuity == pytest.approx(trustworthiness(coordinates, points, n_neighbors=k), abs=1e-12)
    assert metrics.rank_correlation == pytest.approx(spearmanr(pdist(points), pdist(coordinates)).statistic, abs=1e-9)


@pytest.mark.parametrize("padding", [0, 30])
def test_identity_embedding_scores_one_with_ties_and_offset(padding):
    coordinates = generate_integers(200, 2, high=4)
    metrics = embedding_metrics.compute_embedding_quality(
        np.pad(coordinates, ((0, 0), (0, padding))) + 1e9, coordinates
    )
    assert (metrics.trustworthiness, metrics.continuity, metrics.rank_correlation) == pytest.approx((1, 1, 1))


def test_independent_embedding_scores_at_chance_level():
    metrics = embedding_metrics.compute_embedding_quality(
        generate_gaussian(400, 5), generate_gaussian(400, 2, seed=1), ["a", "b"] * 200
    )
    assert (metrics.trustworthiness, metrics.continuity, metrics.same_label) == pytest.approx((0.5, 0.5, 0.5), abs=0.04)
    assert metrics.rank_correlation == pytest.approx(0, abs=0.1)


def test_sampled_rank_correlation_approximates_exact_value(monkeypatch):
    points = generate_gaussian(800, 4)
    exact = embedding_metrics.compute_embedding_quality(points, points[:, :2]).rank_correlation
    monkeypatch.setattr(embedding_metrics, "MAX_PAIRS", 50_000)
    assert 0 < abs(embedding_metrics.compute_embedding_quality(points, points[:, :2]).rank_correlation - exact) < 0.01


def test_spearman_averages_tied_ranks_and_is_none_for_constant_input():
    first, second = generate_integers(300, 2).T
    assert embedding_metrics.compute_spearman_correlation(first, first + second) == pytest.approx(
        spearmanr(first, first + second).statistic
    )
    assert embedding_metrics.compute_embedding_quality(np.eye(9), generate_gaussian(9)).rank_correlation is None


def test_held_out_trustworthiness_ranges_from_zero_to_one():
    points, new_points = np.arange(50.0)[:, None], np.array([[-1.0]])
    assert embedding_metrics.compute_held_out_trustworthiness(new_points, points, new_points, points) == 1
    assert embedding_metrics.compute_held_out_trustworthiness(new_points, points, new_points + 60, points) == 0


def test_procrustes_similarity_is_invariant_only_to_similarity_transforms():
    coordinates = generate_gaussian(100)
    assert embedding_metrics.compute_procrustes_similarity(
        coordinates, 3 * coordinates @ [[0.6, 0.8], [0.8, -0.6]] + 7
    ) == pytest.approx(1)
    assert embedding_metrics.compute_procrustes_similarity(coordinates, coordinates[::-1]) < 0.1
