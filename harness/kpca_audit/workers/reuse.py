"""Passes workers from one client to the next within a command, since importing a library takes up to seconds."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from kpca_audit.workers.process import WorkerProcess


@dataclass
class LoadedWorker:
    """A Python worker, with the setup message that it received and its response."""

    process: WorkerProcess
    request: dict[str, Any]
    response: dict[str, Any]
    is_called: bool = False  # the implementation may then have state


@dataclass
class IdleWorkers:
    _workers: dict[str, LoadedWorker] = field(default_factory=dict)  # by serialized target
    _problem_functions: set[str] = field(default_factory=set)  # likewise
    _is_enabled: bool = False

    @contextmanager
    def enable_reuse(self) -> Iterator[None]:
        """No worker outlives the block."""
        self._is_enabled = True
        try:
            yield
        finally:
            self._is_enabled, self._problem_functions = False, set()
            while self._workers:
                self._workers.popitem()[1].process.close()

    def offer_worker(self, worker: LoadedWorker) -> bool:
        """Return whether it is kept. Otherwise the caller must close it."""
        is_usable = self._is_enabled and not worker.process.is_killed
        return is_usable and self._workers.setdefault(worker.request["target"], worker) is worker

    def take_worker(self, request: dict[str, Any]) -> LoadedWorker | None:
        """A worker of the same target with another setup is closed, since it may hold a device's memory."""
        if (worker := self._workers.pop(request["target"], None)) and worker.request != request:
            worker.process.close()
            return None
        return worker

    def record_problem_function(self, target: str) -> None:
        """Record that the probes have shown that `target` takes a problem."""
        if self._is_enabled:
            self._problem_functions.add(target)

    def is_problem_function(self, target: str) -> bool:
        return target in self._problem_functions


IDLE_WORKERS = IdleWorkers()
