"""Where chunks come from: an iterable of frames, a stream of Arrow data, or Parquet files."""

import os
from collections.abc import Iterable, Iterator, Sized
from contextlib import suppress
from itertools import chain, count, islice, repeat
from typing import Any
from weakref import WeakValueDictionary

import pandas as pd

from pandas_fitstats.inputs.chunk import Chunk, ChunkSource, Wanted

# The iterators that some call has taken chunks from, by their id: not all can be hashed.
_started: WeakValueDictionary[int, Iterator[Any]] = WeakValueDictionary()


def chunk_source(given: Any) -> ChunkSource:
    if isinstance(given, str | os.PathLike):
        from pandas_fitstats.inputs.parquet import ParquetFiles

        return ParquetFiles(given)
    if _is_arrow(given) and not isinstance(given, Iterator):  # an iterator gives its own batches
        return _Pieces([given], length=None)
    if isinstance(given, Iterable) and not isinstance(given, pd.DataFrame | pd.Series):
        return _Pieces(given, length=len(given) if isinstance(given, Sized) else None)

    if isinstance(given, pd.DataFrame):
        remedy = "For a single frame, use df.fit."
    elif hasattr(given, "collect_batches"):
        remedy = "Pass its collect_batches()."
    else:
        remedy = "For a CSV file, pass pd.read_csv(path, chunksize=1_000_000)."
    raise TypeError(
        "from_chunks needs an iterable of DataFrames, the path of Parquet data or an Arrow "
        f"stream, not a {type(given).__name__}. {remedy}"
    )


def _is_arrow(given: object) -> bool:
    is_of_pandas = isinstance(given, pd.DataFrame | pd.Series)
    return hasattr(given, "__arrow_c_stream__") and not is_of_pandas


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
        from pandas_fitstats.inputs.arrow import empty_frame, open_stream

        return empty_frame(open_stream(first[0]).schema)

    def chunks(self, wanted: Wanted) -> Iterator[Chunk]:
        # The variable of a loop would hold each piece while the next is read, and map does not.
        frames = chain.from_iterable(map(_frames_of, self._start(), repeat(wanted)))
        return map(_numbered, frames, count(1))

    def _start(self) -> Iterable[Any]:
        if not isinstance(self._pieces, Iterator):
            return self._pieces
        if self._is_used_up or id(self._pieces) in _started:
            raise ValueError(
                "These chunks come from a one-shot iterator that was already used. Create it "
                "again, as by another read_csv, or get all metrics from one summary."
            )
        self._is_used_up = True
        with suppress(TypeError):  # the iterators of built-in types take no weak reference
            _started[id(self._pieces)] = self._pieces
        return self._pieces


def _put_back(taken: list[Any], rest: Iterator[Any]) -> Iterator[Any]:
    while taken:
        yield taken.pop()  # so that nothing here keeps the chunk alive
    yield from rest


def _frames_of(piece: Any, wanted: Wanted) -> Iterable[object]:
    if not _is_arrow(piece):
        return [piece]
    from pandas_fitstats.inputs.arrow import frames_of_stream, open_stream

    return frames_of_stream(open_stream(piece), wanted)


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
