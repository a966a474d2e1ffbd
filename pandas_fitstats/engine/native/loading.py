"""Whether a call runs on compiled code."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from importlib.util import find_spec
from threading import Lock

from pandas_fitstats.engine.native.checked import Kernels
from pandas_fitstats.support.extras import require

COMPILED_FROM_ROWS = 200_000  # from here, a few calls repay loading the code

_loading = Lock()  # so that threads compile once between them
_least_rows = ContextVar("least_rows", default=COMPILED_FROM_ROWS)


@contextmanager
def compiled_only_from(rows: int) -> Iterator[None]:
    """Keep to NumPy below so many rows, for work in which the loops have only a small part."""
    token = _least_rows.set(rows)
    try:
        yield
    finally:
        _least_rows.reset(token)


def kernels_for(rows: int) -> Kernels | None:
    """Choose by the row count alone, so that a cold and a warm cache give the same bits."""
    forced = os.environ.get("PANDAS_FITSTATS_ENGINE") or None
    if forced not in (None, "numpy", "numba"):
        raise ValueError(f"PANDAS_FITSTATS_ENGINE must be 'numpy' or 'numba', not {forced!r}.")
    if forced == "numpy" or (not forced and rows < _least_rows.get()):
        return None
    if forced and not find_spec("numba"):
        require("numba", "fast")
    loaded = kernels()
    if forced and not loaded and not _is_switched_off():
        raise ImportError(
            "PANDAS_FITSTATS_ENGINE is 'numba', but the kernels could not be compiled. "
            "Unset it to use NumPy, or call logging.basicConfig(level='INFO') first to see why."
        )
    return loaded


def kernels() -> Kernels | None:
    with _loading:
        return _load()


@cache
def _load() -> Kernels | None:
    if _is_switched_off() or not find_spec("numba"):
        return None
    try:
        from pandas_fitstats.engine.native.machine_code import cached_kernels

        return cached_kernels()
    except Exception:  # however an installation is broken, NumPy gives the same answers
        logging.getLogger("pandas_fitstats").info("No compiled loop.", exc_info=True)
        return None


def _is_switched_off() -> bool:
    return os.environ.get("NUMBA_DISABLE_JIT", "0") not in ("", "0")


def _after_fork() -> None:
    """The thread that held the lock does not exist in the child."""
    global _loading
    _loading = Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
