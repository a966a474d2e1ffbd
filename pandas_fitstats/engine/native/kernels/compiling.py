"""Declaring kernels, and compiling them into object files that need nothing of Numba's to run."""

import pkgutil
from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import llvmlite.binding as llvm
import numba
from numba.core import cgutils, codegen
from numba.extending import intrinsic, register_jitable

from pandas_fitstats.engine.native import kernels
from pandas_fitstats.engine.native.kernels import target
from pandas_fitstats.engine.native.kernels.constants import PREFIX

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
    """Name the types for their check: "int", or the NumPy type that a parameter points at."""
    *parameters, _ = function.__annotations__.values()
    return ["int" if kind is int else str(kind.dtype) for kind in parameters]


def _signature(function: Callable[..., int]) -> Any:
    annotations = function.__annotations__.values()
    *parameters, result = (numba.intp if kind is int else kind for kind in annotations)
    return result(*parameters)


def compile_share(share: int, shares: int, is_embedded: bool) -> tuple[bytes, dict[str, list[str]]]:
    """Give the object file and the signatures of some of the kernels in this package's modules.

    They are dealt out from the longest down, to and fro, so that the shares take about as long.
    """
    if not is_embedded:  # Numba would spend an eighth of the time on machine code that never runs
        codegen.JitEngine.finalize_object = lambda engine: None
    for source in pkgutil.iter_modules(kernels.__path__):
        import_module(f"{kernels.__name__}.{source.name}")
    by_length = sorted(KERNELS.values(), key=lambda kernel: -len(kernel.__code__.co_code))
    dealt = by_length[share :: 2 * shares] + by_length[2 * shares - 1 - share :: 2 * shares]
    linked, *others = map(module_of, dealt)
    for module in others:
        linked.link_in(module)
    linked.link_in(_stand_ins(linked))
    signatures = {kernel.__name__: parameter_types(kernel) for kernel in dealt}
    return target.machine().emit_object(linked), signatures


def _stand_ins(module: llvm.ModuleRef) -> llvm.ModuleRef:
    """Define what Numba's code for reporting an exception refers to. No kernel ever runs that.

    LLVM would end the process on loading code with a symbol that it cannot find.
    """
    lines = []
    for value in (*module.functions, *module.global_variables):
        if not value.is_declaration or value.name.startswith(("llvm.", PREFIX)):
            continue
        if not value.name.startswith(("numba_", "Py", "_Py", "NRT_")):
            raise RuntimeError(f"A kernel needs {value.name}, which may not be there.")
        if value.is_function:
            lines.append(f"define weak void @{value.name}() {{ unreachable }}")
        else:
            lines.append(f"@{value.name} = weak global i64 0")
    return llvm.parse_assembly("\n".join(lines))
