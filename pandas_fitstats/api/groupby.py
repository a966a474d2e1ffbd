"""Moved."""

from pandas_fitstats.api.accessor import refuse_own_grouping

__all__ = ["refuse_own_grouping"]
