"""The kernels' machine code, and how llvmlite loads it.

Importing Numba takes ten times as long as that, so the process that calls a kernel never does.
"""

import ctypes
import marshal
from typing import NamedTuple

import llvmlite.binding as llvm

from pandas_fitstats.engine.native.checked import Kernels, Signature
from pandas_fitstats.engine.native.kernels import target
from pandas_fitstats.engine.native.kernels.constants import PREFIX


class MachineCode(NamedTuple):
    object_files: list[bytes]
    signatures: dict[str, Signature]  # by the kernel's name

    @classmethod
    def from_bytes(cls, stored: bytes) -> "MachineCode":
        return cls(*marshal.loads(stored))

    def to_bytes(self) -> bytes:
        return marshal.dumps(tuple(self))

    def load(self) -> Kernels:
        engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target.machine())
        for object_file in self.object_files:
            engine.add_object_file(llvm.ObjectFileRef.from_data(object_file))
        engine.finalize_object()
        addresses = {name: engine.get_function_address(PREFIX + name) for name in self.signatures}
        if absent := [name for name, address in addresses.items() if not address]:
            raise RuntimeError(f"The compiled code lacks the kernels {absent}.")
        return Kernels(addresses, self.signatures, engine)


def check_platform() -> None:
    """Raise where running the kernels would end the process."""
    if ctypes.sizeof(ctypes.c_void_p) != 8:
        raise RuntimeError("The kernels need addresses of 64 bits.")
    llvm.check_jit_execution()  # a system may forbid memory that is both written and executed
