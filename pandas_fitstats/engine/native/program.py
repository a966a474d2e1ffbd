"""What the kernel does with each batch: the terms, traced into a list of operations.

So a term is written once, and the kernel repeats it as a list of vector operations.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import count
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from pandas_fitstats.engine.native import checked
from pandas_fitstats.engine.native.kernels import constants as code
from pandas_fitstats.engine.record import Record
from pandas_fitstats.moments.rows import Block, Pair
from pandas_fitstats.moments.terms import Term
from pandas_fitstats.moments.wide import Real

_WITHOUT_RESULT = (code.ADD_FOUR, code.KEEP_LARGEST)


class UntraceableError(TypeError):
    """A function does something that the kernel has no operation for."""


class Step(NamedTuple):
    """One operation, whose result is the value with the step's own number."""

    operation: int
    operands: tuple[int, ...]  # the numbers of values
    slot: int = 0  # in a group's record


class Trace:
    """Numbers all values in order: columns that are read, constants, and the results of steps."""

    def __init__(self) -> None:
        self.count = 0
        self.columns: dict[int, int] = {}  # from a value to its column of the batch
        self.constants: dict[float, int] = {}
        self.steps: dict[Step, int] = {}  # so a step that is asked for again is not repeated

    def column(self, position: int) -> Traced:
        self.columns[self.count] = position
        return Traced(self, self._next())

    def step(self, operation: int, *operands: Any, slot: int = 0) -> Traced:
        step = Step(operation, tuple(map(self.number_of, operands)), slot)
        if step not in self.steps:
            self.steps[step] = self._next()
        return Traced(self, self.steps[step])

    def number_of(self, operand: Any) -> int:
        if isinstance(operand, Traced):
            return operand.number
        if not isinstance(operand, int | float | np.number | np.bool_):
            raise UntraceableError
        constant = float(operand)
        if constant not in self.constants:
            self.constants[constant] = self._next()
        return self.constants[constant]

    def _next(self) -> int:
        self.count += 1
        return self.count - 1


class Traced(NDArrayOperatorsMixin):
    """A column of float64, or of truths, whose values only the kernel will see."""

    def __init__(self, trace: Trace, number: int) -> None:
        self.trace, self.number = trace, number

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method == "__call__" and not options:
            if ufunc in _OPERATIONS:
                return self.trace.step(_OPERATIONS[ufunc], *inputs)
            if ufunc in _COMPOSED:
                return _COMPOSED[ufunc](self.trace.step, *inputs)
        raise UntraceableError

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        if function is np.where and len(args) == 3:
            return self.trace.step(code.WHERE, *args)
        raise UntraceableError

    def astype(self, dtype: type) -> Traced:
        if dtype is not float:
            raise UntraceableError
        return self

    def __array__(self, *arguments: Any, **options: Any) -> NoReturn:
        raise UntraceableError

    def __bool__(self) -> NoReturn:
        raise UntraceableError


_OPERATIONS: dict[np.ufunc, int] = {
    np.add: code.ADD,
    np.subtract: code.SUBTRACT,
    np.multiply: code.MULTIPLY,
    np.divide: code.DIVIDE,
    np.absolute: code.ABSOLUTE,
    np.sqrt: code.SQRT,
    np.minimum: code.MINIMUM,
    np.maximum: code.MAXIMUM,
    np.less: code.LESS,
    np.less_equal: code.LESS_EQUAL,
    np.equal: code.EQUAL,
    np.bitwise_and: code.MULTIPLY,
    np.bitwise_or: code.MAXIMUM,
}
_COMPOSED: dict[np.ufunc, Callable[..., Traced]] = {
    np.negative: lambda step, x: step(code.MULTIPLY, x, -1),
    np.square: lambda step, x: step(code.MULTIPLY, x, x),
    np.greater: lambda step, x, y: step(code.LESS, y, x),
    np.greater_equal: lambda step, x, y: step(code.LESS_EQUAL, y, x),
    np.not_equal: lambda step, x, y: ~step(code.EQUAL, x, y),
    np.invert: lambda step, x: step(code.SUBTRACT, 1, x),
    np.isnan: lambda step, x: x != x,
    np.isinf: lambda step, x: abs(x) == np.inf,
    np.isfinite: lambda step, x: abs(x) < np.inf,
    np.log: lambda step, x: step(code.LOG_OF_SUM, x, 0),
    np.log1p: lambda step, x: step(code.LOG_OF_SUM, x, 1),
    np.arctanh: lambda step, x: 0.5 * np.log1p(2 * x / (1 - x)),
    np.exp: lambda step, x: step(code.EXP_LESS, x, 0),
    np.expm1: lambda step, x: step(code.EXP_LESS, x, 1),
}


