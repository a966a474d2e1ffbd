"""Floats with an unbounded exponent, for the rare input whose squares leave float64's range."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

R = TypeVar("R")
F = TypeVar("F", bound=Callable[..., Any])
Real: TypeAlias = Any  # a float64 array or a Wide: formulas are written once for both

_ZERO_EXPONENT = -(1 << 20)  # below any other, so that adding a zero shifts nothing out
_COMPARISONS = (np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal)


class Wide(NDArrayOperatorsMixin):
    """An array of ``mantissa * 2**exponent`` that rounds like float64 and never overflows."""

    def __init__(self, values: Any, exponent: Any = 0) -> None:
        self.mantissa, own = np.frexp(np.asarray(values, dtype=np.float64))
        self.exponent = np.where(self.mantissa == 0, _ZERO_EXPONENT, own + exponent).astype("i4")

    def __len__(self) -> int:
        return len(self.mantissa)

    def __getitem__(self, index: Any) -> Wide:
        return Wide(self.mantissa[index], self.exponent[index])

    def __setitem__(self, index: Any, values: Real) -> None:
        values = widen(values)
        self.mantissa[index], self.exponent[index] = values.mantissa, values.exponent

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__" or options:
            return NotImplemented
        a, b = widen(inputs[0]), widen(inputs[-1])
        with np.errstate(all="ignore"):
            if ufunc in (np.add, np.subtract):
                top = np.maximum(a.exponent, b.exponent)
                return Wide(ufunc(*(np.ldexp(x.mantissa, x.exponent - top) for x in (a, b))), top)
            if ufunc is np.multiply:
                return Wide(a.mantissa * b.mantissa, a.exponent + b.exponent)
            if ufunc is np.divide:
                return Wide(a.mantissa / b.mantissa, a.exponent - b.exponent)
            if ufunc in (np.negative, np.absolute):
                return Wide(ufunc(a.mantissa), a.exponent)
            if ufunc is np.sqrt:
                return Wide(np.sqrt(np.ldexp(a.mantissa, a.exponent & 1)), a.exponent >> 1)
            if ufunc in _COMPARISONS:
                return ufunc((a - b).mantissa, 0)
        return NotImplemented

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        if function is np.where:
            a, b = widen(args[1]), widen(args[2])
            return Wide(
                np.where(args[0], a.mantissa, b.mantissa), np.where(args[0], a.exponent, b.exponent)
            )
        if function is np.concatenate:
            parts = [widen(part) for part in args[0]]
            return Wide(
                np.concatenate([part.mantissa for part in parts]),
                np.concatenate([part.exponent for part in parts]),
            )
        return NotImplemented


def widen(values: Real) -> Wide:
    return values if isinstance(values, Wide) else Wide(values)


def narrow(values: Real) -> np.ndarray:
    """Round to float64: too large becomes infinite and too small becomes zero."""
    if not isinstance(values, Wide):
        return np.asarray(values)
    with np.errstate(all="ignore"):
        return np.ldexp(values.mantissa, values.exponent)


def quiet(function: F) -> F:
    """Silence NumPy's warnings. As a decorator, NumPy 1's own errstate is not safe in threads."""

    @wraps(function)
    def silenced(*arguments: Any, **options: Any) -> Any:
        with np.errstate(all="ignore"):
            return function(*arguments, **options)

    return cast(F, silenced)


def in_range(formula: Callable[..., R], *arguments: Any) -> R:
    """Run a formula in float64, and again in Wide if the processor flags an over- or underflow.

    An argument is an array of floats or an object with a ``widened`` method.
    """
    try:
        with np.errstate(over="raise", under="raise", invalid="ignore", divide="ignore"):
            return formula(*arguments)
    except FloatingPointError:
        with np.errstate(all="ignore"):
            return formula(*(a.widened() if hasattr(a, "widened") else widen(a) for a in arguments))
