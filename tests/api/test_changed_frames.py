"""A frame that is edited between groupby, resample or long and the call never counts wrongly."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.strategies import seeds

pytestmark = pytest.mark.filterwarnings("ignore:The inplace keyword")


def append(frame, rng):
    frame.loc[frame.index.max() + 1] = frame.iloc[0]


def overwrite(frame, rng):
    frame.loc[:, "p"] = rng.permutation(frame["p"].to_numpy())


def reverse_values(frame, rng):
    for name in frame:
        frame.loc[:, name] = frame[name].to_numpy()[::-1].copy()


CHANGES = {
    "dropna": lambda frame, rng: frame.dropna(inplace=True),
    "drop": lambda frame, rng: frame.drop(frame.index[rng.integers(1, 30) :], inplace=True),
    "append": append,
    "sort": lambda frame, rng: frame.sort_values("p", inplace=True),
    "overwrite": overwrite,
    "new column": lambda frame, rng: frame.insert(0, f"z{frame.shape[1]}", 1),
}
changes = st.lists(st.sampled_from(sorted(CHANGES)), min_size=1, max_size=3)


def make(rng, in_order):
    days = np.arange(60) // 2 if in_order else rng.permutation(60) // 2
    frame = pd.DataFrame({"day": pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")})
    frame["model"] = frame.groupby("day").cumcount()
    return frame.assign(y=days * 1.0, p=np.where(rng.random(60) < 0.1, np.nan, rng.normal(size=60)))


GROUPINGS = {
    "key": lambda frame: frame.groupby("model"),
    "keys": lambda frame: frame.groupby(["model", pd.Grouper(key="day", freq="W")]),
    "bins": lambda frame: frame.groupby(pd.Grouper(key="day", freq="W")),
    "resample": lambda frame: frame.resample("W", on="day"),
}


@settings(max_examples=settings().max_examples * 2)
@given(seeds, st.booleans(), st.sampled_from(sorted(GROUPINGS)), changes)
def test_a_groupby_scores_the_frame_as_it_was_or_as_it_is_or_raises(
    engine, rng, in_order, grouping, changes
):
    def afresh(rows):
        return GROUPINGS[grouping](rows.copy()).fit.rmse("y", "p")

    frame = make(rng, in_order)
    grouped, before = GROUPINGS[grouping](frame), afresh(frame)
    for change in changes:
        CHANGES[change](frame, rng)
    try:
        got = grouped.fit.rmse("y", "p")
    except ValueError as error:
        assert "since it was grouped" in str(error)
        assert set(changes) - {"overwrite", "new column"}
    else:
        assert got.equals(before) or got.equals(afresh(frame))


@given(seeds, changes, st.booleans())
def test_long_scores_the_frame_as_it_was(engine, rng, changes, reverse):
    frame = make(rng, in_order=False)
    long = frame.fit.long("model", "day")
    want = frame.pivot(index=["day", "y"], columns="model", values="p").reset_index().dropna()
    for change in [reverse_values] * reverse + [CHANGES[name] for name in changes]:
        change(frame, rng)
    got = long.summary("y", "p", metrics="bias")
    assert got["n"].tolist() == [len(want)] * 2
    assert got["value"].tolist() == pytest.approx([(want[m] - want["y"]).mean() for m in (0, 1)])


@pytest.mark.parametrize("key", ["g", ["g", pd.Grouper(key="t", freq="D")]])
def test_rows_that_moved_under_a_fresh_index_are_noticed(key):
    times = pd.date_range("2024-01-01", periods=4, freq="12h")
    frame = pd.DataFrame({"g": [0, 0, 1, 1], "t": times, "y": 0, "p": [4, 3, 2, 1]})
    grouped = frame.groupby(key)
    frame.sort_values("p", inplace=True, ignore_index=True)
    with pytest.raises(ValueError, match="since it was grouped"):
        grouped.fit.rmse("y", "p")
