"""The kinds of plot that draw the rows of each group, or their means by bin."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import ClassVar, cast

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from pandas_fitstats.arguments.quantile_levels import EXAMPLE, Quantiles
from pandas_fitstats.display.digits import significant
from pandas_fitstats.display.labels import in_words
from pandas_fitstats.display.notes import CallFacts, own_words
from pandas_fitstats.display.plots import figures
from pandas_fitstats.display.plots.figures import COLOURS, GREY, LARGEST, Extent, drawable
from pandas_fitstats.display.plots.panels import Panel, Panels, Rows, Scored, scores_in_words
from pandas_fitstats.display.reading import Result
from pandas_fitstats.inference.estimate import t_quantile
from pandas_fitstats.methods.regression.line import LineReader
from pandas_fitstats.metrics import hit_rate, share_below
from pandas_fitstats.metrics.metric import Metric
from pandas_fitstats.metrics.table import METRICS
from pandas_fitstats.pipeline.front import FrameFront
from pandas_fitstats.pipeline.plan import PredictionPlan

_LIMIT = 1.96  # standard deviations of the error, which hold 95% of normal errors
_LEVEL = 0.95  # of the band, where the call gives none
_MOST_DAYS = 500_000  # from 1970, since Matplotlib's ticks must lie between the years 1 and 9999


class Scatter(Panels):
    title = "Actual against predicted values"

    def draw_panel(self, panel: Panel) -> None:
        rows = self.rows(panel)
        span = Extent.of(figures.scale_of_both(panel.axes), rows.predicted, rows.actual)
        figures.draw_diagonal(panel.axes, span)
        figures.draw_points(panel.axes, rows.predicted, rows.actual, rows.weights, span, span)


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
        across = Extent.of(panel.axes.get_xscale(), rows.predicted)
        up = Extent.of(panel.axes.get_yscale(), residuals, also=(0,))
        figures.draw_points(panel.axes, rows.predicted, residuals, rows.weights, across, up)
        panel.axes.axhline(0, color=GREY, linewidth=0.8)


class Agreement(Panels):
    """Bland and Altman's plot."""

    title = "Agreement"
    METRICS: ClassVar[list[str]] = ["bias", "error_sd"]  # which its lines need

    @classmethod
    def of(cls, front: FrameFront, plan: PredictionPlan) -> Agreement:
        lacking = [METRICS[name] for name in cls.METRICS if METRICS[name] not in plan.metrics]
        return cls(Scored.of(front, replace(plan, metrics=[*plan.metrics, *lacking])))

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
        margin = _LIMIT * panel.number("value", names.index("error_sd"))

        means, errors = rows.actual / 2 + rows.predicted / 2, rows.predicted - rows.actual
        up = Extent.of(
            axes.get_yscale(), errors, also=(0, bias - 1.15 * margin, bias + 1.15 * margin)
        )
        figures.draw_points(
            axes, means, errors, rows.weights, Extent.of(axes.get_xscale(), means), up
        )
        if abs(bias) < LARGEST:
            axes.axhline(bias, color=COLOURS[1], linewidth=1)
        for limit in (bias - margin, bias + margin):
            if margin and abs(limit) < LARGEST:
                _draw_limit(axes, limit, is_upper=limit > bias, resolution=margin / 10)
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


