"""The checked arguments of a call, and what follows from them before any row is read."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from pandas_fitstats.arguments.columns import Columns, Computed
from pandas_fitstats.arguments.keys import Keys
from pandas_fitstats.arguments.metrics import needs_of, why_rows_are_needed
from pandas_fitstats.arguments.options import Options
from pandas_fitstats.metrics.metric import Counting, Metric
from pandas_fitstats.moments.terms import Needs
from pandas_fitstats.support.checks import is_label


@dataclass(eq=False, repr=False, kw_only=True)
class Call(ABC):
    """Change only a copy, with ``replace``. A frozen class would slow the import."""

    columns: Columns
    keys: Keys
    counting: Counting
    ci: float | None
    metrics: Sequence[Metric] = ()

    @abstractmethod
    def check_size(self, groups: float) -> None:
        """Refuse a result of so many groups, if it is past the limit."""

    def check_cells(self, cells: float) -> None:
        """Refuse so many combinations of the keys that get a score."""
        self.check_size(cells)

    @cached_property
    def needs(self) -> Needs:
        return needs_of(self.metrics, weighted=self.columns.weights is not None)

    def reads(self, need: str) -> bool:
        return any(need in metric.needs for metric in self.metrics)

    @property
    def is_paired(self) -> bool:
        """Say if each prediction is tested against the baseline."""
        return False

    @property
    def leaves_units_out(self) -> bool:
        """Say if the jackknife runs, on the rows, clusters or periods of each group."""
        return self.ci is not None and bool(self.keys.cluster or not self.keys.over)

    @property
    def rows_are_units(self) -> bool:
        return self.leaves_units_out and not self.keys.inner and not self.keys.window

    def needs_rows(self) -> str | None:
        """Say why one pass over chunks cannot answer the call, if it cannot."""
        if why := why_rows_are_needed(self.metrics, "a pass over chunks or Dask partitions"):
            return why
        for source in self.columns.sources():
            if isinstance(source.given, Computed) and (why := source.given.needs_rows()):
                return why
        if self.rows_are_units:
            return (
                "Intervals and compare need cluster= here, since the rows are read only once. "
                "Name a column that puts the rows in blocks, such as a day or a batch number."
            )
        return None

    def labels(self) -> dict[Hashable, str]:
        """List every column that the call reads by its label, with an argument that names it."""
        labels = {}
        for source in self.columns.with_weights():
            if source.is_label:
                labels[source.name] = source.argument
            elif isinstance(source.given, Computed):
                labels |= source.given.labels()
        for argument, key in self.keys.every():
            label = key.key if isinstance(key, pd.Grouper) else key  # type: ignore[attr-defined]
            if label is not None and is_label(label):
                labels[label] = argument
        return labels


def counting_of(options: Options) -> Counting:
    frequency = options["weights"] is not None and options["weight_kind"] == "frequency"
    return Counting(frequency, options["min_n"], options["n_params"] or 0)
