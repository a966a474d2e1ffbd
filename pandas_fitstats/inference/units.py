"""The rows, clusters or periods that are taken as a sample, and a group's moments without one."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from pandas_fitstats.inference.moves import BATCH, Moves, jackknife
from pandas_fitstats.inference.serial import Serial
from pandas_fitstats.inference.spread import Spread
from pandas_fitstats.moments.pooling import Ranges, Take, pool
from pandas_fitstats.moments.state import Moments, RowMoments, merge
from pandas_fitstats.moments.wide import Real, in_range, narrow, quiet
from pandas_fitstats.support.threads import in_threads

_DOMINANT = 2.0**-8  # a unit that leaves less than this of a sum is not subtracted from it
_MOST_COPIES = 1 << 20
_NONE = np.zeros(0, np.intp)


class Units(NamedTuple):
    """What is left out in turn."""

    take: Take  # gives the moments of the units at some positions
    ranges: Ranges  # the positions of each group's units
    order: np.ndarray = _NONE  # where the units are rows, the frame's row at each position
    clusters: np.ndarray = _NONE  # otherwise, the code of the cluster at each position
    # For frequency weights: gives, by position, how many equal units a row stands for, and
    # how many of them ``take`` holds.
    copies: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]] | None = None
    whole: Take | None = None  # all copies of each row
    by_weight: bool = True  # if not, every row tells as much, as under precision weights
    serial: Serial = False

    def of_groups(self, index: np.ndarray) -> "Units":
        """Pick groups by position, where -1 picks one with no units."""
        first, length = (np.append(values, 0)[index] for values in self.ranges)
        return self._replace(ranges=Ranges(first, length))

    def reordered(self, source: np.ndarray | slice) -> "Units":
        """Give rows in another order, with the position that each comes from."""
        if isinstance(source, slice):
            return self

        def through(take: Any) -> Any:
            return take and (lambda position: take(np.where(position < 0, -1, source[position])))

        return self._replace(
            take=through(self.take),
            order=self.order[source],
            copies=through(self.copies),
            whole=through(self.whole),
        )


def row_units(rows: RowMoments, ranges: Ranges, frequency: bool) -> Units:
    """Make a unit of each row, or under frequency weights of each copy of a row.

    One copy among millions moves a statistic by less than its rounding, so from such a row
    about a millionth of the copies is taken, and the move is divided among them.
    """
    if not frequency:
        return Units(rows.take, ranges, rows.order)
    weights = np.asarray(rows.block.weights, float)
    with np.errstate(invalid="ignore"):
        taken = np.where(weights >= 1, np.maximum(weights // _MOST_COPIES, 1), weights)

    def lightened(rows: RowMoments) -> RowMoments:
        baseline = None if rows.baseline is None else lightened(rows.baseline)
        return replace(rows, block=rows.block._replace(weights=taken), baseline=baseline)

    def copies(position: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return weights[rows.order[position]], taken[rows.order[position]]

    return Units(lightened(rows).take, ranges, rows.order, copies=copies, whole=rows.take)


class LeftOut:
    """A batch of units, each of which is left out of its group."""

    def __init__(
        self, groups: Moments, units: Units, position: np.ndarray, group: np.ndarray
    ) -> None:
        self.position, self.group = position, group
        self._groups, self._units = groups, units
        self.unit = units.take(position)
        self._rest: Moments | None = None
        if units.by_weight:
            self.share = narrow(in_range(np.divide, self.unit.weight, groups.weight[group]))
        else:
            self.share = self.unit.n / groups.n[group]

    @property
    def whole(self) -> Moments:
        """The moments of each unit's group."""
        return self._groups[self.group]

    @property
    def rest(self) -> Moments:
        """The moments of each unit's group without it."""
        if self._rest is None:
            self._rest = self._subtracted()
        return self._rest

    def copies(self) -> np.ndarray:
        """Give how many equal units each stands for, which is 0 if it has no usable row."""
        copies = self._units.copies(self.position)[0] if self._units.copies else 1.0
        return np.where(self.unit.n > 0, copies, 0.0)

    def moves(self, moved: Sequence[np.ndarray]) -> Moves:
        """Take how far each statistic moved, and allow for empty units and for copies."""
        moves = Moves(np.array(moved, float), self.share, self.copies())
        if self._units.copies:
            _, taken = self._units.copies(self.position)
            moves = moves._replace(moved=moves.moved / taken, share=moves.share / taken)
        if (used := self.unit.n > 0).all():
            return moves
        return Moves(*(np.where(used, field, 0.0) for field in moves))

    def _subtracted(self) -> Moments:
        whole = self.whole
        rest = merge(whole, -self.unit)
        within, rest.syy_within = rest.syy_within, None
        if len(lost := np.flatnonzero(_cancelled(whole, rest))):
            rest[lost] = replace(self._others(lost), syy_within=None)
        if within is not None:
            # It cannot be merged from the others; nothing left makes the interval unstable.
            rest.syy_within = np.where(within > whole.syy_within * 2.0**-30, within, 0.0)
        return rest

    def _others(self, index: np.ndarray) -> Moments:
        """Merge the other units of the group. One of several copies never dominates it."""
        position = self.position[index]
        first, length = self._units.ranges.take(self.group[index])
        before = Ranges(first, position - first)
        after = Ranges(position + 1, first + length - position - 1)
        take = self._units.whole or self._units.take
        return merge(pool(take, before), pool(take, after))


def _cancelled(whole: Moments, rest: Moments) -> np.ndarray:
    """Mark where subtracting a unit lost too many digits. A group has at most a few such units."""
    lost = np.zeros(len(whole), bool)
    sums = [(getattr(whole, name), getattr(rest, name)) for name in ("weight", "syy", "spp", "see")]
    sums += [(whole.terms[term], rest.terms[term]) for term in whole.terms if not term.signed]
    for before, after in sums:
        if before is not None:
            lost |= (before > 0) & ~(after > before * _DOMINANT)
    if whole.baseline is not None:
        lost |= _cancelled(whole.baseline, rest.baseline)
    return lost


# Gives how far a statistic moves without each unit.
Moved: TypeAlias = Callable[[LeftOut], np.ndarray]


def spreads_of(statistics: Sequence[Moved], groups: Moments, units: Units) -> list[Spread]:
    """Run the jackknife on statistics of moments."""

    def moves_at(position: np.ndarray, group: np.ndarray) -> Moves:
        left_out = LeftOut(groups, units, position, group)
        return left_out.moves([moved(left_out) for moved in statistics])

    return jackknife(units.ranges, moves_at, units.serial)


def for_each_unit(measure: Callable[[LeftOut], Real], groups: Moments, units: Units) -> Real:
    """Measure something of each unit, along the last axis. The units must lie end to end."""
    pieces, owner = units.ranges.cut(BATCH)

    @quiet
    def run(batch: slice) -> Real:
        position, piece = pieces.take(batch).positions()
        return measure(LeftOut(groups, units, position, owner[batch][piece]))

    return np.concatenate(in_threads(run, pieces.batches(BATCH) or [slice(0, 0)]), axis=-1)


def within_losses(groups: Moments, units: Units) -> Real:
    """Give what each unit takes from its group's syy."""
    return for_each_unit(lambda left: groups.syy[left.group] - left.rest.syy, groups, units)
