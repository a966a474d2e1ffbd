"""The methods that say when and why a score moved and where a model fails, and their report."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING

from pandas.api.extensions import no_default

from pandas_fitstats.api.signatures import HasFrame, HasFront, takes
from pandas_fitstats.arguments import option_sets
from pandas_fitstats.arguments.columns import ColumnsLike, Labels
from pandas_fitstats.arguments.metrics import MetricLike, MetricList
from pandas_fitstats.arguments.options import Options
from pandas_fitstats.pipeline.front import Result
from pandas_fitstats.support.extras import require

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from pandas_fitstats.display.report.page import Report

# Below this, the compiled loops save a report nothing, and their first use costs seconds.
_COMPILED_FROM_ROWS = 2_000_000


@takes(option_sets.CHANGE)
def change(
    self: HasFront[Result],
    actual: ColumnsLike,
    predicted: ColumnsLike,
    *,
    on: Hashable = None,
    before: object = no_default,
    after: object = no_default,
    metric: MetricLike = "rmse",
    **options: Unpack[Options],
) -> Result:
    """Find when a score broke, or compare it on two sets of rows, and say which groups moved it.

    Examples
    --------
    >>> df = pd.DataFrame({"y": 0, "p": [1] * 8 + [3] * 6}, pd.date_range("2024-01", periods=14))
    >>> df.fit.change("y", "p")[["since", "before", "after"]]
           since  before  after
    0 2024-01-09     1.0    3.0

    A group adds to the total's ``diff`` by getting worse (``rate``) or by growing (``mix``):

    >>> df = pd.DataFrame({"year": [1, 1, 2, 2, 2, 2], "g": list("ababbb"), "y": 0})
    >>> df["p"] = [1, 5, 1, 5, 5, 5]
    >>> result = df.fit.change("y", "p", on="year", before=1, after=2, by="g", metric="mae")
    >>> result[["g", "before", "after", "diff", "rate", "mix"]]
         g  before  after  diff  rate    mix
    0    a     1.0    1.0   0.0   0.0  0.625
    1    b     5.0    5.0   0.0   0.0  0.375
    2  NaN     3.0    4.0   1.0   0.0  1.000

    Parameters
    ----------
    {columns}
    on : label, optional
        The column or index level that tells the two sets of rows apart. By default it is the
        index, or its one level of times. Where it holds times, they are the units of a test.
        A search also takes a ``pd.Grouper``, to go by days or hours.
    before, after : value, list or slice, optional
        Values of ``on``. As in ``.loc``, a slice holds both its ends, and among times
        a text such as "2024-05" stands for its whole period. Leave both out to search for the
        time at which the score broke, in the total or in any group.
    metric : str or Metric, default "rmse"
        Only a mean of losses or its root has ``rate`` and ``mix``.
    {options}

    Returns
    -------
    DataFrame
        One row per group and pair of columns, and then the total. Over the groups, ``rate``
        and ``mix`` add up to the total's ``diff``. After a search, ``since`` is the first time
        of the later side, and ``p_adjusted`` allows for all the times that were tried.
    """
    from pandas_fitstats.methods.breaks import plan_break_search
    from pandas_fitstats.methods.change import parse_periods, plan_change

    front = self._front
    if before is no_default and after is no_default:
        return front.run(plan_break_search(front, actual, predicted, on, metric, options))
    if before is no_default or after is no_default:
        raise TypeError("Pass both before and after, or neither to search for a break.")
    periods = parse_periods(on, before, after)
    return front.run(plan_change(front, actual, predicted, periods, metric, options))


@takes(option_sets.SLICES)
def slices(
    self: HasFront[Result],
    actual: ColumnsLike,
    predicted: ColumnsLike,
    *,
    features: Labels,
    metric: MetricLike = "rmse",
    depth: int = 2,
    bins: int = 5,
    top: int = 10,
    **options: Unpack[Options],
) -> Result:
    """Find the segments of the rows where a model does worst.

    Examples
    --------
    >>> df = pd.DataFrame({"shop": list("abc") * 100, "price": range(300), "y": 0, "p": 1})
    >>> df.loc[(df["shop"] == "b") & (df["price"] >= 180), "p"] = 4
    >>> found = df.fit.slices("y", "p", features=["shop", "price"])
    >>> found[["slice", "value", "rest_value", "n"]]
                             slice  value  rest_value   n
    0  shop == 'b' and price > 179    4.0         1.0  40

    Parameters
    ----------
    {columns}
    features : label or list of labels
        The columns or index levels to search. Numbers and times are cut at quantiles;
        other values, and missing ones, are taken as they are.
    metric : str or Metric, default "rmse"
        A mean of losses or its root, such as "mae" or ``pinball(0.9)``, or "wape" for rows of
        very different sizes. By "bias", "relative_bias" or ``coverage(0.8)``, it finds the
        segments that miss the ideal on either side.
    depth : int, default 2
        The most features that one slice may combine.
    bins : int, default 5
        How many quantiles a number is cut into. A slice may hold neighbouring ones.
    top : int, default 10
        The most slices to list for each group and prediction.
    {options}

    Returns
    -------
    DataFrame
        The slices, best evidence first, without those that are only bad because they overlap
        an earlier one. ``df.query`` takes the text in ``slice``.
    """
    from pandas_fitstats.methods.slicing.findings import parse_search
    from pandas_fitstats.methods.slicing.slices import plan_slices

    search = parse_search(features, depth, bins, top)
    return self._front.run(plan_slices(self._front, actual, predicted, search, metric, options))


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
    Best model: a has the best RMSE, 0.71. The data cannot tell it from b (1.8).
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
    from pandas_fitstats.display.labels import check_title

    check_title(title)
    for module in ("jinja2", "matplotlib", "scipy.special"):
        require(module, "plot")
    from pandas_fitstats.display.report.page import Report
    from pandas_fitstats.display.report.study import Study
    from pandas_fitstats.engine.native.loading import compiled_only_from

    with compiled_only_from(_COMPILED_FROM_ROWS):
        return Report(Study(self._front, actual, predicted, metrics, on, features, options), title)
