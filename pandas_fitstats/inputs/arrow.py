"""Arrow data as pandas frames of a bounded size, with only the columns that a call reads."""

import json
from collections.abc import Callable, Iterable, Iterator, Sized
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pandas_fitstats.inputs import lookup
from pandas_fitstats.inputs.chunk import RowLabels, Wanted
from pandas_fitstats.inputs.integers import EXACT_UP_TO
from pandas_fitstats.support.extras import require

require("pyarrow", "arrow")

import pyarrow as pa  # noqa: E402

CHUNK_ROWS = 1 << 20  # enough to make the fixed cost of a chunk small


class ArrowTable(NamedTuple):
    schema: pa.Schema
    read: Callable[[list[int]], Iterable[pa.RecordBatch]]  # the fields at these positions
    may_be_spent: bool = False  # then no rows do not show that the table is empty


class Projection(NamedTuple):
    """What a call reads of a table."""

    positions: list[int]
    needs_range: bool  # it reads an index that is not among the fields


def open_table(source: Any) -> ArrowTable:
    """Let the source choose the columns where it can, so that it reads no others."""
    kind = type(source)
    if hasattr(kind, "collect_schema"):
        return _of_polars(source)
    if hasattr(kind, "scanner"):
        return _of_dataset(source)
    if hasattr(kind, "project"):  # of DuckDB, in whose SQL #1 is the first column
        return ArrowTable(
            _stream(source.limit(0)).schema,
            lambda fields: _stream(source.project(", ".join(f"#{at + 1}" for at in fields))),
        )
    stream = _stream(source)
    return ArrowTable(
        stream.schema,
        lambda fields: (batch.select(fields) for batch in stream),
        may_be_spent=not isinstance(source, Sized),
    )


def _stream(source: Any) -> pa.RecordBatchReader:
    try:
        return pa.RecordBatchReader.from_stream(source)
    except pa.ArrowInvalid as error:
        raise TypeError(
            "from_chunks needs a table with named columns of types that PyArrow knows, and cannot "
            f"read {getattr(source, 'schema', type(source).__name__)} as one: {error}"
        ) from error


def _of_polars(source: Any) -> ArrowTable:
    empty = source.clear().lazy().collect()

    def field(column: Any) -> pa.Field:
        try:
            return _stream(column.to_frame()).schema.field(0)
        except TypeError:  # such as Int128, which matters only if the call names it
            return pa.field(column.name, pa.null())

    def read(fields: list[int]) -> Iterator[pa.RecordBatch]:
        import polars

        chosen = source.select(polars.nth(fields))
        for frame in chosen.collect_batches() if hasattr(chosen, "collect_batches") else [chosen]:
            yield from _stream(frame)

    return ArrowTable(pa.schema(map(field, empty)), read)


def _of_dataset(dataset: Any) -> ArrowTable:
    schema = dataset.schema
    if len(getattr(dataset, "files", [])) > 1:  # the first file's RangeIndex is not that of all
        schema = _narrowed(schema)

    def read(fields: list[int]) -> Iterable[pa.RecordBatch]:
        names = [schema.names[at] for at in fields]
        return dataset.to_batches(columns=names, batch_readahead=0, fragment_readahead=0)

    return ArrowTable(schema, read)


def frames_of(table: ArrowTable, wanted: Wanted, labels: RowLabels) -> Iterator[pd.DataFrame]:
    """Give the rows a chunk at a time. A table with none acts as an empty frame."""
    fields, needs_range = projection(table.schema, wanted)
    labels.start(saved_range(table.schema) if needs_range else None)
    has_rows = False
    for batches in _in_chunks(table.read(fields)):
        has_rows = True
        rows = pa.Table.from_batches(batches).replace_schema_metadata(table.schema.metadata)
        yield to_frame(rows, labels.take(len(rows)))
    if not (has_rows or table.may_be_spent):
        yield empty_frame(table.schema)


