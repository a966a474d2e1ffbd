"""``kind="metric"`` draws the summary's numbers: as dots, or as lines over an ordered key."""

import numpy as np
import pandas as pd
import pytest

from tests.reference import POINT_METRICS
from tests.rendered import drawn_text, legend_of

WEEK = pd.Grouper(key="day", freq="W")


def lines_of(figure):
    return dict(zip(legend_of(figure), figure.axes[0].lines, strict=False))


def test_dots_and_intervals_are_the_summarys(sales):
    options = {"by": "region", "ci": 0.9}
    axes = sales.fit.plot("y", "p", kind="metric", metric="rmse", **options).axes[0]
    want = sales.fit.rmse("y", "p", **options)
    assert axes.lines[0].get_xdata().tolist() == want["value"].tolist()
    ends = np.array(axes.collections[0].get_segments())[:, :, 0]
    assert ends.tolist() == want[["ci_low", "ci_high"]].to_numpy().tolist()


def test_without_keys_each_model_has_a_row_with_its_mean_over_series(sales):
    figure = sales.fit.plot("y", ["p", "q"], kind="metric", metric="mae", over="store")
    want = [(sales[x] - sales["y"]).abs().groupby(sales["store"]).mean().mean() for x in "pq"]
    assert [line.get_xdata()[0] for line in figure.axes[0].lines] == pytest.approx(want)
    assert [label.get_text() for label in figure.axes[0].get_yticklabels()] == ["p", "q"]
    assert "Scores are means over store." in drawn_text(figure)


def test_every_metric_lies_within_its_axis(sales):
    options = {"by": "region", "baseline": "q", "n_params": 2, "metrics": list(POINT_METRICS)}
    figure = sales.fit.plot("y", "p", kind="metric", **options)
    for axes, metric in zip(figure.axes, POINT_METRICS.values(), strict=True):
        (low, high), values = axes.get_xlim(), axes.lines[0].get_xdata()
        assert low < values.min() <= values.max() < high
        assert axes.xaxis.get_major_formatter()(values[0]).endswith("%") == metric.percent


@pytest.mark.parametrize("by", ["region", WEEK])
def test_a_metric_with_no_interval_is_named_once(sales, by):
    figure = sales.fit.plot("y", "p", by=by, kind="metric", metrics=["mae", "max_error"], ci=0.9)
    assert "No interval is known for Max error." in drawn_text(figure)
    assert "no interval" not in drawn_text(figure)


@pytest.mark.parametrize("by", [[WEEK, "region"], ["region", WEEK]])
def test_a_time_key_gives_a_line_for_each_group_and_the_total(sales, by):
    sales.loc[:4, "day"] = pd.NaT
    figure = sales.fit.plot("y", "p", by=by, kind="metric", totals=True, ci=0.9)
    lines = lines_of(figure)
    assert list(lines) == ["east", "west", "Total"]
    for name, rows in (("west", sales.query("region == 'west'")), ("Total", sales)):
        want = rows.fit.r2("y", "p", by=WEEK, dropna=True)["value"]
        assert lines[name].get_ydata() == pytest.approx(want.to_numpy())
    assert "Rows with no time are not shown: 5." in drawn_text(figure)


@pytest.mark.parametrize(
    ("steps", "places"),
    [
        ([7, 1, 2], [1, 2, 7]),
        (pd.array([7, 1, 2], "UInt8"), [1, 2, 7]),
        ([0.7, 0.1, 0.2], [0.1, 0.2, 0.7]),
        (pd.to_timedelta([7, 1, 2], "h"), [1, 2, 7]),
    ],
)
def test_an_ordered_number_gives_lines_and_the_total_a_level(steps, places):
    frame = pd.DataFrame({"horizon": steps, "y": 0, "p": [9, 1, 2], "q": [3, 4, 5]})
    options = {"by": "horizon", "kind": "metric", "metric": "mae", "totals": True, "sort": False}
    figure = frame.fit.plot("y", ["p", "q"], **options)
    p, q, total, _ = figure.axes[0].lines
    assert (p.get_xdata().tolist(), p.get_linestyle()) == (places, "-")
    assert [list(line.get_ydata()) for line in (p, q, total)] == [[1, 2, 9], [4, 5, 3], [4, 4]]
    assert legend_of(figure) == ["p", "q", "Total"]


