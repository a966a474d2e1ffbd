"""Moved."""

from pandas_fitstats.metrics.losses import History

__all__ = ["History"]
