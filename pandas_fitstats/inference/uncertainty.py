"""Each metric's interval and test, by the method that is sound for it."""

import numpy as np

from pandas_fitstats.inference.jackknife import Spread


def with_one_unit_more(spread: Spread) -> Spread:
    """For a difference of shares: one unit more might have disagreed, even if none of these did."""
    return spread._replace(error=np.hypot(spread.error, 1 / spread.effective_units))
