"""Certifies any selection of eigenpairs, of a real or complex problem, through the largest pairs of a real one."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from flint import acb, acb_mat, arb

from kpca_cases import limits
from kpca_cases.problems import Array, EigenProblem, Problem, build_eigenproblem
from kpca_cases.selections import PairSelection
from kpca_cases.storage import convert_to_dense, embed_in_reals
from kpca_oracle import balls
from kpca_oracle.certified import CertifiedEigenpairs
from kpca_oracle.certify import certify_eigenpairs
from kpca_oracle.environment import use_precision
from kpca_oracle.errors import Undecided
from kpca_oracle.verifier import Cluster

Column = list[Any]  # of arb, or of acb for a complex problem


@dataclass(frozen=True)
class SpectrumEnd:
    """The largest or smallest eigenvalues, by their index in the descending spectrum.

    `get_basis` returns orthonormal vectors of a cluster. A large cluster may have fewer vectors than eigenvalues.
    """

    values: dict[int, arb]
    clusters: list[Cluster]
    get_basis: Callable[[Cluster], list[Column]]
    certified: CertifiedEigenpairs


@dataclass(frozen=True)
class SelectedEigenpairs:
    """`has_tie` is set if the certified digits cannot tell whether an eigenvalue at the edge is selected."""

    indices: Sequence[int]
    ends: Sequence[SpectrumEnd]
    has_tie: bool = False

    @property
    def values(self) -> list[arb]:
        known = {index: value for end in self.ends for index, value in end.values.items()}
        return [known[index] for index in self.indices]

    @property
    def clusters(self) -> list[Cluster]:
        return [cluster for cluster, _ in self._find_clusters()]

    @cached_property
    def bases(self) -> list[list[Column]]:
        return [end.get_basis(cluster) for cluster, end in self._find_clusters()]

    @property
    def vectors(self) -> list[Column]:
        counts = [sum(cluster.start <= index < cluster.stop for index in self.indices) for cluster in self.clusters]
        return [vector for basis, count in zip(self.bases, counts, strict=True) for vector in basis[:count]]

    def _find_clusters(self) -> Iterator[tuple[Cluster, SpectrumEnd]]:
        selected = set(self.indices)
        for end in self.ends:
            yield from (
                (entry, end) for entry in end.clusters if not selected.isdisjoint(range(entry.start, entry.stop))
            )


def certify_selection(problem: Problem, digits: int = 30) -> SelectedEigenpairs:
    """As certify_eigenpairs. A sparse matrix is converted to a dense one."""
    if not isinstance(problem, EigenProblem):
        return SelectedEigenpairs(range(problem.components), [_wrap_top_pairs(certify_eigenpairs(problem, digits))])
    n, k, selection = problem.size, problem.components, problem.selection
    limits.require_size(n, k, limits.MAX_MATRIX_SIZE)
    problem = problem.copy_with(**{name: convert_to_dense(matrix) for name, matrix in problem.matrices.items()})
    if indices := selection.get_fixed_range(n, k):
        return SelectedEigenpairs(
            indices, _certify_ends(problem, *_cover_range(n, indices.start, indices.stop), digits)
        )
    for counts in (_estimate_counts(problem), (n, 0)):
        ends = _certify_ends(problem, *counts, digits)
        with use_precision(max(end.certified.bits for end in ends)):
            if selected := _select_balls(problem, ends):
                return selected
    raise AssertionError("a complete spectrum decides every selection")


def _cover_range(n: int, start: int, stop: int) -> tuple[int, int]:
    """Return the counts of largest and smallest pairs that include a range at the least cost."""
    return (stop, 0) if stop <= n - start else (0, n - start)


def _estimate_counts(problem: EigenProblem) -> tuple[int, int]:
    """Include one more eigenvalue on each side of the selection, which bounds all further ones."""
    from scipy.linalg import eigvalsh

    n, selection = problem.size, problem.selection
    try:
        values: Array = eigvalsh(*problem.matrices.values())[::-1]
    except ValueError:  # the certification names the cause
        return n, 0
    if bounds := selection.subset_by_value:
        margin = 1e-10 * np.abs(values).max()
        start, stop = int(np.sum(values > bounds[1] + margin)), int(np.sum(values > bounds[0] - margin))
    else:
        indices = selection.select_indices(values, problem.components)
        start, stop = int(indices[0]), int(indices[-1]) + 1
        if selection.which == "magnitude":
            top_count = int(np.sum(values[indices] > 0))
            return top_count + 1, len(indices) - top_count + 1
    return _cover_range(n, max(start - 1, 0), min(stop + 1, n))


def _certify_ends(problem: EigenProblem, top_count: int, bottom_count: int, digits: int) -> list[SpectrumEnd]:
    if top_count + bottom_count >= problem.size:
        top_count, bottom_count = problem.size, 0
    ends = [_certify_top(problem, top_count, digits)] if top_count else []
    if bottom_count:
        negated = _certify_top(problem.copy_with(matrix=-problem.matrix), bottom_count, digits)
        ends.append(_reverse_end(negated, problem.size))
    if len(ends) == 2 and ends[0].values.keys() & ends[1].values.keys():  # one cluster reaches both
        return [_certify_top(problem, problem.size, digits)]
    return ends


def _certify_top(problem: EigenProblem, count: int, digits: int) -> SpectrumEnd:
    matrices = [embed_in_reals(matrix) if problem.is_complex else matrix for matrix in problem.matrices.values()]
    real_problem = build_eigenproblem(matrices[0], count * (1 + problem.is_complex), PairSelection(), *matrices[1:])
    if not problem.is_complex:
        return _wrap_top_pairs(certify_eigenpairs(real_problem, digits))
    guard_digits = math.ceil(2 * math.log10(real_problem.size)) + 1  # orthonormalising widens the balls
    real = _wrap_top_pairs(certify_eigenpairs(real_problem, min(digits + guard_digits, limits.MAX_DIGITS)))
    with use_precision(real.certified.bits):
        rounding = real_problem.size * balls.compute_power_of_two(-real.certified.bits)
        clusters = [
            Cluster(entry.start // 2, entry.stop // 2, (2 * entry.angle + rounding).upper()) for entry in real.clusters
        ]
    values = {index // 2: value for index, value in real.values.items() if index % 2 == 0}
    return replace(real, values=values, clusters=clusters, get_basis=partial(_extract_complex_basis, problem, real))


def _wrap_top_pairs(certified: CertifiedEigenpairs) -> SpectrumEnd:
    def get_basis(cluster: Cluster) -> list[Column]:
        return certified.vectors[cluster.start : cluster.stop]

    return SpectrumEnd(dict(enumerate(certified.values)), certified.clusters, get_basis, certified)


def _reverse_end(negated: SpectrumEnd, n: int) -> SpectrumEnd:
    def reverse_cluster(cluster: Cluster) -> Cluster:
        return replace(cluster, start=n - cluster.stop, stop=n - cluster.start)

    return replace(
        negated,
        values={n - 1 - index: value.neg(exact=True) for index, value in reversed(negated.values.items())},
        clusters=[reverse_cluster(cluster) for cluster in reversed(negated.clusters)],
        get_basis=lambda cluster: negated.get_basis(reverse_cluster(cluster)),
    )


def _extract_complex_basis(problem: EigenProblem, real: SpectrumEnd, cluster: Cluster) -> list[Column]:
    """The real vectors, read as complex ones Z, span the subspace twice. An untrusted T makes ZT nearly orthonormal.

    With G the Gram matrix of ZT and ‖G − I‖ ≤ η < 1/2, the exactly orthonormal ZT·G^(−1/2) differs in each row
    by at most η times its norm.
    """
    n = problem.size
    vectors = real.get_basis(replace(cluster, start=2 * cluster.start, stop=2 * cluster.stop))
    with use_precision(real.certified.bits):
        columns = acb_mat([[acb(vector[row], vector[n + row]) for vector in vectors] for row in range(n)])
        images = columns
        if (b_matrix := problem.matrices.get("b_matrix")) is not None:
            weights = acb_mat(b_matrix.tolist())
            images = (weights + weights.conjugate().transpose()) * columns / 2
        gram = columns.conjugate().transpose() * images
        values, rotation = np.linalg.eigh(np.array(gram.tolist(), complex))
        factor = acb_mat((rotation / np.sqrt(np.maximum(values, 0.5)))[:, len(vectors) // 2 :].tolist())
        for _ in range(real.certified.bits.bit_length() - 4):  # Newton–Schulz iteration, from 50 correct bits
            factor = (factor * (3 - factor.conjugate().transpose() * gram.mid() * factor) / 2).mid()
        eta = _bound_norm((factor.conjugate().transpose() * gram * factor - 1).entries())
        if not eta < 0.5:
            raise Undecided("the complex eigenvectors are not proved to be linearly independent")
        rows = [(row, arb(0, (eta * _bound_norm(row)).upper())) for row in (columns * factor).tolist()]
        return [[row[j] + acb(error, error) for row, error in rows] for j in range(factor.ncols())]


def _bound_norm(entries: Sequence[acb]) -> arb:
    return balls.sum_squares([entry.abs_upper() for entry in entries]).abs_upper().sqrt().upper()


def _select_balls(problem: EigenProblem, ends: Sequence[SpectrumEnd]) -> SelectedEigenpairs | None:
    """Return None if an eigenvalue that is not certified may be selected."""
    selection, k = problem.selection, problem.components
    values = {index: value for end in ends for index, value in end.values.items()}
    unknown = sorted(set(range(problem.size)) - set(values))
    edges = (unknown[0] - 1, unknown[-1] + 1) if unknown else ()
    if selection.subset_by_value:
        low, high = selection.subset_by_value
        if edges and not (values.get(edges[0], arb("inf")) < low or values.get(edges[1], arb("-inf")) > high):
            return None
        # An eigenvalue whose ball contains an end of the interval is taken to equal it.
        indices = [index for index, value in values.items() if value > low and not value > high]
        has_tie = any(value.rad() > 0 and value.overlaps(arb(end)) for value in values.values() for end in (low, high))
        return SelectedEigenpairs(indices, ends, has_tie)
    sigma = selection.sigma
    if sigma is not None:  # a far shift would absorb the values
        sigma = (
            arb(sigma)
            .max(min(value.lower() for value in values.values()))
            .min(max(value.upper() for value in values.values()))
            .mid()
        )
    distances = {index: -abs(value) if sigma is None else abs(value - sigma) for index, value in values.items()}
    order = sorted(distances, key=lambda index: distances[index].mid())
    if not set(order[:k]).isdisjoint(edges):
        return None
    has_tie = k < len(order) and not distances[order[k - 1]] < distances[order[k]]
    return SelectedEigenpairs(sorted(order[:k]), ends, has_tie)
