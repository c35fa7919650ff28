"""Measure how often the sweep reports `structure`: python -m tests.commands.sweep.calibration [--help]"""

import argparse

import numpy as np
from threadpoolctl import threadpool_limits

from kpca_audit.commands.sweep.grouping import find_groups
from tests.commands.sweep import families

FIRST_SEED = 80_000  # lower seeds are for tuning and for unit tests


def count_groups(name, row_count, sample_count, first_seed=FIRST_SEED):
    """Return the number of groups that the rule finds in each seeded sample of the family `name`."""
    seeds = range(first_seed, first_seed + sample_count)
    with threadpool_limits(1):
        return np.array([find_groups(families.draw_sample(name, row_count, seed), seed).max() + 1 for seed in seeds])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("family", nargs="*", help=f"any of {', '.join(families.FAMILIES)} (default: all)")
    parser.add_argument("--rows", type=int, nargs="+", default=[100, 300, 1000])
    parser.add_argument("--samples", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    options = parser.parse_args()
    print("| Family | Rows | Samples | `structure` | Right group count | Too many groups |\n" + "|---" * 6 + "|")
    for row_count in options.rows:
        for name in options.family or families.FAMILIES:
            counts = count_groups(name, row_count, options.samples, options.first_seed)
            expected = families.GROUP_COUNTS[name]
            cells = name, row_count, len(counts), sum(counts > 1), sum(counts == expected), sum(counts > expected)
            print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    main()
