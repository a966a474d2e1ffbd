"""The numbers that a loop keeps for each group, and what a row adds to them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple, TypeAlias

import numpy as np

from pandas_fitstats.stats.rows import Pair
from pandas_fitstats.stats.terms import SQUARED_ERROR, Needs, Term
from pandas_fitstats.stats.wide import Real

# What rows add to a sum. It may be left as two factors, since a dot product needs no temporary.
Addend: TypeAlias = Real
# Takes an anchor's position and the values that it is for, and gives each row its group's.
AnchorOf: TypeAlias = Callable[[int, Real], Real]


class Counts(NamedTuple):
    rows: np.ndarray
    n: np.ndarray
    faults: np.ndarray
    chain: np.ndarray  # the most additions that any one running sum went through


class Anchored(NamedTuple):
    """Weighted sums of the distances from an anchor, which is a value near the group's mean.

    So offsets cancel before anything is squared, and a constant gives exact zeros.
    """

    anchor: np.ndarray
    distances: np.ndarray
    squares: np.ndarray


@dataclass(eq=False, repr=False)
class Sums:
    """What a loop has added up for one prediction, with one element per group."""

    counts: Counts
    weight: np.ndarray
    weight_squares: np.ndarray | None
    actual: Anchored
    terms: dict[Term, np.ndarray]
    predicted: Anchored | None = None
    products: Real = None  # of the actual's and the prediction's distances
    error: Anchored | None = None
    error_remainder: Real = None  # the part of the error's anchor that one float cannot hold


class Record:
    """The order of a group's anchors, sums and largest values.

    The moments come first, which the kernel has its own code for. A prediction that has no anchor
    leaves room there for its first term. The error's spread and the other terms follow.
    """

    def __init__(self, needs: Needs, models: int) -> None:
        self.needs, self.models = needs, models
        added = [term for term in needs.terms if term.adds]
        room = 0 if needs.predicted else 1
        self.with_moments, self.added = added[:room], added[room:]
        self.kept = [term for term in needs.terms if not term.adds]
        spread = 2 if needs.error_spread else 0  # as many anchors as sums
        self.anchored_models = models if needs.predicted else 0
        self.anchors = 1 + self.anchored_models + models * spread
        self.weight_sums = 2 if needs.weighted else 0
        self.moment_sums = 2 + models * (1 + len(self.with_moments)) + 3 * self.anchored_models
        self.other_sums = models * (spread + len(self.added))
        self.sums = self.weight_sums + self.moment_sums + self.other_sums
        self.largest = models * len(self.kept)

    def anchored(self, pairs: Sequence[Pair]) -> Iterator[Real]:
        """Give the values that have an anchor. A row's own can serve as its group's anchors."""
        yield pairs[0].y
        if self.needs.predicted:
            yield from (pair.p for pair in pairs)
        if self.needs.error_spread:
            for pair in pairs:
                yield from pair.exact_error()

    def moment_addends(
        self, pairs: Sequence[Pair], weights: Real, anchor_of: AnchorOf
    ) -> Iterator[Addend]:
        """Give what the rows add to the sums of weights and of moments, in turn."""
        if weights is not None:
            yield from (weights, (weights, weights))
        dy = pairs[0].y - anchor_of(0, pairs[0].y)
        weighted_dy = _weighted(dy, weights)
        yield from (weighted_dy, (weighted_dy, dy))
        for model, pair in enumerate(pairs):
            yield _weighted(pair.error, weights), pair.error
            if self.needs.predicted:
                dp = pair.p - anchor_of(1 + model, pair.p)
                weighted_dp = _weighted(dp, weights)
                yield from (weighted_dp, (weighted_dp, dp), (weighted_dy, dp))
            for term in self.with_moments:
                yield addend_of(term.of_rows(pair), weights)

    def other_addends(
        self,
        pairs: Sequence[Pair],
        weights: Real,
        anchor_of: AnchorOf,
        values_of: Callable[[Term, Pair], Real] = lambda term, pair: term.of_rows(pair),
    ) -> Iterator[Addend]:
        """Give what the rows add to the other sums, in turn."""
        positions = count(1 + self.anchored_models)
        for pair in pairs:
            if self.needs.error_spread:
                error, remainder = pair.exact_error()
                de = (error - anchor_of(next(positions), error)) + remainder
                de = de - anchor_of(next(positions), remainder)
                weighted_de = _weighted(de, weights)
                yield from (weighted_de, (weighted_de, de))
            for term in self.added:
                yield addend_of(values_of(term, pair), weights)

    def unpack(
        self, counts: Counts, anchors: np.ndarray, sums: Iterable[np.ndarray], largest: np.ndarray
    ) -> list[Sums]:
        """Name the rows of these arrays, for each prediction."""
        each_anchor, each_sum, each_largest = iter(anchors), iter(sums), iter(largest)

        def next_anchored() -> Anchored:
            return Anchored(next(each_anchor), next(each_sum), next(each_sum))

        if self.needs.weighted:
            weight, weight_squares = next(each_sum), next(each_sum)
        else:
            weight, weight_squares = counts.n.astype(float), None
        actual = next_anchored()
        by_model = [Sums(counts, weight, weight_squares, actual, {}) for _ in range(self.models)]
        for model in by_model:
            model.terms[SQUARED_ERROR] = next(each_sum)
            if self.needs.predicted:
                model.predicted, model.products = next_anchored(), next(each_sum)
            model.terms |= {term: next(each_sum) for term in self.with_moments}
        for model in by_model:
            if self.needs.error_spread:
                model.error, model.error_remainder = next_anchored(), next(each_anchor)
            model.terms |= {term: next(each_sum) for term in self.added}
            model.terms |= {term: next(each_largest) for term in self.kept}
        return by_model


def addend_of(values: Real, weights: Real) -> Addend:
    return values if weights is None else (weights, values)


def _weighted(values: Real, weights: Real) -> Real:
    return values if weights is None else weights * values


def multiplied(addend: Addend) -> Real:
    return addend[0] * addend[1] if isinstance(addend, tuple) else addend
