"""The table of any result, whose kind is told by its columns."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from pandas_fitstats.display import notes
from pandas_fitstats.display.groups import GroupKeys
from pandas_fitstats.display.result import PAIR, Result
from pandas_fitstats.display.tables import of_diagnoses, of_relations, of_scores, widened
from pandas_fitstats.display.tables.arrangement import arranged
from pandas_fitstats.display.tables.contents import Contents
from pandas_fitstats.display.tables.styler import Table
from pandas_fitstats.request.display import TableArguments, TableOptions, check_table_size


def _reading(*labels: str) -> Callable[[pd.DataFrame], Result]:
    return lambda frame: Result(frame, GroupKeys.before(frame, labels[0]), labels)


class _Kind(NamedTuple):
    columns: tuple[str, ...]  # that tell it from the kinds after it, and that its table needs
    read: Callable[[pd.DataFrame], Result]
    contents: Callable[[Result, list[str], TableOptions], Contents]
    models_down: bool = False  # by default, where there are several


_LINE = ("slope", "slope_se", "intercept", "intercept_se")
_FIT = ("r2", "r2_adjusted", "residual_se")
_TERMS = ("y", "term", "coefficient")
_SIDES = ("before", "after", "n_before", "n_after", "share_before", "share_after")
_KINDS = [
    _Kind((*PAIR, "slice", "value", "rest_value"), of_diagnoses.read_slices, of_diagnoses.slices),
    _Kind((*PAIR, *_SIDES, "diff"), _reading(*PAIR), of_diagnoses.change, True),
    _Kind(
        (*PAIR, "baseline", "metric", "value", "baseline_value", "diff"),
        _reading(*PAIR), of_scores.comparison, True,
    ),
    _Kind((*PAIR, "metric", "value"), _reading(*PAIR), of_scores.scores),
    _Kind(("y", "x", *_LINE, *_FIT), _reading("y", "x"), of_relations.line, True),
    _Kind((*_TERMS, *_FIT), _reading("y", "term"), of_relations.regression, True),
    _Kind(("x", "y", "metric", "value"), _reading("x", "y"), of_relations.correlations),
]  # fmt: skip


def of_result(frame: pd.DataFrame, arguments: TableArguments) -> Table:
    frame = _tidy(_as_it_was_made(frame))
    kind = next((kind for kind in _KINDS if _has(frame, *kind.columns)), None)
    if kind is None:
        raise ValueError(
            "table needs the result of a method of df.fit with its columns, such as actual, "
            "predicted, metric and value. To score a frame and show that, call df.fit.table."
        )
    check_table_size(len(frame))
    result = kind.read(frame)
    check_table_size(np.prod(result.shape, dtype=float))
    key_names = [(name,) for name in result.keys.names]
    models_down = kind.models_down and len(result.labels) > 1
    options = arguments.checked(result.metrics, key_names, models_down)
    return finished(kind.contents(result, notes.of_result(result), options), options)


def finished(contents: Contents, options: TableOptions) -> Table:
    ranking = None
    if options.sort_by is not None:
        if not contents.rankings:
            raise ValueError("This kind of table has an order of its own. Leave sort_by out.")
        ranking = contents.rankings[options.sort_by]
    return arranged(contents, options.models_down, ranking, options.key_across)


def _has(frame: pd.DataFrame, *columns: str) -> bool:
    return all(column in frame.columns for column in columns)


def _as_it_was_made(frame: pd.DataFrame) -> pd.DataFrame:
    """Undo ``set_index``, and the Arrow types in which a file gives categories and periods."""
    keys = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = frame.reset_index(keys) if keys else frame.copy(deep=False)
    for position, dtype in enumerate(frame.dtypes):
        if isinstance(dtype, pd.ArrowDtype) and dtype.kind == "O":
            import pyarrow as pa

            frame.isetitem(position, pa.array(frame.iloc[:, position]).to_pandas().array)
    return frame


def _tidy(frame: pd.DataFrame) -> pd.DataFrame:
    if labels := widened.column_of_variables(frame):
        return widened.correlations(frame, labels)
    columns = list(frame.columns)
    if _has(frame, *PAIR, "reason"):
        is_wide = "metric" not in columns[columns.index("predicted") :]
        if is_wide and columns.index("reason") > columns.index("predicted") + 1:
            return widened.scores(frame)
    elif _has(frame, "y", *_FIT) and not (_has(frame, *_LINE) or _has(frame, "coefficient")):
        return widened.regression(frame)
    return frame
