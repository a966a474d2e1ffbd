"""The one reader of times: which values count as times, and the times that they stand for.

Datetimes, dates, periods, durations and bins of them are times. So is text with one reading, and
so are numbers such as 20240131. Text such as 03/04/2024 raises, since its format is never guessed.
"""

import re
from collections.abc import Hashable, Iterator
from contextlib import contextmanager, suppress
from datetime import date, datetime, timedelta
from typing import Any

import numpy as np
import pandas as pd

from pandas_fitstats.engine.sample import Codes, numbering
from pandas_fitstats.keys import buffers
from pandas_fitstats.keys.encoding import encode
from pandas_fitstats.keys.grouping import occupied

NUMBERS_TO_TIMES = (
    "pd.to_datetime reads numbers such as 202401 with format=, and counts of seconds or days "
    "with unit= and origin=."
)

_SAMPLED = 15  # rows that say whether a column is worth reading, so that ids cost nothing
_TIME_OBJECTS = (date, timedelta, pd.Period, np.datetime64, np.timedelta64)

_YEAR, _MONTH, _DAY = r"(?:1[7-9]|2[0-2])\d\d", r"(?:0[1-9]|1[0-2])", r"(?:[0-2]?\d|3[01])"
_NAME = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_GAP = r"[-/., ]{0,2}"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_CLOCK = r"(?:T|,? +)\d\d?(?::?\d\d){0,2}(?:[.,]\d+)?(?: ?[AP]M)?"
_ZONE = r" ?(?P<zone>Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)"
_ZONE_NAME = r" [A-Z]{3,5}|\[[\w/+-]+\]"  # it is left out, since CST alone has three meanings


def _pattern(*forms: str, then: str = "") -> str:
    """Leave it to ``re`` to compile a pattern when it is needed, which keeps the import fast."""
    return f"(?ai)(?:{'|'.join(forms)}){then}"


_DATE = _pattern(
    rf"\d{{4}}[-/.](?:{_MONTH}|[1-9])[-/.]{_DAY}",  # 2024-01-31
    rf"{_YEAR}{_MONTH}\d\d(?=[T ])",  # 20240131T0900
    rf"{_WEEKDAY}{_DAY}(?:st|nd|rd|th)?{_GAP}{_NAME}{_GAP}(?:\d{{4}}|\d\d)",  # 31 Jan 2024
    rf"{_WEEKDAY}{_NAME}{_GAP}(?:{_DAY}(?:st|nd|rd|th)?[-/., ]+)?{_YEAR}",  # Jan 31, 2024
    rf"{_YEAR}{_GAP}{_NAME}(?:{_GAP}{_DAY})?",  # 2024-Jan-31
    then=f"(?:{_CLOCK}(?:{_ZONE})?(?P<zone_name>{_ZONE_NAME})?)?",
)
_LABEL = _pattern(
    r"(?P<year>\d{4})[- ]?(?:Q(?P<quarter>[1-4])|W(?P<week>[0-5]?\d))",  # 2024Q1, 2024-W05
    r"Q(?P<quarter_first>[1-4])[-/ ](?P<year_last>\d{4})",  # Q1 2024
    r"(?P<start>\d{4}-\d\d-\d\d)/[\d-]+",  # a week, as pandas prints it
)
# Ids have these forms too, so they are dates only where all values are valid.
_DATE_OR_ID = _pattern(rf"{_YEAR}{_MONTH}\d\d", rf"{_YEAR}[-/]{_MONTH}", rf"{_MONTH}[-/]{_YEAR}")
_AMBIGUOUS = _pattern(
    r"\d\d?[-/.]\d\d?[-/.]\d{4}",  # 03/04/2024
    r"\d\d?/\d\d?/\d\d|\d\d[-.]\d\d[-.]\d\d",  # 3/4/24
    rf"{_NAME}[-/ ']+\d\d?(?:[-/, ]+\d\d)?|\d\d?[-/ ]{_NAME}",  # Jan-24
    then=f"(?P<clock>{_CLOCK}(?:{_ZONE})?)?",
)


class UnreadableTimesError(TypeError):
    """The values are plainly times, but some have no reading, or more than one."""


def holds_times(values: Any, described: str) -> bool:
    """Say if a Series, an Index or an array holds times. Ambiguous dates raise."""
    if _has_time_dtype(values):
        return True
    sample = _sample(values)
    if sample and all(isinstance(value, str) and re.fullmatch(_DATE, value) for value in sample):
        return True  # any other text among them raises when they are read
    return read_times(values, described) is not None


