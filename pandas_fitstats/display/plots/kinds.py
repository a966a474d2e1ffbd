"""The scores that each kind of plot needs, and which code draws it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from pandas_fitstats.arguments import option_sets
from pandas_fitstats.arguments.columns import ColumnsLike
from pandas_fitstats.arguments.keys import Window
from pandas_fitstats.arguments.metrics import MetricList, parse_metrics
from pandas_fitstats.arguments.quantile_levels import Quantiles, has_point_forecast
from pandas_fitstats.display.plots import metric_plots, row_plots, series
from pandas_fitstats.display.plots.figures import Canvas
from pandas_fitstats.display.plots.metric_plots import key_at, ordered_key
from pandas_fitstats.display.plots.panels import Panels, Scored
from pandas_fitstats.methods.regression.line import plan_lines
from pandas_fitstats.methods.scores import Scores, plan_rolling, plan_scores, r2_metric
from pandas_fitstats.pipeline.front import FrameFront
from pandas_fitstats.support.extras import require


class Subject(NamedTuple):
    """What a plot is of."""

    front: FrameFront
    actual: ColumnsLike
    predicted: ColumnsLike
    metrics: MetricList | None
    options: Mapping[str, Any]

    def quantiles(self) -> Quantiles | None:
        given = {"quantiles": self.options.get("quantiles")}
        return self.front.options(given, option_sets.PLOT)["quantiles"]

    def plan(self, default_metrics: MetricList | None = None) -> Scores:
        metrics = default_metrics if self.metrics is None else self.metrics
        return plan_scores(self.front, self.actual, self.predicted, metrics, self.options)


def panels(kind: str, subject: Subject, bins: int | np.ndarray) -> Panels:
    front = subject.front
    if kind == "coverage":
        plan = subject.plan(row_plots.shares_below(subject.quantiles()))
        return row_plots.Coverage.of(front, plan)
    if not has_point_forecast(subject.quantiles()):
        raise ValueError(
            f"kind={kind!r} draws a point forecast, which is the level 0.5 of the quantiles, and "
            "there is none. Use kind='coverage' or kind='metric'."
        )
    if kind == "line":
        lines = plan_lines(front, subject.actual, subject.predicted, subject.options)
        require("scipy.special", "stats")
        return row_plots.Line.of(front, replace(lines, band=True))
    if kind == "calibration":
        return row_plots.Calibration(Scored.of(front, subject.plan(["bias", "slope"])), bins)
    if kind == "agreement":
        return row_plots.Agreement.of(front, subject.plan(row_plots.Agreement.METRICS))
    scored = Scored.of(front, subject.plan())
    return row_plots.Residual(scored) if kind == "residual" else row_plots.Scatter(scored)


def draw_series(canvas: Canvas, subject: Subject, periods: Window, limit: int | None) -> None:
    quantiles = subject.quantiles()
    if quantiles is not None and subject.metrics is not None:
        # The bands are of the quantiles that some metric reads, and WIS reads them all.
        options = subject.front.options(subject.options, option_sets.PLOT)
        chosen = parse_metrics(subject.metrics, options)
        if "wis" not in [metric.name for metric in chosen]:
            subject = subject._replace(metrics=[*chosen, "wis"])
    scored = Scored.of(subject.front, subject.plan())
    series.draw(canvas, scored, periods.on, periods.every, limit, has_point_forecast(quantiles))


def draw_metrics(
    canvas: Canvas, subject: Subject, window: Window | None, limit: int | None
) -> None:
    """Draw dots, or lines where a key is ordered."""
    front = subject.front
    default = r2_metric(subject.options) if subject.quantiles() is None else "wis"
    if window is None:
        plan = subject.plan(default)
    else:
        metrics = default if subject.metrics is None else subject.metrics
        plan = plan_rolling(
            front, subject.actual, subject.predicted, metrics, window, subject.options
        )
    scored = Scored.of(front, plan)

    keys = scored.result.keys
    key = key_at(keys, len(keys.names) - 1) if window else ordered_key(keys)
    if key and key.position and plan.keys.totals and not window:
        # Totals roll up the last keys, and a line needs them to keep the ordered one.
        by = list(plan.keys.by)
        by.insert(0, by.pop(key.position))
        scored = Scored.of(front, replace(plan, keys=replace(plan.keys, by=by)))
        key = key_at(scored.result.keys, 0)
    if key:
        metric_plots.draw_lines(canvas, scored, key, limit)
    else:
        metric_plots.draw_dots(canvas, scored, limit)
