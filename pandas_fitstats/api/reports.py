"""Moved to tables.py and plots.py."""

from pandas_fitstats.api.plots import plot
from pandas_fitstats.api.tables import table

__all__ = ["plot", "table"]
