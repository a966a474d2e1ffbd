"""Rows are put in the order of their codes as a stable sort puts them."""

import numpy as np
import pytest

from pandas_fitstats.engine.sorting import stable_order


@pytest.mark.parametrize(
    ("rows", "size", "dtype"),
    [(0, 1, "i1"), (1000, 7, "i1"), (300, 70_000, "i4"), (300_000, 70_000, "i8")],
)
def test_equal_codes_keep_their_order(engine, rows, size, dtype):
    codes = np.random.default_rng(0).integers(0, size, rows).astype(dtype)
    assert stable_order(codes, size).tolist() == sorted(range(rows), key=codes.tolist().__getitem__)
