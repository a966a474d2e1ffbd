"""The kernels' machine code: compiled once, kept in a sealed file, and loaded by llvmlite.

Importing Numba takes ten times as long as that, so the process that calls a kernel never does.
"""

import ctypes
import hashlib
import marshal
import os
import pkgutil
import sys
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

import llvmlite.binding as llvm
from llvmlite import __version__ as llvmlite_version

from pandas_fitstats.engine.native import kernels
from pandas_fitstats.engine.native.checked import Kernels, Signature
from pandas_fitstats.engine.native.kernels import target
from pandas_fitstats.engine.native.kernels.constants import PREFIX

# Beside the modules of the package ``kernels``, these have a part in the machine code.
_OTHER_SOURCES = ["engine.native.build", "moments.rows", "moments.terms"]
_SEAL_LENGTH = 32
_NO_FOLDER = (OSError, ImportError, RuntimeError)  # the last if the user has no home


def cached_kernels() -> Kernels:
    """Read the code, or else compile it and try to store it. Raise where it could not run."""
    if ctypes.sizeof(ctypes.c_void_p) != 8:
        raise RuntimeError("The kernels need addresses of 64 bits.")
    llvm.check_jit_execution()  # a system may forbid memory that is both written and executed
    key = _key()
    if (code := _read(key)) is None:
        from pandas_fitstats.engine.native.build import tried_code

        code = tried_code()
        _write(key, code)
    return load(code)


def load(code: bytes) -> Kernels:
    """The code is a list of object files, each beside the signatures of its kernels."""
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target.machine())
    signatures: dict[str, Signature] = {}
    for object_file, of_file in marshal.loads(code):
        engine.add_object_file(llvm.ObjectFileRef.from_data(object_file))
        signatures |= of_file
    engine.finalize_object()
    addresses = {name: engine.get_function_address(PREFIX + name) for name in signatures}
    if absent := [name for name, address in addresses.items() if not address]:
        raise RuntimeError(f"The compiled code lacks the kernels {absent}.")
    return Kernels(addresses, signatures, engine)


def _key() -> str:
    """Sum up all that the machine code depends on."""
    platform = [target.description(), llvmlite_version, sys.version]
    digest = hashlib.sha256(repr(platform).encode())
    modules = [
        f"engine.native.kernels.{module.name}" for module in pkgutil.iter_modules(kernels.__path__)
    ]
    if not modules:
        raise RuntimeError("The source of the kernels cannot be read.")
    for module in [*sorted(modules), *_OTHER_SOURCES]:
        spec: Any = find_spec(f"pandas_fitstats.{module}")
        digest.update(spec.loader.get_data(spec.origin))  # a loader also reads from a zip
    numba: Any = find_spec("numba")
    digest.update(Path(numba.origin).with_name("_version.py").read_bytes())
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
    with suppress(*_NO_FOLDER):
        stored = _path(key).read_bytes()
        seal, code = stored[:_SEAL_LENGTH], stored[_SEAL_LENGTH:]
        if seal == _seal(key, code):
            return code
    return None


def _write(key: str, code: bytes) -> None:
    """Store the code if that is possible. Another process sees all of the file or none of it."""
    with suppress(*_NO_FOLDER):
        path = _path(key)
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with NamedTemporaryFile(dir=path.parent, suffix=".part", delete=False) as file:
            try:
                file.write(_seal(key, code) + code)
                file.close()
                os.replace(file.name, path)
            finally:
                Path(file.name).unlink(missing_ok=True)
