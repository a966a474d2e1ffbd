"""Times as codes of consecutive bins, the same bins as ``pd.Grouper(freq=...)`` makes.

pandas is asked only where the bins lie, and about the calendar only in wall-clock time, where no
midnight is skipped or repeated.
"""

import math
from collections.abc import Callable
from datetime import timezone, tzinfo
from functools import lru_cache, partial
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pandas.tseries.offsets import BaseOffset, Day, Tick, Week

from pandas_fitstats.engine.sample import Codes
from pandas_fitstats.keys import buffers
from pandas_fitstats.keys.encoding import Encoding, encode, take, with_missing
from pandas_fitstats.support.threads import scan

NO_TIME = np.iinfo(np.int64).min  # the ticks of NaT

_Map = Callable[[np.ndarray], np.ndarray]

_LATEST = np.iinfo(np.int64).max

MAX_CALENDAR_PERIODS = 50_000  # or two for each row; pandas finds them one by one

_ENDING_AT_NIGHT = {"W", "ME", "QE", "YE", "BME", "BQE", "BYE"}  # these bins include their last day
_ZONE_STEP = pd.Timedelta(minutes=15)  # time zones differ from UTC by multiples of it
_FIRST_DAY, _LAST_DAY = np.array(["0001-01-01", "9999-12-31"], "M8[D]").view(np.int64).tolist()


def ticks_of(times: pd.Index) -> np.ndarray:
    return times.asi8  # type: ignore[attr-defined]


class Clock(NamedTuple):
    zone: tzinfo | None
    unit: str

    @property
    def nanoseconds(self) -> int:
        """The length of a tick."""
        return {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}[self.unit]

    @property
    def day(self) -> int:
        return 86_400 * 10**9 // self.nanoseconds

    def times(self, instants: ArrayLike) -> pd.DatetimeIndex:
        times = self._naive(instants)
        return times.tz_localize("UTC").tz_convert(self.zone) if self.zone else times

    def wall(self, instants: ArrayLike) -> np.ndarray:
        """Give what the clocks show at these instants."""
        if not self.zone:
            return np.asarray(instants, np.int64)
        return ticks_of(self.times(instants).tz_localize(None))

    def first_instant(self, wall: ArrayLike) -> np.ndarray:
        """Give the instant at which the clocks first show each of these, or jump past it."""
        wall = np.asarray(wall, np.int64)
        instants = self._localized(wall, "NaT")
        if len(odd := np.flatnonzero(instants == NO_TIME)):
            instants[odd] = np.minimum(*self._both(wall[odd]))
            for skipped in np.flatnonzero(instants == NO_TIME):
                instants[skipped] = self._jump_past(int(wall[skipped]))
        return instants

    def goes_back_over(self, wall: np.ndarray) -> bool:
        """Say if the clocks, having reached one of these, later show an earlier time."""
        odd = wall[self._localized(wall, "NaT") == NO_TIME]
        if not len(odd):
            return False
        last = np.maximum(*self._both(odd))
        repeated = last != NO_TIME
        return bool((self.wall(last[repeated] - 1) < odd[repeated]).any())

    def _both(self, wall: np.ndarray) -> list[np.ndarray]:
        """Give the two instants of each time that is repeated."""
        return [self._localized(wall, np.full(len(wall), summer)) for summer in (True, False)]

    def _localized(self, wall: np.ndarray, ambiguous: Literal["NaT"] | np.ndarray) -> np.ndarray:
        return ticks_of(self._naive(wall).tz_localize(self.zone, ambiguous, "NaT")).copy()

    def _jump_past(self, wall: int) -> int:
        """Try each second, since pandas' "shift_forward" takes every jump to end on the hour."""
        second = self.day // 86_400
        around = np.array([wall + self.day, wall - self.day], np.int64)
        zone_offsets = self.wall(around) - around
        earliest, latest = (wall - zone_offsets) // second
        instants = np.arange(earliest, latest + 2, dtype=np.int64) * second
        return int(instants[(self.wall(instants) >= wall).argmax()])

    def _naive(self, ticks: ArrayLike) -> pd.DatetimeIndex:
        values = np.asarray(ticks, np.int64).view(f"datetime64[{self.unit}]")
        return pd.DatetimeIndex(values, copy=False)


