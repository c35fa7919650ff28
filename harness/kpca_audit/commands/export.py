"""The `export` command: cases with certified answers, as test vectors for other projects."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from kpca_audit.problem_kinds import get_problem_spec
from kpca_audit.runner.evaluation import compute_reference
from kpca_audit.runner.options import SuiteOptions, expand_options
from kpca_audit.runner.selection import select_cases
from kpca_audit.utils.mapping import map_with_cache
from kpca_audit.verification.kernel_pca import KernelPCAReference
from kpca_audit.verification.reference import InvalidProblem, ReferenceSolution
from kpca_audit.verification.score_tolerances import compute_score_tolerances
from kpca_audit.verification.tolerances import Tolerance
from kpca_cases import protocol
from kpca_cases.conventions import Conventions
from kpca_cases.errors import InputError
from kpca_cases.problems import Answer, Array
from kpca_cases.recordings import ROUTES_SUFFIX
from kpca_cases.suite import Case
from kpca_oracle.errors import Undecided


@expand_options
def export(*, precision: str | None = None, **options: Unpack[SuiteOptions]) -> str:
    """Return test vectors as JSON Lines, with one line for each request (docs/formats.md).

    Parameters
    ----------
    precision : {"double", "single"}, optional
        The format to which the inputs are rounded, and for which the tolerances are computed.
    **options

    Examples
    --------
    >>> import json
    >>> json.loads(export(cases="three").splitlines()[0])["expected"]["eigenvalues"]
    [4.666666666666667]
    """
    conventions, cases = Conventions(precision=precision or "double"), select_cases(options).cases
    argument_lists = [(case, conventions) for case in cases]
    return b"".join(map_with_cache(_encode_vectors, argument_lists, bytes, "Certifying")).decode()


def _encode_vectors(case: Case, conventions: Conventions) -> bytes:
    return b"".join(map(protocol.encode_message, _build_vectors(case, conventions)))


def _build_vectors(case: Case, conventions: Conventions) -> Iterator[dict[str, Any]]:
    problem, answer = conventions.round_problem(case.problem), None
    reference = compute_reference(problem)
    vector: dict[str, Any] = {
        "id": case.id,
        "why": case.reason,
        "flags": case.flags,
        "request": protocol.encode_request(problem),
    }
    if isinstance(reference, InvalidProblem):
        may_propagate = reference.is_nonfinite and conventions.get_nonfinite_policy(problem) == "propagate"
        yield vector | {"expected": {"error": reference.reason}, "may_propagate": may_propagate}
        return
    with suppress(Undecided, InputError):  # the latter for a size past the oracle's limits
        if isinstance(reference, ReferenceSolution) and not reference.count_failure:
            answer = get_problem_spec(problem.kind).compute_certified_answer(problem)
    if not (answer and isinstance(reference, ReferenceSolution)):
        yield vector | {"expected": {"unsupported": "the oracle could not certify an answer"}}
        return
    tolerances = {
        "tolerance": reference.compute_strict_tolerance(conventions),
        "textbook_tolerance": reference.compute_textbook_tolerances(conventions).get("breakdown"),
    }
    with np.errstate(over="ignore"):
        vector |= {key: np.ldexp(value.limit, 2 * reference.exponent) for key, value in tolerances.items() if value}
    indices = reference.get_spectrum_indices().tolist()
    clusters = [indices[cluster] for cluster in reference.find_eigenvalue_clusters()]
    vector["ties"] = [[cluster[0], cluster[-1] + 1] for cluster in clusters if len(cluster) > 1]
    vector["may_refuse"] = bool(reference.allows_refusal(conventions))
    fields, routes_fields = _build_score_tolerance_fields(reference, answer, tolerances)
    yield vector | fields | {"expected": protocol.encode_answer(answer)}
    for request in problem.build_requests()[1:]:
        expected = protocol.encode_answer(replace(answer, new_scores=answer.scores))
        yield (
            vector
            | routes_fields
            | {
                "id": case.id + ROUTES_SUFFIX,
                "request": protocol.encode_request(request),
                "expected": expected,
            }
        )


def _build_score_tolerance_fields(
    reference: ReferenceSolution, answer: Answer, tolerances: Mapping[str, Tolerance | None]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the fields of the first request, and those of the request whose new points are the training points."""
    fields: dict[str, Any] = {}
    routes_fields: dict[str, Any] = {}
    for key, tolerance in tolerances.items():
        if tolerance and isinstance(reference, KernelPCAReference):
            prefix, limits = key.removesuffix("tolerance"), compute_score_tolerances(reference, answer, tolerance)
            training_limits = np.tile(limits.training_transform, (reference.problem.size, 1))
            for target, new_score_limits in ((fields, limits.new_scores), (routes_fields, training_limits)):
                target[f"{prefix}score_tolerances"] = _encode_limits(limits.scores)
                target[f"{prefix}new_score_tolerances"] = _encode_limits(new_score_limits)
    return fields, routes_fields


def _encode_limits(limits: Array) -> Any:
    """An unbounded entry becomes null."""
    return np.where(np.isfinite(limits), limits.astype(object), np.array(None)).tolist()
