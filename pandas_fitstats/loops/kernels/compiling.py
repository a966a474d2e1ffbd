"""The two kinds of function that Numba compiles here."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import llvmlite.binding as llvm
import numba
from numba.extending import register_jitable

from pandas_fitstats.loops.kernels.constants import PREFIX

if TYPE_CHECKING:
    Floats: TypeAlias = Any
    Integers: TypeAlias = Any
    Words: TypeAlias = Any
    Numbers: TypeAlias = Any
else:
    Floats, Integers, Words, Numbers = map(
        numba.types.CPointer, [numba.float64, numba.int64, numba.uint64, numba.uint32]
    )

F = TypeVar("F", bound=Callable[..., Any])

KERNELS: list[Callable[..., int]] = []
_OPTIONS = {"error_model": "numpy", "_nrt": False}


def kernel(function: Callable[..., int]) -> Callable[..., int]:
    """Declare a function that is compiled on its own, with its annotations as its signature."""
    KERNELS.append(function)
    symbol = PREFIX + function.__name__
    llvm.add_symbol(symbol, 1)  # Numba wants an address to link with, but never runs the code
    return numba.types.ExternalFunction(symbol, _signature(function))


def inlined(function: F) -> F:
    """Make a plain function part of each kernel that calls it."""
    return register_jitable(forceinline=True, **_OPTIONS)(function)


def module_of(function: Callable[..., int]) -> llvm.ModuleRef:
    """Compile a kernel into a module of LLVM's in which it has its symbol."""
    compiled = numba.cfunc(_signature(function), **_OPTIONS)(function)
    module = llvm.parse_assembly(compiled.inspect_llvm())
    module.get_function(compiled.native_name).name = PREFIX + function.__name__
    return module


def _signature(function: Callable[..., int]) -> Any:
    *arguments, result = (numba.intp if x is int else x for x in function.__annotations__.values())
    return result(*arguments)
