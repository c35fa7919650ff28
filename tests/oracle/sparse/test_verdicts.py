"""Right and broken answers to sparse problems, on matrices that are small enough for a dense decomposition."""

import numpy as np
import pytest
from scipy import linalg, sparse
from scipy.sparse.linalg import eigsh

from kpca_audit import verify_eigenpairs
from kpca_audit.problem_kinds import get_problem_spec
from kpca_audit.verification import eigenpairs, generalized
from kpca_audit.verification import sparse as sparse_verification
from kpca_audit.verification.verdict import verify_answer
from kpca_cases.conventions import Conventions
from kpca_cases.problems import Answer, build_eigenproblem
from kpca_oracle.sparse import ordering
from kpca_oracle.sparse.inertia import SparsePencil
from tests.oracle.sparse.matrices import FAMILIES, build_matrix, build_mesh, build_path, list_selections


@pytest.fixture(autouse=True)
def _forbid_dense_methods(monkeypatch):
    for module in (eigenpairs, generalized, sparse_verification):
        monkeypatch.setattr(module, "MAX_DENSIFIED_SIZE", 0)


@pytest.fixture
def shifts(monkeypatch):
    """The shifts at which a matrix is factored."""
    recorded, factorize = [], SparsePencil.factorize
    monkeypatch.setattr(SparsePencil, "factorize", lambda self, shift: recorded.append(shift) or factorize(self, shift))
    return recorded


@pytest.fixture(scope="module")
def mesh_pairs():
    """Eigenvalues 1 and 2, 4 and 5, 6 and 7, and 8 and 9 are equal."""
    matrix = build_mesh(30)
    return matrix, *linalg.eigh(matrix.toarray(), subset_by_index=(0, 11))


def check_selections(family, size, seed, b_matrix=None):
    generator = np.random.default_rng(seed)
    matrix = build_matrix(family, size, generator)
    dense, dense_b = matrix.toarray() / 2, None if b_matrix is None else b_matrix.toarray()
    values, vectors = linalg.eigh(dense + dense.conj().T, dense_b, driver="evd" if b_matrix is None else "gvd")
    norm = np.abs(values).max()
    for selection in list_selections(values, generator):
        problem = build_eigenproblem(matrix, int(generator.choice([1, 4, 9])), selection, b_matrix)
        indices = size - 1 - selection.select_indices(values[::-1], problem.components)
        answers = [("pass", indices)]
        if len(others := np.flatnonzero(np.abs(abs(values)[:, None] - abs(values[indices])).min(axis=1) > 1e-6 * norm)):
            answers.append(("fail", np.r_[indices[1:], others[np.abs(values[others] - values[indices[0]]).argmin()]]))
        for expected, columns in answers:
            answer = Answer(values[columns], eigenvectors=vectors[:, columns])
            hint = [answer, answer, Answer(values[columns]), Answer()][generator.integers(4)]
            reference_type = get_problem_spec(problem.kind).reference_type
            reference = reference_type.compute(problem, cache=False, hint=(hint, Conventions()))
            result = verify_answer(reference, answer, Conventions())
            assert result.verdict == expected, (selection, result.detail)
            reference = result.reference
            scaled, slack = np.ldexp(values[::-1], -2 * reference.exponent), 1e-14 * reference.norm
            assert (np.abs(scaled[reference.indices] - reference.eigenvalues) <= reference.radii + slack).all()
            assert reference.norm_range[0] - slack <= np.abs(scaled).max() <= reference.norm_range[1] + slack
            for value in np.delete(scaled, reference.indices):
                assert any(low - slack <= value <= high + slack for low, high in reference.unknown_ranges)


@pytest.mark.parametrize("family", FAMILIES)
def test_right_pairs_pass_and_a_skipped_one_fails_for_every_selection(family):
    check_selections(family, 100, 0)


