"""A chunk of data, and what any source of chunks offers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Mapping
from typing import Any, NamedTuple

import pandas as pd


class Wanted(NamedTuple):
    """What a call reads of each chunk."""

    labels: Mapping[Hashable, str]  # each with an argument that names it
    needs_index: bool  # a key stands for the index without naming it


class Chunk(NamedTuple):
    frame: pd.DataFrame
    name: str  # by which an error points to it
    # The true dtypes of the text columns that were read as categories, which is faster.
    text_dtypes: Mapping[Hashable, Any] = {}


class ChunkSource(ABC):
    @abstractmethod
    def schema(self) -> pd.DataFrame:
        """Give a frame with the columns and dtypes of the data, and use up no chunk."""

    @abstractmethod
    def runs(self, wanted: Wanted) -> Iterator[Iterator[Chunk]]:
        """Go through the data once, in runs of chunks that separate threads may read."""

    def length(self) -> int | None:
        """Count the chunks, if that is known before they are read."""
        return None


class RowLabels:
    """Hands out a RangeIndex chunk by chunk. pandas saves only its ends, and not its values."""

    def __init__(self) -> None:
        self._rows = 0
        self._left: pd.Index | None = None  # None while the rows are merely counted

    def start(self, saved: pd.RangeIndex | None) -> None:
        """Begin a table, which may be the next batch of one that is under way."""
        if self._left is None or self._left.empty:
            is_default = saved is None or (saved.name, saved.start, saved.step) == (None, 0, 1)
            self._left = None if is_default else saved

    def take(self, rows: int) -> pd.Index:
        self._rows += rows
        if self._left is None:
            return pd.RangeIndex(self._rows - rows, self._rows)
        if rows > len(self._left):
            raise self._lost()
        labels, self._left = self._left[:rows], self._left[rows:]
        return labels

    def finish(self) -> None:
        if self._left is not None and len(self._left):
            raise self._lost()

    def _lost(self) -> ValueError:
        return ValueError(
            "The index was saved as a range, but the rows have since been partitioned or filtered, "
            "so their labels are lost. Save the frame with index=True."
        )