class Line(Panels):
    title = "Least-squares line"

    @classmethod
    def of(cls, front: FrameFront, plan: PredictionPlan) -> Line:
        call = CallFacts(plan)
        result = call.read(front.run(plan), ("y", "x"), value="r2")
        band = f"A band is the {100 * (plan.ci or _LEVEL):g}% confidence interval of its line."
        return cls(Scored(front, plan, result, [*call.weighting(), band, *own_words(result)]))

    def draw_panel(self, panel: Panel) -> None:
        axes, rows = panel.axes, self.rows(panel)
        across = Extent.of(axes.get_xscale(), rows.predicted)
        x = across.steps(axes.get_xscale(), 100)
        distance = x - panel.number("x_centre")
        fitted = drawable(panel.number("y_centre") + panel.number("slope") * distance)
        error = np.hypot(panel.number("centre_se"), distance * panel.number("slope_se"))
        freedom = np.array([panel.number("freedom")])
        margin = t_quantile(freedom, self.scored.plan.ci or _LEVEL) * error
        low, high = drawable([fitted - margin, fitted + margin])

        # Make room for the line, and for its band unless that would squeeze the rows.
        where_rows_end = (fitted[5], fitted[-6])
        up = Extent.of(axes.get_yscale(), rows.actual, also=where_rows_end)
        height = up.high - up.low
        band = np.clip([low.min(), high.max()], up.low - height / 4, up.high + height / 4)
        up = Extent.of(axes.get_yscale(), rows.actual, also=(*where_rows_end, *band))
        figures.draw_points(axes, rows.predicted, rows.actual, rows.weights, across, up)
        axes.plot(x, fitted, color=COLOURS[1], linewidth=1.2)
        # Far outside the panel, a corner of the band would overflow in pixels.
        low, high = np.clip([low, high], up.low - 100 * height, up.high + 100 * height)
        axes.fill_between(x, low, high, color=COLOURS[1], alpha=0.15, linewidth=0, zorder=0.5)
        self._tick_times(panel)

    def _tick_times(self, panel: Panel) -> None:
        """Times are fitted as days since 1970, as Matplotlib has them, and periods as ordinals."""
        reader = cast(LineReader, self.scored.rows.reader)
        axes, dtype = panel.axes, reader.time_dtypes.get(panel.scores.labels[panel.pair][1])
        if isinstance(dtype, pd.PeriodDtype):
            first = pd.PeriodIndex.from_ordinals([0], freq=dtype.freq.base)[0]
            axes.xaxis.set_major_locator(figures.SpacedLocator(integer=True))
            axes.xaxis.set_major_formatter(lambda x, _: str(first + round(x)))
        elif getattr(dtype, "kind", "") == "M" and max(map(abs, axes.get_xlim())) < _MOST_DAYS:
            figures.tick_dates(axes, getattr(dtype, "tz", None))

    def printed(self, panel: Panel) -> list[str]:
        def reason(column: str) -> str:
            return panel.scores.reasons(0, column)[0, panel.pair]

        if np.isnan(panel.number("slope")):
            return [f"No line: {reason('slope')}"]
        items = [_equation(panel), *scores_in_words(panel.scores, panel.pair, "r2")]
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
        bin_of_row = (np.cumsum(np.bincount(bin_of_row) > 0) - 1)[bin_of_row]  # skip empty bins
        shares = rows.weights / np.bincount(bin_of_row, rows.weights)[bin_of_row]
        predicted, actual = (
            drawable(np.bincount(bin_of_row, shares * column))
            for column in (rows.predicted, rows.actual)
        )
        axes.plot(predicted, actual, color=COLOURS[0], marker="o", ms=4.5, lw=1.2, zorder=3)

        scale = figures.scale_of_both(axes)
        span = Extent.of(scale, predicted, actual)
        if panel.scores.has_intervals:
            low, high = drawable(self._intervals(rows, bin_of_row, panel.pair))
            axes.vlines(predicted, low, high, color=COLOURS[0], linewidth=1.2, alpha=0.6)
            # Make room for the bars, unless that would squeeze the points.
            room = (span.high - span.low) / 2
            ends = np.clip([*low, *high], span.low - room, span.high + room)
            span = Extent.of(scale, predicted, actual, also=tuple(ends))
        figures.draw_diagonal(axes, span)
        axes.set(xlim=span, ylim=span)

    def _intervals(self, rows: Rows, bin_of_row: np.ndarray, pair: int) -> np.ndarray:
        """Score the bins as groups, so that their intervals have the call's weights and units."""
        plan = self.scored.plan
        codes = np.full(len(self.scored.rows.reader.frame), -1, np.int16)
        codes[rows.positions] = bin_of_row
        key = pd.Categorical.from_codes(codes, pd.RangeIndex(bin_of_row.max() + 1))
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
    if weights.min() == weights.max():  # counting is several times as fast
        levels, of_levels = np.unique(values, return_counts=True)
    else:
        levels, level = np.unique(values, return_inverse=True)
        of_levels = np.bincount(level, weights)
    middle = (np.cumsum(of_levels) - of_levels / 2) / of_levels.sum()
    # A middle on a cut goes above it, whichever way the sums were rounded.
    bin_of_level = np.minimum((middle * bins + 1e-9).astype(int), bins - 1)
    return levels[np.flatnonzero(np.diff(bin_of_level))].searchsorted(values)


def shares_below(quantiles: Quantiles | None) -> list[Metric]:
    if quantiles is None:
        raise ValueError(
            f"kind='coverage' needs the columns of quantiles, as in {EXAMPLE}. "
            "If each quantile has a row of its own, pass quantile= to df.fit.long."
        )
    return [share_below(level) for level in quantiles]


@dataclass(frozen=True, eq=False)
class _Shares(Scored):
    @property
    def criterion(self) -> str:
        return "the largest gap between a share and its level"

    def badness(self) -> np.ndarray:
        return np.fmax.reduce(
            abs(self.result.values - [one.ideal for one in self.result.metrics]), axis=(1, 2)
        )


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
        reasons = pd.Series(panel.scores.grid("reason")[0, panel.pair]).dropna().unique()
        return [f"Undefined: {in_words(reason)}" for reason in reasons]

    def draw_panel(self, panel: Panel) -> None:
        axes, scores = panel.axes, panel.scores
        levels, shares = [metric.ideal for metric in scores.metrics], scores.values[0, panel.pair]
        axes.plot(levels, shares, color=COLOURS[0], marker="o", ms=4.5, lw=1.2, zorder=3)
        if scores.has_intervals:
            low, high = (scores.grid(end)[0, panel.pair] for end in ("ci_low", "ci_high"))
            axes.vlines(levels, low, high, color=COLOURS[0], linewidth=1.2, alpha=0.6)
        axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.8)
        axes.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
