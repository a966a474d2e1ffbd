"""``from_chunks``: the methods on data that comes piece by piece, in one pass."""

from __future__ import annotations

import os
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sized
from contextlib import suppress
from itertools import count, islice
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

import pandas as pd

from pandas_fitstats.api.methods import Methods
from pandas_fitstats.pipeline.front import Front
from pandas_fitstats.pipeline.plan import Plan
from pandas_fitstats.support.extras import require

if TYPE_CHECKING:
    from pandas_fitstats.inputs.arrow import Chunk
    from pandas_fitstats.inputs.parquet import ParquetFiles

# The iterators that some call has taken chunks from, by their id: not all can be hashed.
_started: WeakValueDictionary[int, Iterator[Any]] = WeakValueDictionary()


def from_chunks(chunks: object, *, progress: bool = False) -> Chunks:
    """Score data that does not fit in memory, with the same results as ``df.fit``.

    Keys and weights are column labels or ``pd.Grouper``s here, and intervals need ``cluster``.

    Parameters
    ----------
    chunks : iterable of DataFrame, path or Arrow stream
        An iterable such as ``pd.read_csv(path, chunksize=1_000_000)``, the local path of a
        Parquet file or folder, or a table, query or dataset of Polars, DuckDB or PyArrow. Each
        call goes through it once, and of Parquet and Arrow data reads only the columns it names.
    progress : bool, default False
        Show a tqdm bar.

    Returns
    -------
    Chunks
        It has those methods of ``df.fit`` that need only one pass over the rows.

    Examples
    --------
    >>> chunks = [pd.DataFrame({"y": [1, 2], "p": [1, 2]}), pd.DataFrame({"y": [3], "p": [4]})]
    >>> from_chunks(chunks).r2("y", "p")
      actual predicted metric  value reason  n  n_dropped
    0      y         p     r2    0.5    NaN  3          0
    """
    if isinstance(chunks, str | os.PathLike):
        from pandas_fitstats.inputs.parquet import ParquetFiles

        return Chunks(_ChunkFront(ParquetFiles(chunks), progress))
    if _is_arrow(chunks):
        return Chunks(_ChunkFront(_Pieces([chunks]), progress))
    if isinstance(chunks, Iterable) and not isinstance(chunks, pd.DataFrame | pd.Series):
        length = len(chunks) if isinstance(chunks, Sized) else None
        return Chunks(_ChunkFront(_Pieces(chunks), progress, length))

    remedy = "For a CSV file, pass pd.read_csv(path, chunksize=1_000_000)."
    if isinstance(chunks, pd.DataFrame):
        remedy = "For a single frame, use df.fit."
    raise TypeError(
        "from_chunks needs an iterable of DataFrames, the path of Parquet data or an Arrow "
        f"stream, not a {type(chunks).__name__}. {remedy}"
    )


class Chunks(Methods[pd.DataFrame]):
    """Pieces of data to be scored as one. Make it with ``from_chunks``."""

    def __init__(self, front: Front[pd.DataFrame]) -> None:
        self._chunks = front

    @property
    def _front(self) -> Front[pd.DataFrame]:
        return self._chunks


class _ChunkFront(Front[pd.DataFrame]):
    def __init__(self, source: ParquetFiles | _Pieces, progress: bool, length: int | None = None):
        self._source, self._progress, self._length = source, progress, length

    def schema(self) -> pd.DataFrame:
        return self._source.schema()

    def run(self, plan: Plan) -> pd.DataFrame:
        from pandas_fitstats.pipeline.chunks import answer, check_streamable, labels_to_read

        check_streamable(plan)
        runs = self._source.runs(labels_to_read(plan, self.schema))
        if not self._progress:
            return answer(plan, runs, count_one=lambda: None)
        # A bar that did the iterating would hold each chunk while the next is read.
        with require("tqdm.auto", "progress").tqdm(total=self._length, unit="chunk") as bar:
            return answer(plan, runs, count_one=bar.update)


class _Pieces:
    """An iterable, each of whose pieces is a pandas frame or gives Arrow data."""

    def __init__(self, pieces: Iterable[Any]) -> None:
        self._pieces, self._is_used_up = pieces, False

    def schema(self) -> pd.DataFrame:
        """Give a frame with the columns and dtypes of the data, and use up no chunk."""
        first = list(islice(self._start(), 1))
        if isinstance(self._pieces, Iterator):
            self._pieces, self._is_used_up = _put_back(first.copy(), self._pieces), False
        if not first:
            return pd.DataFrame()
        if not _is_arrow(first[0]):
            return _numbered(first[0], 1)[0]
        from pandas_fitstats.inputs.arrow import empty_frame, open_table

        return empty_frame(open_table(first[0]).schema)

    def runs(self, wanted: Mapping[Hashable, str]) -> Iterator[Iterator[Chunk]]:
        """Give all chunks as one run, since only one thread may iterate."""
        yield map(_numbered, self._frames(wanted), count(1))

    def _frames(self, wanted: Mapping[Hashable, str]) -> Iterator[object]:
        labels = None
        for piece in self._start():
            if _is_arrow(piece):
                from pandas_fitstats.inputs.arrow import RowLabels, frames_of

                _use_once(piece)
                labels = labels or RowLabels()
                yield from frames_of(piece, wanted, labels)
            else:
                yield piece
            del piece  # before the next is read
        if labels:
            labels.finish()

    def _start(self) -> Iterable[Any]:
        _use_once(self._pieces, self._is_used_up)
        self._is_used_up = True
        return self._pieces


def _is_arrow(given: object) -> bool:
    """Tell a stream of Arrow data, a Polars LazyFrame or a PyArrow dataset."""
    marks = ("__arrow_c_stream__", "collect_batches", "scanner")
    is_of_pandas = isinstance(given, pd.DataFrame | pd.Series)
    return not is_of_pandas and any(hasattr(type(given), mark) for mark in marks)


def _use_once(source: object, is_used_up: bool = False) -> None:
    if not isinstance(source, Iterator):
        return
    if is_used_up or id(source) in _started:
        raise ValueError(
            "These chunks come from a one-shot iterator that was already used. Create it "
            "again, as by another read_csv, or get all metrics from one summary."
        )
    with suppress(TypeError):  # the iterators of built-in types take no weak reference
        _started[id(source)] = source


def _put_back(taken: list[Any], rest: Iterator[Any]) -> Iterator[Any]:
    while taken:
        yield taken.pop()  # so that nothing here keeps the chunk alive
    yield from rest


def _numbered(piece: object, number: int) -> Chunk:
    if not isinstance(piece, pd.DataFrame):
        raise TypeError(
            f"from_chunks needs DataFrames or Arrow data, but chunk {number} is a "
            f"{type(piece).__name__}. Read or convert each one first, or pass the path of one "
            "Parquet file or folder."
        )
    return piece, f"chunk {number}", {}
