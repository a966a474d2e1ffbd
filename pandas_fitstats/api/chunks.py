"""``from_chunks``: the methods on any iterable of frames, in one pass."""

from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import suppress
from itertools import islice
from weakref import WeakValueDictionary

import pandas as pd

from pandas_fitstats.api.methods import Methods
from pandas_fitstats.support.extras import require
from pandas_fitstats.tally.front import Front
from pandas_fitstats.tally.plan import Plan

_MOST_PARTS = 16
# The iterators that some call has taken chunks from, by their id: not all can be hashed.
_started: WeakValueDictionary[int, Iterator[pd.DataFrame]] = WeakValueDictionary()


class Chunks(Methods[pd.DataFrame]):
    """Frames to be scored as one. Make it with ``from_chunks``."""

    def __init__(self, chunks: Iterable[pd.DataFrame], progress: bool) -> None:
        self._chunks = _ChunkFront(chunks, progress)

    @property
    def _front(self) -> Front[pd.DataFrame]:
        return self._chunks


class _ChunkFront(Front[pd.DataFrame]):
    def __init__(self, chunks: Iterable[pd.DataFrame], progress: bool) -> None:
        self._chunks, self._progress, self._used = chunks, progress, False

    def run(self, plan: Plan) -> pd.DataFrame:
        from pandas_fitstats.tally.partial import check_streamable

        check_streamable(plan)
        chunks = self._start()
        if not self._progress:
            return _score(chunks, plan)
        total = len(chunks) if isinstance(chunks, Sized) else None
        # A bar that did the iterating would hold each chunk while the next is read.
        with require("tqdm.auto", "progress").tqdm(total=total, unit="chunk") as bar:
            return _score(chunks, plan, bar.update)

    def schema(self) -> pd.DataFrame:
        if not isinstance(self._chunks, Iterator):
            first = list(islice(self._chunks, 1))
        else:
            first = list(islice(self._start(), 1))
            self._chunks, self._used = _put_back(first.copy(), self._chunks), False
        return _frame(first[0], 1) if first else pd.DataFrame()

    def _start(self) -> Iterable[pd.DataFrame]:
        if isinstance(self._chunks, Iterator):
            if self._used or id(self._chunks) in _started:
                raise ValueError(
                    "These chunks come from a one-shot iterator that was already used. Create it "
                    "again, as by another read_csv, or get all metrics from one summary."
                )
            self._used = True
            with suppress(TypeError):  # the iterators of built-in types take no weak reference
                _started[id(self._chunks)] = self._chunks
        return self._chunks


def _put_back(taken: list[pd.DataFrame], rest: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    while taken:
        yield taken.pop()  # so that nothing here keeps the chunk alive
    yield from rest


def _frame(chunk: object, number: int) -> pd.DataFrame:
    if not isinstance(chunk, pd.DataFrame):
        raise TypeError(
            f"from_chunks needs pandas DataFrames, but chunk {number} is a "
            f"{type(chunk).__name__}. Convert each one, for example with to_pandas()."
        )
    return chunk


def _score(
    chunks: Iterable[pd.DataFrame],
    plan: Plan,
    count_one: Callable[[], object] = lambda: None,
) -> pd.DataFrame:
    from pandas_fitstats.tally.partial import Partial, combine, finish, summarise

    parts: list[Partial] = []
    number = 0
    for chunk in chunks:  # not enumerate, which would hold each chunk while the next is read
        number += 1  # noqa: SIM113
        parts.append(summarise(_frame(chunk, number), plan, f"chunk {number}"))
        del chunk
        count_one()
        # Waiting until the new cells outnumber the merged ones keeps the total work linear.
        waiting = sum(map(len, parts[1:]))
        if waiting >= len(parts[0]) and (len(parts) > _MOST_PARTS or waiting > 1 << 16):
            parts = [combine(parts, plan)]
    if not parts:
        raise ValueError(
            "from_chunks got no chunks. If they come from a one-shot iterator, "
            "it was already used: create it again."
        )
    return plan.report(finish(parts, plan), None)


def from_chunks(chunks: Iterable[pd.DataFrame], *, progress: bool = False) -> Chunks:
    """Score data that does not fit in memory, with the same results as ``df.fit``.

    Keys and weights are column labels or ``pd.Grouper``s here, and intervals need ``cluster``.

    Parameters
    ----------
    chunks : iterable of DataFrame
        Such as ``pd.read_csv(path, chunksize=1_000_000)``. Each call goes through it once.
    progress : bool, default False
        Show a tqdm bar.

    Returns
    -------
    Chunks
        It has the methods r2, pearson, rmse, summary, explain, rolling, compare, line, corr
        and change.

    Examples
    --------
    >>> chunks = [pd.DataFrame({"y": [1, 2], "p": [1, 2]}), pd.DataFrame({"y": [3], "p": [4]})]
    >>> from_chunks(chunks).r2("y", "p")
      actual predicted metric  value reason  n  n_dropped
    0      y         p     r2    0.5    NaN  3          0
    """
    if isinstance(chunks, pd.DataFrame | str) or not isinstance(chunks, Iterable):
        raise TypeError(
            f"from_chunks needs an iterable of DataFrames, not a {type(chunks).__name__}. "
            "Pass pd.read_csv(path, chunksize=1_000_000), or use df.fit on a single frame."
        )
    return Chunks(chunks, progress)
