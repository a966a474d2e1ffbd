"""Arrow data as pandas frames of a bounded size, with only the columns that a call reads."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from pandas_fitstats.inputs import lookup
from pandas_fitstats.inputs.chunk import Wanted
from pandas_fitstats.inputs.integers import EXACT_UP_TO
from pandas_fitstats.support.extras import require

require("pyarrow", "arrow")

import pyarrow as pa  # noqa: E402

CHUNK_ROWS = 1 << 20  # enough to make the fixed cost of a chunk small


def open_stream(source: object) -> pa.RecordBatchReader:
    try:
        return pa.RecordBatchReader.from_stream(source)
    except pa.ArrowInvalid as error:
        raise TypeError(
            f"from_chunks needs a table with named columns, and cannot read this "
            f"{type(source).__name__} as one: {error}"
        ) from error


def frames_of_stream(stream: pa.RecordBatchReader, wanted: Wanted) -> Iterator[pd.DataFrame]:
    """Give at least one frame, so that a stream with no rows acts as an empty frame."""
    fields = wanted_fields(stream.schema, wanted)
    has_rows = False
    for batches in _in_chunks(batch.select(fields) for batch in stream):
        has_rows = True
        yield to_frame(pa.Table.from_batches(batches))
    if not has_rows:
        yield empty_frame(stream.schema)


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


def wanted_fields(schema: pa.Schema, wanted: Wanted) -> list[int]:
    """Give the positions of the fields that a call reads, or raise for an unknown label.

    Data that pandas wrote has its index among the fields, and may have labels that are no text.
    """
    frame = empty_frame(schema)
    index_names = (schema.pandas_metadata or {}).get("index_columns", [])
    is_index = np.array([name in index_names for name in schema.names], bool)
    field_of_column = np.flatnonzero(~is_index)

    is_wanted = np.zeros(len(schema), bool)
    is_wanted[is_index] = wanted.needs_index
    for label, argument in wanted.labels.items():
        lookup.column_or_level(frame, label, argument)
        if label in frame.columns:
            is_wanted[field_of_column[frame.columns.get_loc(label)]] = True
        else:
            is_wanted[is_index] = True
    return np.flatnonzero(is_wanted).tolist()


def empty_frame(schema: pa.Schema) -> pd.DataFrame:
    return to_frame(pa.Table.from_batches([], schema))


def to_frame(table: pa.Table) -> pd.DataFrame:
    """Act as ``to_pandas``, but leave in Arrow what that would round or make into objects."""
    kept = {column.type for column in table.columns if _stays_in_arrow(column)}

    def dtype_of(arrow_type: pa.DataType) -> Any:
        return pd.ArrowDtype(arrow_type) if arrow_type in kept else None

    return table.to_pandas(split_blocks=True, types_mapper=dtype_of)


def _stays_in_arrow(column: pa.ChunkedArray) -> bool:
    if pa.types.is_decimal(column.type) or pa.types.is_nested(column.type):
        return True
    would_become_floats = pa.types.is_integer(column.type) and column.null_count > 0
    if not would_become_floats:
        return False
    return bool((abs(column.drop_null().to_numpy().astype(float)) >= EXACT_UP_TO).any())
