"""One pass over chunks or Dask partitions: each leaves cells with their keys, and these merge."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import chain, islice
from threading import Lock
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pandas_fitstats.inputs.key_columns import (
    KeyColumn,
    as_one_key,
    encode_together,
    rounded_ids_error,
)
from pandas_fitstats.inputs.lookup import able_to_miss, has_large, inferred
from pandas_fitstats.inputs.time_bins import encode_times
from pandas_fitstats.inputs.times import time_columns
from pandas_fitstats.keys import buffers
from pandas_fitstats.keys.encoding import Encoding, with_gaps
from pandas_fitstats.moments.state import Moments
from pandas_fitstats.pipeline.cells import Cells, keys_of
from pandas_fitstats.pipeline.plan import Plan
from pandas_fitstats.pipeline.reader import Batch, Overlap
from pandas_fitstats.support.checks import is_label
from pandas_fitstats.support.threads import in_threads, thread_count

if TYPE_CHECKING:
    from pandas_fitstats.inputs.arrow import Chunk

_MOST_WAITING_PARTS, _MOST_WAITING_CELLS = 16, 1 << 16

_KIND_BY_INFERRED_TYPE = {
    "string": "text",
    "boolean": "booleans",
    "bytes": "bytes",
    "date": "dates",
    "period": "periods",
    "timedelta": "durations",
    "timedelta64": "durations",
    "integer": "numbers",
    "floating": "numbers",
    "mixed-integer-float": "numbers",
}


@dataclass(frozen=True)
class Partial:
    """Cells of some consecutive chunks. With sort=False, in the order of their first rows."""

    keys: list[KeyColumn]  # with one value per cell; a cluster's several keys stand apart
    moments: list[Moments]
    kinds: list[dict[str, str]]  # per key: each kind of value met, and the first chunk to hold it
    overlap: Overlap

    def __len__(self) -> int:
        return len(self.moments[0])


def check_streamable(plan: Plan) -> None:
    """Refuse a plan that cannot be answered chunk by chunk."""
    if why := plan.needs_rows():
        raise ValueError(why)
    for argument, key in plan.keys.every():
        if isinstance(key, pd.Grouper):
            grouper: Any = key
            if grouper.freq is not None and grouper.origin in ("start", "end", "end_day"):
                raise ValueError(
                    f"{argument}: origin={grouper.origin!r} depends on rows in other chunks. "
                    "Use origin='start_day', 'epoch' or a timestamp."
                )
        elif not is_label(key):
            raise TypeError(
                f"{argument} must name a column here, since a {type(key).__name__} cannot follow "
                "the chunks. Add it to the data as a column and pass its label."
            )


def labels_to_read(plan: Plan, schema: Callable[[], pd.DataFrame]) -> dict[Hashable, str]:
    """List the columns that a call reads, each with its argument. None stands for the index."""
    labels = plan.labels()
    if plan.keys.window and plan.keys.window.on is None:
        labels = dict.fromkeys(time_columns(schema()), "on") | labels
    for argument, key in plan.keys.every():
        if (key.key if isinstance(key, pd.Grouper) else key) is None:  # type: ignore[attr-defined]
            labels[None] = argument
    return labels


def answer(
    plan: Plan, runs: Iterator[Iterator[Chunk]], count_one: Callable[[], object]
) -> pd.DataFrame:
    """Let each thread read and sum a run of chunks. Merges keep their order, and so their bits."""
    first_runs = list(islice(runs, thread_count()))
    waiting: Iterator[tuple[int, Iterator[Chunk]]] = enumerate(chain(first_runs, runs))
    parts: list[Partial] = []
    done: dict[int, list[Partial]] = {}  # until the runs before them are merged
    merged, taking, merging = 0, Lock(), Lock()

    def parts_of(run: Iterator[Chunk]) -> list[Partial]:
        own: list[Partial] = []
        for frame, name, text_dtypes in run:
            part = summarise(frame, plan, name, text_dtypes)
            del frame  # before the next is read
            count_one()
            _add(part, own, plan)
        return own

    def work(_: object) -> None:
        nonlocal waiting, merged
        try:
            while True:
                with taking:
                    number, run = next(waiting, (0, None))
                if run is None:
                    return
                done[number] = parts_of(run)
                with merging:
                    while merged in done:
                        for part in done.pop(merged):
                            _add(part, parts, plan)
                        merged += 1
        finally:  # after an error or Ctrl-C, no other thread takes a further run
            waiting = iter(())

    in_threads(work, first_runs)
    if not parts:
        raise ValueError(
            "from_chunks got no chunks. If they come from a one-shot iterator, "
            "it was already used: create it again."
        )
    return plan.report([Batch.of_all(finish(parts, plan))])


def _add(part: Partial, parts: list[Partial], plan: Plan) -> None:
    """Merge only once the waiting cells outnumber those merged, which keeps the work linear."""
    parts.append(part)
    waiting = sum(map(len, parts[1:]))
    are_many = len(parts) > _MOST_WAITING_PARTS or waiting > _MOST_WAITING_CELLS
    if are_many and waiting >= len(parts[0]):
        parts[:] = [combine(parts, plan)]


def summarise(
    frame: pd.DataFrame, plan: Plan, chunk: str | None, text_dtypes: Mapping[Hashable, Any] = {}
) -> Partial:
    """Reduce one chunk to its cells. Errors give the chunk's name, if it has one."""

    def encode(column: KeyColumn) -> Encoding:
        if column.parts:
            return encode_together(list(map(encode, column.parts)), one_missing=False)
        if column.grouper is None:
            return column.encode()
        return encode_times(column.values, column.grouper, column.described, in_chunk=True)

    try:
        reader = plan.read(frame, encode)
    except (KeyError, TypeError, ValueError) as error:
        if chunk is None:
            raise
        kind = next(kind for kind in (KeyError, TypeError, ValueError) if isinstance(error, kind))
        raise kind(f"In {chunk}, {error.args[0] if error.args else error}") from error
    columns = [part for column in reader.key_columns for part in column.parts or [column]]
    keys, moments = _by_value(reader.sum(), columns)
    for at, key in enumerate(keys):
        if key.name in text_dtypes and isinstance(key.values.dtype, pd.CategoricalDtype):
            keys[at] = key._replace(values=key.values.astype(text_dtypes[key.name]))
    kinds = [kind_of(key.values) for key in keys]
    met = [{kind: chunk or "the schema"} if kind else {} for kind in kinds]
    return Partial(keys, moments, met, reader.overlap())


