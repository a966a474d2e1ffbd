"""A Parquet file or a folder of them, on this machine, as runs of chunks."""

import math
import os
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np
import pandas as pd

from pandas_fitstats.inputs.arrow import empty_frame, projection, saved_range, to_frame
from pandas_fitstats.inputs.chunk import Chunk, ChunkSource, RowLabels, Wanted
from pandas_fitstats.support.threads import thread_count

# isort: split
# The import of inputs.arrow has named the extra, if PyArrow is missing.
import pyarrow as pa
import pyarrow.fs
import pyarrow.parquet

CHUNK_ROWS = 3 << 18  # at least, and under twice as many, of up to three columns
_READ_BUFFER = 1 << 20  # without one, each column of a row group is read whole
_LEAST_BYTES_OF_TEXT = 4  # that Parquet takes for a value which it spells out
_MISSING_KEY = "__HIVE_DEFAULT_PARTITION__"
_KEY_TYPES = [pa.int64(), pa.float64(), pa.bool_(), pa.date32(), pa.timestamp("s")]


class _File(NamedTuple):
    path: Path
    name: str  # by which an error points to it
    keys: dict[str, str | None]  # from folders such as year=2024


class _RowGroups(NamedTuple):
    """Consecutive row groups of one file."""

    file: _File
    metadata: pa.parquet.FileMetaData
    groups: list[int]
    labels: pd.Index  # of their rows


class _Columns(NamedTuple):
    """What is read of each file."""

    names: list[str]
    key_types: dict[str, pa.DataType]  # of the folders' keys, where a file gives them none
    text_dtypes: dict[Hashable, Any]
    plain: set[Hashable]  # those whose label and dtype need none of pandas' metadata
    needs_range: bool

    @property
    def chunk_rows(self) -> int:
        """Each thread holds a chunk, so one with many columns is shorter."""
        return 3 * CHUNK_ROWS // min(max(len(self.names), 3), 9)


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
        _metadata(self._files()[0])  # so that a file of another format is refused at once

    def schema(self) -> pd.DataFrame:
        files = self._files()
        return empty_frame(_schema(files[0], _key_types(files)))

    def runs(self, wanted: Wanted) -> Iterator[Iterator[Chunk]]:
        files = self._files()
        key_types = _key_types(files)
        schema = _schema(files[0], key_types)
        empty = empty_frame(schema)
        positions, needs_range = projection(schema, wanted)
        fields = [schema.field(at) for at in positions]
        texts = [field.name for field in fields if _is_text(field.type) and field.name in empty]
        text_dtypes: dict[Hashable, Any] = {label: empty[label].dtype for label in texts}
        plain = {label for label, dtype in empty.dtypes.items() if isinstance(dtype, np.dtype)}
        names = [field.name for field in fields]
        columns = _Columns(names, key_types, text_dtypes, plain.union(texts), needs_range)
        has_rows = False
        for run in _runs(files, columns):
            has_rows = True
            yield _chunks(run, columns)
        if not has_rows:
            yield iter([Chunk(empty, "the schema")])

    def _files(self) -> list[_File]:
        """List the files anew for each call, since a folder may have gained some."""
        if not self._path.is_dir():
            return [_File(self._path, self._path.name, {})]
        below = pa.fs.FileSelector(self._path.as_posix(), recursive=True)
        entries = pa.fs.LocalFileSystem().get_file_info(below)
        files = []
        for path in map(Path, sorted(entry.path for entry in entries if entry.is_file)):
            parts = path.parts[len(self._path.parts) :]
            if not any(part.startswith((".", "_")) for part in parts):
                files.append(_File(path, os.path.join(self._path.name, *parts), _keys(parts[:-1])))
        if not files:
            raise FileNotFoundError(f"The folder {str(self._path)!r} holds no Parquet file.")
        return files


def _metadata(file: _File) -> pa.parquet.FileMetaData:
    with _as_parquet(file):
        return pa.parquet.read_metadata(file.path)


