"""The options of a table, and which group, model and measure they put in each row and column."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pandas_fitstats.display.labels import GroupKeys, distinct
from pandas_fitstats.display.notes import explained
from pandas_fitstats.display.tables import markup
from pandas_fitstats.display.tables.contents import BLANK, Badness, Contents, Measure, with_blank
from pandas_fitstats.display.tables.markup import Caption
from pandas_fitstats.display.tables.styler import Table
from pandas_fitstats.metrics.metric import Metric
from pandas_fitstats.metrics.table import metric_named
from pandas_fitstats.support.checks import choice, whole_number

_MOST_VALUES = 100_000  # a page of more is too slow to build and to open
_MOST_DIGITS = 20


class TableOptions(NamedTuple):
    decimals_of_all: int | None = None
    decimals_by_name: Mapping[str, int] = {}
    models_down: bool = False
    sort_by: int | None = None  # the position of a metric
    key_across: int | None = None  # the position of a key
    is_brief: bool = False  # digits that an interval makes meaningless are left out

    def decimals(self, name: str) -> int | None:
        return self.decimals_by_name.get(name, self.decimals_of_all)


def checked_options(
    metrics: Sequence[Metric], keys: Sequence[Sequence[Hashable]], **given: Any
) -> TableOptions:
    """Find what the options of ``table`` name. Each key comes as the names that it goes by."""
    digits, sort_by, columns = given["digits"], given["sort_by"], given["columns"]
    by_metric = digits if isinstance(digits, Mapping) else {}
    return TableOptions(
        decimals_of_all=None if digits is None or digits is by_metric else _decimals(digits),
        decimals_by_name={
            metrics[_position_of_metric("digits", metric, metrics)].name: _decimals(count)
            for metric, count in by_metric.items()
        },
        models_down=choice("models", given["models"], ["columns", "rows"]) == "rows",
        sort_by=None if sort_by is None else _position_of_metric("sort_by", sort_by, metrics),
        key_across=None if columns is None else _position_of_key(columns, keys),
    )


def _decimals(given: object) -> int:
    count = whole_number("digits", given, 0)
    if count > _MOST_DIGITS:
        raise ValueError(f"digits must be at most {_MOST_DIGITS}, not {count}.")
    return count


def _position_of_metric(argument: str, given: object, metrics: Sequence[Metric]) -> int:
    """Find a metric by its name, or by the title under which it is shown."""
    name = given.name if isinstance(given, Metric) else given
    names = [metric.name for metric in metrics]
    for known in (names, [metric.title for metric in metrics]):
        if isinstance(name, str) and name in known:
            return known.index(name)
    if isinstance(name, str) and (spelled := metric_named(name)) and spelled.name in names:
        return names.index(spelled.name)
    raise ValueError(
        f"{argument} must name a metric of the table, not {name!r}. "
        f"Choose from {', '.join(map(repr, names))}, or add it to metrics=."
    )


def _position_of_key(given: object, keys: Sequence[Sequence[Hashable]]) -> int:
    name = given.key if isinstance(given, pd.Grouper) else given  # type: ignore[attr-defined]
    if isinstance(name, pd.Series):
        name = name.name
    if pd.api.types.is_hashable(name):
        for position, names in enumerate(keys):
            if str(name) in names:
                return position
    choices = (
        f"Choose from {', '.join(repr(names[0]) for names in keys)}, or add" if keys else "Add"
    )
    raise ValueError(f"columns must name one key of by, not {name!r:.80}. {choices} it to by=.")


def check_table_size(values: float) -> None:
    if values > _MOST_VALUES:
        raise ValueError(
            f"The table would hold {values:,.0f} values, and the limit is {_MOST_VALUES:,}. "
            "Use fewer groups, or summary."
        )


class _Crossing(NamedTuple):
    """The groups, by the keys that go down and the one that goes across."""

    down: GroupKeys
    across: GroupKeys  # with no key, it has one group
    group_at: np.ndarray  # down × across, and -1 where there is none


class _Column(NamedTuple):
    across: int
    measure: Measure
    model: int | None  # None where each row has its own


def arranged(contents: Contents, options: TableOptions) -> Table:
    if options.sort_by is not None and not contents.rankings:
        raise ValueError("This kind of table has an order of its own. Leave sort_by out.")
    ranking = None if options.sort_by is None else contents.rankings[options.sort_by]
    models_down, key_across = options.models_down, options.key_across
    crossing = _crossing(contents.keys, key_across)
    sentences, measures = contents.sentences, contents.counts + contents.measures
    if key_across is not None and contents.counts_in_words:
        sentences, measures = [*sentences, contents.counts_in_words], contents.measures
    titles = distinct(measure.title for measure in measures)
    measures = [
        measure._replace(title=title) for measure, title in zip(measures, titles, strict=True)
    ]

    rows, model_order = _order(crossing, len(contents.models), ranking, models_down)
    if models_down:
        rows, models = rows.repeat(len(contents.models)), model_order[rows].ravel()
        is_present = with_blank(contents.is_present, False)[crossing.group_at].any(axis=1)
        rows, models = rows[is_present[rows, models]], models[is_present[rows, models]]
        models_across: list[int | None] = [None]
    else:
        models = np.zeros(len(rows), np.intp)
        is_leaderboard = not crossing.down.names and len(rows) == 1
        models_across = list(model_order[0] if is_leaderboard else range(len(contents.models)))
    columns = [
        _Column(across, measure, model)
        for across in range(crossing.across.count)
        for measure in measures
        for model in ([0] if measure.is_shared and not models_down else models_across)
        if model is None or not measure.is_blank(model)
    ]

    cells, css = _filled(crossing, columns, rows, models)
    frame = pd.DataFrame(
        {position: [cell.value for cell in column] for position, column in enumerate(cells.T)},
        range(len(rows)),
    )
    frame.index = _index(crossing.down, rows, contents, models if models_down else None)
    frame.columns = _headings(crossing.across, columns, contents.models, len(measures))
    is_rolled_up = np.zeros((len(rows), frame.index.nlevels), bool)
    is_rolled_up[:, : len(crossing.down.names)] = ~crossing.down.applies[rows]
    is_rolled_up = np.logical_or.accumulate(is_rolled_up, axis=1)
    reasons = explained({cell.reason for cell in cells.flat})
    return Table.of(frame, cells, css, is_rolled_up, Caption.of(sentences, reasons, contents.bold))


def _crossing(keys: GroupKeys, key_across: int | None) -> _Crossing:
    if key_across is None:
        no_key = GroupKeys([], [], np.ones((1, 0), bool))
        return _Crossing(keys, no_key, np.arange(keys.count)[:, None])
    sort = _is_sorted(keys)
    row_of_group, down = _distinct_in_order(keys.without(key_across), sort)
    column_of_group, across = _distinct_in_order(keys.only([key_across]), sort)
    check_table_size(down.count * across.count)
    group_at = np.full((down.count, across.count), -1)
    group_at[row_of_group, column_of_group] = range(keys.count)
    return _Crossing(down, across, group_at)


def _is_sorted(keys: GroupKeys) -> bool:
    """In a sorted result, January comes first even if the first region has no rows in it."""
    try:
        ranks = keys.ranks(sort=True)[~keys.is_total]
    except TypeError:  # keys that have no order
        return False
    return bool((np.lexsort(ranks.T[::-1]) == np.arange(len(ranks))).all())


def _distinct_in_order(keys: GroupKeys, sort: bool) -> tuple[np.ndarray, GroupKeys]:
    """Give each group's place among the distinct ones, and those."""
    _, first_groups, places = np.unique(
        keys.ranks(sort), return_index=True, return_inverse=True, axis=0
    )
    return places.ravel(), keys.take(first_groups)


