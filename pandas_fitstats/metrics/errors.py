"""The makers of metrics that judge the size of each error by a parameter."""

from dataclasses import replace
from functools import partial

from pandas_fitstats.stats import losses
from pandas_fitstats.stats.metric import HIGHER, LOWER, Metric, Share, mean_of, ordered
from pandas_fitstats.stats.order import ErrorQuantile
from pandas_fitstats.stats.parameters import fraction, named, parameter
from pandas_fitstats.stats.scales import LOG, SHARE
from pandas_fitstats.stats.terms import Term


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
    delta, text = parameter("huber", "delta", delta, lambda x: x > 0, "above 0")
    term = Term(f"huber {delta}", partial(losses.huber, delta))
    return named(mean_of(term, f"huber_{text}", f"Huber {text}"), name)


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
    power, text = parameter("tweedie", "power", power, lambda x: not 0 < x < 1, allowed)
    term = Term(f"tweedie {power}", partial(losses.tweedie, power))
    metric = mean_of(term, f"tweedie_{text}", f"Tweedie {text}", outside="out_of_domain")
    return named(metric, name)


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
    tolerance, text = parameter("hit_rate", "tolerance", tolerance, lambda x: x >= 0, "from 0 on")
    term = Term(f"hit_rate {tolerance}", partial(losses.hit, tolerance))
    metric = mean_of(
        term, f"hit_rate_{text}", f"Within {text}", scale=SHARE, better=HIGHER, percent=True
    )
    return named(replace(metric, spread=Share()), name)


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
    q, text = fraction("error_quantile", "q", q, " (max_error is the largest)")
    metric = ordered(
        ErrorQuantile(q), f"error_quantile_{text}", f"Error quantile {text}", LOG, LOWER
    )
    return named(metric, name)
