"""The few machine operations that Numba has no words for, and vectors of four rows."""

import operator
from typing import Any

import numba
from llvmlite import ir
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

_I32 = ir.IntType(32)

_VECTOR = ir.VectorType(ir.DoubleType(), 4)


def _cast(builder: Any, address: Any, kind: Any) -> Any:
    is_integer = isinstance(address.type, ir.IntType)
    return (builder.inttoptr if is_integer else builder.bitcast)(address, kind)


@intrinsic
def pointer(_: Any, address: Any, kind: Any) -> Any:
    """Point at values of a NumPy type, given an address or another pointer."""
    result = numba.types.CPointer(kind.dtype)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _cast(builder, args[0], context.get_value_type(result))

    return result(address, kind), generate


@intrinsic
def ahead(_: Any, values: Any, count: Any) -> Any:
    """Point at ``values[count]``."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.gep(args[0], [args[1]])

    return values(values, numba.intp), generate


@intrinsic
def prefetch(_: Any, address: Any) -> Any:
    """Start fetching from an address or a pointer. It is only a hint, and safe anywhere."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        place = _cast(builder, args[0], ir.IntType(8).as_pointer())
        kind = ir.FunctionType(ir.VoidType(), [place.type, _I32, _I32, _I32])
        function = builder.module.declare_intrinsic("llvm.prefetch", [place.type], kind)
        builder.call(function, [place, _I32(0), _I32(3), _I32(1)])

    return numba.void(address), generate


@intrinsic(prefer_literal=True)
def stack(_: Any, count: Any, kind: Any) -> Any:
    """Point at new values on the stack. The compiler knows that nothing overlaps them."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        with builder.goto_entry_block():
            return builder.alloca(context.get_value_type(kind.dtype), count.literal_value)

    return numba.types.CPointer(kind.dtype)(count, kind), generate


@intrinsic
def plus(_: Any, sums: Any, terms: Any) -> Any:
    """Add two tuples. A loop may reorder these additions and, unlike with fastmath, no others."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pairs = [[builder.extract_value(arg, i) for arg in args] for i in range(len(sums))]
        added = [builder.fadd(a, b, flags=["reassoc"]) for a, b in pairs]
        return context.make_tuple(builder, sums, added)

    return sums(sums, terms), generate


@intrinsic
def add_to(_: Any, sums: Any, terms: Any) -> Any:
    """Add a tuple to the floats at a pointer, as one vector."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        vector = ir.VectorType(ir.DoubleType(), len(terms))
        packed = ir.Constant(vector, None)
        for lane in range(len(terms)):
            packed = builder.insert_element(
                packed, builder.extract_value(args[1], lane), _I32(lane)
            )
        place = builder.bitcast(args[0], vector.as_pointer())
        builder.store(builder.fadd(builder.load(place, align=8), packed), place, align=8)

    return numba.void(sums, terms), generate


@intrinsic
def polynomial(_: Any, x: Any, coefficients: Any) -> Any:
    """Evaluate a tuple of coefficients, the highest first, with no loop left to the compiler."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        result = builder.extract_value(args[1], 0)
        for k in range(1, len(coefficients)):
            product = builder.fmul(result, args[0], flags=["contract"])
            result = builder.fadd(product, builder.extract_value(args[1], k), flags=["contract"])
        return result

    return x(x, coefficients), generate


@intrinsic
def square_root(_: Any, x: Any) -> Any:
    """Take the processor's, where Numba would call the C library."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.call(builder.module.declare_intrinsic("llvm.sqrt", [args[0].type]), args)

    return x(x), generate


@intrinsic
def reinterpret(_: Any, value: Any, kind: Any) -> Any:
    """Take the bits of a number as those of another NumPy type."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], context.get_value_type(kind.dtype))

    return kind.dtype(value, kind), generate


@intrinsic
def seldom(_: Any, condition: Any) -> Any:
    """Tell the compiler to keep its registers for the case that a condition does not hold."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        truth = ir.IntType(1)
        expect = builder.module.declare_intrinsic(
            "llvm.expect", [truth], ir.FunctionType(truth, [truth, truth])
        )
        return builder.call(expect, [args[0], truth(0)])

    return condition(condition), generate


@intrinsic
def highest_bit(_: Any, bits: Any) -> Any:
    """Give the position of the highest bit that is set, in 64 bits that are not all zero."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.sub(args[0].type(63), builder.ctlz(args[0], ir.IntType(1)(1)))

    return numba.int64(bits), generate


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


class _FourType(numba.types.Type):  # type: ignore[misc]
    pass


_FOUR = _FourType("Four")


@register_model(_FourType)
class _FourModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


def _define(function: Any, instruction: str) -> None:
    @type_callable(function)
    def typing(context: Any) -> Any:
        return lambda a, b: _FOUR if a == b == _FOUR else None

    @lower_builtin(function, _FOUR, _FOUR)
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return getattr(builder, instruction)(*args)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")


@intrinsic
def four(_: Any, values: Any, row: Any) -> Any:
    """Read ``values`` from a row on."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        start = builder.gep(args[0], [args[1]])
        return builder.load(builder.bitcast(start, _VECTOR.as_pointer()), align=8)

    return _FOUR(values, numba.intp), generate


@intrinsic
def gather(_: Any, values: Any, places: Any) -> Any:
    """Read ``values`` at a tuple of four places."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = _VECTOR(None)
        for row in range(4):
            value = builder.load(builder.gep(args[0], [builder.extract_value(args[1], row)]))
            vector = builder.insert_element(vector, value, _I32(row))
        return vector

    return _FOUR(values, places), generate


@intrinsic
def add_tile(_: Any, sums: Any, places: Any, columns: Any) -> Any:
    """Add a tuple of two or four Fours to sums that lie side by side, each row at its place."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        by_column = [builder.extract_value(args[2], column) for column in range(len(columns))]
        for row, values in enumerate(_transposed(builder, by_column)):
            place = builder.gep(args[0], [builder.extract_value(args[1], row)])
            target = builder.bitcast(place, values.type.as_pointer())
            builder.store(builder.fadd(builder.load(target, align=8), values), target, align=8)

    return numba.void(sums, places, columns), generate


def _transposed(builder: Any, columns: list[Any]) -> list[Any]:
    def shuffle(first: Any, second: Any, *lanes: int) -> Any:
        return builder.shuffle_vector(first, second, ir.VectorType(_I32, len(lanes))(list(lanes)))

    if len(columns) == 2:
        return [shuffle(columns[0], columns[1], row, 4 + row) for row in range(4)]
    a, b, c, d = columns
    even_rows = shuffle(a, b, 0, 4, 2, 6), shuffle(c, d, 0, 4, 2, 6)
    odd_rows = shuffle(a, b, 1, 5, 3, 7), shuffle(c, d, 1, 5, 3, 7)
    first_two = [shuffle(*even_rows, 0, 1, 4, 5), shuffle(*odd_rows, 0, 1, 4, 5)]
    return [*first_two, shuffle(*even_rows, 2, 3, 6, 7), shuffle(*odd_rows, 2, 3, 6, 7)]
