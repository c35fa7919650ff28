"""`ix`: the Kernel PCA of the Rust library IX, transcribed bit for bit with its defects, and `ix-repaired`."""

from kpca_implementations.ix.answers import (
    solve_eigenproblem,
    solve_kpca,
    solve_repaired_eigenproblem,
    solve_repaired_kpca,
)

__all__ = ["solve_eigenproblem", "solve_kpca", "solve_repaired_eigenproblem", "solve_repaired_kpca"]
