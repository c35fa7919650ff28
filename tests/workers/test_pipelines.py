"""The last step of a Pipeline is judged on the data that reaches it."""

import numpy as np
import pytest
from sklearn.decomposition import PCA, KernelPCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import kpca_audit

pytestmark = pytest.mark.usefixtures("forked_workers")

POINTS = np.random.default_rng(0).normal(size=(20, 5)) * [1, 10, 100, 1, 1]


def build_pipeline():
    return make_pipeline(make_pipeline(StandardScaler(), "passthrough", PCA(4)), KernelPCA(3, kernel="rbf"))


def test_table_is_preprocessed():
    (result,) = kpca_audit.check(build_pipeline(), data=POINTS).results
    assert (result.verdict, result.setting) == ("pass", "20×4 points, rbf, γ = 0.25, k = 3")


def test_shared_case_goes_to_the_last_step():
    assert kpca_audit.check(build_pipeline(), cases="triangle").exit_status == 0


def test_fitted_pipeline_is_verified():
    pipeline = build_pipeline().fit(POINTS)
    assert kpca_audit.verify_kernel_pca(POINTS, pipeline, new_points=POINTS[:3] / 2).passed
    pipeline[-1].eigenvalues_ *= 1.001
    assert not kpca_audit.verify_kernel_pca(POINTS, pipeline).passed


def test_pipeline_must_end_in_a_kernel_pca():
    with pytest.raises(kpca_audit.InputError, match="ends in StandardScaler"):
        kpca_audit.verify_kernel_pca(POINTS, make_pipeline(KernelPCA(2), StandardScaler()).fit(POINTS))
