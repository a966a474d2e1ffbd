"""``change``: each group's score before and after, and its part in the change of the total."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pandas_fitstats.arguments import option_sets
from pandas_fitstats.arguments.call import counting_of
from pandas_fitstats.arguments.columns import ColumnsLike
from pandas_fitstats.arguments.keys import Keys, SideKey
from pandas_fitstats.arguments.metrics import MetricLike, check_comparable, parse_metric
from pandas_fitstats.arguments.options import Options, refuse_units_without_ci
from pandas_fitstats.inference.differences import test_name
from pandas_fitstats.inference.estimate import percent, z_quantile
from pandas_fitstats.inference.standings import badness, is_ranked
from pandas_fitstats.inference.two_samples import Side, Sides, between_sides
from pandas_fitstats.inference.verdicts import INCONCLUSIVE, adjusted, adjustment_phrase, verdicts
from pandas_fitstats.inputs.key_columns import KeyColumn, resolve
from pandas_fitstats.inputs.selection import examples, selected
from pandas_fitstats.inputs.times import holds_times, time_levels
from pandas_fitstats.metrics.metric import Metric, Share
from pandas_fitstats.metrics.reasons import CODE, DEFINED, first_reason
from pandas_fitstats.moments.state import Moments
from pandas_fitstats.moments.terms import Term
from pandas_fitstats.moments.wide import Real, in_range, narrow, quiet
from pandas_fitstats.pipeline.cells import Cells, Key, Level
from pandas_fitstats.pipeline.evidence import FIRST, NEITHER, SECOND, side_by_side
from pandas_fitstats.pipeline.front import FrameFront, Front
from pandas_fitstats.pipeline.plan import PredictionPlan
from pandas_fitstats.pipeline.reader import Batch, Encode, PredictionReader
from pandas_fitstats.pipeline.result import (
    Grids,
    LabelColumn,
    build_result,
    by_pair,
    described,
    lay_out,
    pair_labels,
)
from pandas_fitstats.support.checks import column_label

_SIDES = {FIRST: "before", SECOND: "after"}
_EXAMPLES = 20
# The further share of its rows that a side must drop to be denied its lead. Gaps in the actual
# count too, and a few more of those in the past must not hide a model that has got worse.
_CLEARLY_MORE_AFTER, _CLEARLY_MORE_BEFORE = 0.01, 0.1

_OUT_OF_RANGE = CODE["out_of_range"]
_HEAD = 1 << 14  # rows that often show a time twice


class Periods(NamedTuple):
    on: Hashable | None  # None stands for the index
    before: object
    after: object

    @property
    def column(self) -> str:
        return "index" if self.on is None else f"column {self.on!r}"

    @property
    def note(self) -> str:
        name = "the index" if self.on is None else getattr(self.on, "key", self.on)
        return f"Before is {name} {_worded(self.before)}, and after is {_worded(self.after)}."

    @property
    def spans_values(self) -> bool:
        """Say if a side may hold several values of ``on``."""
        return any(isinstance(side, slice | list) for side in (self.before, self.after))

    @property
    def selects_missing(self) -> bool:
        sides = [side if isinstance(side, list) else [side] for side in (self.before, self.after)]
        return any(pd.isna(value) is True for side in sides for value in side)

    def side_of(self, values: pd.Series) -> pd.api.extensions.ExtensionArray:
        """Give each row's side. If one is empty, a few others bear their values, for the error."""
        before, after = (self._selected(values, side) for side in _SIDES.values())
        if (both := before & after).any():
            name = "the index" if self.on is None else repr(self.on)
            raise ValueError(
                f"before and after both select the rows where {name} is "
                f"{_shown(values.iloc[both.argmax()])}. A slice holds both its ends, as in .loc."
            )
        codes = NEITHER - 2 * before.view(np.int8) - after.view(np.int8)
        rows: dict[str, int] = {}
        if not (before.any() and after.any()):
            others = np.flatnonzero(codes == NEITHER)
            shown = others[examples(values.take(others), _EXAMPLES)]
            rows = {_shown(values.iloc[row]): row for row in shown}
            codes[list(rows.values())] = NEITHER + 1 + np.arange(len(rows))
        categories = pd.Index([*_SIDES.values(), "neither", *rows])
        return pd.Categorical.from_codes(codes, categories, validate=False)  # type: ignore[arg-type]

    def _selected(self, values: pd.Series, side: str) -> np.ndarray:
        wanted = getattr(self, side)
        try:
            return selected(values, wanted)
        except (TypeError, ValueError) as error:
            if not values.notna().any():  # then its dtype is only a guess, as in an empty chunk
                return np.zeros(len(values), bool)
            shown = _listed([_shown(value) for value in values.take(examples(values, _EXAMPLES))])
            raise TypeError(
                f"{side}={wanted!r:.200} cannot be compared with the {self.column}, whose "
                f"dtype is {values.dtype} and whose values include {shown}. {error}"
            ) from error

    def refuse_empty_sides(self, side: Key) -> None:
        codes = np.flatnonzero(np.bincount(side.codes))
        given = {code: f"{name}={getattr(self, name)!r:.200}" for code, name in _SIDES.items()}
        if empty := [text for code, text in given.items() if code not in codes]:
            texts = list(side.labels(codes[codes > NEITHER]))
            others = [text for text in given.values() if text not in empty]
            beside = f", beside those of {others[0]}," if others else ""
            values = f"values such as {_listed(texts)}" if texts else "no values"
            raise ValueError(
                f"There are no rows for {' or '.join(empty)}. "
                f"The {self.column} has{beside} {values}."
            )


