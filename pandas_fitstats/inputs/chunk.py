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
    def chunks(self, wanted: Wanted) -> Iterator[Chunk]:
        """Go through the data once, and hold no chunk while the next is read."""

    def length(self) -> int | None:
        """Count the chunks, if that is known before they are read."""
        return None
