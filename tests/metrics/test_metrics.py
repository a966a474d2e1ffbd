"""What holds for every metric. A new entry in the table needs only its reference formula."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from scipy import stats

from pandas_fitstats import from_chunks
from pandas_fitstats.metrics.table import METRICS
from tests.benchmarks.metric_coverage import coverage
from tests.forecasts import as_long, suited
from tests.reference import (
    ALL_METRICS,
    FORMULAS,
    MADE,
    N_PARAMS,
    OF_PROBABILITIES,
    POINT_METRICS,
    QUANTILE_FORMULAS,
    assert_exact,
    assert_groups_exact,
    assert_same,
)
from tests.strategies import cuts, hard_frames, split, weights_of

EXACT = [ALL_METRICS[name] for name in FORMULAS]
MERGING = [metric for metric in EXACT if not metric.needs_rows]
KINDS = {
    "points": [*POINT_METRICS.values(), *MADE],
    "quantiles": list(QUANTILE_FORMULAS),
    "probabilities": [METRICS[name] for name in OF_PROBABILITIES],
}
SCORES = ["value", "reason", "ci_low", "ci_high", "ci_reason"]
EVERY = ALL_METRICS | {metric.name: metric for metric in QUANTILE_FORMULAS}
each_metric = pytest.mark.parametrize("metric", EVERY.values(), ids=EVERY)


def test_every_metric_has_a_reference():
    """The three that read more than one pair of columns have tests of their own."""
    lacking = METRICS.keys() - FORMULAS.keys() - {metric.name for metric in QUANTILE_FORMULAS}
    assert lacking == {"r2_baseline", "r2_within", "relative_mae"}


@settings(max_examples=settings().max_examples // 2)
@given(hard_frames())
def test_groups_and_their_total_are_exact(engine, frame):
    options = {"weights": weights_of(frame), "metrics": EXACT, "n_params": N_PARAMS}
    result = frame.fit.summary("y", "p", by="g", totals=True, **options)
    assert_groups_exact(result[result["level"] == 1], frame)
    assert_exact(result[result["level"] == 0], frame)


@settings(max_examples=settings().max_examples // 2)
@given(hard_frames(), cuts)
@pytest.mark.slow
def test_any_split_is_exact(frame, cuts):
    frame = frame.abs()  # which the logarithms and deviances are defined for
    options = {"weights": weights_of(frame), "metrics": MERGING, "n_params": N_PARAMS}
    result = from_chunks(split(frame, cuts)).summary("y", "p", by="g", **options)
    assert_groups_exact(result, frame)


@pytest.mark.parametrize("metric", EXACT, ids=FORMULAS)
@pytest.mark.parametrize("in_order", [False, True])
def test_alone_on_two_models_with_gaps_and_rows_of_no_weight(engine, sales, metric, in_order):
    frame = suited(metric, sales)[0][:90].assign(
        g=np.arange(90) // 45 if in_order else np.arange(90) % 2
    )
    frame.loc[3, "q"], frame.loc[8, ["y", "p", "w"]] = np.nan, (-1e9, 0, 0)
    options = {"weights": "w", "metrics": metric, "n_params": N_PARAMS}
    result = frame.fit.summary("y", ["q", "p"], by="g", **options)
    assert_groups_exact(result[1::2], frame.assign(y=frame["y"].mask(frame["q"].isna())))


@each_metric
@pytest.mark.parametrize("cluster", [None, "day"])
def test_frequency_weights_repeat_rows_in_values_and_intervals(sales, metric, cluster):
    sales, needed = suited(metric, sales)
    sales["k"] = np.arange(600) % 3 + 1
    options = {"metrics": metric, "by": "region", "totals": True, "ci": 0.9, "cluster": cluster}
    weighted = sales.fit.summary(
        "y", "p", weights="k", weight_kind="frequency", **options, **needed
    )
    rows = sales.loc[sales.index.repeat(sales["k"])].reset_index(drop=True)
    repeated = rows.fit.summary("y", "p", **options, **needed)
    pd.testing.assert_frame_equal(weighted[SCORES], repeated[SCORES], rtol=1e-6)
    if metric.interval is None:
        assert set(weighted["ci_reason"]) == {"no_interval"}
    else:
        assert weighted.eval("ci_low < value < ci_high").all()


@each_metric
def test_windows_and_chunks_equal_the_rows_or_refuse_by_name(sales, metric):
    sales, needed = suited(metric, sales)
    options = {"metrics": metric, "weights": "w", "ci": 0.9, **needed}
    last = sales[sales["day"] > "2024-03-31"]
    calls = [
        lambda: sales.fit.rolling("y", "p", on="day", window=9, **options)[-1:],
        lambda: from_chunks(split(last, [0.3, 0.5])).summary("y", "p", cluster="day", **options),
    ]
    want = last.fit.summary("y", "p", cluster="day", **options)[SCORES]
    for call in calls:
        if metric.needs_rows:
            with pytest.raises(ValueError, match=f"'{metric.name}' needs all rows"):
                call()
        else:
            assert_same(call()[SCORES].reset_index(drop=True), want)


@each_metric
def test_compare_finds_the_better_model_or_refuses(sales, metric):
    sales, needed = suited(metric, sales)
    options = {**needed, "metric": metric, "weights": "w", "baseline": "bad"}
    if not metric.better or metric.interval is None:
        with pytest.raises(ValueError, match="compare cannot judge it"):
            sales.fit.compare("y", "p", **options)
    elif metric.name != "larger":  # which is no measure of fit
        result = sales.fit.compare("y", ["p", "same"], **options)
        assert result["verdict"].tolist() == ["better", "inconclusive"]
        assert result["p_value"][1] == 1


@each_metric
def test_long_data_and_the_mean_over_groups(sales, metric):
    sales, needed = suited(metric, sales)
    each = sales.fit.summary("y", "p", by="store", metrics=metric, **needed)
    long = as_long(sales.reset_index(), ["index", "store", "y"], needed.pop("quantiles", None))
    fit = long.fit.long("model", "index", quantile="level" if "level" in long else None)
    mean = fit.summary("y", "forecast", over="store", metrics=metric, **needed)
    want = each["value"].mean()
    if metric.name == "relative_mae":
        want = stats.gmean(each["value"])
    elif metric.name == "r2_baseline":
        want = 1 - stats.gmean(1 - each["value"])
    assert mean["value"][0] == pytest.approx(want, rel=1e-11)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.slow
def test_tables_and_plots_name_every_metric(sales, kind):
    metrics = KINDS[kind]
    sales, needed = suited(metrics[0], sales)
    options = {"metrics": metrics, "by": "region", "ci": 0.9, **needed}
    text = sales.fit.table("y", "p", **options).to_string()
    assert [metric for metric in metrics if metric.title not in text] == []
    figure = sales.fit.plot("y", "p", kind="metric", **options)
    assert len(figure.axes) == len(metrics)


@pytest.mark.parametrize("kind", KINDS)
def test_dask_gives_every_metric_that_merges(sales, kind):
    dd = pytest.importorskip("dask.dataframe")
    pytest.importorskip("pandas_fitstats.dask")
    merging = [metric for metric in KINDS[kind] if not metric.needs_rows]
    sales, needed = suited(merging[0], sales)
    options = {"metrics": merging, "by": "store", "ci": 0.9, "cluster": "day", **needed}
    ddf = dd.from_pandas(sales, npartitions=3)
    assert_same(
        ddf.fit.summary("y", "p", **options).compute(), sales.fit.summary("y", "p", **options)
    )
    with pytest.raises(ValueError, match="'spearman' needs all rows"):
        ddf.fit.summary("y", "p", metrics="spearman")


@pytest.mark.slow
def test_intervals_hold_the_true_value_about_as_often_as_they_claim():
    shares = coverage(groups=600, population=400_000)
    assert shares[~shares.between(0.92, 0.98)].to_dict() == {}


@pytest.mark.parametrize("noise", [0.03, 0.1, 0.3, 1])
def test_the_intervals_of_kge_hold_also_near_a_perfect_fit(noise):
    y, error = np.random.default_rng(0).normal([10, 0], [1, noise], (300_000, 2)).T
    frame, ratio = pd.DataFrame({"y": y, "p": y + error}), np.hypot(1, noise)
    result = frame.fit.summary(
        "y", "p", by=frame.index // 200, metrics=["kge", "kge_2012"], ci=0.95
    )
    truth = 1 - np.hypot(1 / ratio - 1, ratio - 1)
    assert 0.935 < ((result["ci_low"] < truth) & (truth < result["ci_high"])).mean() < 0.99


@pytest.mark.parametrize("constant", [1e24, 1e156])
@pytest.mark.parametrize("columns", [["y", "p"], ["p", "y"]])
def test_the_spread_of_errors_from_a_huge_constant_is_exact(constant, columns):
    frame = pd.DataFrame([(constant, 1e6 + x) for x in (0.1, -0.1, 0.6, 0.1, -0.5)], None, columns)
    for fit in (frame.fit, from_chunks(split(frame, [0.4, 0.6]))):
        assert_exact(fit.summary("y", "p", metrics=["error_sd", "explained_variance"]), frame)


@each_metric
def test_change_scores_each_side_as_summary_does(sales, metric):
    sales, needed = suited(metric, sales)
    sales["late"] = sales["day"] >= "2024-03-21"
    sides = {"on": "late", "before": False, "after": True}
    if "within" in metric.needs:
        with pytest.raises(ValueError, match="r2_within"):
            sales.fit.change("y", "p", metric=metric, **sides, **needed)
        return
    result = sales.fit.change("y", "p", metric=metric, **sides, **needed)
    want = sales.fit.summary("y", "p", by="late", metrics=metric, **needed)["value"]
    assert result.loc[0, ["before", "after"]].tolist() == pytest.approx(want.tolist(), rel=1e-11)


@pytest.mark.parametrize("metric", [*KINDS["quantiles"], *KINDS["probabilities"]], ids=repr)
def test_slices_find_the_store_that_got_the_bad_model_or_refuse(engine, sales, metric):
    sales, needed = suited(metric, sales)
    for column in sales.filter(regex="^p"):
        sales[column] = sales[column].mask(sales["store"] == 2, sales["bad" + column[1:]])
    options = {"features": ["store"], "metric": metric, "quantiles": needed.get("quantiles")}
    if metric.loss is None:
        with pytest.raises(ValueError, match=metric.name):
            sales.fit.slices("y", "p", **options)
        return
    for baseline in (None, "q") if metric.better else [None]:
        worst = sales.fit.slices("y", "p", baseline=baseline, **options).iloc[0]
        rows = sales.query(worst["slice"])
        assert set(rows["store"]) == {2}
        assert worst["value"] == pytest.approx(rows.fit.score("y", "p", metric=metric, **needed))
