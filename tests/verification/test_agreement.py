"""The cross-check of the oracle against the mpmath solver."""

from dataclasses import replace

import pytest

from kpca_audit.runner.evaluation import compute_reference
from kpca_audit.verification import reference
from kpca_oracle.errors import OracleDisagreementError
from kpca_oracle.reference import compute_reference_spectrum
from tests.samples import build_problem, generate_problem


@pytest.mark.parametrize("cache", [True, False])
@pytest.mark.parametrize("field_name", ["eigenvalues", "matrix"])
@pytest.mark.parametrize("problem", [build_problem(kernel="rbf"), generate_problem("eigen", 0, 0)], ids=str)
def test_perturbed_oracle_output_is_detected_with_and_without_cache(monkeypatch, problem, field_name, cache):
    def compute_perturbed_spectrum(problem, **options):
        spectrum = compute_reference_spectrum(problem, **options)
        return replace(spectrum, **{field_name: getattr(spectrum, field_name) * (1 + 1e-13)})

    assert isinstance(compute_reference(problem, cache=cache), reference.ReferenceSolution)
    monkeypatch.setattr(reference, "compute_reference_spectrum", compute_perturbed_spectrum)
    with pytest.raises(OracleDisagreementError, match=field_name):
        compute_reference(problem, cache=cache)
