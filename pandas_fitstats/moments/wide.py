"""Floats with an unbounded exponent, for the rare input whose squares leave float64's range."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any, Protocol, TypeAlias, TypeGuard, TypeVar, cast

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

R = TypeVar("R")
F = TypeVar("F", bound=Callable[..., Any])
Real: TypeAlias = Any  # a float64 array or a Wide: formulas are written once for both

_ZERO_EXPONENT = -(1 << 20)  # below any other, so that adding a zero shifts nothing out
_MODERATE = 120  # no formula leaves float64 on numbers whose binary exponents are within this
_HUGE = np.array([2.0**1023])
_LN2 = np.log(2)


class Wide(NDArrayOperatorsMixin):
    """An array of ``mantissa * 2**exponent`` that rounds like float64 and never overflows."""

    def __init__(self, values: Any, exponent: Any = 0) -> None:
        self.mantissa, shift = np.frexp(np.asarray(values, dtype=np.float64))
        self.exponent = np.where(self.mantissa == 0, _ZERO_EXPONENT, shift + exponent).astype("i4")

    def __len__(self) -> int:
        return len(self.mantissa)

    def __getitem__(self, index: Any) -> Wide:
        return Wide(self.mantissa[index], self.exponent[index])

    def __setitem__(self, index: Any, values: Real) -> None:
        values = widen(values)
        self.mantissa[index], self.exponent[index] = values.mantissa, values.exponent

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__" or options or ufunc not in _UFUNCS:
            return NotImplemented
        with np.errstate(all="ignore"):
            return _UFUNCS[ufunc](ufunc, *map(widen, inputs))

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        if function is np.where:
            return _where(*args)
        if function is np.concatenate:
            parts = [widen(part) for part in args[0]]
            return Wide(
                np.concatenate([part.mantissa for part in parts]),
                np.concatenate([part.exponent for part in parts]),
            )
        return NotImplemented


def _sum(ufunc: np.ufunc, a: Wide, b: Wide) -> Wide:
    return Wide(ufunc(*_aligned(a, b)), np.maximum(a.exponent, b.exponent))


def _product(ufunc: np.ufunc, a: Wide, b: Wide) -> Wide:
    exponent = a.exponent + b.exponent if ufunc is np.multiply else a.exponent - b.exponent
    return Wide(ufunc(a.mantissa, b.mantissa), exponent)


def _with_sign(ufunc: np.ufunc, a: Wide) -> Wide:
    return Wide(ufunc(a.mantissa), a.exponent)


def _root(ufunc: np.ufunc, a: Wide) -> Wide:
    half, odd = np.divmod(a.exponent, 2)
    return Wide(np.sqrt(np.ldexp(a.mantissa, odd)), half)


def _comparison(ufunc: np.ufunc, a: Wide, b: Wide) -> np.ndarray:
    return ufunc(*_aligned(a, b))


def _kind(ufunc: np.ufunc, a: Wide) -> np.ndarray:
    return ufunc(a.mantissa)


def _extreme(ufunc: np.ufunc, a: Wide, b: Wide) -> Wide:
    takes_a = a >= b if ufunc is np.maximum else a <= b
    return _where(takes_a | np.isnan(a), a, b)


def _logarithm(ufunc: np.ufunc, a: Wide) -> Wide:
    far = np.log(a.mantissa) + a.exponent * _LN2  # it would cancel near 1
    return Wide(np.where(abs(a.exponent) < 1000, np.log(narrow(a)), far))


def _exponential(ufunc: np.ufunc, a: Wide) -> Wide:
    twos = np.nan_to_num(np.clip(np.rint(narrow(a) / _LN2), -1e5, 1e5))
    return Wide(np.exp(narrow(a) - twos * _LN2), twos)


def _shifted_by_one(ufunc: np.ufunc, a: Wide) -> Wide:
    """log1p and expm1 are x itself near 0, and lose their 1 far out."""
    far = np.log(a) if ufunc is np.log1p else np.exp(a)
    near = ufunc(narrow(a))
    return _where(a.exponent < -60, a, _where(near == np.inf, far, near))


_FAMILIES: dict[Callable[..., Real], tuple[np.ufunc, ...]] = {
    _sum: (np.add, np.subtract),
    _product: (np.multiply, np.divide),
    _with_sign: (np.negative, np.absolute),
    _root: (np.sqrt,),
    _comparison: (np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal),
    _kind: (np.isnan, np.isinf, np.isfinite),
    _extreme: (np.maximum, np.minimum),
    _logarithm: (np.log,),
    _exponential: (np.exp,),
    _shifted_by_one: (np.log1p, np.expm1),
}
_UFUNCS = {ufunc: function for function, family in _FAMILIES.items() for ufunc in family}


def _aligned(a: Wide, b: Wide) -> tuple[np.ndarray, np.ndarray]:
    """Give both mantissas in units of the larger exponent."""
    top = np.maximum(a.exponent, b.exponent)
    return np.ldexp(a.mantissa, a.exponent - top), np.ldexp(b.mantissa, b.exponent - top)


def _where(condition: Real, chosen: Real, otherwise: Real) -> Wide:
    a, b = widen(chosen), widen(otherwise)
    return Wide(
        np.where(condition, a.mantissa, b.mantissa), np.where(condition, a.exponent, b.exponent)
    )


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


class Widens(Protocol):
    """Several arrays that a formula takes as one argument."""

    def widened(self) -> Widens: ...

    def arrays(self) -> list[Real]: ...


def in_range(formula: Callable[..., R], *arguments: Real | Widens) -> R:
    """Run a formula in float64, and again in Wide if it may have over- or underflowed."""
    with np.errstate(over="raise", under="raise", invalid="ignore", divide="ignore"):
        try:
            result = formula(*arguments)
        except FloatingPointError:
            pass
        else:
            if _raises_flags() or all(map(_is_moderate, arguments)):
                return result
    with np.errstate(all="ignore"):
        return formula(*(widen(a) if _is_array(a) else a.widened() for a in arguments))


def _raises_flags() -> bool:
    """WebAssembly reports no overflow, so there the values must decide."""
    try:
        _HUGE + _HUGE
    except FloatingPointError:
        return True
    return False


def _is_array(argument: object) -> TypeGuard[np.ndarray | Wide]:
    return isinstance(argument, np.ndarray | Wide)


def _is_moderate(argument: Any) -> bool:
    arrays = [argument] if _is_array(argument) else argument.arrays()
    return all(
        isinstance(x, np.ndarray) and abs(np.frexp(x)[1]).max(initial=0) < _MODERATE for x in arrays
    )


def positive(values: Real, otherwise: float = np.nan) -> Real:
    """Replace the values that are not above zero. Finding that there is none is far faster."""
    if isinstance(values, np.ndarray) and values.min(initial=1) > 0:
        return values
    return np.where(values > 0, values, otherwise)


def square(values: Real) -> Real:
    return values * values


def rearranged(move: Callable[..., np.ndarray], *arrays: Real) -> Real:
    """Apply a function that only picks, stacks or reshapes."""
    if not any(isinstance(array, Wide) for array in arrays):
        return move(*arrays)
    wide = [widen(array) for array in arrays]
    return Wide(move(*(x.mantissa for x in wide)), move(*(x.exponent for x in wide)))
