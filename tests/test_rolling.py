"""Each window is what its rows would give."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.reference import assert_exact, assert_same
from tests.strategies import hard_frames, seeds, weights_of


@given(
    hard_frames(), seeds, st.none() | st.integers(1, 9), st.sampled_from([None, "Europe/London"])
)
def test_windows_of_hard_rows_with_gaps_and_a_clock_change(frame, rng, window, zone):
    frame = frame[:60].assign(g=frame["g"][:60] % 2)
    hours = pd.to_timedelta(rng.integers(0, 12 * 24, len(frame)), "h")
    frame["t"] = pd.Timestamp("2024-03-26", tz=zone) + hours
    result = frame.fit.rolling("y", "p", on="t", window=window, by="g", weights=weights_of(frame))
    assert list(result)[:3] == ["g", "t", "actual"]
    for g, rows in frame.groupby("g"):
        own, day = result[result["g"] == g], rows["t"].dt.normalize()
        days = pd.date_range(day.min(), day.max())
        assert own["t"].tolist() == days.repeat(3).tolist()
        for i, last in enumerate(days):
            first = days[max(i + 1 - (window or 99), 0)]
            assert_exact(own[3 * i : 3 * i + 3], rows[day.between(first, last)])


def test_an_outlier_leaves_no_trace_and_a_flat_window_is_constant():
    y = [1e11, 3.0, 1.0, 2.5, 0.1, 0.1, 0.1]
    frame = pd.DataFrame({"t": pd.date_range("2024-01-01", periods=7), "y": y, "p": 2.0})
    result = frame.fit.rolling("y", "p", on="t", window="3D", metrics="r2")
    assert_exact(result[3:4], frame[1:4])
    assert result["reason"].iloc[-1] == "constant_actual"


@pytest.mark.parametrize(
    ("window", "every", "count"),
    [
        ("28D", "D", 28),
        ("2W", "D", 14),
        ("14D", "W", 2),
        (pd.Timedelta("1D"), "6h", 4),
        ("1QS", "MS", 3),
        ("5B", "B", 5),
    ],
)
def test_a_duration_is_a_count_of_periods(sales, window, every, count):
    assert_same(
        *(sales.fit.rolling("y", "p", on="day", window=x, every=every) for x in (window, count))
    )


def test_totals_are_the_windows_of_the_coarser_groups(sales):
    options = {"on": "day", "window": 7, "baseline": "q", "ci": 0.9}
    result = sales.fit.rolling("y", "p", by="region", totals=True, **options)
    total = result[result["level"] == 0].drop(columns=["region", "level"]).reset_index(drop=True)
    assert_same(total, sales.fit.rolling("y", "p", **options))
    assert result["level"].is_monotonic_decreasing


def test_unsorted_groups_keep_their_periods_in_order(sales):
    result = sales.set_index("day").fit.rolling(
        "y", "p", on="day", window=3, by="store", sort=False
    )
    assert result["store"].unique().tolist() == sales["store"].unique().tolist()
    assert result.groupby("store")["day"].is_monotonic_increasing.all()


@pytest.mark.parametrize("dropna", [False, True])
def test_rows_with_no_time_are_counted_as_dropped(sales, dropna):
    sales.loc[:9, "day"] = pd.NaT
    result = sales.fit.rolling("y", "p", on="day", window=None, metrics="r2", dropna=dropna)
    assert result["day"].isna().tolist() == [False] * 40 + [True]
    assert result[["n", "n_dropped"]][-2:].to_numpy().tolist() == [[590, 0], [0, 10]]
    assert result["reason"].iloc[-1] == "no_rows"


def test_intervals_take_the_periods_as_units(sales):
    options = {"weights": "w", "ci": 0.9}
    result = sales.fit.rolling("y", "p", on="day", window=10, **options)
    assert (result["ci_reason"][:12] == "too_few_units").all()
    for last in sales["day"].drop_duplicates():
        rows = sales[sales["day"].between(last - np.timedelta64(9, "D"), last)]
        got = result[result["day"] == last].drop(columns="day").reset_index(drop=True)
        assert_same(got, rows.fit.summary("y", "p", cluster="day", **options))


@pytest.mark.parametrize(
    ("error", "message", "arguments"),
    [
        (ValueError, "not a whole number of periods.*count of periods", {"window": "36h"}),
        (ValueError, "not a whole number of periods", {"window": "90D", "every": "MS"}),
        (ValueError, "at least 1", {"window": 0}),
        (ValueError, "window must be a positive frequency", {"window": 2.5}),
        (ValueError, "window must be a positive frequency", {"window": "-2D"}),
        (ValueError, "every must be a positive frequency", {"every": "daily"}),
        (ValueError, "Use summary", {"totals": True, "metrics": "r2_within"}),
        (TypeError, "on: column 'region' must hold times.*to_datetime", {"on": "region"}),
        (TypeError, "no option 'cluster'", {"cluster": "day"}),
        (KeyError, "on: there is no column 'date'", {"on": "date"}),
    ],
)
def test_wrong_windows(sales, error, message, arguments):
    with pytest.raises(error, match=message):
        sales.fit.rolling("y", "p", **{"on": "day", "window": 7, **arguments})
