"""The kinds of plot that set the rows' actual values against their predictions."""

from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes

from pandas_fitstats.display.digits import significant
from pandas_fitstats.display.plots import points
from pandas_fitstats.display.plots.figures import COLOURS, GREY, LARGEST
from pandas_fitstats.display.plots.group_rows import Rows
from pandas_fitstats.display.plots.panels import Panels
from pandas_fitstats.display.plots.points import Span
from pandas_fitstats.display.wording import Wording

_BINS = 10
_LIMIT = 1.96  # standard deviations of the error, which hold 95% of normal errors


class Scatter(Panels):
    title = "Actual against predicted values"

    def draw_panel(self, axes: Axes, rows: Rows, group: int, pair: int) -> None:
        span = Span.of(rows.predicted, rows.actual)
        axes.plot(span, span, color=GREY, linewidth=0.8)
        points.draw(axes, rows.predicted, rows.actual, rows.weights, span, span)


class Residual(Panels):
    title = "Residuals against predictions"

    def axis_labels(self, actual: str, predicted: str) -> tuple[str, str]:
        return predicted, f"{actual} − {predicted}"

    def draw_panel(self, axes: Axes, rows: Rows, group: int, pair: int) -> None:
        x, y = rows.predicted, rows.actual - rows.predicted
        axes.axhline(0, color=GREY, linewidth=0.8)
        points.draw(axes, x, y, rows.weights, Span.of(x), Span.of(y, also=(0,)))


class Calibration(Panels):
    title = "Calibration"

    def axis_labels(self, actual: str, predicted: str) -> tuple[str, str]:
        return f"Mean of {predicted}", f"Mean of {actual}"

    def notes(self, groups: np.ndarray) -> list[str]:
        return ["Each point is a decile of the predictions."]

    def draw_panel(self, axes: Axes, rows: Rows, group: int, pair: int) -> None:
        decile = _deciles(rows.predicted, rows.weights)
        weights = np.bincount(decile, rows.weights)
        shares = rows.weights / weights[decile]
        x, y = (
            np.clip(np.bincount(decile, shares * column)[weights > 0], -LARGEST, LARGEST)
            for column in (rows.predicted, rows.actual)
        )
        span = Span.of(x, y)
        axes.plot(x, y, color=COLOURS[0], marker="o", markersize=4.5, linewidth=1.2, zorder=3)
        axes.plot(span, span, color=GREY, linewidth=0.8)
        axes.set(xlim=span, ylim=span)


def _deciles(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Cut at tenths of the weight. Equal values stay together, where their middle falls."""
    _, level = np.unique(values, return_inverse=True)
    of_levels = np.bincount(level, weights)
    middle = (np.cumsum(of_levels) - of_levels / 2) / of_levels.sum()
    # A middle on a cut goes above it, whichever way the sums were rounded.
    return np.minimum((middle * _BINS + 1e-9).astype(int), _BINS - 1)[level]


class Agreement(Panels):
    """Bland and Altman's plot. Its plan has the metrics ``bias`` and ``error_sd``."""

    title = "Agreement"

    def axis_labels(self, actual: str, predicted: str) -> tuple[str, str]:
        return f"Mean of {actual} and {predicted}", f"{predicted} − {actual}"

    def notes(self, groups: np.ndarray) -> list[str]:
        lines = f"The lines are the bias and the limits of agreement, {_LIMIT} SD from it."
        band = ["The band is the interval of the bias."] if self.words.plan.ci else []
        return [lines, *band, *super().notes(groups)]

    def draw_panel(self, axes: Axes, rows: Rows, group: int, pair: int) -> None:
        names, one = [metric.name for metric in self.words.plan.metrics], np.array([group])
        bias, low, high = self.words.numbers(one, names.index("bias"))[:, 0, pair]
        reach = _LIMIT * self.words.values[group, pair, names.index("error_sd")]
        levels = [(bias, "-"), (bias - reach, "--"), (bias + reach, "--")][: 3 if reach else 1]
        levels = [(level, style) for level, style in levels if abs(level) < LARGEST]

        x, y = rows.actual / 2 + rows.predicted / 2, rows.predicted - rows.actual
        up = Span.of(y, also=(0, bias - 1.15 * reach, bias + 1.15 * reach))
        points.draw(axes, x, y, rows.weights, Span.of(x), up)
        for level, style in levels:
            axes.axhline(level, color=COLOURS[1], linestyle=style, linewidth=1)
        # The bias is printed above the panel. The limits are written outside their lines.
        for (level, _), side in zip(levels[1:], ("top", "bottom"), strict=False):
            axes.annotate(
                significant(level, resolution=reach / 10), (0.99, level),
                (0, 2 if side == "bottom" else -3), axes.get_yaxis_transform(), "offset points",
                ha="right", va=side, fontsize=8, color=COLOURS[1],
                bbox={"facecolor": axes.get_facecolor(), "alpha": 0.7, "linewidth": 0, "pad": 1},
            )  # fmt: skip
        if low < high:
            axes.axhspan(*np.clip([low, high], *up), color=COLOURS[1], alpha=0.15, linewidth=0)
        axes.axhline(0, color=GREY, linewidth=0.8)


KINDS: dict[str, Callable[[Wording], Panels]] = {
    "scatter": Scatter,
    "residual": Residual,
    "calibration": Calibration,
    "agreement": Agreement,
}
