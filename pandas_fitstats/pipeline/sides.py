"""The former place of these names."""

from pandas_fitstats.pipeline.evidence import FIRST, NEITHER, SECOND

__all__ = ["FIRST", "NEITHER", "SECOND"]
