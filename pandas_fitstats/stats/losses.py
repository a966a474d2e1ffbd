"""What a row contributes to the metrics that have a parameter, which comes first."""

from collections.abc import Callable, Hashable

import numpy as np
from numpy.typing import ArrayLike

from pandas_fitstats.stats.metrics import positive, square
from pandas_fitstats.stats.rows import Pair
from pandas_fitstats.stats.wide import Real, narrow, quiet

_SERIES_TERMS, _SERIES_REACH = 6, 1 / 128
_CHECKED_ROWS = 3


def scaled(scale: Hashable, rows: Pair) -> Real:
    """An infinite scale gives an infinite loss, since a loss of 0 would hide it."""
    scales = rows.columns[scale]
    return np.where(np.isinf(scales), np.inf, rows.abs_error / positive(scales))


def scaled_square(scale: Hashable, rows: Pair) -> Real:
    return square(scaled(scale, rows))


def pinball(q: float, rows: Pair) -> Real:
    return np.maximum(-q * rows.error, (1 - q) * rows.error)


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
    if exponent == 1:
        return base
    return np.sqrt(base) if exponent == 0.5 else np.exp(exponent * np.log(base))


@quiet
def of_user(function: Callable[[np.ndarray, np.ndarray], ArrayLike], name: str, rows: Pair) -> Real:
    """Call a user's function on copies of the usable rows, and check what it gives."""
    y, p = narrow(rows.y), narrow(rows.p)
    usable, result = rows.usable() & np.isfinite(p), np.zeros(len(y))
    if not (count := np.count_nonzero(usable)):
        return result
    result[usable] = losses = _losses(function, name, y[usable], p[usable])
    if count > _CHECKED_ROWS:
        few = np.flatnonzero(usable)[-_CHECKED_ROWS:]  # a running sum agrees on the first ones
        alone = _losses(function, name, y[few], p[few])
        if not np.allclose(alone, losses[-_CHECKED_ROWS:], rtol=1e-5, atol=1e-12, equal_nan=True):
            raise ValueError(
                f"The function of the metric {name!r} gives a row another loss among other rows. "
                "It sees the rows in blocks, so work out any mean or scale beforehand."
            )
    return np.where(np.isfinite(result), result, np.nan)


def _losses(
    function: Callable[[np.ndarray, np.ndarray], ArrayLike], name: str, y: np.ndarray, p: np.ndarray
) -> np.ndarray:
    try:
        losses: np.ndarray = np.ma.asanyarray(function(y, p))
    except (TypeError, ValueError, AttributeError) as error:
        if type(error) not in (TypeError, ValueError, AttributeError):  # the user's own kind
            raise
        raise type(error)(
            f"The function of the metric {name!r} failed on y and p, which are NumPy arrays of "
            f"many rows (use np.where for if, and np.maximum for max): {error}"
        ) from error
    if losses.shape != y.shape:
        raise ValueError(
            f"The function of the metric {name!r} must give one loss per row, in the shape "
            f"{y.shape}, but it gave the shape {losses.shape}. Leave the mean to mean_loss."
        )
    if losses.dtype.kind not in "biuf":
        raise TypeError(
            f"The function of the metric {name!r} must give real numbers, not {losses.dtype}."
        )
    return np.ma.filled(losses.astype(float, copy=False), np.nan)
