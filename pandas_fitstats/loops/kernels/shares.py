"""Compiling a share of the kernels into an object file, which needs nothing of Numba's to run."""

import pkgutil
from importlib import import_module

import llvmlite.binding as llvm

from pandas_fitstats.loops import kernels
from pandas_fitstats.loops.kernels import target
from pandas_fitstats.loops.kernels.compiling import KERNELS, module_of, parameter_types
from pandas_fitstats.loops.kernels.constants import PREFIX


def compile_share(share: int, shares: int) -> tuple[bytes, dict[str, list[str]]]:
    """Give the object file and the signatures of some of the kernels in this package's modules.

    They are dealt out from the longest down, to and fro, so that the shares take about as long.
    """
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
