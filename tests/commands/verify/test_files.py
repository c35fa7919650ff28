import numpy as np
import pytest

import kpca_audit
from kpca_cases.errors import InputError


@pytest.fixture
def verify_text(tmp_path):
    def verify_values(text):
        (tmp_path / "A.csv").write_text("3,0,0\n0,2,0\n0,0,1\n")
        (tmp_path / "w.csv").write_text(text)
        return kpca_audit.verify(matrix=tmp_path / "A.csv", values=tmp_path / "w.csv").data["verdict"]

    return verify_values


@pytest.mark.parametrize("text", ["3\n2\n", "3,2,1\n", "w\n3\n2\n1\n", ",w\n0,3\n1,2\n", "name,w\na,3\nb,2\n"])
def test_values_may_be_a_row_or_a_column_with_names(verify_text, text):
    assert verify_text(text) == "pass"


@pytest.mark.parametrize("text", ["3\n2\nnan\n", "3,2,NaN\n", "w\n3\n2\nNA\n", ",w\n0,3\n1,2\n2,\n"])
def test_a_missing_value_fails_and_is_not_left_out(verify_text, text):
    assert verify_text(text) == "fail"


def test_a_value_that_is_not_a_real_number_is_refused(verify_text):
    with pytest.raises(InputError, match="1j"):
        verify_text("a,b,c\n3,2,1j\n")


@pytest.mark.parametrize("shape", [(1, 2), (2, 1)])
def test_a_stack_keeps_an_axis_of_length_one(tmp_path, shape):
    np.save(tmp_path / "A.npy", np.tile(np.eye(2), (shape[0], 1, 1)))
    np.save(tmp_path / "w.npy", np.ones(shape))
    assert kpca_audit.verify(matrix=tmp_path / "A.npy", values=tmp_path / "w.npy").exit_status == 0
