"""Input past a stated limit is refused in little memory, and the stray value is named."""

import datetime as dt
import tracemalloc
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest

from pandas_fitstats import from_chunks
from tests.frames import numbered, sse


@contextmanager
def refused(message, megabytes=20):
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=message):
            yield
        assert tracemalloc.get_traced_memory()[1] < megabytes * 1e6
    finally:
        tracemalloc.stop()


def with_stray(stray, unit="s"):
    t = np.array(["2024-01-01", "2024-01-02", stray] * 11, f"datetime64[{unit}]")
    return numbered(t=t, g=np.arange(33) // 3)


@pytest.mark.parametrize("every", ["h", "D", "B", "W", "MS", "QE", "YS"])
@pytest.mark.parametrize("by", [None, "g"])
@pytest.mark.parametrize("zone", [None, "America/New_York"])
def test_the_last_day_of_the_calendar(every, by, zone):
    frame = with_stray("9999-12-31")
    frame["t"] = frame["t"].dt.tz_localize(zone and "UTC")
    frame["t"] = frame["t"].dt.tz_convert(zone) if zone else frame["t"]
    for fit in (frame.fit, from_chunks([frame[:2], frame[2:]])):
        with refused("column 't'.*9999-12-3.*limit.*placeholder"):
            fit.rolling("y", "p", on="t", window=28, every=every, by=by)


@pytest.mark.parametrize(
    ("frame", "every", "named"),
    [
        (with_stray("0001-01-01"), "D", "1-01-01"),
        (with_stray("1970-01-01"), "min", "1970-01-01"),
        (with_stray("2262-04-11", "ns"), "MS", "2262-04-11"),
        (with_stray(pd.Timestamp.min.to_datetime64(), "ns"), "D", "1677-09-21"),
        (numbered(t=[dt.date(2024, 1, 1), dt.date.max], g=0), None, "9999-12-31"),
        (numbered(t=[dt.datetime(2024, 1, 1), dt.datetime.max], g=0), None, "9999-12-31"),
        (numbered(t=pd.PeriodIndex(["2024-01-01", "9999-12-31"], freq="D"), g=0), None, "9999"),
        (numbered(t=[1, 2, 99_999_999], g=0), None, "99999999"),
        (numbered(t=[1, 2, 2**63 - 1], g=0), None, "9223372036854775807"),
        (numbered(t=pd.to_timedelta([0, 1, 366], "D"), g=0), "ms", "366 days"),
    ],
)
def test_other_stray_values(frame, every, named):
    with refused(f"{named}.*limit"):
        frame.fit.rolling("y", "p", on="t", window=28, every=every, by="g")


def test_a_lone_grouper_of_durations_or_periods():
    frame = numbered(t=pd.to_timedelta([0, 1, 366], "D"), g=0)
    with refused("by: column 't'.*366 days"):
        sse(frame.fit, by=pd.Grouper(key="t", freq="ms"))
    assert sse(frame.fit, by=["g", pd.Grouper(key="t", freq="ms")])["t"].tolist() == list(
        frame["t"]
    )
    with refused("2000 to 2024"):
        sse(
            numbered(t=pd.PeriodIndex(["2000", "2024"], freq="Y")).fit,
            by=pd.Grouper(key="t", freq="s"),
        )


def test_a_placeholder_is_a_group_like_any_other_where_no_period_is_filled_in():
    result = sse(with_stray("9999-12-31").fit, by=["g", pd.Grouper(key="t", freq="D")])
    assert result["t"].dt.year.tolist() == [2024, 2024, 9999] * 11


def test_nights_without_rows_are_within_the_limit():
    seconds = (np.arange(14)[:, None] * 86_400 + np.arange(1000)).ravel()
    frame = numbered(t=np.datetime64("2024-01-01", "s") + seconds)
    assert len(sse(frame.fit, by=pd.Grouper(key="t", freq="s"))) == 13 * 86_400 + 1000


def test_too_large_a_result_is_refused_before_its_sums_are_made():
    frame = pd.DataFrame(np.zeros((400_000, 90), np.int8)).assign(k=np.arange(400_000))
    with refused("106,800,000 rows, and the limit is 100,000,000"):
        frame.fit.summary(0, list(range(1, 90)), by="k")


def test_too_many_intervals_are_refused_before_they_are_computed():
    frame = numbered(t=np.arange(50_000))
    with refused("1,250,025,000 periods.*shorter window", megabytes=50):
        frame.fit.rolling("y", "p", on="t", window=None, ci=0.95)
