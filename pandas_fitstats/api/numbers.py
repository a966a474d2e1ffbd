"""The methods that give bare numbers: by group, or back on the rows."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

from pandas_fitstats.api.signatures import takes
from pandas_fitstats.request import option_sets
from pandas_fitstats.request.metrics import MetricLike
from pandas_fitstats.request.options import Options
from pandas_fitstats.request.sources import ColumnsLike

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from pandas_fitstats.api.methods import FrameMethods, Methods


@takes(option_sets.SCORE)
def score(
    self: Methods[Any],
    actual: ColumnsLike,
    predicted: ColumnsLike,
    *,
    metric: MetricLike = "r2",
    **options: Unpack[Options],
) -> Any:
    """Give one metric as a number, or by group as a Series.

    Parameters
    ----------
    {columns}
    metric : str or Metric, default "r2"
        Any that ``summary`` takes.
    {options}

    Returns
    -------
    float, Series or DataFrame
        ``by`` adds an index of the keys, and a list of predictions an axis of their names.
        An undefined score is NaN, and ``summary`` gives its reason.

    Examples
    --------
    >>> df = pd.DataFrame({"g": list("aabb"), "y": [1, 2, 3, 6], "p": [2, 3, 3, 2]})
    >>> df.fit.score("y", "p", metric="mae")
    1.5
    >>> df.fit.score("y", "p", metric="mae", by="g")
    g
    a    1.0
    b    2.0
    Name: mae, dtype: float64
    """
    from pandas_fitstats.methods.score import score

    return score(self._front, actual, predicted, metric, options)


@takes(option_sets.TRANSFORM)
def transform(
    self: FrameMethods,
    actual: ColumnsLike,
    predicted: ColumnsLike,
    *,
    metric: MetricLike = "r2",
    window: int | None = None,
    on: Hashable = None,
    **options: Unpack[Options],
) -> Any:
    """Put a score on each row: that of its group, or of the last few rows of its group.

    Parameters
    ----------
    {columns}
    metric : str or Metric, default "r2"
        Any that ``summary`` takes. A window takes none that needs ranks or quantiles.
    window : int, optional
        Score so many rows: the row itself, and those before it in its group.
    on : label, optional
        The column of times or numbers that orders a window's rows. By default they are in
        the order of the frame. A row that has no time is in no window.
    {options}

    Returns
    -------
    Series
        On the frame's index, with NaN where the score is undefined. A list of predictions
        gives a DataFrame with a column for each.

    Examples
    --------
    >>> df = pd.DataFrame({"g": list("aaabb"), "y": 0, "p": [1, 3, 8, 2, 4]})
    >>> df.fit.transform("y", "p", metric="mae", by="g").tolist()
    [4.0, 4.0, 4.0, 3.0, 3.0]
    >>> df.fit.transform("y", "p", metric="mae", by="g", window=2).tolist()
    [nan, 2.0, 5.5, nan, 3.0]
    """
    from pandas_fitstats.methods.transform import transform

    return transform(self._front, actual, predicted, metric, window, on, options)
