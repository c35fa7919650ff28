"""Times each command and its Python function, with an empty cache and again with a warm one, as a Markdown table.

Usage: python tests/benchmarks/bench_commands.py [PATTERN ...], where a pattern is a glob for the arguments.
"""

import fnmatch
import os
import shlex
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

from kpca_implementations.stable import StableKernelPCA

# The arguments of each command, and the call that does the same. Long ones have no call, and run only once.
COMMANDS = {
    "--help": "",
    "list": "catalogue()",
    "init python": "init('python', out=tempfile.mkdtemp(dir='.'))",
    **{
        f"verify --matrix a{n}.npy --values w{n}.npy --vectors v{n}.npy": (
            f"verify(matrix='a{n}.npy', values='w{n}.npy', vectors='v{n}.npy')"
        )
        for n in (3, 2000)
    },
    "verify --data x2000.csv --vectors s2000.npy": "verify(data='x2000.csv', vectors='s2000.npy')",
    "verify --data x20000.csv --vectors s20000.npy": None,
    "oracle --data x200.csv": "oracle('x200.csv')",
    "oracle --data x2000.csv --components 5": "oracle('x2000.csv', components=5)",
    "oracle --data x20000.csv --components 5": None,
    "oracle --matrix a200.npy": "oracle(matrix='a200.npy')",
    "run": "run()",
    "run --data x200.csv": "run(data='x200.csv')",
    "run --data x2000.csv": "run(data='x2000.csv')",
    "check numpy": "check('numpy')",
    "check numpy.linalg:eigh": "check('numpy.linalg:eigh')",
    "check sklearn --data x2000.csv": "check('sklearn', data='x2000.csv')",
    "check stable --data x20000.csv": None,
    "hunt ix": "hunt('ix')",
    "export": "export()",
    "ix": "ix()",
    "claims": "claims()",
    "bench": None,
    "sweep --data x200.csv": "sweep('x200.csv')",
    "sweep --data x2000.csv": "sweep('x2000.csv')",
    "sweep --data x20000.csv": None,
    "compare --data x200.csv": "compare('x200.csv')",
    "compare --data x2000.csv": None,
    "preimages": "preimages()",
    "preimages --data x2000.csv": None,
}
CALL_SCRIPT = """
import tempfile, time
import kpca_audit
if __name__ == "__main__":
    for _ in range(2):
        start = time.perf_counter()
        kpca_audit.{call}
        print(time.perf_counter() - start)
"""


def write_inputs(directory):
    """The tables are 10 columns of normal noise about three centres, and the matrices are random."""
    rng = np.random.default_rng(2027)
    for n in (200, 2000, 20_000):
        points = 2 * rng.normal(size=(3, 10))[rng.integers(3, size=n)] + rng.normal(size=(n, 10))
        np.savetxt(directory / f"x{n}.csv", points, delimiter=",")
        np.save(directory / f"s{n}.npy", StableKernelPCA(5, kernel="rbf").fit_transform(points))
    for n in (3, 200, 2000):
        matrix = rng.normal(size=(n, n))
        for name, array in zip("awv", (matrix + matrix.T, *np.linalg.eigh(matrix + matrix.T)), strict=True):
            np.save(directory / f"{name}{n}.npy", array)


def measure_command(arguments, **options):
    """Return the wall time, and the largest sum of the resident memory of its processes, sampled every 50 ms."""
    command, peak_bytes = [sys.executable, "-m", "kpca_audit", *shlex.split(arguments)], 0
    start, process = time.perf_counter(), subprocess.Popen(command, stdout=subprocess.DEVNULL, **options)
    while process.returncode is None:
        with suppress(psutil.Error):
            root = psutil.Process(process.pid)
            peak_bytes = max(peak_bytes, sum(p.memory_info().rss for p in [root, *root.children(recursive=True)]))
        with suppress(subprocess.TimeoutExpired):
            process.wait(0.05)
    assert process.returncode in (0, 1), f"{arguments!r} exited with status {process.returncode}"
    return time.perf_counter() - start, peak_bytes


def measure_row(arguments, call, directory):
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"KPCA_AUDIT_CACHE": cache, "NUMBA_CACHE_DIR": cache}
        options = {"cwd": directory, "env": environment, "stderr": subprocess.DEVNULL}
        output = f" --out {cache}/first" if call != "" and arguments != "list" else ""
        seconds, peak_bytes = measure_command(arguments + output, **options)
        times = [seconds]
        if call is not None:
            times.append(measure_command(arguments + output.replace("first", "second"), **options)[0])
        if call:
            times += map(
                float,
                subprocess.check_output([sys.executable, "-c", CALL_SCRIPT.format(call=call)], **options).split()[-2:],
            )
    cells = [f"{value:.2g}" if value < 10 else f"{value:.0f}" for value in times] + [""] * (4 - len(times))
    return [f"`{arguments}`", *cells, f"{peak_bytes / 1e9:.2f}"]


if __name__ == "__main__":
    print("| `kpca-audit …` | Cold | Warm | First call | Second call | Memory |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as directory:
        write_inputs(Path(directory))
        for arguments, call in COMMANDS.items():
            if any(fnmatch.fnmatch(arguments, pattern) for pattern in sys.argv[1:] or ["*"]):
                print("|", " | ".join(measure_row(arguments, call, directory)), "|", flush=True)
