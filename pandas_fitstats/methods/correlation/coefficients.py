"""Pearson's and Spearman's correlations of each group, with their intervals and tests."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from pandas_fitstats.engine.cross_products import one_pair
from pandas_fitstats.engine.native.kernels.constants import HUGE, TINY
from pandas_fitstats.engine.pairwise import Crossing, cross
from pandas_fitstats.engine.sample import Codes, Column, Sample, column_of, floats, numbering
from pandas_fitstats.engine.sorting import Buckets, Matrix, bucketed
from pandas_fitstats.inference.estimate import Arrays, Estimate, StandardError
from pandas_fitstats.inference.scores import estimates
from pandas_fitstats.inference.units import Evidence, Units
from pandas_fitstats.methods.correlation.pairs import (
    METHODS,
    CorrelationCall,
    PairReader,
    flat,
    free_rows,
)
from pandas_fitstats.metrics.metric import CORRELATION, Counting
from pandas_fitstats.metrics.order_statistics import Ranking, shares_of
from pandas_fitstats.metrics.reasons import CODE, DEFINED
from pandas_fitstats.moments.pooling import SUBJECTS, Ranges, demeaned, pool
from pandas_fitstats.moments.state import Moments
from pandas_fitstats.moments.wide import narrow, quiet
from pandas_fitstats.pipeline.cells import Cells, Level
from pandas_fitstats.pipeline.evidence import evidence_of
from pandas_fitstats.pipeline.levels import levels
from pandas_fitstats.pipeline.reader import group_of_codes
from pandas_fitstats.pipeline.result import Grids, Layout, by_pair, counts_of, evaluate, lay_out
from pandas_fitstats.pipeline.units import unit_of_rows
from pandas_fitstats.support.extras import require
from pandas_fitstats.support.threads import in_threads, shares

_BATCHES_AT_ONCE = 4
_MOST_COUNTED = 13  # rows; counting their orders takes twice as long with each one more
_PERFECT = 1 - 1e-13  # ranks that agree fall short of 1 by no more than this rounding


def of_batches(reader: PairReader) -> tuple[Layout, Grids]:
    """Correlate a frame in memory, holding the cells of only a few batches of pairs at a time."""
    plan, (first, *others) = reader.plan, reader.batches()
    if not others:
        return of_cells(reader.sum(), plan, reader)
    if plan.keys.within and not plan.robust and share_their_gaps(reader):
        return _of_levels(centred_rows(reader), plan, reader)

    def of_pairs(pairs: np.ndarray) -> tuple[Layout, Grids]:
        batch = reader.only(pairs)
        return of_cells(batch.sum(), plan, batch)

    def put(pairs: np.ndarray, of_batch: Grids) -> None:
        for name, values in of_batch.items():
            grids[name][:, pairs] = values

    def fill(some: slice) -> None:
        for pairs in others[some]:
            put(pairs, of_pairs(pairs)[1])

    layout, of_first = of_pairs(first)
    shape = len(layout), len(reader.crossing.y)
    grids = {name: np.empty(shape, values.dtype) for name, values in of_first.items()}
    put(first, of_first)
    in_threads(fill, shares(len(others), min(len(others), _BATCHES_AT_ONCE)))
    return layout, grids


def of_cells(
    cells: Cells, plan: CorrelationCall, reader: PairReader | None
) -> tuple[Layout, Grids]:
    all_levels = levels(cells, plan, reader)
    if plan.keys.within:
        all_levels = [centred_cells(level) for level in all_levels]
    return _of_levels(all_levels, plan, reader)


def _of_levels(
    all_levels: list[Level], plan: CorrelationCall, reader: PairReader | None
) -> tuple[Layout, Grids]:
    layout = lay_out(all_levels, plan)
    of_level = _of_pairs_apart if plan.takes_pairs_apart else _of_all_pairs
    by_level = [of_level(level, plan, reader) for level in all_levels]
    if len(by_level) == 1 and plan.keys.sort:  # which spares a copy of a large result
        return layout, by_level[0]
    return layout, layout.in_order(by_level)


def _of_all_pairs(level: Level, plan: CorrelationCall, reader: PairReader | None) -> Grids:
    """Take each group's pairs as so many groups."""
    (of_groups,) = level.groups.moments
    moments, shape = flat(of_groups), of_groups.n.shape
    # Ranks have a correlation wherever their values have one.
    scores, counts = evaluate([moments], replace(plan, metrics=[METHODS["pearson"]]))
    value, reason = scores["value"].ravel(), scores["reason"].ravel()
    log_ties = None
    if plan.is_ranked:
        assert reader is not None, "Chunks refuse ranks."
        ranked = rank_correlations(reader, group_of_codes(level.groups, reader), shape[0])
        value = np.where(reason == DEFINED, ranked.value.ravel(), np.nan)
        log_ties = ranked.log_ties.ravel()

    columns = {"value": value, "reason": reason}
    if plan.ci is not None:
        if plan.robust:
            columns |= over_clusters(of_groups, level.units[0], plan.counting, plan.ci)
        else:
            rows = free_rows(moments, plan.counting)
            columns |= textbook(value, reason, rows, log_ties, plan.ci)
    return {name: values.reshape(shape) for name, values in (columns | counts).items()}