@contextmanager
def _as_parquet(file: _File) -> Iterator[None]:
    try:
        yield
    except pa.ArrowNotImplementedError as error:
        raise TypeError(
            f"PyArrow cannot read the file {file.name}: {error}. Pass a query of the library that "
            "wrote it, such as pl.scan_parquet(path)."
        ) from error
    except (pa.ArrowInvalid, OSError) as error:
        if getattr(error, "errno", None):  # the system's own error says what is wrong
            raise
        fault = "is not Parquet, or is damaged" if file.path.stat().st_size else "is empty"
        remedies = []
        if file.name != file.path.name:
            remedies.append("Move it out of the folder, or start its name with _ to skip it.")
        if {".csv", ".tsv"} & set(file.path.suffixes):
            remedies.append("For a CSV file, pass pd.read_csv(path, chunksize=1_000_000).")
        raise ValueError(" ".join([f"The file {file.name} {fault}.", *remedies])) from error


def _keys(folders: Iterable[str]) -> dict[str, str | None]:
    pairs = [map(unquote, folder.split("=", 1)) for folder in folders if "=" in folder]
    return {name: None if value == _MISSING_KEY else value for name, value in pairs}


def _key_types(files: list[_File]) -> dict[str, pa.DataType]:
    names = dict.fromkeys(name for file in files for name in file.keys)
    return {name: _type_of_texts({file.keys.get(name) for file in files}) for name in names}


def _type_of_texts(texts: set[str | None]) -> pa.DataType:
    """Take a type only if it would write every value back as it is, so that 007 stays text."""
    present = [text for text in texts if text is not None]
    for key_type in _KEY_TYPES:
        with suppress(pa.ArrowInvalid):
            values = pa.array(present, pa.string()).cast(key_type)
            as_arrow, as_python = values.cast(pa.string()).to_pylist(), map(str, values.to_pylist())
            if present in (as_arrow, list(as_python)):  # the one writes 2, and the other 2.0
                return key_type
    return pa.string()


def _saved_type(schema: pa.Schema, name: str) -> pa.DataType | None:
    """Give the type that pandas noted for a key. Of categories, it notes none."""
    columns = (schema.pandas_metadata or {}).get("columns", [])
    saved = next((column for column in columns if column.get("field_name") == name), None)
    if saved is None or saved["pandas_type"] in ("categorical", "empty"):
        return None
    kind, details = saved["pandas_type"], saved["metadata"]
    if kind == "date":
        return pa.date32()
    if kind == "decimal":
        return pa.decimal128(details["precision"], details["scale"])
    if kind == "datetimetz":
        return pa.timestamp("ns" if "[ns" in saved["numpy_type"] else "us", details["timezone"])
    for dtype in (saved["numpy_type"], kind):
        with suppress(TypeError, pa.ArrowException):
            return pa.from_numpy_dtype(np.dtype(dtype.removesuffix("[pyarrow]")))
    return pa.string()


def _key_value(file: _File, schema: pa.Schema, name: str, otherwise: pa.DataType) -> pa.Array:
    key_type = _saved_type(schema, name) or otherwise
    value = pa.array([file.keys.get(name)], pa.string())
    try:
        return (value.cast(pa.int64()) if pa.types.is_duration(key_type) else value).cast(key_type)
    except pa.ArrowInvalid as error:
        raise ValueError(
            f"The file {file.name} says that {name!r} is {key_type}, but its folder's name is not."
        ) from error


def _schema(file: _File, key_types: dict[str, pa.DataType]) -> pa.Schema:
    schema = _metadata(file).schema.to_arrow_schema()
    for name, key_type in key_types.items():
        if name not in schema.names:  # Polars keeps a key inside the files too
            schema = schema.append(pa.field(name, _saved_type(schema, name) or key_type))
    return schema


def _runs(files: list[_File], columns: _Columns) -> Iterator[list[_RowGroups]]:
    """Gather row groups, of several files if need be, until they hold the rows of a chunk."""
    run, rows, labels = [], 0, RowLabels()
    for file in files:
        metadata = _metadata(file)
        if columns.needs_range:
            labels.start(saved_range(metadata.schema.to_arrow_schema()))
        groups, own_rows = [], 0
        for group in range(metadata.num_row_groups):
            groups.append(group)
            own_rows += metadata.row_group(group).num_rows
            is_full = rows + own_rows >= columns.chunk_rows
            if own_rows and (is_full or group == metadata.num_row_groups - 1):
                run.append(_RowGroups(file, metadata, groups, labels.take(own_rows)))
                groups, rows, own_rows = [], rows + own_rows, 0
            if is_full:
                yield run
                run, rows = [], 0
        labels.finish()
    if run:
        yield run


