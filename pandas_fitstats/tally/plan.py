"""The two steps of a method, which every front end runs in its own way."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import pandas as pd

from pandas_fitstats.request.call import Request
from pandas_fitstats.tally.reading import FrameReader
from pandas_fitstats.tally.tally import Tally

# Makes the result from the tally of all rows. There is no reader where they came in chunks.
Report: TypeAlias = Callable[[Tally, Request, FrameReader | None], pd.DataFrame]


class Plan(NamedTuple):
    report: Report
    reader: Callable[..., FrameReader] = FrameReader
    schema: Report | None = None  # gives Dask the result's columns, if report refuses no rows
