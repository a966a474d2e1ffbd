"""Linking all kernels into one object file, which needs nothing of Numba's to run."""

import llvmlite.binding as llvm

from pandas_fitstats.loops.kernels import keys, strings, sums  # noqa: F401 (this compiles them)
from pandas_fitstats.loops.kernels.compiling import COMPILED


def object_code(machine: llvm.TargetMachine) -> bytes:
    linked, *others = map(_module, COMPILED)
    for module in others:
        linked.link_in(module)
    linked.link_in(_stand_ins(linked))
    return machine.emit_object(linked)


def _module(symbol: str) -> llvm.ModuleRef:
    module = llvm.parse_assembly(COMPILED[symbol].inspect_llvm())
    module.get_function(COMPILED[symbol].native_name).name = symbol
    return module


def _stand_ins(module: llvm.ModuleRef) -> llvm.ModuleRef:
    """Define what Numba's code for reporting an exception refers to. No kernel ever runs that.

    LLVM would end the process on loading code with a symbol that it cannot find.
    """
    lines = []
    for value in (*module.functions, *module.global_variables):
        if not value.is_declaration or value.name.startswith("llvm."):
            continue
        if not value.name.startswith(("numba_", "Py", "_Py", "NRT_")):
            raise RuntimeError(f"A kernel needs {value.name}, which may not be there.")
        line = "define void @{}() {{ unreachable }}" if value.is_function else "@{} = global i64 0"
        lines.append(line.format(value.name))
    return llvm.parse_assembly("\n".join(lines))
