"""The one state that summarises a set of rows, and the one way to merge two of them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from pandas_fitstats.moments.rows import Block, Pair, is_usable, row_faults
from pandas_fitstats.moments.terms import ABS_ERROR, ERROR, SQUARED_ERROR, Needs, Term
from pandas_fitstats.moments.wide import Real, Wide, in_range, widen

_COUNTS = ("rows", "n", "faults")
_ADDITIVE = ("rows", "n", "weight_squares", "syy_within")
_SIGNED = (*_ADDITIVE, "weight", "syy", "spp", "syp", "see", "baseline")


@dataclass(eq=False, repr=False)
class Moments:
    """Weighted moments of an actual y, a prediction p and e = p − y, one element per group.

    All zeros is the empty state. A field that no requested metric reads is None.
    """

    rows: Real = None  # all rows
    n: Real = None  # usable rows
    faults: Real = None  # the bits of row_faults
    weight: Real = None  # Σw
    weight_squares: Real = None  # Σw²
    actual_anchor: Real = None  # ȳ is anchor + offset, which keeps the digits that a sum would lose
    actual_offset: Real = None
    predicted_anchor: Real = None
    predicted_offset: Real = None
    error_anchor: Real = None
    error_offset: Real = None
    syy: Real = None  # Σw(y − ȳ)²
    spp: Real = None  # Σw(p − p̄)²
    syp: Real = None  # Σw(y − ȳ)(p − p̄)
    see: Real = None  # Σw(e − ē)²
    syy_within: Real = None  # for a total, the syy of its finest groups added up
    terms: dict[Term, Real] = field(default_factory=dict)
    baseline: Real = None  # the Moments of the baseline column on the same rows

    @property
    def sse(self) -> Real:
        return self.terms[SQUARED_ERROR]

    @property
    def error(self) -> Real:
        return self.terms[ERROR]

    @property
    def abs_error(self) -> Real:
        return self.terms[ABS_ERROR]

    @property
    def actual_mean(self) -> Real:
        return self.actual_anchor + self.actual_offset

    @property
    def predicted_mean(self) -> Real:
        return self.predicted_anchor + self.predicted_offset

    @classmethod
    def of_rows(cls, block: Block, needs: Needs) -> Moments:
        """Make each row a group of its own. Merged, these are exact for any input."""
        y, p, w = block.floats()
        usable, size = is_usable(y, p, w), len(y)
        faults, unusable = np.zeros(size, np.uint8), np.flatnonzero(~usable)
        if len(unusable):
            faults = row_faults(y, p, w).astype(np.uint8)
            y, p, w = (np.where(usable, column, 0.0) for column in (y, p, w))

        def single(rows: Pair, w: Real) -> Moments:
            moments = cls(np.ones(size, np.int64), usable.astype(np.int64), faults, w)
            moments.actual_anchor, moments.actual_offset, moments.syy = (
                rows.y,
                np.zeros(size),
                np.zeros(size),
            )
            if needs.weighted:
                moments.weight_squares = w * w
            if needs.predicted:
                moments.predicted_anchor = rows.p
                moments.predicted_offset, moments.spp, moments.syp = np.zeros((3, size))
            if needs.error_spread:
                (moments.error_anchor, moments.error_offset), moments.see = (
                    rows.exact_error(),
                    np.zeros(size),
                )
            for term in needs.all_terms:
                values = term.of_rows(rows)
                moments.terms[term] = values * (w if term.adds else 1.0)
                moments.terms[term][unusable] = 0
            return moments

        return in_range(single, Pair(y, p, block.extra_of(0), block), w)

    @classmethod
    def concat(cls, parts: Sequence[Moments]) -> Moments:
        first, *others = parts
        return first.map(lambda *fields: np.concatenate(fields), *others) if others else first

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: slice | np.ndarray) -> Moments:
        return self.map(lambda values: values[index])

    def __setitem__(self, index: slice | np.ndarray, other: Moments) -> None:
        def assigned(values: Real, new: Real) -> Real:
            values = widen(values) if isinstance(new, Wide) else values
            values[index] = new
            return values

        vars(self).update(vars(self.map(assigned, other)))

    def __neg__(self) -> Moments:
        """Give the rows negative weight, so that a merge takes them out. A largest value stays."""
        fields = {name: getattr(self, name) for name in _SIGNED}
        signed = {name: -values for name, values in fields.items() if values is not None}
        terms = {term: -sums if term.adds else sums for term, sums in self.terms.items()}
        return replace(self, **signed, terms=terms)

    def map(self, function: Callable[..., Real], *others: Moments) -> Moments:
        """Apply a function to each array, beside the same array of any others."""
        fields = (vars(moments).values() for moments in (self, *others))
        *arrays, terms, baselines = zip(*fields, strict=True)
        values: list[Real] = [None if same[0] is None else function(*same) for same in arrays]
        mapped = Moments(*values)
        mapped.terms = {term: function(*[each[term] for each in terms]) for term in self.terms}
        if self.baseline is not None:
            mapped.baseline = self.baseline.map(function, *baselines[1:])
        return mapped

    def arrays(self) -> list[Real]:
        arrays: list[Real] = []
        self.map(arrays.append)
        return arrays

    def take(self, index: np.ndarray) -> Moments:
        """Pick groups by position, where -1 picks the empty state."""
        holes = np.flatnonzero(index < 0)

        def pick(values: Real) -> Real:
            picked = values[index]
            picked[holes] = 0
            return picked

        def empty(values: Real) -> np.ndarray:
            plain = values.mantissa if isinstance(values, Wide) else values
            return np.zeros((len(index), *plain.shape[1:]), plain.dtype)

        if not len(self):
            return self.map(empty)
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


@dataclass(eq=False, repr=False)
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
    merged = Moments(faults=a.faults | b.faults, weight=a.weight + b.weight)
    for name in _ADDITIVE:
        if getattr(b, name) is not None:
            setattr(merged, name, getattr(a, name) + getattr(b, name))
    merged.terms = {term: term.combine(a.terms[term], values) for term, values in b.terms.items()}

    # The heavier side keeps its anchor, since the lighter one's may be a far outlier.
    from_b = b.weight > a.weight
    pull = np.where(from_b, -a.weight, b.weight) / (merged.weight + (merged.n == 0))
    cross = np.where(from_b, -b.weight, a.weight) * pull

    def mean(anchor_a: Real, offset_a: Real, anchor_b: Real, offset_b: Real) -> tuple[Real, ...]:
        gap = (anchor_b - anchor_a) + (offset_b - offset_a)
        offset = np.where(from_b, offset_b, offset_a) + gap * pull
        return np.where(from_b, anchor_b, anchor_a), offset, gap

    merged.actual_anchor, merged.actual_offset, dy = mean(
        a.actual_anchor, a.actual_offset, b.actual_anchor, b.actual_offset
    )
    merged.syy = a.syy + b.syy + cross * dy * dy
    if a.spp is not None:
        merged.predicted_anchor, merged.predicted_offset, dp = mean(
            a.predicted_anchor, a.predicted_offset, b.predicted_anchor, b.predicted_offset
        )
        merged.spp = a.spp + b.spp + cross * dp * dp
        merged.syp = a.syp + b.syp + cross * dy * dp
    if a.see is not None:
        merged.error_anchor, merged.error_offset, de = mean(
            a.error_anchor, a.error_offset, b.error_anchor, b.error_offset
        )
        merged.see = a.see + b.see + cross * de * de
    if a.baseline is not None:
        merged.baseline = _merge(a.baseline, b.baseline)
    return merged
