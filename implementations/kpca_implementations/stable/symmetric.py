"""A symmetric matrix that computes, stores and reads only its lower triangle."""

from collections.abc import Callable

import numpy as np

from kpca_cases.problems import Array

STRIP_ROWS = 192


class SymmetricMatrix:
    """Stored as horizontal strips that end at the diagonal. `compute_block(rows, columns)` supplies the entries.

    Products use only NumPy's BLAS. SciPy's provides symv, but its separate thread pool contends with NumPy's.
    """

    def __init__(self, size: int, compute_block: Callable[[slice, slice], Array]) -> None:
        self.size = size
        spans = [(start, min(start + STRIP_ROWS, size)) for start in range(0, size, STRIP_ROWS)]
        end_offsets = np.cumsum([(stop - start) * stop for start, stop in spans])
        self.entries = np.empty(end_offsets[-1])  # one allocation causes far fewer page faults than one per strip
        self._strips = [
            (start, stop, segment.reshape(-1, stop))
            for (start, stop), segment in zip(spans, np.split(self.entries, end_offsets[:-1]), strict=True)
        ]
        extrema = []
        for start, stop, strip in self._strips:
            strip[:] = compute_block(slice(start, stop), slice(stop))
            extrema += [strip.min(), strip.max()]
        self.max_magnitude: float = np.abs(extrema).max()

    def multiply_vectors(self, vectors: Array) -> Array:
        """Multiply by each row of `vectors`. For few rows, gemv is faster than gemm, which repacks the matrix."""
        products = np.empty_like(vectors)
        for start, stop, strip in self._strips:
            for vector, product in zip(vectors, products, strict=True):
                product[start:stop] = strip @ vector[:stop]
                product[:start] += vector[start:stop] @ strip[:, :start]
        return products

    def to_dense(self) -> Array:
        matrix = np.empty((self.size, self.size))
        for start, stop, strip in self._strips:
            matrix[start:stop, :stop], matrix[:start, start:stop] = strip, strip[:, :start].T
        return matrix
