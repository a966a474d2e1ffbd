"""Advice for a column that holds the wrong kind of value, as code that works on that column."""

import re
import warnings
from collections.abc import Hashable
from contextlib import suppress
from datetime import date

import numpy as np
import pandas as pd

_SAMPLE = 2000
_UNITS = "%$€£¥₹'’ \u00a0\u202f"  # noqa: RUF001
_DECIMAL_COMMA = r"[-+]?(\d*|\d{1,3}(\.\d{3})+),\d+([eE][-+]?\d+)?"
_THOUSANDS_COMMA = r"[-+]?[1-9]\d{0,2}(,\d{2,3})*,\d{3}(\.\d*)?"
_THOUSANDS_POINTS = r"[-+]?\d{1,3}(\.\d{3}){2,}"
_WITH_UNIT = r"(?P<before>[^\W\d]*\$?) ?[-+]?[\d.,]+ ?(?P<after>([^\d\s.,][^\d\s]*[23]?)?)"
_UTC_OFFSET = r".*:\d\d(\.\d+)? ?(Z|UTC|[-+]\d\d(:?\d\d)?)"
_DAY_OR_MONTH_FIRST = r"(\d\d?)[-/.](\d\d?)[-/.]\d{2,4}.*"
WEEKS, _MONDAY = "%G%V%u", "1"  # a week is read with a day
_CALENDAR_NUMBERS = {4: ["%Y"], 6: ["%Y%m", WEEKS], 8: ["%Y%m%d"]}
_MISREAD = {  # text that pandas reads wrongly or not at all by itself, and the code that reads it
    r"\d{4}-W\d\d": "pd.to_datetime({}.astype('string') + '1', format='%G-W%V%u')",
    r"[A-Za-z]{3}-\d\d": "pd.to_datetime({}, format='%b-%y')",
    r"\d{4}-?Q[1-4]": "pd.PeriodIndex({}, freq='Q').to_timestamp()",
}


def _written(name: Hashable) -> str:
    return "values" if name is None else f"df[{name!r}]"


def _unreadable(texts: pd.Series) -> pd.Series:
    return texts[pd.to_numeric(texts, errors="coerce").isna()]


def text_to_numbers(texts: pd.Series) -> tuple[str, str]:
    """Give the text that most likely kept a column from being numbers, and the remedy."""
    code = _written(texts.name)
    if isinstance(texts.dtype, pd.CategoricalDtype):
        code += ".astype(object)"
    values = texts.unique()
    distinct = pd.Series([x for x in values if isinstance(x, str)], dtype=object)
    wrong = _unreadable(distinct)
    if not len(wrong):
        return distinct.iloc[0], f"Convert it with pd.to_numeric({code})."
    cleaned, steps, notes = _cleaned(wrong, _shared_unit(distinct))
    if steps:
        code += ".astype('string')" + steps
    left = _unreadable(cleaned)
    if not len(left):
        return wrong.iloc[0], f"Convert it with pd.to_numeric({code}).{notes}"
    example = wrong[left.index[0]]
    if example == texts.name:
        notes += " The header is repeated among the rows, as when files are joined."
    elif len(left) == len(values) > 1:
        return example, "Name a column of numbers, or give each text a number with map."
    return example, (
        f"To count such text as missing, use pd.to_numeric({code}, errors='coerce'), "
        f"or read the file with na_values=.{notes}"
    )


def _shared_unit(texts: pd.Series) -> str | None:
    """Find the word beside every number, as in "4.5 kg" or "USD 3"."""
    numeric = [text for text in texts[:_SAMPLE] if re.search(r"\d", text)]
    found = [re.fullmatch(_WITH_UNIT, text) for text in numeric]
    units = {match and (match["before"] or match["after"]) for match in found}
    return units.pop() if len(units) == 1 < len(numeric) else None


