"""Forks workers from a process that has already imported scikit-learn and Numba, which takes seconds.

`python -m tests.fork_server SOCKET` serves until its parent exits. The launcher stands in for the worker's process, so
a forked worker has another parent, process group and exit status than a real one, and one BLAS thread.
"""

import gc
import importlib
import json
import os
import runpy
import socket
import socketserver
import sys
import threading

WORKER_MODULE = "kpca_audit.workers.server"
PRELOADED_MODULES = (
    "cloudpickle",
    "pytest",
    "sklearn.decomposition",
    "sklearn.manifold",
    "sklearn.pipeline",
    "kpca_audit.diagnosis.experiment",
    "kpca_implementations.ix",
    WORKER_MODULE,
)
# Sends its standard streams, working directory and environment, and exits when the worker does.
LAUNCHER_SCRIPT = """
import json, os, socket, sys
connection = socket.socket(socket.AF_UNIX)
connection.connect(sys.argv[1])
socket.send_fds(connection, [b" "], [0, 1, 2])
connection.sendall(json.dumps([os.getcwd(), dict(os.environ)]).encode() + b"\\n")
connection.recv(1)
"""


class ForkServer(socketserver.ForkingMixIn, socketserver.UnixStreamServer):
    timeout = 1
    request_queue_size = 64


class WorkerHandler(socketserver.StreamRequestHandler):
    def handle(self):
        for number, descriptor in enumerate(socket.recv_fds(self.connection, 1, 3)[1]):
            os.dup2(descriptor, number)
            os.close(descriptor)
        directory, environment = json.loads(self.rfile.readline())
        os.chdir(directory)
        os.environ.clear()
        os.environ.update(environment)
        threading.Thread(target=self.exit_with_launcher, daemon=True).start()
        del sys.modules[WORKER_MODULE]
        runpy.run_module(WORKER_MODULE, run_name="__main__")

    def exit_with_launcher(self):
        self.connection.recv(1)
        os._exit(1)


def build_launcher_command(socket_path):
    return (sys.executable, "-I", "-S", "-c", LAUNCHER_SCRIPT, socket_path)


def serve_launchers(socket_path):
    parent_pid = os.getppid()
    for name in PRELOADED_MODULES:
        importlib.import_module(name)
    gc.freeze()  # a collection in a worker would copy every page
    with ForkServer(socket_path, WorkerHandler) as server:
        print("ready", flush=True)
        while os.getppid() == parent_pid:
            server.handle_request()
            server.collect_children()


if __name__ == "__main__":
    serve_launchers(sys.argv[1])
