"""``df.fit.table``: the table of a result, with what only its call knows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import partial

import pandas as pd

from pandas_fitstats.display.groups import GroupKeys
from pandas_fitstats.display.notes import Call, bare_key_name, key_name
from pandas_fitstats.display.result import Result
from pandas_fitstats.display.tables import of_scores
from pandas_fitstats.display.tables.styler import Table
from pandas_fitstats.display.tables.table import finished
from pandas_fitstats.methods.scores import Scores
from pandas_fitstats.request.display import TableArguments, check_table_size
from pandas_fitstats.tally.front import FrameFront
from pandas_fitstats.tally.plan import PredictionPlan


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
    call, frame = Call.run(front, plan)
    check_table_size(len(frame))
    result = _with_margins(frame, plan, front.run) if with_margins else call.read(frame)
    shared = on_shared_rows(front, plan, result, with_margins)
    contents = of_scores.scores(result, call.notes(result), options, shared)
    return finished(contents, options)


def on_shared_rows(
    front: FrameFront, plan: PredictionPlan, result: Result, with_margins: bool = False
) -> Result | None:
    """Score the models again on the rows that they all have, if each has its own."""
    has_rivals = len(result.rivals()) < len(result.labels)
    if not (plan.columns.missing == "pairwise" and has_rivals and result.frame["n_dropped"].any()):
        return None
    common = replace(plan, columns=replace(plan.columns, missing="common"), ci=None)
    run = partial(run_leniently, front)
    frame = run(common)
    return _with_margins(frame, common, run) if with_margins else Call(common).read(frame)


def run_leniently(front: FrameFront, plan: PredictionPlan) -> pd.DataFrame:
    """Give undefined scores where the models have no row in common, and do not raise."""
    reader = front.read(plan)
    return plan.report(reader.tally, reader)


def _with_margins(
    frame: pd.DataFrame, plan: PredictionPlan, run: Callable[[PredictionPlan], pd.DataFrame]
) -> Result:
    """Add the totals of each value of the last key."""
    *others, last = plan.keys.by
    turned = replace(plan, keys=replace(plan.keys, by=[last, *others]))
    margins = run(turned)
    margins = margins[margins["level"].between(1, len(others))]
    keys = Call(plan).row_keys(frame)
    margin_keys = Call(turned).row_keys(margins).only([*range(1, len(others) + 1), 0])
    scores = [part.iloc[:, len(keys.names) :] for part in (frame, margins)]
    return Result(
        pd.concat(scores, ignore_index=True),
        GroupKeys.concat(keys, margin_keys),
        metrics=plan.metrics,
        level=plan.ci,
    )
