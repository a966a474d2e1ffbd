"""Times as codes of consecutive bins, the same bins as ``pd.Grouper(freq=...)`` makes.

pandas is asked only where the bins lie, and about the calendar only in wall-clock time, where no
midnight is skipped or repeated.
"""

import math
from datetime import timezone
from functools import lru_cache, partial
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries.offsets import BaseOffset, Day, Tick, Week

from pandas_fitstats.codes import buffers
from pandas_fitstats.codes.bins import Bins, Ticks, even_bins, uneven_bins
from pandas_fitstats.codes.clocks import NO_TIME, Clock, ticks_of
from pandas_fitstats.codes.encoding import Encoding, encode, take, with_missing

MAX_CALENDAR_PERIODS = 50_000  # or two for each row; pandas finds them one by one

_ENDING_AT_NIGHT = {"W", "ME", "QE", "YE", "BME", "BQE", "BYE"}  # these bins include their last day
_ZONE_STEP = pd.Timedelta(minutes=15)  # time zones differ from UTC by multiples of it
_FIRST_DAY, _LAST_DAY = np.array(["0001-01-01", "9999-12-31"], "M8[D]").view(np.int64).tolist()


class SpanError(OverflowError):
    """The times lie too far apart, or too near the end of the calendar, for their bins."""


def encode_periods(values: pd.Series | pd.Index, grouper: Any) -> Encoding:
    """Bin datetimes, durations or periods, of which at least one is not missing."""
    if isinstance(values.dtype, pd.PeriodDtype):
        return _encode_period_dtype(values, grouper)
    if values.dtype.kind == "m":
        return _encode_durations(values, grouper)
    return _encode_datetimes(values, grouper, by_start=False)


def portable(values: pd.Series | pd.Index, grouper: Any, described: str) -> Encoding:
    """Bin one chunk's datetimes so that ``grouper`` can bin the labels of all chunks later.

    These bins lie alike in every chunk, and each is inside one of the final bins. Each is labelled
    with its start, and the first with the earliest time, on which the final bins may depend.
    """
    freq = grouper.freq
    if isinstance(freq, Week) and freq.weekday is None:  # type: ignore[attr-defined]
        return encode(buffers.plain(values))  # such weeks start wherever the data does
    if not isinstance(freq, Tick) or isinstance(freq, Day):
        freq = freq.base
    elif grouper.origin == "start_day":
        midnights = pd.Timedelta(days=1)  # the step on which a day may start
        earliest = _datetimes(values).min()
        if earliest.tzinfo:
            midnights = _ZONE_STEP
            if pd.Timedelta(earliest.utcoffset()) % midnights:  # type: ignore[arg-type]
                raise ValueError(
                    f"{described}: at {earliest} the zone's offset is no whole quarter of an hour, "
                    "so bins would differ between chunks. Use origin='epoch' or a timestamp."
                )
        freq = pd.Timedelta(math.gcd(freq.nanos, midnights.value))
    return _encode_datetimes(values, _like(grouper, freq=freq), by_start=True)


@lru_cache(maxsize=64)
def typical_days(freq: BaseOffset) -> float:
    """Give the length of a frequency's period, roughly where it varies."""
    if isinstance(freq, Tick | Day):
        return freq.nanos / 86_400e9
    start = pd.Timestamp("2001-01-01").as_unit("us") + freq.base
    forty_periods = (start + freq.base * 40) - start
    return freq.n * (forty_periods / pd.Timedelta(days=40))


def _like(grouper: Any, **changed: Any) -> pd.Grouper:
    names = "freq", "closed", "label", "origin", "offset", "convention"
    return pd.Grouper(**{name: getattr(grouper, name) for name in names} | changed)


def _bin_sizes(times: pd.Index, grouper: Any, **changed: object) -> pd.Series:
    return pd.Series(0, index=times).groupby(_like(grouper, **changed)).size()


def _datetimes(values: pd.Series | pd.Index) -> pd.DatetimeIndex:
    if (chunked := buffers.arrow_of(values.array)) is not None:
        return pd.DatetimeIndex(chunked.to_pandas(date_as_object=False))
    return pd.DatetimeIndex(values, copy=False)


def _encode_datetimes(values: pd.Series | pd.Index, grouper: Any, by_start: bool) -> Encoding:
    times = _datetimes(values)
    clock, ticks = Clock(times.tz, times.unit), Ticks.of(ticks_of(times))
    if isinstance(
        grouper.freq, Day
    ):  # what origin and offset mean for days depends on pandas' version
        fixed = not clock.zone and grouper.origin == "start_day" and grouper.offset is None
    else:
        fixed = isinstance(grouper.freq, Tick)
    bins = _fixed_bins(ticks, clock, grouper) if fixed else _calendar_bins(ticks, clock, grouper)
    return bins.encoding(
        bins.start_of if by_start else bins.label_of,
        lambda instants: clock.times(instants).array.astype(values.dtype, copy=False),
    )


def _fixed_bins(ticks: Ticks, clock: Clock, grouper: Any) -> Bins:
    """One bin fixes them all."""
    step, remainder = divmod(grouper.freq.nanos, clock.nanoseconds)
    if remainder:
        raise ValueError(
            f"The frequency {grouper.freq.freqstr!r} is finer than times in {clock.unit!r} can "
            "show. Use a coarser one, or convert the times with .dt.as_unit('us') or 'ns'."
        )
    origin = grouper.origin
    anchor = ticks.high if origin in ("end", "end_day") else ticks.low
    if abs(anchor) + 2 * step + 2 * clock.day >= 2**63:
        raise SpanError
    if clock.zone and origin in ("start_day", "end_day"):
        wall = int(clock.wall([anchor])[0])
        midnight = wall - wall % clock.day
        if origin == "end_day" and midnight < wall:
            midnight += clock.day
        origin = clock.times(clock.first_instant([midnight]))[0]
    label = int(ticks_of(_bin_sizes(clock.times([anchor]), grouper, origin=origin).index)[0])
    shift = step if grouper.label == "right" else 0  # from a bin's start to its label
    if grouper.closed == "right":
        shift -= 1
    start = ticks.low - (ticks.low - (label - shift)) % step
    return even_bins(ticks, step, start, start + shift)


