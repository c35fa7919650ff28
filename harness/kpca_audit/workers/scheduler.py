"""Schedules the requests of several implementations."""

import os
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from kpca_audit.workers.client import WorkerClient
from kpca_audit.workers.responses import Response
from kpca_cases.problems import Problem


class RequestScheduler:
    """Each worker has its own queue; at most `jobs` requests run concurrently."""

    def __init__(self, clients: Sequence[WorkerClient], problems: Sequence[Problem], jobs: int | None) -> None:
        self._clients, self._is_stopped = clients, False
        self._pool = ThreadPoolExecutor(jobs or (os.cpu_count() or 1) + 1)  # one more, for time spent in transport
        self._queues = [ThreadPoolExecutor(1) for _ in clients]
        self._futures: list[list[Future[list[Response]]]] = [
            [
                queue.submit(self._send_case, client, problem)
                for queue, client in zip(self._queues, clients, strict=True)
            ]
            for problem in problems
        ]

    def wait_for_responses(self, index: int) -> list[list[Response]]:
        """Return each client's responses to one problem, or none if it was stopped first. Frees the previous ones."""
        if index:
            self._futures[index - 1] = []
        return [[] if future.cancelled() else future.result() for future in self._futures[index]]

    def cancel_requests(self) -> None:
        self._is_stopped = True
        for queue in self._queues:
            queue.shutdown(wait=False, cancel_futures=True)
        for client in self._clients:
            client.abort_requests()

    def close(self) -> None:
        self.cancel_requests()
        for executor in (*self._queues, self._pool):
            executor.shutdown()

    def _send_case(self, client: WorkerClient, problem: Problem) -> list[Response]:
        future = self._pool.submit(client.send_case, client.subject.conventions.round_problem(problem))
        future.exception()  # waits without raising, since an error after cancellation is caused by it
        return [] if self._is_stopped else future.result()
