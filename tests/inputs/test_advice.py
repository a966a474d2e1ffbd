"""Each remedy is followed, and then the call gives the result of clean data."""

import datetime as dt
import re
from io import StringIO

import numpy as np
import pandas as pd
import pytest

from pandas_fitstats import from_chunks
from tests.frames import follow, numbered, sse
from tests.reference import assert_same

CLEAN = "k,y,p\na,1.5,2\nb,3,5\na,4,4\n"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        *[(CLEAN.replace(",", sep), "separator") for sep in (";", "\t", "|", "  ")],
        ("Report,,\n" + CLEAN, "title"),
        ("Report\n" + CLEAN, "title"),
        ("Report,,\nof May,,\n\n,,\n" + CLEAN, "title"),
        ("Report,May\n" + CLEAN, "title"),
        ("Report\n" + CLEAN.replace(",", ";"), "title"),
        ("sep=;\n" + CLEAN.replace(",", ";"), "title"),
    ],
)
def test_a_file_that_was_read_wrongly(text, cause):
    with pytest.raises(KeyError, match=cause) as error:
        pd.read_csv(StringIO(text)).fit.rmse("y", "p")
    options = eval("dict({})".format(error.value.args[0].split("Read it with ")[1][:-1]))
    result = pd.read_csv(StringIO(text), **options).fit.rmse("y", "p")
    assert_same(result, pd.read_csv(StringIO(CLEAN)).fit.rmse("y", "p"))


def test_a_header_that_is_missing_or_was_skipped():
    with pytest.raises(KeyError, match="header=0"):
        pd.read_csv(StringIO(CLEAN), header=None).fit.rmse("y", "p")
    with pytest.raises(KeyError, match="header=None"):
        pd.read_csv(StringIO(CLEAN), skiprows=1).fit.rmse("y", "p")


@pytest.mark.parametrize("columns", [["model", "value"], ["model", "value", "day"]])
def test_a_label_that_is_only_a_value_is_not_taken_for_a_header(columns):
    frame = pd.DataFrame([["arima", 1.0, 3], ["naive", 2.0, 3]]).iloc[:, : len(columns)]
    with pytest.raises(KeyError, match="Choose from"):
        frame.set_axis(columns, axis=1).fit.rmse("value", "arima")


@pytest.mark.parametrize("dtype", [object, "string", "category"])
@pytest.mark.parametrize(
    ("texts", "numbers"),
    [
        (["1", "2.5", None], [1, 2.5, None]),
        (["4.5%", "7 %", "0"], [4.5, 7, 0]),
        (["$1,200.50", "$3", "($7.25)"], [1200.5, 3, -7.25]),
        (["1.200,50 €", "3,25 €", "1.000"], [1200.5, 3.25, 1000]),
        (["2,5", "-0,125", None], [2.5, -0.125, None]),
        (["1,200", "12,345,678", "5"], [1200, 12345678, 5]),
        (["1 200", "−3", "1'000"], [1200, -3, 1000]),
        (["4.5 kg", "-3 kg", "1,200 kg"], [4.5, -3, 1200]),
        (["USD 3", "USD 2,50", None], [3, 2.5, None]),
        (["1.5", "-", "#DIV/0!"], [1.5, None, None]),
        (["1.5%", "n.a.", "2%"], [1.5, None, 2]),
        (["5 m3", "n/a", "7 m3"], [5, None, 7]),
        (["R$ 4,50", "R$ 3,20", None], [4.5, 3.2, None]),
        (["1.200", "1.300.000", "5"], [1200, 1300000, 5]),
        (["1", "p", "2"], [1, None, 2]),
    ],
)
def test_numbers_written_as_text(texts, numbers, dtype):
    frame = pd.DataFrame({"y": 0, "p": pd.Series(texts, dtype=dtype)})
    with pytest.raises(TypeError, match="must hold real numbers") as error:
        frame.fit.rmse("y", "p")
    frame["p"] = follow(error.value, "pd.to_numeric", df=frame)
    assert_same(frame.fit.explain("y", "p"), frame.assign(p=numbers).fit.explain("y", "p"))