def _calendar_bins(ticks: Ticks, clock: Clock, grouper: Any) -> Bins:
    _check_span(ticks, clock, typical_days(grouper.freq))
    ends = clock.wall([ticks.low, ticks.high])
    starts, labels = _wall_edges(ends, clock, grouper)
    if not clock.zone:
        return uneven_bins(ticks, starts, labels)
    midnights = ends - ends % clock.day
    if grouper.closed == "right":
        midnights += 1
    wall = None
    if clock.goes_back_over(np.concatenate([starts, midnights, midnights + clock.day])):
        wall = Ticks.of(clock.wall(ticks.values))  # only each row's own clock can tell its bin
        starts, labels = _wall_edges(np.array([wall.low, wall.high], np.int64), clock, grouper)
    instants, labels = np.split(clock.first_instant(np.append(starts, labels)), [len(starts)])
    if len(skipped := np.flatnonzero(np.diff(instants) == 0)):  # as a whole day was in Samoa
        starts, instants = np.delete(starts, skipped), np.delete(instants, skipped)
        labels = np.delete(labels, skipped + 1)
    if wall is None:
        return uneven_bins(ticks, instants, labels)
    bins = uneven_bins(wall, starts, labels)
    return bins._replace(start_of=clock.first_instant(bins.start_of(np.arange(bins.size))).take)


def _check_span(ticks: Ticks, clock: Clock, period: float) -> None:
    first, last = ticks.low / clock.day, ticks.high / clock.day
    reach, margin = -NO_TIME / clock.day, period + 2
    if (
        last - first > period * max(MAX_CALENDAR_PERIODS, 2 * len(ticks.values))
        or first - margin < max(_FIRST_DAY, -reach)
        or last + margin > min(_LAST_DAY, reach)
    ):
        raise SpanError


def _wall_edges(ends: np.ndarray, clock: Clock, grouper: Any) -> tuple[np.ndarray, np.ndarray]:
    """Give the starts of all bins but the first, and the labels of all, in wall-clock time."""
    origin = grouper.origin
    if clock.zone:  # pandas reads some options differently in a zone, so the times keep one
        clock = clock._replace(zone=timezone.utc)
        if isinstance(origin, pd.Timestamp) and origin.tz:
            origin = origin.replace(tzinfo=timezone.utc)
    bin_labels = pd.DatetimeIndex(_bin_sizes(clock.times(ends), grouper, origin=origin).index)
    labels = ticks_of(bin_labels.as_unit(clock.unit))  # type: ignore[arg-type]
    edges = labels[1:] if grouper.label == "left" else labels[:-1]
    if grouper.closed == "left":
        return edges, labels
    at_night = grouper.freq.rule_code.split("-")[0] in _ENDING_AT_NIGHT
    return edges + (clock.day if at_night else 1), labels


def _encode_durations(values: pd.Series | pd.Index, grouper: Any) -> Encoding:
    """pandas starts these bins at the shortest duration, and moves only their labels by offset."""
    if not isinstance(grouper.freq, Tick | Day):
        raise ValueError(
            f"Durations need a fixed frequency such as '7D', not {grouper.freq.freqstr!r}."
        )
    arrow = buffers.arrow_of(values.array)
    durations = pd.TimedeltaIndex(values if arrow is None else arrow.to_pandas())
    lengths = grouper.freq.nanos, 0 if grouper.offset is None else grouper.offset.value
    units = ["s", "ms", "us", "ns"]
    for unit in units[units.index(durations.unit) :]:  # the coarsest that holds both lengths
        tick = Clock(None, unit).nanoseconds
        if math.gcd(*lengths) % tick == 0:
            break
    step, offset = (length // tick for length in lengths)
    dtype: Any = values.dtype
    if unit != durations.unit:
        durations, dtype = durations.as_unit(unit), None  # type: ignore[arg-type]
    ticks = Ticks.of(ticks_of(durations))
    start = ticks.low - (step - 1) if grouper.closed == "right" else ticks.low
    bins = even_bins(ticks, step, start, ticks.low + offset)
    return bins.encoding(
        bins.label_of,
        lambda lengths: pd.array(lengths.view(f"timedelta64[{unit}]"), dtype),  # type: ignore[arg-type]
    )


def _encode_period_dtype(values: pd.Series | pd.Index, grouper: Any) -> Encoding:
    """Let pandas bin the distinct periods."""
    codes, uniques = pd.factorize(values, sort=True)
    periods = pd.PeriodIndex(uniques)
    first, last = ticks_of(periods[[0, -1]].asfreq(grouper.freq)).tolist()
    if (last - first) / grouper.freq.n > max(MAX_CALENDAR_PERIODS, len(codes)) * 40:
        raise SpanError  # pandas makes these bins all at once, so there may be many more
    sizes = _bin_sizes(periods, grouper)
    bins = np.append(np.repeat(np.arange(len(sizes)), sizes), len(sizes))
    return with_missing(
        len(codes), bins[codes].__getitem__, len(sizes), partial(take, sizes.index.array)
    )
