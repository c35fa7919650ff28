"""Runs the six experiments of the IX lesson on the recorded Rust answers and on each implementation."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import msgspec
from mpmath import mp

from kpca_audit.analysis.lesson_fits import WORKING_DIGITS, Solver, build_solver, get_recorded_fit
from kpca_audit.commands.claims.catalogue import load_published_claims
from kpca_audit.commands.claims.comparison import compare_quantities

FLOAT64_TOLERANCE = 1e-12  # from the lesson's first experiment
RECORDED_SOLVER_NAME = "IX (recorded)"


class Experiment(msgspec.Struct, forbid_unknown_fields=True, frozen=True):
    title: str
    claims: tuple[str, ...]
    predicts_a_defect: bool = False  # if so, a correct implementation deviates from the prediction


@dataclass(frozen=True)
class ExperimentResult:
    """`deviations` maps each solver's name to its results that differ from the prediction."""

    experiment: Experiment
    deviations: dict[str, list[str]]


@cache
def load_experiments() -> list[Experiment]:
    content = Path(__file__).with_suffix(".toml").read_bytes()
    return msgspec.toml.decode(content, type=dict[str, list[Experiment]])["experiment"]


def run_experiments() -> list[ExperimentResult]:
    solvers: dict[str, Solver] = {RECORDED_SOLVER_NAME: get_recorded_fit}
    solvers |= {name: build_solver(name) for name in ("ix", "numpy", "sklearn", "mpmath")}
    return [
        ExperimentResult(experiment, {name: find_deviations(experiment, solver) for name, solver in solvers.items()})
        for experiment in load_experiments()
    ]


def find_deviations(experiment: Experiment, solver: Solver) -> list[str]:
    claims = [claim for claim in load_published_claims() if claim.id in experiment.claims]
    try:
        with mp.workdps(WORKING_DIGITS):
            return [
                f"{comparison.quantity}: {comparison.recomputed} (predicted: {comparison.stated})"
                for claim in claims
                for comparison in compare_quantities(
                    claim.statement.stated, claim.compute_quantities(solver), FLOAT64_TOLERANCE
                )
                if comparison.verdict not in ("holds", None)
            ]
    except ValueError as refusal:  # Refused, or scikit-learn's input validation
        return [f"refused: {str(refusal).splitlines()[0]}"]
