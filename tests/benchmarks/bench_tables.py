"""`read_table` against `pandas.read_csv`, in CPU time on a CSV file of a million cells."""

import time
import timeit

import numpy as np
import pandas as pd
import pytest

from kpca_cases.tables import read_table

CONTENTS = {
    "17 digits": lambda frame: frame,
    "3 decimals": lambda frame: frame.round(3),
    "integers": lambda frame: (frame * 1000).astype(int),
    "labelled": lambda frame: frame.round(3).assign(kind=np.where(frame["x0"] > 0, "high", "low")),
}


@pytest.mark.parametrize("content", CONTENTS)
@pytest.mark.parametrize("column_count", [2, 10, 1000])
def test_values_equal_those_of_pandas(tmp_path, column_count, content):
    path, values = tmp_path / "table.csv", np.random.default_rng(0).normal(size=(10**6 // column_count, column_count))
    CONTENTS[content](pd.DataFrame(values).add_prefix("x")).to_csv(path, index=False)
    readers = [lambda: read_table(path), lambda: pd.read_csv(path)]
    seconds, baseline = (min(timeit.repeat(read, timer=time.process_time, number=1, repeat=3)) for read in readers)
    print(f"\n{column_count} columns, {content}: {seconds / baseline:.2f} times the time of pandas {pd.__version__}")
    np.testing.assert_allclose(readers[0]().values, readers[1]().select_dtypes("number"), rtol=1e-11)
