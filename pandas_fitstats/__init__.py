"""Exact grouped and weighted measures of fit. Importing this adds ``df.fit`` to pandas."""

from importlib import import_module
from typing import TYPE_CHECKING

from pandas_fitstats.api import groupby, registration  # noqa: F401 (they register .fit)
from pandas_fitstats.api.accessor import FitAccessor
from pandas_fitstats.api.chunks import Chunks, from_chunks
from pandas_fitstats.api.long import LongFit
from pandas_fitstats.api.result_table import table
from pandas_fitstats.stats.reasons import REASONS

__version__ = "0.3.0"
__all__ = ["REASONS", "Chunks", "FitAccessor", "LongFit", "from_chunks", "metrics", "table"]

if TYPE_CHECKING:
    from pandas_fitstats import metrics
else:

    def __getattr__(name):
        """Load the makers of metrics on first use, since most calls need none."""
        if name == "metrics":
            return import_module("pandas_fitstats.metrics")
        raise AttributeError(f"module 'pandas_fitstats' has no attribute {name!r}")

    def __dir__():
        return [*__all__, "__version__"]
