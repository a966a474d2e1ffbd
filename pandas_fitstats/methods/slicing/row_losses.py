"""What makes a slice bad by a metric, as a loss of each row that the search can add up.

No reported value comes from these losses.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from pandas_fitstats.engine.accumulate import accumulate, group_sums
from pandas_fitstats.engine.sample import Codes, Column, Sample, column_of
from pandas_fitstats.keys.grouping import group as group_codes
from pandas_fitstats.metrics.metric import Counting, Metric
from pandas_fitstats.metrics.table import METRICS
from pandas_fitstats.moments.pooling import Ranges, pool
from pandas_fitstats.moments.rows import Block, Pair
from pandas_fitstats.moments.state import Moments
from pandas_fitstats.moments.terms import Needs
from pandas_fitstats.moments.wide import Real, in_range, narrow, positive, quiet
from pandas_fitstats.pipeline.reader import FrameReader
from pandas_fitstats.support.threads import blocks, scan

ABOVE, BELOW = 1, -1

Rows: TypeAlias = slice | np.ndarray

MOST_PER_PASS = 10  # sets of rows, whose overlaps make up to 2¹⁰ cells

_SAMPLED_ROWS = 1 << 15
_BLOCK = 1 << 15
_ROUNDING = 1e-11  # losses that differ by less than this share of them are equal
_LARGEST = 1e30  # float32 holds it


class SliceValues(NamedTuple):
    value: np.ndarray  # of each slice
    reference: np.ndarray  # of the group's other rows, or of the baseline in the slice
    of_group: np.ndarray


class Criterion:
    """Searches by a mean of losses, or by its root."""

    has_sizes = False

    def __init__(self, metric: Metric) -> None:
        self.metric = metric

    @property
    def is_two_sided(self) -> bool:
        """Say if a value is bad on either side of an ideal, as a bias is."""
        return not self.metric.better

    @property
    def directions(self) -> list[int]:
        """Give the ways in which a value can be too far out. Each has a search of its own."""
        return [ABOVE, BELOW] if self.is_two_sided else [-self.metric.better]

    @property
    def shared_out(self) -> Metric:
        """Give the metric of whose summed loss a slice reports its share."""
        return METRICS["mae"] if self.metric is METRICS["bias"] else self.metric

    def loss(self, rows: Pair, group: Moments) -> Real:
        """Give what each row adds to the metric of a slice of this group."""
        assert self.metric.loss is not None
        return self.metric.loss.of_rows(rows)

    def unit(self, group: Moments) -> Real:
        """Give a size by which the group's losses are divided, so that they stay in range."""
        assert self.metric.loss is not None
        model = group.terms[self.metric.loss]
        baseline = model if group.baseline is None else group.baseline.terms[self.metric.loss]

        def mean_size(model: Real, baseline: Real, weight: Real) -> Real:
            total = abs(model) + abs(baseline)
            return np.where(total > 0, total / weight, 1.0)

        return in_range(mean_size, model, baseline, group.weight)

    def values(self, moments: Moments, counting: Counting) -> np.ndarray:
        """Score any rows, however few. The value is NaN where the metric is undefined."""
        values, _ = self.metric.evaluate(moments, counting._replace(min_n=1))
        return values

    def is_worse(self, scores: SliceValues, direction: np.ndarray) -> np.ndarray:
        """Judge slices by their exact scores."""
        worse = scores.value * direction > scores.reference * direction
        if self.is_two_sided:
            ideal = self.metric.ideal
            worse &= (scores.value - ideal) * direction > abs(scores.of_group - ideal)
        return worse


class _Relative(Criterion):
    """Searches by a sum of errors over a sum of actuals.

    A row's error grows with its size, so the search takes the one over the other.
    """

    has_sizes = True

    @property
    def shared_out(self) -> Metric:
        return METRICS["mae"]

    def unit(self, group: Moments) -> Real:
        return np.ones(1)


class _Wape(_Relative):
    def loss(self, rows: Pair, group: Moments) -> Real:
        """These add up to more than 0 exactly where a slice's WAPE is above the group's."""
        return rows.abs_error - self.metric.compute(group, Counting()) * rows.abs_actual


class _Accuracy(_Relative):
    def loss(self, rows: Pair, group: Moments) -> Real:
        return -_Wape(METRICS["wape"]).loss(rows, group)


class _RelativeBias(_Relative):
    def loss(self, rows: Pair, group: Moments) -> Real:
        return rows.error


