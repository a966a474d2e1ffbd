"""A key that a Grouper or a window cuts into periods: times of any form, or whole-number steps."""

from typing import Any

import numpy as np
import pandas as pd
from pandas.errors import OutOfBoundsDatetime, OutOfBoundsTimedelta

from pandas_fitstats.arguments.keys import Window
from pandas_fitstats.inputs.times import holds_dates, is_time_dtype, no_times_error, read_times
from pandas_fitstats.keys import buffers
from pandas_fitstats.keys.encoding import Encoding, encode, with_gaps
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


def encode_times(
    values: _Values, periods: pd.Grouper | Window, described: str, in_chunk: bool = False
) -> Encoding:
    """Code each row by its period. A chunk's codes are finer, and their labels are binned later."""
    if _has_no_telling_dtype(values):
        return encode(buffers.plain(values))
    times, are_dates = _times_or_steps(values, periods, described), holds_dates(values)
    step = _one_period(times, periods, described)
    if times.empty:
        return encode(buffers.plain(times))
    # Whether numbers are dates depends on those of all chunks.
    if in_chunk and (are_dates or times.dtype.kind != "M" or values.dtype.kind in "iuf"):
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


def _times_or_steps(values: _Values, periods: pd.Grouper | Window, described: str) -> _Values:
    if is_time_dtype(values.dtype):
        return values
    are_numbers = values.dtype.kind in "iuf"
    may_be_steps = are_numbers and isinstance(periods, Window) and periods.counts_steps
    if may_be_steps and (values.empty or periods.every):  # type: ignore[union-attr]
        return values
    if (times := read_times(values, described)) is not None:
        return times
    if values.empty:  # as in the schema of a Dask frame, whose values may yet be times
        return pd.to_datetime(["2000-01-01"])[:0]
    return values if are_numbers else pd.Series(values.to_numpy(object)).infer_objects()


def _one_period(times: _Values, periods: pd.Grouper | Window, described: str) -> pd.Grouper | int:
    """Check the key against its periods, and give one of them as a Grouper or a count of steps."""
    dtype = times.dtype
    are_times = is_time_dtype(dtype)
    if not isinstance(periods, Window):
        if not are_times:
            raise no_times_error(times, "times", described)
        return periods

    if not are_times and not periods.counts_steps:
        raise no_times_error(times, "times for a frequency", described)
    if not are_times and not _are_whole(times):
        raise no_times_error(times, "times or whole numbers", described)
    periods.periods(dtype)  # a window that is no whole number of periods raises before the pass
    step = periods.step(dtype)
    return step if isinstance(step, int) else pd.Grouper(freq=step)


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
