"""The result of ``line``: one row per group and pair of columns."""

from functools import partial
from typing import cast

import pandas as pd

from pandas_fitstats.inference.inference import Columns
from pandas_fitstats.methods.line.refinement import fit_lines
from pandas_fitstats.methods.line.statistics import Lines
from pandas_fitstats.methods.scores import evaluate
from pandas_fitstats.methods.tidy import pair_columns
from pandas_fitstats.request.call import Request
from pandas_fitstats.request.relation import Relation
from pandas_fitstats.tally.layout import by_pair, lay_out
from pandas_fitstats.tally.levels import levels
from pandas_fitstats.tally.plan import Plan
from pandas_fitstats.tally.reading import FrameReader
from pandas_fitstats.tally.result import result_frame
from pandas_fitstats.tally.tally import Level, Tally


def _report(
    cells: Tally, call: Request, reader: FrameReader | None, band: bool = False
) -> pd.DataFrame:
    request = cast(Relation, call)
    found = levels(cells, request, reader)
    layout = lay_out(found, request)
    precision = request.weight_kind == "precision"

    def of_pair(level: Level, pair: int) -> Columns:
        fit = fit_lines(level.groups, pair, request.counting, reader)
        lines = Lines(level.groups.moments[pair], fit, request.counting, precision)
        units = level.units[pair]._replace(by_weight=not precision) if request.robust else None
        if units:
            lines.use_jackknife(units)
        leading = dict(lines.values)
        if request.ci is not None:
            lines.add_intervals(request.ci)
        drawing = lines.band(units) if band else {}
        return leading | {"reason": lines.reason} | lines.values | drawing

    pairs, groups = len(request.pairs), len(layout.moments[0])
    columns = layout.level_column(pairs) | pair_columns(request, 1, groups)
    by_level = [by_pair([of_pair(level, pair) for pair in range(pairs)]) for level in found]
    _, counts = evaluate(layout.moments, request)
    for name, grid in (layout.in_order(by_level) | counts).items():
        columns[name] = grid.ravel()
    return result_frame(layout.key_columns(pairs), columns)


LINES = Plan(_report)
LINES_WITH_BANDS = Plan(partial(_report, band=True))  # adds the columns of Lines.band
