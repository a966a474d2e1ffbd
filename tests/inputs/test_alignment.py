"""A Series meets the rows that its index means, or is refused."""

import numpy as np
import pandas as pd
import pytest

from tests.frames import follow, numbered, sse
from tests.reference import assert_same

ROWS = numbered(store=[1, 1, 2, 2], item=[1, 2, 1, 2], w=[1, 2, 30, 4.0], g=list("abaa"))


@pytest.mark.parametrize("argument", ["weights", "by"])
@pytest.mark.parametrize("sort", [True, False])
def test_levels_are_matched_by_name(argument, sort):
    values = ROWS.groupby(["item", "store"], sort=sort)["w"].sum()
    result = sse(ROWS.set_index(["store", "item"]).fit, **{argument: values})
    assert_same(result, sse(ROWS.fit, **{argument: "w"}))


def test_a_series_over_some_levels_is_spread_over_the_others():
    weights = pd.Series([10.0, 1.0], pd.Index([2, 1], name="item"))
    result = sse(ROWS.set_index(["store", "item"]).fit, weights=weights)
    assert result["value"][0] == 1 + 10 * 4 + 9 + 10 * 16


def test_unnamed_levels_go_by_position():
    weights = ROWS.set_index(["store", "item"])["w"].rename_axis([None, None])[::-1]
    result = sse(ROWS.set_index(["store", "item"]).fit, weights=weights)
    assert_same(result, sse(ROWS.fit, weights="w"))


@pytest.mark.parametrize("names", [["item", "shop"], ["item", None], ["shop"]])
def test_levels_that_cannot_be_matched_are_refused(names):
    weights = ROWS.groupby(["item", "store"][: len(names)])["w"].sum().rename_axis(names)
    with pytest.raises(ValueError, match=r"weights: .*index levels.*rename_axis"):
        sse(ROWS.set_index(["store", "item"]).fit, weights=weights)


@pytest.mark.parametrize(
    ("keys", "start"), [("store", "df['store']"), (["item", "store"], "df.join")]
)
def test_a_series_indexed_by_a_column_is_refused_with_a_remedy_that_works(keys, start):
    weights = ROWS.groupby(keys)["w"].sum()
    with pytest.raises(ValueError, match="is a column of the frame") as error:
        sse(ROWS.fit, weights=weights)
    result = sse(ROWS.fit, weights=follow(error.value, start, df=ROWS, series=weights))
    assert result["value"][0] == (ROWS.groupby(keys)["w"].transform("sum") * ROWS["p"] ** 2).sum()


def test_labels_that_happen_to_equal_the_row_numbers():
    weights = pd.Series([1.0, 2.0, 3.0], pd.Index([0, 1, 2], name="k"))
    with pytest.raises(ValueError, match="map"):
        sse(numbered(k=[2, 0, 1]).fit, weights=weights)
    assert sse(numbered(k=[0, 1, 2]).fit, weights=weights)["value"][0] == 1 + 2 * 4 + 3 * 9


def test_a_cluster_of_several_keys_drops_the_rows_that_lack_either(sales):
    sales.loc[:20, "region"] = None
    options = {"ci": 0.9, "by": "store", "totals": True}
    joined = sales["region"] + sales["day"].dt.strftime("%U")
    keys = ["region", pd.Grouper(key="day", freq="W-SAT")]
    want = sales.fit.r2("y", "p", cluster=joined, **options)
    counted = ["store", "value", "n", "n_dropped"]  # the intervals of crossed keys are their own
    assert_same(sales.fit.r2("y", "p", cluster=keys, **options)[counted], want[counted])
    assert_same(sales.fit.r2("y", "p", cluster=joined.tolist(), **options), want)
    assert want["n_dropped"].iloc[-1] == 21
    assert np.isfinite(want["ci_low"]).all()


@pytest.mark.parametrize("swapped", [False, True])
def test_dates_match_their_midnights(swapped):
    days = pd.date_range("2024-01-01", periods=3)
    rows, own = (days.date, days) if swapped else (days, days.date)
    frame, weights = numbered(k=range(3)).set_axis(rows), pd.Series([1, 10, 100], own)[::-1]
    assert sse(frame.fit, weights=weights)["value"].item() == 941