def _of_pairs_apart(level: Level, plan: CorrelationCall, reader: PairReader | None) -> Grids:
    """Give each pair the metric's own interval, and the p-value that agrees with it."""
    assert plan.ci is not None, "Only intervals take the pairs apart."
    pairs = []
    for evidence in evidence_of(level, plan, reader):
        (estimate,) = estimates(plan.metrics, evidence, plan.ci)
        columns = {"value": estimate.value, "reason": estimate.reason, **estimate.tested(plan.ci)}
        columns |= evidence.design.n_units(estimate.standard_error)
        pairs.append(columns | counts_of(evidence.groups, plan))
    return by_pair(pairs)


def centred_cells(level: Level) -> Level:
    """Give a level whose groups hold only the variation within their subjects."""
    (subjects,) = level.units

    def take(index: np.ndarray) -> Moments:
        return demeaned(subjects.take(index))

    groups = replace(level.groups, moments=[pool(take, subjects.ranges)])
    return Level(level.depth, groups, [subjects._replace(take=take)])


def share_their_gaps(reader: PairReader) -> bool:
    """Say if all columns have values in the same rows, and none of them is extreme."""
    whole, columns = slice(0, len(reader.frame)), reader.crossing.columns
    present = ~np.isnan(floats(columns[0], whole))
    for column in columns:
        size = abs(floats(column, whole))
        is_ordinary = (size < HUGE) & ((size > TINY) | (size == 0))
        if not np.where(present, is_ordinary, np.isnan(size)).all():
            return False
    return True


def centred_rows(reader: PairReader) -> list[Level]:
    """Give the levels with no cell for each subject and pair. The columns must share their gaps.

    A column then has the same means in all its pairs, and one pair has the counts of all.
    """
    first_pair = reader.only(np.array([0]))
    all_levels = levels(first_pair.sum(), reader.plan, first_pair)
    return [_from_rows(level, first_pair, reader) for level in all_levels]


def _from_rows(level: Level, first_pair: PairReader, reader: PairReader) -> Level:
    crossing, groups = reader.crossing, len(level.groups)
    group = group_of_codes(level.groups, first_pair).take(reader.grouping.codes.array())
    # The rows that are left out form a last group, with one subject.
    count = int(level.units[0].ranges.length.sum())
    subject = np.where(group < groups, unit_of_rows(level, first_pair), count)
    columns = [
        _centred(column, crossing.weights, subject, count + 1) for column in crossing.columns
    ]
    with_rows, moments = cross(crossing._replace(columns=columns), Codes.of(group, groups + 1))

    moments = moments.take(numbering(with_rows, groups + 1)[:groups])
    (counts,) = centred_cells(level).groups.moments
    moments.rows = counts.rows.repeat(len(crossing.y), axis=1)
    moments.terms = {SUBJECTS: narrow(counts.terms[SUBJECTS]).repeat(len(crossing.y), axis=1)}
    return Level(level.depth, replace(level.groups, moments=[moments]), [])


def _centred(column: Column, weights: Column | None, subject: np.ndarray, count: int) -> Column:
    with_rows, moments = one_pair(Sample(column, [column], weights), Codes.of(subject, count))
    anchors, offsets = np.zeros((2, count))
    anchors[with_rows] = narrow(moments.actual_anchor)
    offsets[with_rows] = narrow(moments.actual_offset)
    values = floats(column, slice(0, len(subject)))
    return column_of((values - anchors.take(subject)) - offsets.take(subject))


class Ranked(NamedTuple):
    """Groups × pairs."""

    value: np.ndarray
    log_ties: np.ndarray  # for a test: the logarithm of the orders that only swap one side's ties


