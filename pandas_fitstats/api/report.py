"""``report``: one page that arranges the results of the other methods."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING

from pandas_fitstats.api.signatures import HasFrame, takes
from pandas_fitstats.arguments import option_sets
from pandas_fitstats.arguments.columns import ColumnsLike, Labels
from pandas_fitstats.arguments.metrics import MetricList
from pandas_fitstats.arguments.options import Options
from pandas_fitstats.support.extras import require

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from pandas_fitstats.display.report.page import Report

# Below this, the compiled loops save a report nothing, and their first use costs seconds.
_COMPILED_FROM_ROWS = 2_000_000


@takes(option_sets.REPORT)
def report(
    self: HasFrame,
    actual: ColumnsLike,
    predicted: ColumnsLike,
    *,
    on: Hashable = None,
    features: Labels = None,
    metrics: MetricList | None = None,
    title: str | None = None,
    **options: Unpack[Options],
) -> Report:
    """Put the best model, any break in its scores and its weak spots on one page, with plots.

    Examples
    --------
    >>> df = pd.DataFrame({"y": [3, 5, 4, 8, 6, 7], "a": [3, 6, 4, 7, 6, 8], "b": 6})
    >>> df.fit.report("y", ["a", "b"])
    Predictions of y
    Best model: a has the best RMSE, 0.71, but the data cannot tell it from b (1.8).
    Bias: On average, a predicts 0.17 too high, which may be chance.
    Left out: No row was dropped.

    Parameters
    ----------
    {columns}
    on : label, optional
        A column of times, or of steps such as years. By default it is the index of times, or else
        the only column of times. The page follows the scores over it, and searches for a break.
        Without ``cluster`` or ``over``, its values are the units of the intervals and tests.
    features : label or list of labels, optional
        The columns in which ``slices`` searches for where the best model does worst.
    metrics : str or Metric, or a list of them, optional
        The first that has a better direction ranks the models, and the first loss judges groups,
        slices and breaks. By default RMSE, MAE, bias and R², and with quantiles WIS, coverage,
        MAE and bias.
    title : str, optional
        The heading of the page.
    {options}

    Returns
    -------
    Report
        It shows itself in a notebook, and its ``to_html(path)`` writes one file that needs
        nothing else. Printed, it gives its opening sentences.
    """
    from pandas_fitstats.display.options import check_title

    check_title(title)
    for module in ("jinja2", "matplotlib", "scipy.special"):
        require(module, "plot")
    from pandas_fitstats.display.report.page import Report
    from pandas_fitstats.display.report.study import Study
    from pandas_fitstats.engine.native.loading import compiled_only_from

    with compiled_only_from(_COMPILED_FROM_ROWS):
        return Report(Study(self._front, actual, predicted, metrics, on, features, options), title)
