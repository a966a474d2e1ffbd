"""``df.fit``: the methods on a frame in memory."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import pandas as pd

from pandas_fitstats.api.diagnosis import Slices
from pandas_fitstats.api.long import LongFit
from pandas_fitstats.api.methods import Methods
from pandas_fitstats.api.not_a_column import NotAColumn
from pandas_fitstats.api.options import Keys
from pandas_fitstats.api.reports import Reports
from pandas_fitstats.inputs.keys import as_keys
from pandas_fitstats.request.call import Request


class FitAccessor(Methods[pd.DataFrame], Reports, Slices, NotAColumn):
    """Goodness of fit between columns: r2, pearson, rmse, summary, explain, rolling, compare,
    line, corr, slices, change, table, plot and long."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self._frame = frame

    def long(self, model: Keys, id: Keys) -> LongFit:
        """Read a frame that has one row per model and observation, as most tools log them.

        Parameters
        ----------
        model : key or list of keys
            What names the model of each row.
        id : key or list of keys
            What identifies an observation, such as ``["series", "cutoff", "day"]``. A model has
            at most one row for it, and its rows agree on the actual, the weight and the keys.

        Returns
        -------
        LongFit
            It has the methods of ``df.fit``, which give what the pivoted frame would. Pass them
            the column of predictions: the result names the models, and so does ``baseline``.
            A model's absent row is a missing value, so all are scored on the same rows.

        Examples
        --------
        >>> log = pd.DataFrame({"model": list("aab"), "day": [1, 2, 1], "y": [5, 9, 5]})
        >>> log["forecast"] = [6, 0, 7]
        >>> log.fit.long(model="model", id="day").rmse("y", "forecast")
          actual predicted metric  value reason  n  n_dropped
        0      y         a   rmse    1.0    NaN  1          1
        1      y         b   rmse    2.0    NaN  1          1
        """
        return LongFit(self, model, id)

    def _complete(self, options: Mapping[str, Any]) -> Mapping[str, Any]:
        keys = {name: as_keys(self._frame, options.get(name)) for name in ("by", "over")}
        return {**options, **keys}

    def _schema(self) -> pd.DataFrame:
        return self._frame

    def _data(self, request: Request) -> pd.DataFrame:
        return self._frame