def combine(parts: Sequence[Partial], plan: Plan) -> Partial:
    columns, kinds = _joined(parts)
    cells = _regrouped([column._replace(grouper=None) for column in columns], parts, plan)
    if not plan.keys.inner:
        plan.check_cells(len(cells))
    overlap = Overlap.union([part.overlap for part in parts])
    return Partial(*_by_value(cells, columns), kinds, overlap)


def finish(parts: Sequence[Partial], plan: Plan) -> Cells:
    """Give the cells of all chunks, on which the plan can report."""
    Overlap.union([part.overlap for part in parts]).refuse_none(plan.columns)
    columns, depth = _joined(parts)[0], plan.keys.depth
    if plan.keys.inner:
        columns[depth:] = [as_one_key(columns[depth:])]
    return _regrouped(columns, parts, plan)


def _by_value(cells: Cells, columns: list[KeyColumn]) -> tuple[list[KeyColumn], list[Moments]]:
    if cells.first is not None:
        cells = cells.take(np.argsort(cells.first))
    arrays: list[Any] = [key.labels(key.codes) for key in cells.keys]
    if arrays and isinstance(arrays[-1], list):  # of a cluster's several keys
        arrays += arrays.pop()
    keys = [
        column._replace(values=pd.Series(array, dtype=array.dtype, copy=False))
        for column, array in zip(columns, arrays, strict=True)
    ]
    return keys, cells.moments


def _joined(parts: Sequence[Partial]) -> tuple[list[KeyColumn], list[dict[str, str]]]:
    columns, kinds = [], []
    for position, column in enumerate(parts[0].keys):
        met: dict[str, str] = {}
        for part in parts:
            met |= {kind: chunk for kind, chunk in part.kinds[position].items() if kind not in met}
        if len(met) > 1:
            clash = " and ".join(f"{kind} in {chunk}" for kind, chunk in met.items())
            raise TypeError(
                f"{column.described} holds {clash}. Give it one type in every chunk: read it with "
                f"read_csv(dtype={{{column.name!r}: str}}), or convert each chunk. Times whose "
                "offsets differ need pd.to_datetime with utc=True."
            )
        pieces = [pd.Series(part.keys[position].values, copy=False) for part in parts]
        columns.append(column._replace(values=concat_keys(pieces, column.described)))
        kinds.append(met)
    return columns, kinds


