"""The segments that may still be found, and how much evidence there is against each.

A segment's evidence is the smaller of two z-scores: that of all its rows, and that of its open
rows, which no earlier finding holds. So it must be bad, and not only because it overlaps a finding.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pandas_fitstats.methods.slices.losses import Totals
from pandas_fitstats.methods.slices.segments import Crosstab
from pandas_fitstats.stats.wide import quiet

_PER_CONDITION = 0.95  # a further condition must add so much evidence, or it only trims noise
_LEAST_Z = 1  # a segment within a standard error of the rest is not worth a row
_WIDEST_LATER = 2 / 3  # of the weight: after the first finding, a wider one only says what is easy
_BEYOND_CHANCE = 2  # z-scores above the largest that chance leaves


class Excess(NamedTuple):
    """How far the losses of some segments are above the other rows', or above the baseline's."""

    gap: np.ndarray  # in the uncapped mean loss
    z: np.ndarray  # the capped gap in standard errors, if all rows' losses varied alike
    ranking_z: np.ndarray  # the same, less any loss to the baseline that the whole group has


class Background(NamedTuple):
    """The rows that segments are part of, and are judged against."""

    whole: Totals  # of one element
    capped_variance: float
    uncapped_variance: float
    min_n: int
    is_paired: bool
    ideal: float | None

    def without(self, taken: Totals) -> "Background":
        return self._replace(whole=Totals(*np.subtract(self.whole, taken)))

    def has_room_for(self, segments: Totals) -> np.ndarray:
        """Mark the segments with enough rows, which also leave some."""
        return (segments.n >= self.min_n) & (segments.n < self.whole.n)

    def excess(self, segments: Totals) -> Excess:
        return self._over_baseline(segments) if self.is_paired else self._over_others(segments)

    def _over_baseline(self, segments: Totals) -> Excess:
        mean = self.whole.capped / self.whole.weight
        error = np.sqrt((self.capped_variance + mean**2) * segments.weight_squares)
        beyond_group = segments.capped - segments.weight * np.maximum(mean, 0)
        gap = segments.uncapped / segments.weight
        return Excess(gap, segments.capped / error, beyond_group / error)

    def _over_others(self, segments: Totals) -> Excess:
        whole, handicap = self.whole, self._handicap()
        share = segments.weight / whole.weight
        other_squares = whole.weight_squares - segments.weight_squares
        squares = segments.weight_squares * (1 - share) ** 2 + other_squares * share**2
        expected = segments.weight * (whole.capped / whole.weight + handicap)
        z = (segments.capped - expected) / np.sqrt(self.capped_variance * squares)

        above_mean = segments.uncapped / segments.weight - whole.uncapped / whole.weight
        return Excess((above_mean - handicap) / (1 - share), z, z)

    def _handicap(self) -> np.ndarray | float:
        """Where the group misses the ideal on the other side, a segment must miss it by more."""
        if self.ideal is None:
            return 0.0
        return 2 * np.maximum(self.ideal - self.whole.uncapped / self.whole.weight, 0)


class Choice(NamedTuple):
    merit: float
    combination: int  # its position in the crosstab
    segment: int  # its position in the combination
    z: float


class Candidates:
    """The segments of one crosstab that may still be found, with totals over their open rows."""

    @quiet
    def __init__(
        self, crosstab: Crosstab, by_combination: Iterator[np.ndarray], background: Background
    ) -> None:
        self.crosstab = crosstab
        self.findings_seen = 0  # whose rows are no longer in the totals
        self.bound = np.inf  # no segment's merit can pass it any more
        self.rivals: list[int] = []  # the segments with enough rows, in each combination
        self._background, self._group_weight = background, background.whole.weight

        kept, kept_sums = [], []
        for sums in by_combination:
            totals = Totals(*sums)
            is_large, excess = background.has_room_for(totals), background.excess(totals)
            self.rivals.append(int(np.count_nonzero(is_large)))
            kept.append(np.flatnonzero(is_large & (excess.gap > 0) & (excess.z > _LEAST_Z)))
            kept_sums.append(sums.take(kept[-1], axis=1))
        self._combination = np.repeat(range(len(kept)), [len(segments) for segments in kept])
        self._segment = np.concatenate(kept)
        self._open_sums = np.concatenate(kept_sums, axis=1)

        full = Totals(*self._open_sums)
        self._full_weight, self._full_excess = full.weight.copy(), background.excess(full)

    def close_rows(self, whole: Totals, by_combination: Iterator[np.ndarray]) -> None:
        """Subtract the totals of rows that a finding has taken."""
        self._background = self._background.without(whole)
        bounds = self._combination.searchsorted(range(len(self.rivals) + 1))
        for sums, start, stop in zip(by_combination, bounds[:-1], bounds[1:], strict=True):
            self._open_sums[:, start:stop] -= sums.take(self._segment[start:stop], axis=1)

    @quiet
    def best(self) -> Choice | None:
        """Give the segment of the highest merit, and lower ``bound`` for later searches."""
        open_rows, full = Totals(*self._open_sums), self._full_excess
        excess = self._background.excess(open_rows)
        by_chance = np.sqrt(2 * np.log(np.maximum(self.rivals, 1)))[self._combination]
        depths = np.array([len(axes) for axes in self.crosstab.combinations])
        discount = (_PER_CONDITION**depths)[self._combination]

        is_possible = self._is_possible(open_rows)
        full_merit = full.ranking_z * discount - by_chance
        self.bound = np.max(full_merit, where=is_possible, initial=-np.inf)

        # One that owes most of its gap to earlier findings must be clearly bad without them.
        is_clearly_bad = (excess.z > by_chance + _BEYOND_CHANCE) & (excess.gap > 0)
        stands_alone = (excess.gap >= full.gap / 2) | is_clearly_bad
        is_worse = is_possible & stands_alone & (excess.z > 0) & np.isfinite(excess.z)
        if not is_worse.any():
            return None
        merit = np.minimum(excess.ranking_z * discount - by_chance, full_merit)
        best = int(np.where(is_worse, merit, -np.inf).argmax())
        z = min(excess.z[best], full.z[best], self._uncapped_z(open_rows, best))
        return Choice(merit[best], self._combination[best], self._segment[best], z)

    def _is_possible(self, open_rows: Totals) -> np.ndarray:
        is_mostly_open = open_rows.weight >= self._full_weight / 2
        is_possible = self._background.has_room_for(open_rows) & is_mostly_open
        if self.findings_seen:
            is_possible &= self._full_weight <= _WIDEST_LATER * self._group_weight
        return is_possible

    def _uncapped_z(self, open_rows: Totals, at: int) -> float:
        """A baseline's rare large errors count, though most slices miss them."""
        if not self._background.is_paired:
            return np.inf
        variance = self._background.uncapped_variance * open_rows.weight_squares[at]
        return float(open_rows.uncapped[at] / np.sqrt(variance))
