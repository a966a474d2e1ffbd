"""The table of a call or of any result, whose kind is told by its columns."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pandas_fitstats.display import notes
from pandas_fitstats.display.groups import GroupKeys
from pandas_fitstats.display.notes import CallFacts, bare_key_name, key_name
from pandas_fitstats.display.options import TableArguments, TableOptions, check_table_size
from pandas_fitstats.display.reading import PAIR, Result
from pandas_fitstats.display.tables import of_relations, of_scores
from pandas_fitstats.display.tables.arrangement import arranged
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


def of_result(given: pd.DataFrame | pd.Series, arguments: TableArguments) -> Table:
    check_table_size(len(given))
    if isinstance(given, pd.Series) or set(given.columns.names) <= {*PAIR, "metric"}:
        kind, result = _SCORES, _read_bare_scores(given)
    else:
        frame = _tidy(_as_it_was_made(given))
        kind = _kind_of(frame)
        check_table_size(len(frame))
        result = kind.read(frame)
    check_table_size(np.prod(result.shape, dtype=float))
    key_names = [(name,) for name in result.keys.names]
    models_down = kind.models_down and len(result.labels) > 1
    options = arguments.checked(result.metrics, key_names, models_down)
    return finished(kind.contents(result, notes.of_result(result), options), options)


def _kind_of(frame: pd.DataFrame) -> _Kind:
    for kind in _KINDS:
        if _has(frame, *kind.columns):
            return kind
    raise ValueError(
        "table needs the result of a method of df.fit with its columns, such as actual, "
        "predicted, metric and value. To score a frame and show that, call df.fit.table."
    )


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
    if labels := _column_of_variables(frame):
        return _tidy_correlations(frame, labels)
    columns = list(frame.columns)
    if _has(frame, *PAIR, "reason"):
        is_wide = "metric" not in columns[columns.index("predicted") :]
        if is_wide and columns.index("reason") > columns.index("predicted") + 1:
            return _tidy_scores(frame)
    elif _has(frame, "y", *_FIT) and not (_has(frame, *_LINE) or _has(frame, "coefficient")):
        return _tidy_regression(frame)
    return frame


@dataclass(eq=False, repr=False, kw_only=True)
class _ScoresOfTable(Scores):
    """A table's own limit holds as soon as the keys are read, before any interval is computed."""

    def check_size(self, groups: float) -> None:
        check_table_size(groups * len(self.columns) * len(self.metrics))


def table(front: FrameFront, scores: Scores, arguments: TableArguments) -> Table:
    plan = _ScoresOfTable(**{field.name: getattr(scores, field.name) for field in fields(scores)})
    key_names = [(bare_key_name(key), key_name(key)) for key in plan.keys.by]
    options = arguments.checked(plan.metrics, key_names, models_down=False)
    if options.key_across is not None and plan.keys.totals:
        # Totals roll up the last key first, which gives each row its total.
        by = list(plan.keys.by)
        by.append(by.pop(options.key_across))
        plan = replace(plan, keys=replace(plan.keys, by=by))
        options = options._replace(key_across=len(by) - 1)

    with_margins = options.key_across is not None and plan.keys.totals and len(plan.keys.by) > 1
    call, frame = CallFacts(plan), front.run(plan)
    check_table_size(len(frame))
    result = _with_margins(frame, plan, front.run) if with_margins else call.read(frame)
    shared = on_shared_rows(front, plan, result, with_margins)
    contents = of_scores.scores(result, call.notes(result), options, shared)
    return finished(contents, options)


def on_shared_rows(
    front: FrameFront, plan: PredictionPlan, result: Result, with_margins: bool = False
) -> Result | None:
    """Score the models again on the rows that they all have, if each has its own."""
    has_competitors = len(result.competitors()) < len(result.labels)
    if not (
        plan.columns.missing == "pairwise" and has_competitors and result.frame["n_dropped"].any()
    ):
        return None
    common = replace(plan, columns=replace(plan.columns, missing="common"), ci=None)
    run = partial(run_leniently, front)
    frame = run(common)
    return _with_margins(frame, common, run) if with_margins else CallFacts(common).read(frame)


def run_leniently(front: FrameFront, plan: PredictionPlan) -> pd.DataFrame:
    """Give undefined scores where the models have no row in common, and do not raise."""
    reader = front.read(plan)
    return plan.report([Batch.of_all(reader.sum(), reader)])


