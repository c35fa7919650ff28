"""The worker process of a Python implementation. It reads the target from its first line, then serves requests."""

import base64
import gc
import os
import sys
import traceback
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, BinaryIO

import numpy as np

from kpca_audit.workers.array_libraries import ARRAY_LIBRARIES
from kpca_audit.workers.call_adapters import load_adapter, serialize_target
from kpca_audit.workers.call_description import describe_call
from kpca_audit.workers.calls import Caller, MalformedAnswerError
from kpca_audit.workers.pipelines import apply_steps
from kpca_cases import protocol
from kpca_cases.errors import InputError, Refused, Unsupported
from kpca_cases.problems import Problem


def serve_requests(requests: BinaryIO, responses: BinaryIO) -> None:
    def send_message(message: Mapping[str, Any]) -> None:
        responses.write(protocol.encode_message(message, binary=True))
        responses.flush()

    setup = protocol.decode_message(requests.readline())
    sys.path[:] = setup["path"]
    gc.disable()  # imports create many objects and no garbage
    try:
        caller = Caller(base64.b64decode(setup["target"]), setup["array_library"], setup["device"], setup["dtype"])
        steps = caller.adapter.preprocessing
        send_message(
            {
                "settings": caller.adapter.read_settings(setup["overrides"]),
                "forms": caller.adapter.list_forms(),
                "libraries": [name for name in ARRAY_LIBRARIES if name != "numpy" and name in sys.modules],
                "preprocessing": [type(step).__name__ for step in steps],
                "source_digest": _compute_source_digest() if setup["is_cacheable"] else None,
            }
        )
    except Exception as error:
        send_message({"error": _describe_error(error)})
        return
    gc.freeze()
    gc.enable()
    for line in requests:
        request = protocol.decode_message(line)
        if "preprocess" in request:
            send_message(_preprocess_points(steps, protocol.decode_array(request["preprocess"], "points")))
            continue
        if "describe" in request:
            send_message(describe_call(caller.adapter, protocol.decode_request(request["describe"]), request["form"]))
            continue
        if "built_in" in request:
            caller.adapter = load_adapter(serialize_target(request["built_in"]))
        if "problems" in request:
            problems = [protocol.decode_request(entry) for entry in request.pop("problems")]
        with warnings.catch_warnings(record=True) as records:
            warnings.simplefilter("default")
            answers = _handle_request(caller, problems, request)
        texts = [f"{record.category.__name__}: {_format_message(record.message)}" for record in records]
        send_message({"answers": [answers[int(index)] for index in request["indices"]], "warnings": texts})


def _compute_source_digest() -> str:
    from kpca_cases.cache import compute_source_digest

    return compute_source_digest("kpca_implementations.registry").hex()


def _handle_request(caller: Caller, problems: Sequence[Problem], request: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Return an answer for each problem, which may have the extra key `malformed`."""
    form, measure_memory = request["form"], request["measure_memory"]
    try:
        if request["is_stack"]:
            return caller.solve_stack(problems, form, measure_memory=measure_memory)
        return [caller.solve_problem(problems[0], form, measure_memory=measure_memory)]
    except MalformedAnswerError as error:
        message = {"malformed": _format_message(error)}
    except (Unsupported, NotImplementedError) as error:
        message = {"unsupported": _format_message(error) or "not implemented"}
    except Exception as error:
        if not isinstance(error, Refused):
            sys.stderr.write(_format_traceback(error))
        message = {"error": _describe_error(error)}
    return [message] * len(problems)


def _preprocess_points(steps: Sequence[Any], points: Any) -> dict[str, Any]:
    try:
        return {"points": np.asarray(apply_steps(steps, points, fit=True), dtype=float)}
    except Exception as error:
        return {"error": _describe_error(error)}


def _format_traceback(error: Exception) -> str:
    """Paths are relative to sys.path, since reports are shared and an absolute path identifies the machine."""
    frame = error.__traceback__
    while frame and frame.tb_frame.f_globals.get("__package__") == __package__:  # omit the worker's own frames
        frame = frame.tb_next
    text = "".join(traceback.format_exception(error.with_traceback(frame), limit=-3))
    for directory in filter(None, sorted(sys.path, key=len, reverse=True)):
        text = text.replace(f'File "{directory}{os.sep}', 'File "')
    return text


def _describe_error(error: Exception) -> str:
    if isinstance(error, Refused | InputError) and str(error):
        return _format_message(error)
    return f"{type(error).__name__}: {_format_message(error)}"


def _format_message(error: Exception | str) -> str:
    return str(error)[:2000].encode(errors="backslashreplace").decode()


if __name__ == "__main__":
    # The protocol uses duplicated descriptors, so that an implementation may print and cannot read the requests.
    streams = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    warnings.simplefilter("ignore")
    serve_requests(*streams)
    sys.stdout.flush()
    os._exit(0)  # unloading the numerical libraries would take longer than many complete runs
