"""Agreement with scikit-learn, SciPy and others, on made-up and on real data."""

from functools import partial

import hydroeval
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import special, stats
from sklearn import metrics

from docs.examples.flights import load_flights
from pandas_fitstats import metrics as made


def values(result):
    return dict(zip(result["metric"], result["value"], strict=True))


@pytest.mark.parametrize("weights", [None, "w"])
def test_scikit_learn(engine, sales, weights):
    scorers = {
        "r2": metrics.r2_score,
        "rmse": metrics.root_mean_squared_error,
        "mse": metrics.mean_squared_error,
        "mae": metrics.mean_absolute_error,
    }
    result = sales.fit.summary("y", "p", by="store", weights=weights, metrics=list(scorers))
    for store, rows in sales.groupby("store"):
        want = {
            k: f(rows["y"], rows["p"], sample_weight=rows.get(weights)) for k, f in scorers.items()
        }
        assert values(result[result["store"] == store]) == pytest.approx(want, rel=1e-12)


def test_scipy(engine, sales):
    line = stats.linregress(sales["p"], sales["y"])
    want = {"pearson": line.rvalue, "slope": line.slope, "intercept": line.intercept}
    assert values(sales.fit.summary("y", "p", metrics=list(want))) == pytest.approx(want, rel=1e-11)


def test_statsmodels_weighted_least_squares(engine, sales):
    w = sales["w"] / sales["w"].mean()
    model = sm.WLS(sales["y"], sm.add_constant(sales[["p", "q"]]), weights=w).fit()
    want = {
        "r2": model.rsquared,
        "explained_ratio": model.rsquared,
        "pearson_squared": model.rsquared,
        "r2_adjusted": model.rsquared_adj,
        "residual_se": np.sqrt(model.scale),
        "sse": model.ssr,
    }
    frame = sales.assign(fitted=model.fittedvalues)
    result = frame.fit.summary("y", "fitted", weights=w, metrics=list(want), n_params=3)
    assert values(result) == pytest.approx(want, rel=1e-11)


def test_anscombes_quartet_shares_its_line_and_correlation(engine):
    x = [10, 8, 13, 9, 11, 14, 6, 4, 12, 7, 5]
    y = [
        [8.04, 6.95, 7.58, 8.81, 8.33, 9.96, 7.24, 4.26, 10.84, 4.82, 5.68],
        [9.14, 8.14, 8.74, 8.77, 9.26, 8.10, 6.13, 3.10, 9.13, 7.26, 4.74],
        [7.46, 6.77, 12.74, 7.11, 7.81, 8.84, 6.08, 5.39, 8.15, 6.42, 5.73],
        [6.58, 5.76, 7.71, 8.84, 8.47, 7.04, 5.25, 12.50, 5.56, 7.91, 6.89],
    ]
    frame = pd.DataFrame({"x": x * 3 + [8] * 7 + [19] + [8] * 3, "y": np.ravel(y)})
    names = ["pearson", "slope", "intercept"]
    result = frame.fit.summary("y", "x", by=np.repeat([1, 2, 3, 4], 11), metrics=names)
    assert result["value"].round(2).tolist() == [0.82, 0.5, 3.0] * 4


def test_flights_by_carrier_and_month_match_scikit_learn(engine):
    flights, models = load_flights(), ["carried", "adjusted"]
    result = flights.fit.r2("arr_delay", models, by=["carrier", "month"], weights="seats")
    assert (result["n"] + result["n_dropped"]).sum() == 2 * 336_776
    complete = flights.dropna(subset=["arr_delay", "seats", *models])
    want = {
        (*key, model): metrics.r2_score(rows["arr_delay"], rows[model], sample_weight=rows["seats"])
        for key, rows in complete.groupby(["carrier", "month"])
        for model in models
        if len(rows) > 1
    }
    got = result.set_index(["carrier", "month", "predicted"])["value"].dropna()
    assert got.to_dict() == pytest.approx(want, rel=1e-11, abs=1e-12)