class BatchLayout(NamedTuple):
    """Steps as a kernel takes them, with a column of the batch for each value."""

    column_of: dict[int, int]
    initial: np.ndarray  # of each column; 1 is the weight if none is read
    operations: checked.Checked
    operands: checked.Checked

    @classmethod
    def of(
        cls, steps: dict[Step, int], given: list[int], constants: dict[float, int], kept: set[int]
    ) -> BatchLayout:
        """The given values come first. Unless it is kept, a value's column is used again."""
        first = [*given, *constants.values()]
        column_of = {value: column for column, value in enumerate(first)}
        kept, new_columns = kept.union(constants.values()), count(len(first))
        last_reader = {value: step for step in steps for value in step.operands}
        operands: list[int] = []
        free: list[int] = []  # so that few columns fill the cache
        for step, result in steps.items():
            named = [column_of[value] for value in step.operands]
            if step.operation not in _WITHOUT_RESULT:
                column_of[result] = free.pop() if free else next(new_columns)
                named.insert(0, column_of[result])
            operands += named + [0] * (code.OPERANDS - len(named))
            free += [column_of[x] for x in set(step.operands) - kept if last_reader[x] is step]
        initial = np.ones(next(new_columns))
        initial[len(given) : len(first)] = list(constants)
        operations = _checked([step.operation for step in steps], below=code.OPERATIONS)
        return cls(column_of, initial, operations, _checked(operands, below=len(initial)))

    def columns(self, values: list[int]) -> checked.Checked:
        return _checked([self.column_of[value] for value in values], below=len(self.initial))


class Slots(NamedTuple):
    """Where a record's numbers lie for the kernel, after the counts and the anchors."""

    first_largest: int
    first_carried: int  # all slots from here on are sums, and those of the error's spread the first
    first_moment: int  # that of w; if the kernel leaves out w and w², their slots have other uses
    first_term: int
    width: int
    sums: list[int]  # those of the Record, in its order

    @classmethod
    def of(cls, record: Record) -> Slots:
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
    predictions and their extra columns. Next come the terms that cannot be traced, as some of a
    user's, which NumPy works out.
    """

    def __init__(self, record: Record) -> None:
        self.record, self.slots = record, Slots.of(record)
        self.labels = record.needs.columns
        self.inspected = code.PREDICTION_COLUMN + record.models * (1 + len(self.labels))
        self.untraced: list[tuple[Term, int]] = []  # each with the position of its prediction
        trace = self._trace()
        self.columns = self.inspected + len(self.untraced)
        given = list(trace.columns)
        layout = BatchLayout.of(trace.steps, given, trace.constants, {*given, *self._early_values})
        self.initial = layout.initial
        self.arguments = (
            layout.columns(self._early_values),
            self._early_steps,
            len(trace.steps),
            layout.operations,
            layout.operands,
            _checked([step.slot for step in trace.steps], below=self.slots.width - 3),
        )

    def columns_of(self, block: Block) -> list[np.ndarray | None]:
        """Give what the first columns of the batch are read from."""
        columns = [block.actual, block.weights, *block.predictions]
        if self.labels:
            columns += [extra[label] for extra in block.extra for label in self.labels]
        columns += [term.of_rows(block.pair(model)) for term, model in self.untraced]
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

        def values_of(term: Term, pair: Pair) -> Real:
            try:
                return term.of_rows(pair)
            except UntraceableError:
                self.untraced.append((term, pairs.index(pair)))
                return next(columns)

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


def _checked(integers: list[int], below: int) -> checked.Checked:
    return checked.indices(np.array(integers, np.int64), len(integers), below)


def _in_fours(count: int) -> int:
    return (count + 3) // 4 * 4
