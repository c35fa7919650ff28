"""Warnings about columns and rows that affect the interpretation of an embedding."""

from collections.abc import Mapping

import numpy as np

from kpca_audit.analysis.preparation import standardise_values
from kpca_cases.tables import Table
from kpca_cases.tables.sheet import format_list, format_row_numbers

MIN_COUNTER_ROWS = 14  # fewer measured integers may be sorted by chance
OUTLIER_DISTANCE = 10  # in widths of the column's 5–95% quantile range


def list_embedding_cautions(table: Table) -> list[str]:
    """Return the warnings that apply to any embedding: possible row numbers, and outliers."""
    steps = np.diff(standardise_values(table.values), axis=0)
    is_counter = (np.ptp(steps, axis=0) < 1e-9) | (
        (table.values % 1 == 0).all(axis=0) & (len(table.values) >= MIN_COUNTER_ROWS)
    )
    is_increasing = is_counter & (steps > 0).all(axis=0) & (steps.shape[1] > 1)
    is_outlier = find_outliers(table)
    masks_by_message = {"Strictly increasing, like a row number; --exclude leaves it out": is_increasing}
    if is_outlier.any():
        rows = format_row_numbers(table.rows[is_outlier.any(axis=1)])
        masks_by_message[f"Outliers in {rows}, which compress the other values in the plots"] = is_outlier.any(0)
    return format_cautions(table, masks_by_message)


def find_outliers(table: Table) -> np.ndarray:
    points = standardise_values(table.values)
    low, high = np.quantile(points, [0.05, 0.95], axis=0, method="nearest")
    return np.asarray((np.maximum(points - high, low - points) > OUTLIER_DISTANCE * (high - low)) & (high > low))


def format_cautions(table: Table, masks_by_message: Mapping[str, np.ndarray]) -> list[str]:
    columns_by_message = {
        message: [table.columns[j] for j in np.flatnonzero(mask)] for message, mask in masks_by_message.items()
    }
    return [f"{message}: {format_list(names)}." for message, names in columns_by_message.items() if names]
