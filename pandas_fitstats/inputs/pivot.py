"""A long frame, with a row per model and observation, read as one with a column per model."""

import math
from collections.abc import Hashable
from itertools import combinations

import numpy as np
import pandas as pd

from pandas_fitstats.arguments.quantile_levels import checked_level, listed, matching
from pandas_fitstats.engine.sample import Codes, Column, column_of, floats
from pandas_fitstats.inputs.key_columns import KeyColumn, as_keys, resolve
from pandas_fitstats.inputs.numbers import real_numbers
from pandas_fitstats.keys import buffers
from pandas_fitstats.keys.encoding import take
from pandas_fitstats.keys.grouping import first_rows, group, occupied
from pandas_fitstats.metrics.quantiles import SAME_LEVEL
from pandas_fitstats.support.checks import as_list, is_label
from pandas_fitstats.support.threads import scan

# The pivoted frame may have this many predictions, or this many for each row of the long one.
MAX_CELLS, MAX_CELLS_PER_ROW = 20_000_000, 20


class Pivot:
    """Where each row belongs: in the column of its level and model, at its observation.

    Levels and models are sorted, and observations are in the order of their first rows.
    """

    def __init__(self, frame: pd.DataFrame, model: object, ids: object, quantile: object) -> None:
        self._frame, self._rows = frame, len(frame)
        self._labels = {"model": _labels(model), "quantile": _labels(quantile), "id": _labels(ids)}
        for (role, labels), (argument, later) in combinations(self._labels.items(), 2):
            if in_both := labels & later:
                raise ValueError(
                    f"{argument}: {in_both.pop()!r} names the {role}. Leave it out of {argument}."
                )
        model_keys, self._id_keys = _keys(frame, model, "model"), _keys(frame, ids, "id")
        if not self._rows:
            raise ValueError("long: the frame has no rows, and so names no model.")
        self._model, self.models = _models(model_keys, self._rows)
        self._level: Codes | None = None
        self.levels: list[float] = []
        if quantile is not None:
            key, *others = _keys(frame, quantile, "quantile")
            if others:
                raise ValueError("quantile must be one column, which holds each row's level.")
            self._level, self.levels = levels_of(key)
        self._observation, self._first = _observations(self._id_keys, self._rows)
        self._shape = max(len(self.levels), 1), len(self.models), len(self)
        self._check_size()
        filled = np.zeros(self._shape, bool)
        scan(lambda rows: filled.put(self._cells(rows), True), self._rows)
        self._refuse_repeats(self._rows - int(np.count_nonzero(filled)))
        self._has_rows = filled.any(axis=2)  # levels × models

    def __len__(self) -> int:
        return len(self._first)

    def spread(self, values: pd.Series, described: str, refuse_missing: bool) -> np.ndarray:
        """Give levels × models × observations of these numbers, with NaN where there is no row."""
        numbers = real_numbers(values, described, refuse_missing)
        numbers.verify()
        spread = np.full(math.prod(self._shape), np.nan)

        def place(rows: slice) -> None:
            spread[self._cells(rows)] = floats(numbers.read, rows)

        scan(place, self._rows)
        return spread.reshape(self._shape)

    def by_model(self, values: pd.Series, described: str, refuse_missing: bool) -> np.ndarray:
        """Give models × observations of numbers on which a model's quantiles must agree."""
        spread = self.spread(values, described, refuse_missing)
        if len(spread) == 1:
            return spread[0]
        highest = np.fmax.reduce(spread)
        if len(conflicts := np.argwhere(np.fmin.reduce(spread) < highest)):
            model, observation = conflicts[0]
            raise ValueError(
                f"{described} differs between the quantiles of {self.models[model]!r} at "
                f"{self._id_at(self._first[observation])}. Give it one value for a model and id."
            )
        return highest

    def refuse_absent_levels(self, read: list[float]) -> None:
        """A model that never gives one of these levels would leave no model a row to score."""
        for place, model in np.argwhere(~self._has_rows):
            if matching(self.levels[place], read) is not None:
                raise ValueError(
                    f"quantile: the model {self.models[model]!r} has no row of the level "
                    f"{listed([self.levels[place]])}, which this call reads. Keep the levels that "
                    "all models share, leave that model out, or pass missing='pairwise'."
                )

    def on_rows(self, values: np.ndarray, per_model: bool) -> np.ndarray:
        """Give each row the values of its observation, or only that in its model's column."""
        return values[self._observation, self._model] if per_model else values[self._observation]

    def shared_column(self, label: Hashable, argument: str) -> pd.Series:
        if label in self._labels["model"]:
            raise ValueError(
                f"{argument}: {label!r} names the model, and each model is scored apart already. "
                f"Leave it out of {argument}."
            )
        if label in self._labels["quantile"]:
            raise ValueError(
                f"{argument}: {label!r} names the quantile, and the quantiles of a forecast are "
                "scored together. For one level, pass metrics.pinball or metrics.coverage."
            )
        column = resolve(self._frame, label, argument)
        return self.shared(column, check=label not in self._labels["id"])

    def shared(self, column: KeyColumn, *, check: bool = True) -> pd.Series:
        """Give each observation's value of a column on which its rows must agree."""
        array = buffers.plain(column.values)
        if check:
            self._refuse_conflicts(column, buffers.numbers(array) or _as_codes(column))
        values = buffers.take_ascending(array, self._first)
        return pd.Series(values, dtype=values.dtype, name=column.name, copy=False)

    def _cells(self, rows: slice) -> np.ndarray:
        cells = self._model[rows].astype(np.intp)
        if self._level is not None:
            cells += self._level.read(rows) * np.intp(len(self.models))
        cells *= len(self)
        cells += self._observation[rows]
        return cells

    def _check_size(self) -> None:
        limit = max(MAX_CELLS, MAX_CELLS_PER_ROW * self._rows)
        if math.prod(self._shape) > limit:
            levels = f", {len(self.levels):,} levels" if self.levels else ""
            raise ValueError(
                f"long: {len(self.models):,} models{levels} and {len(self):,} ids make more than "
                f"{limit:,} predictions, nearly all of them absent. Check that model names the "
                "models, and that id holds nothing that is a model's own, such as a run's time."
            )

    def _refuse_repeats(self, repeats: int) -> None:
        if not repeats:
            return
        row = int(pd.Index(self._cells(slice(0, self._rows))).duplicated().argmax())
        repeated = "a model, id and level" if self.levels else "a model and id"
        hint = "" if self.levels else " If they are quantiles, name their level with quantile=."
        raise ValueError(
            f"long: {repeats:,} row(s) repeat {repeated}, first {self._forecast_at(row)} at "
            f"{self._id_at(row)}. Add what tells them apart to id, such as the cutoff or "
            f"the fold, or drop the duplicates.{hint}"
        )

    def _refuse_conflicts(self, column: KeyColumn, read: Column) -> None:
        values, missing = read(slice(0, self._rows))
        absent = values != values if missing is None else missing | (values != values)
        expected, expected_absent = values[self._first], absent[self._first]
        has_gaps = absent.any()

        def conflicts(rows: slice) -> np.ndarray:
            observation = self._observation[rows]
            differs = values[rows] != expected.take(observation)
            if has_gaps:
                other = expected_absent.take(observation)
                differs = np.where(absent[rows] | other, absent[rows] != other, differs)
            return rows.start + np.flatnonzero(differs)[:1]

        if len(conflicting := np.concatenate(scan(conflicts, self._rows))):
            row = int(conflicting[0])
            both = (int(self._first[self._observation[row]]), row)
            held = " and ".join(f"{_at(column, at)!r} for {self._forecast_at(at)}" for at in both)
            raise ValueError(
                f"{column.described} differs within an id: at {self._id_at(row)} it is {held}. "
                "The rows of one id must agree on all but the prediction: correct the column, "
                "or add what tells the observations apart to id."
            )

    def _forecast_at(self, row: int) -> str:
        model = repr(self.models[self._model[row]])
        if self._level is None:
            return model
        return f"{model} (level {self.levels[self._level.read(slice(row, row + 1))[0]]:.10g})"

    def _id_at(self, row: int) -> str:
        return ", ".join(f"{key.name or 'id'}={_at(key, row)!r}" for key in self._id_keys)


