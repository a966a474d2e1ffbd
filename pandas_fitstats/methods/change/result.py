"""The result of ``change``: each group's score before and after, and its part in the total's."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pandas_fitstats.inference.contrast import rate_and_mix, weight_share
from pandas_fitstats.inputs.selection import examples, selected
from pandas_fitstats.methods.change.options import Periods
from pandas_fitstats.methods.change.sides import FIRST, NEITHER, SECOND, Sides, side_by_side
from pandas_fitstats.methods.compare import with_verdicts
from pandas_fitstats.request import option_sets
from pandas_fitstats.request.keys import SideKey
from pandas_fitstats.request.metrics import MetricLike, check_comparable, parse_metric
from pandas_fitstats.request.options import refuse_units_without_ci
from pandas_fitstats.request.sources import ColumnsLike
from pandas_fitstats.stats.reasons import CODE, DEFINED, first_reason
from pandas_fitstats.stats.wide import quiet
from pandas_fitstats.tally.evaluation import Grids, evaluate
from pandas_fitstats.tally.front import Front
from pandas_fitstats.tally.layout import lay_out
from pandas_fitstats.tally.plan import PredictionPlan, counting_of
from pandas_fitstats.tally.reading import FrameReader
from pandas_fitstats.tally.result import LabelColumn, build_result, pair_labels
from pandas_fitstats.tally.tally import Tally

_SIDES = ["before", "after", "neither"]
_EXAMPLES = 20


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Change(PredictionPlan):
    periods: Periods
    adjust: str | None

    def report(self, cells: Tally, reader: FrameReader | None) -> pd.DataFrame:
        _refuse_empty_sides(self.periods, cells)
        return _report(self, cells, reader)

    def empty_report(self, cells: Tally) -> pd.DataFrame:
        return _report(self, cells, None)


def plan_change(
    front: Front[Any],
    actual: ColumnsLike,
    predicted: ColumnsLike,
    periods: Periods,
    metric: MetricLike,
    given: Mapping[str, Any],
) -> Change:
    options = front.options(given, option_sets.CHANGE)
    refuse_units_without_ci(options)
    chosen = parse_metric(metric, options)
    if "within" in chosen.needs:
        raise ValueError("change has no 'r2_within'. Use metric='r2', whose groups are the same.")
    if options["ci"] is not None:
        check_comparable(chosen, "change with ci=")
    side = SideKey(periods.on, partial(_sides, periods=periods))
    return Change(
        columns=front.predictions(actual, predicted, options, [chosen]),
        keys=replace(front.keys(options, side=side), totals=True),
        counting=counting_of(options),
        ci=options["ci"],
        metrics=[chosen],
        periods=periods,
        adjust=options["adjust"],
    )


def _sides(values: pd.Series, periods: Periods) -> pd.api.extensions.ExtensionArray:
    """Give each row's side. If one is empty, a few other rows bear their values, for the error."""
    before, after = (_selected(values, periods, side) for side in _SIDES[:NEITHER])
    if (both := before & after).any():
        raise ValueError(
            f"before and after both select the rows where {periods.on!r} is "
            f"{_shown(values.iloc[both.argmax()])}. A slice holds both its ends, as in .loc."
        )
    codes = NEITHER - 2 * before.view(np.int8) - after.view(np.int8)
    texts: list[str] = []
    if not (before.any() and after.any()):
        others = np.flatnonzero(codes == NEITHER)
        rows = {_shown(values.iloc[i]): i for i in others[examples(values.take(others), _EXAMPLES)]}
        texts = list(rows)
        codes[list(rows.values())] = len(_SIDES) + np.arange(len(rows))
    return pd.Categorical.from_codes(codes, pd.Index([*_SIDES, *texts]), validate=False)  # type: ignore[arg-type]


def _selected(values: pd.Series, periods: Periods, side: str) -> np.ndarray:
    wanted = getattr(periods, side)
    try:
        return selected(values, wanted)
    except (TypeError, ValueError) as error:
        if not values.notna().any():  # then its dtype is only a guess, as in an empty chunk
            return np.zeros(len(values), bool)
        shown = _listed([_shown(x) for x in values.take(examples(values, _EXAMPLES))])
        raise TypeError(
            f"{side}={wanted!r:.200} cannot be compared with the column {periods.on!r}, whose "
            f"dtype is {values.dtype} and whose values include {shown}. {error}"
        ) from error