def _in_chunks(batches: Iterable[pa.RecordBatch]) -> Iterator[list[pa.RecordBatch]]:
    """Gather small batches, and cut large ones. Neither copies any data."""
    gathered, room = [], CHUNK_ROWS
    for batch in batches:
        while batch.num_rows:
            part, batch = batch[:room], batch[room:]
            gathered.append(part)
            room -= part.num_rows
            if not room:
                yield gathered
                gathered, room = [], CHUNK_ROWS
    if gathered:
        yield gathered


def projection(schema: pa.Schema, wanted: Wanted) -> Projection:
    """Find the fields that a call reads, or raise for an unknown label.

    Data that pandas wrote has its index among the fields, and may have labels that are no text.
    """
    frame = empty_frame(schema)
    index_names = (schema.pandas_metadata or {}).get("index_columns", [])
    is_index = np.array([name in index_names for name in schema.names], bool)
    field_of_column = np.flatnonzero(~is_index)

    is_wanted, reads_index = np.zeros(len(schema), bool), wanted.needs_index
    for label, argument in wanted.labels.items():
        lookup.column_or_level(frame, label, argument)
        if label in frame.columns:
            is_wanted[field_of_column[frame.columns.get_loc(label)]] = True
        else:
            reads_index = True
    is_wanted[is_index] = reads_index
    return Projection(np.flatnonzero(is_wanted).tolist(), reads_index and not is_index.any())


def saved_range(schema: pa.Schema) -> pd.RangeIndex | None:
    for index in (schema.pandas_metadata or {}).get("index_columns", []):
        if isinstance(index, dict):
            return pd.RangeIndex(index["start"], index["stop"], index["step"], name=index["name"])
    return None


def empty_frame(schema: pa.Schema) -> pd.DataFrame:
    """Give the columns and their dtypes. One that pandas cannot take stands as objects."""
    saved = saved_range(schema)

    def converted(fields: Iterable[pa.Field]) -> pd.DataFrame:
        table = pa.Table.from_batches([], pa.schema(fields, schema.metadata))
        return to_frame(table, None if saved is None else saved[:0])

    def convertible(field: pa.Field) -> pa.Field:
        try:
            converted([field])
        except TypeError:
            return field.with_type(pa.null())
        return field

    try:
        return converted(schema)
    except TypeError:
        return converted(map(convertible, schema))


def to_frame(table: pa.Table, labels: pd.Index | None) -> pd.DataFrame:
    """Act as ``to_pandas``, but leave in Arrow what that would round or make into objects."""
    kept = {column.type for column in table.columns if _stays_in_arrow(column)}

    def dtype_of(arrow_type: pa.DataType) -> Any:
        return pd.ArrowDtype(arrow_type) if arrow_type in kept else None

    table = table.replace_schema_metadata(_narrowed(table.schema).metadata)
    try:
        frame = table.to_pandas(split_blocks=True, types_mapper=dtype_of, use_threads=False)
    except (TypeError, pa.ArrowException) as error:
        raise TypeError(f"pandas cannot take the columns {table.column_names}: {error}") from error
    if labels is not None and isinstance(frame.index, pd.RangeIndex):
        frame.index = labels
    return frame


def _narrowed(schema: pa.Schema) -> pa.Schema:
    """Keep pandas' metadata to the fields that hold values, since PyArrow acts on all of it."""
    if not (saved := schema.pandas_metadata):
        return schema
    types = dict(zip(schema.names, schema.types, strict=True))
    saved["index_columns"] = [name for name in saved["index_columns"] if isinstance(name, str)]
    for column in saved["columns"]:
        if types.get(column.get("field_name"), pa.null()) == pa.null():
            column["numpy_type"] = "object"
    return schema.with_metadata({"pandas": json.dumps(saved)})


def _stays_in_arrow(column: pa.ChunkedArray) -> bool:
    if pa.types.is_decimal(column.type) or pa.types.is_nested(column.type):
        return True
    would_become_floats = pa.types.is_integer(column.type) and column.null_count > 0
    if not would_become_floats:
        return False
    return bool((abs(column.drop_null().to_numpy().astype(float)) >= EXACT_UP_TO).any())
