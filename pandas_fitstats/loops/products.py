"""The sums of every pair of many columns at once, as matrix products over each group's rows."""

import numpy as np

from pandas_fitstats.loops.columns import floats
from pandas_fitstats.loops.pieces import Pieces
from pandas_fitstats.loops.sample import Column
from pandas_fitstats.loops.table import HUGE, TINY
from pandas_fitstats.stats.wide import quiet

_GLANCES = np.linspace(0, 1, 7, endpoint=False)


class Products:
    """Running sums of groups × columns of y × columns of x, named as in ``Sums``.

    Until a gap is met, a sum that does not depend on a column has a length of 1 along that axis.
    """

    def __init__(
        self, columns: list[Column], y: slice, x: slice, weights: Column | None, size: int
    ) -> None:
        self._columns, self._y, self._x, self._weights = columns, y, x, weights
        self.anchors = np.full((len(columns), size), np.nan)
        names = ["n", "syp", "sy", "syy"] + ["sp", "spp"] * (x != y)
        names += ["weight", "weight_squares"] * (weights is not None)
        self.sums = {name: np.zeros((size, 1, 1)) for name in names}
        self.rows = np.zeros(size, np.int64)
        self.has_zero_weight = np.zeros(size, bool)
        self.has_odd_weight = np.zeros(size, bool)  # negative, tiny or huge
        self._buffer = np.empty(0)

    @quiet
    def add(self, part: slice, codes: np.ndarray) -> None:
        pieces = Pieces.of(codes, len(self.rows))
        np.add.at(self.rows, pieces.group, pieces.length)
        width, length = len(self._columns), len(pieces.rows)
        if len(self._buffer) < width * length:  # with room for the next block's padding
            self._buffer = np.empty(width * (length + length // 16))
        deviations = self._buffer[: width * length].reshape(width, length)

        w = self._row_weights(part, pieces)
        unused = pieces.padding if self._weights is None else np.flatnonzero(w == 0)
        gaps = [self._fill(deviations[i], i, part, pieces, unused) for i in range(width)]
        present = (w if self._weights is None else np.sign(w))[None]
        if any(own is not None for own in gaps):
            present = np.array([w > 0 if own is None else ~own for own in gaps])
        for batch in pieces.batches(width):
            stacks = (pieces.stacked(values, batch) for values in (deviations, present, w[None]))
            for name, values in self._products(*stacks).items():
                self._add_to(name, pieces.group[batch], values)

    def _add_to(self, name: str, groups: np.ndarray, values: np.ndarray) -> None:
        if self.sums[name][0].size < values[0].size:
            self.sums[name] = self.sums[name] + np.zeros(values.shape[1:])
        self.sums[name][groups] += values

    def _row_weights(self, part: slice, pieces: Pieces) -> np.ndarray:
        """Give the weight at each position, which is 0 where no row counts."""
        w = np.ones(len(pieces.rows))
        if self._weights is not None:
            floats(self._weights, part).take(pieces.rows, out=w, mode="clip")
            w[pieces.padding] = np.nan
            odd = (w != 0) & ((w < TINY) | (w > HUGE))
            for marks, rows in ((self.has_zero_weight, w == 0), (self.has_odd_weight, odd)):
                marks[pieces.group[np.logical_or.reduceat(rows, pieces.padded.first)]] = True
            w[odd | np.isnan(w)] = 0
        w[pieces.padding] = 0
        return w

    def _fill(
        self, own: np.ndarray, column: int, part: slice, pieces: Pieces, unused: np.ndarray
    ) -> np.ndarray | None:
        """Write a column's distances from its anchors, with 0 for no value. Mark any gaps."""
        values = floats(self._columns[column], part)
        # Reading the values in order also brings them into the cache, which halves take's time.
        complete = not np.isnan(values.max(initial=0))
        values.take(pieces.rows, out=own, mode="clip")
        own[unused] = np.nan
        gaps = None if complete else np.isnan(own)
        anchors = self.anchors[column]
        if (new := np.isnan(anchors[pieces.group])).any():
            typical = _typical(own, pieces, new)
            anchors[pieces.group[new][~np.isnan(typical)]] = typical[~np.isnan(typical)]
        own -= anchors[pieces.group].repeat(pieces.padded.length)
        own[unused if gaps is None else gaps] = 0
        return gaps

    def _products(self, d: np.ndarray, present: np.ndarray, w: np.ndarray) -> dict[str, np.ndarray]:
        """Each argument is pieces × columns × rows, where one column may stand for all."""
        y, x, weighted = self._y, self._x, self._weights is not None
        complete, present = present.shape[1] == 1, present.astype(float, copy=False)
        has_y, has_x = (present, present) if complete else (present[:, y], present[:, x])
        wd = w * d if weighted else d
        sums = {"n": _dot(has_y, has_x), "syp": _dot(wd[:, y], d[:, x])}
        if weighted:
            sums |= {"weight": _dot(has_y * w, has_x), "weight_squares": _dot(has_y * w * w, has_x)}

        def of_side(own: slice, has_other: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            if complete and x == y:
                squares = np.diagonal(sums["syp"], axis1=1, axis2=2)[:, :, None]
            else:
                squares = _dot(wd[:, own] * d[:, own], has_other)
            return _dot(wd[:, own], has_other), squares

        sums["sy"], sums["syy"] = of_side(y, has_x)
        if x != y:
            sums["sp"], sums["spp"] = (values.swapaxes(1, 2) for values in of_side(x, has_y))
        return sums


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return a @ b.swapaxes(1, 2)


def _typical(values: np.ndarray, pieces: Pieces, wanted: np.ndarray) -> np.ndarray:
    """Pick the median of a few values of each piece. Unlike a mean, it is exact for a constant."""
    steps = (pieces.length[wanted, None] * _GLANCES).astype(np.intp)
    few = np.sort(values[pieces.padded.first[wanted, None] + steps])
    typical = few[np.arange(len(few)), np.count_nonzero(few == few, axis=1) // 2]
    if np.isnan(typical).any():
        largest = np.fmax.reduceat(values, pieces.padded.first)[wanted]
        return np.where(np.isnan(typical), largest, typical)
    return typical
