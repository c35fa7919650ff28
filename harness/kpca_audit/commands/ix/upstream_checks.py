"""Evaluates IX's own ring test, and two statements in its documentation."""

from collections.abc import Callable

import numpy as np

from kpca_audit.analysis.lesson_fits import (
    LINEAR_KERNEL,
    RBF_KERNEL,
    build_solver,
    fit_kpca,
    get_recorded_fit,
    load_recordings_by_id,
)
from kpca_audit.analysis.lesson_metrics import compute_spread_to_gap_ratio, fit_rings, generate_random_controls
from kpca_audit.analysis.quantities import format_value
from kpca_audit.reporting.document import Block, Cell, Code, Heading, Paragraph, Table
from kpca_cases.families.lessons import generate_line, generate_rings, generate_three_points
from kpca_cases.problems import Array

RingTestResults = dict[str, dict[str, list[bool]]]  # by assertion, then by data set

# The keys of ASSERTIONS, and those of `data_sets` below, are keys of report.json.
ASSERTIONS: dict[str, Callable[[Array], bool]] = {
    "IX's": lambda scores: bool(np.mean(scores[:, 0] ** 2) > 1e-4),
    "proposed": lambda scores: compute_spread_to_gap_ratio(scores) < 0.1,
}
PROPOSED_ASSERTION_TEXT = """\
fit 7 components at γ = 0.5, and assert that for at least one of them
    gap > 10 × max(range of the inner ring's scores, range of the outer ring's scores)
where gap is the distance between those two ranges"""


def run_ring_test() -> RingTestResults:
    """Evaluate each assertion on each data set. The first four points are treated as one ring."""
    data_sets = {
        "the rings": [generate_rings()],
        "a line": [generate_line()],
        "random points": list(generate_random_controls()),
    }
    scores_by_data_set = {
        name: [fit_kpca(points, RBF_KERNEL, 7, build_solver("ix")).scores for points in samples]
        for name, samples in data_sets.items()
    }
    return {
        name: {data_set: [*map(assertion, scores)] for data_set, scores in scores_by_data_set.items()}
        for name, assertion in ASSERTIONS.items()
    }


def build_ring_test_section(results: RingTestResults) -> list[Block]:
    rows: list[list[str | Cell]] = [
        [name, *(_build_cell(passes, is_control=index > 0) for index, passes in enumerate(by_data_set.values()))]
        for name, by_data_set in results.items()
    ]
    caption = "Each data set has eight points: evenly spaced on the line, and Gaussian in the random sets."
    return [
        Heading("IX's ring test"),
        Paragraph(
            "IX's test of two concentric rings asserts that the first component's mean square exceeds 1e-4. That mean "
            "square is λ₁/n, which does not measure separation. This assertion fails on data without rings:"
        ),
        Code(PROPOSED_ASSERTION_TEXT),
        Table(["assertion", *results["IX's"]], rows, caption),
    ]


def build_documentation_section() -> list[Block]:
    fit = fit_kpca(generate_three_points(), LINEAR_KERNEL, 1, get_recorded_fit)
    alphas = np.ravel(load_recordings_by_id()["three/linear"].state["alphas"])
    ring_means = fit_rings(0.5, get_recorded_fit).scores.reshape(2, 4, 7).mean(axis=1).round(12)
    return [
        Heading("Two errors in IX's documentation"),
        Paragraph(
            "The module's documentation gives the projection as α·√λ. The stored α is v/√λ, so that formula gives the "
            "unit vector v. It should read α·λ."
        ),
        Table(
            ["on the points 0, 1, 3", "recorded value"],
            [
                ["α·√λ, as documented", format_value(alphas * np.sqrt(fit.eigenvalues), 4)],
                ["α·λ", format_value(alphas * fit.eigenvalues, 4)],
                ["scores", format_value(fit.scores[:, 0], 4)],
            ],
        ),
        Paragraph(
            "A note on an earlier ring test says that every component has a mean of zero on each ring. That is false "
            "for the radial component, which is the one that separates the rings."
        ),
        Table(
            ["mean score at γ = 0.5", *map(str, range(1, 8))],
            [[name, *(format_value(mean, 3) for mean in ring_means[i])] for i, name in enumerate(("inner", "outer"))],
        ),
    ]


def _build_cell(passes: list[bool], *, is_control: bool) -> Cell:
    text = f"passes on {sum(passes)} of {len(passes)}" if len(passes) > 1 else "passes" if passes[0] else "fails"
    return Cell(text, "bad" if any(passes) == is_control else "good")
