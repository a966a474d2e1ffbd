"""A stable sort of rows by their codes: each is counted, and then moved straight to its place."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from pandas_fitstats.loops import door
from pandas_fitstats.loops.engine import kernels_for
from pandas_fitstats.support.threads import blocks, in_threads, shares, thread_count

# For a slice of the rows, the codes of those to move, and some columns of eight bytes a value.
ReadRows: TypeAlias = Callable[[slice], tuple[np.ndarray, Sequence[np.ndarray]]]

_BLOCK = 1 << 16
_ROWS_PER_THREAD = 1 << 17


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
        self, kernels: door.Kernels, rows: int, size: int, read_codes: Callable[[slice], np.ndarray]
    ) -> None:
        self._kernels, self._size = kernels, size
        threads = min(thread_count(), rows // max(_ROWS_PER_THREAD, size))
        self._shares = shares(rows, max(threads, 1))

        def count(share: slice) -> np.ndarray:
            counts = np.zeros(size, np.int64)
            for block in blocks(share.stop, _BLOCK, share.start):
                self._run("count_codes", read_codes(block), door.writes(counts, size))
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
                        door.writes(places, self._size),
                        door.reads(door.laid_out(column, out.dtype).view(np.uint64), len(codes)),
                        door.writes(out.view(np.uint64), len(out)),
                        len(out),
                    )

        in_threads(move_share, range(len(self._shares)))

    def _run(self, kernel: str, codes: np.ndarray, *others: int | door.Checked) -> None:
        rows = len(codes)
        if not self._kernels.run(kernel, rows, door.columns([codes], rows), self._size, *others):
            raise door.stray_code(self._size)
