"""The search for slices: sum every segment, take that with the best evidence, and repeat.

One pass over the rows fills a crosstab by several features at once. Its margins give the crosstabs
of their combinations, and runs of those cells give the segments.

A segment's evidence is the smaller of two z-scores: that of all its rows, and that of its open
rows, which no earlier finding holds. So it must be bad, and not only because it overlaps a finding.
"""

from collections.abc import Iterator
from itertools import combinations
from math import prod
from operator import attrgetter
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from pandas_fitstats.engine.sample import Codes
from pandas_fitstats.methods.slicing.features import Feature
from pandas_fitstats.methods.slicing.row_losses import Losses, Totals, add_to_marked
from pandas_fitstats.moments.wide import quiet

_MOST_SEGMENTS = 1 << 18  # of one combination, beyond which its rarest values are left out
_MOST_SHARED_CELLS = 1 << 14  # a crosstab that serves several combinations stays in the cache
_FEW_CELLS = 1 << 11  # these cost less than another pass over any rows
_ROWS_PER_CELL = 32

_PER_CONDITION = 0.95  # a further condition must add so much evidence, or it only trims noise
_LEAST_Z = 1  # a segment within a standard error of the rest is not worth a row
_WIDEST_LATER = 2 / 3  # of the weight: after the first finding, a wider one only says what is easy
_BEYOND_CHANCE = 2  # z-scores above the largest that chance leaves


class Axis(NamedTuple):
    feature: int
    size: int  # the levels from the last one on are merged
    conditions: int


Axes: TypeAlias = tuple[Axis, ...]


class Crosstab(NamedTuple):
    """The features of one pass over the rows, and the combinations of them that it serves."""

    axes: Axes
    combinations: list[Axes]

    def totals(
        self, features: list[Feature], losses: Losses, rows: np.ndarray | None
    ) -> tuple[Totals, Iterator[np.ndarray]]:
        """Give the totals of these rows (or of all), and those of each combination's segments.

        The latter have a row per field of ``Totals``. The losses are those of these rows alone.
        """
        by_cell = losses.totals(self._codes(features, rows))
        whole = Totals(*np.einsum("ij->j", by_cell)[:, None])
        cells = by_cell.reshape(*(axis.size for axis in self.axes), -1)
        return whole, (self._segments(cells, axes, features) for axes in self.combinations)

    def _segments(self, cells: Any, combination: Axes, features: list[Feature]) -> np.ndarray:
        every_dimension: Any = list(range(cells.ndim))
        kept_dimensions: Any = [*map(self.axes.index, combination), cells.ndim - 1]
        sums = np.einsum(cells, every_dimension, kept_dimensions)  # on short axes, beats sum()
        for axis in combination:
            # The first dimension becomes the last, and its levels become its conditions.
            sums = sums.reshape(axis.size, -1).T
            members = features[axis.feature].members
            sums = sums[:, : axis.conditions] if members is None else sums @ members
        return sums.reshape(len(Totals._fields), -1)

    def _codes(self, features: list[Feature], rows: np.ndarray | None) -> Codes:
        size = _cells(self.axes)

        def read(part: slice) -> np.ndarray:
            codes = np.zeros(part.stop - part.start, np.int16 if size < 2**15 else np.int32)
            for axis in self.axes:
                feature = features[axis.feature]
                levels = feature.levels[part] if rows is None else feature.levels.take(rows[part])
                if axis.size < feature.size:
                    levels = np.minimum(levels, axis.size - 1)
                codes *= axis.size
                codes += levels
            return codes

        all_rows = len(features[0].levels)
        return Codes(all_rows if rows is None else len(rows), size, read, part_of=all_rows)


