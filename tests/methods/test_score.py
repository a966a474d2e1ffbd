"""``score`` gives the values of the tidy result, and nothing else."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import mean_absolute_error, r2_score

from pandas_fitstats import from_chunks, metrics
from tests.strategies import panels


def test_one_pair_gives_a_float(sales):
    got = sales.fit.score("y", "p")
    assert type(got) is float
    assert got == pytest.approx(r2_score(sales["y"], sales["p"]), rel=1e-12)
    assert sales.fit.score("y", sales["p"].tolist()) == got
    assert np.isnan(sales.assign(y=1).fit.score("y", "p"))


def test_groups_give_what_apply_would(sales):
    def by_hand(rows):
        return mean_absolute_error(rows["y"], rows["p"], sample_weight=rows["w"])

    for by in ("region", ["region", "store"], pd.Grouper(key="day", freq="W"), sales["y"] > 70):
        want = sales.groupby(by)[["y", "p", "w"]].apply(by_hand).rename("mae")
        for fit, options in ((sales.fit, {"by": by}), (sales.groupby(by).fit, {})):
            got = fit.score("y", "p", metric="mae", weights="w", **options)
            pd.testing.assert_series_equal(got, want, check_freq=False)


def test_a_key_keeps_a_name_that_the_tidy_result_has_taken(sales):
    assert sales.rename(columns={"store": "n"}).fit.score("y", "p", by="n").index.name == "n"


def test_a_list_adds_an_axis_of_names(sales):
    each = {name: sales.fit.score("y", name, by="store") for name in "qp"}
    want = pd.DataFrame(each).rename_axis(columns="predicted")
    pd.testing.assert_frame_equal(sales.fit.score("y", ["q", "p"], by="store"), want)
    one = sales.fit.score("y", ["p"], metric=metrics.pinball(0.9))
    assert (one.name, one.index.tolist()) == ("pinball_0.9", ["p"])
    assert sales.fit.score(["y", "q"], "p").index.tolist() == ["y", "q"]
    both = sales.fit.score(["y", "y", "q"], ["p", "q", "p"])
    assert both["q", "p"] == sales.fit.score("q", "p")


def test_a_list_of_metrics_adds_the_last_axis(sales):
    names = ["rmse", "mae"]
    for predicted in ("p", ["q", "p"]):
        for by in (None, "store"):
            got = sales.fit.score("y", predicted, metric=names, by=by)
            assert got.axes[-1].names[-1] == "metric"
            for name in names:
                is_crossed = got.axes[-1].nlevels > 1
                part = got.xs(name, axis=1, level="metric") if is_crossed else got[name]
                want = sales.fit.score("y", predicted, metric=name, by=by)
                np.testing.assert_allclose(part, want, rtol=1e-13)
    assert got.columns.tolist() == [("q", "rmse"), ("q", "mae"), ("p", "rmse"), ("p", "mae")]
    assert sales.fit.score("y", "p", metrics=["MAE"]).index.tolist() == ["mae"]
    assert sales[:0].fit.score("y", ["p", "q"], metric=names, by="store").shape == (0, 4)


@given(panels(), st.sampled_from(["r2", "wape", "r2_within", "relative_mae"]), st.integers(0, 9))
def test_one_number_equals_the_tidy_result(panel, metric, min_n):
    options = {"metric": metric, "weights": "w", "baseline": panel["y"] + 1, "min_n": min_n}
    want = panel.fit.summary("y", "p", **options)["value"].item()
    np.testing.assert_equal(panel.fit.score("y", "p", **options), want)


def test_averages_in_chunks(sales):
    want = sales.fit.score("y", ["p", "q"], by="region", over="store")
    options = {"by": "region", "over": "store"}
    chunks = from_chunks([sales[:200], sales[200:]])
    pd.testing.assert_frame_equal(chunks.score("y", ["p", "q"], **options), want)


@given(panels(), st.sampled_from(["r2", "mae", "spearman"]), st.booleans(), st.booleans())
def test_it_equals_the_tidy_result(panel, metric, sort, dropna):
    panel.index = np.arange(len(panel))[::-1] // 2
    options = {"by": ["a", "b"], "weights": "w", "sort": sort, "dropna": dropna}
    want = panel.fit.summary("y", "p", metrics=metric, **options).set_index(["a", "b"])["value"]
    got = panel.fit.score("y", "p", metric=metric, **options)
    pd.testing.assert_series_equal(got, want.rename(metric))


@pytest.mark.parametrize("option", [{"ci": 0.9}, {"totals": True}, {"wide": True}])
def test_what_adds_columns_or_rows_belongs_to_summary(sales, option):
    with pytest.raises(TypeError, match=r"belongs to .*summary"):
        sales.fit.score("y", "p", **option)