_RATIOS = {"wape": _Wape, "forecast_accuracy": _Accuracy, "relative_bias": _RelativeBias}


def criterion_of(metric: Metric, has_baseline: bool) -> Criterion:
    """Refuse a metric that is no sum over rows, since no search could add it up."""
    if metric.loss is not None:
        criterion = Criterion(metric)
    elif metric.name in _RATIOS and metric is METRICS[metric.name]:
        criterion = _RATIOS[metric.name](metric)
    else:
        names = [name for name, known in METRICS.items() if known.loss or name in _RATIOS]
        raise ValueError(
            f"slices needs a mean of losses or a ratio of sums, and metric={metric.name!r} is "
            f"neither. Choose from {', '.join(names)}, or make one such as pinball(0.9)."
        )
    if criterion.is_two_sided and has_baseline:
        raise ValueError(
            f"{metric.name!r} has no better direction, so slices cannot say where the model loses "
            "to a baseline by it. Leave baseline out, or search by a loss such as 'mae'."
        )
    return criterion


class GroupRows(NamedTuple):
    group: int
    pair: int
    in_frame: Rows
    blocks: list[Block]  # of the prediction, and then of the baseline if there is one
    moments: Moments  # of this one group
    usable: np.ndarray
    copies: np.ndarray  # how often each row counts. Without frequency weights, it is ``usable``.

    @property
    def has_baseline(self) -> bool:
        return len(self.blocks) > 1

    @property
    def has_copies(self) -> bool:
        return self.copies is not self.usable

    def pairs(self, rows: Rows) -> list[Pair]:
        return [block.take(rows).pair(0) for block in self.blocks]

    def split_moments(self, insides: list[np.ndarray], needs: Needs) -> tuple[Moments, Moments]:
        """Give the moments inside and outside each of some sets of rows, as packed bits mark them.

        One pass groups the rows by the sets that hold them, with a bit of the code for each.
        """
        codes = np.zeros(len(self.usable), np.int16)
        for bit, inside in enumerate(insides):
            add_to_marked(codes, inside, 1 << bit)
        cells, (moments, *baseline) = accumulate(
            self._sample(), Codes.of(codes, 1 << len(insides)), needs
        )
        if baseline:
            moments = replace(moments, baseline=baseline[0])

        def pooled(cell_marks: list[np.ndarray]) -> Moments:
            members = [np.flatnonzero(marks) for marks in cell_marks]
            ranges = Ranges.end_to_end(np.array([len(of_set) for of_set in members]))
            return pool(moments[np.concatenate(members)].take, ranges)

        is_inside = [(cells & (1 << bit)) > 0 for bit in range(len(insides))]
        return pooled(is_inside), pooled([~marks for marks in is_inside])

    def _sample(self) -> Sample:
        first = self.blocks[0]
        extra = [
            {name: column_of(values) for name, values in block.extra_of(0).items()}
            for block in self.blocks
        ]
        return Sample(
            column_of(first.actual, first.missing),
            [column_of(block.predictions[0]) for block in self.blocks],
            None if first.weights is None else column_of(first.weights),
            extra,
        )


