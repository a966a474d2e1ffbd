"""A small group often holds none of the rare units that make scores vary. Its neighbours do."""

import numpy as np

from pandas_fitstats.inference.spread import Spread

_FEWEST_GROUPS = 10
_BORROWED_FREEDOM = 30
_MOST_LENT = 30  # times the median
_DISCOUNT = 0.5  # of the median; rare units raise the mean far above it, and normal ones do not


def borrowed(spread: Spread, defined: np.ndarray) -> Spread | None:
    """Draw each group's variance toward what the groups have on average at its size.

    The errors must be on a scale that has no unit. Where this would not raise one, it is NaN.
    """
    lends = defined & ~np.asarray(spread.few) & np.isfinite(spread.error)
    if np.count_nonzero(lends) < _FEWEST_GROUPS:
        return None
    variance, units = spread.error**2, np.asarray(spread.effective_units)
    per_unit = variance[lends] * units[lends]
    median = np.median(per_unit)
    # One broken group must not widen every interval, so none adds over a median to the mean.
    per_unit = np.minimum(per_unit, min(_MOST_LENT, len(per_unit)) * median)
    # Small groups count most: the rarest units, which a large group has met, seldom reach them.
    mean = np.average(per_unit, weights=1 / units[lends])
    usual = (mean - _DISCOUNT * median) / units

    freedom = spread.freedom + _BORROWED_FREEDOM
    blended = (spread.freedom * variance + _BORROWED_FREEDOM * usual) / freedom
    error = np.where(lends & (usual > variance), np.sqrt(blended), np.nan)
    return spread._replace(error=error, freedom=freedom)
