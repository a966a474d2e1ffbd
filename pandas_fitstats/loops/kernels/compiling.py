"""The two ways in which Numba compiles a function here. Its annotations are its signature."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias

import llvmlite.binding as llvm
import numba

from pandas_fitstats.loops.kernels.constants import PREFIX

if TYPE_CHECKING:
    Floats: TypeAlias = Any
    Integers: TypeAlias = Any
    Words: TypeAlias = Any
    Numbers: TypeAlias = Any
    RowSums: TypeAlias = Any
else:
    Floats, Integers, Words, Numbers = map(
        numba.types.CPointer, [numba.float64, numba.int64, numba.uint64, numba.uint32]
    )
    RowSums = numba.types.UniTuple(numba.float64, 10)

COMPILED: dict[str, Any] = {}  # every kernel so far, by its symbol

_SCALARS = {int: numba.intp, float: numba.float64, bool: numba.boolean}
_OPTIONS = {"error_model": "numpy", "_nrt": False}


def _arguments(function: Callable[..., Any]) -> tuple[Any, ...]:
    *kinds, _ = function.__annotations__.values()
    return tuple(_SCALARS.get(kind, kind) for kind in kinds)


def kernel(function: Callable[..., int]) -> Callable[..., int]:
    """Compile a function on its own. Others call it by its symbol, so it is optimised once."""
    symbol, signature = PREFIX + function.__name__, numba.intp(*_arguments(function))
    COMPILED[symbol] = numba.cfunc(signature, **_OPTIONS)(function)
    llvm.add_symbol(symbol, COMPILED[symbol].address)
    return numba.types.ExternalFunction(symbol, signature)


def inlined(function: Callable[..., Any], *arguments: type) -> Any:
    """Make a function part of each kernel that calls it."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": True}
    signature = tuple(map(_SCALARS.get, arguments)) or _arguments(function)
    return numba.njit([signature], **options, **_OPTIONS)(function)
