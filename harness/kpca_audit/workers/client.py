"""The harness's side of one worker process, which is restarted after a crash, timeout or protocol error."""

import base64
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from types import TracebackType
from typing import Any, Self, cast

from kpca_audit.utils.text import format_single_line
from kpca_audit.workers.call_adapters import serialize_target
from kpca_audit.workers.matrix_functions import MATRIX_FORMS, PROBLEM_FORM
from kpca_audit.workers.probing import ProbeResult, classify_exception, detect_call_form
from kpca_audit.workers.process import OutputLimitError, ProcessExitError, WorkerProcess
from kpca_audit.workers.responses import Response, decode_response
from kpca_audit.workers.reuse import IDLE_WORKERS, LoadedWorker
from kpca_audit.workers.stacks import MAX_STACK_ENTRIES, build_stack
from kpca_audit.workers.subject import Subject
from kpca_cases import limits, protocol
from kpca_cases.errors import InputError
from kpca_cases.problems import Array, EigenProblem, Problem
from kpca_cases.storage import is_sparse

DEFAULT_TIMEOUT = 60.0
STARTUP_TIMEOUT = 300.0  # for imports and compilation, which count against no case
# Requests are skipped once a worker that has never responded exceeds both limits.
MAX_UNANSWERED_REQUESTS, MAX_UNANSWERED_SECONDS = 3, 15.0
MAX_SPARSE_OUTPUT_ENTRIES = 2**28
WORKER_COMMAND = (sys.executable, "-P", "-m", "kpca_audit.workers.server")


