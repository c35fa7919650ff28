import contextlib
import subprocess
import sys
import time

import joblib
import psutil
import pytest

from kpca_audit.utils.parallel import create_parallel

PARENT_SCRIPT = """
import ctypes, os, sys, time, joblib
from kpca_audit.utils.parallel import create_parallel

def run_task(state):
    os.write(1, b"started\\n")
    if state == "busy":
        ctypes.PyDLL(None).sleep(120)  # holds the GIL

create_parallel(2, batch_size=1)(joblib.delayed(run_task)(sys.argv[1]) for _ in range(2))
os.write(1, b"finished\\n")
time.sleep(120)
"""
HUNT_SOLVER_SCRIPT = """
import os, pathlib
pathlib.Path(f"{os.getpid()}.pid").touch()

def solve(problem):
    raise NotImplementedError
"""


def is_running(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def wait_until(condition, timeout=30):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@contextlib.contextmanager
def start_python(*arguments, **options):
    """Yield a process and a list for its descendants, all of which are killed on exit."""
    descendants = []
    with psutil.Popen([sys.executable, *arguments], stdout=subprocess.PIPE, **options) as parent:
        try:
            yield parent, descendants
        finally:
            for process in filter(is_running, [parent, *descendants]):
                process.kill()


@pytest.mark.parametrize(("state", "line_count"), [("busy", 2), ("idle", 3)])
def test_sigkill_of_parent_terminates_workers_and_resource_trackers(state, line_count):
    with start_python("-c", PARENT_SCRIPT, state) as (parent, descendants):
        assert all(parent.stdout.readline() for _ in range(line_count))
        descendants += parent.children(recursive=True)
        assert len(descendants) >= 3
        parent.kill()
        wait_until(lambda: not any(map(is_running, descendants)))


def test_sigkill_of_compare_command_terminates_all_descendants(tmp_path):
    arguments = ["-m", "kpca_audit", "compare", "--methods", "tsne", "--repeats", "100", "--jobs", "2"]
    with start_python(*arguments, cwd=tmp_path) as (parent, descendants):
        wait_until(lambda: len(parent.children()) >= 4, timeout=120)  # two workers and two resource trackers
        descendants += parent.children(recursive=True)
        parent.kill()
        wait_until(lambda: not any(map(is_running, descendants)))


@pytest.mark.thorough
def test_sigkill_of_hunt_command_terminates_all_descendants(tmp_path):
    (tmp_path / "solver.py").write_text(HUNT_SOLVER_SCRIPT)
    arguments = ["-m", "kpca_audit", "hunt", "solver.py:solve", "--problem", "eigen", "--budget", "600", "--jobs", "2"]
    with start_python(*arguments, cwd=tmp_path) as (parent, descendants):
        # One worker runs the first batch, and each of the two pool processes starts another.
        wait_until(lambda: len(list(tmp_path.glob("*.pid"))) >= 3, timeout=120)
        descendants += parent.children(recursive=True)
        parent.kill()
        wait_until(lambda: not any(map(is_running, descendants)))


@pytest.mark.extras
def test_dask_backend_runs_tasks_without_a_watchdog():
    from distributed import Client

    with Client(processes=False, n_workers=1, dashboard_address=None), joblib.parallel_config(backend="dask"):
        assert list(create_parallel(2, return_as="generator")(joblib.delayed(abs)(-i) for i in range(3))) == [0, 1, 2]
