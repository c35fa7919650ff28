from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.manifold import ClassicalMDS

from kpca_audit.commands.compare.equivalence_checks import check_embedding, check_rbf_equals_mds
from kpca_audit.commands.run import run
from kpca_cases.errors import Unsupported
from kpca_cases.families.lessons import generate_rings, generate_standardised_swiss_roll
from kpca_cases.families.points import generate_gaussian
from kpca_cases.kernels import Kernel
from kpca_cases.problems import Answer, KernelPCAProblem
from kpca_implementations import embeddings, sklearn_pca_mds
from kpca_implementations.embeddings import Embedding

LINEAR, RBF = Kernel("linear"), Kernel("rbf", 0.5)
POINTS = generate_standardised_swiss_roll(40) + 1


def fit_precomputed_mds(distances):
    return ClassicalMDS(metric="precomputed").fit_transform(distances)


@pytest.mark.parametrize("points", [POINTS, generate_rings(), generate_gaussian(12, 30)], ids=["swiss", "tied", "wide"])
def test_correct_embeddings_pass(points):
    checks = [
        check_embedding("", points, embeddings.fit_pca(points), LINEAR),
        check_embedding("", points, embeddings.fit_classical_mds(points), LINEAR),
        check_embedding("", points, embeddings.fit_kernel_pca(points, kernel=RBF), RBF),
        check_rbf_equals_mds("", points, RBF),
    ]
    assert [check.verdict for check in checks] == ["pass"] * 4


MUTANTS = {
    "PCA without centring": lambda x, correct: Embedding(coordinates=x @ np.linalg.svd(x)[2][:2].T),
    "whitened PCA": lambda x, correct: Embedding(coordinates=correct.coordinates / correct.coordinates.std(axis=0)),
    "components swapped": lambda x, correct: Embedding(coordinates=correct.coordinates[:, ::-1]),
    "new points not centred": lambda x, correct: replace(
        correct, transform=lambda y: correct.transform(y + x.mean(axis=0))
    ),
    "MDS without squaring": lambda x, correct: Embedding(coordinates=fit_precomputed_mds(np.sqrt(cdist(x, x)))),
    "MDS without the half": lambda x, correct: Embedding(coordinates=fit_precomputed_mds(np.sqrt(2) * cdist(x, x))),
}


@pytest.mark.parametrize("mutant", MUTANTS)
def test_mutant_embedding_fails(mutant):
    assert check_embedding("", POINTS, MUTANTS[mutant](POINTS, embeddings.fit_pca(POINTS)), LINEAR).verdict == "fail"


@pytest.mark.parametrize("distort", [np.square, lambda d: d / np.sqrt(2)], ids=["no root", "1 - k"])
def test_incorrect_feature_space_distances_fail(distort):
    def solve_mutant(problem):
        return Answer(
            scores=fit_precomputed_mds(
                distort(sklearn_pca_mds.compute_rbf_distances(problem.points, problem.kernel.gamma))
            )
        )

    assert check_rbf_equals_mds("", POINTS, RBF, solve_mutant).verdict == "fail"


@pytest.mark.usefixtures("forked_workers")
def test_sklearn_pca_and_mds_pass_as_implementations():
    report = run("sklearn-pca", "sklearn-mds", data=POINTS, kernel="linear")
    assert [result.verdict for result in report.results] == ["pass", "pass"]


@pytest.mark.parametrize("solve", [sklearn_pca_mds.solve_with_pca, sklearn_pca_mds.solve_with_classical_mds])
def test_polynomial_kernel_raises_unsupported(solve):
    with pytest.raises(Unsupported):
        solve(KernelPCAProblem(POINTS, Kernel("polynomial"), 2, POINTS[:0]))


def test_kernel_explained_variance_equals_linear_value_or_is_none():
    points = generate_standardised_swiss_roll()
    linear = embeddings.fit_pca(points)
    assert embeddings.compute_kernel_explained_variance(points, linear.coordinates, LINEAR) == pytest.approx(
        0.728249849718
    )
    assert linear.explained_variance == pytest.approx(0.728249849718)
    for kernel in (Kernel("sigmoid"), Kernel("rbf", 1e-18)):
        assert embeddings.compute_kernel_explained_variance(points, linear.coordinates, kernel) is None
