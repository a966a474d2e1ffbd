"""How much an estimate would vary between samples."""

from typing import NamedTuple

import numpy as np

MIN_UNITS = 5
MIN_EFFECTIVE_UNITS = 1.1  # below it, one unit has over 95% of the weight
FEWEST_THAT_AGREE = 6  # five coins fall alike more than one time in twenty


class Spread(NamedTuple):
    """One element per group. A textbook's formula gives only the first two."""

    error: np.ndarray  # the standard error; not finite where it is unknown
    freedom: np.ndarray | float = np.inf  # its degrees of freedom
    normal_freedom: np.ndarray | float = np.inf  # what they would be without heavy tails
    skew: np.ndarray | float = 0.0  # of the estimate: positive where a few units raise it
    units: np.ndarray | float = np.inf
    effective_units: np.ndarray | float = np.inf  # (Σw)²/Σw² over the units
    few: np.ndarray | bool = False  # the units are too few for an interval or a test
    serial_factor: np.ndarray | float = 1.0  # the error over that of independent units

    def upright(self) -> "Spread":
        """Leave out the skew, so that an interval reaches equally far both ways."""
        return self._replace(skew=0.0)

    def as_normal(self) -> "Spread":
        """Leave out the skew and the tails, which gives Student's interval."""
        return self._replace(freedom=self.normal_freedom, skew=0.0)
