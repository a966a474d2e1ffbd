"""Exact grouped and weighted R², Pearson r and RMSE. Importing this adds ``df.fit`` to pandas."""

from pandas_fitstats.api import groupby, registration  # noqa: F401 (they register .fit)
from pandas_fitstats.api.accessor import FitAccessor
from pandas_fitstats.api.chunks import Chunks, from_chunks
from pandas_fitstats.stats.reasons import REASONS

__version__ = "0.1.1"
__all__ = ["REASONS", "Chunks", "FitAccessor", "from_chunks"]
