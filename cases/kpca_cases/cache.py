"""A content-addressed disk cache. If it is corrupt, full or unwritable, records are recomputed."""

import contextlib
import hashlib
import importlib
import os
import re
import tempfile
import time
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np
import platformdirs

from kpca_cases.storage import is_sparse

Record = dict[str, Any]  # of numeric arrays, numbers and None
T = TypeVar("T")
_EncodedArray = tuple[str, list[int], bytearray]  # dtype, shape and content

MAX_CACHE_BYTES = 512 * 2**20
MAX_ENTRY_BYTES = MAX_CACHE_BYTES // 4
_BLOCK_BYTES = 4096  # the minimum disk usage of a file
_ENTRY_PATTERN = "*.kpca-cache"  # no other file in the directory is ever removed
_CHECKSUM_BYTES = hashlib.sha256().digest_size
_PROJECT_IMPORT = re.compile(rb"^ *(?:from|import) (kpca_\w+)", re.MULTILINE)


def get_cache_directory() -> Path:
    return Path(os.environ.get("KPCA_AUDIT_CACHE") or platformdirs.user_cache_dir("kpca-audit"))


class CacheEntry:
    """A value whose key is a hash of `inputs`, which must include a source digest.

    Entries with the same `slot` replace each other, so that inputs that change on every run do not fill the cache.
    """

    def __init__(self, *inputs: object, slot: object = None) -> None:
        self._key = compute_key(inputs)
        name = self._key if slot is None else compute_key(slot)
        self._path = get_cache_directory() / _ENTRY_PATTERN.replace("*", name.hex())

    def load_value(self, value_type: type[T]) -> T | None:
        """Return None if the entry is absent, corrupt or has other inputs."""
        try:
            content = memoryview(self._path.read_bytes())
            if content[:_CHECKSUM_BYTES] != _compute_checksum(self._key, content[_CHECKSUM_BYTES:]):
                return None
            value = msgspec.msgpack.decode(content[_CHECKSUM_BYTES:], type=value_type, dec_hook=_decode_array)
        except (OSError, ValueError):
            return None
        with contextlib.suppress(OSError):
            os.utime(self._path)  # eviction is by modification time
        return value

    def store_value(self, value: object) -> None:
        with contextlib.suppress(OSError, UnicodeError):
            if len(content := msgspec.msgpack.encode(value, enc_hook=_convert_numpy_value)) <= MAX_ENTRY_BYTES:
                _write_entry(self._path, self._key, content)


def load_or_compute_record(
    compute_record: Callable[[], Record], *inputs: object, min_seconds: float = 0
) -> tuple[Record, bool]:
    """Return the record, and whether it was a cache hit. One that took less than `min_seconds` is not stored."""
    entry = CacheEntry(*inputs)
    if (fields := entry.load_value(dict[str, _EncodedArray | int | float | None])) is not None:
        return {
            name: _decode_array(np.ndarray, value) if isinstance(value, tuple) else value
            for name, value in fields.items()
        }, True
    start = time.perf_counter()
    record = compute_record()
    size = sum(np.asarray(value).nbytes for value in record.values())
    if time.perf_counter() - start >= min_seconds and size <= MAX_ENTRY_BYTES:
        entry.store_value(record)
    return record, False


def compute_key(value: object) -> bytes:
    """Hash numbers, strings, arrays, and containers and dataclasses of these."""
    try:
        content = msgspec.msgpack.encode(value, enc_hook=partial(_convert_numpy_value, is_hashed=True))
    except UnicodeError:  # a lone surrogate, as in an undecodable file name
        content = ascii(msgspec.to_builtins(value, enc_hook=partial(_convert_numpy_value, is_hashed=True))).encode()
    return hashlib.sha256(content).digest()


def compute_source_digest(module_name: str) -> bytes:
    """Hash a module's name, all source of its top-level package, and that of the project's packages that it imports.

    Call it at import time: a later edit of the files does not change the code that runs.
    """
    digests: dict[str, bytes] = {}
    pending = {module_name.partition(".")[0], __name__.partition(".")[0]}
    while pending:
        package = pending.pop()
        digests[package], imports = _scan_package(package)
        pending |= imports - digests.keys()
    return compute_key([module_name, sorted(digests.items())])


@cache
def _scan_package(package: str) -> tuple[bytes, set[str]]:
    """Return the digest of a package's source files, and the project's packages that they import."""
    sources = [
        (path.relative_to(directory).as_posix(), path.read_bytes())
        for directory in importlib.import_module(package).__path__
        for path in sorted(Path(directory).rglob("[!.]*.py"))
    ]
    imports = {name.decode() for _, source in sources for name in _PROJECT_IMPORT.findall(source)}
    return compute_key(sources), imports


def _convert_numpy_value(value: Any, *, is_hashed: bool = False) -> object:
    """With `is_hashed`, an array's digest replaces its bytes, which avoids two copies of a large matrix."""
    if is_sparse(value):
        return [value.shape, value.indptr, value.indices, value.data]
    if not isinstance(value, np.ndarray):
        return value.item()
    if value.dtype.hasobject:  # its bytes are addresses
        raise TypeError(f"cannot cache an array of dtype={value.dtype}")
    content = hashlib.sha256(np.ascontiguousarray(value).data).digest() if is_hashed else value.tobytes()
    return [value.dtype.str, value.shape, content]


def _decode_array(_type: type, value: _EncodedArray) -> Any:
    dtype, shape, content = value
    return np.frombuffer(content if isinstance(content, bytearray) else bytearray(content), dtype).reshape(shape)


def _compute_checksum(key: bytes, content: bytes | memoryview) -> bytes:
    digest = hashlib.sha256(key)  # so that a renamed entry fails the check too
    digest.update(content)
    return digest.digest()


def _write_entry(path: Path, key: bytes, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor, name = tempfile.mkstemp(path.suffix, "partial-", path.parent)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.writelines([_compute_checksum(key, content), content])
        Path(name).replace(path)
    finally:
        Path(name).unlink(missing_ok=True)
    # The key is a uniform random number, so the directory is scanned about once for each sixteenth of its capacity.
    if int.from_bytes(key) % (MAX_CACHE_BYTES // 16) < len(content) + _BLOCK_BYTES:
        _evict_entries(path.parent)


def _evict_entries(directory: Path) -> None:
    """Remove the least recently used entries until the total is at most MAX_CACHE_BYTES."""
    entries = []
    for path in directory.glob(_ENTRY_PATTERN):
        with contextlib.suppress(OSError):  # another process may have removed it
            status = path.stat()
            entries.append((status.st_mtime, status.st_size + _BLOCK_BYTES, path))
    total_bytes = 0
    for _, size, path in sorted(entries, reverse=True):
        total_bytes += size
        if total_bytes > MAX_CACHE_BYTES:
            path.unlink(missing_ok=True)