@pytest.mark.parametrize("diagonal", [pytest.param(4.0, marks=pytest.mark.thorough), 2.05])
@pytest.mark.parametrize("family", ["mesh", "complex", "components"])
def test_pencils_get_the_same_verdicts(family, diagonal):
    scales = sparse.diags_array(np.linspace(1, 30, 100))
    check_selections(family, 100, 1, sparse.csr_array(scales @ build_path(100, diagonal) @ scales))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2, 8))
@pytest.mark.parametrize("family", FAMILIES)
def test_larger_matrices_get_the_same_verdicts(family, seed):
    check_selections(family, 400, seed)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_right_answer_takes_at_most_one_factorization(mesh_pairs, shifts, dtype):
    matrix, values, vectors = (array.astype(dtype) for array in mesh_pairs)
    assert verify_eigenpairs(matrix, values[:10], vectors[:, :10], which="smallest").verdict == "pass"
    assert len(shifts) <= 1


def test_either_copy_of_a_double_eigenvalue_at_the_edge_passes(mesh_pairs):
    matrix, values, vectors = mesh_pairs
    for columns in ([0, 1], [0, 2]):
        assert verify_eigenpairs(matrix, values[columns], vectors[:, columns], which="smallest").verdict == "pass"


def test_missed_copy_of_a_double_eigenvalue_fails_with_the_right_value(mesh_pairs):
    (matrix, values, vectors), columns = mesh_pairs, [0, 1, 3]
    result = verify_eigenpairs(matrix, values[columns], vectors[:, columns], which="smallest")
    assert result.verdict == "fail"
    assert result.evidence[0].expected == pytest.approx(4 - 2 * np.cos(np.pi / 31) - 2 * np.cos(2 * np.pi / 31), 1e-11)
    assert "skipped" in result.cause


def test_doubled_pair_and_loose_convergence_fail(mesh_pairs):
    (matrix, values, vectors), columns = mesh_pairs, [0, 0, 1]
    assert verify_eigenpairs(matrix, values[columns], vectors[:, columns], which="smallest").verdict == "fail"
    assert verify_eigenpairs(matrix, values[columns], which="smallest").verdict == "fail"
    result = verify_eigenpairs(matrix, values[:3], vectors[:, :3] + 1e-10, which="smallest")
    assert (result.verdict, result.detail.split(":")[0]) == ("fail", "residual")


def test_empty_interval_needs_an_empty_answer(mesh_pairs):
    matrix, values, vectors = mesh_pairs
    empty, occupied = (1.1 * values[0], 0.9 * values[1]), (0, 0.9 * values[1])
    assert verify_eigenpairs(matrix, values[:0], vectors[:, :0], subset_by_value=empty).verdict == "pass"
    assert verify_eigenpairs(matrix, values[:1], vectors[:, :1], subset_by_value=empty).verdict == "fail"
    assert verify_eigenpairs(matrix, values[:0], vectors[:, :0], subset_by_value=occupied).verdict == "fail"


def test_multiplicity_beyond_the_vector_limit_is_decided_by_counts():
    blocks = sparse.kron(sparse.eye_array(2000), np.full((3, 3), 0.1) + np.eye(3), format="csr")  # 1, 1 and 1.3
    assert verify_eigenpairs(blocks, np.ones(5), which="smallest").verdict == "pass"
    assert verify_eigenpairs(blocks, np.full(5, 1.3), subset_by_index=(4000, 4004)).verdict == "pass"
    assert verify_eigenpairs(blocks, np.full(5, 1.3), subset_by_index=(3999, 4003)).verdict == "fail"


def test_too_much_fill_is_undecided_unless_a_residual_fails(monkeypatch):
    monkeypatch.setattr(ordering, "MAX_FRONT_SIZE", 50)
    matrix = build_matrix("adjacency", 1000, np.random.default_rng(0))
    values, vectors = eigsh(matrix, 3, which="LA", v0=np.ones(1000))
    result = verify_eigenpairs(matrix, values, vectors)
    assert result.verdict == "undecided"
    assert "too much fill-in" in result.detail
    assert "residual and orthogonality pass" in result.detail
    assert verify_eigenpairs(matrix, values + 1e-6, vectors).verdict == "fail"