def _cleaned(texts: pd.Series, unit: str | None) -> tuple[pd.Series, str, str]:
    """Take units and separators out of numbers. Give the code that does so, and what to know."""
    steps = notes = ""

    def replace(old: str, new: str) -> None:
        nonlocal texts, steps
        texts = texts.str.replace(old, new)
        steps += f".str.replace({old!r}, {new!r})"

    if unit and unit != "%":
        replace(unit, "")
    characters = set("".join(texts[texts.str.fullmatch(rf"(?=.*\d)[-+−(){_UNITS}.,eE\d]+")]))
    for old, new in [*((sign, "") for sign in _UNITS), ("−", "-"), ("(", "-"), (")", "")]:
        if old in characters:
            replace(old, new)
    if "%" in characters:
        notes += " Divide that by 100 for fractions."
    commas = texts[texts.str.fullmatch(r"[-+.\d]*,[-+.,eE\d]*\d")]
    decimal, thousands = (commas.str.fullmatch(x).all() for x in (_DECIMAL_COMMA, _THOUSANDS_COMMA))
    if len(commas) and thousands:
        replace(",", "")
        notes += " That takes the comma to group thousands, as read_csv(thousands=',') does."
        notes += " If it is a decimal mark, read the file with decimal=','." * bool(decimal)
    elif len(commas) and decimal:
        grouped = commas.str.contains(".", regex=False).any()
        if grouped:
            replace(".", "")
        replace(",", ".")
        options = "decimal=','" + ", thousands='.'" * bool(grouped)
        notes += f" That takes the comma for a decimal mark, as read_csv({options}) does."
    elif texts.str.fullmatch(_THOUSANDS_POINTS).any():
        replace(".", "")
        notes += " That takes the point to group thousands, as read_csv(thousands='.') does."
    return texts, steps, notes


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


def to_times(present: pd.Series) -> str:
    """Say how to turn these values, none of which is missing, into times."""
    code = _written(present.name)
    if not len(present):
        return f"Convert it with pd.to_datetime({code})."
    present = present.infer_objects() if present.dtype == object else present
    if present.dtype.kind not in "iuf" and not isinstance(present.iloc[0], str | date):
        return "Name a column of times, or build one with pd.to_datetime."
    distinct = pd.Series(present.unique())
    if present.dtype.kind in "iuf":
        if form := calendar_format(distinct):
            return from_calendar_numbers(present.name, form)
        return _from_counts(code, float(distinct.max()))
    sample = distinct.iloc[:: len(distinct) // _SAMPLE + 1].astype(object)
    texts = sample.astype(str).str.strip()
    if texts.str.fullmatch(r"\d{6}").all() and (form := calendar_format(texts.astype(int))):
        return from_calendar_numbers(present.name, form)
    for pattern, reading in _MISREAD.items():
        if texts.str.fullmatch(pattern).all():
            return f"Convert it with {reading.format(code)}."
    needed: dict[str, object] = {"utc": True} if texts.str.fullmatch(_UTC_OFFSET).any() else {}
    notes = " For local days, add .dt.tz_convert with your zone." if needed else ""
    if fields := [found for text in texts if (found := re.fullmatch(_DAY_OR_MONTH_FIRST, text))]:
        if any(int(found[1]) > 12 for found in fields):
            needed["dayfirst"] = True
        elif all(int(found[2]) <= 12 for found in fields):
            notes += " Add dayfirst=True if the day comes before the month."
    mixed = needed | {"format": "mixed"}
    for options in (needed, mixed):
        if _times_read(sample, options) == len(sample):
            return f"Convert it with {_to_datetime(code, options)}.{notes}"
    if not _times_read(sample, coerced := mixed | {"errors": "coerce"}):
        return "Give pd.to_datetime its format=, or use pd.to_timedelta for durations."
    return (
        "Not all of it reads as times. "
        f"To count the rest as missing, use {_to_datetime(code, coerced)}.{notes}"
    )


def _times_read(texts: pd.Series, options: dict[str, object]) -> int:
    """Count what pandas reads without complaint. It warns where it cannot guess a format."""
    with suppress(ValueError, TypeError, Warning), warnings.catch_warnings():
        warnings.simplefilter("error")
        return int(pd.to_datetime(texts, **options).count())  # type: ignore[call-overload]
    return 0


def _from_counts(code: str, largest: float) -> str:
    if largest < 20_000:
        return (
            "For steps such as horizons, group by the column itself, or give rolling whole numbers "
            "as the key, the window and every."
        )
    if largest < 100_000:
        days = _to_datetime(code, {"unit": "D", "origin": "1899-12-30"})
        return f"If these are a spreadsheet's dates, convert them with {days}."
    unit = ["s", "ms", "us", "ns"][sum(largest > 10.0**power for power in (11, 14, 17))]
    return f"If it counts time since 1970, convert it with {_to_datetime(code, {'unit': unit})}."


def _to_datetime(code: str, options: dict[str, object]) -> str:
    arguments = [code, *(f"{name}={value!r}" for name, value in options.items())]
    return f"pd.to_datetime({', '.join(arguments)})"
