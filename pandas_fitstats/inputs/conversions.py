"""Dates that are written as numbers, and the code that reads them."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

WEEKS, _MONDAY = "%G%V%u", "1"  # a week is read with a day
_CALENDAR_NUMBERS = {4: ["%Y"], 6: ["%Y%m", WEEKS], 8: ["%Y%m%d"]}


def _written(name: Hashable) -> str:
    return "values" if name is None else f"df[{name!r}]"


def calendar_format(values: pd.Series) -> str | None:
    """Give the format of numbers that all read as years, or as 202401, 202452 or 20240131."""
    numbers = values.to_numpy(float)
    if not ((numbers == np.floor(numbers)) & (numbers > 0) & (numbers < 1e8)).all():
        return None
    digits = len(str(int(numbers[0])))
    years = numbers // 10 ** max(digits - 4, 0)
    if years.min() < 1700 or years.max() > 2200:
        return None
    for form in _CALENDAR_NUMBERS.get(digits, []):
        texts = [f"{number:.0f}{_MONDAY * (form == WEEKS)}" for number in numbers]
        if not pd.to_datetime(texts, format=form, errors="coerce").hasnans:
            return form
    return None


def from_calendar_numbers(name: Hashable, form: str) -> str:
    texts = f"{_written(name)}.astype('Int64').astype('string')"
    texts += f" + {_MONDAY!r}" * (form == WEEKS)
    return f"Convert it with pd.to_datetime({texts}, format={form!r})."
