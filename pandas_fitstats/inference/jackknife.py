"""The jackknife (Quenouille 1956; Tukey 1958), with Satterthwaite's (1946) degrees of freedom.

Crossed keys are clustered both ways (Cameron, Gelbach and Miller 2011), and the largest of that
variance and the one-way ones counts (MacKinnon, Nielsen and Webb 2024).
"""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from pandas_fitstats.inference.estimate import MIN_EFFECTIVE_UNITS, MIN_UNITS, Arrays, StandardError
from pandas_fitstats.inference.hac import hac_error
from pandas_fitstats.moments.pooling import Ranges
from pandas_fitstats.moments.wide import quiet
from pandas_fitstats.support.threads import in_threads

BATCH = 1 << 15  # units, so that a batch stays in the cache
_BATCHES_A_ROUND = 4  # a round has whole groups, whose influences a clustering holds at once
_UNSEEN_SKEW = 1.25  # a sample tends to lack the rare units that make its population skewed
_OF_NO_UNITS = StandardError(np.array(np.nan), 1.0, 1.0, units=0, effective_units=0, too_few=True)


class Influences(NamedTuple):
    """What leaving out each of some units does. A unit with no usable row has zeros throughout."""

    change: np.ndarray  # statistics × units: the value without the unit, less that with it
    share: np.ndarray  # of its group's weight
    copies: np.ndarray  # 1, or under frequency weights how many equal units it stands for


# From the positions of some units, and the number of each one's group, to their influences.
InfluencesAt: TypeAlias = Callable[[np.ndarray, np.ndarray], Influences]


class Clustering(NamedTuple):
    """A key whose units may be related where they have the same value."""

    name: str
    codes: np.ndarray  # by the unit's position
    is_time: bool  # then the codes rise with time, and neighbouring values may be related too
    fewest: int = 2  # it is skipped in a group with fewer values


class Design(NamedTuple):
    """How the units were sampled. With no keys, they are independent."""

    name: str | None = None  # of the key whose values are the units, or None for rows
    keys: tuple[Clustering, ...] = ()
    has_floor: bool = True  # the error is at least that of the units taken as independent

    @property
    def is_of_rows(self) -> bool:
        return self.name is None and not self.keys

    @property
    def has_times(self) -> bool:
        return any(key.is_time for key in self.keys)

    @property
    def phrase(self) -> str:
        """Name the units, for the sentence that says what was done."""
        names = " and ".join(key.name for key in self.keys) or self.name
        phrase = f"over the values of {names}" if names else "over rows"
        if len(self.keys) > 1:
            phrase += ", with multi-way clustering"
        if self.has_times:
            phrase += ", allowing for autocorrelation by a prewhitened cosine HAC estimator"
        return phrase

    def n_units(self, standard_error: StandardError) -> Arrays:
        if self.is_of_rows:
            return {}
        return {"n_units": np.asarray(standard_error.units).astype(np.int64)}


INDEPENDENT_ROWS = Design()


def jackknife(
    ranges: Ranges,
    influences_at: InfluencesAt,
    design: Design = INDEPENDENT_ROWS,
    batch: int = BATCH,
) -> list[StandardError]:
    """Give that of each statistic. ``ranges`` are the positions of each group's units."""
    # Groups of the same units are the same, as a window is over empty periods.
    alike = Ranges.of_runs(list(ranges), len(ranges.first))
    distinct, most = ranges.take(alike.first), _BATCHES_A_ROUND * batch
    rounds = distinct.batches(most) or [slice(0, 0)]

    def run(part: slice) -> StandardError:
        return _of_groups(alike.first[part], ranges, influences_at, design, batch)

    # Threads share the rounds, or else the batches of a long group.
    has_long_group = distinct.length.max(initial=0) > most
    parts = list(map(run, rounds)) if has_long_group else in_threads(run, rounds)
    fields = [np.concatenate(field, axis=1) for field in zip(*parts, strict=True)]
    if len(alike.first) < len(ranges.first):
        fields = [field.repeat(alike.length, axis=1) for field in fields]
    return by_statistic(StandardError(*fields))


def by_statistic(standard_error: StandardError) -> list[StandardError]:
    fields = np.broadcast_arrays(*standard_error)
    return [StandardError(*statistic) for statistic in zip(*fields, strict=True)]


