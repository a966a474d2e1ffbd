"""This machine's processor, as LLVM knows it."""

from functools import cache

import llvmlite.binding as llvm


@cache
def description() -> tuple[str, str, str]:
    features = llvm.get_host_cpu_features().flatten()
    return llvm.get_process_triple(), llvm.get_host_cpu_name(), features


def machine() -> llvm.TargetMachine:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    triple, processor, features = description()
    return llvm.Target.from_triple(triple).create_target_machine(
        cpu=processor, features=features, opt=3, jit=True
    )
