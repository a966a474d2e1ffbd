"""The jackknife: a spread from how far statistics move when each unit is left out in turn."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from pandas_fitstats.inference.serial import Serial, SharedTimes, by_time, serial_error
from pandas_fitstats.inference.spread import MIN_EFFECTIVE_UNITS, MIN_UNITS, Spread
from pandas_fitstats.moments.pooling import Ranges
from pandas_fitstats.moments.wide import quiet
from pandas_fitstats.support.threads import in_threads

BATCH = 1 << 15  # units, so that a batch stays in the cache
_BATCHES_A_ROUND = 4  # a round has whole groups, whose moves a serial error holds at once
_LEAST_FREEDOM = 5  # that kurtosis can leave; in a few units it is mostly noise
_UNSEEN_SKEW = 1.25  # a sample tends to lack the rare units that make its population skewed
_OF_NO_UNITS = Spread(
    np.array(np.nan), freedom=1.0, normal_freedom=1.0, units=0.0, effective_units=0.0, few=True
)


class Moves(NamedTuple):
    """What leaving out each of some units does. A unit with no usable row has zeros throughout."""

    moved: np.ndarray  # statistics × units
    share: np.ndarray  # of its group's weight
    copies: np.ndarray  # 1, or under frequency weights how many equal units it stands for


# From the positions of some units, and the number of each one's group, to their moves.
MovesAt: TypeAlias = Callable[[np.ndarray, np.ndarray], Moves]


def jackknife(
    ranges: Ranges, moves_at: MovesAt, serial: Serial = False, batch: int = BATCH
) -> list[Spread]:
    """Give the spread of each statistic. ``ranges`` are the positions of each group's units."""
    # Groups of the same units are the same, as a window is over empty periods.
    alike = Ranges.of_runs(list(ranges), len(ranges.first))
    distinct, most = ranges.take(alike.first), _BATCHES_A_ROUND * batch
    rounds = distinct.batches(most) or [slice(0, 0)]

    def run(part: slice) -> list[np.ndarray]:
        return _of_groups(alike.first[part], ranges, moves_at, serial, batch)

    # Threads share the rounds, or else the batches of a long group.
    has_long_group = distinct.length.max(initial=0) > most
    parts = list(map(run, rounds)) if has_long_group else in_threads(run, rounds)
    fields = [np.concatenate(field, axis=1) for field in zip(*parts, strict=True)]
    if len(alike.first) < len(ranges.first):
        fields = [field.repeat(alike.length, axis=1) for field in fields]
    return [Spread(*statistic) for statistic in zip(*fields, strict=True)]


@quiet
def _of_groups(
    groups: np.ndarray, ranges: Ranges, moves_at: MovesAt, serial: Serial, batch: int
) -> list[np.ndarray]:
    """Give the fields of ``Spread``, each as statistics × these groups."""
    pieces, owner = ranges.take(groups).cut(batch)

    @quiet
    def measure(part: slice) -> tuple[_Powers, Moves | None]:
        some, owners = pieces.take(part), owner[part]
        position, piece = some.positions()
        moves = moves_at(position, groups[owners][piece])
        return _Powers.of(moves, Ranges.end_to_end(some.length)), moves if serial else None

    measured = in_threads(measure, pieces.batches(batch) or [slice(0, 0)])
    by_group = Ranges.of_runs([owner], len(owner))
    powers = _Powers.joined([powers for powers, _ in measured], by_group)
    spread = powers.spread()
    if serial and len(owner):
        times = None
        if isinstance(serial, SharedTimes):
            times = serial.by_position[pieces.positions()[0]]
        batches = [moves for _, moves in measured if moves]
        spread = _with_serial_error(spread, powers, batches, times)

    def for_all_groups(values: np.ndarray, otherwise: float) -> np.ndarray:
        full = np.full((len(spread.error), len(groups)), otherwise)
        full[:, owner[by_group.first]] = values
        return full

    return list(map(for_all_groups, spread, _OF_NO_UNITS))  # type: ignore[arg-type]


