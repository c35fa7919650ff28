"""The partial decomposition of classical MDS, against scikit-learn's complete one."""

import numpy as np
import pytest
from scipy.spatial.distance import pdist

from kpca_implementations import embeddings

NOISE = np.random.default_rng(0).normal(size=(240, 5))
ANGLES = np.linspace(0, 2 * np.pi, 240, endpoint=False)


def fit_complete_and_partial(points, monkeypatch):
    complete = embeddings.fit_classical_mds(points).coordinates
    monkeypatch.setattr(embeddings, "MAX_DENSE_MDS_ROWS", 0)
    monkeypatch.delattr(embeddings, "ClassicalMDS")
    return complete, embeddings.fit_classical_mds(points).coordinates


def test_coordinates_and_signs_are_equal(monkeypatch):
    np.testing.assert_allclose(*fit_complete_and_partial(NOISE, monkeypatch), atol=1e-11)


@pytest.mark.parametrize("column_count", [1, 2], ids=["rank 1", "double eigenvalue"])
def test_distances_are_preserved_in_the_plane(column_count, monkeypatch):
    points = np.column_stack([np.cos(ANGLES), np.sin(ANGLES)])[:, :column_count]
    np.testing.assert_allclose(pdist(fit_complete_and_partial(points, monkeypatch)[1]), pdist(points), atol=1e-6)
