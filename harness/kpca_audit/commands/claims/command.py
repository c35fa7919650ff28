"""Recomputes the published claims, or those in a user's claim file."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from importlib.util import find_spec
from pathlib import Path

from mpmath import mp

from kpca_audit.analysis.lesson_fits import WORKING_DIGITS
from kpca_audit.commands.claims.catalogue import Claim, load_published_claims
from kpca_audit.commands.claims.comparison import compare_quantities
from kpca_audit.commands.claims.experiments import run_experiments
from kpca_audit.commands.claims.report import ClaimResult, ClaimsReport, build_report
from kpca_audit.reporting.report import protect_inputs
from kpca_audit.runner.options import validate_arguments
from kpca_cases.errors import InputError
from kpca_cases.progress import track_progress


@protect_inputs
@validate_arguments
def claims(only: str | Sequence[str] = (), *, file: str | Path | None = None, all: bool = False) -> ClaimsReport:
    """Recompute published claims about Kernel PCA, and compare them with the stated values.

    Parameters
    ----------
    only : str or sequence of str, optional
        Claim ids or glob patterns. By default every claim is selected and, without `file`, the IX lesson's six
        experiments are run too.
    file : str or Path, optional
        A TOML claim file (docs/claims.md) to check instead of the two lessons.
    all : bool, default False
        Also run the claims that take minutes or need the umap extra. Otherwise such a claim runs only if `only`
        contains its exact id.

    Returns
    -------
    ClaimsReport
        `verdicts` maps each recomputed claim's id to "holds", "refuted" or "varies".

    Raises
    ------
    InputError
        If `file` is invalid, or a pattern in `only` matches no claim.

    Examples
    --------
    >>> claims(["tri-eigenvalues", "tri-z0"]).verdicts
    {'tri-eigenvalues': 'holds', 'tri-z0': 'refuted'}
    """
    patterns = [only] if isinstance(only, str) else list(only)
    if file is None:
        available_claims = load_published_claims()
    else:
        from kpca_audit.commands.claims.claim_file import read_claim_file

        available_claims = read_claim_file(Path(file))
    selected_claims = _select_claims(available_claims, patterns)
    checkable_claims = [claim for claim in selected_claims if not claim.statement.unchecked]
    skip_reasons = {
        claim.id: reason
        for claim in checkable_claims
        if (reason := _get_skip_reason(claim, all or claim.id in patterns))
    }
    pending_claims = [claim for claim in checkable_claims if claim.id not in skip_reasons]
    results = [
        recompute_claim(claim) for claim in track_progress(pending_claims, "Recomputing claims", len(pending_claims))
    ]
    experiments = run_experiments() if file is None and not patterns else []
    return build_report(selected_claims, results, skip_reasons, experiments)


def recompute_claim(claim: Claim) -> ClaimResult:
    try:
        with mp.workdps(WORKING_DIGITS):
            comparisons = compare_quantities(claim.statement.stated, claim.compute_quantities())
    except InputError as error:
        raise InputError(f"claim [{claim.id}]: {error}") from error
    return ClaimResult(claim.id, claim.statement, comparisons)


def _select_claims(available_claims: list[Claim], patterns: list[str]) -> list[Claim]:
    selected_ids: set[str] = set()
    for pattern in patterns:
        matching_ids = {claim.id for claim in available_claims if claim.id == pattern or fnmatchcase(claim.id, pattern)}
        if not matching_ids:
            hint = "; pass a claim file with --file" if pattern.endswith(".toml") else ""
            raise InputError(f"no claim matches {pattern!r}{hint}")
        selected_ids |= matching_ids
    return [claim for claim in available_claims if not patterns or claim.id in selected_ids]


def _get_skip_reason(claim: Claim, is_requested: bool) -> str | None:
    if claim.statement.needs == "umap" and find_spec("umap") is None:
        return "requires the umap extra and --all"
    return "takes minutes; run with --all" if claim.statement.needs and not is_requested else None
