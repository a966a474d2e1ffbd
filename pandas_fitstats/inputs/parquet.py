"""A Parquet file or a folder of them, on this machine, as runs of chunks."""

import math
import os
from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np
import pandas as pd

from pandas_fitstats.inputs.arrow import (
    Chunk,
    RowLabels,
    empty_frame,
    in_chunks,
    projection,
    to_frame,
)
from pandas_fitstats.support.threads import thread_count

# isort: split
# The import of inputs.arrow has named the extra, if PyArrow is missing.
import pyarrow as pa
import pyarrow.fs
import pyarrow.parquet

# Each thread holds one chunk, of at least so many values and rows, and under twice as many.
CHUNK_VALUES, CHUNK_ROWS = 9 << 19, 1 << 18
_READ_BUFFER = 1 << 16  # without one, each column of a row group is read whole
_LEAST_BYTES_OF_TEXT = 4  # that Parquet takes for a value which it spells out
_TEXT_TYPES = [pa.string(), pa.large_string(), pa.string_view()]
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


class ParquetFiles:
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
        return empty_frame(_schema(self._files()))

    def runs(self, wanted: Mapping[Hashable, str]) -> Iterator[Iterator[Chunk]]:
        """Go through the rows once, in runs of chunks that separate threads may read."""
        files = self._files()
        scan = _Scan(files, wanted)
        has_rows = False
        for run in scan.runs():
            has_rows = True
            yield scan.chunks(run)
        if not has_rows:
            yield iter([(scan.empty, "the schema", {})])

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


