"""``table`` and ``plot``: a result for people."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import replace
from datetime import timedelta
from typing import TYPE_CHECKING, Any, Literal

from pandas.api.extensions import no_default

from pandas_fitstats.api.signatures import takes
from pandas_fitstats.methods.scores import Scores, plan_scores, r2_metric
from pandas_fitstats.request import option_sets
from pandas_fitstats.request.checks import choice, whole_number
from pandas_fitstats.request.metrics import MetricLike, MetricList
from pandas_fitstats.request.options import Options
from pandas_fitstats.request.sources import ColumnsLike
from pandas_fitstats.request.window import parse_window
from pandas_fitstats.stats.metrics import METRICS
from pandas_fitstats.support.extras import require
from pandas_fitstats.tally.front import FrameFront
from pandas_fitstats.tally.plan import PredictionPlan

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from pandas.io.formats.style import Styler
    from pandas.tseries.offsets import BaseOffset
    from typing_extensions import Unpack

    from pandas_fitstats.api.methods import FrameMethods
    from pandas_fitstats.display.plots.panels import Panels
    from pandas_fitstats.stats.metric import Metric

    Period = int | str | timedelta | BaseOffset | None

Kind = Literal["scatter", "residual", "calibration", "agreement", "line", "metric"]

_OWN_METRICS = {"calibration": ["bias", "slope"], "agreement": ["bias", "error_sd"]}


@takes(option_sets.DISPLAY)
def table(
    self: FrameMethods,
    actual: ColumnsLike,
    predicted: ColumnsLike,
    *,
    metrics: MetricList | None = None,
    digits: int | Mapping[str, int] | Mapping[Metric, int] | None = None,
    models: Literal["columns", "rows"] = "columns",
    sort_by: MetricLike | None = None,
    **options: Unpack[Options],
) -> Styler:
    """Lay ``summary`` out for people: groups down, models and metrics across.

    Parameters
    ----------
    {columns}
    metrics : str or Metric, or a list of them, optional
        As in ``summary``.
    digits : int or dict of metric to int, optional
        Decimals to show. By default about three digits, and more where it takes more to tell
        scores apart.
    models : {"columns", "rows"}, default "columns"
        With "rows", each group has a row for each model, as on a leaderboard.
    sort_by : str or Metric, optional
        One of the metrics. The best rows come first: the models of each group where
        models are rows, or else the groups.
    {options}

    Returns
    -------
    Styler
        Its ``data`` are numbers. The best model is bold, an interval stands beside its value,
        and an undefined value shows its reason.

    Examples
    --------
    >>> df = pd.DataFrame({"g": list("aaabb"), "y": [1, 2, 3, 5, 5], "p": [1, 2, 4, 4, 6]})
    >>> df.fit.table("y", "p", by="g", metrics=["r2", "mape"]).data.round(3)
       n   R²   MAPE
    g
    a  3  0.5  0.111
    b  2  NaN  0.200
    """
    from pandas_fitstats.request.reports import parse_digits, shown_metric

    plan = plan_scores(self._front, actual, predicted, metrics, options)
    decimals = parse_digits(digits, plan.metrics)
    models_down = choice("models", models, ["columns", "rows"]) == "rows"
    first = None if sort_by is None else shown_metric("sort_by", sort_by, plan.metrics)
    require("jinja2", "plot")
    from pandas_fitstats.display.tables.table import table

    return table(self._front.run(plan), plan, decimals, models_down, first)


@takes(option_sets.PLOT)
def plot(
    self: FrameMethods,
    actual: ColumnsLike,
    predicted: ColumnsLike,
    *,
    kind: Kind = "scatter",
    metrics: MetricList | None = None,
    metric: MetricLike | None = None,
    max_groups: int | None = None,
    title: str | None = None,
    ax: Axes | None = None,
    on: Hashable = None,
    window: Period = no_default,  # type: ignore[assignment]
    every: Period = None,
    **options: Unpack[Options],
) -> Figure:
    """Draw the rows of each group, or a metric across groups and models.

    Parameters
    ----------
    {columns}
    kind : str, default "scatter"
        A panel per group and model holds its rows under "scatter" and "residual", their
        means by decile under "calibration", Bland and Altman's plot under "agreement", and
        under "line" the least-squares line of ``actual`` on ``predicted``. "metric" draws
        a dot per group and model, or lines over a key of times or numbers.
    metrics : str or Metric, or a list of them, optional
        Those to print in each panel. For kind="metric", those to draw, by default R².
        The first decides which groups are the worst.
    metric : str or Metric, optional
        One metric, in place of ``metrics``.
    max_groups : int, optional
        With more groups than this, draw the worst and say so. By default, as many as
        stay readable.
    title : str, optional
        Replaces the title. The notes below it stay.
    ax : matplotlib.axes.Axes, optional
        Where to draw a plot that has one panel.
    on : label, optional
        With ``window``, the column of times or steps, as in ``rolling``.
    window : int, duration or None, optional
        For kind="metric": draw the scores of ``rolling`` over so many periods.
    every : frequency or int, optional
        With ``window``, the length of a period, as in ``rolling``.
    {options}

    Returns
    -------
    matplotlib.figure.Figure
        It shows itself in a notebook. Elsewhere, call its ``savefig``.

    Examples
    --------
    >>> df = pd.DataFrame({"g": list("aaabb"), "y": [1, 2, 3, 5, 5], "p": [1, 2, 4, 4, 6]})
    >>> len(df.fit.plot("y", "p", by="g").axes)
    2
    """
    from pandas_fitstats.request.reports import check_kind

    if metric is not None and metrics is not None:
        raise ValueError("Give either metric or metrics, not both.")
    metrics = metrics if metric is None else metric
    rolling = window is not no_default  # type: ignore[comparison-overlap]
    own = {"metrics": metrics, "on": on, "every": every, "robust": options.get("robust") or None}
    check_kind(kind, {**options, **own, "window": rolling or None})
    if not isinstance(title, str | None):
        raise TypeError(f"title must be text, not {type(title).__name__}.")
    limit = None if max_groups is None else whole_number("max_groups", max_groups, 1)
    require("matplotlib", "plot")
    from pandas_fitstats.display.plots import metric_plot
    from pandas_fitstats.display.plots.figures import Canvas
    from pandas_fitstats.display.plots.group_rows import GroupRows
    from pandas_fitstats.methods.rolling import plan_rolling

    canvas, front = Canvas(title, ax), self._front
    plan: PredictionPlan
    if kind == "metric":
        metrics = r2_metric(options) if metrics is None else metrics
        if rolling:
            periods = parse_window(on, window, every)
            plan = plan_rolling(front, actual, predicted, metrics, periods, options)
        else:
            plan = plan_scores(front, actual, predicted, metrics, options)
        metric_plot.draw(canvas, front.run, plan, limit)
        return canvas.figure

    if kind == "line":
        panels, plan = _line(front, actual, predicted, options)
    else:
        metrics = _OWN_METRICS.get(kind) if metrics is None else metrics
        panels, plan = _panels(front, kind, plan_scores(front, actual, predicted, metrics, options))
    panels.draw(canvas, GroupRows(front.read, plan), limit)
    return canvas.figure


def _panels(front: FrameFront, kind: str, plan: Scores) -> tuple[Panels, PredictionPlan]:
    from pandas_fitstats.display.plots.row_plots import KINDS
    from pandas_fitstats.display.wording import Wording

    if kind == "agreement":  # its lines need these, whatever else is printed
        drawn = [METRICS[name] for name in _OWN_METRICS[kind]]
        lacking = [metric for metric in drawn if metric not in plan.metrics]
        plan = replace(plan, metrics=[*plan.metrics, *lacking])
    return KINDS[kind](Wording(front.run(plan), plan)), plan


def _line(
    front: FrameFront, y: ColumnsLike, x: ColumnsLike, options: Mapping[str, Any]
) -> tuple[Panels, PredictionPlan]:
    from pandas_fitstats.methods.line.plan import plan_lines

    plan = replace(plan_lines(front, y, x, options), band=True)
    require("scipy.special", "stats")
    from pandas_fitstats.display.plots.line_plot import Line

    return Line(front.run(plan), plan), plan
