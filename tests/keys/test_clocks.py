"""Where clocks change at midnight, a row belongs to the date that its own clock shows."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pandas_fitstats import from_chunks
from tests.frames import numbered, sse
from tests.reference import assert_same
from tests.strategies import cuts, seeds, split

CHANGES = [
    ("America/Santiago", "2023-09-03"),  # 00:00 to 01:00
    ("America/Santiago", "2023-04-02"),  # 24:00 back to 23:00
    ("America/Havana", "2022-11-06"),  # 01:00 back to 00:00
    ("America/Asuncion", "2023-10-01"),  # at the start of a month and a quarter
    ("America/Havana", "2020-11-01"),
    ("Africa/Cairo", "2023-04-28"),
    ("Asia/Beirut", "2024-03-31"),  # at the end of a week, a month and a quarter
    ("America/St_Johns", "2009-11-01"),  # 00:01 back to 23:01 of the day before
    ("Pacific/Apia", "2011-12-30"),  # a whole day is skipped
    ("Asia/Kathmandu", "1986-01-01"),  # 00:00 to 00:15, at the start of a year
]


def days(count):
    return dt.timedelta(days=count)


def month_end(date):
    return (date.replace(day=28) + days(4)).replace(day=1) - days(1)


LABELS = {
    "D": lambda date, first: date,
    "3D": lambda date, first: date - days((date - first).days % 3),
    "B": lambda date, first: date - days(max(date.weekday() - 4, 0)),
    "W": lambda date, first: date + days(6 - date.weekday()),
    "W-SAT": lambda date, first: date + days((5 - date.weekday()) % 7),
    "SMS": lambda date, first: date.replace(day=1 if date.day < 15 else 15),
    "MS": lambda date, first: date.replace(day=1),
    "ME": lambda date, first: month_end(date),
    "QS": lambda date, first: dt.date(date.year, (date.month - 1) // 3 * 3 + 1, 1),
    "QE": lambda date, first: month_end(dt.date(date.year, (date.month + 2) // 3 * 3, 1)),
    "YS": lambda date, first: dt.date(date.year, 1, 1),
    "YE": lambda date, first: dt.date(date.year, 12, 31),
}


@st.composite
def around_a_change(draw):
    (zone, day), rng = draw(st.sampled_from(CHANGES)), draw(seeds)
    hours = draw(st.sampled_from([3, 14, 40, 1000]))
    quarters = rng.integers(-4 * hours, 4 * hours, draw(st.integers(1, 30)))
    before = (pd.Timestamp(day) - pd.Timedelta(hours=12)).tz_localize(zone).tz_convert("UTC")
    t = before + pd.to_timedelta((48 + quarters) * 15, "min")
    return numbered(t=t.as_unit(draw(st.sampled_from(["s", "ns"]))).tz_convert(zone))


def day_start(time):
    """Walk back to the first quarter of an hour that shows this date or a later one."""
    quarters = pd.date_range(end=time.tz_convert("UTC"), periods=120, freq="15min")
    return next(x for x in quarters.tz_convert(time.tz) if x.date() >= time.date())


@pytest.mark.slow
@settings(max_examples=6 * settings().max_examples)
@given(around_a_change(), st.sampled_from(list(LABELS)), cuts)
def test_calendar_bins_are_those_of_local_dates(frame, freq, cuts):
    dates = [time.date() for time in frame["t"]]
    labels = [LABELS[freq](date, min(dates)) for date in dates]
    want = (frame["p"] ** 2).groupby(np.array(labels)).sum()
    by = pd.Grouper(key="t", freq=freq)
    result = sse(frame.fit, by=by)
    assert result["t"].is_unique
    assert all(label == day_start(label) for label in result["t"].iloc[[0, -1]])
    occupied = result[result["n"] > 0]
    assert occupied["value"].tolist() == want.tolist()
    shown = [dt.date(2011, 12, 31) if x == dt.date(2011, 12, 30) else x for x in want.index]
    assert occupied["t"].dt.date.tolist() == shown
    assert_same(sse(from_chunks(split(frame, cuts)), by=by), result)


@pytest.mark.slow
@settings(max_examples=2 * settings().max_examples)
@given(around_a_change(), st.sampled_from(["1h", "7h", "90min", "36h"]), cuts)
def test_fixed_bins_count_from_the_start_of_the_first_day(frame, freq, cuts):
    start, step = day_start(frame["t"].min()), pd.Timedelta(freq)
    want = (frame["p"] ** 2).groupby(start + (frame["t"] - start) // step * step).sum()
    by = pd.Grouper(key="t", freq=freq)
    result = sse(frame.fit, by=by)
    assert dict(zip(result["t"], result["value"], strict=True)).items() >= set(want.items())
    assert_same(sse(from_chunks(split(frame, cuts)), by=by), result)


@pytest.mark.slow
@settings(max_examples=3 * settings().max_examples)
@given(around_a_change(), st.sampled_from(["D", "2D", "W", "MS", "ME"]), st.data(), cuts)
def test_either_side_may_be_closed(frame, freq, data, cuts):
    sides = {name: data.draw(st.sampled_from(["left", "right"])) for name in ("closed", "label")}
    by = pd.Grouper(key="t", freq=freq, **sides)
    on_the_wall = frame.assign(t=frame["t"].dt.tz_localize(None), p=frame["p"] ** 2)
    want = on_the_wall.groupby(pd.Grouper(key="t", freq=freq, **sides))["p"].sum()
    result = sse(frame.fit, by=by)
    assert result["value"].dropna().tolist() == want[want > 0].tolist()
    assert_same(sse(from_chunks(split(frame, cuts)), by=by), result)


@pytest.mark.parametrize(("zone", "day"), CHANGES)
def test_windows_in_memory_and_on_dask(zone, day):
    t = pd.date_range(pd.Timestamp(day) - days(2), periods=96, freq="h", tz="UTC").tz_convert(zone)
    frame, options = numbered(t=t), {"on": "t", "window": 2, "metrics": "sse"}
    result = frame.fit.rolling("y", "p", **options)
    by_date = (frame["p"] ** 2).groupby(t.date).sum()
    assert result["value"].tolist() == by_date.rolling(2, min_periods=1).sum().tolist()
    dd = pytest.importorskip("dask.dataframe")
    pytest.importorskip("pandas_fitstats.dask")
    assert_same(dd.from_pandas(frame, 7).fit.rolling("y", "p", **options).compute(), result)
