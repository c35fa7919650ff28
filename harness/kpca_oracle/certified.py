"""Derives balls for eigenvector entries and scores from a certificate."""

from functools import cached_property

from flint import arb

from kpca_oracle import balls
from kpca_oracle.enclosure import Enclosure
from kpca_oracle.environment import use_precision
from kpca_oracle.verifier import Certificate

Columns = list[list[arb]]


class CertifiedEigenpairs:
    """Every ball contains the exact value, for one choice of signs and of an orthonormal basis of each cluster.

    `values` and `vectors` extend beyond `components`, to the end of the last cluster.
    """

    def __init__(self, certificate: Certificate, components: int, enclosure: Enclosure) -> None:
        self.components, self.bits = components, enclosure.bits
        self.clusters = [cluster for cluster in certificate.clusters if cluster.start < components]
        self.values = certificate.values[: self.clusters[-1].stop]
        self._certificate, self._new_rows, self._basis = certificate, enclosure.new_rows, enclosure.basis

    @cached_property
    def vectors(self) -> Columns:
        """The eigenvectors. In each, the entry of largest modulus is positive."""
        vectors = []
        with use_precision(self.bits):
            for cluster in self.clusters:
                # Orthonormalisation changes a basis by at most η, and rotation into the subspace by √2·sin θ.
                radius = (arb(2).sqrt() * cluster.angle + self._certificate.orthogonality_error).upper()
                for column in self._certificate.vectors[cluster.start : cluster.stop]:
                    # The angle is a bound for these midpoints, so they must not be rounded.
                    vectors.append([arb(entry, radius) for entry in column])
            if self._basis is not None:
                vectors = balls.split_columns(self._basis * balls.stack_columns(len(vectors[0]), vectors))
            return [
                column if max(map(float, column), key=abs) > 0 else [entry.neg(exact=True) for entry in column]
                for column in vectors
            ]

    @cached_property
    def scores(self) -> Columns:
        """√max(λ, 0)·v."""
        with use_precision(self.bits):
            roots = [
                value.sqrt() if value > 0 else arb(0, value.upper().max(0).sqrt().upper())
                for value in self.values[: self.components]
            ]
            return [[entry * root for entry in vector] for vector, root in zip(self.vectors, roots, strict=False)]

    @cached_property
    def new_scores(self) -> Columns:
        """k̃ᵀv/√λ: 0 if λ ≤ 0 is proved, and unbounded if the sign of λ is unresolved."""
        with use_precision(self.bits):
            vectors = balls.stack_columns(len(self.vectors[0]), self.vectors[: self.components])
            products = self._new_rows.multiply_vectors(vectors)
            return [
                [entry / value.sqrt() if value > 0 else arb(0, 0 if value <= 0 else "inf") for entry in column]
                for column, value in zip(balls.split_columns(products), self.values, strict=False)
            ]
