"""Measure the error ratios of correct solvers by size: python -m tests.verification.calibration_sizes -h."""

import argparse
import itertools
from unittest import mock

import numpy as np
import scipy.linalg
import scipy.sparse.linalg
from sklearn.decomposition import KernelPCA

import kpca_audit
from kpca_audit.verification.verdict import verify_answer
from tests.verification.calibration import Measurements

COMPONENTS = 5
MAX_DENSE_SIZE = 1000
DTYPES = ("float64", "float32")
# The parameters of KernelPCA, and the offset of the points.
KERNEL_SETTINGS = {
    "rbf": ({"kernel": "rbf", "gamma": 0.2}, 0),
    "rbf-wide": ({"kernel": "rbf", "gamma": 1e-4}, 0),
    "rbf-offset": ({"kernel": "rbf", "gamma": 0.2}, 10),
    "linear": ({"kernel": "linear"}, 0),
    "linear-offset": ({"kernel": "linear"}, 30),
    "polynomial-offset": ({"kernel": "poly", "degree": 2, "gamma": 0.2}, 10),
    "cosine-offset": ({"kernel": "cosine"}, 10),
    "sigmoid": ({"kernel": "sigmoid", "gamma": 0.01}, 0),
}


def generate_random(n, rng):
    matrix = rng.standard_normal((n, n))
    return matrix + matrix.T


def generate_low_rank(n, rng, eigenvalues):
    basis = np.linalg.qr(rng.standard_normal((n, len(eigenvalues))))[0] * np.sqrt(eigenvalues)
    return basis @ basis.T


def generate_laplacian(n, rng):
    """The graph is random, with a mean degree of 10."""
    edges = np.triu(rng.random((n, n)) < 10 / n, 1)
    adjacency = edges | edges.T
    return np.diag(adjacency.sum(axis=1).astype(float)) - adjacency


MATRIX_FAMILIES = {
    "random": generate_random,
    "decaying": lambda n, rng: generate_low_rank(n, rng, 0.5 ** np.arange(60)),
    "clustered": lambda n, rng: generate_low_rank(n, rng, np.append(1 + 1e-9 * np.arange(5), np.full(20, 0.5))),
    "constant": lambda n, _: np.full((n, n), 0.1),
    "laplacian": generate_laplacian,
}


def measure_call(measurements, row, description, verify, *arguments, **options):
    """The ratio of an excused answer requires the reference, which the public result does not hold."""

    def verify_and_record(reference, answer, conventions):
        result = verify_answer(reference, answer, conventions)
        measurements.add_verification(row, result, conventions, description)
        return result

    with mock.patch("kpca_audit.commands.verify.decision.verify_answer", side_effect=verify_and_record) as spy:
        result = verify(*arguments, **options)
    if not spy.called:
        measurements.add_result(row, result.verdict, {}, f"{description}: {result.detail}")


def measure_matrix(measurements, n, dtype, family, max_dense_size):
    rng = np.random.default_rng(n)
    matrix = MATRIX_FAMILIES[family](n, rng).astype(dtype)
    answers = {"eigsh": scipy.sparse.linalg.eigsh(matrix, COMPONENTS, which="LA", v0=rng.uniform(-1, 1, n))}
    if n <= max_dense_size:
        answers["evd"] = scipy.linalg.eigh(matrix, driver="evd")
    for name, answer in answers.items():
        measure_call(measurements, f"{name} {dtype} n={n:6,}", family, kpca_audit.verify_eigenpairs, matrix, *answer)


def measure_kernel(measurements, n, dtype, setting):
    parameters, offset = KERNEL_SETTINGS[setting]
    rows = (np.random.default_rng(n).standard_normal((n + 20, 6)) * 0.8 ** np.arange(6) + offset).astype(dtype)
    model = KernelPCA(COMPONENTS, **parameters, eigen_solver="arpack", random_state=0).fit(rows[:n])
    row = f"KernelPCA {dtype} n={n:6,}"
    measure_call(measurements, row, setting, kpca_audit.verify_kernel_pca, rows[:n], model, new_points=rows[n:])


def measure_sizes(sizes, names=(*MATRIX_FAMILIES, *KERNEL_SETTINGS), max_dense_size=MAX_DENSE_SIZE):
    measurements = Measurements()
    for n, dtype, name in itertools.product(sizes, DTYPES, names):
        if name in MATRIX_FAMILIES:
            measure_matrix(measurements, n, dtype, name, max_dense_size)
        else:
            measure_kernel(measurements, n, dtype, name)
    return measurements


if __name__ == "__main__":
    all_names = [*MATRIX_FAMILIES, *KERNEL_SETTINGS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[100])
    parser.add_argument("--names", nargs="+", choices=all_names, default=all_names, help="families and kernels")
    parser.add_argument("--max-dense-size", type=int, default=MAX_DENSE_SIZE, help="the largest n for LAPACK")
    options = parser.parse_args()
    print(measure_sizes(options.sizes, options.names, options.max_dense_size).format_report())
