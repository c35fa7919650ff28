"""Eigenvalues, eigenvectors and scores to any number of digits: solve, verify, and retry at a higher precision."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from flint import arb

from kpca_cases import limits
from kpca_cases.errors import InputError
from kpca_cases.problems import Problem
from kpca_oracle import balls
from kpca_oracle.certified import CertifiedEigenpairs
from kpca_oracle.enclosure import (
    MAX_BALL_BYTES,
    Enclosure,
    compute_working_bits,
    enclose_centred_kernel,
    enclose_symmetric_part,
    estimate_ball_bytes,
)
from kpca_oracle.environment import require_blas_rounding_to_nearest, require_default_floating_point_mode, use_precision
from kpca_oracle.errors import ProofError, Undecided
from kpca_oracle.pencil_reduction import GUARD_DIGITS, enclose_reduced_matrix, validate_pencil
from kpca_oracle.solver import SolverTolerances, compute_candidate
from kpca_oracle.validation import validate_eigenproblem, validate_kpca_problem
from kpca_oracle.verifier import Certificate, Cluster, verify_candidate

MAX_COST = 10**9  # n²·k at 30 digits, which takes minutes
MIN_LANCZOS_SIZE = 250  # a complete decomposition of a smaller matrix is quicker
MIN_KRYLOV_WIDTH, MAX_KRYLOV_WIDTH = 96, 1280
MIN_FINAL_BITS = 864  # as for 30 digits; fewer digits do not make a graded cluster easier to resolve
MAX_PARTIAL_DIGITS = 50  # the limbs then have room for a second attempt
MAX_ISOLATED_COMPONENTS = 20  # more are likely to include close eigenvalues, whose vectors need twice the digits


class _KindOperations(NamedTuple):
    validate_problem: Callable[[Any], Problem]
    enclose_matrix: Callable[[Any, int], Enclosure]
    count_new_points: Callable[[Any], int]
    limit_advice: str
    guard_digits: int = 0


_OPERATIONS_BY_KIND = {
    "eigen": _KindOperations(
        validate_eigenproblem, enclose_symmetric_part, lambda _: 0, "request fewer components or digits"
    ),
    "generalized": _KindOperations(
        validate_pencil, enclose_reduced_matrix, lambda _: 0, "request fewer components or digits", GUARD_DIGITS
    ),
    "kpca": _KindOperations(
        validate_kpca_problem,
        enclose_centred_kernel,
        lambda problem: len(problem.new_points),
        "request fewer components, digits or new points, or subsample the rows, for example with "
        "numpy.random.default_rng(0).choice(points, {sample_size}, replace=False)",
    ),
}


@np.errstate(all="ignore")
def certify_eigenpairs(problem: Problem, digits: int = 30) -> CertifiedEigenpairs:
    """Prove radii ≤ 10^-digits·‖A‖₂/2 and angles ≤ 10^-digits, or raise NoSolutionError or Undecided."""
    require_default_floating_point_mode()
    operations = _OPERATIONS_BY_KIND[problem.kind]
    problem = operations.validate_problem(problem)
    working_digits = digits + operations.guard_digits
    base_bits = math.ceil(working_digits * math.log2(10)) + 8
    precision_factors = (2, 4, 8) if problem.components > MAX_ISOLATED_COMPONENTS else (1, 2, 4, 8)
    _require_within_limits(problem, operations, digits, base_bits * precision_factors[0])
    require_blas_rounding_to_nearest(problem.size)
    for attempt, factor in enumerate(precision_factors):
        accuracy_bits = max(base_bits * factor, MIN_FINAL_BITS * (factor == precision_factors[-1]))
        # Lanczos may miss an eigenvalue, which no precision repairs, so the later attempts compute all if they can.
        may_use_lanczos = problem.size >= MIN_LANCZOS_SIZE and (attempt < 2 or problem.size > limits.MAX_POINTS)
        enclosure = operations.enclose_matrix(problem, accuracy_bits)
        with use_precision(enclosure.bits):
            try:
                certificate = _compute_certificate(
                    enclosure, problem.components, working_digits, accuracy_bits, may_use_lanczos
                )
                return CertifiedEigenpairs(certificate, problem.components, enclosure)
            except ProofError as error:
                reason = f"{error} at {enclosure.bits:,} bits"
        del enclosure  # release its memory before the next attempt
    raise Undecided(reason)


def _compute_max_cost(digits: int) -> float:
    return float(MAX_COST / max(1, digits / 30) ** 1.5)


def _require_within_limits(problem: Problem, operations: _KindOperations, digits: int, accuracy_bits: int) -> None:
    n, k = problem.size, problem.components
    limits.require_integer("components", k, 1, n)
    if not 1 <= digits <= limits.MAX_DIGITS:
        raise InputError(f"digits must be between 1 and {limits.MAX_DIGITS:,}, not {digits}")
    max_cost, bits = _compute_max_cost(digits), compute_working_bits(accuracy_bits)
    is_partial = k <= MAX_ISOLATED_COMPONENTS and digits <= MAX_PARTIAL_DIGITS
    new_bytes = estimate_ball_bytes(n * operations.count_new_points(problem), bits)
    if is_partial and n <= limits.MAX_ORACLE_POINTS and new_bytes <= MAX_BALL_BYTES:
        return
    if (
        n > limits.MAX_POINTS
        or n * n * k > max_cost
        or new_bytes + estimate_ball_bytes(n * n / 2, bits) > MAX_BALL_BYTES
    ):
        max_size = limits.MAX_ORACLE_POINTS if is_partial else min(limits.MAX_POINTS, math.isqrt(int(max_cost / k)))
        raise InputError(
            f"components={k:,} of {n:,} rows at digits={digits:,} exceeds the oracle's limits "
            f"({limits.MAX_ORACLE_POINTS:,} rows for up to {MAX_ISOLATED_COMPONENTS} components and "
            f"{MAX_PARTIAL_DIGITS} digits; otherwise {limits.MAX_POINTS:,} rows and "
            f"n²·k·(digits/30)^1.5 ≤ {MAX_COST:.0e}; {MAX_BALL_BYTES // 2**30} GiB of balls); "
            + operations.limit_advice.format(sample_size=max(1, min(n // 2, max_size)))
        )


def _compute_certificate(
    enclosure: Enclosure, components: int, digits: int, accuracy_bits: int, may_use_lanczos: bool
) -> Certificate:
    matrix, n, zero = enclosure.matrix, enclosure.matrix.size, arb(0)
    if matrix.is_zero():
        vectors = balls.split_columns(balls.convert_to_balls(np.eye(n, components)))
        return Certificate([zero] * n, vectors, [Cluster(0, n, zero)], zero, arb("-inf"), zero)
    if not enclosure.is_resolved:
        raise Undecided("the centred kernel is far smaller than any binary64 number, and may or may not be 0")
    resolution, norm = arb(10) ** -digits, balls.bound_norm_below(matrix.probe_product)
    tolerances = SolverTolerances(
        residual=norm * balls.compute_power_of_two(-accuracy_bits - 12),
        cluster_radius=norm * resolution / 4,
        max_pairs=max(int(4 * _compute_max_cost(digits) / n**2), 4 * MAX_ISOLATED_COMPONENTS),
        max_krylov_width=min(max(n // 4, MIN_KRYLOV_WIDTH), MAX_KRYLOV_WIDTH) if may_use_lanczos else 0,
    )
    certificate = verify_candidate(matrix, compute_candidate(matrix, components, tolerances), resolution)
    clusters = [cluster for cluster in certificate.clusters if cluster.start < components]
    if not (
        len(certificate.vectors) >= components
        and all(2 * value.rad() <= certificate.tolerance for value in certificate.values[: clusters[-1].stop])
        and all(cluster.angle <= resolution for cluster in clusters)
    ):
        raise ProofError(f"the bounds are too wide for digits={digits}")
    return certificate
