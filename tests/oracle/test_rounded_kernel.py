"""The partial proof on the rounded exact kernel, and stored tiles in threads."""

import joblib
import numpy as np
import pytest

from kpca_audit import verify_kernel_pca
from kpca_audit.verification import reference
from kpca_cases.kernels import Kernel
from kpca_cases.problems import KernelPCAProblem
from kpca_implementations import textbook
from kpca_oracle import kernel_operator, methods
from kpca_oracle.errors import Undecided
from kpca_oracle.kernel_operator import KernelOperator
from tests.oracle.exact import compute_error_norms, compute_exact_centred_kernel, mp

NOISE = np.random.default_rng(0).normal(size=(612, 3))


@pytest.mark.parametrize("kernel", [Kernel("polynomial", 1, 2, 1), Kernel("sigmoid", 2e-3, coef0=0)], ids=str)
def test_bounds_hold_and_are_sharp_after_cancellation(kernel, monkeypatch):
    problem = KernelPCAProblem(NOISE[:66] + 30, kernel, 2, NOISE[-2:] + 30)
    matrix, rows = compute_exact_centred_kernel(problem)
    monkeypatch.setattr(methods, "MIN_ROUNDED_SIZE", 0)
    spectrum = next(methods.list_kernel_methods(problem, 2e-15, np.linalg.eigh(matrix.astype(float))[1][:, -2:]))()
    matrix, rows = (array * mp.mpf(4) ** -spectrum.exponent for array in (matrix, rows))
    exact = sorted(mp.eigsy(mp.matrix(matrix.tolist()), eigvals_only=True), reverse=True)
    assert (abs(spectrum.eigenvalues - np.array(exact[: len(spectrum.eigenvalues)])) <= spectrum.radii).all()
    assert spectrum.radii.max() < 1e-14 * max(exact[0], -exact[-1])
    assert spectrum.lower_bound <= exact[-1] + 1e-50
    assert (compute_error_norms(spectrum.new_rows, rows, 1) <= spectrum.new_row_errors).all()


def test_accurate_tiles_are_not_replaced(monkeypatch):
    monkeypatch.setattr(methods, "MIN_ROUNDED_SIZE", 0)
    problem = KernelPCAProblem(NOISE[:200], Kernel("rbf"), 2, NOISE[:0])
    with pytest.raises(Undecided, match="would not help"):
        list(methods.list_kernel_methods(problem, 1e-6))[1]()


@pytest.mark.parametrize(("factor", "verdict"), [(1, "pass"), (1 + 1e-9, "fail")])
def test_polynomial_with_an_offset_needs_no_complete_decomposition(factor, verdict, monkeypatch):
    monkeypatch.setattr(reference, "MAX_POINTS", 0)
    monkeypatch.delattr(methods, "_prove_decomposition")
    points, new_points = NOISE[:-2] + 10, NOISE[-2:] + 10
    answer = textbook.solve_kpca(KernelPCAProblem(points, Kernel("polynomial", 1 / 3, 3, 1), 5, new_points))
    outputs = answer.outputs | {"new_scores": answer.new_scores * factor}
    assert verify_kernel_pca(points, outputs, kernel="polynomial", new_points=new_points).verdict == verdict


def test_stored_tiles_run_in_threads_under_any_backend(monkeypatch):
    problem = KernelPCAProblem(NOISE, Kernel("rbf"), 2, NOISE[:0])
    serial = KernelOperator(problem)
    expected = serial.multiply(NOISE)
    monkeypatch.setattr(kernel_operator, "MIN_PARALLEL_SIZE", 0)
    with joblib.parallel_config("loky"):
        parallel = KernelOperator(problem)
        np.testing.assert_allclose(parallel.multiply(NOISE), expected, atol=1e-13)
    assert len(parallel._stored_rows) == len(serial._stored_rows) == 3
    np.testing.assert_allclose(parallel.build_matrix(), serial.build_matrix(), atol=1e-14)
