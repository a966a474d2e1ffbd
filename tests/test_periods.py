"""Time keys fall into the bins of pd.Grouper, in memory and chunk by chunk."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pandas_fitstats import from_chunks
from tests.reference import assert_same
from tests.strategies import cuts, seeds, split
from tests.test_keys import assert_like_groupby, needs_arrow

FIXED = ["h", "7h", "90min", "36h"]
CALENDAR = ["D", "3D", "B", "W", "2W-WED", "MS", "ME", "2MS", "2ME", "QE", "SMS", "YS"]


@st.composite
def timed(draw):
    """Give a frame with times t around two clock changes, and the arguments of a Grouper."""
    rng, n = draw(seeds), draw(st.integers(1, 40))
    step, days = draw(st.sampled_from([1, 3600, 86_400])), draw(st.sampled_from([2, 20, 300]))
    seconds = rng.integers(0, days * 86_400 // step, n) * step
    t = pd.Series(np.datetime64("2024-03-09", "s") + seconds).dt.as_unit(
        draw(st.sampled_from(["s", "us", "ns"]))
    )
    if zone := draw(st.sampled_from([None, "America/New_York", "Australia/Lord_Howe"])):
        t = (t + pd.Timedelta(hours=5)).dt.tz_localize("UTC").dt.tz_convert(zone)
    sides = st.sampled_from([None, None, "left", "right"])
    options = {"key": "t", "freq": draw(st.sampled_from(FIXED + CALENDAR))}
    options |= {"closed": draw(sides), "label": draw(sides)}
    if options["freq"] in FIXED:
        options["origin"] = draw(
            st.sampled_from(["start_day", "start_day", "epoch", "start", "end"])
        )
        options["offset"] = draw(st.sampled_from([None, "10min"]))
    return pd.DataFrame({"t": t, "g": rng.integers(0, 2, n), "y": 0.0, "p": rng.random(n)}), options


@settings(max_examples=4 * settings().max_examples)
@given(timed())
def test_bins_are_those_of_pandas(case):
    frame, options = case
    assert_like_groupby(frame, ["g", pd.Grouper(**options)])
    sizes = frame.groupby(pd.Grouper(**options)).size()
    sizes = sizes.loc[sizes.ne(0).idxmax() : sizes.ne(0)[::-1].idxmax()]
    result = frame.fit.rmse("y", "p", by=pd.Grouper(**options))
    assert list(zip(result["t"], result["n"], strict=True)) == list(sizes.items())
    assert (result["reason"] == "no_rows").tolist() == (sizes == 0).tolist()


@settings(max_examples=4 * settings().max_examples)
@given(timed(), cuts)
def test_chunks_give_the_bins_of_the_whole(case, cuts):
    frame, options = case
    frame.loc[frame["p"] < 0.1, "t"] = pd.NaT
    chunks, by = from_chunks(split(frame, cuts)), pd.Grouper(**options)
    if options.get("origin") in ("start", "end"):
        with pytest.raises(ValueError, match="Use origin="):
            chunks.rmse("y", "p", by=by)
    else:
        assert_same(chunks.rmse("y", "p", by=by), frame.fit.rmse("y", "p", by=by))


def test_rows_with_no_time_form_the_last_group(engine):
    frame = pd.DataFrame(
        {"t": pd.to_datetime(["2024-01-03", None, "2024-01-01"]), "y": 0, "p": [1, 2, 3]}
    )
    result = frame.fit.rmse("y", "p", by=pd.Grouper(key="t", freq="D"))
    assert result["t"].dt.day.fillna(0).tolist() == [1, 2, 3, 0]
    assert result["value"].fillna(0).tolist() == [3, 0, 1, 2]
    assert len(frame.fit.rmse("y", "p", by=pd.Grouper(key="t", freq="D"), dropna=True)) == 3


def test_an_index_of_times_and_a_column_of_durations(sales):
    assert_like_groupby(sales.set_index("day")[["store"]], pd.Grouper(freq="W"))
    assert_like_groupby(
        (sales["day"] - sales["day"].min()).to_frame(), pd.Grouper(key="day", freq="7D")
    )


@needs_arrow
@pytest.mark.parametrize("dtype", ["timestamp[us][pyarrow]", "date32[pyarrow]"])
def test_arrow_times_keep_their_dtype(sales, dtype):
    by = pd.Grouper(key="day", freq="W")
    want = sales.fit.r2("y", "p", by=by)
    assert_same(sales.astype({"day": dtype}).fit.r2("y", "p", by=by), want.astype({"day": dtype}))


def test_chunks_refuse_hours_that_start_at_odd_minutes():
    t = pd.to_datetime(["1960-01-01 10:00"]).tz_localize("Africa/Monrovia")
    with pytest.raises(ValueError, match="Use origin="):
        from_chunks([pd.DataFrame({"t": t, "y": 1})]).r2("y", "y", by=pd.Grouper(key="t", freq="h"))
