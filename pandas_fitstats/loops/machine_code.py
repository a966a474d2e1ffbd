"""The kernels' machine code: compiled once per installation, kept on disk, and loaded by llvmlite.

Importing Numba takes ten times as long as that, so it is imported only to compile.
"""

import ctypes
import gc
import hashlib
import os
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import NamedTuple, TypeAlias

import llvmlite
import llvmlite.binding as llvm
import numpy as np

from pandas_fitstats.loops.kernels.constants import PREFIX

Kernel: TypeAlias = Callable[..., int]  # takes integers, and contiguous arrays as their addresses

_PACKAGE = Path(__file__).parent.parent
_SOURCES = ["loops/kernels/*.py", "loops/table.py", "stats/rows.py", "stats/terms.py"]
_COMPILER_SETTINGS = re.compile(r"NUMBA_(OPT|CPU_\w+|\w+_VECTORIZE|ENABLE_AVX|DEBUGINFO)")


class Kernels(NamedTuple):
    add_rows: Kernel
    number_keys: Kernel
    look_up: Kernel
    scatter: Kernel
    pack: Kernel
    match: Kernel
    find_characters: Kernel


def load() -> Kernels:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    triple, processor = llvm.get_process_triple(), llvm.get_host_cpu_name()
    features = llvm.get_host_cpu_features().flatten()
    machine = llvm.Target.from_triple(triple).create_target_machine(
        cpu=processor, features=features, opt=3, jit=True
    )
    key = _key(triple, processor, features)
    if (code := _read(key)) is None:
        _write(key, code := _compile(machine))
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return Kernels(*(_callable(engine, name) for name in Kernels._fields))


def _compile(machine: llvm.TargetMachine) -> bytes:
    collecting = gc.isenabled()
    gc.disable()  # Numba makes so many objects that collecting them is a good part of its time
    try:
        from pandas_fitstats.loops.kernels.build import object_code

        return object_code(machine)
    finally:
        if collecting:
            gc.enable()


def _callable(engine: llvm.ExecutionEngine, name: str) -> Kernel:
    if not (address := engine.get_function_address(PREFIX + name)):
        raise RuntimeError(f"The compiled code has no kernel {name}.")
    function = ctypes.CFUNCTYPE(ctypes.c_ssize_t)(address)  # a call frees the GIL

    def call(*arguments: int | np.ndarray, _owner: object = engine) -> int:
        plain = (x.ctypes.data if isinstance(x, np.ndarray) else x for x in arguments)
        return function(*map(ctypes.c_ssize_t, plain))

    return call


def _key(*target: str) -> str:
    """Sum up all that the machine code depends on."""
    numba = Path(getattr(find_spec("numba"), "origin", "")).parent
    files = [path for pattern in _SOURCES for path in sorted(_PACKAGE.glob(pattern))]
    settings = sorted(item for item in os.environ.items() if _COMPILER_SETTINGS.fullmatch(item[0]))
    digest = hashlib.sha256(repr([target, llvmlite.__version__, sys.version, settings]).encode())
    for path in [*files, numba / "_version.py"]:
        digest.update(path.read_bytes())
    return digest.hexdigest()[:32]


def _path(key: str) -> Path:
    if not (folder := os.environ.get("PANDAS_FITSTATS_CACHE")):
        from platformdirs import user_cache_dir

        folder = user_cache_dir("pandas_fitstats", appauthor=False)
    return Path(folder).expanduser() / f"kernels-{key}.bin"


def _seal(key: str, code: bytes) -> bytes:
    return hashlib.sha256(key.encode() + code).digest()


def _read(key: str) -> bytes | None:
    """Give the cached code, unless it is absent or damaged."""
    with suppress(OSError, ImportError):
        stored = _path(key).read_bytes()
        seal, code = stored[:32], stored[32:]
        if seal == _seal(key, code):
            return code
    return None


def _write(key: str, code: bytes) -> None:
    """Store the code if that is possible. Another process sees all of the file or none of it."""
    with suppress(OSError, ImportError):
        path = _path(key)
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with NamedTemporaryFile(dir=path.parent, suffix=".part", delete=False) as file:
            try:
                file.write(_seal(key, code) + code)
                file.close()
                os.replace(file.name, path)
            finally:
                Path(file.name).unlink(missing_ok=True)
