"""The method that tests one model against another."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pandas_fitstats.api.signatures import HasFront, takes
from pandas_fitstats.arguments import option_sets
from pandas_fitstats.arguments.columns import ColumnsLike
from pandas_fitstats.arguments.metrics import MetricLike
from pandas_fitstats.arguments.options import Options
from pandas_fitstats.pipeline.front import Result

if TYPE_CHECKING:
    from typing_extensions import Unpack


@takes(option_sets.COMPARE)
def compare(
    self: HasFront[Result],
    actual: ColumnsLike,
    predicted: ColumnsLike,
    *,
    metric: MetricLike = "rmse",
    **options: Unpack[Options],
) -> Result:
    """Test in each group whether a prediction is really better or worse than the baseline.

    Without ``baseline``, find the best prediction and those that cannot be told from it. The test
    is the paired jackknife t test, which over times is that of Diebold and Mariano.

    Examples
    --------
    >>> df = pd.DataFrame({"y": 0, "new": [1, -1, 2, 1, -2, 1], "old": [5, 4, -6, 5, 7, -4]})
    >>> df.fit.compare("y", "new", baseline="old")[["diff", "verdict"]].round(2)
       diff verdict
    0 -3.86  better
    >>> df.fit.compare("y", ["new", "old"])[["predicted", "baseline", "verdict"]]
      predicted baseline verdict
    0       new      new    best
    1       old      new   worse

    Parameters
    ----------
    {columns}
    metric : str or Metric, default "rmse"
        Any metric for which higher or lower is better.
    {options}

    Returns
    -------
    DataFrame
        One row per group and pair of columns, with ``value``, ``baseline_value``, their
        ``diff`` and its interval, the t ``statistic`` and its ``df``, ``p_value``, ``p_adjusted``
        and ``verdict``. ``attrs["method"]`` says what was done. With ``over``, the test is of the
        mean difference, and ``win_rate`` is against the baseline. Without a baseline,
        ``baseline`` names the best of each group, whose verdict is ``best``.
    """
    from pandas_fitstats.methods.compare import plan_comparison

    return self._front.run(plan_comparison(self._front, actual, predicted, metric, options))
