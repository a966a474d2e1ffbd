"""Exact grouped and weighted measures of fit. Importing this adds ``df.fit`` to pandas."""

from pandas_fitstats import metrics
from pandas_fitstats.api.accessor import FitAccessor
from pandas_fitstats.api.arrays import score, scorer
from pandas_fitstats.api.chunks import Chunks, from_chunks
from pandas_fitstats.api.display import table_of_result as table
from pandas_fitstats.api.long import LongFit
from pandas_fitstats.metrics.reasons import REASONS

__version__ = "0.4.0"
__all__ = [
    "REASONS",
    "Chunks",
    "FitAccessor",
    "LongFit",
    "from_chunks",
    "metrics",
    "score",
    "scorer",
    "table",
]
