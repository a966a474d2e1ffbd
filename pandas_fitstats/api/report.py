"""``report`` has moved."""

from pandas_fitstats.api.diagnosis import report

__all__ = ["report"]
