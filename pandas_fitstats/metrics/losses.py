"""The metrics that judge the size of each error by a parameter, with what a row contributes."""

from functools import partial

import numpy as np

from pandas_fitstats.metrics.metric import (
    LOG,
    LOWER,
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
from pandas_fitstats.moments.terms import Term
from pandas_fitstats.moments.wide import Real, positive, square
from pandas_fitstats.support.checks import flag

_SERIES_TERMS, _SERIES_RADIUS = 6, 1 / 128


def huber(delta: float, *, name: str | None = None) -> Metric:
    """The Huber loss: half the squared error where that is small, and linear where it is large.

    Examples
    --------
    >>> df = pd.DataFrame({"y": [10, 10], "p": [9, 15]})
    >>> df.fit.summary("y", "p", metrics=huber(2))["value"].item()
    4.25

    Parameters
    ----------
    delta : float
        The size of error from which the loss is linear.
    name : str, default such as "huber_1.5"
    """
    delta, text = parameter("huber", "delta", delta, lambda x: x > 0, "above 0")
    term = Term(f"huber {delta}", partial(_huber_loss, delta))
    return named(mean_of(term, f"huber_{text}", f"Huber {text}"), name)


def tweedie(power: float, *, name: str | None = None) -> Metric:
    """The mean Tweedie deviance.

    Examples
    --------
    >>> df = pd.DataFrame({"y": [0, 4], "p": [1, 4]})
    >>> df.fit.summary("y", "p", metrics=tweedie(1))["value"].item()
    1.0

    Parameters
    ----------
    power : float
        0 for normal errors, 1 for Poisson counts and 2 for gamma amounts. None lies between 0
        and 1.
    name : str, default such as "tweedie_1.5"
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
    """A quantile of the absolute errors. Like ``median_ae``, it needs the rows in memory.

    Examples
    --------
    >>> df = pd.DataFrame({"y": 0, "p": [1, -2, 4, 9]})
    >>> df.fit.summary("y", "p", metrics=error_quantile(0.75))["value"].item()
    6.5

    Parameters
    ----------
    q : float
        Between 0 and 1.
    name : str, default such as "error_quantile_0.9"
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
