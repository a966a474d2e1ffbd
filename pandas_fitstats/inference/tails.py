"""A model whose rare errors are large looks better than it is in most samples.

Where the seeming winner has a clearly longer tail than the loser, its error counts for more.
The constants were chosen by simulation, so that normal errors are left almost as they are.
"""

import numpy as np

from pandas_fitstats.inference.estimate import reach
from pandas_fitstats.inference.spread import Spread

_Z = 1.96  # tails are compared at one level, so that a p-value does not depend on the level
_CLEARLY_LONGER = 1.2
_MOST_STRETCH = 4


def unseen_tail(
    difference: Spread, model: Spread, reference: Spread, model_wins: np.ndarray, better: int
) -> np.ndarray:
    """Give the standard error to add to that of model − reference."""
    longer = _tail(model, better) / _tail(reference, better)
    longer = np.where(model_wins, longer, 1 / longer)
    stretch = np.clip((longer / _CLEARLY_LONGER) ** 3, 1, _MOST_STRETCH)

    # Large errors that the models share cancel in their difference.
    ratio, relative = model.error / reference.error, difference.error / reference.error
    correlation = np.clip((ratio + (1 - relative * relative) / ratio) / 2, 0, 1)
    unshared = np.nan_to_num(1 - correlation * correlation, nan=1)
    of_winner = np.where(model_wins, model.error, reference.error)
    return np.nan_to_num(of_winner * np.sqrt(unshared * (stretch * stretch - 1)))


def _tail(spread: Spread, better: int) -> np.ndarray:
    """Give about how many standard errors a model's own interval reaches toward the worse."""
    t = _Z + (2.37 + 2.8 / spread.freedom) / spread.freedom
    return reach(np.asarray(t), _Z, np.maximum(-better * spread.skew, 0))
