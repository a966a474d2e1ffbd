"""A time key in any of its forms: datetimes, dates, durations, periods or whole-number steps."""

import re
from datetime import date
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.errors import OutOfBoundsDatetime, OutOfBoundsTimedelta

from pandas_fitstats.arguments.keys import Window
from pandas_fitstats.inputs.numbers import why_not_times
from pandas_fitstats.keys import buffers
from pandas_fitstats.keys.encoding import Encoding, encode, take, with_gaps
from pandas_fitstats.keys.factorize import hashed
from pandas_fitstats.keys.periods import (
    NO_TIME,
    Ticks,
    encode_periods,
    even_bins,
    portable,
    ticks_of,
    typical_days,
)

_Values = pd.Series | pd.Index

_LARGEST_STEP = 2**62  # differences of smaller numbers fit into int64

_ISO_TIME = r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?)?"


class _Typed(NamedTuple):
    times: _Values
    are_dates: bool


def encode_times(
    values: _Values, periods: pd.Grouper | Window, described: str, in_chunk: bool = False
) -> Encoding:
    """Code each row by its period. A chunk's codes are finer, and their labels are binned later."""
    if _has_no_telling_dtype(values):
        return encode(buffers.plain(values))
    times, are_dates = _typed(values)
    step = _one_period(times, periods, described)
    if times.empty:
        return encode(buffers.plain(times))
    if in_chunk and (are_dates or times.dtype.kind != "M"):
        return encode(buffers.plain(values))

    are_rolling_periods = isinstance(periods, Window) and isinstance(times.dtype, pd.PeriodDtype)
    try:
        if isinstance(step, int):
            return _encode_steps(times, step)
        if are_dates:
            return _encode_dates(times, step, described, were_converted=times is not values)
        if are_rolling_periods:
            return _encode_coarser_periods(pd.PeriodIndex(times), step, described)
        if in_chunk:
            return portable(times, step, described)
        return encode_periods(times, step)
    except (OverflowError, OutOfBoundsDatetime, OutOfBoundsTimedelta) as error:
        raise ValueError(
            f"{described} runs from {times.min()} to {times.max()}, which is past the limit on "
            "periods of this frequency. If one of those is a placeholder or mistyped, correct it "
            "or make it missing. Otherwise use a coarser frequency."
        ) from error


def _has_no_telling_dtype(values: _Values) -> bool:
    """A column that is all gaps may have any dtype, and an empty one often holds objects."""
    if values.empty:
        return values.dtype == object
    starts_with_gap = pd.isna(values.array[0]) is True
    return starts_with_gap and bool(values.isna().all())


def _typed(values: _Values) -> _Typed:
    """Give categories and objects the dtype of what they hold."""
    if isinstance(values.array, pd.Categorical):
        codes, distinct = values.array.codes, values.array.categories
    elif values.dtype == object and pd.api.types.is_hashable(values.array[0]):
        codes, uniques = hashed(values.to_numpy(), sort=False)
        distinct = pd.Index(uniques, dtype=object)
    else:
        return _Typed(values, are_dates=values.dtype.type is date)

    are_dates = False
    if distinct.dtype == object:
        held = distinct.inferred_type
        has_zones = any(getattr(value, "tzinfo", None) for value in distinct)
        if held in ("date", "datetime") and not has_zones:
            # NumPy reads years that do not fit into nanoseconds.
            distinct = pd.DatetimeIndex(distinct.to_numpy().astype("datetime64[us]"))
            are_dates = held == "date" and distinct.is_normalized
        else:
            distinct = pd.Index(distinct.tolist(), tupleize_cols=False)
    times = pd.Series(take(buffers.plain(distinct), codes), name=values.name, copy=False)
    return _Typed(times, are_dates)


