"""Spearman's correlation of many pairs. Columns with the same gaps are ranked once for all."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from pandas_fitstats.loops.buckets import Buckets, Matrix, bucketed
from pandas_fitstats.loops.columns import floats
from pandas_fitstats.loops.crossing import Crossing
from pandas_fitstats.loops.sample import Codes, Column
from pandas_fitstats.stats.order import Ranking, shares_of
from pandas_fitstats.stats.pooling import Ranges
from pandas_fitstats.stats.wide import quiet


def rank_correlations(
    crossing: Crossing, codes: Codes, group_of: np.ndarray, groups: int
) -> np.ndarray:
    """Give values of groups × pairs. ``group_of`` is as ``bucketed`` takes it."""
    values, (y, x) = np.empty((groups, len(crossing.y))), crossing.positions()
    for pairs, usable in _sharing_rows(crossing, codes.rows):
        own = np.union1d(y[pairs], x[pairs])
        columns = [crossing.columns[i] for i in own] + list(filter(None, [crossing.weights]))
        complete = bool(usable.all())
        read = partial(_read, columns, None if complete else usable)
        buckets = bucketed(codes, group_of, groups, read, len(columns), complete)
        places = own.searchsorted(y[pairs]), own.searchsorted(x[pairs])
        values[:, pairs] = _correlate(buckets, *places, weighted=crossing.weights is not None)
    return values


def _read(
    columns: list[Column], usable: np.ndarray | None, rows: slice
) -> tuple[list[np.ndarray], np.ndarray | None]:
    kept = None if usable is None else np.flatnonzero(usable[rows])
    return [floats(column, rows) for column in columns], kept


def _correlate(buckets: Buckets, y: np.ndarray, x: np.ndarray, weighted: bool) -> np.ndarray:
    """Correlate the ranks of the columns at these positions. The last column holds any weights."""
    values = np.full((len(buckets.groups.length), len(y)), np.nan)
    columns = buckets.columns[:-1] if weighted else buckets.columns
    (of_y, y), (of_x, x) = (np.unique(side, return_inverse=True) for side in (y, x))

    @quiet
    def step(groups: np.ndarray, matrix: Matrix) -> None:
        weights = matrix(buckets.columns[-1])
        shares = shares_of(weights, weights) if weighted else None
        ranks = np.stack([Ranking(matrix(own)).centred_ranks(shares) for own in columns], axis=1)
        if shares is not None:
            ranks *= np.sqrt(shares)[:, None]
        ranks /= np.linalg.norm(ranks, axis=2, keepdims=True)
        values[groups] = (ranks[:, of_y] @ ranks[:, of_x].swapaxes(1, 2))[:, y, x]

    buckets.map(step)
    return values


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
    for start, count in zip(
        *Ranges.of_runs([first[order], second[order]], len(order)), strict=True
    ):
        pairs = order[start : start + count]
        yield pairs, masks[first[pairs[0]]] & masks[second[pairs[0]]]
