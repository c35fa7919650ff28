"""Requests and answers as JSON: the format of adapters, test vectors and recordings (docs/formats.md)."""

import hashlib
import json
import math
from collections.abc import Mapping
from dataclasses import MISSING, fields
from typing import Any

import msgspec
import numpy as np

from kpca_cases import limits
from kpca_cases.errors import InputError, Refused, Unsupported
from kpca_cases.kernels import Kernel
from kpca_cases.problems import PROBLEM_TYPES, Answer, Array, EigenProblem, Problem
from kpca_cases.selections import PairSelection
from kpca_cases.storage import Matrix, convert_to_sparse, is_sparse, join_parts

STATUS_KEYS = ("seconds", "notes", "unsupported", "error")  # the keys of an answer besides its outputs
SPARSE_KEYS = ("shape", "rows", "columns", "values")
MIN_BINARY_SIZE = 10_000  # a shorter vector stays a list, which keeps `notes` readable


def encode_message(message: Mapping[str, Any], *, binary: bool = False) -> bytes:
    """Return one line of JSON in which every number round-trips.

    With `binary`, which only our own workers read, matrices are sent as bytes. That is twenty times as fast.
    """
    return msgspec.json.encode(message, enc_hook=_encode_binary if binary else _encode_numbers) + b"\n"


def decode_message(line: bytes | str) -> dict[str, Any]:
    """Parse one JSON object. The standard library's parser accepts the bare NaN that Python adapters write."""
    try:
        message = json.loads(line, parse_int=float)  # -0 keeps its sign, and no integer is too long
    except (ValueError, RecursionError) as error:
        raise InputError(f"not JSON: {error}") from error
    if not isinstance(message, dict):
        raise InputError("not a JSON object")
    return message


def encode_request(problem: Problem) -> dict[str, Any]:
    request: dict[str, Any] = {"problem": problem.kind}
    for name, value in problem.inputs.items():
        if isinstance(value, Kernel):  # as arrays, so that non-finite parameters become strings
            value = {"name": value.name} | {key: np.array(number) for key, number in value.parameters.items()}
        request[name] = np.array(value) if isinstance(value, tuple) else value
    return request


def decode_request(request: Any) -> Problem:
    try:
        if (problem_type := PROBLEM_TYPES.get(request["problem"])) is None:
            raise InputError(f"unknown problem {request['problem']!r}")
        inputs: dict[str, Any] = {}
        for entry in fields(problem_type):
            if entry.default is not MISSING:
                continue
            if entry.type in (int, Kernel):
                inputs[entry.name] = msgspec.convert(request[entry.name], entry.type, strict=False)
            elif entry.name == "new_points":
                inputs[entry.name] = _decode_rows(request.get(entry.name, []), entry.name, inputs["points"].shape[1])
            else:
                inputs[entry.name] = _decode_rows(request[entry.name], entry.name, 0)
        if issubclass(problem_type, EigenProblem):
            inputs |= PairSelection.from_options(request).options
        return problem_type(**inputs)
    except KeyError as error:
        raise InputError(f"the request has no {error}") from error
    except (TypeError, msgspec.ValidationError) as error:
        raise InputError(f"not a request: {error}") from error


def compute_digest(problem: Problem) -> str:
    """Identify a problem by its content."""
    return hashlib.sha256(encode_message(encode_request(problem), binary=True)).hexdigest()


def encode_answer(answer: Answer) -> dict[str, Any]:
    message = {**answer.outputs, "seconds": answer.seconds, "notes": answer.notes or None}
    return {key: value for key, value in message.items() if value is not None}


def decode_answer(message: Any, problem: Problem) -> Answer:
    """Raise Unsupported or Refused if the message says so, and InputError if it is malformed."""
    if not isinstance(message, Mapping):
        raise InputError("the answer is not a JSON object")
    required = problem.output_names[0]
    # R's jsonlite writes NULL as an empty object.
    message = {key: None if isinstance(value, dict) and not value else value for key, value in message.items()}
    # Some serializers always write these keys, so an empty string counts only if there is nothing else.
    for key, exception in (("unsupported", Unsupported), ("error", Refused)):
        if message.get(key) and message[key] != [""]:
            raise exception(str(message[key]))
    for key, exception in (("error", Refused), ("unsupported", Unsupported)):
        if message.get(key) in ("", [""]) and message.get(required) is None:
            raise exception(f"{key!r} is an empty string")
    require_known_arrays(message, problem)
    if message.get(required) is None:
        raise InputError(f"the answer has no {required!r}")
    row_counts, outputs = problem.get_output_row_counts(), {}
    for name in problem.output_names:
        if message.get(name) is not None:
            array = decode_array(message[name], name)
            if np.iscomplexobj(array) and not (problem.is_complex and name in row_counts):
                array = np.where(array.imag == 0, array.real, np.nan)  # NaN fails the shape check
            outputs[name] = _restore_matrix(array, row_counts[name]) if name in row_counts else _restore_vector(array)
    notes = message["notes"] if isinstance(message.get("notes"), dict) else {}
    return Answer(**outputs, seconds=_decode_seconds(message.get("seconds")), notes=notes)


