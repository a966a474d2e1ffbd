"""Reading the memory of NumPy, nullable, Arrow and object arrays without copying it."""

import ctypes
import sys
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import as_strided

from pandas_fitstats.engine.native import checked
from pandas_fitstats.engine.native.kernels import constants
from pandas_fitstats.engine.sample import Column

Array: TypeAlias = Any  # of NumPy, or any extension array, whose stubs do not agree

_SAMPLE = 64  # objects whose references are counted
_SHARED_BY = 32  # references; copies of a frame give any object a few
_TIMES = (pd.arrays.DatetimeArray, pd.arrays.TimedeltaArray, pd.arrays.PeriodArray)
_NULLABLE = (pd.arrays.IntegerArray, pd.arrays.FloatingArray, pd.arrays.BooleanArray)

_WORD = 8  # bytes that a kernel reads at a time
_ONE_OF_EACH_WIDTH = {"a": "ascii", "é": "latin1", "日": "utf-16le", "𝄞": "utf-32le"}
_CHECKED_FLAGS = 0b1111100


def plain(values: pd.Series | pd.Index) -> Array:
    """Give the NumPy array of numbers or objects, or else the extension array."""
    if isinstance(values.dtype, np.dtype) and values.dtype.kind not in "mM":
        return values.to_numpy()
    return values.array


def arrow_of(array: Array) -> Any:
    """Give the pyarrow.ChunkedArray behind an array, if there is one."""
    return array.__arrow_array__() if isinstance(array, pd.arrays.ArrowExtensionArray) else None


def arrow_strings(array: Array) -> Any:
    """Give the pyarrow.ChunkedArray of strings or bytes behind an array, if there is one."""
    chunked = arrow_of(array)
    kind = None if chunked is None else str(chunked.type).removeprefix("large_")
    return chunked if kind in ("string", "binary") else None


def without_dictionary(array: Array) -> Array:
    """Decode an Arrow dictionary, and give any other array back."""
    chunked = arrow_of(array)
    if chunked is None or not hasattr(chunked.type, "index_type"):
        return array
    return type(array)(chunked.cast(chunked.type.value_type))


def has_objects(array: Array) -> bool:
    return isinstance(array, pd.arrays.StringArray) or array.dtype == object


