"""The metrics of quantiles and intervals, and how a call finds each prediction's columns."""

import pickle
from fractions import Fraction
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import mean_pinball_loss

from pandas_fitstats import from_chunks
from pandas_fitstats import metrics as made
from pandas_fitstats.metrics.metric import mean_of
from pandas_fitstats.moments.terms import Term
from tests.benchmarks.forecasts import shares_covered
from tests.forecasts import QUANTILES, as_long, with_bands
from tests.reference import LEVELS, QUANTILE_FORMULAS, assert_same
from tests.strategies import cuts, seeds, split

METRICS = list(QUANTILE_FORMULAS)
BAND = {0.1: "low", 0.9: "high"}
OF_BAND = [made.coverage(0.8), made.interval_width(0.8), made.interval_score(0.8), "wis"]


@pytest.fixture
def bands(sales):
    return with_bands(sales, p=4, q=6)


def outcomes(result):
    """Give each value, or its reason."""
    return [row.value if pd.isna(row.reason) else row.reason for row in result.itertuples()]


def exact(rows, model):
    weights = list(map(Fraction, rows["w"]))
    columns = [rows["y"], *(rows[f"{model}@{level}"] for level in LEVELS)]
    values = [list(map(Fraction, row)) for row in zip(*columns, strict=True)]
    return [
        float(
            sum(
                w * formula(y, dict(zip(LEVELS, at, strict=True)))
                for w, (y, *at) in zip(weights, values, strict=True)
            )
            / sum(weights)
        )
        for formula in QUANTILE_FORMULAS.values()
    ]


@given(seeds, st.sampled_from([1, 1e-300, 1e-160, 1e160, 1e290]), st.sampled_from([0, 1e15]), cuts)
def test_values_are_exact_at_any_offset_and_magnitude(engine, rng, scale, offset, cuts):
    frame = pd.DataFrame({"g": np.arange(16) % 2, "w": rng.lognormal(0, 3, 16)})
    frame["y"] = (rng.integers(-4, 5, 16) + offset) * scale  # whole numbers often lie on a bound
    for model in "pq":
        quantiles = (np.sort(rng.integers(-4, 5, (16, len(LEVELS)))) + offset) * scale
        frame[[f"{model}@{level}" for level in LEVELS]], frame[model] = quantiles, 0.0
    want = [exact(rows, model) for _, rows in frame.groupby("g") for model in "pq"]
    for fit in (frame.fit, from_chunks(split(frame, cuts))):
        options = {"by": "g", "weights": "w", "quantiles": QUANTILES, "metrics": METRICS}
        result = fit.summary("y", ["p", "q"], **options)
        np.testing.assert_allclose(result["value"], np.ravel(want), rtol=1e-12)


def test_a_width_past_float64_in_one_row_still_has_its_mean(engine):
    frame = pd.DataFrame({"y": 0, "p": 0, "low": [-1.5e308, 0, 0, 0], "high": [1.5e308, 0, 0, 0]})
    result = frame.fit.summary("y", "p", quantiles=BAND, metrics=OF_BAND)
    assert outcomes(result) == pytest.approx([1, 7.5e307, 7.5e307, 7.5e306], rel=1e-12)


def test_scoringrules(bands):
    rules = pytest.importorskip("scoringrules")
    y, (low, median, high, _) = bands["y"].to_numpy(), bands.filter(regex="^p@").to_numpy().T
    score = partial(bands.fit.score, "y", "p")
    winkler = rules.interval_score(y, low, high, 0.25, backend="numpy")
    assert score(metric=made.interval_score(0.75), quantiles=QUANTILES) == pytest.approx(
        winkler.mean(), rel=1e-12
    )
    every_level = bands.filter(regex="^p@").to_numpy()
    crps = rules.crps_quantile(y, every_level, np.array(LEVELS), backend="numpy")
    assert score(metric="wis", quantiles=QUANTILES) == pytest.approx(crps.mean(), rel=1e-12)
    # Bracher's form: the median's error and each interval's score, weighted by half its alpha.
    bracher = (abs(y - median) / 2 + 0.125 * winkler) / 1.5
    central = {level: QUANTILES[level] for level in LEVELS[:3]}
    assert score(metric="wis", quantiles=central) == pytest.approx(bracher.mean(), rel=1e-12)


