"""What a row contributes to the metrics that have a parameter, which comes first."""

import numpy as np

from pandas_fitstats.stats.arithmetic import positive, square
from pandas_fitstats.stats.rows import Pair
from pandas_fitstats.stats.wide import Real

_SERIES_TERMS, _SERIES_REACH = 6, 1 / 128


def huber(delta: float, rows: Pair) -> Real:
    capped = np.minimum(rows.abs_error, delta)
    return capped * (rows.abs_error - capped / 2)


def hit(tolerance: float, rows: Pair) -> Real:
    return (rows.abs_error <= tolerance).astype(float)


def tweedie(power: float, rows: Pair) -> Real:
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
    near = abs(gap) < _SERIES_REACH / max(abs(power), 1)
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
