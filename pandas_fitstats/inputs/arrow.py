"""Arrow data as pandas frames of a bounded size, with only the columns that a call reads."""

import json
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sized
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from pandas_fitstats.inputs import lookup
from pandas_fitstats.support.extras import require

require("pyarrow", "arrow")

import pyarrow as pa  # noqa: E402

CHUNK_ROWS = 1 << 20  # enough to make the fixed cost of a chunk small
_LOST_LABELS = (
    "The index was saved as a range, but the rows have since been partitioned or filtered, so "
    "their labels are lost. Save the frame with index=True."
)

# A frame, its name in errors, and the true dtypes of text that was read as categories for speed.
Chunk: TypeAlias = tuple[pd.DataFrame, str, Mapping[Hashable, Any]]


class ArrowTable(NamedTuple):
    schema: pa.Schema
    read: Callable[[list[int]], Iterable[pa.RecordBatch]]  # the fields at these positions
    may_be_spent: bool = False  # then no rows do not show that the table is empty


class RowLabels:
    """Hands out a RangeIndex chunk by chunk. pandas saves only its ends, and not its values."""

    def __init__(self) -> None:
        self._rows = 0
        self._left: pd.Index | None = None  # None while the rows are merely counted

    def start(self, schema: pa.Schema) -> None:
        """Begin a table, which may be the next batch of one that is under way."""
        if self._left is None or self._left.empty:
            saved = _saved_range(schema)
            self._left = None if saved.identical(pd.RangeIndex(len(saved))) else saved

    def take(self, rows: int) -> pd.Index:
        self._rows += rows
        if self._left is None:
            return pd.RangeIndex(self._rows - rows, self._rows)
        labels, self._left = self._left[:rows], self._left[rows:]
        if len(labels) < rows:
            raise ValueError(_LOST_LABELS)
        return labels

    def finish(self) -> None:
        if self._left is not None and len(self._left):
            raise ValueError(_LOST_LABELS)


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
    if len(getattr(dataset, "files", [])) > 1 and len(_saved_range(schema)):
        schema = schema.remove_metadata()  # the first file's range is not that of all

    def read(fields: list[int]) -> Iterable[pa.RecordBatch]:
        names = [schema.names[at] for at in fields]
        return dataset.to_batches(columns=names, batch_readahead=0, fragment_readahead=0)

    return ArrowTable(schema, read)


def frames_of(
    source: Any, wanted: Mapping[Hashable, str], labels: RowLabels
) -> Iterator[pd.DataFrame]:
    """Give the rows a chunk at a time. A table with none acts as an empty frame."""
    schema, read, may_be_spent = open_table(source)
    fields, needs_range = projection(schema, wanted)
    if needs_range:
        labels.start(schema)
    has_rows = False
    for table in in_chunks(read(fields), CHUNK_ROWS):
        has_rows = True
        yield to_frame(table.replace_schema_metadata(schema.metadata), labels.take(len(table)))
    if not (has_rows or may_be_spent):
        yield empty_frame(schema)


def in_chunks(batches: Iterable[pa.RecordBatch], rows: int) -> Iterator[pa.Table]:
    """Gather small batches, and cut large ones. Neither copies any data."""
    gathered, room = [], rows
    for batch in batches:
        while batch.num_rows:
            gathered.append(batch[:room])
            batch, room = batch[room:], room - gathered[-1].num_rows
            if not room:
                yield pa.Table.from_batches(gathered)
                gathered, room = [], rows
        del batch  # before the next is read
    if gathered:
        yield pa.Table.from_batches(gathered)


def projection(schema: pa.Schema, wanted: Mapping[Hashable, str]) -> tuple[list[int], bool]:
    """Find the fields that a call reads, and say if it reads an index that is not among them.

    Data that pandas wrote has its index among the fields, and may have labels that are no text.
    """
    frame = empty_frame(schema)
    index_names = (schema.pandas_metadata or {}).get("index_columns", [])
    is_index = np.array([name in index_names for name in schema.names], bool)
    field_of_column = np.flatnonzero(~is_index)

    is_wanted, reads_index = np.zeros(len(schema), bool), False
    for label, argument in wanted.items():
        if label is not None:
            lookup.column_or_level(frame, label, argument)
        if label in frame.columns:
            is_wanted[field_of_column[frame.columns.get_loc(label)]] = True
        else:
            reads_index = True
    is_wanted[is_index] = reads_index
    return np.flatnonzero(is_wanted).tolist(), reads_index and not is_index.any()


def _saved_range(schema: pa.Schema) -> pd.RangeIndex:
    for index in (schema.pandas_metadata or {}).get("index_columns", []):
        if isinstance(index, dict):
            return pd.RangeIndex(index["start"], index["stop"], index["step"], name=index["name"])
    return pd.RangeIndex(0)


def empty_frame(schema: pa.Schema) -> pd.DataFrame:
    return to_frame(pa.Table.from_batches([], schema), _saved_range(schema)[:0])


def to_frame(table: pa.Table, labels: pd.Index) -> pd.DataFrame:
    """Act as ``to_pandas``, but leave in Arrow what that would round or make into objects."""
    kept = {column.type for column in table.columns if _stays_in_arrow(column)}

    def dtype_of(arrow_type: pa.DataType) -> Any:
        return pd.ArrowDtype(arrow_type) if arrow_type in kept else None

    # PyArrow looks up the dtype of every column that pandas noted, even of those not read.
    if saved := table.schema.pandas_metadata:
        names = set(table.column_names)
        for column in saved["columns"]:
            if column.get("field_name") not in names or not _is_dtype(column["numpy_type"]):
                column["numpy_type"] = "object"
        table = table.replace_schema_metadata({"pandas": json.dumps(saved)})
    frame = table.to_pandas(split_blocks=True, types_mapper=dtype_of, use_threads=False)
    if isinstance(frame.index, pd.RangeIndex):
        frame.index = labels
    return frame


def _is_dtype(name: str) -> bool:
    try:
        pd.api.types.pandas_dtype(name)
    except (TypeError, NotImplementedError):  # of a library that is not imported, or nested
        return False
    return True


def _stays_in_arrow(column: pa.ChunkedArray) -> bool:
    if pa.types.is_decimal(column.type) or pa.types.is_nested(column.type):
        return True
    would_become_floats = pa.types.is_integer(column.type) and column.null_count > 0
    if not would_become_floats:
        return False
    return bool((abs(column.drop_null().to_numpy().astype(float)) >= lookup.EXACT_UP_TO).any())
