"""Which rows each group should have, frames whose scores tell, and the following of advice."""

import re
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest

needs_arrow = pytest.mark.skipif(not find_spec("pyarrow"), reason="PyArrow is not installed")


def numbered(**keys):
    """Give each row its number, from 1, as its error. A group's sse then tells its rows."""
    frame = pd.DataFrame(keys)
    return frame.assign(y=0.0, p=np.arange(1.0, len(frame) + 1))


def sse(fit, **options):
    return fit.summary("y", "p", metrics="sse", **options)


def assert_like_groupby(frame, by, **options):
    """Each row's error is its number, so a group's sum of errors tells which rows it has."""
    frame = frame.assign(y=0.0, p=np.arange(len(frame), dtype=float))
    options = {"dropna": False, **options}
    result = frame.fit.summary("y", "p", by=by, metrics="sse", **options)
    grouped = frame.assign(p=frame["p"] ** 2).groupby(by, observed=True, **options)["p"]
    want = grouped.agg(["sum", "size"])
    assert result["n"].tolist() == want["size"].tolist()
    np.testing.assert_allclose(result["value"].fillna(0), want["sum"], rtol=1e-12)
    for position in range(want.index.nlevels):
        got, keys = result.iloc[:, position], want.index.get_level_values(position)
        assert got.isna().tolist() == keys.isna().tolist()
        assert got.dropna().tolist() == keys.dropna().tolist()
        assert got.dtype == (frame[got.name].dtype if got.name in frame else keys.dtype)


def walk(rows, keys, sort, depth=0):
    """Give the level and the rows of each group and total, in the order of the result."""
    if depth < len(keys):
        for _, part in rows.groupby(keys[depth], sort=sort, dropna=False):
            yield from walk(part, keys, sort, depth + 1)
    yield depth, rows


def advised(message, start):
    """Cut out of a message the first call that starts so, with any calls chained to it."""
    text = str(message)[str(message).index(start) :]
    for end in re.finditer(r"[)\]](?![(\[]|\.\w)", text):
        try:
            return compile(text[: end.end()], "advice", "eval")
        except SyntaxError:
            continue
    raise AssertionError(f"no code in {message}")


def follow(message, start, **names):
    return eval(advised(message, start), {"pd": pd, **names})