def require_known_arrays(message: Mapping[Any, Any], problem: Problem) -> None:
    """Raise InputError if an output is absent and an unknown key holds an array: a misspelling would disable checks."""
    known_keys = {*problem.output_names, "eigenvectors", *STATUS_KEYS}
    row_counts = problem.get_output_row_counts()  # an output with no rows was not requested
    if missing := [name for name in problem.output_names if name not in message and row_counts.get(name) != 0]:
        for key, value in message.items():
            if key not in known_keys and _is_numeric_array(value):
                raise InputError(
                    f"the answer has no {' or '.join(map(repr, missing))}, but has an array under the unknown key "
                    f"{key!r}; rename it, move it into 'notes', or set the missing output to null"
                )


def decode_array(value: Any, name: str) -> Array:
    """Convert nested lists to an array. Numbers may be strings, and NaN may be null or R's NA."""
    if isinstance(value, dict) and set(value) == {"real", "imag"}:
        real, imaginary = (decode_array(value[key], f"{name}.{key}") for key in ("real", "imag"))
        if real.shape != imaginary.shape or np.iscomplexobj(real) or np.iscomplexobj(imaginary):
            raise InputError(f"{name}.real and {name}.imag must be real arrays of the same shape")
        return np.asarray(join_parts(real, imaginary))
    try:
        if isinstance(value, dict) and set(value) == {"shape", "binary64"}:
            return np.frombuffer(msgspec.convert(value["binary64"], bytearray)).reshape([*map(int, value["shape"])])
        try:
            return np.array(value, dtype=float)
        except ValueError:
            cells = np.array(value, dtype=object)
            cells[cells == "NA"] = math.nan
            return cells.astype(float)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} must hold numbers, in rows of equal length: {error}") from error


def decode_matrix(value: Any, name: str) -> Matrix:
    """As decode_array, or a sparse matrix from its shape and its entries, with indices from 0."""
    if not (isinstance(value, dict) and set(value) == set(SPARSE_KEYS)):
        return decode_array(value, name)
    from scipy.sparse import coo_array

    shape, rows, columns, entries = (decode_array(value[key], f"{name}.{key}").ravel() for key in SPARSE_KEYS)
    if any(np.iscomplexobj(array) or (array % 1 != 0).any() for array in (shape, rows, columns)) or len(shape) != 2:
        raise InputError(f"{name}.shape, {name}.rows and {name}.columns must be whole numbers, two in shape")
    limits.require_size(int(shape.max()), 1, limits.MAX_SPARSE_SIZE)
    try:
        return convert_to_sparse(coo_array((entries, (rows.astype(int), columns.astype(int))), shape.astype(int)))
    except ValueError as error:
        raise InputError(f"{name} is not a sparse matrix: {error}") from error


def split_matrix(matrix: Matrix) -> dict[str, Any] | None:
    """Return the parts in which a sparse or complex matrix is written, or None for any other value."""
    if is_sparse(matrix):
        entries = matrix.tocoo()
        return dict(zip(SPARSE_KEYS, (np.array(matrix.shape), *entries.coords, entries.data), strict=True))
    return {"real": matrix.real, "imag": matrix.imag} if np.iscomplexobj(matrix) else None


def _is_numeric_array(value: Any) -> bool:
    if hasattr(value, "shape"):  # also sparse matrices and tensors, which NumPy cannot convert
        return len(value.shape) > 0 and 0 not in value.shape
    try:
        array = decode_array(value, "value")
    except InputError:
        return False
    return array.ndim > 0 and array.size > 0


def _decode_rows(value: Any, name: str, column_count_if_empty: int) -> Matrix:
    array = decode_matrix(value, name)
    if array.shape == (0,):
        return np.empty((0, column_count_if_empty))
    if array.ndim != 2:
        raise InputError(f"{name} must be a list of rows")
    return array


def _restore_matrix(array: Array, row_count: int) -> Array:
    """R and others drop a matrix's axes of length 1, and write any empty matrix as an empty list."""
    if array.size == 0 and (array.ndim < 2 or row_count == 0):
        return np.empty((row_count, 0))
    if array.ndim < 2:
        return array.reshape((1, -1) if row_count == 1 else (-1, 1))
    return array


def _restore_vector(array: Array) -> Array:
    return array.ravel() if array.squeeze().ndim < 2 else array


def _decode_seconds(value: Any) -> float | None:
    seconds = decode_array(value, "seconds").ravel()
    return float(seconds[0]) if len(seconds) == 1 and 0 <= seconds[0] < math.inf else None


def _encode_binary(value: Any) -> Any:
    if isinstance(value, np.ndarray) and (value.ndim == 2 or value.size > MIN_BINARY_SIZE) and np.isrealobj(value):
        return {"shape": value.shape, "binary64": value.astype(float, copy=False).tobytes()}
    return _encode_numbers(value)


def _encode_numbers(value: Any) -> Any:
    if parts := split_matrix(value):
        return parts
    array = np.asarray(value)
    if array.dtype.kind not in "fiub":
        raise TypeError(f"cannot write a {type(value).__name__} as JSON")
    if np.isfinite(array).all():
        return array.tolist()
    return np.where(np.isfinite(array), array.astype(object), array.astype(str)).tolist()