def _one_period(times: _Values, periods: pd.Grouper | Window, described: str) -> pd.Grouper | int:
    """Check the key against its periods, and give one of them as a Grouper or a count of steps."""
    dtype = times.dtype
    are_times = dtype.kind in "mM" or isinstance(dtype, pd.PeriodDtype)
    if not isinstance(periods, Window):
        if not are_times:
            raise _wrong_kind(times, "times", described)
        return periods

    if not are_times and not periods.counts_steps:
        raise _wrong_kind(times, "times for a frequency", described)
    if not are_times and not _are_whole(times):
        raise _wrong_kind(times, "times or whole numbers", described)
    periods.periods(dtype)  # a window that is no whole number of periods raises before the pass
    step = periods.step(dtype)
    return step if isinstance(step, int) else pd.Grouper(freq=step)


def _wrong_kind(values: _Values, wanted: str, described: str) -> TypeError:
    return TypeError(f"{described} must hold {wanted}, but {why_not_times(pd.Series(values))}")


def _are_whole(values: _Values) -> bool:
    if values.dtype.kind != "f":
        return values.dtype.kind in "iu"
    numbers = values.to_numpy(float, na_value=np.nan)
    has_fraction = np.floor(numbers) < numbers
    return not (has_fraction | np.isinf(numbers)).any()


def _encode_steps(values: _Values, step: int) -> Encoding:
    """Bin whole numbers or periods, so many at a time from the lowest."""
    dtype = values.dtype
    if isinstance(dtype, pd.PeriodDtype):
        ticks = Ticks.of(ticks_of(pd.PeriodIndex(values)))
        step *= dtype.freq.n
    else:
        ticks = Ticks.of(_whole_numbers_as_ticks(values))

    def as_values(label_ticks: np.ndarray) -> Any:
        if isinstance(dtype, pd.PeriodDtype):
            return pd.arrays.PeriodArray(label_ticks, dtype)  # type: ignore[arg-type]
        present = label_ticks != NO_TIME
        return with_gaps(buffers.plain(pd.Series(label_ticks[present]).astype(dtype)), present)

    bins = even_bins(ticks, step, ticks.low, ticks.low)
    return bins.encoding(bins.label_of, as_values)


def _whole_numbers_as_ticks(values: _Values) -> np.ndarray:
    if max(-int(values.min()), int(values.max())) >= _LARGEST_STEP:
        raise OverflowError
    are_floats = values.dtype.kind == "f"
    if not (are_floats or values.hasnans):
        return values.to_numpy(np.int64)
    filled = pd.Series(values).fillna(0).to_numpy(float if are_floats else np.int64)
    missing = np.asarray(values.isna()) | np.isnan(filled)  # Float64 may hold NaN beside NA
    return np.where(missing, NO_TIME, np.nan_to_num(filled).astype(np.int64))


def _encode_dates(
    midnights: _Values, grouper: pd.Grouper, described: str, were_converted: bool
) -> Encoding:
    """Bin dates, and label the bins as dates again. Arrow's keep their dtype by themselves."""
    _refuse_finer_frequency(midnights, 1, grouper, described)
    encoding = encode_periods(midnights, grouper)
    if not were_converted:
        return encoding

    def as_dates(codes: np.ndarray) -> np.ndarray:
        starts = pd.DatetimeIndex(encoding.labels(codes))
        return starts.to_numpy().astype("datetime64[D]").astype(object)

    return encoding._replace(labels=as_dates)


def _encode_coarser_periods(
    periods: pd.PeriodIndex, grouper: pd.Grouper, described: str
) -> Encoding:
    """Bin periods by their starts, and label the bins as periods again."""
    frequency: Any = periods.freq
    _refuse_finer_frequency(periods, typical_days(frequency), grouper, described)
    encoding = encode_periods(periods.to_timestamp(), grouper)

    def as_periods(codes: np.ndarray) -> Any:
        return pd.DatetimeIndex(encoding.labels(codes)).to_period(frequency).array

    return encoding._replace(labels=as_periods)


def _refuse_finer_frequency(times: _Values, days_each: float, grouper: Any, described: str) -> None:
    if typical_days(grouper.freq) < 0.95 * days_each:  # months and years vary a little
        raise ValueError(
            f"{described} holds values such as {times.min()}, which are coarser than the frequency "
            f"{grouper.freq.freqstr!r}. Use a frequency that is at least as long as they are."
        )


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
