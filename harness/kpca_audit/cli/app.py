"""Builds the parser from the table of commands, and converts errors to a message and an exit status."""

import argparse
import gc
import inspect
import io
import os
import re
import sys
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from kpca_audit.cli.commands import COMMANDS, DEFAULT_OUTPUT_DIRECTORY
from kpca_audit.cli.execution import mark_results_stale, run_command
from kpca_audit.runner.options import Flag
from kpca_audit.utils.text import escape_unprintable
from kpca_cases.errors import InputError
from kpca_oracle.errors import OracleDisagreementError

_NUMBER = re.compile(r"[-+]?(?:[\d.]+(?:e[-+]?\d+)?|inf)", re.IGNORECASE)


class _StrictCommand(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Refuse a repeated option, whose last value would silently replace the others."""
        command, args = COMMANDS[self.name or ""], _join_pairs(args)
        if command.is_gate and "--help" not in args:  # before parsing, since a usage error must leave no old pass
            parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
            for name in ("--out", "--baseline"):
                parser.add_argument(name, nargs="?", type=Path)
            paths = parser.parse_known_args(args)[0]
            mark_results_stale(command, paths.out or DEFAULT_OUTPUT_DIRECTORY, [paths.baseline])
        for option, count in Counter(self.make_parser(ctx).parse_args(list(args))[2]).items():
            if count > 1 and not (option.multiple or getattr(option, "is_flag", False)):
                raise InputError(f"{option.opts[0]} is given {count} times; it takes one value")
        return super().parse_args(ctx, args)


def build_app() -> typer.Typer:
    app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback(help="Is this Kernel PCA (or symmetric eigensolver) right, and if not, why not?")(lambda: None)
    for name, command in COMMANDS.items():

        def call_command(name: str = name, /, **arguments: Any) -> None:
            raise typer.Exit(run_command(COMMANDS[name], arguments))

        parameters = [_build_parameter(key, flag) for key, flag in command.flags.items()]
        call_command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        call_command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        app.command(name, cls=_StrictCommand, help=command.help)(call_command)
    return app


def run_app() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")  # idle BLAS threads would spin on the workers' cores
    gc.set_threshold(100_000)  # at the default, collections take a fifth of the import time
    sys.setswitchinterval(0.0005)  # otherwise a worker waits 5 ms for each request while answers are verified
    try:
        build_app()(prog_name="kpca-audit")
    except InputError as error:
        print(f"kpca-audit: {escape_unprintable(str(error))}", file=sys.stderr)
        sys.exit(2)
    except OracleDisagreementError as error:
        print(f"kpca-audit: internal error, so no verdict is given: {escape_unprintable(str(error))}", file=sys.stderr)
        sys.exit(3)
    finally:
        gc.freeze()  # the collections at exit would only delay it


def _join_pairs(args: list[str]) -> list[str]:
    """Accept `--subset-by-index 0 4` for `--subset-by-index 0,4`."""
    args = list(args)
    for index in reversed(range(len(args) - 2)):
        pair = args[index + 1 : index + 3]
        if args[index].startswith("--subset-by-") and all(_NUMBER.fullmatch(item) for item in pair):
            args[index + 1 : index + 3] = [",".join(pair)]
    return args


def _build_parameter(name: str, flag: Flag) -> inspect.Parameter:
    if flag.is_positional:
        declaration = typer.Argument(metavar=flag.metavar, help=flag.help)
    else:
        names = flag.names or (() if flag.type is bool else (f"--{name.replace('_', '-')}",))
        declaration = typer.Option(*names, metavar=flag.metavar, help=flag.help, min=flag.minimum, max=flag.maximum)
    annotation = Annotated[flag.type | None if flag.default is None else flag.type, declaration]  # type: ignore[valid-type]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=flag.default, annotation=annotation)
