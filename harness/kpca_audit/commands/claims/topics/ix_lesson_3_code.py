"""Claims of the IX lesson on the behaviour of the Rust code."""

import numpy as np
from mpmath import mp

from kpca_audit.analysis.lesson_fits import (
    LINEAR_KERNEL,
    Fit,
    Solver,
    fit_kpca,
    get_recorded_fit,
    load_recordings_by_id,
)
from kpca_audit.analysis.quantities import Quantities, UpToSigns
from kpca_audit.commands.claims.catalogue import register_claims
from kpca_audit.commands.claims.experiments import find_deviations, load_experiments
from kpca_cases.families.lessons import generate_cross, generate_three_points
from kpca_cases.kernels import Kernel
from kpca_cases.problems import KernelPCAProblem
from kpca_implementations import ix

_NAN_KERNEL = Kernel("polynomial", degree=1.5, coef0=0)


@register_claims("epsilon-algebra")
def compute_cross_spectrum() -> Quantities:
    epsilon = mp.mpf(5e-7)
    fit = fit_kpca(generate_cross(float(epsilon)), LINEAR_KERNEL, 2).align_signs(2)
    first_eigenvalue, second_eigenvalue = fit.eigenvalues
    return {
        "λ₁ and λ₂/ε²": [first_eigenvalue, second_eigenvalue / epsilon**2],
        "ε at the threshold": epsilon * mp.sqrt(1e-12 / second_eigenvalue),
        "λ₂ at ε = 5e-7": second_eigenvalue,
        "λ₂·v": second_eigenvalue * fit.eigenvectors[2, 1],
        "λ₂·v over the score": second_eigenvalue * fit.eigenvectors[2, 1] / fit.scores[2, 1],
    }


@register_claims("ix-linear-tolerance")
def compute_linear_score_error(solver: Solver = get_recorded_fit) -> Quantities:
    new_points = np.array([[2.0]])
    actual = fit_kpca(generate_three_points(), LINEAR_KERNEL, 1, solver, new_points).align_signs(2)
    expected = fit_kpca(generate_three_points(), LINEAR_KERNEL, 1, new_points=new_points).align_signs(2)
    errors = np.vstack([actual.scores - expected.scores, actual.new_scores - expected.new_scores])
    return {"largest error": np.abs(errors).max()}


@register_claims("ix-sweeps")
def count_sweep_deviations() -> Quantities:
    deviations = [find_deviations(experiment, get_recorded_fit) for experiment in load_experiments()[1:4]]
    return {"claims of experiments 2 to 4 that do not hold": sum(map(len, deviations))}


@register_claims("ix-threshold")
def compute_threshold_ratios() -> Quantities:
    fit_above, fit_below = (_fit_and_transform_cross(epsilon, get_recorded_fit) for epsilon in (7.08e-7, 7.07e-7))
    predicted_score = fit_below.eigenvalues[1] * fit_below.eigenvectors[2, 1]
    return {
        "transform over fit_transform at ε = 7.08e-7": fit_above.new_scores[2, 1] / fit_above.scores[2, 1],
        "transform over λ·v at ε = 7.07e-7": fit_below.new_scores[2, 1] / predicted_score,
    }


@register_claims("ix-epsilon-agree")
def compare_scores_above_threshold(solver: Solver = get_recorded_fit) -> Quantities:
    fit = _fit_and_transform_cross(1e-6, solver)
    return {"difference": np.abs(fit.scores - fit.new_scores).max()}


@register_claims("ix-epsilon-disagree")
def compare_scores_below_threshold(solver: Solver = get_recorded_fit) -> Quantities:
    fit = _fit_and_transform_cross(5e-7, solver)
    return {"fit_transform": UpToSigns(fit.scores[2:, 1]), "transform": UpToSigns(fit.new_scores[2:, 1])}


@register_claims("ix-nan-ok")
def fit_nan_kernel(solver: Solver = get_recorded_fit) -> Quantities:
    fit = fit_kpca(generate_cross(), _NAN_KERNEL, 2, solver)
    return {"every score is NaN": np.isnan(fit.scores).all(), "eigenvalues": fit.eigenvalues}


@register_claims("ix-nan-rotations")
def count_nan_kernel_rotations() -> Quantities:
    notes = ix.solve_kpca(KernelPCAProblem(generate_cross(), _NAN_KERNEL, 2, generate_cross())).notes
    return {"sweeps": notes["sweeps"], "rotations": notes["rotations"]}


@register_claims("ix-doc-alphas")
def evaluate_documented_projection() -> Quantities:
    recording, expected = load_recordings_by_id()["three/linear"], fit_kpca(generate_three_points(), LINEAR_KERNEL, 1)
    documented_scores = np.abs(recording.state["alphas"]) * np.sqrt(recording.answer["eigenvalues"])
    return {
        "largest distance of α·√λ from v": np.abs(documented_scores - np.abs(expected.eigenvectors)).max(),
        "largest distance from the scores": np.abs(documented_scores - np.abs(expected.scores)).max(),
    }


@register_claims("ix-component-bounds")
def get_component_count_errors() -> Quantities:
    return {"errors": [load_recordings_by_id()[f"refused/{k}-components"].answer.get("error") for k in ("no", "n")]}


def _fit_and_transform_cross(epsilon: float, solver: Solver) -> Fit:
    return fit_kpca(generate_cross(epsilon), LINEAR_KERNEL, 2, solver, generate_cross(epsilon))