def parse_periods(on: Hashable | None, before: object, after: object) -> Periods:
    label = None if on is None else column_label("on", on)
    return Periods(label, _side(before, "before"), _side(after, "after"))


def _side(wanted: Any, argument: str) -> object:
    if isinstance(wanted, slice) and wanted.step is not None:
        raise ValueError(f"{argument} is a slice with a step. List the values instead.")
    if isinstance(wanted, tuple) and len(wanted) == 2:
        raise TypeError(
            f"{argument} is a pair, which may mean two values or all between them. "
            f"Pass the list {list(wanted)!r:.200}, or slice{wanted!r:.200} for the range."
        )
    if not pd.api.types.is_list_like(wanted):
        return wanted
    items = list(wanted)
    if len(items) > 2 and all(isinstance(item, bool | np.bool_) for item in items):
        raise TypeError(
            f"{argument} must hold values of the column on, not a mask of the rows. "
            f"Add the mask as a column, and pass its label as on with {argument}=True."
        )
    return items


def _shown(value: object) -> str:
    return repr(str(value)) if isinstance(value, str) else str(value).removesuffix(" 00:00:00")


def _worded(side: object) -> str:
    if not isinstance(side, slice):
        return _listed([_shown(value) for value in (side if isinstance(side, list) else [side])])
    ends = {"from": side.start, "up to": side.stop}
    return " ".join(f"{word} {_shown(end)}" for word, end in ends.items() if end is not None)


