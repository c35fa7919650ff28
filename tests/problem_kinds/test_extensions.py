"""A problem kind, a kernel, a precision and a check that only this file defines."""

import shlex
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pytest

import kpca_audit
from kpca_audit.problem_kinds import PROBLEM_KINDS, get_problem_spec
from kpca_audit.problem_kinds.sampling import generate_subproblems
from kpca_audit.problem_kinds.spec import ProblemSpec
from kpca_audit.verification.eigenpairs import EigenpairReference
from kpca_audit.verification.normalization import NormalizedAnswer, ShapeError, require_eigenvalues
from kpca_audit.verification.reference import Check, CheckContext, ReferenceSolution
from kpca_audit.verification.tolerances import compute_error_ratio
from kpca_cases.families import matrices, points
from kpca_cases.kernels import KERNELS, KernelSpec
from kpca_cases.number_formats import NUMBER_FORMATS, NumberFormat
from kpca_cases.problems import PROBLEM_TYPES, Array, EigenProblem, Problem
from kpca_cases.suite import load_cases
from kpca_implementations import textbook

pytestmark = pytest.mark.usefixtures("forked_workers")

SYMMETRIC_MATRIX = matrices.generate_random(6, seed=1)


@dataclass(frozen=True, eq=False)
class SingularValueProblem(Problem):
    """Find the largest singular values of A, which are the largest eigenvalues of [[0, A], [Aᵀ, 0]]."""

    kind = "svd"
    output_names = ("eigenvalues",)
    wide_matrix: Array  # has at least as many columns as rows
    components: int

    def get_output_row_counts(self):
        return {}

    def select_rows(self, indices):
        return self.copy_with(wide_matrix=self.wide_matrix[list(indices)])

    def __str__(self):
        return f"matrix of shape {self.wide_matrix.shape}, k = {self.components}"


del PROBLEM_TYPES["svd"]  # the class statement registers it, which must not affect other test modules


class SingularValueContext(CheckContext):
    def compute_errors(self):
        return np.abs(self.answer.eigenvalues - self.answer.expected)

    def compute_ratios(self):
        return compute_error_ratio(self.compute_errors(), self.tolerance.absolute)

    def compute_relative_errors(self):
        return [self.compute_errors().max() / self.reference.norm]

    def compare_column(self, index):
        return []


class SingularValueReference(ReferenceSolution):
    checks: ClassVar = [
        Check("singular values", "|reported − σᵢ| / u", ("eigenvalues",), SingularValueContext.compute_ratios)
    ]
    has_unit_columns = True

    @classmethod
    def compute(cls, problem, **options):
        matrix, (m, n) = problem.wide_matrix, problem.wide_matrix.shape
        augmented_matrix = np.block([[np.zeros((m, m)), matrix], [matrix.T, np.zeros((n, n))]])
        outcome = super().compute(EigenProblem(augmented_matrix, problem.components), **options)
        return replace(outcome, problem=problem) if isinstance(outcome, cls) else outcome

    def normalize_answer(self, request, answer, conventions):
        values = require_eigenvalues(answer.eigenvalues, request.components)
        if len(values) < request.components:
            raise ShapeError(f"len(eigenvalues)={len(values)}; expected {request.components}")
        return NormalizedAnswer(self.requested_eigenvalues, np.ldexp(values, -2 * self.exponent), None)

    def build_context(self, answer, tolerance):
        return SingularValueContext(self, answer, tolerance)


class SingularValueSpec(ProblemSpec):
    problem_type = SingularValueProblem
    reference_type = SingularValueReference
    title = "Singular value discrepancy report"

    def generate_problem(self, sampler, number_format):
        row_count = sampler.draw_integer(2, 6)
        matrix = points.generate_gaussian(row_count, row_count + 2, sampler.draw_seed())
        row_scales = sampler.draw_power_of_ten(-4, 0) ** np.arange(row_count)
        mixing_matrix = points.generate_gaussian(row_count, row_count, sampler.draw_seed())
        return SingularValueProblem(mixing_matrix * row_scales @ matrix, row_count)

    def build_ordinary_problem(self, problem):
        return SingularValueProblem(np.eye(2, 3), 1)

    def generate_shrink_candidates(self, problem):
        return generate_subproblems(problem, spare_rows=0)


def compute_sign_ratios(context):
    return np.where(context.columns[0] >= 0, 0, np.inf)


