"""``kind="line"``: the rows on free axes, with their least-squares line and its band."""

from dataclasses import replace

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from pandas_fitstats.display.digits import Digits, significant
from pandas_fitstats.display.plots import points
from pandas_fitstats.display.plots.figures import COLOURS, LARGEST
from pandas_fitstats.display.plots.group_rows import Rows
from pandas_fitstats.display.plots.panels import Panels
from pandas_fitstats.display.plots.points import Span
from pandas_fitstats.display.wording import Wording, by_name, in_words
from pandas_fitstats.inference.inference import ACCURACY, t_quantile
from pandas_fitstats.stats.metrics import METRICS
from pandas_fitstats.tally.plan import PredictionPlan

_LEVEL = 0.95  # of the band, where the call gives none


class _LineWording(Wording):
    """Reads the result of ``line``, whose R² ranks the groups."""

    @property
    def values(self) -> np.ndarray:
        return self.grid("r2")

    def figure_notes(self) -> list[str]:
        plan = self.plan
        weighted = (
            []
            if plan.columns.weights is None
            else [f"Weighted{by_name([plan.columns.weights.given])}."]
        )
        clustered = "" if not plan.keys.cluster else f", clustered{by_name(plan.keys.cluster)}"
        level = 100 * (plan.ci or _LEVEL)
        return [*weighted, f"A band is the {level:g}% confidence interval of its line{clustered}."]


class Line(Panels):
    title = "Least-squares line"

    def __init__(self, result: pd.DataFrame, plan: PredictionPlan) -> None:
        super().__init__(_LineWording(result, replace(plan, metrics=[METRICS["r2"]])))

    def _fit(self, group: int, pair: int) -> "pd.Series[float]":
        return self.words.result.iloc[group * len(self.words.models) + pair]

    def draw_panel(self, axes: Axes, rows: Rows, group: int, pair: int) -> None:
        fit, across = self._fit(group, pair), Span.of(rows.predicted)
        x = np.linspace(*across, 101)
        distance = x - fit["x_centre"]
        fitted = np.clip(fit["y_centre"] + fit["slope"] * distance, -LARGEST, LARGEST)
        error = np.hypot(fit["centre_se"], distance * fit["slope_se"])
        margin = t_quantile(np.array(fit["freedom"]), self.words.plan.ci or _LEVEL) * error
        low, high = np.clip([fitted - margin, fitted + margin], -LARGEST, LARGEST)

        # Make room for the line, and for its band unless that would squeeze the rows.
        ends = (fitted[5], fitted[-6])  # where the rows end
        up = Span.of(rows.actual, also=ends)
        height = up.high - up.low
        band = np.clip([low.min(), high.max()], up.low - height / 4, up.high + height / 4)
        up = Span.of(rows.actual, also=(*ends, *band))
        points.draw(axes, rows.predicted, rows.actual, rows.weights, across, up)
        axes.plot(x, fitted, color=COLOURS[1], linewidth=1.2)
        # Far outside the panel, a corner of the band would overflow in pixels.
        low, high = np.clip([low, high], up.low - 100 * height, up.high + 100 * height)
        axes.fill_between(x, low, high, color=COLOURS[1], alpha=0.15, linewidth=0, zorder=0.5)

    def scores(self, axes: Axes, group: int, pair: int) -> list[str]:
        fit = self._fit(group, pair)
        reason = "" if pd.isna(fit["reason"]) else in_words(str(fit["reason"]))
        if np.isnan(fit["slope"]):
            return [f"No line: {reason}"]
        items = [_equation(fit, axes), f"R²: {reason}" if np.isnan(fit["r2"]) else _r2(fit["r2"])]
        if np.isnan(fit["slope_se"]):
            items.append(f"No band: {reason}")
        elif self.words.plan.ci:
            step = fit["slope_high"] - fit["slope_low"]
            ends = [significant(fit[f"slope_{end}"], resolution=step) for end in ("low", "high")]
            items.append(f"slope [{', '.join(ends)}]")
        return items


def _equation(fit: "pd.Series[float]", axes: Axes) -> str:
    """Write enough digits to redraw the line, also where x is far from zero, as years are."""
    step = np.ptp(axes.get_ylim()) / 50
    intercept = significant(fit["intercept"], resolution=step)
    slope = significant(abs(fit["slope"]), resolution=step / np.abs(axes.get_xlim()).max())
    return f"y = {intercept} {'−' if fit['slope'] < 0 else '+'} {slope}·x"


def _r2(value: float) -> str:
    """Keep two digits of what is left unexplained."""
    decimals = 2 if value > 1 - ACCURACY else int(np.clip(1 - np.floor(np.log10(1 - value)), 2, 6))
    return f"R² = {Digits(decimals, bounded=True).text(value)}"
