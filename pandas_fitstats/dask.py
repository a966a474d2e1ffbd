"""Importing this adds ``ddf.fit`` to Dask DataFrames."""

from pandas_fitstats.api.dask import DaskFit

__all__ = ["DaskFit"]