def _order(
    crossing: _Crossing, models: int, ranking: Badness | None, models_down: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Give the order of the groups that go down, and that of the models in each."""
    as_they_come = np.arange(crossing.down.count)
    if ranking is None:
        return as_they_come, np.tile(np.arange(models), (crossing.down.count, 1))
    of_models = _by_row(ranking.among_models, crossing)
    contest_of = np.empty(of_models.shape, np.intp)  # competitors stay together
    for contest, competitors in enumerate(ranking.contests):
        contest_of[:, competitors] = contest
    model_order = np.lexsort([of_models, contest_of])
    if models_down and models > 1:
        return as_they_come, model_order
    of_best_model = np.fmin.reduce(_by_row(ranking.among_groups, crossing), axis=1)
    return _groups_best_first(of_best_model, crossing.down), model_order


def _groups_best_first(badness: np.ndarray, keys: GroupKeys) -> np.ndarray:
    """Order the groups. A total stays below its groups, which move with it."""
    ranks, last = np.argsort(np.argsort(badness, kind="stable")), len(badness)
    if not keys.is_total.any():
        return np.argsort(ranks)
    by_level = []
    for level in range(1, len(keys.names) + 1):
        family, first_members = keys.only(range(level)).numbered()
        is_head = ~keys.applies[:, level:].any(axis=1)
        rank_of_family = ranks[first_members]  # unless its total is there
        rank_of_family[family[is_head]] = ranks[is_head]
        by_level.append(np.where(keys.applies[:, level - 1], rank_of_family[family], last))
    return np.lexsort(by_level[::-1])


def _by_row(badness: np.ndarray, crossing: _Crossing) -> np.ndarray:
    """Take the badness of a row's total, or else the mean over the key that goes across."""
    by_place = with_blank(badness, np.nan)[crossing.group_at]
    if crossing.across.is_total.any():
        by_place = by_place[:, crossing.across.is_total]
    return np.ma.masked_invalid(by_place).mean(axis=1).filled(np.nan)


def _filled(
    crossing: _Crossing, columns: list[_Column], rows: np.ndarray, model_of_row: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Give the ``Cell`` and the CSS of each place."""
    cells, css = np.empty((2, len(rows), len(columns)), object)
    padded = {}
    for position, (across, measure, model) in enumerate(columns):
        if measure.title not in padded:
            of_measure = np.broadcast_to(measure.css, measure.cells.shape)
            padded[measure.title] = with_blank(measure.cells, BLANK), with_blank(of_measure, "")
        places = crossing.group_at[rows, across], model_of_row if model is None else model
        cells[:, position], css[:, position] = (grid[places] for grid in padded[measure.title])

    is_undefined = np.frompyfunc(lambda cell: pd.isna(cell.value), 1, 1)(cells).astype(bool)
    css[is_undefined] = markup.css(markup.UNDEFINED)
    in_total_column = crossing.across.is_total[[column.across for column in columns]]
    is_total = crossing.down.is_total[rows, None] | in_total_column
    css[is_total] = markup.css([markup.TOTAL]) + css[is_total]
    return cells, css


def _index(
    keys: GroupKeys, rows: np.ndarray, contents: Contents, models: np.ndarray | None
) -> pd.Index:
    names, labels = keys.names, keys.texts(rows)
    if models is not None:
        names = [*names, contents.model_name]
        labels = [
            (*texts, contents.models[model]) for texts, model in zip(labels, models, strict=True)
        ]
    if len(names) > 1:
        return pd.MultiIndex.from_tuples(labels, names=distinct(names))
    if not names:
        return pd.Index(["All rows"] * len(rows), dtype=object)
    return pd.Index([text for (text,) in labels], name=names[0], dtype=object)


def _headings(
    across: GroupKeys, columns: list[_Column], models: list[str], measures: int
) -> pd.Index:
    """Head the columns by the key, the measure and the model, as far as those tell them apart."""
    levels: list[tuple[str | None, list[str]]] = []
    if any(column.measure.title for column in columns):
        levels.append((None, [column.measure.title for column in columns]))
    if across.names:
        texts = across.joined(np.arange(across.count))
        of_key = across.names[0], [texts[column.across] for column in columns]
        # A lone measure stands once, above all the values of the key.
        levels.insert(1 if measures == 1 else 0, of_key)
    has_models = any(column.model is not None for column in columns)
    if has_models and (len(models) > 1 or not levels):
        named = [
            "" if column.measure.is_shared else models[column.model or 0] for column in columns
        ]
        levels.append((None, named))
    if len(levels) < 2:
        name, labels = levels[0] if levels else (None, [])
        return pd.Index(labels, name=name)
    names, arrays = zip(*levels, strict=True)
    return pd.MultiIndex.from_arrays(arrays, names=names)
