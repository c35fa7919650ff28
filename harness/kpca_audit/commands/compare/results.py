"""The result types of `compare`. Their field names are public attributes and keys of report.json."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from kpca_audit.analysis.definition_checks import DefinitionCheck
from kpca_audit.analysis.embedding_metrics import EmbeddingQuality
from kpca_audit.reporting.report import Report
from kpca_cases.problems import Array


@dataclass(frozen=True, eq=False)
class ScoredEmbedding:
    """`objective` is t-SNE's KL divergence or UMAP's cross-entropy, recomputed from `coordinates`."""

    coordinates: Array = field(repr=False)
    quality: EmbeddingQuality
    explained_variance: float | None
    objective: float | None


@dataclass(frozen=True)
class TransformQuality:
    """Scores of the transform of held-out points. `drift` measures its dependence on the rest of the batch."""

    trustworthiness: float
    drift: float


@dataclass(frozen=True, kw_only=True)
class MethodResult:
    """One method at one setting. A measurement that failed is None, and `problems` gives the reason.

    A stability is the minimum Procrustes similarity between `data` and a refit. `seconds` is the CPU time of one fit.
    """

    method: str
    title: str
    setting: float | None
    places_new_points: bool
    uses_seed: bool
    data: ScoredEmbedding | None = None
    control: ScoredEmbedding | None = None
    seed_stability: float | None = None
    order_stability: float | None = None
    placement: TransformQuality | None = None
    seconds: float | None = None
    problems: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True)
class ComparisonReport(Report):
    """The report of `compare`, with its measurements."""

    results: Sequence[MethodResult] = field(default=(), repr=False)
    checks: Sequence[DefinitionCheck] = field(default=(), repr=False)
    recommendation: Sequence[str] = field(default=(), repr=False)
