"""What chunks and Dask partitions pass on: a tally that holds its keys by value."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pandas_fitstats.codes.encoding import Encoding
from pandas_fitstats.inputs.chunk_keys import clash_of_kinds, concat_keys, kind_of
from pandas_fitstats.inputs.keys import KeyColumn, as_one_key, encode_together
from pandas_fitstats.inputs.times import encode_times
from pandas_fitstats.stats.moments import Moments
from pandas_fitstats.support.labels import is_label
from pandas_fitstats.tally.overlap import Overlap
from pandas_fitstats.tally.plan import Plan
from pandas_fitstats.tally.tally import Tally, keys_of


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


def summarise(frame: pd.DataFrame, plan: Plan, chunk: str | None) -> Partial:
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
    keys, moments = _by_value(reader.tally, columns)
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


def finish(parts: Sequence[Partial], plan: Plan) -> Tally:
    """Give the tally of all chunks, on which the plan can report."""
    Overlap.union([part.overlap for part in parts]).refuse_none(plan.columns)
    columns, depth = _joined(parts)[0], plan.keys.depth
    if plan.keys.inner:
        columns[depth:] = [as_one_key(columns[depth:])]
    return _regrouped(columns, parts, plan)


def _by_value(tally: Tally, columns: list[KeyColumn]) -> tuple[list[KeyColumn], list[Moments]]:
    if tally.first is not None:
        tally = tally.take(np.argsort(tally.first))
    arrays: list[Any] = [key.labels(key.codes) for key in tally.keys]
    if arrays and isinstance(arrays[-1], list):  # of a cluster's several keys
        arrays += arrays.pop()
    keys = [
        column._replace(values=pd.Series(array, dtype=array.dtype, copy=False))
        for column, array in zip(columns, arrays, strict=True)
    ]
    return keys, tally.moments


def _joined(parts: Sequence[Partial]) -> tuple[list[KeyColumn], list[dict[str, str]]]:
    columns, kinds = [], []
    for position, column in enumerate(parts[0].keys):
        met: dict[str, str] = {}
        for part in parts:
            met |= {kind: chunk for kind, chunk in part.kinds[position].items() if kind not in met}
        if len(met) > 1:
            raise clash_of_kinds(met, column.described, column.name)
        pieces = [pd.Series(part.keys[position].values, copy=False) for part in parts]
        columns.append(column._replace(values=concat_keys(pieces, column.described)))
        kinds.append(met)
    return columns, kinds


def _regrouped(columns: list[KeyColumn], parts: Sequence[Partial], plan: Plan) -> Tally:
    moments = [Moments.concat(pair) for pair in zip(*(part.moments for part in parts), strict=True)]
    encodings = [column.encode() for column in columns]
    codes = [encoding.codes.array().astype(np.int64) for encoding in encodings]
    keys = keys_of(columns, encodings, codes)
    first = None if plan.keys.sort else np.arange(len(moments[0]))
    return Tally(keys, moments, first).pooled(keys)
