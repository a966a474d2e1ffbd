"""The key along which a metric is drawn as lines: a time, or a number such as a horizon."""

import re
from datetime import tzinfo
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import MaxNLocator

from pandas_fitstats.display.groups import GroupKeys
from pandas_fitstats.display.plots.figures import LARGEST, LITERAL, wrapped

_IDENTIFIER = re.compile(r"(^|[\W_])(?i:id)$|[a-z]I[dD]$")  # id, store_id, storeId
_YEARS = range(1000, 5000)  # Matplotlib's ticks must lie between the years 1 and 9999
_DURATIONS = {
    "days": np.timedelta64(1, "D"),
    "hours": np.timedelta64(1, "h"),
    "minutes": np.timedelta64(1, "m"),
    "seconds": np.timedelta64(1, "s"),
}


class OrderedKey(NamedTuple):
    position: int  # among the keys
    name: str
    places: np.ndarray  # each group's place on the axis: a float or a time in UTC, NaN or NaT
    zone: tzinfo | None = None

    @property
    def is_time(self) -> bool:
        return self.places.dtype.kind == "M"

    def label(self, axes: Axes) -> None:
        if self.is_time:
            locator = AutoDateLocator(self.zone, minticks=3)
            axes.xaxis.set_major_locator(locator)
            axes.xaxis.set_major_formatter(ConciseDateFormatter(locator, self.zone))
        else:
            whole = bool((np.nan_to_num(self.places) % 1 == 0).all())
            axes.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=whole))
            axes.ticklabel_format(axis="x", useOffset=False)
        axes.set_xlabel(wrapped(self.name, 80), **LITERAL)


def ordered_key(keys: GroupKeys) -> OrderedKey | None:
    """Choose the last key of times, or else the last of numbers."""
    candidates = [key_at(keys, position) for position in range(len(keys.names))]
    usable = [key for key in candidates if key and _makes_an_axis(key)]
    return max(usable, key=lambda key: (key.is_time, key.position), default=None)


def _makes_an_axis(key: OrderedKey) -> bool:
    varies = np.nanmin(key.places) < np.nanmax(key.places)
    return varies and (key.is_time or not _IDENTIFIER.search(key.name))


def key_at(keys: GroupKeys, position: int) -> OrderedKey | None:
    """Place a key's values on an axis, if it has any and they fit on one."""
    name, values = keys.names[position], keys.values[position]
    if values.isna().all():
        return None
    if isinstance(values.dtype, pd.PeriodDtype):
        values = values.dt.to_timestamp()
    kind = pd.api.types.infer_dtype(values.dropna())
    if kind == "date":
        values = pd.Series(np.where(values.isna(), np.array(None), values).astype("M8[s]"))
    if values.dtype.kind == "M":
        times = pd.DatetimeIndex(values)
        instants = times.tz_convert(None) if times.tz else times
        fits = instants.dropna().year.isin(_YEARS).all()
        return OrderedKey(position, name, instants.to_numpy(), times.tz) if fits else None
    if values.dtype.kind == "m":
        spans = pd.TimedeltaIndex(values).to_numpy()
        lengths = {unit: spans / step for unit, step in _DURATIONS.items()}
        fitting = [unit for unit, length in lengths.items() if np.nanmax(abs(length)) >= 2]
        unit = fitting[0] if fitting else "seconds"
        return OrderedKey(position, f"{name} ({unit})", lengths[unit])
    if kind in ("integer", "floating", "mixed-integer-float"):
        numbers = values.to_numpy(float, na_value=np.nan)
        # Floats must keep the values apart, which rules out long identifiers.
        largest = 2**53 if kind == "integer" else LARGEST
        if not (abs(numbers) > largest).any():
            return OrderedKey(position, name, numbers)
    return None
