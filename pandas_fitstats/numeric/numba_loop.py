"""The table that the Numba kernel adds to."""

import numpy as np
from numpy import int64

from pandas_fitstats.numeric import engine
from pandas_fitstats.numeric.intrinsics import frozen
from pandas_fitstats.numeric.numba_kernel import make_kernel
from pandas_fitstats.numeric.numba_record import CHAIN, Record
from pandas_fitstats.numeric.rows import Block, StrayCodeError
from pandas_fitstats.numeric.terms import Needs, Sums

ROWS_PER_THREAD = 1 << 17
MAX_THREADS = engine.MAX_THREADS
_BLOCK = 1 << 18
_NONE_MISSING = frozen(np.zeros(_BLOCK, bool))


def block_length(groups: int, threads: int) -> int:
    return _BLOCK


class Table:
    """Running sums per group. Threads may share it if they add to different groups."""

    def __init__(
        self, size: int, needs: Needs, predictions: int, anchors: np.ndarray | None
    ) -> None:
        self.needs, self.anchored = needs, anchors is not None
        at = Record.of(needs, predictions)
        self.counts_at = slice(at.n, at.anchors)
        self.anchors_at = slice(at.anchors, at.anchors + needs.anchors(predictions))
        memory = np.zeros(size * at.width + 8)
        aligned = -memory.ctypes.data % 64 // 8
        self.records = memory[aligned : aligned + size * at.width].reshape(size, at.width)
        self.totals = np.zeros((size, at.n))
        self.faults = np.zeros(size, np.uint8)
        self.may_have_tiny = self.has_infinite_prediction = False
        self.add_rows = make_kernel(needs, predictions, size == 1)
        if anchors is not None:
            self.records[:, self.anchors_at] = anchors.T

    def add(self, codes: np.ndarray, block: Block, groups: slice = slice(None)) -> None:
        """Add the rows of these groups."""
        records, dtype = self.records.reshape(-1), np.result_type(*block.predictions)
        tiny, infinite, stray = self.add_rows(
            frozen(codes),
            frozen(block.actual),
            tuple(frozen(p.astype(dtype, copy=False)) for p in block.predictions),
            frozen(block.actual if block.weights is None else block.weights),
            _NONE_MISSING if block.missing is None else frozen(block.missing),
            *groups.indices(len(self.records))[:2],
            self.anchored,
            records,
            records.view(int64),
            self.totals.reshape(-1),
            self.faults,
        )
        if stray:
            raise StrayCodeError
        if tiny:
            self.may_have_tiny = True
        if infinite:
            self.has_infinite_prediction = True

    def sums(self, groups: np.ndarray) -> list[Sums]:
        columns = self.records.take(groups, axis=0).T.copy()
        (n, dropped), anchors = columns[self.counts_at].view(int64), columns[self.anchors_at]
        if n.max(initial=0) >= CHAIN:
            columns[: self.counts_at.start] += self.totals.take(groups, axis=0).T
        faults, chain = self.faults[groups], np.minimum(n, CHAIN) + 8
        anchors[:, np.flatnonzero(n == 0)] = 0
        return self.needs.split(columns[: self.counts_at.start], anchors, n, dropped, faults, chain)

    def occupied(self) -> np.ndarray:
        return np.logical_or(*self.records[:, self.counts_at].view(int64).T)
