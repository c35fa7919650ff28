"""The library versions and the machine, which reports state and on which cached results depend."""

import platform
import re
from functools import cache
from importlib import metadata
from pathlib import Path

from kpca_cases.cache import compute_key, compute_source_digest
from kpca_oracle.environment import require_default_floating_point_mode
from kpca_oracle.errors import Undecided

PACKAGES = ("kpca-audit", "numpy", "scipy", "scikit-learn", "mpmath", "python-flint", "numba")

_SOURCE_DIGEST = compute_source_digest(__name__)

read_version = cache(metadata.version)


def read_versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: read_version(name) for name in PACKAGES}


def read_cpu_model() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    match = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    return match[1] if match else platform.processor() or platform.machine()


def describe_system() -> str:
    return " ".join([platform.system(), platform.machine(), *platform.libc_ver()]).strip()


def compute_installation_key() -> bytes:
    """Identify the source, the library versions, the processor, the C library and the floating-point mode."""
    try:
        require_default_floating_point_mode()
    except Undecided as error:
        return _hash_installation() + str(error).encode()
    return _hash_installation()


@cache
def _hash_installation() -> bytes:
    return compute_key([_SOURCE_DIGEST, read_versions(), read_cpu_model(), describe_system(), platform.release()])
