"""The outcome of reading a table, in a form that two parsers can be compared by."""

from kpca_cases.errors import InputError
from kpca_cases.tables import read_table


def read_outcome(path, **options):
    try:
        table = read_table(path, **options)
    except InputError as error:
        return str(error)
    return vars(table) | {"values": table.values.tolist(), "rows": table.rows.tolist()}