@pytest.mark.parametrize(
    "key",
    [
        pd.Series([1, 2], name="store_id"),
        pd.Series([1, 2], name="fold", dtype="category"),
        pd.Series([True, False], name="open"),
        pd.Series([1, 1], name="horizon"),
        pd.Series([2**60, 2**60 + 1024], name="account"),
        pd.Series(np.array(["2024-01-01", "9999-12-31"], "M8[s]"), name="until"),
    ],
)
def test_keys_that_make_no_axis_get_dots(key):
    frame = pd.DataFrame({"y": 0, "p": [1, 2]})
    axes = frame.fit.plot("y", "p", by=key, kind="metric", metric="mae").axes[0]
    assert (axes.get_xlabel(), axes.lines[0].get_linestyle()) == ("MAE", "None")
    assert key.name in drawn_text(axes.figure)


@pytest.mark.parametrize(
    "times",
    [
        pd.date_range("2018-11-03 12:00", periods=4, tz="America/Sao_Paulo"),
        pd.date_range("2024-10-27", periods=4, freq="h", tz="UTC").tz_convert("Europe/London"),
        pd.period_range("2024-01", periods=4, freq="M"),
        pd.date_range("2024-01-01", periods=4).date,
    ],
)
def test_each_time_has_its_own_point(times):
    frame = pd.DataFrame({"t": times, "y": 0, "p": [1, 2, 3, 4]})
    figure = frame.fit.plot("y", "p", by="t", kind="metric", metric="mae")
    assert figure.axes[0].lines[0].get_ydata().tolist() == [1, 2, 3, 4]
    assert "by t" in drawn_text(figure)


@pytest.mark.parametrize(
    ("window", "note"),
    [("7D", "the last 7D"), (3, "the last 3 periods"), (None, "all periods so far")],
)
def test_a_window_draws_the_rolling_scores(sales, window, note):
    options = {"on": "day", "window": window, "by": "region", "totals": True, "metrics": "mae"}
    figure = sales.fit.plot("y", "p", kind="metric", **options)
    want = sales.fit.rolling("y", "p", **options)
    lines = lines_of(figure)
    assert lines["east"].get_ydata().tolist() == want.query("region == 'east'")["value"].tolist()
    assert lines["Total"].get_ydata().tolist() == want.query("level == 0")["value"].tolist()
    assert f"Each point scores {note}." in drawn_text(figure)


def test_of_many_lines_the_worst_are_drawn_with_the_total():
    frame = pd.DataFrame({"g": np.arange(200).repeat(2).astype(str), "h": [1, 2] * 200, "y": 0})
    options = {"by": ["g", "h"], "kind": "metric", "metric": "mae", "totals": True, "max_groups": 2}
    figure = frame.assign(p=frame.index).fit.plot("y", "p", **options)
    assert legend_of(figure) == ["199", "198", "Total"]
    assert "the 2 worst of 200 groups by MAE" in drawn_text(figure)


def test_many_models_have_lines_that_differ_and_a_legend_that_fits():
    models = {f"model {i}": [i, i + 1] for i in range(30)}
    frame = pd.DataFrame({"h": [1, 2], "y": 0, **models})
    figure = frame.fit.plot("y", list(models), by="h", kind="metric", metric="mae")
    assert len({(x.get_color(), x.get_linestyle()) for x in figure.axes[0].lines[:30]}) == 30
    figure.draw_without_rendering()
    assert figure.legends[0].get_window_extent().height < figure.bbox.height


def test_a_groupby_names_its_keys_and_draws_the_total(sales):
    figure = sales.groupby(["region", WEEK]).fit.plot("y", "p", kind="metric", totals=True)
    assert figure.axes[0].get_xlabel() == "day (W-SUN)"
    assert legend_of(figure) == ["east", "west", "Total"]
