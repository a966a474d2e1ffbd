"""Keys that cut across each other are clustered both ways."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from pandas_fitstats import from_chunks
from tests.benchmarks import alarms
from tests.leave_one_out import PLAIN_MAE
from tests.reference import assert_same

MAE = {"baseline": "b", "metric": PLAIN_MAE}


@pytest.fixture
def panel():
    """Twelve series on nine days, with two rows for each, in no order."""
    rng = np.random.default_rng(0)
    sku, step, _ = np.indices((12, 9, 2)).reshape(3, -1)
    gap = rng.uniform(-1, 1, 12)[sku] + rng.uniform(-1, 1, 9)[step] + rng.uniform(-1, 1, len(sku))
    frame = pd.DataFrame({"sku": sku, "step": step, "y": 0.0, "a": 20 + gap, "b": 20.0})
    frame = frame.assign(day=alarms.days(9)[step], region=sku % 2, y=rng.normal(size=len(sku)))
    frame[["a", "b"]] += frame[["y", "y"]].to_numpy()
    return frame.sample(frac=1, random_state=0, ignore_index=True)


@pytest.mark.parametrize(
    "units", [{"cluster": ["sku", "step"]}, {"over": "sku", "cluster": "step"}], ids=str
)
def test_the_error_is_that_of_statsmodels(panel, units):
    api = pytest.importorskip("statsmodels.api")
    clusters = {"groups": panel[["sku", "step"]].to_numpy()}
    model = api.OLS(panel["a"] - panel["b"], np.ones(len(panel)))
    want = model.fit(cov_type="cluster", cov_kwds=clusters, use_t=True)
    for fit in (panel.fit, from_chunks([panel[:99], panel[99:]])):
        got = fit.compare("y", "a", **MAE, **units).iloc[0]
        assert got["statistic"] == pytest.approx(want.tvalues.item())
        assert got[["df", "n_units"]].tolist() == pytest.approx([8, 9])


def test_a_key_with_under_five_values_is_skipped(panel):
    few = panel[panel["step"] < 4]
    means = few.groupby("sku")[["a", "b"]].mean()
    want = pytest.approx(stats.ttest_rel(means["a"], means["b"]).pvalue)
    for units in ({"cluster": ["sku", "day"]}, {"over": "sku", "cluster": "day"}):
        assert few.fit.compare("y", "a", **MAE, **units)["p_value"][0] == want
    of_groups = panel.fit.compare("y", "a", **MAE, cluster=["sku", "day"], by=panel["step"] < 4)
    assert of_groups["p_value"][1] == want


@pytest.mark.parametrize("metric", ["rmse", "r2", "median_ae", "relative_mae"])
def test_over_takes_an_index_of_times_as_its_cluster(panel, metric):
    options = {"baseline": "b", "metric": metric, "over": "sku", "by": "region", "totals": True}
    want = panel.fit.compare("y", "a", cluster="day", **options)
    indexed = panel.set_index("day")
    assert_same(indexed.fit.compare("y", "a", **options), want)
    alone = panel.fit.compare("y", "a", **options)
    assert_same(indexed.fit.compare("y", "a", serial=False, **options), alone)
    assert (want["p_value"] > alone["p_value"]).all()
    if metric != "median_ae":
        assert_same(from_chunks([indexed[:99], indexed[99:]]).compare("y", "a", **options), want)


def test_the_best_model_is_tested_as_a_baseline_is(panel):
    options = {"over": "sku", "cluster": "day"}
    result = panel.fit.compare("y", ["a", "b"], **options).query("verdict != 'best'").iloc[0]
    want = panel.fit.compare("y", result["predicted"], baseline=result["baseline"], **options)
    assert result["p_value"] == pytest.approx(want["p_value"][0])


def test_times_that_lie_within_the_values_of_over_change_nothing(panel):
    options = {"over": "fold", "ci": 0.9}
    panel["fold"] = panel["step"] // 3
    assert_same(*(x.fit.rmse("y", "a", **options) for x in (panel.set_index("day"), panel)))


def test_a_missing_time_in_the_index_drops_no_row(panel):
    indexed = panel.set_index(panel["day"].mask(panel.index < 20))
    with_interval, without = (indexed.fit.rmse("y", "a", over="sku", ci=x) for x in (0.9, None))
    assert_same(with_interval[list(without)], without)


@pytest.mark.parametrize(
    "units", [{"cluster": ["sku", "day"]}, {"over": "sku", "index": True}], ids=str
)
def test_series_that_share_their_bad_days_raise_few_false_alarms(units):
    assert alarms.share_found(alarms.crossed(groups=150, **units)) < 0.08
    assert alarms.share_found(alarms.crossed(2, groups=50, **units)) > 0.9
