"""The machine code on disk: compiled once per installation, and kept in a sealed file."""

import hashlib
import os
import pkgutil
import sys
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

import llvmlite

from pandas_fitstats.engine.native import kernels
from pandas_fitstats.engine.native.kernels import target
from pandas_fitstats.engine.native.machine_code import MachineCode

# Beside the modules of the package ``kernels``, these have a part in the machine code.
_OTHER_SOURCES = [
    "engine.native.build",
    "engine.native.machine_code",
    "moments.rows",
    "moments.terms",
]
_SEAL_LENGTH = 32
_NO_FOLDER = (OSError, ImportError, RuntimeError)  # the last if the user has no home


def cached_code() -> MachineCode:
    """Read the code, or else compile it and try to store it."""
    key = _key()
    if (stored := _read(key)) is not None:
        return MachineCode.from_bytes(stored)
    from pandas_fitstats.engine.native.build import tried_code

    code = tried_code()
    _write(key, code.to_bytes())
    return code


def _key() -> str:
    """Sum up all that the machine code depends on."""
    platform = [target.description(), llvmlite.__version__, sys.version]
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
