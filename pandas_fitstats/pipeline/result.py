"""From moments to a result: the values, the order of the groups, and the one builder of frames."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

from pandas_fitstats.arguments.call import Call
from pandas_fitstats.arguments.columns import Predictions
from pandas_fitstats.inference.verdicts import VERDICTS
from pandas_fitstats.keys.buffers import Array
from pandas_fitstats.keys.encoding import with_gaps
from pandas_fitstats.metrics.reasons import REASONS
from pandas_fitstats.metrics.table import METRICS
from pandas_fitstats.moments.pooling import Ranges
from pandas_fitstats.moments.state import Moments
from pandas_fitstats.moments.wide import Real, in_range, narrow
from pandas_fitstats.pipeline.cells import Key, Level
from pandas_fitstats.support.threads import scan

if TYPE_CHECKING:
    from pandas_fitstats.inference.jackknife import Design

Grids: TypeAlias = dict[str, np.ndarray]  # columns of a result, each groups × pairs × metrics

_BLOCK = 1 << 14

_ROLLED_UP = np.iinfo(np.int64).max  # as a code, it sorts a total after its groups

_INTERNALS = find_spec("pandas.api.internals") and import_module("pandas.api.internals")  # from 3.0
_CATEGORIES: dict[Hashable, tuple[str, ...]] = {
    "reason": tuple(REASONS),
    "ci_reason": tuple(REASONS),
    "verdict": VERDICTS,
}


def evaluate(pairs: list[Moments], plan: Call) -> tuple[Grids, Grids]:
    """Give the values with their reasons, and the counts, a cache-sized block at a time."""
    groups = len(pairs[0])
    shape = groups, len(pairs), len(plan.metrics)
    scores: Grids = {"value": np.empty(shape), "reason": np.empty(shape, np.int8)}
    counts: Grids = {name: np.empty(shape, np.int64) for name in ("n", "n_dropped")}
    if plan.columns.weights is not None:
        counts |= {name: np.empty(shape) for name in ("weight_sum", "n_eff")}

    def fill(block: slice) -> None:
        for pair, all_groups in enumerate(pairs):
            moments = all_groups if groups <= _BLOCK else all_groups[block]
            block_counts = counts_of(moments, plan)
            for position, metric in enumerate(plan.metrics):
                at = block, pair, position
                scores["value"][at], scores["reason"][at] = metric.evaluate(moments, plan.counting)
                for name, count in block_counts.items():
                    counts[name][at] = count

    scan(fill, groups, _BLOCK)
    return scores, counts


def counts_of(moments: Moments, plan: Call) -> dict[str, np.ndarray]:
    """Give the last columns of a result."""

    def effective(weight: Real, squares: Real) -> Real:
        return weight * weight / (squares + (moments.n == 0))

    counts = {"n": moments.n, "n_dropped": moments.rows - moments.n}
    if plan.columns.weights is not None:
        counts["weight_sum"] = counts["n_eff"] = narrow(moments.weight)
        if not plan.counting.frequency:
            counts["n_eff"] = narrow(in_range(effective, moments.weight, moments.weight_squares))
    return counts


@dataclass(eq=False, repr=False)
class Layout:
    keys: list[Key]
    depth: np.ndarray | None  # with totals, each group's level
    moments: list[Moments]
    order: np.ndarray | slice  # each group's position among the levels laid end to end
    design: Design | None = None  # of the units, if the call has intervals

    def __len__(self) -> int:
        return len(self.moments[0])

    def key_columns(self) -> list[tuple[Hashable, Any]]:
        """Give each key's name, and its value in each group."""
        if self.depth is None:
            return [(key.name, key.labels(key.codes)) for key in self.keys]
        return [(key.name, _with_totals(key)) for key in self.keys]

    def in_order(self, by_level: list[Grids]) -> Grids:
        """Join the grids of all levels, whose first axis is the groups."""
        return {
            name: np.concatenate([level[name] for level in by_level])[self.order]
            for name in by_level[0]
        }


def by_pair(pairs: list[Grids]) -> Grids:
    """Put the columns of each pair side by side, in grids of groups × pairs."""
    return {name: np.stack([pair[name] for pair in pairs], axis=1) for name in pairs[0]}


