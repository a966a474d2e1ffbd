"""Time keys fall into the bins of pd.Grouper, in memory and chunk by chunk."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pandas_fitstats import from_chunks
from tests.frames import assert_like_groupby, needs_arrow, numbered, sse
from tests.reference import assert_same
from tests.strategies import cuts, seeds, split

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


@pytest.mark.slow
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


@given(seeds, st.sampled_from(["7h", "2D", "1500ms"]), st.sampled_from(["left", "right"]), cuts)
def test_durations_fall_into_the_bins_of_pandas(rng, freq, closed, cuts):
    lengths = pd.to_timedelta(rng.integers(-9, 30, 12) * (1 if "ms" in freq else 3600), "s")
    frame, options = numbered(t=lengths), {"key": "t", "freq": freq, "closed": closed}
    sizes = frame.astype({"t": "m8[ns]"}).groupby(pd.Grouper(**options)).size()
    sizes = sizes.loc[: sizes.ne(0)[::-1].idxmax()]
    result = sse(frame.fit, by=pd.Grouper(**options))
    assert list(zip(result["t"], result["n"], strict=True)) == list(sizes.items())
    assert_same(sse(from_chunks(split(frame, cuts)), by=pd.Grouper(**options)), result)


@pytest.mark.filterwarnings("ignore:.*(origin|offset).*does not take effect")
@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
@pytest.mark.parametrize(
    "options",
    [
        {"freq": "3D", "origin": "epoch"},
        {"freq": "3D", "offset": "5h"},
        {"freq": "3D", "origin": "end"},
        {"freq": pd.offsets.Week()},
    ],
)
def test_bins_that_depend_on_an_origin(sales, zone, options):
    frame = sales.assign(
        day=(sales["day"] + pd.to_timedelta(sales["store"], "h")).dt.tz_localize(zone)
    )
    sizes = frame.groupby(pd.Grouper(key="day", **options)).size()
    fits = [frame.fit]
    if options.get("origin") != "end":
        fits.append(from_chunks(split(frame.sort_values("day"), [0.3, 0.55])))
    for fit in fits:
        result = fit.rmse("y", "p", by=pd.Grouper(key="day", **options))
        assert list(zip(result["day"], result["n"], strict=True)) == list(sizes[sizes > 0].items())


def test_dates_and_categories_of_times(sales):
    by = pd.Grouper(key="day", freq="W")
    want = sales.fit.r2("y", "p", by=by)
    assert_same(sales.astype({"day": "category"}).fit.r2("y", "p", by=by), want)
    dates = sales.assign(day=sales["day"].dt.date)
    for fit in (dates.fit, from_chunks(split(dates, [0.5]))):
        assert_same(fit.r2("y", "p", by=by), want.assign(day=want["day"].dt.date))


def test_months_stay_apart_where_the_default_integer_has_32_bits(monkeypatch):
    frame = numbered(t=pd.date_range("2024-01-01", "2024-04-30", unit="ns"))
    arange = np.arange

    def narrow_arange(*limits, dtype=None):
        values = arange(*limits, dtype=dtype)
        return values.astype(np.int32) if dtype is None and values.dtype.kind == "i" else values

    monkeypatch.setattr(np, "arange", narrow_arange)
    assert sse(frame.fit, by=pd.Grouper(key="t", freq="MS"))["n"].tolist() == [31, 29, 31, 30]


def test_chunks_refuse_hours_that_start_at_odd_minutes():
    t = pd.to_datetime(["1960-01-01 10:00"]).tz_localize("Africa/Monrovia")
    with pytest.raises(ValueError, match="Use origin="):
        from_chunks([pd.DataFrame({"t": t, "y": 1})]).r2("y", "y", by=pd.Grouper(key="t", freq="h"))
