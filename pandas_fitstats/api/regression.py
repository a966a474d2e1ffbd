"""The methods that fit a regression in each group."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pandas_fitstats.api.signatures import HasFrame, HasFront, takes
from pandas_fitstats.arguments import option_sets
from pandas_fitstats.arguments.columns import ColumnsLike
from pandas_fitstats.arguments.keys import KeysLike
from pandas_fitstats.arguments.options import Options
from pandas_fitstats.pipeline.front import Result

if TYPE_CHECKING:
    import pandas as pd
    from typing_extensions import Unpack


@takes(option_sets.LINE)
def line(
    self: HasFront[Result], y: ColumnsLike, x: ColumnsLike, **options: Unpack[Options]
) -> Result:
    """Fit a straight line, y ≈ intercept + slope·x, by least squares in each group.

    With dates as x, the slope is the trend per day. Its ``r2`` is that of the fitted line. To
    score x itself as a prediction of y, use ``r2``.

    Examples
    --------
    >>> df = pd.DataFrame({"dose": [0, 1, 2, 3], "signal": [1, 3, 4, 8]})
    >>> df.fit.line("signal", "dose")[["slope", "intercept", "r2", "slope_se"]].round(3)
       slope  intercept     r2  slope_se
    0    2.2        0.7  0.931     0.424

    Parameters
    ----------
    y, x : label, Series or array, or a list or dict of them
        The response and the variable that explains it. One column goes with every column of
        the other list, in a line of its own; two lists of equal length pair up. Times as x count
        in days since 1970, and periods in periods. x may name a level of the index.
    {options}

    Returns
    -------
    DataFrame
        One row per group and pair of columns, with ``slope``, ``intercept``, ``r2``,
        ``r2_adjusted``, ``pearson``, ``residual_se``, ``slope_se`` and ``intercept_se``.
        ``reason`` explains the first of them that is NaN.
    """
    from pandas_fitstats.methods.regression.line import plan_lines

    return self._front.run(plan_lines(self._front, y, x, options))


@takes(option_sets.OLS)
def ols(
    self: HasFront[Result],
    y: ColumnsLike,
    x: ColumnsLike,
    *,
    within: KeysLike = None,
    intercept: bool = True,
    **options: Unpack[Options],
) -> Result:
    """Fit a linear regression of y on all columns of x together, in each group.

    Examples
    --------
    >>> df = pd.DataFrame({"y": [1, 3, 4, 8, 9], "x": [0, 1, 2, 3, 4], "kind": list("bbaba")})
    >>> df.fit.ols("y", ["x", "kind"])[["term", "coefficient", "se", "r2"]].round(3)
            term  coefficient     se     r2
    0  intercept         -0.7  0.304  0.998
    1          x          2.4  0.087  0.998
    2    kind[b]          1.5  0.250  0.998

    Parameters
    ----------
    y : label, Series or array, or a list or dict of them
        The response. Each of several gets a fit of its own.
    x : label, Series or array, or a list, dict or frame of them
        The variables that explain it. Text and categories give a term for each value but the
        first, times count in days since 1970, and periods in periods. A label may name a level
        of the index, and a dict names values, such as powers or logarithms.
    within : key, optional
        Absorb a fixed effect for each value of this key, or for each combination of several.
        There is then no term ``intercept``, and ``r2`` is that within those values.
    intercept : bool, default True
        If False, the fit passes through the origin, and the first column of categories has a
        term for every value. ``r2`` still compares the fit with the mean of y.
    {options}

    Returns
    -------
    DataFrame
        One row per group, y and ``term``, with ``coefficient`` and ``se``, and the fit's ``r2``,
        ``r2_adjusted`` and ``residual_se``. ``reason`` explains the first of them that is NaN.
    """
    from pandas_fitstats.methods.regression.ols import plan_regressions

    return self._front.run(plan_regressions(self._front, y, x, intercept, within, options))


@takes(option_sets.RESIDUALS)
def predict(
    self: HasFrame,
    y: ColumnsLike,
    x: ColumnsLike,
    *,
    new: pd.DataFrame | None = None,
    within: KeysLike = None,
    intercept: bool = True,
    **options: Unpack[Options],
) -> pd.Series:
    """Fit a regression of y on x in each group, and give its fitted value for each row.

    Examples
    --------
    >>> df = pd.DataFrame({"dose": [0, 1, 2, 3, 4], "signal": [1, 3, 4, 8, None]})
    >>> df.fit.predict("signal", "dose").round(1).tolist()
    [0.7, 2.9, 5.1, 7.3, 9.5]
    >>> df.fit.predict("signal", "dose", new=pd.DataFrame({"dose": [10]})).round(1).tolist()
    [22.7]

    Parameters
    ----------
    y, x, within, intercept
        As in ``ols``, with one column as y.
    new : DataFrame, optional
        The rows to predict, in place of the frame's own. It needs the columns that ``x``, ``by``
        and ``within`` name.
    {options}

    Returns
    -------
    Series
        On the index of the frame or of ``new``, with a value also where y is missing. It is NaN
        where an x is missing, where the group has no fit, and for a group, a category or a value
        of ``within`` that the fit has not seen.
    """
    from pandas_fitstats.methods.regression.predict import predictions, read_for_rows

    return predictions(read_for_rows(self._front, y, x, intercept, within, options), new)


@takes(option_sets.RESIDUALS)
def residuals(
    self: HasFrame,
    y: ColumnsLike,
    x: ColumnsLike,
    *,
    within: KeysLike = None,
    intercept: bool = True,
    **options: Unpack[Options],
) -> pd.Series:
    """Fit a regression of y on x in each group, and give what it leaves over of each y.

    This is not y − x. For the errors of a forecast, subtract the two columns.

    Examples
    --------
    >>> df = pd.DataFrame({"dose": [0, 1, 2, 3, None], "signal": [1, 3, 4, 8, 9]})
    >>> df.fit.residuals("signal", "dose").round(1).tolist()
    [0.3, 0.1, -1.1, 0.7, nan]

    Parameters
    ----------
    y, x, within, intercept
        As in ``ols``, with one column as y.
    {options}

    Returns
    -------
    Series
        On the frame's index. It is NaN where a row was not used, or where its group has no fit,
        for which ``ols`` gives the reason.
    """
    from pandas_fitstats.methods.regression.predict import read_for_rows, residuals

    return residuals(read_for_rows(self._front, y, x, intercept, within, options))
