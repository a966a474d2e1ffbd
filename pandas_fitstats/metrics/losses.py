"""The metrics that judge the size of each error by a parameter, or by a scale as MASE does."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from pandas_fitstats.metrics.metric import (
    LOG,
    LOWER,
    Counting,
    Metric,
    example_of_fraction,
    fraction,
    mean_of,
    named,
    ordered,
    parameter,
    share_of,
)
from pandas_fitstats.metrics.order_statistics import ErrorQuantile
from pandas_fitstats.moments.rows import Pair
from pandas_fitstats.moments.state import Moments
from pandas_fitstats.moments.terms import Term
from pandas_fitstats.moments.wide import Real, positive, square
from pandas_fitstats.support.checks import as_list, column_label, flag, is_label, whole_number
from pandas_fitstats.support.snapshot import snapshot

_SERIES_TERMS, _SERIES_RADIUS = 6, 1 / 128


def huber(delta: float, *, name: str | None = None) -> Metric:
    """The Huber loss: half the squared error up to an error of ``delta``, and linear beyond.

    Examples
    --------
    >>> df = pd.DataFrame({"y": [10, 10], "p": [9, 15]})
    >>> df.fit.score("y", "p", metric=huber(2))
    4.25
    """
    delta, text = parameter("huber", "delta", delta, lambda x: x > 0, "above 0")
    term = Term(f"huber {delta}", partial(_huber_loss, delta))
    return named(mean_of(term, f"huber_{text}", f"Huber {text}"), name)


def tweedie(power: float, *, name: str | None = None) -> Metric:
    """The mean Tweedie deviance. ``power`` is 0 for normal errors, 1 for Poisson and 2 for gamma.

    Examples
    --------
    >>> df = pd.DataFrame({"y": [0, 4], "p": [1, 4]})
    >>> df.fit.score("y", "p", metric=tweedie(1))
    1.0
    """
    allowed = "up to 0 or from 1 on, such as 1.5"
    power, text = parameter("tweedie", "power", power, lambda x: not 0 < x < 1, allowed)
    term = Term(f"tweedie {power}", partial(_tweedie_deviance, power))
    metric = mean_of(term, f"tweedie_{text}", f"Tweedie {text}", outside="out_of_domain")
    return named(metric, name)


def hit_rate(tolerance: float, *, relative: bool = False, name: str | None = None) -> Metric:
    """The share of predictions that are within ``tolerance`` of the actual.

    Examples
    --------
    >>> df = pd.DataFrame({"y": [10, 100], "p": [8, 105]})
    >>> df.fit.score("y", "p", metric=hit_rate(5))
    1.0
    >>> df.fit.score("y", "p", metric=hit_rate(0.1, relative=True))
    0.5

    Parameters
    ----------
    tolerance : float
        In the units of the actual values.
    relative : bool, default False
        Take the tolerance as a fraction of each actual, such as 0.1 for 10%. Only a prediction
        of zero then hits an actual of zero.
    name : str, default such as "hit_rate_15" or "relative_hit_rate_0.1"
    """
    if flag("relative", relative):
        meaning = f"from 0 to 1, such as {example_of_fraction(tolerance)}"
        part, text = parameter("hit_rate", "tolerance", tolerance, lambda x: 0 <= x <= 1, meaning)
        is_hit, title = partial(_is_relative_hit, part), f"Within {100 * part:.10g}%"
        return named(share_of(is_hit, f"relative_hit_rate_{text}", title), name)
    tolerance, text = parameter("hit_rate", "tolerance", tolerance, lambda x: x >= 0, "from 0 on")
    return named(share_of(partial(_is_hit, tolerance), f"hit_rate_{text}", f"Within {text}"), name)


def _is_hit(tolerance: float, rows: Pair) -> Real:
    return rows.abs_error <= tolerance


def _is_relative_hit(tolerance: float, rows: Pair) -> Real:
    """29 / 100 rounds to the float 0.29, whereas 0.29 × 100 falls short of 29."""
    return (rows.abs_error / positive(rows.abs_actual) <= tolerance) | (rows.abs_error == 0)


def error_quantile(q: float, *, name: str | None = None) -> Metric:
    """The quantile ``q`` of the absolute errors. Like ``median_ae``, it needs all rows at once.

    Examples
    --------
    >>> df = pd.DataFrame({"y": 0, "p": [1, -2, 4, 9]})
    >>> df.fit.score("y", "p", metric=error_quantile(0.75))
    6.5
    """
    q, text = fraction("error_quantile", "q", q, " (max_error is the largest)")
    metric = ordered(
        ErrorQuantile(q), f"error_quantile_{text}", f"Error quantile {text}", LOG, LOWER
    )
    return named(metric, name)


def _huber_loss(delta: float, rows: Pair) -> Real:
    capped = np.minimum(rows.abs_error, delta)
    return capped * (rows.abs_error - capped / 2)


def _tweedie_deviance(power: float, rows: Pair) -> Real:
    """Give the deviance as p^(2 − power) times a function of y/p, in which little cancels."""
    if power == 0:
        return square(rows.error)
    p = positive(rows.p)
    if power == 1.5:  # the usual power, which has a form with no logarithm
        root = np.sqrt(p)
        return square(2 * rows.error / (np.sqrt(rows.y) + root)) / root
    ratio, gap = rows.y / p, (rows.y - p) / p
    log_ratio = np.log(positive(ratio))
    if power < 1.5:  # two forms of one function, each away from its own pole
        unit = (ratio * _box_cox(1 - power, log_ratio) - (ratio - 1)) * (2 / (2 - power))
    else:
        unit = (_box_cox(2 - power, log_ratio) - (ratio - 1)) * (2 / (1 - power))

    # Near a perfect prediction even that cancels, so there its power series takes over.
    near = abs(gap) < _SERIES_RADIUS / max(abs(power), 1)
    unit = np.where(near, _tweedie_series(power, np.where(near, gap, 0.0)), unit)

    if power < 0:
        unit = np.where(rows.y <= 0, 2 / (2 - power) - ratio * (2 / (1 - power)), unit)
    elif power < 2:
        unit = np.where(rows.y == 0, 2 / (2 - power), unit)
    return unit if power == 2 else _power(p, 2 - power) * unit


def _tweedie_series(power: float, gap: Real) -> Real:
    coefficients = [1.0]
    for k in range(2, _SERIES_TERMS + 2):
        coefficients.append(coefficients[-1] * (2 - power - k) / (k + 1))
    series: Real = coefficients.pop()
    for coefficient in reversed(coefficients):
        series = series * gap + coefficient
    return square(gap) * series


def _box_cox(exponent: float, logarithm: Real) -> Real:
    return np.expm1(exponent * logarithm) / exponent if exponent else logarithm


def _power(base: Real, exponent: float) -> Real:
    return base if exponent == 1 else np.exp(exponent * np.log(base))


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
    return _scaled_error("mase", 1, scale, history, id, on, season, cutoff, name)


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
    >>> df.fit.score("y", "p", metric=rmsse("naive"))
    2.5

    Parameters
    ----------
    scale, history, id, on, season, cutoff
        As in ``mase``, but s is the naive forecast's RMSE.
    name : str, default "rmsse"
    """
    return _scaled_error("rmsse", 2, scale, history, id, on, season, cutoff, name)


