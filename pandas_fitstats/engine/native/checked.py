"""The one way into compiled code, which checks the type, layout and length of every array.

A kernel gets no bare array. Its caller wraps each one in ``reads``, ``writes``, ``indices`` or
``columns``, with the number of elements that the kernel will touch. The types come from the
kernel's own annotations.
"""

import ctypes
from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from pandas_fitstats.engine.native.kernels import constants

# For each parameter of a kernel, "int" or the name of the NumPy type that it points at.
Signature: TypeAlias = Sequence[str]

_COLUMN_TYPES = {
    np.dtype(np.float64): constants.FLOAT64,
    np.dtype(np.float32): constants.FLOAT32,
    np.dtype(np.int64): constants.INT64,
    np.dtype(np.int32): constants.INT32,
}


class KernelArgumentError(ValueError):
    """A kernel would have touched memory outside its arrays, so it was not run or has stopped."""


class Checked(NamedTuple):
    """An array whose layout and length were checked."""

    array: np.ndarray
    points_at: Sequence[np.ndarray] = ()  # kept alive, since the array holds their addresses


def reads(array: np.ndarray, length: int) -> Checked:
    """Pass an array of which the kernel reads no more than the first ``length`` elements."""
    if not 0 <= length <= array.size:
        raise KernelArgumentError(f"A kernel needs {length:,} values, and got {array.size:,}.")
    if not (array.flags.c_contiguous and array.flags.aligned):
        raise KernelArgumentError("A kernel needs an array that is contiguous and aligned.")
    return Checked(array)


def writes(array: np.ndarray, length: int) -> Checked:
    """Pass an array whose first ``length`` elements the kernel may read and change."""
    if not array.flags.writeable:
        raise KernelArgumentError("A kernel would write to an array that is read-only.")
    return reads(array, length)


def indices(array: np.ndarray, length: int, below: int) -> Checked:
    """Pass integers that the kernel uses as positions, in an array of ``below`` elements."""
    checked = reads(array, length)
    positions = array.ravel()[:length]
    if length:
        is_negative = positions.dtype.kind == "i" and positions.min() < 0
        if is_negative or positions.max() >= below:
            raise stray_code(below)
    return checked


def columns(arrays: Sequence[np.ndarray | None], rows: int) -> Checked:
    """Pass columns of any real type and layout, as Integers: an address and a type for each.

    A column that is None has the type ABSENT. ``kernels/reading.py`` reads them.
    """
    sources, readable = [], []
    for array in arrays:
        if array is None:
            sources += [0, constants.ABSENT]
            continue
        if array.shape != (rows,):
            raise KernelArgumentError(
                f"A column has {array.size:,} values where {rows:,} are expected."
            )
        column = _readable(array)
        sources += [column.ctypes.data, _COLUMN_TYPES[column.dtype]]
        readable.append(column)
    return Checked(np.array(sources, np.int64), readable)


def laid_out(array: np.ndarray, dtype: DTypeLike) -> np.ndarray:
    """Give an array in this type and in a layout that passes the checks, copied only if need be."""
    array = np.ascontiguousarray(array, dtype)
    return array if array.flags.aligned else array.copy()


def aligned_zeros(rows: int, width: int) -> np.ndarray:
    """Make a matrix that starts at a line of the cache, so that few vectors straddle two."""
    memory = np.zeros(rows * width + 8)
    start = (-memory.ctypes.data % 64) // 8
    return memory[start : start + rows * width].reshape(rows, width)


def stray_code(size: int) -> KernelArgumentError:
    """Make the error for a kernel that checks its codes as it goes, and has met a wrong one."""
    return KernelArgumentError(f"A code lies outside the range from 0 to {size - 1:,}.")


def _readable(array: np.ndarray) -> np.ndarray:
    """Copy a column only if a kernel cannot read it where it lies."""
    if array.dtype.kind not in "biuf":
        raise KernelArgumentError(f"A kernel reads real numbers, not {array.dtype}.")
    if array.dtype in _COLUMN_TYPES:
        return laid_out(array, array.dtype)
    for dtype in (np.int32, np.int64):
        if np.can_cast(array.dtype, dtype):
            return laid_out(array, dtype)
    return laid_out(array, np.float64)


class Kernels:
    """The loaded machine code."""

    def __init__(
        self, addresses: Mapping[str, int], signatures: Mapping[str, Signature], owner: object
    ) -> None:
        function_at = ctypes.CFUNCTYPE(ctypes.c_int)  # a call of one frees the GIL
        self._functions = {name: function_at(address) for name, address in addresses.items()}
        self._types = {
            name: [None if kind == "int" else np.dtype(kind) for kind in signature]
            for name, signature in signatures.items()
        }
        self._owner = owner  # of the memory in which the code lies

    def run(self, name: str, *arguments: int | Checked) -> int:
        """Call a kernel, if the arguments are what its annotations ask for."""
        types = self._types[name]
        if len(arguments) != len(types):
            raise KernelArgumentError(f"{name} takes {len(types)} arguments, not {len(arguments)}.")
        words = []
        for position, (argument, dtype) in enumerate(zip(arguments, types, strict=True)):
            if dtype is None and isinstance(argument, int | np.integer | np.bool_):
                word = int(argument)
            elif dtype is not None and _is_array_of(argument, dtype):
                word = argument.array.ctypes.data  # type: ignore[union-attr]
            else:
                wanted = "an integer" if dtype is None else f"a checked array of {dtype}"
                raise KernelArgumentError(f"Argument {position} of {name} must be {wanted}.")
            words.append(ctypes.c_ssize_t(word))
        # Numba's functions take places for a result and for an exception, and give a status.
        result, exception = ctypes.c_ssize_t(), ctypes.c_void_p()
        if self._functions[name](ctypes.byref(result), ctypes.byref(exception), *words):
            raise RuntimeError(f"The kernel {name} failed.")
        return result.value


def _is_array_of(argument: object, dtype: np.dtype) -> bool:
    return isinstance(argument, Checked) and argument.array.dtype == dtype
