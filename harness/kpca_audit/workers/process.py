"""A child process that exchanges lines, with a timeout and an output limit."""

import contextlib
import os
import selectors
import signal
import subprocess
import time
from collections.abc import Sequence
from typing import IO

from kpca_cases.errors import InputError

THREAD_COUNT_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
    "RAYON_NUM_THREADS",
)
STDERR_EXCERPT_BYTES = 600  # from each end, since the cause of a crash can be in the first line or the last
POLL_SECONDS = 0.1  # the exit of a process is polled, since its children may hold its pipes open


class ProcessExitError(Exception):
    """The process exited before it responded."""


class OutputLimitError(Exception):
    """The process exceeded the output limit without ending the line."""


class WorkerProcess:
    def __init__(self, command: Sequence[str], threads: int = 1) -> None:
        if os.name != "posix":
            raise InputError("running implementations needs Linux or macOS; on Windows, use WSL")
        pipe, null = subprocess.PIPE, subprocess.DEVNULL
        environment = os.environ | dict.fromkeys(THREAD_COUNT_VARIABLES, str(threads))
        try:
            self._process = subprocess.Popen(
                command, stdin=pipe, stdout=pipe, stderr=pipe, env=environment, start_new_session=True
            )
        except (OSError, ValueError) as error:
            raise InputError(f"cannot start {command[0]!r}: {getattr(error, 'strerror', error)}") from error
        self.pid = self._process.pid
        # If the harness is killed, the watchdog's standard input closes, and it kills the worker's process group.
        watchdog = ["/bin/sh", "-c", f"read _; kill -s KILL -- -{self.pid}"]
        self._watchdog = subprocess.Popen(watchdog, stdin=pipe, stdout=null, stderr=null, start_new_session=True)
        self._pipes: list[IO[bytes]] = [
            stream for stream in (self._process.stdin, self._process.stdout, self._process.stderr) if stream
        ]
        for stream in self._pipes:
            os.set_blocking(stream.fileno(), False)
        self._stderr = b""
        self.is_killed = False

    @property
    def stderr(self) -> str:
        """Both ends of what the process wrote to standard error during the last exchange."""
        return self._stderr.decode(errors="replace").strip()

    def exchange_line(self, line: bytes, timeout: float, max_bytes: int) -> bytes:
        """Send a line, and return all output once it contains a complete line.

        Raises ProcessExitError, OutputLimitError or TimeoutError.
        """
        stdin, stdout, stderr = (stream.fileno() for stream in self._pipes)
        unsent, received, self._stderr = memoryview(line), bytearray(), b""
        deadline = time.monotonic() + timeout
        with selectors.PollSelector() as selector:  # epoll would take five more system calls
            selector.register(stdin, selectors.EVENT_WRITE)
            selector.register(stdout, selectors.EVENT_READ)
            selector.register(stderr, selectors.EVENT_READ)
            while True:
                is_expired, has_exited = time.monotonic() > deadline, self._process.poll() is not None
                ready = {key.fd for key, _ in selector.select(0 if has_exited or is_expired else POLL_SECONDS)}
                if stdin in ready and not (unsent := _write_chunk(stdin, unsent)):
                    selector.unregister(stdin)
                if stderr in ready:
                    self._append_stderr(_read_chunk(stderr, selector))
                if stdout in ready:
                    chunk = _read_chunk(stdout, selector)
                    received += chunk if received else chunk.lstrip()
                    if received and (b"\n" in chunk.lstrip() or received.endswith(b"\n") or not chunk):
                        return bytes(received)
                    if len(received) > max_bytes:
                        raise OutputLimitError(f"wrote more than {max_bytes // 2**20} MiB without ending the line")
                elif has_exited and (is_expired or stderr not in ready):
                    raise ProcessExitError(_describe_exit(self._process.returncode))
                if is_expired and not has_exited and not (stdout in ready and received):
                    raise TimeoutError
                if time.monotonic() > deadline + timeout:  # a response that is still arriving gets a second timeout
                    raise TimeoutError

    def kill_group(self) -> None:
        """Kill the process and its descendants. Thread-safe."""
        self.is_killed = True
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, signal.SIGKILL)

    def close(self, grace_seconds: float = 0) -> None:
        """Close standard input, wait up to `grace_seconds` for the process to exit, and kill its group."""
        self._pipes[0].close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(grace_seconds)
        self.kill_group()
        self._watchdog.kill()
        self._watchdog.communicate()
        self._process.wait()
        for stream in self._pipes:
            stream.close()

    def _append_stderr(self, chunk: bytes) -> None:
        self._stderr += chunk
        if len(self._stderr) > 2 * STDERR_EXCERPT_BYTES:
            self._stderr = self._stderr[:STDERR_EXCERPT_BYTES] + b"\n[...]\n" + self._stderr[-STDERR_EXCERPT_BYTES:]


def _write_chunk(descriptor: int, unsent: memoryview) -> memoryview:
    """Return the bytes that remain unsent."""
    try:
        return unsent[os.write(descriptor, unsent) :]
    except BlockingIOError:
        return unsent
    except BrokenPipeError:
        return unsent[:0]


def _read_chunk(descriptor: int, selector: selectors.BaseSelector) -> bytes:
    if not (chunk := os.read(descriptor, 2**20)):
        selector.unregister(descriptor)
    return chunk


def _describe_exit(status: int) -> str:
    if status < 0:
        return f"was terminated by signal {-status} ({signal.strsignal(-status)}) before it responded"
    return f"exited with status {status} before it responded"
