"""The makers of errors that are divided by a scale, so that series of any size count alike."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from pandas_fitstats.metrics.metric import Counting, Metric, mean_of, named
from pandas_fitstats.moments.rows import Pair
from pandas_fitstats.moments.state import Moments
from pandas_fitstats.moments.terms import Term
from pandas_fitstats.moments.wide import Real, positive, square
from pandas_fitstats.support.checks import as_list, column_label, is_label, whole_number
from pandas_fitstats.support.snapshot import snapshot


@dataclass(frozen=True)
class ErrorScale:
    """What all predictions' errors are divided by: the column of this label, or else a number."""

    given: Hashable


class History:
    """The past from which the scale is worked out. ``power`` is 1 for the MAE, 2 for the RMSE."""

    def __init__(
        self,
        frame: pd.DataFrame,
        ids: Hashable | list[Hashable],
        on: Hashable,
        season: int,
        cutoff: Hashable,
        power: int,
    ) -> None:
        if not isinstance(frame, pd.DataFrame):
            raise TypeError(
                f"history must be a pandas DataFrame, not {type(frame).__name__}. "
                "For a Series, pass its reset_index()."
            )
        if on is None:
            raise TypeError("history needs on=, the label of the times that order its rows.")
        self.ids = [column_label("id", label) for label in as_list(ids)]
        self.on, self.cutoff = column_label("on", on), column_label("cutoff", cutoff)
        self.season, self.power = whole_number("season", season, 1), power
        self.frame = snapshot(frame)


def mase(
    scale: Hashable = None,
    *,
    history: pd.DataFrame | None = None,
    id: Hashable | list[Hashable] = None,
    on: Hashable = None,
    season: int = 1,
    cutoff: Hashable = None,
    name: str | None = None,
) -> Metric:
    """The mean absolute scaled error: the mean of each absolute error divided by a scale s.

    Give either ``scale``, or a ``history`` from which s is the naive forecast's MAE.

    Examples
    --------
    >>> sales = pd.DataFrame({"day": [1, 2, 3, 4], "y": [4, 5, 8, 30]})
    >>> test = sales[3:].assign(p=25)
    >>> test.fit.summary("y", "p", metrics=mase(history=sales, on="day"))["value"].item()
    2.5

    Parameters
    ----------
    scale : number or label, optional
        s itself, or its column. A row that misses it is dropped.
    history : DataFrame, optional
        One row per series and time, with the columns ``id``, ``on`` and that of the actual.
        It may run on through the scored times, since only the past is used.
    id : label or list of labels, optional
        What names a series, in the history and in the scored frame. By default there is one.
    on : label
        The column of times or steps that orders the history.
    season : int, default 1
        The naive forecast repeats the value of so many rows before.
    cutoff : label, optional
        The scored frame's column of the last time that each forecast could know. Without it,
        the history ends before the first scored time of the series.
    name : str, default "mase"
    """
    column = _scale("mase", scale, history, id, on, season, cutoff, power=1)
    term = Term(f"mase {name} {column}", partial(_scaled, column), columns=(column,))
    return named(_mean(term, "mase", root=False), name)


def rmsse(
    scale: Hashable = None,
    *,
    history: pd.DataFrame | None = None,
    id: Hashable | list[Hashable] = None,
    on: Hashable = None,
    season: int = 1,
    cutoff: Hashable = None,
    name: str | None = None,
) -> Metric:
    """The root mean squared scaled error: the root of the mean of (error / s)².

    Examples
    --------
    >>> df = pd.DataFrame({"y": [10, 10], "p": [9, 17], "naive": 2})
    >>> df.fit.summary("y", "p", metrics=rmsse("naive"))["value"].item()
    2.5

    Parameters
    ----------
    scale, history, id, on, season, cutoff
        As in ``mase``, but s is the naive forecast's RMSE.
    name : str, default "rmsse"
    """
    column = _scale("rmsse", scale, history, id, on, season, cutoff, power=2)
    term = Term(f"rmsse {name} {column}", partial(_scaled_square, column), columns=(column,))
    return named(_mean(term, "rmsse", root=True), name)


def _mean(term: Term, name: str, root: bool) -> Metric:
    metric = mean_of(term, name, name.upper(), root=root, outside="zero_scale")
    infinite = ("infinite_value", partial(_has_infinite_scale, term))
    return replace(metric, undefined=(*metric.undefined, infinite))


def _has_infinite_scale(term: Term, moments: Moments, counting: Counting) -> Real:
    return np.isinf(moments.terms[term])


def _scaled(scale: Hashable, rows: Pair) -> Real:
    """An infinite scale gives an infinite loss, since a loss of 0 would hide it."""
    divisor = rows.columns[scale]
    return np.where(np.isinf(divisor), np.inf, rows.abs_error / positive(divisor))


def _scaled_square(scale: Hashable, rows: Pair) -> Real:
    return square(_scaled(scale, rows))


def _scale(
    metric: str,
    scale: Hashable,
    history: pd.DataFrame | None,
    ids: Hashable | list[Hashable],
    on: Hashable,
    season: int,
    cutoff: Hashable,
    power: int,
) -> Hashable:
    """Give the name under which the term reads its scale."""
    if (scale is None) == (history is None):
        raise TypeError(
            f"{metric} needs either scale, a number or a column's label, "
            "or history= with id= and on=. Give one of the two."
        )
    if history is not None:
        return History(history, ids, on, season, cutoff, power)

    if not is_label(scale):
        is_frame = isinstance(scale, pd.DataFrame)
        remedy = "Add the values to the frame with assign, and pass the column's label."
        raise TypeError(
            f"{metric}: scale must be a column label or a number, not {type(scale).__name__}. "
            + ("Pass the past values as history=." if is_frame else remedy)
        )
    if season != 1 or any(option is not None for option in (ids, on, cutoff)):
        raise ValueError(
            f"{metric}: id, on, season and cutoff only shape a scale from history=. "
            "Pass that in place of scale, or leave them out."
        )
    return ErrorScale(scale)
