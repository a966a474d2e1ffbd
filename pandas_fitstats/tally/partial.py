"""What chunks and Dask partitions pass on: a tally that holds its keys by value."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pandas_fitstats.codes.encoding import Encoding
from pandas_fitstats.inputs.chunk_keys import clash_of_kinds, concat_keys, kind_of
from pandas_fitstats.inputs.keys import KeyColumn, as_one_key, cluster_keys, encode_together
from pandas_fitstats.inputs.times import encode_times
from pandas_fitstats.request.call import Request
from pandas_fitstats.request.metrics import refuse_without_rows
from pandas_fitstats.stats.moments import Moments
from pandas_fitstats.support.labels import is_label
from pandas_fitstats.tally.overlap import Overlap
from pandas_fitstats.tally.plan import Plan, Report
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


def named_columns(request: Request) -> list[Hashable]:
    """Check that a request can be answered chunk by chunk, and give the labels it reads."""
    refuse_without_rows(request.metrics, "a pass over chunks or Dask partitions")
    if request.rows_are_units:
        raise ValueError(
            "Intervals and compare need cluster= here, since the rows are read only once. "
            "Name a column that puts the rows in blocks, such as a day or a batch number."
        )
    labels = [label for pair in request.pairs for label in pair] + [request.baseline]
    labels += request.needs.columns
    labels += [label for named in request.others.values() for label in named]
    keys = [*request.named_keys, *(("cluster", key) for key in cluster_keys(request.cluster))]
    keys += [("on", request.window.on)] if request.window else []
    for argument, value in [*keys, ("weights", request.weights)]:
        if isinstance(value, pd.Grouper) and argument != "weights":
            grouper: Any = value
            if grouper.freq is not None and grouper.origin in ("start", "end", "end_day"):
                raise ValueError(
                    f"{argument}: origin={grouper.origin!r} depends on rows in other chunks. "
                    "Use origin='start_day', 'epoch' or a timestamp."
                )
            value = grouper.key
        if not is_label(value):
            raise TypeError(
                f"{argument} must name a column here, since a {type(value).__name__} cannot follow "
                "the chunks. Add it to the data as a column and pass its label."
            )
        labels.append(value)
    return [label for label in dict.fromkeys(labels) if label is not None]


def summarise(frame: pd.DataFrame, request: Request, plan: Plan, chunk: str | None) -> Partial:
    """Reduce one chunk to its cells. Errors give the chunk's name, if it has one."""

    def encode(column: KeyColumn) -> Encoding:
        if column.parts:
            return encode_together(list(map(encode, column.parts)), one_missing=False)
        if column.grouper is None:
            return column.encode()
        return encode_times(column.values, column.grouper, column.described, in_chunk=True)

    try:
        reader = plan.reader(frame, request, encode)
    except (KeyError, TypeError, ValueError) as error:
        if chunk is None:
            raise
        kind = next(kind for kind in (KeyError, TypeError, ValueError) if isinstance(error, kind))
        raise kind(f"In {chunk}, {error.args[0] if error.args else error}") from error
    columns = [part for column in reader.columns for part in column.parts or [column]]
    keys, moments = _by_value(reader.tally, columns)
    kinds = [kind_of(key.values) for key in keys]
    met = [{kind: chunk or "the schema"} if kind else {} for kind in kinds]
    return Partial(keys, moments, met, Overlap.of(reader.samples, moments, len(frame)))


def combine(parts: Sequence[Partial], request: Request) -> Partial:
    columns, kinds = _joined(parts)
    cells = _regrouped([column._replace(grouper=None) for column in columns], parts, request)
    if request.cluster is None:
        request.check_size(len(cells))
    return Partial(*_by_value(cells, columns), kinds, Overlap.union([x.overlap for x in parts]))


def finish(parts: Sequence[Partial], request: Request, report: Report) -> pd.DataFrame:
    Overlap.union([part.overlap for part in parts]).refuse_none(request)
    columns, depth = _joined(parts)[0], len(request.by)
    if request.cluster is not None:
        columns[depth:] = [as_one_key(columns[depth:])]
    return report(_regrouped(columns, parts, request), request, None)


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


def _regrouped(columns: list[KeyColumn], parts: Sequence[Partial], request: Request) -> Tally:
    moments = [Moments.concat(pair) for pair in zip(*(part.moments for part in parts), strict=True)]
    encodings = [column.encode() for column in columns]
    keys = keys_of(columns, encodings, [e.codes.array().astype(np.int64) for e in encodings])
    first = None if request.sort else np.arange(len(moments[0]))
    return Tally(keys, moments, first).pooled(keys)
