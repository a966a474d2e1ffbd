"""Between instants and what the clocks of a time zone show, both as integer ticks."""

from datetime import tzinfo
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

NO_TIME = np.iinfo(np.int64).min  # the ticks of NaT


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
