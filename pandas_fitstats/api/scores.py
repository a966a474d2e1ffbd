"""The methods that give metrics by group: as a table, as bare numbers, or back on the rows."""

from __future__ import annotations

from collections.abc import Hashable
from datetime import timedelta
from functools import cache
from typing import TYPE_CHECKING, Any, Protocol

from pandas_fitstats import metrics as makers
from pandas_fitstats.api.signatures import HasFrame, HasFront, Method, takes
from pandas_fitstats.arguments import option_sets
from pandas_fitstats.arguments.columns import ColumnsLike
from pandas_fitstats.arguments.keys import parse_window
from pandas_fitstats.arguments.metrics import MetricLike, MetricList
from pandas_fitstats.arguments.options import Options
from pandas_fitstats.methods.scores import plan_scores, r2_metric
from pandas_fitstats.metrics.table import FAMILIES, METRICS
from pandas_fitstats.pipeline.front import Result

if TYPE_CHECKING:
    from pandas.tseries.offsets import BaseOffset
    from typing_extensions import Unpack

_EXPLAINED = ["r2", "pearson_squared", "bias_loss", "slope_loss", "bias", "slope"]
_EXAMPLE = """\
Examples
--------
>>> df = pd.DataFrame({{"sales": [10, 20, 40], "forecast": [13, 20, 34]}})
>>> df.fit.{metric}("sales", "forecast")["value"].round(3).item()
{value}

"""


class MetricMethod(Protocol[Result]):
    """One metric for each group, with the options and the result of ``summary``."""

    def __call__(
        self, actual: ColumnsLike, predicted: ColumnsLike, **options: Unpack[Options]
    ) -> Result: ...


@takes(option_sets.SUMMARY)
def r2(
    self: HasFront[Result], actual: ColumnsLike, predicted: ColumnsLike, **options: Unpack[Options]
) -> Result:
    """R²: 1 for perfect predictions, 0 for those no better than the mean, and negative for worse.

    Examples
    --------
    >>> df = pd.DataFrame({"g": list("aaabb"), "y": [1, 2, 3, 5, 5], "p": [1, 2, 4, 4, 6]})
    >>> df.fit.r2("y", "p", by="g")
       g actual predicted metric  value           reason  n  n_dropped
    0  a      y         p     r2    0.5              NaN  3          0
    1  b      y         p     r2    NaN  constant_actual  2          0

    Nothing is fitted: for the R² of a regression, use ``line`` or ``ols``. With ``baseline``,
    the result is ``r2_baseline``, which is 0 for predictions no better than that baseline.

    {as_summary}
    """
    return self._front.run(plan_scores(self._front, actual, predicted, r2_metric(options), options))


@cache
def method_of(metric: str, meaning: str = "", example: float | None = None) -> Any:
    """Make the method of one metric. ``example`` is the value that its help shows."""

    def method(
        self: HasFront[Any], actual: ColumnsLike, predicted: ColumnsLike, **options: Any
    ) -> Any:
        return self._front.run(plan_scores(self._front, actual, predicted, metric, options))

    sentence = meaning or f"{METRICS[metric].title}, as docs/metrics.md defines it."
    shown = "" if example is None else _EXAMPLE.format(metric=metric, value=example)
    method.__name__ = method.__qualname__ = metric
    method.__doc__ = f"{sentence}\n\n{shown}{{as_summary}}"
    return takes(option_sets.SUMMARY)(method)


pearson = method_of(
    "pearson",
    "Pearson's r: how closely the predictions follow the actuals, whatever their bias or scale.\n\n"
    "To relate two variables, use ``corr`` for p-values, or ``line`` for a slope.",
    example=1.0,
)
spearman = method_of("spearman", "Spearman's correlation: Pearson's r of the ranks.", example=1.0)
rmse = method_of("rmse", "The root mean squared error, in the units of the actuals.", example=3.873)
mse = method_of("mse", "The mean squared error.", example=15.0)
mae = method_of("mae", "The mean absolute error, in the units of the actuals.", example=3.0)
bias = method_of(
    "bias", "The mean error, positive for predictions that are too high.", example=-1.0
)
mape = method_of("mape", "The mean absolute percentage error, as a fraction.", example=0.15)
wape = method_of("wape", "The sum of absolute errors over that of the actuals.", example=0.129)


def _listing_metrics(method: Method) -> Method:
    """Put the names from the metric table in the place of ``{metrics}`` in a docstring."""
    names = {family: [metric.name for metric in members] for family, members in FAMILIES.items()}
    names["Made by ``pandas_fitstats.metrics``"] = list(filter(str.islower, makers.__all__))
    lines = "\n    ".join(f"- {family}: {', '.join(listed)}." for family, listed in names.items())
    method.__doc__ = (method.__doc__ or "").replace("{metrics}", lines)
    return method


