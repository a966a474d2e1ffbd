"""The result of ``line``: one row per group and pair of columns."""

from collections.abc import Hashable
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd

from pandas_fitstats.request.call import Request
from pandas_fitstats.request.relation import Relation
from pandas_fitstats.scoring.layout import Layout, lay_out
from pandas_fitstats.scoring.levels import levels
from pandas_fitstats.scoring.reading import FrameReader
from pandas_fitstats.scoring.residuals import fit_lines
from pandas_fitstats.scoring.result import result_frame, tiled
from pandas_fitstats.scoring.scores import evaluate
from pandas_fitstats.scoring.tally import Level, Tally
from pandas_fitstats.stats.inference import Columns, t_quantile
from pandas_fitstats.stats.lines import Lines, jackknife_lines
from pandas_fitstats.stats.moments import Moments
from pandas_fitstats.stats.wide import in_range, narrow, quiet


def report(cells: Tally, request: Request, reader: FrameReader | None) -> pd.DataFrame:
    found = levels(cells, request, reader)
    return line_frame(found, lay_out(found, request), cast(Relation, request), reader)


def line_frame(
    found: list[Level], layout: Layout, request: Relation, reader: FrameReader | None
) -> pd.DataFrame:
    pairs, groups = len(request.pairs), len(layout.moments[0])
    columns: dict[Hashable, Any] = {}
    if layout.depth is not None:
        columns["level"] = layout.depth.repeat(pairs)
    for name, labels in zip(("y", "x"), zip(*request.pairs, strict=True), strict=True):
        columns[name] = tiled(labels, 1, groups)
    lines = [[_columns(level, i, request, reader) for i in range(pairs)] for level in found]
    columns |= in_result_order(lines, layout).items()
    _, counts = evaluate(layout.moments, request)
    columns |= [(name, grid.ravel()) for name, grid in counts.items()]
    return result_frame(layout.key_columns(pairs), columns)


def in_result_order(by_level: list[list[Columns]], layout: Layout) -> Columns:
    """Join the columns of each level and pair, which have one value per group."""
    return {
        name: np.concatenate(
            [np.stack([pair[name] for pair in level], axis=1) for level in by_level]
        )[layout.order].ravel()
        for name in by_level[0][0]
    }


def _columns(level: Level, pair: int, request: Relation, reader: FrameReader | None) -> Columns:
    fit = fit_lines(level.groups, pair, request.counting, reader)
    lines = Lines(level.groups.moments[pair], fit, request.counting, request.precision)
    if request.robust:
        lines.use_jackknife(level.units[pair])
    leading = dict(lines.values)
    if request.ci is not None:
        lines.add_intervals(request.ci)
    return leading | {"reason": lines.reason} | lines.values


class Bands(NamedTuple):
    """The fitted lines and their confidence bands, one for each row of the result."""

    x_mean: np.ndarray
    x_sd: np.ndarray
    y_mean: np.ndarray
    slope: np.ndarray
    # How far the band reaches each way, at the mean of x and one standard deviation from it.
    left: np.ndarray
    middle: np.ndarray
    right: np.ndarray

    @quiet
    def at(self, row: int, x: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Give the line's heights and their low and high bounds, NaN where they are undefined."""
        distance = x - self.x_mean[row]
        fitted, z = self.y_mean[row] + self.slope[row] * distance, distance / self.x_sd[row]
        # The variance of the height is a parabola in x, so three points give all of it.
        margins = np.array([self.left[row], self.middle[row], self.right[row]])
        unit = margins.max() or 1.0
        left, middle, right = (margins / unit) ** 2
        parabola = middle + (right - left) / 2 * z + ((right + left) / 2 - middle) * z * z
        margin = unit * np.sqrt(np.maximum(parabola, 0))
        return fitted, fitted - margin, fitted + margin


@quiet
def bands(found: list[Level], layout: Layout, request: Relation, lines: pd.DataFrame) -> Bands:
    """Describe the lines of ``line_frame`` for drawing. Without ``ci`` the bands are NaN."""

    def of_pair(level: Level, pair: int, m: Moments) -> Columns:
        sd = narrow(in_range(lambda m: np.sqrt(m.spp / m.weight), m))
        shape = {"x_mean": narrow(m.predicted_mean), "x_sd": sd, "y_mean": narrow(m.actual_mean)}
        # The height's standard errors, as multiples of the slope's.
        ratios = [sd * 2**0.5, sd, sd * 2**0.5]
        freedom = narrow(request.counting.size(m)) - 2.0
        if request.robust and request.ci is not None:
            spread = jackknife_lines(m, level.units[pair], [-sd, np.zeros(len(m)), sd])
            ratios, freedom = (
                spread.error[1:] / (spread.error[0] + (spread.error[0] == 0)),
                spread.freedom[1:].min(axis=0),
            )
        reach = np.nan if request.ci is None else t_quantile(freedom, request.ci)
        return shape | dict(zip(("left", "middle", "right"), reach * np.array(ratios), strict=True))

    pairs = [[of_pair(level, *pair) for pair in enumerate(level.groups.moments)] for level in found]
    columns = in_result_order(pairs, layout)
    for name in ("left", "middle", "right"):
        columns[name] *= lines["slope_se"].to_numpy()
    return Bands(slope=lines["slope"].to_numpy(), **columns)
