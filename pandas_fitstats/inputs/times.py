"""A time key in any of its forms: datetimes, dates, durations, periods or whole-number steps."""

from datetime import date
from typing import Any

import numpy as np
import pandas as pd
from pandas.errors import OutOfBoundsDatetime, OutOfBoundsTimedelta

from pandas_fitstats.codes import buffers
from pandas_fitstats.codes.bins import Ticks, even_bins
from pandas_fitstats.codes.by_pandas import hashed
from pandas_fitstats.codes.clocks import NO_TIME, ticks_of
from pandas_fitstats.codes.encoding import Encoding, encode, take, with_gaps
from pandas_fitstats.codes.periods import encode_periods, portable, typical_days
from pandas_fitstats.inputs.conversions import to_times
from pandas_fitstats.request.window import Window

_Values = pd.Series | pd.Index


def encode_times(
    values: _Values, periods: pd.Grouper | Window, described: str, in_chunk: bool = False
) -> Encoding:
    """Code each row by its period. A chunk's codes are finer, and their labels are binned later."""
    # A column that is all gaps may have any dtype. One with no rows has only its dtype to go by.
    if _all_missing(values) if len(values) else values.dtype == object:
        return encode(buffers.plain(values))
    times, are_dates = _typed(values)
    grouper = _grouper(times, periods, described)
    if not len(times):
        return encode(buffers.plain(times))
    if in_chunk and (are_dates or times.dtype.kind != "M"):
        return encode(buffers.plain(values))
    try:
        if isinstance(grouper, int):
            return _encode_steps(times, grouper)
        if are_dates or (isinstance(periods, Window) and isinstance(times.dtype, pd.PeriodDtype)):
            return _encode_coarse(times, values, grouper, described)
        return portable(times, grouper, described) if in_chunk else encode_periods(times, grouper)
    except (OverflowError, OutOfBoundsDatetime, OutOfBoundsTimedelta) as error:
        raise ValueError(
            f"{described} runs from {times.min()} to {times.max()}, which is past the limit on "
            "periods of this frequency. If one of those is a placeholder or mistyped, correct it "
            "or make it missing. Otherwise use a coarser frequency."
        ) from error


def _all_missing(values: _Values) -> bool:
    return pd.isna(values.array[0]) is True and bool(values.isna().all())


def _typed(values: _Values) -> tuple[_Values, bool]:
    """Give categories and objects the dtype of what they hold, and say if that is dates."""
    if isinstance(values.array, pd.Categorical):
        codes, distinct = values.array.codes, values.array.categories
    elif values.dtype == object and all(map(pd.api.types.is_hashable, values.array[:1])):
        codes, uniques = hashed(values.to_numpy(), sort=False)
        distinct = pd.Index(uniques, dtype=object)
    else:
        return values, values.dtype.type is date
    kind = distinct.inferred_type if distinct.dtype == object else None
    naive = kind in ("date", "datetime") and not any(getattr(x, "tzinfo", None) for x in distinct)
    if naive:  # NumPy reads years that do not fit into nanoseconds
        distinct = pd.Index(distinct.to_numpy().astype("datetime64[us]"))
    elif kind:
        distinct = pd.Index(distinct.tolist(), tupleize_cols=False)
    times = pd.Series(take(buffers.plain(distinct), codes), name=values.name, copy=False)
    return times, naive and kind == "date" and pd.DatetimeIndex(distinct).is_normalized


def _grouper(times: _Values, periods: pd.Grouper | Window, described: str) -> pd.Grouper | int:
    """Check the key against its periods, which come back as a Grouper or as a count of steps."""
    dtype = times.dtype
    are_times = dtype.kind in "mM" or isinstance(dtype, pd.PeriodDtype)
    wanted = "times"
    if isinstance(periods, Window):
        by_count = periods.counts_steps
        if are_times or (by_count and _are_whole(times)):
            periods.periods(dtype)  # it raises now, and not after the pass
            step = periods.step(dtype)
            return step if isinstance(step, int) else pd.Grouper(freq=step)
        wanted = "times or whole numbers" if by_count else "times for a frequency"
    elif are_times:
        return periods
    present = pd.Series(times).dropna()
    example = "".join(f" and it holds {value!r:.80}" for value in present.iloc[:1].tolist())
    raise TypeError(
        f"{described} must hold {wanted}, but its dtype is {dtype}{example}. {to_times(present)}"
    )


def _are_whole(values: _Values) -> bool:
    if values.dtype.kind != "f":
        return values.dtype.kind in "iu"
    numbers = values.to_numpy(float, na_value=np.nan)
    return not ((np.floor(numbers) < numbers) | np.isinf(numbers)).any()


def _encode_steps(values: _Values, step: int) -> Encoding:
    """Bin whole numbers or periods, so many at a time from the lowest."""
    dtype = values.dtype
    if isinstance(dtype, pd.PeriodDtype):
        numbers, step = ticks_of(pd.PeriodIndex(values)), step * dtype.freq.n
    elif max(-int(values.min()), int(values.max())) >= 2**62:
        raise OverflowError
    elif values.hasnans or dtype.kind == "f":
        known = pd.Series(values).fillna(0).to_numpy(float if dtype.kind == "f" else np.int64)
        missing = np.asarray(values.isna()) | np.isnan(known)
        numbers = np.where(missing, NO_TIME, np.nan_to_num(known).astype(np.int64))
    else:
        numbers = values.to_numpy(np.int64)

    def as_values(found: np.ndarray) -> Any:
        if isinstance(dtype, pd.PeriodDtype):
            return pd.arrays.PeriodArray(found, dtype)  # type: ignore[arg-type]
        present = found != NO_TIME
        return with_gaps(buffers.plain(pd.Series(found[present]).astype(dtype)), present)

    ticks = Ticks.of(numbers)
    bins = even_bins(ticks, step, ticks.low, ticks.low)
    return bins.encoding(bins.label_of, as_values)


def _encode_coarse(times: _Values, given: _Values, grouper: Any, described: str) -> Encoding:
    """Bin dates or periods by their starts, and label the bins as dates or periods again."""
    own = times.dtype.freq if isinstance(times.dtype, pd.PeriodDtype) else None
    if typical_days(grouper.freq) < 0.95 * (1 if own is None else typical_days(own)):
        raise ValueError(
            f"{described} holds values such as {times.min()}, which are coarser than the frequency "
            f"{grouper.freq.freqstr!r}. Use a frequency that is at least as long as they are."
        )
    starts = times if own is None else pd.PeriodIndex(times).to_timestamp()
    encoding = encode_periods(starts, grouper)
    if times is given and own is None:  # Arrow's dates keep their dtype by themselves
        return encoding

    def labels(codes: np.ndarray) -> Any:
        found = pd.DatetimeIndex(encoding.labels(codes))
        if own is None:
            return found.to_numpy().astype("datetime64[D]").astype(object)
        return found.to_period(own).array  # type: ignore[arg-type]

    return encoding._replace(labels=labels)
