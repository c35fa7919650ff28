"""The result of a sweep, including the γ and the component that separate its groups or its classes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from kpca_audit.commands.sweep.projections import IDENTITY, NEGLIGIBLE_RATIO, Projection
from kpca_audit.commands.sweep.significance import SIGNIFICANCE_LEVEL, Significance
from kpca_cases.kernels import Kernel
from kpca_cases.problems import Array
from kpca_cases.tables import Table

Codes = NDArray[np.intp]
Finding = Literal["structure", "inconclusive", "none"]
SHUFFLE_COUNT = 999
NEAR_BEST_RATIO = 0.9  # a component this close to the best separation is preferred if it comes earlier
MIN_WINDOW_RATIO = 0.75  # of the suggested component's separation


@dataclass(frozen=True)
class Separation:
    """The γ and component that separate groups. A share is the between-group fraction of a component's variance."""

    window: tuple[float, float]
    suggested_gamma: float
    rank: int  # of the component that separates them at the suggested γ
    share: float
    linear_share: float  # on linear PCA's best component
    ranks: list[int]  # of the best component at each γ of the grid
    shares: list[float]


@dataclass(frozen=True)
class ClassSeparation(Separation):
    """The separation of the user's classes, with its permutation test."""

    separate: bool
    p_value: float
    shuffled_share: float  # the 95% quantile over shuffled labels


def measure_class_separation(
    projections: Sequence[Projection], linear_scores: Array, codes: Codes, significance: Significance, seed: int
) -> ClassSeparation:
    """Each shuffle is also maximised over all γ and components, which corrects for multiple testing."""
    # Duplicate rows with the same label are not independent, so they count once.
    rows = np.sort(np.unique(np.column_stack([significance.representatives, codes]), axis=0, return_index=True)[1])
    scores = np.hstack([projection.scores[rows] for projection in projections if IDENTITY not in projection.marks])
    scores, classes = _normalise_columns(scores - scores.mean(axis=0)), codes[rows]
    rng = np.random.default_rng(seed)
    maxima = np.array([_compute_shares(rng.permutation(scores), classes).max() for _ in range(SHUFFLE_COUNT)])
    p_value = float(1 + np.sum(maxima >= _compute_shares(scores, classes).max() - 1e-9)) / (1 + SHUFFLE_COUNT)
    return ClassSeparation(
        **vars(locate_separation(projections, linear_scores, codes)),
        separate=p_value <= SIGNIFICANCE_LEVEL,
        p_value=p_value,
        shuffled_share=float(np.quantile(maxima, 1 - SIGNIFICANCE_LEVEL)),
    )


def locate_separation(projections: Sequence[Projection], linear_scores: Array, codes: Codes) -> Separation:
    """Find the γ and the component that best separate the groups in `codes`."""
    shares = np.array([_compute_shares(_normalise_columns(projection.scores), codes) for projection in projections])
    eigenvalues = np.array([projection.eigenvalues for projection in projections])
    # A component with a negligible eigenvalue has half weight, because a plot would not show it.
    weighted = np.where(eigenvalues >= NEGLIGIBLE_RATIO * eigenvalues[:, :1], shares, shares / 2).round(9)
    weighted[[IDENTITY in projection.marks for projection in projections]] = -1
    component = int(np.argmax(weighted.max(axis=0) >= NEAR_BEST_RATIO * weighted.max()))
    eigenvalue_gaps = eigenvalues[:, component] - eigenvalues[:, component + 1 :].max(axis=1, initial=0)
    gamma_index = int(np.lexsort((eigenvalue_gaps, weighted[:, component]))[-1])  # the eigenvalue gap breaks ties
    outside = np.flatnonzero(weighted.max(axis=1) < MIN_WINDOW_RATIO * weighted[gamma_index, component])
    low = outside[outside < gamma_index].max(initial=-1) + 1
    high = outside[outside > gamma_index].min(initial=len(projections)) - 1
    return Separation(
        window=(projections[low].gamma, projections[high].gamma),
        suggested_gamma=projections[gamma_index].gamma,
        rank=component + 1,
        share=float(shares[gamma_index, component]),
        linear_share=float(_compute_shares(_normalise_columns(linear_scores), codes).max()),
        ranks=(shares.argmax(axis=1) + 1).tolist(),
        shares=shares.max(axis=1).tolist(),
    )


def _normalise_columns(scores: Array) -> Array:
    return np.asarray(scores / np.where(scores.any(axis=0), np.hypot.reduce(scores), 1))


def _compute_shares(unit_scores: Array, codes: Codes) -> Array:
    """Σ size·mean² over the groups, for each centred column of length 1."""
    order = np.argsort(codes, kind="stable")
    sizes = np.bincount(codes)
    sums = np.add.reduceat(unit_scores[order], np.cumsum(sizes) - sizes)
    return np.asarray(np.sum(sums**2 / sizes[:, None], axis=0))


@dataclass(frozen=True, eq=False, kw_only=True)
class SweepResult:
    table: Table
    cautions: list[str]
    is_standardised: bool
    kernel: Kernel
    median_gamma: float
    projections: list[Projection]
    control_scores: list[Array]  # the first two components of one uniform control, at the same γ
    significance: Significance
    groups: Codes  # from 0; all 0 without structure
    structure: Separation | None
    classes: ClassSeparation | None
    seed: int

    @property
    def finding(self) -> Finding:
        if self.structure:
            return "structure"
        return "inconclusive" if self.significance.p_value <= SIGNIFICANCE_LEVEL else "none"

    @property
    def suggested_separation(self) -> Separation | None:
        """The separation that determines the suggested γ: of the groups, or else of classes that separate."""
        return self.structure or (self.classes if self.classes and self.classes.separate else None)

    @property
    def featured_projection(self) -> Projection:
        gamma = self.suggested_separation.suggested_gamma if self.suggested_separation else self.median_gamma
        return min(self.projections, key=lambda projection: max(projection.gamma / gamma, gamma / projection.gamma))
