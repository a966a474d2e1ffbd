"""The spread of the difference between two unrelated samples, of which one may be small."""

import numpy as np

from pandas_fitstats.inference.spread import MIN_UNITS, Spread

_FREEDOM_PER_UNIT = 4  # a mean of a few losses has their heavy tails, however well they are known


def welch(first: Spread, second: Spread) -> Spread:
    error = np.hypot(first.error, second.error)
    uncertainty = sum((side.error / error) ** 4 / side.freedom for side in (first, second))
    freedom = np.where(error > 0, 1 / uncertainty, np.maximum(first.freedom, second.freedom))
    return Spread(
        error=error,
        freedom=np.fmax(freedom, 1),
        units=first.units + second.units,
        effective_units=first.effective_units + second.effective_units,
        few=first.few | second.few,
    )


def with_common_tails(side: Spread, other: Spread) -> Spread:
    """One side may hold none of the rare large errors, so both judge how heavy its tails are."""
    kept = (side.freedom + other.freedom + 2) / (side.units + other.units)
    freedom = np.fmin(side.freedom, np.maximum(kept * side.units - 1, MIN_UNITS - 1))
    return side._replace(freedom=freedom)


def at_least_pooled(
    side: Spread, other: Spread, relative_rows: np.ndarray, may_be_short: np.ndarray
) -> Spread:
    """Raise the error of a side that is the smaller to what the pooled variance gives it.

    Where it ``may_be_short``, even one unit is then enough.
    """
    units, other_units = side.effective_units, other.effective_units
    borrows = (units < other_units) & ~np.asarray(other.few)
    is_short = borrows & side.few
    error = np.where(is_short, np.nan_to_num(side.error, posinf=0), side.error)

    # The standard deviation of one unit. Squares are avoided, since they may overflow.
    pooled = np.hypot(
        error * np.sqrt(units * np.maximum(units - 1, 0)),
        other.error * np.sqrt(other_units * (other_units - 1)),
    ) / np.sqrt(units + other_units - 2)
    # However related they are, some times together vary no more than one does alone.
    counted = np.fmax(units, np.square(other.serial_factor))
    # Units with fewer rows than the other side's, as in a day that has just begun, tell less.
    counted = counted * np.minimum(other_units * relative_rows / units, 1)
    floor = pooled / np.sqrt(counted)

    # Between sides of one size, the rare errors are as likely to miss either.
    part = np.where(is_short, 1, np.minimum(2 * (1 - units / other_units), 1))
    raised = np.hypot(error * np.sqrt(1 - part), floor * np.sqrt(part))
    freedom = np.where(is_short | (floor > error), other.freedom, side.freedom)
    freedom = np.minimum(freedom, _FREEDOM_PER_UNIT * side.units)
    return side._replace(
        error=np.where(borrows, np.maximum(error, raised), error),
        freedom=np.where(borrows & (part == 1), freedom, with_common_tails(side, other).freedom),
        few=side.few & ~(is_short & may_be_short),
    )