@_listing_metrics
@takes(option_sets.SUMMARY)
def summary(
    self: HasFront[Result],
    actual: ColumnsLike,
    predicted: ColumnsLike,
    *,
    metrics: MetricList | None = None,
    **options: Unpack[Options],
) -> Result:
    """Several metrics at once: by default R², r and RMSE.

    Examples
    --------
    >>> df = pd.DataFrame({"y": [1, 2, 3, 4], "p": [2, 2, 2, 6]})
    >>> df.fit.summary("y", "p", metrics=["mae", "bias"])
      actual predicted metric  value reason  n  n_dropped
    0      y         p    mae    1.0    NaN  4          0
    1      y         p   bias    0.5    NaN  4          0

    Parameters
    ----------
    {columns}
    metrics : str or Metric, or a list of them, optional
        To the default, ``baseline`` adds r2_baseline, ``totals`` adds r2_within, and
        ``quantiles`` adds wis and each interval's coverage. docs/metrics.md defines them all:

        {metrics}
    {options}

    Returns
    -------
    DataFrame
        One row per group, pair of columns and metric, in that order.
    """
    return self._front.run(plan_scores(self._front, actual, predicted, metrics, options))


@takes(option_sets.SUMMARY)
def explain(
    self: HasFront[Result], actual: ColumnsLike, predicted: ColumnsLike, **options: Unpack[Options]
) -> Result:
    """Why R² is below r²: r2 = pearson_squared − bias_loss − slope_loss.

    Examples
    --------
    >>> df = pd.DataFrame({"y": [1, 2, 3], "p": [3, 4, 5]})
    >>> df.fit.explain("y", "p")[["metric", "value"]]
                metric  value
    0               r2   -5.0
    1  pearson_squared    1.0
    2        bias_loss    6.0
    3       slope_loss    0.0
    4             bias    2.0
    5            slope    1.0

    {as_summary}
    """
    return self._front.run(plan_scores(self._front, actual, predicted, _EXPLAINED, options))


@takes(option_sets.ROLLING)
def rolling(
    self: HasFront[Result],
    actual: ColumnsLike,
    predicted: ColumnsLike,
    *,
    on: Hashable | None = None,
    window: int | str | timedelta | BaseOffset | None,
    every: int | str | timedelta | BaseOffset | None = None,
    metrics: MetricList | None = None,
    **options: Unpack[Options],
) -> Result:
    """Score the rows of the last few periods together, for each group and period.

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
    """
    from pandas_fitstats.methods.scores import plan_rolling

    periods = parse_window(on, window, every)
    return self._front.run(plan_rolling(self._front, actual, predicted, metrics, periods, options))


@takes(option_sets.SCORE)
def score(
    self: HasFront[Any],
    actual: ColumnsLike,
    predicted: ColumnsLike,
    *,
    metric: MetricList = "r2",
    **options: Unpack[Options],
) -> Any:
    """A metric as a bare number, or by group as a Series.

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

    Parameters
    ----------
    {columns}
    metric : str or Metric, or a list of them, default "r2"
        Any that ``summary`` takes.
    {options}

    Returns
    -------
    float, Series or DataFrame
        ``by``, a list of predictions and a list of metrics each add an axis, in that order.
        An undefined score is NaN, and ``summary`` gives its reason.
    """
    from pandas_fitstats.methods.score import score

    return score(self._front, actual, predicted, metric, options)


@takes(option_sets.TRANSFORM)
def transform(
    self: HasFrame,
    actual: ColumnsLike,
    predicted: ColumnsLike,
    *,
    metric: MetricLike = "r2",
    window: int | None = None,
    on: Hashable = None,
    **options: Unpack[Options],
) -> Any:
    """Put a score on each row: that of its group, or of the last few rows of its group.

    Examples
    --------
    >>> df = pd.DataFrame({"g": list("aaabb"), "y": 0, "p": [1, 3, 8, 2, 4]})
    >>> df.fit.transform("y", "p", metric="mae", by="g").tolist()
    [4.0, 4.0, 4.0, 3.0, 3.0]
    >>> df.fit.transform("y", "p", metric="mae", by="g", window=2).tolist()
    [nan, 2.0, 5.5, nan, 3.0]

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
    """
    from pandas_fitstats.methods.transform import transform

    return transform(self._front, actual, predicted, metric, window, on, options)
