"""``kind="line"`` draws the least-squares line and its band."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from tests.rendered import drawn_text

# F. J. Anscombe, "Graphs in Statistical Analysis", 1973.
X = [10, 8, 13, 9, 11, 14, 6, 4, 12, 7, 5]
ANSCOMBE = {
    "I": (X, [8.04, 6.95, 7.58, 8.81, 8.33, 9.96, 7.24, 4.26, 10.84, 4.82, 5.68]),
    "II": (X, [9.14, 8.14, 8.74, 8.77, 9.26, 8.10, 6.13, 3.10, 9.13, 7.26, 4.74]),
    "III": (X, [7.46, 6.77, 12.74, 7.11, 7.81, 8.84, 6.08, 5.39, 8.15, 6.42, 5.73]),
    "IV": ([8] * 10 + [19], [6.58, 5.76, 7.71, 8.84, 8.47, 7.04, 5.25, 5.56, 7.91, 6.89, 12.5]),
}


def band_of(axes, x):
    corners = pd.DataFrame(axes.collections[1].get_paths()[0].vertices)
    return corners.groupby(0)[1].agg(["min", "max"]).loc[x].to_numpy()


def test_anscombes_four_sets_show_one_line():
    sets = [pd.DataFrame({"set": name, "x": x, "y": y}) for name, (x, y) in ANSCOMBE.items()]
    figure = pd.concat(sets).fit.plot("y", "x", by="set", kind="line")
    texts = [axes.texts[0].get_text() for axes in figure.axes]
    r2 = [np.corrcoef(x, y)[0, 1] ** 2 for x, y in ANSCOMBE.values()]
    assert texts == [f"y = 3.00 + 0.500·x   R² = {one:.3f}   n = 11" for one in r2]
    for axes in figure.axes:
        x, y = axes.lines[0].get_data()
        assert y == pytest.approx(3 + x / 2, abs=0.01)


@pytest.mark.parametrize("options", [{}, {"ci": 0.8}, {"weights": "w", "weight_kind": "precision"}])
def test_the_band_is_that_of_statsmodels(sales, options):
    axes = sales.fit.plot("y", "q", kind="line", **options).axes[0]
    x, y = axes.lines[0].get_data()
    model = sm.WLS(sales["y"], sm.add_constant(sales["q"]), sales.get(options.get("weights"), 1))
    want = model.fit().get_prediction(sm.add_constant(x))
    assert y == pytest.approx(want.predicted_mean)
    assert band_of(axes, x) == pytest.approx(want.conf_int(alpha=1 - options.get("ci", 0.95)))


@pytest.mark.parametrize(
    "options", [{"robust": True}, {"cluster": "day", "serial": False}, {"weights": "w"}]
)
def test_a_robust_band_has_the_error_of_an_intercept_there(sales, options):
    axes = sales.fit.plot("y", "q", kind="line", **options).axes[0]
    x = axes.lines[0].get_xdata()[[0, 50, 100]]
    errors = [sales.fit.line("y", sales["q"] - at, **options)["intercept_se"][0] for at in x]
    quantiles = np.diff(band_of(axes, x))[:, 0] / 2 / errors
    assert quantiles == pytest.approx(quantiles[0])
    assert 1.96 < quantiles[0] < 2.2


def test_axes_are_free_and_the_equation_suits_years():
    frame = pd.DataFrame({"year": np.arange(2000, 2011)})
    frame["y"] = 5.04321 - 0.123456 * (frame["year"] - 2000)
    (axes,) = frame.fit.plot("y", "year", kind="line").axes
    assert axes.get_xlim()[0] > 1990 > 10 > axes.get_ylim()[1]
    assert axes.texts[0].get_text().startswith("y = 251.96 − 0.12346·x")


def test_what_is_undefined_has_its_reason_and_the_lowest_r2_are_drawn():
    frame = pd.DataFrame({"g": list("aabbbccc"), "x": [1, 2, 5, 5, 5, 1, 2, 3]})
    frame["y"] = [1, 3, 1, 2, 3, 1, 3, 2]
    texts = [x.texts[0].get_text() for x in frame.fit.plot("y", "x", by="g", kind="line").axes]
    assert "No band: too few rows" in texts[0]
    assert texts[1].startswith("No line: constant x")
    figure = frame.fit.plot("y", "x", by="g", kind="line", max_groups=1)
    assert [axes.get_title() for axes in figure.axes] == ["c"]
    assert "worst of 3 groups by R²" in drawn_text(figure)


@pytest.mark.parametrize("written", [pd.Series, lambda days: days.strftime("%Y-%m-%d")])
def test_a_trend_has_dates_on_its_axis(written):
    days = pd.date_range("2024-01-01", "2024-06-01")
    frame = pd.DataFrame({"day": written(days), "y": np.arange(len(days)) / 2})
    figure = frame.fit.plot("y", "day", kind="line")
    assert "0.500" in drawn_text(figure) and "days since 1970" in drawn_text(figure)
    ticks = {x.get_text(): x.get_position()[0] for x in figure.axes[0].get_xticklabels()}
    assert np.interp(ticks["Mar"], *figure.axes[0].lines[0].get_data()) == pytest.approx(30)


def test_a_trend_has_periods_on_its_axis():
    months = pd.period_range("2023-01", periods=24, freq="M")
    figure = pd.DataFrame({"month": months, "y": range(24)}).fit.plot("y", "month", kind="line")
    figure.draw_without_rendering()
    label = figure.axes[0].get_xticklabels()[2]
    y = np.interp(label.get_position()[0], *figure.axes[0].lines[0].get_data())
    assert label.get_text() == str(months[round(y)])
