"""The Brier score, the log loss and the AUC."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats
from sklearn import metrics as sklearn

from pandas_fitstats.metrics.table import METRICS
from tests.benchmarks.forecasts import shares_covered
from tests.forecasts import suited
from tests.reference import OF_PROBABILITIES, assert_exact, assert_groups_exact, assert_same
from tests.strategies import seeds

EDGES = [0, 1, 0.5, 1e-300, 5e-324, 1 - 2**-53, 0.25]


@pytest.fixture
def chances(sales):
    return suited(METRICS["auc"], sales)[0]


def outcomes(y, p, **options):
    result = pd.DataFrame({"y": y, "p": p}).fit.summary(
        "y", "p", metrics=OF_PROBABILITIES, **options
    )
    return [row.value if pd.isna(row.reason) else row.reason for row in result.itertuples()]


@given(seeds, st.sampled_from([None, 1, 40]), st.sampled_from(["ties", "edges", "scores", "close"]))
def test_values_are_exact(engine, rng, spread, kind):
    size = rng.integers(1, 40)
    p = {
        "ties": rng.random(size).round(1),
        "edges": rng.choice(EDGES, size),
        "scores": rng.normal(size=size).round() * rng.choice([1, 1e-300, 1e300], size),
        "close": 0.5 + rng.integers(-2, 3, size) * 2.0**-53,
    }[kind]
    frame = pd.DataFrame({"g": rng.integers(0, 2, size), "y": rng.random(size) < p, "p": p})
    if spread:
        frame["w"] = rng.lognormal(0, spread, size)
    options = {"weights": spread and "w", "metrics": OF_PROBABILITIES}
    result = frame.fit.summary("y", "p", by="g", totals=True, **options)
    assert_groups_exact(result[result["level"] == 1], frame)
    assert_exact(result[result["level"] == 0], frame)


@pytest.mark.parametrize("weights", [None, "w"])
def test_scikit_learn_with_ties(engine, chances, weights):
    frame = chances.assign(p=chances["p"].round(1).clip(0.1, 0.9))
    scorers = [sklearn.brier_score_loss, sklearn.log_loss, sklearn.roc_auc_score]
    want = [
        scorer(rows["y"], rows["p"], sample_weight=rows.get(weights))
        for _, rows in frame.groupby("store")
        for scorer in scorers
    ]
    result = frame.fit.summary("y", "p", by="store", weights=weights, metrics=OF_PROBABILITIES)
    np.testing.assert_allclose(result["value"], want, rtol=1e-12)


def test_scoringrules(chances):
    rules = pytest.importorskip("scoringrules")
    y, p = chances["y"].to_numpy(), chances["p"].to_numpy()
    want = [rule(y, p, backend="numpy").mean() for rule in (rules.brier_score, rules.log_score)]
    assert outcomes(y, p)[:2] == pytest.approx(want, rel=1e-12)


@pytest.mark.parametrize("dtype", [bool, "boolean", "int8", "Int64", object])
def test_outcomes_may_be_booleans_or_whole_numbers(engine, chances, dtype):
    frames = chances.assign(y=(chances["y"] == 1).astype(dtype)), chances
    assert_same(*(frame.fit.summary("y", "p", metrics=OF_PROBABILITIES) for frame in frames))


@pytest.mark.parametrize("outcome", [0, 1])
def test_a_perfect_forecast_of_one_outcome_scores_best(engine, outcome):
    values = outcomes([outcome] * 3, [outcome] * 3)
    assert values == [0, 0, "constant_actual"]
    assert not np.signbit(values[:2]).any()


def test_a_certain_and_wrong_probability_is_not_clipped(engine):
    assert outcomes([1, 0], [0, 0.5]) == [0.625, "out_of_domain", 0]
    assert outcomes([0, 1], [1, 1]) == [0.5, "out_of_domain", 0.5]
    assert outcomes([1, 0], [1e-300, 0])[1] == pytest.approx(150 * np.log(10), rel=1e-12)


def test_only_auc_takes_any_score_and_only_the_others_a_share_as_outcome(engine):
    assert outcomes([0, 1], [-3, 80]) == ["out_of_domain", "out_of_domain", 1]
    assert outcomes([0.5, 1], [0.5, 1]) == pytest.approx([0, np.log(2) / 2, "out_of_domain"])
    for labels in ([1, 2], [-1, 1], [2, 2]):
        assert outcomes(labels, [0.2, 0.7]) == ["out_of_domain"] * 3


def test_float_weights_keep_ties_as_halves(engine):
    weights = np.random.default_rng(0).random(1001)
    assert outcomes(np.arange(1001) % 3 == 0, 0.3, weights=weights)[2] == 0.5


def placements(rows, model):
    ones, zeros = (rows.loc[rows["y"] == outcome, model].to_numpy() for outcome in (1, 0))
    won = np.sign(ones[:, None] - zeros) / 2 + 0.5
    return won.mean(axis=1), won.mean(axis=0)


def delong_error(of_ones, of_zeros):
    return np.hypot(stats.sem(of_ones), stats.sem(of_zeros))


def test_the_interval_and_the_test_of_auc_have_delongs_error(chances):
    frame = chances.round({"p": 1})
    ours, theirs = placements(frame, "p"), placements(frame, "q")
    row = frame.fit.summary("y", "p", metrics="auc", ci=0.95).iloc[0]
    on_logit = np.diff(special.logit([row["ci_low"], row["ci_high"]]))[0] / 2 / 1.96
    assert on_logit * row["value"] * (1 - row["value"]) == pytest.approx(delong_error(*ours), 0.03)

    test = frame.fit.compare("y", "p", baseline="q", metric="auc").iloc[0]
    paired = delong_error(ours[0] - theirs[0], ours[1] - theirs[1])
    assert (test["ci_high"] - test["ci_low"]) / 2 / 1.96 == pytest.approx(paired, 0.03)


@pytest.mark.parametrize("case", ["Half are 1s", "A tenth are 1s"])
def test_intervals_hold_the_true_value_about_as_often_as_they_claim(case):
    assert shares_covered(case, groups=1000, population=500_000).between(0.93, 0.98).all()


@pytest.mark.parametrize("rare", [0, 1])
def test_auc_has_no_interval_or_test_with_under_five_units_of_either_outcome(chances, rare):
    def reasons(ones, **options):
        frame = chances.assign(y=(chances.index < ones) == rare, batch=chances.index // 10, k=2)
        interval = frame.fit.summary("y", "p", metrics="auc", ci=0.95, **options)
        test = frame.fit.compare("y", "p", baseline="q", metric="auc", **options)
        return [*interval["ci_reason"].dropna(), *test["ci_reason"].dropna()]

    assert reasons(4) == reasons(40, cluster="batch") == ["too_few_units"] * 2
    assert reasons(5) == reasons(41, cluster="batch") == []
    assert reasons(3, weights="k", weight_kind="frequency") == []
