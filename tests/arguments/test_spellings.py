"""A call that can mean only one thing is accepted, and gives the usual result."""

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from pandas_fitstats import metrics
from pandas_fitstats.metrics.table import METRICS, OF_A_NUMBER, metric_named


@pytest.mark.parametrize(
    ("spelled", "name"),
    [
        ("MAPE", "mape"),
        ("wMAPE", "wape"),
        ("R²", "r2"),
        ("R^2", "r2"),
        ("R-squared", "r2"),
        ("r2_score", "r2"),
        ("Mean Absolute Error", "mae"),
        ("explained_variance_score", "explained_variance"),
        ("Forecast accuracy", "forecast_accuracy"),
        ("Pinball_.9", "pinball_0.9"),
        ("tweedie_-1", "tweedie_-1"),
    ],
)
def test_the_result_has_the_usual_name(sales, spelled, name):
    assert sales.fit.summary("y", "p", metrics=spelled)["metric"].tolist() == [name]


def test_no_spelling_belongs_to_two_metrics():
    for metric in METRICS.values():
        for name in (metric.name, *metric.synonyms.split()):
            assert metric_named(name.upper()) is metric


@pytest.mark.parametrize("number", [0.5, 1e-05])
def test_every_name_that_ends_in_a_number_makes_its_metric(number):
    makers = {*metrics.__all__} - {"Metric", "mase", "rmsse", "mean_loss"}
    assert OF_A_NUMBER.keys() == makers | {"relative_hit_rate"}
    for name, make in OF_A_NUMBER.items():
        made = make(number + 1 if name == "tweedie" else number)
        again = metric_named(made.name)
        assert (again.name, again.needs) == (made.name, made.needs)


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("summary", {}),
        ("rolling", {"on": "day", "window": 4}),
        ("compare", {"baseline": "q"}),
        ("slices", {"features": ["store"]}),
    ],
)
def test_metric_and_metrics_are_one_option(sales, method, options):
    call = getattr(sales.fit, method)
    want = call("y", "p", metric="mae", **options)
    assert_frame_equal(call("y", "p", metrics=["mae"], **options), want)
    with pytest.raises(TypeError, match="not both"):
        call("y", "p", metric="mae", metrics="mae", **options)


@pytest.mark.parametrize("method", ["compare", "transform"])
def test_a_method_that_judges_by_one_metric_refuses_several(sales, method):
    with pytest.raises(ValueError, match="one metric"):
        getattr(sales.fit, method)("y", "p", baseline="q", metrics=["mae", "rmse"])


@pytest.mark.parametrize("method", ["rmse", "line", "compare"])
def test_ci_true_is_95_percent(sales, method):
    call = getattr(sales.fit, method)
    assert_frame_equal(call("y", ["p", "q"], ci=True), call("y", ["p", "q"], ci=0.95))


def test_frames_and_dicts_pair_by_name_and_lists_by_position():
    spent = pd.DataFrame({"Jan": [10, 20], "Feb": [100, 200]})
    plan = (spent + pd.Series({"Jan": 1, "Feb": 2}))[["Feb", "Jan"]][::-1]
    for actual in (spent, dict(spent), ["Jan", "Feb"]):
        for predicted in (plan, dict(plan)):
            assert spent.fit.score(actual, predicted, metric="mae").to_dict() == {
                "Jan": 1,
                "Feb": 2,
            }
    assert spent.fit.score(["Jan", "Feb"], ["Feb", "Jan"], metric="mae").tolist() == [135, 135]
    assert spent.fit.score(spent, spent.add_suffix("_plan"), metric="mae").tolist() == [0, 0]


def test_an_index_of_times_is_values_unless_it_names_columns():
    days = pd.date_range("2024-01-01", periods=3)
    frame = pd.DataFrame({"y": [1, 3, 5]}, days)
    assert frame.fit.line("y", frame.index)["slope"].item() == pytest.approx(2)
    across = pd.DataFrame([[1, 2, 4]] * 3, columns=days)
    assert across.fit.score(days[0], days[1:], metric="mae").tolist() == [1, 3]


def test_frames_that_share_some_labels_are_not_paired_out_of_step():
    spent = pd.DataFrame({"Jan": [1], "Feb": [2]})
    with pytest.raises(ValueError, match="'Feb' would be paired with 'Mar'"):
        spent.fit.score(spent, spent.set_axis(["Feb", "Mar"], axis=1))
