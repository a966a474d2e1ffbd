"""Spearman's correlation of many pairs. Columns with the same gaps are ranked once for all."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from pandas_fitstats.loops.buckets import Buckets, Matrix, bucketed
from pandas_fitstats.loops.columns import floats
from pandas_fitstats.loops.crossing import Crossing
from pandas_fitstats.loops.sample import Column
from pandas_fitstats.methods.corr.reading import PairReader
from pandas_fitstats.stats.order import Ranking, shares_of
from pandas_fitstats.stats.pooling import Ranges
from pandas_fitstats.stats.wide import quiet
from pandas_fitstats.support.extras import require

_PERFECT = 1 - 1e-13  # ranks that agree fall short of 1 by no more than this rounding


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
