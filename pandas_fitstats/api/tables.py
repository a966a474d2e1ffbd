"""``df.fit.table``: scores laid out for people."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Literal

from pandas_fitstats.api.signatures import takes
from pandas_fitstats.methods.scores import plan_scores
from pandas_fitstats.request import option_sets
from pandas_fitstats.request.metrics import MetricLike, MetricList
from pandas_fitstats.request.options import Options
from pandas_fitstats.request.sources import ColumnsLike
from pandas_fitstats.support.extras import require

if TYPE_CHECKING:
    from pandas.io.formats.style import Styler
    from typing_extensions import Unpack

    from pandas_fitstats.api.methods import FrameMethods
    from pandas_fitstats.stats.metric import Metric


@takes(option_sets.DISPLAY)
def table(
    self: FrameMethods,
    actual: ColumnsLike,
    predicted: ColumnsLike,
    *,
    metrics: MetricList | None = None,
    digits: int | Mapping[str, int] | Mapping[Metric, int] | None = None,
    models: Literal["columns", "rows"] = "columns",
    sort_by: MetricLike | None = None,
    columns: Hashable = None,
    **options: Unpack[Options],
) -> Styler:
    """Lay ``summary`` out for people: groups down, models and metrics across.

    Parameters
    ----------
    {columns}
    metrics : str or Metric, or a list of them, optional
        As in ``summary``.
    digits : int or dict of metric to int, optional
        Decimals to show. By default about three digits, and more where it takes more to tell
        scores apart.
    models : {"columns", "rows"}, default "columns"
        With "rows", each group has a row for each model, as on a leaderboard.
    sort_by : str or Metric, optional
        One of the metrics. The best rows come first: the models of each group where
        models are rows, or else the groups.
    columns : label, optional
        A key of ``by`` whose values go across, as the months of a budget do.
    {options}

    Returns
    -------
    Styler
        Its ``data`` are numbers. The best model is bold, an interval stands beside its value,
        and an undefined value shows its reason.

    Examples
    --------
    >>> df = pd.DataFrame({"g": list("aaabb"), "y": [1, 2, 3, 5, 5], "p": [1, 2, 4, 4, 6]})
    >>> df.fit.table("y", "p", by="g", metrics=["r2", "mape"]).data.round(3)
       n   R²   MAPE
    g
    a  3  0.5  0.111
    b  2  NaN  0.200
    """
    from pandas_fitstats.request.display import TableArguments

    plan = plan_scores(self._front, actual, predicted, metrics, options)
    require("jinja2", "plot")
    from pandas_fitstats.display.tables import of_call

    return of_call.table(self._front, plan, TableArguments(digits, models, sort_by, columns))
