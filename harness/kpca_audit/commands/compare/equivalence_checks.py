"""PCA and classical MDS are special cases of Kernel PCA, so they are verified against the oracle's reference."""

from collections.abc import Callable
from dataclasses import replace

from kpca_audit.analysis.definition_checks import DefinitionCheck
from kpca_audit.runner.evaluation import compute_reference
from kpca_audit.verification.reference import ReferenceSolution
from kpca_audit.verification.tolerances import MAX_ERROR_RATIO
from kpca_audit.verification.verdict import verify_answer
from kpca_cases.conventions import Conventions
from kpca_cases.kernels import Kernel
from kpca_cases.problems import Answer, Array, KernelPCAProblem
from kpca_implementations.embeddings import DIMENSIONS, Embedding
from kpca_implementations.sklearn_pca_mds import solve_with_classical_mds


def check_embedding(method: str, points: Array, embedding: Embedding, kernel: Kernel) -> DefinitionCheck:
    """Check that the coordinates, and the transform of `points`, equal the Kernel PCA scores of `points`."""
    answer = Answer(
        scores=embedding.coordinates, new_scores=embedding.transform(points) if embedding.transform else None
    )
    problem = KernelPCAProblem(points, kernel, DIMENSIONS, points)
    return _check_against_oracle(method, f"equals the oracle's {kernel.name} Kernel PCA", problem, answer)


def check_rbf_equals_mds(
    method: str,
    points: Array,
    kernel: Kernel,
    solve_mds: Callable[[KernelPCAProblem], Answer] = solve_with_classical_mds,
) -> DefinitionCheck:
    problem = KernelPCAProblem(points, kernel, DIMENSIONS, points[:0])
    name = "equals classical MDS on the distances √(2 − 2k)"
    return _check_against_oracle(method, name, problem, solve_mds(problem))


def _check_against_oracle(method: str, name: str, problem: KernelPCAProblem, answer: Answer) -> DefinitionCheck:
    reference = compute_reference(replace(problem, new_points=problem.points[:0]), cache=False)
    if not isinstance(reference, ReferenceSolution):
        return DefinitionCheck(method, name, "undecided", reference.reason)
    result = verify_answer(reference, answer, Conventions(), problem)
    max_ratio = max((ratio for ratio in result.ratios.values() if ratio is not None), default=None)
    detail = result.detail or f"Maximum error ratio of the verdict rule, on {problem.size} points."
    return DefinitionCheck(method, name, result.verdict, detail, max_ratio, MAX_ERROR_RATIO)
