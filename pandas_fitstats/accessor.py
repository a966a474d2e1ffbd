"""``df.fit``: the methods on a frame in memory."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NoReturn

import pandas as pd

from pandas_fitstats.extras import require
from pandas_fitstats.inputs.keys import as_keys
from pandas_fitstats.methods import Labels, Methods, r2_metric
from pandas_fitstats.options import Options, takes
from pandas_fitstats.reports.tidy import score_frame
from pandas_fitstats.request import Request, choice, whole_number
from pandas_fitstats.tally import FrameReader

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas.io.formats.style import Styler
    from typing_extensions import Unpack

_NOT_A_COLUMN = 'df.fit is the pandas_fitstats accessor. For a column named "fit", write df["fit"].'


class NotAColumn:
    """Makes code that means a column named ``fit`` fail, where ``==`` would quietly give False.

    It must never be callable: scikit-learn would take every DataFrame for an estimator.
    """

    # So that a Series or an array on the left of an operator also leaves it to this class.
    __pandas_priority__ = 5000
    __array_ufunc__ = None

    def _refuse(self, *args: Any, **options: Any) -> NoReturn:
        raise TypeError(_NOT_A_COLUMN)

    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __getitem__ = __neg__ = _refuse
    __add__ = __sub__ = __mul__ = __truediv__ = __pow__ = __array__ = _refuse
    __radd__ = __rsub__ = __rmul__ = __rtruediv__ = _refuse
    __hash__ = object.__hash__

    if not TYPE_CHECKING:  # a type checker should still report unknown methods

        def __getattr__(self, name: str) -> NoReturn:
            raise AttributeError(f"There is no method {name!r}. {_NOT_A_COLUMN}")


class FitAccessor(Methods[pd.DataFrame], NotAColumn):
    """Goodness of fit between columns: r2, pearson, rmse, summary, explain, rolling, compare,
    table and plot."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self._frame = frame

    def _complete(self, options: Mapping[str, Any]) -> Mapping[str, Any]:
        return {**options, "by": as_keys(self._frame, options.get("by"))}

    def _run(self, request: Request) -> pd.DataFrame:
        return score_frame(FrameReader(self._frame, request))

    @takes(Options)
    def table(
        self,
        actual: Labels,
        predicted: Labels,
        *,
        metrics: str | Sequence[str] | None = None,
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
        from pandas_fitstats.reports.table import table

        return table(self._run(request), request)

    @takes(Options)
    def plot(
        self,
        actual: Labels,
        predicted: Labels,
        *,
        kind: Literal["scatter", "residual", "metric"] = "scatter",
        metrics: str | Sequence[str] | None = None,
        metric: str | None = None,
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
        from pandas_fitstats.reports import metric_plot, row_plot

        if kind == "metric":
            return metric_plot.draw(self._run(request), request, limit)
        return row_plot.draw(FrameReader(self._frame, request), kind == "residual", limit)


pd.api.extensions.register_dataframe_accessor("fit")(FitAccessor)
