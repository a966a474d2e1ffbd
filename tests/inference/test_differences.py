"""A plain difference gets its verdict, whatever the metric, and an equal model gets none."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from pandas_fitstats import from_chunks
from tests.benchmarks import alarms
from tests.leave_one_out import PLAIN_MAE
from tests.reference import assert_same


@pytest.mark.parametrize("metric", ["r2", "mse", "rmse", "r2_baseline"])
def test_one_question_gets_about_one_answer_from_every_metric(metric):
    equal, worse = (alarms.compare_tails("normal", "normal", 10, x, 500, metric) for x in (1, 4))
    assert alarms.share_found(equal) < 0.075
    assert alarms.share_found(worse) > 0.7


@pytest.mark.parametrize("metric", ["r2", "pearson", "mse"])
def test_the_interval_agrees_with_the_p_value_and_still_covers(metric):
    result = alarms.compare_tails("t(5)", "t(5)", 20, 3, 500, metric)
    assert (result.eval("ci_low * ci_high > 0") == (result["p_value"] < 0.05)).all()
    assert result.eval("ci_low < diff < ci_high").all()
    if metric == "mse":
        assert (result["ci_high"] > 1 - 3**2).mean() > 0.9


def test_swapping_the_models_leaving_out_the_baseline_and_chunks_change_nothing():
    rng = np.random.default_rng(0)
    y, a, b = rng.normal(size=(3, 9, 10))
    frame = alarms.frame_of(y=9 * y, a=9 * y + a, b=9 * y + 9 * b, row=np.arange(10))
    options = {"by": "g", "metric": "r2", "cluster": "row"}
    result = frame.fit.compare("y", "b", baseline="a", **options)
    assert (result["p_value"] < 0.01).all()
    swapped = frame.fit.compare("y", "a", baseline="b", **options)
    np.testing.assert_allclose(
        swapped[["p_value", "ci_low"]] * [1, -1], result[["p_value", "ci_high"]]
    )
    contest = frame.fit.compare("y", ["a", "b"], **options)[1::2]
    np.testing.assert_allclose(contest[["p_value", "ci_high"]], result[["p_value", "ci_high"]])
    chunks = from_chunks([frame[1::2], frame[::2]])
    assert_same(chunks.compare("y", "b", baseline="a", **options), result)


@pytest.mark.parametrize("shared", [0, 0.9])
def test_the_interval_of_a_large_difference_covers(shared):
    assert 0.92 < alarms.covered_difference("normal", 30, 2, shared, groups=1000) < 0.97


@pytest.mark.parametrize("rows", [10, 30])
def test_errors_a_hundred_times_as_large_are_found(rows):
    assert alarms.share_found(alarms.compare_tails("t(5)", "t(5)", rows, 100, 300)) > 0.97


def test_on_the_plain_scale_it_is_the_paired_t_test():
    frame = pd.DataFrame(np.random.default_rng(0).uniform(1, 2, (30, 2)), columns=["a", "b"])
    got = frame.assign(y=0).fit.compare("y", "a", baseline="b", metric=PLAIN_MAE).iloc[0]
    want = stats.ttest_rel(frame["a"], frame["b"])
    assert got[["statistic", "df", "p_value", "ci_low", "ci_high"]].tolist() == pytest.approx(
        [want.statistic, want.df, want.pvalue, *want.confidence_interval()]
    )


def test_ten_equal_models_are_seldom_told_apart():
    assert alarms.share_found(alarms.ten_models(groups=400)) < 0.06


def test_auc_against_a_constant_is_delongs_test():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"y": np.arange(600) % 2, "base": 0.5})
    frame["p"] = stats.norm.cdf(rng.normal(0.2 * frame["y"]))
    wins = np.greater.outer(*(frame["p"].to_numpy()[start::2] for start in (1, 0)))
    error = np.sqrt(sum(wins.mean(axis=axis).var(ddof=1) / 300 for axis in (0, 1)))
    result = frame.fit.compare("y", "p", baseline="base", metric="auc")
    expected = 2 * stats.t.sf(abs(wins.mean() - 0.5) / error, 599)
    assert result["p_value"][0] == pytest.approx(expected, rel=0.05)


@pytest.mark.parametrize("metric", ["auc", "spearman", "median_ae"])
def test_a_perfect_model_beats_a_poor_one_but_not_a_nearly_perfect_one(metric):
    frame = pd.DataFrame({"y": np.arange(100) % 2, "poor": np.random.default_rng(0).random(100)})
    frame["perfect"] = frame["y"]
    frame["nearly"] = frame["y"].mask(frame.index == 0, 1)
    result = frame.fit.compare("y", ["poor", "nearly"], baseline="perfect", metric=metric)
    assert result["verdict"].tolist() == ["worse", "inconclusive"]
