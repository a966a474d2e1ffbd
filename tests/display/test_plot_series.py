"""``kind="series"`` draws the actual and the predictions over time."""

import numpy as np
import pandas as pd
import pytest

from tests.rendered import drawn_text, legend_of


def drawn(axes):
    """Give each line as a column, by its times."""
    lines = {i: pd.Series(line.get_ydata(), line.get_xdata()) for i, line in enumerate(axes.lines)}
    return pd.DataFrame(lines)


def assert_draws(axes, want):
    assert drawn(axes).index.tolist() == want.index.tolist()
    assert drawn(axes).to_numpy() == pytest.approx(want.to_numpy(float), nan_ok=True)


@pytest.mark.parametrize("sort", [True, False])
def test_each_group_and_total_has_the_means_of_its_times(sales, sort):
    figure = sales.fit.plot("y", ["p", "q"], on="day", by="region", totals=True, sort=sort)
    assert {axes.get_title() for axes in figure.axes} == {"east", "west", "Total"}
    for axes in figure.axes:
        rows = sales[(sales["region"] == axes.get_title()) | (axes.get_title() == "Total")]
        assert_draws(axes, rows.groupby("day")[["y", "p", "q"]].mean())
    assert legend_of(figure) == ["Actual", "p", "q"]
    assert "The rows of one time are averaged." in drawn_text(figure)


@pytest.mark.parametrize("every", [None, "D"])
@pytest.mark.parametrize(
    "written",
    [
        lambda day: day.dt.strftime("%d %b %Y"),
        lambda day: day.dt.date,
        lambda day: day.dt.to_period("D"),
        lambda day: day.astype("category"),
        lambda day: day.dt.tz_localize("UTC"),
    ],
)
def test_times_may_have_any_form(sales, written, every):
    figure = sales.assign(day=written(sales["day"])).fit.plot("y", "p", on="day", every=every)
    assert_draws(figure.axes[0], sales.groupby("day")[["y", "p"]].mean())


def test_periods_have_weighted_means_and_the_index_may_hold_the_times(sales):
    figure = sales.set_index("day").fit.plot("y", "p", every="W", weights="w")
    sums = sales[["y", "p"]].mul(sales["w"], axis=0).assign(w=sales["w"]).set_index(sales["day"])
    sums = sums.resample("W").sum()
    assert_draws(figure.axes[0], sums[["y", "p"]].div(sums["w"], axis=0))


def test_lines_average_the_same_rows_and_go_on_where_only_one_column_has_values():
    frame = pd.DataFrame({"step": [1, 2, 2, 3], "y": [1, 2, 100, None], "p": [None, 3, None, 4]})
    want = pd.DataFrame({"y": [1, 2, None], "p": [None, 3, 4]}, [1, 2, 3])
    assert_draws(frame.fit.plot("y", "p", on="step").axes[0], want)


@pytest.mark.parametrize("metric", [None, "mae", "WIS"])
def test_bands_span_the_quantiles(metric):
    frame = pd.DataFrame({"t": [1, 2, 3], "y": [5, 6, 7], "p": [5, 7, 6]})
    levels = {0.05: -4, 0.25: -1, 0.75: 2, 0.95: 5}
    quantiles = {level: frame["p"] + shift for level, shift in levels.items()}
    figure = frame.fit.plot("y", "p", on="t", quantiles=quantiles, metric=metric)
    corners = [pd.DataFrame(band.get_paths()[0].vertices) for band in figure.axes[0].collections]
    ends = [band.groupby(0)[1].agg(["min", "max"]).to_numpy().tolist() for band in corners]
    assert ends == [[[1, 10], [3, 12], [2, 11]], [[4, 7], [6, 9], [5, 8]]]
    assert "Bands span the quantiles 0.05 to 0.95, 0.25 to 0.75." in drawn_text(figure)


def test_a_quantile_with_no_partner_is_a_dotted_line(sales):
    figure = sales.fit.plot("y", "p", on="day", quantiles={0.9: "q"})
    assert_draws(figure.axes[0], sales.groupby("day")[["y", "p", "q"]].mean())
    assert "A dotted line is the quantile 0.9." in drawn_text(figure)


def test_a_long_frame_with_no_median_has_a_band_and_no_line_for_its_model():
    frame = pd.DataFrame({"t": [1, 1, 2, 2], "level": [0.1, 0.9] * 2, "f": [1, 3, 2, 5], "m": "a"})
    fit = frame.assign(y=frame["t"] + 1).fit.long(model="m", id="t", quantile="level")
    (axes,) = fit.plot("y", "f", on="t").axes
    assert_draws(axes, pd.DataFrame({"y": [2, 3], "f": np.nan}, [1, 2]))
    assert set(axes.collections[0].get_paths()[0].vertices[:, 1]) == {1, 2, 3, 5}


def test_a_groupby_and_several_actuals_have_a_panel_each(sales):
    figure = sales.groupby("region").fit.plot(["y", "w"], ["p", "q"], on="day")
    assert [(x.get_title(), x.get_ylabel()) for x in figure.axes] == [
        ("east", "y"),
        ("east", "w"),
        ("west", "y"),
        ("west", "w"),
    ]
    assert_draws(figure.axes[3], sales.query("region == 'west'").groupby("day")[["w", "q"]].mean())


def test_the_worst_groups_are_drawn_and_rows_with_no_time_are_counted(sales):
    sales = sales.assign(p=sales["y"] + sales["store"], day=sales["day"].mask(sales.index < 7))
    figure = sales.fit.plot("y", "p", on="day", by="store", metric="mae", max_groups=2)
    assert [axes.get_title() for axes in figure.axes] == ["5", "4"]
    assert_draws(figure.axes[0], sales.query("store == 5").groupby("day")[["y", "p"]].mean())
    assert "Rows with no time are not shown: 7." in drawn_text(figure)


def test_an_empty_frame_says_so(sales):
    assert "There are no rows" in drawn_text(sales[:0].fit.plot("y", "p", on="day", by="region"))


def test_what_holds_no_times_is_refused(sales):
    with pytest.raises(TypeError, match="on: 'region' must hold times or numbers"):
        sales.fit.plot("y", "p", on="region")
    with pytest.raises(ValueError, match="too far off"):
        sales.assign(day=np.datetime64("9999-12-31", "s")).fit.plot("y", "p", on="day")
    with pytest.raises(TypeError, match="format="):
        sales.assign(day=sales["day"].dt.strftime("%d/%m/%Y")).fit.plot("y", "p", on="day")
    with pytest.raises(TypeError, match="on is left out"):
        sales.drop(columns="day").fit.plot("y", "p", kind="series")
    with pytest.raises(KeyError, match=r"on: .*'day'"):
        sales.fit.plot("y", "p", on="dya")
