"""Paired tests against a baseline."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.multitest import multipletests

from tests.leave_one_out import direct, jackknife
from tests.reference import POINT_METRICS
from tests.strategies import panels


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
    margin = error * stats.t.ppf(0.95, freedom)
    want = [diff, diff - margin, diff + margin, 2 * stats.t.sf(abs(diff) / error, freedom)]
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
