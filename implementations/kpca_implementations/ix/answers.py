"""Problem-to-answer entry points of the IX transcription and of its repaired variant."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from kpca_cases.errors import Unsupported
from kpca_cases.problems import Answer, Array, EigenProblem, KernelPCAProblem, Problem
from kpca_implementations.ix.jacobi import JacobiResult, compute_eigenpairs
from kpca_implementations.ix.model import KERNEL_CODES, KernelPca
from kpca_implementations.ix.repaired import RepairedKernelPca, compute_repaired_eigenpairs

MAX_SIZE = 1000


@np.errstate(all="ignore")  # as in Rust, overflow and NaN raise no warning
def fit_model(problem: KernelPCAProblem, variant: Callable[..., KernelPca] = KernelPca) -> tuple[KernelPca, Answer]:
    """Return the fitted model and its answer."""
    if problem.kernel.name not in KERNEL_CODES:
        raise Unsupported(f"IX does not implement the {problem.kernel.name} kernel")
    _require_supported_size(problem)
    model = variant(problem.components, problem.kernel)
    scores = model.fit_transform(problem.points)
    new_scores = model.transform(problem.new_points)
    return model, Answer(model.eigenvalues, scores, new_scores, notes=_build_notes(model.jacobi_result))


def solve_kpca(problem: KernelPCAProblem, variant: type[KernelPca] = KernelPca) -> Answer:
    return fit_model(problem, variant)[1]


@np.errstate(all="ignore")
def solve_eigenproblem(problem: EigenProblem, solver: Callable[[Array], JacobiResult] = compute_eigenpairs) -> Answer:
    _require_supported_size(problem)
    result = solver(problem.matrix)
    return Answer(result.values, eigenvectors=result.vectors, notes=_build_notes(result))


solve_repaired_kpca = partial(solve_kpca, variant=RepairedKernelPca)
solve_repaired_eigenproblem = partial(solve_eigenproblem, solver=compute_repaired_eigenpairs)


def _require_supported_size(problem: Problem) -> None:
    if problem.size > MAX_SIZE:
        raise Unsupported(f"the Jacobi solver is limited to n <= {MAX_SIZE:,}, because larger matrices take minutes")


def _build_notes(result: JacobiResult) -> dict[str, Any]:
    return {"sweeps": result.sweep_count, "rotations": result.rotation_count, "off_diagonal": result.off_diagonal_norms}
