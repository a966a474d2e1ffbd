"""Four rows of a column in one vector register, on which −, × and + work as on a number."""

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
    """Read ``values`` at the first four places."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = _VECTOR(None)
        for row in range(4):
            value = builder.load(_at_place(builder, args[0], args[1], row))
            vector = builder.insert_element(vector, value, _I32(row))
        return vector

    return _FOUR(values, places), generate


@intrinsic
def add_column(_: Any, sums: Any, places: Any, column: Any, rows: Any) -> Any:
    """Add each of the first ``rows`` rows of a Four to ``sums`` at its place."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        by_row = [builder.extract_element(args[2], _I32(row)) for row in range(4)]
        _add_by_row(builder, args[0], args[1], by_row, args[3])

    return numba.void(sums, places, column, numba.intp), generate


@intrinsic
def add_tile(_: Any, sums: Any, places: Any, columns: Any, rows: Any) -> Any:
    """Do ``add_column`` for a tuple of four, whose sums lie side by side: a row is one vector."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        def shuffle(first: Any, second: Any, lanes: list[int]) -> Any:
            return builder.shuffle_vector(first, second, ir.VectorType(_I32, 4)(lanes))

        a, b, c, d = (builder.extract_value(args[2], column) for column in range(4))
        even_rows = shuffle(a, b, [0, 4, 2, 6]), shuffle(c, d, [0, 4, 2, 6])
        odd_rows = shuffle(a, b, [1, 5, 3, 7]), shuffle(c, d, [1, 5, 3, 7])
        by_row = [
            shuffle(*halves, lanes)
            for lanes in ([0, 1, 4, 5], [2, 3, 6, 7])
            for halves in (even_rows, odd_rows)
        ]
        _add_by_row(builder, args[0], args[1], by_row, args[3])

    return numba.void(sums, places, columns, numba.intp), generate


def _add_by_row(builder: Any, sums: Any, places: Any, by_row: list[Any], rows: Any) -> None:
    def add(row: int) -> None:
        place = _at_place(builder, sums, places, row)
        target = builder.bitcast(place, by_row[row].type.as_pointer())
        builder.store(builder.fadd(builder.load(target, align=8), by_row[row]), target, align=8)

    with builder.if_else(builder.icmp_signed(">=", rows, rows.type(4)), True) as (all_four, fewer):
        with all_four:
            for row in range(4):
                add(row)
        with fewer:
            for row in range(3):
                with builder.if_then(builder.icmp_signed(">", rows, rows.type(row))):
                    add(row)


def _at_place(builder: Any, values: Any, places: Any, row: int) -> Any:
    return builder.gep(values, [builder.load(builder.gep(places, [_I32(row)]))])
