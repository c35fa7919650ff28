from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform
from sklearn.manifold import _t_sne, _utils

from kpca_audit.analysis.affinity_checks import check_kl_divergence, check_perplexity, compute_affinities
from kpca_cases.families.lessons import standardise_columns
from kpca_cases.families.points import generate_blobs, generate_repeated
from kpca_implementations.embeddings import fit_tsne

POINTS = generate_blobs(60, 5, spread=1)
ORIGINAL_SEARCH, ORIGINAL_JOINT_PROBABILITIES = _utils._binary_search_perplexity, _t_sne._joint_probabilities


@pytest.fixture(scope="module", params=["exact", "barnes_hut"])
def embedding(request):
    return fit_tsne(POINTS, perplexity=8, method=request.param)


def test_sklearn_passes_perplexity_and_kl_checks(embedding):
    assert (
        check_perplexity("", POINTS, embedding).verdict == check_kl_divergence("", POINTS, embedding).verdict == "pass"
    )


def test_affinity_recording_restores_patched_function(embedding):
    assert _utils._binary_search_perplexity is ORIGINAL_SEARCH


def search_with_one_narrow_bandwidth(distances, perplexity, verbose):
    rows = ORIGINAL_SEARCH(distances, perplexity, verbose)
    rows[7] = rows[7] ** 1.01 / np.sum(rows[7] ** 1.01)
    return rows


@pytest.mark.parametrize(
    "search",
    [
        search_with_one_narrow_bandwidth,
        lambda *arguments: ORIGINAL_SEARCH(*arguments) * (np.arange(60) != 7)[:, None],
        lambda distances, perplexity, verbose: ORIGINAL_SEARCH(distances, np.exp(np.log2(perplexity)), verbose),
        lambda distances, perplexity, verbose: ORIGINAL_SEARCH(distances, perplexity - 1, verbose),
    ],
    ids=["one point", "zero row", "bits for nats", "off by one"],
)
def test_incorrect_bandwidth_search_fails_perplexity_check(monkeypatch, search):
    monkeypatch.setattr(_utils, "_binary_search_perplexity", search)
    assert check_perplexity("", POINTS, fit_tsne(POINTS, perplexity=8, max_iter=250)).verdict == "fail"


@pytest.mark.parametrize("factor", [1 / np.log(2), 0.5, np.nan], ids=["in bits", "each pair once", "not a number"])
def test_misreported_divergence_fails_kl_check(embedding, factor):
    assert (
        check_kl_divergence("", POINTS, replace(embedding, divergence=factor * embedding.divergence)).verdict == "fail"
    )


def test_rescaled_coordinates_fail_kl_check(embedding):
    rescaled = replace(embedding, coordinates=embedding.coordinates / embedding.coordinates.std())
    assert check_kl_divergence("", POINTS, rescaled).verdict == "fail"


def test_unsquared_distances_fail_kl_check(monkeypatch):
    monkeypatch.setattr(
        _t_sne,
        "_joint_probabilities",
        lambda squared_distances, *arguments: ORIGINAL_JOINT_PROBABILITIES(np.sqrt(squared_distances), *arguments),
    )
    assert check_kl_divergence("", POINTS, fit_tsne(POINTS, perplexity=8, method="exact")).verdict == "fail"


def test_gaussian_output_kernel_fails_kl_check():
    embedding = fit_tsne(POINTS, perplexity=8, method="exact")
    p = squareform(embedding.affinities + embedding.affinities.T, checks=False) / len(POINTS)
    squared_distances = pdist(embedding.coordinates, "sqeuclidean")
    gaussian_divergence = np.sum(
        p * (np.log(np.maximum(p, 1e-300)) + squared_distances + np.log(np.exp(-squared_distances).sum()))
    )
    assert check_kl_divergence("", POINTS, replace(embedding, divergence=gaussian_divergence)).verdict == "fail"


def test_points_with_unattainable_perplexity_are_excluded():
    points_with_duplicates = np.vstack([np.zeros((15, 5)), POINTS + 10])
    check = check_perplexity("", points_with_duplicates, fit_tsne(points_with_duplicates, perplexity=8, max_iter=250))
    assert check.verdict == "pass"
    assert "Excluded: 15" in check.detail
    duplicates_only = generate_repeated(60, 2)
    assert (
        check_perplexity("", duplicates_only, fit_tsne(duplicates_only, perplexity=3, max_iter=250)).verdict
        == "undecided"
    )


def test_distances_equal_up_to_rounding_are_tied():
    simplex = standardise_columns(np.eye(12))
    embedding = fit_tsne(simplex, perplexity=3, method="exact")
    assert compute_affinities(simplex, embedding).toarray() == pytest.approx((1 - np.eye(12)) / 11)
