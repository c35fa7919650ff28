"""The implementation under test, in any of the forms that a user can name it."""

import math
import re
import shlex
import shutil
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from kpca_audit.workers.call_settings import CallSettings
from kpca_cases.conventions import Conventions
from kpca_cases.errors import InputError
from kpca_implementations.registry import BUILT_IN_IMPLEMENTATIONS

Implementation = str | Callable[..., Any] | object
Commands = str | Sequence[str] | Mapping[str, str]  # a string is CMD or NAME=CMD
DEFAULT_KEY = "*"  # in an option's values by implementation name, the value of the others
DECLARED_OPTIONS = (*vars(Conventions()), *vars(CallSettings()))
ESTIMATOR_SETTINGS = ("kernel", "gamma", "degree", "coef0", "components")
_NAMED_COMMAND = re.compile(r"([\w.+-]+)=(.*)", re.DOTALL)


@dataclass(frozen=True)
class Subject:
    """Either a `target` for a Python worker, or a `command`. `cli_arguments` select it on a command line."""

    name: str
    cli_arguments: tuple[str, ...]
    conventions: Conventions = field(default_factory=Conventions)
    target: Implementation | None = None
    command: tuple[str, ...] = ()
    built_in: bool = False
    must_pass: bool = False  # any other verdict is a fault of the harness
    is_cacheable: bool = False  # see BuiltInImplementation
    max_size: float = math.inf  # a larger problem is unsupported
    overrides: tuple[str, ...] = ()  # options that replace an estimator instance's own settings
    call_settings: CallSettings = field(default_factory=CallSettings)

    def declare_conventions(self, options: Mapping[str, Any]) -> "Subject":
        """Apply the `options` that are fields of Conventions or CallSettings and not None."""
        declared, settings = (
            {key: value for key in vars(fields) if (value := options.get(key)) is not None}
            for fields in (self.conventions, self.call_settings)
        )
        for key in settings:
            if self.target is None or (self.built_in and key != "batch_size"):
                raise InputError(f"{_format_flag(key)} applies to your Python implementations, not to {self.name}")
        arguments = (part for key, value in (declared | settings).items() for part in (_format_flag(key), str(value)))
        return replace(
            self,
            cli_arguments=(*self.cli_arguments, *arguments),
            conventions=replace(self.conventions, **declared),
            call_settings=replace(self.call_settings, **settings),
            must_pass=self.must_pass and not declared,
        )


def resolve_subject(
    implementation: Implementation | None,
    kind: str,
    *,
    command: str | None = None,
    options: Mapping[str, Any] | None = None,
) -> Subject:
    """Resolve a built-in's name, module:name, file.py:name, a callable or estimator, or else a `command`.

    `options` are those of the calling command. Its conventions override those of a built-in.
    """
    if (implementation is None) == (command is None):
        raise InputError("name one implementation: a built-in, module:name, file.py:name or --exec CMD")
    subject = _resolve_python(implementation, kind) if command is None else _resolve_command(command)
    return replace(subject.declare_conventions(options or {}), overrides=_list_overrides(options or {}))


def resolve_subjects(
    implementations: Sequence[Implementation], commands: Commands | None, kind: str, options: Mapping[str, Any]
) -> list[Subject]:
    """Resolve several implementations. Each of the DECLARED_OPTIONS may be a mapping from their names to values.

    A convention without a name applies to the implementations that are not built in or, if there are none, to all.
    """
    if isinstance(commands, Mapping):
        named = [replace(_split_command(command), name=name) for name, command in commands.items()]
    else:
        named = [_resolve_command(entry) for entry in ([commands] if isinstance(commands, str) else commands or ())]
    subjects = [*(_resolve_python(implementation, kind) for implementation in implementations), *named]
    has_external = any(not subject.built_in for subject in subjects)
    has_python = any(not subject.built_in and not subject.command for subject in subjects)
    resolved = []
    for subject in subjects:
        excluded: Collection[str] = [*vars(Conventions())] if subject.built_in and has_external else []
        if has_python and (subject.built_in or subject.command):
            excluded = [*excluded, "array_library", "device"]
        declared = {}
        for key in DECLARED_OPTIONS:
            values = options[key] if isinstance(options.get(key), Mapping) else {DEFAULT_KEY: options.get(key)}
            declared[key] = values.get(subject.name, None if key in excluded else values.get(DEFAULT_KEY))
        resolved.append(replace(subject.declare_conventions(declared), overrides=_list_overrides(options)))
    return resolved


def require_known_names(subjects: Sequence[Subject], options: Mapping[str, Any]) -> None:
    """Raise InputError if an option has a value for a name that none of `subjects` has."""
    names = list(dict.fromkeys(subject.name for subject in subjects))
    for key in DECLARED_OPTIONS:
        for name in options[key] if isinstance(options.get(key), Mapping) else ():
            if name not in (*names, DEFAULT_KEY):
                raise InputError(f"{_format_flag(key)} names {name!r}; the implementations are {', '.join(names)}")


def is_built_in(implementation: Implementation) -> bool:
    return isinstance(implementation, str) and implementation in BUILT_IN_IMPLEMENTATIONS


def list_built_ins(kind: str) -> list[str]:
    return [name for name, entry in BUILT_IN_IMPLEMENTATIONS.items() if kind in entry.solvers]


def _list_overrides(options: Mapping[str, Any]) -> tuple[str, ...]:
    return tuple(key for key in ESTIMATOR_SETTINGS if options.get(key) is not None)


def _format_flag(key: str) -> str:
    return f"--{key.replace('_', '-')}"


def _resolve_python(implementation: Implementation, kind: str) -> Subject:
    if not isinstance(implementation, str):
        definition = implementation if hasattr(implementation, "__qualname__") else type(implementation)
        name = getattr(definition, "__qualname__", "")
        is_importable = definition is implementation and "<" not in name and definition.__module__ != "__main__"
        argument = f"{definition.__module__}:{name}" if is_importable else "FILE.py:NAME"
        return Subject(name.rpartition(".")[2], (argument,), target=implementation)
    if ":" in implementation:
        name = implementation.rpartition("/")[2] if implementation.startswith("/") else implementation
        return Subject(name, (implementation,), target=implementation)
    if (entry := BUILT_IN_IMPLEMENTATIONS.get(implementation)) is None:
        raise InputError(
            f"unknown implementation {implementation!r}; name your own as module:name or file.py:name, "
            f"or choose from {', '.join(list_built_ins(kind))}"
        )
    if kind not in entry.solvers:
        raise InputError(f"{implementation} does not solve {kind} problems; use --problem {' or '.join(entry.solvers)}")
    target = f"kpca_implementations.{entry.solvers[kind]}"
    return Subject(
        implementation,
        (implementation,),
        entry.conventions,
        target,
        built_in=True,
        must_pass=entry.must_pass,
        is_cacheable=entry.is_cacheable,
        max_size=entry.max_size,
    )


def _resolve_command(command: str) -> Subject:
    """`command` may start with NAME=, unless that is part of the name of a program."""
    if (match := _NAMED_COMMAND.fullmatch(command)) and not shutil.which(command.split()[0]):
        return replace(_split_command(match[2]), name=match[1], cli_arguments=("--exec", command))
    return _split_command(command)


def _split_command(command: str) -> Subject:
    try:
        arguments = shlex.split(command)
    except ValueError as error:
        raise InputError(f"cannot split the command {command!r}: {error}") from error
    if not arguments:
        raise InputError("the command is empty")
    name = " ".join(argument.rstrip("/").rpartition("/")[2] for argument in arguments)
    return Subject(name, ("--exec", command), command=tuple(arguments))
