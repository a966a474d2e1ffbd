"""How large a call may be."""

MAX_RESULT_ROWS = 100_000_000


def check_result_rows(rows: float) -> None:
    if rows > MAX_RESULT_ROWS:
        raise ValueError(
            f"The result would have {rows:,.0f} rows, and the limit is {MAX_RESULT_ROWS:,}. "
            "Look for a mistyped date, or use a coarser frequency, fewer keys or fewer metrics."
        )