def _shown(value: object) -> str:
    return repr(str(value)) if isinstance(value, str) else str(value).removesuffix(" 00:00:00")


def _listed(texts: list[str]) -> str:
    if len(texts) >= _EXAMPLES:
        texts = [*texts[: _EXAMPLES // 2], "...", *texts[-_EXAMPLES // 2 :]]
    return ", ".join(texts)


def _refuse_empty_sides(periods: Periods, cells: Tally) -> None:
    side = cells.keys[0]
    codes = np.unique(side.codes)
    given = [f"{name}={getattr(periods, name)!r:.200}" for name in _SIDES[:NEITHER]]
    if empty := [given[code] for code in (FIRST, SECOND) if code not in codes]:
        texts = list(side.labels(codes[codes > NEITHER]))
        beside = "".join(f", beside those of {text}," for text in given if text not in empty)
        has = f"values such as {_listed(texts)}" if texts else "no values"
        raise ValueError(
            f"There are no rows for {' or '.join(empty)}. "
            f"The column {periods.on!r} has{beside} {has}."
        )


def _report(plan: Change, cells: Tally, reader: FrameReader | None) -> pd.DataFrame:
    found = side_by_side(cells, plan, reader)
    layout = lay_out([sides.level for sides in found], plan)
    parts = [_scores(sides, found[-1], plan) for sides in found]
    if "rate" in parts[0] and len(found[0].second[0]):
        _add_up(parts[0], parts[-1])
    grids = layout.in_order(parts)
    if plan.ci is not None:
        judged = {"value": grids["after"], "baseline_value": grids["before"]} | grids
        judged = with_verdicts(judged, plan, plan.adjust)
        grids |= {name: judged[name] for name in ("p_adjusted", "verdict")}

    labels = pair_labels(plan.columns) | {"metric": LabelColumn.of([plan.metrics[0].name])}
    return build_result(layout, {**labels, **grids}, len(plan.columns))


@quiet
def _scores(sides: Sides, total: Sides, plan: Change) -> Grids:
    """Give the columns of one level, each groups × pairs."""
    metric = plan.metrics[0]
    groups = list(zip(sides.level.groups.moments, sides.second, strict=True))
    totals = list(zip(total.level.groups.moments, total.second, strict=True))
    (before, n_before), (after, n_after) = (
        evaluate(side, plan) for side in (sides.level.groups.moments, sides.second)
    )
    grids = {"before": before["value"][..., 0], "after": after["value"][..., 0]}
    grids["diff"] = grids["after"] - grids["before"]
    grids["reason"] = first_reason(before["reason"], after["reason"])[..., 0]
    for side, name in enumerate(("share_before", "share_after")):
        shares = [weight_share(g[side], t[side]) for g, t in zip(groups, totals, strict=True)]
        grids[name] = np.stack(shares, axis=1)
    if metric.loss is not None:
        split = [
            rate_and_mix(metric.loss, metric.root, *x) for x in zip(groups, totals, strict=True)
        ]
        grids["rate"], grids["mix"] = np.stack(split, axis=2)
    for name in grids.keys() & {"diff", "rate", "mix"}:
        _undefine(grids, [name], np.where(np.isinf(grids[name]), CODE["out_of_range"], DEFINED))
    grids |= {"n_before": n_before["n"][..., 0], "n_after": n_after["n"][..., 0]}
    if plan.ci is not None:
        tests = sides.tested(plan, plan.ci)
        grids |= {name: np.stack([test[name][0] for test in tests], axis=1) for name in tests[0]}
    return grids


@quiet
def _add_up(groups: Grids, total: Grids) -> None:
    """Give the total the sums of the parts. Where it is undefined, so is every part."""
    _undefine(groups, ["rate", "mix"], total["reason"])
    for name in ("rate", "mix"):
        sums = np.ascontiguousarray(groups[name].T).sum(axis=1)[None]  # pairwise, along each row
        total[name] = sums
        _undefine(total, [name], np.where(np.isfinite(sums), DEFINED, CODE["out_of_range"]))


def _undefine(grids: Grids, names: list[str], reason: np.ndarray) -> None:
    for name in names:
        grids[name] = np.where(reason == DEFINED, grids[name], np.nan)
    grids["reason"] = np.where(grids["reason"] == DEFINED, reason, grids["reason"]).astype(np.int8)
