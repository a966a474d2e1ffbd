"""``from_chunks``: the methods on data that comes piece by piece, in one pass."""

from __future__ import annotations

import os
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING, Any, Protocol

import pandas as pd

from pandas_fitstats.api.methods import Methods
from pandas_fitstats.inputs.chunk import Chunk, ChunkSource, Wanted
from pandas_fitstats.inputs.chunk_sources import chunk_source
from pandas_fitstats.pipeline.front import Front
from pandas_fitstats.pipeline.plan import Plan
from pandas_fitstats.pipeline.reader import Batch
from pandas_fitstats.support.extras import require
from pandas_fitstats.support.threads import in_threads, thread_count

if TYPE_CHECKING:
    from pandas_fitstats.pipeline.chunks import Partial

_RUNS_PER_THREAD = 8  # between merges, where their cells take little memory
_MOST_WAITING_PARTS = 16
_MOST_WAITING_CELLS = 1 << 16


class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


class _LazyFrame(Protocol):
    def collect_schema(self) -> object: ...


class Chunks(Methods[pd.DataFrame]):
    """Pieces of data to be scored as one. Make it with ``from_chunks``."""

    def __init__(self, source: ChunkSource, progress: bool) -> None:
        self._source, self._progress = source, progress

    @property
    def _front(self) -> Front[pd.DataFrame]:
        return _ChunkFront(self._source, self._progress)


class _ChunkFront(Front[pd.DataFrame]):
    def __init__(self, source: ChunkSource, progress: bool) -> None:
        self._source, self._progress = source, progress

    def schema(self) -> pd.DataFrame:
        return self._source.schema()

    def run(self, plan: Plan) -> pd.DataFrame:
        from pandas_fitstats.pipeline.chunks import check_streamable, labels_to_read

        check_streamable(plan)
        runs = self._source.runs(Wanted(labels_to_read(plan, self.schema), _reads_the_index(plan)))
        if not self._progress:
            return _answer(plan, runs, count_one=lambda: None)
        # A bar that did the iterating would hold each chunk while the next is read.
        tqdm = require("tqdm.auto", "progress").tqdm
        with tqdm(total=self._source.length(), unit="chunk") as bar:
            return _answer(plan, runs, count_one=bar.update)


def _reads_the_index(plan: Plan) -> bool:
    """Say if a key has no label, as ``on`` when it is left out, or a Grouper with no key."""
    keys: list[Any] = [key.given for key in plan.keys.every()]
    labels = [key.key if isinstance(key, pd.Grouper) else key for key in keys]  # type: ignore[attr-defined]
    return any(label is None for label in labels)


def _answer(
    plan: Plan, runs: Iterator[Iterator[Chunk]], count_one: Callable[[], object]
) -> pd.DataFrame:
    from pandas_fitstats.pipeline.chunks import combine, finish, summarise

    def add(parts: list[Partial], part: Partial) -> None:
        parts.append(part)
        if _are_worth_merging(parts):
            parts[:] = [combine(parts, plan)]

    def parts_of(run: Iterator[Chunk]) -> list[Partial]:
        parts: list[Partial] = []
        for chunk in run:
            part = _with_text_keys(summarise(chunk.frame, plan, chunk.name), chunk.text_dtypes)
            del chunk  # before the next is read
            count_one()
            add(parts, part)
        return parts

    # Each thread reads the rows that it sums. Their count does not change the order of merges.
    parts: list[Partial] = []
    per_thread = 1
    while some_runs := list(islice(runs, per_thread * thread_count())):
        for run_parts in in_threads(parts_of, some_runs):
            for part in run_parts:
                add(parts, part)
        per_thread = _RUNS_PER_THREAD if sum(map(len, parts)) < _MOST_WAITING_CELLS else 1
    if not parts:
        raise ValueError(
            "from_chunks got no chunks. If they come from a one-shot iterator, "
            "it was already used: create it again."
        )
    return plan.report([Batch.of_all(finish(parts, plan))])


def _with_text_keys(part: Partial, text_dtypes: Mapping[Hashable, Any]) -> Partial:
    """Give keys that were only read as categories their own dtype back."""
    keys = []
    for key in part.keys:
        if key.name in text_dtypes and isinstance(key.values.dtype, pd.CategoricalDtype):
            key = key._replace(values=key.values.astype(text_dtypes[key.name]))
        keys.append(key)
    return replace(part, keys=keys)


def _are_worth_merging(parts: list[Partial]) -> bool:
    merged, *waiting = parts
    waiting_cells = sum(map(len, waiting))
    if waiting_cells < len(merged):  # waiting until they outnumber those keeps the work linear
        return False
    return len(waiting) >= _MOST_WAITING_PARTS or waiting_cells > _MOST_WAITING_CELLS


def from_chunks(
    chunks: Iterable[pd.DataFrame | ArrowStream]
    | ArrowStream
    | _LazyFrame
    | str
    | os.PathLike[str],
    *,
    progress: bool = False,
) -> Chunks:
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
    return Chunks(chunk_source(chunks), progress)
