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
    ShortNumbers: TypeAlias = Any
    Flags: TypeAlias = Any
else:
    Floats = numba.types.CPointer(numba.float64)
    Integers = numba.types.CPointer(numba.int64)
    Words = numba.types.CPointer(numba.uint64)
    Numbers = numba.types.CPointer(numba.uint32)
    ShortNumbers = numba.types.CPointer(numba.uint16)
    Flags = numba.types.CPointer(numba.uint8)  # an array of bool, viewed as bytes

F = TypeVar("F", bound=Callable[..., Any])

KERNELS: dict[str, Callable[..., int]] = {}
_OPTIONS = {"error_model": "numpy", "_nrt": False}


def kernel(function: Callable[..., int]) -> Callable[..., int]:
    """Declare a function that is compiled on its own, with its annotations as its signature."""
    if KERNELS.setdefault(function.__name__, function) is not function:
        raise RuntimeError(f"Two kernels have the name {function.__name__}.")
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


def parameter_types(function: Callable[..., int]) -> list[str]:
    """Name the types for the door: "int", or the NumPy type that a parameter points at."""
    *parameters, _ = function.__annotations__.values()
    return ["int" if kind is int else str(kind.dtype) for kind in parameters]


def _signature(function: Callable[..., int]) -> Any:
    annotations = function.__annotations__.values()
    *parameters, result = (numba.intp if kind is int else kind for kind in annotations)
    return result(*parameters)
