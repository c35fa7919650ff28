"""The preconditions on a problem. Each validator returns it with binary64 arrays, or raises NoSolutionError."""

from dataclasses import replace

import numpy as np

from kpca_cases.errors import InputError
from kpca_cases.problems import Array, EigenProblem, KernelPCAProblem
from kpca_cases.symmetry import require_symmetric
from kpca_oracle.errors import NoSolutionError


def validate_eigenproblem(problem: EigenProblem) -> EigenProblem:
    matrix = _convert_to_binary64("matrix", problem.matrix)
    if not np.isfinite(matrix).all():
        raise NoSolutionError("the matrix is not finite")
    try:
        require_symmetric(matrix)
    except InputError as error:
        raise NoSolutionError(str(error)) from error
    return replace(problem, matrix=matrix)


def validate_kpca_problem(problem: KernelPCAProblem) -> KernelPCAProblem:
    points = _convert_to_binary64("points", problem.points)
    new_points = _convert_to_binary64("new_points", problem.new_points)
    inputs = {"a point": points, "a new point": new_points, **problem.kernel.parameters}
    for name, values in inputs.items():
        if not np.isfinite(np.asarray(values)).all():
            raise NoSolutionError(f"{name} is not finite")
    widths = new_points.shape[-1], points.shape[1]
    if len(new_points) and widths[0] != widths[1]:
        raise NoSolutionError("the new points have a width of {}, and the training points of {}".format(*widths))
    return replace(problem, points=points, new_points=new_points)


def _convert_to_binary64(name: str, array: Array) -> Array:
    """The rounding bounds, and the exactness of integer products, hold for binary64 only."""
    if not np.can_cast(array.dtype, np.float64):
        raise InputError(f"{name}.dtype={array.dtype}; expected real numbers of at most 64 bits")
    converted = np.asarray(array, np.float64)
    if array.dtype.kind in "iu" and converted.tolist() != array.tolist():
        raise InputError(f"{name} (dtype={array.dtype}) contains integers that binary64 cannot represent")
    return converted
