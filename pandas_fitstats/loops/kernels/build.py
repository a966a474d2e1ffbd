"""Compiling all kernels into one object file that needs nothing of Numba's to run."""

from collections.abc import Callable

import llvmlite.binding as llvm

from pandas_fitstats.loops.kernels import keys, strings, sums
from pandas_fitstats.loops.kernels.intrinsics import compiled

_KERNELS = [
    sums.add_rows,
    keys.number_words,
    keys.look_up,
    keys.scatter,
    strings.fingerprint,
    strings.match,
    strings.find_characters,
]


def object_code(machine: llvm.TargetMachine) -> bytes:
    """Each kernel's symbol is its name."""
    linked, *others = map(_module, _KERNELS)
    for module in others:
        linked.link_in(module)
    for function in linked.functions:
        if function.is_declaration and not function.name.startswith("llvm."):
            raise RuntimeError(f"A kernel calls {function.name}, which may not be there to call.")
    return machine.emit_object(linked)


def _module(kernel: Callable[..., int]) -> llvm.ModuleRef:
    function = compiled(kernel)
    module = llvm.parse_assembly(function.inspect_llvm())
    module.get_function(function.native_name).name = kernel.__name__
    return module
