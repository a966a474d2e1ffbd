"""Plain sums by code, against math.fsum."""

import math

import numpy as np
import pytest

from pandas_fitstats.engine.accumulate import group_sums
from pandas_fitstats.engine.sample import Codes, column_of


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("width", [1, 2, 5])
def test_sums_of_the_complete_rows(engine, weighted, width):
    rng = np.random.default_rng(0)
    codes = rng.choice([0, 1, 3], 2000)
    columns = rng.normal(3, 1, (width, 2000)).astype(np.float32)
    columns[-1, ::9] = np.nan
    weights = rng.integers(0, 4, 2000) if weighted else np.ones(2000, int)
    totals = group_sums(
        Codes.of(codes, 5), list(map(column_of, columns)), column_of(weights) if weighted else None
    )
    for code in range(5):
        rows = (codes == code) & ~np.isnan(columns[-1]) & (weights > 0)
        w = weights[rows]
        assert [field[code] for field in totals[:3]] == [len(w), w.sum(), (w * w).sum()]
        expected = [math.fsum(w * column[rows]) for column in columns]
        assert totals.sums[:, code] == pytest.approx(expected, rel=1e-13)
