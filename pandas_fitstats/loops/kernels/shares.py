"""Compiling a share of the kernels into an object file, which needs nothing of Numba's to run."""

import llvmlite.binding as llvm

from pandas_fitstats.loops.kernels import keys, strings, sums, target  # noqa: F401 (the kernels)
from pandas_fitstats.loops.kernels.compiling import KERNELS, module_of
from pandas_fitstats.loops.kernels.constants import PREFIX


def compile_share(share: int, shares: int) -> bytes:
    """Deal the kernels out from the longest down, so that the shares take about as long."""
    by_length = sorted(KERNELS, key=lambda kernel: -len(kernel.__code__.co_code))
    linked, *others = map(module_of, by_length[share::shares])
    for module in others:
        linked.link_in(module)
    linked.link_in(_stand_ins(linked))
    return target.machine().emit_object(linked)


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
