"""The machine and library versions behind a report."""

import os
from typing import Any

import numpy  # noqa: F401 (loads the BLAS that threadpoolctl inspects)
from threadpoolctl import threadpool_info

from kpca_audit.utils.machine import describe_system, read_cpu_model, read_versions


def collect_environment(seed: int) -> dict[str, Any]:
    pools = [pool for pool in threadpool_info() if pool["user_api"] == "blas"]
    return {
        "versions": read_versions(),
        "blas": sorted({f"{pool['internal_api']} {pool['version']} ({pool.get('architecture')})" for pool in pools}),
        "threads": {"harness": max((pool["num_threads"] for pool in pools), default=1), "workers": 1},
        "cpu": f"{read_cpu_model()}, {os.cpu_count()} cores",
        "system": describe_system(),
        "seed": seed,
    }


def describe_environment(environment: dict[str, Any]) -> str:
    versions = ", ".join(f"{name} {version}" for name, version in environment["versions"].items())
    return (
        f"{versions}. {environment['cpu']}, {environment['system']}. "
        f"BLAS: {', '.join(environment['blas']) or 'unknown'}, by default on one thread in workers. "
        f"Seed {environment['seed']}."
    )