@pytest.mark.parametrize(
    ("values", "first_day"),
    [
        (["2024-03-30 12:00+01:00", "2024-03-31 12:00+02:00"], "2024-03-30"),
        (["2024-03-30T12:00:00Z", "2024-03-31T12:00:00.5-0200"], "2024-03-30"),
        (
            [dt.datetime.fromisoformat(f"2024-03-3{i} 12:00+0{i + 1}:00") for i in (0, 1)],
            "2024-03-30",
        ),
        (["2024-03-30", "2024-03-31 12:00"], "2024-03-30"),
        (["12/03/2024", "13/03/2024"], "2024-03-12"),
        (["03/12/2024", "03/13/2024"], "2024-03-12"),
        (["2024-03-30", "unknown"], "2024-03-30"),
        (["202312", "202401"], "2023-12-01"),
        (["2024-W02", "2024-W03"], "2024-01-08"),
        (["2024Q2", "2024Q3"], "2024-04-01"),
        (["Feb-24", "Mar-24"], "2024-02-01"),
        (["Feb 2024", "Mar 2024"], "2024-02-01"),
        ([2023, 2024], "2023-01-01"),
        ([202312, 202401], "2023-12-01"),
        ([20240330.0, np.nan], "2024-03-30"),
        ([45_381, 45_382], "2024-03-30"),
        ([1_711_800_000, 1_711_886_400], "2024-03-30"),
        ([1_711_800_000_000, 1_711_886_400_000], "2024-03-30"),
    ],
)
def test_times_written_as_text_or_numbers(values, first_day):
    frame, by = numbered(t=values), pd.Grouper(key="t", freq="D")
    with pytest.raises(TypeError, match="must hold times") as error:
        sse(frame.fit, by=by)
    frame["t"] = follow(error.value, "pd.", df=frame)
    result = sse(frame.fit, by=by).query("n > 0")
    assert (str(result["t"].iloc[0].date()), result["n"].tolist()) == (first_day, [1, 1])


def test_no_remedy_would_leave_every_value_missing():
    with pytest.raises(TypeError, match="give each text a number"):
        pd.DataFrame({"y": ["yes", "no"], "p": 1}).fit.rmse("y", "p")
    with pytest.raises(TypeError, match="errors='coerce'"):
        pd.DataFrame({"y": [1.5, "a", "b", "c"], "p": 1}).fit.rmse("y", "p")
    with pytest.raises(TypeError, match="to_timedelta"):
        sse(numbered(t=["1 days", "2 days"]).fit, by=pd.Grouper(key="t", freq="D"))


def test_chunks_whose_times_have_different_offsets():
    chunks = [numbered(t=pd.to_datetime([f"2024-03-3{i} 12:00+0{i + 1}:00"])) for i in (0, 1)]
    with pytest.raises(TypeError, match="one type in every chunk") as error:
        sse(from_chunks(chunks), by="t")
    chunks = [x.assign(t=follow(error.value, "pd.to_datetime", chunk=x)) for x in chunks]
    assert sse(from_chunks(chunks), by="t")["t"].dt.hour.tolist() == [11, 10]


def test_a_name_that_is_both_a_column_and_a_level(sales):
    frame, options = sales.set_index("day", drop=False), {"on": "day", "window": 3}
    with pytest.raises(ValueError, match="both a column and an index level") as error:
        frame.fit.rolling("y", "p", **options)
    frame = follow(error.value, "df.reset_index", df=frame)
    assert_same(frame.fit.rolling("y", "p", **options), sales.fit.rolling("y", "p", **options))


@pytest.mark.parametrize("wrong", ["nsee", "msle", "rmspe", "r"])
def test_no_other_statistic_is_suggested(sales, wrong):
    with pytest.raises(ValueError, match=r"no metric.*Choose from .*rmse"):
        sales.fit.summary("y", "p", metrics=wrong)


@pytest.mark.parametrize(
    ("gaps", "blamed"),
    [
        ({"q": slice(None)}, "'q'"),
        ({"q": slice(0, 299), "p": slice(300, None), "w": slice(300, None)}, "'q'"),
        ({"q": slice(0, 299), "p": slice(300, None)}, "'p', 'q'"),
    ],
)
def test_a_model_whose_gaps_leave_no_common_row_is_named(sales, gaps, blamed):
    for name, rows in gaps.items():
        sales.loc[rows, name] = np.nan
    for fit in (sales.fit, from_chunks([sales[:100], sales[100:400], sales[400:]])):
        with pytest.raises(ValueError, match=re.escape(f"in {blamed} leave") + '.*="pairwise"'):
            fit.rmse("y", ["p", "q", "w"], by="store")
        result = fit.rmse("y", ["p", "q", "w"], missing="pairwise")
        assert result["n"].tolist() == sales[["p", "q", "w"]].count().tolist()


def test_gaps_that_are_no_one_models_fault_stay_a_reason(sales):
    for frame in (sales.assign(y=np.nan), sales.assign(p=np.nan, q=np.nan), sales[:0]):
        assert frame.fit.rmse("y", ["p", "q"])["reason"].tolist() == ["no_rows"] * 2
    chunks = from_chunks([sales.assign(q=np.nan), sales])
    assert chunks.rmse("y", ["p", "q"])["n"].tolist() == [600, 600]


@pytest.mark.parametrize(
    ("values", "text"),
    [(pd.to_timedelta(["1h"]), "1h"), ([b"a"], "a"), ([pd.Period("2024-01")], "2024-01")],
)
def test_a_key_that_is_text_in_only_some_chunks(values, text):
    chunks = [numbered(k=values), numbered(k=[text])]
    with pytest.raises(TypeError, match="and text in chunk 2") as error:
        sse(from_chunks(chunks), by="k")
    remedy = str(error.value).split("for example with ")[1][:-1]
    chunks = [x.assign(k=eval(remedy, {"pd": pd, "chunk": x})) for x in chunks]
    assert sse(from_chunks(chunks), by="k")["n"].tolist() == [2]
