"""The table shows the summary's numbers, and users' labels as text."""

import re

import numpy as np
import pandas as pd
import pytest


def styles_of(styler, look):
    """Give the positions of the cells whose CSS has this in it."""
    rules = re.findall(r"([^{}]*)\{([^}]*)\}", styler.to_html().split("</style>")[0])
    cells = (
        re.findall(r"(?<!level\d)_row(\d+)_col(\d+)", ids) for ids, css in rules if look in css
    )
    return {(int(row), int(column)) for found in cells for row, column in found}


def test_groups_go_down_with_metrics_and_models_across_and_the_best_in_bold():
    frame = pd.DataFrame(
        {"g": list("aaabbb"), "y": [1, 2, 3] * 2, "p": [1, 2, 4, 3, 2, 1], "q": [1, 2, 5, 1, 2, 3]}
    )
    styler = frame.fit.table("y", ["p", "q"], by="g", metrics=["r2", "bias"])
    assert list(styler.data) == [("n", ""), ("R²", "p"), ("R²", "q"), ("Bias", "p"), ("Bias", "q")]
    assert styler.data.loc["a"].tolist() == ["3", "0.500", "-1.000", "0.333", "0.667"]
    assert styles_of(styler, "font-weight: bold") == {(0, 1), (1, 2)}


def test_a_total_a_missing_key_and_a_key_named_total_are_told_apart(sales):
    sales["region"] = np.where(sales["store"] < 2, "Total", None)
    index = sales.fit.table("y", "p", by=["region", "store"], totals=True).data.index
    assert [index[i] for i in (0, 2, -2, -1)] == [
        ("Total", "0"), ("Total", "Subtotal"), ("(missing)", "Subtotal"), ("Total (all)", ""),
    ]  # fmt: skip


def test_intervals_reasons_and_dropped_rows(sales):
    sales.loc[sales["store"] == 0, "y"] = 5
    sales.loc[sales.index[sales["store"] == 1][3:], "p"] = None
    options = {"by": "store", "ci": 0.9, "weights": "w"}
    styler = sales.fit.table("y", "p", metrics="r2", **options)
    want = sales.fit.r2("y", "p", **options)
    assert styler.data["R²"].tolist()[:3] == [
        "constant actual",
        f"{want['value'][1]:.3f} [too few units]",
        "{value:.3f} [{ci_low:.3f}, {ci_high:.3f}]".format(**want.loc[2]),
    ]
    assert styler.data["Dropped"].astype(int).tolist() == want["n_dropped"].tolist()
    assert "Weighted by w. Intervals are 90%." in styler.caption
    assert "actual values are all equal" in styler.caption


@pytest.mark.parametrize(
    ("error", "shown"),
    [(1e-6, [">0.999", "1e-06"]), (0, ["1.000", "0.000"]), (1234.6, ["-6.1e+06", "1,235"])],
)
def test_rounding_never_makes_a_fit_look_perfect(error, shown):
    frame = pd.DataFrame({"y": [0, 1], "p": [error, 1 + error]})
    assert frame.fit.table("y", "p", metrics=["r2", "rmse"]).data.iloc[0].tolist()[1:] == shown


def test_no_label_becomes_markup():
    tag = "<b>x</b>"
    frame = pd.DataFrame({f"{tag}{name}": np.arange(1.0, 7) for name in "ypqwc"})
    frame[f"{tag}g"], frame["h"] = tag, "$5 to $10"
    y, p, q, w, c, g, h = frame
    for by in (g, [g, h]):
        html = frame.fit.table(y, [p, q], by=by, weights=w, baseline=q, ci=0.9, cluster=c).to_html()
        assert "<b>" not in html
        assert "&amp;" not in html
        assert ">&lt;b&gt;x&lt;/b&gt;</th>" in html
    assert "$5 to $10" in html
    assert "mathjax_ignore" in html


def test_an_empty_frame(sales):
    assert (
        "RMSE"
        in sales[:0].fit.table("y", ["p", "q"], by=["region", "store"], totals=True).to_html()
    )
    assert sales[:0].fit.table("y", "p").data.loc["All rows", "R²"] == "no rows"


def test_a_table_too_large_to_show_is_refused():
    frame = pd.DataFrame({"y": range(40_000)})
    with pytest.raises(ValueError, match="120,000 values, and the limit is 100,000"):
        frame.fit.table("y", "y", by="y")
