"""The numbers that a loop keeps for each group, and what a row adds to them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from pandas_fitstats.moments.rows import Pair, exact_distance
from pandas_fitstats.moments.terms import SQUARED_ERROR, Needs, Term
from pandas_fitstats.moments.wide import Real

# What rows add to a sum. It may be left as two factors, since a dot product needs no temporary.
Addend: TypeAlias = Real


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
        self.anchored_models = models if needs.predicted else 0

        self.weight_sums = 2 if needs.weighted else 0
        self.sums_per_model = 4 if needs.predicted else 1 + len(self.with_moments)
        self.spread_sums = 2 * models if needs.error_spread else 0  # and as many anchors
        self.term_sums = models * len(self.added)
        moment_sums = 2 + models * self.sums_per_model
        self.sums = self.weight_sums + moment_sums + self.spread_sums + self.term_sums
        self.anchors = 1 + self.anchored_models + self.spread_sums
        self.largest = models * len(self.kept)

    def anchored(self, pairs: Sequence[Pair]) -> Iterator[Real]:
        """Give the values that have an anchor. A row's own can serve as its group's anchors."""
        yield pairs[0].y
        if self.needs.predicted:
            yield from (pair.p for pair in pairs)
        if self.needs.error_spread:
            for pair in pairs:
                yield from pair.exact_error()

    def addends(
        self, pairs: Sequence[Pair], weights: Real, anchors: Iterator[Real]
    ) -> Iterator[Addend]:
        """Give what the rows add to each sum in turn. ``anchors`` gives each row its group's."""
        if weights is not None:
            yield from (weights, (weights, weights))
        dy = pairs[0].y - next(anchors)
        weighted_dy = _weighted(dy, weights)
        yield from (weighted_dy, (weighted_dy, dy))
        for pair in pairs:
            yield _weighted(pair.error, weights), pair.error
            if self.needs.predicted:
                dp = pair.p - next(anchors)
                weighted_dp = _weighted(dp, weights)
                yield from (weighted_dp, (weighted_dp, dp), (weighted_dy, dp))
            for term in self.with_moments:
                yield _addend(term.of_rows(pair), weights)
        if self.needs.error_spread:
            for pair in pairs:
                de = exact_distance(pair.exact_error(), (next(anchors), next(anchors)))
                weighted_de = _weighted(de, weights)
                yield from (weighted_de, (weighted_de, de))
        for pair in pairs:
            yield from (_addend(term.of_rows(pair), weights) for term in self.added)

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
        if self.needs.error_spread:
            for model in by_model:
                model.error, model.error_remainder = next_anchored(), next(each_anchor)
        for model in by_model:
            model.terms |= {term: next(each_sum) for term in self.added}
            model.terms |= {term: next(each_largest) for term in self.kept}
        return by_model


def _addend(values: Real, weights: Real) -> Addend:
    return values if weights is None else (weights, values)


def _weighted(values: Real, weights: Real) -> Real:
    return values if weights is None else weights * values