def read_times(values: Any, described: str, *, local: bool = False) -> pd.Index | None:
    """Give each row's time in a DatetimeIndex, PeriodIndex or TimedeltaIndex, or None for no times.

    Text with several offsets is read in UTC. ``local`` gives what each row's own clock shows.
    """
    is_typed = is_time_dtype(values.dtype)
    times: Any = _in_pandas(values) if is_typed else _converted(values, described, local)
    return times.tz_localize(None) if local and getattr(times, "tz", None) else times


def time_ticks(values: Any, described: str) -> np.ndarray | None:
    """Give integers that rise with the times of an interval's units. A gap gets the lowest."""
    with _if_they_are_ids("pass serial=False"):
        times: Any = read_times(values, described)
    return None if times is None else times.asi8


def time_levels(index: pd.Index) -> list[int]:
    """Give the positions of the levels that hold times, the one with the most values first."""
    with _if_they_are_ids("reset the index"):
        if not isinstance(index, pd.MultiIndex):
            return [0] if holds_times(index, "The index") else []
        # A level keeps the values of rows that were dropped, such as a line of totals.
        levels = map(pd.Categorical.from_codes, index.codes, index.levels)
        found = [at for at, level in enumerate(levels) if holds_times(level, "The index")]
    return sorted(found, key=lambda at: -len(index.levels[at]))


@contextmanager
def _if_they_are_ids(remedy: str) -> Iterator[None]:
    try:
        yield
    except UnreadableTimesError as error:
        raise UnreadableTimesError(f"{error} If they are ids and not times, {remedy}.") from None


def time_columns(frame: pd.DataFrame) -> list[Hashable]:
    """List the columns of times, without durations. No call has named them, so none raises."""
    labels = []
    for label, values in frame.items():
        with suppress(UnreadableTimesError):
            times = read_times(values, "")
            if times is not None and times.dtype.kind != "m":
                labels.append(label)
    return labels


def time_dtype(values: pd.Series) -> str | None:
    """Name the dtype with which ``astype`` reads the times, where they are held in another form."""
    if isinstance(values.dtype, pd.ArrowDtype) and is_time_dtype(values.dtype):
        return str(_in_pandas(values[:0]).dtype)
    if values.dtype.type not in (str, np.object_):
        return None
    for text in map(_text, _sample(values)):
        match = re.fullmatch(_DATE, text)
        if re.fullmatch(_LABEL, text) or (match and match["zone_name"]):  # astype reads neither
            return None
    with suppress(UnreadableTimesError):
        times = read_times(values, "")
        if isinstance(times, pd.DatetimeIndex) and times.tz is None:
            return "datetime64[s]" if holds_dates(values) else "datetime64[us]"
    return None


def holds_dates(values: Any) -> bool:
    """Say if the times are Python's or Arrow's dates, which a result should show as such."""
    if is_time_dtype(values.dtype):
        return values.dtype.type is date
    return set(map(type, _sample(values))) == {date}


def are_dates_as_numbers(numbers: np.ndarray) -> bool:
    """Tell months, weeks or days such as 202312 and 202401, between which a count would jump."""
    low, high = numbers.min(), numbers.max()
    are_months_or_weeks = low >= 1700_01 and high <= 2200_53
    are_days = low >= 1700_01_01 and high <= 2200_12_31
    last_field = numbers % 100
    fields_fit = last_field.min() >= 1 and last_field.max() <= 53
    jumps = low // 100 < high // 100
    return bool((are_months_or_weeks or are_days) and fields_fit and jumps)


def named_time(text: str, described: str) -> pd.Period | pd.Timestamp | None:
    """Give the whole year, month, day or minute that a text names. With a zone it is an instant."""
    if re.fullmatch(_YEAR, text):
        return pd.Period(text)
    times: Any = read_times(np.array([text], object), described)
    if times is None:
        return None
    if label := re.fullmatch(_LABEL, text):  # weeks are left out, since their calendars differ
        return pd.Period(times[0], "Q") if label["quarter"] or label["quarter_first"] else None
    match = re.fullmatch(_DATE, text)
    is_instant = times.tz or (match and match["zone_name"])
    return times[0] if is_instant else pd.Period(text)


