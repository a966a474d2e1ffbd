"""The delete-one-unit jackknife, for any statistic of moments and all groups at once."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np

from pandas_fitstats.inference.units import Units as Units
from pandas_fitstats.inference.units import within_losses as within_losses
from pandas_fitstats.stats.moments import Moments, merge
from pandas_fitstats.stats.pooling import Ranges, pool
from pandas_fitstats.stats.wide import Real, in_range, narrow, quiet
from pandas_fitstats.support.threads import in_threads

R = TypeVar("R")

# From moments without a unit, and their groups' numbers, to how far each statistic moved.
Change: TypeAlias = Callable[[Moments, np.ndarray], np.ndarray]

_BATCH = 1 << 15
_DOMINANT = 2.0**-8  # a unit that leaves less than this of a sum is not subtracted from it
_MOST_COPIES = 1 << 20
MIN_UNITS = 5
_LEAST_FREEDOM = 5  # that kurtosis can leave; in a few units it is mostly noise
_UNSEEN_SKEW = 1.25  # a sample tends to lack the rare units that make its population skewed


class Spread(NamedTuple):
    units: np.ndarray  # per group
    effective_units: np.ndarray  # per group: (Σw)²/Σw² over its units
    error: np.ndarray  # the standard error, per statistic and group; not finite where unstable
    freedom: np.ndarray  # its degrees of freedom
    skew: np.ndarray | float = 0.0  # of the statistic: positive where a few units raise it


def jackknife(groups: Moments, units: Units, change: Change) -> Spread:
    """Measure how much the statistics vary when each unit is left out."""
    alike = Ranges.of_runs(list(units.ranges), len(groups))
    if 0 < 2 * len(alike.first) <= len(groups):
        # Groups of the same units are the same, as a window is over empty periods.
        once = units._replace(ranges=units.ranges.take(alike.first))
        spread = jackknife(groups[alike.first], once, lambda rest, i: change(rest, alike.first[i]))
        return Spread(*(np.repeat(values, alike.length, axis=-1) for values in spread))

    def measure(position: np.ndarray, group: np.ndarray, unit: Moments, rest: Moments) -> _Powers:
        used = unit.n > 0
        moved = change(rest, group)
        part, whole = (unit.weight, groups.weight) if units.by_weight else (unit.n, groups.n)
        share = narrow(in_range(np.divide, part, whole[group]))
        count = used.astype(float)
        if units.copies:
            count, taken = (np.where(used, x, 1.0) for x in units.copies(position))
            count, moved, share = count * used, moved / taken, share / taken
        if not used.all():
            moved, share = np.where(used, moved, 0), np.where(used, share, 0)
        return _Powers.of(group, count, share, moved)

    parts = _leave_out(groups, units, measure)
    return _Powers(*(np.concatenate(x, axis=-1) for x in zip(*parts, strict=True))).spread(
        len(groups)
    )


def spread_of(statistic: Callable[[Moments], np.ndarray], groups: Moments, units: Units) -> Spread:
    """Run the jackknife on one statistic, on its plain scale."""
    value = statistic(groups)
    return jackknife(groups, units, lambda rest, group: (statistic(rest) - value[group])[None])


def _leave_out(
    groups: Moments, units: Units, use: Callable[[np.ndarray, np.ndarray, Moments, Moments], R]
) -> list[R]:
    """Call ``use(positions, groups, units, groups without them)`` for each batch of units."""
    pieces, owner = units.ranges.cut(_BATCH)

    @quiet
    def run(batch: slice) -> R:
        position, piece = pieces.take(batch).positions()
        group = owner[batch][piece]
        whole, unit = groups[group], units.take(position)
        rest = merge(whole, -unit)
        within, rest.syy_within = rest.syy_within, None
        if len(lost := np.flatnonzero(_cancelled(whole, rest))):
            others = _merge_others(units, group[lost], position[lost])
            rest[lost] = replace(others, syy_within=None)
        if within is not None:
            # It cannot be merged from the others; nothing left makes the interval unstable.
            rest.syy_within = np.where(within > whole.syy_within * 2.0**-30, within, 0.0)
        return use(position, group, unit, rest)

    return in_threads(run, pieces.batches(_BATCH) or [slice(0, 0)])


def _cancelled(whole: Moments, rest: Moments) -> np.ndarray:
    """Mark where subtracting a unit lost too many digits. A group has at most a few such units."""
    lost = np.zeros(len(whole), bool)
    sums = [(getattr(whole, name), getattr(rest, name)) for name in ("weight", "syy", "spp", "see")]
    sums += [(whole.terms[term], rest.terms[term]) for term in whole.terms if not term.signed]
    for before, after in sums:
        if before is not None:
            lost |= (before > 0) & ~(after > before * _DOMINANT)
    return lost if whole.baseline is None else lost | _cancelled(whole.baseline, rest.baseline)


def _merge_others(units: Units, group: np.ndarray, position: np.ndarray) -> Moments:
    # One of several copies never dominates, so the whole row at this position goes.
    first, length = units.ranges.take(group)
    before, after = (
        Ranges(first, position - first),
        Ranges(position + 1, first + length - position - 1),
    )
    return merge(*(pool(units.whole or units.take, side) for side in (before, after)))


class _Powers(NamedTuple):
    """Sums over runs of units. Changes are scaled by the largest, so powers stay in range."""

    group: np.ndarray
    units: np.ndarray
    share_squares: np.ndarray
    largest: np.ndarray  # statistic × run
    sums: np.ndarray  # power (1 to 4) × statistic × run

    @classmethod
    def of(
        cls, group: np.ndarray, count: np.ndarray, share: np.ndarray, moved: np.ndarray
    ) -> "_Powers":
        return cls._joined(group, count, count * share * share, moved, [count] * 4)

    @classmethod
    def _joined(
        cls, group: np.ndarray, count: np.ndarray, squares: np.ndarray, size: np.ndarray, sums: Real
    ) -> "_Powers":
        """Add up ``sums[k] * size**(k + 1)`` over each run of one group."""
        first, length = Ranges.of_runs([group], len(group))
        largest = np.maximum.reduceat(abs(size), first, axis=1)
        power = ratio = size / np.repeat(np.where(largest > 0, largest, 1), length, axis=1)
        powers = []
        for factor in sums:
            powers.append(np.add.reduceat(power * factor, first, axis=1))
            power = power * ratio
        totals = (np.add.reduceat(x, first) for x in (count, squares))
        return cls(group[first], next(totals), next(totals), largest, np.array(powers))

    @quiet
    def spread(self, size: int) -> Spread:
        group, count, share_squares, largest, sums = self._joined(*self)
        mean, second, third, fourth = sums / count
        variance = np.maximum(second - mean**2, 0)
        kurtosis = (fourth - 4 * mean * third + 6 * mean**2 * second - 3 * mean**4) / variance**2
        small_sample = (count - 1) / (count - 2) / (count - 3)  # its kurtosis comes out too low
        kurtosis = 3 + ((count + 1) * (kurtosis - 3) + 6) * small_sample
        effective = 1 / share_squares
        # Satterthwaite: heavy tails make the standard error itself uncertain.
        by_tails = np.maximum(2 * count / np.maximum(kurtosis - 1, 0), _LEAST_FREEDOM)
        freedom = np.maximum(np.fmin(effective - 1, by_tails), 1)
        error = largest * np.sqrt((count - 1) * variance)
        # A unit's influence is the opposite of the change that leaving it out makes.
        skew = (3 * mean * second - 2 * mean**3 - third) / variance**1.5 / np.sqrt(count)
        trust = _UNSEEN_SKEW * np.maximum(1 - MIN_UNITS / count, 0)
        skew = np.clip(np.nan_to_num(skew), -1, 1) * trust

        def for_all_groups(values: np.ndarray) -> np.ndarray:
            full = np.zeros((*values.shape[:-1], size))
            full[..., group] = values
            return full

        return Spread(*map(for_all_groups, (count, effective, error, freedom, skew)))
