"""The kinds of plot that draw each row's actual value and prediction."""

from typing import ClassVar

import numpy as np
from matplotlib.axes import Axes

from pandas_fitstats.display.digits import significant
from pandas_fitstats.display.plots import points
from pandas_fitstats.display.plots.figures import COLOURS, GREY, LARGEST
from pandas_fitstats.display.plots.panels import Panel, Panels
from pandas_fitstats.display.plots.points import Extent
from pandas_fitstats.display.result import Result

_LIMIT = 1.96  # standard deviations of the error, which hold 95% of normal errors


class Scatter(Panels):
    title = "Actual against predicted values"

    def draw_panel(self, panel: Panel) -> None:
        rows = self.rows(panel)
        span = Extent.of(rows.predicted, rows.actual)
        panel.axes.plot(span, span, color=GREY, linewidth=0.8)
        points.draw(panel.axes, rows.predicted, rows.actual, rows.weights, span, span)


class Residual(Panels):
    title = "Residuals against predictions"

    def axis_labels(self, actual: str, predicted: str) -> tuple[str, str]:
        return predicted, f"{actual} − {predicted}"

    def notes(self, drawn: Result) -> list[str]:
        sign = "A residual is actual − predicted: above zero, the prediction was too low."
        if any(metric.name in ("bias", "relative_bias", "error_sum") for metric in drawn.metrics):
            sign += " A bias is predicted − actual."
        return [sign, *super().notes(drawn)]

    def draw_panel(self, panel: Panel) -> None:
        rows = self.rows(panel)
        residuals = rows.actual - rows.predicted
        across, up = Extent.of(rows.predicted), Extent.of(residuals, also=(0,))
        panel.axes.axhline(0, color=GREY, linewidth=0.8)
        points.draw(panel.axes, rows.predicted, residuals, rows.weights, across, up)


class Agreement(Panels):
    """Bland and Altman's plot."""

    title = "Agreement"
    METRICS: ClassVar[list[str]] = ["bias", "error_sd"]  # which its lines need

    def axis_labels(self, actual: str, predicted: str) -> tuple[str, str]:
        return f"Mean of {actual} and {predicted}", f"{predicted} − {actual}"

    def notes(self, drawn: Result) -> list[str]:
        notes = [f"The lines are the bias and the limits of agreement, {_LIMIT} SD from it."]
        if drawn.has_intervals:
            notes.append("The band is the interval of the bias.")
        return notes + super().notes(drawn)

    def draw_panel(self, panel: Panel) -> None:
        axes, rows = panel.axes, self.rows(panel)
        names = [metric.name for metric in panel.scores.metrics]
        bias, low, high = panel.scores.numbers(names.index("bias"))[:, 0, panel.pair]
        reach = _LIMIT * panel.number("value", names.index("error_sd"))

        means, errors = rows.actual / 2 + rows.predicted / 2, rows.predicted - rows.actual
        up = Extent.of(errors, also=(0, bias - 1.15 * reach, bias + 1.15 * reach))
        points.draw(axes, means, errors, rows.weights, Extent.of(means), up)
        if abs(bias) < LARGEST:
            axes.axhline(bias, color=COLOURS[1], linewidth=1)
        for limit in (bias - reach, bias + reach):
            if reach and abs(limit) < LARGEST:
                _draw_limit(axes, limit, is_upper=limit > bias, resolution=reach / 10)
        if low < high:
            axes.axhspan(*np.clip([low, high], *up), color=COLOURS[1], alpha=0.15, linewidth=0)
        axes.axhline(0, color=GREY, linewidth=0.8)


def _draw_limit(axes: Axes, limit: float, is_upper: bool, resolution: float) -> None:
    """Write its value on the outer side of the line."""
    axes.axhline(limit, color=COLOURS[1], linestyle="--", linewidth=1)
    axes.annotate(
        significant(limit, resolution=resolution),
        xy=(0.99, limit),
        xycoords=axes.get_yaxis_transform(),
        xytext=(0, 2 if is_upper else -3),
        textcoords="offset points",
        ha="right",
        va="bottom" if is_upper else "top",
        fontsize=8,
        color=COLOURS[1],
        bbox={"facecolor": axes.get_facecolor(), "alpha": 0.7, "linewidth": 0, "pad": 1},
    )