def _labels(keys: object) -> set[Hashable]:
    return set(filter(is_label, as_list(keys)))


def _keys(frame: pd.DataFrame, keys: object, argument: str) -> list[KeyColumn]:
    if not (given := as_list(as_keys(frame, keys))):
        raise ValueError(f"{argument} is empty. Name at least one column.")
    return [resolve(frame, key, argument)._replace(sort=False) for key in given]


def _at(column: KeyColumn, row: int) -> object:
    """Give one value as a Python object, which prints plainly."""
    value = column.values.array[row : row + 1]
    if column.groups is not None:
        value = take(column.groups, np.asarray(value))
    return pd.Series(value).tolist()[0]


def _as_codes(column: KeyColumn) -> Column:
    return column_of(column._replace(grouper=None, sort=False).encode().codes.array())


def _renumbered(codes: np.ndarray, size: int, order: np.ndarray) -> np.ndarray:
    """Give each row the position of its code in this order."""
    position = np.zeros(size, np.min_scalar_type(-len(order)))
    position[order] = np.arange(len(order))
    return Codes(len(codes), len(order), lambda rows: position.take(codes[rows])).array()


def _models(keys: list[KeyColumn], rows: int) -> tuple[np.ndarray, list[Hashable]]:
    encodings = [key.encode() for key in keys]
    grouping = group([encoding.codes for encoding in encodings], rows)
    codes = grouping.codes.array()
    present = occupied(Codes.of(codes, grouping.codes.size))
    names: list[list[Hashable]] = []
    for key, encoding, part in zip(keys, encodings, grouping.split(present), strict=True):
        if (part == encoding.missing).any():
            gaps = np.asarray(key.values.isna())
            raise ValueError(
                f"{key.described} names no model in {gaps.sum():,} row(s), first at position "
                f"{gaps.argmax()}. Fill in the name, or drop those rows."
            )
        names.append(list(pd.Series(encoding.labels(part))))
    models: list[Hashable] = names[0] if len(keys) == 1 else list(zip(*names, strict=True))
    return _renumbered(codes, grouping.codes.size, present), models


