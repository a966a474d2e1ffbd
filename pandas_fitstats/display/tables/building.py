"""The table of a call or of any result, whose kind is told by its columns."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pandas_fitstats.display import notes
from pandas_fitstats.display.labels import GroupKeys
from pandas_fitstats.display.notes import CallFacts, bare_key_name, key_name
from pandas_fitstats.display.reading import PAIR, Result
from pandas_fitstats.display.tables import of_relations, of_scores
from pandas_fitstats.display.tables.arrangement import (
    TableOptions,
    arranged,
    check_table_size,
    checked_options,
)
from pandas_fitstats.display.tables.contents import Contents
from pandas_fitstats.display.tables.styler import Table
from pandas_fitstats.methods.scores import Scores
from pandas_fitstats.pipeline.front import FrameFront
from pandas_fitstats.pipeline.plan import PredictionPlan
from pandas_fitstats.pipeline.reader import Batch

_ENDS = {"ci_low": "_low", "ci_high": "_high"}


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
_SCORES = _Kind((*PAIR, "metric", "value"), _reading(*PAIR), of_scores.scores)
_KINDS = [
    _Kind((*PAIR, "slice", "value", "rest_value"), of_scores.read_slices, of_scores.slices),
    _Kind((*PAIR, *_SIDES, "diff"), _reading(*PAIR), of_scores.change, True),
    _Kind(
        (*PAIR, "baseline", "metric", "value", "baseline_value", "diff"),
        _reading(*PAIR), of_scores.comparison, True,
    ),
    _SCORES,
    _Kind(("y", "x", *_LINE, *_FIT), _reading("y", "x"), of_relations.line, True),
    _Kind((*_TERMS, *_FIT), of_relations.read_regression, of_relations.regression, True),
    _Kind(("x", "y", "metric", "value"), _reading("x", "y"), of_relations.correlations),
]  # fmt: skip


def of_result(given: pd.DataFrame | pd.Series, **layout: Any) -> Table:
    check_table_size(len(given))
    if isinstance(given, pd.Series) or set(given.columns.names) <= {*PAIR, "metric"}:
        kind, result = _SCORES, _read_bare_scores(given)
    else:
        frame = _tidy(_as_it_was_made(given))
        kinds = [kind for kind in _KINDS if _has(frame, *kind.columns)]
        if not kinds:
            raise ValueError(
                "table needs the result of a method of df.fit with its columns, such as actual, "
                "predicted, metric and value. To score a frame and show that, call df.fit.table."
            )
        kind, result = kinds[0], kinds[0].read(frame)
    check_table_size(np.prod(result.shape, dtype=float))
    if layout["models"] is None:
        layout["models"] = "rows" if kind.models_down and len(result.labels) > 1 else "columns"
    options = checked_options(result.metrics, [(name,) for name in result.keys.names], **layout)
    return arranged(kind.contents(result, notes.of_result(result), options), options)


def _has(frame: pd.DataFrame, *columns: str) -> bool:
    return all(column in frame.columns for column in columns)


@dataclass(eq=False, repr=False, kw_only=True)
class _ScoresOfTable(Scores):
    """A table's own limit holds as soon as the keys are read, before any interval is computed."""

    def check_size(self, groups: float) -> None:
        check_table_size(groups * len(self.columns) * len(self.metrics))


def of_call(front: FrameFront, scores: Scores, **layout: Any) -> Table:
    plan = _ScoresOfTable(**{field.name: getattr(scores, field.name) for field in fields(scores)})
    key_names = [(bare_key_name(key), key_name(key)) for key in plan.keys.by]
    options = checked_options(plan.metrics, key_names, **layout)
    if options.key_across is not None and plan.keys.totals:
        # Totals roll up the last key first, which gives each row its total.
        by = list(plan.keys.by)
        by.append(by.pop(options.key_across))
        plan = replace(plan, keys=replace(plan.keys, by=by))
        options = options._replace(key_across=len(by) - 1)

    with_margins = options.key_across is not None and plan.keys.totals and len(plan.keys.by) > 1
    result = _scored(plan, front.run, with_margins)
    shared = on_shared_rows(front, plan, result, with_margins)
    return arranged(
        of_scores.scores(result, CallFacts(plan).notes(result), options, shared), options
    )


def on_shared_rows(
    front: FrameFront, plan: PredictionPlan, result: Result, with_margins: bool = False
) -> Result | None:
    """Score the models again on the rows that they all have, if each has its own."""
    may_differ = plan.columns.missing == "pairwise" and result.frame["n_dropped"].any()
    if not may_differ or len(result.competitors()) == len(result.labels):
        return None
    common = replace(plan, columns=replace(plan.columns, missing="common"), ci=None)
    return _scored(common, partial(run_leniently, front), with_margins)


def run_leniently(front: FrameFront, plan: PredictionPlan) -> pd.DataFrame:
    """Give undefined scores where the models have no row in common, and do not raise."""
    reader = front.read(plan)
    return plan.report([Batch.of_all(reader.sum(), reader)])


