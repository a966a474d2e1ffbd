"""Statistics that need a group's rows in order: quantiles, rank correlation and the AUC.

Every array here is a matrix with one group in each of its rows, so all of them are done at once.
Weights may be None, and need not be normalised.
"""

from typing import Protocol, TypeAlias

import numpy as np

from pandas_fitstats.moments.rows import Pair

Weights: TypeAlias = np.ndarray | None

_EVEN = 2.0**-50  # a split of the weight this close to q is even, as for ten weights of 0.1


class OrderStatistic(Protocol):
    def columns(self, rows: Pair) -> list[np.ndarray]:
        """Give what it reads of each row."""

    def value(self, columns: list[np.ndarray], weights: Weights) -> np.ndarray: ...

    def influence(self, columns: list[np.ndarray], weights: Weights) -> np.ndarray:
        """Give each row a number whose weighted mean varies between samples as the value does."""


class ErrorQuantile:
    def __init__(self, q: float) -> None:
        self.q = q

    def columns(self, rows: Pair) -> list[np.ndarray]:
        return [rows.abs_error]

    def value(self, columns: list[np.ndarray], weights: Weights) -> np.ndarray:
        (errors,) = columns
        if weights is not None:
            return Distribution(errors, weights).quantile(self.q)
        size = errors.shape[1]
        lower = max(int(np.ceil((self.q - _EVEN) * size)) - 1, 0)
        upper = min(int((self.q + _EVEN) * size), size - 1)
        split = np.partition(errors, upper, axis=1)
        high = split[:, upper]
        return high if lower == upper else _halfway(split[:, :upper].max(axis=1), high)

    def influence(self, columns: list[np.ndarray], weights: Weights) -> np.ndarray:
        """It is on the scale of shares: whether the row lies above, with ties counted in part."""
        (errors,) = columns
        value, shares = self.value(columns, weights)[:, None], shares_of(weights, errors)
        above, tied = errors > value, errors == value
        lacking = 1 - self.q - (shares * above).sum(axis=1, keepdims=True)
        part = lacking / (shares * tied).sum(axis=1, keepdims=True)
        return np.where(tied, np.clip(part, 0, 1), above) - (1 - self.q)

    def margins(self, errors: np.ndarray, weights: Weights, margin: np.ndarray) -> np.ndarray:
        """Give the lower and upper margins of Woodruff's interval, from the margin of the level q.

        Among ties they would be zero. They then get their part of the step to the next value.
        """
        distribution = Distribution(errors, weights)
        value, shares = distribution.quantile(self.q), shares_of(weights, errors)
        margins = []
        for sign, tail in ((-1, self.q), (1, 1 - self.q)):
            shift = sign * (distribution.quantile(self.q + sign * margin[:, None]) - value)
            beyond = sign * (errors - value[:, None])
            step = np.where(beyond > 0, beyond, np.inf).min(axis=1)
            tied = tail - (shares * (beyond > 0)).sum(axis=1)
            margins.append(np.where(shift > 0, shift, step * np.minimum(margin / abs(tied), 1)))
        down, up = margins
        # With no value beyond it, one side takes after the other. With none at all, it is unknown.
        return np.array([np.where(np.isinf(down), up, down), np.where(np.isinf(up), down, up)])


class RankCorrelation:
    def columns(self, rows: Pair) -> list[np.ndarray]:
        return [rows.y, rows.p]

    def value(self, columns: list[np.ndarray], weights: Weights) -> np.ndarray:
        shares = None if weights is None else shares_of(weights, weights)
        y, p = (Ranking(values).centred_ranks(shares) for values in columns)
        weighted_y, weighted_p = (y, p) if shares is None else (shares * y, shares * p)
        syy, spp = _dot(weighted_y, y), _dot(weighted_p, p)
        return _dot(weighted_y, p) / syy * np.sqrt(syy / spp)

    def influence(self, columns: list[np.ndarray], weights: Weights) -> np.ndarray:
        """A row acts on r through its own ranks, and by shifting the ranks of all the others."""
        shares = shares_of(weights, columns[0])
        by_y, by_p = map(Ranking, columns)
        y, p = by_y.centred_ranks(shares), by_p.centred_ranks(shares)
        sd_y, sd_p = (np.sqrt(_dot(shares * ranks, ranks))[:, None] for ranks in (y, p))
        y, p = y / sd_y, p / sd_p
        r = _dot(shares * y, p)[:, None]
        direct = y * p - r * (y * y + p * p) / 2
        through_y = by_y.below_less_above(shares * (p - r * y)) / sd_y
        through_p = by_p.below_less_above(shares * (y - r * p)) / sd_p
        return direct - through_y - through_p


class AreaUnderCurve:
    """The share of the pairs of a 1 and a 0 in which the 1 has the higher score, ties as half."""

    def columns(self, rows: Pair) -> list[np.ndarray]:
        return [rows.y, rows.p]

    def value(self, columns: list[np.ndarray], weights: Weights) -> np.ndarray:
        outcomes, scores = columns
        if weights is None and (keys := _even_integers(scores)) is not None:
            return _share_of_pairs_won(keys, outcomes == 1)
        ones, zeros = _shares_within_outcomes(outcomes, weights)
        return (1 + _dot(ones, Ranking(scores).below_less_above(zeros))) / 2

    def influence(self, columns: list[np.ndarray], weights: Weights) -> np.ndarray:
        """As DeLong has it: how much more of its pairs a row wins than its outcome's rows do."""
        outcomes, scores = columns
        ones, zeros = _shares_within_outcomes(outcomes, weights)
        ranking, is_one = Ranking(scores), outcomes == 1
        lead = np.where(is_one, ranking.below_less_above(zeros), -ranking.below_less_above(ones))
        shares = shares_of(weights, outcomes)
        of_outcome = np.where(is_one, _dot(shares, is_one)[:, None], _dot(shares, ~is_one)[:, None])
        return (lead - _dot(ones, lead)[:, None]) / (2 * of_outcome)


