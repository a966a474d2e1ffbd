"""``rolling``: scores over the last few periods."""

from __future__ import annotations

from collections.abc import Hashable
from datetime import timedelta
from typing import TYPE_CHECKING

from pandas_fitstats.api.front import Columns, Front, Result
from pandas_fitstats.api.options import RollingOptions, takes
from pandas_fitstats.request.metrics import MetricList, refuse_without_rows
from pandas_fitstats.request.window import parse_window

if TYPE_CHECKING:
    from pandas.tseries.offsets import BaseOffset
    from typing_extensions import Unpack


class Rolling(Front[Result]):
    @takes(RollingOptions)
    def rolling(
        self,
        actual: Columns,
        predicted: Columns,
        *,
        on: Hashable | None = None,
        window: int | str | timedelta | BaseOffset | None,
        every: int | str | timedelta | BaseOffset | None = None,
        metrics: MetricList | None = None,
        **options: Unpack[RollingOptions],
    ) -> Result:
        """Score the rows of the last few periods together, for each group and period.

        Parameters
        ----------
        {columns}
        on : label, optional
            A column or index level of times, dates, periods or whole-number steps such as years.
            By default, the index of times. The rows need not be sorted.
        window : int, duration or None
            A count of periods, a duration that is a whole number of them such as "28D",
            or None for all periods so far. Intervals take these periods as their units.
        every : frequency or int, optional
            The length of a period, as ``pd.Grouper(freq=...)`` takes it, or a count of steps.
            By default a day for times, and one step for whole numbers and periods.
        metrics : str or list of str, optional
            As in ``summary``.
        {options}

        Returns
        -------
        DataFrame
            Rows for each period from a group's first to its last, with the period as the last
            key. Rows with no time are counted as dropped, under a last period that is missing.

        Examples
        --------
        >>> days = pd.to_datetime(["2024-05-01", "2024-05-02", "2024-05-04"])
        >>> df = pd.DataFrame({"day": days, "y": [1, 2, 3], "p": [2, 5, 3]})
        >>> df.fit.rolling("y", "p", on="day", window="2D", metrics="mae")[["day", "value", "n"]]
                 day  value  n
        0 2024-05-01    1.0  1
        1 2024-05-02    2.0  2
        2 2024-05-03    3.0  1
        3 2024-05-04    0.0  1
        """
        periods = parse_window(on, window, every)
        request = self._request(actual, predicted, metrics, options, window=periods)
        refuse_without_rows(request.metrics, "rolling")
        return self._run(request)
