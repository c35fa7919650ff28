import numpy as np
import pytest

from kpca_audit.verification.eigenpairs import EigenpairReference
from kpca_audit.verification.verdict import verify_answer
from kpca_cases.conventions import Conventions
from kpca_cases.problems import Answer, EigenProblem


@pytest.mark.parametrize(("factor", "expected"), [(1, "pass"), (1.001, "fail")])
def test_an_extra_pair_may_lie_outside_the_partial_spectrum(factor, expected):
    diagonal = np.r_[1, 1, 1, 0.5 ** np.arange(1, 698)]
    reference = EigenpairReference.compute(EigenProblem(np.diag(diagonal), 1), cache=False)
    assert len(reference.eigenvalues) < 10
    answer = Answer(diagonal[[0, 9]] * [1, factor], eigenvectors=np.eye(700)[:, [0, 9]])
    assert verify_answer(reference, answer, Conventions()).verdict == expected
