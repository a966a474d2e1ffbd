"""``table`` and ``plot``: a result for people."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import replace
from datetime import timedelta
from typing import TYPE_CHECKING, Any, Literal

from pandas.api.extensions import no_default

from pandas_fitstats.api.front import Columns, InMemory
from pandas_fitstats.api.methods import r2_metric
from pandas_fitstats.api.options import ReportOptions, takes
from pandas_fitstats.api.relations import line_request
from pandas_fitstats.request.call import Request
from pandas_fitstats.request.checks import choice, whole_number
from pandas_fitstats.request.metrics import MetricLike, MetricList, parse_metrics
from pandas_fitstats.request.window import parse_window
from pandas_fitstats.support.extras import require

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from pandas.io.formats.style import Styler
    from pandas.tseries.offsets import BaseOffset
    from typing_extensions import Unpack

    from pandas_fitstats.display.plots.panels import Panels
    from pandas_fitstats.stats.metric import Metric

    Period = int | str | timedelta | BaseOffset | None

Kind = Literal["scatter", "residual", "calibration", "agreement", "line", "metric"]
_OWN_METRICS = {"calibration": ["bias", "slope"], "agreement": ["bias", "error_sd"]}


class Reports(InMemory):
    @takes(ReportOptions)
    def table(
        self,
        actual: Columns,
        predicted: Columns,
        *,
        metrics: MetricList | None = None,
        digits: int | Mapping[str, int] | Mapping[Metric, int] | None = None,
        models: Literal["columns", "rows"] = "columns",
        sort_by: MetricLike | None = None,
        **options: Unpack[ReportOptions],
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

        request = self._request(actual, predicted, metrics, options)
        decimals = parse_digits(digits, request)
        models_down = choice("models", models, ["columns", "rows"]) == "rows"
        first = None if sort_by is None else shown_metric("sort_by", sort_by, request)
        require("jinja2", "plot")
        from pandas_fitstats.display.tables.table import table

        return table(self._score(request), request, decimals, models_down, first)

    @takes(ReportOptions)
    def plot(
        self,
        actual: Columns,
        predicted: Columns,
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
        robust: bool = False,
        **options: Unpack[ReportOptions],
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
        robust : bool, default False
            For kind="line", as in ``line``, whose ``weight_kind`` and ``missing`` apply too.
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
        own = {"metrics": metrics, "on": on, "every": every, "robust": robust or None}
        check_kind(kind, {**options, **own, "window": rolling or None})
        if not isinstance(title, str | None):
            raise TypeError(f"title must be text, not {type(title).__name__}.")
        limit = None if max_groups is None else whole_number("max_groups", max_groups, 1)
        require("matplotlib", "plot")
        from pandas_fitstats.display.plots import metric_plot
        from pandas_fitstats.display.plots.figures import Canvas
        from pandas_fitstats.display.plots.group_rows import GroupRows

        canvas = Canvas(title, ax)
        if kind == "metric":
            periods = parse_window(on, window, every) if rolling else None
            metrics = r2_metric(options) if metrics is None else metrics
            request = self._request(actual, predicted, metrics, options, window=periods)
            metric_plot.draw(canvas, self._score, request, limit)
        else:
            if kind == "line":
                panels, request = self._line(actual, predicted, {**options, "robust": robust})
            else:
                metrics = _OWN_METRICS.get(kind) if metrics is None else metrics
                panels, request = self._panels(
                    kind, self._request(actual, predicted, metrics, options)
                )
            panels.draw(canvas, GroupRows(self._read, request), limit)
        return canvas.figure

    def _panels(self, kind: str, request: Request) -> tuple[Panels, Request]:
        from pandas_fitstats.display.plots.row_plots import KINDS
        from pandas_fitstats.display.wording import Wording

        if kind == "agreement":  # its lines need these, whatever else is printed
            drawn = [x for x in parse_metrics(_OWN_METRICS[kind]) if x not in request.metrics]
            request = replace(request, metrics=parse_metrics(request.metrics + drawn))
        return KINDS[kind](Wording(self._score(request), request)), request

    def _line(self, y: Columns, x: Columns, options: Mapping[str, Any]) -> tuple[Panels, Request]:
        request = line_request(self, y, x, options)
        require("scipy.special", "stats")
        from pandas_fitstats.display.plots.line_plot import Line
        from pandas_fitstats.methods.line.result import LINES_WITH_BANDS

        return Line(self._run(request, LINES_WITH_BANDS), request), request