class Ticks(NamedTuple):
    values: np.ndarray  # int64, with NO_TIME where one is missing
    low: int  # above ``high`` if all are missing
    high: int
    has_missing: bool

    @classmethod
    def of(cls, values: np.ndarray) -> "Ticks":
        def of_block(rows: slice) -> tuple[int, int, bool]:
            block = values[rows]
            low = block.min(initial=_LATEST)
            has_missing = bool(low == NO_TIME)
            if has_missing:
                low = block[block != NO_TIME].min(initial=_LATEST)
            return int(low), int(block.max(initial=NO_TIME)), has_missing

        lows, highs, gaps = zip(*scan(of_block, len(values)), strict=True)
        return cls(values, min(lows), max(highs), any(gaps))


class Bins(NamedTuple):
    ticks: Ticks
    size: int
    bin_of: _Map  # from ticks to bins
    label_of: _Map  # from bins to ticks
    start_of: _Map  # from bins to their first ticks, but none before the lowest

    def encoding(self, tick_of: _Map, as_values: Callable[[np.ndarray], Any]) -> Encoding:
        """Code the rows by bin, with the missing value last, and name each bin by one tick."""
        ticks, size = self.ticks, self.size

        def read(rows: slice) -> np.ndarray:
            block = ticks.values[rows]
            if ticks.has_missing:
                return np.where(block == NO_TIME, size, self.bin_of(np.maximum(block, ticks.low)))
            return self.bin_of(block)

        def labels(codes: np.ndarray) -> Any:
            codes = codes.astype(np.int64, copy=False)
            return as_values(np.where(codes == size, NO_TIME, tick_of(np.minimum(codes, size - 1))))

        return Encoding(Codes(len(ticks.values), size + 1, read), labels, size)


def even_bins(ticks: Ticks, step: int, start: int, label: int) -> Bins:
    """Bins of one length, given the first one's start and label. There may be any number."""
    size = (ticks.high - start) // step + 1
    last_label = label + (size - 1) * step
    if min(start, label) <= NO_TIME or max(last_label, 2 * size, step) > _LATEST:
        raise OverflowError

    def bin_of(values: np.ndarray) -> np.ndarray:
        distances = (values - np.int64(start)).view(np.uint64)  # they may pass 2**63
        distances //= np.uint64(step)
        return distances.view(np.int64)

    return Bins(
        ticks,
        size,
        bin_of,
        lambda bins: bins * np.int64(step) + np.int64(label),
        lambda bins: np.maximum(bins * np.int64(step) + np.int64(start), ticks.low),
    )


def uneven_bins(ticks: Ticks, starts: np.ndarray, labels: np.ndarray) -> Bins:
    """Bins with these labels, given where each but the first starts."""
    low, high = ticks.low, ticks.high
    start_of = np.maximum(np.insert(starts, 0, low), low).take

    def search(values: np.ndarray) -> np.ndarray:
        return starts.searchsorted(values, "right")

    bins = Bins(ticks, len(labels), search, labels.take, start_of)

    # Bins start on a grid of whole days or hours, and a table over that grid beats a search.
    step = int(np.gcd.reduce(np.diff(starts))) if len(starts) > 1 else 0
    if not step or (high - low) // step > len(ticks.values) or high - low + step > _LATEST:
        return bins
    origin = low - (low - int(starts[0])) % step
    table = bins.bin_of(origin + step * np.arange((high - origin) // step + 1, dtype=np.int64))
    return bins._replace(bin_of=lambda values: table.take((values - origin) // step))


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
    most_days, margin = -NO_TIME / clock.day, period + 2
    if (
        last - first > period * max(MAX_CALENDAR_PERIODS, 2 * len(ticks.values))
        or first - margin < max(_FIRST_DAY, -most_days)
        or last + margin > min(_LAST_DAY, most_days)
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
