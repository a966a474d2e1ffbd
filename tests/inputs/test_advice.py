"""An error shows the value and names the cause, and its remedy gives the result of clean data."""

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
    with pytest.raises(KeyError, match=r"value of the column 'model'.*pivot"):
        frame.set_axis(columns, axis=1).fit.rmse("value", "arima")


@pytest.mark.parametrize("months", [2, 5000])
@pytest.mark.parametrize("amounts", [[90.0, 100.0], [np.nan, 100.0], ["90", "100"]], ids=str)
def test_scenarios_that_are_stacked_need_a_pivot(months, amounts):
    frame = pd.DataFrame({"scenario": ["Actual", "Budget"] * months, "amount": amounts * months})
    for wanted in ("Actual", "Budget"):
        with pytest.raises(KeyError, match=r"pivot\(.*columns='scenario'") as error:
            frame.fit.score(wanted, "amount")
        assert "header" not in str(error.value)


def test_a_model_without_quantiles_is_named_with_the_way_out(sales):
    frame = sales.assign(p_lo=sales["p"] - 5, p_hi=sales["p"] + 5)
    band = {0.1: "{model}_lo", 0.9: "{model}_hi"}
    with pytest.raises(KeyError, match="If 'q' has no quantiles") as error:
        frame.fit.summary("y", ["p", "q"], quantiles=band)
    assert "p_lo" not in str(error.value)
    with pytest.raises(KeyError, match="Did you mean 'p_lo'"):
        frame.fit.summary("y", ["p", "q"], quantiles={0.1: "{model}-lo"})
    flat = frame.assign(q_lo=frame["q"], q_hi=frame["q"])
    wis = flat.fit.score("y", ["p", "q"], quantiles=band, metric="wis")
    assert wis["q"] == pytest.approx((frame["y"] - frame["q"]).abs().mean())


@pytest.mark.parametrize("dtype", [object, "string", "category"])
@pytest.mark.parametrize(
    ("texts", "shown", "remedy"),
    [
        (["1", "2.5", None], "1", "pd.to_numeric"),
        (["0", "4.5%"], "4.5%", "converters="),
        (["3", "($7.25)"], "($7.25)", "converters="),
        (["2,5", "-0,125"], "2,5", "decimal="),
        (["5", "12,345,678"], "12,345,678", "thousands="),
        (["1.5", "#DIV/0!"], "#DIV/0!", "na_values="),
        (["1.5", "n-a"], "n-a", "stands for a missing value"),
        (["12", "-"], "-", "dash means zero"),
        (["12", " $ –  "], " $ –  ", "dash means zero"),
        (["1", "p", "2"], "p", "header is repeated"),
        (["yes", "no"], "yes", "give each text a number"),
    ],
)
def test_text_among_numbers(texts, shown, remedy, dtype):
    frame = pd.DataFrame({"y": 0, "p": pd.Series(texts, dtype=dtype)})
    with pytest.raises(TypeError, match="must hold real numbers") as error:
        frame.fit.rmse("y", "p")
    message = str(error.value)
    assert f"holds {shown!r}" in message and remedy in message
    assert "coerce" not in message  # which would drop the numbers that it cannot read


@pytest.mark.parametrize("grades", [[5, 4, 3, 2, 1], list("EDCBA"), list("54321")])
def test_ordered_categories_are_not_sent_to_their_labels(grades):
    grade = pd.Categorical([*grades, None], categories=grades, ordered=True)
    frame = pd.DataFrame({"hours": [1, 2, 3, 4, 6, 0], "grade": grade})
    with pytest.raises(TypeError, match=r"have an order.*rank\(\)") as error:
        frame.fit.summary("hours", "grade", metrics="spearman")
    assert "astype" not in str(error.value) and "to_numeric" not in str(error.value)
    ranked = frame.fit.summary("hours", frame["grade"].rank(), metrics="spearman")
    assert ranked.loc[0, ["value", "n"]].tolist() == [pytest.approx(1), 5]


@pytest.mark.parametrize(
    ("values", "option"),
    [
        (["12/03/2024", "13/03/2024"], "format="),
        (["1 days", "2 days"], "to_timedelta"),
        ([202312, 202401], "format="),
        ([1_711_800_000, 1_711_886_400], "unit="),
    ],
)
def test_times_written_as_text_or_numbers(values, option):
    with pytest.raises(TypeError, match="must hold times") as error:
        sse(numbered(t=values).fit, by=pd.Grouper(key="t", freq="D"))
    assert repr(values[0])[:40] in str(error.value) and option in str(error.value)


def test_chunks_whose_times_have_different_offsets():
    chunks = [numbered(t=pd.to_datetime([f"2024-03-3{i} 12:00+0{i + 1}:00"])) for i in (0, 1)]
    with pytest.raises(TypeError, match=r"one type in every chunk.*utc=True"):
        sse(from_chunks(chunks), by="t")
    chunks = [chunk.assign(t=pd.to_datetime(chunk["t"], utc=True)) for chunk in chunks]
    assert sse(from_chunks(chunks), by="t")["t"].dt.hour.tolist() == [11, 10]


def test_a_name_that_is_both_a_column_and_a_level(sales):
    frame, options = sales.set_index("day", drop=False), {"on": "day", "window": 3}
    with pytest.raises(ValueError, match="both a column and an index level") as error:
        frame.fit.rolling("y", "p", **options)
    frame = follow(error.value, "df.reset_index", df=frame)
    assert_same(frame.fit.rolling("y", "p", **options), sales.fit.rolling("y", "p", **options))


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
    with pytest.raises(TypeError, match=r"and text in chunk 2.*one type in every chunk"):
        sse(from_chunks(chunks), by="k")
