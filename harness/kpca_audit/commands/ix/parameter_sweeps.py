"""Measures the range of a parameter in which a defect occurs: verdicts and correct digits at each value."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

from kpca_audit.analysis.lesson_fits import LINEAR_KERNEL
from kpca_audit.reporting.document import Figure
from kpca_audit.reporting.figures import MARKERS, load_or_render_figure
from kpca_audit.runner.evaluation import compute_reference
from kpca_audit.verification.digits import compute_correct_digits
from kpca_audit.verification.reference import ReferenceSolution
from kpca_audit.verification.verdict import Verdict, verify_answer
from kpca_cases.conventions import Conventions
from kpca_cases.problems import Answer, Array, KernelPCAProblem
from kpca_implementations import ix, textbook

SOLVERS: dict[str, Callable[[KernelPCAProblem], Answer]] = {
    "ix": ix.solve_kpca,
    "ix-repaired": ix.solve_repaired_kpca,
    "numpy": textbook.solve_kpca,
}


@dataclass(frozen=True)
class ParameterSweep:
    """For each solver's name, the verdict and the number of correct digits at each parameter value."""

    verdicts: dict[str, dict[float, Verdict]]
    digits: dict[str, dict[float, float]]

    def find_values_with_verdict(self, ix_verdict: Verdict) -> list[float]:
        return [value for value, verdict in self.verdicts["ix"].items() if verdict == ix_verdict]

    def find_values_without_correct_digits(self) -> list[float]:
        return [value for value, digits in self.digits["ix"].items() if digits < 1]

    def plot_digits(self, figure_name: str, x_label: str, caption: str) -> Figure:
        return load_or_render_figure(figure_name, caption, partial(_draw_digits, self.digits, x_label), (4.5, 2.8))


def _draw_digits(digits_by_solver: dict[str, dict[float, float]], x_label: str, figure: Any) -> None:
    axes = figure.subplots()
    for (name, digits), marker, size in zip(digits_by_solver.items(), MARKERS, (6, 4, 3), strict=False):
        axes.plot([*digits], [*digits.values()], marker=marker, markersize=size, linewidth=size / 3, label=name)
    axes.set(xscale="log", xlabel=x_label, ylabel="correct digits", ylim=(-0.5, 16.8), yticks=range(0, 17, 4))
    axes.legend(loc="center left")


def sweep_parameter(make_points: Callable[[float], Array], values: Iterable[float], components: int) -> ParameterSweep:
    """Uses the linear kernel, and the training points as new points, to verify both fit_transform and transform."""
    sweep = ParameterSweep({name: {} for name in SOLVERS}, {name: {} for name in SOLVERS})
    for value in values:
        problem = KernelPCAProblem(make_points(value), LINEAR_KERNEL, components, make_points(value))
        reference = compute_reference(problem)
        assert isinstance(reference, ReferenceSolution)
        for name, solver in SOLVERS.items():
            result = verify_answer(reference, solver(problem), Conventions())
            sweep.verdicts[name][value] = result.verdict
            sweep.digits[name][value] = (result.answer and compute_correct_digits(reference, result.answer)) or 0
    return sweep
