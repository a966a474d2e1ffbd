"""The two sets of rows that ``change`` compares."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pandas_fitstats.inputs.selection import examples, selected
from pandas_fitstats.methods.change.sides import FIRST, NEITHER, SECOND
from pandas_fitstats.request.checks import column_label
from pandas_fitstats.tally.tally import Key

_SIDES = {FIRST: "before", SECOND: "after"}
_EXAMPLES = 20


class Periods(NamedTuple):
    on: Hashable | None  # None stands for the index
    before: object
    after: object

    @property
    def column(self) -> str:
        return "index" if self.on is None else f"column {self.on!r}"

    @property
    def spans_values(self) -> bool:
        """Say if a side may hold several values of ``on``."""
        return any(isinstance(side, slice | list) for side in (self.before, self.after))

    @property
    def selects_missing(self) -> bool:
        sides = [side if isinstance(side, list) else [side] for side in (self.before, self.after)]
        return any(pd.isna(value) is True for side in sides for value in side)

    def side_of(self, values: pd.Series) -> pd.api.extensions.ExtensionArray:
        """Give each row's side. If one is empty, a few others bear their values, for the error."""
        before, after = (self._selected(values, side) for side in _SIDES.values())
        if (both := before & after).any():
            name = "the index" if self.on is None else repr(self.on)
            raise ValueError(
                f"before and after both select the rows where {name} is "
                f"{_shown(values.iloc[both.argmax()])}. A slice holds both its ends, as in .loc."
            )
        codes = NEITHER - 2 * before.view(np.int8) - after.view(np.int8)
        rows: dict[str, int] = {}
        if not (before.any() and after.any()):
            others = np.flatnonzero(codes == NEITHER)
            shown = others[examples(values.take(others), _EXAMPLES)]
            rows = {_shown(values.iloc[row]): row for row in shown}
            codes[list(rows.values())] = NEITHER + 1 + np.arange(len(rows))
        categories = pd.Index([*_SIDES.values(), "neither", *rows])
        return pd.Categorical.from_codes(codes, categories, validate=False)  # type: ignore[arg-type]

    def _selected(self, values: pd.Series, side: str) -> np.ndarray:
        wanted = getattr(self, side)
        try:
            return selected(values, wanted)
        except (TypeError, ValueError) as error:
            if not values.notna().any():  # then its dtype is only a guess, as in an empty chunk
                return np.zeros(len(values), bool)
            shown = _listed([_shown(value) for value in values.take(examples(values, _EXAMPLES))])
            raise TypeError(
                f"{side}={wanted!r:.200} cannot be compared with the {self.column}, whose "
                f"dtype is {values.dtype} and whose values include {shown}. {error}"
            ) from error

    def refuse_empty_sides(self, side: Key) -> None:
        codes = np.flatnonzero(np.bincount(side.codes))
        given = {code: f"{name}={getattr(self, name)!r:.200}" for code, name in _SIDES.items()}
        if empty := [text for code, text in given.items() if code not in codes]:
            texts = list(side.labels(codes[codes > NEITHER]))
            others = [text for text in given.values() if text not in empty]
            beside = f", beside those of {others[0]}," if others else ""
            values = f"values such as {_listed(texts)}" if texts else "no values"
            raise ValueError(
                f"There are no rows for {' or '.join(empty)}. "
                f"The {self.column} has{beside} {values}."
            )


def parse_periods(on: Hashable | None, before: object, after: object) -> Periods:
    label = None if on is None else column_label("on", on)
    return Periods(label, _side(before, "before"), _side(after, "after"))


def _side(wanted: Any, argument: str) -> object:
    if isinstance(wanted, slice) and wanted.step is not None:
        raise ValueError(f"{argument} is a slice with a step. List the values instead.")
    if isinstance(wanted, tuple) and len(wanted) == 2:
        raise TypeError(
            f"{argument} is a pair, which may mean two values or all between them. "
            f"Pass the list {list(wanted)!r:.200}, or slice{wanted!r:.200} for the range."
        )
    if not pd.api.types.is_list_like(wanted):
        return wanted
    items = list(wanted)
    if len(items) > 2 and all(isinstance(item, bool | np.bool_) for item in items):
        raise TypeError(
            f"{argument} must hold values of the column on, not a mask of the rows. "
            f"Add the mask as a column, and pass its label as on with {argument}=True."
        )
    return items


def _shown(value: object) -> str:
    return repr(str(value)) if isinstance(value, str) else str(value).removesuffix(" 00:00:00")


def _listed(texts: list[str]) -> str:
    if len(texts) >= _EXAMPLES:
        texts = [*texts[: _EXAMPLES // 2], "...", *texts[-_EXAMPLES // 2 :]]
    return ", ".join(texts)
