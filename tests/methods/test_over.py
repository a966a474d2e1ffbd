"""``over`` gives what scoring each of its values and then averaging by hand would."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from pandas_fitstats import from_chunks
from tests.backtests import scorable_panels
from tests.reference import assert_same
from tests.strategies import cuts, split

MODELS = ["p", "q"]
LOSSES = {
    "rmse": lambda x: x,
    "mape": lambda x: x,
    "max_error": lambda x: x,
    "median_ae": lambda x: x,
    "r2": lambda x: -x,
    "spearman": lambda x: -x.round(13),
    "bias": abs,
    "slope": lambda x: abs(x - 1),
}
STATISTICS = ["value", "median", "sd", "mean_rank", "win_rate", "n_groups", "n_undefined"]


def weighted_median(values, weights):
    order = np.argsort(values)
    reached = np.cumsum([Fraction(float(w)) for w in weights[order]])
    half = reached[-1] / 2
    return (values[order][reached >= half][0] + values[order][reached > half][0]) / 2


def by_hand(frame, b, metric, model, average="equal", **options):
    """Average one model's scores over the column c with pandas, for a value of b or for all."""
    each = frame.fit.summary(
        "y", MODELS, by=["c"] if b is pd.NA else ["b", "c"], metrics=metric, **options
    )
    each = each if b is pd.NA else each[each["b"] == b]
    scores = each.pivot(index="c", columns="predicted", values="value")
    counted = scores.dropna(subset=model if options.get("missing") == "pairwise" else MODELS)
    if counted.empty:
        return [np.nan] * 5 + [0, len(scores)]
    own = each[each["predicted"] == model].set_index("c").loc[counted.index]
    weights = own.get("weight_sum", own["n"]).to_numpy(float)
    weights = weights if average == "weighted" else np.ones(len(own))
    shared = counted[scores.dropna(axis="columns", how="all").columns]
    losses = LOSSES[metric](shared.dropna())
    best = losses.eq(losses.min(axis=1), axis=0)
    values, count = counted[model].to_numpy(), len(counted)
    mean = np.average(values, weights=weights)
    variance = np.average((values - mean) ** 2, weights=weights)
    of_shared = weights[counted.index.isin(losses.index)]
    total = of_shared.sum() or np.nan
    return [
        mean,
        weighted_median(values, weights),
        np.sqrt(variance * count / (count - 1)) if count > 1 else np.nan,
        losses.rank(axis=1)[model] @ of_shared / total,
        (best[model] / best.sum(axis=1)) @ of_shared / total,
        count,
        len(scores) - count,
    ]


options = st.fixed_dictionaries(
    {
        "weights": st.sampled_from([None, "w"]),
        "weight_kind": st.sampled_from(["sampling", "frequency"]),
        "missing": st.sampled_from(["common", "pairwise"]),
        "average": st.sampled_from(["equal", "weighted"]),
        "min_n": st.sampled_from([1, 3]),
    }
)


@given(scorable_panels, st.sampled_from(sorted(LOSSES)), options, st.booleans())
def test_it_equals_scoring_and_then_averaging_in_groups_and_totals(frame, metric, options, sort):
    result = frame.fit.summary(
        "y", MODELS, by="b", over="c", metrics=metric, totals=True, sort=sort, **options
    )
    for _, row in result.iterrows():
        want = by_hand(frame, row["b"], metric, row["predicted"], **options)
        assert row[STATISTICS].tolist() == pytest.approx(want, rel=1e-10, abs=1e-12, nan_ok=True)
        assert (row["reason"] == "no_groups") == np.isnan(row["value"])


@given(scorable_panels, options, st.booleans(), st.booleans())
def test_groups_and_counts_of_rows_are_those_without_it(frame, options, sort, dropna):
    average = options.pop("average")
    options |= {"by": ["a", "b"], "totals": True, "sort": sort, "dropna": dropna}
    pooled = frame.fit.summary("y", MODELS, **options).drop(columns=["value", "reason"])
    result = frame.fit.summary("y", MODELS, over="c", average=average, **options)
    assert_same(result[pooled.columns], pooled)