def _with_margins(
    frame: pd.DataFrame, plan: PredictionPlan, run: Callable[[PredictionPlan], pd.DataFrame]
) -> Result:
    """Add the totals of each value of the last key."""
    *others, last = plan.keys.by
    turned = replace(plan, keys=replace(plan.keys, by=[last, *others]))
    margins = run(turned)
    margins = margins[margins["level"].between(1, len(others))]
    keys = CallFacts(plan).row_keys(frame)
    margin_keys = CallFacts(turned).row_keys(margins).only([*range(1, len(others) + 1), 0])
    scores = [part.iloc[:, len(keys.names) :] for part in (frame, margins)]
    return Result(
        pd.concat(scores, ignore_index=True),
        GroupKeys.concat(keys, margin_keys),
        metrics=plan.metrics,
        level=plan.ci,
    )


def _tidy_scores(wide: pd.DataFrame) -> pd.DataFrame:
    tidy = _stacked(wide, _between(wide, "predicted", "reason"), "metric", "value")
    # A row has only the reason of its first undefined metric, and likewise of its intervals.
    row = tidy.index
    for reason, column in (("reason", "value"), ("ci_reason", "ci_low")):
        if reason in tidy:
            is_undefined = tidy[column].isna()
            is_first = is_undefined & (is_undefined.groupby(row).cumsum() == 1)
            otherwise = np.where(is_undefined, "undefined", None)  # type: ignore[call-overload]
            tidy[reason] = np.where(is_first, tidy[reason].astype(object), otherwise)
    return tidy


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


def _tidy_regression(wide: pd.DataFrame) -> pd.DataFrame:
    tidy = _stacked(wide, _between(wide, "y", "r2"), "term", "coefficient")
    if "reason" in tidy:  # it is that of the first undefined term, unless the whole fit failed
        is_undefined = tidy["coefficient"].isna()
        by_fit = is_undefined.groupby(tidy.index)
        is_later = is_undefined & (by_fit.cumsum() > 1) & ~by_fit.transform("all")
        tidy["reason"] = np.where(is_later, "undefined", tidy["reason"].astype(object))
    return tidy


def _column_of_variables(frame: pd.DataFrame) -> str | None:
    """Find the labels of a wide ``corr``. It alone has no counts, and ends in correlations."""
    for name in ("x", "x_key"):  # the second where a variable is called x
        if name in frame.columns and not pd.api.types.is_float_dtype(frame[name]):
            after = frame.iloc[:, list(frame.columns).index(name) + 1 :]
            are_floats = len(after.columns) and all(map(pd.api.types.is_float_dtype, after.dtypes))
            return name if are_floats and not (after.abs() > 1).any(axis=None) else None
    return None


def _tidy_correlations(wide: pd.DataFrame, labels: str) -> pd.DataFrame:
    variables = wide.columns[list(wide.columns).index(labels) + 1 :]
    row = np.arange(len(wide)).repeat(len(variables))
    tidy = wide.drop(columns=variables).rename(columns={labels: "x"}).iloc[row]
    added = {
        "y": np.tile(variables.to_numpy(object), len(wide)),
        "metric": "correlation",
        "value": wide[variables].to_numpy(float, na_value=np.nan).ravel(),
    }
    return _with_columns(tidy, added)


def _between(wide: pd.DataFrame, before: str, after: str) -> list[Any]:
    columns = list(wide.columns)
    return columns[columns.index(before) + 1 : columns.index(after)]


def _stacked(wide: pd.DataFrame, columns: list[Any], label: str, value: str) -> pd.DataFrame:
    """Give a row for each of the columns, but for those that hold the ends of an interval."""
    ends = {f"{name}{suffix}" for name in columns for suffix in _ENDS.values()}
    names = [name for name in columns if name not in ends]
    row = np.arange(len(wide)).repeat(len(names))
    tidy = wide.drop(columns=columns).iloc[row].set_axis(row)
    sources = {value: names}
    for end, suffix in _ENDS.items():
        if all(f"{name}{suffix}" in columns for name in names):
            sources[end] = [f"{name}{suffix}" for name in names]
    labels = pd.Categorical.from_codes(np.tile(range(len(names)), len(wide)), pd.Index(names))
    numbers = {
        column: wide[source].to_numpy(float, na_value=np.nan).ravel()
        for column, source in sources.items()
    }
    return _with_columns(tidy, {label: labels, **numbers})


def _with_columns(tidy: pd.DataFrame, added: dict[str, object]) -> pd.DataFrame:
    """A key that has the name of a new column gets the suffix that the tidy result gives it."""
    return tidy.rename(columns={name: f"{name}_key" for name in added}).assign(**added)  # type: ignore[arg-type]
