"""From a level of a tally to its regressions."""

from functools import cache, partial

from pandas_fitstats.loops.column_set import ColumnSet
from pandas_fitstats.methods.ols.refinement import RowsInMemory
from pandas_fitstats.methods.ols.regression import Regression
from pandas_fitstats.tally.membership import group_of_codes, unit_of_rows
from pandas_fitstats.tally.plan import Plan
from pandas_fitstats.tally.reading import FrameReader
from pandas_fitstats.tally.tally import Level


def regression_of(
    level: Level,
    response: int,
    plan: Plan,
    reader: FrameReader | None,
    variables: ColumnSet | None,
    intercept: bool = True,
) -> Regression:
    """Fit one of the tally's sets of moments. In memory, ``variables`` are its x and y."""
    rows = None
    if reader is not None and variables is not None:
        clusters = partial(unit_of_rows, level, reader) if plan.keys.inner else None
        groups = cache(partial(group_of_codes, level.groups, reader))
        rows = RowsInMemory(variables, reader.grouping.codes, groups, clusters)
    weight_kind = None if plan.columns.weights is None else plan.columns.weight_kind
    moments = level.groups.moments[response]
    regression = Regression(moments, plan.counting, weight_kind, rows, intercept)
    if plan.leaves_units_out:
        regression.use_jackknife(level.units[response])
    return regression
