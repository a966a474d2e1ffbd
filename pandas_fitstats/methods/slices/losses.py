"""Each row's loss, as the search for slices sees it. No reported value comes from these."""

from typing import NamedTuple

import numpy as np

from pandas_fitstats.codes.combined import group
from pandas_fitstats.inference.contrast import loss_of
from pandas_fitstats.loops.accumulate import accumulate
from pandas_fitstats.loops.sample import Codes, Column, Sample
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
    capped: np.ndarray
    uncapped: np.ndarray


class Losses(NamedTuple):
    """Losses less the usual one, or less the baseline's, in units of a cap that few exceed.

    The search ranks by losses cut off at the cap, so that no single row makes a finding.
    """

    values: np.ndarray  # NaN where a row is not usable
    weights: np.ndarray | None
    frequency: bool
    paired: bool  # with a baseline

    def totals(self, codes: Codes, rows: np.ndarray | None) -> np.ndarray:
        """Give codes × the fields of ``Totals``, for these rows or for all."""
        cells, (capped, uncapped) = self._moments(codes, rows)
        weight = narrow(capped.weight)
        counted = self.frequency or self.weights is None
        squares = weight if counted else narrow(capped.weight_squares)
        own = Totals(
            weight if counted else capped.n,
            weight,
            squares,
            narrow(capped.error),
            narrow(uncapped.error),
        )
        table = np.zeros((codes.size, len(own)))
        table[cells] = np.column_stack(own)
        return table

    @quiet
    def variances(self) -> list[float]:
        """Give those of the capped and the uncapped losses. Both lie about 0, so little cancels."""
        _, both = self._moments(group([], len(self.values)).codes, None)
        return [narrow(m.sse / m.weight)[0] - narrow(m.error / m.weight)[0] ** 2 for m in both]

    def _moments(self, codes: Codes, rows: np.ndarray | None) -> tuple[np.ndarray, list[Moments]]:
        """The losses pose as predictions of 0, whose errors the loop adds up."""

        def column(values: np.ndarray) -> Column:
            return lambda part: (values[part] if rows is None else values.take(rows[part]), None)

        uncapped = column(self.values)
        sample = Sample(
            lambda part: (np.zeros(part.stop - part.start, np.float32), None),
            [lambda part: (np.clip(uncapped(part)[0], -1, 1), None), uncapped],
            None if self.weights is None else column(self.weights),
        )
        return accumulate(sample, codes, Needs(self.weights is not None, errors=True))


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
    if copies.dtype == bool and total == len(copies):
        return ranks.astype(np.intp)
    rows = np.flatnonzero(copies)
    if copies.dtype == bool:
        return rows[ranks.astype(np.intp)]
    return rows[np.cumsum(copies[rows])[:-1].searchsorted(ranks, "right")]


def _cap(sizes: np.ndarray, rows: float) -> float:
    """Give the size that about √n of the n rows with any excess pass, from a sample of them."""
    if not len(found := sizes[sizes > 0]):
        return 1.0
    return float(np.quantile(found, 1 - (rows * len(found) / len(sizes)) ** -0.5, method="lower"))
