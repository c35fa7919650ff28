"""Warnings about the columns and rows that the tests of a sweep cannot use."""

import numpy as np

from kpca_audit.analysis.cautions import find_outliers, format_cautions, list_embedding_cautions
from kpca_audit.analysis.preparation import standardise_values
from kpca_audit.commands.sweep import grouping
from kpca_cases.tables import Table

MAX_SKEWNESS = 1.5


def list_cautions(table: Table) -> list[str]:
    """Return the warnings for a sweep: those about its tests, then those about any embedding."""
    points = standardise_values(table.values)
    level_counts = grouping.count_levels(points)
    is_discrete = (level_counts > 1) & (level_counts <= grouping.MAX_DISCRETE_LEVELS)
    is_skewed = (
        (np.abs(np.mean(points**3, axis=0)) > MAX_SKEWNESS) & (level_counts > 2) & ~find_outliers(table).any(axis=0)
    )
    masks_by_message = {
        "Constant, with no effect": level_counts == 1,
        f"At most {grouping.MAX_DISCRETE_LEVELS} distinct values, so plotted but not used as evidence of structure": (
            is_discrete & (len(points) >= grouping.MIN_TESTED_ROWS)
        ),
        "Strongly skewed, so that a few rows dominate; try logarithms": is_skewed,
    }
    return _describe_tested_rows(table) + format_cautions(table, masks_by_message) + list_embedding_cautions(table)


def _describe_tested_rows(table: Table) -> list[str]:
    points, tested_rows = grouping.select_tested_rows(table.values)
    if len(tested_rows) < grouping.MIN_TESTED_ROWS:
        return [
            f"Structure cannot be established: that needs {grouping.MIN_TESTED_ROWS} distinct rows, without outliers, "
            f"in columns of more than {grouping.MAX_DISCRETE_LEVELS} distinct values, and "
            f"{table.name} has {len(tested_rows) if points.size else 'no such column'}."
        ]
    if len(tested_rows) > grouping.MAX_TESTED_ROWS:
        return [
            f"Groups are tested on {grouping.MAX_TESTED_ROWS:,} random rows; other rows follow the nearest of those."
        ]
    return []
