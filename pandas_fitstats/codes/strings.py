"""Where the characters of Arrow's and Python's strings lie in memory."""

import ctypes
from typing import Any, NamedTuple

import numpy as np

from pandas_fitstats.loops import door
from pandas_fitstats.loops.kernels import constants

_WORD = 8  # bytes that a kernel reads at a time
_ONE_OF_EACH_WIDTH = {"a": "ascii", "é": "latin1", "日": "utf-16le", "𝄞": "utf-32le"}
_CHECKED_FLAGS = 0b1111100


class Strings(NamedTuple):
    """Number i is the bytes from ``address + starts[i]`` up to ``address + stops[i]``."""

    starts: np.ndarray
    stops: np.ndarray
    address: int
    memory: np.ndarray  # keeps the characters alive
    widths: np.ndarray | None = None  # of their characters, where equal bytes may be unequal text

    def where(self) -> tuple[int, door.Checked, door.Checked, int]:
        """Give the first arguments of a kernel that reads these."""
        rows = len(self.starts)
        return rows, door.reads(self.starts, rows), door.reads(self.stops, rows), self.address

    def pack(
        self, kernels: door.Kernels, whole: bool, heads: np.ndarray, tails: np.ndarray
    ) -> bool:
        """Write two words for each, and say if any is too long for them to tell it from others."""
        words = door.writes(heads, len(self.starts)), door.writes(tails, len(self.starts))
        return bool(kernels.run("pack", *self.where(), whole, *words))

    def has_wide_characters(self) -> bool:
        return self.widths is not None and int(self.widths.max()) >> constants.WIDTH_SHIFT > 1


def in_arrow(chunk: Any) -> Strings:
    """Find the characters of one pyarrow array of strings or bytes."""
    chunk.validate()  # that its offsets begin and end inside its buffer
    _, offset_buffer, characters = chunk.buffers()
    dtype = np.int64 if str(chunk.type).startswith("large") else np.int32
    offsets = np.frombuffer(offset_buffer, dtype, chunk.offset + len(chunk) + 1)[chunk.offset :]
    offsets = door.laid_out(offsets, np.int64)
    memory = np.frombuffer(characters or b"", np.uint8)
    if len(memory) < _WORD:
        memory = np.pad(memory, (0, _WORD))
    return Strings(offsets[:-1], offsets[1:], memory.ctypes.data, memory)


def in_python(kernels: door.Kernels, objects: np.ndarray) -> tuple[Strings, np.ndarray]:
    """Find the characters of an array of objects, and mark the objects that are no str."""
    rows = len(objects)
    addresses = np.frombuffer(np.ascontiguousarray(objects), np.int64)
    starts, stops, widths = np.empty((3, rows), np.int64)
    outputs = [door.writes(output, rows) for output in (starts, stops, widths)]
    kernels.run("find_characters", rows, door.reads(addresses, rows), id(str), *outputs)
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
