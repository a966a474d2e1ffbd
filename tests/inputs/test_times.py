"""One rule says what a time is, whichever argument looks for one."""

import datetime as dt
import re

import numpy as np
import pandas as pd
import pytest

from pandas_fitstats import from_chunks
from pandas_fitstats.inputs.times import holds_times, read_times, time_columns, time_levels
from pandas_fitstats.metrics import mase
from tests.reference import assert_same

DAYS = pd.Series(pd.date_range("2023-12-10", periods=60))


def written(form):
    return lambda days: days.dt.strftime(form)


def in_arrow_dictionary(days):
    pa = pytest.importorskip("pyarrow")
    coded = pa.array(days.astype(str).tolist()).dictionary_encode()
    return pd.Series(pd.arrays.ArrowExtensionArray(coded), days.index)


TEXTS = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%Y%m%d",
    " %Y-%m-%d ",
    "%Y-%m-%dT%H:%M:%S.%f",
    "%Y%m%dT%H%M",
    "%Y-%m-%d %I:%M %p",
    "%Y-%m-%d %H:%M CET",
    "%d %b %Y",
    "%d-%b-%y",
    "%d%b%Y",
    "%B %d, %Y",
    "%A, %d %B %Y",
    "%Y-%b-%d",
]
FORMS = {form: written(form) for form in TEXTS} | {
    "integers": lambda days: days.dt.strftime("%Y%m%d").astype(int),
    "floats": lambda days: days.dt.strftime("%Y%m%d").astype(float),
    "categories": lambda days: days.dt.strftime("%d %b %Y").astype("category"),
    "Arrow dictionary": in_arrow_dictionary,
    "objects": lambda days: days.astype(object),
    "text and objects": lambda days: days.astype(object).where(days.dt.day > 9, days.astype(str)),
}
SOME_FORMS = ["%Y-%m-%d", "%d %b %Y", "integers", "categories", "Arrow dictionary"]


