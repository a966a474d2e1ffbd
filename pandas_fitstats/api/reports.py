"""``table`` and ``plot``: a result for people."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from pandas_fitstats.api.front import InMemory, Labels
from pandas_fitstats.api.methods import r2_metric
from pandas_fitstats.api.options import Options, takes
from pandas_fitstats.request.checks import choice, whole_number
from pandas_fitstats.request.metrics import MetricLike, MetricList
from pandas_fitstats.support.extras import require

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas.io.formats.style import Styler
    from typing_extensions import Unpack


class Reports(InMemory):
    @takes(Options)
    def table(
        self,
        actual: Labels,
        predicted: Labels,
        *,
        metrics: MetricList | None = None,
        **options: Unpack[Options],
    ) -> Styler:
        """Lay ``summary`` out for people: groups down, models and metrics across.

        Parameters
        ----------
        {columns}
        metrics : str or list of str, optional
            As in ``summary``.
        {options}

        Returns
        -------
        Styler
            Its cells are text. The best model is bold, and an undefined value shows its reason.

        Examples
        --------
        >>> df = pd.DataFrame({"g": list("aaabb"), "y": [1, 2, 3, 5, 5], "p": [1, 2, 4, 4, 6]})
        >>> df.fit.table("y", "p", by="g", metrics="r2").data
           n               R²
        g
        a  3            0.500
        b  2  constant actual
        """
        request = self._request(actual, predicted, metrics, options)
        require("jinja2", "plot")
        from pandas_fitstats.display.table import table

        return table(self._run(request), request)

    @takes(Options)
    def plot(
        self,
        actual: Labels,
        predicted: Labels,
        *,
        kind: Literal["scatter", "residual", "metric"] = "scatter",
        metrics: MetricList | None = None,
        metric: MetricLike | None = None,
        max_groups: int | None = None,
        **options: Unpack[Options],
    ) -> Figure:
        """Draw the rows of each group, or a metric across groups and models.

        Parameters
        ----------
        {columns}
        kind : {"scatter", "residual", "metric"}, default "scatter"
            "scatter" and "residual" draw a panel per group and model, as a density where there
            are many rows. "metric" draws a dot per group and model, or lines over a time key.
        metrics : str or list of str, optional
            Those to print in each panel, by default as in ``summary``. For kind="metric",
            those to draw, by default R². The first decides which groups are the worst.
        metric : str, optional
            One metric, in place of ``metrics``.
        max_groups : int, optional
            With more groups than this, draw the worst and say so. By default, as many as
            stay readable.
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
        choice("kind", kind, ["scatter", "residual", "metric"])
        if metric is not None and metrics is not None:
            raise ValueError("Give either metric or metrics, not both.")
        metrics = metrics if metric is None else metric
        if metrics is None and kind == "metric":
            metrics = r2_metric(options)
        request = self._request(actual, predicted, metrics, options)
        limit = None if max_groups is None else whole_number("max_groups", max_groups, 1)
        require("matplotlib", "plot")
        from pandas_fitstats.display import metric_plot, row_plot

        if kind == "metric":
            return metric_plot.draw(self._run(request), request, limit)
        return row_plot.draw(self._read(request), kind == "residual", limit)
