"""`kpca-audit claims`: compares published values with recomputed ones (docs/claims.md)."""
