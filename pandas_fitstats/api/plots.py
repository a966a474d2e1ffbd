"""``df.fit.plot``: the rows or the scores as a figure."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Literal

from pandas.api.extensions import no_default

from pandas_fitstats.api.signatures import takes
from pandas_fitstats.request import option_sets
from pandas_fitstats.request.checks import whole_number
from pandas_fitstats.request.metrics import MetricLike, MetricList
from pandas_fitstats.request.options import Options
from pandas_fitstats.request.sources import ColumnsLike
from pandas_fitstats.request.window import parse_window
from pandas_fitstats.support.extras import require

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from pandas.tseries.offsets import BaseOffset
    from typing_extensions import Unpack

    from pandas_fitstats.api.methods import FrameMethods

    Period = int | str | timedelta | BaseOffset | None

Kind = Literal["scatter", "residual", "calibration", "agreement", "line", "coverage", "metric"]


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
    bins: int | Sequence[float] | None = None,
    **options: Unpack[Options],
) -> Figure:
    """Draw the rows of each group, or a metric across groups and models.

    Parameters
    ----------
    {columns}
    kind : str, default "scatter"
        A panel per group and model holds its rows under "scatter" and "residual", their
        means by bin under "calibration", Bland and Altman's plot under "agreement", and
        under "line" the least-squares line of ``actual`` on ``predicted``. "coverage" draws
        the share of actuals at or below each of the ``quantiles``, and "metric"
        a dot per group and model, or lines over a key of times or numbers.
    metrics : str or Metric, or a list of them, optional
        Those to print in each panel. For kind="metric", those to draw, by default R², or
        WIS with quantiles. The first decides which groups are the worst.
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
    bins : int or list of numbers, optional
        For kind="calibration": the count of bins of equal weight, by default 10, or the
        edges of the bins. With ``ci``, each bin's mean has an error bar.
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
    from pandas_fitstats.request.display import check_kind, check_title, parse_bins

    if metric is not None and metrics is not None:
        raise ValueError("Give either metric or metrics, not both.")
    metrics = metrics if metric is None else metric
    is_rolling = window is not no_default  # type: ignore[comparison-overlap]
    of_some_kinds = {"metrics": metrics, "on": on, "every": every, "bins": bins}
    switches = {"window": is_rolling or None, "robust": options.get("robust") or None}
    check_kind(kind, {**options, **of_some_kinds, **switches})
    check_title(title)
    limit = None if max_groups is None else whole_number("max_groups", max_groups, 1)
    require("matplotlib", "plot")
    from pandas_fitstats.display.plots import kinds
    from pandas_fitstats.display.plots.figures import Canvas

    canvas = Canvas(title, ax)
    subject = kinds.Subject(self._front, actual, predicted, metrics, options)
    if kind == "metric":
        periods = parse_window(on, window, every) if is_rolling else None
        kinds.draw_metrics(canvas, subject, periods, limit)
    else:
        kinds.panels(kind, subject, parse_bins(bins)).draw(canvas, limit)
    return canvas.figure
