"""Cases, and their selection from the shared suites and from users' suite files."""

import json
import tomllib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import numpy as np

from kpca_cases import recipes
from kpca_cases.errors import InputError
from kpca_cases.kernels import Kernel
from kpca_cases.limits import read_bytes
from kpca_cases.problems import Problem
from kpca_cases.protocol import split_matrix

SUITE_DIRECTORY = Path(__file__).with_name("suites")
DEFAULT_KIND = "kpca"
OPT_IN_FLAG = "opt-in"


@dataclass(frozen=True, eq=False)
class Case:
    """A problem with its id and the reason that it exists.

    `replay_arguments` select this case on the command line, and `batch_arguments` all cases that were run with it.
    """

    id: str
    problem: Problem
    reason: str = ""
    flags: tuple[str, ...] = ()
    replay_arguments: tuple[str, ...] = ()
    batch_arguments: tuple[str, ...] = ()
    shared: bool = False  # false for a user's own case
    digest: str | None = None  # identifies a user's own case by its content


@dataclass(frozen=True)
class SuiteEntry:
    """A case whose arrays have not been generated yet."""

    id: str
    recipe: recipes.Recipe
    file: Path

    @property
    def is_opt_in(self) -> bool:
        """Such a shared case needs more than its kind's basic request, so only a pattern that names it selects it."""
        return OPT_IN_FLAG in self.recipe.flags and self.file.is_relative_to(SUITE_DIRECTORY)

    def matches_pattern(self, pattern: str) -> bool:
        if self.is_opt_in and pattern.partition("/")[0] != self.id.partition("/")[0]:
            return False
        has_prefix = self.id.startswith(pattern.rstrip("/") + "/")
        return has_prefix or pattern in self.recipe.flags or fnmatchcase(self.id, pattern)

    def build_case(self, selectors: Sequence[str | Path] = ()) -> Case:
        shared, recipe = self.file.is_relative_to(SUITE_DIRECTORY), self.recipe
        kind_arguments = () if recipe.kind == DEFAULT_KIND else ("--problem", recipe.kind)
        file_arguments = () if shared else ("--cases", str(self.file))
        with _locate_errors(self.file, self.id):
            problem = recipes.build_problem(recipe)
        return Case(
            self.id,
            problem,
            recipe.reason,
            recipe.flags,
            replay_arguments=(*file_arguments, *kind_arguments, "--cases", self.id),
            batch_arguments=(*kind_arguments, *(part for value in selectors for part in ("--cases", str(value)))),
            shared=shared,
            digest=None if shared else recipe.compute_digest(),
        )


def load_cases(selectors: Sequence[str | Path] = (), kind: str | None = None) -> list[Case]:
    """Build the cases that the patterns match in the named suite files, or in the shared suites if there are none."""
    files, patterns = split_selectors(selectors)
    entries = read_suites(files) if files else read_shared_entries(kind or DEFAULT_KIND)
    if kind:
        entries = [entry for entry in entries if entry.recipe.kind == kind]
    if not entries:
        source = ", ".join(map(str, files)) or "the shared suites"
        raise InputError(f"there are no {kind + ' ' if kind else ''}cases in {source}")
    return [entry.build_case(selectors) for entry in filter_entries(entries, patterns)]


def filter_entries(entries: Sequence[SuiteEntry], patterns: Sequence[str]) -> list[SuiteEntry]:
    """A pattern is an id, a prefix of ids up to a slash, a glob or a flag. No pattern selects all but opt-in cases."""
    ids = {entry.id for entry in entries}
    selected_ids = set() if patterns else {entry.id for entry in entries if not entry.is_opt_in}
    for pattern in patterns:
        if not (matches := {pattern} & ids or {entry.id for entry in entries if entry.matches_pattern(pattern)}):
            kind = entries[0].recipe.kind
            raise InputError(
                f"no case matches {pattern!r}; `kpca-audit list --problem {kind}` shows the shared ones of this kind"
            )
        selected_ids |= matches
    return [entry for entry in entries if entry.id in selected_ids]


def split_selectors(selectors: Sequence[str | Path]) -> tuple[list[Path], list[str]]:
    """Return the suite files and the patterns."""
    files = [value for value in selectors if isinstance(value, Path) or value.lower().endswith(".toml")]
    return [Path(file) for file in files], [str(value) for value in selectors if value not in files]


def read_shared_entries(kind: str) -> list[SuiteEntry]:
    return read_suites(sorted((SUITE_DIRECTORY / kind).glob("*.toml")))


def read_suites(files: Iterable[Path]) -> list[SuiteEntry]:
    entries: dict[str, SuiteEntry] = {}
    for file in files:
        content = read_bytes(file)
        with _locate_errors(file):
            tables = tomllib.loads(content.decode("utf-8-sig"))
        for name, table in tables.items():
            with _locate_errors(file, name):
                for case_id, recipe in recipes.expand_variants(name, table):
                    if case_id in entries:
                        raise InputError(f"the id {case_id!r} is used twice")
                    entries[case_id] = SuiteEntry(case_id, recipe, file)
    return list(entries.values())


def format_suite(cases: Iterable[Case]) -> str:
    """Return a suite file that reproduces the cases bit for bit. Python formats numbers and lists as valid TOML."""
    lines = ["# generated by kpca-audit"]
    for case in cases:
        lines.append(f"[{json.dumps(case.id, ensure_ascii=False)}]")
        for name, value in case.problem.inputs.items():
            lines.append(f"{name} = {_format_value(value)}")
        lines += [f"why = {json.dumps(case.reason, ensure_ascii=False)}", ""]
    return "\n".join(lines)


def _format_value(value: Any) -> str:
    if parts := {"name": value.name} | value.parameters if isinstance(value, Kernel) else split_matrix(value):
        return f"{{ {', '.join(f'{key} = {_format_value(part)}' for key, part in parts.items())} }}"
    return json.dumps(value) if isinstance(value, str) else str(np.asarray(value).tolist())


@contextmanager
def _locate_errors(file: Path, case_id: str | None = None) -> Iterator[None]:
    """Prefix any error in a recipe with its file and case."""
    try:
        yield
    except (ValueError, LookupError, ArithmeticError, RecursionError) as error:
        raise InputError(f"{file}{'' if case_id is None else f', case [{case_id}]'}: {error}") from error