def rank_correlations(reader: PairReader, group_of: np.ndarray, groups: int) -> Ranked:
    """``group_of`` is as ``bucketed`` takes it."""
    crossing, codes = reader.crossing, reader.grouping.codes
    y, x = crossing.positions()
    value, log_ties = np.empty((2, groups, len(y)))
    weighted, tested = crossing.weights is not None, reader.plan.ci is not None
    for pairs, usable in _sharing_rows(crossing, codes.rows):
        ranked = np.union1d(y[pairs], x[pairs])
        columns = [crossing.columns[position] for position in ranked]
        if crossing.weights is not None:
            columns.append(crossing.weights)
        complete = bool(usable.all())
        read = partial(_read, columns, None if complete else usable)
        buckets = bucketed(codes, group_of, groups, read, len(columns), complete)
        places = ranked.searchsorted(y[pairs]), ranked.searchsorted(x[pairs])
        value[:, pairs], log_ties[:, pairs] = _correlate(buckets, *places, weighted, tested)
    return Ranked(np.where(abs(value) > _PERFECT, np.sign(value), value), log_ties)


def _read(
    columns: list[Column], usable: np.ndarray | None, rows: slice
) -> tuple[list[np.ndarray], np.ndarray | None]:
    kept = None if usable is None else np.flatnonzero(usable[rows])
    return [floats(column, rows) for column in columns], kept


def _correlate(
    buckets: Buckets, y: np.ndarray, x: np.ndarray, weighted: bool, tested: bool
) -> Ranked:
    """Correlate the ranks of the columns at these positions. The last column holds any weights."""
    groups = len(buckets.groups.length)
    columns = buckets.columns[:-1] if weighted else buckets.columns
    value, log_ties = np.full((groups, len(y)), np.nan), np.zeros((groups, len(columns)))
    of_y, y_among_them = np.unique(y, return_inverse=True)
    of_x, x_among_them = np.unique(x, return_inverse=True)

    @quiet
    def step(batch: np.ndarray, matrix: Matrix) -> None:
        last = matrix(buckets.columns[-1])
        weights = last if weighted else None
        shares = shares_of(last, last) if weighted else None
        ranks = np.empty((len(batch), len(columns), last.shape[1]))
        for position, column in enumerate(columns):
            ranking = Ranking(matrix(column))
            ranks[:, position] = ranking.centred_ranks(shares)
            if tested:
                log_ties[batch, position] = _log_ties(ranking, weights)
        if shares is not None:
            ranks *= np.sqrt(shares)[:, None]
        lengths = np.sqrt(np.einsum("gcr,gcr->gc", ranks, ranks))
        products = (ranks[:, of_y] @ ranks[:, of_x].swapaxes(1, 2))[:, y_among_them, x_among_them]
        value[batch] = products / lengths[:, y] / lengths[:, x]

    buckets.map(step)
    return Ranked(value, np.maximum(log_ties[:, y], log_ties[:, x]))


