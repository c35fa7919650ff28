"""Formats values, and escapes users' text so that no terminal, shell or spreadsheet interprets it."""

import csv
import io
import re
import shlex
from collections.abc import Iterable, Sequence

# Control characters, bidirectional overrides, and code points that XML or UTF-8 cannot represent.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_NUMBER = re.compile(r"[-+]?[\d.]+(e[-+]?\d+)?")


def escape_unprintable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda match: ascii(match.group())[1:-1], text)


def format_single_line(text: str, max_length: int | None = None) -> str:
    line = " ".join(escape_unprintable(text).split())
    return line if max_length is None or len(line) <= max_length else line[: max_length - 1] + "…"


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1e3:.3g} ms"


def format_digits(digits: float | None) -> str:
    return "–" if digits is None else f"{digits:.1f}"


def format_pair(expected: float, actual: float) -> tuple[str, str]:
    """Use six digits, or as many more as are needed to show a difference."""
    digits = next((digits for digits in range(4, 16) if f"{expected:.{digits}g}" != f"{actual:.{digits}g}"), 4) + 2
    return f"{expected + 0:.{digits}g}", f"{actual + 0:.{digits}g}"


def format_command(*arguments: object) -> str:
    """Return a kpca-audit command that is safe to paste into a shell."""
    return shlex.join(["kpca-audit", *map(str, arguments)])


def format_csv(rows: Iterable[Sequence[object]]) -> str:
    """Return CSV in which no string is a spreadsheet formula. Pass numbers as numbers."""
    output = io.StringIO()
    csv.writer(output, lineterminator="\n").writerows(map(_escape_formula, row) for row in rows)
    return output.getvalue()


def deduplicate_names(names: Iterable[str], reserved_names: Iterable[str], role: str) -> list[str]:
    """Append "(`role`)" to each name until it differs from `reserved_names` and from the names before it."""
    used_names, unique_names = set(reserved_names), []
    for name in names:
        unique_name = name
        while unique_name in used_names:
            unique_name += f" ({role})"
        used_names.add(unique_name)
        unique_names.append(unique_name)
    return unique_names


def _escape_formula(cell: object) -> object:
    if not isinstance(cell, str) or _NUMBER.fullmatch(cell):
        return cell
    return "'" * cell.lstrip().startswith(("=", "+", "-", "@")) + escape_unprintable(cell)
