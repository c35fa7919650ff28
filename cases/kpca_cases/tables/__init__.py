"""Readers for users' tables and matrices. docs/tables.md lists the rules."""

from kpca_cases.tables.arrays import read_array
from kpca_cases.tables.files import resolve_source_path
from kpca_cases.tables.matrix import read_matrix
from kpca_cases.tables.table import Table, read_table

__all__ = ["Table", "read_array", "read_matrix", "read_table", "resolve_source_path"]
