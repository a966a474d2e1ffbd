"""Exact grouped and weighted R², Pearson r and RMSE. Importing this adds ``df.fit`` to pandas."""

from pandas_fitstats import groupby  # noqa: F401 (registers df.groupby(...).fit)
from pandas_fitstats.accessor import FitAccessor
from pandas_fitstats.chunks import Chunks, from_chunks
from pandas_fitstats.numeric.reasons import REASONS

__version__ = "0.1.1"
__all__ = ["REASONS", "Chunks", "FitAccessor", "from_chunks"]
