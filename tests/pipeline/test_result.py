"""The shape of the result, and the options that choose its rows."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given

from pandas_fitstats import REASONS
from pandas_fitstats.metrics.table import METRICS
from tests.reference import EVERYTHING, assert_exact, assert_same
from tests.strategies import panels

COLUMNS = ["actual", "predicted", "metric", "value", "reason", "n", "n_dropped"]


def test_rows_go_by_group_then_pair_then_metric(sales):
    result = sales.fit.summary("y", ["q", "p"], by="region", metrics=["rmse", "r2"])
    assert list(result.columns) == ["region", *COLUMNS]
    assert isinstance(result.index, pd.RangeIndex)
    assert list(result[["region", "predicted", "metric"]].itertuples(index=False)) == [
        (region, model, metric)
        for region in ("east", "west")
        for model in "qp"
        for metric in ("rmse", "r2")
    ]
    assert result.dtypes.astype(str).tolist()[1:] == ["category"] * 3 + [
        "float64",
        "category",
        "int64",
        "int64",
    ]
    assert list(result["reason"].cat.categories) == list(REASONS)


def test_the_result_can_be_written_to(sales):
    result = sales.fit.summary("y", "p", by="store", weights="w")
    result.iloc[0] = result.iloc[-1]
    assert result.iloc[0].equals(result.iloc[-1].rename(0))
    assert sales.fit.summary("y", "p", by="store")["metric"][0] == "r2"


def test_two_lists_pair_up(sales):
    result = sales.fit.rmse(["y", "q"], ["p", "w"])
    want = [np.sqrt(np.mean((sales[a] - sales[b]) ** 2)) for a, b in ("yp", "qw")]
    assert result["value"].tolist() == pytest.approx(want)
    assert result["actual"].tolist() == ["y", "q"]


@pytest.mark.parametrize(
    "labels", [[0, 1], [("a", "y"), ("a", "p")], [pd.Timestamp(0), 2.5], ["y", "fit"]]
)
def test_any_hashable_is_a_label(labels):
    result = pd.DataFrame([[1, 2], [3, 4]], columns=pd.Index(labels)).fit.rmse(*labels)
    assert result.loc[0, ["actual", "predicted", "value"]].tolist() == [*labels, 1.0]


def test_a_key_named_like_a_result_column_gets_a_suffix(sales):
    frame = sales.rename(columns={"store": "metric", "region": "level"})
    assert list(frame.fit.r2("y", "p", by=["metric", "level"]))[:2] == ["metric_key", "level"]
    result = frame.fit.r2("y", "p", by=["metric", "level"], totals=True)
    assert list(result)[:3] == ["metric_key", "level_key", "level"]


def test_an_empty_frame_has_one_group_without_keys_and_none_with(engine, sales):
    assert sales[:0].fit.r2("y", "p")[["reason", "n"]].to_numpy().tolist() == [["no_rows", 0]]
    for options in ({}, {"totals": True, "ci": 0.9}, {"sort": False, "ci": 0.9, "cluster": "day"}):
        for by in ("region", ["store", "day"], pd.Grouper(key="day", freq="W")):
            full, empty = (x.fit.summary("y", "p", by=by, **options) for x in (sales, sales[:0]))
            pd.testing.assert_frame_equal(empty, full[:0])


def test_missing_values_drop_rows_for_all_models_or_for_each(engine):
    frame = pd.DataFrame({"y": [1, 2, 3, 4], "p": [2, None, 3, 4], "q": [1, 5, None, 4], "z": 0})
    assert frame.fit.summary("y", ["p", "q"], metrics="sse")["value"].tolist() == [1, 0]
    assert frame.fit.summary("y", ["p", "q"], metrics="sse", missing="pairwise")[
        "value"
    ].tolist() == [1, 9]
    assert frame.fit.rmse(["y", "z"], ["p", "q"])["n"].tolist() == [3, 3]


def test_the_help_of_summary_names_every_metric(sales):
    assert set(METRICS) <= set(re.findall(r"\w+", sales.fit.summary.__doc__))


def test_min_n(sales):
    result = sales.fit.rmse("y", "p", by="store", min_n=100)
    small = (sales.groupby("store").size() < 100).tolist()
    assert 0 < sum(small) < 6
    assert (result["reason"] == "too_few_rows").tolist() == small


def test_weight_sum_and_effective_size(engine):
    frame = pd.DataFrame({"y": [1, 2, 3, 4], "p": 0, "w": [1, 3, 0, None], "g": [0, 0, 1, 1]})
    for kind, effective in (("sampling", 1.6), ("frequency", 4)):
        result = frame.fit.rmse("y", "p", by="g", weights="w", weight_kind=kind)
        assert result.iloc[:, -4:].to_numpy().tolist() == [[2, 0, 4, effective], [0, 2, 0, 0]]
    assert frame.fit.rmse("y", "p", weights=frame["w"] * 1e250)["n_eff"][0] == pytest.approx(1.6)


@given(panels())
def test_frequency_weights_equal_repeated_rows(engine, frame):
    frame = frame.assign(w=frame["w"].fillna(0) + 1)
    options = {"by": "b", "min_n": 4, **EVERYTHING}
    weighted = frame.fit.summary("y", "p", weights="w", weight_kind="frequency", **options)
    repeated = frame.loc[frame.index.repeat(frame["w"])].fit.summary("y", "p", **options)
    assert_same(weighted.loc[:, :"reason"], repeated.loc[:, :"reason"])


def test_weights_align_as_a_series_and_go_by_position_as_an_array(sales):
    frame = sales.set_axis(np.arange(600)[::-1])
    want = frame.fit.r2("y", "p", weights="w")
    for weights in (frame["w"].sort_index(), frame["w"].to_numpy(), frame["w"].tolist()):
        assert_same(frame.fit.r2("y", "p", weights=weights), want)
    assert frame.fit.r2("y", "p", weights=frame["w"].iloc[:500])["n_dropped"][0] == 100


def test_a_baseline_turns_r2_into_r2_baseline_on_the_same_rows(engine):
    frame = pd.DataFrame(
        {
            "g": list("aaabbcc"),
            "y": [1, 2, 3, 1, 2, 1, 2],
            "p": [2, 2, 9, 2, 2, 1, 3],
            "naive": [3, 2, None, 1, 2, np.inf, 2],
        }
    )
    for missing in ("common", "pairwise"):
        result = frame.fit.r2("y", "p", by="g", baseline="naive", missing=missing)
        assert result.loc[0, ["metric", "value", "n"]].tolist() == ["r2_baseline", 0.75, 2]
        assert result["reason"].tolist()[1:] == ["perfect_baseline", "infinite_value"]
    summary = frame.fit.summary("y", "p", baseline="naive")
    assert summary["metric"].tolist() == ["r2", "pearson", "rmse", "r2_baseline"]


@given(panels())
def test_explain_gives_parts_that_add_up_to_r2(frame):
    result = frame.fit.explain("y", "p", weights="w")
    assert_exact(result, frame)
    r2, squared, bias_loss, slope_loss, *_ = result["value"]
    assert r2 == pytest.approx(squared - bias_loss - slope_loss, abs=1e-9, nan_ok=True)
