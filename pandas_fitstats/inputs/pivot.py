"""A long frame, with a row per model and observation, read as one with a column per model."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from pandas_fitstats.codes import buffers
from pandas_fitstats.codes.combined import first_rows, group, occupied
from pandas_fitstats.codes.encoding import take
from pandas_fitstats.inputs.columns import real_numbers
from pandas_fitstats.inputs.keys import KeyColumn, as_keys, resolve
from pandas_fitstats.loops.columns import column_of, floats
from pandas_fitstats.loops.sample import Codes, Column
from pandas_fitstats.request.keys import as_list
from pandas_fitstats.support.labels import is_label
from pandas_fitstats.support.threads import blocks, scan

# The pivoted frame may have this many predictions, or this many for each row of the long one.
MAX_CELLS, MAX_CELLS_PER_ROW = 20_000_000, 20
_BLOCK = 1 << 17


class Pivot:
    """Where each row belongs. Models are sorted, and observations in the order of first rows."""

    def __init__(self, frame: pd.DataFrame, model: object, ids: object) -> None:
        self._frame, self._rows = frame, len(frame)
        self._model_labels, self._id_labels = _labels(model), _labels(ids)
        for label in self._model_labels & self._id_labels:
            raise ValueError(f"id: {label!r} names the model. Leave it out of id.")
        model_keys, self._id_keys = _keys(frame, model, "model"), _keys(frame, ids, "id")
        if not self._rows:
            raise ValueError("long: the frame has no rows, and so names no model.")
        self._model, self.models = _models(model_keys, self._rows)
        self._observation, self._first = _observations(self._id_keys, self._rows)
        self._check_size()
        self._refuse_repeats()

    def __len__(self) -> int:
        return len(self._first)

    def spread(self, values: pd.Series, described: str, refuse_missing: bool) -> np.ndarray:
        """Give models × observations of these numbers, with NaN where a model has no row."""
        numbers = real_numbers(values, described, refuse_missing)
        numbers.verify()
        spread = np.full(len(self.models) * len(self), np.nan)

        def place(rows: slice) -> None:
            spread[self._cells(rows)] = floats(numbers.read, rows)

        scan(place, self._rows)
        return spread.reshape(len(self.models), len(self))

    def shared_column(self, label: Hashable, argument: str) -> pd.Series:
        if label in self._model_labels:
            raise ValueError(
                f"{argument}: {label!r} names the model, and each model is scored apart already. "
                f"Leave it out of {argument}."
            )
        column = resolve(self._frame, label, argument)
        return self.shared(column, check=label not in self._id_labels)

    def shared(self, column: KeyColumn, *, check: bool = True) -> pd.Series:
        """Give each observation's value of a column on which its rows must agree."""
        array = buffers.plain(column.values)
        if check:
            self._refuse_conflicts(column, buffers.numbers(array) or _as_codes(column))
        values = buffers.take_ascending(array, self._first)
        return pd.Series(values, dtype=values.dtype, name=column.name, copy=False)

    def _cells(self, rows: slice) -> np.ndarray:
        return self._model[rows].astype(np.intp) * len(self) + self._observation[rows]

    def _check_size(self) -> None:
        limit = max(MAX_CELLS, MAX_CELLS_PER_ROW * self._rows)
        if len(self.models) * len(self) > limit:
            raise ValueError(
                f"long: {len(self.models):,} models and {len(self):,} ids make more than "
                f"{limit:,} predictions, nearly all of them absent. Check that model names the "
                "models, and that id holds nothing that is a model's own, such as a run's time."
            )

    def _refuse_repeats(self) -> None:
        filled = np.zeros(len(self.models) * len(self), bool)
        for rows in blocks(self._rows, _BLOCK):
            filled[self._cells(rows)] = True
        if repeats := self._rows - np.count_nonzero(filled):
            row = int(pd.Index(self._cells(slice(None))).duplicated().argmax())
            raise ValueError(
                f"long: {repeats:,} row(s) repeat a model and id, first {self._model_at(row)!r} "
                f"at {self._id_at(row)}. Add what tells them apart to id, such as the cutoff or "
                "the fold, or drop the duplicates."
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

        if len(found := np.concatenate(scan(conflicts, self._rows))):
            row = int(found[0])
            both = (int(self._first[self._observation[row]]), row)
            held = " and ".join(f"{_at(column, i)!r} for {self._model_at(i)!r}" for i in both)
            raise ValueError(
                f"{column.described} differs within an id: at {self._id_at(row)} it is {held}. "
                "The rows of one id must agree on all but the prediction: correct the column, "
                "or add what tells the observations apart to id."
            )

    def _model_at(self, row: int) -> Hashable:
        return self.models[self._model[row]]

    def _id_at(self, row: int) -> str:
        return ", ".join(f"{key.name or 'id'}={_at(key, row)!r}" for key in self._id_keys)


def _labels(keys: object) -> set[Hashable]:
    return set(filter(is_label, as_list(keys)))


def _keys(frame: pd.DataFrame, keys: object, argument: str) -> list[KeyColumn]:
    if not (listed := as_list(as_keys(frame, keys))):
        raise ValueError(f"{argument} is empty. Name at least one column.")
    return [resolve(frame, key, argument)._replace(sort=False) for key in listed]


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
    for key, encoding, own in zip(keys, encodings, grouping.split(present), strict=True):
        if (own == encoding.missing).any():
            gaps = np.asarray(key.values.isna())
            raise ValueError(
                f"{key.described} names no model in {gaps.sum():,} row(s), first at position "
                f"{gaps.argmax()}. Fill in the name, or drop those rows."
            )
        names.append(list(pd.Series(encoding.labels(own))))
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
