"""``kind="coverage"``: the share of actuals at or below each quantile, against its level."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from matplotlib.ticker import PercentFormatter

from pandas_fitstats.display.plots.figures import COLOURS, GREY
from pandas_fitstats.display.plots.panels import Panel, Panels
from pandas_fitstats.display.plots.scored import Scored
from pandas_fitstats.display.result import Result
from pandas_fitstats.metrics import share_below
from pandas_fitstats.request.quantiles import EXAMPLE, Quantiles
from pandas_fitstats.stats.metric import Metric
from pandas_fitstats.tally.front import FrameFront
from pandas_fitstats.tally.plan import PredictionPlan


def shares_below(quantiles: Quantiles | None) -> list[Metric]:
    if quantiles is None:
        raise ValueError(
            f"kind='coverage' needs the columns of quantiles, as in {EXAMPLE}. "
            "If each quantile has a row of its own, pass quantile= to df.fit.long."
        )
    return [share_below(level) for level in quantiles]


def _levels(result: Result) -> np.ndarray:
    return np.array([metric.ideal for metric in result.metrics])


@dataclass(frozen=True, eq=False)
class _Shares(Scored):
    @property
    def criterion(self) -> str:
        return "the largest gap between a share and its level"

    def badness(self) -> np.ndarray:
        return np.fmax.reduce(abs(self.result.values - _levels(self.result)), axis=(1, 2))


class Coverage(Panels):
    title = "Coverage of the quantiles"

    @classmethod
    def of(cls, front: FrameFront, plan: PredictionPlan) -> Coverage:
        return cls(_Shares.of(front, plan))

    def axis_labels(self, actual: str, predicted: str) -> tuple[str, str]:
        return f"Level of the quantile of {predicted}", f"Share of {actual} at or below it"

    def notes(self, drawn: Result) -> list[str]:
        return [
            "A point above the diagonal is a quantile that is too high, or that many actuals equal."
        ]

    def printed(self, panel: Panel) -> list[str]:
        reasons = [
            panel.scores.reasons(metric, interval=())[0, panel.pair]
            for metric in range(len(panel.scores.metrics))
        ]
        return [f"Undefined: {reason}" for reason in dict.fromkeys(filter(None, reasons))]

    def draw_panel(self, panel: Panel) -> None:
        axes, scores, levels = panel.axes, panel.scores, _levels(panel.scores)
        shares = scores.values[0, panel.pair]
        axes.plot(levels, shares, color=COLOURS[0], marker="o", ms=4.5, lw=1.2, zorder=3)
        if scores.has_intervals:
            low, high = (scores.grid(end)[0, panel.pair] for end in ("ci_low", "ci_high"))
            axes.vlines(levels, low, high, color=COLOURS[0], linewidth=1.2, alpha=0.6)
        axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.8)
        axes.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
