"""``kind="calibration"``: the mean actual against the mean prediction, bin by bin."""

from dataclasses import replace

import numpy as np

from pandas_fitstats.display.plots.figures import COLOURS, GREY, LARGEST
from pandas_fitstats.display.plots.panel_rows import Rows
from pandas_fitstats.display.plots.panels import Panel, Panels
from pandas_fitstats.display.plots.points import Extent
from pandas_fitstats.display.plots.scored import Scored
from pandas_fitstats.display.result import Result
from pandas_fitstats.metrics import hit_rate
from pandas_fitstats.stats.metrics import METRICS


class Calibration(Panels):
    title = "Calibration"

    def __init__(self, scored: Scored, bins: int | np.ndarray) -> None:
        """``bins`` is a count of bins of equal weight, or their edges."""
        super().__init__(scored)
        self._bins = bins

    def axis_labels(self, actual: str, predicted: str) -> tuple[str, str]:
        return f"Mean of {predicted}", f"Mean of {actual}"

    def notes(self, drawn: Result) -> list[str]:
        if not isinstance(self._bins, int):
            notes = ["Each point is a bin of the predictions."]
        elif self._bins == 10:
            notes = ["Each point is a decile of the predictions."]
        else:
            measure = "weight" if "weight_sum" in drawn else "size"
            notes = [f"The predictions are cut into {self._bins} bins of equal {measure}."]
        if drawn.has_intervals:
            notes.append("A bar is the interval of its mean actual.")
        return notes

    def draw_panel(self, panel: Panel) -> None:
        axes, rows = panel.axes, self.rows(panel)
        if isinstance(self._bins, int):
            bin_of_row = _by_weight(rows.predicted, rows.weights, self._bins)
        else:  # as in pd.cut, a bin holds its upper edge; the outer bins also hold what lies beyond
            bin_of_row = self._bins[1:-1].searchsorted(rows.predicted)
        _, bin_of_row = np.unique(bin_of_row, return_inverse=True)
        shares = rows.weights / np.bincount(bin_of_row, rows.weights)[bin_of_row]
        predicted, actual = (
            np.clip(np.bincount(bin_of_row, shares * column), -LARGEST, LARGEST)
            for column in (rows.predicted, rows.actual)
        )
        axes.plot(predicted, actual, color=COLOURS[0], marker="o", ms=4.5, lw=1.2, zorder=3)

        span = Extent.of(predicted, actual)
        if panel.scores.has_intervals:
            low, high = np.clip(self._intervals(rows, bin_of_row, panel.pair), -LARGEST, LARGEST)
            axes.vlines(predicted, low, high, color=COLOURS[0], linewidth=1.2, alpha=0.6)
            # Make room for the bars, unless that would squeeze the points.
            room = (span.high - span.low) / 2
            ends = np.clip([*low, *high], span.low - room, span.high + room)
            span = Extent.of(predicted, actual, also=tuple(ends))
        axes.plot(span, span, color=GREY, linewidth=0.8)
        axes.set(xlim=span, ylim=span)

    def _intervals(self, rows: Rows, bin_of_row: np.ndarray, pair: int) -> np.ndarray:
        """Score the bins as groups, so that their intervals have the call's weights and units."""
        plan = self.scored.plan
        key = np.full(self.scored.rows.frame_length, np.nan)
        key[rows.positions] = bin_of_row
        units = plan.keys.cluster or plan.keys.over
        keys = replace(
            plan.keys, by=[key], over=[], cluster=units, dropna=True, sort=True, totals=False
        )

        columns, metric = replace(plan.columns.only([pair]), baseline=None), METRICS["actual_mean"]
        if np.isin(rows.actual, [0, 1]).all():
            # The share of ones is the hit rate of always predicting 1. Unlike the interval of a
            # mean, that of a share stays between 0 and 1, and has a width where all rows agree.
            (prediction,) = columns.predictions
            ones = prediction.column.holding(np.ones(len(key)))
            columns = replace(columns, predictions=[prediction._replace(column=ones)])
            metric = hit_rate(0)
        counting = plan.counting._replace(min_n=1)
        of_bins = replace(plan, columns=columns, keys=keys, counting=counting, metrics=[metric])
        return self.scored.front.run(of_bins)[["ci_low", "ci_high"]].to_numpy().T


def _by_weight(values: np.ndarray, weights: np.ndarray, bins: int) -> np.ndarray:
    """Cut at equal parts of the weight. Equal values stay together, where their middle falls."""
    _, level = np.unique(values, return_inverse=True)
    of_levels = np.bincount(level, weights)
    middle = (np.cumsum(of_levels) - of_levels / 2) / of_levels.sum()
    # A middle on a cut goes above it, whichever way the sums were rounded.
    return np.minimum((middle * bins + 1e-9).astype(int), bins - 1)[level]
