"""Proves eigenvalues and invariant subspaces without trusting the solver. docs/oracle.md derives each bound.

A comparison of balls is true only if it holds for all their members, so every test is written as a success condition.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from flint import arb, arb_mat

from kpca_cases.problems import Array
from kpca_oracle import balls
from kpca_oracle.counting import TailBound, prove_count_by_cholesky
from kpca_oracle.errors import ProofError
from kpca_oracle.rounding import SAFETY_FACTOR, UNIT_ROUNDOFF, bound_frobenius_norm
from kpca_oracle.symmetric import SymmetricEnclosure


@dataclass(frozen=True)
class InertiaWitness:
    """An untrusted factorisation A ≈ shift·I + W·diag(weights)·Wᵀ + 2^exponent·(offset·I + PPᵀ − NNᵀ)."""

    shift: arb
    deflated: arb_mat  # W
    weights: Sequence[arb]
    exponent: int
    offset: float
    positive: Array  # P
    negative: Array  # N


@dataclass(frozen=True)
class GapWitness:
    """Untrusted evidence that A/2^exponent has no more eigenvalues above shift + margin than `factor` has columns.

    Either `basis` leaves a small Frobenius tail, or shift·I − A/2^exponent + factor·factorᵀ is positive definite.
    """

    exponent: int
    shift: float
    margin: float
    basis: Array
    factor: Array


@dataclass(frozen=True)
class Candidate:
    """Untrusted eigenpairs, descending. If there are fewer than n, `witness` bounds the remaining eigenvalues.

    If those form an unresolved cluster, `cluster_vectors` may contain orthonormal vectors of its invariant subspace.
    """

    values: Sequence[arb]
    vectors: arb_mat
    cluster_vectors: arb_mat
    witness: InertiaWitness | GapWitness | None


@dataclass(frozen=True)
class Cluster:
    """Eigenvalues start to stop − 1. `angle` bounds ‖sin Θ‖_F between their vectors and their invariant subspace."""

    start: int
    stop: int
    angle: arb


@dataclass(frozen=True)
class Certificate:
    """values[j] contains the eigenvalue of index j, and vectors[j] is its approximate eigenvector."""

    values: list[arb]
    vectors: list[list[arb]]
    clusters: list[Cluster]
    orthogonality_error: arb  # η ≥ ‖VᵀV − I‖_F
    remainder_bound: arb  # an upper bound on the eigenvalues after `values`
    tolerance: arb  # τ ≤ resolution·‖A‖₂


def verify_candidate(matrix: SymmetricEnclosure, candidate: Candidate, resolution: arb) -> Certificate:
    """Return what `candidate` proves. Eigenvalues not proved to be resolution·‖A‖₂ apart share a cluster."""
    n, thetas, vectors = matrix.size, [value.mid() for value in candidate.values], candidate.vectors.mid()
    columns, cluster_columns = balls.split_columns(vectors), balls.split_columns(candidate.cluster_vectors.mid())
    _require_proved(
        len(thetas) == len(columns) and all(a >= b for a, b in pairwise(thetas)), "the eigenpairs are not descending"
    )

    basis = balls.stack_columns(n, columns + cluster_columns) if cluster_columns else vectors
    eta = balls.bound_norm_above(basis.transpose() * basis - 1)
    _require_proved(eta < 0.5, "the vectors are not proved to be linearly independent")
    residual = matrix.multiply_vectors(vectors) - balls.scale_columns(vectors, thetas)
    rho = balls.bound_norm_above(residual) / (1 - eta).sqrt()
    values = [arb(theta, (arb(2).sqrt() * rho).upper()) for theta in thetas]  # Kahan: they have distinct indices

    remainder_bound = arb("-inf")
    if len(values) < n:
        band, above_count, below_count = _bound_inertia(matrix, candidate.witness)
        top, bottom, band_count = values[:above_count], values[above_count:], n - above_count - below_count
        _require_proved(len(top) == above_count and all(value > band for value in top), "an eigenvalue may be missing")
        if len(bottom) == below_count and all(value < band for value in bottom):
            values = top + [band] * band_count + bottom
            bottom_columns = columns[above_count:] if len(cluster_columns) == band_count else []
            columns = columns[:above_count] + cluster_columns + bottom_columns
        else:
            values, columns, remainder_bound = top, columns[:above_count], band.upper()

    norm = max([balls.bound_norm_below(matrix.probe_product), *(value.abs_lower() for value in values)])
    tolerance = (resolution * norm).lower()
    gaps = [(a - b).lower().max(0) for a, b in pairwise([arb("inf"), *values, remainder_bound])]
    boundaries = [j for j, gap in enumerate(gaps) if gap > tolerance or j in (0, len(values))]
    clusters = [  # Davis–Kahan. The second term covers `cluster_vectors`, known only to be orthogonal to the others.
        Cluster(start, stop, (rho / min(gaps[start], gaps[stop]) + eta / (1 - eta)).upper())
        for start, stop in pairwise(boundaries)
    ]
    return Certificate(values, columns, clusters, eta, remainder_bound, tolerance)


def _bound_inertia(matrix: SymmetricEnclosure, witness: InertiaWitness | GapWitness | None) -> tuple[arb, int, int]:
    """Return a ball, and upper bounds on the numbers of eigenvalues above and below it (Sylvester and Weyl)."""
    if witness is None:
        raise ProofError("the candidate has fewer than n eigenpairs and no inertia witness")
    if isinstance(witness, GapWitness):
        return _bound_count(matrix, witness), witness.factor.shape[1], matrix.size
    shift, deflated = witness.shift.mid(), witness.deflated.mid()
    weights = [weight.mid() for weight in witness.weights]
    remainder = matrix.deflate_vectors(deflated, weights, shift)
    rounded = remainder.round_to_floats(witness.exponent)
    n, positive, negative = matrix.size, witness.positive, witness.negative

    residual = negative @ negative.T
    residual -= positive @ positive.T
    residual += rounded.matrix
    residual.flat[:: n + 1] -= witness.offset
    squared_norms = bound_frobenius_norm(positive) ** 2 + bound_frobenius_norm(negative) ** 2
    rounding_error = (max(positive.shape[1], negative.shape[1]) + 4) * UNIT_ROUNDOFF * squared_norms
    rounding_error += 2 * UNIT_ROUNDOFF * bound_frobenius_norm(rounded.matrix)
    delta = SAFETY_FACTOR * (bound_frobenius_norm(residual) + rounding_error + rounded.error)
    _require_proved(np.isfinite(delta), "the inertia witness is not finite")

    band = shift + arb(witness.offset, delta) * balls.compute_power_of_two(witness.exponent)
    above_count = positive.shape[1] + sum(not weight <= 0 for weight in weights)
    below_count = negative.shape[1] + sum(not weight >= 0 for weight in weights)
    return band, above_count, below_count


def _bound_count(matrix: SymmetricEnclosure, witness: GapWitness) -> arb:
    """Return a number that at most as many eigenvalues exceed as the witness claims."""
    operator, count = matrix.round_to_operator(witness.exponent), witness.factor.shape[1]
    bound = float(np.nextafter(witness.shift + witness.margin, np.inf))
    tail = TailBound(operator, witness.basis, operator.multiply_quickly(witness.basis))
    _require_proved(
        tail.proves_count(count, bound)
        or prove_count_by_cholesky(operator, witness.factor, witness.shift, witness.margin),
        "an eigenvalue may be missing",
    )
    return arb(bound) * balls.compute_power_of_two(witness.exponent)


def _require_proved(condition: object, reason: str) -> None:
    if not condition:
        raise ProofError(reason)
