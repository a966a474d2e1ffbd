"""Each window is what its rows would give."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pandas_fitstats import from_chunks
from tests.frames import numbered
from tests.reference import assert_exact, assert_same
from tests.strategies import cuts, hard_frames, seeds, split, weights_of


@given(
    hard_frames(), seeds, st.none() | st.integers(1, 9), st.sampled_from([None, "Europe/London"])
)
@pytest.mark.slow
def test_windows_of_hard_rows_with_gaps_and_a_clock_change(frame, rng, window, zone):
    frame = frame[:60].assign(g=frame["g"][:60] % 2)
    hours = pd.to_timedelta(rng.integers(0, 12 * 24, len(frame)), "h")
    frame["t"] = pd.Timestamp("2024-03-26", tz=zone) + hours
    options = {"window": window, "every": "D", "by": "g", "weights": weights_of(frame)}
    result = frame.fit.rolling("y", "p", on="t", **options)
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


def sse(fit, **options):
    return fit.rolling("y", "p", metrics="sse", **options)


STEPS = {
    "int": lambda steps: pd.Series(steps + 2000),
    "uint8": lambda steps: pd.Series(steps, dtype="uint8"),
    "negative": lambda steps: pd.Series(steps - 9, dtype="Int16"),
    "float": lambda steps: pd.Series(steps + 1.0),
    "object": lambda steps: pd.Series(steps, dtype=object),
    "dates": lambda steps: pd.Series(np.datetime64("2024-02-20") + steps).dt.date,
    "months": lambda steps: pd.Series(pd.period_range("2023-08", periods=99, freq="M")[steps]),
    "weeks": lambda steps: pd.Series(pd.period_range("2023-08", periods=99, freq="W")[steps]),
    "durations": lambda steps: pd.Series(pd.to_timedelta(steps, "D")),
}


@pytest.mark.parametrize("kind", STEPS)
@given(rng=seeds, window=st.none() | st.integers(1, 12), span=st.sampled_from([9, 90]), cuts=cuts)
@settings(max_examples=settings().max_examples // 3)
def test_every_kind_of_step_counts_alike(kind, rng, window, span, cuts):
    steps = np.append([4, 5], rng.integers(0, span, 8))
    frame, each = numbered(t=STEPS[kind](steps)), np.arange(steps.min(), steps.max() + 1)
    result = sse(frame.fit, on="t", window=window)
    held = [(steps <= last) & (steps > last - (window or 99)) for last in each]
    assert result["value"].fillna(0).tolist() == [(frame["p"][x] ** 2).sum() for x in held]
    assert result["t"].tolist() == STEPS[kind](each).tolist()
    assert result["t"].dtype == frame["t"].dtype or kind == "object"
    assert_same(sse(from_chunks(split(frame, cuts)), on="t", window=window), result)


@pytest.mark.parametrize("dtype", ["float64", "Int64", "category", "int32[pyarrow]"])
def test_several_steps_to_a_period_and_a_missing_step(dtype):
    pytest.importorskip("pyarrow" if "arrow" in dtype else "numpy")
    frame = numbered(t=pd.Series([1, 7, 8, None, 22]).astype(dtype))
    result = sse(frame.fit, on="t", window=2, every=7)
    assert result["t"].fillna(0).tolist() == [1, 8, 15, 22, 0]
    assert result["value"].fillna(0).tolist() == [5, 14, 9, 25, 0]


def test_periods_take_their_own_names_for_frequencies():
    frame = numbered(t=pd.period_range("2024-01", periods=7, freq="M"))
    assert_same(sse(frame.fit, on="t", window="1Q"), sse(frame.fit, on="t", window=3))
    result = sse(frame.fit, on="t", window=2, every="Q")
    assert result["t"].astype(str).tolist() == ["2024-03", "2024-06", "2024-09"]
    assert result["n"].tolist() == [3, 6, 4]
    with pytest.raises(ValueError, match="coarser than the frequency 'D'"):
        sse(frame.fit, on="t", window=2, every="D")


@pytest.mark.parametrize("index", ["day", ["store", "day"]])
@pytest.mark.parametrize("named", [True, False])
def test_on_defaults_to_the_index_of_times(sales, index, named):
    frame = sales.set_index(index)
    frame = frame if named else frame.rename_axis([None] * frame.index.nlevels)
    want = sse(sales.fit, on="day", window=3).rename(columns={"day": "day" if named else "key"})
    for fit in (frame.fit, from_chunks(split(frame, [0.4]))):
        assert_same(sse(fit, window=3), want)


@pytest.mark.parametrize(
    ("times", "every"),
    [
        (pd.date_range("2024-01-01", periods=8, freq="MS"), "MS"),
        (pd.date_range("2024-01-01", periods=8, freq="ME").date, "MS"),
        (pd.date_range("2024-01-01", periods=8, freq="W"), "W"),
        (pd.date_range("2024-01-01", periods=8, freq="QE"), "QS"),
        (pd.date_range("2024-01-01", periods=8, freq="10D"), "10D"),
        (np.arange(1950, 2030, 10), 10),
    ],
)
def test_a_default_period_that_no_window_could_use_twice_is_refused(times, every):
    frame = numbered(t=times)
    for fit in (frame.fit, from_chunks(split(frame, [0.5]))):
        with pytest.raises(ValueError, match=f"every={every!r}"):
            sse(fit, on="t", window=3)
    assert sse(frame.fit, on="t", window=3, every=every)["n"].tolist() == [1, 2] + [3] * 6
    assert sse(frame.fit, on="t", window=None)["n"].iloc[-1] == 8
    assert sse(frame.fit, on="t", window=1)["n"].max() == 1


def test_monthly_series_on_different_days_are_still_monthly():
    months = pd.date_range("2024-01-01", periods=4, freq="MS")
    frame = numbered(t=months.append(months + pd.Timedelta(days=1)), g=[0] * 4 + [1] * 4)
    with pytest.raises(ValueError, match="every='MS'"):
        sse(frame.fit, on="t", window=3, by="g")
    assert sse(frame.fit, on="t", window=3, by="g", every="D")["n"].max() == 1


@pytest.mark.parametrize(
    "numbers", [[202311, 202312, 202401], [202351, 202352, 202401], [20240230, 20240231, 20240301]]
)
def test_dates_written_as_numbers_are_not_steps(numbers):
    for window in (None, 1, 2):
        with pytest.raises(ValueError, match=r"read as dates.*format=.*every=1"):
            sse(numbered(t=numbers).fit, on="t", window=window)


@pytest.mark.parametrize("form", [pd.Series, lambda x: x.date, lambda x: x.tz_localize("CET")])
def test_a_count_of_days_is_refused_on_business_days(form):
    frame = numbered(t=form(pd.bdate_range("2024-01-03", periods=60).delete([7, 30])))
    with pytest.raises(ValueError, match=r"Saturdays or Sundays.*every='B'.*transform"):
        sse(frame.fit, on="t", window=20)
    assert sse(frame.fit, on="t", window=20, every="B")["n"].max() == 20
    for calendar_days in ({"window": 7, "every": "D"}, {"window": "7D"}):
        assert sse(frame.fit, on="t", **calendar_days)["n"].max() == 5


def test_a_shop_that_closes_on_sundays_is_refused_too_and_scattered_days_are_not():
    days = pd.date_range("2024-01-01", periods=30)
    with pytest.raises(ValueError, match=r"no rows on Sundays.*Give every='D'"):
        sse(numbered(t=days[days.day_of_week < 6]).fit, on="t", window=6)
    assert sse(numbered(t=days[[0, 1, 9, 10, 11, 29]]).fit, on="t", window=6)["n"].max() == 3


def test_empty_periods_change_no_interval(sales):
    sales.loc[0, "day"] = pd.Timestamp("2020-01-01")
    sales.loc[1, "day"] = pd.Timestamp("2026-01-01")
    result = sales.fit.rolling("y", "p", on="day", window=None, ci=0.9, metrics="r2")
    for last in ("2024-03-20", "2025-06-01", "2026-01-01"):
        got = result[result["day"] == last].drop(columns="day").reset_index(drop=True)
        assert_same(got, sales[sales["day"] <= last].fit.r2("y", "p", ci=0.9, cluster="day"))


@pytest.mark.parametrize(
    ("error", "message", "arguments"),
    [
        (ValueError, "not a whole number of periods.*count of periods", {"window": "36h"}),
        (ValueError, "not a whole number of periods", {"window": "90D", "every": "MS"}),
        (ValueError, "at least 1", {"window": 0}),
        (ValueError, "window must be a positive frequency", {"window": 2.5}),
        (ValueError, "window must be a positive frequency", {"window": "-2D"}),
        (ValueError, "every must be a positive frequency", {"every": "daily"}),
        (ValueError, "every must be a positive frequency", {"every": pd.DateOffset(days=1)}),
        (ValueError, "counts steps.*every='7D'", {"every": 7}),
        (TypeError, "on is left out.*Pass on=", {"on": None, "by": "day"}),
        (TypeError, "times or whole numbers", {"on": "w"}),
        (TypeError, "times for a frequency", {"on": "store", "window": "7D"}),
        (ValueError, "'median_ae' needs all rows.*rolling", {"metrics": "median_ae"}),
        (ValueError, "Use summary", {"totals": True, "metrics": "r2_within"}),
        (TypeError, "on: column 'region' must hold times.*to_datetime", {"on": "region"}),
        (TypeError, "no option 'cluster'", {"cluster": "day"}),
        (KeyError, "on: there is no column 'date'", {"on": "date"}),
    ],
)
def test_wrong_windows(sales, error, message, arguments):
    with pytest.raises(error, match=message):
        sales.fit.rolling("y", "p", **{"on": "day", "window": 7, **arguments})


def test_daily_periods_that_skip_weekends_raise_too():
    frame = pd.DataFrame({"y": 0, "p": 1}, pd.bdate_range("2024-01-01", periods=60).to_period("D"))
    with pytest.raises(ValueError, match=r"Saturdays or Sundays.*Give every='D'"):
        frame.fit.rolling("y", "p", window=21)
    assert frame.fit.rolling("y", "p", window=21, every="D")["n"].max() == 15
