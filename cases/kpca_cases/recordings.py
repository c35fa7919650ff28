"""Recorded answers: one JSON object per line, with an id, a request and its answer."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kpca_cases import protocol
from kpca_cases.errors import InputError
from kpca_cases.limits import read_bytes
from kpca_cases.problems import Problem

IX_RECORDINGS = Path(__file__).with_name("ix-recordings.jsonl")
ROUTES_SUFFIX = "#routes"  # ends the id of a case's second request


@dataclass(frozen=True)
class Recording:
    """`answer` and `state` are undecoded JSON; protocol.decode_answer reads the former."""

    id: str
    problem: Problem
    answer: dict[str, Any]
    state: dict[str, Any]


def read_recordings(
    path: Path = IX_RECORDINGS, known_requests: Mapping[str, Problem] | None = None, *, only_known: bool = False
) -> list[Recording]:
    """A line may omit its request if `known_requests` has one under its id."""
    recordings, known_requests = [], known_requests or {}
    for line_number, entry in read_entries(path).items():
        try:
            if entry["id"] in known_requests or not only_known:
                recordings.append(_decode_recording(entry, known_requests.get(entry["id"])))
        except InputError as error:
            raise InputError(f"{path}, line {line_number}: {error}") from error
    return recordings


def read_entries(path: Path) -> dict[int, dict[str, Any]]:
    """Return the JSON objects of a file by line number. Each has a unique `id`."""
    entries, ids = {}, set()
    for line_number, line in enumerate(read_bytes(path).splitlines(), start=1):
        if not line.strip():
            continue
        try:
            entries[line_number] = protocol.decode_message(line)
            if not isinstance(recording_id := entries[line_number].get("id"), str):
                raise InputError("'id' must be a string")
            if recording_id in ids:
                raise InputError(f"the id {recording_id!r} is used twice")
        except InputError as error:
            raise InputError(f"{path}, line {line_number}: {error}") from error
        ids.add(recording_id)
    if not entries:
        raise InputError(f"{path} holds no recordings")
    return entries


def _decode_recording(entry: dict[str, Any], known_request: Problem | None) -> Recording:
    entry["state"] = entry.get("state") or {}
    request = None if "request" in entry else known_request
    for key in ("answer", "state") if request else ("request", "answer", "state"):
        if not isinstance(entry.get(key), dict):
            raise InputError(f"{key!r} must be an object" if key in entry else f"{entry['id']!r} has no {key!r}")
    return Recording(entry["id"], request or protocol.decode_request(entry["request"]), entry["answer"], entry["state"])
