"""Each metric's range, and the scale on which its sampling error is nearly normal."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class Scale(NamedTuple):
    low: float
    high: float
    forward: Callable[[np.ndarray], np.ndarray]
    back: Callable[[np.ndarray], np.ndarray]

    def at_edge(self, value: np.ndarray, within: float) -> np.ndarray:
        """Mark a perfect fit, near which ``forward`` is infinite or only magnifies rounding."""
        if self.high == 1:
            return (abs(value) if self.low == -1 else value) > 1 - within
        return (value < np.finfo(float).tiny) & (self.forward is np.log)


LINEAR = Scale(-np.inf, np.inf, np.asarray, np.asarray)
LOG = Scale(0, np.inf, np.log, np.exp)
SHARE = Scale(0, 1, np.asarray, np.asarray)
UP_TO_ONE = Scale(-np.inf, 1, np.asarray, np.asarray)
ROOT = Scale(0, np.inf, np.sqrt, lambda z: np.maximum(z, 0) ** 2)
SKILL = Scale(-np.inf, 1, lambda value: -np.log1p(-value), lambda z: -np.expm1(-z))
CORRELATION = Scale(-1, 1, np.arctanh, np.tanh)
SQUARED_CORRELATION = Scale(
    0, 1, lambda value: np.arctanh(np.sqrt(value)), lambda z: np.tanh(np.maximum(z, 0)) ** 2
)