def lay_out(levels: list[Level], plan: Call) -> Layout:
    """Order the groups of all levels. Their keys are those of ``by``, and then any period."""
    plan.check_size(sum(len(level.groups) for level in levels))
    finest, keys, count = levels[0].groups, plan.keys, len(plan.keys.by)
    design = levels[0].units[0].design if levels[0].units else None
    if len(levels) == 1 and keys.sort:
        depth = np.full(len(finest), count) if keys.totals else None
        return Layout(finest.keys, depth, finest.moments, slice(None), design)

    def codes_of(level: Level, position: int) -> np.ndarray:
        if position >= count:  # a window's period
            return level.groups.keys[-1].codes
        if position >= level.depth:
            return np.full(len(level.groups), _ROLLED_UP)
        return level.groups.keys[position].codes

    columns = [
        np.concatenate([codes_of(level, position) for level in levels])
        for position in range(len(finest.keys))
    ]
    depth = np.concatenate([np.full(len(level.groups), level.depth) for level in levels])
    order = np.lexsort(columns[::-1]) if len(levels) > 1 else np.arange(len(depth))
    if not keys.sort and count:
        first = np.concatenate([level.groups.first for level in levels])  # type: ignore[type-var]
        sorted_codes = [codes[order] for codes in columns[:count]]
        order = order[_by_first_row(sorted_codes, first[order], nested=keys.totals)]

    pairs = zip(*(level.groups.moments for level in levels), strict=True)
    return Layout(
        [key._replace(codes=codes[order]) for key, codes in zip(finest.keys, columns, strict=True)],
        depth[order] if keys.totals else None,
        [Moments.concat(parts)[order] for parts in pairs],
        order,
        design,
    )


def _by_first_row(columns: list[np.ndarray], first: np.ndarray, nested: bool) -> np.ndarray:
    """Reorder sorted groups by their first rows. Under totals, each prefix stays together."""
    ranks = []
    for depth in range(1 if nested else len(columns), len(columns) + 1):
        runs = Ranges.of_runs(columns[:depth], len(first))
        earliest = np.repeat(np.minimum.reduceat(first, runs.first), runs.length)
        ranks.append(np.where(columns[depth - 1] == _ROLLED_UP, _ROLLED_UP, earliest))
    return np.lexsort(ranks[::-1])


def _with_totals(key: Key) -> Any:
    """Give the key's values, and a missing one where it is rolled up."""
    applies = key.codes != _ROLLED_UP
    values = key.labels(key.codes[applies])
    if isinstance(values, np.ndarray) and values.dtype.kind in "biu":
        values = pd.array(values)  # nullable, so that the gaps do not make it float
    return with_gaps(values, applies)


class LabelColumn(NamedTuple):
    """A categorical column, such as the models' names. A result repeats it to its length."""

    codes: np.ndarray
    dtype: pd.CategoricalDtype

    @classmethod
    def of(cls, labels: Sequence[Hashable], each: int = 1) -> LabelColumn:
        """Give each label so many rows."""
        return _coded(each, *labels)

    def take(self, positions: np.ndarray) -> LabelColumn:
        return LabelColumn(self.codes[positions], self.dtype)

    def filling(self, rows: int) -> pd.Categorical:
        times = rows // max(len(self.codes), 1)
        codes = np.frombuffer(bytearray(self.codes.data) * times, self.codes.dtype)  # beats np.tile
        return _categorical(codes, self.dtype)


def pair_labels(columns: Predictions, each: int = 1) -> dict[Any, Any]:
    """Name the two columns of each pair, under the names of the method's arguments."""
    actuals, predictions = zip(*columns.pairs, strict=True)
    return {
        columns.actuals[0].argument: LabelColumn.of(actuals, each),
        columns.predictions[0].column.argument: LabelColumn.of(predictions, each),
    }


