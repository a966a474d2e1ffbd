"""What one row contributes. These functions run on arrays in NumPy and on scalars in Numba."""

from typing import Any, NamedTuple

import numpy as np

# Bits that say why a complete row cannot be used.
NEGATIVE_WEIGHT, INFINITE_VALUE, ZERO_WEIGHT = 1, 2, 4

# With no value nearer to zero than this, no term underflows.
TINY = 2.0**-200

TERMS = ("weight", "weight_squares", "sy", "syy", "sse", "sp", "spp", "syp", "error", "abs_error")


def actual_terms(y: Any, w: Any, y0: Any, times: Any) -> Any:
    """Give the first four TERMS, those of actual y and weight w about the anchor y0.

    An anchor is a value near the group's mean, so offsets cancel before anything is squared,
    and a constant gives exact zeros. Each term's last product is left to ``times``, so that
    the NumPy loop can put it off, or make it part of the sum.
    """
    dy = y - y0
    wy = w * dy
    return w, times(w, w), wy, times(wy, dy)


def row_terms(
    y: Any, p: Any, w: Any, shared: Any, p0: Any, predicted: bool, errors: bool, times: Any
) -> Any:
    """Give all TERMS: the actual's ``shared`` ones, then those of prediction p about p0."""
    e = p - y
    we = w * e
    dp = wp = abs_error = 0.0
    if predicted:
        dp = p - p0
        wp = w * dp
    if errors:
        abs_error = abs(we)
    weight, weight_squares, wy, syy = shared
    sse, spp, syp = times(we, e), times(wp, dp), times(wy, dp)
    return weight, weight_squares, wy, syy, sse, wp, spp, syp, we, abs_error


def product(a: Any, b: Any) -> Any:
    return a * b


def is_usable(y: Any, p: Any, w: Any) -> Any:
    return np.isfinite(y) & np.isfinite(p) & np.isfinite(w) & (w > 0)


def row_faults(y: Any, p: Any, w: Any) -> Any:
    complete = ~(np.isnan(y) | np.isnan(p) | np.isnan(w))
    infinite = (np.isinf(y) | np.isinf(p) | np.isinf(w)) & (w != 0)
    bits = (w < 0) * NEGATIVE_WEIGHT + infinite * INFINITE_VALUE + (w == 0) * ZERO_WEIGHT
    return complete * bits


def is_tiny(x: Any) -> Any:
    return (abs(x) < TINY) & (x != 0)


def carry(total: Any, recent: Any) -> Any:
    """Move a short running sum into a long one, and keep what rounding leaves behind."""
    moved = total + recent
    return moved, recent - (moved - total)


class Needs(NamedTuple):
    """Which terms a call sums, beyond those of R² and RMSE."""

    weighted: bool = False
    predicted: bool = False
    errors: bool = False

    @property
    def own(self) -> tuple[int, ...]:
        """The positions in TERMS of those that differ between predictions."""
        return (4,) + (5, 6, 7) * self.predicted + (8, 9) * self.errors

    @property
    def terms(self) -> tuple[int, ...]:
        return (0, 1) * self.weighted + (2, 3) + self.own

    def width(self, predictions: int) -> int:
        """Count the sums of a group: all terms of the first prediction, then each other's own."""
        return 2 + 2 * self.weighted + predictions * len(self.own)

    def anchors(self, predictions: int) -> int:
        """Count the anchors of a group: the actual's, then each prediction's if it needs one."""
        return 1 + predictions * self.predicted

    def split(self, sums: Any, anchors: Any, *rest: Any) -> list["Sums"]:
        """Give each prediction's Sums from that layout."""
        shared, own, terms = self.width(0), len(self.own), list(enumerate(self.terms))
        return [
            Sums(
                {TERMS[k]: sums[i + at * own * (i >= shared)] for i, k in terms},
                (anchors[0], anchors[at + 1] if self.predicted else None),
                *rest,
            )
            for at in range((len(sums) - shared) // own)
        ]


class Sums(NamedTuple):
    """What a loop has added up, with one element per group."""

    terms: dict[str, Any]
    anchors: Any  # those of the actual and of the prediction
    n: np.ndarray
    dropped: np.ndarray
    faults: np.ndarray
    chain: Any = 0  # the most additions that any one running sum went through
