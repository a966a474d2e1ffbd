"""Cells, which are moments with their keys: all that is kept of the rows, whoever read them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pandas_fitstats.inputs.key_columns import KeyColumn
from pandas_fitstats.keys.encoding import Encoding
from pandas_fitstats.moments.pooling import Ranges, pool
from pandas_fitstats.moments.state import Moments

if TYPE_CHECKING:
    from pandas_fitstats.inference.units import Units


class Key(NamedTuple):
    name: Hashable
    codes: np.ndarray  # one per cell
    labels: Callable[[np.ndarray], Any]
    missing: int
    periodic: bool  # its codes count consecutive periods

    def take(self, index: np.ndarray) -> Key:
        return self._replace(codes=self.codes[index])

    def is_missing(self) -> np.ndarray:
        return np.asarray(self.codes == self.missing)


@dataclass(eq=False, repr=False)
class Cells:
    """One cell per combination of keys, in the sorted order of those keys."""

    keys: list[Key]
    moments: list[Moments]  # per pair of columns
    first: np.ndarray | None = None  # with sort=False, each cell's first row

    def __len__(self) -> int:
        return len(self.moments[0])

    def take(self, index: np.ndarray) -> Cells:
        first = None if self.first is None else self.first[index]
        return Cells(
            [key.take(index) for key in self.keys], [pair[index] for pair in self.moments], first
        )

    def runs(self, depth: int) -> Ranges:
        """Find the cells under each combination of the first few keys."""
        return Ranges.of_runs([key.codes for key in self.keys[:depth]], len(self))

    def pooled(self, keys: list[Key]) -> Cells:
        """Merge the cells that agree in these keys."""
        order = _sorting([key.codes for key in keys], len(self))
        runs = Ranges.of_runs([key.codes[order] for key in keys], len(self))

        def pooled(pair: Moments) -> Moments:
            return pool(lambda index: pair.take(np.where(index < 0, -1, order[index])), runs)

        return Cells(
            [key.take(order[runs.first]) for key in keys],
            [pooled(pair) for pair in self.moments],
            None if self.first is None else np.minimum.reduceat(self.first[order], runs.first),
        )

    def as_one_empty_group(self) -> Cells:
        """Stand in for no cells at all: without keys there is always one group."""
        return Cells([], [pair.take(np.array([-1])) for pair in self.moments], np.zeros(1, int))

    def with_within(self, values: Sequence[Any]) -> Cells:
        pairs = zip(self.moments, values, strict=True)
        return replace(self, moments=[replace(pair, syy_within=within) for pair, within in pairs])

    def complete(self, depth: int) -> np.ndarray:
        """Mark the cells in which none of the first few keys is missing."""
        complete = np.ones(len(self), bool)
        for key in self.keys[:depth]:
            complete &= ~key.is_missing()
        return complete


def _sorting(columns: list[np.ndarray], size: int) -> np.ndarray:
    return np.lexsort(columns[::-1]) if columns else np.arange(size)


def keys_of(
    columns: Sequence[KeyColumn], encodings: Sequence[Encoding], codes: Sequence[np.ndarray]
) -> list[Key]:
    return [
        Key(column.name, of_cells, encoding.labels, encoding.missing, column.grouper is not None)
        for column, encoding, of_cells in zip(columns, encodings, codes, strict=True)
    ]


class Level(NamedTuple):
    depth: int  # how many keys of ``by`` it is grouped by
    groups: Cells
    units: list[Units]  # per pair of columns, if the call has intervals


class Groups:
    """The finest groups. A subclass gives the units of each level, from the finest on."""

    def __init__(self, groups: Cells) -> None:
        if not groups.keys and not len(groups):
            groups = groups.as_one_empty_group()
        self.finest = groups

    def units(self, groups: Cells) -> list[Units]:
        return []

    def keep_within(self) -> None:
        """Note for the totals what each unit takes from the syy of its finest group."""
