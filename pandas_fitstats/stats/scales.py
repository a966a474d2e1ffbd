"""Each metric's range, and the scale on which its sampling error is nearly normal."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

ACCURACY = 1e-12  # of a value, as a share of its size

_Function: TypeAlias = Callable[[np.ndarray], np.ndarray]


class Scale(NamedTuple):
    low: float
    high: float
    forward: _Function = np.asarray
    back: _Function = np.asarray
    # The slope of ``forward``. A scale has it where errors on it have no unit, so that those of
    # one group say something of another's.
    slope: _Function | None = None

    def at_edge(self, value: np.ndarray, within: float) -> np.ndarray:
        """Mark a perfect fit, near which ``forward`` is infinite or only magnifies rounding."""
        at_zero = value < np.finfo(float).tiny
        if self.high != 1:
            return at_zero & (self.forward is np.log)
        if self.forward is _logit:
            return at_zero | (value > 1 - within)
        return (abs(value) if self.low == -1 else value) > 1 - within

    def moved(self, value: np.ndarray, plain_move: np.ndarray) -> np.ndarray:
        """Give how far on this scale a value moves."""
        return self.forward(value + plain_move) - self.forward(value)

    def accuracy(self, value: np.ndarray) -> np.ndarray:
        """Give how far rounding may have moved a value."""
        size = np.maximum(abs(value), 1) if self.high == 1 else abs(value)
        return ACCURACY * size


# These have names so that a made metric can be pickled, as for a pool of processes.
def _logit(share: np.ndarray) -> np.ndarray:
    return np.log(share) - np.log1p(-share)


def _logistic(z: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-z))


def _slope_of_logit(share: np.ndarray) -> np.ndarray:
    return 1 / (share * (1 - share))


LINEAR = Scale(-np.inf, np.inf)
SHARE = Scale(0, 1)
UP_TO_ONE = Scale(-np.inf, 1)
LOG = Scale(0, np.inf, np.log, np.exp, np.reciprocal)
LOGIT = Scale(0, 1, _logit, _logistic, _slope_of_logit)
ROOT = Scale(0, np.inf, np.sqrt, lambda z: np.maximum(z, 0) ** 2)
SKILL = Scale(
    -np.inf,
    1,
    forward=lambda value: -np.log1p(-value),
    back=lambda z: -np.expm1(-z),
    slope=lambda value: 1 / (1 - value),
)
CORRELATION = Scale(-1, 1, np.arctanh, np.tanh, lambda r: 1 / (1 - r * r))
SQUARED_CORRELATION = Scale(
    0,
    1,
    forward=lambda value: np.arctanh(np.sqrt(value)),
    back=lambda z: np.tanh(np.maximum(z, 0)) ** 2,
    slope=lambda value: 1 / (2 * np.sqrt(value) * (1 - value)),
)