@pytest.mark.slow
@given(scorable_panels, cuts, options)
def test_chunks_give_the_same(frame, cuts, options):
    options |= {"by": "a", "over": ["b", "c"], "totals": True, "ci": 0.9}
    for call in (
        lambda fit: fit.summary("y", MODELS, metrics=["rmse", "wape"], **options),
        lambda fit: fit.compare("y", "p", baseline="q", **options),
    ):
        whole, chunked = call(frame.fit), call(from_chunks(split(frame, cuts)))
        pd.testing.assert_frame_equal(chunked, whole, rtol=1e-7, check_dtype=False)


def test_every_method_and_front_end_takes_it(sales):
    each = sales.fit.explain("y", "p", by=["region", "day"])
    want = each.groupby(["region", "metric"], observed=True)["value"].mean()
    result = sales.groupby("region").fit.explain("y", "p", over="day")
    assert result["value"].tolist() == pytest.approx(want.tolist())
    for method in ("r2", "pearson", "rmse"):
        call = getattr(sales.fit, method)
        want = call("y", "p", by="store")["value"].mean()
        assert call("y", "p", over=sales["store"].to_numpy())["value"][0] == pytest.approx(want)


def test_dask_gives_the_same(sales):
    dd = pytest.importorskip("dask.dataframe")
    import pandas_fitstats.dask  # noqa: F401

    lazy = dd.from_pandas(sales.drop(columns="region"), npartitions=4)
    options = {"by": "store", "over": pd.Grouper(key="day", freq="W"), "ci": 0.9, "totals": True}
    for call in (
        lambda fit: fit.summary("y", MODELS, weights="w", average="weighted", **options),
        lambda fit: fit.summary("y", MODELS, wide=True, **options),
        lambda fit: fit.compare("y", "p", baseline="q", **options),
    ):
        result = call(lazy.fit)
        pd.testing.assert_frame_equal(result.compute(), call(sales.fit))
        assert result.dtypes.equals(call(sales.fit).dtypes)


def test_the_columns(sales):
    result = sales.fit.rmse("y", "p", over="store", ci=0.9, weights="w")
    assert list(result)[3:] == [
        *("value", "reason", "ci_low", "ci_high", "ci_reason"),
        *STATISTICS[1:],
        *("n", "n_dropped", "weight_sum", "n_eff", "n_units"),
    ]


@pytest.mark.parametrize("folds", [2, 3, 40])
def test_the_interval_and_the_test_are_students(sales, folds):
    sales["fold"] = np.arange(600) % folds
    p, q = (sales.fit.rmse("y", model, by="fold")["value"] for model in MODELS)
    result = sales.fit.rmse("y", "p", over="fold", ci=0.9).iloc[0]
    want = stats.ttest_1samp(p, 0).confidence_interval(0.9)
    assert [result["ci_low"], result["ci_high"]] == pytest.approx(want, rel=1e-12)

    result = sales.fit.compare("y", "p", baseline="q", over="fold").iloc[0]
    test = stats.ttest_rel(p, q)
    columns = ["value", "baseline_value", "diff", "ci_low", "ci_high", "p_value", "win_rate"]
    want = [p.mean(), q.mean(), (p - q).mean(), *test.confidence_interval(), test.pvalue]
    assert result[columns].tolist() == pytest.approx([*want, (p < q).mean()], rel=1e-9)
    assert result["verdict"] == ("better" if test.pvalue < 0.05 else "inconclusive")


def test_a_weighted_mean_leaves_out_each_value_in_turn(sales):
    each = sales.fit.rmse("y", "p", by="day", weights="w")
    x, w = each["value"].to_numpy(), each["weight_sum"].to_numpy()
    without = [np.average(np.delete(x, i), weights=np.delete(w, i)) for i in range(len(x))]
    error = np.std(without) * np.sqrt(len(x) - 1)
    want = stats.t.interval(0.95, w.sum() ** 2 / (w @ w) - 1, np.average(x, weights=w), error)
    options = {"weights": "w", "average": "weighted", "ci": 0.95, "serial": False}
    result = sales.fit.rmse("y", "p", over="day", **options)
    assert result.loc[0, ["ci_low", "ci_high"]].tolist() == pytest.approx(want, rel=1e-10)


def test_an_interval_stays_in_range_and_needs_two_values():
    frame = pd.DataFrame({"g": list("aab"), "fold": [0, 1, 0], "y": 0, "p": [1, 9, 2]})
    result = frame.fit.rmse("y", "p", by="g", over="fold", ci=0.95)
    assert result["ci_low"][0] == 0
    assert result.loc[1, ["value", "ci_reason"]].tolist() == [2, "too_few_units"]