class _Scan:
    """Reads the columns that a call names."""

    def __init__(self, files: list[_File], wanted: Mapping[Hashable, str]) -> None:
        self._files, schema = files, _schema(files)
        self._keys = {name for file in files for name in file.keys}
        self.empty = empty_frame(schema)
        positions, self._needs_range = projection(schema, wanted)
        self._types = {schema.names[at]: schema.field(at).type for at in positions}
        dtypes = {name: self.empty[name].dtype for name in self._types if name in self.empty}
        self._texts = {name: dtypes[name] for name in dtypes if self._types[name] in _TEXT_TYPES}
        self._numbers = [name for name in dtypes if isinstance(dtypes[name], np.dtype)]
        self._rows = max(CHUNK_VALUES // max(len(positions), 1), CHUNK_ROWS)
        # Arrow would join categories in the order in which it meets them.
        has_categories = any(map(pa.types.is_dictionary, self._types.values()))
        self._joins_files = not (has_categories or self._needs_range)

    def runs(self) -> Iterator[list[_RowGroups]]:
        """Gather the rows of a chunk, also from several files whose types agree."""
        run: list[_RowGroups] = []
        rows, labels, last_schema = 0, RowLabels(), None
        for file in self._files:
            metadata = _metadata(file)
            schema = metadata.schema.to_arrow_schema()
            if run and not (self._joins_files and schema == last_schema):
                yield run
                run, rows = [], 0
            if self._needs_range:
                labels.start(schema)
            groups, own_rows, last_schema = [], 0, schema
            for group in range(metadata.num_row_groups):
                groups.append(group)
                own_rows += metadata.row_group(group).num_rows
                is_last = group == metadata.num_row_groups - 1
                if own_rows and (is_last or rows + own_rows >= self._rows):
                    run.append(_RowGroups(file, metadata, groups, labels.take(own_rows)))
                    groups, rows, own_rows = [], rows + own_rows, 0
                if rows >= self._rows:
                    yield run
                    run, rows = [], 0
            labels.finish()
        if run:
            yield run

    def chunks(self, run: list[_RowGroups]) -> Iterator[Chunk]:
        first, last = run[0].file.name, run[-1].file.name
        name = f"the file {first}" if first == last else f"the files {first} to {last}"
        rows = sum(len(part.labels) for part in run)
        length = math.ceil(rows / max(rows // self._rows, 1))
        coded = _stored_as_codes(run[0], self._texts)
        batches = chain.from_iterable(self._batches(part, coded, length) for part in run)
        labels = run[0].labels if self._needs_range else pd.RangeIndex(rows)
        for table in in_chunks(batches, length):
            yield self._frame(table, labels[: len(table)]), name, self._texts
            labels = labels[length:]
            del table  # before the next is read

    def _batches(self, part: _RowGroups, coded: list[str], length: int) -> Iterator[pa.RecordBatch]:
        """Read a piece at a time. A dataset's own scanner reads ahead, and its memory grows."""
        file = part.file
        buffering = {"pre_buffer": False, "buffer_size": _READ_BUFFER}
        reader = pa.parquet.ParquetFile(
            file.path, metadata=part.metadata, read_dictionary=coded, **buffering
        )
        with _as_parquet(file), reader:
            stored = reader.schema_arrow.names
            keys = [name for name in self._types if name in self._keys and name not in stored]
            names = [name for name in self._types if name in stored]
            for batch in reader.iter_batches(length, part.groups, names, thread_count() > 1):
                for name in keys:
                    value = _converted([file.keys.get(name)], self._types[name])
                    value = value.dictionary_encode() if name in self._texts else value
                    batch = batch.append_column(name, pa.repeat(value[0], batch.num_rows))
                yield batch
                del batch  # before the next is read

    def _frame(self, table: pa.Table, labels: pd.Index) -> pd.DataFrame:
        """Wrap plain numbers and coded text as they are, which saves a tenth of the call."""
        arrays: dict[str, Any] = {}
        for name, column in zip(table.column_names, table.columns, strict=True):
            is_number = pa.types.is_floating(column.type) or pa.types.is_integer(column.type)
            is_coded = name in self._texts and pa.types.is_dictionary(column.type)
            if column.null_count or not (is_coded or (is_number and name in self._numbers)):
                return to_frame(table, labels)
            array = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
            arrays[name] = (array.indices if is_coded else array).to_numpy()
            if is_coded:
                texts = pd.Index(array.dictionary.to_numpy(zero_copy_only=False), dtype=object)
                arrays[name] = pd.Categorical.from_codes(arrays[name], texts, validate=False)
        return pd.DataFrame(arrays, labels, copy=False)


def _stored_as_codes(part: _RowGroups, texts: Iterable[str]) -> list[str]:
    """Pick the columns of text that repeat a few values, as their size in the file shows."""
    first_rows = part.metadata.row_group(part.groups[0])
    return [
        column.path_in_schema
        for column in map(first_rows.column, range(first_rows.num_columns))
        if column.path_in_schema in texts
        and column.physical_type == "BYTE_ARRAY"
        and column.total_uncompressed_size < _LEAST_BYTES_OF_TEXT * column.num_values
    ]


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


def _schema(files: list[_File]) -> pa.Schema:
    """Give the first file's fields, and then the folders' keys. Polars keeps those in its files."""
    schema = _metadata(files[0]).schema.to_arrow_schema()
    saved = {c.get("field_name"): c for c in (schema.pandas_metadata or {}).get("columns", [])}
    for name in dict.fromkeys(name for file in files for name in file.keys):
        if name not in schema.names:
            texts = list({text for file in files if (text := file.keys.get(name)) is not None})
            schema = schema.append(pa.field(name, _key_type(texts, _saved_type(saved.get(name)))))
    return schema


def _key_type(texts: list[str], saved: pa.DataType | None) -> pa.DataType:
    """Guess a type only if it would write every value back as it is, so that 007 stays text."""
    for key_type in _KEY_TYPES if saved is None else [saved]:
        with suppress(pa.ArrowException):
            values = _converted(texts, key_type)
            if saved is not None and not pa.types.is_integer(saved):
                return saved
            as_arrow, as_python = values.cast(pa.string()).to_pylist(), map(str, values.to_pylist())
            if texts in (as_arrow, list(as_python)):  # the one writes 2, and the other 2.0
                return key_type
    return pa.string()


def _converted(texts: Iterable[str | None], key_type: pa.DataType) -> pa.Array:
    values = pa.array(texts, pa.string())
    return (values.cast(pa.int64()) if pa.types.is_duration(key_type) else values).cast(key_type)


def _saved_type(saved: dict[str, Any] | None) -> pa.DataType | None:
    """Give the type that pandas noted for a column. Of categories, it notes none."""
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
