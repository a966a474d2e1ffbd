"""Rows in a panel: as points, or as a density where there are many."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, LogNorm

from pandas_fitstats.display.plots.figures import COLOURS, GREY, LARGEST

MOST_POINTS = 2000
_BINS = 80
_SHADES = LinearSegmentedColormap.from_list("density", ["#cfe3f3", "#3b8fc4", "#04264a"])


class Extent(NamedTuple):
    low: float
    high: float

    @classmethod
    def of(cls, *columns: np.ndarray, also: tuple[float, ...] = ()) -> "Extent":
        """Cover the bulk of some columns and a few more values, with a margin."""
        of_columns = [end for column in columns for end in _bulk(column)]
        ends = np.clip([*of_columns, *also], -LARGEST, LARGEST)
        low, high = float(np.nanmin(ends)), float(np.nanmax(ends))
        size = max(abs(low), abs(high))
        margin = max(0.05 * (high - low), 1e-12 * size) if high > low else 0.05 * size
        margin = margin if margin > 1e-280 else 1
        return cls(low - margin, high + margin)

    def holds(self, values: np.ndarray) -> np.ndarray:
        return (values > self.low) & (values < self.high)

    def bins(self, values: np.ndarray) -> np.ndarray:
        share = (values - self.low) / (self.high - self.low)
        return np.minimum((share * _BINS).astype(int), _BINS - 1)


def draw(
    axes: Axes, x: np.ndarray, y: np.ndarray, weights: np.ndarray, across: Extent, up: Extent
) -> None:
    """Draw the rows within two spans, and count the others."""
    count, inside = len(x), across.holds(x) & up.holds(y)
    if outside := count - int(inside.sum()):
        far = np.concatenate([x[~across.holds(x)], y[~up.holds(y)]])
        note = f"{outside:,} far {'row' if outside == 1 else 'rows'} not shown"
        note += f", out to {far[abs(far).argmax()]:,.4g}"
        axes.text(0.98, 0.02, note, transform=axes.transAxes, fontsize=7, color=GREY, ha="right")
        x, y, weights = x[inside], y[inside], weights[inside]

    if count <= MOST_POINTS or not weights.any():
        size, alpha = (22, 0.85) if count <= 100 else (7, 0.45)
        axes.scatter(x, y, s=size, alpha=alpha, color=COLOURS[0], linewidths=0)
    else:
        density = np.bincount(up.bins(y) * _BINS + across.bins(x), weights, _BINS**2)
        axes.imshow(
            np.ma.masked_equal(density.reshape(_BINS, -1), 0), _SHADES, LogNorm(), aspect="auto",
            interpolation="nearest", origin="lower", extent=(*across, *up),
        )  # fmt: skip
    axes.set(xlim=across, ylim=up)


def _bulk(values: np.ndarray) -> tuple[float, float]:
    """Cover all values, unless a few far ones among many would squeeze the rest into a corner."""
    low, high = np.clip([values.min(), values.max()], -LARGEST, LARGEST)
    if len(values) > MOST_POINTS:
        sample = np.clip(values[:: len(values) // 100_000 + 1], low, high)
        near_low, near_high = np.quantile(sample, [0.001, 0.999])
        if (spread := near_high - near_low) > 0:
            low, high = max(low, near_low - spread), min(high, near_high + spread)
    return low, high