def _log_ties(ranking: Ranking, copies: np.ndarray | None) -> np.ndarray:
    """Add up, in each group, the logarithm of the factorial of each tie's size."""
    groups, rows = ranking.order.shape
    if ranking.ties is None and copies is None:
        return np.zeros(groups)
    starts = np.arange(groups * rows) if ranking.ties is None else ranking.ties[:-1]
    in_order = np.ones(groups * rows) if copies is None else copies.take(ranking.order).ravel()
    log_factorials = require("scipy.special", "stats").gammaln(
        np.add.reduceat(in_order, starts) + 1
    )
    return np.bincount(starts // rows, log_factorials, groups)


def _sharing_rows(crossing: Crossing, rows: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """List the sets of pairs that have the same usable rows, each with the mask of those."""
    whole, weighed = slice(0, rows), np.ones(rows, bool)
    if crossing.weights is not None:
        weights = floats(crossing.weights, whole)
        weighed = (weights > 0) & (weights < np.inf)
    patterns: dict[bytes, int] = {}
    present = (np.isfinite(floats(column, whole)) & weighed for column in crossing.columns)
    pattern = np.array([patterns.setdefault(mask.tobytes(), len(patterns)) for mask in present])
    masks = [np.frombuffer(mask, bool) for mask in patterns]
    first, second = np.sort(pattern[np.array(crossing.positions())], axis=0)
    order = np.lexsort([second, first])
    runs = Ranges.of_runs([first[order], second[order]], len(order))
    for pairs in np.split(order, runs.first[1:]):
        yield pairs, masks[first[pairs[0]]] & masks[second[pairs[0]]]


@quiet
def textbook(
    r: np.ndarray, reason: np.ndarray, rows: np.ndarray, log_ties: np.ndarray | None, level: float
) -> Arrays:
    """Give Fisher's interval and Student's test, for so many free rows. Ranks have ``log_ties``."""
    reason = np.where((reason == DEFINED) & (rows < 3), CODE["too_few_rows"], reason)
    by_student = StandardError(np.sqrt((1 - r) * (1 + r) / (rows - 2)), rows - 2)
    p_value = Estimate(r, reason, by_student).p_value()
    centre, variance = r, np.ones(1)
    if log_ties is not None:
        p_value = rank_p_value(r, rows, log_ties, p_value)
        # Ranks that agree fully prove no more than ranks half a step short of that.
        highest = 1 - 6 / (rows**3 - rows)
        centre = np.clip(r, -highest, highest)
        variance = 1 + centre * centre / 2  # Bonett and Wright's, since ranks vary more

    by_fisher = StandardError(np.sqrt(variance / np.maximum(rows - 3, 1)))
    interval = Estimate(centre, reason, by_fisher, CORRELATION).interval(level)
    low, high = np.minimum(interval["ci_low"], r), np.maximum(interval["ci_high"], r)
    if log_ties is not None:  # the interval claims no more than the test does
        may_be_zero = p_value >= 1 - level
        low = np.where(may_be_zero, np.minimum(low, 0), low)
        high = np.where(may_be_zero, np.maximum(high, 0), high)
    says_nothing = (rows == 3) & (reason == DEFINED)
    low[says_nothing], high[says_nothing] = -1, 1
    return interval | {"ci_low": low, "ci_high": high, "p_value": p_value}


def over_clusters(groups: Moments, units: Units, counting: Counting, level: float) -> Arrays:
    """Give the jackknife's interval and test. The moments have an axis of pairs."""
    pairs = groups.n.shape[1]
    cells = len(units.clusters)
    of_cells = flat(units.take(np.arange(cells)))

    def take(position: np.ndarray) -> Moments:
        """The positions run through all cells for one pair after another."""
        pair, cell = np.divmod(position, max(cells, 1))
        return of_cells.take(np.where(position < 0, -1, cell * pairs + pair))

    first = units.ranges.first[:, None] + cells * np.arange(pairs)
    ranges = Ranges(first.ravel(), units.ranges.length.repeat(pairs))
    keys = (key._replace(codes=np.tile(key.codes, pairs)) for key in units.design.keys)
    units = Units(take, ranges, units.design._replace(keys=tuple(keys)))
    (estimate,) = estimates([METHODS["pearson"]], Evidence(flat(groups), counting, units), level)
    return estimate.tested(level) | units.design.n_units(estimate.standard_error)


def rank_p_value(
    r: np.ndarray, rows: np.ndarray, log_ties: np.ndarray, by_student: np.ndarray
) -> np.ndarray:
    """Without a relation every order is as likely, so no p-value is below the chance of one.

    ``log_ties`` is the logarithm of the number of orders that only swap tied values.
    """
    p_value, tested = by_student.copy(), ~np.isnan(by_student)
    for count in np.unique(rows[tested & (rows <= _MOST_COUNTED)]).astype(int).tolist():
        these = tested & (rows == count)
        # Half the sum of the ranks' squared differences, which is a whole number without ties.
        distance = (1 - abs(r[these])) * (count**3 - count) / 12
        p_value[these] = 2 * _share_of_orders_within(count)[np.rint(distance).astype(int)]
    log_orders = require("scipy.special", "stats").gammaln(rows + 1)
    return np.minimum(np.maximum(p_value, 2 * np.exp(log_ties - log_orders)), 1)


@cache
def _share_of_orders_within(rows: int) -> np.ndarray:
    """Give the share of all orders of the ranks that lie within each distance of the same order.

    The ranks are dealt to the rows in turn. For each set of ranks that may be gone, this counts
    the ways by their sum of row × rank, whose shortfall from its largest value is the distance.
    """
    largest = sum(rank * rank for rank in range(rows))
    ways = {0: np.eye(1, largest + 1)[0]}  # the bits of a key are the ranks that are gone
    for row in range(rows):
        before, ways = ways, {}
        for gone, by_sum in before.items():
            for rank in range(rows):
                if not gone >> rank & 1:
                    after = ways.setdefault(gone | 1 << rank, np.zeros(largest + 1))
                    after[row * rank :] += by_sum[: largest + 1 - row * rank]
    (by_sum,) = ways.values()
    return np.cumsum(by_sum[::-1]) / by_sum.sum()
