"""The methods that say how variables are related."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from pandas_fitstats.api.signatures import takes
from pandas_fitstats.request import option_sets
from pandas_fitstats.request.keys import KeysLike
from pandas_fitstats.request.options import Options
from pandas_fitstats.request.sources import ColumnsLike
from pandas_fitstats.tally.front import Result

if TYPE_CHECKING:
    import pandas as pd
    from typing_extensions import Unpack

    from pandas_fitstats.api.methods import FrameMethods, Methods


@takes(option_sets.LINE)
def line(
    self: Methods[Result], y: ColumnsLike, x: ColumnsLike, **options: Unpack[Options]
) -> Result:
    """Fit y ≈ intercept + slope·x by least squares, in each group.

    Its ``r2`` is that of the fitted line. To score x itself as a prediction of y, use ``r2``.

    Parameters
    ----------
    y, x : label, Series or array, or a list or dict of them
        The response and the variable that explains it. One column goes with every column of
        the other list, in a line of its own; two lists of equal length pair up.
    {options}

    Returns
    -------
    DataFrame
        One row per group and pair of columns, with ``slope``, ``intercept``, ``r2``,
        ``r2_adjusted``, ``pearson``, ``residual_se``, ``slope_se`` and ``intercept_se``.
        ``reason`` explains the first of them that is NaN.

    Examples
    --------
    >>> df = pd.DataFrame({"dose": [0, 1, 2, 3], "signal": [1, 3, 4, 8]})
    >>> df.fit.line("signal", "dose")[["slope", "intercept", "r2", "slope_se"]].round(3)
       slope  intercept     r2  slope_se
    0    2.2        0.7  0.931     0.424
    """
    from pandas_fitstats.methods.line.plan import plan_lines

    return self._front.run(plan_lines(self._front, y, x, options))


@takes(option_sets.OLS)
def ols(
    self: Methods[Result],
    y: ColumnsLike,
    x: ColumnsLike,
    *,
    intercept: bool = True,
    **options: Unpack[Options],
) -> Result:
    """Fit y on all columns of x together by least squares, in each group.

    Parameters
    ----------
    y : label, Series or array, or a list or dict of them
        The response. Each of several gets a fit of its own.
    x : label, Series or array, or a list, dict or frame of them
        The variables that explain it. A dict names values, such as powers or logarithms.
        Turn categories into columns first, with ``pd.get_dummies``.
    intercept : bool, default True
        If False, the fit passes through the origin. ``r2`` still compares it with the mean of y.
    {options}

    Returns
    -------
    DataFrame
        One row per group, y and ``term``, with ``coefficient`` and ``se``, and the fit's ``r2``,
        ``r2_adjusted`` and ``residual_se``. ``reason`` explains the first of them that is NaN.

    Examples
    --------
    >>> df = pd.DataFrame({"y": [1, 3, 4, 8, 9], "a": [0, 1, 2, 3, 4], "b": [1, 1, 0, 1, 0]})
    >>> df.fit.ols("y", ["a", "b"])[["term", "coefficient", "se", "r2"]].round(3)
            term  coefficient     se     r2
    0  intercept         -0.7  0.304  0.998
    1          a          2.4  0.087  0.998
    2          b          1.5  0.250  0.998
    """
    from pandas_fitstats.methods.ols.plan import plan_regressions

    return self._front.run(plan_regressions(self._front, y, x, intercept, options))


@takes(option_sets.RESIDUALS)
def residuals(
    self: FrameMethods,
    y: ColumnsLike,
    x: ColumnsLike,
    *,
    intercept: bool = True,
    **options: Unpack[Options],
) -> pd.Series:
    """Give y less the fit of ``ols`` in each row's group.

    Parameters
    ----------
    y : label, Series or array
        The response.
    x : label, Series or array, or a list, dict or frame of them
        The variables that explain it, as in ``ols``.
    intercept : bool, default True
        If False, the fit passes through the origin.
    {options}

    Returns
    -------
    Series
        On the frame's index. It is NaN where a row was not used, or where its group has no fit,
        for which ``ols`` gives the reason.

    Examples
    --------
    >>> df = pd.DataFrame({"dose": [0, 1, 2, 3, None], "signal": [1, 3, 4, 8, 9]})
    >>> df.fit.residuals("signal", "dose").round(1).tolist()
    [0.3, 0.1, -1.1, 0.7, nan]
    """
    from pandas_fitstats.methods.ols.residuals import residuals

    return residuals(self._front, y, x, intercept, options)


@takes(option_sets.CORR)
def corr(
    self: Methods[Result],
    columns: ColumnsLike | None = None,
    other: ColumnsLike | None = None,
    *,
    method: Literal["pearson", "spearman"] = "pearson",
    within: KeysLike = None,
    **options: Unpack[Options],
) -> Result:
    """Correlate each pair of columns, in each group.

    Parameters
    ----------
    columns : label, Series or array, or a list or dict of them, optional
        By default, the numeric columns that no other argument names.
    other : the same, optional
        Correlate each of ``columns`` with each of these, and not with each other.
    method : {"pearson", "spearman"}, default "pearson"
        Correlate the values, or their ranks. Ordered categories are ranked by their order.
    within : key, optional
        First centre the columns on this key's means, as for repeated measures of subjects.
    {options}

    Returns
    -------
    DataFrame
        One row per group and pair of columns ``x`` and ``y``. Where ``value`` is NaN,
        ``reason`` says why. With ``wide``, one row per group and ``x``, and a column per variable.

    Examples
    --------
    >>> df = pd.DataFrame({"a": [1, 2, 3, 4], "b": [1, 3, 2, 4], "c": [6, 4, None, 0]})
    >>> df.fit.corr().round(2)
       x  y   metric  value reason  n  n_dropped
    0  a  b  pearson   0.80    NaN  4          0
    1  a  c  pearson  -1.00    NaN  3          1
    2  b  c  pearson  -0.93    NaN  3          1
    """
    from pandas_fitstats.methods.corr.arguments import plan_correlations

    return self._front.run(plan_correlations(self._front, columns, other, method, within, options))
