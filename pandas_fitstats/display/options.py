"""Moved to ``labels`` and ``tables.arrangement``."""

from pandas_fitstats.display.labels import check_title
from pandas_fitstats.display.tables.arrangement import TableOptions

__all__ = ["TableOptions", "check_title"]
