"""Which series each row belongs to, and which of another frame's series that is."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pandas_fitstats.codes.combined import group, occupied
from pandas_fitstats.inputs.keys import KeyColumn, resolve
from pandas_fitstats.loops.sample import Codes

UNKNOWN, NO_ID = -1, -2  # in place of a series' number


@dataclass(frozen=True, eq=False, repr=False)
class SeriesIds:
    """The distinct series of a frame."""

    keys: list[KeyColumn]  # with one value for each series
    count: int
    of_rows: np.ndarray

    @classmethod
    def of(cls, frame: pd.DataFrame, labels: list[Hashable], argument: str) -> SeriesIds:
        columns = [resolve(frame, label, argument)._replace(sort=False) for label in labels]
        encodings = [column.encode() for column in columns]
        grouping = group([encoding.codes for encoding in encodings], len(frame))
        codes = grouping.codes.array()
        present = occupied(Codes.of(codes, grouping.codes.size))
        for position, encoding in enumerate(encodings):
            present = present[grouping.split(present)[position] != encoding.missing]

        number = np.full(grouping.codes.size, NO_ID, np.int64)
        number[present] = np.arange(len(present))
        keys = [
            column._replace(values=pd.Index(encoding.labels(part).tolist(), tupleize_cols=False))
            for column, encoding, part in zip(
                columns, encodings, grouping.split(present), strict=True
            )
        ]
        return cls(keys, len(present), number[codes])

    def among(self, known: SeriesIds) -> np.ndarray:
        """Give each row the number that its series has in the history."""
        numbers = np.full(self.count, 0 if known.count else UNKNOWN)
        if self.keys and self.count and known.count:
            for key, known_key in zip(self.keys, known.keys, strict=True):
                _refuse_other_kind(key, known_key)
            numbers = known._index().get_indexer(self._index())
        return np.append(numbers, [NO_ID, NO_ID])[self.of_rows].astype(np.int64, copy=False)

    def _index(self) -> pd.MultiIndex:
        return pd.MultiIndex.from_arrays([key.values for key in self.keys])


def _refuse_other_kind(key: KeyColumn, known: KeyColumn) -> None:
    """An id that was read as text in one file and as a number in another would match nothing."""
    kinds = {column.values.inferred_type for column in (key, known)}
    if len(kinds) > 1 and "string" in kinds and not any("mixed" in kind for kind in kinds):
        raise TypeError(
            f"{key.described} holds values such as {key.values.tolist()[0]!r}, but the history's "
            f"are such as {known.values.tolist()[0]!r}. Give both one dtype, with astype."
        )
