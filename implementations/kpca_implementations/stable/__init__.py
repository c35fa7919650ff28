"""`stable`: numerically stable Kernel PCA in binary64.

The textbook method rounds K and then centres it, which cancels the leading digits that K's entries share. This method
never forms the part that centring removes: see linear.py and radial.py. `StableKernelPCA` provides it as a
scikit-learn transformer.
"""

from typing import TYPE_CHECKING

from kpca_implementations.stable.fitting import fit_model, solve_kpca
from kpca_implementations.stable.model import Model

if TYPE_CHECKING:
    from kpca_implementations.stable.estimator import StableKernelPCA

__all__ = ["Model", "StableKernelPCA", "fit_model", "solve_kpca"]


def __getattr__(name: str) -> object:
    if name != "StableKernelPCA":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from kpca_implementations.stable.estimator import StableKernelPCA  # scikit-learn takes a second to import

    return StableKernelPCA