def test_utilsforecast(bands):
    losses = pytest.importorskip("utilsforecast.losses")
    frame = bands.rename(columns={"store": "unique_id", "p@0.125": "p-lo-75", "p@0.875": "p-hi-75"})
    band = {0.125: "{model}-lo-75", 0.875: "{model}-hi-75"}
    score = partial(frame.fit.score, "y", "p", by="unique_id")
    both = {"p": ["p-lo-75", "p-hi-75"]}
    for metric, theirs, factor in [
        (made.coverage(0.75), losses.coverage(frame, ["p"], 75), 1),
        (made.interval_score(0.75), losses.winkler_score(frame, ["p"], 75), 1),
        (made.share_below(0.875), losses.calibration(frame, {"p": "p-hi-75"}), 1),
        (made.pinball(0.875), losses.quantile_loss(frame, {"p": "p-hi-75"}, 0.875), 1),
        ("wis", losses.mqloss(frame, both, np.array(list(band))), 2),
    ]:
        want = factor * theirs.sort_values("unique_id")["p"]
        np.testing.assert_allclose(score(metric=metric, quantiles=band), want, rtol=1e-12)


def test_pinball_reads_its_level_where_there_are_quantiles_as_in_scikit_learn(bands):
    score = partial(bands.fit.score, "y", "p", metric=made.pinball(0.875), weights="w")
    theirs = partial(mean_pinball_loss, bands["y"], alpha=0.875, sample_weight=bands["w"])
    assert score(quantiles=QUANTILES) == pytest.approx(theirs(bands["p@0.875"]), rel=1e-12)
    assert score() == pytest.approx(theirs(bands["p"]), rel=1e-12)


def test_a_summary_adds_wis_and_the_coverage_of_each_central_pair():
    levels = np.arange(1, 20) * 0.05  # 0.35000000000000003 is among them
    frame = pd.DataFrame({"y": np.arange(0.5, 20) / 20, "p": 0.5, "naive": 0.4})
    frame[[f"q{level}" for level in levels]] = levels
    quantiles = {level: f"q{level}" for level in levels[::-1] if level != levels[1]}
    result = frame.fit.summary("y", "p", quantiles=quantiles, baseline="naive")
    claims = [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.9]
    names = ["r2", "pearson", "rmse", "r2_baseline", "wis", *(f"coverage_{c}" for c in claims)]
    assert result["metric"].tolist() == names
    assert result["value"][5:].tolist() == pytest.approx(claims)
    # The level 0.9 has no partner, and counts in wis all the same.
    losses = [mean_pinball_loss(frame["y"], frame[x], alpha=q) for q, x in quantiles.items()]
    assert result["value"][4] == pytest.approx(2 * np.mean(losses), rel=1e-12)
    assert frame.fit.score("y", "p", quantiles=quantiles, metric=made.share_below(0.35)) == 0.35


def test_crossed_bounds_spoil_only_the_width_and_the_interval_score(engine):
    frame = pd.DataFrame({"g": [0, 0, 1], "y": 5, "p": 5, "low": [4, 7, 5], "high": [6, 3, 5]})
    result = frame.fit.summary("y", "p", by="g", totals=True, quantiles=BAND, metrics=OF_BAND)
    crossed = ["crossed_quantiles"] * 2
    want = [0.5, *crossed, 1.9, 1, 0, 0, 0, 2 / 3, *crossed, 3.8 / 3]
    assert outcomes(result) == pytest.approx(want)


def test_a_crossed_row_that_is_not_used_spoils_nothing(engine):
    frame = pd.DataFrame({"y": [5, 5, None], "p": 5, "low": [4, 7, 7], "high": 6, "w": [1, 0, 1]})
    result = frame.fit.summary("y", "p", weights="w", quantiles=BAND, metrics=OF_BAND)
    assert outcomes(result) == pytest.approx([1, 2, 2, 0.2])


