"""``table`` and ``plot``: scores and results laid out or drawn for people."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd
from pandas.api.extensions import no_default

from pandas_fitstats.api.signatures import HasFrame, takes
from pandas_fitstats.arguments import option_sets
from pandas_fitstats.arguments.columns import ColumnsLike
from pandas_fitstats.arguments.metrics import MetricLike, MetricList
from pandas_fitstats.arguments.options import Options, PlotKind
from pandas_fitstats.methods.scores import plan_scores
from pandas_fitstats.support.extras import require

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas.io.formats.style import Styler
    from pandas.tseries.offsets import BaseOffset
    from typing_extensions import Unpack

    from pandas_fitstats.metrics.metric import Metric

    Period = int | str | timedelta | BaseOffset | None


@takes(option_sets.DISPLAY)
def table(
    self: HasFrame,
    actual: ColumnsLike,
    predicted: ColumnsLike,
    *,
    metrics: MetricList | None = None,
    digits: int | Mapping[str, int] | Mapping[Metric, int] | None = None,
    models: Literal["columns", "rows"] = "columns",
    sort_by: MetricLike | None = None,
    columns: Hashable = None,
    **options: Unpack[Options],
) -> Styler:
    """Show scores as a formatted table, with groups down and models and metrics across.

    Examples
    --------
    >>> df = pd.DataFrame({"g": list("aaabb"), "y": [1, 2, 3, 5, 5], "p": [1, 2, 4, 4, 6]})
    >>> df.fit.table("y", "p", by="g", metrics=["r2", "mape"]).data.round(3)
       n   R²   MAPE
    g
    a  3  0.5  0.111
    b  2  NaN  0.200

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
    columns : label, optional
        A key of ``by`` whose values go across, as the months of a budget do.
    {options}

    Returns
    -------
    Styler
        Its ``data`` are numbers. The best model is bold, an interval stands beside its value,
        and an undefined value shows its reason.
    """
    plan = plan_scores(self._front, actual, predicted, metrics, options)
    require("jinja2", "plot")
    from pandas_fitstats.display.tables import building

    layout = {"digits": digits, "models": models, "sort_by": sort_by, "columns": columns}
    return building.of_call(self._front, plan, **layout)


def table_of_result(
    result: pd.DataFrame | pd.Series | float,
    *,
    digits: int | Mapping[str, int] | Mapping[Metric, int] | None = None,
    models: Literal["columns", "rows"] | None = None,
    sort_by: MetricLike | None = None,
    columns: Hashable = None,
) -> Styler:
    """Show the result of any method as a formatted table. That of ``corr`` is a shaded matrix.

    Examples
    --------
    >>> import pandas_fitstats
    >>> df = pd.DataFrame({"a": [1, 2, 3], "b": [1, 3, 2], "c": [3, 2, 1]})
    >>> pandas_fitstats.table(df.fit.corr()).data.round(1)
         a    b    c
    x
    a  1.0  0.5 -1.0
    b  0.5  1.0 -0.5
    c -1.0 -0.5  1.0

    Parameters
    ----------
    result : DataFrame, or what ``score`` gives
        It may come from chunks or from a file, and its rows may be filtered or sorted.
    digits, sort_by, columns : optional
        As in ``df.fit.table``.
    models : {"columns", "rows"}, optional
        Where the models, the terms of a regression or the pairs of ``corr`` go. By default
        they are columns for scores and correlations, and rows for the other results.

    Returns
    -------
    Styler
        With the formats and exports of ``df.fit.table``.
    """
    if isinstance(result, float):
        result = pd.Series([result], pd.Index(["Score"], name="metric"))
    are_scores = isinstance(result, pd.Series) and (any(result.index.names) or result.attrs)
    if not (are_scores or isinstance(result, pd.DataFrame)):
        advice = "Call its compute() first." if hasattr(result, "compute") else ""
        raise TypeError(
            "table needs what a method such as df.fit.summary or df.fit.score gives, "
            f"not {type(result).__name__}. {advice}".rstrip()
        )
    require("jinja2", "plot")
    from pandas_fitstats.display.tables.building import of_result

    return of_result(result, digits=digits, models=models, sort_by=sort_by, columns=columns)


@takes(option_sets.PLOT)
def plot(
    self: HasFrame,
    actual: ColumnsLike,
    predicted: ColumnsLike,
    *,
    kind: PlotKind | None = None,
    metrics: MetricList | None = None,
    max_groups: int | None = None,
    title: str | None = None,
    ax: Axes | None = None,
    on: Hashable = None,
    window: Period = no_default,  # type: ignore[assignment]
    every: Period = None,
    bins: int | Sequence[float] | None = None,
    **options: Unpack[Options],
) -> Any:
    """Draw the actual and predicted values of each group, or a metric across groups and models.

    Examples
    --------
    >>> df = pd.DataFrame({"g": list("aaabb"), "y": [1, 2, 3, 5, 5], "p": [1, 2, 4, 4, 6]})
    >>> len(df.fit.plot("y", "p", by="g").axes)
    2

    Parameters
    ----------
    {columns}
    kind : str, optional
        By default "scatter", or "series" with ``on``, or "metric" with ``window``.

        - "scatter": the actual against the predicted values.
        - "series": both over time, with bands between any ``quantiles``.
        - "residual": actual minus predicted values, against the predictions.
        - "calibration": the mean actual in each bin of the predictions.
        - "agreement": the Bland-Altman plot.
        - "line": the least-squares line of ``actual`` on ``predicted``.
        - "coverage": the share of actuals at or below each of the ``quantiles``.
        - "metric": a dot for each group and model, or lines over a key of times or numbers.
    metrics : str or Metric, or a list of them, optional
        Those to print in each panel. For kind="metric", those to draw, by default R², or
        WIS with quantiles. The first decides which groups are the worst.
    max_groups : int, optional
        With more groups than this, draw the worst and say so. By default, as many as
        stay readable.
    title : str, optional
        Replaces the title. The notes below it stay.
    ax : matplotlib.axes.Axes, optional
        Where to draw a plot that has one panel. Its axes may have a log scale.
    on : label, optional
        For "series" and ``window``: the column of times or steps, as in ``rolling``.
    window : int, duration or None, optional
        For kind="metric": draw the scores of ``rolling`` over so many periods.
    every : frequency or int, optional
        The length of a period, such as "W". A series averages the rows of each period, or
        without it those of each time.
    bins : int or list of numbers, optional
        For kind="calibration": the count of bins of equal weight, by default 10, or the
        edges of the bins. With ``ci``, each bin's mean has an error bar.
    {options}

    Returns
    -------
    matplotlib.figure.Figure
        It shows itself at the end of a notebook's cell. In a loop or a script, call its
        ``show`` or ``savefig``. With ``ax``, those axes are returned instead.
    """
    require("matplotlib", "plot")
    from pandas_fitstats.display.plots import figures, kinds

    own = {"metrics": metrics, "max_groups": max_groups, "on": on, "every": every, "bins": bins}
    own = {name: value for name, value in own.items() if value is not None}
    default = "series" if "on" in own or "every" in own else "scatter"
    if window is not no_default:  # type: ignore[comparison-overlap]
        own["window"], default = window, "metric"
    canvas, pair = figures.Canvas(title, ax), (actual, predicted)
    kinds.draw(canvas, default if kind is None else kind, self._front, pair, own, options)
    return canvas.figure if ax is None else ax  # a notebook would show the user's figure twice