class WorkerClient:
    """Python implementations run behind the same protocol as commands, so both are treated alike."""

    def __init__(self, subject: Subject, timeout: float = DEFAULT_TIMEOUT, *, threads: int = 1) -> None:
        if not 0 < timeout < float("inf"):
            raise InputError(f"timeout must be a positive number of seconds, not {timeout}")
        self.subject, self.timeout, self.threads = subject, timeout, threads
        self.process: WorkerProcess | None = None
        self.settings: dict[str, Any] = {}  # of an estimator instance, known once the process has started
        self.preprocessing: list[str] = []  # the names of a Pipeline's earlier steps, likewise
        self.form: str | None = PROBLEM_FORM if subject.built_in or subject.command else None  # probed once
        self.inferred_kind: str | None = None  # that a matrix function solves
        self.source_digest: str | None = None  # of the code that the worker of a cacheable built-in has loaded
        self._worker: LoadedWorker | None = None  # the latest one of a Python implementation
        self._forms: list[str] = []
        self._libraries: list[str] = []  # the array libraries that the target imports
        self._last_problems: Sequence[Problem] = ()
        self._is_aborted = self._is_busy = self._has_responded = False
        self._unanswered: list[Response] = []
        self._unanswered_seconds = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        worker = self._worker if self.process and not kind else None
        if worker and (self.subject.built_in or not worker.is_called) and IDLE_WORKERS.offer_worker(worker):
            self.process, self._last_problems = None, ()
        self.close(grace_seconds=0 if kind else 1)

    def send_case(self, problem: Problem) -> list[Response]:
        """Send the requests of a case, until one gets no answer."""
        responses: list[Response] = []
        self._is_busy = True
        for request in problem.build_requests():
            if self._is_aborted or (responses and responses[-1].answer is None):
                break
            responses.append(self.send_request(request))
        self._is_busy = False
        return responses

    def send_request(self, problem: Problem, *, measure_memory: bool = False) -> Response:
        """With `measure_memory`, a Python implementation's response has `peak_bytes`."""
        if problem.size > self.subject.max_size:
            return Response(problem, "unsupported", message=f"it is run on at most {self.subject.max_size:,} rows")
        self.start_process()
        assert self.form
        if self.form in MATRIX_FORMS and "matrix" not in problem.inputs:
            raise InputError(f"{self.subject.name} is called as {self.form}; use --problem {self.inferred_kind}")
        response = self._send_problem(problem, self.form, measure_memory)
        if self.form in MATRIX_FORMS and response.status == "refused":
            return classify_exception(response, partial(self._send_problem, form=self.form))
        return response

    def send_stack(self, problems: Sequence[EigenProblem], *, measure_memory: bool = False) -> list[Response]:
        """Send dense problems of one size and selection as one stack. Each response has the time of the whole stack."""
        if self.subject.command:
            return [Response(problem, "unsupported", message="the protocol has no stacks") for problem in problems]
        self.start_process()
        assert self.form
        return self._exchange_problems(problems, range(len(problems)), self.form, measure_memory, is_stack=True)

    def preprocess_points(self, points: Array) -> Array:
        """Fit the earlier steps of a Pipeline to `points`, and return their output."""
        message = self._exchange_setup(self._start_call(probe=False), {"preprocess": points}, 2**32)
        return protocol.decode_array(message["points"], "points")

    def describe_call(self, problem: Problem) -> dict[str, Any]:
        """Return the result of `call_description.describe_call` for a Python implementation."""
        process = self._start_call()
        return self._exchange_setup(process, {"describe": protocol.encode_request(problem), "form": self.form}, 2**24)

    def start_process(self, *, probe: bool = True) -> WorkerProcess:
        """Raises InputError if the command cannot start or the Python implementation cannot be loaded or called."""
        if self.process is None:
            if self.subject.command:
                self._spawn_process(self.subject.command)
            else:
                self._load_target()
        if probe and self.form is None:
            self._detect_form()
        return self.process or self.start_process()

    def abort_requests(self) -> None:
        """Abort the request in progress, and all later ones. Called from another thread."""
        self._is_aborted = True
        if self._is_busy and (process := self.process):
            process.kill_group()

    def close(self, grace_seconds: float = 0) -> None:
        if process := self.process:
            self.process, self._last_problems = None, ()
            process.close(grace_seconds)

    @cached_property
    def _target(self) -> str:
        return base64.b64encode(serialize_target(self.subject.target)).decode()

    def _spawn_process(self, command: Sequence[str]) -> WorkerProcess:
        self.process = WorkerProcess(command, self.threads)
        if self._is_aborted:
            self.process.kill_group()
        return self.process

    def _detect_form(self) -> None:
        """Unless an array library is declared, one that the target imports is tried if NumPy's arrays do not fit."""
        libraries = [] if self.subject.call_settings.array_library else self._libraries
        try:
            result = detect_call_form(self._forms, self._send_probe)
            if "jax" in libraries and result.is_binary32:  # JAX rounds NumPy's arrays, unless x64 is enabled
                result = self._probe_with_library("jax") or result
        except InputError as error:
            if (fallback := next(filter(None, map(self._probe_with_library, libraries)), None)) is None:
                self.close()
                stacks = " in a stack (--batch-size)" if self.subject.call_settings.batch_size else ""
                raise InputError(f"cannot call {self.subject.name}{stacks}: {error}") from error
            result = fallback
        self.form, self.inferred_kind = result.form, result.response.request.kind if result.response else None
        if self.form == PROBLEM_FORM and len(self._forms) > 1:
            IDLE_WORKERS.record_problem_function(self._target)
            self.close()  # the cases must not see any state that the probes left
            self._has_responded, self._unanswered, self._unanswered_seconds = False, [], 0.0

    def _probe_with_library(self, name: str) -> ProbeResult | None:
        """Switch to that library if a matrix form fits with it."""
        original = self.subject
        self.close()
        self.subject = original.declare_conventions({"array_library": name})
        with suppress(InputError):
            if (result := detect_call_form(self._forms, self._send_probe)).response:
                return result
        self.close()
        self.subject = original
        return None

    def _send_probe(self, problem: Problem, form: str) -> Response:
        if form in MATRIX_FORMS:
            return self._send_problem(problem, form)
        return self._exchange_problems([problem], [0], form, False, is_stack=False)[0]

    def _send_problem(self, problem: Problem, form: str, measure_memory: bool = False) -> Response:
        if (batch_size := self.subject.call_settings.batch_size) is None:
            return self._exchange_problems([problem], [0], form, measure_memory, is_stack=False)[0]
        if "matrix" not in problem.inputs:
            raise InputError("--batch-size stacks the matrices of eigenproblems; it does not go with Kernel PCA")
        if _has_sparse_input(problem) or batch_size * problem.size**2 > MAX_STACK_ENTRIES:
            message = f"a stack holds dense matrices, with at most {MAX_STACK_ENTRIES:,} entries in all"
            return Response(problem, "unsupported", message=message)
        stack, index = build_stack(cast(EigenProblem, problem), batch_size, self.subject.conventions)
        return self._exchange_problems(stack, [index], form, measure_memory, is_stack=True)[0]

    def _exchange_problems(
        self, problems: Sequence[Problem], indices: Sequence[int], form: str, measure_memory: bool, *, is_stack: bool
    ) -> list[Response]:
        """Send one request, and return the responses to the `problems` at `indices`."""
        selected = [problems[index] for index in indices]
        count, seconds = len(self._unanswered), self._unanswered_seconds
        if not self._has_responded and count >= MAX_UNANSWERED_REQUESTS and seconds > MAX_UNANSWERED_SECONDS:
            first = self._unanswered[0]
            message = f"request skipped: {count} requests returned no response in {seconds:.1f} s: {first.message}"
            return [replace(first, request=problem, message=message) for problem in selected]
        process, problem = self._start_call(probe=False), selected[0]
        options = {"indices": list(indices), "form": form, "measure_memory": measure_memory, "is_stack": is_stack}
        line, max_bytes = self._encode_request(problems, options), _compute_max_response_bytes(problem, len(selected))
        start_time = time.perf_counter()
        try:
            output = process.exchange_line(line, self.timeout, max_bytes)
            responses = self._decode_output(selected, output, time.perf_counter() - start_time)
        except TimeoutError:
            message = f"no response within {self.timeout:g} s"
            response = Response(problem, "timeout", message=message, timeout=self.timeout)
        except ProcessExitError as error:
            response = Response(problem, "exited", message=str(error))
        except (OutputLimitError, InputError) as error:
            response = Response(problem, "malformed", message=str(error))
        else:
            self._has_responded = True
            return [entry if entry.answer else replace(entry, stderr=process.stderr) for entry in responses]
        self.close()  # any further output would belong to no request
        self._unanswered.append(replace(response, stderr=process.stderr))
        self._unanswered_seconds += time.perf_counter() - start_time
        return [replace(self._unanswered[-1], request=problem) for problem in selected]

    def _encode_request(self, problems: Sequence[Problem], options: dict[str, Any]) -> bytes:
        """Our own worker keeps its last problems, so the rounds of a benchmark send them once."""
        if self.subject.command:
            return protocol.encode_message(protocol.encode_request(problems[0]))
        if list(map(id, problems)) != list(map(id, self._last_problems)):
            options = options | {"problems": [protocol.encode_request(problem) for problem in problems]}
        self._last_problems = tuple(problems)
        if self.subject.built_in:  # `bench` replaces `subject` with other built-ins, which share the process
            options = options | {"built_in": self.subject.target}
        return protocol.encode_message(options, binary=True)

    def _decode_output(self, problems: Sequence[Problem], output: bytes, seconds: float) -> list[Response]:
        """Raises InputError if requests and responses may be out of step."""
        line, _, remainder = output.partition(b"\n")
        advice = "standard output takes one JSON object per request, and logs belong on standard error"
        try:
            message = protocol.decode_message(line)
        except InputError as error:
            raise InputError(f"printed {_quote_output(line)}, which is {error}; {advice}") from error
        if remainder.strip():
            raise InputError(f"printed {_quote_output(remainder)} after its answer; {advice}")
        if self.subject.command:
            response = decode_response(problems[0], message, seconds)
            if response.status == "malformed":  # it may be a log line, with the answer still to come
                raise InputError(f"printed {_quote_output(output)}, but {response.message}")
            return [response]
        return [
            _decode_worker_answer(problem, answer | {"warnings": message["warnings"]}, seconds, self.subject.built_in)
            for problem, answer in zip(problems, message["answers"], strict=True)
        ]

    def _load_target(self) -> None:
        subject = self.subject
        request = {
            "path": list(sys.path),
            "target": self._target,
            "overrides": subject.overrides,
            "array_library": subject.call_settings.array_library,
            "device": subject.call_settings.device,
            "dtype": subject.conventions.number_format.dtype,
            "threads": self.threads,
            "is_cacheable": subject.is_cacheable,
        }
        if (worker := None if self._is_aborted else IDLE_WORKERS.take_worker(request)) is None:
            process = self._spawn_process(WORKER_COMMAND)
            worker = LoadedWorker(process, request, self._exchange_setup(process, request, 2**24))
        self._worker, self.process, message = worker, worker.process, worker.response
        self.settings, self.preprocessing = message["settings"], message["preprocessing"]
        self._forms = [PROBLEM_FORM] if IDLE_WORKERS.is_problem_function(self._target) else message["forms"]
        self._libraries, self.source_digest = message["libraries"], message["source_digest"]

    def _start_call(self, *, probe: bool = True) -> WorkerProcess:
        """Return the process, for a request that runs the implementation's code."""
        process = self.start_process(probe=probe)
        if self._worker:
            self._worker.is_called = True
        return process

    def _exchange_setup(self, process: WorkerProcess, request: dict[str, Any], max_bytes: int) -> dict[str, Any]:
        """Exchange a message that belongs to no case, so that a failure is an InputError."""
        line = protocol.encode_message(request, binary=True)
        try:
            message = protocol.decode_message(process.exchange_line(line, STARTUP_TIMEOUT, max_bytes))
            failure = message.get("error")
        except (ProcessExitError, OutputLimitError, TimeoutError) as error:
            failure = f"its process {str(error) or f'did not start within {STARTUP_TIMEOUT:g} s'}. {process.stderr}"
        if failure:
            self.close()
            raise InputError(f"cannot load {self.subject.name}: {format_single_line(failure, 1000)}")
        return message


