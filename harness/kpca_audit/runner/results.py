"""The outcome of one implementation on one case."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from kpca_audit.verification.reference import Comparison
from kpca_audit.verification.verdict import Verdict, is_conclusive, is_failure


@dataclass(frozen=True, kw_only=True)
class Result:
    """One entry of `results` in report.json. The field names are its keys, and so are public (docs/formats.md)."""

    case: str
    implementation: str
    problem: str
    verdict: Verdict
    cause: str | None = None
    stateful: bool = False  # the failure occurs only after earlier calls
    seconds: float | None = None
    setting: str = ""  # sizes, kernel and k
    digits: float | None = None
    check: str | None = None  # the one that failed
    detail: str = ""
    ratios: dict[str, float | None] = field(default_factory=dict)  # None for a skipped check
    evidence: Sequence[Comparison] = ()
    stderr: str = ""
    notes: dict[str, Any] = field(default_factory=dict)
    warnings: Sequence[str] = ()
    replay: str = ""
    shared: bool = False  # false for a user's own case
    answerable: bool = True
    digest: str | None = None  # of the content of a user's own case
    cached: bool = False  # `seconds` is the time of an earlier call
    small_eigenvalue_digits: float | None = None
    false_negative_eigenvalues: bool = False  # returned for a positive definite matrix

    @property
    def skipped(self) -> list[str]:
        return [name for name, ratio in self.ratios.items() if ratio is None]

    @property
    def has_unresolved_eigenvalues(self) -> bool:
        """Whether an eigensolver's eigenvalues were checked, but not each one's relative accuracy."""
        return "orthogonality" in self.ratios and self.small_eigenvalue_digits is None

    def fails(self, *, strict: bool = False) -> bool:
        return is_failure(self.verdict, shared=self.shared, strict=strict)

    def is_judged(self, *, strict: bool = False) -> bool:
        return self.fails(strict=strict) or is_conclusive(self.verdict)

    def build_record(self) -> dict[str, Any]:
        return vars(self) | {"evidence": list(map(vars, self.evidence)), "skipped": self.skipped}


def count_judged(results: Sequence[Result], *, strict: bool = False) -> int:
    """Correct refusals alone count as nothing judged, unless no case has an answer."""
    judged = [result for result in results if result.is_judged(strict=strict)]
    has_only_refusals = all(result.verdict == "pass" and not result.answerable for result in judged)
    return 0 if has_only_refusals and any(result.answerable for result in results) else len(judged)
