"""Results do not depend on threads, on FLINT's and mpmath's global settings, or on the floating-point mode."""

import ctypes
import ctypes.util
import os
import platform
import random
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import numpy as np
import pytest
from flint import arb, ctx
from mpmath import mp

from kpca_audit import Undecided, Unsupported, oracle
from kpca_audit.verification.agreement import cross_check_reference
from kpca_cases.problems import EigenProblem
from kpca_implementations import mpmath_solver
from kpca_oracle import balls
from kpca_oracle.certify import certify_eigenpairs
from kpca_oracle.environment import use_precision
from kpca_oracle.reference import compute_reference_spectrum
from tests.oracle.problems import build_kpca_problem

POINTS = np.random.default_rng(0).normal(size=(8, 2))
PROBLEM = build_kpca_problem(POINTS[:6], "rbf", 2, new=POINTS[6:], gamma=0.3)
SUBNORMAL_PROBLEM = EigenProblem(np.array([[3.0, 1], [1, 3]]) * 1e-308, 2)
# Bits of the MXCSR register.
FLOATING_POINT_MODES = {"FTZ": 0x8000, "DAZ": 0x40, "downward": 0x2000, "upward": 0x4000, "toward zero": 0x6000}

requires_x86_glibc = pytest.mark.skipif(
    (platform.machine(), platform.libc_ver()[0]) != ("x86_64", "glibc"), reason="uses the layout of glibc's fenv_t"
)


@contextmanager
def use_floating_point_mode(mode):
    libm, original = ctypes.CDLL(ctypes.util.find_library("m")), (ctypes.c_uint32 * 8)()
    libm.fegetenv(original)
    libm.fesetenv((ctypes.c_uint32 * 8)(*original[:7], original[7] | FLOATING_POINT_MODES[mode]))
    try:
        yield
    finally:
        libm.fesetenv(original)


def compute_all_outputs(seed):
    points, digits = np.random.default_rng(seed).normal(size=(7, 2)), 20 + 30 * (seed % 4)
    result, problem = (
        oracle(points, new_points=points[:1] + 1, digits=digits),
        build_kpca_problem(points, "rbf", 2, new=points[:1]),
    )
    solution = compute_reference_spectrum(problem, cache=False)
    cross_check_reference(problem, solution, cache=False)
    return (
        result.data,
        dict(result.attachments),
        [(cluster.angle, cluster.basis.value.tolist()) for cluster in result.clusters],
        [np.asarray(value).tolist() for value in vars(solution).values()],
        mpmath_solver.compute_centred_rows(problem.kernel, points, points).tolist(),
        mpmath_solver.evaluate_kernel(problem.kernel, points[0].tolist(), points[1].tolist()),
    )


def test_concurrent_calls_equal_sequential_calls():
    expected, interval = list(map(compute_all_outputs, range(12))), sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as executor:
            actual = list(executor.map(compute_all_outputs, range(12)))
    finally:
        sys.setswitchinterval(interval)
    assert actual == expected
    assert (ctx.prec, mp.prec) == (53, 53)


@pytest.mark.parametrize("bits", [2, 700])
def test_global_settings_have_no_effect_and_are_preserved(monkeypatch, bits):
    expected = compute_all_outputs(0)
    monkeypatch.setattr(ctx, "unicode", True)
    monkeypatch.setattr(ctx, "pretty", False)
    with ctx.workprec(bits), mp.workprec(bits), np.errstate(all="raise"):
        actual = compute_all_outputs(0)
        assert float(certify_eigenpairs(SUBNORMAL_PROBLEM).values[0]) == pytest.approx(4e-308, rel=1e-14, abs=0)
        assert (ctx.prec, mp.prec, ctx.unicode, ctx.pretty) == (bits, bits, True, False)
    assert actual == expected


def test_a_persistent_foreign_precision_change_is_undecided():
    with pytest.raises(Undecided, match=r"changed flint\.ctx\.prec from 128 to 20"), use_precision(128):
        ctx.prec = 20
    assert ctx.prec == 53


def call_with_precision_drops(function, seed):
    """Simulate a foreign thread that lowers FLINT's precision during one source line in 200, and then restores it."""
    rng, saved_bits, directory = random.Random(seed), [], os.path.dirname(balls.__file__)  # noqa: PTH120

    def trace_line(frame, event, argument):
        if saved_bits:
            ctx.prec = saved_bits.pop()
        filename = frame.f_code.co_filename
        if not filename.startswith(directory) or filename.endswith("environment.py"):
            return None
        if event == "line" and rng.random() < 1 / 200:
            saved_bits.append(ctx.prec)
            ctx.prec = 30
        return trace_line

    previous_trace = sys.gettrace()
    sys.settrace(trace_line)
    try:
        return function()
    finally:
        sys.settrace(previous_trace)
        ctx.prec = 53


