"""Moving the elements of arrays about, whether they are float64 or ``Wide``."""

from collections.abc import Callable

import numpy as np

from pandas_fitstats.stats.wide import Real, Wide, widen


def rearranged(move: Callable[..., np.ndarray], *arrays: Real) -> Real:
    """Apply a function that only picks, stacks or reshapes."""
    if not any(isinstance(array, Wide) for array in arrays):
        return move(*arrays)
    wide = [widen(array) for array in arrays]
    return Wide(move(*(x.mantissa for x in wide)), move(*(x.exponent for x in wide)))
