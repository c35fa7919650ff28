"""Calls a command's function, prints its result and writes its files. Imports are local, to keep `--help` quick."""

import json
import os
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

import kpca_audit
from kpca_audit.cli.commands import DEFAULT_OUTPUT_DIRECTORY, Command
from kpca_audit.workers.reuse import IDLE_WORKERS
from kpca_cases.errors import InputError
from kpca_oracle.errors import Undecided

if TYPE_CHECKING:
    from kpca_audit.reporting.report import Report


@IDLE_WORKERS.enable_reuse()
def run_command(command: Command, arguments: dict[str, Any]) -> int:
    """Return the exit status. An unusable output directory is refused before the work starts."""
    from kpca_audit.reporting.document import Document
    from kpca_audit.reporting.output_directory import OutputDirectory, find_input_paths
    from kpca_audit.reporting.report import REPORT_FILES, SCHEMA_VERSION
    from kpca_audit.reporting.terminal import render_text

    arguments = {key: value for key, value in arguments.items() if value not in (None, [])}
    arguments |= {
        key: flag.parse(arguments[key]) for key, flag in command.flags.items() if flag.parse and key in arguments
    }
    as_json, path = arguments.pop("json", False), arguments.get("out")
    positional = arguments.pop("implementations", ())
    if command.function not in ("hunt", "init"):  # whose printed commands name the directory
        arguments.pop("out", None)
    for name in arguments.keys() & {"sizes", "threads"}:
        arguments[name] = _parse_integers(name, arguments[name])

    def call_function() -> Any:
        return getattr(kpca_audit, command.function)(*positional, **arguments)

    if command.output == "text":
        _print_text(str(call_function()))
        return 0
    if command.output == "tables":
        _print_text(render_text(Document("", (), call_function())))
        return 0
    directory = OutputDirectory(path or DEFAULT_OUTPUT_DIRECTORY, find_input_paths(arguments.values()))
    if command.output == "vectors":
        directory.require_writable(command.attachments)
        vectors = call_function()
        directory.write_files({command.attachments[0]: vectors})
        _print_text(f"{len(vectors.splitlines())} test vectors: {directory.path / command.attachments[0]}")
        return 0
    writes_files = bool(path) or not as_json
    file_names = [*REPORT_FILES, *command.attachments, *_list_oracle_files(command, arguments)]
    if writes_files:
        directory.require_writable(file_names)
    try:
        report = call_function()
    except Undecided as error:
        record = {"schema": SCHEMA_VERSION, "verdict": "undecided", "why": str(error), "eigenvalues": []}
        _print_text(json.dumps(record, indent=1) if as_json else f"undecided: {error}")
        if writes_files:  # an earlier certificate must not be read as the result of this run
            directory.mark_stale(file_names)
        return 1
    if as_json:
        _print_text(json.dumps({"schema": SCHEMA_VERSION, **report.data}, indent=1))
        if writes_files:
            _write_report(report, directory.path)
        return 0
    summary = render_text(Document(report.title, report.headline, report.summary))
    try:
        _write_report(report, directory.path)
        summary += f"\n\nReport: {directory.path / 'report.html'}"
    finally:
        _print_text(summary)
    return int(report.exit_status)


def mark_results_stale(command: Command, path: Path, arguments: Iterable[object]) -> None:
    from kpca_audit.reporting.output_directory import OutputDirectory, find_input_paths
    from kpca_audit.reporting.report import REPORT_FILES

    OutputDirectory(path, find_input_paths(arguments)).mark_stale([*command.attachments, *REPORT_FILES])


def _list_oracle_files(command: Command, arguments: dict[str, Any]) -> list[str]:
    if command.output != "certificate":
        return []
    return ["eigenvectors.csv" if "matrix" in arguments else "scores.csv"]


def _write_report(report: "Report", path: Path) -> None:
    """A collision that is found only now, such as with a figure, must not lose the work."""
    try:
        report.write(path)
    except InputError as error:
        if isinstance(error.__cause__, OSError):
            raise
        fallback = tempfile.mkdtemp(prefix="report-", dir=path)
        report.write(fallback)
        raise InputError(f"{error}; this report is in {fallback}") from error


def _parse_integers(name: str, text: str) -> list[int]:
    try:
        return [int(item) for item in text.split(",")]
    except ValueError as error:
        raise InputError(f"--{name} takes integers separated by commas, not {text!r}") from error


def _print_text(text: str) -> None:
    """A closed pipe, as with `head`, does not change the exit status."""
    try:
        typer.echo(text)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
