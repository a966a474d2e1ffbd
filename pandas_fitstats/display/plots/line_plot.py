"""``kind="line"``: the rows on free axes, with their least-squares line and its band."""

from __future__ import annotations

import numpy as np

from pandas_fitstats.display.digits import Digits, significant
from pandas_fitstats.display.notes import Call
from pandas_fitstats.display.plots import points
from pandas_fitstats.display.plots.figures import COLOURS, LARGEST
from pandas_fitstats.display.plots.panels import Panel, Panels
from pandas_fitstats.display.plots.points import Extent
from pandas_fitstats.display.plots.scored import Scored
from pandas_fitstats.inference.estimate import t_quantile
from pandas_fitstats.stats.scales import ACCURACY
from pandas_fitstats.tally.front import FrameFront
from pandas_fitstats.tally.plan import PredictionPlan

_LEVEL = 0.95  # of the band, where the call gives none


class Line(Panels):
    title = "Least-squares line"

    @classmethod
    def of(cls, front: FrameFront, plan: PredictionPlan) -> Line:
        call, frame = Call.run(front, plan)
        level = 100 * (plan.ci or _LEVEL)
        band = f"A band is the {level:g}% confidence interval of its line{call.units()}."
        result = call.read(frame, ("y", "x"), value="r2")
        return cls(Scored(front, plan, result, [*call.weighting(), band]))

    def draw_panel(self, panel: Panel) -> None:
        axes, rows = panel.axes, self.rows(panel)
        across = Extent.of(rows.predicted)
        x = np.linspace(*across, 101)
        distance = x - panel.number("x_centre")
        fitted = panel.number("y_centre") + panel.number("slope") * distance
        fitted = np.clip(fitted, -LARGEST, LARGEST)
        error = np.hypot(panel.number("centre_se"), distance * panel.number("slope_se"))
        freedom = np.array([panel.number("freedom")])
        margin = t_quantile(freedom, self.scored.plan.ci or _LEVEL) * error
        low, high = np.clip([fitted - margin, fitted + margin], -LARGEST, LARGEST)

        # Make room for the line, and for its band unless that would squeeze the rows.
        where_rows_end = (fitted[5], fitted[-6])
        up = Extent.of(rows.actual, also=where_rows_end)
        height = up.high - up.low
        band = np.clip([low.min(), high.max()], up.low - height / 4, up.high + height / 4)
        up = Extent.of(rows.actual, also=(*where_rows_end, *band))
        points.draw(axes, rows.predicted, rows.actual, rows.weights, across, up)
        axes.plot(x, fitted, color=COLOURS[1], linewidth=1.2)
        # Far outside the panel, a corner of the band would overflow in pixels.
        low, high = np.clip([low, high], up.low - 100 * height, up.high + 100 * height)
        axes.fill_between(x, low, high, color=COLOURS[1], alpha=0.15, linewidth=0, zorder=0.5)

    def printed(self, panel: Panel) -> list[str]:
        def reason(column: str) -> str:
            return panel.scores.reasons(0, column)[0, panel.pair]

        if np.isnan(panel.number("slope")):
            return [f"No line: {reason('slope')}"]
        r2 = panel.number("r2")
        items = [_equation(panel), f"R²: {reason('r2')}" if np.isnan(r2) else _r2(r2)]
        if np.isnan(panel.number("slope_se")):
            items.append(f"No band: {reason('slope_se')}")
        elif self.scored.plan.ci:
            low, high = panel.number("slope_low"), panel.number("slope_high")
            ends = [significant(end, resolution=high - low) for end in (low, high)]
            items.append(f"slope [{', '.join(ends)}]")
        return items


def _equation(panel: Panel) -> str:
    """Write enough digits to redraw the line, also where x is far from zero, as years are."""
    step = np.ptp(panel.axes.get_ylim()) / 50
    farthest_x = np.abs(panel.axes.get_xlim()).max()
    intercept = significant(panel.number("intercept"), resolution=step)
    slope = panel.number("slope")
    size = significant(abs(slope), resolution=step / farthest_x)
    return f"y = {intercept} {'−' if slope < 0 else '+'} {size}·x"


def _r2(value: float) -> str:
    """Keep two digits of what is left unexplained."""
    decimals = 2 if value > 1 - ACCURACY else int(np.clip(1 - np.floor(np.log10(1 - value)), 2, 6))
    return f"R² = {Digits(decimals, bounded=True).text(value)}"
