"""The kernels' machine code: compiled once per installation, kept on disk, and loaded by llvmlite.

Importing Numba takes ten times as long as that, so this process never does.
"""

import ctypes
import hashlib
import marshal
import os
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

from pandas_fitstats.loops.kernels import target
from pandas_fitstats.loops.kernels.constants import PREFIX

Kernel: TypeAlias = Callable[..., int]  # takes integers, and contiguous arrays as their addresses

_PACKAGE = Path(__file__).parent.parent
_SOURCES = [
    "loops/kernels/*.py",
    "loops/build.py",
    "loops/table.py",
    "stats/rows.py",
    "stats/terms.py",
]


class Kernels(NamedTuple):
    add_rows: Kernel
    number_keys: Kernel
    look_up: Kernel
    scatter: Kernel
    pack: Kernel
    match: Kernel
    find_characters: Kernel


def load() -> Kernels:
    key = _key()
    if (code := _read(key)) is None:
        from pandas_fitstats.loops.build import object_files

        _write(key, code := marshal.dumps(object_files()))
    machine = target.machine()
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
    for file in marshal.loads(code):
        engine.add_object_file(llvm.ObjectFileRef.from_data(file))
    engine.finalize_object()
    return Kernels(*(_callable(engine, name) for name in Kernels._fields))


def _callable(engine: llvm.ExecutionEngine, name: str) -> Kernel:
    if not (address := engine.get_function_address(PREFIX + name)):
        raise RuntimeError(f"The compiled code has no kernel {name}.")
    function = ctypes.CFUNCTYPE(ctypes.c_ssize_t)(address)  # a call frees the GIL

    def call(*arguments: int | np.ndarray, _owner: object = engine) -> int:
        plain = (x.ctypes.data if isinstance(x, np.ndarray) else x for x in arguments)
        return function(*map(ctypes.c_ssize_t, plain))

    return call


def _key() -> str:
    """Sum up all that the machine code depends on."""
    numba = Path(getattr(find_spec("numba"), "origin", "")).parent
    files = [path for pattern in _SOURCES for path in sorted(_PACKAGE.glob(pattern))]
    digest = hashlib.sha256(
        repr([target.description(), llvmlite.__version__, sys.version]).encode()
    )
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
