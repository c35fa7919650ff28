"""Input and output validation shared by the implementations. It contains none of their arithmetic."""

import numpy as np

from kpca_cases.errors import Refused
from kpca_cases.kernels import Kernel
from kpca_cases.problems import Array


def require_finite(description: str, values: Array) -> Array:
    """Return `values`, or raise Refused if they contain NaN or infinity."""
    if not np.isfinite(values).all():
        raise Refused(f"{description} is not finite")
    return values


def require_finite_parameters(kernel: Kernel) -> None:
    for name, value in kernel.parameters.items():
        require_finite(f"the kernel parameter {name}={value}", np.array(value))


def require_matching_columns(points: Array, new_points: Array) -> None:
    if new_points.shape[1] != points.shape[1]:
        raise Refused(f"new_points has {new_points.shape[1]} columns; expected {points.shape[1]} (points.shape[1])")
