"""Causes that only the implementation can confirm, by answering a related problem."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from kpca_audit.diagnosis.diagnose import Diagnosis
from kpca_audit.diagnosis.hypothesis import DiagnosisInput
from kpca_audit.diagnosis.matrix_hypotheses import EXPANDED_DISTANCES, build_expanded_matrices
from kpca_audit.diagnosis.scale_experiment import ABSOLUTE_TOLERANCE
from kpca_audit.diagnosis.state import find_state_failures
from kpca_audit.diagnosis.transform_hypotheses import OPPOSITE_SIGNS, get_projections
from kpca_cases.problems import Problem

BATCH_DEPENDENCE = "the transform depends on the batch: a point gets different scores in a different batch"
OFFSET_FACTOR, MAX_MARGINAL_ERROR = 4096, 1e-9  # the error of expanded distances grows with the square of the offset
MAX_PROBE_SIZE = 130  # a larger related problem takes too long


def probe_scale(diagnosis: Diagnosis) -> None:
    """A confirmed absolute tolerance is also the likely cause of smaller errors on problems that cannot be scaled."""
    if (search := diagnosis.trigger_search) is None:
        return
    pending = diagnosis.pending
    if OPPOSITE_SIGNS in diagnosis.spec.fallback_hypotheses:  # rounding decides a sign, so any scale may pass by chance
        pending = {
            index: entry
            for index, entry in pending.items()
            if not (entry.answered and OPPOSITE_SIGNS.explains_failure(entry.answered))
        }
    causes = search.find_scale_triggers(pending)
    diagnosis.causes |= causes
    confirmed = {
        index: diagnosis.failures[index]
        for index, cause in causes.items()
        if cause.startswith(ABSOLUTE_TOLERANCE) and index in diagnosis.failures
    }
    if not confirmed:
        return
    errors = (np.ldexp(_estimate_fit_error(entry), 2 * entry.reference.exponent) for entry in confirmed.values())
    bound, scaling = 20 * float(max(errors)), search.transformations.scalings[0]
    for index, failure in diagnosis.pending.items():
        fit = failure.answered.fit if failure.answered and scaling.measure(failure) is None else None
        if fit and not fit.is_within_tolerance and fit.is_within_error(fit.reference.scale_eigenvalue(bound)):
            diagnosis.similar_causes[index] = causes[min(confirmed)]


def probe_offset(diagnosis: Diagnosis) -> None:
    """Kernel PCA: the error matches that of expanded distances, and vanishes when the points are at the origin."""
    diagnosis.assign_cause(
        EXPANDED_DISTANCES,
        lambda failure: (
            all(control.fit.is_within_tolerance for control in diagnosis.get_controls(failure))
            and not failure.fit.is_within_tolerance
            and _depends_on_offset(diagnosis, failure.reference, _estimate_fit_error(failure))
        ),
    )
    for index, observation in diagnosis.observations.items():
        reference = observation.refused
        if reference and index not in diagnosis.causes and _depends_on_offset(diagnosis, reference, reference.norm):
            diagnosis.causes[index] = EXPANDED_DISTANCES


def probe_batch(diagnosis: Diagnosis) -> None:
    """Kernel PCA: rounding also varies with the batch, so small errors count only once a large one is confirmed."""
    if diagnosis.assign_cause(BATCH_DEPENDENCE, partial(_depends_on_batch, diagnosis, 1e-5)):
        diagnosis.assign_cause(BATCH_DEPENDENCE, partial(_depends_on_batch, diagnosis, 0))


def probe_state(diagnosis: Diagnosis) -> None:
    """The built-in implementations keep no state."""
    search, failures = diagnosis.trigger_search, diagnosis.pending
    if search and failures and not search.runner.client.subject.built_in:
        timeouts = {index for index, entry in diagnosis.observations.items() if entry.verdict == "timeout"}
        causes = find_state_failures(search.runner, failures, diagnosis.history, timeouts)
        diagnosis.causes |= causes
        diagnosis.stateful_indices |= causes.keys()


def _estimate_fit_error(failure: DiagnosisInput) -> float:
    """Express the error of the fit as an eigenvalue in the reference's scale, at most the norm."""
    if (context := failure.fit.context) is None:
        return float(failure.reference.norm)
    ratios = [values for name, values in context.ratios.items() if name != "orthogonality" and values is not None]
    return float(min(max(values.max() for values in ratios) * context.tolerance.absolute, failure.reference.norm))


def _depends_on_offset(diagnosis: Diagnosis, reference: Any, observed_error: float) -> bool:
    problem = reference.problem
    if problem.size > MAX_PROBE_SIZE or (expanded := next(build_expanded_matrices(problem), None)) is None:
        return False
    predicted_error = float(np.linalg.norm(np.ldexp(expanded, -2 * reference.exponent) - reference.matrix))
    if not (min(predicted_error, reference.norm) / 100 < observed_error < 100 * predicted_error):
        return False
    origin = problem.points[0]
    probe = diagnosis.run_probe(
        replace(problem, points=problem.points - origin, new_points=problem.new_points - origin)
    )
    if not (probe and probe.is_within_tolerance):
        return False
    if predicted_error < MAX_MARGINAL_ERROR * reference.norm:  # rounded input gives an error that grows only linearly
        shift = (OFFSET_FACTOR - 1) * origin
        far = diagnosis.run_probe(
            replace(problem, points=problem.points + shift, new_points=problem.new_points + shift)
        )
        if far and _estimate_fit_error(far) / far.reference.norm < OFFSET_FACTOR**1.5 * observed_error / reference.norm:
            return False
    return not ((repeated := diagnosis.run_probe(problem)) and repeated.is_within_tolerance)


def _depends_on_batch(diagnosis: Diagnosis, min_relative_error: float, failure: DiagnosisInput) -> bool:
    """The worst point has the same error when the request is repeated, and a different one in a different batch."""
    problem = failure.request
    if max(problem.size, len(problem.new_points)) > MAX_PROBE_SIZE or not failure.fit.is_within_tolerance:
        return False
    if failure.context is None or not (projections := get_projections(failure.context)) or not projections[0].size:
        return False
    actual, expected, allowed = projections
    if np.abs(actual - expected).max() < min_relative_error * np.abs(expected).max():
        return False
    row = int(np.argmax((np.abs(actual - expected) / allowed).max(axis=1)))
    point = problem.new_points[row : row + 1]
    batch = point if len(problem.new_points) > 1 else np.vstack([point, problem.points])
    errors = [
        _probe_row_error(diagnosis, problem, row),
        _probe_row_error(diagnosis, replace(problem, new_points=batch), 0),
    ]
    original, margin = np.linalg.norm((actual - expected)[row]), np.linalg.norm(allowed[row])
    repeated, rebatched = (abs(error - original) / (margin + 1e-3 * original) for error in errors)
    return bool(repeated <= 1 < rebatched)


def _probe_row_error(diagnosis: Diagnosis, problem: Problem, row: int) -> float:
    probe = diagnosis.run_probe(problem)
    projections = get_projections(probe.context) if probe and probe.context and probe.fit.is_within_tolerance else None
    return float(np.linalg.norm((projections[0] - projections[1])[row])) if projections else math.nan