def test_a_test_leaves_out_what_is_undefined_for_the_baseline(sales):
    sales.loc[sales["store"] == 0, "q"] = 1.0
    p, q = (sales.fit.pearson("y", model, by="store")["value"][1:] for model in MODELS)
    result = sales.fit.compare("y", "p", baseline="q", over="store", metric="pearson").iloc[0]
    assert result[["value", "p_value", "n_groups", "n_undefined"]].tolist() == pytest.approx(
        [p.mean(), stats.ttest_rel(p, q).pvalue, 5, 1]
    )


@pytest.mark.parametrize("metric", ["spearman", "median_ae", "max_error"])
def test_the_t_test_serves_ranks_and_extremes_too(sales, metric):
    p, q = (sales.fit.summary("y", x, by="store", metrics=metric)["value"] for x in MODELS)
    options = {"by": "region", "over": "store", "totals": True, "metric": metric}
    total = sales.fit.compare("y", "p", baseline="q", **options).iloc[-1]
    want = [p.mean(), q.mean(), stats.ttest_rel(p, q).pvalue]
    assert total[["value", "baseline_value", "p_value"]].tolist() == pytest.approx(want)


def test_chunks_refuse_ranks(sales):
    with pytest.raises(ValueError, match="spearman"):
        from_chunks([sales]).summary("y", "p", over="store", metrics="spearman")


def test_a_baseline_is_applied_within_each_value(sales):
    want = 1 - stats.gmean(1 - sales.fit.r2("y", "p", by="store", baseline="q")["value"])
    result = sales.fit.r2("y", "p", over="store", baseline="q")
    assert result.loc[0, ["metric", "value"]].tolist() == ["r2_baseline", pytest.approx(want)]


def test_scores_that_differ_only_by_rounding_tie(sales):
    sales["scaled"] = 3.7 * sales["p"] + 0.1
    result = sales.fit.pearson("y", ["p", "scaled"], over="day")
    assert result[["mean_rank", "win_rate"]].to_numpy().tolist() == [[1.5, 0.5]] * 2
    test = sales.fit.compare("y", "p", baseline="scaled", over="day", metric="pearson")
    assert test.loc[0, ["verdict", "win_rate"]].tolist() == ["inconclusive", 0.5]


@pytest.mark.parametrize("count", [3, 300])
def test_any_number_of_models_is_ranked(count):
    rng = np.random.default_rng(0)
    errors = pd.DataFrame(rng.integers(0, 6, (20, count)))
    errors = errors.mask(rng.random((20, count)) < 0.3 / count)
    result = errors.fit.rmse(np.zeros(20), errors.columns, over=errors.index, missing="pairwise")
    shared = errors.dropna()
    assert result["mean_rank"].tolist() == pytest.approx(shared.rank(axis=1).mean().tolist())
    assert result["shared_value"].tolist() == pytest.approx(shared.mean().tolist())
    assert set(result["n_shared"]) == {len(shared)}
    best = shared.eq(shared.min(axis=1), axis=0)
    wins = best.div(best.sum(axis=1), axis=0)
    assert result["win_rate"].tolist() == pytest.approx(wins.mean().tolist())


def test_a_mean_that_says_nothing_of_the_fit_is_not_ranked(sales):
    result = sales.fit.summary("y", MODELS, over="store", metrics="predicted_mean")
    assert result["value"].tolist() == pytest.approx(
        sales.groupby("store")[MODELS].mean().mean().tolist()
    )
    assert result[["mean_rank", "win_rate"]].isna().all(axis=None)


def test_each_actual_has_its_own_ranking(sales):
    sales["z"] = sales["y"].mask(sales["store"] == 0)
    result = sales.fit.rmse(["y", "y", "z"], ["p", "q", "q"], over="store")
    assert result[["mean_rank", "n_groups"]].to_numpy().tolist() == [[1, 6], [2, 6], [1, 5]]


