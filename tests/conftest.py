import gc
import os
import signal
import subprocess
import sys
import tempfile
import warnings

import pytest

from kpca_audit.workers.process import THREAD_COUNT_VARIABLES
from tests.fork_server import build_launcher_command

SINGLE_THREAD_ENVIRONMENT = dict.fromkeys(THREAD_COUNT_VARIABLES, "1")
HIDDEN_WARNINGS = (DeprecationWarning, PendingDeprecationWarning, ImportWarning, ResourceWarning)  # Python's default


def pytest_configure(config):
    """Point KPCA_AUDIT_CACHE at one empty directory, so that tests never use the user's cache."""
    signal.signal(signal.SIGINT, signal.default_int_handler)  # subprocesses would inherit a background job's SIG_IGN
    gc.set_threshold(100_000)  # as on the command line
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # every subprocess would compile the packages again
    if config.getoption("numprocesses", None):  # pytest-xdist's workers already occupy the cores
        os.environ.update(SINGLE_THREAD_ENVIRONMENT)
    if "KPCA_AUDIT_CACHE" not in os.environ:
        directory = tempfile.TemporaryDirectory(prefix="kpca-audit-")
        config.add_cleanup(directory.cleanup)
        os.environ["KPCA_AUDIT_CACHE"] = directory.name


@pytest.fixture
def cli(tmp_path):
    """A function that runs the command line in a subprocess, with `tmp_path` as its working directory."""

    def run_subprocess(*arguments, **options):
        command = [sys.executable, "-m", "kpca_audit", *map(str, arguments)]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, **options)

    return run_subprocess


@pytest.fixture
def call_cli(tmp_path, monkeypatch, capfd):
    """As `cli`, but in this process, which saves the imports."""
    from kpca_audit.cli.app import run_app

    def call_app(*arguments):
        monkeypatch.setattr(sys, "argv", ["kpca-audit", *map(str, arguments)])
        capfd.readouterr()
        with warnings.catch_warnings(record=True) as records, pytest.raises(SystemExit) as raised:
            run_app()
        stdout, stderr = capfd.readouterr()
        stderr += "".join(
            f"{record.message}\n" for record in records if not issubclass(record.category, HIDDEN_WARNINGS)
        )
        return subprocess.CompletedProcess(arguments, raised.value.code or 0, stdout, stderr)

    monkeypatch.chdir(tmp_path)
    switch_interval = sys.getswitchinterval()
    yield call_app
    sys.setswitchinterval(switch_interval)


@pytest.fixture(scope="session")
def fork_server_socket(pytestconfig):
    with tempfile.TemporaryDirectory() as directory:  # tmp_path can exceed the length limit of a socket's path
        command = [sys.executable, "-m", "tests.fork_server", f"{directory}/socket"]
        environment = os.environ | SINGLE_THREAD_ENVIRONMENT
        with subprocess.Popen(command, cwd=pytestconfig.rootpath, env=environment, stdout=subprocess.PIPE) as server:
            assert server.stdout.readline() == b"ready\n"
            yield command[-1]
            server.kill()


@pytest.fixture
def forked_workers(request, monkeypatch):
    """Workers of Python implementations start in milliseconds. Not for tests of their signals, crashes or imports."""
    # The system libraries of macOS are not safe after a fork. Thorough tests cover the workers' own imports.
    if sys.platform == "linux" and not request.node.get_closest_marker("thorough"):
        command = build_launcher_command(request.getfixturevalue("fork_server_socket"))
        monkeypatch.setattr("kpca_audit.workers.client.WORKER_COMMAND", command)
