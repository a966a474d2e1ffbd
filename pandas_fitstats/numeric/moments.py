"""The one state that summarises a set of rows, and the one way to merge two of them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pandas_fitstats.numeric.rows import Block
from pandas_fitstats.numeric.terms import (
    Needs,
    Sums,
    actual_terms,
    is_usable,
    product,
    row_faults,
    row_terms,
)
from pandas_fitstats.numeric.wide import Real, Wide, in_range, widen

_COUNTS = ("rows", "n", "faults")
_ADDITIVE = ("rows", "n", "weight_squares", "sse", "error", "abs_error", "syy_within")
_SIGNED = (*_ADDITIVE, "weight", "syy", "spp", "syp")


@dataclass
class Moments:
    """Weighted moments of an actual y and a prediction p, one element per group.

    All zeros is the empty state. A field that no requested metric reads is None.
    """

    rows: Any = None  # all rows
    n: Any = None  # usable rows
    faults: Any = None  # the bits of terms.row_faults
    weight: Real = None  # Σw
    weight_squares: Real = None  # Σw²
    actual_anchor: Real = None  # ȳ is anchor + offset, which keeps the digits that a sum would lose
    actual_offset: Real = None
    predicted_anchor: Real = None
    predicted_offset: Real = None
    syy: Real = None  # Σw(y − ȳ)²
    spp: Real = None  # Σw(p − p̄)²
    syp: Real = None  # Σw(y − ȳ)(p − p̄)
    sse: Real = None  # Σw(p − y)²
    error: Real = None  # Σw(p − y)
    abs_error: Real = None  # Σw|p − y|
    syy_within: Real = None  # for a total, the syy of its finest groups added up
    baseline: Any = None  # the Moments of the baseline column on the same rows

    @classmethod
    def of_sums(cls, sums: Sums) -> Moments:
        """Centre sums that were taken about anchors."""
        terms = sums.terms
        weight = terms["weight"] if "weight" in terms else sums.n.astype(float)
        divisor = weight + (sums.n == 0)
        m = cls(sums.n + sums.dropped, sums.n, sums.faults, weight, terms.get("weight_squares"))
        m.sse, m.error, m.abs_error = terms["sse"], terms.get("error"), terms.get("abs_error")
        m.actual_anchor, m.actual_offset = sums.anchors[0], terms["sy"] / divisor
        m.syy = terms["syy"] - terms["sy"] * m.actual_offset
        if "sp" in terms:
            m.predicted_anchor, m.predicted_offset = sums.anchors[1], terms["sp"] / divisor
            m.spp = terms["spp"] - terms["sp"] * m.predicted_offset
            m.syp = terms["syp"] - terms["sy"] * m.predicted_offset
        return m

    @classmethod
    def of_rows(cls, block: Block, needs: Needs) -> Moments:
        """Make each row a group of its own. Merged, these are exact for any input."""
        y, p, w = block.floats()
        usable, faults = is_usable(y, p, w), np.zeros(len(y), np.uint8)
        if not usable.all():
            faults = row_faults(y, p, w).astype(np.uint8)
            y, p, w = (np.where(usable, column, 0.0) for column in (y, p, w))
        n = usable.astype(np.int64)

        def centred(y: Real, p: Real, w: Real) -> Moments:
            shared = actual_terms(y, w, y, product)
            terms = row_terms(y, p, w, shared, p, needs.predicted, needs.errors, product)
            (sums,) = needs.split([terms[i] for i in needs.terms], (y, p), n, 1 - n, faults)
            return cls.of_sums(sums)

        return in_range(centred, y, p, w)

    @classmethod
    def concat(cls, parts: Sequence[Moments]) -> Moments:
        return (
            parts[0].map(lambda *fields: np.concatenate(fields), *parts[1:])
            if parts[1:]
            else parts[0]
        )

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: slice | np.ndarray) -> Moments:
        return self.map(lambda field: field[index])

    def __setitem__(self, index: slice | np.ndarray, other: Moments) -> None:
        for name, new in vars(other).items():
            if isinstance(new, Wide):
                setattr(self, name, widen(getattr(self, name)))
            if new is not None:
                getattr(self, name)[index] = new

    def __neg__(self) -> Moments:
        """Give the rows negative weight, so that a merge takes them out."""
        signed = {
            name: -x for name in (*_SIGNED, "baseline") if (x := getattr(self, name)) is not None
        }
        return replace(self, **signed)

    def map(self, function: Callable[..., Any], *others: Moments) -> Moments:
        """Apply a function to each field, beside the same field of any others."""
        *arrays, baselines = zip(*(vars(m).values() for m in (self, *others)), strict=True)
        mapped = Moments(*[None if same[0] is None else function(*same) for same in arrays])
        if self.baseline is not None:
            mapped.baseline = self.baseline.map(function, *baselines[1:])
        return mapped

    def take(self, index: np.ndarray) -> Moments:
        """Pick groups by position, where -1 picks the empty state."""
        holes = np.flatnonzero(index < 0)

        def pick(field: Real) -> Real:
            picked = field[index]
            picked[holes] = 0
            return picked

        if not len(self):
            return self.map(lambda field: np.zeros(len(index), getattr(field, "dtype", float)))
        return self.map(pick) if len(holes) else self[index]

    def without_rows_of(self, dropped: np.ndarray) -> Moments:
        """Count all rows of the marked groups as dropped."""
        kept = self.take(np.where(dropped, -1, np.arange(len(self))))
        kept.rows = self.rows
        return kept

    def widened(self) -> Moments:
        wide = self.map(widen)
        for name in _COUNTS:
            setattr(wide, name, getattr(self, name))
        wide.baseline = None if self.baseline is None else self.baseline.widened()
        return wide


@dataclass(frozen=True)
class RowMoments:
    """Single rows as moments, made when they are asked for."""

    block: Block
    order: np.ndarray  # the row at each position
    needs: Needs
    baseline: RowMoments | None = None

    def take(self, index: np.ndarray) -> Moments:
        moments = Moments.of_rows(self.block.take(self.order[index]), self.needs)
        if (holes := index < 0).any():
            moments = moments.take(np.where(holes, -1, np.arange(len(index))))
        if self.baseline is not None:
            moments.baseline = self.baseline.take(index)
        return moments


def merge(a: Moments, b: Moments) -> Moments:
    """Give the moments of both sets of rows together, element by element."""
    return in_range(_merge, a, b)


def _merge(a: Moments, b: Moments) -> Moments:
    m = Moments(faults=a.faults | b.faults, weight=a.weight + b.weight)
    for name in _ADDITIVE:
        if getattr(b, name) is not None:
            setattr(m, name, getattr(a, name) + getattr(b, name))

    # The heavier side keeps its anchor, since the lighter one's may be a far outlier.
    from_b = b.weight > a.weight
    pull = np.where(from_b, -a.weight, b.weight) / (m.weight + (m.n == 0))
    cross = np.where(from_b, -b.weight, a.weight) * pull

    def mean(anchor_a: Real, offset_a: Real, anchor_b: Real, offset_b: Real) -> tuple[Real, ...]:
        gap = (anchor_b - anchor_a) + (offset_b - offset_a)
        offset = np.where(from_b, offset_b, offset_a) + gap * pull
        return np.where(from_b, anchor_b, anchor_a), offset, gap

    m.actual_anchor, m.actual_offset, dy = mean(
        a.actual_anchor, a.actual_offset, b.actual_anchor, b.actual_offset
    )
    m.syy = a.syy + b.syy + cross * dy * dy
    if a.spp is not None:
        m.predicted_anchor, m.predicted_offset, dp = mean(
            a.predicted_anchor, a.predicted_offset, b.predicted_anchor, b.predicted_offset
        )
        m.spp = a.spp + b.spp + cross * dp * dp
        m.syp = a.syp + b.syp + cross * dy * dp
    if a.baseline is not None:
        m.baseline = _merge(a.baseline, b.baseline)
    return m