def _scored(plan: PredictionPlan, run: Callable[..., pd.DataFrame], with_margins: bool) -> Result:
    """Run a plan. Its margins are the totals of each value of the last key."""
    frame = run(plan)
    if not with_margins:
        return CallFacts(plan).read(frame)
    *others, last = plan.keys.by
    turned = replace(plan, keys=replace(plan.keys, by=[last, *others]))
    margins = run(turned)
    margins = margins[margins["level"].between(1, len(others))]
    keys = CallFacts(plan).row_keys(frame)
    margin_keys = CallFacts(turned).row_keys(margins).only([*range(1, len(others) + 1), 0])
    scores = pd.concat([part.iloc[:, len(keys.names) :] for part in (frame, margins)])
    return Result(scores, GroupKeys.concat(keys, margin_keys), PAIR, plan.metrics, plan.ci)


def _read_bare_scores(scores: pd.DataFrame | pd.Series) -> Result:
    """Read what ``score`` gives, whose axes name only what tells its numbers apart."""
    name = scores.name if isinstance(scores, pd.Series) else None
    metric = name or next(iter(scores.attrs.get("metrics", ["Score"])))
    labels = {"actual": "", "predicted": "", "metric": metric}
    tidy = pd.DataFrame({**labels, "value": scores.to_numpy(float, na_value=np.nan).ravel()})
    tidy.attrs, keys = scores.attrs, tidy[[]]
    for axis, places in zip(scores.axes, np.indices(scores.shape), strict=True):
        levels = axis.to_frame().iloc[places.ravel()].reset_index(drop=True)
        if set(levels) <= set(PAIR if name else labels):
            tidy[levels.columns] = levels
        else:
            keys = levels.rename(columns={0: "key"})
    return Result(tidy, GroupKeys.of(keys, None))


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
    """Turn the result of ``wide=True`` back into a row for each value."""
    columns = list(frame.columns)

    def between(before: str, after: str) -> list[Any]:
        return columns[columns.index(before) + 1 : columns.index(after)]

    if x := _column_of_variables(frame):
        tidy = _stacked(frame, columns[columns.index(x) + 1 :], "y", "value")
        return tidy.rename(columns={x: "x", "metric": "metric_key"}).assign(metric="correlation")
    if _has(frame, *PAIR, "reason"):
        metrics = between("predicted", "reason")
        if metrics and "metric" not in metrics:
            return _stacked(frame, metrics, "metric", "value")
    elif _has(frame, "y", *_FIT) and not (_has(frame, *_LINE) or _has(frame, "coefficient")):
        return _stacked(frame, between("y", "r2"), "term", "coefficient")
    return frame


def _column_of_variables(frame: pd.DataFrame) -> str | None:
    """Find the labels of a wide ``corr``. It alone has no counts, and ends in correlations."""
    for name in ("x", "x_key"):  # the second where a variable is called x
        if name in frame.columns and not pd.api.types.is_float_dtype(frame[name]):
            after = frame.iloc[:, list(frame.columns).index(name) + 1 :]
            are_floats = len(after.columns) and all(map(pd.api.types.is_float_dtype, after.dtypes))
            return name if are_floats and not (after.abs() > 1).any(axis=None) else None
    return None


def _stacked(wide: pd.DataFrame, columns: list[Any], label: str, value: str) -> pd.DataFrame:
    """Give a row for each of the columns, but for those that hold the ends of an interval."""
    names = [name for name in columns if all(f"{name}{end}" in columns for end in _ENDS.values())]
    sources = {value: names or columns}
    if names:
        sources |= {end: [f"{name}{suffix}" for name in names] for end, suffix in _ENDS.items()}
    row, name = np.indices((len(wide), len(sources[value]))).reshape(2, -1)
    # A key that has the name of a new column gets the suffix that the tidy result gives it.
    tidy = wide.drop(columns=columns).rename(
        columns={new: f"{new}_key" for new in [label, *sources]}
    )
    tidy = tidy.iloc[row].set_axis(row)
    tidy[label] = pd.Categorical.from_codes(name, pd.Index(sources[value], tupleize_cols=False))
    for column, source in sources.items():
        tidy[column] = wide[source].to_numpy(float, na_value=np.nan).ravel()

    # A row has only the reason of its first undefined value, and likewise of its intervals.
    for reason, column in (("reason", value), ("ci_reason", "ci_low")):
        if reason in tidy and column in tidy:
            is_undefined = tidy[column].isna()
            is_of_another = ~is_undefined & is_undefined.groupby(row).transform("any")
            is_later = is_undefined & (is_undefined.groupby(row).cumsum() > 1)
            reasons = tidy[reason].astype(object).mask(is_of_another)
            tidy[reason] = np.where(is_later, "undefined", reasons)
    return tidy
