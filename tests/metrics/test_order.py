"""Ranks and quantiles, which go back to the rows."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from pandas_fitstats.metrics import error_quantile
from tests.frames import walk
from tests.reference import assert_exact
from tests.strategies import panels

ORDERED = ["spearman", "median_ae", error_quantile(0.9)]


@given(panels(), st.booleans(), st.booleans(), st.sampled_from([None, "c"]))
@pytest.mark.slow
def test_totals_rank_their_rows_anew(engine, frame, sort, dropna, cluster):
    frame = frame.round({"y": 1, "p": 1}).assign(c=frame["c"].mask(frame["c"] == 3))
    options = {"sort": sort, "dropna": dropna, "cluster": cluster, "ci": 0.9, "weights": "w"}
    result = frame.fit.summary("y", "p", by=["a", "b"], metrics=ORDERED, totals=True, **options)
    frame = frame.assign(y=frame["y"].mask(frame["c"].isna())) if cluster else frame
    frame = frame.dropna(subset="a") if dropna else frame
    for i, (_, rows) in enumerate(walk(frame, ["a", "b"], sort) if len(frame) else []):
        assert_exact(result[3 * i : 3 * i + 3], rows)


@pytest.mark.parametrize("groups", [3, 30_000])
def test_many_rows_in_groups_of_many_sizes(engine, groups):
    rng, rows = np.random.default_rng(0), 400_000
    frame = pd.DataFrame(rng.normal(size=(rows, 2)).round(2), columns=["y", "p"])
    frame["g"] = (groups * rng.random(rows) ** 2).astype(int)
    frame.loc[::11, "p"] = np.nan
    result = frame.fit.summary("y", "p", by="g", metrics=["median_ae", "spearman"])
    medians = abs(frame["p"] - frame["y"]).groupby(frame["g"]).median()
    np.testing.assert_allclose(result["value"][::2], medians, rtol=1e-14)
    for g in range(3):
        rows = frame[frame["g"] == g].dropna()
        want = stats.spearmanr(rows["y"], rows["p"]).statistic
        assert result["value"][2 * g + 1] == pytest.approx(want, abs=1e-13)


def test_empty_periods_and_an_empty_frame(engine, sales):
    frame, by = sales[sales["day"].dt.day != 2], pd.Grouper(key="day", freq="D")
    result = frame.fit.summary("y", "p", by=by, metrics="median_ae", ci=0.8)
    want = frame.assign(e=abs(frame["p"] - frame["y"])).groupby(by)["e"].median()
    np.testing.assert_allclose(result["value"], want)
    for options in ({}, {"ci": 0.9}, {"ci": 0.9, "cluster": "day"}):
        assert set(sales[:0].fit.summary("y", "p", metrics=ORDERED, **options)["reason"]) == {
            "no_rows"
        }
        assert sales[:0].fit.summary("y", "p", by="store", metrics=ORDERED, **options).empty


@pytest.mark.parametrize("weight", [0.1, 1 / 3, 1e-300, 1e308])
@pytest.mark.parametrize("rows", [10, 100_000])
def test_equal_weights_split_evenly_whatever_they_are(weight, rows):
    frame = pd.DataFrame({"y": 0, "p": np.arange(rows), "w": weight})
    result = frame.fit.summary("y", "p", weights="w", metrics=ORDERED[1:])
    assert result["value"].tolist() == [rows * 0.5 - 0.5, rows * 0.9 - 0.5]


def test_a_medians_interval_is_that_of_its_order_statistics():
    frame = pd.DataFrame({"y": 0, "p": np.arange(1, 1001)})
    result = frame.fit.summary("y", "p", metrics="median_ae", ci=0.95)
    want = stats.quantile_test(frame["p"]).confidence_interval()
    assert result.loc[0, ["ci_low", "ci_high"]].tolist() == pytest.approx(list(want), abs=1)


def test_ties_and_perfect_ranks_give_no_false_certainty():
    frame = pd.DataFrame({"y": np.arange(0, 3000, 10), "p": [1, 2, 2, 2, 3] * 60})
    frame = frame.assign(p=frame["y"] + frame["p"], q=frame["y"] + frame["p"] + 1)
    result = frame.fit.summary("y", "p", metrics=["median_ae", "spearman"], ci=0.95)
    assert 1 < result["ci_low"][0] < 2 < result["ci_high"][0] < 3
    assert result["ci_reason"][1] == "unstable"
    assert 0 < frame.fit.compare("y", "p", baseline="q", metric="median_ae")["p_value"][0] < 0.01
    assert frame.fit.compare("y", "p", baseline="q", metric="spearman")["p_value"][0] == 1


def test_a_quantile_beyond_what_the_rows_can_bound(sales):
    result = sales.fit.summary("y", "p", by="store", metrics=error_quantile(0.99), ci=0.95)
    assert set(result["ci_reason"]) == {"too_few_units"}


@pytest.mark.parametrize("metric", ORDERED, ids=str)
def test_equally_good_models_rarely_differ_and_clusters_keep_it_so(metric):
    rng, shape = np.random.default_rng(1), (400, 300)
    y = rng.normal(size=shape)
    columns = {"y": y, "p": y + rng.normal(size=shape), "q": y + rng.normal(size=shape)}
    frame = pd.DataFrame({name: x.ravel() for name, x in columns.items()})
    frame = frame.assign(g=frame.index // 300, row=frame.index)
    for rows, cluster in [(frame, None), (pd.concat([frame] * 3), "row")]:
        tests = rows.fit.compare("y", "p", baseline="q", by="g", metric=metric, cluster=cluster)
        assert 0.01 < (tests["p_value"] < 0.05).mean() < 0.08
