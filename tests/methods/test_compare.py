"""Paired tests against a baseline, or against the best model."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.multitest import multipletests

from pandas_fitstats import from_chunks, metrics
from tests.benchmarks.alarms import compare_tails, frame_of, share_found
from tests.leave_one_out import SCALES, direct, jackknife
from tests.reference import POINT_METRICS, assert_same
from tests.strategies import panels


def on_scale(forward, metric, model, rows):
    return forward(direct(metric, rows, model))


def of_clear_lead(metric, rows, cluster):
    """Give the bound of the difference that faces 0, and the p-value, from the metric's scale."""
    forward, _ = SCALES[metric]
    model, baseline = (partial(on_scale, forward, metric, name) for name in "pq")
    lead, error, freedom, _ = jackknife(lambda x: model(x) - baseline(x), rows, cluster)
    if not (abs(lead) > np.log(2) and np.isfinite(error)):
        return 0, 1
    error = 1.2 * with_longer_tail(error, lead, metric, rows, cluster, forward)
    scores = np.array(
        [jackknife(partial(direct, metric, predicted=x), rows, cluster)[0] for x in "pq"]
    )
    winners_loss = scores.min() if metric == "rmse" else 1 - scores.max()
    least = max(abs(lead) - error * stats.t.ppf(0.95, freedom), 0) * winners_loss
    return np.sign(lead) * least, 2 * stats.t.sf(abs(lead) / error, freedom)


def with_longer_tail(error, diff, metric, rows, cluster, forward=np.asarray):
    """Stretch the part of the winner's error that the loser does not share."""
    better, z = POINT_METRICS[metric].better, 1.96
    errors, tails = [], []
    for model in "pq" if diff * better > 0 else "qp":
        score = partial(on_scale, forward, metric, model)
        _, own, freedom, skew = jackknife(score, rows, cluster)
        skew, t = max(-better * skew, 0), z + 2.37 / freedom + 2.8 / freedom**2
        errors.append(own)
        tails.append(t + skew * (2 * z**2 + 1) / 6 + skew**2 * 5 * z * (4 * z**2 - 1) / 72)
    correlation = max((errors[0] ** 2 + errors[1] ** 2 - error**2) / (2 * np.prod(errors)), 0)
    stretch = np.clip((tails[0] / tails[1] / 1.2) ** 3, 1, 4)
    return np.sqrt(error**2 + errors[0] ** 2 * (1 - correlation**2) * (stretch**2 - 1))


@given(panels(), st.sampled_from([None, "c"]), st.sampled_from(["rmse", "r2", "r2_within"]))
@np.errstate(all="ignore")
def test_the_difference_equals_brute_force(frame, cluster, metric):
    options = {"metric": metric, "weights": "w", "cluster": cluster, "ci": 0.9}
    got = frame.fit.compare("y", "p", baseline="q", by="b", totals=True, **options).iloc[-1]
    rows = frame.dropna(subset=["y", "p", "q"]).query("w > 0").assign(cell=lambda x: x["b"])
    found = jackknife(lambda x: direct(metric, x) - direct(metric, x, "q"), rows, cluster)
    if found is None or not np.isfinite(found).all():
        assert (pd.notna(got["ci_reason"]), np.isnan(got["p_value"]), got["verdict"]) == (
            True,
            True,
            "inconclusive",
        )
        return
    diff, error, freedom, _ = found
    error = with_longer_tail(error, diff, metric, rows, cluster)
    margin = error * stats.t.ppf(0.95, freedom)
    want = [diff, diff - margin, diff + margin, 2 * stats.t.sf(abs(diff) / error, freedom)]
    if abs(diff) < 6 * error:
        bound, p_value = of_clear_lead(metric, rows, cluster)
        want[1] = max(want[1], bound) if bound > 0 else want[1]
        want[2] = min(want[2], bound) if bound < 0 else want[2]
        want[3] = min(want[3], p_value)
    assert got[["diff", "ci_low", "ci_high", "p_value"]].tolist() == pytest.approx(want, rel=1e-6)


def test_the_columns(sales):
    assert " ".join(sales.fit.compare("y", "p", baseline="q", by="store")) == (
        "store actual predicted baseline metric value baseline_value diff reason "
        "ci_low ci_high ci_reason p_value p_adjusted verdict n n_dropped"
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
    "metric", [name for name, m in POINT_METRICS.items() if m.better and m.spread]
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


def test_a_winner_with_a_longer_tail_is_seldom_believed_by_chance():
    assert share_found(compare_tails("lognormal", "normal", 200, groups=1000)) < 0.08
    assert share_found(compare_tails("normal", "normal", 200, 1.25, groups=1000)) > 0.83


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
        holm = multipletests(others["p_value"], method="holm")[1]
        np.testing.assert_allclose(others["p_adjusted"], holm)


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