def no_times_error(values: Any, wanted: str, described: str) -> TypeError:
    """Show a value of a column that should hold times, and name what would read it."""
    present = pd.Series(values).dropna().infer_objects()
    remedy = "Convert it with pd.to_datetime and its format=. pd.to_timedelta reads durations."
    if present.dtype.kind in "iuf":
        remedy = (
            f"{NUMBERS_TO_TIMES} For steps such as horizons, group by the column itself, or give "
            "rolling whole numbers as the key, the window and every."
        )
    shown = "".join(f" and it holds {value!r:.80}" for value in present[:1].tolist())
    return TypeError(
        f"{described} must hold {wanted}, but its dtype is {values.dtype}{shown}. {remedy}"
    )


def is_time_dtype(dtype: Any) -> bool:
    return dtype.kind in "mM" or isinstance(dtype, pd.PeriodDtype)


def _has_time_dtype(values: Any) -> bool:
    is_categorical = isinstance(values.dtype, pd.CategoricalDtype)
    return is_time_dtype(values.dtype.categories.dtype if is_categorical else values.dtype)


def _array(values: Any) -> Any:
    return buffers.plain(values) if isinstance(values, pd.Series | pd.Index) else values


def _in_pandas(values: Any) -> pd.Index:
    if (chunked := buffers.arrow_of(_array(values))) is not None:
        return pd.Index(chunked.to_pandas(date_as_object=False))
    return pd.Index(values, copy=False)


