"""What the kernel does with each batch: the terms, traced into a list of operations."""

from collections.abc import Hashable
from functools import partial
from itertools import count
from typing import NamedTuple

import numpy as np

from pandas_fitstats.loops import door
from pandas_fitstats.loops.kernels import constants as code
from pandas_fitstats.loops.record import Record
from pandas_fitstats.loops.tracing import Trace, UntraceableError
from pandas_fitstats.stats.rows import Block, Pair
from pandas_fitstats.stats.terms import Term
from pandas_fitstats.stats.wide import Real

_WITHOUT_RESULT = (code.ADD_FOUR, code.KEEP_LARGEST)


class Slots(NamedTuple):
    """Where a record's numbers lie for the kernel, after the counts and the anchors."""

    first_largest: int
    first_carried: int  # all slots from here on are sums, and those of the error's spread the first
    first_moment: int  # that of w; if the kernel leaves out w and w², their slots have other uses
    first_term: int
    width: int
    sums: list[int]  # those of the Record, in its order

    @classmethod
    def of(cls, record: Record) -> "Slots":
        """Sums are added four at a time, so they end a record whose width is a multiple of four."""
        needs = record.needs
        per_model = 4 if needs.predicted else 2
        moment_slots = 4 + per_model * record.models
        left_out = 0 if needs.weighted or needs.predicted else 2
        before_terms = record.spread_sums + moment_slots - left_out

        first_largest = code.ANCHORS_AT + record.anchors
        first_term = _in_fours(first_largest + record.largest + before_terms)
        first_carried, first_moment = first_term - before_terms, first_term - moment_slots
        width = first_term + _in_fours(record.term_sums)

        sums = list(range(first_moment + 2 - record.weight_sums, first_moment + 4))
        for first in range(first_moment + 4, first_term, per_model):
            sums += range(first, first + record.sums_per_model)
        sums += range(first_carried, first_carried + record.spread_sums)
        sums += range(first_term, first_term + record.term_sums)
        return cls(first_largest, first_carried, first_moment, first_term, width, sums)


class Program:
    """The steps for one kind of record, with each value given a column of the batch.

    ``arguments`` gives them to the kernel. The batch starts with the actual, the weights, the
    predictions and their further columns. Next come the terms that cannot be traced, such as a
    user's function, which NumPy works out.
    """

    def __init__(self, record: Record) -> None:
        self.record, self.slots = record, Slots.of(record)
        self.labels = record.needs.columns
        self.inspected = code.PREDICTION_COLUMN + record.models * (1 + len(self.labels))
        self.untraced = [term for term in record.needs.terms if not is_traceable(term)]
        self.columns = self.inspected + record.models * len(self.untraced)
        self._lay_out(self._trace())

    def columns_of(self, block: Block) -> list[np.ndarray | None]:
        """Give what the first columns of the batch are read from."""
        columns = [block.actual, block.weights, *block.predictions]
        if self.labels:
            columns += [further[label] for further in block.further for label in self.labels]
        if self.untraced:
            for pair in block.pairs():
                columns += [term.of_rows(pair) for term in self.untraced]
        return columns

    def _trace(self) -> Trace:
        record, trace = self.record, Trace()
        columns = map(trace.column, count())  # in the order of columns_of
        actual, weights = next(columns), next(columns)
        predictions = [next(columns) for _ in range(record.models)]
        pairs = [
            Pair(actual, predicted, {label: next(columns) for label in self.labels})
            for predicted in predictions
        ]
        given = {(term, pair): next(columns) for pair in pairs for term in self.untraced}

        def values_of(term: Term, pair: Pair) -> Real:
            return given[term, pair] if term in self.untraced else term.of_rows(pair)

        def addend_of(term: Term, pair: Pair) -> Real:
            values = values_of(term, pair)
            return weights * values if record.needs.weighted else values

        # A term that is added with the moments is worked out before them. Else they get zeros.
        self._early_values = [trace.number_of(0.0)] * record.models
        for term in record.with_moments:
            self._early_values = [trace.number_of(addend_of(term, pair)) for pair in pairs]
        self._early_steps = len(trace.steps)

        addends = (addend_of(term, pair) for pair in pairs for term in record.added)
        for slot in range(self.slots.first_term, self.slots.width, 4):
            trace.step(code.ADD_FOUR, *[next(addends, 0.0) for _ in range(4)], slot=slot)
        largest = (values_of(term, pair) for pair in pairs for term in record.kept)
        for slot, values in enumerate(largest, self.slots.first_largest):
            trace.step(code.KEEP_LARGEST, values, slot=slot)
        return trace

    def _lay_out(self, trace: Trace) -> None:
        """Use a result's column again once it is no longer read, so that few fill the cache."""
        column_of = dict(trace.columns)
        new_columns = count(self.columns)
        column_of |= {value: next(new_columns) for value in trace.constants.values()}
        last_reader = {value: step for step in trace.steps for value in step.operands}
        results: set[int] = set()
        operands: list[int] = []
        free: list[int] = []
        for step, result in trace.steps.items():
            named = [column_of[value] for value in step.operands]
            if step.operation not in _WITHOUT_RESULT:
                column_of[result] = free.pop() if free else next(new_columns)
                named.insert(0, column_of[result])
                results.add(result)
            operands += named + [0] * (code.OPERANDS - len(named))
            for value in results.intersection(step.operands):
                if last_reader[value] is step and value not in self._early_values:
                    free.append(column_of[value])

        self.initial = np.ones(next(new_columns))  # of each column; 1 is the weight if none is read
        for constant, value in trace.constants.items():
            self.initial[column_of[value]] = constant

        steps, size = trace.steps, len(self.initial)
        self.arguments = (
            _checked([column_of[value] for value in self._early_values], below=size),
            self._early_steps,
            len(steps),
            _checked([step.operation for step in steps], below=code.OPERATIONS),
            _checked(operands, below=size),
            _checked([step.slot for step in steps], below=self.slots.width - 3),
        )


def _checked(integers: list[int], below: int) -> door.Checked:
    return door.indices(np.array(integers, np.int64), len(integers), below)


def is_traceable(term: Term) -> bool:
    stand_in = partial(Trace().column, 0)
    columns: dict[Hashable, Real] = {label: stand_in() for label in term.columns}
    try:
        term.of_rows(Pair(stand_in(), stand_in(), columns))
    except UntraceableError:
        return False
    return True


def _in_fours(count: int) -> int:
    return (count + 3) // 4 * 4
