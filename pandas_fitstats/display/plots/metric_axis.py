"""The axis along which a metric's values lie, and the title above them."""

from typing import Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from pandas_fitstats.display.plots.figures import GREY, LARGEST, LITERAL, wrapped
from pandas_fitstats.display.wording import Wording, listed

ONE_METRIC = "Choose one metric"


def title(words: Wording) -> str:
    actuals = listed(words.actuals)
    if len(words.models) == 1:
        return f"{words.models[0]} against {actuals}{words.by()}"
    return f"Models of {actuals}{words.by()}"


def drawable(words: Wording, groups: np.ndarray, metric: int) -> np.ndarray:
    """Give values, low ends and high ends, each by group and model."""
    return np.clip(words.numbers(groups, metric), -LARGEST, LARGEST)


def finish(
    axes: Axes, side: Literal["x", "y"], words: Wording, position: int, values: np.ndarray
) -> None:
    """Label the axis, and keep values readable beside wide intervals and very negative scores."""
    metric, label = words.plan.metrics[position], words.titles[position]
    axis = axes.xaxis if side == "x" else axes.yaxis
    axes.grid(axis=side, color="#e4e4e4")
    axes.set_axisbelow(True)
    values = values[np.isfinite(values)]
    if len(values):
        low, high = axis.get_view_interval()
        reach = max(values.max() - values.min(), abs(values).max())
        if reach > 1e-280:
            lowest = max(values.min() - reach, metric.scale.low - reach / 25)
            highest = min(values.max() + reach, metric.scale.high + reach / 25)
            axes.set(**{f"{side}lim": (max(low, lowest), min(high, highest))})
        if metric.scale.high == 1 and values.min() < -4:
            (axes.set_xscale if side == "x" else axes.set_yscale)("symlog", linthresh=1)
            axes.set(**{f"{side}lim": (3 * values.min(), 1.2)})
            axis.set_major_formatter("{x:g}")
            label += " (log scale below −1)"
        elif metric.percent and reach < 1e6:
            axis.set_major_formatter(PercentFormatter(1))
        if low < 0 < high:
            (axes.axvline if side == "x" else axes.axhline)(0, color=GREY, linewidth=0.8)
    else:
        axis.set_ticks([])
    axis.set_label_text(wrapped(label, 36, 2), **LITERAL)
