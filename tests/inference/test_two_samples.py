"""The test of ``change`` pools the variance of both sides, or pairs what they share."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from tests.benchmarks import alarms
from tests.leave_one_out import PLAIN_MAE

MONTHS = {"on": "day", "before": "2024-01", "after": "2024-02", "ci": 0.95}


def daily(days=60, rows=50):
    day = alarms.days(days).repeat(rows)
    return pd.DataFrame({"day": day, "y": 0.0, "p": np.random.default_rng(0).normal(size=len(day))})


@pytest.mark.parametrize("metric", [PLAIN_MAE, "bias"], ids=["Student", "Welch"])
def test_a_mean_has_students_test_and_a_bias_at_least_welchs_error(metric):
    """For a mean the jackknife's error is the textbook's, and light tails keep its freedom."""
    rng = np.random.default_rng(0)
    before, after = rng.uniform(0, 1, 40), rng.uniform(0, 1.4, 25)
    frame = pd.DataFrame({"t": np.arange(65) >= 40, "y": 0, "p": np.r_[before, after]})
    result = frame.fit.change("y", "p", on="t", before=False, after=True, metric=metric, ci=0.9)
    want = stats.ttest_ind(after, before, equal_var=metric is PLAIN_MAE)
    got = result.loc[0, ["ci_low", "ci_high", "df", "p_value"]].tolist()
    assert got == pytest.approx([*want.confidence_interval(0.9), want.df, want.pvalue])


def test_sizes_of_errors_have_millers_test():
    """That is Student's test of the pseudovalues of the logarithms, but for their small bias."""
    samples = np.random.default_rng(0).uniform(-1, 1, (2, 300)) * [[1], [1.1]]
    squares = samples**2
    without = np.log((squares.sum(axis=1, keepdims=True) - squares) / 299)
    before, after = 300 * np.log(squares.mean(axis=1, keepdims=True)) - 299 * without
    frame = pd.DataFrame({"t": np.arange(600) // 300, "y": 0, "p": samples.ravel()})
    result = frame.fit.change("y", "p", on="t", before=0, after=1, ci=0.9)
    assert result["statistic"][0] == pytest.approx(stats.ttest_ind(after, before)[0], abs=0.01)


@pytest.mark.parametrize("cluster", ["c", ["c", "day"]], ids=str)
def test_a_small_change_shows_through_large_effects_of_the_clusters(cluster):
    frame = daily().assign(c=np.arange(3000) % 50)
    frame["p"] += 10 * frame["c"] + 10 + (frame["day"] >= "2024-02")
    assert frame.fit.change("y", "p", cluster=cluster, **MONTHS)["verdict"].item() == "worse"


def test_clusters_on_both_sides_give_the_paired_test():
    rng = np.random.default_rng(0)
    before = rng.uniform(0, 10, 30)
    after = before + rng.uniform(-0.1, 0.2, 30)
    frame = pd.DataFrame({"t": np.arange(60) // 30, "c": np.arange(60) % 30, "y": 0})
    options = {"on": "t", "before": 0, "after": 1, "ci": 0.95, "cluster": "c"}
    result = frame.assign(p=np.r_[before, after]).fit.change("y", "p", metric=PLAIN_MAE, **options)
    assert result["p_value"][0] == pytest.approx(stats.ttest_rel(after, before).pvalue)
    assert result["n_units"][0] == 30


def test_a_week_that_runs_away_is_worse():
    frame = daily(38)
    frame.loc[31 * 50 :, "p"] *= np.linspace(2, 10, 7).repeat(50)
    assert frame.fit.change("y", "p", metric="mae", **MONTHS)["p_value"].item() < 1e-4


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [(0, -1, "worse"), (1, 0.2, "better"), (-0.5, 2, "worse"), (-1, 1, "inconclusive")],
)
def test_a_bias_is_judged_by_its_distance_from_zero(before, after, verdict):
    frame = daily()
    frame["p"] += np.where(frame["day"] < "2024-02", before, after)
    result = frame.fit.change("y", "p", metric="bias", **MONTHS).iloc[0]
    assert result["p_value"] < 1e-6 and result["verdict"] == verdict


@pytest.mark.parametrize("month", [1, 2])
def test_a_side_that_skips_its_hard_rows_is_not_the_better_one(month):
    frame = daily()
    is_late = frame["day"].dt.month == month
    frame["p"] = frame["p"].mask(is_late & (frame["p"].abs() > 1))
    result = frame.fit.change("y", "p", **MONTHS).iloc[0]
    assert result["p_value"] < 1e-6 and result["verdict"] == "inconclusive"
    dropped = result[["n_dropped_before", "n_dropped_after"]].tolist()
    assert dropped[month - 1] == frame["p"].isna().sum() == sum(dropped)
    frame.loc[is_late, "p"] *= 10
    assert frame.fit.change("y", "p", **MONTHS)["verdict"].item() == ["better", "worse"][month - 1]


def test_a_few_more_gaps_in_the_past_do_not_hide_a_model_that_got_worse():
    frame = daily()
    is_early = frame["day"] < "2024-02"
    frame["y"] = frame["y"].mask(is_early & (frame.index % 20 == 0))
    frame["p"] *= np.where(is_early, 1, 3)
    assert frame.fit.change("y", "p", **MONTHS)["verdict"].item() == "worse"


def test_a_blow_up_in_a_few_rows_is_found():
    assert alarms.share_found(alarms.change_rows("normal", 400, 10, 4, 300, metric="mse")) > 0.85
    assert alarms.share_found(alarms.change_rows("normal", 400, 5, 1, 1000, metric="mae")) < 0.08


@pytest.mark.parametrize("kind", ["normal", "lognormal"])
@pytest.mark.parametrize("after", [1, 30])
def test_a_small_side_raises_few_false_alarms(kind, after):
    assert alarms.share_found(alarms.change_rows(kind, 400, after, groups=500)) < 0.08


@pytest.mark.parametrize("clusters", [None, "apart", "shared"])
def test_equal_sides_raise_as_many_as_they_should(clusters):
    result = alarms.change_rows("normal", 200, 200, groups=1000, clusters=clusters)
    assert 0.03 < alarms.share_found(result) < 0.07


@pytest.mark.parametrize("broken", [[500], [500, 300]])
@pytest.mark.parametrize("usual", [np.ones(30), np.linspace(9, 13, 30)], ids=["flat", "rising"])
def test_a_broken_day_or_two_get_a_verdict(usual, broken):
    errors = np.append(usual, broken)
    frame = pd.DataFrame({"y": 0, "p": errors}, pd.date_range("2024-04-01", periods=len(errors)))
    result = frame.fit.change("y", "p", before="2024-04", after="2024-05", metric="mae", ci=0.95)
    assert result["verdict"].tolist() == ["worse"]


def test_a_day_that_has_just_begun_is_not_held_to_the_spread_of_whole_days():
    day = alarms.days(31).repeat([100] * 30 + [2])
    frame = alarms.frame_of(day=day, p=np.random.default_rng(0).normal(size=(300, len(day))))
    sides = {"before": slice(None, "2024-01-30"), "after": "2024-01-31"}
    result = frame.fit.change("y", "p", on="day", by="g", metric="mae", ci=0.95, **sides)
    assert alarms.share_found(result) < 0.07


def test_a_side_on_a_few_of_the_shared_days_raises_few_false_alarms():
    day = np.append(alarms.days(120), alarms.days(120)[50:60])
    errors = np.random.default_rng(0).normal(10, 1, (500, 130))
    frame = alarms.frame_of(day=day, late=np.arange(130) >= 120, p=errors)
    options = {"on": "late", "before": False, "after": True, "cluster": "day"}
    assert alarms.share_found(frame.fit.change("y", "p", by="g", ci=0.95, **options)) < 0.06


@pytest.mark.slow
def test_one_day_is_tested_by_its_median_given_enough_rows():
    call = partial(alarms.change_flight_days, after=1, groups=200, metric="median_ae")
    assert alarms.share_found(call()) < 0.07
    assert alarms.share_found(call(10)) > 0.95
