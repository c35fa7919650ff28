"""Progress of long runs, on standard error."""

import sys
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")
LOG_INTERVAL_SECONDS = 10  # if standard error is not a terminal


def track_progress(
    items: Iterable[T], description: str, total: int | None, *, auto_refresh: bool = True
) -> Iterator[T]:
    """Yield the items, with a bar on a terminal or periodic lines in a log. `auto_refresh` starts a thread."""
    if sys.stderr.isatty():
        from rich import console, progress

        output = console.Console(stderr=True)
        yield from progress.track(items, description, total, auto_refresh=auto_refresh, console=output, transient=True)
        return
    last_log_time = time.monotonic()
    for count, item in enumerate(items, start=1):
        yield item
        if time.monotonic() - last_log_time > LOG_INTERVAL_SECONDS:
            print(f"{description}: {count}{f' of {total}' if total else ''}", file=sys.stderr)
            last_log_time = time.monotonic()
