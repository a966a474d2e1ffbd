"""Times that a column holds in another form than pandas' own: as objects, text or numbers."""

import re

import numpy as np
import pandas as pd

_ISO_TIME = r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?)?"


def time_dtype(values: pd.Series) -> str | None:
    """Name pandas' own dtype for Python's and Arrow's times, in which they compare to text."""
    dtype = values.dtype
    if isinstance(dtype, pd.ArrowDtype) and dtype.kind in "mM":
        unit = getattr(dtype.pyarrow_dtype, "unit", "s")
        zone = getattr(dtype.pyarrow_dtype, "tz", None)
        kind = "datetime64" if dtype.kind == "M" else "timedelta64"
        return f"{kind}[{unit}, {zone}]" if zone else f"{kind}[{unit}]"
    if dtype.type is not np.object_:
        return None
    held = pd.api.types.infer_dtype(values)
    if held == "date":
        return "datetime64[s]"
    if held == "datetime" and not any(getattr(time, "tzinfo", None) for time in values.to_numpy()):
        return "datetime64[us]"
    return None


def may_hold_text(values: pd.Series) -> bool:
    return values.dtype.type in (str, np.object_)


def first_text(values: pd.Series) -> str:
    return next((value for value in values.array if isinstance(value, str)), "")


def holds_iso_times(values: pd.Series) -> bool:
    """Say if all values are texts of dates, or of times with no zone."""
    if not (may_hold_text(values) and re.fullmatch(_ISO_TIME, first_text(values))):
        return False
    texts = values.dropna()
    if not texts.str.fullmatch(_ISO_TIME).to_numpy(bool, na_value=False).all():
        return False
    return not pd.to_datetime(texts, format="ISO8601", errors="coerce").hasnans


def are_dates_as_numbers(numbers: np.ndarray) -> bool:
    """Tell months, weeks or days such as 202312 and 202401, between which a count would jump."""
    low, high = numbers.min(), numbers.max()
    are_months_or_weeks = low >= 1700_01 and high <= 2200_53
    are_days = low >= 1700_01_01 and high <= 2200_12_31
    last_field = numbers % 100
    fields_fit = last_field.min() >= 1 and last_field.max() <= 53
    jumps = low // 100 < high // 100
    return bool((are_months_or_weeks or are_days) and fields_fit and jumps)
