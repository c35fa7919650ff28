"""Checks the eigensolvers of PyTorch, CuPy and JAX on a device. See docs/gpu.md.

Usage: python tests/gpu/campaign.py OUTPUT_DIRECTORY [--device cuda] [--libraries torch cupy jax]
"""

import argparse
import itertools
import json
import pkgutil
from collections import Counter
from importlib import import_module
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed

import kpca_audit
from kpca_audit.workers.array_libraries import load_array_library

SOLVERS = {
    "torch": "torch.linalg:eigh",
    "cupy": "cupy.linalg:eigh",
    "jax": "jax.numpy.linalg:eigh",
    "numpy": "scipy.linalg:eigh",  # the control, on the CPU; numpy.linalg would compute float32 input in float64
}
DTYPES = {"double": "float64", "single": "float32"}
BATCH_SIZE = 8
RECORD_KEYS = ("case", "setting", "verdict", "check", "cause", "detail", "digits", "ratios", "warnings")


def check_shared_cases(library, device, precision, kind, batch_size, cases):
    options = {"precision": precision, "problem": kind, "batch_size": batch_size, "cases": cases}
    report = kpca_audit.check(SOLVERS[library], array_library=library, device=device, **options)
    return [{key: getattr(result, key) for key in RECORD_KEYS} for result in report.results]


def verify_device_arrays(library, device, precision, kind, sizes):
    """Each correct answer is also verified with one eigenvalue moved by 1%, which must fail."""
    arrays, records = load_array_library(library, device, DTYPES[precision]), []
    for size in sizes:
        generator = np.random.default_rng(size)
        matrix = generator.normal(size=(size, size))
        matrix = matrix + 1j * generator.normal(size=(size, size)) if kind == "hermitian" else matrix
        matrix = arrays.convert_matrix(matrix + matrix.conj().T)
        values, vectors = pkgutil.resolve_name(SOLVERS[library])(matrix)
        result = kpca_audit.verify_eigenpairs(matrix, values, vectors)
        record = {"case": f"n={size}", "verdict": result.verdict, "cause": result.cause, "ratios": result.ratios}
        if size == sizes[0]:
            factors = arrays.convert_matrix(np.append(np.ones(size - 1), 1.01))
            record["perturbed"] = kpca_audit.verify_eigenpairs(matrix, values * factors, vectors).verdict
        records.append(record)
    return records


def run_task(label, function, *arguments):
    try:
        return label, function(*arguments)
    except kpca_audit.InputError as error:
        return label, [{"case": "all", "verdict": "not run", "detail": str(error)}]


def generate_tasks(options):
    for kind, precision, library in itertools.product(("eigen", "hermitian"), DTYPES, options.libraries):
        label = f"{library} {precision} {kind}"
        arguments = (library, "cpu" if library == "numpy" else options.device, precision, kind)
        for batch_size in (None, BATCH_SIZE):
            yield f"{label} batch_size={batch_size}", check_shared_cases, *arguments, batch_size, options.cases
        yield f"{label} verify", verify_device_arrays, *arguments, options.sizes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output_directory", type=Path)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--libraries", nargs="+", default=list(SOLVERS), choices=SOLVERS)
    parser.add_argument("--sizes", nargs="+", type=int, default=[500, 1500, 4000])
    parser.add_argument("--cases", nargs="+")
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    print({name: import_module(name).__version__ for name in options.libraries}, flush=True)
    options.output_directory.mkdir(parents=True, exist_ok=True)
    tasks = (delayed(run_task)(*task) for task in generate_tasks(options))
    with (options.output_directory / "results.jsonl").open("w") as file:
        for label, records in Parallel(options.jobs, batch_size=1, return_as="generator_unordered")(tasks):
            print(json.dumps({"run": label, "results": records}), file=file, flush=True)
            ratios = [ratio or 0 for entry in records for ratio in entry.get("ratios", {}).values()]
            counts = dict(Counter(entry["verdict"] for entry in records))
            print(f"{label}: {counts}, largest ratio {max(ratios, default=0):.3g}", flush=True)


if __name__ == "__main__":
    main()
