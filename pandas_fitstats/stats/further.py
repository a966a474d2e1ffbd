"""The names under which a term reads further columns of a prediction.

Any other name is the label of a column, in which ``{model}`` stands for the prediction's.
"""

from collections.abc import Hashable
from dataclasses import dataclass

SAME_LEVEL = 1e-9  # levels this close are one, as 0.35 and 0.35000000000000003 are


@dataclass(frozen=True)
class Quantile:
    """The prediction's column for a level."""

    level: float

    @classmethod
    def at(cls, level: float) -> "Quantile":
        """Give (1 − 0.8) / 2 the name of 0.1, so that their column is read once."""
        return cls(float(f"{level:.12g}"))


@dataclass(frozen=True)
class ErrorScale:
    """What all predictions' errors are divided by: the column of this label, or else a number."""

    given: Hashable