def shared_addresses(array: Array) -> np.ndarray | None:
    """Give the addresses of Python objects if rows share them, as after read_csv or a merge."""
    if not has_objects(array):
        return None
    objects = np.asarray(array)
    sample = objects[:: len(objects) // _SAMPLE + 1]
    # An object that k rows share has k references, so this estimates the objects per row.
    objects_in_sample = sum(1 / sys.getrefcount(value) for value in sample)
    if objects_in_sample * _SHARED_BY >= len(sample):
        return None
    return _addresses(objects)


def _addresses(objects: np.ndarray) -> np.ndarray:
    # A buffer must be contiguous, which one element always is.
    return as_strided(np.frombuffer(objects[:1], np.uintp), objects.shape, objects.strides)


def numbers(array: Array) -> Column | None:
    """Read an array of machine numbers in their own type. Give None for any other array."""
    if isinstance(array, np.ndarray):
        return (lambda rows: (array[rows], None)) if array.dtype.kind in "biuf" else None
    if isinstance(array, _NULLABLE):
        # The public to_numpy() would copy the values and cost more than the whole pass.
        data, mask = array._data, array._mask  # type: ignore[union-attr]
        return lambda rows: (data[rows], mask[rows])
    if (chunked := arrow_of(array)) is not None and array.dtype.kind in "biuf":
        dtype = array.dtype.numpy_dtype
        return lambda rows: _arrow_numbers(chunked[rows], dtype)
    return None


def words(array: Array) -> Column | None:
    """Read unsigned integers that are equal only where the values are, if the array has such."""
    if isinstance(array, _TIMES):
        array = array.view("int64")
    elif (addresses := shared_addresses(array)) is not None:
        array = addresses
    read = numbers(array)
    if read is None or (size := read(slice(0, 1))[0].itemsize) > 8:
        return None

    def read_words(rows: slice) -> tuple[np.ndarray, np.ndarray | None]:
        values, missing = read(rows)
        return values.view(f"u{size}"), missing

    return read_words


def changes(array: Array) -> Callable[[slice], np.ndarray] | None:
    """Mark the rows of a slice, after its first, that may differ from the row before."""
    if (chunked := arrow_strings(array)) is not None:
        from pyarrow import compute

        def of_text(rows: slice) -> np.ndarray:
            differs = compute.not_equal(chunked[rows][1:], chunked[rows][:-1])
            marks, missing = _arrow_numbers(differs, np.dtype(bool))
            return marks if missing is None else marks | missing

        return of_text
    if not (read := words(_addresses(np.asarray(array)) if has_objects(array) else array)):
        return None

    def of_words(rows: slice) -> np.ndarray:
        values, missing = read(rows)
        marks = values[1:] != values[:-1]
        return marks if missing is None else marks | (missing[1:] != missing[:-1])

    return of_words


def unsigned(integers: np.ndarray) -> np.ndarray:
    """View integers without their sign, in their own width and byte order."""
    return integers.view(integers.dtype.str.replace("i", "u"))


def take(array: Array, index: np.ndarray) -> Array:
    """Pick values by position, where -1 picks a missing value."""
    if (index < 0).any():
        return pd.api.extensions.take(array, index, allow_fill=True)
    if len(index) == len(array) and (index[1:] > index[:-1]).all():  # all of them, as they lie
        return array.copy()  # which in Arrow costs nothing
    return array.take(index)


def take_ascending(array: Array, rows: np.ndarray) -> Array:
    """Pick rows in their order. Arrow's own take would first join all of an array's chunks."""
    chunked = arrow_of(array)
    if chunked is None or chunked.num_chunks == 1 or not len(rows):
        return array.take(rows)
    import pyarrow

    starts = np.cumsum([0, *map(len, chunked.chunks)])[:-1]
    by_chunk = np.split(rows, np.searchsorted(rows, starts[1:]))
    parts = zip(chunked.chunks, starts, by_chunk, strict=True)
    taken = [chunk.take(picked - start) for chunk, start, picked in parts if len(picked)]
    return array.dtype.__from_arrow__(pyarrow.concat_arrays(taken))


def _arrow_numbers(chunked: Any, dtype: np.dtype) -> tuple[np.ndarray, np.ndarray | None]:
    if not len(chunked):
        return np.empty(0, dtype), None
    chunk = chunked.chunk(0) if chunked.num_chunks == 1 else chunked.combine_chunks()
    data = chunk.buffers()[1]
    if dtype.kind == "b":
        return _bits(data, chunk.offset, len(chunk)), arrow_nulls(chunk)
    return np.frombuffer(data, dtype, len(chunk), chunk.offset * dtype.itemsize), arrow_nulls(chunk)


def arrow_nulls(chunk: Any) -> np.ndarray | None:
    return ~_bits(chunk.buffers()[0], chunk.offset, len(chunk)) if chunk.null_count else None


def _bits(buffer: Any, offset: int, length: int) -> np.ndarray:
    first_byte, first_bit = divmod(offset, 8)
    packed = np.frombuffer(buffer, np.uint8)[first_byte : (offset + length + 7) // 8]
    return np.unpackbits(packed, bitorder="little")[first_bit : first_bit + length].view(bool)


class Strings(NamedTuple):
    """Number i is the bytes from ``address + starts[i]`` up to ``address + stops[i]``."""

    starts: np.ndarray
    stops: np.ndarray
    address: int
    memory: np.ndarray  # keeps the characters alive
    widths: np.ndarray | None = None  # of their characters, where equal bytes may be unequal text

    def where(self) -> tuple[int, checked.Checked, checked.Checked, int]:
        """Give the first arguments of a kernel that reads these."""
        rows = len(self.starts)
        return rows, checked.reads(self.starts, rows), checked.reads(self.stops, rows), self.address

    def pack(
        self, kernels: checked.Kernels, whole: bool, heads: np.ndarray, tails: np.ndarray
    ) -> bool:
        """Write two words for each, and say if any is too long for them to tell it from others."""
        words = checked.writes(heads, len(self.starts)), checked.writes(tails, len(self.starts))
        return bool(kernels.run("pack", *self.where(), whole, *words))

    def has_wide_characters(self) -> bool:
        return self.widths is not None and int(self.widths.max()) >> constants.WIDTH_SHIFT > 1


def in_arrow(chunk: Any) -> Strings:
    """Find the characters of one pyarrow array of strings or bytes."""
    chunk.validate()  # that its offsets begin and end inside its buffer
    _, offset_buffer, characters = chunk.buffers()
    dtype = np.int64 if str(chunk.type).startswith("large") else np.int32
    offsets = np.frombuffer(offset_buffer, dtype, chunk.offset + len(chunk) + 1)[chunk.offset :]
    offsets = checked.laid_out(offsets, np.int64)
    memory = np.frombuffer(characters or b"", np.uint8)
    if len(memory) < _WORD:
        memory = np.pad(memory, (0, _WORD))
    return Strings(offsets[:-1], offsets[1:], memory.ctypes.data, memory)


def in_python(kernels: checked.Kernels, objects: np.ndarray) -> tuple[Strings, np.ndarray]:
    """Find the characters of an array of objects, and mark the objects that are no str."""
    rows = len(objects)
    addresses = np.frombuffer(np.ascontiguousarray(objects), np.int64)
    starts, stops, widths = np.empty((3, rows), np.int64)
    outputs = [checked.writes(output, rows) for output in (starts, stops, widths)]
    kernels.run("find_characters", rows, checked.reads(addresses, rows), id(str), *outputs)
    return Strings(starts, stops, 0, objects, widths.view(np.uint64)), widths == 0


def knows_python_strings() -> bool:
    """Check that this interpreter lays out a str as the kernel expects."""
    return all(_lies_as_expected(5 * letter, codec) for letter, codec in _ONE_OF_EACH_WIDTH.items())


def _lies_as_expected(text: str, codec: str) -> bool:
    memory = ctypes.string_at(id(text), text.__sizeof__())
    width = len(text[0].encode(codec))
    flags, characters_at = (width << 2) | constants.COMPACT, constants.OTHER_AT
    if text.isascii():
        flags, characters_at = flags | constants.ASCII, constants.ASCII_AT
    length = int.from_bytes(memory[constants.LENGTH_AT : constants.LENGTH_AT + _WORD], "little")
    return (
        length == len(text)
        and memory[constants.FLAGS_AT] & _CHECKED_FLAGS == flags
        and memory[characters_at:-width] == text.encode(codec)
    )
