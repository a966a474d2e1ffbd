"""slices by ratios of sums, by metrics that can miss either way, and by extra columns."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from pandas_fitstats import metrics
from tests.benchmarks.diagnosis import FEATURES, LEVELS, QUANTILES, demand, simulated
from tests.reference import assert_same


@pytest.fixture
def frame():
    return simulated(np.random.default_rng(0), 6000)[0]


def worse(frame, **options):
    found = frame.fit.slices("y", "p", **{"features": FEATURES, "ci": 0.95} | options)
    return found[found["verdict"] == "worse"]


@pytest.mark.parametrize("options", [{}, {"weights": "w"}, {"baseline": "q"}], ids=str)
def test_wape_finds_the_badly_planned_products_and_not_the_large_ones(engine, frame, options):
    frame = demand(frame)
    assert worse(frame)["slice"].iloc[0].startswith("price >")
    assert worse(frame, metric="wape", **options).empty

    shop = frame["shop"] == "c"
    frame.loc[shop, "p"] += 2 * (frame["p"] - frame["y"])
    frame.loc[::10, "y"] = 0.0
    frame.loc[::20, ["p", "q"]] = 0.0
    (row,) = worse(frame, metric="wape", **options).itertuples()
    weights = frame["w"] if "weights" in options else 1
    errors, actuals = weights * abs(frame["p"] - frame["y"]), weights * frame["y"]
    want = [errors[rows].sum() / actuals[rows].sum() for rows in (shop, ~shop)]
    assert (row.slice, row.n) == ("shop == 'c'", shop.sum())
    assert [row.value, row.rest_value] == pytest.approx(want, rel=1e-12)
    assert row.loss_share == pytest.approx(errors[shop].sum() / errors.sum())


def test_wape_sees_a_few_large_products_behind_a_long_tail_of_noisy_ones(frame):
    rng, large = np.random.default_rng(1), frame.index % 10 == 0
    frame["p"] = np.where(large, 1000.0, 0.5)
    noise = np.where(large, np.where(frame["shop"] == "c", 0.3, 0.1), 0)
    frame["y"] = rng.poisson(frame["p"] * rng.lognormal(0, noise))
    assert worse(frame, metric="wape")["slice"].tolist() == ["shop == 'c'"]


def test_bias_is_found_in_both_directions(engine, frame):
    frame["p"] += frame["shop"].map({"b": 0.8, "e": -0.5}).astype(float).fillna(0)
    found = worse(frame, metric="bias")
    assert found["slice"].tolist() == ["shop == 'b'", "shop == 'e'"]
    want = frame.groupby("shop", observed=True)["p"].mean()[["b", "e"]]
    assert found["value"].tolist() == pytest.approx(want.tolist(), rel=1e-12)
    errors = abs(frame["p"])
    share = errors[frame["shop"] == "b"].sum() / errors.sum()
    assert found["loss_share"].iloc[0] == pytest.approx(share)


def test_two_halves_whose_biases_cancel_are_both_found(frame):
    frame["late"] = frame.index >= 3000
    frame["p"] += np.where(frame["late"], 1, -1)
    found = worse(frame, metric="bias", features=["late", "shop"])
    assert set(found["slice"]) == {"late == True", "late == False"}


@pytest.mark.parametrize("in_shop", [0, -1])
def test_a_segment_with_less_bias_than_its_group_is_no_finding(frame, in_shop):
    frame["p"] += np.where(frame["shop"] == "c", in_shop, 3)
    found = frame.fit.slices("y", "p", features=FEATURES, metric="bias")
    assert (found["value"] > frame["p"].mean()).all()


def test_one_bias_for_all_rows_blames_no_segment(frame):
    assert worse(frame.assign(p=frame["p"] - 2), metric="bias").empty


@pytest.mark.parametrize("sign", [1, -1], ids=["revenue", "costs"])
def test_relative_bias_is_found_in_both_directions(frame, sign):
    frame = demand(frame)
    frame["p"] *= frame["shop"].map({"b": 1.4, "e": 0.85}).astype(float).fillna(1)
    frame[["y", "p"]] *= sign
    found = worse(frame, metric="relative_bias")
    assert found["slice"].tolist() == ["shop == 'b'", "shop == 'e'"]
    sums = frame.groupby("shop", observed=True)[["y", "p"]].sum().loc[["b", "e"]]
    assert found["value"].tolist() == pytest.approx((sign * (sums["p"] / sums["y"] - 1)).tolist())


def test_forecast_accuracy_finds_the_slices_of_wape(frame):
    frame = demand(frame)
    frame["p"] *= np.where(frame["shop"] == "b", 1.6, 1)
    by_wape, by_accuracy = (worse(frame, metric=x) for x in ("wape", "forecast_accuracy"))
    assert by_accuracy["slice"].tolist() == by_wape["slice"].tolist() == ["shop == 'b'"]
    assert by_accuracy["p_adjusted"].item() == pytest.approx(by_wape["p_adjusted"].item())


@pytest.mark.parametrize("metric", ["wape", "bias", "relative_bias"])
def test_frequency_weights_act_as_repeated_rows(frame, metric):
    frame = demand(frame).assign(w=frame.index % 4)
    frame.loc[frame["shop"] == "c", "p"] *= 1.5
    options = {"features": FEATURES, "metric": metric, "ci": 0.95, "top": 3}
    found = frame.fit.slices("y", "p", weights="w", weight_kind="frequency", **options)
    repeated = frame.loc[frame.index.repeat(frame["w"])].reset_index(drop=True)
    want = repeated.fit.slices("y", "p", **options)
    assert_same(found.drop(columns="n"), want.drop(columns="n"))


@pytest.mark.parametrize("scale", [1e-170, 1e170])
@pytest.mark.parametrize("metric", ["wape", "bias"])
def test_the_unit_of_the_columns_does_not_matter(frame, metric, scale):
    frame = demand(frame)
    frame.loc[frame["shop"] == "c", "p"] *= 1.5
    scaled = frame.assign(y=frame["y"] * scale, p=frame["p"] * scale)
    found, want = (worse(rows, metric=metric) for rows in (scaled, frame))
    assert found["slice"].tolist() == want["slice"].tolist() != []


@pytest.mark.parametrize("metric", ["wape", "bias", "relative_bias"])
def test_a_perfect_model_has_no_slices(frame, metric):
    assert frame.fit.slices("price", "price", features=FEATURES, metric=metric).empty


@pytest.fixture
def bands(frame):
    """Both models have the median right. In one shop p's band is too narrow, and in one q's."""
    frame = frame.assign(y=frame["p"], p=0.0, q=0.0)
    for model, shop in (("p", "c"), ("q", "e")):
        width = np.where(frame["shop"] == shop, 0.2, 1)
        for level, label in zip(LEVELS, QUANTILES.values(), strict=True):
            frame[label.format(model=model)] = width * stats.norm.ppf(level)
    return frame


@pytest.mark.parametrize(
    "metric",
    ["wis", metrics.interval_score(0.8), metrics.pinball(0.9), metrics.coverage(0.8)],
    ids=str,
)
def test_each_model_is_searched_by_its_own_quantiles(bands, metric):
    options = {"metric": metric, "quantiles": QUANTILES}
    found = bands.fit.slices("y", ["p", "q"], features=FEATURES, ci=0.95, **options)
    found = found[found["verdict"] == "worse"]
    assert found["slice"].tolist() == ["shop == 'c'", "shop == 'e'"]
    for row in found.itertuples():
        want = bands.query(row.slice).fit.score("y", row.predicted, **options)
        assert row.value == pytest.approx(want, rel=1e-12)


def test_the_baseline_has_its_own_quantiles(bands):
    found = worse(bands, metric=metrics.interval_score(0.8), quantiles=QUANTILES, baseline="q")
    assert found["slice"].tolist() == ["shop == 'c'"]


def test_a_band_that_covers_too_much_is_found_too(bands):
    bands.loc[bands["shop"] == "a", ["p-lo", "p-hi"]] *= 5
    found = worse(bands, metric=metrics.coverage(0.8), quantiles=QUANTILES)
    assert found["slice"].tolist() == ["shop == 'c'", "shop == 'a'"]
    assert found["value"].tolist() == pytest.approx([0.2, 1], abs=0.03)


@pytest.mark.parametrize("metric", ["brier", "log_loss"])
def test_probabilities(frame, metric):
    rng = np.random.default_rng(1)
    chance = rng.uniform(0.05, 0.95, len(frame))
    frame["y"] = rng.random(len(frame)) < chance
    frame["p"] = pd.Series(chance).mask(frame["shop"] == "c", 1 - chance)
    assert worse(frame, metric=metric)["slice"].tolist() == ["shop == 'c'"]
