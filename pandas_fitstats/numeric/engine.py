"""Where work runs: on NumPy or Numba, and on how many threads."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from threading import Thread
from typing import TypeVar

from pandas_fitstats.extras import require

T = TypeVar("T")
R = TypeVar("R")

NUMBA_FROM_ROWS = 500_000
MAX_THREADS = 16  # by then memory bandwidth is the limit

_single_threaded = ContextVar("single_threaded", default=False)


def uses_numba(rows: int) -> bool:
    """Choose by row count alone, so that a call always gives the same bits."""
    forced = os.environ.get("PANDAS_FITSTATS_ENGINE")
    if not forced:
        return rows >= NUMBA_FROM_ROWS and _has_numba()
    if forced not in ("numpy", "numba"):
        raise ValueError(f"PANDAS_FITSTATS_ENGINE must be 'numpy' or 'numba', not {forced!r}.")
    if forced == "numba":
        require("numba", "fast")
    return forced == "numba"


@cache
def _has_numba() -> bool:
    try:
        require("numba", "fast")
    except ImportError:
        return False
    return True


@contextmanager
def single_threaded() -> Iterator[None]:
    """Start no threads inside this block: the caller has its own."""
    token = _single_threaded.set(True)
    try:
        yield
    finally:
        _single_threaded.reset(token)


@cache
def machine_threads() -> int:
    return min(os.cpu_count() or 1, MAX_THREADS)


def thread_count() -> int:
    """Count the threads that may run here and now."""
    if _single_threaded.get():
        return 1
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else MAX_THREADS
    return min(allowed, machine_threads())


def in_threads(function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """Map over items in order. Threads live for one call, since a kept pool hangs after a fork."""
    if len(items) < 2 or (threads := min(len(items), thread_count())) < 2:
        return [function(item) for item in items]
    waiting = iter(list(enumerate(items)))
    results: dict[int, R] = {}
    errors: list[BaseException] = []

    def work() -> None:
        with single_threaded():
            try:
                for position, item in waiting:
                    results[position] = function(item)
            except BaseException as error:
                deque(waiting, maxlen=0)  # after an error or Ctrl-C, nothing more is started
                errors.append(error)

    helpers = [Thread(target=work) for _ in range(threads - 1)]
    for helper in helpers:
        helper.start()
    work()
    for helper in helpers:
        helper.join()
    if errors:
        raise errors[0]
    return [results[position] for position in range(len(items))]


def blocks(stop: int, length: int, start: int = 0) -> list[slice]:
    """Cut a range into slices of at most this length. An empty range is one empty slice."""
    return [slice(at, min(at + length, stop)) for at in range(start, max(stop, start + 1), length)]


def shares(total: int, count: int) -> list[slice]:
    """Cut a range into this many slices of nearly equal length."""
    return [slice(total * i // count, total * (i + 1) // count) for i in range(count)]


def scan(function: Callable[[slice], R], rows: int, length: int = 1 << 17) -> list[R]:
    """Map over cache-sized blocks of rows in order, in threads once there are enough to pay."""
    parts = blocks(rows, length)
    if len(parts) < 4:
        return [function(part) for part in parts]
    tasks = shares(len(parts), thread_count())
    done = in_threads(lambda task: [function(part) for part in parts[task]], tasks)
    return [result for results in done for result in results]
