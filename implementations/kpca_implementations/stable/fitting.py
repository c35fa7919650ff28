"""Entry points of `stable`, which select the model by kernel name."""

import numpy as np

from kpca_cases.errors import Unsupported
from kpca_cases.kernels import Kernel
from kpca_cases.problems import Answer, Array, KernelPCAProblem
from kpca_implementations.stable.dot import DotKernel
from kpca_implementations.stable.dual import DualModel
from kpca_implementations.stable.linear import LinearModel
from kpca_implementations.stable.model import Model
from kpca_implementations.stable.radial import RadialKernel
from kpca_implementations.validation import require_finite, require_finite_parameters


@np.errstate(all="ignore")  # require_finite detects overflow
def fit_model(points: Array, kernel: Kernel, components: int) -> Model:
    """Fit `components` components to `points`. Raise Refused if the problem has no answer in binary64."""
    require_finite("an entry of points", points)
    require_finite_parameters(kernel)
    match kernel.name:
        case "linear":
            return LinearModel(points, components)
        case "rbf" | "laplacian":
            return DualModel(RadialKernel(kernel, points), components)
        case "polynomial" | "sigmoid" | "cosine":
            return DualModel(DotKernel(kernel, points), components)
    raise Unsupported(f"stable does not implement the {kernel.name} kernel")


def solve_kpca(problem: KernelPCAProblem) -> Answer:
    """Return an answer of full accuracy, or raise Unsupported."""
    model = fit_model(problem.points, problem.kernel, problem.components)
    new_scores = model.transform(problem.new_points)
    if model.has_precision_loss(problem.new_points):
        raise Unsupported(f"rounding the {problem.kernel.name} kernel values causes precision loss on these points")
    return Answer(model.eigenvalues, scores=model.scores, new_scores=new_scores)
