"""Plots draw the right rows and numbers, and users' labels as text."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from matplotlib.text import Text
from sklearn.metrics import r2_score

from tests.strategies import hard_frames, weights_of
from tests.test_totals import walk

KINDS = ["scatter", "residual", "metric"]


def drawn_text(figure):
    assert figure._repr_png_().startswith(b"\x89PNG")
    return " ".join(" ".join(text.get_text() for text in figure.findobj(Text)).split())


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


@pytest.mark.parametrize("kind", KINDS)
def test_with_too_many_groups_the_worst_are_drawn(kind):
    g = np.arange(200).repeat(3)
    frame = pd.DataFrame({"g": [f"<{i}>" for i in g], "y": [0, 1, 2] * 200})
    text = drawn_text(
        frame.assign(p=frame["y"] + g / 100).fit.plot("y", "p", by="g", kind=kind, max_groups=3)
    )
    assert "the 3 worst of 200 groups by R²" in text
    assert [i for i in range(200) if f"<{i}>" in text] == [197, 198, 199]


def test_dots_and_intervals_are_the_summarys(sales):
    options = {"by": "store", "ci": 0.9}
    axes = sales.fit.plot("y", "p", kind="metric", metric="rmse", **options).axes[0]
    want = sales.fit.rmse("y", "p", **options)
    assert axes.lines[0].get_xdata().tolist() == want["value"].tolist()
    assert (
        np.array(axes.collections[0].get_segments())[:, :, 0].tolist()
        == want[["ci_low", "ci_high"]].to_numpy().tolist()
    )


def test_a_time_key_gives_a_line_for_each_group_and_the_total(sales):
    sales.loc[:4, "day"] = pd.NaT
    by = [pd.Grouper(key="day", freq="W"), "region"]
    figure = sales.fit.plot("y", "p", by=by, kind="metric", totals=True, ci=0.9)
    want = sales.fit.r2("y", "p", by=by).dropna(subset="day")
    lines = dict(
        zip(
            [x.get_text() for x in figure.legends[0].get_texts()],
            figure.axes[0].lines,
            strict=False,
        )
    )
    assert lines.keys() == {"east", "west", "Subtotal"}
    assert lines["west"].get_ydata().tolist() == want.query("region == 'west'")["value"].tolist()
    assert "Rows with no time are not shown: 5." in drawn_text(figure)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("timed", [False, True])
def test_labels_are_drawn_as_typed_and_reasons_in_words(kind, timed):
    frame = pd.DataFrame(
        {"$k$": ["$5 to $10"] * 3 + [r"$\bad{$"] * 3, "$y$": [1, 2, 3, 4, 4, 4], "$p$": 1, "_q": 2}
    )
    frame["$t$"] = pd.Timestamp("2024-01-01")
    figure = frame.fit.plot("$y$", ["$p$", "_q"], by=["$k$", "$t$"] if timed else "$k$", kind=kind)
    text = drawn_text(figure)
    assert all(label in text for label in ("$5 to $10", r"$\bad{$", "_q", "constant actual"))
    assert not any(
        x.get_parse_math()
        for x in figure.findobj(Text)
        if "$" in x.get_text() and "mathdefault" not in x.get_text()
    )


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=settings().max_examples // 5)
@given(frame=hard_frames())
def test_hard_input_draws_without_a_warning(kind, frame):
    options = {"by": "g", "weights": weights_of(frame), "metrics": ["r2", "rmse"], "ci": 0.9}
    assert "RMSE" in drawn_text(frame.fit.plot("y", "p", kind=kind, **options))


@pytest.mark.parametrize("kind", KINDS)
def test_an_empty_frame_says_so(sales, kind):
    assert "There are no rows" in drawn_text(sales[:0].fit.plot("y", "p", by="day", kind=kind))


def test_an_unknown_kind_is_refused(sales):
    with pytest.raises(ValueError, match="kind must be one of 'scatter'"):
        sales.fit.plot("y", "p", kind="bar")
