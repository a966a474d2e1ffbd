"""A guess that could mean something else stays an error, and gets advice."""

import re

import pandas as pd
import pytest
from sklearn.metrics import mean_absolute_error

from pandas_fitstats import FitAccessor


@pytest.mark.parametrize(
    ("method", "wrong", "meant"),
    [
        ("r2", "y_true", "actual"),
        ("r2", "y_pred", "predicted"),
        ("r2", "groupby", "by"),
        ("r2", "sample_weight", "weights"),
        ("summary", "lower", "quantiles"),
        ("table", "margins", "totals"),
        ("score", "scoring", "metric"),
        ("r2", "x", "predicted"),
        ("plot", "x", "on"),
        ("line", "actual", "y"),
        ("transform", "min_periods", "min_n"),
    ],
)
def test_an_option_of_another_library(sales, method, wrong, meant):
    with pytest.raises(TypeError, match=rf"no option '{wrong}'. Did you mean '{meant}'\?$"):
        getattr(sales.fit, method)(**{wrong: "y"})


def test_an_option_of_another_method_and_one_of_none(sales):
    with pytest.raises(TypeError, match="metrics= belongs to summary"):
        sales.fit.r2("y", "p", metrics="mae")
    with pytest.raises(TypeError, match="totals= belongs to summary"):
        sales.fit.score("y", "p", margins=True)
    with pytest.raises(TypeError, match=r"no option 'x'\. (?!Did you mean)"):
        sales.fit.r2("y", "p", x="day")
    with pytest.raises(TypeError, match="help of r2 lists its options"):
        sales.fit.r2("y", "p", verbose=True)


def test_an_option_by_position(sales):
    with pytest.raises(TypeError, match="only by name, such as metric="):
        sales.fit.score("y", "p", "mae")


@pytest.mark.parametrize(
    ("wrong", "advice"),
    [
        ("pbias", "Did you mean 'relative_bias'"),
        ("CRPS", "Did you mean 'wis'"),
        ("Accuracy", "Did you mean 'forecast_accuracy'"),
        *[(either, "'r2' or 'pearson_squared'") for either in ("r²", "RSQ")],
        (mean_absolute_error, "Did you mean 'mae'"),
        ("neg_root_mean_squared_error", "Did you mean 'rmse'"),
        ("mean_pinball_loss", r"metrics.pinball\(0.\d+\)"),
        ("mean_loss", r"metrics.mean_loss\("),
        *[(near, "lists them all") for near in ("nsee", "msle", "rmspe", "", "score")],
    ],
)
def test_a_metric_is_named_only_if_it_is_the_same_statistic(sales, wrong, advice):
    with pytest.raises(ValueError, match=advice) as error:
        sales.fit.summary("y", "p", metrics=wrong)
    assert "kge" not in str(error.value)


@pytest.mark.parametrize(
    ("wrong", "advice"), [("fitted", "predict"), ("filter", "query"), ("sumary", "'summary'")]
)
def test_a_method_and_the_column_named_fit(sales, wrong, advice):
    with pytest.raises(AttributeError, match=advice) as error:
        getattr(sales.fit, wrong)
    assert 'df["fit"]' not in str(error.value)
    with pytest.raises(AttributeError, match=r'df\["fit"\]'):
        getattr(sales.assign(fit=1).fit, wrong)


def test_a_frame_of_another_library_is_told_of_from_chunks():
    polars = pytest.importorskip("polars")
    with pytest.raises(TypeError, match=r"DataFrame of polars.*from_chunks"):
        FitAccessor(polars.DataFrame({"y": [1], "p": [2]})).rmse("y", "p")


@pytest.mark.parametrize("metric", ["wape", "relative_bias", "forecast_accuracy"])
def test_the_actual_is_no_weight_for_a_metric_that_it_already_weights(metric):
    frame = pd.DataFrame({"y": [100, 1000, None], "p": [150, 1000, 5], "volume": [100, 1000, 7]})
    for weights in ("y", "volume", frame["y"], frame["y"].to_numpy()):
        with pytest.raises(ValueError, match=f"{metric} is already weighted.*Leave weights out"):
            frame.fit.summary("y", "p", metrics=["mae", metric], weights=weights)
    assert frame.fit.score("y", "p", metric="mape", weights="y") == pytest.approx(50 / 1100)
    assert frame.fit.score("y", "p", metric=metric, weights=[2, 2, 1]) == pytest.approx(
        1050 / 1100 if metric == "forecast_accuracy" else 50 / 1100
    )


@pytest.mark.parametrize("formula", ["y ~ p + q", "y~p+C(q)"])
@pytest.mark.parametrize("method", ["ols", "residuals"])
def test_a_formula_is_shown_the_call_that_it_means(sales, method, formula):
    call = re.escape(f"{method}('y', ['p', 'q'])")
    with pytest.raises(TypeError, match=call):
        getattr(sales.fit, method)(formula, data=sales)
    with pytest.raises(TypeError, match=call):
        getattr(sales.fit, method)(formula=formula)
    with pytest.raises(TypeError, match="a column for each product"):
        getattr(sales.fit, method)("y ~ p * q")
    with pytest.raises(KeyError, match=re.escape("the list ['p', 'q']")):
        getattr(sales.fit, method)("y", "p + q")


def test_a_label_with_a_tilde_is_no_formula(sales):
    assert sales.rename(columns={"y": "~y"}).fit.score("~y", predicted="p") > 0
