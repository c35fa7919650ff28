"""Kernel PCA fits of the lessons' data, from the oracle, the IX recordings or a built-in implementation.

The oracle's arrays hold mpmath numbers and the others hold float64, so one claim function serves every solver.
"""

import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any, cast

import numpy as np
from mpmath import mp

from kpca_cases import protocol
from kpca_cases.kernels import Kernel
from kpca_cases.problems import Array, KernelPCAProblem
from kpca_cases.recordings import Recording, read_recordings
from kpca_implementations import mpmath_solver
from kpca_implementations.registry import BUILT_IN_IMPLEMENTATIONS
from kpca_oracle.certify import certify_eigenpairs

NumberArray = np.ndarray[Any, np.dtype[Any]]

WORKING_DIGITS = 50  # precision of arithmetic on the oracle's values, which are certified to 30 digits
LINEAR_KERNEL = Kernel("linear")
RBF_KERNEL = Kernel("rbf", 0.5)  # the lessons' default


@dataclass(frozen=True, eq=False)
class Fit:
    eigenvalues: NumberArray
    scores: NumberArray
    new_scores: NumberArray

    @property
    def eigenvectors(self) -> NumberArray:
        return np.asarray(self.scores / self.eigenvalues**0.5)

    @property
    def alphas(self) -> NumberArray:
        return np.asarray(self.scores / self.eigenvalues)

    def align_signs(self, point_index: int) -> "Fit":
        """Flip components so that `scores[point_index]` is non-negative."""
        signs = np.where(self.scores[point_index] < 0, -1, 1)
        return Fit(self.eigenvalues, self.scores * signs, self.new_scores * signs)


Solver = Callable[[KernelPCAProblem], Fit]


def build_rbf_kernel(gamma: float) -> Kernel:
    return Kernel("rbf", float(gamma))


def compute_kernel_matrix(points: Array, kernel: Kernel, new_points: Array | None = None) -> NumberArray:
    """K, or the kernel vectors of `new_points`, in high precision."""
    rows = (points if new_points is None else new_points).tolist()
    return np.array([[mpmath_solver.evaluate_kernel(kernel, x, y) for y in points.tolist()] for x in rows])


def compute_centred_matrix(points: Array, kernel: Kernel, new_points: Array | None = None) -> NumberArray:
    """Kc, or the centred kernel vectors of `new_points`, in high precision."""
    return mpmath_solver.compute_centred_rows(kernel, points, points if new_points is None else new_points)


def solve_with_oracle(problem: KernelPCAProblem) -> Fit:
    return _certify_request(protocol.encode_message(protocol.encode_request(problem)))  # bytes are a hashable cache key


@lru_cache(maxsize=256)
def _certify_request(request: bytes) -> Fit:
    solution = certify_eigenpairs(protocol.decode_request(protocol.decode_message(request)))
    scores, new_scores = (_extract_midpoints(columns).T for columns in (solution.scores, solution.new_scores))
    return Fit(_extract_midpoints(solution.values[: len(solution.scores)]), scores, new_scores)


def _extract_midpoints(balls: list[Any]) -> NumberArray:
    with mp.workdps(WORKING_DIGITS):
        get_midpoint = np.frompyfunc(lambda ball: mp.mpf(tuple(map(int, ball.mid().man_exp()))), 1, 1)
        return np.asarray(get_midpoint(np.array(balls, dtype=object)))


def fit_kpca(
    points: Array, kernel: Kernel, components: int, solver: Solver = solve_with_oracle, new_points: Array | None = None
) -> Fit:
    return solver(KernelPCAProblem(points, kernel, components, points[:0] if new_points is None else new_points))


def build_solver(implementation_name: str) -> Solver:
    """Wrap a built-in implementation, which runs in this process."""

    def solve_problem(problem: KernelPCAProblem) -> Fit:
        with np.errstate(invalid="ignore"):  # one experiment uses a kernel that evaluates to NaN
            target = BUILT_IN_IMPLEMENTATIONS[implementation_name].solvers[problem.kind]
            answer = pkgutil.resolve_name(f"kpca_implementations.{target}")(problem)
        new_scores = answer.scores[:0] if answer.new_scores is None else answer.new_scores
        return Fit(answer.eigenvalues, answer.scores, new_scores)

    return solve_problem


solve_with_numpy = build_solver("numpy")


@cache
def load_recordings_by_id() -> dict[str, Recording]:
    return {recording.id: recording for recording in read_recordings()}


def get_recorded_fit(problem: KernelPCAProblem) -> Fit:
    """Look up the Rust code's answer to `problem`. The recording may have further new points after those requested."""
    m = len(problem.new_points)
    for recording in load_recordings_by_id().values():
        request = cast(KernelPCAProblem, recording.problem)
        if (
            request.kind == problem.kind
            and (request.kernel, request.components) == (problem.kernel, problem.components)
            and np.array_equal(request.points, problem.points)
            and np.array_equal(request.new_points[:m], problem.new_points)
        ):
            arrays = {key: np.array(recording.answer[key], float) for key in ("eigenvalues", "scores", "new_scores")}
            return Fit(arrays["eigenvalues"], arrays["scores"], arrays["new_scores"][:m])
    raise LookupError(f"no IX recording matches the problem: {problem}")