@pytest.mark.parametrize("low", [4, -np.inf, np.inf])
def test_an_infinite_quantile_spares_the_metrics_that_do_not_need_its_size(engine, low):
    frame = pd.DataFrame({"y": 5, "p": 7, "low": [4, low], "high": [4.5, np.inf]})
    metrics = [*OF_BAND, "rmse", made.share_below(0.9), made.pinball(0.1)]
    infinite = "infinite_value"
    want = [0.5 * (low < 5), *[infinite] * 3, 2, 0.5, 0.1 if low == 4 else infinite]
    for fit in (frame.fit, from_chunks(split(frame, [0.5]))):
        result = fit.summary("y", "p", quantiles=BAND, metrics=metrics)
        assert outcomes(result) == pytest.approx(want)
        assert set(result["n"]) == {2}


@pytest.mark.parametrize("dtype", ["float64", "float32", "Float64"])
def test_a_missing_quantile_is_a_missing_value(engine, bands, dtype):
    bands["q@0.125"] = bands["q@0.125"].mask(bands.index < 7).astype(dtype)
    summary = partial(bands.fit.summary, "y", ["p", "q"], quantiles=QUANTILES)
    rest = bands[7:].fit.summary("y", ["p", "q"], quantiles=QUANTILES)
    assert_same(summary(), rest.assign(n_dropped=7))
    assert summary(missing="pairwise", metrics="wis")["n"].tolist() == [600, 593]
    with pytest.raises(ValueError, match=r"quantiles: column 'q@0\.125' has 7 missing"):
        summary(missing="raise")


def test_many_models_and_a_baseline_each_read_their_own_columns(engine, sales):
    models = [f"m{number}" for number in range(11)]  # more than share one pass
    frame = sales.assign(**dict.fromkeys(models, sales["p"]))
    frame = with_bands(frame, **{model: 1 + number for number, model in enumerate(models)})
    want = [exact(frame[:40], model)[-1] for model in models]
    options = {"metric": "wis", "quantiles": QUANTILES, "weights": "w"}
    result = frame[:40].fit.compare("y", models[1:], baseline="m0", **options)
    assert result["value"].tolist() == pytest.approx(want[1:], rel=1e-12)
    assert result["baseline_value"].tolist() == pytest.approx(want[:1] * 10, rel=1e-12)


def test_labels_may_be_renamed_tuples_or_values(bands):
    want = bands.fit.score("y", "p", metric="wis", quantiles=QUANTILES)
    score = partial(bands.fit.score, "y", metric="wis")
    assert score({"Ours": "p"}, quantiles=QUANTILES)["Ours"] == want
    assert score(bands["p"] + 1, quantiles=QUANTILES) == want
    arrays = {level: bands[f"p@{level}"].to_numpy() for level in LEVELS}
    assert score(bands["p"].to_numpy(), quantiles=arrays) == want
    assert score("p", quantiles={level: list(x) for level, x in arrays.items()}) == want
    with pytest.raises(TypeError, match="quantiles must name columns here"):
        from_chunks([bands]).summary("y", "p", quantiles=arrays)

    by_level = {(f"{{p}}{level}", 1): bands[f"p@{level}"] for level in LEVELS}
    frame = pd.DataFrame({"y": bands["y"], 1: bands["p"]}).join(
        pd.DataFrame(by_level).set_axis(pd.Index(list(by_level), tupleize_cols=False), axis=1)
    )
    tuples = {level: (f"{{p}}{level}", "{model}") for level in LEVELS}
    assert frame.fit.score("y", 1, metric="wis", quantiles=tuples) == want


def test_a_metric_of_two_extra_columns_is_one_entry(engine, bands):
    low, high = "{model}@0.125", "{model}@0.875"
    term = Term("spread", lambda rows: rows.columns[high] - rows.columns[low], columns=(low, high))
    for metric in [
        mean_of(term, "spread", "Spread"),
        made.mean_loss(lambda y, p, low, high: high - low, columns=[low, high]),
    ]:
        want = [(bands[f"{model}@0.875"] - bands[f"{model}@0.125"]).mean() for model in "pq"]
        long = pd.concat(
            bands[["y", "day"]].assign(
                model=model, p=bands[model], **{f"p@{q}": bands[f"{model}@{q}"] for q in LEVELS}
            )
            for model in "pq"
        )
        fits = [bands.fit, from_chunks(split(bands, [0.3])), long.fit.long("model", long.index)]
        for fit in fits:
            result = fit.compare("y", "p", baseline="q", metric=metric, cluster="day")
            assert result.loc[0, ["value", "baseline_value"]].tolist() == pytest.approx(want)


