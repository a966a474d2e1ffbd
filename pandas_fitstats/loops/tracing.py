"""Stand-ins for columns, which note what a NumPy function does to them.

So a term is written once, and the kernel repeats it as a list of vector operations.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from pandas_fitstats.loops.kernels import constants as code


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
    np.greater: lambda step, x, y: step(code.LESS, y, x),
    np.greater_equal: lambda step, x, y: step(code.LESS_EQUAL, y, x),
    np.not_equal: lambda step, x, y: ~step(code.EQUAL, x, y),
    np.invert: lambda step, x: step(code.SUBTRACT, 1, x),
    np.isnan: lambda step, x: x != x,
    np.isinf: lambda step, x: abs(x) == np.inf,
    np.isfinite: lambda step, x: abs(x) < np.inf,
    np.log: lambda step, x: step(code.LOG_OF_SUM, x, 0),
    np.log1p: lambda step, x: step(code.LOG_OF_SUM, x, 1),
    np.exp: lambda step, x: step(code.EXP_LESS, x, 0),
    np.expm1: lambda step, x: step(code.EXP_LESS, x, 1),
}
