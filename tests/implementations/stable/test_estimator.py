import numpy as np
import pytest
from sklearn.decomposition import KernelPCA
from sklearn.utils.estimator_checks import parametrize_with_checks

from kpca_cases.families import lessons
from kpca_implementations.stable import StableKernelPCA


@parametrize_with_checks([StableKernelPCA(), StableKernelPCA(2, kernel="rbf")])
def test_estimator_passes_sklearn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly", "cosine"])
def test_results_match_sklearn_kernel_pca(kernel):
    points, new_points = np.split(lessons.generate_standardised_swiss_roll(260), [250])
    actual, expected = (
        estimator_class(3, kernel=kernel).fit(points) for estimator_class in (StableKernelPCA, KernelPCA)
    )
    np.testing.assert_allclose(actual.eigenvalues_, expected.eigenvalues_, rtol=1e-10)
    np.testing.assert_allclose(actual.eigenvectors_, expected.eigenvectors_, atol=1e-10)
    np.testing.assert_allclose(actual.transform(new_points), expected.transform(new_points), atol=1e-9)


def test_default_component_count_equals_rank():
    model = StableKernelPCA().fit(lessons.load_iris() + 1000)
    assert model.get_feature_names_out().tolist() == [f"stablekernelpca{i}" for i in range(4)]


def test_fit_warns_on_precision_loss():
    with pytest.warns(UserWarning, match="precision loss"):
        StableKernelPCA(2, kernel="cosine").fit(lessons.load_iris() + 1e6)


@pytest.mark.parametrize(("options", "message"), [({"n_components": 0}, "n_components"), ({"kernel": "x"}, "kernel")])
def test_invalid_parameters_raise_value_error(options, message):
    with pytest.raises(ValueError, match=message):
        StableKernelPCA(**options).fit(lessons.load_iris())
