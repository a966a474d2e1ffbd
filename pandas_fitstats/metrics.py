"""Metrics that have a parameter. They go into ``metrics=`` and ``metric=`` beside names.

Examples
--------
>>> from pandas_fitstats import metrics
>>> df = pd.DataFrame({"y": [10, 10], "p": [8, 13]})
>>> df.fit.summary("y", "p", metrics=["mae", metrics.pinball(0.9)])[["metric", "value"]]
        metric  value
0          mae   2.50
1  pinball_0.9   1.05
"""

import math
from collections.abc import Callable, Hashable
from dataclasses import replace
from decimal import Decimal
from functools import partial
from numbers import Real as Number
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from pandas_fitstats.request.checks import choice
from pandas_fitstats.stats import losses
from pandas_fitstats.stats.metric import HIGHER, LOWER, Metric, mean_of, ordered
from pandas_fitstats.stats.order import ErrorQuantile
from pandas_fitstats.stats.scales import LINEAR, LOG, SHARE
from pandas_fitstats.stats.terms import Term
from pandas_fitstats.support.labels import is_label

__all__ = [
    "Metric",
    "error_quantile",
    "hit_rate",
    "huber",
    "mase",
    "mean_loss",
    "pinball",
    "rmsse",
    "tweedie",
]


def mase(scale: Hashable, *, name: str | None = None) -> Metric:
    """Make the mean absolute scaled error: the mean of abs(e) / s.

    Parameters
    ----------
    scale : label
        The column of s, usually each series' MAE of the naive forecast in training.
        A row that misses it is dropped.
    name : str, default "mase"

    Examples
    --------
    >>> df = pd.DataFrame({"y": [10, 10], "p": [8, 13], "naive": 2})
    >>> df.fit.summary("y", "p", metrics=mase("naive"))["value"].item()
    1.25
    """
    term = Term(f"mase {scale!r}", partial(losses.scaled, scale), columns=_column("mase", scale))
    return _named(mean_of(term, "mase", "MASE", outside="zero_scale"), name)


def rmsse(scale: Hashable, *, name: str | None = None) -> Metric:
    """Make the root mean squared scaled error: the root of the mean of (e / s)².

    Parameters
    ----------
    scale : label
        The column of s, usually each series' RMSE of the naive forecast in training.
        A row that misses it is dropped.
    name : str, default "rmsse"

    Examples
    --------
    >>> df = pd.DataFrame({"y": [10, 10], "p": [9, 17], "naive": 2})
    >>> df.fit.summary("y", "p", metrics=rmsse("naive"))["value"].item()
    2.5
    """
    loss = partial(losses.scaled_square, scale)
    term = Term(f"rmsse {scale!r}", loss, columns=_column("rmsse", scale))
    return _named(mean_of(term, "rmsse", "RMSSE", root=True, outside="zero_scale"), name)


def pinball(q: float, *, name: str | None = None) -> Metric:
    """Make the pinball loss, which judges a prediction of the q-quantile.

    Parameters
    ----------
    q : float
        Between 0 and 1. A unit too low costs q, and a unit too high 1 − q.
    name : str, default such as "pinball_0.9"

    Examples
    --------
    >>> df = pd.DataFrame({"y": [10, 10], "p": [6, 14]})
    >>> df.fit.summary("y", "p", metrics=pinball(0.75))["value"].item()
    2.0
    """
    q, text = _parameter("pinball", "q", q, lambda x: 0 < x < 1, "between 0 and 1, such as 0.9")
    term = Term(f"pinball {q}", partial(losses.pinball, q))
    return _named(mean_of(term, f"pinball_{text}", f"Pinball {text}"), name)


def huber(delta: float, *, name: str | None = None) -> Metric:
    """Make the Huber loss: e²/2 for small errors, and linear for large ones.

    Parameters
    ----------
    delta : float
        The size of error from which the loss is linear.
    name : str, default such as "huber_1.5"

    Examples
    --------
    >>> df = pd.DataFrame({"y": [10, 10], "p": [9, 15]})
    >>> df.fit.summary("y", "p", metrics=huber(2))["value"].item()
    4.25
    """
    delta, text = _parameter("huber", "delta", delta, lambda x: x > 0, "above 0")
    term = Term(f"huber {delta}", partial(losses.huber, delta))
    return _named(mean_of(term, f"huber_{text}", f"Huber {text}"), name)


def tweedie(power: float, *, name: str | None = None) -> Metric:
    """Make the mean Tweedie deviance.

    Parameters
    ----------
    power : float
        0 for normal errors, 1 for Poisson counts and 2 for gamma amounts. None lies between 0
        and 1.
    name : str, default such as "tweedie_1.5"

    Examples
    --------
    >>> df = pd.DataFrame({"y": [0, 4], "p": [1, 4]})
    >>> df.fit.summary("y", "p", metrics=tweedie(1))["value"].item()
    1.0
    """
    allowed = "up to 0 or from 1 on, such as 1.5"
    power, text = _parameter("tweedie", "power", power, lambda x: not 0 < x < 1, allowed)
    term = Term(f"tweedie {power}", partial(losses.tweedie, power))
    return _named(
        mean_of(term, f"tweedie_{text}", f"Tweedie {text}", outside="out_of_domain"), name
    )