def crosstabs_of(features: list[Feature], depth: int, rows: int) -> list[Crosstab]:
    """Share the combinations of features among passes."""
    axes = [
        Axis(number, feature.size, feature.conditions)
        for number, feature in enumerate(features)
        if feature.conditions
    ]
    most_cells = min(max(rows // _ROWS_PER_CELL, _FEW_CELLS), _MOST_SHARED_CELLS)
    bundles = _bundles(axes, most_cells ** (1 / depth))
    bundle_of = {axis: number for number, bundle in enumerate(bundles) for axis in bundle}

    served: dict[Axes, list[Axes]] = {}
    for count in range(1, depth + 1):
        for combination in combinations(axes, count):
            needed = [bundle_of[axis] for axis in combination]
            crosstab = _axes_of_bundles(needed, bundles, depth)
            if _cells(crosstab) > most_cells:
                combination = crosstab = _trimmed(combination, features)
            served.setdefault(crosstab, []).append(combination)
    return [Crosstab(crosstab, its_combinations) for crosstab, its_combinations in served.items()]


def count_segments(crosstabs: list[Crosstab]) -> int:
    return sum(_segments_of(axes) for crosstab in crosstabs for axes in crosstab.combinations)


def _segments_of(axes: Axes) -> int:
    return prod(axis.conditions for axis in axes)


def _cells(axes: Axes) -> int:
    return prod(axis.size for axis in axes)


def _bundles(axes: list[Axis], most_cells: float) -> list[Axes]:
    """Gather the features, the smallest first, in bundles of at most so many cells."""
    bundles: list[Axes] = []
    for axis in sorted(axes, key=lambda axis: axis.size):
        if bundles and _cells(bundles[-1]) * axis.size <= most_cells:
            bundles[-1] += (axis,)
        else:
            bundles.append((axis,))
    return bundles


def _axes_of_bundles(needed: list[int], bundles: list[Axes], depth: int) -> Axes:
    """Fill the needed bundles up with the first ones, so that other combinations share the pass."""
    first_bundles = range(min(depth, len(bundles)))
    chosen = list(dict.fromkeys([*needed, *first_bundles]))[:depth]
    return tuple(sorted(axis for number in chosen for axis in bundles[number]))


def _trimmed(axes: Axes, features: list[Feature]) -> Axes:
    """Leave out the rarer half of the widest feature's values until few enough segments remain."""
    while len(axes) > 1 and _segments_of(axes) > _MOST_SEGMENTS:
        by_value = [axis for axis in axes if features[axis.feature].members is None]
        widest = max(by_value, key=lambda axis: axis.size, default=None)
        if widest is None or widest.conditions == 1:
            break
        kept = widest.conditions // 2
        halved = Axis(widest.feature, size=kept + 1, conditions=kept)
        axes = tuple(halved if axis is widest else axis for axis in axes)
    return axes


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
        self.competitors: list[int] = []  # the segments with enough rows, in each combination
        self._background, self._group_weight = background, background.whole.weight

        kept, kept_sums = [], []
        for sums in by_combination:
            totals = Totals(*sums)
            is_large, excess = background.has_room_for(totals), background.excess(totals)
            self.competitors.append(int(np.count_nonzero(is_large)))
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
        bounds = self._combination.searchsorted(range(len(self.competitors) + 1))
        for sums, start, stop in zip(by_combination, bounds[:-1], bounds[1:], strict=True):
            self._open_sums[:, start:stop] -= sums.take(self._segment[start:stop], axis=1)

    @quiet
    def best(self) -> Choice | None:
        """Give the segment of the highest merit, and lower ``bound`` for later searches."""
        open_rows, full = Totals(*self._open_sums), self._full_excess
        excess = self._background.excess(open_rows)
        by_chance = np.sqrt(2 * np.log(np.maximum(self.competitors, 1)))[self._combination]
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


class Finding(NamedTuple):
    conditions: list[str]
    direction: int  # in which its value is too far out
    inside: np.ndarray  # marks its rows, as packed bits
    # Marks those of all rows that no earlier finding holds. The first finding has None.
    open_rows: np.ndarray | None
    merit: float
    z: float
    competitors: int  # the segments searched in its combination of features


class _Taken(NamedTuple):
    rows: np.ndarray
    losses: Losses  # of those rows


class Searcher:
    """Gives the findings in one direction among one group's rows, the best first."""

    def __init__(
        self,
        features: list[Feature],
        crosstabs: list[Crosstab],
        losses: Losses,
        direction: int,
        min_n: int,
    ) -> None:
        self._features, self._losses, self._direction = features, losses, direction
        self._findings = 0
        self._taken_by = np.zeros(len(losses.values), np.int16)  # each row's finding, from 1
        self._candidates = []
        variances = losses.variances()
        for crosstab in crosstabs:
            whole, by_combination = crosstab.totals(features, losses, None)
            background = Background(whole, *variances, min_n, losses.is_paired, losses.ideal)
            self._candidates.append(Candidates(crosstab, by_combination, background))

    @property
    def combinations(self) -> int:
        """Count those that have any segment of enough rows."""
        return sum(int(np.count_nonzero(candidates.competitors)) for candidates in self._candidates)

    def __iter__(self) -> Iterator[Finding]:
        while (finding := self._next()) is not None:
            yield finding
            self._findings += 1
            newly_taken = finding.inside
            if finding.open_rows is not None:
                newly_taken = newly_taken & finding.open_rows
            add_to_marked(self._taken_by, newly_taken, self._findings)

    def _next(self) -> Finding | None:
        """Bring up to date only the crosstabs that could still hold the best segment."""
        winner: tuple[Candidates, Choice] | None = None
        highest_merit = -np.inf
        taken_since: dict[int, _Taken] = {}
        for candidates in sorted(self._candidates, key=attrgetter("bound"), reverse=True):
            if candidates.bound <= highest_merit:
                break
            self._update(candidates, taken_since)
            choice = candidates.best()
            if choice is not None and choice.merit > highest_merit:
                winner, highest_merit = (candidates, choice), choice.merit
        return None if winner is None else self._finding(*winner)

    def _update(self, candidates: Candidates, taken_since: dict[int, _Taken]) -> None:
        """Close the rows that later findings took. The next crosstab often needs the same ones."""
        seen = candidates.findings_seen
        if seen == self._findings:
            return
        if seen not in taken_since:
            taken_since.clear()  # each entry may be as large as a column
            rows = np.flatnonzero(self._taken_by > seen)
            taken_since[seen] = _Taken(rows, self._losses.take(rows))
        taken = taken_since[seen]
        candidates.close_rows(*candidates.crosstab.totals(self._features, taken.losses, taken.rows))
        candidates.findings_seen = self._findings

    def _finding(self, candidates: Candidates, choice: Choice) -> Finding:
        axes = candidates.crosstab.combinations[choice.combination]
        numbers = np.unravel_index(choice.segment, [axis.conditions for axis in axes])
        conditions, inside = [], np.ones(len(self._taken_by), bool)
        for axis, number in zip(axes, map(int, numbers), strict=True):
            feature = self._features[axis.feature]
            conditions.append(feature.describe(number))
            inside &= feature.selects(number)
        return Finding(
            conditions=conditions,
            direction=self._direction,
            inside=np.packbits(inside),
            open_rows=np.packbits(self._taken_by == 0) if self._findings else None,
            merit=choice.merit,
            z=choice.z,
            competitors=candidates.competitors[choice.combination],
        )
