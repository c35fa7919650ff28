"""Reads new points, whose columns must match those of the training points."""

from collections.abc import Sequence

from kpca_cases.errors import InputError
from kpca_cases.problems import Array
from kpca_cases.tables.table import Table, read_table


def read_new_points(
    source: object, training: Table, columns: Sequence[str] | None, exclude: Sequence[str] | None
) -> Table:
    """Select the training columns by name, since excluded columns may be absent and identifiers may differ."""
    table = read_table(source, columns=columns, exclude=exclude if _is_unnamed(training) else None)
    if table.columns == training.columns or _is_unnamed(table) or _is_unnamed(training):
        return table
    if exclude or training.identifiers or table.identifiers:
        return read_table(source, columns=training.columns)
    return table


def match_columns(new: Table, training: Table, *, has_label: bool) -> Array:
    """Match columns by name if both tables have names, else by position. `has_label` allows one extra column."""
    widths = len(new.columns), len(training.columns)
    if new.columns == training.columns or _is_unnamed(new) or _is_unnamed(training):
        if widths[0] == widths[1]:
            return new.values
        raise InputError("new_points has {} columns; expected {}, as in data".format(*widths))
    if len(set(training.columns) & set(new.columns)) == widths[1] >= widths[0] - has_label:
        return new.values[:, [new.columns.index(name) for name in training.columns]]
    mismatched = sorted(set(training.columns) ^ set(new.columns))[:5]
    raise InputError(f"the new points and the training points differ in their columns: {', '.join(mismatched)}")


def _is_unnamed(table: Table) -> bool:
    return all(name.removeprefix("column ").isdigit() for name in table.columns)