def hit_rate(tolerance: float, *, name: str | None = None) -> Metric:
    """Make the share of the weight whose abs(e) is at most a tolerance.

    Parameters
    ----------
    tolerance : float
        In the units of the actual values.
    name : str, default such as "hit_rate_15"

    Examples
    --------
    >>> df = pd.DataFrame({"y": [10, 10], "p": [8, 13]})
    >>> df.fit.summary("y", "p", metrics=hit_rate(2))["value"].item()
    0.5
    """
    tolerance, text = _parameter("hit_rate", "tolerance", tolerance, lambda x: x >= 0, "from 0 on")
    term = Term(f"hit_rate {tolerance}", partial(losses.hit, tolerance))
    metric = mean_of(
        term, f"hit_rate_{text}", f"Within {text}", scale=SHARE, better=HIGHER, percent=True
    )
    return _named(replace(metric, interval="share"), name)


def error_quantile(q: float, *, name: str | None = None) -> Metric:
    """Make a weighted quantile of abs(e). Like ``median_ae``, it needs the rows in memory.

    Parameters
    ----------
    q : float
        Between 0 and 1.
    name : str, default such as "error_quantile_0.9"

    Examples
    --------
    >>> df = pd.DataFrame({"y": 0, "p": [1, -2, 4, 9]})
    >>> df.fit.summary("y", "p", metrics=error_quantile(0.75))["value"].item()
    6.5
    """
    allowed = "between 0 and 1, such as 0.9 (max_error is the largest)"
    q, text = _parameter("error_quantile", "q", q, lambda x: 0 < x < 1, allowed)
    name, title = _names(name, f"error_quantile_{text}", f"Error quantile {text}")
    return ordered(ErrorQuantile(q), name, title, LOG, LOWER)


def mean_loss(
    function: Callable[[np.ndarray, np.ndarray], ArrayLike],
    *,
    name: str | None = None,
    better: Literal["lower", "higher"] | None = "lower",
) -> Metric:
    """Make the weighted mean of your own loss. It works wherever ``mae`` does.

    Parameters
    ----------
    function : callable
        Takes arrays of actual and predicted values, and gives each row's loss. It is called on
        blocks of usable rows, from several threads, so a row's loss must depend on that row
        alone. A NaN or an infinity gives its group the reason ``out_of_domain``.
    name : str, default the function's
    better : {"lower", "higher", None}, default "lower"

    Examples
    --------
    >>> def shortfall(y, p):
    ...     return (y - p).clip(min=0)
    >>> df = pd.DataFrame({"y": [10, 10], "p": [8, 13]})
    >>> df.fit.summary("y", "p", metrics=mean_loss(shortfall))[["metric", "value"]]
          metric  value
    0  shortfall    1.0
    """
    if not callable(function):
        raise TypeError(f"mean_loss needs a function of y and p, not {function!r:.80}.")
    directions = {"lower": LOWER, "higher": HIGHER, None: 0}
    direction = directions[choice("better", better, list(directions))]
    own = getattr(getattr(function, "func", function), "__name__", type(function).__name__)
    name, title = _names(name, own, own)
    term = Term(f"loss {name}", partial(losses.of_user, function, name), signed=True)
    metric = mean_of(term, name, title, outside="out_of_domain", scale=LINEAR, better=direction)
    return replace(metric, may_jump=True)


def _parameter(
    metric: str, argument: str, value: object, allowed: Callable[[float], bool], meaning: str
) -> tuple[float, str]:
    """Check a number, and give it beside its text, in which 1 − 0.975 reads as 0.025."""
    is_number = isinstance(value, Number | Decimal) and not isinstance(value, bool)
    number = float(value) if is_number else math.nan  # type: ignore[arg-type]
    if not (math.isfinite(number) and allowed(number)):
        raise ValueError(f"{metric}: {argument} must be a number {meaning}, not {value!r:.80}.")
    return number, f"{number:.12g}"


def _column(metric: str, scale: Hashable) -> tuple[Hashable]:
    if scale is None or not is_label(scale):
        raise TypeError(
            f"{metric}: scale must be a column label, not {type(scale).__name__}. "
            "Add the values to the frame with assign, and pass the column's label."
        )
    return (scale,)


def _names(given: object, name: str, title: str) -> tuple[str, str]:
    if given is None:
        return name, title
    if not isinstance(given, str) or not given:
        raise ValueError(f"name must be a text that is not empty, not {given!r:.80}.")
    return given, given


def _named(metric: Metric, given: object) -> Metric:
    name, title = _names(given, metric.name, metric.title)
    return replace(metric, name=name, title=title)
