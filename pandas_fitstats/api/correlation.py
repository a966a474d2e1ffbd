"""``corr``: the correlation of each pair of columns."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from pandas_fitstats.api.signatures import HasFront, takes
from pandas_fitstats.arguments import option_sets
from pandas_fitstats.arguments.columns import ColumnsLike
from pandas_fitstats.arguments.keys import KeysLike
from pandas_fitstats.arguments.options import Options
from pandas_fitstats.pipeline.front import Result

if TYPE_CHECKING:
    from typing_extensions import Unpack


@takes(option_sets.CORR)
def corr(
    self: HasFront[Result],
    columns: ColumnsLike | None = None,
    other: ColumnsLike | None = None,
    *,
    method: Literal["pearson", "spearman"] = "pearson",
    within: KeysLike = None,
    **options: Unpack[Options],
) -> Result:
    """Correlate each pair of columns, in each group.

    Examples
    --------
    >>> df = pd.DataFrame({"a": [1, 2, 3, 4], "b": [1, 3, 2, 4], "c": [6, 4, None, 0]})
    >>> df.fit.corr().round(2)
       x  y   metric  value reason  n  n_dropped
    0  a  b  pearson   0.80    NaN  4          0
    1  a  c  pearson  -1.00    NaN  3          1
    2  b  c  pearson  -0.93    NaN  3          1

    Parameters
    ----------
    columns : label, Series or array, or a list or dict of them, optional
        By default, the numeric columns that no other argument names.
    other : the same, optional
        Correlate each of ``columns`` with each of these, and not with each other.
    method : {"pearson", "spearman"}, default "pearson"
        Correlate the values, or their ranks. Ordered categories are ranked by their order.
    within : key, optional
        Correlate within each subject, as for repeated measures.
    {options}

    Returns
    -------
    DataFrame
        One row per group and pair of columns ``x`` and ``y``. Where ``value`` is NaN,
        ``reason`` says why. With ``wide``, one row per group and ``x``, and a column per variable.
    """
    from pandas_fitstats.methods.correlation.corr import plan_correlations

    return self._front.run(plan_correlations(self._front, columns, other, method, within, options))
