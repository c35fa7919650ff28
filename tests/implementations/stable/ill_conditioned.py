"""A generator of ill-conditioned problems, and the in-process verdict of `stable` on a problem."""

from dataclasses import replace

import numpy as np

from kpca_audit.runner.evaluation import compute_reference
from kpca_audit.verification.reference import InvalidProblem, ReferenceSolution
from kpca_audit.verification.verdict import VERDICTS_WORST_FIRST, verify_answer
from kpca_cases.conventions import Conventions
from kpca_cases.errors import Refused, Unsupported
from kpca_cases.kernels import Kernel
from kpca_cases.problems import KernelPCAProblem
from kpca_implementations.stable import solve_kpca


@np.errstate(all="ignore")
def generate_ill_conditioned_problem(seed, kernel_names, sizes=(2, 30)):
    """Draw from multiple eigenvalues, duplicates, graded columns, outliers, offsets, extreme scales and γ."""
    rng = np.random.default_rng(seed)

    def draw_optional_factor(low, high):
        return 10 ** rng.uniform(low, high) if rng.random() < 0.4 else 1.0

    n, p = rng.integers(*sizes), rng.choice([1, 2, 3, 5, 40])
    gaussian_points = rng.standard_normal((n + 3, p))
    angles = 2 * np.pi * np.arange(n + 3)[:, None] / n + np.pi / 2 * np.arange(p)
    point_sets = [
        gaussian_points,
        np.round(gaussian_points),
        gaussian_points[rng.integers(3, size=n + 3)] + gaussian_points * rng.choice([0, 1e-12, 1e-6]),
        gaussian_points * 10.0 ** -rng.integers(12, size=p),
        gaussian_points * 10.0 ** rng.integers(-4, 5, size=(n + 3, 1)),
        gaussian_points[:, :1] * gaussian_points[0],
        np.cos(angles),
    ]
    coordinates = point_sets[rng.integers(len(point_sets))]
    coordinates[n:] *= draw_optional_factor(-5, 12)
    scale = draw_optional_factor(-170, 155)
    coordinates = np.nan_to_num((coordinates + (draw_optional_factor(0, 15) - 1) * rng.choice([-1, 1], p)) * scale)
    kernel_name = str(rng.choice(kernel_names))
    gamma = (
        draw_optional_factor(-20, 5)
        * draw_optional_factor(-2, 2)
        / np.float64(scale) ** (1 if kernel_name == "laplacian" else 2)
    )
    gamma = np.clip(gamma if rng.random() < 0.9 else 10 ** rng.uniform(-300, 300), 1e-300, 1e300)
    kernel = Kernel(kernel_name, float(gamma), float(rng.choice([1, 2, 3, 2.5])), float(rng.choice([0, 1, -1])))
    components = rng.integers(1, n + 1 if n < 100 else 13)
    return KernelPCAProblem(coordinates[:n], kernel, int(components), coordinates[n:])


def compute_verdict(problem):
    """Return the worse verdict of fit_transform and transform. An answer outside the binary64 range may be refused."""
    reference = compute_reference(problem, cache=False)
    try:
        answer = solve_kpca(problem)
    except Unsupported:
        return "unsupported"
    except Refused:
        if not isinstance(reference, ReferenceSolution):
            return "pass"
        return "unsupported" if reference.allows_refusal(Conventions()) else "error"
    if not isinstance(reference, ReferenceSolution):
        return "fail" if isinstance(reference, InvalidProblem) else "undecided"
    verdicts = [verify_answer(reference, answer, Conventions()).verdict]
    training_problem = replace(problem, new_points=problem.points)
    verdicts.append(verify_answer(reference, solve_kpca(training_problem), Conventions(), training_problem).verdict)
    return min(verdicts, key=VERDICTS_WORST_FIRST.index)
