"""The pass over rows in compiled code: the records that the kernel adds to, and its arguments."""

from threading import get_ident
from typing import ClassVar
from weakref import WeakValueDictionary

import numpy as np

from pandas_fitstats.engine.native import checked, loading
from pandas_fitstats.engine.native.kernels import constants as code
from pandas_fitstats.engine.native.program import Program
from pandas_fitstats.engine.record import Counts, Record, Sums
from pandas_fitstats.moments.rows import Block
from pandas_fitstats.moments.terms import ABS_ERROR, SQUARED_ERROR, Needs
from pandas_fitstats.moments.wide import quiet
from pandas_fitstats.support.threads import MAX_THREADS

# Rows of a group between carries. Anchors that are means can bear longer running sums.
_CHAIN, _CHAIN_ABOUT_MEANS = 64, 256
_RUN_CHAIN = 8  # what summing a run adds to a chain
_DROPPED_BITS = (1 << code.FAULTS_SHIFT) - 1
_NO_GAPS = np.zeros(0, bool)

# The loops of one pass share their program, and none outlives them: it may hold a user's function.
_programs: WeakValueDictionary[Record, Program] = WeakValueDictionary()


class CompiledLoop:
    """Running sums per group, in one record for each. Their totals lie alike in a second array."""

    max_threads: ClassVar[int] = MAX_THREADS
    shareable: ClassVar[bool] = True  # threads may add to different groups of one loop

    def __init__(
        self,
        record: Record,
        size: int,
        anchors: np.ndarray | None,
        kernels: checked.Kernels | None = None,
    ) -> None:
        """A group that is given no anchors, or NaN, takes them from one of its rows."""
        self.record, self.size = record, size
        self.program = _programs[record] = _programs.get(record) or Program(record)
        self.kernels = kernels or loading.kernels()
        self.chain = _CHAIN if anchors is None else _CHAIN_ABOUT_MEANS
        slots = self.program.slots
        self.records = checked.aligned_zeros(size + code.SPARE_RECORDS, slots.width)
        self.totals = checked.aligned_zeros(size + code.SPARE_RECORDS, slots.width)
        if anchors is not None:
            given = np.where(anchors == 0, -0.0, anchors)  # to the kernel, 0.0 is no anchor
            given = np.nan_to_num(given.T, nan=0.0)
            self.records[:size, code.ANCHORS_AT : slots.first_largest] = given
        self.reports: dict[int, np.ndarray] = {}  # one for each thread

    @property
    def extremes(self) -> int:
        """Give the columns that may have a value from 2**53 on, or between 0 and TINY."""
        return int(np.bitwise_or.reduce(self._reported(code.MET_EXTREME)))

    @property
    def has_infinite_prediction(self) -> bool:
        return any(self._reported(code.MET_INFINITE_PREDICTION))

    def _reported(self, position: int) -> list[int]:
        return [int(report[position]) for report in self.reports.values()]

    def block_length(self, loops: int) -> int:
        """Where NumPy works out a term for the block, that should stay in the cache."""
        return 1 << 17 if self.program.untraced else 1 << 19

    @quiet
    def add(self, codes: np.ndarray, block: Block, groups: slice) -> None:
        program, slots = self.program, self.program.slots
        rows, floats = len(codes), (self.size + code.SPARE_RECORDS) * slots.width
        sources = [codes if self.size > 1 else None, *program.columns_of(block)]
        if len(sources) != 1 + program.columns:
            raise checked.KernelArgumentError("A block lacks columns that its program reads.")
        missing = checked.laid_out(_NO_GAPS if block.missing is None else block.missing, bool)
        has_gaps = bool(missing.any())
        batch = checked.aligned_zeros(len(program.initial), code.BATCH)
        batch[:] = program.initial[:, None]
        report = self.reports.setdefault(get_ident(), np.zeros(code.REPORT_LENGTH, np.int64))
        assert self.kernels is not None
        codes_are_in_range = self.kernels.run(
            "add_rows",
            rows,
            checked.columns(sources, rows),
            checked.writes(np.zeros(len(sources), np.int64), len(sources)),
            has_gaps,
            checked.reads(missing.view(np.uint8), rows if has_gaps else 0),
            checked.writes(batch, len(batch) * code.BATCH),
            program.columns,
            program.inspected,
            self.record.models,
            self.record.needs.weighted,
            self.record.needs.predicted,
            self.record.needs.error_spread,
            *program.arguments,
            checked.writes(self.records, floats),
            checked.writes(self.totals, floats),
            self.size,
            slots.width,
            slots.first_carried,
            slots.first_moment,
            groups.start,
            groups.stop,
            self.chain,
            checked.writes(report, code.REPORT_LENGTH),
        )
        if not codes_are_in_range:
            raise checked.stray_code(self.size)

    def sums(self, groups: np.ndarray) -> list[Sums]:
        slots = self.program.slots
        numbers = self.records.take(groups, axis=0).T.copy()
        n, dropped = numbers[: code.ANCHORS_AT].view(np.int64)
        anchors = numbers[code.ANCHORS_AT : slots.first_largest]
        anchors[:, np.flatnonzero(n == 0)] = 0
        if n.max(initial=0) > self.chain:
            carried = slice(slots.first_carried, None)
            numbers[carried] += self.totals.take(groups, axis=0).T[carried]
        sums = [numbers[slot] for slot in slots.sums]
        longest_chain = max(self.chain, *self._reported(code.LONGEST_CHAIN))
        counts = Counts(
            rows=n + (dropped & _DROPPED_BITS),
            n=n,
            faults=(dropped >> code.FAULTS_SHIFT).astype(np.uint8),
            chain=np.minimum(n, longest_chain) + _RUN_CHAIN,
        )
        return self.record.unpack(counts, anchors, sums, numbers[slots.first_largest :])

    def occupied(self) -> np.ndarray:
        """Mark the groups that have rows, usable or not."""
        counts = self.records[: self.size].view(np.int64)
        return (counts[:, code.USABLE_AT] | counts[:, code.DROPPED_AT]) != 0


def check_known_case(machine_code: bytes) -> None:
    """Raise unless rows in runs, rows in no order and missing rows add up as they should."""
    from pandas_fitstats.engine.native.machine_code import load  # which needs the extra

    rows, groups, kernels = 600, 3, load(machine_code)
    row = np.arange(rows)
    codes = np.where(row < rows // 2, 0, row % groups)
    actual = np.where(row % 200 == 199, np.nan, row % 11)
    predicted = row % 7
    loop = CompiledLoop(Record(Needs(terms=(ABS_ERROR,)), 1), groups, None, kernels)
    loop.add(codes, Block(actual, [predicted], None, None), slice(0, groups))
    (sums,) = loop.sums(np.arange(groups))
    errors = np.nan_to_num(predicted - actual)
    for term, values in [(SQUARED_ERROR, errors * errors), (ABS_ERROR, abs(errors))]:
        if not np.array_equal(sums.terms[term], np.bincount(codes, values)):
            raise RuntimeError("The compiled code gives a wrong answer to a known case.")
