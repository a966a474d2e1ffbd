"""The pass over rows in compiled code: the table that the kernel adds to, and its arguments."""

from threading import get_ident
from typing import ClassVar

import numpy as np

from pandas_fitstats.loops import door, engine
from pandas_fitstats.loops.kernels import constants as at
from pandas_fitstats.loops.table import Layout
from pandas_fitstats.stats.rows import Block
from pandas_fitstats.stats.terms import Sums
from pandas_fitstats.stats.wide import quiet
from pandas_fitstats.support.threads import MAX_THREADS

_COUNTS = 2
# Rows of a group between carries. Anchors that are means can bear longer running sums.
_CHAIN, _CHAIN_ABOUT_MEANS = 64, 256


class CompiledTable:
    """Running sums per group, in one record for each."""

    rows_per_thread: ClassVar[int] = 1 << 18
    max_threads: ClassVar[int] = MAX_THREADS
    shareable: ClassVar[bool] = True

    def __init__(
        self,
        layout: Layout,
        size: int,
        anchors: np.ndarray | None,
        kernels: door.Kernels | None = None,
    ) -> None:
        self.layout, self.size, self.kernels = layout, size, kernels or engine.kernels()
        self.chain = _CHAIN if anchors is None else _CHAIN_ABOUT_MEANS
        self.head = layout.anchors + _COUNTS  # the numbers before a record's place
        width = -(-(self.head + layout.sums + layout.largest) // 4) * 4
        self.records, self.totals = _aligned_zeros(size, width), _aligned_zeros(size, width)
        self.counts = self.records[:, layout.anchors : self.head].view(np.int64)
        if anchors is not None:
            given = np.where(anchors == 0, -0.0, anchors)  # to the kernel, 0.0 is no anchor
            self.records[:, : layout.anchors] = np.nan_to_num(given[::-1].T, nan=0.0)
        self.reports: dict[int, np.ndarray] = {}  # one for each thread

    @property
    def extremes(self) -> int:
        return int(np.bitwise_or.reduce([x[at.MET_EXTREME] for x in self.reports.values()]))

    @property
    def has_infinite_prediction(self) -> bool:
        return self._reported(at.MET_INFINITE_PREDICTION) > 0

    def _reported(self, position: int) -> int:
        return max(int(report[position]) for report in self.reports.values())

    def block_length(self, tables: int) -> int:
        """NumPy works out the terms of a block, and they should stay in the cache."""
        if not self.layout.needs.terms:
            return 1 << 20
        return 1 << 16

    @quiet
    def add(self, codes: np.ndarray, block: Block, groups: slice) -> None:
        layout, needs, width = self.layout, self.layout.needs, self.records.shape[1]
        pairs = map(block.pair, range(layout.models if needs.terms else 0))
        terms = [term.of_rows(pair) for pair in pairs for term in (*layout.added, *layout.kept)]
        rows, columns = len(codes), [block.actual, block.weights, *block.predictions, *terms]
        has_gaps = block.missing is not None and bool(block.missing.any())
        missing = (
            np.zeros(0, bool) if block.missing is None else np.ascontiguousarray(block.missing)
        )
        batch = _aligned_zeros(len(columns), at.BATCH)
        batch.fill(1)  # the weight of unweighted rows
        shared = groups != slice(0, self.size)
        report = self.reports.setdefault(get_ident(), np.zeros(3, np.int64))
        assert self.kernels is not None
        in_range = self.kernels.run(
            "add_rows", rows, door.columns([codes if self.size > 1 else None, *columns], rows),
            has_gaps, door.reads(missing.view(np.uint8), rows if has_gaps else 0),
            door.writes(batch, len(columns) * at.BATCH),
            layout.models, needs.predicted, needs.errors, len(layout.added), len(layout.kept),
            door.writes(self.records, self.size * width),
            door.writes(self.totals, self.size * width), self.head, self.size, width,
            groups.start * width, groups.stop * width, shared, self.chain, door.writes(report, 3),
        )  # fmt: skip
        if not in_range:
            raise door.stray_code(self.size)

    def sums(self, groups: np.ndarray) -> list[Sums]:
        layout, head = self.layout, self.head
        numbers = self.records.take(groups, axis=0).T.copy()
        anchors = numbers[: layout.anchors][::-1]
        dropped, n = numbers[layout.anchors : head].view(np.int64)
        sums, largest = numbers[head : head + layout.sums], numbers[head + layout.sums :]
        if n.max(initial=0) > self.chain:
            sums += self.totals.take(groups, axis=0).T[head : head + layout.sums]
        anchors[:, np.flatnonzero(n == 0)] = 0
        faults = (dropped >> at.FAULTS_SHIFT).astype(np.uint8)
        rows = n + (dropped & (1 << at.FAULTS_SHIFT) - 1)
        chain = np.minimum(n, max(self.chain, self._reported(at.LONGEST_CHAIN))) + 8
        return layout.unpack(sums, largest, anchors, (rows, n, faults, chain))

    def occupied(self) -> np.ndarray:
        return np.logical_or(*self.counts.T)


def _aligned_zeros(rows: int, width: int) -> np.ndarray:
    """Start at a cache line, so that few vectors straddle two."""
    memory = np.zeros(rows * width + 8)
    start = -memory.ctypes.data % 64 // 8
    return memory[start : start + rows * width].reshape(rows, width)