def _decode_worker_answer(problem: Problem, message: dict[str, Any], seconds: float, is_built_in: bool) -> Response:
    if "malformed" in message:
        return Response(problem, "malformed", message=message["malformed"])
    response = decode_response(problem, message, seconds)
    return replace(
        response,
        cached=bool(is_built_in and response.answer and response.answer.notes.get("cached")),  # a user's are arbitrary
        modified_input=message.get("modified_input"),
        peak_bytes=int(message["peak_bytes"]) if "peak_bytes" in message else None,
        transfer_seconds=message.get("transfer_seconds"),
    )


def _has_sparse_input(problem: Problem) -> bool:
    return any(map(is_sparse, problem.inputs.values()))


def _quote_output(output: bytes) -> str:
    return repr(format_single_line(output[:400].decode(errors="replace"), 80))


def _compute_max_response_bytes(problem: Problem, answer_count: int) -> int:
    """Allow all n columns of each output, or 2k for a large sparse matrix, at 40 bytes per real number."""
    row_count = sum(problem.get_output_row_counts().values())
    entry_count = row_count * problem.size
    if _has_sparse_input(problem) and problem.size > limits.MAX_MATRIX_SIZE:
        entry_count = min(2 * row_count * problem.components, MAX_SPARSE_OUTPUT_ENTRIES)
    return 2**24 + answer_count * (2**10 + 40 * (1 + problem.is_complex) * entry_count)
