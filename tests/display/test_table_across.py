"""``columns=`` lays a key across, as the months of a budget."""

import numpy as np
import pandas as pd
import pytest

from pandas_fitstats import table
from tests.rendered import cells, styled

SUMS = ["actual_sum", "predicted_sum", "error_sum"]


@pytest.fixture
def budget():
    """The first region has no January."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"region": rng.choice(["east", "west"], 90), "month": rng.integers(1, 4, 90)}
    )
    frame = frame.assign(line=rng.choice(["x", "y"], 90), spent=rng.integers(50, 150, 90), plan=100)
    return frame.query("region == 'west' or month > 1").assign(forecast=110)


@pytest.mark.parametrize("by", [["region", "month"], ["month", "region"]])
def test_sums_and_both_totals_are_those_of_pivot_table(budget, by):
    shown = budget.fit.table("spent", "plan", by=by, columns="month", metrics=SUMS, totals=True)
    assert list(shown.data.columns.unique(0)) == ["1", "2", "3", "Total"]
    assert shown.data.index.tolist() == ["east", "west", "Total"]
    for title, column in (("Actual sum", "spent"), ("Predicted sum", "plan")):
        want = budget.pivot_table(column, "region", "month", "sum", margins=True).to_numpy()
        assert shown.data.xs(title, axis=1, level=1).to_numpy() == pytest.approx(want, nan_ok=True)
    assert cells(shown)[0][:3] == ["", "", ""]
    assert not any("." in text for row in cells(shown) for text in row)
    assert {(0, 9), (2, 0)} <= styled(shown, "background-color")


def test_subtotals_go_across_too(budget):
    options = {"by": ["region", "month", "line"], "columns": "month", "totals": True}
    shown = budget.fit.table("spent", "plan", metrics="actual_sum", **options).data["Actual sum"]
    want = budget.query("region == 'west'").groupby("month")["spent"].sum()
    assert shown.loc[("west", "Subtotal")].tolist() == [*want, want.sum()]


def test_what_the_models_share_stands_once(budget):
    options = {"by": "region", "metrics": ["actual_sum", "actual_mean", "mae"]}
    shown = budget.fit.table("spent", ["plan", "forecast"], **options)
    assert list(shown.data)[:4] == [
        ("n", ""),
        ("Actual sum", ""),
        ("Actual mean", ""),
        ("MAE", "plan"),
    ]
    budget.loc[budget.index[0], "plan"] = None
    apart = budget.fit.table("spent", ["plan", "forecast"], missing="pairwise", **options)
    assert list(apart.data["Actual sum"]) == ["plan", "forecast"]


def test_unsorted_months_keep_their_order_and_the_caption_has_the_counts():
    frame = pd.DataFrame({"month": ["Jan", "Feb", "Feb", "Feb"], "y": [1, 2, 3, None], "p": 0})
    shown = frame.fit.table("y", "p", by="month", columns="month", metrics="mae", sort=False)
    assert shown.data["MAE"].to_dict("list") == {"Jan": [1], "Feb": [2.5]}
    assert "from 1 to 2 rows; rows dropped: 1." in shown.caption


def test_rows_are_sorted_by_their_total_and_models_may_go_down():
    frame = pd.DataFrame({"g": list("aabb"), "t": [1, 2] * 2, "y": 0, "p": [1, 9, 2, 3], "q": 4})
    options = {"by": ["g", "t"], "columns": "t", "metrics": "mae", "sort_by": "mae"}
    assert frame.fit.table("y", "p", totals=True, **options).data.index.tolist() == [
        "b",
        "a",
        "Total",
    ]
    down = frame.fit.table("y", ["p", "q"], models="rows", **options)
    assert ["".join(labels) for labels in down.data.index] == ["aq", "ap", "bp", "bq"]


def test_a_grouper_and_a_result_go_across(sales):
    month = pd.Grouper(key="day", freq="MS")
    shown = sales.groupby(["region", month]).fit.table("y", "p", columns="day", metrics="rmse")
    of_result = table(sales.fit.rmse("y", "p", by=["region", month]), columns="day")
    assert list(shown.data["RMSE"]) == ["2024-03-01", "2024-04-01"]
    assert cells(shown) == cells(of_result)


def test_a_key_that_is_not_in_by_is_refused(sales):
    with pytest.raises(ValueError, match=r"not 'day'\. Choose from 'store', or add it to by="):
        sales.fit.table("y", "p", by="store", columns="day")
