"""Integer ticks in consecutive bins, found by arithmetic and with no sort."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from pandas_fitstats.codes.clocks import NO_TIME
from pandas_fitstats.codes.encoding import Encoding
from pandas_fitstats.loops.sample import Codes
from pandas_fitstats.support.threads import scan

_Map = Callable[[np.ndarray], np.ndarray]

_LATEST = np.iinfo(np.int64).max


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