@quiet
def _of_groups(
    groups: np.ndarray, ranges: Ranges, influences_at: InfluencesAt, design: Design, batch: int
) -> StandardError:
    """Give each field as statistics × these groups."""
    pieces, owner = ranges.take(groups).cut(batch)

    @quiet
    def measure(part: slice) -> tuple[PowerSums, Influences | None]:
        some = pieces.take(part)
        position, piece = some.positions()
        influences = influences_at(position, groups[owner[part]][piece])
        sums = PowerSums.of(influences, Ranges.end_to_end(some.length))
        return sums, influences if design.keys else None

    measured = in_threads(measure, pieces.batches(batch) or [slice(0, 0)])
    by_group = Ranges.of_runs([owner], len(owner))
    result = PowerSums.joined([sums for sums, _ in measured], by_group).standard_error()
    if design.keys and len(owner):
        batches = (influences for _, influences in measured if influences)
        units = Influences(*(np.concatenate(field, -1) for field in zip(*batches, strict=True)))
        position, group = ranges.take(groups[owner[by_group.first]]).positions()
        one_way = [_one_way(units, key.codes[position], group, key.is_time) for key in design.keys]
        result = _multi_way(result, one_way, design)

    def for_all_groups(values: np.ndarray, otherwise: float) -> np.ndarray:
        full = np.full((len(result.error), len(groups)), otherwise, np.result_type(values))
        full[:, owner[by_group.first]] = values
        return full

    return StandardError(*map(for_all_groups, result, _OF_NO_UNITS))  # type: ignore[arg-type]


def _one_way(
    units: Influences, codes: np.ndarray, group: np.ndarray, is_time: bool
) -> StandardError:
    """Add up the influences of each cluster. For a mean, that equals leaving the cluster out."""
    cluster, cluster_group = clusters_of(codes, group)
    clusters = units
    if (cluster[1:] <= cluster[:-1]).any() or ((units.copies != 1) & (units.copies != 0)).any():
        share = np.bincount(cluster, units.share * units.copies)
        influences = units.change * ((1 - units.share) * units.copies)
        change = np.array([np.bincount(cluster, of_one) for of_one in influences]) / (1 - share)
        clusters = Influences(change, share, np.sign(np.bincount(cluster, units.copies)))
    runs = Ranges.end_to_end(np.bincount(cluster_group))
    sums = PowerSums.of(clusters, runs)
    independent = sums.standard_error()
    if not is_time:
        return independent

    mean = sums.powers[0] / sums.units * sums.largest
    centred = clusters.change - mean.repeat(runs.length, axis=1)
    # A time without a usable row is closed up.
    series = Ranges.end_to_end(sums.units.astype(np.intp))
    error, df = hac_error(centred.compress(clusters.copies > 0, axis=1), series)
    error *= 1 - 1 / sums.units  # the jackknife's change is n / (n − 1) times an influence
    # Where the floor raises it, only a part of the variance is the cosines' (Satterthwaite).
    df *= np.fmax(independent.error / error, 1) ** 4
    return independent._replace(
        error=np.maximum(error, independent.error),
        df=np.minimum(independent.df, df),
        normal_df=np.minimum(independent.normal_df, df),
    )


def _multi_way(units: StandardError, one_way: list[StandardError], design: Design) -> StandardError:
    """Add the one-way variances, less that of the units, which each of them holds too."""
    counts = np.array([key.units for key in one_way])
    is_used = counts >= np.array([[key.fewest] for key in design.keys])
    result = units
    for position, key in enumerate(one_way):  # the key with the fewest values gives the counts
        result = key.where(np.where(is_used, counts, np.inf).argmin(axis=0) == position, result)

    # Each field as keys × statistics × groups, and last that of the floor.
    candidates = [*one_way, *([units] if design.has_floor else [])]
    fields = zip(*(np.broadcast_arrays(*one) for one in candidates), strict=True)
    of_all = StandardError(*map(np.array, fields))
    counted = np.vstack([is_used, np.ones_like(is_used[:1])])[: len(candidates), None]
    error = np.max(of_all.error, axis=0, where=counted, initial=0)
    ratios = np.where(is_used[:, None], of_all.error[: len(one_way)] / error, 0)
    shared = (is_used.sum(axis=0) - 1) * (units.error / error) ** 2
    clustered = result._replace(
        error=error * np.sqrt(np.fmax((ratios * ratios).sum(axis=0) - shared, 1)),
        df=np.min(of_all.df, axis=0, where=counted, initial=np.inf),
        normal_df=np.min(of_all.normal_df, axis=0, where=counted, initial=np.inf),
        skew=units.skew,
        independent_error=np.max(of_all.independent_error, axis=0, where=counted, initial=0),
    )
    return clustered.where(is_used.any(axis=0), units)