def register_extensions(patch):
    sign_check = Check("sign", "0 if V₁ᵢ ≥ 0, else ∞", ("columns",), compute_sign_ratios)
    patch.setitem(PROBLEM_TYPES, "svd", SingularValueProblem)
    patch.setitem(PROBLEM_KINDS, "svd", f"{__name__}:SingularValueSpec")
    patch.setitem(KERNELS, "cosine-power", KernelSpec("cosine", "power", KERNELS["polynomial"].is_semidefinite))
    patch.setitem(NUMBER_FORMATS, "half", NumberFormat("float16", 2.0**-10, 2.0**-24, 65504.0, 0.01))
    patch.setattr(EigenpairReference, "checks", [*EigenpairReference.checks, sign_check])


@pytest.fixture(autouse=True)
def extensions(monkeypatch):
    register_extensions(monkeypatch)
    yield
    get_problem_spec.cache_clear()


@dataclass
class ExtendedSolver:
    """Registers the extensions when a worker process unpickles it, so that the worker can decode the requests."""

    solve: object

    def __setstate__(self, state):
        register_extensions(pytest.MonkeyPatch())
        vars(self).update(state)

    def __call__(self, problem):
        return self.solve(problem)


def solve_with_svd(problem):
    return np.linalg.svdvals(problem.wide_matrix)[: problem.components]


def solve_with_gram_matrix(problem):
    """Forming AAᵀ loses the singular values below √ε·σ₁."""
    squares = np.linalg.eigvalsh(problem.wide_matrix @ problem.wide_matrix.T)
    return np.sqrt(np.abs(squares))[::-1][: problem.components]


def solve_with_positive_first_row(problem):
    values, vectors = np.linalg.eigh(problem.matrix)
    return values, vectors * np.sign(vectors[0])


def get_outcome(solve, **options):
    audit = kpca_audit.check(ExtendedSolver(solve), **options)
    return audit.exit_status, audit.results[0].verdict, audit.results[0].check


def test_check_judges_registered_problem_kind(tmp_path):
    suite = tmp_path / "suite.toml"
    suite.write_text('[nearly-singular]\nwide_matrix = [[1, 1, 0], [1, 1, 1e-9]]\nwhy = "σ₂ is below √ε."')
    assert get_outcome(solve_with_svd, cases=suite) == (0, "pass", None)
    assert get_outcome(solve_with_gram_matrix, cases=suite) == (1, "fail", "singular values")


def test_hunt_finds_saves_and_replays_failure_of_registered_problem_kind(tmp_path):
    audit = kpca_audit.hunt(ExtendedSolver(solve_with_svd), problem="svd", problems=30, jobs=1)
    assert (audit.exit_status, audit.data["verdicts"]) == (0, {"pass": 30})
    audit = kpca_audit.hunt(ExtendedSolver(solve_with_gram_matrix), problem="svd", problems=30, jobs=1, out=tmp_path)
    audit.write(tmp_path)
    case_file = shlex.split(audit.results[0].replay)[-1]
    assert (audit.exit_status, load_cases([case_file])[0].problem.kind) == (1, "svd")
    assert get_outcome(solve_with_gram_matrix, cases=case_file) == (1, "fail", "singular values")
    assert get_outcome(solve_with_svd, cases=case_file) == (0, "pass", None)


def test_check_judges_registered_kernel():
    def solve_without_normalization(problem):
        return textbook.solve_kpca(replace(problem, kernel=replace(problem.kernel, name="polynomial")))

    options = {"data": points.generate_gaussian(10, 3), "kernel": "cosine-power", "gamma": 0.5, "degree": 2}
    assert get_outcome(textbook.solve_kpca, **options) == (0, "pass", None)
    assert get_outcome(solve_without_normalization, **options) == (1, "fail", "eigenvalues")


def test_check_judges_registered_precision():
    def solve_in_float16(problem):
        return np.linalg.eigvalsh(problem.matrix).astype(np.float16)

    def solve_with_doubled_eigenvalues(problem):
        return 2 * solve_in_float16(problem)

    assert get_outcome(solve_in_float16, matrix=SYMMETRIC_MATRIX, precision="half") == (0, "pass", None)
    for solve, precision in ((solve_in_float16, "single"), (solve_with_doubled_eigenvalues, "half")):
        assert get_outcome(solve, matrix=SYMMETRIC_MATRIX, precision=precision) == (1, "fail", "eigenvalues")


def test_check_applies_registered_check():
    def solve_with_negative_first_row(problem):
        values, vectors = solve_with_positive_first_row(problem)
        return values, -vectors

    assert get_outcome(solve_with_positive_first_row, matrix=SYMMETRIC_MATRIX) == (0, "pass", None)
    assert get_outcome(solve_with_negative_first_row, matrix=SYMMETRIC_MATRIX) == (1, "fail", "sign")
