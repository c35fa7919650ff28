"""Peak resident memory, from the high-water mark that Linux keeps for each process."""

import ctypes
import os
import re
from pathlib import Path


def reset_peak_memory(pid: int) -> int | None:
    """Reset the mark and return the resident bytes, or None on a system without it."""
    # Freed memory is returned to the system first, since reusing it would not raise the mark.
    if pid == os.getpid() and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
    try:
        Path(f"/proc/{pid}/clear_refs").write_text("5")
    except OSError:
        return None
    return read_peak_memory(pid)


def read_peak_memory(pid: int) -> int | None:
    try:
        match = re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())
    except OSError:
        return None
    return int(match[1]) * 1024 if match else None
