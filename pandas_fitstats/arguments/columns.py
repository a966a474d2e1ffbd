"""The columns of numbers that a call reads: labels of the frame, or values in their place."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

from pandas_fitstats.support.checks import is_label, refuse_repeats

Labels: TypeAlias = Hashable | Sequence[Hashable]
ColumnLike: TypeAlias = "Hashable | pd.Series[Any] | np.ndarray | ExtensionArray"
ColumnsLike: TypeAlias = (
    "ColumnLike | Sequence[ColumnLike] | Mapping[Any, ColumnLike] | pd.DataFrame"
)


class Source(NamedTuple):
    argument: str  # the one that holds it, which errors name
    name: Hashable  # what the result calls it
    given: Any
    is_label: bool  # it is the frame's column of that name, and not values or another label
    is_keyed: bool = False  # its name is a key of a dict or a frame, so its place says nothing

    @classmethod
    def of_label(cls, argument: str, label: Hashable) -> Source:
        return cls(argument, label, label, is_label=True)

    def holding(self, values: Any) -> Source:
        return self._replace(given=values, is_label=False)


def parse_sources(given: object, argument: str) -> list[Source]:
    """Read a label, a Series or an array, or a list, dict or frame of them."""
    if isinstance(given, str):
        return [Source.of_label(argument, given)]

    if is_keyed := isinstance(given, Mapping | pd.DataFrame):
        items = list(given.items())
    elif isinstance(given, list | pd.Index) and len(given) != 1:
        items = [(_name(one, argument, f"{argument}_{i}"), one) for i, one in enumerate(given)]
    else:
        (one,) = given if isinstance(given, list | pd.Index) else [given]
        items = [(_name(one, argument, argument), one)]
    if not items:
        kind = "list" if isinstance(given, pd.Index) else type(given).__name__
        raise ValueError(f"{argument} is an empty {kind}. Name at least one column.")

    sources = [
        Source(argument, name, one, one is name and is_label(one), is_keyed) for name, one in items
    ]
    if not all(source.is_label for source in sources):
        remedy = "Pass a dict that gives each its own name."
        refuse_repeats(f"{argument}: the name", names_of(sources), remedy)
    return sources


def parse_baseline(given: object) -> Source | None:
    if given is None:
        return None
    if isinstance(given, list | pd.Index):
        raise TypeError(
            f"baseline must be one column label, Series or array, not {type(given).__name__}."
        )
    baseline, *others = parse_sources(given, "baseline")
    if others:
        raise ValueError(f"baseline must be one column, not {len(others) + 1}.")
    return baseline


def parse_weights(given: object) -> Source | None:
    if given is None:
        return None
    if is_label(given):
        return Source.of_label("weights", given)
    return Source("weights", "weights", given, is_label=False)


def names_of(sources: Sequence[Source]) -> list[Hashable]:
    return [source.name for source in sources]


def numbers_as_values(given: Any, schema: Callable[[], pd.DataFrame]) -> Any:
    """Take a list of numbers or an index of times as values, unless they could be labels."""
    if not isinstance(given, list | pd.Index):
        return given
    if isinstance(given, pd.DatetimeIndex | pd.PeriodIndex | pd.TimedeltaIndex):
        return given if any(label in schema().columns for label in given[:1]) else given.array
    first = next((value for value in given if value is not None), None)
    if not isinstance(first, Real) or any(isinstance(label, Real) for label in schema().columns):
        return given
    numbers = pd.Series(given)
    rounded_by_a_gap = numbers.dtype.kind == "f" and numbers.abs().max() >= 2**53
    return np.array(given, object) if rounded_by_a_gap else numbers.array


def texts_as_labels(given: Any, schema: Callable[[], pd.DataFrame]) -> Any:
    """Take an array of column names, as ``np.setdiff1d(df.columns, ["y"])`` is, as a list."""
    if holds_text(given):
        labels = schema().columns
        if all(text in labels for text in given):
            return [str(text) for text in given]
    return given


def holds_text(given: object) -> bool:
    if not isinstance(given, np.ndarray | ExtensionArray) or given.ndim != 1:
        return False
    return len(given) > 0 and all(isinstance(value, str) for value in given)


def _is_array(value: object) -> bool:
    """Some arrays can be hashed, such as PyTorch's, and NumPy's scalars have ``__array__``."""
    return hasattr(value, "__array__") and getattr(value, "ndim", 1) != 0


def _name(value: Any, argument: str, otherwise: str) -> Hashable:
    if isinstance(value, str) or (is_label(value) and not _is_array(value)):
        return value
    if not (_is_array(value) or isinstance(value, list | range)):
        raise TypeError(
            f"{argument} must be a column label, a Series or an array, or a list or dict of them, "
            f"not {type(value).__name__}."
        )
    if isinstance(value, pd.Series) and value.name is not None:
        return value.name
    return otherwise


@dataclass(eq=False, repr=False, kw_only=True)
class Columns(ABC):
    weights: Source | None
    weight_kind: str
    missing: str

    @abstractmethod
    def sources(self) -> list[Source]:
        """List every column but the weights."""

    def with_weights(self) -> list[Source]:
        return self.sources() if self.weights is None else [*self.sources(), self.weights]

    @property
    def has_frequency_weights(self) -> bool:
        return self.weights is not None and self.weight_kind == "frequency"


class Prediction(NamedTuple):
    column: Source
    extra: Mapping[Hashable, Source]  # such as its quantiles, by the names that terms read

    @property
    def name(self) -> Hashable:
        return self.column.name


@dataclass(eq=False, repr=False, kw_only=True)
class Predictions(Columns):
    """Pairs of an actual and a prediction."""

    actuals: list[Source]  # one for each prediction
    predictions: list[Prediction]
    baseline: Prediction | None

    def sources(self) -> list[Source]:
        sources = list(self.actuals)
        for prediction in filter(None, [*self.predictions, self.baseline]):
            sources += [prediction.column, *prediction.extra.values()]
        return sources

    def __len__(self) -> int:
        return len(self.predictions)

    @property
    def pairs(self) -> list[tuple[Hashable, Hashable]]:
        """Give the names of each actual and its prediction."""
        pairs = zip(self.actuals, self.predictions, strict=True)
        return [(actual.name, prediction.name) for actual, prediction in pairs]

    def only(self, positions: list[int]) -> Predictions:
        actuals = [self.actuals[position] for position in positions]
        predictions = [self.predictions[position] for position in positions]
        return replace(self, actuals=actuals, predictions=predictions)

    def competitors(self) -> list[list[int]]:
        """Give the positions of the predictions that share each actual."""
        by_actual: dict[Hashable, list[int]] = {}
        for position, actual in enumerate(self.actuals):
            by_actual.setdefault(actual.name, []).append(position)
        return list(by_actual.values())


@dataclass(eq=False, repr=False, kw_only=True)
class Variables(Columns):
    """Columns that are related to each other, with none a prediction of another."""

    x: list[Source]
    y: list[Source]  # may be empty

    def sources(self) -> list[Source]:
        return [*self.x, *self.y]


def pair_up(left: list[Source], right: list[Source]) -> tuple[list[Source], list[Source]]:
    """Repeat a lone column for each of the other list, so that both are of one length."""
    first, second = left[0].argument, right[0].argument
    if len(left) == 1 and len(right) == 1:
        return left, right
    if len(left) == len(right) and (left[0].is_keyed or right[0].is_keyed):
        return left, _matched_by_name(left, right)
    if len(left) == 1:
        left = left * len(right)
    elif len(right) == 1:
        right = right * len(left)
    elif len(left) != len(right):
        raise ValueError(
            f"{first} has {len(left)} labels and {second} has {len(right)}. "
            f"Give one {first} for all, or two lists of equal length."
        )
    pairs = list(zip(names_of(left), names_of(right), strict=True))
    refuse_repeats(f"{first} and {second}: the pair", pairs)
    return left, right


def _matched_by_name(left: list[Source], right: list[Source]) -> list[Source]:
    """Put the columns in the order of their namesakes, or leave them if they have none."""
    by_name = {source.name: source for source in right}
    if by_name.keys() == set(names_of(left)):
        return [by_name[source.name] for source in left]
    for one, other in zip(left, right, strict=True):
        if one.name in by_name and one.name != other.name:
            raise ValueError(
                f"{one.argument} and {other.argument} share only some labels, so {one.name!r} "
                f"would be paired with {other.name!r}. Select the same labels in both, or pass "
                "two lists to pair by position."
            )
    return right


class Computed(ABC):
    """A extra column that is worked out for each frame or chunk."""

    @abstractmethod
    def values(
        self, frame: pd.DataFrame, actual: Source, scored: Callable[[], np.ndarray]
    ) -> np.ndarray:
        """Give a float for each row. ``scored`` marks those with an actual and all predictions."""

    def check_actual(self, frame: pd.DataFrame, actual: Source) -> None:  # noqa: B027
        """Raise if it cannot serve this actual."""

    def labels(self) -> dict[Hashable, str]:
        """List the frame's columns that it reads, each with the argument that names it."""
        return {}

    def needs_rows(self) -> str | None:
        """Say why a chunk is not enough to work it out, if it is not."""
        return None
