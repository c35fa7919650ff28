"""A client that reads the responses of deterministic built-ins from the disk cache, and so may start no process."""

from typing import NamedTuple

from kpca_audit.utils.machine import compute_installation_key
from kpca_audit.workers.client import WorkerClient
from kpca_audit.workers.responses import Response, Status
from kpca_cases.cache import CacheEntry, compute_source_digest
from kpca_cases.problems import Answer, Problem
from kpca_implementations import registry

_SOURCE_DIGEST = compute_source_digest(registry.__name__).hex()


class _StoredResponse(NamedTuple):
    status: Status
    answer: Answer | None
    message: str
    seconds: float | None
    warnings: tuple[str, ...]


class CachingClient(WorkerClient):
    """Any implementation that is not `is_cacheable` is always called."""

    def send_request(self, problem: Problem, *, measure_memory: bool = False) -> Response:
        subject = self.subject
        if not subject.is_cacheable or subject.call_settings.batch_size or measure_memory:
            return super().send_request(problem, measure_memory=measure_memory)
        entry = CacheEntry(compute_installation_key(), subject.target, problem.kind, problem)
        if (stored := entry.load_value(_StoredResponse)) and (stored.seconds or 0) < self.timeout / 2:
            return Response(problem, **stored._asdict(), cached=True)
        response = super().send_request(problem)
        # An unexpected exception, such as MemoryError, writes to stderr. The worker may have loaded a later edit.
        is_regular = response.status in ("answered", "refused", "unsupported") and not response.stderr
        if is_regular and not response.modified_input and self.source_digest == _SOURCE_DIGEST:
            entry.store_value([getattr(response, name) for name in _StoredResponse._fields])
        return response