@pytest.mark.parametrize("scale", [1e-300, 1e-170, 1.0, 1e170, 2e307])
@pytest.mark.parametrize("weight", [1e-300, 1.0, 1e308])
def test_scores_and_weights_of_any_size(scale, weight):
    frame = pd.DataFrame({"y": 0.0, "p": np.array([2, 4, 6, 8]) * scale, "w": weight})
    result = frame.fit.rmse("y", "p", over=frame.index, weights="w", average="weighted").iloc[0]
    want = [5 * scale, 5 * scale, np.sqrt(20 / 3) * scale, 4]
    assert result[["value", "median", "sd", "n_eff"]].tolist() == pytest.approx(want, 1e-14, 0)


def test_many_equal_scores_have_that_mean_and_no_spread():
    frame = pd.DataFrame({"y": 0.0, "p": 0.1, "series": range(200_000)})
    result = frame.fit.summary("y", "p", over="series", metrics="mae")
    assert result.loc[0, ["value", "median", "sd"]].tolist() == [0.1, 0.1, 0]


@pytest.mark.parametrize(
    "over", ["store", ["store", "late"], pd.Grouper(key="day", freq="W")], ids=str
)
@pytest.mark.parametrize("by", [None, "region"])
def test_dropna_counts_the_rows_that_have_no_value_as_dropped(sales, over, by):
    sales["late"] = sales.index > 300
    sales["region"] = sales["region"].mask(sales.index % 7 == 0)
    unnamed = sales.index % 5 == 0
    gapped = sales.assign(store=sales["store"].mask(unnamed), day=sales["day"].mask(unnamed))
    options = {"by": by, "over": over, "dropna": True, "totals": True}
    options["metrics"] = ["rmse", "median_ae", "spearman"]
    result, want = (x.fit.summary("y", MODELS, **options) for x in (gapped, sales[~unnamed]))
    assert_same(result.loc[:, :"n_groups"], want.loc[:, :"n_groups"])
    assert result["n"].equals(want["n"])
    assert result["n_dropped"].iloc[-1] == unnamed[sales["region"].notna() | (by is None)].sum()


def test_periods_with_no_rows_are_not_values(sales):
    gapped = sales[sales["day"].dt.day % 2 == 0]
    result = gapped.fit.rmse("y", "p", over=pd.Grouper(key="day", freq="D"))
    assert result.loc[0, ["n_groups", "n_undefined"]].tolist() == [gapped["day"].nunique(), 0]


def test_a_lone_time_key_keeps_its_empty_periods(sales):
    gapped = sales[sales["day"].dt.day % 2 == 0]
    options = {"over": "store", "weights": "w", "average": "weighted", "totals": True, "ci": 0.9}
    by_day = gapped.fit.rmse("y", "p", by="day", **options)
    for result in (
        gapped.fit.rmse("y", "p", by=pd.Grouper(key="day", freq="D"), **options),
        gapped.resample("D", on="day").fit.rmse("y", "p", **options),
    ):
        empty = result["n"] == 0
        assert result.loc[empty, "reason"].tolist() == ["no_groups"] * 19
        assert_same(result[~empty].reset_index(drop=True), by_day)


def test_an_empty_frame_has_one_group_without_keys_and_none_with(sales):
    options = {"over": "store", "ci": 0.9, "totals": True, "weights": "w", "average": "weighted"}
    assert sales[:0].fit.r2("y", "p", **options)["reason"].tolist() == ["no_groups"]
    full, empty = (x.fit.r2("y", "p", by="region", **options) for x in (sales, sales[:0]))
    pd.testing.assert_frame_equal(empty, full[:0])


@pytest.mark.parametrize(
    ("error", "message", "options"),
    [
        (KeyError, "over: there is no column 'stor'.*'store'", {"over": "stor"}),
        (ValueError, "over has length 2", {"over": np.arange(2)}),
        (ValueError, "average must be one of", {"over": "store", "average": "median"}),
        (ValueError, "Add over", {"average": "weighted"}),
    ],
)
def test_wrong_arguments(sales, error, message, options):
    with pytest.raises(error, match=message):
        sales.fit.rmse("y", "p", **options)


def test_methods_that_cannot_average_refuse_it(sales):
    with pytest.raises(TypeError, match=r"rolling\(\) has no option 'over'.*summary"):
        sales.fit.rolling("y", "p", on="day", window=7, over="store")
    with pytest.raises(TypeError, match=r"line\(\) has no option 'over'"):
        sales.fit.line("y", "p", over="store")
