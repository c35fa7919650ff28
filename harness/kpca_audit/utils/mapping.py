"""Maps a pure function over many inputs, with the disk cache, all cores and a progress bar."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from kpca_audit.utils.machine import compute_installation_key
from kpca_audit.utils.threads import use_one_thread
from kpca_cases.cache import CacheEntry
from kpca_cases.progress import track_progress

T = TypeVar("T")
MIN_PARALLEL_COUNT = 100  # fewer calls take less time than starting the processes


def map_with_cache(
    function: Callable[..., T],
    argument_lists: Sequence[Sequence[Any]],
    result_type: type[T],
    description: str,
    jobs: int | None = None,
) -> list[T]:
    """`function` must depend only on the content of its arguments and on the installation."""
    name = function.__module__, function.__qualname__
    entries = [CacheEntry(compute_installation_key(), name, arguments) for arguments in argument_lists]
    loaded = (entry.load_value(result_type) for entry in entries)
    results = {index: result for index, result in enumerate(loaded) if result is not None}
    missing = [index for index in range(len(entries)) if index not in results]
    with use_one_thread():
        computed = _call_function(function, [argument_lists[index] for index in missing], jobs)
        for index, result in zip(missing, track_progress(computed, description, len(missing)), strict=True):
            entries[index].store_value(result)
            results[index] = result
    return [results[index] for index in range(len(entries))]


def _call_function(
    function: Callable[..., T], argument_lists: Sequence[Sequence[Any]], jobs: int | None
) -> Iterable[T]:
    if len(argument_lists) < MIN_PARALLEL_COUNT:
        return (function(*arguments) for arguments in argument_lists)
    import joblib

    from kpca_audit.utils.parallel import create_parallel

    parallel = create_parallel(jobs or -1, return_as="generator")
    results: Iterable[T] = parallel(joblib.delayed(function)(*arguments) for arguments in argument_lists)
    return results
