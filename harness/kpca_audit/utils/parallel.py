"""joblib worker processes that terminate with their parent, even if it receives SIGKILL."""

import atexit
import multiprocessing
import os
import subprocess
from functools import cache
from multiprocessing.connection import Connection
from typing import Any

import joblib

# Descriptor 1 reaches end of file when the parent exits, and descriptor 0 when the worker ($PPID) does.
WATCHDOG_SCRIPT = "{ read _ <&1; kill -s KILL $PPID; } & read _; kill $!"


def create_parallel(jobs: int, **options: Any) -> joblib.Parallel:
    """Return `joblib.Parallel(jobs, **options)` whose local workers, busy or idle, are killed when this process exits.

    joblib's resource trackers exit after the last worker. Other backends, such as Dask, ignore the initializer.
    """
    if os.name == "posix":
        options |= {"initializer": _start_watchdog, "initargs": (_open_liveness_pipe()[0],)}
    return joblib.Parallel(jobs, **options)


@cache
def _open_liveness_pipe() -> tuple[Connection, Connection]:
    """Return the read and write ends of a pipe. The cache keeps the write end open until this process exits."""
    return multiprocessing.Pipe(duplex=False)


def _start_watchdog(parent_pipe: Connection) -> None:
    """Start the worker's watchdog. It is a process, because a thread cannot run while LAPACK or FLINT holds the GIL."""
    watchdog = subprocess.Popen(
        ["/bin/sh", "-c", WATCHDOG_SCRIPT],
        stdin=subprocess.PIPE,
        stdout=parent_pipe.fileno(),
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    atexit.register(watchdog.communicate)
