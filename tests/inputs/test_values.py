"""Series, arrays and dicts in the place of column labels."""

import numpy as np
import pandas as pd
import pytest

from pandas_fitstats import from_chunks
from tests.backtests import CALLS
from tests.reference import assert_same


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
@pytest.mark.parametrize(
    "fit",
    [
        lambda frame: frame.fit,
        lambda frame: frame.groupby("region").fit,
        lambda frame: frame.groupby(pd.Grouper(key="day", freq="MS")).fit,
    ],
    ids=["frame", "groupby", "sorting groupby"],
)
def test_values_give_what_columns_would(sales, fit, call):
    want = call(fit(sales), "y", ["p", "q"])
    keys = sales.drop(columns=["y", "p", "q"])
    shuffled = sales.sample(frac=1, random_state=0)
    for actual, predicted in [
        (shuffled["y"], [shuffled["p"], sales["q"]]),
        ({"y": sales["y"].to_numpy()}, {"p": sales["p"].tolist(), "q": shuffled["q"]}),
        (sales[["y"]], shuffled[["p", "q"]]),
    ]:
        pd.testing.assert_frame_equal(call(fit(keys), actual, predicted), want)


def test_names(sales):
    def names(actual, predicted):
        return sales.fit.rmse(actual, predicted)[["actual", "predicted"]].to_numpy().tolist()

    y, p = sales["y"].to_numpy(), sales["p"].to_numpy()
    assert names(y, p) == names(pd.Series(y), list(p)) == [["actual", "predicted"]]
    assert names("y", [p, "q", p]) == [["y", "predicted_0"], ["y", "q"], ["y", "predicted_2"]]
    assert names({"sold": "y"}, {"new": p, "old": "q"}) == [["sold", "new"], ["sold", "old"]]


@pytest.mark.parametrize(
    "convert",
    [
        lambda x: x[:, None],
        lambda x: pd.array(x, dtype="Float64"),
        lambda x: np.ma.masked_invalid(x),
        lambda x: [None if np.isnan(value) else value for value in x],
    ],
    ids=["column vector", "nullable", "masked", "list"],
)
def test_arrays_as_libraries_give_them(sales, convert):
    sales.loc[[0, 5], "p"] = np.nan
    result = sales.fit.rmse("y", {"p": convert(sales["p"].to_numpy())})
    assert_same(result, sales.fit.rmse("y", "p"))
    assert_same(sales.fit.rmse("y", convert(sales["p"].to_numpy())).iloc[:, 2:], result.iloc[:, 2:])


def test_values_named_like_a_column_do_not_replace_it(sales):
    before = sales.copy()
    result = sales.fit.rmse("y", sales["y"].shift(), weights="y")
    want = sales.assign(last=sales["y"].shift()).fit.rmse("y", "last", weights="y")
    assert_same(result.iloc[:, 2:], want.iloc[:, 2:])
    assert sales.fit.rmse(sales["y"] + 1, sales["y"] + 3)["value"][0] == pytest.approx(2)
    pd.testing.assert_frame_equal(sales, before)


def test_rows_that_a_series_lacks_are_counted_as_dropped(sales):
    result = sales.fit.rmse("y", sales["p"][100:])
    assert result.loc[0, ["n", "n_dropped"]].tolist() == [500, 100]
    assert result["value"][0] == pytest.approx(sales[100:].fit.rmse("y", "p")["value"][0])


def test_a_series_that_has_lost_its_index_is_refused(sales):
    test = sales.sample(200, random_state=0)
    with pytest.raises(ValueError, match=r"numbered from 0 to 199.*to_numpy"):
        test.fit.rmse("y", pd.Series(test["p"].to_numpy()))
    assert_same(test.fit.rmse("y", sales["p"]), test.fit.rmse("y", "p"))


def test_an_array_of_column_names_is_a_list_of_labels(sales):
    for names in (np.array(["p", "q"]), pd.Series(list("pqp")).unique()):
        assert_same(sales.fit.rmse("y", names), sales.fit.rmse("y", ["p", "q"]))


def test_a_baseline_is_values_a_column_or_one_of_the_predictions(sales):
    want = sales.fit.r2("y", ["p", "q"], baseline="q")
    both, without = {"p": sales["p"], "q": sales["q"]}, sales[["y"]]
    assert_same(without.fit.r2("y", both, baseline=sales["q"].to_numpy()), want)
    assert_same(without.fit.r2("y", both, baseline=sales["q"].tolist()), want)
    assert_same(without.fit.r2("y", both, baseline="q"), want)
    assert_same(sales.fit.r2("y", both, baseline="q"), want)
    assert sales.fit.r2("y", sales["q"] * 0, baseline="q")["value"][0] < -10
    with pytest.raises(ValueError, match="'q' names both a column and other values"):
        sales.fit.r2("y", {"p": sales["p"], "q": sales["q"] + 1}, baseline="q")


@pytest.mark.parametrize(
    ("error", "message", "predicted"),
    [
        (ValueError, "predicted has length 599, but the frame has 600", np.zeros(599)),
        (ValueError, "predicted has length 3", [1.5, 2.5, 1.5]),
        (ValueError, "predicted: 'new' has length 2", {"new": [1, 2]}),
        (ValueError, "one-dimensional", np.zeros((600, 2))),
        (ValueError, "shares no index label", pd.Series(0.0, range(1000, 1600))),
        (ValueError, "name 'p' is duplicated.*dict", ["p", pd.Series(0.0, range(600), name="p")]),
        (ValueError, "empty dict", {}),
        (TypeError, "predicted: 'new' must hold real numbers", {"new": ["a"] * 600}),
        (TypeError, "a Series or an array.*not set", {"p", "q"}),
        (KeyError, "predicted: there is no column 'z'", {"new": "z"}),
    ],
)
def test_wrong_values(sales, error, message, predicted):
    with pytest.raises(error, match=message):
        sales.fit.rmse("y", predicted)


def test_chunks_refuse_values_before_reading_any(sales):
    chunks = from_chunks(iter([sales]))
    with pytest.raises(TypeError, match="predicted must name columns here"):
        chunks.rmse("y", sales["p"])
    with pytest.raises(TypeError, match="baseline must name columns here"):
        chunks.r2("y", "p", baseline=sales["q"].to_numpy())
    assert chunks.rmse("y", "p")["n"][0] == 600


def test_dask_refuses_values(sales):
    dd = pytest.importorskip("dask.dataframe")
    import pandas_fitstats.dask  # noqa: F401

    lazy = dd.from_pandas(sales, npartitions=2)
    with pytest.raises(TypeError, match="actual must name columns here"):
        lazy.fit.rmse(lazy["y"], "p")


def test_a_gap_in_a_list_does_not_round_its_integers():
    frame = pd.DataFrame({"g": list("abc")})
    with pytest.raises(ValueError, match="float64 would round"):
        frame.fit.rmse([2**60 + 1, 2**60 + 2, None], [2**60 + 3, 2**60 + 4, None])
