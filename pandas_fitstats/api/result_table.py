"""``pandas_fitstats.table``: the result of any method, for people."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Literal

import pandas as pd

from pandas_fitstats.request.metrics import MetricLike
from pandas_fitstats.support.extras import require

if TYPE_CHECKING:
    from pandas.io.formats.style import Styler

    from pandas_fitstats.stats.metric import Metric


def table(
    result: pd.DataFrame,
    *,
    digits: int | Mapping[str, int] | Mapping[Metric, int] | None = None,
    models: Literal["columns", "rows"] | None = None,
    sort_by: MetricLike | None = None,
    columns: Hashable = None,
) -> Styler:
    """Lay the result of any method out for people. That of ``corr`` is a shaded matrix.

    Parameters
    ----------
    result : DataFrame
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
    """
    from pandas_fitstats.request.display import TableArguments

    if not isinstance(result, pd.DataFrame):
        advice = "Call its compute() first." if hasattr(result, "compute") else ""
        raise TypeError(
            "table needs the DataFrame that a method such as df.fit.summary gives, "
            f"not {type(result).__name__}. {advice}".rstrip()
        )
    require("jinja2", "plot")
    from pandas_fitstats.display.tables.table import of_result

    return of_result(result, TableArguments(digits, models, sort_by, columns))
