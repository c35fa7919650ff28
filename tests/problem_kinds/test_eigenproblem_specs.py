import itertools

import numpy as np
import pytest
import scipy.linalg

import kpca_audit
from kpca_audit.diagnosis.eigen_transformations import EIGEN_TRANSFORMATIONS
from kpca_audit.problem_kinds import get_problem_spec
from kpca_audit.problem_kinds.placement import place_spectrum
from kpca_audit.problem_kinds.sampling import RandomSampler
from kpca_audit.runner.selection import select_cases
from kpca_cases.selections import PairSelection
from kpca_cases.storage import convert_to_dense
from kpca_cases.suite import load_cases
from tests.samples import generate_problem

pytestmark = pytest.mark.usefixtures("forked_workers")

KINDS = ["eigen", "hermitian", "sparse"]
SELECTIONS = [
    PairSelection(),
    PairSelection(which="magnitude"),
    PairSelection(sigma=3.5),
    PairSelection(subset_by_index=(0, 0)),
    PairSelection(subset_by_value=(-np.inf, 0.25)),
]
PATH_LAPLACIAN = np.diag([1.0, 2, 2, 2, 2, 2, 2, 1]) - np.eye(8, k=1) - np.eye(8, k=-1)


def compute_spectrum(problem):
    return np.linalg.eigvalsh(convert_to_dense(problem.matrix))[::-1]


@pytest.mark.parametrize("kind", KINDS)
def test_only_opt_in_cases_extend_basic_request(kind):
    for entry in get_problem_spec(kind).read_shared_entries():
        if not entry.id.startswith("kernel-of/"):
            problem = entry.build_case().problem
            is_extended = not problem.selection.is_default or (problem.is_sparse and problem.is_complex)
            assert problem.kind == kind
            assert is_extended == entry.is_opt_in == entry.id.startswith(("selection/", "complex/")), entry.id


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("selection", SELECTIONS, ids=repr)
def test_generated_and_derived_problems_are_valid_and_keep_kind(kind, selection):
    spec = get_problem_spec(kind)
    for index in range(6):
        problem = generate_problem(kind, 3, index).replace_selection(selection)
        candidates = list(itertools.islice(spec.generate_shrink_candidates(problem), 0, 300, 11))
        related = [spec.build_ordinary_problem(problem), *spec.build_control_problems(problem)]
        for derived in (problem, place_spectrum(problem, RandomSampler(3, index)), *candidates, *related):
            derived.validate()
            assert (derived.kind, derived.is_complex) == (kind, kind == "hermitian")
            assert derived.selection.options.keys() == selection.options.keys()


@pytest.mark.parametrize("kind", KINDS)
def test_scaling_keeps_selected_indices(kind):
    for case in load_cases(["selection/sigma/interior", "selection/subset-by-value/ordinary"], kind):
        problems = case.problem, EIGEN_TRANSFORMATIONS.scalings[0].apply(case.problem, -18)
        original, scaled = (item.selection.select_indices(compute_spectrum(item), 4).tolist() for item in problems)
        assert scaled == original != []
        assert compute_spectrum(problems[1]) * 4**9 == pytest.approx(compute_spectrum(case.problem))


@pytest.mark.parametrize("kind", KINDS)
def test_placement_moves_spectrum_onto_distant_shift(kind):
    hit_count = 0
    for index in range(40):
        problem = generate_problem(kind, 4, index).replace_selection(PairSelection(sigma=-1e3))
        values = compute_spectrum(place_spectrum(problem, RandomSampler(5, index)))
        hit_count += values[-1] - 1e-6 <= -1e3 <= values[0] + 1e-6
    assert hit_count >= 25


@pytest.mark.parametrize("kind", KINDS)
def test_table_converts_to_centred_matrix_of_kind(kind):
    (case,) = select_cases({"data": np.array([[0.0], [1], [3]]), "kernel": "linear", "problem": kind}).cases
    assert case.problem.kind == kind
    assert compute_spectrum(case.problem) == pytest.approx([14 / 3, 0, 0])


def solve_smallest(problem):
    return scipy.linalg.eigh(problem.matrix, subset_by_index=[0, problem.components - 1])


def solve_with_extra_zero(problem):
    return tuple(array[..., [0, *range(problem.components - 1)]] for array in solve_smallest(problem))


def solve_transposed(problem):
    return scipy.linalg.eigh(problem.matrix.T)


def test_three_component_laplacian_has_exactly_three_zeros():
    options = {"matrix": np.kron(np.eye(3), PATH_LAPLACIAN), "which": "smallest", "components": 5}
    values = [0, 0, 0, 0.1522409349774260, 0.1522409349774260]
    assert kpca_audit.verify_eigenpairs(options["matrix"], values, which="smallest").passed
    assert kpca_audit.check(solve_smallest, **options).results[0].verdict == "pass"
    assert kpca_audit.check(solve_with_extra_zero, **options).results[0].verdict == "fail"


def test_conjugated_eigenvectors_fail_with_cause():
    matrix = np.array([[2, 1 - 1j], [1 + 1j, 3]])
    assert kpca_audit.verify_eigenpairs(matrix, [4, 1]).passed
    assert kpca_audit.check(solve_smallest, matrix=matrix).results[0].verdict == "pass"
    (result,) = kpca_audit.check(solve_transposed, matrix=matrix).results
    assert result.verdict == "fail"
    assert "conjugated" in result.cause


@pytest.mark.parametrize("kind", KINDS)
def test_certified_answer_passes_for_each_selection(kind):
    patterns = ["smallest/mesh/k=2", "sigma/midway/k=3", "subset-by-value/empty/low=0.25-high=0.75"]
    for case in load_cases([f"selection/{pattern}" for pattern in patterns], kind):
        answer = get_problem_spec(kind).compute_certified_answer(problem := case.problem)
        options = problem.selection.options
        assert kpca_audit.verify_eigenpairs(problem.matrix, *answer.outputs.values(), **options).passed
        assert len(answer.eigenvalues) == (0 if problem.subset_by_value else problem.components)
