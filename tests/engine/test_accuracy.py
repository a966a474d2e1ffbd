"""Values and reasons against exact arithmetic."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from tests.reference import EVERYTHING, Exact, assert_exact, assert_groups_exact, expected
from tests.strategies import hard_frames, seeds, weights_of

pytestmark = pytest.mark.usefixtures("engine")


@pytest.mark.slow
@given(hard_frames())
def test_groups_of_any_offset_and_magnitude(frame):
    result = frame.fit.summary("y", "p", by="g", weights=weights_of(frame), **EVERYTHING)
    assert_groups_exact(result, frame)


@pytest.mark.slow
@given(hard_frames())
def test_all_magnitudes_in_one_group(frame):
    assert_exact(frame.fit.summary("y", "p", weights=weights_of(frame), **EVERYTHING), frame)


@pytest.mark.slow
@given(hard_frames())
def test_several_predictions_share_only_their_missing_rows(frame):
    frame = frame.assign(q=frame["p"].to_numpy()[::-1])
    assume(len(frame[["y", "p", "q"]].dropna()))  # with no row in common, the call is refused
    result = frame.fit.summary("y", ["p", "q"], by="g", weights=weights_of(frame), **EVERYTHING)
    common = frame.assign(y=frame["y"].mask(frame["p"].isna() | frame["q"].isna()))
    for name in "pq":
        assert_groups_exact(result[result["predicted"] == name], common, predicted=name)


def test_repairing_one_prediction_leaves_the_others_alone():
    frame = pd.DataFrame({"y": [1e-100, 5, 1, 2], "q": [1, 2, 4, 3]}).assign(p=lambda x: x["y"])
    for rows in (frame, frame[::-1]):
        result = rows.fit.summary("y", ["p", "q"], **EVERYTHING)
        assert_exact(result[result["predicted"] == "q"], rows, "q")


@pytest.mark.parametrize(
    "columns",
    [
        {"y": [0.1] * 7, "p": range(7)},
        {"y": [0, 1e-200, -1e-200], "p": [0, 0, 0]},
        {"y": [1e308, -1e308, 0], "p": [-1e308, 1e308, 1]},
        {"y": [5e-324, 0, 1e-323], "p": [0, 5e-324, 1.5e-323]},
        {"y": [0, 1, 3], "p": [0, 2, 2], "w": [1e300, 1e-300, 1e-300]},
        {"y": [1e20, 1, 2, 4], "p": [1e20, 2, 2, 3], "w": [1e-60, 1, 1, 1]},
        {"y": [np.inf, 1, 2], "p": [0, 1, 3], "w": [0, 1, 1]},
        {"y": [np.nan, 1, 2], "p": [np.inf, 1, 3], "w": [-1, 1, 1]},
        {"y": [np.inf, 1, 2], "p": [0, 1, 3], "w": [1, 1, -0.0]},
    ],
)
def test_edges_of_float64(columns):
    frame = pd.DataFrame(columns)
    assert_exact(frame.fit.summary("y", "p", weights=weights_of(frame), **EVERYTHING), frame)


@pytest.mark.parametrize("others", [0, 3, 2000, 100_000])
@pytest.mark.parametrize("first", [0.7, 1.9, 40.0, 1e9])
def test_rounding_does_not_build_up_over_repeated_values(others, first):
    """Equal terms round alike, so their errors add up instead of cancelling."""
    kinds = np.array([(first, first, 0.1), (0.1, 0.3, 0.1), (0.7, 0.6, 0.1), (0.1, 0.9, 0.3)])
    rng, rows = np.random.default_rng(0), 400_000
    kind = np.append(0, rng.choice([1, 2, 3], rows - 1, p=[0.9, 0.07, 0.03]))
    g = np.append(0, rng.integers(0, others + 1, rows - 1) * (rng.random(rows - 1) < 0.3))
    frame = pd.DataFrame(kinds[kind], columns=["y", "p", "w"]).assign(g=g)

    counts = np.bincount(kind[g == 0]).tolist()
    sums = Exact([(y, p, Fraction(w) * k) for (y, p, w), k in zip(kinds, counts, strict=True)])
    sums.n = sum(counts)
    result = frame.fit.summary("y", "p", by="g", weights="w", **EVERYTHING)
    for got in result[result["g"] == 0].itertuples():
        value, scale = expected(got.metric, sums)
        assert abs(Fraction(got.value) - value) <= scale / 10**12, got


def test_a_few_hard_groups_among_very_many():
    rng, rows = np.random.default_rng(2), 300_000
    frame = pd.DataFrame(rng.normal(size=(rows, 2)), columns=["y", "p"])
    frame = frame.assign(w=rng.random(rows), g=rng.integers(0, 40_000, rows))
    frame.loc[frame["g"] == 7, ["y", "p"]] *= 1e200
    frame.loc[frame["g"] == 20_000, ["y", "p"]] *= 1e-200
    frame.loc[frame["g"] == 39_000, "y"] = 0.3
    frame.loc[0, ["y", "w"]] = 1e9, 1e-18
    chosen = [7, 8, 20_000, 39_000, 39_999, frame.loc[0, "g"]]
    result = frame.fit.summary("y", "p", by="g", weights="w", **EVERYTHING)
    assert_groups_exact(result[result["g"].isin(chosen)], frame[frame["g"].isin(chosen)])


@pytest.mark.parametrize("odd", [np.nan, 0.0, -1.0, np.inf])
def test_an_odd_weight_late_in_a_long_run(odd):
    rng = np.random.default_rng(3)
    frame = pd.DataFrame(rng.uniform(1, 2, (1500, 3)), columns=["y", "p", "w"])
    frame.loc[[400, 1400], "w"] = odd
    frame.loc[::7, "p"] = np.nan
    frame.loc[1401, "w"] = odd
    assert_exact(frame.fit.summary("y", "p", weights="w", **EVERYTHING), frame)


def test_groups_that_the_first_rows_misrepresent_or_lack():
    """From a million rows on, anchors come from the first rows."""
    rng, rows = np.random.default_rng(4), 2_200_000
    frame = pd.DataFrame({"y": rng.normal(size=rows), "p": rng.normal(size=rows), "w": 1.0, "g": 0})
    for g, (head, late) in enumerate([(None, 1e9), (1e12, 0.1), (0.7, 0.7), (np.nan, 3e5)], 1):
        own = [g, *range(rows - 20 * g, rows - 20 * g + 20)][head is None :]
        frame.loc[own, "g"] = g
        frame.loc[own, "y"] = late + frame.loc[own, "y"] * (g != 3)
        if head is not None:
            frame.loc[g, ["y", "w"]] = head, 1e-30
    frame.loc[9, ["g", "y"]] = 20, np.nan
    result = frame.fit.summary("y", "p", by="g", weights="w", totals=True, **EVERYTHING)
    assert_groups_exact(result[result["g"] > 0], frame[frame["g"] > 0])
    assert pd.isna(result["reason"].iloc[-1])


@pytest.mark.slow
@settings(max_examples=12)
@given(seeds, st.booleans(), st.sampled_from([None, "w"]))
def test_runs_of_a_group_with_odd_rows_anywhere(rng, in_order, weights):
    """Sorted groups, groups that come back, and stretches in no order, at large offsets."""
    runs = np.arange(14) if in_order else rng.integers(0, 5, 14)
    g = np.repeat(runs, rng.choice([1, 2, 30, 64, 70, 150], 14))
    if not in_order:
        rng.shuffle(g[200:400])
    frame = pd.DataFrame(rng.normal(1e9 * g[:, None], 1, (len(g), 3)), columns=["y", "p", "q"])
    frame = frame.assign(g=g, w=rng.uniform(0.5, 2, len(g)))
    starts = np.flatnonzero(np.diff(g, prepend=-1))
    for name, odd in [("y", np.nan), ("w", 0), ("y", np.inf), ("w", np.nan), ("w", -1)]:
        frame.loc[[rng.choice(starts), rng.integers(len(g))], name] = odd
    frame = frame if weights else frame.drop(columns="w")
    for models in (["p"], ["p", "q"]):
        result = frame.fit.summary("y", models, by="g", weights=weights, **EVERYTHING)
        for name in models:
            assert_groups_exact(result[result["predicted"] == name], frame, predicted=name)


@pytest.mark.slow
@pytest.mark.parametrize("magnitude", [1, 1e-170, 1e170])
def test_very_many_groups_summed_on_several_threads(magnitude):
    rng, rows = np.random.default_rng(5), 2_400_000
    frame = pd.DataFrame(rng.normal(size=(rows, 2)), columns=["y", "p"])
    frame["g"] = rng.integers(0, 34_000, rows)
    frame.loc[frame["g"] == 20_000, ["y", "p"]] *= magnitude
    chosen = [0, 19_999, 20_000, 33_999]
    result = frame.fit.summary("y", "p", by="g", **EVERYTHING)
    assert_groups_exact(result[result["g"].isin(chosen)], frame[frame["g"].isin(chosen)])


@pytest.mark.parametrize("odd", [np.inf, np.nan, 1e-70, 1e200])
def test_one_odd_value_among_more_models_than_share_a_pass(odd):
    rng = np.random.default_rng(6)
    models = [f"m{i}" for i in range(19)]
    frame = pd.DataFrame(rng.normal(size=(300, 20)), columns=["y", *models])
    frame = frame.assign(g=rng.integers(0, 3, 300)).assign(y=lambda x: x["y"] * (x["g"] > 0))
    frame.loc[[5, 200], "m11"] = odd
    result = frame.fit.summary("y", models, by="g", **EVERYTHING)
    common = frame.assign(y=frame["y"].mask(frame["m11"].isna()))
    for name in ("m0", "m10", "m11", "m18"):
        assert_groups_exact(result[result["predicted"] == name], common, predicted=name)


def test_a_tiny_value_sends_no_constant_group_through_the_repair(monkeypatch):
    frame = pd.DataFrame({"g": np.arange(400) % 4, "y": 3.0, "p": np.arange(400.0)})
    frame.loc[7, "p"] = 1e-70
    monkeypatch.setattr("pandas_fitstats.engine.accumulate._merge_rows", None)
    assert_groups_exact(frame.fit.summary("y", "p", by="g"), frame)
