"""Rows moved next to the others of their group: a counting sort, and the buckets that it fills."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from pandas_fitstats.engine.native import checked
from pandas_fitstats.engine.native.loading import kernels_for
from pandas_fitstats.engine.sample import Codes
from pandas_fitstats.moments.pooling import Ranges
from pandas_fitstats.support.threads import blocks, in_threads, shares, thread_count

# For a slice of the rows, the codes of those to move, and some columns of eight bytes a value.
ReadRows: TypeAlias = Callable[[slice], tuple[np.ndarray, Sequence[np.ndarray]]]

_BLOCK = 1 << 16
_ROWS_PER_THREAD = 1 << 17

# Gives columns of float64 for a slice of the rows, and the rows to keep of them if not all.
ReadColumns: TypeAlias = Callable[[slice], tuple[list[np.ndarray], "np.ndarray | None"]]

Matrix: TypeAlias = Callable[[np.ndarray], np.ndarray]

_BATCH = 1 << 16  # rows in a matrix
_THREADS_FROM = 1 << 17


def stable_order(codes: np.ndarray, size: int) -> np.ndarray:
    """Give the rows in the order of their codes, which are below ``size``."""
    if not (kernels := kernels_for(len(codes))) or size > 2 * len(codes):
        return radix_order(codes, size)
    sort = CountingSort(kernels, len(codes), size, codes.__getitem__)

    def row_numbers(rows: slice) -> tuple[np.ndarray, list[np.ndarray]]:
        return codes[rows], [np.arange(rows.start, rows.stop, dtype=np.int64)]

    order = np.empty(len(codes), np.int64)
    sort.move(row_numbers, np.cumsum(sort.counts) - sort.counts, [order])
    return order


def radix_order(codes: np.ndarray, size: int) -> np.ndarray:
    """Do the same in NumPy, which sorts codes of 8 or 16 bits by radix."""
    return codes.astype(np.min_scalar_type(size - 1), copy=False).argsort(kind="stable")


class CountingSort:
    """Each thread counts its share of the rows, and later moves them behind the earlier shares."""

    def __init__(
        self,
        kernels: checked.Kernels,
        rows: int,
        size: int,
        read_codes: Callable[[slice], np.ndarray],
    ) -> None:
        self._kernels, self._size = kernels, size
        threads = min(thread_count(), rows // max(_ROWS_PER_THREAD, size))
        self._shares = shares(rows, max(threads, 1))

        def count(share: slice) -> np.ndarray:
            counts = np.zeros(size, np.int64)
            for block in blocks(share.stop, _BLOCK, share.start):
                self._run("count_codes", read_codes(block), checked.writes(counts, size))
            return counts

        self._counts_by_share = np.array(in_threads(count, self._shares))
        self.counts = self._counts_by_share.sum(axis=0)

    def move(self, read: ReadRows, first_places: np.ndarray, outputs: list[np.ndarray]) -> None:
        """Fill the outputs with the columns, each code's rows from its first place on."""
        in_earlier_shares = np.cumsum(self._counts_by_share, axis=0) - self._counts_by_share

        def move_share(index: int) -> None:
            share = self._shares[index]
            next_places = [first_places + in_earlier_shares[index] for _ in outputs]
            for block in blocks(share.stop, _BLOCK, share.start):
                codes, columns = read(block)
                for column, places, out in zip(columns, next_places, outputs, strict=True):
                    self._run(
                        "scatter",
                        codes,
                        checked.writes(places, self._size),
                        checked.reads(
                            checked.laid_out(column, out.dtype).view(np.uint64), len(codes)
                        ),
                        checked.writes(out.view(np.uint64), len(out)),
                        len(out),
                    )

        in_threads(move_share, range(len(self._shares)))

    def _run(self, kernel: str, codes: np.ndarray, *others: int | checked.Checked) -> None:
        rows = len(codes)
        if not self._kernels.run(kernel, rows, checked.columns([codes], rows), self._size, *others):
            raise checked.stray_code(self._size)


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
