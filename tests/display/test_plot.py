"""Plots draw the right rows and numbers, and users' labels as text."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from matplotlib import pyplot, rc_context, rcParams
from matplotlib.figure import Figure
from matplotlib.text import Text
from scipy.stats import binomtest
from sklearn.metrics import r2_score

from pandas_fitstats.display.plots.figures import plain_style
from pandas_fitstats.metrics.table import METRICS
from tests.frames import walk
from tests.rendered import drawn_text, legend_of
from tests.strategies import hard_frames, weights_of

SCORING = ["scatter", "residual", "calibration", "agreement", "metric"]
KINDS = [*SCORING, "line"]


@pytest.mark.parametrize("sort", [True, False])
def test_each_panel_holds_the_rows_of_its_group_or_total(sales, sort):
    sales.loc[:20, "region"] = None
    figure = sales.fit.plot("y", "p", by=["region", "store"], totals=True, sort=sort, dropna=True)
    groups = list(walk(sales[21:], ["region", "store"], sort))
    for axes, (_, rows) in zip(figure.axes, groups, strict=True):
        assert sorted(axes.collections[0].get_offsets().tolist()) == sorted(
            rows[["p", "y"]].to_numpy().tolist()
        )
        assert f"R² = {r2_score(rows['y'], rows['p']):.3f}" in axes.texts[0].get_text()
    assert figure.axes[-1].get_title() == "Total"


def test_residuals_of_the_usable_rows_for_each_model():
    frame = pd.DataFrame(
        {"y": [1, 2, 3, 4], "p": [2, 2, 5, 0], "q": [0, None, 1, 0], "w": [1, 1, 1, 0]}
    )
    figure = frame.fit.plot("y", ["p", "q"], kind="residual", weights="w")
    points = [axes.collections[0].get_offsets().tolist() for axes in figure.axes]
    assert points == [[[2, -1], [5, -2]], [[0, 1], [1, 2]]]


def test_many_rows_become_a_density_that_owns_up_to_far_rows():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(50_000, 2)), columns=["y", "p"])
    frame.loc[9, "y"] = 1e11
    figure = frame.fit.plot("y", "p")
    assert figure.axes[0].images[0].get_array().sum() == 49_999
    assert "1 far row not shown, out to 1e+11" in drawn_text(figure)


@pytest.mark.parametrize("kind", SCORING)
@pytest.mark.slow
def test_with_too_many_groups_the_worst_are_drawn(kind):
    g = np.arange(200).repeat(3)
    frame = pd.DataFrame({"g": [f"<{i}>" for i in g], "y": [0, 1, 2] * 200})
    frame["p"] = frame["y"] + g / 100
    text = drawn_text(frame.fit.plot("y", "p", by="g", kind=kind, metric="r2", max_groups=3))
    assert "the 3 worst of 200 groups by R²" in text
    assert [i for i in range(200) if f"<{i}>" in text] == [197, 198, 199]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("timed", [False, True])
@pytest.mark.slow
def test_labels_are_drawn_as_typed_and_reasons_in_words(kind, timed):
    frame = pd.DataFrame(
        {"$k$": ["$5 to $10"] * 3 + [r"$\bad{$"] * 3, "$y$": [1, 2, 3, 4, 4, 4], "$p$": 1, "_q": 2}
    )
    frame["$t$"] = pd.to_datetime(["2024-01-01"] * 3 + ["2024-01-02"] * 3)
    metric = None if kind == "line" else replace(METRICS["r2"], title="$m$")
    options = {"by": ["$k$", "$t$"] if timed else "$k$", "kind": kind, "metric": metric}
    figure = frame.fit.plot("$y$", ["$p$", "_q"], title="$1 or $2", **options)
    text = drawn_text(figure)
    assert all(label in text for label in ("$5 to $10", r"$\bad{$", "_q", "$1 or $2"))
    assert ("constant x" if kind == "line" else "constant actual") in text
    assert not any(
        x.get_parse_math()
        for x in figure.findobj(Text)
        if "$" in x.get_text() and "mathdefault" not in x.get_text()
    )


@pytest.mark.slow
@pytest.mark.parametrize("kind", [*KINDS, "series"])
@settings(max_examples=settings().max_examples // 10)
@given(frame=hard_frames())
def test_hard_input_draws_without_a_warning(kind, frame):
    options = {"by": "g", "weights": weights_of(frame), "ci": 0.9}
    options["metrics"] = None if kind == "line" else ["r2", "rmse", "wape"]
    options["on"] = "step" if kind == "series" else None
    frame = frame.assign(step=np.arange(len(frame)) // 2)
    assert "by g" in drawn_text(frame.fit.plot("y", "p", kind=kind, **options))


@pytest.mark.parametrize("kind", KINDS)
def test_an_empty_frame_says_so(sales, kind):
    assert "There are no rows" in drawn_text(sales[:0].fit.plot("y", "p", by="day", kind=kind))


@pytest.mark.parametrize("kind", KINDS)
def test_one_panel_goes_on_the_users_axes(sales, kind):
    figure = Figure()
    other, axes = figure.subfigures(1).subplots(2)
    assert sales.fit.plot("y", "p", kind=kind, ax=axes, title="Mine", weights="w") is axes
    assert axes.get_title() == "Mine"
    assert axes.texts[-1].get_text().startswith("Weighted by w.")
    assert (axes.has_data(), other.has_data(), figure.get_suptitle()) == (True, False, "")


@pytest.mark.parametrize(
    "options", [{"by": "region"}, {"kind": "metric", "metrics": ["r2", "mae"]}]
)
def test_several_panels_leave_the_users_axes_alone(sales, options):
    axes = Figure().subplots()
    with pytest.raises(ValueError, match=r"ax holds one panel, and this plot has 2\. Choose"):
        sales.fit.plot("y", "p", ax=axes, **options)
    assert (axes.has_data(), axes.get_title()) == (False, "")


@pytest.mark.parametrize("options", [{}, {"totals": True, "sort": False}, {"dropna": True}])
def test_with_over_a_panel_has_its_groups_rows_and_mean_score(sales, options):
    sales["store"] = sales["store"].where(sales.index > 30)
    figure = sales.fit.plot("y", "p", by="region", over="store", metric="mae", **options)
    kept = sales.dropna() if options.get("dropna") else sales
    for axes in figure.axes:
        rows = kept if axes.get_title() == "Total" else kept[kept["region"] == axes.get_title()]
        assert sorted(axes.collections[0].get_offsets()[:, 1]) == sorted(rows["y"])
        mean = (rows["p"] - rows["y"]).abs().groupby(rows["store"], dropna=False).mean().mean()
        assert f"MAE = {mean:.2f}" in axes.texts[0].get_text()


def test_a_row_with_no_cluster_is_not_drawn(sales):
    sales["store"] = sales["store"].mask(sales.index < 9)
    (axes,) = sales.fit.plot("y", "p", ci=0.9, cluster="store").axes
    assert axes.collections[0].get_offsets()[:, 1].tolist() == sales["y"][9:].tolist()
    assert "n = 591" in axes.texts[0].get_text()


@pytest.mark.parametrize("over", [None, "store"])
def test_a_week_with_no_rows_has_an_empty_panel(sales, over):
    sales, week = sales[~sales["day"].dt.day.between(11, 17)], pd.Grouper(key="day", freq="W")
    figure = sales.fit.plot("y", "p", by=week, over=over)
    drawn = [sum(len(x.get_offsets()) for x in axes.collections) for axes in figure.axes]
    assert drawn == sales.groupby(week).size().tolist()
    assert drawn[2] == 0


def test_long_data_draws_as_the_wide_frame_does(sales):
    long = sales.reset_index().melt(["index", "y", "region"], ["p", "q"], "model", "forecast")
    figures = (
        long.fit.long(model="model", id="index").plot("y", "forecast", by="region"),
        sales.fit.plot("y", ["p", "q"], by="region"),
    )
    for ours, want in zip(*(figure.axes for figure in figures), strict=True):
        assert ours.get_title() == want.get_title()
        assert (ours.collections[0].get_offsets() == want.collections[0].get_offsets()).all()


def test_calibration_has_the_means_of_each_decile(sales):
    line = sales.fit.plot("y", "p", kind="calibration").axes[0].lines[0]
    want = sales.groupby(pd.qcut(sales["p"], 10), observed=True)[["p", "y"]].mean()
    assert line.get_xydata() == pytest.approx(want.to_numpy())


def test_calibration_keeps_equal_predictions_together_and_weights_repeat_rows(sales):
    sales = sales.assign(p=sales["p"].round(-1), w=sales["w"].round().astype(int))
    repeated = sales.loc[sales.index.repeat(sales["w"])]
    weighted, plain = (
        figure.axes[0].lines[0].get_xydata()
        for figure in (
            sales.fit.plot("y", "p", kind="calibration", weights="w"),
            repeated.fit.plot("y", "p", kind="calibration"),
        )
    )
    assert weighted == pytest.approx(plain)
    assert (np.diff(plain[:, 0]) > 9).all()


@pytest.mark.parametrize("bins", [4, [0, 60, 80, 200]])
def test_calibration_takes_a_count_of_bins_or_their_edges(sales, bins):
    line = sales.fit.plot("y", "p", kind="calibration", bins=bins).axes[0].lines[0]
    cut = pd.qcut if bins == 4 else pd.cut
    want = sales.groupby(cut(sales["p"], bins), observed=True)[["p", "y"]].mean()
    assert line.get_xydata() == pytest.approx(want.to_numpy())


def bars_of(axes):
    return np.array(axes.collections[0].get_segments())[:, :, 1]


@pytest.mark.parametrize("options", [{}, {"weights": "w"}, {"cluster": "day"}])
def test_a_calibration_bar_is_the_interval_of_its_bins_mean(sales, options):
    options |= {"ci": 0.9}
    figure = sales.fit.plot(
        "y", ["p", "q"], by="region", kind="calibration", bins=[0, 50, 200], **options
    )
    west = sales.query("region == 'west'")
    want = west.fit.summary("y", "q", by=west["q"] > 50, metrics="actual_mean", **options)
    assert bars_of(figure.axes[3]) == pytest.approx(want[["ci_low", "ci_high"]].to_numpy())


def test_outcomes_of_yes_or_no_get_wilsons_bars():
    frame = pd.DataFrame({"y": [False] * 50 + [True] * 30, "p": [0.02] * 40 + [0.8] * 40})
    axes = frame.fit.plot("y", "p", kind="calibration", ci=0.95).axes[0]
    want = [binomtest(ones, 40).proportion_ci(method="wilson") for ones in (0, 30)]
    assert bars_of(axes) == pytest.approx(np.array(want), abs=0.01)


def test_the_residual_plot_says_its_sign(sales):
    text = drawn_text(sales.fit.plot("y", "p", kind="residual", metric="bias"))
    assert "above zero, the prediction was too low. A bias is predicted − actual" in text


@pytest.mark.parametrize("metrics", [None, "ccc"])
def test_agreement_has_bland_and_altmans_limits(sales, metrics):
    axes = sales.fit.plot("y", "p", kind="agreement", metrics=metrics).axes[0]
    difference = sales["p"] - sales["y"]
    want = np.column_stack([(sales["p"] + sales["y"]) / 2, difference])
    assert np.asarray(axes.collections[0].get_offsets()) == pytest.approx(want)
    limits = difference.mean() + np.array([0, -1.96, 1.96]) * difference.std()
    assert [line.get_ydata()[0] for line in axes.lines[:3]] == pytest.approx(limits)
    assert [text.get_text() for text in axes.texts[:2]] == [f"{x:.2f}" for x in limits[1:]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "bar"}, "kind must be one of 'scatter'"),
        ({"kind": "scatter", "on": "day"}, "kind='scatter' does not take on.*use kind='series'"),
        ({"kind": "series", "window": 7}, "kind='series' does not take window"),
        ({"kind": "metric", "on": "day"}, "on and every need window="),
        ({"kind": "metric", "on": "day", "window": None, "over": "store"}, "window and over"),
        ({"kind": "metric", "window": 7, "cluster": "store", "ci": 0.9}, "window and cluster"),
        ({"kind": "line", "metric": "mae"}, "kind='line' does not take metrics"),
        ({"kind": "line", "baseline": "q"}, "kind='line' does not take baseline"),
        ({"kind": "line", "average": "weighted"}, "average only shapes the mean of over"),
        ({"kind": "agreement", "over": "store"}, "kind='agreement' does not take over"),
        ({"robust": True}, "does not take robust.*use kind='line'"),
        ({"bins": 5}, "does not take bins.*use kind='calibration'"),
        ({"kind": "calibration", "bins": [1, 0]}, "rising edges"),
        ({"kind": "calibration", "bins": 10**9}, "bins must be at most 200"),
        ({"ax": [1]}, "ax must be one Matplotlib Axes"),
        ({"title": 1}, "title must be text"),
    ],
)
def test_an_option_that_would_be_ignored_is_refused(sales, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        sales.fit.plot("y", "p", **options)


def test_too_many_models_for_a_panel_each_are_refused():
    frame = pd.DataFrame(np.eye(52))
    with pytest.raises(ValueError, match=r"51 models.*kind='metric'"):
        frame.fit.plot(0, list(range(1, 52)))


def test_each_panel_has_its_own_rows_under_over_and_unsorted_periods():
    days = pd.to_datetime(["2024-03-01", "2024-03-02", "2024-03-03", "2024-01-01"])
    frame = pd.DataFrame({"day": days, "s": [1, 2, 1, 2], "y": [3, 4, 5, 1], "p": 0})
    figure = frame.fit.plot("y", "p", by=pd.Grouper(key="day", freq="MS"), over="s", sort=False)
    drawn = {
        axes.get_title(): axes.collections[0].get_offsets()[:, 1].tolist()
        for axes in figure.axes
        if axes.collections
    }
    assert drawn == {"2024-01-01": [1], "2024-03-01": [3, 4, 5]}


@pytest.mark.parametrize("rows", [200, 5000])
@pytest.mark.parametrize("kind", [*KINDS, "series"])
@pytest.mark.slow
def test_log_axes_are_kept_and_hold_the_rows(kind, rows):
    y = np.geomspace(0.01, 1000, rows)
    frame = pd.DataFrame(
        {"y": y, "p": y * np.resize([0.5, 2], rows), "step": np.arange(rows) % 9 + 1}
    )
    options = {"series": {"on": "step"}, "metric": {"by": "step", "metric": "mae"}}.get(kind, {})
    axes = Figure().subplots()
    axes.set(xscale="log", yscale="log")
    frame.fit.plot("y", "p", kind=kind, ax=axes, **options)
    axes.figure.draw_without_rendering()
    assert (axes.get_xscale(), axes.get_yscale(), axes.has_data()) == ("log", "log", True)
    assert axes.get_xlim()[0] > 0.001


def test_a_density_on_log_axes_has_bins_that_look_equal_and_counts_what_has_no_log():
    y = np.append(np.geomspace(1, 1e6, 7999), 0)
    axes = Figure().subplots()
    axes.set(xscale="log", yscale="log")
    pd.DataFrame({"y": y, "p": y}).fit.plot("y", "p", ax=axes)
    counts = axes.collections[0].get_array().compressed()
    assert counts.sum() == 7999
    assert np.ptp(counts[1:-1]) <= 1
    assert axes.texts[0].get_text().startswith("1 far row not shown")


@pytest.mark.parametrize("kind", ["scatter", "metric", "series"])
def test_long_names_that_differ_in_the_middle_are_told_apart(sales, kind):
    names = [f"{'boosted_trees_' * 6}depth={depth}{'_and_more_options' * 5}" for depth in (3, 5)]
    frame = sales.assign(**dict(zip(names, [sales["p"], sales["q"]], strict=True)))
    options = {"on": "day"} if kind == "series" else {"by": "region"}
    figure = frame.fit.plot("y", names, kind=kind, **options)
    labels = [x.get_title() for x in figure.axes[:2]] if kind == "scatter" else legend_of(figure)
    assert ["depth=3" in labels[-2], "depth=5" in labels[-1]] == [True, True]


@pytest.mark.parametrize(
    "options", [{"max_groups": 4}, {"kind": "metric", "metric": "actual_mean"}]
)
@pytest.mark.parametrize("inches", [7, 12])
@pytest.mark.slow
def test_numbers_on_an_axis_do_not_run_together(options, inches):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"g": np.arange(200).astype(str).repeat(5), "y": rng.normal(1e5, 9e3, 1000)}
    )
    figure = frame.fit.plot("y", frame["y"] + rng.normal(0, 3e3, 1000), by="g", **options)
    figure.set_figwidth(inches)
    figure.draw_without_rendering()
    for axes in figure.axes:
        boxes = [label.get_window_extent() for label in axes.get_xticklabels()]
        assert all(right.x0 > left.x1 + 2 for left, right in pairwise(boxes))


def test_show_hands_the_figure_to_pyplot_and_nothing_else_does(sales, monkeypatch):
    pyplot.switch_backend("agg")
    shown = []
    monkeypatch.setattr(pyplot, "show", lambda: shown.append(pyplot.gcf()))
    figure = sales.fit.plot("y", "p")
    assert pyplot.get_fignums() == []
    figure.show()
    pyplot.close(figure)
    assert shown == [figure]


def test_two_threads_in_the_plain_style_leave_the_users_settings_alone():
    def draw(seconds):
        with plain_style():
            time.sleep(seconds)

    with rc_context({"font.size": 17}):
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(draw, [0.03, 0.06]))
        assert (rcParams["font.size"], rcParams["svg.fonttype"]) == (17, "path")
