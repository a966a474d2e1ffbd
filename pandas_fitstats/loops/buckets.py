"""Rows moved next to the others of their group, so that groups of one size form a matrix."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from pandas_fitstats.loops.engine import kernels_for
from pandas_fitstats.loops.sample import Codes
from pandas_fitstats.loops.sorting import CountingSort, radix_order, stable_order
from pandas_fitstats.stats.pooling import Ranges
from pandas_fitstats.support.threads import blocks, in_threads

# Gives columns of float64 for a slice of the rows, and the rows to keep of them if not all.
ReadColumns: TypeAlias = Callable[[slice], tuple[list[np.ndarray], "np.ndarray | None"]]

Matrix: TypeAlias = Callable[[np.ndarray], np.ndarray]

_BATCH = 1 << 16  # rows in a matrix
_THREADS_FROM = 1 << 17


class Buckets(NamedTuple):
    """Groups lie end to end from the smallest up. In a group, cells lie in the order of codes."""

    columns: list[np.ndarray]
    groups: Ranges
    cells: Ranges  # one for each code

    def map(self, function: Callable[[np.ndarray, Matrix], None]) -> None:
        """Call ``function(groups, matrix)`` for batches of groups that have rows, in threads.

        ``matrix`` views a column as those groups × their rows.
        """

        def run(groups: np.ndarray) -> None:
            start, size = self.groups.take(groups[0])
            stop = start + size * len(groups)
            function(groups, lambda column: column[start:stop].reshape(-1, size))

        largest_first = self._batches()[::-1]
        if len(self.columns[0]) >= _THREADS_FROM:
            in_threads(run, largest_first)
        else:
            for groups in largest_first:
                run(groups)

    def _batches(self) -> list[np.ndarray]:
        by_size = radix_order(self.groups.length, int(self.groups.length.max(initial=0)) + 1)
        sizes = self.groups.length[by_size]
        batches = []
        for first, count in zip(*Ranges.of_runs([sizes], len(sizes)), strict=True):
            if sizes[first]:
                parts = blocks(first + count, _BATCH // sizes[first] + 1, first)
                batches += [by_size[part] for part in parts]
        return batches


def bucketed(
    codes: Codes, group_of: np.ndarray, groups: int, read: ReadColumns, width: int, complete: bool
) -> Buckets:
    """Lay ``width`` columns out by group.

    ``group_of`` gives each code's group, and ``groups`` for one to leave out. ``complete`` says
    that ``read`` keeps every row.
    """

    def kept_rows(rows: slice) -> tuple[np.ndarray, list[np.ndarray]]:
        columns, kept = read(rows)
        if kept is None:
            return codes.read(rows), columns
        return codes.read(rows).take(kept), [column.take(kept) for column in columns]

    def kept_codes(rows: slice) -> np.ndarray:
        kept = None if complete else read(rows)[1]
        return codes.read(rows) if kept is None else codes.read(rows).take(kept)

    if kernels := kernels_for(codes.rows):
        sort = CountingSort(kernels, codes.rows, codes.size, kept_codes)
        buckets, _ = _arranged(sort.counts, group_of, groups)
        moved = [np.empty(sort.counts.sum()) for _ in range(width)]
        sort.move(kept_rows, buckets.cells.first, moved)
        return buckets._replace(columns=moved)

    all_codes, columns = kept_rows(slice(0, codes.rows))
    buckets, by_place = _arranged(np.bincount(all_codes, minlength=codes.size), group_of, groups)
    order = radix_order(np.argsort(by_place).take(all_codes), codes.size)
    return buckets._replace(columns=[column.take(order) for column in columns])


def _arranged(counts: np.ndarray, group_of: np.ndarray, groups: int) -> tuple[Buckets, np.ndarray]:
    """Place the groups and their cells, and list the codes in the order of their places."""
    sizes = np.bincount(group_of, counts, groups + 1).astype(np.int64)[:groups]
    by_size = radix_order(sizes, int(sizes.max(initial=0)) + 1)
    group_first = np.empty(groups, np.int64)
    group_first[by_size] = Ranges.end_to_end(sizes[by_size]).first

    rank = np.full(groups + 1, groups)  # the cells that are left out come last
    rank[by_size] = np.arange(groups)
    by_place = stable_order(rank[group_of], groups + 1)
    cell_first = np.empty(len(counts), np.int64)
    cell_first[by_place] = Ranges.end_to_end(counts[by_place]).first
    return Buckets([], Ranges(group_first, sizes), Ranges(cell_first, counts)), by_place
