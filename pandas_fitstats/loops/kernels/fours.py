"""Four rows of a column in one vector register, on which +, − and × work as on a number."""

import operator
from typing import Any

import numba
from llvmlite import ir
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

_I32 = ir.IntType(32)
_VECTOR = ir.VectorType(ir.DoubleType(), 4)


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
