"""Rows moved next to the others of their group, so that groups of one size form a matrix."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from pandas_fitstats.loops import door
from pandas_fitstats.loops.engine import kernels_for
from pandas_fitstats.loops.numpy_loop import sorting
from pandas_fitstats.loops.sample import Codes
from pandas_fitstats.stats.pooling import Ranges
from pandas_fitstats.support.threads import blocks, in_threads, shares, thread_count

# Gives columns of float64 for a slice of the rows, and the rows to keep of them if not all.
ReadColumns: TypeAlias = Callable[[slice], tuple[list[np.ndarray], "np.ndarray | None"]]

Matrix: TypeAlias = Callable[[np.ndarray], np.ndarray]

_BLOCK = 1 << 16
_ROWS_PER_THREAD = 1 << 17


class Buckets(NamedTuple):
    """Groups lie end to end from the smallest up. In a group, cells lie in the order of codes."""

    columns: list[np.ndarray]
    groups: Ranges
    cells: Ranges  # one for each code

    def map(self, function: Callable[[np.ndarray, Matrix], None]) -> None:
        """Call ``function(groups, matrix)`` for batches of groups that have rows, in threads.

        ``matrix`` views a column as those groups × their rows.
        """
        order = np.argsort(self.groups.length, kind="stable")
        sizes = self.groups.length[order]
        batches = [
            order[part]
            for first, count in zip(*Ranges.of_runs([sizes], len(sizes)), strict=True)
            if sizes[first]
            for part in blocks(first + count, _BLOCK // sizes[first] + 1, first)
        ]

        def run(groups: np.ndarray) -> None:
            start, size = self.groups.take(groups[0])
            function(groups, lambda x: x[start : start + size * len(groups)].reshape(-1, size))

        many = len(self.columns[0]) >= _ROWS_PER_THREAD
        list((in_threads if many else map)(run, batches[::-1]))  # type: ignore[operator]


def bucketed(
    codes: Codes, group_of: np.ndarray, groups: int, read: ReadColumns, width: int, complete: bool
) -> Buckets:
    """Lay ``width`` columns out by group.

    ``group_of`` gives each code's group, and ``groups`` for one to leave out. ``complete`` says
    that ``read`` keeps every row.
    """
    kernels = kernels_for(codes.rows) if codes.size < 2**31 else None
    threads = min(thread_count(), codes.rows // max(_ROWS_PER_THREAD, codes.size)) if kernels else 1
    tasks = shares(codes.rows, max(threads, 1))

    def usable(rows: slice, with_columns: bool) -> tuple[np.ndarray, Sequence[np.ndarray]]:
        own = codes.read(rows)
        columns, kept = read(rows) if with_columns or not complete else ([], None)
        if kept is not None:
            own, columns = own.take(kept), [x.take(kept) for x in columns if with_columns]
        return np.ascontiguousarray(own, np.uint32 if kernels else None), columns

    if kernels is None:
        own, columns = usable(slice(0, codes.rows), True)
        buckets, by_place = _arranged(np.bincount(own, minlength=codes.size), group_of, groups)
        order = sorting(np.argsort(by_place).take(own), codes.size)
        return buckets._replace(columns=[column.take(order) for column in columns])

    def count(task: slice) -> np.ndarray:
        counts = np.zeros(codes.size, np.int64)
        for rows in blocks(task.stop, _BLOCK, task.start):
            own, _ = usable(rows, False)
            checked = door.indices(own, len(own), below=codes.size)
            kernels.run("count_codes", len(own), checked, door.writes(counts, codes.size))
        return counts

    counts = np.array(in_threads(count, tasks))
    buckets, _ = _arranged(counts.sum(axis=0), group_of, groups)
    starts = buckets.cells.first + np.cumsum(counts, axis=0) - counts
    moved = [np.empty(counts.sum()) for _ in range(width)]

    def move(i: int) -> None:
        places = [starts[i].astype(np.int64) for _ in moved]
        for rows in blocks(tasks[i].stop, _BLOCK, tasks[i].start):
            own, columns = usable(rows, True)
            checked = door.indices(own, len(own), below=codes.size)
            for column, at, out in zip(columns, places, moved, strict=True):
                values = door.reads(door.laid_out(column, float), len(own))
                target = door.writes(out, len(out)), len(out)
                next_places = door.writes(at, codes.size)
                if not kernels.run("scatter", len(own), checked, next_places, values, *target):
                    raise door.KernelArgumentError("The rows changed while they were read.")

    in_threads(move, range(len(tasks)))
    return buckets._replace(columns=moved)


def _arranged(counts: np.ndarray, group_of: np.ndarray, groups: int) -> tuple[Buckets, np.ndarray]:
    """Place the groups and their cells, and list the codes in the order of their places."""
    sizes = np.bincount(group_of, counts, groups + 1).astype(np.int64)[:groups]
    by_size = sorting(sizes, int(sizes.max(initial=0)) + 1)
    rank, first = np.full(groups + 1, groups), np.empty(groups, np.int64)
    rank[by_size], first[by_size] = np.arange(groups), Ranges.end_to_end(sizes[by_size]).first
    by_place = sorting(rank[group_of], groups + 1)
    cell_first = np.empty(len(counts), np.int64)
    cell_first[by_place] = Ranges.end_to_end(counts[by_place]).first
    return Buckets([], Ranges(first, sizes), Ranges(cell_first, counts)), by_place
