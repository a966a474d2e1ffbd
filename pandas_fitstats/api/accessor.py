"""``df.fit``: the methods on a frame in memory."""

from __future__ import annotations

import pandas as pd

from pandas_fitstats.api.long import LongFit
from pandas_fitstats.api.methods import FrameMethods
from pandas_fitstats.api.not_a_column import HIDDEN_COLUMN, NotAColumn
from pandas_fitstats.request.keys import KeysLike
from pandas_fitstats.tally.front import FrameFront


class FitAccessor(FrameMethods, NotAColumn):
    """Goodness of fit between the columns of a frame.

    Scores: score, r2, rmse, pearson, summary, explain, rolling and transform.
    Verdicts and causes: compare, change and slices.
    Relations: line, ols, residuals and corr.
    For people: report, table and plot.
    For a frame with a row per model and observation, call long first.
    """

    def __init__(self, frame: pd.DataFrame) -> None:
        self._frame = frame  # unchecked, since libraries probe every frame for a ``fit``

    def long(self, model: KeysLike, id: KeysLike, *, quantile: KeysLike = None) -> LongFit:
        """Read a frame that has one row per model and observation, as most tools log them.

        Parameters
        ----------
        model : key or list of keys
            What names the model of each row.
        id : key or list of keys
            What identifies an observation, such as ``["series", "cutoff", "day"]``. A model has
            at most one row for it, and its rows agree on the actual, the weight and the keys.
        quantile : key, optional
            The level of each row, where a model has a row for each quantile, as in a forecast
            hub's files. The level 0.5 is then the point forecast.

        Returns
        -------
        LongFit
            It has the methods of ``df.fit``, which give what the pivoted frame would. Pass them
            the column of predictions: the result names the models, and so does ``baseline``.
            A model's absent row is a missing value, so all are scored on the same rows.
            ``corr`` takes the last columns that it is given for a column per model.

        Examples
        --------
        >>> log = pd.DataFrame({"model": list("aab"), "day": [1, 2, 1], "y": [5, 9, 5]})
        >>> log["forecast"] = [6, 0, 7]
        >>> log.fit.long(model="model", id="day").rmse("y", "forecast")
          actual predicted metric  value reason  n  n_dropped
        0      y         a   rmse    1.0    NaN  1          1
        1      y         b   rmse    2.0    NaN  1          1
        """
        return LongFit(self._front, model, id, quantile)

    @property
    def _front(self) -> FrameFront:
        if not isinstance(self._frame, pd.DataFrame):
            kind = type(self._frame)
            raise TypeError(
                f"df.fit needs a pandas DataFrame, not a {kind.__name__} of "
                f"{kind.__module__.partition('.')[0]}. For a table of Polars, DuckDB or PyArrow, "
                "call pandas_fitstats.from_chunks(table)."
            )
        return FrameFront(self._frame)

    def _hides_a_column(self) -> bool:
        return isinstance(self._frame, pd.DataFrame) and "fit" in self._frame.columns

    def _advice(self, name: str) -> str:
        advice = super()._advice(name)
        return f"{advice} {HIDDEN_COLUMN}" if self._hides_a_column() else advice
