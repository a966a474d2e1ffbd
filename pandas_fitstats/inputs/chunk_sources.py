"""Where chunks come from: an iterable of frames, Arrow data, or Parquet files."""

import os
from collections.abc import Iterable, Iterator, Sized
from contextlib import suppress
from itertools import count, islice
from typing import Any
from weakref import WeakValueDictionary

import pandas as pd

from pandas_fitstats.inputs.chunk import Chunk, ChunkSource, RowLabels, Wanted

# The iterators that some call has taken chunks from, by their id: not all can be hashed.
_started: WeakValueDictionary[int, Iterator[Any]] = WeakValueDictionary()


def chunk_source(given: Any) -> ChunkSource:
    if isinstance(given, str | os.PathLike):
        from pandas_fitstats.inputs.parquet import ParquetFiles

        return ParquetFiles(given)
    if _is_arrow(given):
        return _Pieces([given], length=None)
    if isinstance(given, Iterable) and not isinstance(given, pd.DataFrame | pd.Series):
        return _Pieces(given, length=len(given) if isinstance(given, Sized) else None)

    remedy = "For a CSV file, pass pd.read_csv(path, chunksize=1_000_000)."
    if isinstance(given, pd.DataFrame):
        remedy = "For a single frame, use df.fit."
    raise TypeError(
        "from_chunks needs an iterable of DataFrames, the path of Parquet data or an Arrow "
        f"stream, not a {type(given).__name__}. {remedy}"
    )


def _is_arrow(given: object) -> bool:
    """Tell a stream of Arrow data, a Polars LazyFrame or a PyArrow dataset."""
    marks = ("__arrow_c_stream__", "collect_batches", "scanner")
    is_of_pandas = isinstance(given, pd.DataFrame | pd.Series)
    return not is_of_pandas and any(hasattr(type(given), mark) for mark in marks)


class _Pieces(ChunkSource):
    """An iterable, each of whose pieces is a pandas frame or gives Arrow data."""

    def __init__(self, pieces: Iterable[Any], length: int | None) -> None:
        self._pieces, self._length = pieces, length
        self._is_used_up = False

    def length(self) -> int | None:
        return self._length

    def schema(self) -> pd.DataFrame:
        first = list(islice(self._start(), 1))
        if isinstance(self._pieces, Iterator):
            self._pieces = _put_back(first.copy(), self._pieces)
            self._is_used_up = False
        if not first:
            return pd.DataFrame()
        if not _is_arrow(first[0]):
            return _checked_frame(first[0], "chunk 1")
        from pandas_fitstats.inputs.arrow import empty_frame, open_table

        return empty_frame(open_table(first[0]).schema)

    def runs(self, wanted: Wanted) -> Iterator[Iterator[Chunk]]:
        yield map(_numbered, self._frames(wanted), count(1))

    def _frames(self, wanted: Wanted) -> Iterator[object]:
        labels = RowLabels()
        for piece in self._start():
            if _is_arrow(piece):
                from pandas_fitstats.inputs.arrow import frames_of, open_table

                _use_once(piece)
                yield from frames_of(open_table(piece), wanted, labels)
            else:
                yield piece
            del piece  # before the next is read
        labels.finish()

    def _start(self) -> Iterable[Any]:
        _use_once(self._pieces, self._is_used_up)
        self._is_used_up = isinstance(self._pieces, Iterator)
        return self._pieces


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


def _numbered(frame: object, number: int) -> Chunk:
    name = f"chunk {number}"
    return Chunk(_checked_frame(frame, name), name)


def _checked_frame(piece: object, name: str) -> pd.DataFrame:
    if not isinstance(piece, pd.DataFrame):
        raise TypeError(
            f"from_chunks needs DataFrames or Arrow data, but {name} is a {type(piece).__name__}. "
            "Read or convert each one first, or pass the path of one Parquet file or folder."
        )
    return piece
