"""``df.groupby(...).fit``. pandas has no hook for this, so the attribute is set here."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.typing import DataFrameGroupBy

from pandas_fitstats.api.accessor import FitAccessor
from pandas_fitstats.support.labels import is_label


class GroupByFit(FitAccessor):
    """The methods of ``df.fit``, with the ``by``, ``sort`` and ``dropna`` of a groupby."""

    def __init__(self, grouped: Any) -> None:
        self._grouped = grouped

    @property
    def _frame(self) -> pd.DataFrame:  # type: ignore[override]
        return self._grouped.obj  # type: ignore[no-any-return]

    def _complete(self, options: Mapping[str, Any]) -> Mapping[str, Any]:
        grouped = self._grouped
        for name in options.keys() & {"by", "sort", "dropna"}:
            raise TypeError(f"{name} comes from the groupby. Pass it to groupby(), or use df.fit.")
        own = {"by": self._keys(), "sort": bool(grouped.sort), "dropna": bool(grouped.dropna)}
        if isinstance(grouped.keys, pd.Grouper) and grouped.keys.sort:  # type: ignore[attr-defined]
            own |= {
                name: self._reordered(options.get(name), name)
                for name in ("weights", "cluster")
                if name in options
            }
        return super()._complete({**options, **own})

    def _keys(self) -> Any:
        keys, level = self._grouped.keys, self._grouped.level
        if level is None:
            return keys
        levels = list(level) if pd.api.types.is_list_like(level) else [level]
        if keys is None:
            return [pd.Grouper(level=one) for one in levels]
        return self._frame.index.get_level_values(levels[0]).map(keys)

    def _reordered(self, values: Any, argument: str) -> Any:
        """Under a lone Grouper pandas sorts the frame, so values given by position must follow."""
        by_index = isinstance(values, pd.Series) and values.index.is_unique
        if by_index or is_label(values) or isinstance(values, pd.Grouper):
            return values
        if self._grouped.keys.freq is None:
            raise ValueError(
                f"{argument}: this Grouper may have reordered the rows. "
                "Pass a column label, or put the Grouper in a list."
            )
        moved = self._grouped._grouper.indexer
        if moved is None or np.shape(values) != moved.shape:
            return values
        return (values if isinstance(values, pd.Series) else pd.Series(values).array).take(moved)


def _fit(grouped: Any) -> Any:
    return grouped["fit"] if "fit" in grouped.obj.columns else GroupByFit(grouped)


DataFrameGroupBy.fit = property(_fit, doc=GroupByFit.__doc__)  # type: ignore[attr-defined]
