"""Units that are times are taken in order, and their errors may be related."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from pandas_fitstats import from_chunks
from tests.benchmarks import alarms
from tests.leave_one_out import PLAIN_MAE, related_error
from tests.reference import assert_same

BOUNDS = ["ci_low", "ci_high"]
MAE = {"baseline": "b", "metric": PLAIN_MAE}


def series(periods=40):
    """Give one row a day, in no order. Bounded gaps keep all degrees of freedom."""
    rng = np.random.default_rng(0)
    gap = np.sin(np.arange(periods) / 3) + rng.uniform(-1, 1, periods)
    frame = pd.DataFrame({"day": alarms.days(periods), "y": 0.0, "a": 20.2 + gap, "b": 20.0})
    return frame.sample(frac=1, random_state=0)


def expected_p_value(frame):
    gap = frame.sort_values("day").eval("a - b")
    error, freedom = related_error(gap)
    return pytest.approx(2 * stats.t.sf(abs(gap.mean()) / error, freedom))


FORMS = {
    "datetimes": lambda days: days,
    "zoned": lambda days: days.dt.tz_localize("Asia/Tokyo"),
    "dates": lambda days: days.dt.date,
    "periods": lambda days: days.dt.to_period("D"),
    "text": lambda days: days.dt.strftime("%Y-%m-%d"),
    "zoned text": lambda days: days.dt.strftime("%Y-%m-%dT%H:%M:%SZ"),
    "categories": lambda days: days.astype(pd.CategoricalDtype(days.unique())),
    "categories of text": lambda days: FORMS["categories"](days.astype(str)),
    "durations": lambda days: days - days.min(),
    "bins": lambda days: pd.cut(days, pd.date_range("2023-12-31", periods=41)),
    "text with slashes": lambda days: days.dt.strftime("%Y/%m/%d"),
    "weeks as text": lambda days: days.dt.day_of_year.map("2024-W{:02}".format),
    "quarters as text": lambda days: days.dt.day_of_year.map(
        lambda n: str(pd.Period("2000Q1") + n)
    ),
    "Arrow dates": lambda days: days.dt.date.astype("date32[pyarrow]"),
}


@pytest.mark.parametrize("form", FORMS)
def test_times_of_any_form_are_taken_in_order_by_every_route(form):
    if "Arrow" in form:
        pytest.importorskip("pyarrow")
    frame = series()
    frame["t"] = FORMS[form](frame["day"])
    chunks = partial(from_chunks, [frame[:15], frame[15:]])
    results = [
        frame.fit.compare("y", "a", **MAE, cluster="t", sort=False),
        frame.fit.compare("y", "a", **MAE, over="t", sort=False),
        frame.set_index("t").fit.compare("y", "a", **MAE),
        chunks().compare("y", "a", **MAE, cluster="t"),
        chunks().compare("y", "a", **MAE, over="t"),
    ]
    assert [result["p_value"][0] for result in results] == [expected_p_value(frame)] * 5


@pytest.mark.parametrize("periods", [5, 48, 49, 1000, 150_000])
def test_a_long_series_is_added_up_into_blocks(periods):
    frame = series(periods) if periods < 10_000 else series(1000)
    if periods > 10_000:
        frame = frame.loc[frame.index.repeat(150)].reset_index(drop=True)
        frame["day"] += pd.to_timedelta(frame.index % 150, "s")
    result = frame.set_index("day").fit.compare("y", "a", **MAE)
    assert result["p_value"][0] == expected_p_value(frame)


def test_dask_takes_them_in_order_too():
    dd = pytest.importorskip("dask.dataframe")
    pytest.importorskip("pandas_fitstats.dask")
    frame = series().reset_index(drop=True)
    fit = dd.from_pandas(frame.assign(t=frame["day"].astype(str)), npartitions=3).fit
    for units in ({"cluster": "t"}, {"over": pd.Grouper(key="day", freq="D")}):
        p_value = fit.compare("y", "a", **MAE, **units).compute()["p_value"][0]
        assert p_value == expected_p_value(frame)
    sides = {"on": "t", "before": "2024-01", "after": "2024-02", "ci": 0.9}
    want = frame.assign(t=frame["day"]).fit.change("y", "a", **sides)
    assert_same(fit.change("y", "a", **sides).compute(), want)


def test_serial_turns_it_on_for_any_key_or_the_rows_and_off_for_times():
    frame = series()
    frame["number"] = frame["day"].dt.day_of_year
    in_order = frame.sort_values("day")
    for units in ({"cluster": "number"}, {"over": "number"}):
        result = frame.fit.compare("y", "a", **MAE, **units, serial=True)
        assert result["p_value"][0] == expected_p_value(frame)
    assert in_order.fit.compare("y", "a", **MAE, serial=True)["p_value"][0] == expected_p_value(
        frame
    )

    students = pytest.approx(stats.ttest_rel(frame["a"], frame["b"]).pvalue)
    for units in ({"cluster": "day", "serial": False}, {"over": "number"}, {"over": ["day", "b"]}):
        assert frame.fit.compare("y", "a", **MAE, **units)["p_value"][0] == students
    assert (
        frame.set_index("day").fit.compare("y", "a", **MAE, serial=False)["p_value"][0] == students
    )


def test_times_without_a_usable_row_are_closed_up():
    frame = series(200)
    frame.loc[frame.index < 90, "a"] = np.nan
    for fit, units in [
        (frame.fit, "cluster"),
        (frame.fit, "over"),
        (frame.set_index("day").fit, ""),
    ]:
        result = fit.compare("y", "a", **MAE, **({units: "day"} if units else {}))
        assert result["p_value"][0] == expected_p_value(frame.dropna())


@pytest.mark.parametrize("metric", ["r2", "r2_within", "median_ae", "spearman"])
@pytest.mark.parametrize("weights", [{}, {"weights": "w"}], ids=str)
def test_a_time_index_equals_clusters_of_one_row_in_groups_and_totals(sales, metric, weights):
    sales["t"] = sales["day"] + pd.to_timedelta(sales.index, "s")
    options = {"by": ["region", "store"], "totals": True, "metrics": metric, "ci": 0.9, **weights}
    by_index = sales.set_index("t").fit.summary("y", "p", **options)
    assert_same(by_index, sales.fit.summary("y", "p", cluster="t", **options))
    assert not np.allclose(by_index[BOUNDS], sales.fit.summary("y", "p", **options)[BOUNDS])


def test_rows_that_share_a_time_of_the_index_count_together():
    frame = series()
    panel = pd.concat(
        [frame.assign(store=1), frame.assign(store=2, y=1.0, a=frame["a"] + 1, b=21.0)]
    )
    for index in ("day", ["store", "day"]):
        result = panel.set_index(index).fit.compare("y", "a", **MAE, by="store")
        assert result["p_value"].tolist() == [expected_p_value(frame)] * 2
        pooled = panel.set_index(index).fit.compare("y", "a", **MAE)
        assert pooled["p_value"][0] == expected_p_value(frame)

    log = panel.melt(["store", "day", "y"], var_name="model", value_name="p")
    result = log.fit.long("model", ["store", "day"]).compare("y", "p", **MAE)
    assert result["p_value"][0] == expected_p_value(frame)


@pytest.mark.parametrize("metric", ["mae", "r2", "median_ae"])
@pytest.mark.parametrize("weights", [{}, {"weights": "w"}], ids=str)
def test_the_order_of_rows_that_share_times_does_not_matter(sales, metric, weights):
    options = {"by": "region", "totals": True, "metrics": metric, "ci": 0.9, **weights}
    frames = (sales.sort_values(column).set_index("day") for column in ("y", "day"))
    assert_same(*(frame.fit.summary("y", "p", **options) for frame in frames))


def test_many_rows_a_day_on_a_time_index_raise_few_false_alarms():
    frame = alarms.two_models("ρ = 0.6", 100, 0, 300)
    frame = frame.loc[frame.index.repeat(5)]
    frame["a"] += np.random.default_rng(0).normal(size=len(frame))
    result = frame.set_index("day").fit.compare("y", "a", **MAE, by="g")
    assert 0.02 < alarms.share_found(result) < 0.1


@pytest.mark.parametrize("times", [1, 2, 4])
def test_an_index_of_two_to_four_times_has_too_few_units_and_one_time_has_rows(times):
    frame = series().assign(day=alarms.days(times).repeat(40 // times)).set_index("day")
    result = frame.fit.compare("y", "a", **MAE).iloc[0]
    if times == 1:
        assert result["p_value"] == pytest.approx(stats.ttest_rel(frame["a"], frame["b"]).pvalue)
    else:
        assert result[["ci_reason", "n_units"]].tolist() == ["too_few_units", times]


def test_long_series_get_the_error_of_newey_and_west_on_average():
    api = pytest.importorskip("statsmodels.api")
    gaps = alarms.series(np.random.default_rng(0), "ρ = 0.6", 100, 2000)
    frame = alarms.frame_of(day=alarms.days(2000), a=100 + gaps, b=100.0)
    result = frame.fit.compare("y", "a", **MAE, by="g", cluster="day")
    fits = (
        api.OLS(gap, np.ones(2000)).fit(cov_type="HAC", cov_kwds={"maxlags": 40}) for gap in gaps
    )
    theirs = np.mean([fit.bse[0] for fit in fits])
    assert result.eval("diff / statistic").mean() == pytest.approx(theirs, rel=0.12)


@pytest.mark.parametrize("periods", [6, 28, 100])
@pytest.mark.parametrize("level", [0.5, 0.99])
def test_days_in_order_never_narrow_an_interval(periods, level):
    fit = alarms.two_models("independent", periods, 0, 200).fit
    ordered, apart = (
        fit.mae("y", "a", by="g", ci=level, cluster="day", serial=x)[BOUNDS] for x in (None, False)
    )
    assert ((ordered - apart) * [-1, 1] > -1e-12).all(axis=None)


@pytest.mark.parametrize("periods", [60, 127, 128, 365])
@pytest.mark.parametrize("shape", ["ramp", "season"])
def test_a_lead_that_drifts_is_found(shape, periods):
    assert alarms.share_found(alarms.drifting(shape, periods, groups=50)) > 0.95


def test_overlapping_forecasts_raise_few_false_alarms():
    call = partial(alarms.compare_days, "7-step", 100, groups=600)
    assert alarms.share_found(call()) < 0.06
    assert alarms.share_found(call(alarms.EFFECT)) > 0.35


def test_corr_follows_an_index_of_times_unless_told_not_to():
    assert alarms.share_found(alarms.related_series(groups=400)) < 0.08
    assert alarms.share_found(alarms.related_series(0.3, groups=200)) > 0.65
    frame = series().assign(x=np.arange(40.0) ** 2).set_index("day")
    textbook = frame.fit.corr(["a", "x"], ci=0.9, serial=False)
    assert textbook["p_value"][0] == pytest.approx(stats.pearsonr(frame["a"], frame["x"]).pvalue)
    result = frame.fit.corr(["a", "x"], ci=0.9)
    assert_same(result[BOUNDS], frame.fit.pearson("a", "x", ci=0.9)[BOUNDS])
    assert_same(from_chunks([frame[:15], frame[15:]]).corr(["a", "x"], ci=0.9), result)
    assert result["n_units"][0] == 40 and "day, allowing for autocorr" in result.attrs["method"]


@pytest.mark.parametrize("name", alarms.ON_DAYS)
def test_related_days_raise_few_false_alarms_and_a_real_difference_is_found(name):
    call = partial(alarms.ON_DAYS[name], "ρ = 0.6", 28, groups=600)
    assert alarms.share_found(call()) < 0.1
    assert alarms.share_found(call(alarms.EFFECT)) > 0.5


def test_independent_days_lose_little():
    assert alarms.width_on_independent_days(28, 500) < 1.3
    assert alarms.width_on_independent_days(100, 500) < 1.25


@pytest.mark.slow
@pytest.mark.parametrize("rows_a_day", [1, 20])
def test_sides_that_mingle_in_time_are_not_hidden_by_the_spells_that_they_share(rows_a_day):
    rng, count = np.random.default_rng(0), 1200 // rows_a_day
    spells = alarms.series(rng, "ρ = 0.9", 200, 60).repeat(20, axis=1)
    errors = 100 + spells + rng.normal(size=spells.shape)

    def found(arm, effect):
        frame = alarms.frame_of(
            day=alarms.days(count).repeat(rows_a_day), arm=arm, p=errors + effect * arm
        )
        sides = {"on": "arm", "before": False, "after": True, "metric": "mae", "ci": 0.95}
        return alarms.share_found(frame.set_index("day").fit.change("y", "p", by="g", **sides))

    at_random = rng.random(errors.shape) < 0.5
    assert found(at_random, 0) < 0.09
    assert found(at_random, 0.6) > 0.8
    in_spells = alarms.series(rng, "ρ = 0.6", 200, 60).repeat(20, axis=1) > 0.5
    assert found(in_spells, 0) < 0.09


@pytest.mark.parametrize(
    ("method", "column", "options"),
    [
        ("rmse", "value", {"over": "store"}),
        ("line", "slope", {}),
        ("ols", "coefficient", {}),
        ("corr", "value", {}),
    ],
)
def test_a_gap_in_the_index_drops_no_row(sales, method, column, options):
    frame = sales.set_index(sales["day"].mask(sales.index % 7 == 0).rename("time"))
    want = getattr(sales.fit, method)("y", "p", **options)
    for fit in (frame.fit, from_chunks([frame[:200], frame[200:]])):
        got = getattr(fit, method)("y", "p", ci=0.95, **options)
        np.testing.assert_allclose(got[[column, "n"]], want[[column, "n"]])
        assert got["p_value" if method == "line" else "ci_low"].notna().all()
