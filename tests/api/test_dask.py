"""ddf.fit is lazy, and computes the in-memory result."""

from typing import get_type_hints

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings

from pandas_fitstats import from_chunks
from pandas_fitstats.metrics import mase, mean_loss
from tests.reference import EVERYTHING, assert_groups_exact, assert_same
from tests.strategies import (
    calls,
    cuts,
    groupings,
    hard_frames,
    panels,
    split,
    weights_of,
    with_times,
)

dd = pytest.importorskip("dask.dataframe")
pytest.importorskip("pandas_fitstats.dask")


def partitioned(parts):
    return dd.from_map(
        lambda i: parts[i], range(len(parts)), meta=parts[0][:0], enforce_metadata=False
    )


@settings(max_examples=settings().max_examples // 2)
@given(hard_frames(), cuts)
@pytest.mark.slow
def test_hard_rows_stay_exact_for_any_split(frame, cuts):
    lazy = partitioned(split(frame, cuts)).fit.summary(
        "y", "p", by="g", weights=weights_of(frame), **EVERYTHING
    )
    assert_groups_exact(lazy.compute(), frame)


@given(panels().map(with_times), cuts, calls, groupings)
@pytest.mark.slow
def test_every_method_and_option_equals_the_whole(frame, cuts, call, grouping):
    name, options = call
    ddf = partitioned(split(frame, cuts))
    lazy = getattr(ddf.fit, name)("y", "p", **options, **grouping)
    want = getattr(ddf.compute().fit, name)("y", "p", **options, **grouping)
    assert_same(lazy.compute(), want)
    assert lazy.dtypes.equals(want.dtypes)


@pytest.mark.slow
def test_a_deep_tree_keeps_the_order_of_first_rows_and_the_result_is_a_dask_frame(sales):
    lazy = dd.from_pandas(sales, npartitions=70).fit.summary("y", "p", by="day", sort=False)
    want = sales.fit.summary("y", "p", by="day", sort=False)
    assert_same(lazy.compute(), want)
    assert lazy[lazy["metric"] == "rmse"]["value"].max().compute() == pytest.approx(
        want["value"].max()
    )


def test_unknown_categories_that_differ(sales):
    frame = sales.sort_values("region", ascending=False, ignore_index=True)
    ddf = dd.from_pandas(frame, npartitions=5).astype({"region": "category"})
    result = ddf.fit.r2("y", "p", by="region").compute()
    assert result["region"].tolist() == ["east", "west"]
    assert_same(result.iloc[:, 1:], frame.fit.r2("y", "p", by="region").iloc[:, 1:])


def test_text_may_hold_times_so_it_is_judged_by_its_values(sales):
    ddf = dd.from_pandas(sales.assign(day=sales["day"].astype(str)), npartitions=3)
    lazy = ddf.fit.rolling("y", "p", on="day", window=7)
    assert lazy["day"].dtype.kind == "M"
    assert_same(lazy.compute(), sales.fit.rolling("y", "p", on="day", window=7))
    with pytest.raises(TypeError, match="'region' must hold times"):
        ddf.fit.rolling("y", "p", on="region", window=2).compute()


def test_only_the_named_columns_are_read_and_only_on_compute(sales):
    asked = []

    def read(part, columns=None):
        asked.append(sorted(columns or sales))
        return sales[part::2][columns or list(sales)]

    ddf = dd.from_map(read, [0, 1], meta=sales[:0])
    lazy = ddf.fit.r2("y", "p", by="store")
    with pytest.raises(KeyError, match="Did you mean 'store'"):
        ddf.fit.r2("y", "p", by="stor")
    with pytest.raises(TypeError, match="'region' must hold real numbers"):
        ddf.fit.r2("y", "region")
    with pytest.raises(ValueError, match="need cluster="):
        ddf.fit.compare("y", "p", baseline="q")
    with pytest.raises(ValueError, match=r"'spearman' needs all rows.*Dask"):
        ddf.groupby("store").fit.summary("y", "p", metrics="spearman")
    assert not asked
    assert lazy.compute()["n"].sum() == 600
    assert asked == [["p", "store", "y"]] * 2


def test_parquet_with_an_index_of_times(sales, tmp_path):
    frame = sales.set_index("day").sort_index()
    dd.from_pandas(frame, npartitions=4).to_parquet(tmp_path)
    lazy = dd.read_parquet(tmp_path).fit.rolling("y", "p", on="day", window="6D", every="3D")
    assert_same(lazy.compute(), frame.fit.rolling("y", "p", on="day", window="6D", every="3D"))


@pytest.mark.parametrize("options", [{}, {"sort": False, "dropna": False}])
@pytest.mark.parametrize("by", ["region", ["store", "region"]])
def test_groupby_fit_is_that_of_pandas(sales, by, options):
    sales.loc[:30, "region"] = None
    ddf = dd.from_pandas(sales, npartitions=3)
    want = ddf.compute().groupby(by, **options).fit.summary("y", "p")
    assert_same(ddf.groupby(by, **options).fit.summary("y", "p").compute(), want)
    assert_same(ddf.groupby(by, **options)[["y", "p"]].fit.summary("y", "p").compute(), want)
    with pytest.raises(TypeError, match="by comes from the groupby"):
        ddf.groupby(by).fit.r2("y", "p", by="day")


def test_selected_columns_narrow_only_the_default_of_corr(sales):
    ddf = dd.from_pandas(sales, npartitions=3)
    lazy, eager = (frame.groupby("store")[["y", "p"]].fit for frame in (ddf, sales))
    options = {"weights": "w", "baseline": "q", "ci": 0.9, "cluster": "day"}
    assert_same(lazy.r2("y", "p", **options).compute(), eager.r2("y", "p", **options))
    assert_same(lazy.corr(weights="w").compute(), eager.corr(weights="w"))
    by_series = ddf.groupby(ddf["store"] % 2)[["y", "p"]].fit.rmse("y", "p", weights="w")
    assert by_series.compute()["weight_sum"].sum() == pytest.approx(sales["w"].sum())
    with pytest.raises(KeyError, match="no column 'w'"):
        ddf[["store", "y", "p"]].groupby("store").fit.r2("y", "p", weights="w")


def test_completion_finds_the_methods_of_a_groupby(sales):
    grouped = dd.from_pandas(sales, npartitions=2).groupby("store")
    # A completer does not run a property, but reads the type that it declares.
    declared = get_type_hints(type(grouped).fit.fget)["return"]
    assert "fit" in dir(grouped) and declared is type(grouped.fit)
    assert {"r2", "summary", "corr"} <= set(dir(declared))


def test_groupby_a_series(sales):
    ddf = dd.from_pandas(sales, npartitions=3)
    want = sales.fit.r2("y", "p", by="store")
    assert_same(ddf.groupby(ddf["store"]).fit.r2("y", "p").compute(), want)
    lazy = ddf.groupby([ddf["store"] % 2, "store", ddf["day"].dt.month]).fit.r2("y", "p")
    want = sales.fit.r2("y", "p", by=[sales["store"] % 2, "store", sales["day"].dt.month])
    assert_same(lazy.compute().set_axis(want.columns, axis=1), want)
    assert list(lazy.columns[:3]) == ["store_key", "store", "day"]
    with pytest.raises(TypeError, match="by must name a column"):
        ddf.fit.r2("y", "p", by=ddf["store"] % 2)


def test_a_score_is_lazy_too(sales):
    ddf = dd.from_pandas(sales, npartitions=3)
    rmse = np.sqrt(((sales["p"] - sales["y"]) ** 2).mean())
    assert ddf.fit.score("y", "p", metric="rmse").compute() == pytest.approx(rmse)
    lazy, eager = (
        frame.groupby(frame["day"].dt.month).fit.score("y", ["p", "q"]) for frame in (ddf, sales)
    )
    pd.testing.assert_frame_equal(lazy.compute(), eager)


def test_metrics_that_read_a_column_or_hold_a_function(sales):
    ddf = dd.from_pandas(sales, npartitions=3)
    losses = [mean_loss(lambda y, p, k=k: abs(p - y) ** k, name="loss") for k in (1, 3)]
    lazy = [ddf.fit.summary("y", "p", metrics=[mase("w"), loss]) for loss in losses]
    error = (sales["p"] - sales["y"]).abs()
    for result, k in zip(dd.compute(*lazy), (1, 3), strict=True):
        want = [(error / sales["w"]).mean(), (error**k).mean()]
        assert result["value"].tolist() == pytest.approx(want, rel=1e-12)


def test_columns_of_two_levels(sales):
    labels = pd.MultiIndex.from_tuples([("store", ""), ("v", "y"), ("v", "p")])
    frame = sales[["store", "y", "p"]].set_axis(labels, axis=1)
    for by in ("store", ("store", "")):
        lazy = dd.from_pandas(frame, npartitions=3).fit.r2(("v", "y"), ("v", "p"), by=by)
        assert_same(lazy.compute(), frame.fit.r2(("v", "y"), ("v", "p"), by=by))


def test_windows_over_steps_and_over_an_unnamed_index(sales):
    frame = sales.set_index("day").sort_index().rename_axis(None)
    for options in ({"window": "3D"}, {"on": "store", "window": 2}):
        lazy = dd.from_pandas(frame, npartitions=3).fit.rolling("y", "p", **options)
        want = frame.fit.rolling("y", "p", **options)
        assert_same(lazy.compute(), want)
        assert lazy.dtypes.equals(want.dtypes)


@pytest.mark.parametrize("method", ["plot", "report", "transform", "residuals", "long"])
def test_a_method_that_needs_the_rows_says_so(sales, method):
    ddf = dd.from_pandas(sales, 2)
    for fit in (ddf.fit, ddf.groupby("store").fit, from_chunks([sales])):
        with pytest.raises(AttributeError, match=f"'{method}'.*needs a frame in memory"):
            getattr(fit, method)


def test_an_error_names_the_partition(sales):
    lazy = partitioned([sales, sales.assign(y=np.nan)]).fit.r2("y", "p", missing="raise")
    with pytest.raises(ValueError, match="In partition 1, actual: column 'y'"):
        lazy.compute()


def test_tasks_start_no_threads_of_their_own(engine, monkeypatch):
    monkeypatch.setattr("pandas_fitstats.support.threads.start_new_thread", None)
    frame = pd.DataFrame({"y": np.arange(1_200_000.0), "g": np.arange(1_200_000) % 3})
    result = dd.from_pandas(frame, npartitions=2).fit.r2("y", "y", by="g").compute()
    assert result["value"].tolist() == [1, 1, 1]


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::DeprecationWarning")
@pytest.mark.slow
def test_a_cluster_of_worker_processes(sales):
    distributed = pytest.importorskip("distributed")
    options = {"by": ["region", "store"], "totals": True, "baseline": "q", "cluster": "day"}
    ddf = dd.from_pandas(sales, npartitions=12)
    local = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "n_workers": 2,
        "threads_per_worker": 1,
    }
    # The scheduler serves its health page even with no dashboard, so that stays on loopback too.
    local["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(processes=True, **local) as cluster, distributed.Client(cluster):
        result = ddf.fit.compare("y", "p", **options).compute()
    assert_same(result, ddf.compute().fit.compare("y", "p", **options))