def add_to_marked(codes: np.ndarray, packed_marks: np.ndarray, step: int) -> None:
    """Add a step to the codes that packed bits mark, a block at a time."""
    for rows in blocks(len(codes), 1 << 18):
        marks = np.unpackbits(packed_marks[rows.start // 8 :], count=rows.stop - rows.start)
        codes[rows] += np.multiply(marks, step, dtype=np.int16)


def each_group(
    reader: FrameReader, moments_by_pair: list[Moments], wanted: np.ndarray
) -> Iterator[GroupRows]:
    """Go through the groups × pairs that are marked as wanted."""
    blocks_by_pair, rows_by_group = _blocks_and_rows(reader, moments_by_pair[0].rows)
    for group, pair in np.argwhere(wanted).tolist():
        rows = rows_by_group[group]
        of_group = [block.take(rows) for block in blocks_by_pair[pair]]
        copies = usable = _usable(of_group[0])
        weights = of_group[0].weights
        if weights is not None and reader.plan.counting.frequency:
            copies = np.where(usable, weights.astype(float, copy=False), 0.0)
        moments = moments_by_pair[pair][group : group + 1]
        yield GroupRows(group, pair, rows, of_group, moments, usable, copies)


def _blocks_and_rows(
    reader: FrameReader, group_sizes: np.ndarray
) -> tuple[list[list[Block]], list[Rows]]:
    pairs = reader.rows()
    blocks_by_pair = [
        [model.block for model in (pair, pair.baseline) if model is not None] for pair in pairs
    ]
    if not reader.plan.keys.by:
        return blocks_by_pair, [slice(None)]
    parts = np.split(pairs[0].order, np.cumsum(group_sizes)[:-1])
    if reader.plan.keys.cluster:  # they reorder a group's rows, on which no search may depend
        return blocks_by_pair, [np.sort(rows) for rows in parts]
    return blocks_by_pair, list(parts)


def _usable(block: Block) -> np.ndarray:
    return np.concatenate(scan(lambda rows: block.take(rows).pair(0).usable(), len(block.actual)))


def sizes_of(models: list[Pair]) -> np.ndarray:
    """Take the mean of the actual and the predictions, since the actual alone may be zero."""
    columns = [models[0].y, *(rows.p for rows in models)]
    return np.asarray(sum(abs(column) / len(columns) for column in columns))


@quiet
def precisions_of(group: GroupRows, sampled: np.ndarray) -> np.ndarray:
    """Give the inverse variance of each row's relative error, as a power of the row's size.

    Where errors are a fixed share of the size, every row tells as much. Where small rows are
    relatively noisier, as counts are, the large ones tell more, and also decide the metric.
    """
    sizes = sizes_of(group.pairs(slice(None)))
    sizes /= sizes.max(where=group.usable, initial=0)
    sample = group.pairs(sampled)
    power = _power(sizes[sampled], sample[0].abs_error / sizes_of(sample))
    precisions = np.where(group.usable, sizes**power, 0)
    return (precisions / np.average(precisions, weights=group.copies)).astype(np.float32)


def _power(sizes: np.ndarray, relative_errors: np.ndarray) -> float:
    """Compare the typical row with the typical unit of size. Variances fall twice as fast."""
    has_size = sizes > 0
    sizes, relative_errors = sizes[has_size], relative_errors[has_size]
    by_size, by_row = sizes / sizes.sum(), np.ones(len(sizes)) / len(sizes)
    growth_of_size = (by_size - by_row) @ np.log(sizes)
    growth_of_error = np.log((by_size @ relative_errors) / (by_row @ relative_errors))
    return float(np.clip(np.nan_to_num(-2 * growth_of_error / growth_of_size), 0, 1))


class Totals(NamedTuple):
    """Sums over the rows of each of some segments."""

    n: np.ndarray  # with frequency weights, of the repeated rows
    weight: np.ndarray
    weight_squares: np.ndarray  # the variance of a weighted sum, in that of one row
    capped: np.ndarray
    uncapped: np.ndarray


class Losses(NamedTuple):
    """Losses less the usual one, or less the baseline's, in units of a cap that few exceed.

    Higher is worse. The search ranks by losses cut off at the cap, so that no single row makes a
    finding.
    """

    values: np.ndarray  # NaN where a row is not usable
    weights: np.ndarray | None
    weights_are_copies: bool
    precisions: np.ndarray | None  # inverse variances of mean 1, if those differ between rows
    is_paired: bool  # with a baseline
    ideal: float | None  # the mean of a perfect fit, if a metric can miss it on either side

    def mirrored(self) -> "Losses":
        """Give the losses for a search on the other side of the ideal."""
        assert self.ideal is not None
        return self._replace(values=-self.values, ideal=-self.ideal)

    def take(self, rows: np.ndarray) -> "Losses":
        return self._replace(
            values=self.values.take(rows),
            weights=None if self.weights is None else self.weights.take(rows),
            precisions=None if self.precisions is None else self.precisions.take(rows),
        )

    def totals(self, codes: Codes) -> np.ndarray:
        """Give codes × the fields of ``Totals``."""
        uncapped = column_of(self.values)
        return np.column_stack(self._totals(codes, _mapped(_capped, uncapped), uncapped))

    @quiet
    def variances(self) -> tuple[float, float]:
        """Give those of the capped and the uncapped losses. Both lie about 0, so little cancels."""
        one_group = group_codes([], len(self.values)).codes
        uncapped = column_of(self.values)
        columns = _mapped(_capped, uncapped), uncapped
        squares = [_mapped(partial(np.square, dtype=float), column) for column in columns]
        sums = self._totals(one_group, *columns)
        of_squares = self._totals(one_group, *squares)
        (of_capped,) = of_squares.capped / sums.weight - (sums.capped / sums.weight) ** 2
        (of_uncapped,) = of_squares.uncapped / sums.weight - (sums.uncapped / sums.weight) ** 2
        return of_capped, of_uncapped

    def _totals(self, codes: Codes, capped: Column, uncapped: Column) -> Totals:
        weights = None if self.weights is None else column_of(self.weights)
        if self.precisions is None:
            summed = group_sums(codes, [uncapped, capped], weights)
            uncapped_sum, capped_sum = summed.sums
            weight, weight_squares = summed.weight, summed.weight_squares
        else:
            # A precision multiplies a row's weight and divides its variance, so it is not squared.
            precisions = column_of(self.precisions)
            factors = [capped, uncapped] if weights is None else [capped, uncapped, weights]
            products = [_mapped(np.multiply, precisions, factor) for factor in factors]
            summed = group_sums(codes, [precisions, *products], weights)
            weight, capped_sum, uncapped_sum, *if_weighted = summed.sums
            weight_squares = if_weighted[0] if if_weighted else weight
        if self.weights_are_copies:
            return Totals(summed.weight, weight, weight, capped_sum, uncapped_sum)
        return Totals(summed.n, weight, weight_squares, capped_sum, uncapped_sum)


def _capped(values: np.ndarray) -> np.ndarray:
    return np.clip(values, -1, 1)


def _mapped(function: Callable[..., np.ndarray], *columns: Column) -> Column:
    """Apply a function to each block of some columns, which have no masks."""
    return lambda part: (function(*(column(part)[0] for column in columns)), None)


@quiet
def losses_of(group: GroupRows, criterion: Criterion) -> Losses:
    """Give the losses for the criterion's first direction."""
    direction, unit = criterion.directions[0], criterion.unit(group.moments)

    def scaled_loss(pair: Pair, unit: Real) -> Real:
        return criterion.loss(pair, group.moments) / unit

    def excess(rows: Rows, usual: float) -> np.ndarray:
        pairs = group.pairs(rows)
        units = positive(sizes_of(pairs), 1.0) if criterion.has_sizes else unit
        model, *baseline = (narrow(in_range(scaled_loss, pair, units)) for pair in pairs)
        reference: Real = baseline[0] if baseline else usual
        difference = (model - reference) * direction
        return difference * (abs(difference) > _ROUNDING * abs(reference))

    sampled = _evenly_spaced(group.copies)
    usual = direction * float(np.median(excess(sampled, 0.0)))
    cap = _cap(abs(excess(sampled, usual)), float(group.copies.sum()))
    values = np.empty(len(group.copies), np.float32)

    @quiet
    def fill(rows: slice) -> None:
        values[rows] = np.clip(excess(rows, usual) / cap, -_LARGEST, _LARGEST)
        values[rows][~group.usable[rows]] = np.nan

    scan(fill, len(values), _BLOCK)
    ideal = None
    if criterion.is_two_sided:
        scaled_ideal = narrow(in_range(np.divide, np.array([criterion.metric.ideal], float), unit))
        ideal = direction * (float(scaled_ideal[0]) - usual) / cap
    return Losses(
        values=values,
        weights=_weights(group),
        weights_are_copies=group.has_copies,
        precisions=precisions_of(group, sampled) if criterion.has_sizes else None,
        is_paired=group.has_baseline,
        ideal=ideal,
    )


def _weights(group: GroupRows) -> np.ndarray | None:
    if group.has_copies:
        return group.copies
    weights = group.blocks[0].weights
    if weights is None:
        return None
    return (weights / weights.max(where=group.usable, initial=0)).astype(np.float32)


def _evenly_spaced(copies: np.ndarray) -> np.ndarray:
    """Pick evenly spaced rows, as if each were there as often as it counts."""
    total = float(copies.sum())
    ranks = np.floor(np.linspace(0, total - 1, int(min(total, _SAMPLED_ROWS))))
    if copies.dtype == bool and total == len(copies):
        return ranks.astype(np.intp)
    rows = np.flatnonzero(copies)
    if copies.dtype == bool:
        return rows[ranks.astype(np.intp)]
    return rows[np.cumsum(copies[rows])[:-1].searchsorted(ranks, "right")]


def _cap(sampled_excess: np.ndarray, rows: float) -> float:
    """Give the size that about √n of the n rows with any excess pass."""
    above_zero = sampled_excess[sampled_excess > 0]
    if not len(above_zero):
        return 1.0
    rows_with_excess = rows * len(above_zero) / len(sampled_excess)
    return float(np.quantile(above_zero, 1 - rows_with_excess**-0.5, method="lower"))
