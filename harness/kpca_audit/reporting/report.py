"""The report that a command returns, and its files."""

import functools
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import msgspec

from kpca_audit.reporting.document import Block, Document, find_figures
from kpca_audit.reporting.environment import collect_environment, describe_environment
from kpca_audit.reporting.html import render_frame, render_html
from kpca_audit.reporting.markdown import render_markdown
from kpca_audit.reporting.output_directory import MARKER, OutputDirectory, find_input_paths
from kpca_cases.errors import InputError
from kpca_cases.limits import read_bytes

SCHEMA_VERSION = 1
REPORT_FILES = ("report.json", "report.md", "report.html")
INTERRUPTED_STATUS = 130  # the shell's exit status for SIGINT

P = ParamSpec("P")
ReportT = TypeVar("ReportT", bound="Report")
RecordT = TypeVar("RecordT", bound="ReportRecord")


class ReportRecord(msgspec.Struct):
    """The base of the fields that are read from an earlier report.json."""

    schema: int


@dataclass(frozen=True, kw_only=True)
class Report:
    """The result of a command.

    The terminal shows the `headline` and the `summary`; pages show the `headline` and the `body`. `data` holds the
    command's fields of report.json, and `attachments` further files by name. `build_attachments` returns the
    reproducers, which take further calls of the implementations and so are made only by `write`.
    """

    command: str
    title: str
    headline: Sequence[str]
    summary: Sequence[Block] = field(default=(), repr=False)
    body: Sequence[Block] = field(default=(), repr=False)
    data: Mapping[str, Any] = field(default_factory=dict, repr=False)
    attachments: Mapping[str, str] = field(default_factory=dict, repr=False)
    build_attachments: Callable[[], Mapping[str, str]] = field(default=dict, repr=False)
    seed: int = 0
    exit_status: int = 0
    input_paths: Sequence[Path] = field(default=(), repr=False)

    def _repr_html_(self) -> str:
        return render_frame(Document(self.title, self.headline, self.body))

    def write(self, out: str | Path = "kpca-report") -> None:
        """Write report.json, report.md, report.html, the figures and the attachments.

        Parameters
        ----------
        out : str or Path
            The output directory, which is created if necessary.

        Raises
        ------
        InputError
            If a file would replace one of the command's inputs, or a file that kpca-audit did not generate.
        """
        directory, environment = OutputDirectory(Path(out), self.input_paths), collect_environment(self.seed)
        document = Document(self.title, self.headline, self.body, describe_environment(environment))
        figures = {f"{figure.name}.svg": figure.svg for figure in find_figures(self.body)}
        reproducers = self.build_attachments()
        header = {"about": MARKER, "schema": SCHEMA_VERSION, "command": self.command, "headline": self.headline}
        pages = {
            "report.md": render_markdown(document),
            "report.html": render_html(document),
            "report.json": _format_json(
                header
                | {"environment": environment, **self.data, "figures": list(figures), "reproducers": list(reproducers)}
            ),
        }
        files = figures | dict(reproducers) | dict(self.attachments) | pages
        directory.write_files(files, _read_listed_files(directory.path) - set(files))


def protect_inputs(command: Callable[P, ReportT]) -> Callable[P, ReportT]:
    """Record the files that a command's arguments name, so that writing its report cannot replace them."""

    @functools.wraps(command)
    def call_command(*args: P.args, **kwargs: P.kwargs) -> ReportT:
        return replace(command(*args, **kwargs), input_paths=find_input_paths([*args, *kwargs.values()]))

    return call_command


def decode_report(path: Path, record_type: type[RecordT], description: str) -> RecordT:
    """Read an earlier report.json. `description` names the commands that write the fields of `record_type`."""
    try:
        record = msgspec.json.decode(read_bytes(path).decode("utf-8-sig"), type=record_type)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InputError(f"{path} is not the report.json of {description}: {error}") from error
    if record.schema != SCHEMA_VERSION:
        raise InputError(f"{path} has schema {record.schema}; upgrade kpca-audit to read it")
    return record


def _read_listed_files(directory: Path) -> set[str]:
    """Return the figures and reproducers of the report that is being replaced, even if it has been marked as stale."""
    try:
        record = json.loads(min(directory.glob("report.json*")).read_bytes())
        names = [*record["figures"], *record.get("reproducers", [])]
        return {path.name for path in directory.iterdir() if path.name in names}
    except (OSError, ValueError, KeyError, TypeError):
        return set()


def _format_json(record: Mapping[str, object]) -> str:
    """Return strict JSON: NumPy values become plain ones, and a non-finite number becomes null."""
    lenient = json.dumps(record, default=lambda value: value.tolist())
    strict = json.dumps(json.loads(lenient, parse_constant=lambda _: None), ensure_ascii=False)
    return msgspec.json.format(strict.encode(errors="replace"), indent=1).decode() + "\n"