def test_intervals_hold_the_true_value_about_as_often_as_they_claim():
    assert (
        shares_covered("Normal errors", groups=1000, population=500_000).between(0.93, 0.98).all()
    )


def test_the_metrics_can_be_sent_to_other_processes(bands):
    copies = pickle.loads(pickle.dumps(METRICS))
    summary = partial(bands.fit.summary, "y", "p", quantiles=QUANTILES)
    assert_same(summary(metrics=copies), summary(metrics=METRICS))


@pytest.mark.parametrize(
    ("error", "message", "options"),
    [
        (ValueError, "quantiles: a level .* 0.1 for 10%, not 10", {"quantiles": {10: "p"}}),
        (ValueError, "quantiles: a level must be a number between", {"quantiles": {1: "p"}}),
        (ValueError, "quantiles: a level .* not 'p'", {"quantiles": {"p": 0.5}}),
        (ValueError, "level 0.3 is repeated", {"quantiles": {0.3: "p", 0.1 + 0.2: "q"}}),
        (ValueError, "quantiles is empty", {"quantiles": {}}),
        (TypeError, "quantiles must be a dict", {"quantiles": [0.1, 0.9]}),
        (KeyError, "quantiles: .* 'p@.125' .* mean 'p@0.125'", {"quantiles": {0.1: "p@.125"}}),
        (KeyError, "quantiles: .* 'lo'",
         {"quantiles": {0.1: "lo", 0.5: "p"}, "metrics": made.pinball(0.5)}),
        (TypeError, "quantiles: column 'region'", {"quantiles": {0.1: "region"}}),
        (ValueError, "'wis' needs .*quantiles=", {"metrics": "wis"}),
        (ValueError, "'coverage_0.8' needs .*quantiles=", {"metrics": made.coverage(0.8)}),
        (ValueError, "needs the level 0.1, but the levels are 0.125, 0.5",
         {"quantiles": QUANTILES, "metrics": made.coverage(0.8)}),
        (ValueError, "'pinball_0.9' needs the level 0.9",
         {"quantiles": QUANTILES, "metrics": made.pinball(0.9)}),
        (ValueError, "no metric of this call reads", {"quantiles": QUANTILES, "metrics": "mae"}),
    ],
)  # fmt: skip
def test_a_wrong_call_names_its_argument_and_the_remedy(bands, error, message, options):
    with pytest.raises(error, match=message):
        bands.fit.summary("y", "p", **options)


@pytest.mark.parametrize("maker", [made.coverage, made.interval_width, made.interval_score])
def test_a_percentage_is_told_from_a_share(maker):
    with pytest.raises(ValueError, match=rf"{maker.__name__}: c must be .* 0\.8 for 80%, not 80"):
        maker(80)


def test_one_band_serves_neither_several_predictions_nor_a_compared_baseline(bands):
    band = {0.125: "p@0.125", 0.875: "{model}@0.875"}
    with pytest.raises(ValueError, match=r"'p@0\.125' would be the level 0\.125 of every"):
        bands.fit.summary("y", ["p", "q"], quantiles=band)
    with pytest.raises(ValueError, match=r"Write \{model\}"):
        bands.fit.compare("y", "p", baseline="q", metric="wis", quantiles=band)
    with pytest.raises(KeyError, match=r"no column 'w@0\.125' for the level 0\.125 of 'w'"):
        bands.fit.compare("y", "p", baseline="w", metric="wis", quantiles=QUANTILES)


def test_long_takes_columns_of_quantiles_for_every_model(engine, bands):
    long = as_long(bands.reset_index(), ["index", "y"], QUANTILES)
    long = long.pivot(index=["index", "y", "model"], columns="level", values="forecast")
    fit = long.reset_index().fit.long("model", "index")
    levels = {level: level for level in LEVELS}
    wide = bands.assign(p=bands["p@0.5"], q=bands["q@0.5"])
    assert_same(
        fit.summary("y", 0.5, quantiles=levels),
        wide.fit.summary("y", ["p", "q"], quantiles=QUANTILES),
    )
    assert_same(
        fit.compare("y", 0.5, baseline="q", metric="wis", quantiles=levels),
        wide.fit.compare("y", "p", baseline="q", metric="wis", quantiles=QUANTILES),
    )
