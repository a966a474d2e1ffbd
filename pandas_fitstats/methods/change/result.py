"""The result of ``change``: each group's score before and after, and its part in the total's."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pandas_fitstats.inference.sides import Contrast, Sides
from pandas_fitstats.inference.verdicts import judged
from pandas_fitstats.inputs.keys import KeyColumn, resolve
from pandas_fitstats.methods.change.options import Periods
from pandas_fitstats.methods.change.sides import side_by_side
from pandas_fitstats.request import option_sets
from pandas_fitstats.request.keys import Keys, SideKey
from pandas_fitstats.request.metrics import MetricLike, check_comparable, parse_metric
from pandas_fitstats.request.options import Options, refuse_units_without_ci
from pandas_fitstats.request.sources import ColumnsLike
from pandas_fitstats.stats.reasons import CODE, DEFINED, first_reason
from pandas_fitstats.stats.shares import rate_and_mix, weight_share
from pandas_fitstats.stats.wide import quiet
from pandas_fitstats.tally.batches import Batch, batches_of, one_batch
from pandas_fitstats.tally.evaluation import Grids
from pandas_fitstats.tally.front import FrameFront, Front
from pandas_fitstats.tally.layout import by_pair, lay_out
from pandas_fitstats.tally.plan import Encode, PredictionPlan, counting_of
from pandas_fitstats.tally.reading import FrameReader, PredictionReader
from pandas_fitstats.tally.repeats import refuse_repeated_observations
from pandas_fitstats.tally.result import LabelColumn, build_result, pair_labels
from pandas_fitstats.tally.tally import Level, Tally
from pandas_fitstats.tally.times import holds_times, levels_of

_OUT_OF_RANGE = CODE["out_of_range"]
_HEAD = 1 << 14  # rows that often show a time twice


@dataclass(eq=False, repr=False, kw_only=True)
class Change(PredictionPlan):
    periods: Periods
    adjust: str | None
    expects_times: bool  # chunks have ``on`` as their units before its values can be seen

    def read(self, frame: pd.DataFrame, encode: Encode = KeyColumn.encode) -> PredictionReader:
        reader = super().read(frame, encode)
        if self.expects_times:
            values = reader.key_columns[-1].values
            if not holds_times(values) and values.notna().any():
                raise ValueError(replace(self, keys=replace(self.keys, cluster=[])).needs_rows())
        return reader

    def answer(self, reader: FrameReader) -> pd.DataFrame:
        if self.ci is not None:
            refuse_repeated_observations(reader)
        return self._report_on(batches_of(reader, self), check_sides=True)

    def report(self, cells: Tally, reader: FrameReader | None) -> pd.DataFrame:
        return self._report_on(one_batch(cells, reader), check_sides=True)

    def empty_report(self, cells: Tally) -> pd.DataFrame:
        return self._report_on(one_batch(cells, None), check_sides=False)

    def _report_on(self, batches: Iterable[Batch], check_sides: bool) -> pd.DataFrame:
        by_level: dict[int, Level] = {}
        of_pairs: dict[int, list[Grids]] = {}  # the columns of each level

        def add(batch: Batch) -> None:
            if check_sides:
                self.periods.refuse_empty_sides(batch.cells().keys[0])
            sided = side_by_side(batch.cells(), self, batch.reader)
            by_level.update(enumerate(level for level, _ in sided))
            for position, pair in enumerate(batch.positions):
                of_pairs[pair] = self._of_pair([sides[position] for _, sides in sided])

        for batch in batches:
            add(batch)
        layout, pairs = lay_out(list(by_level.values()), self), range(len(self.columns))
        grids = layout.in_order(
            [by_pair([of_pairs[pair][number] for pair in pairs]) for number in by_level]
        )
        if self.ci is not None:
            worse = grids["diff"] * self.metrics[0].better < 0
            grids |= judged(grids["p_value"], worse, self.adjust, self.ci)
        labels = pair_labels(self.columns) | {"metric": LabelColumn.of([self.metrics[0].name])}
        return build_result(layout, labels | grids, len(self.columns))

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
            difference = Contrast.of(metric, sides, self.ci).difference()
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
        return columns | {"n_before": groups[0].n, "n_after": groups[1].n} | tests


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
        check_comparable(chosen, "change with ci=")
        if chosen.name == "sse":
            raise ValueError("'sse' grows with the rows, so change cannot judge it. Use 'mse'.")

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


def _may_be_units(periods: Periods, keys: Keys) -> bool:
    """The values of ``on`` cannot be, where the missing one is selected: it is no unit."""
    return not keys.cluster and keys.serial is not False and not periods.selects_missing


def _times_hold_several_rows(front: Front[Any], on: Hashable, options: Options) -> bool:
    """Where each time is one row, the rows in order are the same units, and far cheaper."""
    values = resolve(front.schema(), on, "on").values
    if not holds_times(values):
        return False
    times = pd.Index(values)
    if options["weight_kind"] == "frequency" or times.hasnans:
        return True
    is_sorted = times.is_monotonic_increasing  # then pandas knows at once if they are unique
    return not ((is_sorted or times[:_HEAD].is_unique) and times.is_unique)


def _index_of_times(front: Front[Any]) -> pd.Grouper:
    if not isinstance(front, FrameFront):
        return pd.Grouper(level=0)
    levels = levels_of(front.schema().index)
    of_times = [position for position, level in enumerate(levels) if holds_times(level)]
    if len(of_times) != 1:
        raise TypeError(
            "on is left out, so the index must hold the times, in one level. "
            "Pass on= with the label of the column that tells before from after."
        )
    return pd.Grouper(level=of_times[0])
