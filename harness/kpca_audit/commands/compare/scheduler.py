"""Plans the trials, runs them in worker processes and aggregates their results by method."""

import contextlib
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import partial

from joblib import cpu_count, delayed
from threadpoolctl import threadpool_limits

from kpca_audit.analysis.definition_checks import DefinitionCheck
from kpca_audit.analysis.embedding_metrics import compute_procrustes_similarity
from kpca_audit.analysis.sampling import Sample
from kpca_audit.commands.compare.methods import Method
from kpca_audit.commands.compare.results import MethodResult
from kpca_audit.commands.compare.trials import FitResult, refit_embedding, run_checks, score_embedding, score_transform
from kpca_audit.utils.parallel import create_parallel
from kpca_cases.problems import Array
from kpca_cases.progress import track_progress

# UMAP's batch takes longest. The fast methods follow, so that an interrupted run has their results.
EXECUTION_ORDER = ("umap", "pca", "kpca", "tsne", "mds")
NOT_INSTALLED_MESSAGE = "not installed; pip install umap-learn"


class TrialKind(StrEnum):
    DATA = "data"
    CONTROL = "control"
    CHECKS = "checks"
    SEED_REFIT = "refit with another seed"
    ORDER_REFIT = "refit with another row order"
    TRANSFORM = "held-out points"


@dataclass(frozen=True)
class Trial:
    method: Method
    kind: TrialKind
    run: Callable[[], FitResult]


def plan_trials(method: Method, sample: Sample, control_points: Array, repeats: int, seed: int) -> list[Trial]:
    if not method.is_installed:
        return []
    points, offsets = sample.points, range(1, repeats + 1)
    refit = partial(refit_embedding, method, points)
    calls: dict[TrialKind, list[Callable[[], FitResult]]] = {
        TrialKind.DATA: [partial(score_embedding, method, points, seed, sample.class_labels, verify=True)],
        TrialKind.CONTROL: [partial(score_embedding, method, control_points, seed)],
        TrialKind.CHECKS: [partial(run_checks, method, points, seed)],
        TrialKind.SEED_REFIT: [partial(refit, (seed + offset) % 2**32) for offset in offsets if not method.kernel],
        TrialKind.ORDER_REFIT: [partial(refit, seed, (seed, offset)) for offset in offsets],
        TrialKind.TRANSFORM: [partial(score_transform, method, points, seed)] * method.has_transform,
    }
    return [Trial(method, kind, call) for kind in calls for call in calls[kind]]


def run_trials(trials: Sequence[Trial], jobs: int | None) -> list[FitResult | None]:
    """Return each trial's result, or None if KeyboardInterrupt arrived before it finished.

    UMAP's trials form one batch, because each process that calls umap-learn compiles part of it.
    """
    indices = sorted(range(len(trials)), key=lambda i: EXECUTION_ORDER.index(trials[i].method.key))
    umap_indices = [i for i in indices if trials[i].method.key == "umap"]
    batches = [umap_indices] * bool(umap_indices) + [[i] for i in indices[len(umap_indices) :]]
    worker_count = max(min(jobs or cpu_count(), len(batches)), 1)
    parallel = create_parallel(worker_count, return_as="generator_unordered", batch_size=1, max_nbytes=None)
    description = "Fitting" + " (the first use of UMAP compiles it)" * bool(umap_indices)
    results: dict[int, FitResult] = {}
    with contextlib.suppress(KeyboardInterrupt):
        completed = parallel(delayed(_run_batch)({i: trials[i] for i in batch}) for batch in batches)
        for batch_results in track_progress(completed, description, len(batches)):
            results |= batch_results
    return [results.get(i) for i in range(len(trials))]


def aggregate_results(
    method: Method, trials: Sequence[Trial], results: Sequence[FitResult | None]
) -> tuple[MethodResult, list[DefinitionCheck]]:
    """Combine the `results` of those `trials` that belong to `method`."""
    fits = [
        (trial.kind, result or FitResult(error="interrupted"))
        for trial, result in zip(trials, results, strict=True)
        if trial.method is method
    ]

    def get_fits(kind: TrialKind) -> list[FitResult]:
        return [fit for fit_kind, fit in fits if fit_kind == kind] or [FitResult()]

    embedding = get_fits(TrialKind.DATA)[0].embedding

    def compute_stability(kind: TrialKind) -> float | None:
        refits = [fit.coordinates for fit in get_fits(kind) if fit.coordinates is not None]
        if not embedding or len(refits) < len(get_fits(kind)):
            return None
        return min(compute_procrustes_similarity(embedding.coordinates, coordinates) for coordinates in refits)

    kinds_by_error = {fit.error: kind for kind, fit in reversed(fits) if fit.error}
    problems = [f"{error} ({kind})" for error, kind in reversed(kinds_by_error.items())]
    fit_seconds = [fit.seconds for kind, fit in fits if fit.seconds is not None and kind != TrialKind.CONTROL]
    method_result = MethodResult(
        method=method.key,
        title=method.title,
        setting=method.setting,
        places_new_points=method.has_transform,
        uses_seed=not method.kernel,
        data=embedding,
        control=get_fits(TrialKind.CONTROL)[0].embedding,
        seed_stability=compute_stability(TrialKind.SEED_REFIT),
        order_stability=compute_stability(TrialKind.ORDER_REFIT),
        placement=get_fits(TrialKind.TRANSFORM)[0].transform_quality,
        seconds=min(fit_seconds, default=None),  # the minimum excludes one-time costs, such as compilation
        problems=problems if method.is_installed else [NOT_INSTALLED_MESSAGE],
    )
    checks = [check for _, fit in fits for check in fit.checks]
    if error := get_fits(TrialKind.CHECKS)[0].error:
        checks.append(
            DefinitionCheck(method.title, "its checks", "undecided", f"The checks did not complete: {error}.")
        )
    return method_result, checks


def _run_batch(trials: dict[int, Trial]) -> dict[int, FitResult]:
    """Run on one thread: the order of a parallel sum changes its last digit, and t-SNE amplifies the difference."""
    results = {}
    for index, trial in trials.items():
        try:
            with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
                results[index] = trial.run()
        except Exception as error:  # an exception in one library must not abort the other trials
            results[index] = FitResult(error=f"{type(error).__name__}: {error}")
    return results
