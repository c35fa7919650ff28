"""Random choices among valid eigenvectors. The generator is seeded once, so successive calls differ."""

import numpy as np

RNG = np.random.default_rng(0)


def randomise_signs(vectors):
    return vectors * RNG.choice([-1, 1], vectors.shape[1])


def randomise_cluster_bases(values, vectors):
    """Randomly rotate the vectors of each cluster of `values` (descending) that differ only by rounding error."""
    tolerance = len(values) * np.finfo(float).eps * np.abs(values).max()
    vectors, start = vectors.copy(), 0
    while start < len(values):
        end = np.count_nonzero(values >= values[start] - tolerance)
        vectors[:, start:end] = vectors[:, start:end] @ np.linalg.qr(RNG.normal(size=(end - start,) * 2))[0]
        start = end
    return vectors
