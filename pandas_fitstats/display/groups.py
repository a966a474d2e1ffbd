"""Moved to ``labels``."""

from pandas_fitstats.display.labels import GroupKeys

__all__ = ["GroupKeys"]