def _observations(keys: list[KeyColumn], rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Give each row's observation, and each observation's first row."""
    grouped = group([key.encode().codes for key in keys], rows).codes
    codes = grouped.array()
    is_first = np.zeros(rows, bool)
    stored = Codes.of(codes, grouped.size)
    is_first[first_rows(stored, occupied(stored))] = True
    first = np.flatnonzero(is_first)
    return _renumbered(codes, grouped.size, codes[first]), first


def levels_of(column: KeyColumn) -> tuple[Codes, list[float]]:
    """Give each row's place among the levels, and those in ascending order."""
    encoding = column.encode()
    codes = encoding.codes.array()
    present = occupied(Codes.of(codes, encoding.codes.size))
    if encoding.missing in present:
        raise _no_level(column, codes == encoding.missing)
    given = np.asarray(encoding.labels(present))
    numbers = np.array([_level(value, column) for value in given])

    order = np.argsort(numbers)
    is_new = np.diff(numbers[order], prepend=-1) > SAME_LEVEL
    place_of_code = np.zeros(encoding.codes.size, np.int32)
    place_of_code[present[order]] = np.cumsum(is_new) - 1
    levels = numbers[order][is_new].tolist()
    return Codes(len(codes), len(levels), lambda rows: place_of_code.take(codes[rows])), levels


def _level(value: object, column: KeyColumn) -> float:
    """A hub's levels are text where other kinds of forecast share their column."""
    if not isinstance(value, str):
        is_exact = isinstance(value, np.integer | np.float64)  # and so can be shown plainly
        return checked_level(column.described, value.item() if is_exact else value)  # type: ignore[attr-defined]
    try:
        number = float(value)
    except ValueError:
        raise ValueError(
            f"{column.described} holds {str(value)!r}, which is no level between 0 and 1. "
            "Keep only the rows of quantiles."
        ) from None
    return checked_level(column.described, number)


def _no_level(column: KeyColumn, gaps: np.ndarray) -> ValueError:
    return ValueError(
        f"{column.described} names no level in {gaps.sum():,} row(s), first at position "
        f"{gaps.argmax()}. Keep only the rows of quantiles: the level 0.5 is the point forecast."
    )
