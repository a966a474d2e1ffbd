"""``kind="coverage"`` draws the share of actuals at or below each quantile."""

import numpy as np
import pytest
from scipy.stats import binomtest

from tests.rendered import drawn_text

LEVELS = {0.1: "{model}-lo", 0.5: "{model}", 0.9: "{model}-hi"}


@pytest.fixture
def bands(sales):
    ends = {
        f"{model}-{end}": sales[model] + step
        for model in "pq"
        for end, step in (("lo", -5), ("hi", 5))
    }
    return sales.assign(**ends)


def test_the_points_are_shares_and_the_bars_wilsons(bands):
    figure = bands.fit.plot("y", ["p", "q"], kind="coverage", quantiles=LEVELS, ci=0.95)
    below = [(bands["y"] <= bands[name]).sum() for name in ("q-lo", "q", "q-hi")]
    axes = figure.axes[1]
    assert axes.lines[0].get_xdata().tolist() == list(LEVELS)
    assert axes.lines[0].get_ydata() * 600 == pytest.approx(below)
    want = [binomtest(count, 600).proportion_ci(method="wilson") for count in below]
    bars = np.array(axes.collections[0].get_segments())[:, :, 1]
    assert bars == pytest.approx(np.array(want), abs=0.002)


def test_the_groups_with_the_largest_gap_are_drawn(bands):
    bands.loc[bands["store"] == 4, "p-hi"] = 0
    figure = bands.fit.plot("y", "p", by="store", kind="coverage", quantiles=LEVELS, max_groups=1)
    assert [axes.get_title() for axes in figure.axes] == ["4"]
    assert "worst of 6 groups by the largest gap" in drawn_text(figure)


def test_rows_of_quantiles_with_no_median_have_coverage_but_no_point_forecast(bands):
    log = bands.reset_index().melt(["index", "y"], ["p-lo", "p-hi"], "level", "forecast")
    log = log.assign(level=log["level"].map({"p-lo": 0.1, "p-hi": 0.9}), model="p")
    fit = log.fit.long(model="model", id="index", quantile="level")
    shares = fit.plot("y", "forecast", kind="coverage").axes[0].lines[0].get_ydata()
    assert shares == pytest.approx([(bands["y"] <= bands[x]).mean() for x in ("p-lo", "p-hi")])
    assert fit.plot("y", "forecast", kind="metric").axes[0].get_xlabel() == "WIS"
    with pytest.raises(ValueError, match="draws a point forecast"):
        fit.plot("y", "forecast")


def test_coverage_needs_quantiles_and_takes_no_metrics(bands):
    with pytest.raises(ValueError, match="needs the columns of quantiles"):
        bands.fit.plot("y", "p", kind="coverage")
    with pytest.raises(ValueError, match="does not take metrics"):
        bands.fit.plot("y", "p", kind="coverage", quantiles=LEVELS, metric="mae")
