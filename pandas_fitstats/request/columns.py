"""The columns of numbers that a call reads."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from pandas_fitstats.request.checks import refuse_repeats
from pandas_fitstats.request.sources import Source, names_of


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
    further: Mapping[Hashable, Source]  # such as its quantiles, by the names that terms read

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
            sources += [prediction.column, *prediction.further.values()]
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

    def rivals(self) -> list[list[int]]:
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
