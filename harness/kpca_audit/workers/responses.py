"""The outcome of one request."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from kpca_audit.utils.text import format_single_line
from kpca_cases import protocol
from kpca_cases.errors import InputError, Refused, Unsupported
from kpca_cases.problems import Answer, Problem

MAX_WARNINGS, MAX_WARNING_LENGTH = 10, 300

Status = Literal["answered", "unsupported", "refused", "exited", "malformed", "timeout"]


@dataclass(frozen=True)
class Response:
    """`answer` is set if the status is `answered`; otherwise `message` gives the reason."""

    request: Problem
    status: Status
    answer: Answer | None = None
    message: str = ""
    seconds: float | None = None
    stderr: str = ""
    modified_input: str | None = None  # the name of an array that the call modified
    peak_bytes: int | None = None
    timeout: float | None = None  # the limit that was exceeded
    transfer_seconds: float | None = None  # to and from an array library, which `seconds` excludes
    warnings: tuple[str, ...] = ()
    cached: bool = False  # `seconds` is the time of an earlier call

    @property
    def content(self) -> tuple[object, ...]:
        """Everything on which the verdict and its description depend."""
        outputs = self.answer and self.answer.outputs
        return self.request, self.status, outputs, self.message, self.stderr, self.modified_input, self.timeout


def decode_response(request: Problem, message: dict[str, Any], round_trip_seconds: float | None = None) -> Response:
    """`warnings` is a string or a list of strings. Any other value is ignored, as an unknown key is."""
    entries = message.get("warnings")
    texts = [entry for entry in (entries if isinstance(entries, list) else [entries]) if isinstance(entry, str)]
    distinct = dict.fromkeys(format_single_line(text, MAX_WARNING_LENGTH) for text in texts if text.strip())
    return replace(_decode_status(request, message, round_trip_seconds), warnings=tuple(distinct)[:MAX_WARNINGS])


def _decode_status(request: Problem, message: dict[str, Any], round_trip_seconds: float | None) -> Response:
    try:
        answer = protocol.decode_answer(message, request)
    except Unsupported as error:
        return Response(request, "unsupported", message=str(error))
    except Refused as error:
        return Response(request, "refused", message=str(error))
    except InputError as error:
        return Response(request, "malformed", message=str(error))
    seconds = round_trip_seconds if answer.seconds is None else answer.seconds
    return Response(request, "answered", answer, seconds=seconds)
