"""The few machine operations that Numba has no words for, and the options of every kernel."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

_I32 = ir.IntType(32)
_BYTES = ir.IntType(8).as_pointer()


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first call. A kernel frees the GIL and allocates nothing."""
    return numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, _nrt=False)(function)


def inlined(function: Callable[..., Any]) -> Any:
    """Make a plain function callable from kernels."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
    return numba.njit(forceinline=True, error_model="numpy", **options)(function)


def frozen(array: np.ndarray) -> np.ndarray:
    """Give a read-only contiguous array, since Numba compiles again for every other kind."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


@intrinsic
def pointer(_: Any, array: Any) -> Any:
    """Point at an array's elements. That compiles faster, and tests for no negative index."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.make_array(array)(context, builder, args[0]).data

    element = numba.uint8 if array.dtype == numba.boolean else array.dtype
    return numba.types.CPointer(element)(array), generate


def _fetch(builder: Any, place: Any) -> None:
    kind = ir.FunctionType(ir.VoidType(), [place.type, _I32, _I32, _I32])
    function = builder.module.declare_intrinsic("llvm.prefetch", [place.type], kind)
    builder.call(function, [place, _I32(0), _I32(3), _I32(1)])


@intrinsic
def prefetch(_: Any, values: Any, index: Any) -> Any:
    """Start fetching ``values[index]``. It is only a hint, and safe past the end."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        _fetch(builder, builder.bitcast(builder.gep(args[0], [args[1]]), _BYTES))

    return numba.void(values, numba.intp), generate


@intrinsic
def prefetch_address(_: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        _fetch(builder, builder.inttoptr(args[0], _BYTES))

    return numba.void(address), generate


@intrinsic(prefer_literal=True)
def stack(_: Any, count: Any, kind: Any) -> Any:
    """Point at new values on the stack. The compiler knows that nothing overlaps them."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return cgutils.alloca_once(builder, context.get_value_type(kind.dtype), count.literal_value)

    return numba.types.CPointer(kind.dtype)(count, kind), generate


@intrinsic
def bits(_: Any, x: Any) -> Any:
    """Do ``np.float64(x).view(np.uint64)``, with nothing to compile."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], ir.IntType(64))

    return numba.uint64(numba.float64), generate


@intrinsic
def plus(_: Any, sums: Any, terms: Any) -> Any:
    """Add two tuples. A loop may reorder these additions and, unlike with fastmath, no others."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pairs = [[builder.extract_value(arg, i) for arg in args] for i in range(len(sums))]
        added = [builder.fadd(a, b, flags=["reassoc"]) for a, b in pairs]
        return context.make_tuple(builder, sums, added)

    return sums(sums, terms), generate


def vector_adder(picked: tuple[int, ...]) -> Any:
    """Make ``add(sums, index, terms)``, which adds the picked terms from ``sums[index]`` on."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        start, at = builder.gep(args[0], [args[1]]), 0
        while at < len(picked):
            lanes = max(count for count in (1, 2, 4) if at + count <= len(picked))
            vector = ir.VectorType(ir.DoubleType(), lanes)
            terms = ir.Constant(vector, None)
            for lane in range(lanes):
                term = builder.extract_value(args[2], picked[at + lane])
                terms = builder.insert_element(terms, term, _I32(lane))
            place = builder.bitcast(builder.gep(start, [_I32(at)]), vector.as_pointer())
            builder.store(builder.fadd(builder.load(place, align=8), terms), place, align=8)
            at += lanes

    @intrinsic
    def add(_: Any, sums: Any, index: Any, terms: Any) -> Any:
        return numba.void(sums, index, terms), generate

    return add


@intrinsic
def load(_: Any, address: Any, kind: Any) -> Any:
    """Read an unsigned integer of the given NumPy type at any address, as a uint64."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        place = builder.inttoptr(args[0], ir.IntType(kind.dtype.bitwidth).as_pointer())
        return builder.zext(builder.load(place, align=1), ir.IntType(64))

    return numba.uint64(address, kind), generate


@intrinsic(prefer_literal=True)
def differ(_: Any, a: Any, b: Any, count: Any) -> Any:
    """Compare a constant count of bytes at two addresses."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.IntType(8 * count.literal_value).as_pointer()
        loaded = [builder.load(builder.inttoptr(address, kind), align=1) for address in args[:2]]
        return builder.icmp_unsigned("!=", *loaded)

    return numba.boolean(a, b, count), generate