def build_result(
    layout: Layout, columns: Mapping[Any, Any], rows: int | np.ndarray
) -> pd.DataFrame:
    """Put the layout's keys before these columns.

    ``rows`` says how many rows every group has, or else which group each row is of. A column is a
    ``LabelColumn``, or an array with the groups along its first axis. Reasons and verdicts
    are given as their codes.
    """
    length = len(layout) * rows if isinstance(rows, int) else len(rows)
    arrays: dict[Hashable, Array] = {}
    if layout.depth is not None:
        arrays["level"] = _for_rows(layout.depth, rows)
    for name, values in columns.items():
        if isinstance(values, LabelColumn):
            arrays[name] = values.filling(length)
        elif name in _CATEGORIES and values.dtype.kind == "i":  # a variable may bear such a name
            arrays[name] = _categorical(values.ravel(), _dtype(*_CATEGORIES[name]))
        else:
            arrays[name] = values.ravel() if isinstance(values, np.ndarray) else values

    if "n_units" in arrays:
        arrays["n_units"] = arrays.pop("n_units")  # last, after the counts of rows

    keys: dict[Hashable, Array] = {}
    for position, (name, values) in enumerate(layout.key_columns()):
        if name is None:
            name = "key" if len(layout.keys) == 1 else f"key_{position}"
        while name in arrays or name in keys:
            name = f"{name}_key"
        keys[name] = _for_rows(values, rows)

    labels = _index(*keys, *arrays).copy(deep=True)  # before pandas 3.1, users can write to it
    return _frame([*keys.values(), *arrays.values()], labels)


def described(result: pd.DataFrame, plan: Call, method: str | None) -> pd.DataFrame:
    """Note how any intervals were made, and how to show the metrics that the user has made."""
    if method is not None:
        result.attrs["method"] = method
    if made := [metric for metric in plan.metrics if metric is not METRICS.get(metric.name)]:
        result.attrs["metrics"] = {metric.name: metric.presentation() for metric in made}
    return result


def _for_rows(of_groups: Any, rows: int | np.ndarray) -> Array:
    return of_groups.repeat(rows) if isinstance(rows, int) else of_groups.take(rows)


def _frame(arrays: list[Array], labels: pd.Index) -> pd.DataFrame:
    index = pd.RangeIndex(len(arrays[0]))
    are_bare = all(
        isinstance(array, np.ndarray | ExtensionArray) and len(array) == len(index)
        for array in arrays
    )
    if _INTERNALS and are_bare:  # it spares a tenth of a small call
        blocks = [array[None] if isinstance(array, np.ndarray) else array for array in arrays]
        placed = list(zip(blocks, np.arange(len(blocks))[:, None], strict=True))
        return _INTERNALS.create_dataframe_from_blocks(placed, index, labels)
    # The constructor would look for text or times in an array of objects.
    columns = [
        pd.Series(array, dtype=object) if array.dtype == object else array for array in arrays
    ]
    result = pd.DataFrame(dict(enumerate(columns)), index, copy=False)
    result.columns = labels
    return result


def _categorical(codes: np.ndarray, dtype: pd.CategoricalDtype) -> pd.Categorical:
    return pd.Categorical.from_codes(codes, dtype=dtype, validate=False)  # type: ignore[arg-type]


@lru_cache(maxsize=256, typed=True)
def _coded(each: int, *labels: Hashable) -> LabelColumn:
    known = [label for label in dict.fromkeys(labels) if pd.isna(label) is not True]  # type: ignore[call-overload]
    code_of = {label: code for code, label in enumerate(known)}
    codes = [code_of.get(label, -1) for label in labels]
    smallest = np.int8 if len(known) < 127 else np.int32
    return LabelColumn(np.array(codes, smallest).repeat(each), _dtype(*known))


@lru_cache(maxsize=256, typed=True)
def _dtype(*categories: Hashable) -> pd.CategoricalDtype:
    index = _index(*categories)
    values = index.to_numpy(copy=True)
    values.flags.writeable = False  # results share it, and before pandas 3.1 users can write to it
    return pd.CategoricalDtype(pd.Index(values, dtype=index.dtype, copy=False, tupleize_cols=False))


@lru_cache(maxsize=256, typed=True)
def _index(*labels: Hashable) -> pd.Index:
    """An index of text takes longer to make than a small frame takes to score."""
    return pd.Index(list(labels), tupleize_cols=False)
