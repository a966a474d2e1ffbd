"""How large a call may be."""

import numpy as np

MAX_RESULT_ROWS = 100_000_000
MAX_WINDOW_UNITS = 1_000_000_000  # periods left out in turn, over all windows and pairs

# A run of empty periods is a gap. Nights and weekends make short ones, and stray dates long ones.
LONG_GAP = 10_000
MAX_GAP = 2_000_000
MAX_IN_LONG_GAPS = 1_000_000
IN_LONG_GAPS_PER_PERIOD = 100  # allowed for each period with rows, if that comes to more


def check_result_rows(rows: float) -> None:
    if rows > MAX_RESULT_ROWS:
        raise ValueError(
            f"The result would have {rows:,.0f} rows, and the limit is {MAX_RESULT_ROWS:,}. "
            "Use fewer keys, models or metrics in one call, or a coarser frequency."
        )


def check_averaged_scores(scores: float) -> None:
    if scores > MAX_RESULT_ROWS:
        raise ValueError(
            f"over would average {scores:,.0f} scores, and the limit is {MAX_RESULT_ROWS:,}. "
            "Use fewer keys, models or metrics in one call."
        )


def check_window_units(units: float) -> None:
    if units > MAX_WINDOW_UNITS:
        raise ValueError(
            f"The intervals would leave out {units:,.0f} periods in turn over all windows, and the "
            f"limit is {MAX_WINDOW_UNITS:,}. Use a shorter window or a coarser every=, or no ci."
        )


def excess_of_gaps(gaps: np.ndarray, occupied: int) -> str | None:
    """Say which limit these runs of empty periods are past, if any."""
    if (longest := gaps.max(initial=0)) > MAX_GAP:
        return f"{longest:,} empty periods in a row, and the limit is {MAX_GAP:,}"
    total = gaps[gaps > LONG_GAP].sum()
    if total > (limit := max(MAX_IN_LONG_GAPS, IN_LONG_GAPS_PER_PERIOD * occupied)):
        return f"{total:,} empty periods in such gaps, and the limit is {limit:,}"
    return None
