"""The methods that give metrics by group: as a table, as bare numbers, or back on the rows."""

from __future__ import annotations

from collections.abc import Hashable
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from pandas_fitstats.api.signatures import HasFrame, HasFront, takes
from pandas_fitstats.arguments import option_sets
from pandas_fitstats.arguments.columns import ColumnsLike
from pandas_fitstats.arguments.keys import parse_window
from pandas_fitstats.arguments.metrics import MetricLike, MetricList
from pandas_fitstats.arguments.options import Options
from pandas_fitstats.methods.scores import plan_scores, r2_metric
from pandas_fitstats.pipeline.front import Result

if TYPE_CHECKING:
    from pandas.tseries.offsets import BaseOffset
    from typing_extensions import Unpack

_EXPLAINED = ["r2", "pearson_squared", "bias_loss", "slope_loss", "bias", "slope"]


@takes(option_sets.SUMMARY)
def r2(
    self: HasFront[Result], actual: ColumnsLike, predicted: ColumnsLike, **options: Unpack[Options]
) -> Result:
    """Compute R², which is 1 − SSE/Syy and negative for a model that is worse than the mean.

    This scores a column as a prediction of the actual, with nothing fitted. To ask how well
    a line through x explains y, as a regression's R² does, use ``line``.

    With ``baseline``, report ``r2_baseline`` instead: 1 − SSE / the baseline's SSE.

    Parameters
    ----------
    {columns}
    {options}

    Returns
    -------
    DataFrame
        One row per group and pair of columns. Where ``value`` is NaN, ``reason`` says why.

    Examples
    --------
    >>> df = pd.DataFrame({"g": list("aaabb"), "y": [1, 2, 3, 5, 5], "p": [1, 2, 4, 4, 6]})
    >>> df.fit.r2("y", "p", by="g")
       g actual predicted metric  value           reason  n  n_dropped
    0  a      y         p     r2    0.5              NaN  3          0
    1  b      y         p     r2    NaN  constant_actual  2          0
    """
    return self._front.run(plan_scores(self._front, actual, predicted, r2_metric(options), options))


@takes(option_sets.SUMMARY)
def pearson(
    self: HasFront[Result], actual: ColumnsLike, predicted: ColumnsLike, **options: Unpack[Options]
) -> Result:
    """Compute Pearson's r, which ignores any bias or wrong scale in the predictions.

    This says how closely a prediction follows the actual, and ``r2`` how close it is. To
    relate two variables, use ``corr`` for correlations with p-values, or ``line`` for a slope.

    Parameters
    ----------
    {columns}
    {options}

    Returns
    -------
    DataFrame
        One row per group and pair of columns. Where ``value`` is NaN, ``reason`` says why.

    Examples
    --------
    >>> pd.DataFrame({"y": [1, 2, 3], "p": [110, 120, 130]}).fit.pearson("y", "p")
      actual predicted   metric  value reason  n  n_dropped
    0      y         p  pearson    1.0    NaN  3          0
    """
    return self._front.run(plan_scores(self._front, actual, predicted, "pearson", options))


@takes(option_sets.SUMMARY)
def rmse(
    self: HasFront[Result], actual: ColumnsLike, predicted: ColumnsLike, **options: Unpack[Options]
) -> Result:
    """Compute the root mean squared error, in the units of the actual values.

    Parameters
    ----------
    {columns}
    {options}

    Returns
    -------
    DataFrame
        One row per group and pair of columns. Where ``value`` is NaN, ``reason`` says why.

    Examples
    --------
    >>> pd.DataFrame({"y": [1, 2, None], "p": [3, 0, 5]}).fit.rmse("y", "p")
      actual predicted metric  value reason  n  n_dropped
    0      y         p   rmse    2.0    NaN  2          1
    """
    return self._front.run(plan_scores(self._front, actual, predicted, "rmse", options))


@takes(option_sets.SUMMARY)
def summary(
    self: HasFront[Result],
    actual: ColumnsLike,
    predicted: ColumnsLike,
    *,
    metrics: MetricList | None = None,
    **options: Unpack[Options],
) -> Result:
    """Compute several metrics in one pass.

    Parameters
    ----------
    {columns}
    metrics : str or Metric, or a list of them, optional
        By default r2, pearson and rmse, then r2_baseline with ``baseline`` and r2_within
        with ``totals``. ``quantiles`` adds wis and each central interval's coverage.
        docs/metrics.md defines them all:

        - Shares of the variance: r2, nse, r2_adjusted, r2_within, explained_variance,
          explained_ratio.
        - Errors: rmse, mse, sse, mae, median_ae, max_error, bias, error_sd, residual_se.
        - Relative errors: mape, smape, wape, relative_bias, nrmse, rmsle.
        - Against a baseline: r2_baseline, relative_mae.
        - Agreement: pearson, pearson_squared, spearman, ccc, kge, kge_2012.
        - Calibration: slope, intercept, sd_ratio, bias_loss, slope_loss, actual_mean,
          predicted_mean.
        - Sums: actual_sum, predicted_sum, error_sum.
        - Quantiles and probabilities: wis, brier, log_loss, auc.
        - Made by ``pandas_fitstats.metrics``: mase, rmsse, pinball, huber, tweedie,
          hit_rate, error_quantile, coverage, interval_width, interval_score, share_below,
          and mean_loss for a loss of your own.
    {options}

    Returns
    -------
    DataFrame
        One row per group, pair of columns and metric, in that order.

    Examples
    --------
    >>> df = pd.DataFrame({"y": [1, 2, 3, 4], "p": [2, 2, 2, 6]})
    >>> df.fit.summary("y", "p", metrics=["mae", "bias"])
      actual predicted metric  value reason  n  n_dropped
    0      y         p    mae    1.0    NaN  4          0
    1      y         p   bias    0.5    NaN  4          0
    """
    return self._front.run(plan_scores(self._front, actual, predicted, metrics, options))


@takes(option_sets.SUMMARY)
def explain(
    self: HasFront[Result], actual: ColumnsLike, predicted: ColumnsLike, **options: Unpack[Options]
) -> Result:
    """Show why R² is below r²: r2 = pearson_squared − bias_loss − slope_loss.

    Parameters
    ----------
    {columns}
    {options}

    Returns
    -------
    DataFrame
        Those four metrics for each group and pair of columns, then ``bias`` and ``slope``.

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
    from pandas_fitstats.methods.scores import plan_rolling

    periods = parse_window(on, window, every)
    return self._front.run(plan_rolling(self._front, actual, predicted, metrics, periods, options))


@takes(option_sets.SCORE)
def score(
    self: HasFront[Any],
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
