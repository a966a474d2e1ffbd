"""slices gives a verdict to a planted segment, and none to chance."""

import numpy as np
import pandas as pd
import pytest

from tests.benchmarks.diagnosis import CASES, IN_TIME, false_verdicts, recovery, simulated
from tests.methods.test_slices import search, worse
from tests.reference import assert_same


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_a_planted_segment_comes_first_and_alone(case):
    exact, _, others = recovery(0, 4, **case)
    assert (exact, others) == (1, 0)


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_chance_earns_no_verdict(case):
    assert false_verdicts(0, 20, rows=1000, **case) <= 0.05


@pytest.mark.parametrize("case", ["days related by 0.9", "rows related by 0.95"])
def test_a_bad_spell_earns_no_verdict_where_the_units_are_times(case):
    rng, counts = np.random.default_rng(0), {None: 0, False: 0}
    for _ in range(15):
        frame, options = simulated(rng, 2000, **IN_TIME[case])
        for serial in counts:
            counts[serial] += bool(worse(frame, features="day", serial=serial, **options))
    assert counts[None] <= 1 < counts[False]


def test_each_series_of_a_panel_is_taken_in_time():
    rng = np.random.default_rng(0)
    panel = pd.concat(simulated(rng, 1000, related=0.95)[0].assign(store=i) for i in range(8))
    shuffled = panel.sample(frac=1, random_state=0)
    options = {"features": "day", "by": "store", "ci": 0.95, "top": 2}
    found = search(panel, **options)
    assert_same(search(shuffled, **options), found)
    assert "worse" not in set(found["verdict"])
    assert "worse" in set(search(panel, serial=False, **options)["verdict"])


@pytest.mark.slow
def test_a_baseline_with_rare_bad_days_is_not_beaten_by_missing_them():
    case = {"features": "shop", "baseline": "q", "baseline_errors": "bad days"}
    assert false_verdicts(0, 40, **case) <= 0.075


def test_observations_that_are_scored_again_are_refused():
    frame, _ = simulated(np.random.default_rng(0), 2000)
    repeats = pd.concat([frame.assign(y=frame["age"])] * 3)
    with pytest.raises(ValueError, match=r"cluster=df\.index"):
        search(repeats, ci=0.95)
    assert not search(repeats, ci=0.95, cluster=repeats.index, top=1).empty


@pytest.mark.slow
def test_a_few_calm_clusters_do_not_make_all_others_worse():
    rng, cluster, count = np.random.default_rng(0), np.arange(2000) // 20, 0
    for _ in range(100):
        error = rng.normal(size=2000) * rng.lognormal(0, 0.7, 100)[cluster]
        frame = pd.DataFrame({"c": cluster, "rare": cluster < 6, "y": 0, "p": error})
        count += bool(worse(frame, features="rare", cluster="c"))
    assert count <= 5
