"""Two steps that terms and formulas share, on float64 and ``Wide`` alike."""

import numpy as np

from pandas_fitstats.stats.wide import Real


def positive(values: Real, otherwise: float = np.nan) -> Real:
    """Replace the values that are not above zero. Finding that there is none is far faster."""
    if isinstance(values, np.ndarray) and values.min(initial=1) > 0:
        return values
    return np.where(values > 0, values, otherwise)


def square(values: Real) -> Real:
    return values * values