def _even_integers(scores: np.ndarray) -> np.ndarray | None:
    """Give even integers with the order and ties of the scores, unless they span too many powers.

    The bits of a float order its size, and those of one under 2 leave room for a bit more.
    """
    sizes = abs(scores)
    if (largest := sizes.max()) >= 2:
        unit = np.ldexp(0.5, np.frexp(largest)[1])
        if sizes.min(where=sizes > 0, initial=largest) / unit < np.finfo(float).tiny:
            return None
        sizes /= unit
    keys = sizes.view(np.int64)
    keys *= 2
    if scores.min() < 0:
        keys *= 1 - 2 * (scores < 0).view(np.int8)
    return keys


def _share_of_pairs_won(keys: np.ndarray, is_one: np.ndarray) -> np.ndarray:
    """Let the last bit carry the outcome: sorting is several times faster than finding an order."""
    size, ones = keys.shape[1], np.count_nonzero(is_one, axis=1)
    places = np.arange(size, dtype=np.int64)
    keys |= is_one
    keys.sort(axis=1)
    places_of_ones = ((keys & 1) @ places).astype(float)
    if ((keys[:, 1:] ^ keys[:, :-1]) == 1).any():  # some 1 ties with a 0: put it first this time
        keys ^= 1
        keys.sort(axis=1)
        places_of_ones = (places_of_ones + (~keys & 1) @ places) / 2
    zeros_passed = places_of_ones - ones * (ones - 1.0) / 2
    return zeros_passed / ones / (size - ones)


def _shares_within_outcomes(outcomes: np.ndarray, weights: Weights) -> list[np.ndarray]:
    """Give each row's share of the weight of the 1s, and of that of the 0s."""
    weights = np.ones(1) if weights is None else weights
    return [shares_of(weights * (outcomes == outcome), outcomes) for outcome in (1, 0)]


class Distribution:
    """Sorted values, with the share of the weight up to and including each."""

    def __init__(self, values: np.ndarray, weights: Weights) -> None:
        order = _sorting(values)
        self.values, shares = values.take(order), shares_of(weights, values).take(order)
        running = _running_sum(shares)
        self.shares = running / running[:, -1:]

    def quantile(self, q: float | np.ndarray) -> np.ndarray:
        groups, last = np.arange(len(self.values)), self.values.shape[1] - 1
        lower = np.count_nonzero(self.shares < q - _EVEN, axis=1)
        upper = np.count_nonzero(self.shares <= q + _EVEN, axis=1)
        low, high = (self.values[groups, np.minimum(place, last)] for place in (lower, upper))
        return _halfway(low, high)


class Ranking:
    """The order of each group's values, and its runs of ties."""

    def __init__(self, values: np.ndarray) -> None:
        self.order = _sorting(values)
        ordered, starts = values.take(self.order), np.ones(values.shape, bool)
        np.not_equal(ordered[:, 1:], ordered[:, :-1], out=starts[:, 1:])
        self.ties = None if starts.all() else np.append(np.flatnonzero(starts), starts.size)

    def centred_ranks(self, shares: Weights) -> np.ndarray:
        """Give twice each mid-rank's distance from their mean, in rows or in shares."""
        if shares is not None:
            return self.below_less_above(shares)
        below = np.broadcast_to(np.arange(self.order.shape[1], dtype=float), self.order.shape)
        return self._difference(below, below[:, ::-1])

    def below_less_above(self, amounts: np.ndarray) -> np.ndarray:
        """For each value, add up the amounts of the smaller ones less those of the larger ones."""
        ordered = amounts.take(self.order)
        below, above = np.zeros((2, *amounts.shape))
        below[:, 1:] = _running_sum(ordered[:, :-1])
        above[:, -2::-1] = _running_sum(ordered[:, :0:-1])
        return self._difference(below, above)

    def _difference(self, below: np.ndarray, above: np.ndarray) -> np.ndarray:
        if self.ties is None:
            difference = (below - above).ravel()
        else:
            of_runs = below.take(self.ties[:-1]) - above.take(self.ties[1:] - 1)
            difference = of_runs.repeat(np.diff(self.ties))
        result = np.empty(self.order.size)
        result[self.order.ravel()] = difference
        return result.reshape(self.order.shape)


def _sorting(values: np.ndarray) -> np.ndarray:
    """Give the positions, in the flattened matrix, that sort each of its rows."""
    order = values.argsort(axis=1)
    order += np.arange(0, values.size, values.shape[1])[:, None]
    return order


def shares_of(weights: Weights, like: np.ndarray) -> np.ndarray:
    if weights is None:
        return np.full(like.shape, 1 / like.shape[1])
    relative = weights / weights.max(axis=1, keepdims=True)  # their sum could overflow
    return relative / relative.sum(axis=1, keepdims=True)


def _running_sum(shares: np.ndarray) -> np.ndarray:
    """Keep rounding from building up: multiples of 2**-51 add exactly, and little is left over."""
    coarse = (shares + 3) - 3
    return coarse.cumsum(axis=1) + (shares - coarse).cumsum(axis=1)


def _dot(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return (left * right).sum(axis=1)  # NumPy sums a row pairwise


def _halfway(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    return low + (high - low) / 2
