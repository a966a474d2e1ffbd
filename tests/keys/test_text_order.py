"""Many texts are ranked as Python sorts them."""

import numpy as np
import pandas as pd
import pytest

from pandas_fitstats.engine.native.loading import kernels
from pandas_fitstats.keys.factorize import ranked_texts

pytest.importorskip("numba")


def texts(letters, prefix):
    rng = np.random.default_rng(0)
    words = [
        prefix + "".join(letters[k] for k in rng.integers(0, len(letters), length))
        for length in rng.integers(0, 20, 1500)
    ]
    return [None if k % 50 == 0 else words[k] for k in rng.integers(0, len(words), 4000)]


@pytest.mark.parametrize("prefix", ["", "customer number "])
@pytest.mark.parametrize("letters", ["ab", "a\0", "aZéÿ"], ids=ascii)
@pytest.mark.parametrize("dtype", [object, "string[python]", "string[pyarrow]"])
def test_codes_follow_the_sorted_texts(dtype, letters, prefix):
    if dtype == "string[pyarrow]":
        pytest.importorskip("pyarrow")
        letters += "\uffff日𝄞" if "é" in letters else ""
    listed = texts(letters, prefix)
    values = np.array(listed, object) if dtype is object else pd.array(listed, dtype)
    codes, uniques = ranked_texts(kernels(), values[5:])
    expected = sorted(set(listed[5:]) - {None})
    position = {text: code for code, text in enumerate(expected)}
    assert list(uniques) == expected
    assert uniques.dtype == values.dtype
    assert codes.tolist() == [position.get(text, -1) for text in listed[5:]]


@pytest.mark.parametrize(
    "odd", [1, b"a", np.str_("a"), "a" * 200, "日"], ids=lambda odd: ascii(odd)[:9]
)
def test_anything_else_is_left_to_pandas(odd):
    assert ranked_texts(kernels(), np.array([*texts("ab", ""), odd], object)) is None
