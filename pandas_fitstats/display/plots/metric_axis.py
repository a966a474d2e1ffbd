"""The axis along which a metric's values lie, and the title above them."""

from typing import Literal, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from pandas_fitstats.display.labels import listed
from pandas_fitstats.display.plots.figures import GREY, LARGEST, LITERAL, wrapped
from pandas_fitstats.display.plots.scored import Scored
from pandas_fitstats.display.result import Result
from pandas_fitstats.stats.metric import Metric

ONE_METRIC = "Choose one metric"


def title(scored: Scored) -> str:
    models, actuals = scored.result.models, listed(scored.result.actuals)
    if len(models) == 1:
        return scored.titled(f"{models[0]} against {actuals}")
    return scored.titled(f"Models of {actuals}")


def drawable(result: Result, metric: int) -> np.ndarray:
    """Give values, low ends and high ends, each by group and model."""
    return np.clip(result.numbers(metric), -LARGEST, LARGEST)


class MetricAxis(NamedTuple):
    axes: Axes
    side: Literal["x", "y"]
    metric: Metric

    def finish(self, label: str, values: np.ndarray) -> None:
        """Label the axis, and keep the values readable beside wide intervals or very low scores."""
        axes, metric = self.axes, self.metric
        axis = axes.xaxis if self.side == "x" else axes.yaxis
        axes.grid(axis=self.side, color="#e4e4e4")
        axes.set_axisbelow(True)
        values = values[np.isfinite(values)]
        if not len(values):
            axis.set_ticks([])
            axis.set_label_text(wrapped(label, 36, 2), **LITERAL)
            return

        low, high = axis.get_view_interval()
        reach = max(values.max() - values.min(), abs(values).max())
        if reach > 1e-280:
            lowest = max(values.min() - reach, metric.scale.low - reach / 25)
            highest = min(values.max() + reach, metric.scale.high + reach / 25)
            self._limit(max(low, lowest), min(high, highest))
        if metric.scale.high == 1 and values.min() < -4:
            set_scale = axes.set_xscale if self.side == "x" else axes.set_yscale
            set_scale("symlog", linthresh=1)
            self._limit(3 * values.min(), 1.2)
            axis.set_major_formatter("{x:g}")
            label += " (log scale below −1)"
        elif metric.percent and reach < 1e6:
            axis.set_major_formatter(PercentFormatter(1))
        if low < 0 < high:
            draw_line = axes.axvline if self.side == "x" else axes.axhline
            draw_line(0, color=GREY, linewidth=0.8)
        axis.set_label_text(wrapped(label, 36, 2), **LITERAL)

    def _limit(self, low: float, high: float) -> None:
        self.axes.set(**{f"{self.side}lim": (low, high)})