def test_transient_foreign_precision_changes_give_no_false_certificate():
    def certify_eagerly():
        certified = certify_eigenpairs(PROBLEM)
        return [certified.values, *certified.scores, *certified.new_scores], certified.vectors

    (expected_columns, expected_vectors), decided_count = certify_eagerly(), 0
    for seed in range(60):
        with suppress(Undecided):
            columns, vectors = call_with_precision_drops(certify_eagerly, seed)
            decided_count += 1
            assert all(map(arb.overlaps, np.concatenate(columns), np.concatenate(expected_columns)))
            assert all(abs(a.mid() - b.mid()) < 1e-29 for a, b in np.c_[np.ravel(vectors), np.ravel(expected_vectors)])
    assert decided_count > 20


def test_transient_foreign_precision_changes_give_no_false_reference():
    expected, decided_count = compute_reference_spectrum(PROBLEM, cache=False), 0
    for seed in range(300):
        with suppress(Undecided):
            actual = call_with_precision_drops(lambda: compute_reference_spectrum(PROBLEM, cache=False), seed)
            decided_count += 1
            for name in ("exponent", "matrix", "eigenvalues", "new_rows", "new_lengths"):
                np.testing.assert_allclose(getattr(actual, name), getattr(expected, name), rtol=0, atol=4e-15)
    assert decided_count > 100


@requires_x86_glibc
@pytest.mark.parametrize("mode", FLOATING_POINT_MODES)
def test_a_nondefault_floating_point_mode_is_refused(mode, tmp_path, monkeypatch):
    monkeypatch.setenv("KPCA_AUDIT_CACHE", str(tmp_path))
    cached_problem = build_kpca_problem(np.arange(80), "rbf")
    compute_reference_spectrum(cached_problem)
    [cache_entry] = tmp_path.iterdir()
    with use_floating_point_mode(mode):
        for function in (certify_eigenpairs, compute_reference_spectrum):
            for problem in (SUBNORMAL_PROBLEM, cached_problem):
                with pytest.raises(Undecided, match="FTZ or DAZ" if mode in ("FTZ", "DAZ") else "rounding mode"):
                    function(problem)
        with pytest.raises(Undecided):
            oracle(matrix=tmp_path / "not-opened.csv")
        with pytest.raises(Unsupported, match="FTZ or DAZ"):
            mpmath_solver.solve_eigenproblem(SUBNORMAL_PROBLEM)
    assert list(tmp_path.iterdir()) == [cache_entry]
    assert mpmath_solver.solve_eigenproblem(SUBNORMAL_PROBLEM).eigenvalues == pytest.approx(
        [4e-308, 2e-308], rel=1e-14, abs=0
    )


def run_script(source, **environment):
    command = [sys.executable, "-c", source]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, check=False)


@pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")
def test_a_fast_math_library_gives_no_false_certificate(tmp_path):
    (tmp_path / "fast.c").write_text("int unused;\n")
    subprocess.run(["gcc", "-shared", "-fPIC", "-ffast-math", "fast.c", "-o", "fast.so"], cwd=tmp_path, check=True)
    process = run_script(
        f"import ctypes, kpca_audit; ctypes.CDLL({str(tmp_path / 'fast.so')!r})\n"
        "print(kpca_audit.oracle(matrix=[[3e-308, 1e-308], [1e-308, 3e-308]]).eigenvalues[0])"
    )
    # From version 13, gcc does not set FTZ in shared libraries.
    assert "-ffast-math" in process.stderr or float(process.stdout.split()[0]) == pytest.approx(
        4e-308, rel=1e-14, abs=0
    )


@requires_x86_glibc
@pytest.mark.parametrize("rounding_mode", [0x400, 0x800])  # FE_DOWNWARD, FE_UPWARD
def test_directed_rounding_in_blas_threads_is_refused(rounding_mode):
    process = run_script(
        f"import ctypes; libm = ctypes.CDLL('libm.so.6'); libm.fesetround({rounding_mode})\n"
        "import numpy, threadpoolctl; libm.fesetround(0)\n"
        "print([(pool['internal_api'], pool.get('threading_layer'), pool['num_threads'])"
        " for pool in threadpoolctl.threadpool_info()])\n"
        "import kpca_audit; kpca_audit.oracle(numpy.arange(200.0)[:, None])",
        OPENBLAS_NUM_THREADS="2",
    )
    if "('openblas', 'pthreads', 2)" not in process.stdout:
        pytest.skip("needs a BLAS that starts two threads when it is loaded")
    assert "rounding mode of a BLAS thread" in process.stderr
