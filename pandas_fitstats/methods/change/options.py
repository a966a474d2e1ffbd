"""The two sets of rows that ``change`` compares."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pandas_fitstats.request.checks import column_label


class Periods(NamedTuple):
    on: Hashable
    before: object
    after: object


def parse_periods(on: Hashable, before: object, after: object) -> Periods:
    if on is None:
        raise TypeError("on must be the label of a column, not NoneType.")
    return Periods(column_label("on", on), _side(before, "before"), _side(after, "after"))


def _side(wanted: Any, argument: str) -> object:
    if isinstance(wanted, slice) and wanted.step is not None:
        raise ValueError(f"{argument} is a slice with a step. List the values instead.")
    if not pd.api.types.is_list_like(wanted):
        return wanted
    items = list(wanted)
    if len(items) > 2 and all(isinstance(item, bool | np.bool_) for item in items):
        raise TypeError(
            f"{argument} must hold values of the column on, not a mask of the rows. "
            f"Add the mask as a column, and pass its label as on with {argument}=True."
        )
    return items
