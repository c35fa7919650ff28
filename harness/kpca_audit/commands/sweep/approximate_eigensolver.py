"""Leading eigenpairs at many γ, to low accuracy. The p-value needs one decomposition per control and γ."""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.blas import ssymv

from kpca_cases.problems import Array

Float32Array = NDArray[np.float32]
RESIDUAL_TOLERANCE = (
    0.03  # on each residual, relative to its eigenvalue: the statistic uses only the order of the scores
)
MIN_EIGENVALUE_RATIO = 1e-3  # a component whose eigenvalue is below this fraction of λ₁ is ignored
MAX_STEPS = 64
STRIP_ROWS = 100
BATCH_ENTRIES = 1_000_000  # of the matrices that are iterated together, which should fit in the cache
MAX_EXPONENT = 30  # in magnitude, because arithmetic on subnormal numbers is slow


def compute_approximate_eigenpairs(distances: Array, gammas: Array, count: int) -> tuple[Array, Array]:
    """Eigenvalues (γ × count) and unit eigenvectors (γ × count × n) of the centred exp(−γ·distances), in binary32."""
    n, max_distance = len(distances), distances.max()
    rates = np.clip(
        gammas * max_distance, 0.01, 1e30
    )  # below 0.01, the components are at their limit and K rounds to 1
    strips = [
        np.divide(distances[first_row:][:STRIP_ROWS, : first_row + STRIP_ROWS], -max_distance).astype(np.float32)
        for first_row in range(0, n, STRIP_ROWS)
    ]
    batches = np.array_split(rates, min(len(rates), len(rates) * n**2 // BATCH_ENTRIES + 1))
    values, vectors = zip(
        *(_run_lanczos(_build_kernel_matrices(strips, batch), count) for batch in batches), strict=True
    )
    return np.vstack(values) * np.minimum(gammas * max_distance / rates, 1)[:, None], np.vstack(vectors)


def _build_kernel_matrices(strips: list[Float32Array], rates: Array) -> Float32Array:
    """The lower triangles of exp(rate·strips), which are all that symv reads."""
    n = strips[-1].shape[1]
    kernels = np.empty((len(rates), n, n), np.float32)
    for kernel, rate in zip(kernels, rates.tolist(), strict=True):
        for first_row, strip in zip(range(0, n, STRIP_ROWS), strips, strict=True):
            exponents = strip * rate
            if rate > MAX_EXPONENT:
                exponents.clip(-MAX_EXPONENT, 0, out=exponents)
            np.exp(exponents, out=kernel[first_row : first_row + STRIP_ROWS, : strip.shape[1]])
    return kernels


def _run_lanczos(kernels: Float32Array, count: int) -> tuple[Array, Array]:
    """Iterate on all matrices together, to amortise Python's overhead. Random controls have no multiple eigenvalues."""
    matrix_count, n = kernels.shape[:2]
    max_steps = min(n - 1, MAX_STEPS)
    values, vectors = np.zeros((matrix_count, count)), np.zeros((matrix_count, count, n))
    basis = np.empty((matrix_count, max_steps + 2, n), np.float32)
    start = np.random.default_rng(0).standard_normal((n,))
    basis[:, 0] = n**-0.5  # orthogonalising against the constant vector does the centring
    basis[:, 1] = (start - start.mean()) / (start.std() * n**0.5)
    tridiagonal = np.zeros((matrix_count, max_steps + 1, max_steps + 1), np.float32)
    active = np.arange(matrix_count)
    for step in range(1, max_steps + 1):
        active_basis = basis[: len(active), : step + 1]
        images = np.array(
            [ssymv(1, kernels[matrix_index].T, active_basis[i, -1]) for i, matrix_index in enumerate(active)]
        )[:, None]
        for _ in range(2):
            coefficients = images @ active_basis.mT
            images -= coefficients @ active_basis
            tridiagonal[active, step - 1, step - 1] += coefficients[:, 0, -1]
        norms = np.sqrt(images @ images.mT)[:, 0]
        tridiagonal[active, step, step - 1] = norms[:, 0]
        basis[: len(active), step + 1] = images[:, 0] / np.maximum(norms, 1e-15)
        if step == max_steps or (step > count and step % 4 == 0):
            ritz_values, weights = np.linalg.eigh(tridiagonal[active, :step, :step])
            ritz_values, weights = ritz_values[:, ::-1][:, :count], weights.mT[:, ::-1][:, :count]
            tolerances = RESIDUAL_TOLERANCE * np.maximum(ritz_values, MIN_EIGENVALUE_RATIO * ritz_values[:, :1])
            is_converged = (norms * np.abs(weights[:, :, -1]) <= tolerances).all(axis=1) | (step == max_steps)
            values[active[is_converged], :step], vectors[active[is_converged], :step] = (
                ritz_values[is_converged],
                weights[is_converged] @ active_basis[is_converged, 1:],
            )
            if is_converged.all():
                break
            basis[: np.sum(~is_converged), : step + 2] = basis[: len(active), : step + 2][~is_converged]
            active = active[~is_converged]
    return values, vectors
