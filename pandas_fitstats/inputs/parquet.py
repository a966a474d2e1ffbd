"""A Parquet file or a folder of them, on this machine, as chunks."""

import os
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from pandas_fitstats.inputs.arrow import CHUNK_ROWS, empty_frame, to_frame, wanted_fields
from pandas_fitstats.inputs.chunk import Chunk, ChunkSource, Wanted

# isort: split
# The import of inputs.arrow has named the extra, if PyArrow is missing.
import pyarrow as pa
import pyarrow.dataset
import pyarrow.fs
import pyarrow.parquet

_READ_BUFFER = 1 << 20  # without one, each column of a row group is read whole
_LEAST_BYTES_OF_TEXT = 4  # that Parquet takes for a value which it spells out


class ParquetFiles(ChunkSource):
    """Each file keeps its own types, as any chunk does. Folders such as year=2024 add a column."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        local_path = os.path.expanduser(path)
        if not os.path.exists(local_path):
            raise FileNotFoundError(
                f"There is no file or folder {str(path)!r}. from_chunks reads one local path, "
                "and no pattern or URL. For those, pass a query of DuckDB or Polars."
            )
        self._path = Path(local_path).absolute()
        self._open()  # so that a file of another format is refused at once

    def schema(self) -> pd.DataFrame:
        return empty_frame(self._open().schema)

    def chunks(self, wanted: Wanted) -> Iterator[Chunk]:
        dataset = self._open()
        fields = [dataset.schema.field(at) for at in wanted_fields(dataset.schema, wanted)]
        schema = empty_frame(dataset.schema)
        texts = [field.name for field in fields if _is_text(field) and field.name in schema]
        text_dtypes: dict[Hashable, Any] = {label: schema[label].dtype for label in texts}
        has_rows = False
        for file in dataset.get_fragments():
            name = f"the file {os.path.relpath(file.path, self._path.parent)}"
            for table in _tables_of(file, fields, texts):
                has_rows = True
                yield Chunk(to_frame(table), name, text_dtypes)
                del table  # before the next is read
        if not has_rows:
            yield Chunk(schema, "the schema")

    def _open(self) -> pa.dataset.Dataset:
        """List the files anew for each call, since a folder may have gained some."""
        local = pa.fs.LocalFileSystem()
        folders = "hive" if self._path.is_dir() else None  # only those below the path are columns
        with _as_parquet(self._path):
            dataset = pa.dataset.dataset(
                self._path.as_posix(), format="parquet", filesystem=local, partitioning=folders
            )
        if not dataset.files:
            raise FileNotFoundError(f"The folder {str(self._path)!r} holds no Parquet file.")
        return dataset


@contextmanager
def _as_parquet(path: str | Path) -> Iterator[None]:
    try:
        yield
    except pa.ArrowInvalid as error:
        raise ValueError(
            f"{str(path)!r} cannot be read as Parquet. For a CSV file, pass "
            f"pd.read_csv(path, chunksize=1_000_000) to from_chunks. {error}"
        ) from error


def _is_text(field: pa.Field) -> bool:
    return pa.types.is_string(field.type) or pa.types.is_large_string(field.type)


def _stored_as_codes(metadata: pa.parquet.FileMetaData, texts: list[str]) -> list[str]:
    """Pick the columns of text that repeat a few values, as their size in the file shows."""
    if not metadata.num_row_groups:
        return []
    first_rows = metadata.row_group(0)
    return [
        column.path_in_schema
        for column in map(first_rows.column, range(first_rows.num_columns))
        if column.path_in_schema in texts
        and column.physical_type == "BYTE_ARRAY"
        and column.total_uncompressed_size < _LEAST_BYTES_OF_TEXT * column.num_values
    ]


def _tables_of(
    file: pa.dataset.Fragment, fields: list[pa.Field], texts: list[str]
) -> Iterator[pa.Table]:
    """Read a file piece by piece. A dataset's own scanner reads ahead, and its memory grows."""
    from_folders = pa.dataset.get_partition_keys(file.partition_expression)
    names = [field.name for field in fields if field.name not in from_folders]
    constants = [field for field in fields if field.name in from_folders]
    with _as_parquet(file.path):
        reader = pa.parquet.ParquetFile(
            file.path,
            filesystem=file.filesystem,
            metadata=file.metadata,
            read_dictionary=_stored_as_codes(file.metadata, texts),
            pre_buffer=False,
            buffer_size=_READ_BUFFER,
        )
    with reader:
        for batch in reader.iter_batches(CHUNK_ROWS, columns=names):
            table = pa.Table.from_batches([batch])
            for field in constants:
                value = pa.scalar(from_folders[field.name], field.type)
                table = table.append_column(field, pa.repeat(value, batch.num_rows))
            yield table
            del batch, table  # before the next is read
