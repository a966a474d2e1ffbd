"""The frame that ``corr`` returns: a row per pair, or a matrix."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pandas_fitstats.inference.verdicts import adjusted
from pandas_fitstats.loops.columns import floats
from pandas_fitstats.methods.corr.reading import PairReader
from pandas_fitstats.request.columns import Variables
from pandas_fitstats.request.sources import names_of
from pandas_fitstats.stats.reasons import CODE, DEFINED
from pandas_fitstats.tally.evaluation import Grids
from pandas_fitstats.tally.layout import Layout
from pandas_fitstats.tally.result import LabelColumn, build_result

if TYPE_CHECKING:
    from pandas_fitstats.methods.corr.plan import CorrelationPlan


def as_pairs(
    layout: Layout, grids: Grids, plan: CorrelationPlan, reader: PairReader | None
) -> pd.DataFrame:
    variables, (y, x) = plan.columns, plan.pairs
    if plan.ci is not None:
        y_as_x = _among_x(variables, reader)[y] if variables.y else y
        grids = _with_adjusted(grids, x, y_as_x, plan.adjust)
    labels = {
        "x": LabelColumn.of(names_of(variables.x)).take(x),
        "y": LabelColumn.of(names_of(variables.y or variables.x)).take(y),
        "metric": LabelColumn.of([plan.metrics[0].name]),
    }
    return build_result(layout, {**labels, **grids}, len(x))


def _with_adjusted(grids: Grids, x: np.ndarray, y: np.ndarray, adjust: str | None) -> Grids:
    """A column with itself is no test, and two columns are one test whichever comes first."""
    itself = x == y
    for name in ("ci_low", "ci_high", "p_value"):
        grids[name][:, itself] = np.nan
    is_defined = grids["reason"] == DEFINED
    grids["ci_reason"][is_defined & itself] = CODE["same_column"]

    unordered = np.minimum(x, y) * (int(y.max()) + int(x.max()) + 1) + np.maximum(x, y)
    _, first, test = np.unique(unordered, return_index=True, return_inverse=True)
    once = grids["p_value"][:, first]
    p_adjusted = adjusted(once.ravel(), adjust).reshape(once.shape)[:, test]

    names = list(grids)
    after_tests = names.index("p_value") + 1
    grids = grids | {"p_adjusted": p_adjusted}
    return {
        name: grids[name] for name in [*names[:after_tests], "p_adjusted", *names[after_tests:]]
    }


def _among_x(variables: Variables, reader: PairReader | None) -> np.ndarray:
    """Number each y as the x that is the same column, or else after all of x."""
    position_of = {source.name: position for position, source in enumerate(variables.x)}
    numbers = len(variables.x) + np.arange(len(variables.y))
    for position, source in enumerate(variables.y):
        namesake = position_of.get(source.name)
        # Values may bear the name of a column, as df["y"].shift() does. Chunks have only labels.
        if namesake is not None and (
            reader is None or _are_equal(reader, namesake, numbers[position])
        ):
            numbers[position] = namesake
    return numbers


def _are_equal(reader: PairReader, one: int, other: int) -> bool:
    columns, whole = reader.crossing.columns, slice(0, len(reader.frame))
    return np.array_equal(
        floats(columns[one], whole), floats(columns[other], whole), equal_nan=True
    )


def as_matrix(layout: Layout, values: np.ndarray, plan: CorrelationPlan) -> pd.DataFrame:
    """Give each group a row for each x, with a column for each variable."""
    variables, (y, x) = plan.columns, plan.pairs
    down, across = names_of(variables.x), names_of(variables.y or variables.x)
    matrix = np.empty((len(across), len(layout), len(down)))
    if not variables.y:
        values[:, x == y] = np.sign(values[:, x == y])  # which rounding may have left short of 1
        matrix[x, :, y] = values.T
    matrix[y, :, x] = values.T

    if plan.keys.totals and "level" in across:
        raise ValueError(
            "With wide=True and totals, the column 'level' would take the name of another. "
            "Rename it first."
        )
    label: Hashable = "x"
    while label in across:
        label = f"{label}_key"
    columns: dict[Any, Any] = {
        label: LabelColumn.of(down),
        **dict(zip(across, matrix, strict=True)),
    }
    return build_result(layout, columns, len(down))