def _chunks(run: list[_RowGroups], columns: _Columns) -> Iterator[Chunk]:
    """Join the tables of small files where their types agree, since each chunk has a fixed cost."""
    tables: list[pa.Table] = []
    names: dict[str, None] = {}

    def chunk(labels: pd.Index | None = None) -> Chunk:
        first, *others = names
        name = f"the files {first} to {others[-1]}" if others else f"the file {first}"
        joined = pa.concat_tables(tables)
        tables.clear()
        names.clear()
        return Chunk(_frame(joined, labels, columns), name, columns.text_dtypes)

    for part in run:
        labels = part.labels
        for table in _tables(part, columns):
            if tables and not _can_join(tables[0].schema, table.schema, columns):
                yield chunk()
            tables.append(table)
            names[part.file.name] = None
            rows = len(table)
            del table  # before the next is read
            if columns.needs_range:
                yield chunk(labels[:rows])
                labels = labels[rows:]
            elif sum(map(len, tables)) >= columns.chunk_rows:
                yield chunk()
    if tables:
        yield chunk()


def _frame(table: pa.Table, labels: pd.Index | None, columns: _Columns) -> pd.DataFrame:
    """Wrap plain numbers and coded text as they are. ``to_pandas`` would slow the call down."""
    arrays: dict[str, Any] = {}
    for name, column in zip(table.column_names, table.columns, strict=True):
        is_number = pa.types.is_floating(column.type) or pa.types.is_integer(column.type)
        is_coded = name in columns.text_dtypes and pa.types.is_dictionary(column.type)
        if name not in columns.plain or column.null_count or not (is_number or is_coded):
            return to_frame(table, labels)
        array = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
        arrays[name] = (array.indices if is_coded else array).to_numpy()
        if is_coded:
            texts = pd.Index(array.dictionary.to_numpy(zero_copy_only=False), dtype=object)
            arrays[name] = pd.Categorical.from_codes(arrays[name], texts, validate=False)
    return pd.DataFrame(arrays, labels, copy=False)


def _can_join(first: pa.Schema, second: pa.Schema, columns: _Columns) -> bool:
    """Arrow would join categories in the order in which it meets them."""
    others = (field for field in first if field.name not in columns.text_dtypes)
    return first.equals(second) and not any(pa.types.is_dictionary(field.type) for field in others)


def _tables(part: _RowGroups, columns: _Columns) -> Iterator[pa.Table]:
    """Read a piece at a time. A dataset's own scanner reads ahead, and its memory grows."""
    file, rows = part.file, len(part.labels)
    with (
        _as_parquet(file),
        pa.parquet.ParquetFile(
            file.path,
            metadata=part.metadata,
            read_dictionary=_stored_as_codes(part, columns),
            pre_buffer=False,
            buffer_size=_READ_BUFFER,
        ) as reader,
    ):
        schema = reader.schema_arrow
        stored = [name for name in columns.names if name in schema.names]
        keys = {
            name: _key_value(file, schema, name, columns.key_types[name])
            for name in columns.names
            if name in columns.key_types and name not in stored
        }
        length = math.ceil(rows / max(rows // columns.chunk_rows, 1))
        for batch in reader.iter_batches(length, part.groups, stored, thread_count() > 1):
            table = pa.Table.from_batches([batch])
            for name, value in keys.items():
                coded = value.dictionary_encode() if name in columns.text_dtypes else value
                table = table.append_column(name, pa.repeat(coded[0], batch.num_rows))
            yield table
            del batch, table  # before the next is read


def _is_text(arrow_type: pa.DataType) -> bool:
    return arrow_type in (pa.string(), pa.large_string(), pa.string_view())


def _stored_as_codes(part: _RowGroups, columns: _Columns) -> list[str]:
    """Pick the columns of text that repeat a few values, as their size in the file shows."""
    if not columns.text_dtypes:
        return []
    first_rows = part.metadata.row_group(part.groups[0])
    return [
        column.path_in_schema
        for column in map(first_rows.column, range(first_rows.num_columns))
        if column.path_in_schema in columns.text_dtypes
        and column.physical_type == "BYTE_ARRAY"
        and column.total_uncompressed_size < _LEAST_BYTES_OF_TEXT * column.num_values
    ]