def _listed(texts: list[str]) -> str:
    if len(texts) >= _EXAMPLES:
        texts = [*texts[: _EXAMPLES // 2], "...", *texts[-_EXAMPLES // 2 :]]
    return ", ".join(texts)


@dataclass(eq=False, repr=False, kw_only=True)
class Change(PredictionPlan):
    periods: Periods
    adjust: str | None
    expects_times: bool  # chunks have ``on`` as their units before its values can be seen

    takes_batches = True

    def read(self, frame: pd.DataFrame, encode: Encode = KeyColumn.encode) -> PredictionReader:
        reader = super().read(frame, encode)
        if self.expects_times:
            values = reader.key_columns[-1].values
            if not holds_times(values, "on") and values.notna().any():
                raise ValueError(replace(self, keys=replace(self.keys, cluster=[])).needs_rows())
        return reader

    def report(self, batches: Iterable[Batch]) -> pd.DataFrame:
        return self._report(batches, check_sides=True)

    def empty_report(self, cells: Cells) -> pd.DataFrame:
        return self._report([Batch.of_all(cells)], check_sides=False)

    def _report(self, batches: Iterable[Batch], check_sides: bool) -> pd.DataFrame:
        by_level: dict[int, Level] = {}
        of_pairs: dict[int, list[Grids]] = {}  # the columns of each level
        methods = []

        def add(batch: Batch) -> None:
            if check_sides:
                self.periods.refuse_empty_sides(batch.cells.keys[0])
            sided = side_by_side(batch.cells, self, batch.reader)
            by_level.update(enumerate(level for level, _ in sided))
            methods.append(self._method(sided[-1].sides[0]))
            for position, pair in enumerate(batch.positions):
                of_pairs[pair] = self._of_pair([sides[position] for _, sides in sided])

        for batch in batches:
            add(batch)
            del batch  # before the next is summed
        layout, pairs = lay_out(list(by_level.values()), self), range(len(self.columns))
        grids = layout.in_order(
            [by_pair([of_pairs[pair][number] for pair in pairs]) for number in by_level]
        )
        if self.ci is not None:
            grids |= self._judged(grids, self.ci)
        labels = pair_labels(self.columns) | {"metric": LabelColumn.of([self.metrics[0].name])}
        result = build_result(layout, labels | grids, len(self.columns))
        result.attrs["note"] = self.periods.note
        return described(result, self, methods[0])

    def _method(self, sides: Sides) -> str | None:
        if self.ci is None:
            return None
        metric = self.metrics[0]
        variance = "the pooled variance" + ("" if metric.better else " or Welch's if larger")
        return (
            f"{percent(self.ci)} intervals by the two-sample {test_name(metric)} "
            f"{sides.first.design.phrase}, with {variance}, or paired where the sides share most "
            f"units{adjustment_phrase(self.adjust)}."
        )

    @quiet
    def _judged(self, grids: Grids, level: float) -> Grids:
        metric, p_values = self.metrics[0], grids["p_value"]
        p_adjusted = adjusted(p_values.ravel(), self.adjust).reshape(p_values.shape)
        worsening = badness(grids["after"], metric) - badness(grids["before"], metric)
        verdict = verdicts(p_adjusted, worsening > 0, level)
        if not metric.better:  # it may have crossed its ideal, to lie as far from it as it did
            crossed = (grids["after"] > metric.ideal) != (grids["before"] > metric.ideal)
            margin = (grids["ci_high"] - grids["ci_low"]) / 2
            verdict[crossed & (abs(worsening) < margin)] = INCONCLUSIVE
        # A model that skips its hard rows scores better on the others.
        verdict[_lacks_more(grids, level) * worsening < 0] = INCONCLUSIVE
        return {"p_adjusted": p_adjusted, "verdict": verdict}

    def _of_pair(self, by_level: list[Sides]) -> list[Grids]:
        """Give the columns of the groups, and then of the total if that is another level."""
        columns = [self._of_level(sides, by_level[-1]) for sides in by_level]
        if "rate" in columns[0] and len(by_level[0].first.groups):
            _add_up(columns[0], columns[-1])
        return columns

    @quiet
    def _of_level(self, sides: Sides, total: Sides) -> Grids:
        metric, tests = self.metrics[0], {}
        if self.ci is None:
            before, of_before = sides.first.evaluate(metric)
            after, of_after = sides.second.evaluate(metric)
            reason = first_reason(of_before, of_after)
        else:
            first, second = (Side.of(metric, side, self.ci) for side in sides)
            # A bias that stays as it is may come with errors of another size.
            difference = between_sides(first, second, pooled=bool(metric.better))
            before, after, reason = difference.reference, difference.value, difference.reason
            tests = difference.tested(self.ci)

        groups = sides.first.groups, sides.second.groups
        totals = total.first.groups, total.second.groups
        columns = {"before": before, "after": after, "diff": after - before, "reason": reason}
        columns["share_before"], columns["share_after"] = map(weight_share, groups, totals)
        if metric.loss is not None:
            columns["rate"], columns["mix"] = rate_and_mix(metric, groups, totals)
        for name in columns.keys() & {"diff", "rate", "mix"}:
            _undefine(columns, name, np.where(np.isinf(columns[name]), _OUT_OF_RANGE, DEFINED))
        columns["n_before"], columns["n_after"] = (side.n for side in groups)
        columns["n_dropped_before"], columns["n_dropped_after"] = (s.rows - s.n for s in groups)
        return columns | tests


def _lacks_more(grids: Grids, level: float) -> np.ndarray:
    """Give 1 where the second side drops clearly more of its rows, and −1 where the first does."""
    dropped = np.array([grids["n_dropped_before"], grids["n_dropped_after"]])
    rows = dropped + np.array([grids["n_before"], grids["n_after"]])
    before, after = dropped / rows
    overall = dropped.sum(axis=0) / rows.sum(axis=0)
    by_chance = z_quantile(level) * np.sqrt(overall * (1 - overall) * (1 / rows).sum(axis=0))
    clearly = np.where(after > before, _CLEARLY_MORE_AFTER, _CLEARLY_MORE_BEFORE)
    return np.sign(after - before) * (abs(after - before) > np.maximum(by_chance, clearly))


@quiet
def _add_up(groups: Grids, total: Grids) -> None:
    """Give the total the sums of the parts. Where it is undefined, so is every part."""
    of_total = total["reason"]
    for name in ("rate", "mix"):
        _undefine(groups, name, of_total)
        total[name] = groups[name].sum(keepdims=True)
        _undefine(total, name, np.where(np.isfinite(total[name]), DEFINED, _OUT_OF_RANGE))


def _undefine(columns: Grids, name: str, reason: np.ndarray) -> None:
    columns[name] = np.where(reason == DEFINED, columns[name], np.nan)
    earlier = columns["reason"]
    columns["reason"] = np.where(earlier == DEFINED, reason, earlier).astype(np.int8)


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
        _check_testable(chosen)

    on = _index_of_times(front) if periods.on is None else periods.on
    key = front.key_list(on, "on")[0] if periods.on is None else on
    keys = replace(front.keys(options, side=SideKey(key, periods.side_of)), totals=True)
    expects_times = False
    if options["ci"] is not None and _may_be_units(periods, keys):
        is_in_order = keys.serial and periods.spans_values
        expects_times = not (is_in_order or isinstance(front, FrameFront))
        if is_in_order or expects_times or _times_hold_several_rows(front, on, options):
            keys = replace(keys, cluster=[key])
    return Change(
        columns=front.predictions(actual, predicted, options, [chosen], scores_baseline=False),
        keys=keys,
        counting=counting_of(options),
        ci=options["ci"],
        metrics=[chosen],
        periods=periods,
        adjust=options["adjust"],
        expects_times=expects_times,
    )


def _check_testable(metric: Metric) -> None:
    if metric.is_sum:
        raise ValueError(
            f"{metric.name!r} grows with the rows, so change cannot judge it. "
            "Use a mean, such as 'mse' or 'bias'."
        )
    if metric.interval is None or not is_ranked(metric):
        check_comparable(metric, "change with ci=")


def _may_be_units(periods: Periods, keys: Keys) -> bool:
    """The values of ``on`` cannot be, where the missing one is selected: it is no unit."""
    return not keys.cluster and keys.serial is not False and not periods.selects_missing


def _times_hold_several_rows(front: Front[Any], on: Hashable, options: Options) -> bool:
    """Where each time is one row, the rows in order are the same units, and far cheaper."""
    values = resolve(front.schema(), on, "on").values
    if not holds_times(values, "on"):
        return False
    times = pd.Index(values)
    if options["weight_kind"] == "frequency" or times.hasnans:
        return True
    is_sorted = times.is_monotonic_increasing  # then pandas knows at once if they are unique
    return not ((is_sorted or times[:_HEAD].is_unique) and times.is_unique)


def _index_of_times(front: Front[Any]) -> pd.Grouper:
    if not isinstance(front, FrameFront):
        return pd.Grouper(level=0)
    of_times = time_levels(front.schema().index)
    if len(of_times) != 1:
        raise TypeError(
            "on is left out, so the index must hold the times, in one level. "
            "Pass on= with the label of the column that tells before from after."
        )
    return pd.Grouper(level=of_times[0])


def weight_share(groups: Moments, total: Moments) -> np.ndarray:
    return narrow(in_range(np.divide, groups.weight, total.weight))


def loss_of(metric: Metric) -> Term:
    assert metric.loss is not None, "The call was checked to name a mean of losses."
    return metric.loss


def loss_share(metric: Metric, groups: Moments, total: Moments) -> np.ndarray:
    """Give each group's part of the summed loss. That of a hit rate is the weight that missed."""

    def summed(moments: Moments) -> Real:
        losses = moments.terms[loss_of(metric)]
        return moments.weight - losses if isinstance(metric.interval, Share) else losses

    share = narrow(in_range(lambda part, whole: summed(part) / summed(whole), groups, total))
    return np.where(np.isfinite(share), share, np.nan)


def rate_and_mix(
    metric: Metric, groups: tuple[Moments, Moments], totals: tuple[Moments, Moments]
) -> tuple[np.ndarray, np.ndarray]:
    """Split the move of a mean of losses into that of each group's mean and that of its share.

    This is Kitagawa's decomposition, with the mix taken about the overall mean.
    """

    def mean(moments: Moments) -> Real:
        return moments.terms[loss_of(metric)] / moments.weight

    def split(before: Moments, after: Moments, start: Moments, end: Moments) -> tuple[Real, Real]:
        # A group that appears or vanishes has not got worse, so all its part is mix.
        mean_before: Real = np.where(before.n > 0, mean(before), mean(after))
        mean_after: Real = np.where(after.n > 0, mean(after), mean(before))
        share_before, share_after = before.weight / start.weight, after.weight / end.weight
        rate = (share_before + share_after) / 2 * (mean_after - mean_before)
        excess = (mean_before - mean(start)) + (mean_after - mean(end))
        mix = (share_after - share_before) * excess / 2
        if not metric.root:
            return rate, mix
        divisor = np.sqrt(mean(start)) + np.sqrt(mean(end))  # √b − √a = (b − a) / (√a + √b)
        divisor = np.where(divisor == 0, 1.0, divisor)
        return rate / divisor, mix / divisor

    absent = (groups[0].n == 0) & (groups[1].n == 0)
    rate, mix = (np.where(absent, 0.0, narrow(part)) for part in in_range(split, *groups, *totals))
    return rate + 0.0, mix + 0.0  # with no negative zero
