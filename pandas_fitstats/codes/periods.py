"""Times as codes of consecutive bins, the same bins as ``pd.Grouper(freq=...)`` makes.

pandas is asked only where the bins lie. Rows are then binned by arithmetic, with no sort.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries.offsets import Day, Tick

from pandas_fitstats.codes import buffers
from pandas_fitstats.codes.encoding import Encoding, encode, take, with_missing
from pandas_fitstats.loops.sample import Codes
from pandas_fitstats.support.threads import scan

_NAT = np.iinfo(np.int64).min
_ENDING_AT_NIGHT = {"W", "ME", "QE", "YE", "BME", "BQE", "BYE"}  # these bins include their last day
_ZONE_STEP = pd.Timedelta(minutes=15)  # time zones differ from UTC by multiples of it

# The number of bins, the bin of each time in ticks, and the label of each bin.
_Bins = tuple[int, Callable[[np.ndarray], np.ndarray], Callable[[np.ndarray], Any]]


def encode_periods(values: pd.Series | pd.Index, grouper: Any, described: str) -> Encoding:
    dtype = values.dtype
    if isinstance(dtype, pd.PeriodDtype) or dtype.kind == "m":
        return _through_pandas(values, grouper)
    # A column that is all gaps may have any dtype. One with no rows has only its dtype to go by.
    if dtype.kind != "M" and (values.notna().any() or not (len(values) or dtype == np.object_)):
        example = "".join(f" and it holds {value!r:.80}" for value in list(values.dropna()[:1]))
        raise TypeError(
            f"{described} must hold times, but its dtype is {dtype}{example}. "
            "Convert it first with pd.to_datetime."
        )
    times = _datetimes(values)
    ticks = times.asi8  # type: ignore[attr-defined]
    low, high, has_missing = _extremes(ticks)
    if low > high:
        return encode(buffers.plain(values))
    fixed = isinstance(grouper.freq, Tick | Day) and not (
        isinstance(grouper.freq, Day) and times.tz
    )
    size, bin_of, label_of = (_fixed_bins if fixed else _calendar_bins)(times, low, high, grouper)

    def read(rows: slice) -> np.ndarray:
        block = ticks[rows]
        if has_missing:
            return np.where(block == _NAT, size, bin_of(np.maximum(block, low)))
        return bin_of(block)

    def labels(codes: np.ndarray) -> Any:
        found = _from_ticks(
            np.where(codes == size, _NAT, label_of(np.minimum(codes, size - 1))), times
        )
        return found.array.astype(dtype, copy=False)

    return Encoding(Codes(len(ticks), size + 1, read), labels, size)


def portable(grouper: Any, values: pd.Series | pd.Index, described: str) -> Encoding:
    """Bin one chunk's times so that ``grouper`` can bin the labels of all chunks later.

    These bins lie alike in every chunk, and each is inside one of the final bins. The first is
    labelled with the earliest time itself, on which the final bins may depend.
    """
    if isinstance(values.dtype, pd.PeriodDtype) or values.dtype.kind == "m":
        return encode(buffers.plain(values))
    options = _options(grouper) | {"label": grouper.closed}
    if not isinstance(grouper.freq, Tick) or isinstance(grouper.freq, Day):
        options["freq"] = grouper.freq.base
    elif grouper.origin == "start_day" and values.dtype.kind == "M":
        midnights, earliest = pd.Timedelta(days=1), _datetimes(values).min()
        if earliest.tzinfo:
            midnights = _ZONE_STEP
            if pd.Timedelta(earliest.utcoffset()) % midnights:  # type: ignore[arg-type]
                raise ValueError(
                    f"{described}: at {earliest} the zone's offset is no whole quarter of an hour, "
                    "so bins would differ between chunks. Use origin='epoch' or a timestamp."
                )
        options["freq"] = pd.Timedelta(math.gcd(grouper.freq.nanos, midnights.value))
    fine = encode_periods(values, pd.Grouper(**options), described)

    def labels(codes: np.ndarray) -> Any:
        found = fine.labels(codes).copy()
        if fine.missing > 0:
            found[codes == codes.min()] = values.min()
        return found

    return fine._replace(labels=labels)


def _options(grouper: Any) -> dict[str, Any]:
    return {
        name: getattr(grouper, name) for name in ("freq", "closed", "label", "origin", "offset")
    }


def _bin_sizes(times: pd.Index, grouper: Any) -> pd.Series:
    return pd.Series(0, index=times).groupby(pd.Grouper(**_options(grouper))).size()


def _datetimes(values: pd.Series | pd.Index) -> pd.DatetimeIndex:
    if values.dtype.kind != "M":
        return pd.DatetimeIndex(np.full(len(values), "NaT", "datetime64[ns]"))
    if (chunked := buffers.arrow_of(values.array)) is not None:
        return pd.DatetimeIndex(chunked.to_pandas(date_as_object=False))
    return pd.DatetimeIndex(values, copy=False)


def _from_ticks(ticks: Any, like: pd.DatetimeIndex) -> pd.DatetimeIndex:
    times = pd.DatetimeIndex(np.asarray(ticks, np.int64).view(f"datetime64[{like.unit}]"))
    return times.tz_localize("UTC").tz_convert(like.tz) if like.tz else times


def _extremes(ticks: np.ndarray) -> tuple[int, int, bool]:
    def of_block(rows: slice) -> tuple[int, int, bool]:
        block, never = ticks[rows], -1 - _NAT
        low = block.min(initial=never)
        known = block[block != _NAT].min(initial=never) if low == _NAT else low
        return int(known), int(block.max(initial=_NAT)), bool(low == _NAT)

    lows, highs, gaps = zip(*scan(of_block, len(ticks)), strict=True)
    return min(lows), max(highs), any(gaps)


def _fixed_bins(times: pd.DatetimeIndex, low: int, high: int, grouper: Any) -> _Bins:
    """One bin fixes them all, so there may be more of them than memory could hold."""
    step = grouper.freq.nanos // pd.Timedelta(1, times.unit).value
    if step * pd.Timedelta(1, times.unit).value != grouper.freq.nanos:
        raise ValueError(
            f"The frequency {grouper.freq.freqstr!r} is finer than times in {times.unit!r} can "
            "show. Use a coarser one, or convert the times with .dt.as_unit('ns')."
        )
    anchor = _from_ticks([high if grouper.origin in ("end", "end_day") else low], times)
    label = int(_bin_sizes(anchor, grouper).index.asi8[0])  # type: ignore[attr-defined]
    shift = step * (grouper.label == "right") - (grouper.closed == "right")  # from start to label
    start = low - (low - (label - shift)) % step

    def bin_of(ticks: np.ndarray) -> np.ndarray:
        return ((ticks - start).view(np.uint64) // np.uint64(step)).view(np.int64)

    return (
        (high - start) // step + 1,
        bin_of,
        lambda codes: codes.astype(np.int64) * step + (start + shift),
    )


def _calendar_bins(times: pd.DatetimeIndex, low: int, high: int, grouper: Any) -> _Bins:
    labels = pd.DatetimeIndex(_bin_sizes(_from_ticks([low, high], times), grouper).index)
    between = labels[1:] if grouper.label == "left" else labels[:-1]
    if grouper.closed == "right" and grouper.freq.rule_code.split("-")[0] in _ENDING_AT_NIGHT:
        last_tick = np.timedelta64(1, "D") - np.timedelta64(1, times.unit)
        between = (between.tz_localize(None) + last_tick).tz_localize(times.tz)
    starts = between.as_unit(times.unit).asi8 + (grouper.closed == "right")  # type: ignore[attr-defined]
    label_of = labels.as_unit(times.unit).asi8.take  # type: ignore[attr-defined]

    # Bins start on a grid of whole days or hours, and a table over that grid beats a search.
    step = int(np.gcd.reduce(np.diff(starts))) if len(starts) > 1 else 0
    if not step or (high - low) // step > len(times) or high - low + step >= 2**63:
        return len(labels), lambda ticks: starts.searchsorted(ticks, "right"), label_of
    origin = low - (low - int(starts[0])) % step
    table = starts.searchsorted(origin + step * np.arange((high - origin) // step + 1), "right")
    return len(labels), lambda ticks: table.take((ticks - origin) // step), label_of


def _through_pandas(values: pd.Series | pd.Index, grouper: Any) -> Encoding:
    """Let pandas bin the distinct durations or periods."""
    codes, uniques = pd.factorize(values, sort=True)
    sizes = _bin_sizes(pd.Index(uniques), grouper)
    bins = np.append(np.repeat(np.arange(len(sizes)), sizes), len(sizes))
    return with_missing(
        len(codes), bins[codes].__getitem__, len(sizes), partial(take, sizes.index.array)
    )
