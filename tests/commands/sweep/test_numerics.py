"""The optimised numerical routines against direct implementations."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from kpca_audit.analysis.controls import ControlSampler
from kpca_audit.commands.sweep.approximate_eigensolver import MIN_EIGENVALUE_RATIO, compute_approximate_eigenpairs
from kpca_audit.commands.sweep.neighbour_graph import (
    build_mutual_graph,
    compute_squared_distances,
    count_cut_edges,
    find_nearest_neighbours,
)
from kpca_audit.commands.sweep.valley_depth import compute_neighbour_counts, compute_valley_depths
from kpca_cases.families import lessons
from kpca_cases.kernels import Kernel
from kpca_implementations import stable


@pytest.mark.parametrize("n", [5, 60, 250])
def test_approximate_eigenpairs_match_the_accurate_ones(n):
    points, gammas = lessons.generate_standardised_swiss_roll(n), np.array([1e-9, 0.01, 0.2, 2])
    for gamma, values, vectors in zip(
        gammas, *compute_approximate_eigenpairs(compute_squared_distances(points), gammas, 3), strict=True
    ):
        model = stable.fit_model(points, Kernel("rbf", gamma), 4)
        np.testing.assert_allclose(values, model.eigenvalues[:3], rtol=0.03, atol=MIN_EIGENVALUE_RATIO * values[0])
        assert np.linalg.norm(vectors[0] @ (model.scores / np.sqrt(model.eigenvalues))) > 0.99


def test_cut_edge_counts_match_their_definition():
    points, n = lessons.generate_standardised_swiss_roll(60), 60
    distances = cdist(points, points, "sqeuclidean")
    orders, ranks = points.T.argsort(), distances.argsort().argsort()
    for count in compute_neighbour_counts(n):
        graph = build_mutual_graph(find_nearest_neighbours(distances, count))
        is_edge = np.maximum(ranks, ranks.T) <= count
        expected = [[is_edge[np.ix_(order[:m], order[m:])].sum() for m in range(1, n + 1)] for order in orders]
        assert count_cut_edges(graph, orders).tolist() == expected


def test_valley_depth_between_cliques_is_the_root_of_the_largest_cut():
    """Each group of 7 is a clique at k = 6, and its largest cut has 3·4 edges."""
    points = (np.arange(35) + 100.0 * (np.arange(35) // 7))[:, None]
    assert compute_neighbour_counts(35)[0] == 6
    assert compute_valley_depths(compute_squared_distances(points), points.T)[0] == pytest.approx(13**0.25 - 1)


@pytest.mark.parametrize("family", ["gaussian", "uniform"])
@pytest.mark.parametrize(
    "points", [lessons.load_wine(), lessons.load_wine()[:8], np.outer(range(9), [1.0, 2, 3])], ids=len
)
def test_controls_preserve_mean_and_covariance(family, points):
    control = ControlSampler(points).draw_points(family, np.random.default_rng(0))
    np.testing.assert_allclose(control.mean(axis=0), points.mean(axis=0))
    np.testing.assert_allclose(np.cov(control.T), np.cov(points.T), atol=1e-7)


def test_high_dimensional_distances_are_accurate_with_an_offset_and_duplicates():
    points = np.repeat(lessons.load_digits(10), 2, axis=0) + 1e6
    np.testing.assert_allclose(compute_squared_distances(points), cdist(points, points, "sqeuclidean"), rtol=1e-9)
