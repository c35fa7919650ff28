"""The built-in implementations by name. Each is imported only by the worker that runs it."""

from dataclasses import dataclass, field

from kpca_cases.conventions import Conventions
from kpca_cases.limits import MAX_SPARSE_SIZE


@dataclass(frozen=True)
class BuiltInImplementation:
    """`solvers` maps a problem kind to a callable from a problem to an answer, as module:name within this package."""

    description: str
    solvers: dict[str, str]
    conventions: Conventions = field(default_factory=Conventions)
    max_size: int = 20_000  # a larger dense kernel matrix may exhaust the memory
    must_pass: bool = False  # a failing verdict on it indicates a fault in the harness
    is_cacheable: bool = False  # its arithmetic is our own and deterministic: it calls no BLAS or LAPACK
    note: str = ""  # what the library documents about its findings; docs/libraries.md has the sources


_SKLEARN_CONVENTIONS = Conventions(cutoff=1e-12)
_EIGENPROBLEM_KINDS = ("eigen", "hermitian", "sparse", "generalized")
_LAPACK_DRIVERS = {
    **dict.fromkeys(("ev", "evd", "evr", "evx"), ("eigen", "hermitian")),
    **dict.fromkeys(("gv", "gvd", "gvx"), ("generalized",)),
}
_SUBSET_DRIVERS = ("evr", "evx", "gvx")

_LAPACK_NOTE = "Which cases LAPACK fails depends on the BLAS kernel."
_SKLEARN_NOTE = f"Its documentation warns of cancellation in Euclidean distances. {_LAPACK_NOTE}"
_ARPACK_NOTE = (
    "Missed copies of a multiple eigenvalue, non-orthogonal complex vectors, and lost digits with an extreme shift "
    "are known limits. ArpackNoConvergence is documented."
)

BUILT_IN_IMPLEMENTATIONS = {
    "ix": BuiltInImplementation(
        "IX's Jacobi-based Kernel PCA, transcribed with its defects",
        {"kpca": "ix:solve_kpca", "eigen": "ix:solve_eigenproblem"},
        is_cacheable=True,
    ),
    "ix-repaired": BuiltInImplementation(
        "The IX transcription with its defects repaired",
        {"kpca": "ix:solve_repaired_kpca", "eigen": "ix:solve_repaired_eigenproblem"},
        is_cacheable=True,
    ),
    "numpy": BuiltInImplementation(
        "The textbook method, using numpy.linalg.eigh",
        {
            "kpca": "textbook:solve_kpca",
            **dict.fromkeys(("eigen", "hermitian"), "textbook:solve_eigenproblem"),
            "generalized": "eigensolvers:solve_by_cholesky",
        },
        max_size=10_000,
    ),
    "mpmath": BuiltInImplementation(
        "The definition at 60 digits or more",
        {"kpca": "mpmath_solver:solve_kpca", **dict.fromkeys(_EIGENPROBLEM_KINDS, "mpmath_solver:solve_eigenproblem")},
        must_pass=True,
        is_cacheable=True,
    ),
    "stable": BuiltInImplementation("Numerically stable Kernel PCA in binary64", {"kpca": "stable:solve_kpca"}),
    "sklearn": BuiltInImplementation(
        "KernelPCA with its default solver",
        {"kpca": "scikit_learn:solve_kpca"},
        _SKLEARN_CONVENTIONS,
        note=_SKLEARN_NOTE,
    ),
    "sklearn-dense": BuiltInImplementation(
        "KernelPCA with LAPACK", {"kpca": "scikit_learn:solve_with_lapack"}, _SKLEARN_CONVENTIONS, note=_SKLEARN_NOTE
    ),
    "sklearn-arpack": BuiltInImplementation(
        "KernelPCA with ARPACK", {"kpca": "scikit_learn:solve_with_arpack"}, _SKLEARN_CONVENTIONS, note=_ARPACK_NOTE
    ),
    "sklearn-randomized": BuiltInImplementation(
        "scikit-learn's randomized solver, judged at 3 digits (our figure)",
        {"kpca": "scikit_learn:solve_with_randomized_svd", "eigen": "randomized:solve_eigenproblem"},
        Conventions(cutoff=1e-12, digits=3),
        note="The 3 digits are our figure: scikit-learn promises none, and warns against indefinite input.",
    ),
    **{
        f"{name}-single": BuiltInImplementation(
            f"{description}, computing in float32",
            {kind: f"single_precision:{solver}"},
            Conventions(precision="single", cutoff=2e-7 * (kind == "kpca")),
            note=note,
        )
        for name, description, kind, solver, note in (
            ("sklearn", "KernelPCA with its default solver", "kpca", "solve_kpca", _SKLEARN_NOTE),
            ("scipy-evd", "LAPACK's ssyevd, all eigenpairs", "eigen", "solve_with_evd", _LAPACK_NOTE),
            (
                "scipy-evr-top",
                "LAPACK's ssyevr, only the selected eigenpairs",
                "eigen",
                "solve_top_with_evr",
                _LAPACK_NOTE,
            ),
            ("arpack", "SciPy's eigsh", "eigen", "solve_with_arpack", _ARPACK_NOTE),
        )
    },
    "sklearn-pca": BuiltInImplementation(
        "scikit-learn's PCA, as linear Kernel PCA", {"kpca": "sklearn_pca_mds:solve_with_pca"}, max_size=10**7
    ),
    "sklearn-mds": BuiltInImplementation(
        "scikit-learn's classical MDS, as linear or RBF Kernel PCA",
        {"kpca": "sklearn_pca_mds:solve_with_classical_mds"},
    ),
    **{
        f"scipy-{driver}": BuiltInImplementation(
            f"LAPACK's dsy{driver} or zhe{driver}, all eigenpairs{' or a subset' * (driver in _SUBSET_DRIVERS)}",
            dict.fromkeys(kinds, f"eigensolvers:solve_with_{driver}"),
            note=_LAPACK_NOTE,
        )
        for driver, kinds in _LAPACK_DRIVERS.items()
    },
    **{
        f"scipy-{driver}-top": BuiltInImplementation(
            f"LAPACK's dsy{driver} or zhe{driver}, only the selected eigenpairs",
            dict.fromkeys(kinds, f"eigensolvers:solve_top_with_{driver}"),
            note=_LAPACK_NOTE,
        )
        for driver, kinds in _LAPACK_DRIVERS.items()
        if driver in _SUBSET_DRIVERS
    },
    "arpack": BuiltInImplementation(
        "SciPy's eigsh: restarted Lanczos",
        dict.fromkeys(_EIGENPROBLEM_KINDS, "iterative:solve_with_arpack"),
        max_size=MAX_SPARSE_SIZE,
        note=_ARPACK_NOTE,
    ),
    "arpack-shift-invert": BuiltInImplementation(
        "SciPy's eigsh in shift-invert mode, at sigma or beyond the selected end",
        dict.fromkeys(("sparse", "generalized"), "iterative:solve_with_shift_invert"),
        max_size=MAX_SPARSE_SIZE,
        note=_ARPACK_NOTE,
    ),
    "lobpcg": BuiltInImplementation(
        "SciPy's LOBPCG",
        dict.fromkeys(_EIGENPROBLEM_KINDS, "iterative:solve_with_lobpcg"),
        Conventions(digits=6),
        max_size=MAX_SPARSE_SIZE,
        note="The 6 digits follow from the tolerance that we pass. Returning an unconverged result is documented.",
    ),
}
