"""``score``: the bare numbers of a summary."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from functools import partial
from typing import Any

import pandas as pd

from pandas_fitstats.arguments import option_sets
from pandas_fitstats.arguments.columns import ColumnsLike, Predictions
from pandas_fitstats.arguments.metrics import MetricList, one_metric
from pandas_fitstats.inputs.key_columns import KeyColumn
from pandas_fitstats.methods.scores import Scores, plan_scores
from pandas_fitstats.pipeline.front import FrameFront, Front
from pandas_fitstats.support.checks import is_label


def score(
    front: Front[Any],
    actual: ColumnsLike,
    predicted: ColumnsLike,
    metric: MetricList,
    given: Mapping[str, Any],
) -> Any:
    has_several = pd.api.types.is_list_like(metric)
    chosen = metric if has_several else one_metric(metric)
    plan = plan_scores(front, actual, predicted, chosen, given, option_sets.SCORE)
    axes = []
    if front.has_models or front.is_list(actual) or front.is_list(predicted):
        axes.append(names_of_pairs(plan.columns))
    if has_several:
        axes.append(pd.Index([metric.name for metric in plan.metrics], name="metric"))
    is_one_cell = not axes and not plan.keys.every() and not plan.metrics[0].needs_rows
    if is_one_cell and isinstance(front, FrameFront) and len(front.frame):
        # Building a result and taking it apart again would be a third of a small call.
        (batch,) = plan.sum(front.read(plan))
        values, _ = plan.metrics[0].evaluate(batch.cells.moments[0], plan.counting)
        return float(values[0])
    name = None if has_several else plan.metrics[0].name
    return front.then(front.run(plan), partial(_bare, plan=plan, axes=axes, name=name))


def names_of_pairs(columns: Predictions) -> pd.Index:
    """Name the pairs by whichever of their two columns tells them apart."""
    actuals, predictions = zip(*columns.pairs, strict=True)
    for argument, names in (("predicted", predictions), ("actual", actuals)):
        if len(set(names)) == len(names):
            return pd.Index(list(names), name=argument, tupleize_cols=False)
    return pd.MultiIndex.from_tuples(columns.pairs, names=["actual", "predicted"])


def _bare(result: pd.DataFrame, plan: Scores, axes: list[pd.Index], name: str | None) -> Any:
    """``axes`` are those that lists of predictions and of metrics add, after that of the groups."""
    values = result["value"].to_numpy(copy=True)
    if plan.keys.by:
        axes = [_index(result.iloc[:: len(plan.columns) * len(plan.metrics)], plan), *axes]
    if not axes:
        return float(values[0])

    bare: pd.Series | pd.DataFrame
    if len(axes) == 1:
        bare = pd.Series(values, axes[0], name=name, copy=False)
    else:
        columns = axes[1] if len(axes) == 2 else _crossed(axes[1], axes[2])
        bare = pd.DataFrame(values.reshape(-1, len(columns)), axes[0], columns, copy=False)
    bare.attrs["metrics"] = {metric.name: metric.presentation() for metric in plan.metrics}
    return bare


def _crossed(pairs: pd.Index, metrics: pd.Index) -> pd.MultiIndex:
    levels = [pairs.get_level_values(level).repeat(len(metrics)) for level in range(pairs.nlevels)]
    return pd.MultiIndex.from_arrays([*levels, metrics.append([metrics] * (len(pairs) - 1))])


def _index(groups: pd.DataFrame, plan: Scores) -> pd.Index:
    """Index by the keys under their own names, which no other column can take from them here."""
    levels = []
    for position, key in enumerate(plan.keys.by):
        values = groups.iloc[:, position]
        name = _name(key, values.name)
        levels.append(pd.Index(values.array, dtype=values.dtype, name=name, tupleize_cols=False))
    return levels[0] if len(levels) == 1 else pd.MultiIndex.from_arrays(levels)


def _name(key: object, in_result: Hashable) -> Hashable:
    if isinstance(key, KeyColumn | pd.Series | pd.Index):
        return key.name
    if isinstance(key, pd.Grouper):
        return in_result if key.key is None else key.key  # type: ignore[attr-defined]
    return key if is_label(key) else None
