"""Former names, until the regressions use the new ones."""

from pandas_fitstats.inference.jackknife import Influences, jackknife

Moves = Influences

__all__ = ["Moves", "jackknife"]
