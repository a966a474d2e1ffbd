"""Each row's loss, as the search for slices sees it. No reported value comes from these."""

from typing import NamedTuple

import numpy as np

from pandas_fitstats.loops.accumulate import accumulate
from pandas_fitstats.loops.sample import Codes, Column, Sample
from pandas_fitstats.stats.contrast import loss_of
from pandas_fitstats.stats.metric import Metric
from pandas_fitstats.stats.moments import Moments
from pandas_fitstats.stats.rows import Block, Pair
from pandas_fitstats.stats.terms import Needs
from pandas_fitstats.stats.wide import Real, in_range, narrow, quiet
from pandas_fitstats.support.threads import scan

_SAMPLE = 1 << 15
_ROUNDING = 1e-11  # losses that differ by less than this share of them are equal
_LARGEST = 1e30  # float32 holds it


class Totals(NamedTuple):
    """Sums over the rows of each of some segments."""

    n: np.ndarray  # with frequency weights, of the repeated rows
    weight: np.ndarray
    weight_squares: np.ndarray
    loss: np.ndarray
    capped: np.ndarray


class Background(NamedTuple):
    """The rows that segments are part of, and are judged against."""

    whole: Totals  # of one element
    variance: float  # of the capped losses
    min_n: int
    paired: bool

    def has_room_for(self, own: Totals) -> np.ndarray:
        """Mark the segments with enough rows, which also leave some."""
        return (own.n >= self.min_n) & (own.n < self.whole.n)

    def gap(self, own: Totals) -> np.ndarray:
        """Give how far the mean loss is above the other rows', or above the baseline's."""
        others = (
            0 if self.paired else (self.whole.loss - own.loss) / (self.whole.weight - own.weight)
        )
        return own.loss / own.weight - others

    def z_scores(self, own: Totals) -> tuple[np.ndarray, np.ndarray]:
        """Give the capped gap in standard errors, if all rows' losses varied alike.

        The second score is the one to rank by. It differs where the model loses to the baseline
        overall, since it then leaves out that overall loss.
        """
        whole = self.whole
        mean = whole.capped / whole.weight
        if self.paired:
            error = np.sqrt((self.variance + mean**2) * own.weight_squares)
            return own.capped / error, (own.capped - own.weight * np.maximum(mean, 0)) / error
        share, others = own.weight / whole.weight, whole.weight_squares - own.weight_squares
        error = np.sqrt(self.variance * (own.weight_squares * (1 - share) ** 2 + others * share**2))
        z = (own.capped - own.weight * mean) / error
        return z, z


class Losses(NamedTuple):
    """Losses less the usual one, or less the baseline's, in units of a cap that few exceed.

    The search ranks by losses cut off at the cap, so that no single row makes a finding.
    """

    values: np.ndarray  # NaN where a row is not usable
    weights: np.ndarray | None
    frequency: bool
    paired: bool  # with a baseline

    @property
    def needs(self) -> Needs:
        return Needs(weighted=self.weights is not None, errors=True)

    def take(self, rows: slice | np.ndarray) -> "Losses":
        weights = None if self.weights is None else self.weights[rows]
        return self._replace(values=self.values[rows], weights=weights)

    def sample(self) -> Sample:
        """Pose as predictions of zero, whose errors the loop adds up."""
        zeros = np.zeros(len(self.values), np.float32)  # never written, so it takes no memory
        return Sample(column_of(zeros), [column_of(self.values), self._capped], self._weights())

    def totals(self, raw: Moments, capped: Moments) -> Totals:
        weight = narrow(raw.weight)
        squares = weight if self.frequency or self.weights is None else narrow(raw.weight_squares)
        count = weight if self.frequency else raw.n
        return Totals(count, weight, squares, narrow(raw.error), narrow(capped.error))

    @quiet
    def background(self, taken: np.ndarray, min_n: int) -> Background:
        """Describe the rows that are not taken. If their losses are equal, the variance is 0."""
        sample = self.sample()._replace(actual=self._capped, predictions=[column_of(self.values)])
        codes, (both,) = accumulate(sample, Codes.of(taken.view(np.int8), 2), self.needs)
        m = both.take(np.array([-1 if codes[0] else 0]))
        capped = narrow(m.actual_mean * m.weight)
        whole = self.totals(m, m)._replace(loss=capped + narrow(m.error), capped=capped)
        return Background(whole, narrow(m.syy / m.weight)[0], max(min_n, 1), self.paired)

    def _capped(self, rows: slice) -> tuple[np.ndarray, None]:
        return np.clip(self.values[rows], -1, 1), None

    def _weights(self) -> Column | None:
        return None if self.weights is None else column_of(self.weights)


def column_of(values: np.ndarray, missing: np.ndarray | None = None) -> Column:
    return lambda rows: (values[rows], None if missing is None else missing[rows])


@quiet
def losses_of(metric: Metric, blocks: list[Block], total: Moments, copies: np.ndarray) -> Losses:
    """Take the rows of a prediction, and then those of its baseline if it has one."""
    loss = loss_of(metric)
    sums = [abs(m.terms[loss]) for m in (total, total.baseline) if m is not None]
    unit = in_range(
        lambda a, b, w: np.where(a + b > 0, (a + b) / w, 1.0), sums[0], sums[-1], total.weight
    )

    def scaled(rows: Pair, unit: Real) -> Real:
        return loss.of_rows(rows) / unit

    def excess(rows: slice | np.ndarray, usual: float) -> np.ndarray:
        own, *baseline = (narrow(in_range(scaled, x.take(rows).pair(0), unit)) for x in blocks)
        other: Real = baseline[0] if baseline else usual
        difference = (other - own) * metric.better
        return difference * (abs(difference) > _ROUNDING * abs(other))

    sampled = _evenly(copies)
    usual = -metric.better * float(np.median(excess(sampled, 0.0)))
    cap = _cap(abs(excess(sampled, usual)), float(copies.sum()))
    values = np.empty(len(copies), np.float32)

    @quiet
    def fill(rows: slice) -> None:
        values[rows] = np.clip(excess(rows, usual) / cap, -_LARGEST, _LARGEST)
        values[rows][copies[rows] == 0] = np.nan

    scan(fill, len(values), 1 << 15)
    weights, frequency = blocks[0].weights, copies.dtype != bool
    if weights is not None and not frequency:
        weights = (weights / weights.max(where=copies, initial=0)).astype(np.float32)
    return Losses(values, copies if frequency else weights, frequency, len(blocks) > 1)


def _evenly(copies: np.ndarray) -> np.ndarray:
    """Pick evenly spaced rows, as if each were there as often as it counts."""
    total = float(copies.sum())
    ranks = np.floor(np.linspace(0, total - 1, int(min(total, _SAMPLE))))
    if copies.dtype == bool:
        return (
            ranks.astype(int) if total == len(copies) else np.flatnonzero(copies)[ranks.astype(int)]
        )
    rows = np.flatnonzero(copies)
    return rows[np.cumsum(copies[rows])[:-1].searchsorted(ranks, "right")]


def _cap(sizes: np.ndarray, rows: float) -> float:
    """Give the size that about √n of the n rows with any excess pass, from a sample of them."""
    if not len(found := sizes[sizes > 0]):
        return 1.0
    return float(np.quantile(found, 1 - (rows * len(found) / len(sizes)) ** -0.5, method="lower"))
