"""Paired tests against a baseline, or against the best model."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.multitest import multipletests

from pandas_fitstats import from_chunks, metrics
from tests.benchmarks.alarms import frame_of
from tests.leave_one_out import SCALES, direct, jackknife
from tests.reference import POINT_METRICS, assert_same
from tests.strategies import panels


@given(panels(), st.sampled_from([None, "c"]), st.sampled_from(["rmse", "r2", "r2_within"]))
@np.errstate(all="ignore")
def test_the_difference_equals_brute_force(frame, cluster, metric):
    options = {"metric": metric, "weights": "w", "cluster": cluster, "ci": 0.9}
    got = frame.fit.compare("y", "p", baseline="q", by="b", totals=True, **options).iloc[-1]
    rows = frame.dropna(subset=["y", "p", "q"]).query("w > 0").assign(cell=lambda x: x["b"])
    forward, _ = SCALES[metric]
    plain, on_scale = (
        jackknife(lambda x, f=f: f(direct(metric, x)) - f(direct(metric, x, "q")), rows, cluster)
        for f in (np.asarray, forward)
    )
    if plain is None or not np.isfinite(plain).all():
        assert pd.notna(got["ci_reason"]) and np.isnan(got["p_value"])
        assert got["verdict"] == "inconclusive"
        return
    (diff, plain_error, _, _), (distance, error, df, _) = plain, on_scale
    want = [diff, distance / error, df, 2 * stats.t.sf(abs(distance) / error, df)]
    assert got[["diff", "statistic", "df", "p_value"]].tolist() == pytest.approx(want, rel=1e-6)
    outer = got["ci_high" if diff > 0 else "ci_low"]
    assert abs(outer - diff) == pytest.approx(plain_error * stats.t.ppf(0.95, df), rel=1e-6)
    assert (got["ci_low"] * got["ci_high"] > 0) == (got["p_value"] < 0.1)


def test_the_columns(sales):
    assert " ".join(sales.fit.compare("y", "p", baseline="q", by="store")) == (
        "store actual predicted baseline metric value baseline_value diff reason "
        "ci_low ci_high ci_reason statistic df p_value p_adjusted verdict n n_dropped"
    )


@pytest.mark.parametrize(("adjust", "method"), [("holm", "holm"), ("fdr", "fdr_bh"), (None, None)])
def test_adjustment_over_the_defined_rows_matches_statsmodels(sales, adjust, method):
    result = sales.fit.compare("y", ["p", "w"], baseline="q", by=["day", "region"], adjust=adjust)
    defined = result.dropna(subset="p_value")
    assert 0 < len(defined) < len(result)
    want = multipletests(defined["p_value"], method=method)[1] if method else defined["p_value"]
    np.testing.assert_allclose(defined["p_adjusted"], want, rtol=1e-12)
    assert (result["verdict"] != "inconclusive").equals(result["p_adjusted"] < 0.05)


@pytest.mark.parametrize(
    "metric", [name for name, m in POINT_METRICS.items() if m.better and m.interval]
)
def test_the_verdict_follows_each_metrics_direction(sales, metric):
    sales["bad"] = 0.5 * sales["q"]
    options = {"metric": metric, "n_params": 2}
    assert sales.fit.compare("y", "p", baseline="bad", **options)["verdict"][0] == "better"
    assert sales.fit.compare("y", "bad", baseline="p", **options)["verdict"][0] == "worse"


def test_equal_predictions_and_equal_metrics_are_no_evidence(sales):
    same = sales.assign(q=sales["p"]).fit.compare("y", "p", baseline="q").iloc[0]
    assert same[["diff", "ci_low", "ci_high", "p_value"]].tolist() == [0, 0, 0, 1]
    rescaled = sales.assign(q=0.3 * sales["p"] + 7).fit.compare(
        "y", "p", baseline="q", by="store", metric="pearson"
    )
    assert rescaled["p_value"].min() > 0.99


def test_an_undefined_baseline_gives_its_reason(sales):
    result = sales.assign(q=1).fit.compare("y", "p", baseline="q", metric="pearson").iloc[0]
    assert result["reason"] == result["ci_reason"] == "constant_predicted"
    assert result[["value", "diff", "p_adjusted"]].isna().all()


@pytest.mark.parametrize(
    ("message", "options"),
    [
        ("'bias' has no better direction.*rmse", {"metric": "bias"}),
        ("adjust must be one of", {"adjust": "bonferroni"}),
        ("ci must be a level", {"ci": None}),
        ("compare needs baseline", {"baseline": None}),
    ],
)
def test_wrong_comparisons(sales, message, options):
    with pytest.raises(ValueError, match=message):
        sales.fit.compare("y", "p", **{"baseline": "q", **options})


@pytest.mark.parametrize("units", [{}, {"over": "store"}], ids=str)
def test_the_baseline_among_the_predictions_is_not_counted_as_a_test(sales, units):
    sales["near"] = sales["q"] + np.sin(sales.index)
    alone = sales.fit.compare("y", ["p", "near"], baseline="q", **units)
    beside = sales.fit.compare("y", ["p", "near", "q"], baseline="q", **units)
    assert beside["p_adjusted"].tolist() == [*alone["p_adjusted"], 1]


def test_other_values_under_the_baselines_name_are_tested(sales):
    result = sales.fit.compare("y", sales["q"] + 20, baseline="q")
    assert result.loc[0, ["predicted", "baseline", "verdict"]].tolist() == ["q", "q", "worse"]


@pytest.mark.parametrize("units", [{}, {"cluster": "row"}, {"over": "row"}], ids=str)
@pytest.mark.parametrize("metric", ["mae", metrics.hit_rate(1)], ids=str)
def test_a_few_units_that_all_agree_prove_no_more_than_coins_would(units, metric):
    def tested(rows):
        frame = pd.DataFrame({"y": 1e6, "p": 1e6 + 0.1, "q": 1e6 + 2.3, "row": range(rows)})
        return frame.fit.compare("y", "p", baseline="q", metric=metric, **units).iloc[0]

    assert {tested(rows)["ci_reason"] for rows in (2, 5)} == {"too_few_units"}
    assert tested(6)["p_value"] == pytest.approx(2 * stats.t.sf(6, 5))
    assert tested(100)["verdict"] == "better"


@pytest.mark.parametrize("units", [{}, {"over": "store"}], ids=str)
@pytest.mark.parametrize("metric", ["relative_mae", "r2_baseline"])
def test_a_ratio_gives_the_same_test_from_both_sides(sales, metric, units):
    one, other = (
        sales.fit.compare("y", p, baseline=q, metric=metric, **units) for p, q in ("pq", "qp")
    )
    ends = pd.concat([one, other])[["ci_low", "diff", "ci_high"]].to_numpy()
    ratios = 1 + ends if metric == "relative_mae" else 1 - ends
    assert ratios[0] * ratios[1, ::-1] == pytest.approx(1)
    assert one["p_value"][0] == pytest.approx(other["p_value"][0])
    assert (one["verdict"][0], other["verdict"][0]) == ("better", "worse")


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"cluster": "day", "weights": "w"},
        {"over": "day"},
        {"metric": "r2", "weights": np.arange(600) % 3, "weight_kind": "frequency"},
        {"metric": "median_ae"},
        {"metric": metrics.hit_rate(3), "cluster": "day"},
    ],
    ids=lambda options: " ".join(options),
)
def test_without_a_baseline_each_model_is_tested_against_the_best_of_its_group(sales, options):
    sales["r"] = sales["y"] + (sales["q"] - sales["y"]) * np.where(sales["store"] < 2, 0.2, 0.7)
    models, options = ["q", "p", "r"], options | {"by": "region", "totals": True}
    result = sales.fit.compare("y", models, **options)
    assert result["baseline"].tolist()[:6] == ["p"] * 3 + ["r"] * 3
    assert (result["verdict"] == "best").equals(result["predicted"] == result["baseline"])
    for first in (0, 3, 6):
        group = result[first : first + 3]
        want = sales.fit.compare("y", models, baseline=group["baseline"].iloc[0], **options)
        numbers = ["value", "baseline_value", "diff", "ci_low", "ci_high", "p_value"]
        np.testing.assert_allclose(group[numbers], want[first : first + 3][numbers], rtol=1e-9)
        others = group[group["verdict"] != "best"]
        # Three models make three pairs, and the two that remain make one.
        smaller, larger = sorted(others["p_value"])
        holm = np.minimum([3 * smaller, max(3 * smaller, larger)], 1)
        np.testing.assert_allclose(sorted(others["p_adjusted"]), holm)


def test_one_of_many_equal_models_is_seldom_called_worse():
    errors = np.random.default_rng(0).normal(size=(6, 500, 100))
    frame = frame_of(**dict(zip("abcde", errors, strict=False)), f=2 * errors[5])
    result = frame.fit.compare("y", list("abcdef"), by="g")
    worse = (result["verdict"] == "worse").groupby(result["predicted"], observed=True).mean()
    assert worse.drop("f").max() < 0.05 and worse["f"] > 0.99


@pytest.mark.parametrize("units", [{"cluster": "day"}, {"over": "day"}], ids=str)
def test_the_best_of_an_undefined_group_is_missing_also_in_chunks(sales, units):
    sales.loc[sales["store"] == 0, "p"] = np.nan
    options = {"by": "store", "sort": False, **units}
    result = sales.fit.compare("y", ["p", "q"], **options)
    undefined = result[result["store"] == 0]
    assert undefined["baseline"].isna().all() and set(undefined["verdict"]) == {"inconclusive"}
    chunks = from_chunks([sales[:200], sales[200:]])
    assert_same(chunks.compare("y", ["p", "q"], **options), result)


def test_each_actual_has_its_own_best(sales):
    result = sales.assign(z=sales["q"] + 1).fit.compare(["y", "y", "z", "z"], ["p", "q", "p", "q"])
    assert result["baseline"].tolist() == ["p", "p", "q", "q"]


def test_models_on_different_rows_have_no_best(sales):
    with pytest.raises(ValueError, match=r"pairwise.*baseline="):
        sales.fit.compare("y", ["p", "q"], missing="pairwise")
