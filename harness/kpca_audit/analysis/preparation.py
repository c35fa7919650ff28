"""Subsamples, validates and standardises a table, and encodes its labels."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from kpca_audit.utils.text import format_count
from kpca_cases.families import lessons
from kpca_cases.problems import Array
from kpca_cases.tables import Table

MIN_ROWS = 4


def subsample_table(table: Table, max_rows: int, seed: int) -> Table:
    if (row_count := len(table.values)) <= max_rows:
        return table
    indices = np.sort(np.random.default_rng(seed).choice(row_count, max_rows, replace=False))
    note = (
        f"Swept a random subsample of {max_rows:,} of the {row_count:,} rows (seed {seed}); "
        "--max-rows changes its size."
    )
    labels = None if table.labels is None else [table.labels[i] for i in indices]
    return replace(
        table,
        values=table.values[indices],
        rows=table.rows[indices],
        labels=labels,
        identifiers={name: [texts[i] for i in indices] for name, texts in table.identifiers.items()},
        notes=[note, *table.notes],
    )


def require_sweepable(table: Table) -> None:
    if len(table.values) < MIN_ROWS:
        raise table.build_error(
            f"a sweep needs {MIN_ROWS} rows or more; {table.name} has {format_count(len(table.values), 'complete row')}"
        )
    if (table.values == table.values[0]).all():
        raise table.build_error(f"all rows of {table.name} are the same")


def standardise_values(values: Array) -> Array:
    """Scale exactly and subtract the first row beforehand, so that no offset or extreme scale loses precision."""
    scaled = scale_by_powers_of_two(values)
    return lessons.standardise_columns(scaled - scaled[0])


def scale_by_powers_of_two(values: Array) -> Array:
    """Scale each column into [−1, 1] without rounding, so that differences and squares cannot overflow."""
    return np.asarray(np.ldexp(values, -np.frexp(np.abs(values).max(axis=0))[1]))


def encode_labels(table: Table) -> NDArray[np.intp]:
    names, codes = np.unique(np.array(table.labels, dtype=object), return_inverse=True)
    if not 1 < len(names) < len(codes):
        problem = "one class" if len(names) == 1 else "a different class in every row"
        raise table.build_error(f"the label has {problem}; expected at least two classes, and fewer classes than rows")
    return codes
