"""The sums of the error about its anchors, from which its variance comes."""

from pandas_fitstats.loops.kernels.compiling import Floats, Integers, inlined, kernel
from pandas_fitstats.loops.kernels.constants import BATCH, WEIGHT_COLUMN
from pandas_fitstats.loops.kernels.fours import add_tile, four, gather
from pandas_fitstats.loops.kernels.intrinsics import add_to, ahead, plus
from pandas_fitstats.stats import rows as row_rules

exact_difference = inlined(row_rules.exact_difference)
exact_distance = inlined(row_rules.exact_distance)


@inlined
def _addends(y: float, p: float, w: float, anchor: tuple[float, float]) -> tuple[float, float]:
    de = exact_distance(exact_difference(p, y), anchor)
    return w * de, w * de * de


@kernel
def add_error_spread(
    anchors: Floats, sums: Floats, places: Integers, runs: int, starts: Integers, stops: Integers,
    y: Floats, p: Floats, new_rows: Integers,
) -> int:  # fmt: skip
    """An error, and so its anchor, is two floats. A new group takes those of its listed row."""
    w, remainders = ahead(y, WEIGHT_COLUMN * BATCH), ahead(anchors, 1)
    for k in range(new_rows[0]):
        row = new_rows[1 + k]
        anchors[places[row]], remainders[places[row]] = exact_difference(p[row], y[row])
    for run in range(runs):
        if starts[run] < stops[run]:
            place, totals = places[starts[run]], (0.0, 0.0)
            anchor = anchors[place], remainders[place]
            for row in range(starts[run], stops[run]):
                totals = plus(totals, _addends(y[row], p[row], w[row], anchor))
            add_to(ahead(sums, place), totals)
    if not runs:
        row, rows = 0, stops[0]
        while row < rows:
            at = places[row], places[row + 1], places[row + 2], places[row + 3]
            four_anchors = gather(anchors, at), gather(remainders, at)
            add_tile(sums, at, _addends(four(y, row), four(p, row), four(w, row), four_anchors))
            row += 4
    return 0
