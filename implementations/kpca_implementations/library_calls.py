"""The call that a built-in makes to its library, as source code. The wrapper supplies the arguments."""

import re
from typing import Any

from kpca_cases.snippets import Expression, Snippet, call_eigensolver, fit_estimator, format_arguments
from kpca_implementations.estimators import build_estimator_options
from kpca_implementations.seeding import seed_arpack

EIGEN_SOLVERS = {
    "sklearn": "auto",
    "sklearn-dense": "dense",
    "sklearn-arpack": "arpack",
    "sklearn-randomized": "randomized",
}


def build_library_call(name: str, problem: Any) -> Snippet | None:
    """Return None if the built-in is this project's own code, or does more than one call on this problem."""
    name = name.removesuffix("-single")
    if "kernel" in problem.inputs:
        return _call_kernel_pca(EIGEN_SOLVERS[name], problem) if name in EIGEN_SOLVERS else None
    from scipy.sparse.linalg import eigsh  # Kernel PCA does not need the slow import of SciPy

    from kpca_implementations import eigensolvers, iterative

    if match := re.fullmatch(r"scipy-(\w+)(-top)?", name):
        options = eigensolvers.build_lapack_options(match[1], problem, selected_only=bool(match[2]))
        return _call_function("scipy.linalg", "eigh", problem, [*problem.matrices.values()], options)
    if name == "numpy" and len(problem.matrices) == 1:
        return _call_function("numpy.linalg", "eigh", problem, [problem.matrix], {})
    if problem.selection.is_subset:
        return None
    if name in ("arpack", "arpack-shift-invert"):
        options = iterative.build_arpack_options(
            problem, problem.sigma if name == "arpack" else iterative.choose_shift(problem)
        )
        options["v0"] = Expression(f"np.random.default_rng(0).uniform(-1, 1, {problem.size})")
        options |= getattr(seed_arpack(eigsh), "keywords", {})
        return _call_function(
            "scipy.sparse.linalg", "eigs" if problem.is_complex else "eigsh", problem, [problem.matrix], options
        )
    if name == "lobpcg":
        block = f"np.random.default_rng(0).standard_normal(({problem.size}, {problem.components})).astype(matrix.dtype)"
        options = iterative.build_lobpcg_options(problem)
        return _call_function("scipy.sparse.linalg", "lobpcg", problem, [problem.matrix, Expression(block)], options)
    return None


def _call_function(module: str, name: str, problem: Any, positional: list[Any], options: dict[str, Any]) -> Snippet:
    keywords = {key: value for key, value in options.items() if value is not None}
    return call_eigensolver(
        [f"from {module} import {name}"], f"{name}({format_arguments(problem, positional, keywords)})"
    )


def _call_kernel_pca(eigen_solver: str, problem: Any) -> Snippet:
    options = build_estimator_options(problem) | {"eigen_solver": eigen_solver, "random_state": 0}
    imports, lines = ["from sklearn.decomposition import KernelPCA"], []
    if problem.kernel.name == "laplacian":  # KernelPCA accepts it only as a precomputed matrix
        imports.append("from sklearn.metrics.pairwise import laplacian_kernel")
        call = f"laplacian_kernel({{}}, points, gamma={options.pop('gamma')!r})"
        lines = [f"{name} = {call.format(name)}" for name in ("new_points", "points") if len(getattr(problem, name))]
        options["kernel"] = "precomputed"
    snippet = fit_estimator(
        imports, f"KernelPCA({format_arguments(problem, [], options)})", bool(len(problem.new_points))
    )
    return Snippet(imports, [*lines, *snippet.lines])
