"""The search for slices: take the segment with the best evidence, set its rows aside, repeat.

A segment's evidence is the smaller of two z-scores: that of all its rows, and that of the rows
which no earlier finding holds. So it must be bad, and not only because it overlaps a finding.
"""

from collections.abc import Iterator
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from pandas_fitstats.methods.slices.features import Feature
from pandas_fitstats.methods.slices.losses import Losses, Totals
from pandas_fitstats.methods.slices.segments import Table, tables_of
from pandas_fitstats.stats.wide import quiet
from pandas_fitstats.support.threads import blocks

_PER_CONDITION = 0.95  # a further condition must add so much evidence, or it only trims noise
_LEAST_Z = 1  # a segment within a standard error of the rest is not worth a row
_WIDEST_LATER = 2 / 3  # of the weight: after the first finding, a wider one only says what is easy
_BEYOND_CHANCE = 2  # z-scores above the largest that chance leaves


class Finding(NamedTuple):
    conditions: list[str]
    inside: np.ndarray  # marks its rows, as packed bits
    open_rows: np.ndarray  # marks those of all rows that no earlier finding holds
    z: float
    rivals: int  # the segments searched in its combination of features


def add_bits(codes: np.ndarray, bits: np.ndarray, step: int) -> None:
    """Add a step to the codes that packed bits mark, a block at a time."""
    for rows in blocks(len(codes), 1 << 18):
        marks = np.unpackbits(bits[rows.start // 8 :], count=rows.stop - rows.start)
        codes[rows] += np.multiply(marks, step, dtype=np.int16)


class _Background(NamedTuple):
    """The rows that segments are part of, and are judged against."""

    whole: Totals  # of one element
    variance: float  # of the capped losses
    uncapped_variance: float
    min_n: int
    paired: bool

    def has_room_for(self, own: Totals) -> np.ndarray:
        """Mark the segments with enough rows, which also leave some."""
        return (own.n >= self.min_n) & (own.n < self.whole.n)

    def gap(self, own: Totals) -> np.ndarray:
        """Give how far the uncapped mean loss is above the other rows', or the baseline's."""
        others = (self.whole.uncapped - own.uncapped) / (self.whole.weight - own.weight)
        return own.uncapped / own.weight - (0 if self.paired else others)

    def z_scores(self, own: Totals) -> tuple[np.ndarray, np.ndarray]:
        """Give the capped gap in standard errors, if all rows' losses varied alike.

        The second score is the one to rank by. It differs where the model loses to the baseline
        overall, since it then leaves out that overall loss.
        """
        whole = self.whole
        mean = whole.capped / whole.weight
        if self.paired:
            error = np.sqrt((self.variance + mean**2) * own.weight_squares)
            return own.capped / error, (own.capped - own.weight * np.maximum(mean, 0)) / error
        share, others = own.weight / whole.weight, whole.weight_squares - own.weight_squares
        error = np.sqrt(self.variance * (own.weight_squares * (1 - share) ** 2 + others * share**2))
        z = (own.capped - own.weight * mean) / error
        return z, z


class _Candidates:
    """The segments of one table that may still be found, with totals over the rows not taken."""

    @quiet
    def __init__(self, table: Table, segments: Iterator[np.ndarray], rest: _Background) -> None:
        self.table, self.rest, self.findings_seen = table, rest, 0
        self.total_weight = rest.whole.weight
        self.rivals, kept, parts = [], [], []
        for sums in segments:
            totals = Totals(*sums)
            large = rest.has_room_for(totals)
            self.rivals.append(int(np.count_nonzero(large)))
            worse = (rest.gap(totals) > 0) & (rest.z_scores(totals)[0] > _LEAST_Z)
            kept.append(np.flatnonzero(large & worse))
            parts.append(sums.take(kept[-1], axis=1))
        self.combination = np.repeat(range(len(kept)), [len(x) for x in kept])
        self.segment, self.sums = np.concatenate(kept), np.concatenate(parts, axis=1)
        own = Totals(*self.sums)
        self.full = np.array([own.weight, rest.gap(own), *rest.z_scores(own)])
        self.bound = np.inf  # no segment's merit can pass it any more

    def subtract(self, segments: Iterator[np.ndarray]) -> None:
        whole = Totals(*np.subtract(self.rest.whole, next(segments)))
        self.rest = self.rest._replace(whole=whole)
        ends = self.combination.searchsorted(range(len(self.rivals) + 1))
        for sums, start, stop in zip(segments, ends, ends[1:], strict=False):
            self.sums[:, start:stop] -= sums.take(self.segment[start:stop], axis=1)

    @quiet
    def best(self) -> tuple[float, int, float]:
        """Give the highest merit, and the position and z-score of the segment that has it."""
        own, (full_weight, full_gap, full_z, full_excess) = Totals(*self.sums), self.full
        gap, (z, excess) = self.rest.gap(own), self.rest.z_scores(own)
        by_chance = np.sqrt(2 * np.log(np.maximum(self.rivals, 1)))[self.combination]
        depths = np.array([len(axes) for axes in self.table.combinations])
        discount = (_PER_CONDITION**depths)[self.combination]

        possible = self.rest.has_room_for(own) & (own.weight >= full_weight / 2)
        if self.findings_seen:
            possible &= full_weight <= _WIDEST_LATER * self.total_weight
        self.bound = np.max(full_excess * discount - by_chance, where=possible, initial=-np.inf)
        # One that owes most of its gap to earlier findings must be clearly bad without them.
        on_its_own = (gap >= full_gap / 2) | ((z > by_chance + _BEYOND_CHANCE) & (gap > 0))
        worse = possible & on_its_own & (z > 0) & np.isfinite(z)
        if not worse.any():
            return -np.inf, 0, 0.0
        merit = np.where(worse, np.minimum(excess, full_excess) * discount - by_chance, -np.inf)
        at = int(merit.argmax())
        scores = [z[at], full_z[at]]
        if self.rest.paired:  # a baseline's rare large errors count, though most slices miss them
            scores.append(
                own.uncapped[at] / np.sqrt(self.rest.uncapped_variance * own.weight_squares[at])
            )
        return merit[at], at, min(scores)


class Searcher:
    """Gives the findings among one group's rows, the best first."""

    def __init__(self, features: list[Feature], losses: Losses, depth: int, min_n: int) -> None:
        self.features, self.losses = features, losses
        self.taken_by = np.zeros(len(losses.values), np.int16)  # each row's finding, from 1
        variance, uncapped = losses.variances()

        def candidates(table: Table) -> _Candidates:
            segments = table.totals(features, losses, None)
            rest = _Background(
                Totals(*next(segments)), variance, uncapped, max(min_n, 1), losses.paired
            )
            return _Candidates(table, segments, rest)

        self.candidates = list(map(candidates, tables_of(features, depth, len(losses.values))))

    @property
    def combinations(self) -> int:
        """Count those that have any segment of enough rows."""
        return sum(int(np.count_nonzero(x.rivals)) for x in self.candidates)

    def __iter__(self) -> Iterator[Finding]:
        count = 0
        while finding := self._next(count):
            yield finding
            count += 1
            add_bits(self.taken_by, finding.inside & finding.open_rows, count)

    def _next(self, count: int) -> Finding | None:
        """Bring up to date only the tables that could still hold the best segment."""
        highest, winner = -np.inf, None
        seen, rows = count, None
        for candidates in sorted(self.candidates, key=attrgetter("bound"), reverse=True):
            if candidates.bound <= highest:
                break
            if candidates.findings_seen < count:
                if seen != candidates.findings_seen:
                    seen, rows = candidates.findings_seen, None  # frees the old ones first
                    rows = np.flatnonzero(self.taken_by > seen)
                candidates.subtract(candidates.table.totals(self.features, self.losses, rows))
                candidates.findings_seen = count
            merit, at, z = candidates.best()
            if merit > highest:
                highest, winner = merit, (candidates, at, z)
        return winner and self._finding(*winner)

    def _finding(self, candidates: _Candidates, at: int, z: float) -> Finding:
        combination = candidates.combination[at]
        axes = candidates.table.combinations[combination]
        numbers = np.unravel_index(candidates.segment[at], [axis.conditions for axis in axes])
        texts, inside = [], np.ones(len(self.taken_by), bool)
        for axis, number in zip(axes, map(int, numbers), strict=True):
            texts.append(self.features[axis.feature].describe(number))
            inside &= self.features[axis.feature].selects(number)
        marks = np.packbits(inside), np.packbits(self.taken_by == 0)
        return Finding(texts, *marks, z, candidates.rivals[combination])
