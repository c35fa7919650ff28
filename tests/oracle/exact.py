"""Seeded ill-conditioned inputs for the binary64 proofs, and their exact values as object arrays of mpmath numbers."""

from functools import cache

import mpmath
import numpy as np

from kpca_cases.kernels import KERNELS, Kernel
from kpca_cases.problems import KernelPCAProblem

mp = mpmath.mp.clone()
mp.prec = 400
EXACT_NOISE = mp.mpf(2) ** -300  # the relative error of mpmath's own results, with a margin

to_exact = np.frompyfunc(mp.mpf, 1, 1)

SPECTRA = {
    "indefinite": lambda rng, n: rng.normal(size=n),
    "graded": lambda rng, n: 10.0 ** (-rng.uniform(0.3, 3) * np.arange(n)),
    "graded with signs": lambda rng, n: (-0.3) ** np.arange(n),
    "clustered": lambda rng, n: 0.1 ** (np.arange(n) // 2) + 10.0 ** rng.uniform(-17, -9) * rng.normal(size=n),
    "rank deficient": lambda rng, n: np.where(np.arange(n) < 3, rng.uniform(0.5, 2, n), 0),
    "negative definite": lambda rng, n: -(1.0 + np.arange(n)),
    "dominant negative": lambda rng, n: np.append(0.5 ** np.arange(n - 1), -1e3),
    "near identity": lambda rng, n: 1 + 1e-14 * rng.normal(size=n),
}
POINT_SETS = {
    "normal": lambda rng, x: x,
    "offset": lambda rng, x: x + 10.0 ** rng.uniform(1, 12),
    "graded": lambda rng, x: x * 10.0 ** (-rng.uniform(1, 4) * np.arange(x.shape[1])),
    "duplicates": lambda rng, x: x[rng.integers(len(x) // 2 + 1, size=len(x))],
    "outlier": lambda rng, x: np.vstack([x[:1] * 10.0 ** rng.uniform(1, 6), x[1:]]),
    "far new point": lambda rng, x: np.vstack([x[:-1], x[-1:] * 10.0 ** rng.uniform(1, 6)]),
    "tight clusters": lambda rng, x: x * 10.0 ** rng.uniform(-12, -1) + rng.integers(3, size=(len(x), 1)),
    "lattice": lambda rng, x: np.rint(x),
    "rank one": lambda rng, x: np.outer(x[:, 0], x[0]),
}


def compute_error_norms(computed, exact, axis=None):
    return np.linalg.norm((to_exact(computed) - exact).astype(float), axis=axis)


def compute_max_ratio(errors, bounds):
    """Return the largest |error|/bound. It is infinite for a NaN bound, or for a nonzero error with a zero bound."""
    errors = np.abs(np.asarray(errors).astype(float))
    with np.errstate(all="ignore"):
        ratios = np.where((errors == 0) & (np.asarray(bounds) >= 0), 0, errors / bounds)
    return float(np.where(ratios >= 0, ratios, np.inf).max(initial=0))


def compute_exact_eigenvalues(matrix):
    """Return them in descending order."""
    values = sorted(mp.eigsy(mp.matrix(matrix.tolist()), eigvals_only=True), reverse=True)
    noise = EXACT_NOISE * max(map(abs, values))
    return np.array([value if abs(value) > noise else mp.zero for value in values])


def rotate_spectrum(rng, spectrum):
    rotation = np.linalg.qr(rng.normal(size=(len(spectrum),) * 2))[0]
    return rotation * spectrum @ rotation.T


@cache
def generate_matrix(seed, n):
    """Return a matrix that is symmetric at least to rounding, and the exact eigenvalues of its symmetric part."""
    rng = np.random.default_rng([seed, n])
    matrix = rotate_spectrum(rng, list(SPECTRA.values())[seed % len(SPECTRA)](rng, n))
    if rng.random() < 0.2:
        grading = 10.0 ** (-rng.uniform(0, 20) * np.arange(n))
        matrix = matrix * grading * grading[:, None]
    if rng.random() < 0.8:
        matrix = np.triu(matrix) + np.triu(matrix, 1).T
        matrix *= rng.choice([1, 1, 1, 1e-315, 1e-300, 1e-150, 1e150, 1e300])
    return matrix, compute_exact_eigenvalues((to_exact(matrix) + to_exact(matrix.T)) / 2)


@cache
def generate_kernel_problem(seed, n, name):
    rng = np.random.default_rng([seed, n, list(KERNELS).index(name)])
    feature_count = rng.choice([1, 2, 3, 7, n, n + 5])
    points = list(POINT_SETS.values())[seed % len(POINT_SETS)](rng, rng.normal(size=(n + 2, feature_count)))
    scale = rng.choice([1, 1, 1e-25, 1e25])
    gamma = rng.choice([1e-20, 1e-6, 0.02, 0.3, 0.3, 2, 1e3]) / scale ** (1 if name == "laplacian" else 2)
    if name == "sigmoid" or (name == "polynomial" and rng.random() < 0.7):
        gamma /= max(np.abs(points[:n]).max() ** 2, 1)
    degree, coef0 = rng.choice([1, 2, 3, 3, 7, 40, 0.5, 2.5, -1, -0.5]), rng.choice([0, 1, 1, -0.7, 15])
    if degree % 1 or degree < 0:
        coef0 = 1.5 * gamma * scale**2 * (points**2).sum(axis=1).max()  # keeps every base positive
    kernel = Kernel(name, float(gamma), float(degree), float(coef0))
    return KernelPCAProblem(points[:n] * scale, kernel, int(rng.integers(1, min(n, 3) + 1)), points[n:] * scale)


def evaluate_exact_kernel(kernel, x, y):
    match kernel.name:
        case "linear":
            return mp.fdot(x, y)
        case "cosine":
            return mp.fdot(x, y) / (mp.sqrt(mp.fdot(x, x) * mp.fdot(y, y)) or 1)
        case "polynomial":
            return (kernel.gamma * mp.fdot(x, y) + kernel.coef0) ** kernel.degree
        case "sigmoid":
            return mp.tanh(kernel.gamma * mp.fdot(x, y) + kernel.coef0)
        case "rbf":
            return mp.exp(-kernel.gamma * mp.fsum(x - y, squared=True))
        case "laplacian":
            return mp.exp(-kernel.gamma * mp.fsum(x - y, absolute=True))
    raise ValueError(f"kernel.name={kernel.name!r} has no exact definition")


@cache
def compute_exact_kernel(problem):
    """Return K for the training points followed by the new points."""
    points = to_exact(np.vstack([problem.points, problem.new_points]))
    matrix = np.empty((len(points),) * 2, object)
    for i, j in zip(*np.triu_indices(len(points)), strict=True):
        matrix[i, j] = matrix[j, i] = evaluate_exact_kernel(problem.kernel, points[i], points[j])
    return matrix


@cache
def compute_exact_centred_kernel(problem):
    """Return Kc and k̃."""
    n = problem.size
    rows = compute_exact_kernel(problem)[:, :n]
    rows = rows - rows[:n].sum(axis=0) / n
    rows = rows - rows.sum(axis=1, keepdims=True) / n
    return rows[:n], rows[n:]


@cache
def compute_exact_kernel_eigenvalues(problem):
    return compute_exact_eigenvalues(compute_exact_centred_kernel(problem)[0])