def _with_serial_error(
    spread: Spread, powers: "_Powers", batches: list[Moves], times: np.ndarray | None
) -> Spread:
    """``times`` has the time of each move, where rows may share one."""
    moved = np.concatenate([moves.moved for moves in batches], axis=1)
    series = Ranges.end_to_end(powers.used)
    has_gaps, has_copies = moved.shape[1] > powers.used.sum(), (powers.units != powers.used).any()
    if has_gaps or has_copies or times is not None:
        copies = np.concatenate([moves.copies for moves in batches])
        used = np.flatnonzero(copies)  # a time without a usable row is closed up
        mean = powers.sums[0] / powers.units * powers.largest
        moved = (moved.take(used, axis=1) - mean.repeat(series.length, axis=1)) * copies[used]
        if times is not None:
            moved, series = by_time(moved, series, times[used])
    error, freedom = serial_error(moved, series)
    error *= 1 - 1 / powers.units  # a move is n / (n − 1) times an influence

    # Rows that share times tell no more than unrelated ones. A few times cannot show if less.
    has_ties, few = series.length < powers.used, series.length < MIN_UNITS
    error = np.where(has_ties, np.maximum(error, spread.error), error)
    as_rows = has_ties & few
    error, freedom = np.where(as_rows, spread.error, error), np.where(as_rows, np.inf, freedom)
    return spread._replace(
        error=error,
        serial_factor=error / spread.error,
        freedom=np.minimum(spread.freedom, freedom),
        normal_freedom=np.minimum(spread.normal_freedom, freedom),
        few=spread.few | (few & ~as_rows),
    )


class _Powers(NamedTuple):
    """Sums over runs of units. Moves are divided by the largest, so that powers stay in range."""

    used: np.ndarray  # positions with a usable row
    units: np.ndarray
    share_squares: np.ndarray
    largest: np.ndarray  # statistics × runs
    sums: np.ndarray  # powers 1 to 4 × statistics × runs

    @classmethod
    def of(cls, moves: Moves, runs: Ranges) -> "_Powers":
        ratio, largest = _over_largest(moves.moved, runs)
        sums = np.empty((4, *largest.shape))
        power = ratio * moves.copies
        for exponent in range(4):
            if exponent:
                power *= ratio
            np.add.reduceat(power, runs.first, axis=1, out=sums[exponent])
        return cls(
            np.add.reduceat(moves.copies > 0, runs.first, dtype=np.intp),
            np.add.reduceat(moves.copies, runs.first),
            np.add.reduceat(moves.copies * moves.share * moves.share, runs.first),
            largest,
            sums,
        )

    @classmethod
    def joined(cls, parts: list["_Powers"], runs: Ranges) -> "_Powers":
        """Lay the parts end to end, and add up each of these runs of their elements."""
        every = cls(*(np.concatenate(field, axis=-1) for field in zip(*parts, strict=True)))
        if len(runs.first) == len(every.units):
            return every
        ratio, largest = _over_largest(every.largest, runs)
        rescaled = every.sums * ratio ** np.arange(1, 5)[:, None, None]
        return cls(
            np.add.reduceat(every.used, runs.first),
            np.add.reduceat(every.units, runs.first),
            np.add.reduceat(every.share_squares, runs.first),
            largest,
            np.add.reduceat(rescaled, runs.first, axis=-1),
        )

    def spread(self) -> Spread:
        count, effective = self.units, 1 / self.share_squares
        mean, second, third, fourth = self.sums / count
        mean_square = mean * mean
        variance = np.maximum(second - mean_square, 0)

        central_fourth = fourth - 4 * mean * third + mean_square * (6 * second - 3 * mean_square)
        excess = central_fourth / (variance * variance) - 3
        small_sample = (count - 1) / (count - 2) / (count - 3)  # its kurtosis comes out too low
        kurtosis = 3 + ((count + 1) * excess + 6) * small_sample
        # Satterthwaite: heavy tails make the standard error itself uncertain.
        by_tails = np.maximum(2 * count / np.maximum(kurtosis - 1, 0), _LEAST_FREEDOM)
        normal_freedom = np.where(count > 0, np.fmax(effective - 1, 1), 1)

        # A unit's influence is the opposite of the move that leaving it out makes.
        central_third = third - mean * (3 * second - 2 * mean_square)
        skew = -central_third / (variance * np.sqrt(variance * count))
        trust = _UNSEEN_SKEW * np.maximum(1 - MIN_UNITS / count, 0)
        return Spread(
            error=self.largest * np.sqrt((count - 1) * variance),
            freedom=np.fmin(normal_freedom, by_tails),
            normal_freedom=normal_freedom,
            skew=np.clip(np.nan_to_num(skew), -1, 1) * trust,
            units=count,
            effective_units=np.where(count > 0, effective, 0),
            few=(count < MIN_UNITS) | (effective < MIN_EFFECTIVE_UNITS),
        )


def _over_largest(values: np.ndarray, runs: Ranges) -> tuple[np.ndarray, np.ndarray]:
    """Divide each run by its largest size, and give those sizes too."""
    largest = np.maximum.reduceat(abs(values), runs.first, axis=1)
    return values / np.where(largest > 0, largest, 1).repeat(runs.length, axis=1), largest
