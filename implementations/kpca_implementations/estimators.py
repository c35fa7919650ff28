"""Solves a problem with any estimator that has the interface of scikit-learn's KernelPCA."""

from typing import Any

from kpca_cases.problems import Answer, Array, KernelPCAProblem


def build_estimator_options(problem: KernelPCAProblem) -> dict[str, Any]:
    """Return the arguments of KernelPCA's constructor for this problem."""
    kernel = problem.kernel
    options: dict[str, Any] = {"n_components": problem.components, **kernel.parameters}
    if "degree" in options and options["degree"].is_integer():
        options["degree"] = int(kernel.degree)
    return options | {"kernel": "poly" if kernel.name == "polynomial" else kernel.name}


def run_estimator(estimator: Any, problem: KernelPCAProblem, warm_up_points: Array | None = None) -> Answer:
    """Fit, transform any `warm_up_points`, then transform the new points in one call. Only a fit is required."""
    if hasattr(estimator, "fit_transform"):
        scores = estimator.fit_transform(problem.points)
    else:
        estimator.fit(problem.points)
        scores = estimator.transform(problem.points)
    new_scores = None
    if hasattr(estimator, "transform") and len(problem.new_points):
        if warm_up_points is not None:
            estimator.transform(warm_up_points)
        new_scores = estimator.transform(problem.new_points)
    return Answer(getattr(estimator, "eigenvalues_", None), scores=scores, new_scores=new_scores)