@pytest.fixture
def log():
    """Two rows a day, in no order, whose errors drift."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"day": DAYS.repeat(2).to_numpy(), "y": rng.normal(size=120), "id": 1})
    frame["p"] = frame["y"] + np.linspace(0, 3, 120) + rng.normal(0, 0.1, 120)
    return frame.sample(frac=1, random_state=0, ignore_index=True)


@pytest.mark.parametrize("form", FORMS)
def test_each_form_stands_for_the_same_days(form):
    values = FORMS[form](DAYS)
    assert holds_times(values, "on")
    assert read_times(values, "on").tolist() == DAYS.tolist()
    with_gaps = read_times(values.where(DAYS.dt.day == 5), "on")
    assert with_gaps.dropna().tolist() == DAYS[DAYS.dt.day == 5].tolist()


def mase_of(frame):
    past, future = frame[frame["early"]].drop_duplicates("day"), frame[~frame["early"]]
    return future.fit.summary("y", "p", metrics=mase(history=past, on="day"))


CALLS = {
    "cluster": lambda frame: frame.fit.rmse("y", "p", ci=0.9, cluster="day"),
    "over": lambda frame: frame.fit.rmse("y", "p", ci=0.9, over="day"),
    "index": lambda frame: frame.set_index("day").fit.rmse("y", "p", ci=0.9),
    "rolling": lambda frame: frame.fit.rolling("y", "p", on="day", window=7),
    "rolling on the index": lambda frame: frame.set_index("day").fit.rolling("y", "p", window=7),
    "rolling without on": lambda frame: frame.fit.rolling("y", "p", window=7),
    "Grouper": lambda frame: frame.fit.r2("y", "p", by=pd.Grouper(key="day", freq="W")),
    "chunks": lambda frame: from_chunks([frame[:50], frame[50:]]).rolling(
        "y", "p", on="day", window=2, every="W"
    ),
    "change": lambda frame: frame.fit.change(
        "y", "p", on="day", before="2023", after=slice("2024-01-20", None), ci=0.9
    ),
    "transform": lambda frame: frame.fit.transform("y", "p", on="day", window=5).to_frame(),
    "history": mase_of,
}


@pytest.mark.parametrize("call", CALLS)
def test_every_argument_reads_the_same_times(log, call):
    log["early"] = log["day"] < "2024-01-20"
    want = CALLS[call](log)
    for form in SOME_FORMS:
        assert_same(CALLS[call](log.assign(day=FORMS[form](log["day"]))), want)


@pytest.mark.parametrize("call", [call for call in CALLS if call != "rolling without on"])
def test_every_argument_refuses_to_guess(log, call):
    log["early"] = log["day"] < "2024-01-20"
    with pytest.raises(TypeError, match=r"pd\.to_datetime\(\.\.\., format='%d/%m/%Y'\)"):
        CALLS[call](log.assign(day=log["day"].dt.strftime("%d/%m/%Y")))


def test_dates_that_would_need_a_guess_serve_where_no_time_is_looked_for(log):
    texts = log.assign(day=log["day"].dt.strftime("%d/%m/%Y"))
    assert len(texts.fit.rmse("y", "p", by="day")) == 60
    assert_same(texts.set_index("day").fit.rmse("y", "p"), log.fit.rmse("y", "p"))
    independent = {"ci": 0.9, "cluster": "day", "serial": False}
    assert_same(texts.fit.rmse("y", "p", **independent), log.fit.rmse("y", "p", **independent))


@pytest.mark.parametrize(
    "form", ["%d/%m/%Y", "%m/%d/%y %I:%M %p", "%d.%m.%Y %H:%M:%S", "%b-%y", "%B %y", "%b %d, %y"]
)
def test_the_advice_names_the_format_that_wrote_the_dates(form):
    texts = pd.Series(pd.date_range("2023-12-10 13:05", periods=60, freq="11D")).dt.strftime(form)
    with pytest.raises(TypeError) as error:
        read_times(texts, "on")
    assert re.search("format='(.*?)'", str(error.value))[1] == form


def test_the_advice_names_both_formats_where_both_fit():
    with pytest.raises(TypeError, match=r"format='%d/%m/%Y' or format='%m/%d/%Y'"):
        read_times(pd.Series(["03/04/2024", "04/04/2024"]), "on")


@pytest.mark.parametrize(
    ("label", "start"),
    [
        ("2024-03", "2024-03-01"),
        ("03/2024", "2024-03-01"),
        ("Mar 2024", "2024-03-01"),
        ("2024Q3", "2024-07-01"),
        ("2024-Q3", "2024-07-01"),
        ("Q3 2024", "2024-07-01"),
        ("2025-W01", "2024-12-30"),
        ("2024W05", "2024-01-29"),
        ("2023-W53", "2024-01-01"),
        ("2024-01-29/2024-02-04", "2024-01-29"),
    ],
)
def test_a_label_of_a_period_stands_for_its_first_day(label, start):
    assert read_times(pd.Series([label]), "on").tolist() == [pd.Timestamp(start)]


@pytest.mark.parametrize(
    "ids",
    [
        list(range(20240101, 20240140)),
        [str(number) for number in range(20240101, 20240140)],
        [f"2024-{number:02}" for number in range(1, 15)],
        ["4711-01", "4711-02"],
        ["40-47-84", "20-00-00"],
        ["1.2.10", "1.2.11"],
        ["2019", "2020"],
        [202312, 202401],
        ["Jan", "Feb"],
        ["Marketing 2024", "Marketing 2025"],
        ["today", "now"],
        [(1, 2), (3, 4)],
        [None, None],
    ],
)
def test_ids_stay_ids(ids):
    assert not holds_times(pd.Series(ids), "cluster")


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%Y%m%d", "%Y-%m"])
@pytest.mark.parametrize("stray", ["Total", ""])
def test_a_word_among_dates_is_named(log, form, stray):
    log["day"] = log["day"].dt.strftime(form).mask(log.index == 7, stray)
    with pytest.raises(TypeError, match=f"{stray!r}.*na_values.*serial=False"):
        log.fit.rmse("y", "p", ci=0.9, cluster="day")


@pytest.mark.parametrize("stray", ["2024-02-30", "19/03/2024"])
def test_a_wrong_date_among_dates_is_named(log, stray):
    log["day"] = log["day"].astype(str).mask(log.index == 7, stray)
    with pytest.raises(TypeError, match=repr(stray)):
        log.fit.change("y", "p", on="day", before="2023", after="2024")


def test_a_category_that_no_row_has_does_not_matter():
    values = pd.Series(["2024-01-31", "Total"], dtype="category")[:1]
    assert read_times(values, "on").tolist() == [pd.Timestamp("2024-01-31")]
    assert time_levels(pd.MultiIndex.from_product([[1], ["2024-01", "2024-02", "All"]])[:2]) == [1]


@pytest.mark.parametrize("held", [str, dt.datetime.fromisoformat])
def test_several_offsets_are_read_in_utc_but_selected_by_their_own_clocks(held):
    times = ["2024-03-31 00:00+01:00", "2024-04-01 00:00+02:00"]
    frame = pd.DataFrame({"t": pd.Series(map(held, times), dtype=object), "y": 0, "p": [1, 2]})
    assert read_times(frame["t"], "on").tolist() == pd.to_datetime(times, utc=True).tolist()
    result = frame.fit.change("y", "p", on="t", before="2024-03", after="2024-04", metric="mae")
    assert result.loc[0, ["before", "after"]].tolist() == [1, 2]


def test_times_with_and_without_a_zone_are_refused():
    with pytest.raises(TypeError, match="with a time zone and times without"):
        read_times(pd.Series(["2024-03-31 00:00+01:00", "2024-04-01 00:00"]), "on")


@pytest.mark.parametrize("form", ["%d %b %Y", "%b %Y", "%G-W%V", "%Y%m%d", "%Y-%m-%d %H:%M CET"])
@pytest.mark.parametrize("dtype", [object, "category"])
def test_a_slice_may_end_at_a_value_of_the_column(log, form, dtype):
    log["day"] = log["day"].dt.strftime(form).astype(dtype)
    last, first = (dt.datetime(*day).strftime(form) for day in [(2023, 12, 31), (2024, 1, 1)])
    result = log.fit.change("y", "p", on="day", before=slice(None, last), after=slice(first, None))
    assert result.loc[0, ["n_before", "n_after"]].tolist() == [2 * 22, 2 * 38]


def test_ordered_categories_of_times_are_sliced_by_any_time(log):
    months = pd.CategoricalDtype(["Dec 2023", "Jan 2024", "Feb 2024"], ordered=True)
    log["day"] = log["day"].dt.strftime("%b %Y").astype(months)
    result = log.fit.change("y", "p", on="day", before="2023", after=slice("2024-01", None))
    assert result.loc[0, ["n_before", "n_after"]].tolist() == [2 * 22, 2 * 38]


@pytest.mark.parametrize("bound", ["01/02/2024", "Jan-24"])
def test_a_selection_is_not_guessed_either(log, bound):
    with pytest.raises(TypeError, match="format="):
        log.fit.change("y", "p", on="day", before="2023", after=bound)


def test_a_slice_of_dates_over_text_that_holds_none_is_refused(log):
    log["day"] = log["day"].dt.strftime("%d janv. %Y")
    with pytest.raises(TypeError, match="does not sort as dates do"):
        log.fit.change("y", "p", on="day", before=slice(None, "2023-12-31"), after="2024")


def test_numbers_that_are_dates_still_count_as_steps_where_the_call_says_so():
    frame = pd.DataFrame({"t": [20240130, 20240131, 20240201], "y": 0, "p": 1})
    assert len(frame.fit.rolling("y", "p", on="t", window=2, metrics="mae")) == 3
    assert len(frame.fit.rolling("y", "p", on="t", window=2, every=1, metrics="mae")) == 72


def test_numbers_are_dates_only_if_those_of_all_chunks_are():
    frame = pd.DataFrame({"t": range(20240125, 20240140), "y": 0, "p": 1})
    fits = from_chunks([frame[:5], frame[5:]]), frame.fit
    assert_same(*(fit.rolling("y", "p", on="t", window=2) for fit in fits))


def test_the_times_of_a_frame_are_found(log):
    others = {"lag": log["day"] - DAYS[0], "guess": log["day"].dt.strftime("%d/%m/%Y")}
    log = log.assign(month=log["day"].dt.strftime("%Y-%m"), name="a", **others)
    assert time_columns(log) == ["day", "month"]
    assert time_levels(log.set_index(["month", "name", "day"]).index) == [2, 0]
    with pytest.raises(TypeError, match=r"'day' and 'month' hold times. Pass on="):
        log.fit.rolling("y", "p", window=2)
    assert "day" in log.fit.rolling("y", "p", window=2, by="month")
