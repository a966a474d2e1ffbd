"""Between instants and what the clocks of a time zone show, both as integer ticks."""

from datetime import tzinfo
from typing import NamedTuple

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
        return ticks_of(self.times(instants).tz_localize(None))

    def shows_once(self, wall: np.ndarray) -> bool:
        """Say that no change of the clocks skips or repeats any of these."""
        return not self._naive(wall).tz_localize(self.zone, "NaT", "NaT").hasnans

    def first_instant(self, wall: ArrayLike) -> np.ndarray:
        """Give the instant at which the clocks first show each of these, or jump past it."""
        naive = self._naive(wall)
        either = (
            naive.tz_localize(self.zone, np.full(len(naive), x), "NaT") for x in (True, False)
        )
        instants = np.minimum(*map(ticks_of, either))
        if (skipped := instants == NO_TIME).any():
            instants[skipped] = self._jump_past(ticks_of(naive)[skipped])
        return instants

    def _jump_past(self, wall: np.ndarray) -> np.ndarray:
        """Bisect by seconds, since pandas' "shift_forward" takes every jump to end on the hour."""
        second = self.day // 86_400
        before, after = (wall - self.day) // second, (wall + self.day) // second
        while (after - before > 1).any():
            middle = (before + after) // 2
            past = self.wall(middle * second) >= wall
            before, after = np.where(past, before, middle), np.where(past, middle, after)
        return after * second

    def _naive(self, ticks: ArrayLike) -> pd.DatetimeIndex:
        values = np.asarray(ticks, np.int64).view(f"datetime64[{self.unit}]")
        return pd.DatetimeIndex(values, copy=False)