def clusters_of(codes: np.ndarray, group: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Number the combinations of a group and a code in their order, and give each one's group."""
    width = int(codes.max(initial=0)) + 1
    distinct, cluster = ranked(group.astype(np.int64) * width + codes)
    return cluster, distinct // width


def ranked(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Do as ``np.unique`` with its inverse, but sort only where that is needed."""
    if (codes[1:] >= codes[:-1]).all():
        runs = Ranges.of_runs([codes], len(codes))
        return codes[runs.first], np.arange(len(runs.first)).repeat(runs.length)
    if codes.min() >= 0 and codes.max() < 4 * len(codes):
        is_present = np.bincount(codes) > 0
        return np.flatnonzero(is_present), (np.cumsum(is_present) - 1)[codes]
    return np.unique(codes, return_inverse=True)


class PowerSums(NamedTuple):
    """Sums over runs of units. Changes are divided by the largest, so that powers stay in range."""

    units: np.ndarray
    share_squares: np.ndarray
    largest: np.ndarray  # statistics × runs
    powers: np.ndarray  # 1 to 4 × statistics × runs

    @classmethod
    def of(cls, influences: Influences, runs: Ranges) -> "PowerSums":
        change, share, copies = influences
        ratio, largest = _over_largest(change, runs)
        powers, power = np.empty((4, *largest.shape)), ratio * copies
        for exponent in range(4):
            if exponent:
                power *= ratio
            np.add.reduceat(power, runs.first, axis=1, out=powers[exponent])
        share_squares = np.add.reduceat(copies * share * share, runs.first)
        return cls(np.add.reduceat(copies, runs.first), share_squares, largest, powers)

    @classmethod
    def joined(cls, parts: list["PowerSums"], runs: Ranges) -> "PowerSums":
        """Lay the parts end to end, and add up each of these runs of their elements."""
        every = cls(*(np.concatenate(field, axis=-1) for field in zip(*parts, strict=True)))
        if len(runs.first) == len(every.units):
            return every
        ratio, largest = _over_largest(every.largest, runs)
        rescaled = every.powers * ratio ** np.arange(1, 5)[:, None, None]
        return cls(
            np.add.reduceat(every.units, runs.first),
            np.add.reduceat(every.share_squares, runs.first),
            largest,
            np.add.reduceat(rescaled, runs.first, axis=-1),
        )

    def standard_error(self) -> StandardError:
        count, effective = self.units, 1 / self.share_squares
        mean, second, third, fourth = self.powers / count
        mean_square = mean * mean
        variance = np.maximum(second - mean_square, 0)
        error = self.largest * np.sqrt((count - 1) * variance)

        central_fourth = fourth - 4 * mean * third + mean_square * (6 * second - 3 * mean_square)
        excess = central_fourth / (variance * variance) - 3
        small_sample = (count - 1) / (count - 2) / (count - 3)  # its kurtosis comes out too low
        kurtosis = 3 + ((count + 1) * excess + 6) * small_sample
        # Heavy tails make the standard error itself uncertain. In a few units they are noise.
        by_tails = np.maximum(2 * count / np.maximum(kurtosis - 1, 0), MIN_UNITS)
        normal_df = np.where(count > 0, np.fmax(effective - 1, 1), 1)

        # A unit's influence is the opposite of the change that leaving it out makes.
        central_third = third - mean * (3 * second - 2 * mean_square)
        skew = -central_third / (variance * np.sqrt(variance * count))
        trust = _UNSEEN_SKEW * np.maximum(1 - MIN_UNITS / count, 0)
        return StandardError(
            error=error,
            df=np.fmin(normal_df, by_tails),
            normal_df=normal_df,
            skew=np.clip(np.nan_to_num(skew), -1, 1) * trust,
            units=count,
            effective_units=np.where(count > 0, effective, 0),
            too_few=(count < MIN_UNITS) | (effective < MIN_EFFECTIVE_UNITS),
            independent_error=error,
        )


def _over_largest(values: np.ndarray, runs: Ranges) -> tuple[np.ndarray, np.ndarray]:
    """Divide each run by its largest size, and give those sizes too."""
    largest = np.maximum.reduceat(abs(values), runs.first, axis=1)
    return values / np.where(largest > 0, largest, 1).repeat(runs.length, axis=1), largest