def _sample(values: Any) -> list[Any]:
    """Take some values from all over the rows, and no missing one."""
    if isinstance(values, pd.RangeIndex):
        return []

    def present_in(array: Any) -> list[Any]:
        spread = (array[row] for row in range(0, len(array), len(array) // _SAMPLED + 1))
        return [value for value in spread if pd.isna(value) is not True]

    array = _array(values)
    sample = present_in(array)
    return sample if len(sample) > _SAMPLED // 3 else present_in(array[~pd.isna(array)])


def _text(value: Any) -> str:
    is_whole = isinstance(value, float) and value.is_integer()  # as integers are beside a gap
    return str(int(value) if is_whole else value).strip()


def _form_of(value: Any) -> str | None:
    if isinstance(value.left if isinstance(value, pd.Interval) else value, _TIME_OBJECTS):
        return _DATE
    text = _text(value)
    if not isinstance(value, str):
        return _DATE_OR_ID if re.fullmatch(_DATE_OR_ID, text) else None
    if re.fullmatch(_DATE, text) or re.fullmatch(_LABEL, text):
        return _DATE
    return next((form for form in (_DATE_OR_ID, _AMBIGUOUS) if re.fullmatch(form, text)), None)


def _converted(values: Any, described: str, local: bool) -> pd.Index | None:
    """Read each distinct value once, if most rows look like times."""
    sample = _sample(values)
    forms = [form for form in map(_form_of, sample) if form]
    if 2 * len(forms) <= len(sample) and not _has_time_dtype(values):
        return None
    codes, used, distinct = _factorized(_array(values))
    times = _typed_times(distinct)
    if times is None:
        texts = [_text(value) for value in distinct.tolist()]
        times = _parsed(texts, local, described)
        if unread := [texts[at] for at in np.flatnonzero(times.isna())]:
            _refuse_unless_ids(unread, max(forms, key=forms.count), described)
            return None
    position = numbering(used, codes.size)
    return pd.Index(buffers.take(times.array, position)).take(codes.array())


def _factorized(array: Any) -> tuple[Codes, np.ndarray, pd.Index]:
    """Give the rows' codes, those of them that stand for some row's value, and these values."""
    try:
        encoding = encode(array)
    except TypeError:  # text and datetimes in one column, as a spreadsheet gives, have no order
        encoding = encode(pd.Series(array).astype(str).where(pd.notna(array)).to_numpy(object))
    used = occupied(encoding.codes)
    used = used[used != encoding.missing]
    return encoding.codes, used, pd.Index(encoding.labels(used), tupleize_cols=False)


def _typed_times(distinct: pd.Index) -> pd.Index | None:
    """Give times that need no parsing in pandas' own dtypes. A bin stands for its start."""
    if isinstance(distinct, pd.CategoricalIndex):
        distinct = distinct.categories.take(distinct.codes)
    if isinstance(distinct, pd.IntervalIndex):
        distinct = distinct.left
    if is_time_dtype(distinct.dtype):
        return _in_pandas(distinct)
    if not isinstance(distinct[0], _TIME_OBJECTS):
        return None
    objects = distinct.tolist()
    kinds = set(map(type, objects))
    if kinds <= {date, datetime} and not any(getattr(value, "tzinfo", None) for value in objects):
        # NumPy reads years that do not fit into nanoseconds.
        return pd.DatetimeIndex(np.array(objects, "M8[s]" if kinds == {date} else "M8[us]"))
    times = pd.Index(objects)
    return times if is_time_dtype(times.dtype) else None  # several zones are read from their text


def _parsed(texts: list[str], local: bool, described: str) -> pd.DatetimeIndex:
    """Give NaT for a text that does not have exactly one reading."""
    readable: list[str | None] = []
    zones = set()
    for text, match in zip(texts, map(re.compile(_DATE).fullmatch, texts), strict=True):
        if match:
            zone, zone_name = match.groups("")
            text = text.removesuffix(zone_name)
            readable.append(text.removesuffix(zone).rstrip() if local else text)
            zones.add("" if local else zone)
        else:
            readable.append(text if re.fullmatch(_DATE_OR_ID, text) else _start_of_label(text))
    if "" in zones and len(zones) > 1:
        raise UnreadableTimesError(
            f"{described} holds times with a time zone and times without. Give all of them one, "
            "or convert them with pd.to_datetime(..., format='mixed', utc=True)."
        )
    objects = np.array(readable, object)
    return pd.to_datetime(objects, format="mixed", errors="coerce", utc=len(zones) > 1)


def _start_of_label(text: str) -> str | None:
    if not (label := re.fullmatch(_LABEL, text)):
        return None
    if label["start"]:
        return label["start"]
    year = label["year"] or label["year_last"]
    if not label["week"]:
        quarter = int(label["quarter"] or label["quarter_first"])
        return f"{year}-{3 * quarter - 2:02}"
    # Not every calendar is ISO's, so the weeks 0 and 53 count on from its first.
    with suppress(ValueError, OverflowError):
        return str(date.fromisocalendar(int(year), 1, 1) + timedelta(weeks=int(label["week"]) - 1))
    return None


def _refuse_unless_ids(unread: list[str], usual_form: str, described: str) -> None:
    if usual_form == _AMBIGUOUS:
        if formats := _formats_that_fit(unread):
            example = next(text for text in unread if re.fullmatch(_AMBIGUOUS, text))
            options = " or ".join(f"format={format!r}" for format in formats)
            raise UnreadableTimesError(
                f"{described} must hold times that need no guessing, but it holds {example!r}. "
                f"Convert it with pd.to_datetime(..., {options}), if that is how it was written."
            )
    elif usual_form == _DATE or not any(map(str.isdigit, "".join(unread))):
        raise UnreadableTimesError(
            f"{described} holds times, but also {unread[0]!r:.80}, which is not a date with one "
            "reading. Correct it or make it missing, as read_csv does with na_values=, or convert "
            "the column with pd.to_datetime and its format=."
        )


def _formats_that_fit(texts: list[str]) -> list[str]:
    """Find the formats that read the most of some ambiguous dates, or none if they are ids."""
    matches = [match for text in texts if (match := re.fullmatch(_AMBIGUOUS, text))]
    if not matches:
        return []
    days = pd.Series([match[0].removesuffix(match["clock"] or "") for match in matches])
    name = "%B" if re.search("[A-Za-z]{5}", " ".join(days)) else "%b"
    layout, fields = re.subn(r"\d+", "{}", re.sub("[A-Za-z]+", name, days[0]))
    year = "%Y" if days[0][-4:].isdigit() else "%y"
    orders = [[year], ["%d", year], ["%d", "%m", year], ["%m", "%d", year], [year, "%m", "%d"]]
    formats = [layout.format(*order) for order in orders if len(order) == fields]
    fits = {form: pd.to_datetime(days, format=form, errors="coerce").count() for form in formats}
    clock = _clock_format(matches[0]["clock"] or "")
    return [form + clock for form in fits if len(days) / 2 < fits[form] == max(fits.values())]


def _clock_format(clock: str) -> str:
    clock = re.sub(r"(Z|[+-][\d:]+)$", "%z", clock)
    clock, has_half_days = re.subn("(?i)[AP]M", "%p", clock)
    for directive in ("%I" if has_half_days else "%H", "%M", "%S"):
        clock = re.sub(r"\d\d?", directive, clock, count=1)
    return re.sub(r"\d+", "%f", clock)
