"""The published claims, read from the topics' TOML files."""

import importlib
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from functools import cache, partial
from pathlib import Path
from typing import Any, Literal

import msgspec

from kpca_audit.analysis.quantities import Quantities
from kpca_audit.commands.claims import topics

ClaimFunction = Callable[..., Quantities]

CLAIM_FUNCTIONS: dict[str, ClaimFunction] = {}  # by claim id; filled when a topic's module is imported


class Statement(msgspec.Struct, forbid_unknown_fields=True, frozen=True):
    """One table of a topic's TOML file; the field names are its keys."""

    source: str
    says: str
    stated: dict[str, Any] = {}
    criterion: str | None = None  # our test of a qualitative statement; `stated` holds its thresholds
    needs: Literal["minutes", "umap"] | None = None  # such a claim runs only on request
    unchecked: str | None = None  # the reason that no computation can check the claim


@dataclass(frozen=True)
class Claim:
    id: str
    statement: Statement
    compute_quantities: ClaimFunction
    topic: str = ""


@cache
def load_published_claims() -> list[Claim]:
    return [
        Claim(claim_id, msgspec.convert(table, Statement), partial(_compute_quantities, path.stem, claim_id), path.stem)
        for path in sorted(Path(topics.__file__).parent.glob("*.toml"))
        for claim_id, table in tomllib.loads(path.read_text(encoding="utf-8"), parse_float=Decimal).items()
    ]


def register_claims(*claim_ids: str) -> Callable[[ClaimFunction], ClaimFunction]:
    """Decorate the function that computes the stated quantities of each claim in `claim_ids`."""

    def register_function(function: ClaimFunction) -> ClaimFunction:
        CLAIM_FUNCTIONS.update(dict.fromkeys(claim_ids, function))
        return function

    return register_function


def _compute_quantities(topic: str, claim_id: str, *arguments: Any) -> Quantities:
    importlib.import_module(f"{topics.__name__}.{topic}")  # deferred, because some topics import scikit-learn
    return CLAIM_FUNCTIONS[claim_id](*arguments)
