"""``df.fit``: the methods on a frame in memory."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import pandas as pd

from pandas_fitstats.api.diagnosis import Slices
from pandas_fitstats.api.methods import Methods
from pandas_fitstats.api.not_a_column import NotAColumn
from pandas_fitstats.api.reports import Reports
from pandas_fitstats.inputs.keys import as_keys
from pandas_fitstats.request.call import Request


class FitAccessor(Methods[pd.DataFrame], Reports, Slices, NotAColumn):
    """Goodness of fit between columns: r2, pearson, rmse, summary, explain, rolling, compare,
    table and plot."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self._frame = frame

    def _complete(self, options: Mapping[str, Any]) -> Mapping[str, Any]:
        keys = {name: as_keys(self._frame, options.get(name)) for name in ("by", "over")}
        return {**options, **keys}

    def _schema(self) -> pd.DataFrame:
        return self._frame

    def _data(self, request: Request) -> pd.DataFrame:
        return self._frame