def _regrouped(columns: list[KeyColumn], parts: Sequence[Partial], plan: Plan) -> Cells:
    moments = [Moments.concat(pair) for pair in zip(*(part.moments for part in parts), strict=True)]
    encodings = [column.encode() for column in columns]
    codes = [encoding.codes.array().astype(np.int64) for encoding in encodings]
    keys = keys_of(columns, encodings, codes)
    first = None if plan.keys.sort else np.arange(len(moments[0]))
    return Cells(keys, moments, first).pooled(keys)


def kind_of(values: pd.Series | pd.Index) -> str | None:
    """Name what the values are, where a different kind in another chunk would split groups."""
    present = values.dropna()
    if present.empty:
        return None
    if isinstance(values.dtype, pd.CategoricalDtype):
        present = values.dtype.categories
    if present.dtype.type is date:  # Arrow's, whose kind is that of times
        return "dates"
    if present.dtype.kind == "M":
        zone = getattr(next(iter(present)), "tzinfo", None)
        return "times" if zone is None else f"times of the zone {zone}"
    if present.dtype.kind in "iuf":
        return "numbers"
    return _KIND_BY_INFERRED_TYPE.get(pd.api.types.infer_dtype(present))


def concat_keys(pieces: list[pd.Series], described: str) -> pd.Series:
    """Join the pieces. One that holds only missing values has no say in the dtype."""
    lengths = [len(piece) for piece in pieces]
    has_say = [bool(piece.notna().any()) for piece in pieces]
    if not any(has_say):
        has_say[int(np.argmax(lengths))] = True
    typed = [piece for piece, counts in zip(pieces, has_say, strict=True) if counts]
    if all(isinstance(piece.dtype, pd.CategoricalDtype) for piece in typed):
        typed = _with_the_same_categories(typed, described)
    return _spread_out(_concat_exactly(typed, described), np.repeat(has_say, lengths))


def _spread_out(values: pd.Series, present: np.ndarray) -> pd.Series:
    """Put the values at the marked places, and a missing value at all others."""
    if not present.all():
        values = able_to_miss(values)
    array = with_gaps(buffers.plain(values), present)
    return pd.Series(array, dtype=array.dtype, copy=False)


def _concat_exactly(pieces: list[pd.Series], described: str) -> pd.Series:
    """Act as ``pd.concat``, which would take large integers of two dtypes through float64."""
    dtypes = {piece.dtype for piece in pieces}
    may_become_floats = len(dtypes) > 1 and np.dtype(object) not in dtypes
    integers = [piece for piece in pieces if piece.dtype.kind != "f"]
    if not (may_become_floats and any(map(has_large, integers))):
        return pd.concat(pieces, ignore_index=True)
    if any(has_large(piece) for piece in pieces if piece.dtype.kind == "f"):
        raise rounded_ids_error(described)

    numbers = [_whole_as_int(value) for piece in pieces for value in piece.dropna().tolist()]
    present = np.concatenate([piece.notna() for piece in pieces])
    return _spread_out(inferred(numbers), present)


def _whole_as_int(value: object) -> object:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _with_the_same_categories(pieces: list[pd.Series], described: str) -> list[pd.Series]:
    ordered = bool(pieces[0].cat.ordered)
    categories = _union([piece.cat.categories for piece in pieces], ordered, described)
    return [piece.cat.set_categories(categories, ordered=ordered) for piece in pieces]


def _union(of_each_chunk: list[pd.Index], ordered: bool, described: str) -> pd.Index:
    """Keep declared categories in their order. Inferred ones are sorted, and so is the union."""
    first, *others = of_each_chunk
    if all(first.equals(other) for other in others):
        return first
    joined = _concat_exactly([pd.Series(categories) for categories in of_each_chunk], described)
    union = pd.Index(joined.drop_duplicates())
    if all(categories.is_monotonic_increasing for categories in of_each_chunk):
        return union.sort_values()
    if ordered:
        raise TypeError(
            f"{described} has ordered categories that differ between chunks. "
            "Give every chunk the same pd.CategoricalDtype."
        )
    return union
