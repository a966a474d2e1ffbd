"""MASE and RMSSE, with a scale that is a number, a column or the naive error in a history."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest

from pandas_fitstats import from_chunks
from pandas_fitstats.metrics import mase, rmsse
from tests.frames import needs_arrow
from tests.reference import assert_same
from tests.strategies import split

KEYS = {"id": "item", "on": "day"}


@pytest.fixture
def history():
    """Three series of different size, which grow, in no order. The last starts late."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"item": np.repeat(["a", "b", "c"], 40), "step": np.tile(range(40), 3)})
    frame["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(frame["step"], "D")
    frame["y"] = rng.lognormal(frame["step"] / 10, 1) * np.repeat([1e12, 1, 1e-3], 40)
    return frame.query("item != 'c' or step > 8").sample(frac=1, random_state=0)


@pytest.fixture
def backtest(history):
    parts = [
        history[history["step"].between(step + 1, step + 10)].assign(
            cutoff=pd.Timestamp("2024-01-01") + pd.Timedelta(days=step)
        )
        for step in (20, 25, 29)
    ]
    frame = pd.concat(parts, ignore_index=True)
    return frame.assign(p=frame["y"] * 1.3, q=frame["y"] * 0.5)


def by_hand(backtest, history, season, is_past):
    """Give each row the naive forecast's MAE and RMSE, one row at a time."""

    def scales(row):
        past = history[(history["item"] == row.item) & is_past(row)].sort_values("day")
        errors = past["y"].diff(season).abs()
        return errors.mean(), np.sqrt((errors**2).mean())

    with_scales = backtest.copy()
    with_scales[["mae", "rmse"]] = list(map(scales, backtest.itertuples()))
    return with_scales.fit.summary("y", "p", by="item", metrics=[mase("mae"), rmsse("rmse")])


def from_history(fit, history, predicted="p", **options):
    metrics = [maker(history=history, **KEYS | options) for maker in (mase, rmsse)]
    return fit.summary("y", predicted, by="item", metrics=metrics)


@pytest.mark.parametrize("season", [1, 7])
def test_each_cutoff_has_the_scale_of_its_own_past(engine, backtest, history, season):
    history.iloc[::9, -1] = np.nan
    want = by_hand(backtest, history, season, lambda row: history["day"] <= row.cutoff)
    for fit in (backtest.fit, from_chunks(split(backtest, [0.1, 0.1, 0.6]))):
        result = from_history(fit, history, season=season, cutoff="cutoff")
        pd.testing.assert_frame_equal(result, want, rtol=1e-12)


def test_without_a_cutoff_the_history_ends_before_the_first_scored_time(backtest, history):
    backtest = backtest.query("item != 'b' or step > 23")
    first = backtest.groupby("item")["day"].min()
    want = by_hand(backtest, history, 1, lambda row: history["day"] < first[row.item])
    assert_same(from_history(backtest.fit, history), want)
    with pytest.raises(ValueError, match="history= needs cutoff= here"):
        from_history(from_chunks([backtest]), history)


def test_rows_that_have_no_prediction_are_not_scored_times(history):
    frame = history.assign(p=history["y"].where(history["step"] > 30) * 2)
    want = from_history(frame.dropna().fit, history.query("step <= 30"))
    assert_same(from_history(frame.fit, frame)["value"].to_frame(), want[["value"]])


@pytest.mark.parametrize("cutoff", [None, "cutoff"])
@pytest.mark.parametrize("future", [1e300, np.inf])
def test_the_future_leaves_no_trace(backtest, history, cutoff, future):
    backtest = backtest[backtest["cutoff"] == "2024-01-21"]
    changed = history.assign(y=history["y"].mask(history["step"] > 20, future))
    results = [from_history(backtest.fit, rows, cutoff=cutoff) for rows in (history, changed)]
    assert results[0]["value"].notna().all()
    assert_same(*results)


@pytest.mark.parametrize("size", [1e-200, 1e200])
def test_the_scale_is_exact_at_any_magnitude(backtest, history, size):
    resized = backtest.assign(y=backtest["y"] * size, p=backtest["p"] * size)
    result = from_history(resized.fit, history.assign(y=history["y"] * size))
    assert_same(result, from_history(backtest.fit, history))


def test_cutoffs_in_a_gap_share_a_scale_and_an_overflow_spares_the_earlier_ones():
    history = pd.DataFrame({"day": [1, 2, 3, 7, 8, 9, 10], "y": [0, 1, 4, 9, 1e308, -1e308, 0]})
    history = pd.concat(
        [history.assign(item="a"), history.assign(item="b", y=[np.nan, 2] * 3 + [3])]
    )
    frame = pd.DataFrame({"item": [*"aaaaaaabb"], "cutoff": [0, 1, 3, 5, 7, 9, 10, 9, 10]})
    metric = mase(history=history, cutoff="cutoff", **KEYS)
    result = frame.assign(y=0, p=6).fit.summary("y", "p", by=["item", "cutoff"], metrics=metric)
    zero, infinite = "zero_scale", "infinite_value"
    outcomes = result["value"].astype(object).where(result["reason"].isna(), result["reason"])
    assert outcomes.tolist() == [zero, zero, 3, 3, 2, infinite, infinite, zero, 6]


def test_an_actual_in_other_units_does_not_get_the_scale_of_its_column(backtest, history):
    metric = mase(history=history, **KEYS)
    want = backtest.fit.score("y", "p", metric=metric)
    assert backtest.fit.score(backtest["y"].astype("Float64"), "p", metric=metric) == want
    with pytest.raises(ValueError, match="values differ from the column 'y'"):
        backtest.fit.score(np.log(backtest["y"]), np.log(backtest["p"]), metric=metric)
    long = backtest.assign(model="p").fit.long("model", ["item", "cutoff", "day"])
    assert long.score(backtest["y"], "p", metric=metric).item() == pytest.approx(want)
    with pytest.raises(ValueError, match="values differ from the column 'y'"):
        long.score(np.log(backtest["y"]), np.log(backtest["p"]), metric=metric)


def test_utilsforecast(backtest, history):
    losses = pytest.importorskip("utilsforecast.losses")
    names = {"item": "unique_id", "day": "ds"}
    test = backtest[backtest["cutoff"] == "2024-01-21"].drop(columns="cutoff")
    train = history.query("step <= 20").sort_values(["item", "day"]).rename(columns=names)
    result = from_history(test.fit, history, season=7)
    for ours, loss in [(result[::2], losses.mase), (result[1::2], losses.rmsse)]:
        theirs = loss(test.rename(columns=names), ["p"], 7, train).sort_values("unique_id")
        np.testing.assert_allclose(ours["value"], theirs["p"], rtol=1e-12)


def test_too_little_history_is_a_zero_scale_and_a_row_with_no_id_or_cutoff_is_dropped():
    history = pd.DataFrame({"item": list("aabccdd"), "day": [1, 2, 1, 1, 2, 1, 2]})
    history["y"] = [1, 3, 5, 4, 4, 1, np.inf]
    frame = pd.DataFrame({"item": [*"aabcde", None], "cutoff": [2, None, *[2] * 5], "y": 0, "p": 1})
    result = from_history(frame.fit, history, cutoff="cutoff")[::2]
    reasons = ["zero_scale", "zero_scale", "infinite_value", "zero_scale", "no_rows"]
    assert result["reason"].tolist()[1:] == reasons
    assert result.loc[0, ["value", "n", "n_dropped"]].tolist() == [0.5, 1, 1]
    assert set(from_history(frame[:1].fit, history[:0], cutoff="cutoff")["reason"]) == {
        "zero_scale"
    }
    assert from_history(frame[:0].fit, history, cutoff="cutoff").empty


FORMS = {
    "text": lambda times: times.dt.strftime("%Y-%m-%d"),
    "dates": lambda times: times.dt.date,
    "seconds": lambda times: times.astype("datetime64[s]"),
    "categories": lambda times: times.astype(pd.CategoricalDtype(times.unique()[::-1])),
    "arrow": lambda times: times.astype("timestamp[ns][pyarrow]").astype("date32[pyarrow]"),
}


@pytest.mark.parametrize("form", [*list(FORMS)[:-1], pytest.param("arrow", marks=needs_arrow)])
def test_the_two_frames_may_hold_times_and_ids_in_different_forms(backtest, history, form):
    want = from_history(backtest.fit, history, cutoff="cutoff")
    loaded = history.assign(
        day=FORMS[form](history["day"]), item=history["item"].astype("category")
    )
    assert_same(from_history(backtest.fit, loaded, cutoff="cutoff"), want)
    frame = backtest.assign(cutoff=FORMS[form](backtest["cutoff"]))
    assert_same(from_history(frame.fit, history.set_index(["item", "day"]), cutoff="cutoff"), want)


def test_times_may_be_periods_steps_or_in_other_zones(backtest, history):
    want = from_history(backtest.fit, history)

    def with_days(form, in_history):
        frame, past = (rows.assign(day=form(rows)) for rows in (backtest, history))
        return from_history(frame.fit, past.assign(day=in_history(past["day"])))

    assert_same(with_days(lambda rows: rows["day"].dt.to_period("D"), pd.Series), want)
    assert_same(with_days(lambda rows: rows["step"], lambda steps: steps.astype("Float64")), want)
    in_utc = partial(with_days, lambda rows: rows["day"].dt.tz_localize("UTC"))
    assert_same(in_utc(lambda times: times.dt.tz_convert("Etc/GMT+5")), want)


def test_a_series_may_have_several_keys_or_none(backtest, history):
    want = from_history(backtest.fit, history)

    def keyed(rows):
        return rows.assign(first=rows["item"] == "a", last=1 * (rows["item"] == "c"))

    assert_same(from_history(keyed(backtest).fit, keyed(history), id=["first", "last"]), want)
    alone = [rows[rows["item"] == "a"] for rows in (backtest, history)]
    assert_same(from_history(alone[0].fit, alone[1], id=None), want[:2])


def test_long_frames_baselines_and_other_processes(backtest, history):
    metric = mase(history=history, cutoff="cutoff", **KEYS)
    want = backtest.fit.compare("y", "p", baseline="q", metric=metric, cluster="step")
    history["y"] *= 2  # the metric has kept the history as it was
    ids = ["item", "cutoff", "day"]
    long = backtest.melt([*ids, "y", "step"], ["p", "q"], "model", "forecast").fit.long(
        "model", ids
    )
    copy = pickle.loads(pickle.dumps(metric))
    assert_same(long.compare("y", "forecast", baseline="q", metric=copy, cluster="step"), want)


def test_dask(backtest, history):
    dd = pytest.importorskip("dask.dataframe")
    pytest.importorskip("pandas_fitstats.dask")
    metrics = [mase(history=history, cutoff="cutoff", **KEYS), rmsse(2)]
    lazy = dd.from_pandas(backtest, npartitions=3).fit.summary("y", "p", metrics=metrics)
    assert_same(lazy.compute(), backtest.fit.summary("y", "p", metrics=metrics))


def test_a_number_is_the_scale_unless_it_labels_a_column(engine):
    frame = pd.DataFrame({"y": [10, 10], "p": [9, 17], 4: 8})
    metrics = [mase(2), rmsse(2.5), mase(4, name="column")]
    result = frame.fit.summary("y", "p", metrics=metrics)
    assert result["value"].tolist() == pytest.approx([2, 2, 0.5])


@pytest.mark.parametrize(
    ("error", "message", "make"),
    [
        (TypeError, "either scale", lambda x: mase()),
        (TypeError, "either scale", lambda x: mase("p", history=x, **KEYS)),
        (TypeError, "as history=", lambda x: mase(x)),
        (ValueError, "only shape a scale from history", lambda x: mase("p", season=7)),
        (ValueError, "a number above 0, not 0", lambda x: rmsse(0)),
        (TypeError, "history must be a pandas DataFrame", lambda x: mase(history=x["y"], on="day")),
        (TypeError, "needs on=", lambda x: mase(history=x, id="item")),
        (ValueError, "season must be a whole", lambda x: mase(history=x, season=0, **KEYS)),
        (ValueError, "repeat a series and time.*id=", lambda x: mase(history=x, on="day")),
        (KeyError, "history: id: there is no column 'sku'",
         lambda x: mase(history=x, id="sku", on="day")),
        (KeyError, "history: actual: there is no column 'y'",
         lambda x: mase(history=x[["item", "day"]], **KEYS)),
        (KeyError, "cutoff: there is no column 'cut'",
         lambda x: mase(history=x, cutoff="cut", **KEYS)),
        (TypeError, "cutoff: .* cannot be compared",
         lambda x: mase(history=x, cutoff="step", **KEYS)),
        (TypeError, "on: .* cannot be compared",
         lambda x: mase(history=x.assign(day=x["day"].dt.tz_localize("UTC")), **KEYS)),
        (TypeError, "must hold times.*pd.to_datetime",
         lambda x: mase(history=x.assign(day=x["day"].dt.strftime("%d/%m/%Y")), **KEYS)),
        (TypeError, "id: column 'item' holds .* one dtype",
         lambda x: mase(history=x.assign(item=x["item"].map(ord)), **KEYS)),
    ],
)  # fmt: skip
def test_a_wrong_scale_says_so(backtest, history, error, message, make):
    with pytest.raises(error, match=message):
        backtest.fit.summary("y", "p", metrics=make(history))
