"""Reads a user's claim file: each table has a problem and the values printed for it (docs/claims.md)."""

import itertools
import tomllib
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Any, cast, get_args

import msgspec
import numpy as np

from kpca_audit.analysis.quantities import Quantities
from kpca_audit.commands.claims.alignment import compute_aligned_quantities
from kpca_audit.commands.claims.catalogue import Claim, Statement
from kpca_audit.commands.claims.comparison import compare_quantities, get_worst_verdict, is_number
from kpca_audit.verification.kernel_pca import KernelPCAReference
from kpca_audit.verification.reference import ReferenceSolution
from kpca_cases import recipes
from kpca_cases.conventions import Conventions, EigenvalueScale, ScoreScale
from kpca_cases.errors import InputError
from kpca_cases.limits import read_bytes
from kpca_cases.problems import KernelPCAProblem
from kpca_cases.suite import load_cases

NDIM_BY_KEY = {"eigenvalues": 1, "scores": 2, "new_scores": 2}
MAX_EXPONENT = 400  # decimal; outside the float64 range in both directions


class _ClaimTable(msgspec.Struct, forbid_unknown_fields=True):
    source: str = ""
    case: str | None = None
    points: Any = None
    kernel: Any = None
    new_points: Any = None
    eigenvalues: list[Any] | None = None
    scores: list[Any] | None = None
    new_scores: list[Any] | None = None
    rows: list[int] | None = None
    eigenvalue_scale: Any = "lambda"  # Conventions validates both scales, and its error lists the choices
    score_scale: Any = "sqrt-lambda"


def read_claim_file(path: Path) -> list[Claim]:
    content, location = read_bytes(path), str(path)
    try:
        text = content.decode("utf-8-sig")
        decimal_tables, claims = tomllib.loads(text, parse_float=Decimal), []  # a Decimal keeps its trailing zeros
        for claim_id, table in tomllib.loads(text).items():
            location = f"{path}, claim [{claim_id}]"
            if not isinstance(table, dict):
                raise InputError(f"expected a TOML table with the header [{claim_id}], not a top-level key")
            claims.append(_build_claim(claim_id, msgspec.convert(table, _ClaimTable), decimal_tables[claim_id], path))
    except (ValueError, ArithmeticError, RecursionError) as error:
        raise InputError(f"{location}: {error}") from error
    if not claims:
        raise InputError(f"{path} contains no claims")
    return claims


def _build_claim(claim_id: str, table: _ClaimTable, decimal_table: dict[str, Any], path: Path) -> Claim:
    stated = {key: _parse_array(key, decimal_table[key]) for key in NDIM_BY_KEY if key in decimal_table}
    if not stated:
        raise InputError(f"no stated values; expected at least one of the keys {', '.join(NDIM_BY_KEY)}")
    problem = _build_problem(table)
    n, components = problem.size, max(np.shape(array)[-1] for array in stated.values())
    row_count, new_row_count = len(stated.get("scores", [])), len(stated.get("new_scores", []))
    rows = list(range(row_count)) if table.rows is None else table.rows
    if components > n:
        raise InputError(f"{components} components are stated; expected at most {n} (the number of points)")
    if len(rows) != row_count:
        raise InputError(f"rows has {len(rows)} indices; expected {row_count} (the number of rows in scores)")
    if invalid_rows := [row for row in rows if not 0 <= row < n]:
        raise InputError(f"scores has a row for point index {invalid_rows[0]}; valid range is 0 to {n - 1}")
    if new_row_count > len(problem.new_points):
        raise InputError(f"new_scores has {new_row_count} rows; new_points has only {len(problem.new_points)}")
    problem = KernelPCAProblem(problem.points, problem.kernel, components, problem.new_points[:new_row_count])
    statement = Statement(table.source or path.name, f"{problem}.", stated)
    conventions = Conventions(eigenvalues=table.eigenvalue_scale, scores=table.score_scale)
    return Claim(claim_id, statement, partial(_compute_with_scale_hint, problem, stated, rows, conventions))


def _compute_with_scale_hint(
    problem: KernelPCAProblem, stated: Quantities, rows: list[int], declared: Conventions
) -> Quantities:
    """Recompute `stated`. If it matches only on other scales, add those as evidence; the verdict does not change."""

    def is_match(computed: Quantities) -> bool:
        return get_worst_verdict(compare_quantities(stated, computed)) == "holds"

    reference = KernelPCAReference.compute(problem, use_balls=True)
    if not isinstance(reference, ReferenceSolution):
        raise InputError(f"the problem has no reference solution: {reference.reason}")
    computed = compute_aligned_quantities(reference, stated, rows, declared)
    scales = [] if is_match(computed) else itertools.product(get_args(EigenvalueScale), get_args(ScoreScale))
    for eigenvalue_scale, score_scale in sorted(
        scales, key=lambda pair: (pair[0] != declared.eigenvalues, pair[1] != declared.scores)
    ):
        conventions = Conventions(eigenvalues=eigenvalue_scale, scores=score_scale)
        if is_match(compute_aligned_quantities(reference, stated, rows, conventions)):
            hint = f'eigenvalue_scale = "{eigenvalue_scale}", score_scale = "{score_scale}"'
            return {**computed, "would hold with": hint}
    return computed


def _build_problem(table: _ClaimTable) -> KernelPCAProblem:
    if table.case is None:
        if table.points is None or table.kernel is None:
            raise InputError("expected the keys points and kernel, or case (the id of a shared case)")
        recipe = {"why": "", "points": table.points, "kernel": table.kernel, "new_points": table.new_points or []}
        return cast(KernelPCAProblem, recipes.build_problem(recipes.parse_recipe(recipe)))
    if (table.points, table.kernel, table.new_points) != (None, None, None):
        raise InputError("case cannot be combined with points, kernel or new_points")
    if len(cases := load_cases([table.case], "kpca")) > 1:
        raise InputError(f"case={table.case!r} matches {len(cases)} cases; expected one id, such as {cases[0].id}")
    return cast(KernelPCAProblem, cases[0].problem)


def _parse_array(key: str, value: list[Any]) -> list[Any]:
    """Parse `value` into numbers that keep their printed digits. A flat list of scores is one component."""
    array = np.array(value, dtype=object)
    if array.size == 0 or array.ndim > NDIM_BY_KEY[key]:
        raise InputError(f"{key} must be a list of {'numbers' if NDIM_BY_KEY[key] == 1 else 'rows of numbers'}")
    numbers = [_parse_number(key, element) for element in array.flat]
    # A bare 0 takes the precision of the coarsest decimal in the array; its own would be ±0.5.
    exponents = [int(number.as_tuple().exponent) for number in numbers if number and isinstance(number, Decimal)]
    zero = Decimal(0).scaleb(min(max(exponents), 0)) if exponents else 0
    array.flat[:] = [zero if str(number).lstrip("-") == "0" else number for number in numbers]
    return list(array.reshape((len(array), -1)[: NDIM_BY_KEY[key]]).tolist())


def _parse_number(key: str, element: Any) -> Decimal | str:
    text = str(element).strip().replace("−", "-")
    if is_number(text):
        return text
    try:
        number = Decimal(text)
        if number.is_finite() and abs(number.adjusted()) < MAX_EXPONENT and np.isfinite(float(number)):
            return number
    except ArithmeticError:
        pass
    raise InputError(f"{key} must contain finite numbers or fractions, in rows of equal length, not {text!r}")
