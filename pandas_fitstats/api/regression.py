"""The methods that fit a regression in each group."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pandas_fitstats.api.signatures import HasFrame, HasFront, takes
from pandas_fitstats.arguments import option_sets
from pandas_fitstats.arguments.columns import ColumnsLike
from pandas_fitstats.arguments.options import Options
from pandas_fitstats.pipeline.front import Result

if TYPE_CHECKING:
    import pandas as pd
    from typing_extensions import Unpack


@takes(option_sets.LINE)
def line(
    self: HasFront[Result], y: ColumnsLike, x: ColumnsLike, **options: Unpack[Options]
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
    from pandas_fitstats.methods.regression.line import plan_lines

    return self._front.run(plan_lines(self._front, y, x, options))


@takes(option_sets.OLS)
def ols(
    self: HasFront[Result],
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
    from pandas_fitstats.methods.regression.ols import plan_regressions

    return self._front.run(plan_regressions(self._front, y, x, intercept, options))


@takes(option_sets.RESIDUALS)
def residuals(
    self: HasFrame,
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
    from pandas_fitstats.methods.regression.residuals import residuals

    return residuals(self._front, y, x, intercept, options)
