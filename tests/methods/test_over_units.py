"""``over`` with clusters, ratios, weights that would cancel, and many models."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from pandas_fitstats import from_chunks
from pandas_fitstats.pipeline import reader
from tests.reference import assert_same


@pytest.mark.parametrize("average", ["equal", "weighted"])
def test_clusters_of_values_are_left_out_together(sales, average):
    sales["shop"] = sales.index % 30
    sales["town"] = sales["shop"] ** 2 % 11
    each = sales.fit.rmse("y", "p", by=["town", "shop"], weights="w")
    weights = each["weight_sum"] if average == "weighted" else pd.Series(1.0, each.index)
    towns = weights.groupby(each["town"]).sum()
    others = [each["town"] != town for town in towns.index]
    without = [np.average(each["value"][kept], weights=weights[kept]) for kept in others]
    want = stats.t.interval(
        0.9,
        towns.sum() ** 2 / (towns @ towns) - 1,
        np.average(each["value"], weights=weights),
        np.std(without) * np.sqrt(len(towns) - 1),
    )
    options = {"over": "shop", "cluster": "town", "weights": "w", "average": average, "ci": 0.9}
    for fit in (sales.fit, from_chunks([sales[:100], sales[100:]])):
        result = fit.rmse("y", "p", **options)
        assert result.loc[0, ["ci_low", "ci_high"]].tolist() == pytest.approx(want)


def test_clusters_that_are_times_put_the_values_in_order(sales):
    sales["name"] = sales["day"].dt.strftime("%A %d %B")
    sales.loc[:9, "day"] = pd.NaT
    options = {"baseline": "q", "by": "region", "totals": True, "dropna": True}
    result = sales.fit.compare("y", "p", over="name", cluster="day", **options)
    want = sales.fit.compare("y", "p", over="day", **options)
    assert_same(*(x.drop(columns="n_undefined") for x in (result, want)))


def test_a_ratio_is_a_geometric_mean_without_the_values_that_have_no_error(sales):
    sales["p"] = sales["p"].mask(sales["store"] == 0, sales["y"])
    sales["q"] = sales["q"].mask(sales["store"] == 1, sales["y"])
    options = {"baseline": "q", "metrics": "relative_mae"}
    ratios = sales.fit.summary("y", "p", by="store", **options)["value"][2:]
    result = sales.fit.summary("y", "p", over="store", ci=0.9, **options).iloc[0]
    bounds = np.exp(stats.ttest_1samp(np.log(ratios), 0).confidence_interval(0.9))
    columns = ["value", "ci_low", "ci_high", "median", "n_groups", "n_undefined"]
    want = [stats.gmean(ratios), *bounds, ratios.median(), 4, 2]
    assert result[columns].tolist() == pytest.approx(want)


def test_two_values_that_agree_give_no_interval_unless_they_are_perfect():
    frame = pd.DataFrame({"y": 0, "p": 1, "fold": [0, 0, 1, 1]})
    result = frame.fit.rmse("y", ["p", "y"], over="fold", ci=0.9)
    assert result["ci_reason"][0] == "too_few_units"
    assert result.loc[1, ["ci_low", "ci_high"]].tolist() == [0, 0]


@pytest.mark.parametrize("scale", [1e-200, 0.1, 1e200])
def test_weights_that_would_cancel_raise_unless_average_is_given(sales, scale):
    sales["size"] = (1 + sales["store"]) * scale
    for fit in (sales.fit, from_chunks([sales[:100], sales[100:]])):
        with pytest.raises(ValueError, match=r'cancel out.*average="weighted"'):
            fit.rmse("y", "p", over="store", weights="size")
    want = pytest.approx(sales.fit.rmse("y", "p", by="store")["value"].mean())
    assert (
        sales.fit.rmse("y", "p", over="store", weights="size", average="equal")["value"][0] == want
    )
    assert sales.fit.rmse("y", "p", over="store", weights=np.full(600, scale))["value"][0] == want


def test_models_with_gaps_are_ranked_on_what_they_share():
    errors = {"full": [1, 100, 5], "partial": [2, None, 4], "elsewhere": [None, None, 3]}
    frame = pd.DataFrame(errors).assign(y=0, target=range(3), region=["a", "a", "b"])
    result = frame.fit.rmse("y", list(errors), by="region", over="target", missing="pairwise")
    columns = ["value", "shared_value", "n_shared", "mean_rank", "win_rate"]
    np.testing.assert_array_equal(result[columns][:2], [[50.5, 1, 1, 1, 1], [2, 2, 1, 2, 0]])
    assert result.groupby("region")["win_rate"].sum().tolist() == [1, 1]


@pytest.mark.parametrize(
    "call",
    [
        lambda fit, models, **options: fit.summary(
            "y", models, over="day", ci=0.9, metrics=["r2", "median_ae"], totals=True, **options
        ),
        lambda fit, models, **options: fit.summary(
            "y", models, over="day", average="weighted", missing="pairwise", **options
        ),
        lambda fit, models, **options: fit.r2("y", models, cluster="day", ci=0.9, **options),
        lambda fit, models, **options: fit.compare(
            "y", models, baseline="q", over="day", **options
        ),
        lambda fit, models, **options: fit.compare("y", models, over="day", **options),
        lambda fit, models, **options: fit.compare(
            "y", models, cluster="day", totals=True, **options
        ),
        lambda fit, models, **options: fit.change(
            "y", models, on="day", before="2024-03", after="2024-04", ci=0.9, **options
        ),
    ],
)
def test_a_few_models_at_a_time_give_the_result_of_all_at_once(sales, monkeypatch, call):
    rng = np.random.default_rng(0)
    noise = pd.DataFrame(rng.normal(size=(600, 11))).mask(rng.random((600, 11)) < 0.01)
    frame = sales.join(noise.add(sales["y"], axis=0).add_prefix("m"))
    arguments = frame.fit, [f"m{number}" for number in range(11)]
    at_once = call(*arguments, by="region", weights="w", sort=False)
    monkeypatch.setattr(reader, "_CELLS", 1)
    monkeypatch.setattr("pandas_fitstats.methods.over.BLOCK", 100)
    assert_same(call(*arguments, by="region", weights="w", sort=False), at_once)