def test_grunfeld_pooled_r2_hides_that_every_firm_is_missed():
    panel = sm.datasets.grunfeld.load_pandas().data
    past, future = panel[panel["year"] < 1950], panel[panel["year"] >= 1950]
    future = future.assign(
        last=future["firm"].map(past[past["year"] == 1949].set_index("firm")["invest"]),
        mean=future["firm"].map(past.groupby("firm")["invest"].mean()),
    )
    result = future.fit.summary("invest", "last", by="firm", totals=True, baseline="mean")
    total = values(result[result["level"] == 0])
    assert [round(total[name], 2) for name in ("r2", "r2_within", "r2_baseline")] == [
        0.66,
        -2.09,
        0.22,
    ]
    assert (result.query("level == 1 and metric == 'r2'")["value"] < 0).sum() == 11


@pytest.mark.parametrize("weights", [None, "w"])
def test_the_other_regression_metrics_of_scikit_learn(engine, sales, weights):
    scorers = {
        "mape": metrics.mean_absolute_percentage_error,
        "rmsle": metrics.root_mean_squared_log_error,
        "explained_variance": metrics.explained_variance_score,
        "median_ae": metrics.median_absolute_error,
        made.pinball(0.9): partial(metrics.mean_pinball_loss, alpha=0.9),
        **{
            made.tweedie(power): partial(metrics.mean_tweedie_deviance, power=power)
            for power in (-1.5, 0, 1, 1.5, 2, 3)
        },
    }
    rows = sales["y"], sales["p"]
    want = [score(*rows, sample_weight=sales.get(weights)) for score in scorers.values()]
    result = sales.fit.summary("y", "p", weights=weights, metrics=[*scorers, "max_error"])
    assert result["value"].tolist() == pytest.approx([*want, metrics.max_error(*rows)], rel=1e-10)


def test_ranks_with_ties_huber_and_quantiles_match_scipy_and_numpy(engine, sales):
    y, p = (sales["y"] // 5, sales["p"] // 3)
    names = ["spearman", "error_sd", made.huber(4), *map(made.error_quantile, (0.1, 0.25, 0.8))]
    result = sales.assign(y=y, p=p).fit.summary("y", "p", metrics=names)
    want = [stats.spearmanr(y, p).statistic, (p - y).std(), special.huber(4, p - y).mean()]
    want += np.quantile(abs(p - y), [0.1, 0.25, 0.8], method="averaged_inverted_cdf").tolist()
    assert result["value"].tolist() == pytest.approx(want, rel=1e-12)


def test_hydroeval(engine, sales):
    p, y = sales["p"].to_numpy(), sales["y"].to_numpy()
    scorers = {"nse": hydroeval.nse, "kge": hydroeval.kge, "kge_2012": hydroeval.kgeprime}
    want = {name: hydroeval.evaluator(score, p, y).flat[0] for name, score in scorers.items()}
    want["relative_bias"] = -hydroeval.evaluator(hydroeval.pbias, p, y)[0] / 100
    want["wape"] = hydroeval.evaluator(hydroeval.mare, p, y)[0]
    assert values(sales.fit.summary("y", "p", metrics=list(want))) == pytest.approx(want, rel=1e-11)


def test_utilsforecast(sales):
    losses = pytest.importorskip("utilsforecast.losses")
    frame = sales.rename(columns={"store": "unique_id"}).sort_values("unique_id")
    theirs = {
        name: getattr(losses, name) for name in ("mae", "mse", "rmse", "bias", "mape", "wape")
    }
    theirs |= {"smape": losses.smape, "error_sum": losses.cfe}
    theirs |= {"relative_mae": partial(losses.rmae, baseline="q")}
    theirs |= {made.tweedie(1.5): partial(losses.tweedie_deviance, power=1.5)}
    for metric, loss in theirs.items():
        ours = frame.fit.score("y", "p", by="unique_id", metric=metric, baseline="q")
        factor = 2 if metric == "smape" else 1
        np.testing.assert_allclose(ours, factor * loss(frame, ["p"])["p"], rtol=1e-10)
