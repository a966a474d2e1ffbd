"""The two kinds of function that Numba compiles here."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import llvmlite.binding as llvm
import numba
from numba.core import cgutils
from numba.extending import intrinsic, register_jitable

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
_OPTIONS = {
    "error_model": "numpy",
    "_nrt": False,
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
}


def kernel(function: Callable[..., int]) -> Callable[..., int]:
    """Declare a function that is compiled on its own, with its annotations as its signature."""
    if KERNELS.setdefault(function.__name__, function) is not function:
        raise RuntimeError(f"Two kernels have the name {function.__name__}.")
    symbol, signature = PREFIX + function.__name__, _signature(function)
    llvm.add_symbol(symbol, 1)  # Numba wants an address to link with, but never runs the code

    def generate(context: Any, builder: Any, call: Any, args: Any) -> Any:
        convention, kinds = context.call_conv, signature.args
        given = zip(cgutils.unpack_tuple(builder, args[0]), call.args[0], kinds, strict=True)
        arguments = [context.cast(builder, *argument) for argument in given]
        function_type = convention.get_function_type(numba.intp, kinds)
        callee = cgutils.get_or_insert_function(builder.module, function_type, symbol)
        _, result = convention.call_function(builder, callee, numba.intp, kinds, arguments)
        return result

    @intrinsic
    def call_from_a_kernel(_: Any, *kinds: Any) -> Any:
        return numba.intp(numba.types.StarArgTuple.from_types(kinds)), generate

    return call_from_a_kernel


def inlined(function: F) -> F:
    """Make a plain function part of each kernel that calls it."""
    return register_jitable(
        forceinline=True, error_model="numpy", _nrt=False, no_cfunc_wrapper=True
    )(function)


def module_of(function: Callable[..., int]) -> llvm.ModuleRef:
    """Compile a kernel into a module of LLVM's in which it has its symbol."""
    signature = _signature(function)
    compiled = numba.njit(signature, **_OPTIONS)(function)
    module = llvm.parse_assembly(compiled.inspect_llvm(signature.args))
    mangled_name = compiled.overloads[signature.args].fndesc.mangled_name
    module.get_function(mangled_name).name = PREFIX + function.__name__
    return module


def parameter_types(function: Callable[..., int]) -> list[str]:
    """Name the types for the door: "int", or the NumPy type that a parameter points at."""
    *parameters, _ = function.__annotations__.values()
    return ["int" if kind is int else str(kind.dtype) for kind in parameters]


def _signature(function: Callable[..., int]) -> Any:
    annotations = function.__annotations__.values()
    *parameters, result = (numba.intp if kind is int else kind for kind in annotations)
    return result(*parameters)
