"""The methods that return a DataFrame, shared by frames, groupbys, chunks and Dask."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal

from pandas_fitstats.api.diagnosis import Change
from pandas_fitstats.api.front import Columns, Result
from pandas_fitstats.api.options import CompareOptions, ScoreOptions, takes
from pandas_fitstats.api.relations import Relations
from pandas_fitstats.api.rolling import Rolling
from pandas_fitstats.request.call import Comparison, parse_adjust
from pandas_fitstats.request.metrics import MetricLike, MetricList

if TYPE_CHECKING:
    from typing_extensions import Unpack

_EXPLAINED = ["r2", "pearson_squared", "bias_loss", "slope_loss", "bias", "slope"]


def r2_metric(options: Mapping[str, Any]) -> str:
    """Name the metric that R² means in a call."""
    return "r2" if options.get("baseline") is None else "r2_baseline"


class Methods(Rolling[Result], Relations[Result], Change[Result]):
    """The methods that every front end has."""

    @takes(ScoreOptions)
    def r2(self, actual: Columns, predicted: Columns, **options: Unpack[ScoreOptions]) -> Result:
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
        return self._score(self._request(actual, predicted, r2_metric(options), options))

    @takes(ScoreOptions)
    def pearson(
        self, actual: Columns, predicted: Columns, **options: Unpack[ScoreOptions]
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
        return self._score(self._request(actual, predicted, "pearson", options))

    @takes(ScoreOptions)
    def rmse(self, actual: Columns, predicted: Columns, **options: Unpack[ScoreOptions]) -> Result:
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
        return self._score(self._request(actual, predicted, "rmse", options))

    @takes(ScoreOptions)
    def summary(
        self,
        actual: Columns,
        predicted: Columns,
        *,
        metrics: MetricList | None = None,
        **options: Unpack[ScoreOptions],
    ) -> Result:
        """Compute several metrics in one pass.

        Parameters
        ----------
        {columns}
        metrics : str or Metric, or a list of them, optional
            By default r2, pearson and rmse, then r2_baseline with ``baseline`` and r2_within
            with ``totals``. docs/metrics.md defines them all:

            - Shares of the variance: r2, nse, r2_adjusted, r2_within, explained_variance,
              explained_ratio.
            - Errors: rmse, mse, sse, mae, median_ae, max_error, bias, error_sd, residual_se.
            - Relative errors: mape, smape, wape, relative_bias, nrmse, rmsle.
            - Against a baseline: r2_baseline, relative_mae.
            - Agreement: pearson, pearson_squared, spearman, ccc, kge, kge_2012.
            - Calibration: slope, intercept, sd_ratio, bias_loss, slope_loss, actual_mean,
              predicted_mean.
            - Made by ``pandas_fitstats.metrics``: mase, rmsse, pinball, huber, tweedie,
              hit_rate, error_quantile, and mean_loss for a loss of your own.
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
        return self._score(self._request(actual, predicted, metrics, options))

    @takes(ScoreOptions)
    def explain(
        self, actual: Columns, predicted: Columns, **options: Unpack[ScoreOptions]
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
        return self._score(self._request(actual, predicted, _EXPLAINED, options))

    @takes(CompareOptions)
    def compare(
        self,
        actual: Columns,
        predicted: Columns,
        *,
        baseline: Columns,
        metric: MetricLike = "rmse",
        ci: float = 0.95,
        adjust: Literal["holm", "fdr"] | None = "holm",
        **options: Unpack[CompareOptions],
    ) -> Result:
        """Test in each group whether a prediction is really better or worse than the baseline.

        Parameters
        ----------
        {columns}
        baseline : label, Series or array
            The predictions to test against, paired on the same rows.
        metric : str or Metric, default "rmse"
            Any metric for which higher or lower is better.
        ci : float, default 0.95
            The level of the interval for ``diff``. A verdict needs ``p_adjusted`` < 1 − ci.
        adjust : {"holm", "fdr", None}, default "holm"
            How to allow for the many tests in the result.
        {options}

        Returns
        -------
        DataFrame
            One row per group and pair of columns, with ``value``, ``baseline_value``, their
            ``diff`` and its interval, ``p_value``, ``p_adjusted`` and ``verdict``. With
            ``over``, it is the paired t test, and ``win_rate`` is against the baseline.

        Examples
        --------
        >>> df = pd.DataFrame({"y": 0, "new": [1, -1, 2, 1, -2, 1], "old": [5, 4, -6, 5, 7, -4]})
        >>> df.fit.compare("y", "new", baseline="old")[["diff", "verdict"]].round(2)
           diff verdict
        0 -3.86  better
        """
        comparison = Comparison(parse_adjust(adjust, ci))
        given = {**options, "baseline": baseline, "ci": ci}
        return self._score(self._request(actual, predicted, [metric], given, comparison=comparison))
