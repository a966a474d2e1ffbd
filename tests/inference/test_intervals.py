"""Intervals equal a brute-force leave-one-out, or give a reason."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from pandas_fitstats import metrics
from pandas_fitstats.metrics.metric import Jackknife
from tests.benchmarks import alarms
from tests.benchmarks.coverage import simulate
from tests.frames import walk
from tests.leave_one_out import SCALES, interval
from tests.reference import POINT_METRICS, assert_same
from tests.strategies import hard_frames, panels, weights_of

SUMS = [name for name, metric in POINT_METRICS.items() if metric.is_sum]
BOUNDS = ["value", "ci_low", "ci_high", "ci_reason"]
ALL = {"metrics": list(POINT_METRICS), "n_params": 2, "baseline": "q", "ci": 0.95}
clusters = st.sampled_from([None, "c"])


def assert_brute_force(result, rows, cluster=None):
    for got in result.itertuples():
        want = interval(got.metric, rows, cluster) if pd.isna(got.reason) else got.reason
        if isinstance(want, str):
            assert (got.ci_reason, np.isnan([got.ci_low, got.ci_high]).all()) == (want, True), got
        else:
            assert [got.ci_low, got.ci_high] == pytest.approx(want, rel=1e-6, abs=1e-9), got


@pytest.mark.slow
@given(panels(), clusters, st.booleans(), st.booleans())
def test_groups_and_totals_equal_brute_force(frame, cluster, sort, dropna):
    options = {
        "weights": "w",
        "baseline": "q",
        "ci": 0.95,
        "cluster": cluster,
        "sort": sort,
        "dropna": dropna,
    }
    result = frame.fit.summary(
        "y", "p", by=["a", "b"], metrics=list(SCALES), totals=True, **options
    )
    frame = frame.assign(cell=frame.groupby(["a", "b"], dropna=False).ngroup())
    frame = frame.dropna(subset="a") if dropna else frame
    for i, (_, rows) in enumerate(walk(frame, ["a", "b"], sort) if len(frame) else []):
        rows = rows.dropna(subset=["y", "p", "q"]).query("w > 0")
        assert_brute_force(result[len(SCALES) * i :][: len(SCALES)], rows, cluster)


def test_the_columns_and_each_of_several_models(engine, sales):
    result = sales.fit.r2("y", ["q", "p"], by="region", weights="w", ci=0.95)
    assert list(result)[4:10] == ["value", "reason", "ci_low", "ci_high", "ci_reason", "n"]
    east = sales[sales["region"] == "east"]
    assert_brute_force(result[:1], east.assign(p=east["q"]))
    assert_brute_force(result[1:2], east)


def test_a_group_larger_than_a_batch():
    rng = np.random.default_rng(0)
    error = rng.normal(size=200_000)
    error[[77, 150_000]] = 1e5, -1e5
    result = pd.DataFrame({"y": 0, "p": error}).fit.summary("y", "p", metrics="bias", ci=0.95)
    # A mean's jackknife error is the textbook one. The outliers leave five degrees of freedom.
    margin = 2.5706 * error.std(ddof=1) / np.sqrt(len(error))
    assert result.loc[0, ["ci_low", "ci_high"]].tolist() == pytest.approx(
        error.mean() + np.array([-margin, margin]), rel=1e-3
    )


@pytest.mark.slow
@given(panels(), clusters, st.sampled_from([1e-200, 0.3, 1e200]))
def test_rescaled_weights_and_rows_of_no_weight_change_nothing(frame, cluster, factor):
    options = {
        **ALL,
        "metrics": [x for x in POINT_METRICS if x not in SUMS],
        "weights": "w",
        "cluster": cluster,
    }
    other = pd.concat([frame.assign(w=frame["w"] * factor), frame.assign(w=0, y=1e9, c=99)])
    results = (x.fit.summary("y", "p", **options)[BOUNDS[1:3]] for x in (frame, other))
    pd.testing.assert_frame_equal(*results, rtol=1e-6)


@pytest.mark.slow
@given(panels(), clusters)
def test_frequency_weights_equal_repeated_rows(frame, cluster):
    frame = frame.assign(w=frame["w"].fillna(0) + 1)
    options = {
        "by": "b",
        "totals": True,
        "cluster": cluster,
        **ALL,
        "metrics": [*SCALES, "residual_se", "sse"],
    }
    weighted = frame.fit.summary("y", "p", weights="w", weight_kind="frequency", **options)
    repeated = (
        frame.loc[frame.index.repeat(frame["w"])].reset_index().fit.summary("y", "p", **options)
    )
    pd.testing.assert_frame_equal(weighted[BOUNDS], repeated[BOUNDS], rtol=1e-6)


def test_huge_frequencies_narrow_the_interval_by_their_root(sales):
    widths = [
        sales.assign(k=k)
        .fit.r2("y", "p", weights="k", weight_kind="frequency", ci=0.95)
        .eval("ci_high - ci_low")[0]
        for k in (10**4, 10**16)
    ]
    assert widths[0] / widths[1] == pytest.approx(1e6, rel=1e-3)


@pytest.mark.slow
@given(hard_frames(), st.booleans())
def test_hard_input_gives_bounds_in_range_or_a_reason(frame, clustered):
    frame = frame.assign(q=frame["p"].to_numpy()[::-1], c=np.arange(len(frame)) % 7)
    options = {
        "by": "g",
        "totals": True,
        "weights": weights_of(frame),
        "cluster": "c" if clustered else None,
    }
    result = frame.fit.summary("y", "p", **options, **ALL)
    for got in result.itertuples():
        assert np.isfinite([got.ci_low, got.ci_high]).tolist() == [pd.isna(got.ci_reason)] * 2
        if pd.isna(got.ci_reason):
            scale = POINT_METRICS[got.metric].scale
            assert scale.low <= got.ci_low <= got.value <= got.ci_high <= scale.high


@pytest.mark.parametrize(("offset", "scale"), [(2.0**40, 1), (0, 2.0**600), (0, 2.0**-600)])
def test_offset_and_magnitude_do_not_move_the_interval(sales, offset, scale):
    frame = (sales[["y", "p"]] * 64).round()
    options = {"metrics": ["r2", "pearson", "rmse", "bias"], "ci": 0.95}
    moved = (frame * scale + offset).fit.summary("y", "p", **options)
    moved.loc[2:, BOUNDS[:3]] /= scale
    assert_same(moved, frame.fit.summary("y", "p", **options))


def test_a_perfect_fit_has_an_interval_of_no_width(sales):
    result = sales.fit.summary("y", "y", ci=0.95)
    np.testing.assert_allclose(result[["ci_low", "ci_high"]], [[1, 1], [1, 1], [0, 0]], atol=1e-12)
    line = sales.assign(p=0.3 * sales["y"] + 0.1).fit.pearson("y", "p", ci=0.95)
    assert line["ci_low"][0] > 1 - 1e-12


def test_a_unit_with_nearly_all_the_variance_is_left_out_exactly(sales):
    frame = sales[:30].copy()
    frame.loc[4, ["y", "p"]] = 1e4, 1.01e4
    assert_brute_force(frame.fit.summary("y", "p", weights="w", ci=0.95), frame)


def test_one_row_that_decides_everything_gives_a_reason(sales):
    frame = pd.DataFrame({"y": [0.1] * 6 + [5], "p": [0.1] * 6 + [4]})
    assert (frame.fit.summary("y", "p", ci=0.95)["ci_reason"] == "unstable").all()
    sales.loc[0, "w"] = 1e12
    assert sales.fit.rmse("y", "p", weights="w", ci=0.95)["ci_reason"][0] == "too_few_units"


def test_rows_with_no_cluster_are_dropped_and_counted(sales):
    sales.loc[:24, "day"] = pd.NaT
    result, want = (x.fit.r2("y", "p", ci=0.95, cluster="day") for x in (sales, sales[25:]))
    assert_same(result, want.assign(n_dropped=25))
    nothing = sales[:0].fit.r2("y", "p", ci=0.95, cluster="day")
    assert nothing["ci_reason"].tolist() == ["no_rows"]


def test_empty_periods_have_no_interval(sales):
    frame = sales[(sales["day"] < "2024-03-06") & (sales["day"] != "2024-03-03")]
    result = frame.fit.r2("y", "p", by=pd.Grouper(key="day", freq="D"), weights="w", ci=0.95)
    assert result["ci_reason"][2] == "no_rows"
    assert_brute_force(result[3:4], frame[frame["day"] == "2024-03-04"])


def test_a_small_calibration_gets_an_interval_of_use():
    frame = pd.DataFrame({"y": [0, 1, 2, 5, 10, 20], "p": [0.1, 0.8, 2.3, 4.6, 10.4, 19.8]})
    got = frame.fit.pearson("y", "p", ci=0.95).iloc[0]
    assert 0.9 < got["ci_low"] < got["value"]


def test_six_normal_rows_are_seldom_much_wider_than_fishers():
    y, noise = np.random.default_rng(0).normal(size=(2, 12_000))
    frame = pd.DataFrame({"y": y, "p": y + noise, "g": np.arange(12_000) // 6})
    z = np.arctanh(frame.fit.pearson("y", "p", by="g", ci=0.95)[["ci_low", "ci_high"]])
    assert (z["ci_high"] - z["ci_low"]).quantile(0.9) < 2.6 * (2 * 1.96 / 3**0.5)


def test_skewed_errors_are_covered():
    assert min(simulate(0, errors="lognormal", groups=1000).coverage) > 0.9


def test_an_interval_depends_on_its_own_group_alone():
    frame = alarms.frame_of(p=np.random.default_rng(0).lognormal(size=(12, 10)))
    alone = pd.concat(rows.fit.rmse("y", "p", ci=0.95) for _, rows in frame.groupby("g"))
    together = frame.fit.rmse("y", "p", by="g", ci=0.95)
    np.testing.assert_allclose(together[BOUNDS[:3]], alone[BOUNDS[:3]], rtol=1e-12)


def test_a_share_has_wilsons_interval():
    proportion = pytest.importorskip("statsmodels.stats.proportion")
    frame = pd.DataFrame({"y": 0, "p": np.arange(2000) % 100})
    result = frame.fit.summary("y", "p", metrics=metrics.hit_rate(1), ci=0.9)
    want = proportion.proportion_confint(40, 2000, 0.1, "wilson")
    assert result.loc[0, BOUNDS[1:3]].tolist() == pytest.approx(want, rel=1e-3)


@pytest.mark.parametrize(
    ("call", "words", "units"),
    [
        (lambda fit: fit.rmse("y", "p", ci=0.9), "90% intervals by the jackknife over rows.", None),
        (lambda fit: fit.median_ae("y", "p", ci=0.9, cluster="store"), "Woodruff.* of store", 6),
        (lambda fit: fit.rmse("y", "p", ci=0.9, over="store"), "Student.* of store", 6),
        (lambda fit: fit.rolling("y", "p", on="day", window=7, ci=0.9), "of day, .*HAC", 7),
        (lambda fit: fit.compare("y", "p", baseline="q"), "paired.*log scale.*rows.*Holm", None),
        (lambda fit: fit.compare("y", ["p", "q"], cluster=["store", "day"]), "store and day", 6),
        (lambda fit: fit.corr(["y", "p"], ci=0.9), "Fisher's z.*rows", None),
        (lambda fit: fit.corr(["y", "p"], ci=0.9, cluster="day"), "jackknife.*of day", 40),
        (
            lambda fit: fit.change("y", "p", on="day", before="2024-03", after="2024-04", ci=0.9),
            "two-sample.*of day",
            40,
        ),
    ],
)
def test_a_result_says_what_was_done(sales, call, words, units):
    result = call(sales.fit)
    assert re.search(words, result.attrs["method"])
    last = result.iloc[-1]
    assert last.get("n_units") == units
    if "statistic" in result:
        assert last["p_value"] == pytest.approx(2 * stats.t.sf(abs(last["statistic"]), last["df"]))


def test_every_metric_is_covered_under_normal_errors():
    rng, rows, groups = np.random.default_rng(0), 200, 2000
    signal, *noise = rng.normal(size=(3, groups * rows))
    y = 10 + signal + noise[0]
    frame = pd.DataFrame({"y": y, "p": 6.5 + 0.4 * (10 + signal), "q": y + 2 * noise[1]})
    # The sum of squares grows with the rows, so it has no true value.
    names = [
        name
        for name, m in POINT_METRICS.items()
        if isinstance(m.interval, Jackknife) and name not in SUMS
    ]
    options = {**ALL, "metrics": names}
    truth = frame.fit.summary("y", "p", **{**options, "ci": None})["value"]
    result = frame.fit.summary("y", "p", by=frame.index // rows, **options)
    covered = pd.Series(np.tile(truth, groups)).between(result["ci_low"], result["ci_high"])
    coverage = covered.groupby(result["metric"], observed=True).mean()
    assert coverage[~coverage.between(0.93, 0.97)].to_dict() == {}


def test_a_metric_without_a_sound_interval_keeps_its_value(sales):
    result = sales.fit.summary("y", "p", metrics="max_error", ci=0.9).iloc[0]
    assert result["value"] == (sales["p"] - sales["y"]).abs().max()
    assert pd.isna(result["reason"]) and result["ci_reason"] == "no_interval"