def _has_infinite_scale(term: Term, moments: Moments, counting: Counting) -> Real:
    return np.isinf(moments.terms[term])


def _scaled(scale: Hashable, power: int, rows: Pair) -> Real:
    """An infinite scale gives an infinite loss, since a loss of 0 would hide it."""
    divisor = rows.columns[scale]
    loss = np.where(np.isinf(divisor), np.inf, rows.abs_error / positive(divisor))
    return loss if power == 1 else square(loss)


def _scaled_error(
    metric: str,
    power: int,
    scale: Hashable,
    history: pd.DataFrame | None,
    ids: Hashable | list[Hashable],
    on: Hashable,
    season: int,
    cutoff: Hashable,
    name: str | None,
) -> Metric:
    if (scale is None) == (history is None):
        raise TypeError(
            f"{metric} needs either scale, a number or a column's label, "
            "or history= with id= and on=. Give one of the two."
        )
    if not is_label(scale):
        is_frame = isinstance(scale, pd.DataFrame)
        remedy = "Add the values to the frame with assign, and pass the column's label."
        raise TypeError(
            f"{metric}: scale must be a column label or a number, not {type(scale).__name__}. "
            + ("Pass the past values as history=." if is_frame else remedy)
        )
    if history is None and (season != 1 or any(one is not None for one in (ids, on, cutoff))):
        raise ValueError(
            f"{metric}: id, on, season and cutoff only shape a scale from history=. "
            "Pass that in place of scale, or leave them out."
        )

    column = (
        ErrorScale(scale) if history is None else History(history, ids, on, season, cutoff, power)
    )
    term = Term(f"{metric} {name} {column}", partial(_scaled, column, power), columns=(column,))
    mean = mean_of(term, metric, metric.upper(), root=power == 2, outside="zero_scale")
    infinite = ("infinite_value", partial(_has_infinite_scale, term))
    return named(replace(mean, undefined=(*mean.undefined, infinite)), name)
