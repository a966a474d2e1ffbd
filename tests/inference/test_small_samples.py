"""Small groups borrow from each other, and a small side from the large one."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

from tests.benchmarks import alarms
from tests.benchmarks.coverage import simulate

BOUNDS = ["ci_low", "ci_high"]


def widths(frame, **options):
    return frame.fit.rmse("y", "p", by="g", ci=0.95, **options).eval("ci_high - ci_low")


def alone(frame):
    """Score nine groups at a time, which are too few to borrow."""
    batches = frame.groupby(frame["g"] // 9)
    return pd.concat([batch.fit.rmse("y", "p", by="g", ci=0.95) for _, batch in batches])


def groups_of(kind, rows, groups=180):
    return alarms.frame_of(p=alarms.errors_of(np.random.default_rng(0), kind, (groups, rows)))


def test_r2_on_ten_flights_is_covered():
    assert 0.92 < simulate(0, rows=10, errors="flights").coverage[0] < 0.98


def test_a_bound_only_moves_outward_and_for_normal_errors_hardly():
    for kind, least, most in [("normal", 1, 1.05), ("lognormal", 1.2, 2.5)]:
        frame = groups_of(kind, 10)
        together, apart = frame.fit.rmse("y", "p", by="g", ci=0.95), alone(frame)
        assert ((together[BOUNDS] - apart[BOUNDS].to_numpy()) * [-1, 1] > -1e-12).all(axis=None)
        before = apart.eval("ci_high - ci_low").median()
        assert least <= widths(frame).median() / before < most


@pytest.mark.parametrize("rows", [30, 3000])
def test_one_broken_row_does_not_widen_the_other_groups_much(rows):
    frame = groups_of("normal", rows, groups=12)
    broken = frame.assign(p=frame["p"].mask(frame.index == 0, 1e12))
    assert (widths(broken) / widths(frame))[1:].max() < 1.5


def test_windows_do_not_borrow_from_what_follows_them():
    frame = groups_of("lognormal", 60, groups=1).assign(day=alarms.days(60))
    early, whole = (
        x.fit.rolling("y", "p", on="day", window=10, ci=0.9) for x in (frame[:12], frame)
    )
    pd.testing.assert_frame_equal(early[BOUNDS], whole[BOUNDS][: len(early)])


@pytest.mark.parametrize("kind", ["normal", "lognormal"])
@pytest.mark.parametrize("after", [1, 30])
def test_a_small_side_raises_few_false_alarms(kind, after):
    assert alarms.share_found(alarms.change_rows(kind, 400, after, groups=500)) < 0.06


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
    assert alarms.share_found(result) < 0.05


def test_a_side_on_a_few_of_the_shared_days_raises_few_false_alarms():
    day = np.append(alarms.days(120), alarms.days(120)[50:60])
    errors = np.random.default_rng(0).normal(10, 1, (500, 130))
    frame = alarms.frame_of(day=day, late=np.arange(130) >= 120, p=errors)
    options = {"on": "late", "before": False, "after": True, "cluster": "day"}
    assert alarms.share_found(frame.fit.change("y", "p", by="g", ci=0.95, **options)) < 0.06


def test_one_day_is_tested_by_its_median_given_enough_rows():
    call = partial(alarms.change_flight_days, after=1, groups=200, metric="median_ae")
    assert alarms.share_found(call()) < 0.07
    assert alarms.share_found(call(10)) > 0.95
